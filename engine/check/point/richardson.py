"""One-sided slopes of what runs on floats alone, by Richardson extrapolation. It may abstain.

No one step suits every function, so a whole ladder of steps is tried. Each run of neighbouring
steps is extrapolated to a step of 0, and counts only if the extrapolation settles.
"""

import math
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .differences import SHARP, UNDEFINED, UNKNOWN, Slope, close
from .stairs import BOLD, LARGE, Course, hidden_by_rounding, jumps_explain, rounding_error

FINEST = 2**-46  # the smallest step beside x: 64 floats along
SPARSE = 1e9  # from here on, whole waves of a function fit between the steps
_RATIO = 3.7  # not a power of 2, with which a periodic function could keep time
_RUN = 5


class Sample(NamedTuple):
    step: float
    change: float
    rounding: float  # the least error that `change` can have


def sample(step: float, y: float, moved: float) -> Sample:
    return Sample(step, moved - y, math.ulp(y) + math.ulp(moved))


def ladder(x: float, side: int) -> list[float]:
    """Steps from x, shortest first, on the scale of x and on the scale of 1."""
    size = max(abs(x), sys.float_info.min) if x else 1e-280
    steps, step = [], 0.23 * max(1.0, size)
    while step > FINEST * size:
        if step > 2**-60 or step < size / 4:
            steps.append((x + side * step) - x)  # the step that floats really take
        step /= _RATIO
    return [step for step in reversed(steps) if math.isfinite(step)]


def slope_of(course: Course, steps: Sequence[float], x: float, y: float, expected: float) -> Slope:
    """The slope at (x, y) of a result that can be worked out at each of these steps."""
    samples = [sample(step, y, course(step)) for step in steps]
    for before, after in pairwise(samples):
        hole = math.isnan(before.change) and math.isfinite(after.change)
        if hole and abs(after.step) < 1e-3 * abs(x):
            return UNKNOWN  # rounding has shot the domain full of holes
    return extrapolate(samples, x, y, expected, hidden_by_rounding(course, steps, x, expected))


def is_made_by_rounding(course: Course, x: float, slope: float, rule: float) -> bool:
    """Whether a slope that a rule misses may be no more than the space between two jumps."""
    towards_0 = [-x / 2, -x * 0.9] if x else []  # that space can be wider than a ladder is long
    reach = BOLD if abs(x) + abs(course(0.0)) < LARGE else math.inf
    ladders = [
        [step for step in steps if abs(step) < reach]
        for steps in (ladder(x, -1), ladder(x, 1), towards_0)
    ]
    return any(jumps_explain(course, steps, slope, rule) for steps in ladders)


def lost_in_rule(x: float) -> float:
    """What a right rule may lose in floats: terms near 1 cancel, and are then divided by x."""
    return math.inf if abs(x) > SPARSE else min(1e-6, 4e-15 / min(1.0, abs(x) or 1.0))


def extrapolate(
    samples: Sequence[Sample], x: float, y: float, expected: float, coarse: float
) -> Slope:
    """The slope at (x, y). If it differs from scale to scale, the one nearest to `expected`.

    `coarse` is what rounding may hide in any sample, beyond the last digit of a float.
    """
    if samples and math.isnan(samples[0].change):
        return UNDEFINED
    samples = [each for each in samples if math.isfinite(each.change)]
    if len(samples) < _RUN or 0 < abs(x) < sys.float_info.min or coarse == math.inf:
        return UNKNOWN
    flat = next((i for i, each in enumerate(samples) if each.change), len(samples))
    hidden = max(rounding_error(y), coarse) / abs(samples[flat - 1].step)
    level = Slope(0.0, hidden, sharp=False) if expected else Slope(0.0)
    if not math.isfinite(expected):
        level = UNKNOWN  # rounding can hide even an infinite slope, as in sqrt(x) + 1
    if flat == len(samples):
        return level

    settled, noise = [], coarse
    if flat and abs(samples[flat].change) <= rounding_error(y):
        noise = max(coarse, abs(samples[flat].change))
        if y == expected == 0 and 0 < abs(x) < 1e-9:
            return UNKNOWN  # relu, just before its corner, looks the same
    elif flat and not (coarse or close(samples[-1].change / samples[-1].step, expected, 0.5)):
        settled.append(level)  # as far as some corner, and not one stair of a coarse slope
    runs = [samples[i : i + _RUN] for i in range(flat, len(samples) - _RUN + 1)]
    for run in runs:
        quotients = [each.change / each.step for each in run]
        slope, unrest = _neville([each.step for each in run], quotients)
        # Noise is the same at every scale, so what one run shows holds for the wider ones too.
        noise = max(noise, unrest * abs(run[0].step))
        if noise > 1e-3 * max(1.0, abs(y)) and run is not runs[0]:
            break  # the function has already turned this way and that
        error = 4 * (noise + run[0].rounding) / abs(run[0].step)
        if error < 0.03 * max(map(abs, quotients)):
            # At a peak the slope is 0, and no error is small beside that.
            bend = abs((quotients[-1] - slope) / run[-1].step)
            at_peak = abs(expected) <= 4 * math.ulp(x) * bend and error < 1e-9
            settled.append(Slope(slope, error, sharp=at_peak or error <= SHARP * abs(slope)))

    trend = _trend(runs[0]) if runs and not coarse else None
    if trend and trend.jumps and abs(samples[flat].change) <= rounding_error(y):
        trend = None  # the point sits at the edge of a rounding step
    if trend and not (flat and trend.value):
        if trend.value or expected == 0:
            return trend
        settled.append(Slope(0.0, abs(samples[flat].change / samples[flat].step), sharp=False))
    if not settled:
        return UNKNOWN
    nearest = min(settled, key=lambda slope: abs(slope.value - expected))
    alike = [slope for slope in settled if nearest.allows(slope.value, 0.0)]
    return min(alike, key=lambda slope: (not slope.sharp, slope.error))


def _neville(steps: Sequence[float], quotients: Sequence[float]) -> tuple[float, float]:
    """The polynomial through the quotients at a step of 0, and how far the last order moved it."""
    table = rougher = quotients
    for order in range(1, len(steps)):
        rougher = table
        table = [
            a + (a - b) / (steps[i + order] / steps[i] - 1)
            for i, (a, b) in enumerate(pairwise(rougher))
        ]
    return table[0], max(abs(table[0] - estimate) for estimate in rougher)


def _trend(run: Sequence[Sample]) -> Slope | None:
    """The slope, if the quotients fade for ever, as for x**1.5, or grow, as for sqrt."""
    if not all(a.change and b.change / a.change > 0 for a, b in pairwise(run)):
        return None
    endless = math.copysign(math.inf, run[0].change / run[0].step)
    gains = [1 - (b.change / b.step) / (run[0].change / run[0].step) for b in run[1:]]
    if gains[0] > 1e-3 and all(close(g, k * gains[0], 1e-3) for k, g in enumerate(gains, 1)):
        return Slope(endless)  # by equal amounts, as for x * log(x)
    powers = [math.log(b.change / a.change) / math.log(b.step / a.step) for a, b in pairwise(run)]
    if max(powers) - min(powers) > 0.01 or abs(powers[0] - 1) < 0.05:
        return None
    if powers[0] > 1:
        return Slope(0.0)
    return Slope(endless, jumps=powers[0] < 0.01)
