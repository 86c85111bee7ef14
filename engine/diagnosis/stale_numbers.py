"""A leaf's `.data` that has changed since the forward pass, or a `.grad` from an earlier one."""

import math
from collections.abc import Iterator

from ..compat.closure import Closure
from ..graph.view import changed_leaves, has_gradient
from .evidence import Evidence
from .findings import Finding


def changed_data(seen: Evidence) -> Iterator[Finding]:
    if was := changed_leaves(seen.graph.nodes):
        first, *others = changed = [seen.graph.number[leaf] for leaf in was]
        leaf = seen.graph.nodes[first]
        then, now = _told_apart(was[leaf], leaf.data)
        too = f", and {seen.listed(others)} changed too" if others else ""
        message = (
            f"{seen.describe(first)} was {then} in the forward pass and is now {now}{too}. "
            "Gradients are for the old numbers until you run the forward pass again."
        )
        yield seen.finding("stale", changed, message, changed)


def left_over_gradients(seen: Evidence) -> Iterator[Finding]:
    graph = seen.graph
    # A closure rounds in its own way, which shows where its shares cancel.
    slack = 1e-12 * (Closure in map(type, graph.ops))

    def holds_this_pass(leaf: int) -> bool:
        held, due = graph.nodes[leaf].grad, seen.gradients[leaf] or 0.0
        return math.isclose(held, due, abs_tol=slack) or (math.isnan(held) and math.isnan(due))

    holding = [x for x in seen.leaves if graph.ops[x] is None and graph.nodes[x].grad != 0]
    if has_gradient(graph.nodes[-1]):  # then this pass has been run, and they should hold it
        holding = [leaf for leaf in holding if not holds_this_pass(leaf)]
    if holding:
        first, *others = holding
        held = graph.nodes[first].grad
        numbers = (
            f"its .grad is already {held:.6g}, and another backward() would double it"
            if holds_this_pass(first)
            else "its .grad is {}, and this pass gives {}".format(
                *_told_apart(held, seen.gradients[first] or 0.0)
            )
        )
        too = f" Earlier gradients are also left in {seen.listed(others)}." if others else ""
        message = (
            f"{seen.describe(first)} still holds an earlier pass's gradient: {numbers}.{too} "
            "backward() adds to a leaf's .grad, so zero it first, as zero_grad() does."
        )
        yield seen.finding("stale", holding, message, holding)


def _told_apart(a: float, b: float) -> tuple[str, str]:
    """Two numbers, with as many digits as it takes to see that they differ."""
    digits = next((n for n in range(6, 17) if f"{a:.{n}g}" != f"{b:.{n}g}"), 17)
    return f"{a:.{digits}g}", f"{b:.{digits}g}"
