"""Has a run learned anything? A loss also stops falling when all is well.

So a run is held against the simplest model there is, which gives one answer to every row.
"""

import contextlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from chalkgrad.engine import Value
from chalkgrad.engine.graph.view import GraphView, nodes_under, record_of
from chalkgrad.engine.recording.watching import rehearse

from .. import losses
from .eager_steps import EagerSteps
from .examples import Examples
from .history import History
from .sample_graphs import Specimen

HEALTHY, USELESS = 0.4, 0.98  # shares of a constant model's loss


class Trend(NamedTuple):
    """The mean loss of an example, at the start of a run and in its last quarter."""

    start: float
    end: float
    noise: float  # the standard error of `end`
    may_be_falling: bool

    @property
    def fell(self) -> bool:
        return self.start - self.end > 0.02 * abs(self.start) + 2 * self.noise

    @property
    def grew(self) -> bool:
        doubt = min(4 * self.noise, 0.8 * self.end)  # growth that is steep looks like noise too
        return self.end - self.start > abs(self.start) + doubt and self.end > 1e-3

    @property
    def cautious_end(self) -> float:
        return min(self.end + 2 * self.noise, 1.09 * self.end)

    @property
    def is_under_way(self) -> bool:
        return self.may_be_falling and not self.grew


def trend_of(curve: Sequence[float], steps: int, whole_batches: bool) -> Trend | None:
    """None if the run is too short to tell."""
    if len(curve) < 3:
        return None
    quarter = max(1, len(curve) // 4)
    points = np.array(curve[-3 * quarter :: 1 + quarter // 2000])
    second, third, last = np.array_split(points, 3)
    end, noise = float(last.mean()), 0.0
    if len(last) > 1:  # from the means of stretches, since a loss can wander as well as jitter
        stretches = [part.mean() for part in np.array_split(last, min(8, len(last)))]
        noise = float(np.diff(stretches).std() / math.sqrt(len(stretches)))
    gain = min(second.mean() - end, 4 * (third.mean() - end) + 8 * noise)
    is_jittery = not whole_batches and len(curve) == steps  # each point is one small batch
    start = float(np.mean(curve[: min(quarter, 20) if is_jittery else 1]))
    is_falling = bool(gain > 0.01 * abs(end) + 2 * noise) and (end < start or not whole_batches)
    trend = Trend(start, end, noise, is_falling or (steps < 50 and not whole_batches))
    return trend if steps >= 10 or (whole_batches and trend.grew) else None


def is_stuck(
    eager: EagerSteps,
    history: History,
    trend: Trend,
    baseline: float | None,
    sample: list[Specimen],
    alike: list[Specimen],
) -> bool:
    """Whether the run ended no better than one answer would, or with most rows confused."""
    share = trend.cautious_end / baseline if baseline else _share_of_a_constants_loss(eager, sample)
    is_constant = len(alike) == len(sample) > 1
    if is_constant and _ignores_its_input(sample):  # it was built to, as when a mean is fitted
        return trend.grew or (not trend.fell and (share or 0) > 1.2)
    # An optimiser that carries on, or one of ours, is flat only when there is nothing left to gain.
    is_new = not history.chosen and history.steps == eager.optimizer.step_count
    is_flat = is_new and not (trend.fell or trend.is_under_way) and trend.end > 1e-3
    is_confused = _are_confused(alike, sample, eager.Y)
    if share is None:  # with nothing to hold it against, only the loss itself can tell
        return trend.grew or is_flat or (is_constant and is_confused)
    if is_constant and share > (0.8 if baseline else HEALTHY):  # a sample's share errs low
        return True
    if trend.is_under_way:
        return bool(alike) and share > USELESS
    return share > (HEALTHY if is_confused else 0.75 if is_flat else USELESS)


def answered_alike(sample: list[Specimen], Y: Examples) -> list[Specimen]:
    """The rows that share their outputs, to 0.001 of the targets' spread, if half of them do."""
    if len(sample) < 2 or not all(each.outputs for each in sample):
        return []
    width = min(len(each.outputs) for each in sample)
    outputs = np.array([[output.data for output in each.outputs[:width]] for each in sample])
    others = range(0, len(Y), 1 + len(Y) // 64) if Y.whole is not None else ()
    targets = Y.numbers([*(each.row for each in sample), *others])
    same = abs(outputs[:, None] - outputs).max(axis=2) <= 1e-3 * min(targets.std(), 1e3)
    alike = [each for each, is_in in zip(sample, max(same, key=sum), strict=True) if is_in]
    return alike if len(alike) >= max(2, len(sample) / 2) else []


def _ignores_its_input(sample: list[Specimen]) -> bool:
    """Whether the outputs of different rows were computed from the very same numbers."""
    first, *others = (
        [record_of(node)[2:] for node in nodes_under(each.outputs)] for each in sample[:4]
    )
    return all(other == first for other in others)


def _are_confused(alike: list[Specimen], sample: list[Specimen], Y: Examples) -> bool:
    """Whether most rows share an answer that cannot suit them all, and the loss comes from that."""
    of_alike, of_all = (sum(abs(each.cost.data) for each in rows) for rows in (alike, sample))
    targets = {repr(Y.example(each.row)) for each in alike}
    return len(targets) > 1 and of_alike > 0.9 * of_all > 1e-3


def best_constant(eager: EagerSteps) -> float | None:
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


def costs_of(eager: EagerSteps, answer: Any, ys: list[Any], shape: str = "one") -> list[float]:
    """What one answer would cost for each target. Nothing if the loss keeps state or refuses it."""
    values = [Value(number) for number in answer]
    outputs = values[0] if shape == "one" else values
    with contextlib.suppress(Exception):
        costs = rehearse(lambda: [eager.cost_of(outputs, y) for y in ys], eager.loss)
        return [cost.data for cost in costs]
    return []


def _share_of_a_constants_loss(eager: EagerSteps, sample: list[Specimen]) -> float | None:
    """For a loss of the user's own: the least that the model's may be, beside a constant model's.

    None if the loss cannot safely be called again, or if it makes nothing of its targets.
    """
    widths = {len(each.outputs) for each in sample}
    if len(sample) < 2 or eager.Y.ragged or not sample[0].shape or len(widths) > 1:
        return None
    graph = GraphView(*sample[0].outputs)
    trained = graph.downstream(graph.number[p] for p in eager.optimizer.params if p in graph.number)
    if any(graph.number[output] not in trained for output in sample[0].outputs):
        return None  # no training could make that output constant, as with a teacher's
    outputs = np.array([[output.data for output in each.outputs] for each in sample])
    answers = [outputs.mean(axis=0), np.zeros(outputs.shape[1])]
    if eager.Y.width == outputs.shape[1]:
        targets = eager.Y.take(np.array([each.row for each in sample]))
        answers += [targets.mean(axis=0), np.median(targets, axis=0)]
    ys = [eager.Y.example(each.row) for each in sample]
    tried = [costs for answer in answers if (costs := costs_of(eager, answer, ys, sample[0].shape))]
    if not any(map(np.ptp, tried)):
        return None
    own = np.array([each.cost.data for each in sample])
    constant = np.array(min(tried, key=sum))
    luck = 2 * (own - constant).std() / math.sqrt(len(sample)) * (len(sample) < len(eager.Y))
    floor = min(0.0, own.min(), constant.min())
    least = own.mean() - min(luck, (own.mean() - floor) / 2)
    return float((least - floor) / (constant.mean() - floor))
