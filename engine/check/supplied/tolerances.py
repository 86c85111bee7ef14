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
        self.corner = self.same if self.epsilon == EPSILON else 10 * self.needed  # the least kink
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
        for share in (1e-4, 1e-6, 1e-8):  # up a wall or a steep exponential is not a little way
            nearer = self._gradient_at(self.claim.x + share * self.moves)
            if abs(near - here).max() <= 2e6 * abs(nearer - here).max():
                break
            near = nearer
        self.nearby = np.maximum(abs(here), abs(near))
        scale = self._by_part(self.nearby)
        effect = (scale * self.sizes).max(axis=1, keepdims=True)
        others = np.minimum(scale.max(axis=1, keepdims=True), effect / self.sizes)
        level = np.where(self.floats.size, self.floats.size, 1) / max(1, self.sizes.max())
        for output in np.flatnonzero(scale.max(axis=1) <= 100 * self.epsilon * level):
            if self.floats.size[output] or not scale[output].any():
                others[output] = 0 if self.floats.is_in_a_tail(int(output)) else level[output]
        self.scale = scale
        idle = scale <= 100 * self.epsilon * others
        if (~idle & (scale <= self.epsilon**0.5 * others)).any():
            idle |= scale <= np.minimum(self._by_part(self.rounding), self.epsilon**0.5 * others)
        return np.where(idle, others, scale)

    @functools.cached_property
    def rounding(self) -> Array:
        """How far a right formula may be off."""
        x, claimed, epsilon, moves = self.claim.x, self.claim.claimed, self.epsilon, self.moves
        # Past a saturated unit, rounding shows only over longer steps. Those may cross a kink too.
        ragged = self._ragged(max(1e-8, 4 * epsilon)) + np.minimum(self._ragged(2e-5), 1e-11)
        # The last digits of the point move it too, and may take it across a kink.
        last = [self._gradient_at(x + k * epsilon * moves * (x != 0)) for k in (-4, 4)]
        moved = abs(np.array(last) - claimed).max(axis=0)
        total: Array = (
            np.nan_to_num(16 * ragged + 2 * moved, posinf=0) + 4 * epsilon * self._terms()
        )
        sizes = abs(x[x != 0])
        if self.claim.overflowed or sizes.max(initial=1) > 1e60 or sizes.min(initial=1) < 1e-60:
            total[~np.isfinite(claimed)] = math.inf
        return total

    def _ragged(self, nudge: float) -> Array:
        """How far the gradient is from a curve. Rounding makes it ragged, a mistake does not."""
        steps = np.array([1, 2.3, 3.1, 4.7, 5.4, 6.2, 7.1, 8.9])
        near = np.array([self._gradient_at(self.claim.x + nudge * t * self.moves) for t in steps])
        unfitted = np.eye(len(steps)) - np.vander(steps, 4) @ np.linalg.pinv(np.vander(steps, 4))
        ragged: Array = abs(np.tensordot(unfitted, near - near[0], 1)).max(axis=0)
        return ragged

    def _terms(self) -> Array:
        """How large the terms of a formula may be. 1 - tanh(x)**2 is tiny, but rounds as 1 does."""
        x, reach, result = self.claim.x, abs(self.moves), self.floats.size[:, None]
        unsaturated = np.minimum(abs(self._gradient_at(0 * x)).max(axis=1, keepdims=True), 100)
        effect = (self.nearby * reach).max(axis=1, keepdims=True)  # on the result, in any units
        weights = 4 * abs(x).max(initial=1) * np.where(self.claim.claimed, np.minimum(result, 1), 1)
        terms: Array = unsaturated + 4 * np.minimum(self.scale, effect / reach)
        terms += (effect + result + weights) / np.maximum(reach, 1)
        return terms + np.where(self.claim.claimed, 0, result / self.sizes)

    def jumps(self, entries: Array) -> Array:
        """Which entries' gradients jump at the point. Those are the likely kinks."""
        nudge = self.epsilon**0.6 * self.moves
        gap = self._gradient_at(self.claim.x + nudge) - self._gradient_at(self.claim.x - nudge)
        found: Array = (abs(gap) > self.epsilon**0.4 * self.scale)[:, entries].any(axis=0)
        return found
