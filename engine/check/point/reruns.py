"""The third check: record the function again nearby, to see what its graph does not show.

A constant that moves has left the graph, and a graph that changes shape means that the function
branches. A replay cannot show those, nor run a node that needs floats, so the slope is then
measured on the function itself. Of a closure, only how its result moves can be known.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from . import richardson
from .differences import UNDEFINED, UNKNOWN, Slope, close, limit
from .replay import Replay
from .richardson import FINEST
from .tape import Subject, Tape


class Neighbourhood:
    """One side of the point, along one input or along a blend of several."""

    def __init__(
        self, subject: Subject, replay: Replay, weights: Mapping[int, float], side: int
    ) -> None:
        self.subject, self.replay, self.weights, self.side = subject, replay, weights, side
        self.tape = subject.tape
        self.x = subject.point[next(iter(weights))] if len(weights) == 1 else 1.0
        self._tapes: dict[float, Tape | None] = {0.0: self.tape}
        near = self._tape_at(side * max(FINEST * (abs(self.x) or 1e-86), math.ulp(self.x)))
        self.defined = near is not None
        self.branches = near is not None and self._takes_another_branch(near)
        self.leaks = self._leaks() if self.defined and not self.branches else []
        self.in_floats = bool(self.branches or self.leaks or replay.rules.opaque)

    def _moves(self, step: float) -> dict[int, float]:
        return {index: step * weight for index, weight in self.weights.items()}

    def _tape_at(self, step: float) -> Tape | None:
        """None if the function refuses that point, in whatever way."""
        if step not in self._tapes:
            self._tapes[step] = None
            with contextlib.suppress(Exception):
                self._tapes[step] = self.subject.record(self._moves(step))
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
            weight = abs(self.replay.gradient(*nodes))
            if not weight < 1e-30 * abs(self.replay.gradient(nodes[0])):
                effects[nodes[0]] = weight * abs(there - here)
        return sorted(effects, key=effects.__getitem__, reverse=True)

    def slope(self, expected: float) -> Slope:
        """The function's own slope on this side."""
        if not self.defined:
            return UNDEFINED
        if not self.in_floats:
            inputs = self.tape.inputs
            rates = {node: w for i, w in self.weights.items() if (node := inputs[i]) is not None}
            if self.replay.rules.singular:
                return limit(functools.partial(self.replay.quotient, rates, self.side), expected)
            shares = (rate * self.replay.gradient(node) for node, rate in rates.items())
            return Slope(sum(shares, 0.0))
        # Differences would count what detach() leaves out, or show only what rounding has done.
        if self.tape.detached or self.replay.drift(-1) > 1e-9 * max(
            1.0, abs(self.tape.numbers[-1])
        ):
            return UNKNOWN
        return richardson.slope_of(
            lambda step: self.subject.result(self._moves(step)), self.x, self.side, expected
        )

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
        edges = zip(self.tape.operands[node], self.replay.rules.partials[node], strict=True)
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
