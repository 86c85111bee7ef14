"""One-sided slopes of what runs on floats alone, by Richardson extrapolation. It may abstain.

No one step suits every function, so a whole ladder of steps is tried. Each run of neighbouring
steps is extrapolated to a step of 0, and counts only if the extrapolation settles.
"""

import math
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .differences import SHARP, UNDEFINED, UNKNOWN, Slope

FINEST = 2**-46  # the smallest step beside x: 64 floats along
_RATIO = 3.7  # not a power of 2, with which a periodic function could keep time
_RUN = 5


class Sample(NamedTuple):
    step: float
    change: float
    rounding: float  # the least error that `change` can have


def ladder(x: float, side: int) -> list[float]:
    """Steps from x, shortest first, on the scale of x and on the scale of 1."""
    size = max(abs(x), sys.float_info.min) if x else 1e-280
    steps, step = [], 0.23 * max(1.0, size)
    while step > FINEST * size:
        if step > 2**-60 or step < size / 4:
            steps.append((x + side * step) - x)  # the step that floats really take
        step /= _RATIO
    return [step for step in reversed(steps) if math.isfinite(step)]


def sample(step: float, y: float, moved: float) -> Sample:
    return Sample(step, moved - y, math.ulp(y) + math.ulp(moved))


def extrapolate(samples: Sequence[Sample], x: float, y: float, expected: float) -> Slope:
    """The slope at (x, y). If it differs from scale to scale, the one nearest to `expected`."""
    if samples and math.isnan(samples[0].change):
        return UNDEFINED
    samples = [each for each in samples if math.isfinite(each.change)]
    if len(samples) < _RUN or 0 < abs(x) < sys.float_info.min:
        return UNKNOWN
    # A formula such as exp(x) - 1 rounds on the scale of 1, however small its result.
    grain = 1e-14 * max(1.0, abs(y))
    flat = next((i for i, each in enumerate(samples) if each.change), len(samples))
    if flat == len(samples):
        return Slope(0.0, grain / abs(samples[-1].step), sharp=expected == 0)

    settled, noise = [], 0.0
    if not flat:
        noise = max(abs(a.change - b.change * (a.step / b.step)) for a, b in pairwise(samples[:5]))
    elif abs(samples[flat].change) <= grain:
        noise = abs(samples[flat].change)
    elif samples[flat].step / samples[flat - 1].step < 2 * _RATIO:  # truly level, up to a corner
        settled.append(Slope(0.0, grain / abs(samples[flat - 1].step), sharp=expected == 0))
    runs = [samples[i : i + _RUN] for i in range(flat, len(samples) - _RUN + 1)]
    settled += filter(None, (_settle(run, noise, x, expected) for run in runs))

    trend = _trend(runs[0]) if runs else None
    if trend and not (flat and trend.value):
        if trend.value or expected == 0:
            return trend
        settled.append(Slope(0.0, abs(samples[flat].change / samples[flat].step), sharp=False))
    if not settled:
        return UNKNOWN
    nearest = min(settled, key=lambda slope: abs(slope.value - expected))
    alike = [slope for slope in settled if nearest.allows(slope.value, 0.0)]
    return min(alike, key=lambda slope: (not slope.sharp, slope.error))


def _settle(run: Sequence[Sample], noise: float, x: float, expected: float) -> Slope | None:
    """Neville's scheme: the polynomial through the run's quotients, at a step of 0."""
    steps = [each.step for each in run]
    table = before = quotients = [each.change / each.step for each in run]
    for order in range(1, len(run)):
        before, table = (
            table,
            [
                a + (a - b) / (steps[i + order] / steps[i] - 1)
                for i, (a, b) in enumerate(pairwise(table))
            ],
        )
    slope = table[0]
    error = 2 * max(abs(slope - rougher) for rougher in before)
    error += 4 * (noise + run[0].rounding) / abs(steps[0])
    if not error < 1e-4 * max(map(abs, quotients)):
        return None
    # At a peak the slope is 0, and no error is small beside that.
    at_peak = abs(expected) <= 4 * math.ulp(x) * abs((quotients[-1] - slope) / steps[-1])
    return Slope(slope, error, sharp=error <= SHARP * abs(slope) or (at_peak and error < 1e-9))


def _trend(run: Sequence[Sample]) -> Slope | None:
    """The slope, if the quotients follow a power of the step: 0 for x**1.5 and inf for sqrt."""
    if not all(a.change and b.change / a.change > 0 for a, b in pairwise(run)):
        return None
    powers = [math.log(b.change / a.change) / math.log(b.step / a.step) for a, b in pairwise(run)]
    if max(powers) - min(powers) > 0.01 or abs(powers[0] - 1) < 0.05:
        return None
    if powers[0] > 1:
        return Slope(0.0)
    return Slope(math.copysign(math.inf, run[0].change / run[0].step), jumps=powers[0] < 0.01)
