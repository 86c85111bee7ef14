"""What went wrong in a run that stalled or grew, if anything did, and what to try."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from chalkgrad.engine import Value, relu, sigmoid, tanh, total
from chalkgrad.engine.graph.view import nodes_under, op_of, record_of
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM

from ..losses import half_squared_error
from ..optimizers import SGD
from .batches import Schedule
from .eager_steps import EagerSteps
from .history import History, RunFinding
from .sample_graphs import Specimen
from .verdict import (
    HEALTHY,
    USELESS,
    Trend,
    answered_alike,
    best_constant,
    costs_of,
    is_stuck,
    trend_of,
)

# Rough costs, in the time that eager training takes for one edge of one example's graph.
_LOOK, _DIAGNOSE = 6, 30
_NATIVE_START, _NATIVE_SPEED = 800_000, 10_000
_ALWAYS_AFFORDABLE = 10_000

_LARGE, _SMALL = 30, 1e-3  # scales that a plain rate cannot bear
_RANGES = {sigmoid: (0, 1), tanh: (-1, 1), relu: (0, np.inf)}


@np.errstate(all="ignore")
def examine(
    eager: EagerSteps, schedule: Schedule, history: History, curve: Sequence[float]
) -> list[RunFinding]:
    """Nothing for a healthy run, nor for one that may just need more time."""
    trend = trend_of(curve, history.steps, whole_batches=schedule.batch_size is None)
    if trend is None:
        return []
    baseline = best_constant(eager)
    if baseline and trend.end < HEALTHY * baseline:
        return []
    causes = [*_backwards(eager, trend), *_off_centre(eager, trend, history.steps)]
    affordable = _affordable(eager, history, history.steps * schedule.largest_batch)
    if trend.is_under_way:  # all is well, unless the model has stopped telling rows apart
        if baseline and trend.cautious_end < USELESS * baseline:
            return causes
        if not answered_alike(_sample(eager, history, min(affordable // _LOOK, 4)), eager.Y):
            return causes

    sample = _sample(eager, history, affordable // _LOOK)
    alike = answered_alike(sample, eager.Y)
    causes += _out_of_reach(eager, trend, sample)
    if not is_stuck(eager, history, trend, baseline, sample, alike):
        return causes
    advice = "" if causes else _advice(history, trend, baseline, sample)
    return [
        *_about_the_outputs(alike, sample),
        _about_the_loss(trend, baseline, advice),
        *_diagnosed(sample[: max(4, affordable // _DIAGNOSE)] if affordable >= _DIAGNOSE else []),
        *(causes or scale_findings(eager, sample)),
    ]


def _affordable(eager: EagerSteps, history: History, examples: int) -> int:
    """A tenth of the run, in eager examples. It is reckoned, not timed, so that it repeats."""
    edges = eager.specimens.edges or 2 * len(eager.parameters)
    work = examples * edges
    if history.path == "native":
        has_compiled = eager.is_inspected  # a recording that is reused runs no example eagerly
        work = work // _NATIVE_SPEED + _NATIVE_START * has_compiled
    return max(work // 10, _ALWAYS_AFFORDABLE) // edges


def _sample(eager: EagerSteps, history: History, count: int) -> list[Specimen]:
    """The trained model's graphs for some different rows."""
    if count < 2:  # there would be nothing to compare
        return []
    sample: dict[str, Specimen] = {}
    with contextlib.suppress(ArithmeticError, ValueError):  # the last step may have gone too far
        if history.path == "native":  # then the model is known to keep no state
            for row in eager.specimens.places[:count]:
                outputs = eager.model(x := eager.X.example(row))
                cost = eager.cost_of(outputs, eager.Y.example(row))
                sample[repr(x)] = Specimen.of(row, outputs, cost)
        else:
            kept = list(eager.specimens.kept)
            for old in kept[:: -(-len(kept) // count)] if kept else []:
                sample[repr(eager.X.example(old.row))] = old.at(eager.parameters)
    return list(sample.values())


def _about_the_outputs(alike: list[Specimen], sample: list[Specimen]) -> Iterator[RunFinding]:
    if alike:
        columns = zip(*(each.outputs for each in alike), strict=False)
        outputs = np.array([[output.data for output in column] for column in columns])
        numbers = [f"{number:.4g}" for number in outputs[:, 0]]
        answer = ", ".join(numbers[:4] + ["..."] * (len(numbers) > 4))
        if (gap := abs(outputs - outputs[:, :1]).max()) > 1e-5 * abs(outputs).max():
            answer += f", give or take {gap:.2g}"
        which = "every row" if len(alike) == len(sample) else f"{len(alike)} rows"
        message = f"The model gives one output ({answer}) for {which} of the {len(sample)} seen."
        yield RunFinding("constant", message)


def _about_the_loss(trend: Trend, baseline: float | None, advice: str) -> RunFinding:
    what = "grew" if trend.grew else "fell too little" if trend.fell else "hardly fell, if at all"
    beside = f" One answer for every row could score {baseline:.4g}." if baseline else ""
    message = (
        f"The loss {what}: it was {trend.start:.4g} an example at first, and averaged "
        f"{trend.end:.4g} in the last quarter of the run.{beside} {advice}"
    )
    return RunFinding("grown" if trend.grew else "stalled", message.strip())


def _advice(history: History, trend: Trend, baseline: float | None, sample: list[Specimen]) -> str:
    ops = {op_of(node) for each in sample[:1] for node in nodes_under(each.outputs)}
    has_settled = baseline and trend.end < 1.02 * baseline and (trend.fell or history.chosen)
    if has_settled and ops - {None} == {WEIGHTED_SUM}:
        return "The model can only draw a straight line: try a hidden layer with an activation."
    if history.chosen and not trend.grew:
        return "Try a new model with another seed, more hidden units, or tanh for relu."
    rate = "a rate ten times smaller" if trend.grew else "another rate"
    other = "" if history.chosen else ", or leave out optimizer= so that fit chooses"
    return f"The optimiser was {history.optimizer!r}. On a new model, try {rate}{other}."


def _backwards(eager: EagerSteps, trend: Trend) -> Iterator[RunFinding]:
    """A right loss may be below 0, but it curves upwards, or favours outputs that follow Y."""
    if trend.end >= 0 or eager.Y.whole is None or eager.Y.row_shape:
        return
    ends = [eager.Y.example(int(row)) for row in (eager.Y.whole.argmin(), eager.Y.whole.argmax())]
    tried = [costs_of(eager, [output], ends) for output in np.linspace(ends[0], ends[1], 5)[1:4]]
    if all(tried):
        low, middle, high = np.array(tried)
        rounding = 1e-9 * abs(np.array(tried)).max()
        curves_up = (low + high - 2 * middle).max() > rounding
        follows = low[0] + high[1] < low[1] + high[0] - rounding
        if low[0] != low[1] and not (curves_up or follows):
            message = (
                "The loss is below 0, and does not reward outputs for being near their targets. "
                "Look for a lost minus sign, or an error that is not squared."
            )
            yield RunFinding("backwards", message)


def _off_centre(eager: EagerSteps, trend: Trend, steps: int) -> Iterator[RunFinding]:
    """A column such as a year acts as a second bias, and leaves a valley too narrow to follow."""
    X, Y = eager.X.whole, eager.Y.whole
    if X is None or Y is None or eager.loss is not half_squared_error or steps < 100:
        return
    for column in np.flatnonzero(abs(X.mean(axis=0)) > 10 * X.std(axis=0))[:100]:
        x = (X[:, column] - X[:, column].mean()) / X[:, column].std()
        of_a_line = (Y.var(axis=0) - (x @ Y / len(x)) ** 2).sum() / 2
        if np.ptp(X[:, column]) and of_a_line < trend.end / 2:
            message = (
                f"Column {column} of X runs from {X[:, column].min():g} to {X[:, column].max():g}, "
                "so far from 0 that its weights and the biases pull against each other. A straight "
                f"line would halve the loss, or better. {_standardise('X')}."
            )
            yield RunFinding("scale", message)
            return


def _out_of_reach(eager: EagerSteps, trend: Trend, sample: list[Specimen]) -> Iterator[RunFinding]:
    """Most of the loss comes from targets that the last activation can never give."""
    Y, ops = eager.Y.whole, {op_of(output) for each in sample for output in each.outputs}
    if eager.loss is half_squared_error and Y is not None and len(ops) == 1:
        low, high = _RANGES.get(op := ops.pop(), (-np.inf, np.inf))
        if ((Y - Y.clip(low, high)) ** 2).sum() / len(Y) > trend.end:
            message = (
                f"The model ends in {op.name}, which lies from {low} to {high}, but the targets "
                f"run from {Y.min():.4g} to {Y.max():.4g}. Leave the last layer linear."
            )
            yield RunFinding("range", message)


def _standardise(name: str) -> str:
    return f"Scale each column of {name} to a mean of 0 and a spread of 1"


def _diagnosed(sample: list[Specimen]) -> Iterator[RunFinding]:
    from chalkgrad.engine import diagnose  # here, as a healthy run need not load it

    if sample:
        for finding in diagnose(total([Value(0), *(each.cost for each in sample)])):
            if finding.kind not in ("stale", "kink"):
                yield RunFinding(finding.kind, finding.message)


def scale_findings(eager: EagerSteps, sample: Sequence[Specimen] = ()) -> Iterator[RunFinding]:
    """Inputs or targets far from 1. Those that only pick a class or a row are no matter."""
    used = {
        abs(x) for each in sample[:4] for n in nodes_under([each.cost]) for x in record_of(n)[2]
    }
    for data, name in ((eager.X, "inputs"), (eager.Y, "targets")):
        try:
            largest = abs(data.numbers(range(0, len(data), 1 + len(data) // 2000))).max(initial=0)
            peaks = {abs(data.numbers([each.row])).max(initial=0) for each in sample[:4]}
        except ValueError:  # a bad row that the run never drew
            continue
        if (largest > _LARGE or 0 < largest < _SMALL) and peaks <= used | {0}:
            figure = f"{largest:,.0f}" if 100 <= largest < 1e9 else f"{largest:.3g}"
            verb, change = ("reach", "lower") if largest > 1 else ("reach only", "raise")
            # The steps of other optimisers do not grow with the gradient.
            other = f", or {change} the rate" if isinstance(eager.optimizer, SGD) else ""
            message = f"The {name} {verb} {figure}. {_standardise(data.name)}{other}."
            yield RunFinding("scale", message)
