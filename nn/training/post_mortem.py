"""What went wrong in a run that stalled or grew, if anything did.

A loss also stops falling when all is well. So a stalled run is held against the simplest model
there is, which gives one answer to every row: a run that does no better has learned nothing.
"""

import contextlib
import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from chalkgrad.engine import Value, total
from chalkgrad.engine.graph.view import nodes_under, record_of

from .. import losses
from ..module import values_in
from .batches import Schedule
from .eager_steps import EagerSteps
from .examples import Examples, Floats
from .history import History, RunFinding
from .specimens import Specimen

# Rough costs, in the time that eager training takes for one edge of one example's graph.
_LOOK, _DIAGNOSE = 3, 17
_NATIVE_START, _NATIVE_SPEED = 1_200_000, 200
_ALWAYS_AFFORDABLE = 10_000

_LARGE, _SMALL = 30, 1e-3  # scales that a plain rate cannot bear


class Trend(NamedTuple):
    start: float
    end: float
    noise: float  # the standard error of `end`
    is_falling: bool  # still, at the end

    @property
    def fell(self) -> bool:
        return self.start - self.end > 0.02 * abs(self.start) + 2 * self.noise

    @property
    def grew(self) -> bool:
        return self.end - self.start > abs(self.start) + 4 * self.noise


def examine(
    eager: EagerSteps, schedule: Schedule, history: History, curve: Sequence[float]
) -> bool:
    """Fill in `history.findings`, and say whether the run learned nothing.

    `curve` is the mean loss of an example, as the run went on.
    """
    with np.errstate(all="ignore"):
        trend = _trend_of(curve, history.steps, whole_batches=schedule.batch_size is None)
        if trend is None:
            return False
        baseline = _best_constant(eager)
        if baseline is not None and trend.end < (0.98 if trend.is_falling else 0.4) * baseline:
            return False
        return _look(eager, schedule, history, trend, baseline)


