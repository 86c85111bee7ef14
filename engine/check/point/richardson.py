"""One-sided slopes of what runs on floats alone, by Richardson extrapolation. It may abstain.

No one step suits every function, so the steps grow from the very shortest until the slope is known
well, or the function bends. Each run of neighbouring steps is extrapolated to a step of 0.

A result that was rounded, to float32 or to a solver's tolerance, is quantised: it follows the wrong
slope for a short way, and then jumps. Such a jump counts as noise, and the slope is measured again.
"""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise, takewhile

from .differences import SHARP, UNDEFINED, UNKNOWN, Slope, close

Curve = Callable[[float], float]  # a step from x -> the result there, or NaN

FINEST = 2**-46  # the smallest step beside x: 64 floats along
_SPARSE = 1e9  # from here on, floats are so far apart that much can hide between them
_RATIO = 3.7  # not a power of 2, with which a periodic function could keep time
_RUN = 5
_MEANT = 0.005  # a jump this high, with no other this near, is the function's own, as floor's are,
_LARGE = 1e4  # unless the numbers are this large: then rounding can jump as far


def slope_of(curve: Curve, x: float, side: int, expected: float) -> Slope:
    """The slope at x on one side. What is `expected` decides only how sharp it counts as."""
    curve, steps = functools.cache(curve), _ladder(x, side)
    if len(steps) < _RUN + 2 or 0 < abs(x) < sys.float_info.min:
        return UNKNOWN
    if math.isnan(curve(steps[0])):
        # If it is defined again so soon, rounding has made holes in the domain.
        near = [step for step in steps if abs(step) < 1e-3 * (abs(x) or 1e-3)]
        return UNKNOWN if any(math.isfinite(curve(step)) for step in near) else UNDEFINED
    ladder = _Ladder(curve, x, steps, expected)
    for _ in range(3):  # a result may have been rounded more than once
        slope = ladder.slope()
        jump = ladder.quantum(slope)
        if jump <= ladder.noise:
            # Where all its digits have cancelled, (exp(x) - 1) / x is rounding divided by a tiny x.
            steep = 0 < abs(x) < 1e-6 and 1e6 * max(1.0, abs(expected)) < abs(slope.value)
            return UNKNOWN if steep else slope
        ladder.noise = 2 * jump
    return UNKNOWN


def lost_in_rule(x: float) -> float:
    """What a right rule may lose in floats: terms near 1 cancel, and are then divided by x."""
    return math.inf if abs(x) > _SPARSE else min(1e-6, 4e-15 / min(1.0, abs(x) or 1.0))


def _ladder(x: float, side: int) -> list[float]:
    """Steps from x, shortest first, on the scale of x and on the scale of 1."""
    size = max(abs(x), sys.float_info.min) if x else 1e-100
    steps, step = [], max(1.0, size)
    while step > FINEST * size:
        if step > 2**-60 or step < 16 * size:
            steps.append((x + side * step) - x)  # the step that floats really take
        step /= _RATIO
    return [step for step in reversed(steps) if math.isfinite(step)]


