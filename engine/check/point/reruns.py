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

from . import differences, richardson, rounding
from .differences import DEEP, SAME, SHALLOW, UNDEFINED, UNKNOWN, Slope, times
from .precise import Precise
from .replay import Replays
from .richardson import FINEST
from .rounding import Course, Sample
from .rules import Rules
from .tape import Subject, Tape

Runs = Sequence[tuple[float, Tape]]  # each with the step at which it was recorded


class Side(NamedTuple):
    """The function's own slope on one side of the point."""

    slope: Slope
    doubt: float = 0.0  # from what could be measured only roughly
    strays: Sequence[int] = ()  # the slots that move in a way that the graph does not know of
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
            slot: weight
            for i, weight in weights.items()
            if (slot := self.tape.inputs[i]) is not None
        }
        self._tapes: dict[float, Tape | None] = {}

    def _record(self, step: float) -> Tape | None:
        return self.subject.try_record({i: step * weight for i, weight in self.weights.items()})

    def _tape_at(self, step: float) -> Tape | None:
        """The same, remembered, because every slot's course visits the same steps."""
        if step not in self._tapes:
            self._tapes[step] = self._record(step)
        return self._tapes[step]

    def _course(self, slot: int) -> Course:
        """How the number in a slot moves. The result, in slot -1, is there in any graph."""

        def number(step: float) -> float:
            tape = self._tape_at(step)
            if tape and (slot == -1 or self.tape.same_shape(tape)):
                return tape.numbers[slot]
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
        rates, error, doubt, strays = dict(self.rates), 0.0, 0.0, []
        if self.tape.unreadable() or self._constants_move(self.tape, near):
            for slots, rate in self._stray_rates():
                if rate.jumps and slots[0] in self.tape.constants:
                    return self._other_branch(near, expected)
                if not math.isfinite(rate.value):
                    return Side(self._on_floats(expected), strays=slots)
                # Copies of one constant can cancel, as the shift in a softmax does.
                weight = abs(self.replays.gradient(*slots))
                if weight < 1e-30 * abs(self.replays.gradient(slots[0])):
                    continue
                error += times(weight, rate.error) if rate.value else 0.0
                doubt += 0.0 if rate.sharp else times(weight, rate.error)
                if rate.value:
                    rates.update({slot: rates.get(slot, 0.0) + rate.value for slot in slots})
                    strays.append((times(weight, abs(rate.value)), slots[0]))
        blamed = [slot for _, slot in sorted(strays, reverse=True)]
        corners = rules.opaque.intersection(rules.singular)  # a tangent cannot stand for these
        if corners and corners & self.tape.downstream(rates):
            return Side(self._on_floats(expected), strays=blamed)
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

    def _stray_rates(self) -> list[tuple[list[int], Slope]]:
        """How fast each constant moves, and each closure node beyond what its rule says."""
        runs = [(step, tape) for step, tape in self._ladder if self.tape.same_shape(tape)]
        copies: dict[tuple[float, ...], list[int]] = {}
        for slot in sorted({s for _, t in runs for s in self.tape.moved(t, self.tape.constants)}):
            history = (self.tape.numbers[slot], *(tape.numbers[slot] for _, tape in runs))
            copies.setdefault(history, []).append(slot)
        found = []
        for slots in copies.values():
            rate = self._slope_of(slots[0], runs, 0.0)
            found.append((slots, rate._replace(value=0.0) if rate.allows(0.0) else rate))
        return found + [([slot], self._excess(slot, runs)) for slot in self.tape.unreadable()]

    def _excess(self, slot: int, runs: Runs) -> Slope:
        """How much faster a node with no formula moves than its rule says."""
        y, xs = self.tape.numbers[slot], self.tape.operands(slot)
        slopes = [partial.rule for partial in self.replays.rules.partials[slot]]
        if not any(
            self.tape.moved(tape, [slot, *self.tape.entries[slot].sources]) for _, tape in runs
        ):
            # Either it does not depend on this input, or the movement was rounded away.
            exact = map(self._speeds, self.tape.entries[slot].sources)
            return UNKNOWN if any(abs(speed) > 1e-25 for speed in exact) else Slope(0.0)
        if not all(map(math.isfinite, slopes)):
            return UNDEFINED
        samples, results, paces, speeds, claims = [], [], [], [], []
        for step, tape in runs:
            moves = [moved - x for moved, x in zip(tape.operands(slot), xs, strict=True)]
            shares = list(map(operator.mul, slopes, moves))
            result = rounding.sample(step, y, tape.numbers[slot])
            size = sum(map(abs, shares))
            error = result.rounding + (math.ulp(size) if result.change else rounding.grain(y))
            samples.append(Sample(step, result.change - sum(shares), error))
            if any(moves) or result.change:
                results.append(result)
            if any(moves):
                paces.append(sum(map(abs, moves)) / abs(step))
                speeds.append(size / abs(step))
                claims.append(sum(shares) / step)
        # The excess should be 0. Adding a line gives it the scale against which it is judged.
        pace, speed, claim = (statistics.median(each or [0.0]) for each in (paces, speeds, claims))
        lifted = [each._replace(change=each.change + speed * each.step) for each in samples]
        coarse = rounding.coarseness(results, self._course(slot), self.x, y, speed)
        rate = richardson.extrapolate(lifted, self.x, y, speed, coarse)
        if rate.allows(speed):
            return rate._replace(value=0.0)
        # A right rule may lose this much to rounding.
        lost = pace * max(map(rounding.in_rule, xs), default=0.0)
        if rate.allows(speed, slack=lost) or max(map(abs, xs), default=0.0) > richardson.SPARSE:
            return Slope(0.0, abs(rate.value - speed), sharp=False)
        excess, short = rate.value - speed, [s for s, _ in runs if abs(s) < rounding.BOLD]
        if rounding.has_teeth(self._course(slot), short, claim + excess, claim):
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
                slot: replay.precision(self.subject.point[i])
                - near.numbers[slot]
                + steps * weight * step
                for i, weight in self.weights.items()
                if (slot := near.inputs[i]) is not None
            }
            return replay.moved(pushes)[-1], step

        def quotient(depth: int) -> Precise:
            (first, step), (second, _) = value(1, depth), value(2, depth)
            result: Precise = (second - first) / step
            return result

        here = self.replays.at(SHALLOW).values[-1].rounded()
        gap = value(1, DEEP // 2)[0].rounded() - here
        scale = max(
            map(abs, [here, *self.tape.operands(-1), *(near.numbers[s] for s in near.constants)])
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

    def _slope_of(self, slot: int, runs: Runs, expected: float) -> Slope:
        steps, y = [step for step, _ in runs], self.tape.numbers[slot]
        return richardson.slope_of(self._course(slot), steps, self.x, y, expected)