def _trend_of(curve: Sequence[float], steps: int, whole_batches: bool) -> Trend | None:
    """The trend, unless the run is too short to tell."""
    if len(curve) < 3:
        return None
    quarter = max(1, len(curve) // 4)
    stride = 1 + quarter // 2000
    last = np.array(curve[-quarter::stride])
    earlier = np.array(curve[-3 * quarter : -2 * quarter : stride])
    scatter = 0.0 if whole_batches or len(last) < 2 else np.diff(last).std() / math.sqrt(2)
    noise = float(scatter / math.sqrt(len(last)))
    opening = 1 if whole_batches else min(quarter, 20)
    end = float(last.mean())
    is_falling = bool(earlier.mean() - end > 0.01 * abs(end) + 2 * noise)
    trend = Trend(float(np.mean(curve[:opening])), end, noise, is_falling)
    is_long_enough = (steps >= 10 or trend.grew) if whole_batches else steps >= 50
    return trend if is_long_enough else None


def _best_constant(eager: EagerSteps) -> float | None:
    """The least loss of a model that ignores its input, for the losses whose formula is known."""
    if eager.Y.whole is None:
        return None
    targets = eager.Y.whole
    if targets.size > 2**17:
        targets = targets[np.random.default_rng(0).integers(len(targets), size=2**12)]
    if eager.loss is losses.half_squared_error:
        return float(targets.var(axis=0).sum() / 2)
    if eager.loss is losses.hinge:
        return float((1 - abs(targets.mean(axis=0))).sum())
    if eager.loss is losses.binary_cross_entropy:
        shares = np.r_[targets.mean(axis=0), 1 - targets.mean(axis=0)]
    elif eager.loss is losses.cross_entropy and eager.Y.width > 1:
        shares = targets.mean(axis=0)
    elif eager.loss in (losses.cross_entropy, losses.sequence_cross_entropy):
        counts = np.unique(targets[targets != losses.IGNORE], return_counts=True)[1]
        shares = counts / counts.sum()
    else:
        return None
    return float(-np.nansum(shares * np.log(shares)))


def _look(
    eager: EagerSteps, schedule: Schedule, history: History, trend: Trend, baseline: float | None
) -> bool:
    edges = eager.specimens.edges or 2 * len(eager.parameters)
    work = history.steps * schedule.largest_batch * edges
    if history.path == "native":
        work = _NATIVE_START + work // _NATIVE_SPEED
    affordable = max(work // 10, _ALWAYS_AFFORDABLE) // edges
    count = affordable // (2 * _LOOK)
    if trend.is_falling and not trend.grew:  # all is well, unless only a bias is still moving
        glance = _sample(eager, history, min(count, 3))
        if len(glance) < 2 or len(_rows_answered_alike(glance, eager.Y)) < len(glance):
            return False
    sample = _sample(eager, history, count)

    alike = _rows_answered_alike(sample, eager.Y)
    if len(sample) > 1 and len(alike) == len(sample) and _ignores_its_input(sample):
        alike = []  # it was built to, as when a mean is fitted
        useless = trend.grew or (not trend.fell and trend.end > 1.05 * (baseline or math.inf))
    elif not (_heeds_its_targets(sample) if baseline is None else baseline > 1e-12):
        alike = []  # one answer could be the right one
        useless = trend.end > 1e-3 and (trend.grew if baseline is None else not trend.fell)
    elif baseline is None:
        useless = _does_no_better_than_its_mean(sample, trend)
    else:
        useless = trend.end > 0.98 * baseline - 2 * trend.noise and trend.end > 0.9 * baseline
    is_constant = len(alike) == len(sample) > 2 and not (baseline and trend.end < 0.8 * baseline)
    if trend.is_falling and not (trend.grew or is_constant):
        return False
    if not (useless or is_constant or _hold_most_of_the_loss(alike, sample, eager.Y)):
        return False

    findings = [_about_the_loss(eager, trend, baseline)]
    if len(alike) > 1 and 2 * len(alike) >= len(sample):
        numbers = [f"{output.data:.4g}" for output in alike[0].outputs]
        answer = ", ".join(numbers[:4] + ["..."] * (len(numbers) > 4))
        which = "every row" if len(alike) == len(sample) else f"{len(alike)} rows"
        message = (
            f"The model gives one output ({answer}) for {which} of the {len(sample)} looked at, so "
            "it cannot tell them apart. Try another seed, more hidden units, or tanh for relu."
        )
        findings.insert(0, RunFinding("constant", message))
    findings += _diagnosed(sample[: max(4, affordable // (2 * _DIAGNOSE))], affordable)
    history.findings = [*findings, *scale_findings(eager, sample)]
    return useless or is_constant


def _sample(eager: EagerSteps, history: History, count: int) -> list[Specimen]:
    """The trained model's graphs for some different rows."""
    sample: dict[str, Specimen] = {}
    with contextlib.suppress(ArithmeticError, ValueError):  # the last step may have gone too far
        if history.path == "native":  # then the model is known to keep no state
            for row in eager.specimens.places[:count]:
                outputs = eager.model(x := eager.X.example(row))
                cost = eager.cost_of(outputs, eager.Y.example(row))
                sample[repr(x)] = Specimen(row, values_in(outputs, ask=False), cost)
        else:
            kept = list(eager.specimens.kept)
            for old in kept[:: -(-len(kept) // count)] if kept and count else []:
                sample[repr(eager.X.example(old.row))] = old.at(eager.parameters)
    return list(sample.values())


def _rows_answered_alike(sample: list[Specimen], Y: Examples) -> list[Specimen]:
    """The largest group of rows with the same outputs, to a thousandth of the targets' spread."""
    if len(sample) < 2 or not all(each.outputs for each in sample):
        return []
    width = min(len(each.outputs) for each in sample)
    outputs = np.array([[output.data for output in each.outputs[:width]] for each in sample])
    targets = Y.numbers([each.row for each in sample])
    same = abs(outputs[:, None] - outputs).max(axis=2) <= 1e-3 * min(targets.std(), 1e3)
    return [each for each, is_in in zip(sample, max(same, key=sum), strict=True) if is_in]


def _ignores_its_input(sample: list[Specimen]) -> bool:
    """Whether the outputs of different rows were computed from the very same numbers."""
    first, *others = (
        [record_of(node)[2:] for node in nodes_under(each.outputs)] for each in sample[:4]
    )
    return all(other == first for other in others)


def _hold_most_of_the_loss(alike: list[Specimen], sample: list[Specimen], Y: Examples) -> bool:
    costs = [[abs(each.cost.data) for each in rows] for rows in (alike, sample)]
    return (
        2 * len(alike) >= len(sample)
        and len({repr(Y.example(each.row)) for each in alike}) > 1
        and sum(costs[0]) > 0.9 * sum(costs[1]) > 1e-3
    )


def _costs_at_the_mean_output(sample: list[Specimen], shift: float = 0.0) -> Floats:
    """NaN for a row where that cannot be told."""
    means = [
        fmean(each.outputs[place].data for each in sample if place < len(each.outputs)) + shift
        for place in range(max((len(each.outputs) for each in sample), default=0))
    ]
    try:
        return np.array([each.cost_given(means) for each in sample], float)
    except (ArithmeticError, ValueError):
        return np.full(len(sample), np.nan)


def _heeds_its_targets(sample: list[Specimen]) -> bool:
    """A model may work out its own error, and leave its loss nothing to compare."""
    return len(set(_costs_at_the_mean_output(sample, shift=0.01).tolist())) > 1


def _does_no_better_than_its_mean(sample: list[Specimen], trend: Trend) -> bool:
    """For a loss of the user's own: would it be as low if each row were given the mean output?"""
    blind = _costs_at_the_mean_output(sample)
    own = np.array([each.cost.data for each in sample])
    gains = blind - own
    at_best = gains.mean() + 2 * gains.std() / math.sqrt(len(sample))  # the sample may be unlucky
    room = blind.mean() - min(own.min(), 0.0) if not trend.fell else blind.mean() - own.min()
    return bool(at_best < (0.02 if trend.fell else 0.3) * room)


def _about_the_loss(eager: EagerSteps, trend: Trend, baseline: float | None) -> RunFinding:
    numbers = f"from {trend.start:.4g} to {trend.end:.4g} an example"
    beside = f" One answer for every row could score {baseline:.4g}." if baseline else ""
    if trend.grew:
        kind, what, advice = "grown", f"grew, {numbers}", "a rate ten times smaller"
    elif trend.fell:
        kind, what = "stalled", f"fell {numbers}, with little or nothing learned"
        advice = "another rate, a longer run or a larger model"
    else:
        kind, what = "stalled", f"did not fall: it went {numbers}"
        advice = "a larger rate if the loss is smooth, and a smaller one if it jumps about"
    message = f"The loss {what}.{beside} The optimiser was {eager.optimizer!r}: try {advice}."
    return RunFinding(kind, message)


def _diagnosed(sample: list[Specimen], affordable: int) -> Iterator[RunFinding]:
    from chalkgrad.engine import diagnose

    if sample and affordable >= _DIAGNOSE:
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
            message = (
                f"The {name} {verb} {figure}, and gradients scale with them. Scale them, as with "
                f"({data.name} - {data.name}.mean(0)) / {data.name}.std(0), or {change} the rate."
            )
            yield RunFinding("scale", message)
