"""How much of what is seen in floats may be rounding, and not the function or its rule."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import NamedTuple

Course = Callable[[float], float]  # a step from x -> the result there, or NaN

BOLD = 0.005  # a stair that is this high and this wide was meant, as those of round(x, 2) are
_SIX_DIGITS = 1e-6


class Sample(NamedTuple):
    step: float
    change: float
    rounding: float  # the least error that `change` can have


def sample(step: float, y: float, moved: float) -> Sample:
    return Sample(step, moved - y, math.ulp(y) + math.ulp(moved))


def grain(y: float) -> float:
    """The change in y that rounding may hide: exp(x) - 1 rounds on the scale of 1."""
    return 1e-14 * max(1.0, abs(y))


def in_rule(x: float) -> float:
    """What a right rule may lose in floats: terms near 1 cancel, and are then divided by x."""
    return min(1e-6, 4e-15 / min(1.0, abs(x) or 1.0))


def coarseness(samples: Sequence[Sample], course: Course, x: float, y: float, rule: float) -> float:
    """The height of the stairs in which a rounded result moves: 0 for none, inf if in doubt.

    A result in float32, or cut to 6 decimals, is level close to x, and climbs its true slope in
    small stairs. The level parts of relu and floor are real: one ends in a corner, and the other
    in stairs that are bold.
    """
    samples = [each for each in samples if math.isfinite(each.change)]
    moving, unseen = [each for each in samples if each.change], _SIX_DIGITS * max(1.0, abs(y))
    if not moving:
        return unseen  # the next stair may be out of reach, as in a flat tail
    step, rise = moving[0].step, abs(moving[0].change)
    if samples[0].change or rise <= grain(y):
        return 0.0
    if course(step) not in (course(step * 63 / 64), course(step * 65 / 64)):
        return 0.0  # a corner, since it is not level again
    further = [each for each in moving if each.change != moving[0].change]
    if not further:  # a lone step, or the last stair of a tail
        return math.inf if rise < 10 * unseen else 0.0
    far = next((each for each in further if abs(each.change) > 8 * rise), further[-1])
    tread = min(rise * abs(far.step / far.change), abs(further[0].step))
    # Rounding is bold too in a large enough number, but only counting goes up in ones.
    in_proportion = rise > _SIX_DIGITS * abs(y) and tread > _SIX_DIGITS * abs(x)
    if min(rise, tread) >= BOLD and (in_proportion or rise in (1, 2, 3)):
        return 0.0
    # A wide stair may yet be meant, as in floor(x) / 1000, and then a rule of 0 is right.
    return rise if tread < BOLD or rule else math.inf


def has_teeth(course: Course, steps: Sequence[float], slope: float, rule: float) -> bool:
    """Whether the result follows `slope` only until it jumps, so that `rule` may be true.

    Cancellation makes such a saw: in (1 - cos(x)) / x**2 near 0, only the divisor moves smoothly.
    """
    y, gap = course(0.0), rule - slope

    def off(step: float) -> float:
        return course(step) - y - slope * step

    steps = [step for step in steps if math.isfinite(off(step))]
    astray = list(takewhile(lambda step: abs(off(step) / step) > abs(gap) / 4, reversed(steps)))
    if not (astray and abs(gap) > abs(slope) / 4):
        return False
    near, far = 0.0, astray[-1]
    whole = abs(off(far))
    for _ in range(20):  # a bend shrinks with the interval around it, and a jump does not
        middle = (near + far) / 2
        halves = (near, middle), (middle, far)
        near, far = max(halves, key=lambda half: abs(off(half[1]) - off(half[0])))
    return abs(off(far) - off(near)) > max(whole / 16, grain(y))