class _Ladder:
    def __init__(self, curve: Curve, x: float, steps: Sequence[float], expected: float) -> None:
        self.curve, self.x, self.y, self.steps = curve, x, curve(0.0), steps
        self.expected = expected
        self.noise = 0.0  # the height of the jumps that rounding makes
        self.visited: list[float] = []

    def _quotient(self, step: float) -> float:
        return (self.curve(step) - self.y) / step

    def _rounding(self, step: float) -> float:
        return math.ulp(self.y) + math.ulp(self.curve(step))

    def _extrapolated(self, run: Sequence[float]) -> tuple[float, float]:
        """By Neville's scheme: the quotient at a step of 0, and how far the last order moved it."""
        table = rougher = list(map(self._quotient, run))
        for order in range(1, len(run)):
            rougher = table
            table = [
                a + (a - b) / (run[i + order] / run[i] - 1)
                for i, (a, b) in enumerate(pairwise(rougher))
            ]
        return table[0], max(abs(table[0] - estimate) for estimate in rougher)

    def slope(self) -> Slope:
        """A slope is a limit, so longer steps may sharpen what shorter ones say, but no more."""
        steps, best = self.steps, UNKNOWN
        self.visited = list(steps[:_RUN])
        if self.noise == math.inf:
            return UNKNOWN
        if not self.noise and (endless := self._power_law(self.visited)):
            return endless
        # Noise is the same at every scale, so what one run shows holds for the longer ones too.
        first = (self._extrapolated(steps[i : i + _RUN])[1] * abs(steps[i]) for i in range(3))
        noise = max([self.noise, *first])
        for end, step in enumerate(steps[_RUN:], _RUN + 1):
            if not math.isfinite(self.curve(step)):
                break
            self.visited.append(step)
            run = steps[end - _RUN : end]
            value, unrest = self._extrapolated(run)
            noise = max(noise, unrest * abs(run[0]))
            if noise > 1e-3 * max(1.0, abs(self.y)) and abs(step) > 1e-3 * abs(self.x):
                break  # the function has turned this way and that
            # Plain quotients need fewer steps, and so can do before a corner that is close by.
            plain = list(map(self._quotient, run[-3:]))
            for estimate in (
                self._estimate(run[-3:], plain[0], (max(plain) - min(plain)) / 4, noise),
                self._estimate(run, value, unrest, noise),
            ):
                if estimate.error < best.error and best.allows(estimate.value, 0, estimate.error):
                    best = estimate
            known = best.error <= 0.01 * abs(best.value) or (best.value == 0 and not self.noise)
            bent = not best.allows(self._quotient(step), 0.1, 8 * noise / abs(step))
            ample = best.error <= 1e-9 * abs(best.value) and abs(step) > 1e-4 * max(1, abs(self.x))
            if ample or (known and bent):
                break
        if best.value or (self.noise and best is not UNKNOWN):
            return best
        if best is not UNKNOWN and not self.expected and abs(self.y) < _SPARSE:
            return Slope(0.0)
        return self._bound()

    def _bound(self) -> Slope:
        """For a result that is level, or moves only by noise: how steep it could be, unseen."""
        # To rule out a slope that is expected, allow for the rounding of float32.
        claims = abs(self.expected) * max(1.0, abs(self.x)) > 1e-14
        hidden = (1e-6 if claims else 1e-13) * max(1.0, abs(self.y))
        still = list(takewhile(lambda step: abs(self.curve(step) - self.y) <= hidden, self.visited))
        # Rounding can hide more where x is large, and even the infinite slope of sqrt(x) + 1.
        if not (still and abs(self.x) < _LARGE and math.isfinite(self.expected)):
            return UNKNOWN
        if self.noise > hidden or (self.noise and abs(still[-1]) < 1e-3):
            return UNKNOWN
        return Slope(0.0, hidden / abs(still[-1]), sharp=False)

    def _estimate(self, run: Sequence[float], value: float, unrest: float, noise: float) -> Slope:
        """UNKNOWN unless the extrapolation settles."""
        error = 4 * max(unrest, (noise + self._rounding(run[0])) / abs(run[0]))
        largest = max(abs(self._quotient(step)) for step in run)
        if error >= 0.03 * largest and (largest or noise):
            return UNKNOWN
        # At a peak the slope is 0, and no error is small beside that.
        bend = abs((self._quotient(run[-1]) - value) / run[-1])
        at_peak = abs(self.expected) <= 16 * math.ulp(self.x) * bend and error < 1e-9
        return Slope(value, error, sharp=at_peak or error <= SHARP * abs(value))

    def _power_law(self, run: Sequence[float]) -> Slope | None:
        """The slope, if the quotients fade for ever, as for x**1.5, or grow, as for sqrt."""
        quotients = list(map(self._quotient, run))
        if not all(a and 0 < b / a < math.inf for a, b in pairwise(quotients)):
            return None
        endless = math.copysign(math.inf, quotients[0])
        gains = [1 - quotient / quotients[0] for quotient in quotients[1:]]
        if gains[0] > 1e-3 and all(close(g, k * gains[0], 1e-3) for k, g in enumerate(gains, 1)):
            return Slope(endless)  # by equal amounts, as for x * log(x)
        powers = [math.log(b / a, _RATIO) for a, b in pairwise(quotients)]
        if max(powers) - min(powers) > 0.02 or abs(powers[0]) < 0.05:
            return None
        if powers[0] < 0:
            return Slope(endless, jumps=powers[0] < -0.98)
        return None if self.expected else Slope(0.0)

    def quantum(self, slope: Slope) -> float:
        """The height of the jump in which the result leaves this slope, if rounding made it."""
        line = slope.value if math.isfinite(slope.value) else 0.0

        def off(step: float) -> float:
            return self.curve(step) - self.y - line * step

        def is_off(step: float) -> bool:
            least = 8 * (self.noise + self._rounding(step) + slope.error * abs(step))
            return abs(off(step)) > (0 if level or slope.jumps else least)

        level = slope.value == 0 and not self.noise and self.curve(self.steps[0]) == self.y
        steps = list(filter(is_off, self.visited))
        if slope is UNKNOWN or not steps or (math.isinf(slope.value) and not slope.jumps):
            return 0.0
        # A curve leaves its tangent as the square of the step, so a jump stands out from that.
        near, far = 0.0, max(steps, key=lambda step: abs(off(step) / step / step))
        part = 0.0 if level else 0.38 * abs(off(far))  # between whole numbers of jumps
        for _ in range(0 if slope.jumps else 12):
            middle = (near + far) / 2
            near, far = (near, middle) if abs(off(middle)) > part else (middle, far)
        rise = abs(off(far) - off(near))
        if level and rise < 1e-14 * max(1.0, abs(self.y)) and abs(far) > _MEANT:
            return math.inf  # a tail, as that of tanh, whose slope is lost in the last digit
        if abs(off(far * 65 / 64) - off(far)) > 2 * rise:
            return 0.0  # no jump, but a bend or a corner
        alone = abs(off(far + math.copysign(_MEANT, far)) - off(far)) < rise / 2
        # Level steps may be floor's, or all that rounding has left of log(1 - sigmoid(35))'s slope.
        is_meant = not self.expected if level else abs(self.x) + abs(self.y) < _LARGE
        return 0.0 if alone and is_meant and rise >= _MEANT else rise
