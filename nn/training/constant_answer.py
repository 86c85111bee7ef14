"""The best answer that a model could give to every row alike, for any loss.

The search starts from one example's outputs. It frees the last nodes that read a weight, and keeps
the ops that follow them, such as a softmax. So it tries only answers that the model can give.
"""

import contextlib
import math
from collections.abc import Callable, Sequence

import numpy as np

from chalkgrad.engine import Value, weighted_sum
from chalkgrad.engine.graph.view import gradients_of, inputs_of, nodes_under, record_of
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.watching import dry_run

from .examples import Floats, Indices
from .problem import ForwardPass, Problem

_MOST_TRIES = 12  # steps of the search
_JUST_ABOVE_0 = 1e-30  # where a last ReLU is still open


def constant_loss(
    problem: Problem,
    forward: ForwardPass,
    weights: Sequence[Value],
    among: Indices,
    scored: Indices,
    calls: int,
) -> float | None:
    """The mean loss, on the rows `scored`, of the answer that is best for the rows `among`.

    The search calls the loss about `calls` times. There is no answer to beat if the loss makes
    nothing of its targets or has a side effect, or if some output is not trained, like a teacher's.
    """
    Y, (free, head) = problem.Y, _last_nodes(forward.values, set(weights))

    def loss_at(answer: Floats, targets: tuple[Indices, Indices], slope: bool = False) -> Floats:
        """The mean loss on some rows, each with its count, and then its slope if wanted."""
        leaves, (rows, counts) = [Value(number) for number in answer], targets
        made = dict[Value | None, Value](zip(free, leaves, strict=True))
        with contextlib.suppress(Exception):  # an answer that the loss does not take
            for node in head:
                op, inputs, numbers, _ = record_of(node)
                made[node] = op.apply(list(map(made.get, inputs, numbers)))
            outputs = forward.rebuilt(made)
            costs = [problem.cost_of(outputs, Y.example(row)) for row in rows.tolist()]
            loss = weighted_sum(costs, (counts / counts.sum()).tolist())
            if math.isfinite(loss.data):
                return np.array([loss.data, *(gradients_of(loss, leaves) if slope else ())])
        return np.full(1 + len(free), math.inf)

    def search() -> float | None:
        rows, counts = targets = Y.distinct(among)
        if len(rows) > (most := min(max(calls // 5, 4), 12 + calls // 24, 100)):
            rows, counts = targets = Y.distinct(Y.spread(among, most))
        starts = [np.array([node.data for node in free]), np.full(len(free), _JUST_ABOVE_0)]
        if not Y.ragged and Y.width == len(free):
            starts.append(Y.take(among).mean(axis=0))
        start = min(starts, key=lambda answer: loss_at(answer, targets)[0])
        lowest, highest = (loss_at(start, (rows[[k]], counts[[k]]), True) for k in (0, -1))
        if np.array_equal(lowest, highest):
            return None
        tries = min(calls // len(rows), _MOST_TRIES)
        found = _descend(lambda x: loss_at(x, targets, True), start, tries) if tries > 3 else start
        # What is best for a few targets may be no better than the start for all of them.
        answers = [start] if found is start else [start, found]
        best = min(loss_at(answer, Y.distinct(scored))[0] for answer in answers)
        return float(best) if math.isfinite(best) else None

    with contextlib.suppress(RecordingError), np.errstate(all="ignore"):
        return dry_run(search, problem.loss) if free else None
    return None


def _last_nodes(outputs: list[Value], weights: set[Value]) -> tuple[list[Value], list[Value]]:
    """The nodes nearest to the outputs that read a weight, and those that follow from them."""
    free, waiting, seen = [], outputs[::-1], set[Value]()
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            if node in weights or not weights.isdisjoint(inputs_of(node)):
                free.append(node)
            else:
                waiting += [x for x in inputs_of(node) if x is not None]
    moved = dict.fromkeys(free)
    for node in nodes_under(outputs, set(free)):
        if not moved.keys().isdisjoint(inputs_of(node)):
            moved[node] = None
    return free, list(moved)[len(free) :]


def _descend(loss_and_slope: Callable[[Floats], Floats], answer: Floats, tries: int) -> Floats:
    """Gradient descent at Barzilai and Borwein's rate, which suits any scale."""
    here = loss_and_slope(answer)
    rate = 1 / max(1.0, abs(here[1:]).max())
    for _ in range(tries):
        move = -rate * here[1:]
        there = loss_and_slope(answer + move)
        curvature = move @ (there - here)[1:]
        if curvature > 0 and math.isclose(there[0], here[0], rel_tol=1e-5):
            break
        secant = move @ move / curvature if curvature > 0 else 10 * rate
        if there[0] < here[0]:
            answer, here, rate = answer + move, there, secant
        else:
            rate = min(secant, rate / 2) if math.isfinite(there[0]) else rate / 10
    return answer
