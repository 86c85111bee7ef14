"""What `fit` has to say about a run: the verdict, and then facts that were measured."""

import contextlib
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from chalkgrad.engine import Op, Value, exp, relu, sigmoid, softplus, tanh, total
from chalkgrad.engine.graph.names import counted
from chalkgrad.engine.graph.view import nodes_under, op_of, record_of
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.watching import dry_run

from .batches import Schedule
from .eager_steps import FEW_ROWS
from .examples import Examples, Floats
from .history import History, RunFinding
from .problem import ForwardPass, Problem
from .verdict import Scores, verdict

_LARGE, _SMALL = 30, 1e-3  # data beyond these is far from what starting weights are made for
_RANGES = {sigmoid: (0, 1), tanh: (-1, 1)} | dict.fromkeys([relu, softplus, exp], (0, np.inf))


def findings_of(
    problem: Problem, schedule: Schedule, history: History, scores: Scores, stretches: Floats
) -> list[RunFinding]:
    """Nothing for a healthy run."""
    passes, halted = scores.passes, list(_halted(history, scores))
    is_ahead = scores.constant is not None and not verdict(scores, stretches, len(problem.X))
    if is_ahead and not _op_too_narrow(scores.last_ops, problem.Y):
        return halted
    if history.path == "native":  # then the model is known to keep no state
        few = problem.Y.spread(scores.rows, min(max(2, scores.affordable), FEW_ROWS))
        passes = list(map(problem.forward, few.tolist()))
    always = [*_out_of_range(problem, passes[0]), *halted]
    if is_ahead:
        return always
    one_output = list(_one_output(problem, passes))
    if _ignores_its_input(problem, passes):  # it is built to give one answer, as to fit a mean
        scores.constant, one_output = None, []
    found = verdict(scores, stretches, len(problem.X))
    if not (found or one_output):
        return always
    facts = [*_sorted_rows(problem, schedule), *always, *scale_findings(problem, passes)]
    return [*filter(None, [found]), *facts, *one_output, *_diagnosed(passes, scores.affordable)]


def _ignores_its_input(problem: Problem, passes: list[ForwardPass]) -> bool:
    """Whether the outputs for different inputs were all made from the very same numbers."""
    X, weights = problem.X, set(problem.parameters)

    def sources(forward: ForwardPass) -> Iterator[object]:
        for node in nodes_under(forward.values):
            op, inputs, numbers, result = record_of(node)
            yield op or (id(node) if node in weights else result)
            yield from (number for x, number in zip(inputs, numbers, strict=True) if x is None)

    first, *others = {repr(X.example(each.row)): each for each in passes}.values()
    if not others:  # nearly all rows may be alike, as in counts of a rare event
        unlike = X.distinct(X.sample())[0][[0, -1]].tolist()
        try:
            first, *others = dry_run(
                lambda: list(map(problem.forward, unlike)), problem.model, problem.loss
            )
        except RecordingError:
            return len(set(unlike)) == 1
    return all(all(map(operator.eq, sources(each), sources(first))) for each in others)


def _halted(history: History, scores: Scores) -> Iterator[RunFinding]:
    """Of no concern once nine tenths of the constant's loss are gone, as on separable classes."""
    if not (history.optimizer.shortening or 0 <= scores.loss < (scores.constant or 0) / 10):
        message = (
            f"Training came to a halt, as even the shortest steps fail: {history.last_setback}."
        )
        yield RunFinding("halted", message)


def _sorted_rows(problem: Problem, schedule: Schedule) -> Iterator[RunFinding]:
    if schedule.seed is None and not schedule.has_whole_batches:
        changes = np.sign(np.diff(problem.Y.keys(problem.Y.sample())))
        if len(set(changes) - {0}) == 1:
            message = "The rows are sorted by their targets, and shuffle=False keeps them so."
            yield RunFinding("sorted", message)


def _op_too_narrow(last_ops: set[Op | None], Y: Examples) -> Op | None:
    """The activation that makes all the outputs, if some target is outside its range."""
    for op, (low, high) in _RANGES.items():
        if last_ops == {op} and not low <= Y.numbers().min() <= Y.numbers().max() <= high:
            return op
    return None


def _out_of_range(problem: Problem, forward: ForwardPass) -> Iterator[RunFinding]:
    """Targets that the last activation cannot give, under a loss that is 0 where they are met."""
    Y = problem.Y
    if not (op := _op_too_narrow(set(map(op_of, forward.values)), Y)):
        return
    (low, high), targets = _RANGES[op], Y.numbers()
    row = int(max(Y.spread(Y.sample(), FEW_ROWS), key=lambda row: abs(Y.numbers([row])).sum()))
    with contextlib.suppress(Exception):  # as when the targets do not have the outputs' shape
        outputs = forward.rebuilt(
            dict(zip(forward.values, map(Value, Y.numbers([row])), strict=True))
        )
        if dry_run(lambda: problem.cost_of(outputs, Y.example(row)), problem.loss).data == 0:
            message = (
                f"The model ends in {op.name}, which lies from {low} to {high}, but the targets "
                f"run from {targets.min():.4g} to {targets.max():.4g}."
            )
            yield RunFinding("range", message)


def scale_findings(problem: Problem, passes: Sequence[ForwardPass]) -> Iterator[RunFinding]:
    """Data far from 1 that a graph computes with. An index or a rescaled number is no matter."""
    for data, name in ((problem.X, "inputs"), (problem.Y, "targets")):
        with contextlib.suppress(ValueError):  # a bad row that the run never drew
            largest = abs(data.numbers()).max(initial=0)
            if not (largest > _LARGE or 0 < largest < _SMALL):
                continue
            peak = max(data.numbers([passes[0].row]), key=abs) if passes else 0
            if not peak or any(
                peak in record_of(n).operands for n in nodes_under([passes[0].cost])
            ):
                figure = f"{largest:,.0f}" if 100 <= largest < 1e9 else f"{largest:.3g}"
                reach = f"reach {'only ' if largest < 1 else ''}{figure}"
                yield RunFinding("scale", f"The {name} {reach}, and starting weights suit about 1.")


def _one_output(problem: Problem, passes: list[ForwardPass]) -> Iterator[RunFinding]:
    answers = {tuple(value.data for value in each.values) for each in passes}
    targets = {repr(problem.Y.example(each.row)) for each in passes}
    if len(answers) == 1 < len(targets) and (answer := answers.pop()):
        numbers = ", ".join([f"{x:.4g}" for x in answer[:4]] + ["..."] * (len(answer) > 4))
        message = f"The model gives one output ({numbers}) for all {len(passes)} rows tried."
        yield RunFinding("constant", message)


def _diagnosed(passes: list[ForwardPass], affordable: int) -> Iterator[RunFinding]:
    from chalkgrad.engine import diagnose  # here, as a healthy run need not load it

    if costs := [each.cost for each in passes[: affordable // 2]]:
        for kind, _, message, *_ in diagnose(total(costs)):
            if kind not in ("stale", "kink"):
                yield RunFinding(kind, f"On {counted(len(costs), 'row')}: {message}")
