"""The third check: record the function again nearby, to see what its graph does not show.

A constant that moves has left the graph. A graph that changes shape means that the function
branches. A closure node has no formula, so how its result moves is all that can be known of it.
"""

import functools
import math
import operator
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from . import differences, richardson
from .differences import DEEP, SAME, SHALLOW, UNDEFINED, UNKNOWN, Slope, times
from .precise import Precise
from .replay import Replays
from .richardson import FINEST, Sample
from .rules import Rules
from .stairs import Course, hidden_by_rounding, rounding_error
from .tape import Subject, Tape

Runs = Sequence[tuple[float, Tape]]  # each with the step at which it was recorded


class Side(NamedTuple):
    """The function's own slope on one side of the point."""

    slope: Slope
    doubt: float = 0.0  # from what could be measured only roughly
    unrecorded: Sequence[int] = ()  # the nodes that move in a way that the graph does not know of
    branches: bool = False


class Neighbourhood:
    """One side of the point, along one input or along a blend of several."""

    def __init__(
        self, subject: Subject, replays: Replays, weights: Mapping[int, float], side: int
    ) -> None:
        self.subject, self.replays, self.weights, self.side = subject, replays, weights, side
        self.tape = subject.tape
        self.x = subject.point[next(iter(weights))] if len(weights) == 1 else 1.0
        self.nearest = side * max(FINEST * (abs(self.x) or 1.0), math.ulp(self.x))
        self.rates = {
            node: weight
            for i, weight in weights.items()
            if (node := self.tape.inputs[i]) is not None
        }
        self._tapes: dict[float, Tape | None] = {}

    def _record(self, step: float) -> Tape | None:
        return self.subject.try_record({i: step * weight for i, weight in self.weights.items()})

    def _tape_at(self, step: float) -> Tape | None:
        """The same, remembered, because every node's course visits the same steps."""
        if step not in self._tapes:
            self._tapes[step] = self._record(step)
        return self._tapes[step]

    def _course(self, node: int) -> Course:
        """How the number in a node moves. The result, in node -1, is there in any graph."""

        def number(step: float) -> float:
            tape = self._tape_at(step)
            if tape and (node == -1 or self.tape.same_shape(tape)):
                return tape.numbers[node]
            return math.nan

        return number

    @functools.cached_property
    def _ladder(self) -> Runs:
        runs = [(step, self._tape_at(step)) for step in richardson.ladder(self.x, self.side)]
        return [(step, tape) for step, tape in runs if tape]

    @functools.cached_property
    def _speeds(self) -> Callable[[int], Precise]:
        return self.replays.quotients(self.rates, self.side, SHALLOW)

    def measure(self, limit: Callable[[Callable[[int], Precise]], Slope], expected: float) -> Side:
        """`limit` takes a difference quotient, as a function of its depth, to a slope."""
        near = self._record(self.nearest)
        if near is None:
            return Side(UNDEFINED)
        if not self.tape.same_shape(near):
            # 0 gives no scale, so the branch may begin a little way off: `if abs(x) < 1e-20`.
            nearer = None if self.x else self._record(self.side * 1e-100)
            if not (nearer and self.tape.same_shape(nearer)):
                return self._other_branch(near, expected)
            near = nearer
        rules = self.replays.rules
        rates, error, doubt, unrecorded = dict(self.rates), 0.0, 0.0, []
        if self.tape.unreadable() or self._constants_move(self.tape, near):
            for nodes, rate in self._unrecorded_rates():
                if rate.jumps and nodes[0] in self.tape.constants:
                    return self._other_branch(near, expected)
                if not math.isfinite(rate.value):
                    return Side(self._on_floats(expected), unrecorded=nodes)
                # Copies of one constant can cancel, as the shift in a softmax does.
                weight = abs(self.replays.gradient(*nodes))
                if weight < 1e-30 * abs(self.replays.gradient(nodes[0])):
                    continue
                error += times(weight, rate.error) if rate.value else 0.0
                doubt += 0.0 if rate.sharp else times(weight, rate.error)
                if rate.value:
                    rates.update({node: rates.get(node, 0.0) + rate.value for node in nodes})
                    unrecorded.append((times(weight, abs(rate.value)), nodes[0]))
        blamed = [node for _, node in sorted(unrecorded, reverse=True)]
        corners = rules.opaque.intersection(rules.singular)  # a tangent cannot stand for these
        if corners and corners & self.tape.after(rates):
            return Side(self._on_floats(expected), unrecorded=blamed)
        slope = limit(lambda depth: self.replays.quotients(rates, self.side, depth)(-1))
        error = slope.error + error if math.isfinite(error) else math.inf
        return Side(slope._replace(error=error), doubt if doubt == doubt else math.inf, blamed)

    def _constants_move(self, tape: Tape, near: Tape) -> bool:
        if tape.moved(near, tape.constants):
            return True
        # So short a step cannot move exp(x.data) at a tiny x, or in float32: take a long one too.
        for size in (2**-7, 2**-20, 2**-33, FINEST * 4):
            far = self._record(self.side * size * max(1.0, abs(self.x)))
            if far and tape.same_shape(far):
                return bool(tape.moved(far, tape.constants))
        return False

    def _unrecorded_rates(self) -> list[tuple[list[int], Slope]]:
        """How fast each constant moves, and each closure node beyond what its rule says."""
        runs = [(step, tape) for step, tape in self._ladder if self.tape.same_shape(tape)]
        copies: dict[tuple[float, ...], list[int]] = {}
        for node in sorted({s for _, t in runs for s in self.tape.moved(t, self.tape.constants)}):
            history = (self.tape.numbers[node], *(tape.numbers[node] for _, tape in runs))
            copies.setdefault(history, []).append(node)
        found = []
        for nodes in copies.values():
            rate = self._slope_of(nodes[0], runs, 0.0)
            found.append((nodes, rate._replace(value=0.0) if rate.allows(0.0) else rate))
        return found + [([node], self._excess(node, runs)) for node in self.tape.unreadable()]

    def _excess(self, node: int, runs: Runs) -> Slope:
        """How much faster a node with no formula moves than its rule says."""
        y, xs = self.tape.numbers[node], self.tape.numbers_into(node)
        slopes = [partial.rule for partial in self.replays.rules.partials[node]]
        if not any(self.tape.moved(tape, [node, *self.tape.operands[node]]) for _, tape in runs):
            # Either it does not depend on this input, or the movement was rounded away.
            exact = map(self._speeds, self.tape.operands[node])
            return UNKNOWN if any(abs(speed) > 1e-25 for speed in exact) else Slope(0.0)
        if not all(map(math.isfinite, slopes)):
            return UNDEFINED
        samples, steps, paces, speeds, claims = [], [], [], [], []
        for step, tape in runs:
            moves = [moved - x for moved, x in zip(tape.numbers_into(node), xs, strict=True)]
            shares = list(map(operator.mul, slopes, moves))
            result = richardson.sample(step, y, tape.numbers[node])
            size = sum(map(abs, shares))
            error = result.rounding + (math.ulp(size) if result.change else rounding_error(y))
            samples.append(Sample(step, result.change - sum(shares), error))
            if any(moves) or result.change:
                steps.append(step)
            if any(moves):
                paces.append(sum(map(abs, moves)) / abs(step))
                speeds.append(size / abs(step))
                claims.append(sum(shares) / step)
        # The excess should be 0. Adding a line gives it the scale against which it is judged.
        pace, speed, claim = (statistics.median(each or [0.0]) for each in (paces, speeds, claims))
        lifted = [each._replace(change=each.change + speed * each.step) for each in samples]
        coarse = hidden_by_rounding(self._course(node), steps, self.x, speed)
        rate = richardson.extrapolate(lifted, self.x, y, speed, coarse)
        if rate.allows(speed):
            return rate._replace(value=0.0)
        excess = rate.value - speed
        if rate.allows(speed, slack=pace * max(map(richardson.lost_in_rule, xs), default=0.0)):
            return Slope(0.0, abs(excess), sharp=False)
        if richardson.is_made_by_rounding(self._course(node), self.x, claim + excess, claim):
            return UNKNOWN
        return rate._replace(value=excess)

    def _other_branch(self, near: Tape, expected: float) -> Side:
        """The function runs other code on this side: take that code's slope, up to the point."""
        again = self._record(self.nearest)
        if not (again and near.repeats(again)):
            self.subject.repeatable = False
        rules = Rules(near)
        further = self._record(2 * self.nearest)
        if (
            rules.opaque
            or not (further and near.same_shape(further))
            or self._constants_move(near, further)
        ):
            return Side(self._on_floats(expected), branches=True)
        replays = Replays(near, rules)

        def value(steps: int, depth: int) -> tuple[Precise, Precise]:
            replay = replays.at(2 * depth)  # room for (1 - cos(x)) / x**2 to cancel
            step = self.side * differences.step_at(depth, replay.precision, [self.x])
            pushes = {
                node: replay.precision(self.subject.point[i])
                - near.numbers[node]
                + steps * weight * step
                for i, weight in self.weights.items()
                if (node := near.inputs[i]) is not None
            }
            return replay.moved(pushes)[-1], step

        def quotient(depth: int) -> Precise:
            (first, step), (second, _) = value(1, depth), value(2, depth)
            result: Precise = (second - first) / step
            return result

        here = self.replays.at(SHALLOW).values[-1].rounded()
        gap = value(1, DEEP // 2)[0].rounded() - here
        scale = max(
            map(
                abs, [here, *self.tape.numbers_into(-1), *(near.numbers[s] for s in near.constants)]
            )
        )
        if abs(gap) > 1e-13 * scale + (SAME if near.detached else 1e-20):
            return Side(Slope(math.copysign(math.inf, gap * self.side), jumps=True), branches=True)
        slope = differences.limit(quotient, expected)
        return Side(slope._replace(error=slope.error + SAME * near.detached), branches=True)

    def _on_floats(self, expected: float) -> Slope:
        """The last resort: differences of the whole function."""
        if self.tape.detached or any(tape.detached for _, tape in self._ladder):
            return UNKNOWN  # they would count what detach() deliberately leaves out
        return self._slope_of(-1, self._ladder, expected)

    def _slope_of(self, node: int, runs: Runs, expected: float) -> Slope:
        steps, y = [step for step, _ in runs], self.tape.numbers[node]
        return richardson.slope_of(self._course(node), steps, self.x, y, expected)
