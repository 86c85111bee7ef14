"""How much can be asked of a gradient that was itself worked out in floats."""

import functools
import math

import numpy as np

from .arguments import EPSILON, Array
from .claim import Claim, scattered
from .slopes import Differencer


class Tolerances:
    """`scale`, `rounding` and `largest` have an entry for each entry of the gradient."""

    def __init__(self, claim: Claim, differencer: Differencer, rtol: float) -> None:
        self.claim, self.differencer = claim, differencer
        self.epsilon = max(claim.gradient_epsilon, differencer.epsilon)
        self.same = max(5e-7, min(1e3 * self.epsilon, 0.05))  # a smaller slip is not a mistake
        self.needed = max(rtol, 1e-6 if self.epsilon == EPSILON else max(1e-3, 8 * self.epsilon))
        self.corner = max(rtol, self.same if self.epsilon == EPSILON else 0.01)  # the least kink
        self.here = np.nan_to_num(claim.claimed, posinf=0, neginf=0)
        self.rtol, self.largest = rtol, self._by_block(abs(self.here))
        self.sizes, self.moves = np.ones_like(claim.x), np.ones_like(claim.x)
        for block in claim.blocks.values():
            sizes = abs(claim.x[block.entries])
            usual = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
            self.sizes[block.entries] = np.maximum(sizes / 4, usual)
            self.moves[block.entries] = np.where(sizes, sizes, min(usual, 1))
        self.moves *= scattered(claim.x.size, 2)
        self.scale = self._scale()

    def _gradient_at(self, x: Array) -> Array:
        """With what is claimed at the point in place of whatever cannot be had."""
        try:
            there = self.claim.gradient(x)
        except Exception:
            there = self.claim.claimed
        return np.where(np.isfinite(there), there, self.here)

    def _by_block(self, sizes: Array) -> Array:
        largest = np.empty_like(sizes)
        for block in self.claim.blocks.values():
            largest[:, block.entries] = sizes[:, block.entries].max(
                axis=1, initial=0, keepdims=True
            )
        return largest

    def _scale(self) -> Array:
        """What digits are counted against: the largest gradient in the same argument.

        At a minimum they are all 0, so those a little way off count too. An argument that has no
        effect, as a bias before batch norm has none, goes by the other arguments, or by the result.
        """
        share = self.epsilon**0.4
        near, nearer = (
            abs(self._gradient_at(self.claim.x + step * self.moves) - self.here)
            for step in (share, share / 4)
        )
        straight = abs(near - 4 * nearer) < near / 2  # unlike noise, or a kink that was crossed
        self.nearby = np.maximum(abs(self.here), near * np.where(straight, 0.01 / share, 1))
        scale = self._by_block(self.nearby)
        effect = (scale * self.sizes).max(axis=1, keepdims=True)
        others = np.minimum(scale.max(axis=1, keepdims=True), effect / self.sizes)
        result = self.differencer.size
        level = np.where(result, np.minimum(result, 100), 1) / max(1, self.sizes.max())
        for output in np.flatnonzero(scale.max(axis=1) <= 100 * self.epsilon * level):
            if result[output] or not scale[output].any():
                others[output] = 0 if self.differencer.is_in_a_tail(int(output)) else level[output]
        self.scale = scale
        idle = scale <= 100 * self.epsilon * others
        if (~idle & (scale <= self.epsilon**0.5 * others)).any():
            idle |= scale <= np.minimum(self._by_block(self.rounding), self.epsilon**0.5 * others)
        return np.where(idle, others, scale)

    @functools.cached_property
    def rounding(self) -> Array:
        """How far a right formula may be off."""
        x, claimed, epsilon, moves = self.claim.x, self.claim.claimed, self.epsilon, self.moves
        # Past a saturated unit, rounding shows only over longer steps. Those may cross a kink too.
        noise = self._noise(max(1e-8, 4 * epsilon)) + np.minimum(self._noise(2e-5), 1e-11)
        # The last digits of the point move it too, and may take it across a kink.
        left, right = (self._gradient_at(x + k * epsilon * moves * (x != 0)) for k in (-4, 4))
        total: Array = 16 * noise + 2 * abs(left - right) + 4 * epsilon * self._terms()
        total = np.nan_to_num(total, posinf=0)
        sizes = abs(x[x != 0])
        if self.claim.overflowed or sizes.max(initial=1) > 1e60 or sizes.min(initial=1) < 1e-60:
            total[~np.isfinite(claimed)] = math.inf
        return total

    def _noise(self, nudge: float) -> Array:
        """How far the gradient is from a curve. Rounding makes it noisy, a mistake does not."""
        steps = np.array([1, 2.3, 3.1, 4.7, 5.4, 6.2, 7.1, 8.9])
        near = np.array([self._gradient_at(self.claim.x + nudge * t * self.moves) for t in steps])
        unfitted = np.eye(len(steps)) - np.vander(steps, 4) @ np.linalg.pinv(np.vander(steps, 4))
        noise: Array = abs(np.tensordot(unfitted, near - near[0], 1)).max(axis=0)
        return noise

    def _terms(self) -> Array:
        """How large the terms of a formula may be. 1 - tanh(x)**2 is tiny, but rounds as 1 does."""
        reach, result = abs(self.moves), self.differencer.size[:, None]
        effect = (self.nearby * reach).max(axis=1, keepdims=True)  # on the result, in any units
        terms: Array = (
            1 + 4 * np.minimum(self.scale, effect / reach) + effect / np.maximum(reach, 1)
        )
        return terms + np.where(self.claim.claimed, 0, result / self.sizes)
