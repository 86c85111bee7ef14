"""The best answer that a model could give to every row alike, for any loss.

The search starts from one example's outputs. It frees the last nodes that read a weight, and keeps
the ops that follow them, such as a softmax. So it tries only answers that the model can give.
"""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from chalkgrad.engine import Value, weighted_sum
from chalkgrad.engine.graph.view import gradients_of, inputs_of, nodes_under, record_of
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.watching import dry_run

from ..module import values_in
from .examples import Floats, Indices
from .problem import ForwardPass, Problem

_MOST_TRIES = 12  # steps of the search
_FEWEST_TARGETS, _MOST_TARGETS = 4, 100  # that the search is run on


class ConstantAnswer:
    def __init__(self, problem: Problem, forward: ForwardPass, trained: Sequence[Value]) -> None:
        self._problem, self._outputs, weights = problem, forward.outputs, set(trained)
        self._free: list[Value] = []
        outputs = values_in(forward.outputs, ask=False)
        waiting, seen = outputs[::-1], set[Value | None]([None])
        while waiting:
            if (node := waiting.pop()) not in seen:
                seen.add(node)
                if node in weights or not weights.isdisjoint(inputs_of(node)):
                    self._free.append(node)
                else:
                    waiting += filter(lambda each: each is not None, inputs_of(node))
        self._head, moved = [], set(self._free)
        for node in nodes_under(outputs, set(self._free)):
            if not moved.isdisjoint(inputs_of(node)):
                self._head.append(node)
                moved.add(node)
        # An output that no weight reaches, such as a teacher's, cannot be made constant.
        self._exists = bool(outputs) and moved.issuperset(outputs)

    def loss(self, among: Indices, scored: Indices, calls: int) -> float | None:
        """The mean loss on the rows `scored` of the answer that is best for the rows `among`.

        The search calls the loss about `calls` times. There is no such answer if the loss makes
        nothing of its targets, or if calling it again would have a side effect.
        """
        if self._exists:
            with contextlib.suppress(RecordingError), np.errstate(all="ignore"):
                return dry_run(lambda: self._search(among, scored, calls), self._problem.loss)
        return None

    def _search(self, among: Indices, scored: Indices, calls: int) -> float | None:
        Y = self._problem.Y
        most = min(max(calls // _MOST_TRIES, _FEWEST_TARGETS), _MOST_TARGETS)
        targets = self._targets(among, most)
        starts = [np.array([node.data for node in self._free]), np.zeros(len(self._free))]
        if not Y.ragged and Y.width == len(self._free):
            starts.append(Y.take(among).mean(axis=0))
        start = min(starts, key=lambda answer: self._loss_at(answer, targets)[0])
        (first, _), *_, (last, _) = targets * 2
        ends = [self._loss_at(start, [(y, 1.0)], with_slope=True) for y in (first, last)]
        if np.array_equal(*(np.append(*end) for end in ends)):
            return None
        found = self._descend(start, targets, calls // len(targets))
        # What is best for a few targets may be no better than the start for all of them.
        targets = self._targets(scored, len(scored))
        best = min(self._loss_at(answer, targets)[0] for answer in {*map(tuple, (start, found))})
        return best if math.isfinite(best) else None

    def _descend(self, answer: Floats, targets: list[tuple[Any, float]], tries: int) -> Floats:
        """Gradient descent at Barzilai and Borwein's rate, which suits any scale."""
        loss, slope = self._loss_at(answer, targets, with_slope=True)
        rate = 1 / max(1.0, abs(slope).max())
        for _ in range(min(max(tries, 3), _MOST_TRIES)):
            move = -rate * slope
            new_loss, new_slope = self._loss_at(answer + move, targets, with_slope=True)
            curvature = move @ (new_slope - slope)
            if abs(new_loss - loss) <= 1e-5 * abs(loss) and curvature > 0:
                break
            secant = move @ move / curvature if curvature > 0 else 10 * rate
            if new_loss < loss:
                answer, loss, slope, rate = answer + move, new_loss, new_slope, secant
            else:
                rate = min(secant, rate / 2) if math.isfinite(new_loss) else rate / 10
        return answer

    def _targets(self, rows: Indices, most: int) -> list[tuple[Any, float]]:
        """Each different target of these rows with its share, or else `most` evenly spread."""
        Y = self._problem.Y
        different, counts = Y.distinct(rows)
        if len(different) > most:
            different, counts = Y.distinct(Y.spread(rows, most))
        shares = (counts / counts.sum()).tolist()
        return list(zip(map(Y.example, different.tolist()), shares, strict=True))

    def _loss_at(
        self, answer: Sequence[float] | Floats, targets: list[tuple[Any, float]],
        with_slope: bool = False,
    ) -> tuple[float, Floats]:  # fmt: skip
        free, slope = [Value(number) for number in answer], np.zeros(len(answer))
        made: dict[Any, Value] = dict(zip(self._free, free, strict=True))
        try:
            for node in self._head:
                op, inputs, numbers, _ = record_of(node)
                made[node] = op.apply(list(map(made.get, inputs, numbers)))
            outputs = _rebuilt(self._outputs, made)
            costs = [self._problem.cost_of(outputs, y) for y, _ in targets]
            loss = weighted_sum(costs, [share for _, share in targets])
            if with_slope:
                slope = np.array(gradients_of(loss, free))
        except Exception:  # the answer is outside the loss's domain, or of a kind it does not take
            return math.inf, slope
        return loss.data if math.isfinite(loss.data) else math.inf, slope


def _rebuilt(outputs: Any, made: Mapping[Any, Value]) -> Any:
    """The same lists, dicts or arrays, with other Values in them."""
    if isinstance(outputs, Value):
        return made[outputs]
    if isinstance(outputs, Mapping):
        return {key: _rebuilt(part, made) for key, part in outputs.items()}
    parts = [_rebuilt(part, made) for part in outputs]  # a plain number raises: it is not trained
    if isinstance(outputs, np.ndarray):
        return np.array(parts, dtype=object)
    return getattr(outputs, "_make", type(outputs))(parts)
