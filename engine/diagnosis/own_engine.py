"""What there is to say about a graph that a learner's own class made."""

from collections.abc import Callable

from ..backward import topological_order
from ..graph.foreign.adoption import Adoption, adoption_of
from ..graph.foreign.comparison import WrongRule
from ..graph.names import counted, shorten
from ..graph.wording import describe
from ..value import Value
from .evidence import NameOf
from .findings import Finding, Findings


def own_engine_findings(root: Value, name_of: NameOf) -> list[Finding]:
    """Nothing for a graph of Values. For an adopted one, the finding on its gradients is first."""
    if not (adoption := adoption_of(root)):
        return []

    def name(node: Value) -> str:
        return shorten(name_of(node) or "")

    findings = []
    if on_gradients := _on_gradients(adoption, name):
        kind, node, message = on_gradients
        leaves = tuple(x for x in adoption.comparison.wrong if x.is_leaf)
        findings.append(Finding(kind, node, adoption.spelling.of(message), (node,), leaves))
    if unknown := adoption.unknown:
        others = f" and {counted(len(unknown) - 1, 'other node')}" if unknown[1:] else ""
        message = (
            f"The op of {describe(unknown[0], name)}{others} could not be identified, "
            "so your own slopes are used there, unchecked. If a .data has changed since the "
            "forward pass, run that again."
        )
        findings.append(
            Finding("unknown op", unknown[0], adoption.spelling.of(message), tuple(unknown))
        )
    return findings


def with_own_nodes(root: Value, findings: Findings) -> Findings:
    """For the learner, a finding points at their own nodes, and not at those nodes' twins."""
    if not (adoption := adoption_of(root)):
        return findings

    def own(*nodes: Value) -> tuple[Value, ...]:
        return tuple(adoption.theirs[node].original for node in nodes)

    return Findings(
        each._replace(node=own(each.node)[0], nodes=own(*each.nodes), leaves=own(*each.leaves))
        for each in findings
    )


def _on_gradients(
    adoption: Adoption, name: Callable[[Value], str]
) -> tuple[str, Value, str] | None:
    root, seen = adoption.root, adoption.comparison
    if not seen.passes:
        message = (
            "This graph has had no backward pass, or one that did not start by setting "
            "the root's .grad to 1, so there are no gradients of yours to compare."
        )
        return "no pass", root, message
    if not seen.wrong:
        return None
    below = topological_order(seen.wrong_rule.input if seen.wrong_rule else root)
    first = next(node for node in reversed(below) if node in seen.wrong)
    whose = name(first) or (
        "the root" if first is root else f"the node that holds {first.data:.4g}"
    )
    gap = f"Your gradient for {whose} is {seen.wrong[first]:.6g}, and should be {first.grad:.6g}."
    if rule := seen.wrong_rule:
        mistake = _mistake(rule, name(rule.input) or f"its input {rule.input.data:.4g}")
        return "wrong rule", rule.node, f"{describe(rule.node, name)} {mistake}. {gap}"
    if seen.passes > 1:
        cause = (
            "This graph has had several backward passes, or one that repeats each rule or began "
            "at a later node. Build it again from zeroed gradients, and run one pass from here."
        )
        return "several passes", first, f"{cause} {gap}"
    if first is root:
        cause = "Give the node that your pass started from, whose .grad it should set to 1."
    elif not seen.rules_were_run:
        cause = "Your rules could not be run one at a time, so none is blamed: try check_engine."
    else:
        cause = (
            "The rules that feed it are right. So a .grad was changed, or not zeroed between "
            "several backward passes, or your pass did not run each rule once, from the root down."
        )
    return "wrong gradient", first, f"{gap} {cause}"


def _mistake(rule: WrongRule, taker: str) -> str:
    got, due = f"{rule.got:.6g}", f"where {rule.due:.6g} is right"
    return {
        "slope": f"has the wrong local derivative for {taker}: {got} {due}",
        "upstream": f"does not multiply by the upstream gradient: {taker} gets {got} {due}",
        "overwrites": f"overwrites the gradient of {taker}: write += and not =",
        "unlisted": f"does not list {taker} among its children, so the pass misses it",
        "misplaced": f"attaches its rule to {taker}, and not to its own result",
    }[rule.mistake]
