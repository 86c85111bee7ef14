"""The one verdict on a run: did it beat a model that gives one answer to every row, and stay ahead?

The trained model and that answer are scored on the same rows: all of them, or as many as a small
share of the run's work pays for. Work is reckoned and not timed, so that a verdict repeats.
The playground is handed these thresholds and sentences.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chalkgrad.engine import DomainError, Value
from chalkgrad.engine.graph.view import nodes_under
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.watching import dry_run

from ..module import values_in
from .batches import Schedule
from .constant_answer import ConstantAnswer
from .eager_steps import EagerSteps, edges_of
from .examples import Floats, Indices
from .history import RunFinding
from .problem import ForwardPass

FEWEST_STEPS = 10
MARGIN = 0.01  # of a loss: a smaller gain does not count
SENTENCES = {
    "stalled": "The model did not learn to beat one answer for every row{margin}: "
    "its loss{rows} is {loss}, and that answer's is {constant}.",
    "grown": "The loss has grown from {best}, at its best, to {loss}.",
    "scale": "The {data} reach {largest}, and starting weights are made for about 1.",
}

MOST_ROWS, FEW_ROWS = 2000, 8
# Work is counted in units of about 0.2 µs of eager training.
_PER_EXAMPLE, _PER_EDGE, _PER_EDGE_OF_LOSS = 30, 2, 12
_ALWAYS_AFFORDABLE = 10_000
_SHARE_OF_RUN = 0.01  # for each part of the judging
_NATIVE_SPEED, _FORWARD_SPEED = 1000, 3  # beside an eager step's


class Curve(NamedTuple):
    """The mean loss of an example over each stretch of a run, and the standard error of each."""

    means: Floats
    errors: Floats

    @staticmethod
    def of(parts: list[Floats], schedule: Schedule, are_means: bool) -> "Curve":
        stride = 1 + sum(map(len, parts)) // 20_000
        losses = np.concatenate([part[(len(part) - 1) % stride :: stride] for part in parts])
        losses /= 1 if are_means else schedule.rows_per_round
        sees_every_row = schedule.sweeps or schedule.has_whole_batches
        length = min(len(losses), max(len(losses) // 20, 1 if sees_every_row else 20))
        stretches = losses[len(losses) % length :].reshape(-1, length)
        means, errors = stretches.mean(axis=1), stretches.std(axis=1) / math.sqrt(length)
        if sees_every_row:  # then the very last entry can be trusted
            return Curve(np.append(means, losses[-1]), np.append(errors, 0))
        return Curve(means, errors)


class Scores(NamedTuple):
    """What was measured at the end of a run."""

    loss: float  # the mean for an example
    constant: float | None  # that of the best constant answer, if there is one to beat
    rows: Indices  # that both were scored on
    passes: list[ForwardPass]  # the graphs of a few of them; of just one, if scored natively
    budget: float  # for any further look, in eager examples


def score(
    eager: EagerSteps, examples: int, curve: Curve, natively: Callable[[Indices], float] | None
) -> Scores:
    """`examples` is how many the run saw, and `natively` gives some rows' mean loss quickly.

    It raises DomainError if the loss cannot be evaluated.
    """
    problem, Y = eager.problem, eager.problem.Y
    among = Y.sample(min(MOST_ROWS, max(examples, 256)))
    passes = [problem.forward(int(among[0]))] if natively else list(eager.kept.values())
    outputs, cost = set(values_in(passes[0].outputs, ask=False)), passes[0].cost
    of_loss = _PER_EXAMPLE + _PER_EDGE_OF_LOSS * edges_of(nodes_under([cost], outputs))
    of_example = of_loss + _PER_EDGE * (eager.edges or 2 * len(problem.parameters))
    of_run = examples * of_example / (_NATIVE_SPEED if natively else 1)
    work = max(_ALWAYS_AFFORDABLE, _SHARE_OF_RUN * of_run)
    budget, calls = work / of_example, int(work / of_loss)
    count = budget * (_NATIVE_SPEED if natively else _FORWARD_SPEED)
    if len(Y.distinct(among)[0]) > _FORWARD_SPEED * calls:
        count = min(count, _FORWARD_SPEED * calls)
    rows = Y.spread(among, max(int(count), FEW_ROWS))

    def eagerly() -> tuple[float, list[ForwardPass]]:
        summed, kept, few = 0.0, [], Y.spread(rows, FEW_ROWS)
        for forward in map(problem.forward, rows.tolist()):
            summed += forward.cost.data
            kept += [forward] * (forward.row in few)
        return summed / len(rows), kept

    if not (natively and math.isfinite(loss := natively(rows))):
        try:
            loss, passes = dry_run(eagerly, problem.model, problem.loss)
        except RecordingError:  # the model keeps state, so the run's own last losses must do
            loss, rows = float(curve.means[-1]), among
    if not math.isfinite(loss):
        raise DomainError(f"the mean loss is {loss}")
    constant = ConstantAnswer(problem, passes[-1], eager.optimizer.params).loss(among, rows, calls)
    return Scores(loss, constant, rows, passes, budget)


def to_beat(constant: float) -> float:
    """A loss below 0 has no natural 0 to take a share from, so there any gain counts."""
    return constant - max(MARGIN * constant, -1e-6 * constant)


def verdict(scores: Scores, curve: Curve, examples: int) -> RunFinding | None:
    """With no constant to beat, the gain that may be given back is that on the highest loss."""
    loss, constant, (means, errors) = scores.loss, scores.constant, curve
    best, last = (means + 2 * errors).min(), min(loss, means[-1] - 2 * errors[-1])
    top = means.max() if constant is None else constant
    has_grown = best < to_beat(last) and last > (best + top) / 2
    said = []
    if has_grown:
        said.append(SENTENCES["grown"].format(best=f"{means.min():.4g}", loss=f"{means[-1]:.4g}"))
    if constant is not None and loss >= to_beat(constant):
        rows = f" on {len(scores.rows):,} of the rows" * (len(scores.rows) < examples)
        figures = {"loss": f"{loss:.4g}", "constant": f"{constant:.4g}", "rows": rows}
        margin = f" by {MARGIN:.0%}" * (f"{loss:.4g}" != f"{constant:.4g}" and loss < constant)
        said.insert(0, SENTENCES["stalled"].format(margin=margin, **figures))
    elif has_grown and constant is not None:
        said.append(f"One answer for every row scores {constant:.4g}.")
    return RunFinding("grown" if has_grown else "stalled", " ".join(said)) if said else None
