"""Guessing what is wrong with an op from the numbers that it gave at many points."""

import re
from collections.abc import Callable, Sequence

from chalkgrad.engine.graph.foreign.foreign_class import Spelling, matches
from chalkgrad.engine.stand_ins.ieee import ieee_call, ieee_value

from ..python_operators import OPERATORS
from .operations import Operation
from .trials import Endless, Misbehaviour, Trial


def absent_method(trial: Trial) -> str:
    """The operator method that Python looked for and did not find, if that was the error."""
    text = str(trial.error) if isinstance(trial.error, TypeError) else ""
    if "bad operand type for unary -" in text:
        return "__neg__"
    found = re.match(r"unsupported operand type\(s\) for (\*\*|[-+*/])[^:]*: '(\w+)'", text)
    if not found or "NoneType" in text:
        return ""
    return OPERATORS[found[1]].method(reflected=found[2] in ("int", "float"))


def missing_name(leaf: object, spelling: Spelling) -> dict[str, str]:
    """If the class lacks one of the three names, the method to blame and what to do."""
    absent = [usual for usual, name in spelling._asdict().items() if not hasattr(leaf, name)]
    keywords = ", ".join(f'{usual}="NAME"' for usual in absent)
    advice = (
        f"If you call it something else, write check_engine({type(leaf).__name__}, {keywords}), "
        f"or add {' '.join(f'--{usual} NAME' for usual in absent)} to the command"
    )
    if unset := [f"`.{usual}`" for usual in absent if usual != "backward"]:
        return {"__init__": f"does not set {' or '.join(unset)}. {advice}"}
    return {"backward": f"is missing: each node needs a `.backward()`. {advice}"} if absent else {}


def error_cause(name: str, trial: Trial) -> str:
    error, absent = trial.error, absent_method(trial)
    if absent == name and name.startswith("__r"):
        use = (
            "`sum(values)` starts from the number 0" if name == "__radd__" else "people write 2 * x"
        )
        return f"is missing, and is needed because {use}"
    if absent and absent != name:
        return f"relies on `{absent}`, which is missing, or uses a node where it means its `.data`"
    if isinstance(error, Endless) and "recurses" in str(error):
        if name.startswith("__r"):
            return "calls itself: with the number on the left, Python comes straight back to it"
        return "calls itself, directly or through another op, with nothing to stop it"
    if isinstance(error, Endless):
        return "has a loop that never ends"
    if isinstance(error, Misbehaviour):
        if "None, with no graph" in str(error):
            return "has no `return`"
        if "holds a" in str(error) and "complex" not in str(error):
            return "uses a node where it means the node's `.data`"
        return "does not return a new node that holds a number"
    if re.match("'(int|float)' object has no attribute", str(error)):
        return "treats a plain number as a node: wrap the number first"
    if "unhashable" in str(error):
        return "puts nodes in a set, which needs `__hash__` once the class defines `__eq__`"
    if "not iterable" in str(error):
        return "is given one node where a tuple is needed: a tuple of one is written (self,)"
    return "fails at an ordinary point" + ("" if trial.value is None else ", in the backward pass")


def value_cause(operation: Operation, trials: Sequence[Trial]) -> str:
    op = operation.op
    if op.arity == 2 and not op.defaults:
        swapped = [(t, ieee_value(op, [float(x) for x in t.case.operands[::-1]])) for t in trials]
        if all(matches(t.value, y) for t, y in swapped if t.value is not None and y == y):
            return "swaps its operands"
    return "has the wrong forward formula" + _region(trials)


def gradient_cause(operation: Operation, trials: Sequence[Trial]) -> str:
    first = next(t for t in trials if t.failed)
    leaf = first.wrong_leaves[0]
    alike = [t for t in trials if t.gradients.keys() == first.gradients.keys()]

    def always(guess: Callable[[Trial], float]) -> bool:
        pairs = [(t.gradients[leaf], guess(t)) for t in alike]
        return all(matches(got, guessed) for got, guessed in pairs if guessed == guessed)

    op, two = operation.op, len(first.gradients) == 2
    whose = f"its {'left' if leaf == 'x' else 'right'} operand" if two else "its input"
    if always(lambda t: 0):
        return (
            f"passes no gradient to {whose}: is its rule attached to the result, "
            "and does it read the result's `.grad`?"
        )
    if always(lambda t: -t.right_gradients[leaf]):
        return f"gives {whose} a gradient of the wrong sign"
    if two and always(lambda t: t.right_gradients["z" if leaf == "x" else "x"]):
        return f"gives {whose} the gradient that belongs to the other one"
    if op.arity == 1 and not op.kink:
        slope = op.partials[0]
        if always(lambda t: ieee_call(slope, [t.case.operands[0]] * 2)):
            return "uses its input in its rule, where it should use its output"
        if always(lambda t: ieee_call(slope, [t.right_value] * 2)):
            return "uses its output in its rule, where it should use its input"
    if first.right_gradients[leaf]:
        ratio = first.gradients[leaf] / first.right_gradients[leaf]
        if always(lambda t: ratio * t.right_gradients[leaf]):
            return f"gives {whose} {ratio:.7g} times the right gradient"
    return f"has the wrong local derivative for {whose}" + _region(trials)


def looks_assigned(trial: Trial) -> bool:
    """Whether just one share is lost: the 1 of `f(x) + x`, or one of the two in `x * x`."""
    leaf = trial.wrong_leaves[0]
    got, right = trial.gradients[leaf], trial.right_gradients[leaf]
    return matches(got, right - 1) or matches(got, right / 2)


def ran_again(trial: Trial, leaf_alone: Trial) -> bool:
    """Whether a lone op's gradients are n times too large because its rule was run n times."""
    counts = {n for code, n in trial.backward_code.items() if code not in leaf_alone.backward_code}
    return any(
        all(matches(got, n * trial.right_gradients[leaf]) for leaf, got in trial.gradients.items())
        for n in counts - {1}
        if trial.gradients
    )


def _region(trials: Sequence[Trial]) -> str:
    is_negative = all(min(t.case.operands) < 0 for t in trials if t.failed)
    return ", at negative numbers" if is_negative else ""
