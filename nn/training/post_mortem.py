"""What `fit` has to say about a run: the verdict, and then facts that were measured."""

import contextlib
import math
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from chalkgrad.engine import Value, exp, relu, sigmoid, softplus, tanh, total
from chalkgrad.engine.graph.names import counted
from chalkgrad.engine.graph.view import nodes_under, op_of, record_of
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.watching import dry_run

from ..module import values_in
from .batches import Schedule
from .examples import Examples, Floats
from .history import History, RunFinding
from .problem import ForwardPass, Problem
from .verdict import FEW_ROWS, MOST_ROWS, SENTENCES, Curve, Scores, verdict

_LARGE, _SMALL = 30, 1e-3  # data beyond these is far from what starting weights are made for
_PASSES_TO_DIAGNOSE = 0.5  # that one eager example of the budget pays for
_RANGES = {
    sigmoid: (0, 1), tanh: (-1, 1), relu: (0, np.inf), softplus: (0, np.inf), exp: (0, np.inf)
}  # fmt: skip


@np.errstate(all="ignore")
def findings_of(
    problem: Problem, schedule: Schedule, history: History, scores: Scores, curve: Curve
) -> list[RunFinding]:
    """Nothing for a healthy run."""
    always = [*_out_of_range(problem, scores), *_halted(history, scores)]
    found = verdict(scores, curve, len(problem.X))
    if not found and scores.constant is not None:
        return always
    passes, affordable = scores.passes, int(scores.budget * _PASSES_TO_DIAGNOSE)
    if history.path == "native":  # then the model is known to keep no state
        few = problem.Y.spread(scores.rows, min(max(2, int(scores.budget)), FEW_ROWS))
        passes = list(map(problem.forward, few.tolist()))
    one_output = list(_one_output(problem, passes))
    if _ignores_its_input(problem, passes):  # it is built to give one answer, as to fit a mean
        found, one_output = verdict(scores._replace(constant=None), curve, len(problem.X)), []
        history.constant = None
    if not (found or one_output):
        return always
    return [
        *([found._replace(message=found.message + _pace(history))] if found else []),
        *_sorted_rows(problem, schedule),
        *always,
        *scale_findings(problem, passes),
        *one_output,
        *_diagnosed(passes[:: -(-len(passes) // affordable)] if affordable else []),
    ]


def _ignores_its_input(problem: Problem, passes: list[ForwardPass]) -> bool:
    """Whether the outputs for different inputs were all made from the very same numbers."""
    X, weights = problem.X, set(problem.parameters)

    def sources(forward: ForwardPass) -> Iterator[object]:
        for node in nodes_under(values_in(forward.outputs, ask=False)):
            op, inputs, numbers, result = record_of(node)
            yield op or (id(node) if node in weights else result)
            yield from (number for x, number in zip(inputs, numbers, strict=True) if x is None)

    first, *others = {repr(X.example(each.row)): each for each in passes}.values()
    if not others:
        return len(X.distinct(X.sample(MOST_ROWS))[0]) == 1
    return all(all(map(operator.eq, sources(each), sources(first))) for each in others)


def _pace(history: History) -> str:
    """How fast the loss was still moving: its last tenth beside the tenth before."""
    losses, span = history.loss, max(1, len(history.loss) // 10)
    if len(losses) < 2:
        return ""
    before, last = np.array(losses[-2 * span : -span]), np.array(losses[-span:])
    fall, noise = before.mean() - last.mean(), np.hypot(before.std(), last.std()) / math.sqrt(span)
    stretch = counted(span, history.unit).removeprefix("1 ")
    if not abs(fall) > max(3 * noise, 1e-6 * abs(last.mean())):
        return f" It shows no clear trend over the last {counted(2 * span, history.unit)}."
    trend = "still falling" if fall > 0 else "rising"
    return f" It is {trend}, by {abs(fall):.2g} in the last {stretch}."


def _halted(history: History, scores: Scores) -> Iterator[RunFinding]:
    """Of no concern once nine tenths of the constant's loss are gone, as on separable classes."""
    is_done = scores.constant and 0 <= scores.loss < scores.constant / 10
    if not (history.optimizer.shortening or is_done):
        message = (
            f"Training came to a halt at a loss of {scores.loss:.4g}. Even the shortest steps lead "
            f"to weights at which it cannot be evaluated: {history.last_setback}."
        )
        yield RunFinding("halted", message)


def _sorted_rows(problem: Problem, schedule: Schedule) -> Iterator[RunFinding]:
    if schedule.seed is None and not schedule.has_whole_batches:
        keys = problem.Y.keys(problem.Y.sample(MOST_ROWS))
        changes = np.diff(keys)[np.diff(keys) != 0]
        is_grouped = len(changes) + 1 == len(set(keys)) <= len(keys) / 4
        if len(changes) and (is_grouped or (changes > 0).all() or (changes < 0).all()):
            message = (
                "The rows are sorted by their targets, and shuffle=False keeps them so: each batch "
                "pulls the model towards its own targets alone. shuffle=True mixes them."
            )
            yield RunFinding("sorted", message)


def _out_of_range(problem: Problem, scores: Scores) -> Iterator[RunFinding]:
    """Targets that the last activation cannot give, if a tenth of the loss or more is theirs."""
    outputs, Y = scores.passes[0].outputs, problem.Y
    ops = {op_of(output) for output in values_in(outputs, ask=False)}
    if Y.ragged or len(ops) != 1 or (op := ops.pop()) not in _RANGES:
        return
    (low, high), targets = _RANGES[op], Y.take(scores.rows)
    beyond = scores.rows[((targets < low) | (targets > high)).any(axis=1)]
    if not len(beyond):
        return

    def cost_at(row: int, low: float, high: float) -> float:
        answer = [Value(number) for number in Y.numbers([row]).clip(low, high)]
        return problem.cost_of(
            answer[0] if isinstance(outputs, Value) else answer, Y.example(row)
        ).data

    def least_loss() -> float:
        """That of the nearest answers, if the loss asks for outputs that equal the targets."""
        tried = Y.spread(beyond, 16).tolist()
        if cost_at(tried[0], -np.inf, np.inf):
            return 0.0
        return float(np.mean([cost_at(row, low, high) for row in tried]))

    with contextlib.suppress(RecordingError, ArithmeticError, LookupError, TypeError, ValueError):
        if dry_run(least_loss, problem.loss) * len(beyond) / len(targets) > scores.loss / 10 > 0:
            every = _numbers_in(Y)
            message = (
                f"The model ends in {op.name}, which lies from {low} to {high}, but the targets "
                f"run from {every.min():.4g} to {every.max():.4g}. A linear output has no limit."
            )
            yield RunFinding("range", message)


def scale_findings(problem: Problem, passes: Sequence[ForwardPass]) -> Iterator[RunFinding]:
    """Data far from 1 that the graph computes with. An index or a rescaled number is no matter."""
    for data, name in ((problem.X, "inputs"), (problem.Y, "targets")):
        with contextlib.suppress(ValueError):  # a bad row that the run never drew
            numbers = _numbers_in(data)
            largest = max(numbers.max(initial=0), -numbers.min(initial=0))
            is_far = largest > _LARGE or 0 < largest < _SMALL
            if is_far and all(_computes_with(data, forward) for forward in passes[:1]):
                figure = f"{largest:,.0f}" if 100 <= largest < 1e9 else f"{largest:.3g}"
                words = {"data": name, "largest": "only " * bool(largest < 1) + figure}
                yield RunFinding("scale", SENTENCES["scale"].format(**words))


def _numbers_in(data: Examples) -> Floats:
    return data.numbers(data.sample(MOST_ROWS).tolist()) if data.whole is None else data.whole


def _computes_with(data: Examples, forward: ForwardPass) -> bool:
    peak = max(data.numbers([forward.row]).tolist(), key=abs, default=0)
    return not peak or any(peak in record_of(node).operands for node in nodes_under([forward.cost]))


def _one_output(problem: Problem, passes: list[ForwardPass]) -> Iterator[RunFinding]:
    answers = {tuple(v.data for v in values_in(each.outputs, ask=False)) for each in passes}
    targets = {repr(problem.Y.example(each.row)) for each in passes}
    if len(answers) == 1 < len(targets) and (answer := answers.pop()):
        numbers = ", ".join([f"{x:.4g}" for x in answer[:4]] + ["..."] * (len(answer) > 4))
        message = f"The model gives one output ({numbers}) for all {len(passes)} rows tried."
        yield RunFinding("constant", message)


def _diagnosed(passes: list[ForwardPass]) -> Iterator[RunFinding]:
    from chalkgrad.engine import diagnose  # here, as a healthy run need not load it

    if passes:
        for finding in diagnose(total([Value(0), *(each.cost for each in passes)])):
            if finding.kind not in ("stale", "kink"):
                yield RunFinding(
                    finding.kind, f"On {counted(len(passes), 'row')}: {finding.message}"
                )
