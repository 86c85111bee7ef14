"""The one verdict on a run: did it beat a model that gives one answer to every row, and stay ahead?

The trained model and that answer are scored on the same rows: all of them, or as many as a small
share of the run's work pays for. Work is reckoned and not timed, so that a verdict repeats.
The playground is handed these thresholds and sentences. Its wording.js repeats the test of `grown`.
"""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

from chalkgrad.engine import DomainError, Op
from chalkgrad.engine.graph.view import nodes_under, numbers_of, op_of
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.reuse import Recording
from chalkgrad.engine.recording.watching import dry_run

from .constant_answer import constant_loss
from .eager_steps import FEW_ROWS, EagerSteps, edges_of
from .examples import Floats, Indices
from .history import RunFinding
from .native_steps import NativeSteps

FEWEST_STEPS = 10
MARGIN = 0.01  # of a loss: a smaller gain does not count
STALLED = (
    "The model did not learn to beat one answer for every row{margin}: "
    "its loss{rows} is {loss}, and that answer's is {constant}."
)
GROWN = "The loss{averaged} has grown from {best}, at its best, to {loss}."

# Work is counted in units of about 0.2 µs of eager training.
_PER_EXAMPLE, _PER_EDGE, _PER_EDGE_OF_LOSS = 30, 2, 6
_ALWAYS_AFFORDABLE, _SHARE_OF_RUN = 8000, 0.01  # for each part of the judging
_NATIVE_SPEED, _FORWARD_SPEED = 1000, 3  # beside an eager step's


class Baseline(NamedTuple):
    """What a run is held against. Training does not change it."""

    rows: Indices
    constant: float | None  # the mean loss, on those rows, of one answer for all
    last_ops: set[Op | None]  # that make the model's outputs


# One eager example of a large model costs as much as a thousand native steps. So a run that is too
# short to pay for one takes the baseline of the last run on its recording, if that still holds.
_baselines: WeakKeyDictionary[Recording, tuple[object, Baseline]] = WeakKeyDictionary()


class Scores:
    """The mean loss of the trained model, its baseline, and perhaps a few graphs to look at.

    The run has `seen` examples. A model that keeps state is not called again, and is taken at its
    `last_loss`. A loss that cannot be evaluated raises DomainError.
    """

    def __init__(
        self, eager: EagerSteps, native: NativeSteps | None, seen: int, last_loss: float
    ) -> None:
        self._eager, self._seen = eager, seen
        self._speed = _NATIVE_SPEED if native else 1
        self._per_example = _PER_EXAMPLE + _PER_EDGE * eager.edges
        run = seen * self._per_example / self._speed
        self._work = max(_ALWAYS_AFFORDABLE, _SHARE_OF_RUN * run)
        self.affordable = int(self._work / self._per_example)  # eager examples
        self.passes = list(eager.kept.values())
        recording = native.recording if native else None
        found = self._kept_baseline(recording) if recording else self._baseline()
        self.rows, self.constant, self.last_ops = found
        self.loss = native.mean_loss(self.rows) if native else math.nan
        if not math.isfinite(self.loss):
            try:
                self.loss = dry_run(self._eager_loss, eager.problem.model, eager.problem.loss)
            except RecordingError:
                self.loss = last_loss  # which is of any rows, so the constant's must be too
                self.rows, self.constant, _ = self._baseline(fewest_rows=len(eager.problem.Y))
        if not math.isfinite(self.loss):
            raise DomainError(f"the mean loss is {self.loss}")

    def _baseline(self, fewest_rows: int = FEW_ROWS) -> Baseline:
        problem, Y = self._eager.problem, self._eager.problem.Y
        forward = self.passes[-1] if self.passes else problem.forward(0)
        of_loss = nodes_under([forward.cost], set(forward.values))
        calls = int(self._work / (_PER_EXAMPLE + _PER_EDGE_OF_LOSS * edges_of(of_loss)))
        among = Y.sample(max(self._seen, 256))
        count = int(self._work / self._per_example * max(self._speed, _FORWARD_SPEED))
        if len(Y.distinct(among)[0]) > _FORWARD_SPEED * calls:  # each target takes a call
            count = min(count, _FORWARD_SPEED * calls)
        rows = Y.spread(among, max(count, fewest_rows))
        constant = constant_loss(problem, forward, self._eager.optimizer.params, among, rows, calls)
        return Baseline(rows, constant, set(map(op_of, forward.values)))

    def _kept_baseline(self, recording: Recording) -> Baseline:
        Y, trained = self._eager.problem.Y, len(self._eager.optimizer.params)
        # Beyond the recorded code, a baseline rests on the targets and on any untrained Values.
        untrained = numbers_of(recording.graph.captured[trained:])
        basis = len(Y), Y.take(Y.sample()).tobytes(), untrained
        kept = _baselines.get(recording)
        if self.affordable or not kept or kept[0] != basis:
            kept = _baselines[recording] = basis, self._baseline()
        return kept[1]

    def _eager_loss(self) -> float:
        problem = self._eager.problem
        few, passes, summed = problem.Y.spread(self.rows, FEW_ROWS), [], 0.0
        for forward in map(problem.forward, self.rows.tolist()):
            summed += forward.cost.data
            if forward.row in few:
                passes.append(forward)
        self.passes = passes
        return summed / len(self.rows)


def to_beat(constant: float) -> float:
    """A loss below 0 has no natural 0 to take a share from, so there any gain counts."""
    return constant - max(MARGIN * constant, -1e-6 * constant)


def verdict(scores: Scores, stretches: Floats, examples: int) -> RunFinding | None:
    """`stretches` has a row of losses for each stretch of the run. Their means smooth its noise."""
    loss, constant, (count, length) = scores.loss, scores.constant, stretches.shape
    means, errors = stretches.mean(axis=1), 2 * stretches.std(axis=1) / math.sqrt(length)
    stretch, sentences = f"{1 / count:.0%} of the run", []

    if constant is not None and loss >= to_beat(constant):
        figures = {"loss": f"{loss:.4g}", "constant": f"{constant:.4g}"}
        looks_lower = float(figures["loss"]) < float(figures["constant"])
        margin = f" by {MARGIN:.0%}" if looks_lower else ""
        rows = f" on {len(scores.rows):,} of the rows" if len(scores.rows) < examples else ""
        sentences.append(STALLED.format(margin=margin, rows=rows, **figures))

    # With no constant to beat, the gain that may be given back is that on the highest loss.
    top = means.max() if constant is None else constant
    best, last = (means + errors).min(), min(loss, means[-1])
    at_least = max(last - errors[-1], min(loss, stretches[-1].min()))  # as a blow-up is no noise
    has_grown = best < to_beat(at_least) and last > (best + top) / 2
    if has_grown:
        figures = {"best": f"{means.min():.4g}", "loss": f"{means[-1]:.4g}"}
        averaged = f", averaged over {stretch} at a time," if length > 1 else " during training"
        sentences.append(GROWN.format(averaged=averaged, **figures))

    if not sentences:
        return None
    if count > 1 and (fall := means[-2] - means[-1]) > max(errors[-2:].sum(), 1e-6 * abs(loss)):
        sentences.append(f"It is still falling, by {fall:.2g} over the last {stretch}.")
    return RunFinding("grown" if has_grown else "stalled", " ".join(sentences))
