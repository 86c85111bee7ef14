"""Slopes along a direction, from a few runs of the function in floats."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from ..point import richardson
from ..point.differences import SIDES, UNKNOWN, close
from .arguments import COARSE, EPSILON, Array
from .claim import Claim, scattered
from .frameworks import in_float64

_RATIO = 2.6  # between one step and the next
_STEPS = _RATIO ** np.arange(4)


class Slopes(NamedTuple):
    """A column for each output. The rows are: from the left, from the right, and across."""

    values: Array  # NaN where the function is undefined
    errors: Array


def _extrapolation(steps: Array) -> Array:
    """The weights that take quotients at these steps to the polynomial through them, at 0."""
    weights = np.linalg.inv(np.vander(steps, increasing=True))[0]
    return np.pad(weights, (0, len(_STEPS) - len(steps)))


# Each with the estimate of one order less, which shows how far it can be believed.
_ONE_SIDED = np.array([_extrapolation(_STEPS), _extrapolation(_STEPS[:3])])
_ACROSS = np.array([_extrapolation(_STEPS[:count] ** 2) for count in (3, 2, 1)])


class Differencer:
    """With `widen`, f is run in float64, whatever precision it was written for."""

    def __init__(self, claim: Claim, widen: bool) -> None:
        self.claim, self.widen = claim, widen
        self.y = self._at(claim.x) if widen else claim.y
        self.epsilon = EPSILON if widen else claim.epsilon
        if self.epsilon == EPSILON and self._is_float32_inside():
            self.epsilon = COARSE["float32"]
        self.size = abs(self.y)  # of each output, and so of its rounding
        if claim.upstream is not None:
            self.size = np.hypot.reduce(claim.upstream * self.size, keepdims=True, initial=0)

    def _is_float32_inside(self) -> bool:
        """`float(loss)` hides the kind of a result, but not that its last digits are all 0."""
        x = self.claim.x
        moved = self._at(x + 1e-4 * scattered(x.size, 1) * np.where(x, x, 1))
        moved = moved[(moved != self.y) & np.isfinite(moved)]
        fine = np.frexp(moved)[0] * 2**12 % 1  # a whole number such as floor gives is no evidence
        return bool(fine.any() and (moved.astype(np.float32) == moved).all())

    def _at(self, x: Array) -> Array:
        try:
            with in_float64() if self.widen else nullcontext():
                return self.claim.flat(self.claim.result(self.claim.arguments_at(x, self.widen)))
        except Exception:  # f refuses this point, in whatever way
            return np.full_like(self.claim.y, math.nan)

    def change(self, entries: Array, moves: Array | float) -> Array:
        x = self.claim.x.copy()
        x[entries] += moves
        return self.claim.outputs(self._at(x) - self.y)

    def slopes(self, entries: Array, direction: Array, enough: Callable[[Slopes], bool]) -> Slopes:
        """Tries shorter steps and then longer ones, until the result is good `enough`."""
        terms = self.claim.claimed[:, entries] * self.claim.x[entries]  # x + step is rounded too
        terms[~np.isfinite(terms)] = 0
        rounding = self.epsilon * (self.size + np.hypot.reduce(terms, axis=1, initial=0))
        rounding += math.ulp(0)
        quotients: dict[int, list[Array]] = {}

        def estimate(rung: int) -> Slopes:
            for k in range(rung, rung + len(_STEPS)):
                steps = [] if k in quotients else [-(_RATIO**k), _RATIO**k]
                quotients.setdefault(k, [self.change(entries, h * direction) / h for h in steps])
            table = np.array([quotients[rung + k] for k in range(len(_STEPS))])
            sides, across = np.tensordot(_ONE_SIDED, table, 1), _ACROSS @ table.mean(axis=1)
            # Fewer steps do better where the longer ones cross a kink.
            fewer = abs(across[1] - across[2]) < abs(across[0] - across[1])
            across = np.where(fewer, across[1:], across[:2])
            best, rougher = np.concatenate([sides, across[:, None]], axis=1)
            errors = abs(best - rougher) + np.array([[4], [4], [1]]) * rounding / _RATIO**rung
            if rung < start and moving.any():  # level only this close up, so it is quantised
                errors[:, moving & ~table[0].any(axis=0)] = math.inf
            return Slopes(best, np.where(np.isfinite(best), errors, math.inf))

        start = round(math.log(self.epsilon**0.3, _RATIO))
        best = estimate(start)
        moving = np.array(quotients[start]).any(axis=0)
        for rung in range(start - 1, round(math.log(1e3 * self.epsilon, _RATIO)), -1):
            if enough(best) or (best.errors[:2] <= 8 * rounding / _RATIO**rung).all():
                break
            best = _better(estimate(rung), best)
        idle = 0
        for rung in range(start + 1, -1):
            if enough(best) or idle == 3:
                break
            longer = estimate(rung)
            if (longer.errors > 8 * best.errors).all():
                break  # f bends, and further on a loop in it may never end
            idle = 0 if (longer.errors < best.errors).any() else idle + 1
            best = _better(best, longer)
        return best

    def careful_slopes(self, entry: int, output: int) -> Slopes:
        """For one entry, at every size of step: slow, but not fooled by jumps or waves."""
        x, claimed = float(self.claim.x[entry]), float(self.claim.claimed[output, entry])
        y = float(self.size[output])  # which rounds the curve as the result itself is rounded

        def curve(step: float) -> float:
            return y + float(self.change(np.array([entry]), step)[output]) if step else y

        expected = claimed if claimed == claimed else 0.0
        sides = [richardson.slope_of(curve, x, side, expected) for side in SIDES]
        if expected and all(side.value == 0 for side in sides):
            far = 1e3 * max(1, abs(x))  # level here, but it may climb as claimed, in coarse jumps
            if all(close((curve(step) - y) / step, expected, 0.1) for step in (-far, far)):
                sides = [UNKNOWN, UNKNOWN]
        sharper = min(sides, key=lambda side: (math.isnan(side.value), side.error))
        return Slopes(*np.array([side[:2] for side in (*sides, sharper)]).T[:, :, None])

    def is_in_a_tail(self, output: int) -> bool:
        """Whether an output is level here only because its changes are lost in its last digit."""
        x, y = self.claim.x, float(self.size[output])

        def towards_0(step: float) -> float:
            return y + float(self.change(np.arange(x.size), 0.99 * step * x)[output])

        return towards_0(-1e-3) == y and not richardson.slope_of(towards_0, 1.0, -1, 0.0).sharp


def _better(fine: Slopes, coarse: Slopes) -> Slopes:
    """A slope is a limit, so longer steps may sharpen what shorter ones say, never overrule it."""
    agrees = ~(abs(fine.values - coarse.values) > 4 * (fine.errors + coarse.errors))
    take = agrees & (coarse.errors < fine.errors)
    return Slopes(*np.where(take, coarse, fine))
