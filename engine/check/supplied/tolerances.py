"""How much can be asked of a gradient that was itself worked out in floats."""

import functools
import math

import numpy as np

from .arguments import EPSILON, Array
from .claim import Claim, scattered
from .in_floats import InFloats


class Tolerances:
    """`scale` and `rounding` have an entry for each entry of the gradient."""

    def __init__(self, claim: Claim, floats: InFloats) -> None:
        self.claim, self.floats = claim, floats
        self.epsilon = claim.gradient_epsilon
        self.same = max(5e-7, min(1e3 * self.epsilon, 0.05))  # a smaller slip is not a mistake
        self.needed = 1e-6 if self.epsilon == EPSILON else max(1e-3, 8 * self.epsilon)
        self.sizes, self.moves = np.ones_like(claim.x), np.ones_like(claim.x)
        for part in claim.parts.values():
            sizes = abs(claim.x[part.entries])
            usual = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
            self.sizes[part.entries] = np.maximum(sizes / 4, usual)
            self.moves[part.entries] = np.where(sizes, sizes, min(usual, 1))
        self.moves *= scattered(claim.x.size, 2)
        self.scale = self._scale()

    def _gradient_at(self, x: Array) -> Array:
        """With what is claimed at the point in place of whatever cannot be had."""
        try:
            there = self.claim.gradient(x)
        except Exception:
            there = self.claim.claimed
        return np.where(
            np.isfinite(there), there, np.nan_to_num(self.claim.claimed, posinf=0, neginf=0)
        )

    def _by_part(self, sizes: Array) -> Array:
        largest = np.empty_like(sizes)
        for part in self.claim.parts.values():
            largest[:, part.entries] = sizes[:, part.entries].max(axis=1, initial=0, keepdims=True)
        return largest

    def _scale(self) -> Array:
        """What digits are counted against: the largest gradient in the same argument.

        At a minimum they are all 0, so those a little way off count too. An argument that has no
        effect, as a bias before batch norm has none, goes by the other arguments, or by the result.
        """
        here = np.nan_to_num(self.claim.claimed, posinf=0, neginf=0)
        near = self._gradient_at(self.claim.x + 0.01 * self.moves)
        self.nearby = np.maximum(abs(here), abs(near))
        scale = self._by_part(self.nearby)
        effect = (scale * self.sizes).max(axis=1, keepdims=True)
        others = np.minimum(scale.max(axis=1, keepdims=True), effect / self.sizes)
        level = np.where(self.floats.size, self.floats.size, 1) / max(1, self.sizes.max())
        for output in np.flatnonzero(scale.max(axis=1) <= 100 * self.epsilon * level):
            if self.floats.size[output] or not scale[output].any():
                others[output] = 0 if self.floats.is_in_a_tail(int(output)) else level[output]
        return np.where(scale <= 100 * self.epsilon * others, others, scale)

    @functools.cached_property
    def rounding(self) -> Array:
        """How far a right formula may be off. It is ragged by that much from point to point."""
        x, claimed, epsilon = self.claim.x, self.claim.claimed, self.epsilon
        nudge = 1e-8 if epsilon == EPSILON else 4 * epsilon
        steps = np.array([1, 2.3, 3.1, 4.7, 6.2, 7.1, 8.9])
        near = np.array([self._gradient_at(x + nudge * t * self.moves).ravel() for t in steps])
        near -= near[0].copy()
        powers = np.vander(steps, 3)
        curve = np.linalg.pinv(powers) @ near
        ragged = abs(near - powers @ curve).max(axis=0).reshape(claimed.shape)
        # The last digits of the point move it too, and may take it across a kink.
        last = [x + k * epsilon * self.moves * (x != 0) for k in (-4, 4)]
        moved = np.max([abs(self._gradient_at(each) - claimed) for each in last], axis=0)
        # 1 - tanh(x)**2 rounds on the scale of its terms, which show where it is not saturated.
        terms = np.minimum(abs(self._gradient_at(0 * x)).max(axis=1, keepdims=True), 100)
        result = self.floats.size[:, None] / np.where(
            claimed, np.maximum(self.sizes, 1), self.sizes
        )
        # The other entries' terms count as far as they move the result, whatever their units.
        reach = abs(self.moves)
        effect = (self.nearby * reach).max(axis=1, keepdims=True)
        others = 4 * np.minimum(self.scale, effect / reach) + effect / np.maximum(reach, 1)
        least = 4 * epsilon * (others + terms + result)
        total: Array = np.nan_to_num(16 * ragged + 2 * moved, nan=0, posinf=0) + least
        sizes = abs(x[x != 0])
        if self.claim.overflowed or sizes.max(initial=1) > 1e60 or sizes.min(initial=1) < 1e-60:
            total[~np.isfinite(claimed)] = math.inf
        return total

    def jumps(self, entries: Array) -> Array:
        """Which entries' gradients jump at the point. Those are the likely kinks."""
        nudge = self.epsilon**0.6 * self.moves
        gap = self._gradient_at(self.claim.x + nudge) - self._gradient_at(self.claim.x - nudge)
        found: Array = (abs(gap) > self.epsilon**0.4 * self.scale)[:, entries].any(axis=0)
        return found
