"""Finding the entries at fault: many are moved at once, and a group that fails is halved."""

import heapq
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ...plumbing.progress import Progress
from .arguments import Array, Block
from .claim import scattered
from .slopes import Differencer, Slopes
from .tolerances import Tolerances

WRONG, KINK, ILL_CONDITIONED, INCONCLUSIVE, RIGHT = range(5)  # the report's verdicts, worst first

_FEW = 24  # up to this many entries in all are each measured alone
_ENOUGH = 6  # faults in one argument, to see a pattern
_LOOKS = 240  # at one argument, after which what is left of it stays unmeasured


class Measurement(NamedTuple):
    """What one measurement found, for each output."""

    verdicts: Array
    slopes: Slopes
    off: Array  # how far the claim may be from the truth, as a share of its scale

    @property
    def verdict(self) -> int:
        return int(self.verdicts.min())


class Search:
    """Fills in `verdicts`, and the slopes in `sides`, for each entry of the gradient."""

    def __init__(self, differencer: Differencer, rtol: float, progress: Progress) -> None:
        claim = differencer.claim
        self.claim, self.differencer, self.progress = claim, differencer, progress
        self.limits = Tolerances(claim, differencer, rtol)
        self.weights = scattered(claim.x.size, 3)
        shape = claim.claimed.shape
        self.verdicts, self.off = np.full(shape, INCONCLUSIVE), np.zeros(shape)
        self.sides, self.measured = np.full((3, *shape), math.nan), np.zeros(shape, bool)
        self.errors = np.zeros_like(self.sides)
        self._alone: dict[Block, list[int]] = defaultdict(list)
        self._waiting: dict[Block, list[tuple[int, int, float, int, Array]]] = defaultdict(list)

    def run(self) -> None:
        alone = self.claim.x.size <= _FEW
        for block in self.claim.blocks.values():
            finite = np.isfinite(self.claim.claimed[:, block.entries]).all(axis=0)
            odd = block.entries if alone else block.entries[~finite][:_ENOUGH]
            for group in [*odd[:, None], *([] if alone else [block.entries[finite]])]:
                self._examine(block, group)
        for block in self.claim.blocks.values():
            self.halve(block, _ENOUGH if block.entries.size > _FEW else _FEW)

    def halve(self, block: Block, enough: int) -> None:
        """Always the most telling group next: a wrong one, a small one, one that is far off."""
        waiting, looks, false_leads = self._waiting[block], 0, 0
        while (
            waiting
            and looks < _LOOKS + 2 * enough
            and (found := self._found(block))[WRONG] < enough
        ):
            verdict, *_, group = heapq.heappop(waiting)
            passed = (self.verdicts[:, group] == RIGHT).all()
            if found[verdict] >= enough or (passed and false_leads >= 2):
                continue
            looks += 8 if verdict == INCONCLUSIVE else 2
            halves = [self._examine(block, half) for half in np.array_split(group, 2)]
            false_leads += halves == [RIGHT, RIGHT]
        for *_, group in waiting if self._found(block)[WRONG] else ():
            self.verdicts[:, group] = INCONCLUSIVE

    def _found(self, block: Block) -> Array:
        """How many of its entries, measured alone, have each verdict."""
        return np.bincount(self._alone[block], minlength=RIGHT + 1)

    def _examine(self, block: Block, group: Array) -> int:
        """Records what one measurement shows, and puts a group that fails in line to be halved."""
        if not group.size:
            return RIGHT
        look = self.look(group) if group.size > 1 else self._look_closely(block, group)
        self.off[:, group] = look.off[:, None]
        if group.size == 1:
            self._alone[block].append(look.verdict)
            self.verdicts[:, group] = look.verdicts[:, None]
            values, errors = look.slopes
            self.sides[:, :, group] = values[:, :, None]
            self.errors[:, :, group] = np.fmax(errors, self.limits.epsilon * abs(values))[..., None]
            known = (errors[:2] < math.inf) | np.isnan(values[:2])
            self.measured[:, group] = known.all(axis=0, keepdims=True).T
        else:
            # A group that is off by very little passes, unless halving finds an entry to blame.
            passes = max(self.limits.needed, 2 * self.limits.rtol * math.sqrt(group.size))
            close = (look.verdicts != KINK) & (look.off <= passes)
            self.verdicts[:, group] = np.where(close, RIGHT, INCONCLUSIVE)[:, None]
            if look.verdict != RIGHT:
                rank = look.verdict, group.size, -np.nan_to_num(look.off).max(), group[0]
                heapq.heappush(self._waiting[block], (*rank, group))
        self.progress.reach(
            int(((self.verdicts != INCONCLUSIVE) | self.measured).all(axis=0).sum())
        )
        return look.verdict

    def look(self, group: Array, claimed: Array | None = None) -> Measurement:
        """Moves a group along one direction."""
        claimed = (self.claim.claimed if claimed is None else claimed)[:, group]
        sizes = self.limits.sizes[group]
        if group.size == 1:
            sizes = np.where(self.claim.x[group], abs(self.claim.x[group]), sizes)
        first = self._measure(group, claimed, sizes)
        if first.verdict not in (INCONCLUSIVE, ILL_CONDITIONED) or 0.1 < sizes.min() < 10:
            return first
        # f may change on the scale of 1, as exp does at 1e-20.
        second = self._measure(group, claimed, np.ones(group.size))
        closer = np.nan_to_num(first.off, nan=math.inf).max() > second.off.max()
        return second if closer or second.verdict not in (INCONCLUSIVE, ILL_CONDITIONED) else first

    def _measure(self, group: Array, claimed: Array, sizes: Array) -> Measurement:
        sizes = np.maximum(sizes, 1e-290)  # where floats still have all their digits
        direction = sizes * self.weights[group] if group.size > 1 else sizes
        unit = abs(direction).min()  # slopes are per step of the entry that moves least

        def weigh(slopes: Slopes) -> Measurement:
            return self._weigh(group, claimed, direction / unit, Slopes(*np.divide(slopes, unit)))

        def enough(slopes: Slopes) -> bool:
            return self._is_plain(weigh(slopes), group.size)

        return weigh(self.differencer.slopes(group, direction, enough))

    def _is_plain(self, look: Measurement, size: int) -> bool:
        """Whether more runs of the function would add nothing."""
        (values, errors), needed = look.slopes, self.limits.needed
        if look.verdict == KINK:  # or only a step that is long enough to cross one
            return bool(errors[:2].max() <= 1e-3 * abs(values[0] - values[1]).max())
        if look.verdict == WRONG and look.off.max() > needed:
            sharp = needed if size == 1 else needed**0.5  # one entry's slope will be shown
            return bool((errors[2] <= sharp * abs(values[:2]).max(axis=0)).all())
        return bool(look.off.max() <= max(needed / 1000, 1000 * self.limits.epsilon))

    def _weigh(self, group: Array, claimed: Array, direction: Array, slopes: Slopes) -> Measurement:
        """The verdict on each output, from its slopes along a direction."""
        (left, right, across), (left_error, right_error, error) = values, errors = slopes
        limits, expected = self.limits, claimed @ direction
        scale = limits.scale[:, group].max(axis=1)
        gaps = np.where(values == expected, 0, abs(values - expected))
        # At the edge of a domain, one side is all there is. Elsewhere the other must be in sight.
        in_sight = (np.isnan(values) | (errors <= 1e3 * limits.needed * scale))[:2].all(axis=0)
        bound = np.where(in_sight, np.fmin.reduce(gaps + errors), math.inf)
        off = np.where(bound == 0, 0, bound / scale)
        least = np.nan_to_num(np.fmin(abs(left), abs(right)), posinf=0) + 1e-3 * scale
        kink = abs(left - right) > 4 * (left_error + right_error) + limits.corner * least
        # How far the claim is from both sides, beyond all that can be excused.
        slack = limits.same * np.nan_to_num(abs(claimed * direction).min(axis=1), posinf=0)
        slack += limits.rtol * limits.largest[:, group].max(axis=1)
        apart = np.fmin(*(gaps - 4 * errors)[:2]) - slack
        if group.size > 1:  # it costs only time to suspect a group, so less evidence will do
            apart = np.fmax(apart, gaps[2] - 2 * error - slack)
        apart[np.isnan(expected) & np.isfinite(np.fmin(left_error, right_error))] = 1e308
        if ((apart > 0) & ~kink).any():
            apart -= np.hypot.reduce(limits.rounding[:, group] * direction, axis=1, initial=0)
        overflowed = (apart == -math.inf) & ~np.isfinite(expected) & np.isfinite(across + error)
        verdicts = np.select(
            [kink, apart > 0, off <= limits.needed, overflowed],
            [KINK, WRONG, RIGHT, ILL_CONDITIONED],
            INCONCLUSIVE,
        )
        return Measurement(verdicts, slopes, off)

    def _look_closely(self, block: Block, group: Array) -> Measurement:
        """One entry. Whatever a quick look in floats holds against it must stand a careful one."""
        look = self.look(group)
        claimed, entry = self.claim.claimed[:, group], int(group[0])
        doubted = sorted(np.flatnonzero(look.verdicts != RIGHT), key=look.verdicts.item)
        for count, output in enumerate(map(int, doubted[:_ENOUGH])):
            verdict = look.verdicts[output]
            if verdict in (WRONG, KINK) and self._found(block)[verdict] + count >= 3:
                continue  # the quick look has been borne out often enough
            table = np.array(look.slopes)
            table[:, :, [output]] = self.differencer.careful_slopes(entry, output)
            careful = self._weigh(group, claimed, np.ones(1), Slopes(*table))
            quick, quick_errors = np.array(look.slopes)[:, :, output]
            sides, errors = table[:, :2, output]
            # Too rough to judge by, it may still side with the quick look against the claim.
            seconded = abs(sides - quick[2]).max() < abs(claimed[output, 0] - quick[2]) / 4
            seconded &= np.isfinite(errors).all()
            if careful.verdicts[output] == INCONCLUSIVE and (seconded or verdict == INCONCLUSIVE):
                continue
            # Slopes that depend on the length of the step show a kink that is close by, not here.
            differ = abs(sides - quick[:2]) > 4 * (errors + quick_errors[:2])
            jumps = verdict == KINK or quick_errors[:2].max() > self.limits.scale[output, entry]
            if careful.verdicts[output] == KINK and (differ & ~(jumps & np.isinf(sides))).any():
                careful.verdicts[output] = INCONCLUSIVE
            look.verdicts[output], look.off[output] = careful.verdicts[output], careful.off[output]
            look = look._replace(slopes=careful.slopes)
        return look
