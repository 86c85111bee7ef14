"""Describing a difference. A pattern is fitted to a few entries, and said if it holds for all."""

import math
from collections.abc import Iterator

import numpy as np

from ..point.differences import Slope
from ..point.report import figure
from .arguments import Array, Block
from .search import INCONCLUSIVE, RIGHT, WRONG, Search

_MOST_NAMED = 5


def listed(names: list[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


class Patterns:
    """For one argument with wrong entries."""

    def __init__(self, search: Search, block: Block) -> None:
        self.search, self.claim = search, search.claim
        self.block, self.entries = block, block.entries
        self.claimed, self.x = self.claim.claimed[:, block.entries], self.claim.x[block.entries]
        self.wrong = search.verdicts[:, block.entries] == WRONG
        self.slopes, self.errors = (x[2][:, block.entries] for x in (search.sides, search.errors))
        # The share of the difference that is in doubt, which limits the digits of any pattern.
        difference = abs(self.claimed - self.slopes)[self.wrong]
        self.doubt = np.nan_to_num(self.errors[self.wrong].sum() / difference.sum(), posinf=0)

    def words(self) -> str:
        """To follow "The gradient for W". Empty if there is no pattern."""
        if self.wrong.sum() == 1 < self.claimed.size:
            return ""
        if words := self._repair(np.ones(self.x.size, bool)):
            return words
        place, inside = self._place()
        if not place:
            return ""
        words = self._repair(inside) if self.claimed[:, inside].any() else "is 0"
        return f"is wrong only {place}" + f", where it {words}" * bool(words)

    def _repair(self, inside: Array) -> str:
        for words, mended in self._repairs():
            if self._mends(np.where(inside, mended, self.claimed)):
                return words
        return ""

    def _repairs(self) -> Iterator[tuple[str, Array]]:
        claimed, name, slopes = self.claimed, self.block.name, self.slopes[self.wrong]
        if not claimed.any():
            return
        if self.doubt < 1e-3:
            yield "should be 0", 0 * claimed
        surest = np.argmax(abs(slopes))
        if 0 < abs(ratio := claimed[self.wrong][surest] / slopes[surest]) < math.inf:
            yield self._times(ratio), claimed / ratio
        whole = claimed.reshape(self.claim.shape + self.block.shape)
        if whole.ndim > 1:
            yield "is transposed", whole.reshape(whole.shape[::-1]).T.reshape(claimed.shape)
            if len(set(whole.shape[-2:])) == 1:
                yield "is transposed", whole.swapaxes(-1, -2).reshape(claimed.shape)
        missing = slopes - claimed[self.wrong]
        terms = {f" * {name}": self.x, f" * sign({name})": np.sign(self.x), "": 1 + 0 * self.x}
        for words, term in terms.items() if claimed.size > 1 else ():
            known = np.broadcast_to(term, claimed.shape)[self.wrong]
            times = missing @ known / (known @ known)
            known_digits = figure(Slope(-times, 10 * self.doubt * abs(times)).rounded(), 5)
            yield f"differs from the slope by {known_digits}{words}", claimed + times * term

    def _times(self, ratio: float) -> str:
        doubt = 4 * self.doubt * abs(ratio - 1)
        same = max(self.search.limits.same, min(doubt, 0.01))
        if math.isclose(ratio, -1, rel_tol=same):
            return "has the wrong sign"
        size = max(abs(ratio), 1 / abs(ratio))
        digits = 4 + max(0, -math.floor(math.log10(min(size - 1 or 1, 1))) - 2)
        words = f"is {figure(Slope(ratio, doubt * abs(ratio)).rounded(), digits)} times the slope"
        count = round(size) if size < 1e9 else 0
        if ratio < 0 or count < 2 or not math.isclose(size, count, rel_tol=same):
            return words
        return f"is too {'large' if ratio > 1 else 'small'} by a factor of {count}"

    def _mends(self, mended: Array) -> bool:
        """If so, the slopes of all the entries are known, and their verdicts are filled in."""
        search, entries = self.search, self.entries
        share = min(10 * search.limits.needed, 0.01)  # of the difference, that may stay unexplained
        slack = share * (abs(self.claimed - mended) + 1e-3 * abs(mended))
        slack += search.limits.same * abs(mended) + search.limits.rounding[:, entries]
        slack += np.where(self.wrong, self.errors, 0)
        if not (abs(mended - self.slopes) <= slack)[self.wrong].all():
            return False
        verdicts = search.verdicts[:, entries]
        differs = abs(mended - self.claimed) > slack
        if (differs & (verdicts == RIGHT) & search.measured[:, entries]).any():
            return False
        unknown = (verdicts == INCONCLUSIVE) & ~search.measured[:, entries]
        unseen = ((verdicts >= INCONCLUSIVE) & ~search.measured[:, entries]).any(axis=0)
        if unseen.any():
            whole = self.claim.claimed.copy()
            whole[:, entries] = mended
            look = search.look(entries[unseen], whole)
            size = np.linalg.norm(slack[:, unseen], axis=1) / search.limits.scale[:, entries[0]]
            if not (look.off <= np.maximum(search.limits.needed, 10 * size)).all():
                return False
        search.verdicts[:, entries] = np.where(unknown, np.where(differs, WRONG, RIGHT), verdicts)
        search.sides[:, :, entries] = np.where(unknown, mended, search.sides[:, :, entries])
        search.errors[:, :, entries] += np.where(
            unknown, self.doubt * abs(self.claimed - mended), 0
        )
        search.measured[:, entries] |= unknown
        return True

    def _place(self) -> tuple[str, Array]:
        """Where the wrong entries lie, if all the others are right."""
        name, shape, wrong = self.block.name, self.block.shape, self.wrong.any(axis=0)
        index = np.indices(shape).reshape(len(shape), self.x.size)
        signs = {"0": self.x == 0, "negative": self.x < 0, "positive": self.x > 0}
        places = {f"where {name} is {sign}": inside for sign, inside in signs.items()}
        places |= {"on the diagonal": index[0] == index[1]} if len(shape) == 2 else {}
        for words, inside in places.items():
            likely = inside.mean() ** wrong.sum() < 0.02 or (inside == wrong).all()  # not by chance
            if inside[wrong].all() and likely and not inside.all() and self._clear(~inside):
                return words, inside
        for axis in (0, -1) if len(shape) > 1 else ():
            found = self._lines(index[axis], wrong)
            if found and len(found) <= shape[axis] / 2 and wrong.sum() > len(found):
                kind = ("row" if axis == 0 else "column") + "s" * (len(found) > 1)
                return f"in {kind} {listed(list(map(str, found)))}", np.isin(index[axis], found)
        return "", wrong

    def _lines(self, line_of: Array, wrong: Array) -> list[int]:
        """The rows, or the columns, that have wrong entries: none if there are many."""
        found = np.unique(line_of[wrong]).tolist()
        groups = [np.setdiff1d(line_of, found)]
        while groups and len(found) <= 2 * _MOST_NAMED:
            lines = groups.pop()
            if lines.size and not self._clear(np.isin(line_of, lines)):
                found += lines.tolist() * (lines.size == 1)
                groups += np.array_split(lines, 2)[::-1] * (lines.size > 1)
        return [] if groups else sorted(found)

    def _clear(self, among: Array) -> bool:
        """Whether none of these entries is wrong."""
        search, group = self.search, self.entries[among]
        unknown = group[(search.verdicts[:, group] == INCONCLUSIVE).any(axis=0)]
        if unknown.size and search.look(unknown).verdict != RIGHT:
            return False
        search.verdicts[:, unknown] = RIGHT
        return True
