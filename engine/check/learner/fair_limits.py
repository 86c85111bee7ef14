"""What a teaching engine may fairly fail at. These are noted, and never counted as faults."""

import math
from collections.abc import Iterator, Sequence

from .engine_report import outcome, program
from .operations import Operation
from .trials import Bench, Case, Trial

_DEPTH = 2000
# Enough to run a pass that walks every path out of lines, and no more: a label that is joined
# from its operands' labels doubles in length each time too.
_DOUBLINGS = 17


def exponent_limit(bench: Bench) -> str | None:
    """A rule for the exponent that is there and wrong is a fault; having no such rule is not."""
    trial = _try(bench, Case.of("x ** z", {"x": 2.0, "z": 3.0}))
    if trial.error or (not trial.value_is_wrong and trial.gradients["z"] == 0):
        return f"A Value as exponent: for {program(trial)}, {outcome(trial)}."
    return None


def other_limits(bench: Bench, passed: Sequence[Operation], graphs_work: bool) -> Iterator[str]:
    for operation in passed:
        form = operation.forms[0]
        for x in () if form.is_binary else (1000, -1000, 700):
            if (trial := bench.right_answer(form.case((x,)))) and bench.run(trial).failed:
                yield f"Overflow: for {program(trial)}, {outcome(trial)}."
                break
    for operation in passed:
        if trial := _fails_at_zero(bench, operation):
            yield f"A singular point: for {program(trial)}, {outcome(trial)}."
    sign = next((o.op.name for o in passed if o.name in ("__add__", "__mul__")), None)
    if sign is None or not graphs_work:
        return
    twice = _try(bench, Case.of(f"((x {sign} 2) {sign} 3)", {"x": 1.0}), "y.backward(); " * 2)
    once = twice.right_gradients["x"]
    if twice.error or twice.gradients["x"] not in (once, 2 * once):
        twice.right_gradients["x"] *= 2
        yield f"A second backward pass: for {program(twice)}, after both, {outcome(twice)}."
    ladder = Case(f"y = x\nfor _ in range({_DOUBLINGS}): y = y {sign} y", {"x": 1.0})
    if _try(bench, ladder).error:
        yield f"Time: backward walks every path, so each round of `y = y {sign} y` doubles it."
    deep = _try(bench, Case(f"y = x\nfor _ in range({_DEPTH}): y = y {sign} 1", {"x": 1.0}))
    if deep.failed:
        event = "raises RecursionError" if isinstance(deep.error, RecursionError) else "fails"
        yield f"Depth of recursion: backward {event} on a chain of {_DEPTH:,} nodes."


def _try(bench: Bench, case: Case, then: str = "y.backward()") -> Trial:
    return bench.run(bench.right_answer(case) or Trial(case), max_depth=4 * _DEPTH, then=then)


def _fails_at_zero(bench: Bench, operation: Operation) -> Trial | None:
    """At a kink any slope between the two sides' is a fair choice, so only NaN counts as wrong."""
    form = operation.forms[0]
    cases = [] if form.is_binary else [form.case((0,))]
    if operation.name == "__pow__":
        cases = [form.case((0, 0)), form.case((0, 0.5))]
    for trial in map(bench.run, filter(None, map(bench.right_answer, cases))):
        if trial.value_is_wrong or trial.error or math.isnan(trial.gradients["x"]):
            return trial
    return None
