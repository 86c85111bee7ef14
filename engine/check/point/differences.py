"""One-sided slopes, measured in high precision, and what it means for two slopes to agree."""

import math
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from .precise import Precise, Precision

SAME = 1e-9  # a rule or a slope that is this close, relatively, is the same one
NEAR = 1e-6  # a float gradient may lose digits to rounding until it is this far off
SHARP = 1e-7  # a measurement with a larger relative error confirms nothing

SIDES = (-1, 1)

# A step is 2**-depth. From DEEP on, it is smaller than any gap between floats, and a slope that
# is lost in the rounding is smaller than any float.
FIRST, SHALLOW, DEEP = 64, 96, 1200
_DEPTHS = (FIRST, SHALLOW, DEEP // 2, DEEP, 2 * DEEP)


class Slope(NamedTuple):
    """A measured slope. It is NaN where the function is undefined on that side."""

    value: float
    error: float = 0.0  # infinite if the measurement failed
    sharp: bool = True  # whether agreeing with it counts as proof
    jumps: bool = False

    def allows(self, other: float, tolerance: float = SAME, slack: float = 0.0) -> bool:
        return close(self.value, other, tolerance, self.error + slack)

    def rounded(self) -> float:
        """Without the digits that were not measured."""
        if not 0 < self.error < math.inf:
            return self.value
        if abs(self.value) <= self.error:
            return 0.0
        return round(self.value, 1 - math.ceil(math.log10(self.error)))


UNDEFINED = Slope(math.nan)
UNKNOWN = Slope(0.0, math.inf, sharp=False)


def close(a: float, b: float, tolerance: float = SAME, slack: float = 0.0) -> bool:
    if slack == math.inf:
        return True
    return math.isclose(a, b, rel_tol=tolerance, abs_tol=slack + sys.float_info.min * tolerance)


def is_kink(left: Slope, right: Slope) -> bool:
    if left.jumps or right.jumps:
        return True
    if math.isnan(left.value) or math.isnan(right.value):
        return False
    return not left.allows(right.value, slack=right.error)


def two_sided(left: Slope, right: Slope) -> Slope:
    """The slope where there is no kink. At the edge of a domain, one side is all there is."""
    sides = [side for side in (left, right) if not math.isnan(side.value)]
    if not sides:
        return UNDEFINED
    if any(side.error == math.inf for side in sides):
        return UNKNOWN
    return min(sides, key=lambda side: (not side.sharp, side.error))


def spread_of(numbers: Iterable[float]) -> int:
    """How many bits lie between the largest and the smallest of these numbers and 1."""
    exponents = [1, *(math.frexp(number)[1] for number in numbers)]
    return max(exponents) - min(exponents)


def precision_for(depth: int, spread: int) -> Precision:
    """Enough bits that rounding spoils a difference less than its step does."""
    return Precision(2 * depth + 32 + spread)


def step_at(depth: int, precision: Precision, xs: Iterable[float]) -> Precise:
    """A step that is small beside 1, as sin needs, and beside each x, as log needs."""
    exponent = min([0, *(math.frexp(x)[1] for x in xs)]) - depth
    return precision(precision.context.ldexp(1, exponent))


def limit(quotient: Callable[[int], Precise], expected: float) -> Slope:
    """Where a difference quotient goes as its step shrinks and its precision grows.

    Two levels must agree. Shallow ones can agree by both missing the same detail, so they are
    believed only when they also find what was expected, and that is not 0.
    """
    found = []
    for depth in _DEPTHS:
        found.append(quotient(depth).number)
        if len(found) == 1:
            continue
        before, now = found[-2:]
        slope = float(now)
        if depth < DEEP:
            if expected and close(slope, float(before), 1e-14) and close(slope, expected, NEAR):
                return Slope(slope)
        elif math.isnan(slope) and before != before:
            return UNDEFINED
        elif slope == 0 or abs(now - before) < abs(now) * 2**-100:
            return Slope(slope + 0.0)
    # No finite limit but 0 is left: sqrt's quotient grows without end, and that of x**1.5 fades.
    a, b, c = found[-3:]
    if a * b > 0 and b * c > 0:
        if abs(c) - abs(b) >= abs(b) - abs(a) > 0:
            jumps = c / b > 2 ** (DEEP - 1)  # the difference itself did not shrink
            return Slope(math.inf if c > 0 else -math.inf, jumps=jumps)
        if 1 / abs(c) - 1 / abs(b) >= 1 / abs(b) - 1 / abs(a) > 0:
            return Slope(0.0)
    return UNKNOWN


def blend(count: int) -> list[float]:
    """Weights for moving many inputs at once: always the same, and with no pattern to cancel."""
    generator = random.Random(count)
    return [generator.uniform(0.5, 1) for _ in range(count)]


def unconfirmed(items: Sequence[int], confirm: Callable[[Sequence[int]], bool]) -> Iterator[int]:
    """The items that need a look of their own. One measurement can clear a whole group."""
    groups = [items]
    while groups:
        group = groups.pop()
        if len(group) <= 2:
            yield from group
        elif not confirm(group):
            groups += group[len(group) // 2 :], group[: len(group) // 2]
