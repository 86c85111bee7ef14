"""The one verdict on a run: did it beat a model that gives one answer to every row, and stay ahead?

The trained model and that answer are scored on the same rows: all of them, or as many as a small
share of the run's work pays for. Work is reckoned and not timed, so that a verdict repeats.
The playground is handed these thresholds and sentences.
"""

import math
from collections.abc import Callable

from chalkgrad.engine import DomainError
from chalkgrad.engine.graph.view import nodes_under
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.watching import dry_run

from .constant_answer import constant_loss
from .eager_steps import FEW_ROWS, EagerSteps, edges_of
from .examples import Floats, Indices
from .history import RunFinding

FEWEST_STEPS = 10
MARGIN = 0.01  # of a loss: a smaller gain does not count
STALLED = (
    "The model did not learn to beat one answer for every row{margin}: "
    "its loss{rows} is {loss}, and that answer's is {constant}."
)
GROWN = "The loss has grown from {best}, at its best, to {loss}."

# Work is counted in units of about 0.2 µs of eager training.
_PER_EXAMPLE, _PER_EDGE, _PER_EDGE_OF_LOSS = 30, 2, 6
_ALWAYS_AFFORDABLE, _SHARE_OF_RUN = 8000, 0.01  # for each part of the judging
_NATIVE_SPEED, _FORWARD_SPEED = 1000, 3  # beside an eager step's


def can_go_unscored(stretches: Floats, edges: int, seen: int, is_native: bool) -> bool:
    """Whether one more example would add a twentieth to a run that is plainly learning."""
    is_brief = seen < 20 * (_NATIVE_SPEED if is_native else 1)
    means = stretches.mean(axis=1)
    is_learning = 0 < means[-1] < min(0.85 * means[0], 1.1 * means.min())
    return bool(is_brief and _PER_EDGE * edges > 3 * _ALWAYS_AFFORDABLE and is_learning)


class Scores:
    """The mean loss of the trained model and of the best constant, and a few graphs to look at.

    `natively` scores rows by machine code. A model that keeps state is not called again, and is
    taken at its `last_loss`. A loss that cannot be evaluated raises DomainError.
    """

    def __init__(
        self,
        eager: EagerSteps,
        seen: int,
        last_loss: float,
        natively: Callable[[Indices], float] | None,
    ) -> None:
        problem, Y = eager.problem, eager.problem.Y
        self.passes = [problem.forward(0)] if natively else list(eager.kept.values())
        of_loss = nodes_under([self.passes[0].cost], set(self.passes[0].values))
        per_loss = _PER_EXAMPLE + _PER_EDGE_OF_LOSS * edges_of(of_loss)
        per_example = per_loss + _PER_EDGE * eager.edges
        speed = _NATIVE_SPEED if natively else 1
        work = max(_ALWAYS_AFFORDABLE, _SHARE_OF_RUN * seen * per_example / speed)
        self.affordable = int(work / per_example)  # eager examples
        among, count = Y.sample(max(seen, 256)), work / per_example * max(speed, _FORWARD_SPEED)
        if len(Y.distinct(among)[0]) > (most := _FORWARD_SPEED * work / per_loss):
            count = min(count, most)
        self.rows = Y.spread(among, max(int(count), FEW_ROWS))

        def eagerly() -> float:
            few, passes, summed = Y.spread(self.rows, FEW_ROWS), [], 0.0
            for forward in map(problem.forward, self.rows.tolist()):
                summed += forward.cost.data
                passes += [forward] * (forward.row in few)
            self.passes = passes
            return summed / len(self.rows)

        try:
            self.loss = natively(self.rows) if natively else math.nan
            if not math.isfinite(self.loss):
                self.loss = dry_run(eagerly, problem.model, problem.loss)
        except RecordingError:
            self.loss, self.rows = last_loss, among
        if not math.isfinite(self.loss):
            raise DomainError(f"the mean loss is {self.loss}")
        weights, calls = eager.optimizer.params, int(work / per_loss)
        self.constant = constant_loss(problem, self.passes[-1], weights, among, self.rows, calls)


def to_beat(constant: float) -> float:
    """A loss below 0 has no natural 0 to take a share from, so there any gain counts."""
    return constant - max(MARGIN * constant, -1e-6 * constant)


def verdict(scores: Scores, stretches: Floats, examples: int) -> RunFinding | None:
    """`stretches` has a row of losses for each stretch of the run. Their means smooth its noise.

    With no constant to beat, the gain that may be given back is that on the highest loss.
    """
    loss, constant, length = scores.loss, scores.constant, stretches.shape[1]
    means, doubts = stretches.mean(axis=1), 2 * stretches.std(axis=1) / math.sqrt(length)
    best, last = (means + doubts).min(), min(loss, means[-1])
    top = means.max() if constant is None else constant
    has_grown = best < to_beat(last - doubts[-1]) and last > (best + top) / 2
    said = [GROWN.format(best=f"{means.min():.4g}", loss=f"{means[-1]:.4g}")] * bool(has_grown)
    if constant is not None and loss >= to_beat(constant):
        figures = {"loss": f"{loss:.4g}", "constant": f"{constant:.4g}"}
        margin = f" by {MARGIN:.0%}" * (float(figures["loss"]) < float(figures["constant"]))
        rows = f" on {len(scores.rows):,} of the rows" * (len(scores.rows) < examples)
        said.insert(0, STALLED.format(margin=margin, rows=rows, **figures))
    if said and len(means) > 1:
        fall, lately = means[-2] - means[-1], f"over the last {1 / len(means):.0%} of the run"
        is_falling = fall > max(doubts[-2:].sum(), 1e-6 * abs(loss))
        said.append(f"It is still falling, by {fall:.2g} {lately}." if is_falling else "")
    return RunFinding("grown" if has_grown else "stalled", " ".join(said).strip()) if said else None
