"""The third check: record the function again nearby, to see what its graph does not show.

A constant that moves has left the graph, and a graph that changes shape means that the function
branches. No replay can show those, or run a node that needs floats, so the slope is then measured
on the function itself. A closure has no formula: how its result moves is all that can be known.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from . import richardson
from .differences import UNDEFINED, UNKNOWN, Slope, close
from .precise import Precise
from .replay import Replays
from .richardson import FINEST
from .tape import Subject, Tape

Limit = Callable[[Callable[[int], Precise]], Slope]  # from the quotient at each depth to a slope


class Neighbourhood:
    """One side of the point, along one input or along a blend of several."""

    def __init__(
        self, subject: Subject, replays: Replays, weights: Mapping[int, float], side: int
    ) -> None:
        self.subject, self.replays, self.weights, self.side = subject, replays, weights, side
        self.tape = subject.tape
        self.x = subject.point[next(iter(weights))] if len(weights) == 1 else 1.0
        self._tapes: dict[float, Tape | None] = {0.0: self.tape}
        near = self._tape_at(side * max(FINEST * (abs(self.x) or 1e-86), math.ulp(self.x)))
        self.defined = near is not None
        self.branches = near is not None and self._takes_another_branch(near)
        self.leaks = self._leaks() if self.defined and not self.branches else []
        self.in_floats = bool(self.branches or self.leaks or replays.rules.opaque)

    def _tape_at(self, step: float) -> Tape | None:
        if step not in self._tapes:
            moves = {i: step * weight for i, weight in self.weights.items()}
            self._tapes[step] = self.subject.try_record(moves)
        return self._tapes[step]

    def _takes_another_branch(self, near: Tape) -> bool:
        """Other code may make a graph of the same shape, in which a constant has jumped."""
        pairs = ((self.tape.numbers[node], near.numbers[node]) for node in self.tape.constants)
        return not (self.tape.same_shape(near) and all(close(*pair, 1e-6, 1e-6) for pair in pairs))

    def _leaks(self) -> list[int]:
        """The constants that move with the input and have an effect, the largest effect first."""
        # The longest step that keeps the shape, as a short one cannot move exp(x.data) in float32.
        steps = [size * max(1.0, abs(self.x)) for size in (2**-7, 2**-20, 2**-33, FINEST)]
        tapes = (self._tape_at(self.side * step) for step in [*steps, FINEST * abs(self.x)])
        far = next((tape for tape in tapes if tape and self.tape.same_shape(tape)), self.tape)
        copies: dict[tuple[float, float], list[int]] = {}
        for node in self.tape.moved(far, self.tape.constants):
            copies.setdefault((self.tape.numbers[node], far.numbers[node]), []).append(node)
        effects = {}
        for (here, there), nodes in copies.items():
            # Copies of one constant can cancel, as the shift in a softmax does.
            weight = abs(self.replays.gradient(*nodes))
            if not weight < 1e-30 * abs(self.replays.gradient(nodes[0])):
                effects[nodes[0]] = weight * abs(there - here)
        return sorted(effects, key=effects.__getitem__, reverse=True)

    def slope(self, limit: Limit, expected: float) -> Slope:
        """The function's own slope on this side."""
        if not self.defined:
            return UNDEFINED
        if not self.in_floats:
            rates = {self.tape.inputs[i]: weight for i, weight in self.weights.items()}
            return limit(lambda depth: self.replays.quotient(rates, self.side, depth))
        if self.replays.drift(-1) > 1e-9 * max(1.0, abs(self.tape.numbers[-1])):
            return UNKNOWN  # floats have lost the result itself
        if self.tape.detached and self.tape.unreadable():
            return (
                UNKNOWN  # what detach() cuts off can be taken out only by rules that were checked
            )
        return richardson.slope_of(self._result, self.x, self.side, expected)

    def _result(self, step: float) -> float:
        """With what detach() cut off held still, to first order."""
        tape = self._tape_at(step)
        if tape is None:
            return math.nan
        if not self.tape.same_shape(tape):
            return math.nan if tape.detached or self.tape.detached else tape.numbers[-1]
        moves = ((node, tape.numbers[node] - self.tape.numbers[node]) for node in tape.detached)
        return tape.numbers[-1] - sum(self.replays.gradient(node) * move for node, move in moves)

    def excess(self, nodes: Sequence[int]) -> Slope:
        """How much faster these nodes move, in all, than their rules say. A constant has none."""
        size = sum(abs(self.tape.numbers[node]) for node in nodes)  # so that it rounds as they do
        excess = self._slope_of(lambda tape: size + sum(self._unexplained(n, tape) for n in nodes))
        if len(nodes) > 1 or excess.allows(0.0):
            return excess
        # A node is blamed no more sharply than its own slope can be measured.
        own = self._slope_of(lambda tape: tape.numbers[nodes[0]], excess.value)
        return excess._replace(error=excess.error + own.error)

    def _slope_of(self, number: Callable[[Tape], float], expected: float = 0.0) -> Slope:
        def curve(step: float) -> float:
            tape = self._tape_at(step)
            return number(tape) if tape and self.tape.same_shape(tape) else math.nan

        return richardson.slope_of(curve, self.x, self.side, expected)

    def _unexplained(self, node: int, moved: Tape) -> float:
        before, after = self.tape.numbers, moved.numbers
        edges = zip(self.tape.operands[node], self.replays.rules.partials[node], strict=True)
        shares = (partial.rule * (after[source] - before[source]) for source, partial in edges)
        return after[node] - before[node] - sum(shares)


def moves_unrecorded(sides: Iterable[Neighbourhood], nodes: Sequence[int]) -> bool:
    """Whether, on each side, these nodes move in a way that neither rules nor rounding explain."""
    verdicts = []
    for side in sides:
        operands = [x for node in nodes for x in side.tape.numbers_into(node)]
        lost = max(map(richardson.lost_in_rule, operands), default=0.0)
        excess = side.excess(nodes)
        if not math.isnan(excess.value):
            verdicts.append(not excess.allows(0.0, slack=excess.error + lost))
    return bool(verdicts) and all(verdicts)
