"""Finding the entries at fault: many are moved at once, and a group that fails is halved."""

import heapq
import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from ...plumbing.progress import Progress
from .arguments import Array, Part
from .claim import Claim, scattered
from .in_floats import InFloats, Slopes
from .in_high_precision import InHighPrecision
from .tolerances import Tolerances

WRONG, KINK, SPOILT, UNSURE, RIGHT = range(5)  # the report's verdicts, worst first

_FEW = 24  # up to this many entries in all are each measured alone
_ENOUGH = 6  # faults in one argument, to see a pattern
_LOOKS = 240  # at one argument, after which what is left of it stays unmeasured
_OPS = 50_000  # after this many, high precision is kept for what floats cannot tell


class Look(NamedTuple):
    """What one measurement found, for each output."""

    verdicts: Array
    slopes: Slopes
    off: Array  # how far the claim may be from the truth, as a share of its scale
    precise: bool = False

    @property
    def verdict(self) -> int:
        return int(self.verdicts.min())


class Search:
    """Fills in `verdicts`, and the slopes in `sides`, for each entry of the gradient."""

    def __init__(self, claim: Claim, progress: Progress) -> None:
        self.claim, self.progress = claim, progress
        self.floats = InFloats(claim)
        self.precise = InHighPrecision.attempt(claim)
        if self.precise:  # what floats lose of the result shows how large its terms were
            lost = claim.outputs((self.precise.y - self.floats.y).astype(float))
            self.floats.size = np.maximum(self.floats.size, abs(lost) / self.floats.epsilon)
        self.limits = Tolerances(claim, self.floats)
        self.weights = scattered(claim.x.size, 3)
        shape = claim.claimed.shape
        self.verdicts, self.off = np.full(shape, UNSURE), np.zeros(shape)
        self.sides, self.measured = np.full((3, *shape), math.nan), np.zeros(shape, bool)
        self.errors = np.zeros_like(self.sides)
        self.references: set[bool] = set()
        self._alone: dict[Part, list[int]] = defaultdict(list)
        self._waiting: dict[Part, list[Any]] = defaultdict(list)

    def run(self) -> None:
        cost = self.claim.x.size * (self.precise.cost if self.precise else 0)
        alone = self.claim.x.size <= _FEW and cost <= _OPS / 10
        for part in self.claim.parts.values():
            finite = np.isfinite(self.claim.claimed[:, part.entries]).all(axis=0)
            odd = part.entries if alone else part.entries[~finite][:_ENOUGH]
            for group in [*odd[:, None], *([] if alone else [part.entries[finite]])]:
                self._examine(part, group)
        for part in self.claim.parts.values():
            self.halve(part, _ENOUGH if part.entries.size > _FEW else _FEW)

    def halve(self, part: Part, enough: int) -> None:
        """Always the most telling group next: a wrong one, a small one, one that is far off."""
        waiting, looks, false_leads = self._waiting[part], 0, 0
        while (
            waiting and looks < _LOOKS + 2 * enough and (found := self._found(part))[WRONG] < enough
        ):
            verdict, *_, group = heapq.heappop(waiting)
            passed = (self.verdicts[:, group] == RIGHT).all()
            if found[verdict] >= enough or (passed and false_leads >= 2):
                continue
            first: Any = np.arange(group.size) < group.size // 2
            if verdict == KINK and not looks and 0 < self.limits.jumps(group).mean() < 1:
                first = self.limits.jumps(group)
            looks += 8 if verdict == UNSURE else 2
            halves = [self._examine(part, half) for half in (group[first], group[~first])]
            false_leads += halves == [RIGHT, RIGHT]
        for *_, group in waiting if self._found(part)[WRONG] else ():
            self.verdicts[:, group] = UNSURE

    def _found(self, part: Part) -> Array:
        """How many of its entries, measured alone, have each verdict."""
        return np.bincount(self._alone[part], minlength=RIGHT + 1)

    def _examine(self, part: Part, group: Array) -> int:
        """Records what one measurement shows, and puts a group that fails in line to be halved."""
        if not group.size:
            return RIGHT
        look = self.look(group) if group.size > 1 else self._look_closely(part, group)
        self.references.add(look.precise)
        self.off[:, group] = look.off[:, None]
        if group.size == 1:
            self._alone[part].append(look.verdict)
            self.verdicts[:, group] = look.verdicts[:, None]
            values, errors = look.slopes
            # At a minimum, all that the two sides show is the length of the step.
            least = 1e-25 * self.limits.scale[:, group[0]]
            level = (values[0] * values[1] < 0) & (abs(values) < least)
            self.sides[:, :, group] = np.where(level, 0, values)[:, :, None]
            self.errors[:, :, group] = errors[:, :, None]
            known: Any = (errors[:2] < math.inf) | np.isnan(values[:2])
            self.measured[:, group] = known.all(axis=0, keepdims=True).T
        else:
            # A group that is off by very little passes, unless halving finds an entry to blame.
            close = (look.verdicts != KINK) & (look.off <= self.limits.needed)
            self.verdicts[:, group] = np.where(close, RIGHT, UNSURE)[:, None]
            if look.verdict != RIGHT:
                rank = look.verdict, group.size, -np.nan_to_num(look.off).max(), group[0]
                heapq.heappush(self._waiting[part], (*rank, group))
        self.progress.reach(int(((self.verdicts != UNSURE) | self.measured).all(axis=0).sum()))
        return look.verdict

    def look(self, group: Array, claimed: Array | None = None) -> Look:
        """Moves a group along one direction, in high precision if that is to be had cheaply."""
        claimed = (self.claim.claimed if claimed is None else claimed)[:, group]
        sizes = self.limits.sizes[group]
        if group.size == 1:
            sizes = np.where(self.claim.x[group], abs(self.claim.x[group]), sizes)

        spent = self.precise.precision.ops if self.precise else math.inf
        ways: list[tuple[Array, Any]] = [(sizes, None)]
        if not 0.1 < sizes.min() < 10:  # f may change on the scale of 1, as exp does at 1e-20
            ways.append((np.ones(group.size), None))
        if spent < 4 * _OPS:
            ways.insert(0 if spent < _OPS else len(ways), (sizes, self.precise))
        looks = []
        for way in ways:
            looks.append(self._measure(group, claimed, *way))
            if looks[-1].verdict not in (UNSURE, SPOILT):
                return looks[-1]
        return min(looks, key=lambda look: np.nan_to_num(look.off, nan=math.inf).max())

    def _measure(
        self, group: Array, claimed: Array, sizes: Array, precise: InHighPrecision | None
    ) -> Look:
        sizes = np.maximum(sizes, 1e-290)  # where floats still have all their digits
        direction = sizes * self.weights[group] if group.size > 1 else sizes
        unit = abs(direction).min()  # slopes are per step of the entry that moves least
        if precise:
            slopes = precise.slopes(group, direction, unit)
            return self._weigh(group, claimed, direction / unit, slopes)._replace(precise=True)

        def weigh(slopes: Slopes) -> Look:
            return self._weigh(group, claimed, direction / unit, Slopes(*np.divide(slopes, unit)))

        return weigh(
            self.floats.slopes(group, direction, lambda s: self._is_plain(weigh(s), group.size))
        )

    def _is_plain(self, look: Look, size: int) -> bool:
        """Whether more runs of the function would add nothing."""
        (values, errors), needed = look.slopes, self.limits.needed
        if look.verdict == KINK:  # or only a step that is long enough to cross one
            return bool(errors[:2].max() <= 1e-3 * abs(values[0] - values[1]).max())
        if look.verdict == WRONG and look.off.max() > needed:
            sharp = needed if size == 1 else needed**0.5  # one entry's slope will be shown
            return bool((errors[2] <= sharp * abs(values[:2]).max(axis=0)).all())
        return bool(look.off.max() <= max(needed / 1000, 1000 * self.limits.epsilon))

    def _weigh(self, group: Array, claimed: Array, direction: Array, slopes: Slopes) -> Look:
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
        apart = np.fmin(*(gaps - 4 * errors)[:2]) - slack
        if group.size > 1:  # it costs only time to suspect a group, so less evidence will do
            apart = np.fmax(apart, gaps[2] - 2 * error - slack)
        apart[np.isnan(expected) & np.isfinite(np.fmin(left_error, right_error))] = 1e308
        if ((apart > 0) & ~kink).any():
            apart -= np.hypot.reduce(limits.rounding[:, group] * direction, axis=1, initial=0)
        spoilt = (apart == -math.inf) & ~np.isfinite(expected) & np.isfinite(across + error)
        verdicts = np.select(
            [kink, apart > 0, off <= limits.needed, spoilt],
            [KINK, WRONG, RIGHT, SPOILT],
            UNSURE,
        )
        return Look(verdicts, slopes, off)

    def _look_closely(self, part: Part, group: Array) -> Look:
        """One entry. Whatever a quick look in floats holds against it must stand a careful one."""
        look = self.look(group)
        claimed, entry = self.claim.claimed[:, group], int(group[0])
        proved = look.precise & (look.verdicts == WRONG) & np.isfinite(claimed[:, 0])
        doubted = sorted(np.flatnonzero((look.verdicts != RIGHT) & ~proved), key=look.verdicts.item)
        for count, output in enumerate(map(int, doubted[:_ENOUGH])):
            verdict = look.verdicts[output]
            if verdict in (WRONG, KINK) and self._found(part)[verdict] + count >= 3:
                continue  # the quick look has been borne out often enough
            table = np.array(look.slopes)
            table[:, :, [output]] = self.floats.careful_slopes(entry, output)
            slopes = Slopes(*table)
            careful = self._weigh(group, claimed, np.ones(1), slopes)
            quick = look.slopes.values[2, output]  # a rougher look may still bear this one out
            seconded = abs(table[0, :2, output] - quick).max() < abs(claimed[output, 0] - quick) / 4
            seconded &= np.isfinite(table[1, :2, output]).all()
            if careful.verdicts[output] == UNSURE and (
                look.precise or seconded or verdict == UNSURE
            ):
                continue
            rough = look.slopes.errors[:2, output].max() > self.limits.scale[output, entry]
            if careful.verdicts[output] == KINK != verdict and not (rough or look.precise):
                careful.verdicts[output] = UNSURE  # it may be close by, but it is not here
            look.verdicts[output], look.off[output] = careful.verdicts[output], careful.off[output]
            look = look._replace(slopes=slopes, precise=False)
        return look
