"""Slopes along a direction, from running the function itself on numbers of 130 digits.

NumPy works on an array of objects by calling their methods, so much NumPy code runs unchanged.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ops.definition import Op
from ..point.differences import SIDES, spread_of
from ..point.precise import Precise, Precision
from .arguments import Array, is_tensor, leaves
from .claim import Claim, scattered
from .in_floats import Slopes, is_same_result
from .restoring_state import holders_of, undone

MOST_ENTRIES, MOST_OPS = 1000, 5000
_STEP = 2.0**-120


class _Counting(Precision):
    ops, limit = 0, MOST_OPS

    def apply(self, op: Op, operands: Sequence[Any]) -> Precise:
        self.ops += 1
        if self.ops > self.limit:
            raise RuntimeError("too long a function to run in high precision")
        return super().apply(op, operands)


class InHighPrecision:
    def __init__(self, claim: Claim) -> None:
        self.claim, self.holders = claim, holders_of(claim.f)
        sizes = abs(np.concatenate([claim.x, claim.y]))
        self.precision = _Counting(384 + spread_of([sizes.max(), sizes[sizes > 0].min(initial=1)]))
        self.x = np.array([self.precision(x) for x in claim.x.tolist()])
        self.y = self._at(self.x)
        self.cost = self.precision.ops

    @classmethod
    def attempt(cls, claim: Claim) -> "InHighPrecision | None":
        """None unless the function is short, runs on such numbers, and gives the same result."""
        if claim.x.size > MOST_ENTRIES or any(map(is_tensor, claim.checked_arguments)):
            return None
        try:
            found = cls(claim)
        except Exception:
            return None
        same = is_same_result(found.y.astype(float), claim.y, claim.epsilon)
        return found if same and not found._has_stairs() else None

    def _has_stairs(self) -> bool:
        """Whether longer steps agree, on both sides, on a slope that the shortest one misses.

        A root found by bisection is level within its tolerance, but that is not the slope meant.
        """
        x = self.claim.x
        entries, direction = np.arange(x.size), scattered(x.size, 5) * np.where(x, x, 1)

        def on(side: int) -> bool:
            short, long, longer = (
                self._quotient(entries, direction, side * step) for step in (_STEP, 2**-14, 2**-12)
            )
            gap = np.minimum(abs(long - short), abs(long))
            return bool((gap > 4 * abs(long - longer) + 1e-7 * abs(long)).any())

        return all(map(on, SIDES))

    def _at(self, x: Array) -> Array:
        self.precision.limit = self.precision.ops + MOST_OPS
        with undone(self.holders):
            result = self.claim.result(self.claim.arguments_at(x, widen=True))
        numbers = [number for leaf in leaves(result) for number in np.ravel(leaf)]
        return np.array([self.precision(number).number for number in numbers])

    def _quotient(self, entries: Array, direction: Array, step: float, unit: float = 1) -> Array:
        x = self.x.copy()
        x[entries] += [self.precision(move) * step for move in direction.tolist()]
        try:
            return (self.claim.outputs(self._at(x) - self.y) / step / unit).astype(float)
        except Exception:  # f refuses this point, or needs floats in this branch
            return np.full(len(self.claim.claimed), math.nan)

    def slopes(self, entries: Array, direction: Array, unit: float) -> Slopes:
        left, right = (self._quotient(entries, direction, side * _STEP, unit) for side in SIDES)
        values = np.array([left, right, np.where(np.isnan(left), right, left)])
        return Slopes(values, np.where(np.isfinite(values), 1e-20 * abs(values), math.inf))
