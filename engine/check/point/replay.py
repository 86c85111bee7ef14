"""The second check: a whole tape in high precision, both its gradient and its differences."""

import math
from collections.abc import Callable, Mapping

from . import differences
from .differences import SHALLOW, times
from .precise import Precise, Precision, shaken
from .rules import Rules
from .tape import Tape


class Replay:
    """The tape's numbers, worked out again at one precision.

    A node that needs floats keeps its recorded result, and moves along its tangent from there.
    """

    def __init__(self, tape: Tape, rules: Rules, precision: Precision, shake: bool = False) -> None:
        self.tape, self.rules, self.precision = tape, rules, precision
        self.values: list[Precise] = []
        for slot, (op, sources) in enumerate(tape.entries):
            number = tape.numbers[slot]
            if slot in rules.opaque:
                value = precision(shaken(number) if shake else number)
            elif op is None:
                value = precision(number)
            else:
                value = self._apply(slot, [self.values[source] for source in sources])
            self.values.append(value)

    def _apply(self, slot: int, xs: list[Precise]) -> Precise:
        try:
            return self.precision.apply(self.tape.entries[slot].op, xs)
        except Exception:  # the op guards its own domain, or needs floats in this part of it
            return self.precision(math.nan)

    def moved(self, pushes: Mapping[int, Precise]) -> list[Precise]:
        """All the numbers when these amounts are added to those in these slots."""
        values, changed = list(self.values), set[int]()
        for slot in range(min(pushes, default=len(values)), len(values)):
            sources = self.tape.entries[slot].sources
            if changed.isdisjoint(sources):
                if slot not in pushes:
                    continue
            elif slot in self.rules.opaque:
                for source, partial in zip(sources, self.rules.partials[slot], strict=True):
                    if source in changed:
                        values[slot] += partial.slope * (values[source] - self.values[source])
            else:
                values[slot] = self._apply(slot, [values[source] for source in sources])
            if slot in pushes:
                values[slot] += pushes[slot]
            if values[slot] != self.values[slot]:
                changed.add(slot)
        return values

    def gradient(self) -> dict[int, Precise]:
        """Backpropagation in high precision, for each slot that an open path reaches."""
        totals = {len(self.values) - 1: self.precision(1)}
        for slot in reversed(range(len(self.values))):
            sources = self.tape.entries[slot].sources
            if slot in totals and sources:
                for source, slope in zip(sources, self._slopes(slot), strict=True):
                    if slope is not None:
                        share = totals[slot] * slope
                        totals[source] = totals[source] + share if source in totals else share
        return totals

    def _slopes(self, slot: int) -> list[Precise | float | None]:
        """By the op's rules, or as the first check measured them where the rules fall short."""
        op, sources = self.tape.entries[slot]
        partials = self.rules.partials[slot]
        measured: list[Precise | float | None] = [partial.slope for partial in partials]
        if slot in self.rules.opaque or any(
            p.slope != p.rule and p.rule == p.rule for p in partials
        ):
            return measured
        y, xs = self.values[slot], [self.values[source] for source in sources]
        try:
            slopes = op.partials_at(y, xs, range(len(xs)))
            return [
                None if shut else s for s, shut in zip(slopes, op.closed_at(y, xs), strict=True)
            ]
        except Exception:  # the partials need floats
            return measured


class Replays:
    """A tape at each precision that is asked for."""

    def __init__(self, tape: Tape, rules: Rules) -> None:
        self.tape, self.rules = tape, rules
        self.spread = differences.spread_of(tape.numbers)
        self._replays: dict[tuple[int, bool], Replay] = {}
        self._gradients: dict[tuple[int, bool], dict[int, Precise]] = {}

    def at(self, depth: int, shake: bool = False) -> Replay:
        """With `shake`, the results that are known only as floats are moved a little."""
        if (depth, shake) not in self._replays:
            precision = differences.precision_for(depth, self.spread)
            self._replays[depth, shake] = Replay(self.tape, self.rules, precision, shake)
        return self._replays[depth, shake]

    def gradient(self, *slots: int | None, depth: int = SHALLOW, shake: bool = False) -> float:
        """The sum of the gradients in these slots."""
        if (depth, shake) not in self._gradients:
            self._gradients[depth, shake] = self.at(depth, shake).gradient()
        totals = self._gradients[depth, shake]
        return float(sum(totals[slot].number for slot in slots if slot in totals))

    def quotients(
        self, rates: Mapping[int, float], side: int, depth: int
    ) -> Callable[[int], Precise]:
        """Each slot's difference quotient, when the numbers in some slots move at these rates."""
        replay = self.at(depth)
        xs = [self.tape.numbers[slot] for slot in rates]
        step = side * differences.step_at(depth, replay.precision, xs)
        moved = replay.moved({slot: rate * step for slot, rate in rates.items()})
        return lambda slot: (moved[slot] - replay.values[slot]) / step

    def drift(self, slot: int) -> float:
        """How far rounding had taken the recorded number from the true one."""
        exact = self.at(SHALLOW).values[slot].rounded()
        return 0.0 if exact == self.tape.numbers[slot] else abs(exact - self.tape.numbers[slot])

    def sizes(self) -> tuple[list[float], list[float]]:
        """For each slot, its gradient if no paths cancelled, and the doubt in that gradient."""
        sizes, doubts = [0.0] * len(self.tape.entries), [0.0] * len(self.tape.entries)
        sizes[-1] = 1.0
        for slot in reversed(range(len(sizes))):
            sources = self.tape.entries[slot].sources
            for source, partial in zip(sources, self.rules.partials[slot], strict=True):
                slope, doubt = abs(partial.slope), partial.doubt
                if slot in self.rules.opaque and self._misplaced(slot, source, slope):
                    doubt = math.inf
                sizes[source] += times(sizes[slot], slope)
                doubts[source] += times(doubts[slot], slope) + times(sizes[slot], doubt)
        return sizes, doubts

    def _misplaced(self, slot: int, source: int, slope: float) -> bool:
        """Whether a tangent was taken too far from the true operand to stand for the op."""
        x, y, drift = self.tape.numbers[source], self.tape.numbers[slot], self.drift(source)
        return drift > 1e-7 * abs(x) + 1e-13 or drift * slope > 1e-7 * abs(y) + 1e-13
