"""The report on a search: its message, and a row for each entry."""

import bisect
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..point.differences import Slope
from ..point.report import AGREES, VERDICTS, Report, Row, figure
from .arguments import COARSE, Block
from .patterns import Patterns, listed
from .picture import picture
from .search import ILL_CONDITIONED, INCONCLUSIVE, KINK, RIGHT, WRONG, Search

_SMALL = 128  # an array up to this size is searched to the end, unless a pattern settles it


class Rows(Sequence[Row]):
    """Made on demand, as there may be a million."""

    def __init__(self, search: Search) -> None:
        self._blocks, self._result = list(search.claim.blocks.values()), search.claim.shape
        self._x, self._claimed = search.claim.x, search.claim.claimed
        self._verdicts, self._measured = search.verdicts, search.measured
        self._sides, self._errors = search.sides, search.errors

    def __len__(self) -> int:
        return self._claimed.size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        at = output, entry = divmod(range(len(self))[index], self._x.size)
        block = self._blocks[bisect.bisect(self._blocks, entry, key=lambda block: block.start) - 1]
        name = block.name_of(entry)
        if len(self._claimed) > 1:
            name = f"d{Block('f', self._result, 0).name_of(output)}/d{name}"
        gradient, verdict = float(self._claimed[at]), self._verdicts[at]
        *found, slope = (
            Slope(float(value), 4 * float(error)).rounded()
            for value, error in zip(self._sides[:, *at], self._errors[:, *at], strict=True)
        )
        confirmed = [gradient if verdict == RIGHT else None] * 2  # by its group
        left, right = found if self._measured[at] else confirmed
        row = Row(name, float(self._x[entry]), gradient, left, right, VERDICTS[verdict])
        steepest = abs(self._sides[2, *at]) + 4 * self._errors[2, *at]
        return row._replace(message=_sentence(row, slope, float(steepest)))


def _sentence(row: Row, slope: float, steepest: float) -> str:
    verdict = VERDICTS.index(row.verdict)
    if verdict == RIGHT:
        return f"{AGREES}."
    if verdict == KINK:
        return f"f has a kink or a jump here: {row.sides_differ()}"
    start = f"The gradient for {row.name} is {figure(row.gradient)}"
    is_unseen = slope == 0 and steepest > 1e-3 * abs(row.gradient)  # lost in rounding, and not 0
    if verdict == WRONG and is_unseen:
        return f"{start}, but the size of the slope is at most about {figure(steepest, 2)}."
    if verdict == WRONG:
        digits = _digits_alike(row.gradient, slope)
        alike = f": they agree to {digits} digits" * (digits > 1)
        return f"{start}, but the slope is {figure(slope, 8)}{alike}."
    if verdict == ILL_CONDITIONED:
        return f"{start}, as floats overflow or underflow. The slope is {figure(slope, 8)}."
    if row.left is None or math.isnan(slope) or is_unseen:
        return f"The slope in {row.name} cannot be measured finely enough here."
    return f"{start} and the slope about {figure(slope, 8)}, but rounding leaves that in doubt."


def _digits_alike(gradient: float, slope: float) -> int:
    off = abs(gradient - slope) / abs(slope) if slope else math.inf
    return int(-math.log10(off)) if 0 < off < 1 else 0


def report_of(search: Search) -> Report:
    claim, rows = search.claim, Rows(search)
    blocks = [block for block in claim.blocks.values() if block.entries.size]
    worst = {block: int(search.verdicts[:, block.entries].min()) for block in blocks}
    verdict = min(worst.values())
    sentences = _faults(search, [block for block in blocks if worst[block] == WRONG], rows)
    # What was measured comes first, and of that the worst.
    order = np.argsort((search.verdicts + 5 * ~search.measured).ravel(), kind="stable")
    first = int(np.argmin((2 * search.verdicts + ~search.measured).ravel()))
    telling = [int(i) for i in order[:20] if verdict == RIGHT or search.verdicts.flat[i] != RIGHT]
    shown = list(dict.fromkeys([first, *telling]))
    if verdict not in (WRONG, RIGHT):
        sentences.append(rows[first].message)
    if verdict == INCONCLUSIVE and search.off.max() < 0.01:
        sentences.append("To settle for fewer digits, give rtol=.")

    good = [block for block in blocks if worst[block] == RIGHT]
    off = max((search.off[:, block.entries].max() for block in good), default=None)
    digits = None if off is None else int(-math.log10(max(off, search.limits.epsilon)))
    if verdict == RIGHT:
        sentences.append(f"{AGREES}, to {digits} digits.")
        resolution = 10.0 ** (1 - (digits or 0)) * search.limits.scale
        unseen = (claim.claimed != 0) & (abs(claim.claimed) < resolution)
        if unseen.any() and not unseen.all():  # all are, at a minimum
            name = rows[int(unseen.argmax())].name
            sentences.append(f"Those digits do not reach its smallest entries, such as {name}.")
    elif good:
        names = listed([block.name for block in good])
        sentences.append(f"The gradient is right for {names}, to {digits} digits.")
    grids = {
        block.name: search.verdicts[:, block.entries].reshape(claim.shape + block.shape)
        for block in blocks
    }
    value = claim.y if claim.y.size == 1 else claim.outputs(claim.y)
    return Report(
        VERDICTS[verdict],
        " ".join([*sentences, *_conditions(search)]),
        float(value[0]) if value.size == 1 else math.nan,
        rows,
        digits=digits,
        reference="floats",
        picture=picture(grids) if verdict != RIGHT and len(rows) > len(blocks) else "",
        shown=shown if len(rows) > 8 else None,
    )


def _conditions(search: Search) -> Iterator[str]:
    """Under which the verdict holds."""
    if search.limits.rtol:
        yield f"It was judged with rtol={search.limits.rtol:g}."
    if unchecked := list(search.claim.unchecked()):
        yield f"Not checked, for want of a gradient: {listed(unchecked)}."
    if weights := [name for name, _ in getattr(search.claim.f, "named_parameters", tuple)()]:
        yield f"Not checked, as only arguments are: the Module's {listed(weights)}."
    if (upstream := search.claim.upstream) is not None and upstream.tolist() != [1]:
        yield f"The upstream gradient was {'random' if upstream.size > 1 else figure(upstream[0])}."
    if kind := {gap: name for name, gap in COARSE.items()}.get(search.limits.epsilon):
        yield f"The code is judged as {kind}."


def _faults(search: Search, faulty: Sequence[Block], rows: Rows) -> list[str]:
    """Arguments that are wrong in the same way share a sentence and an example."""
    if not faulty:
        return []
    alike: dict[str, list[Block]] = {}
    for block in faulty:
        alike.setdefault(_mistake(search, block, rows), []).append(block)
    sentences, misses = [], abs(search.claim.claimed - search.sides[2])
    for words, some in list(alike.items())[:4]:
        found = _wrong_rows(search, some[0])
        sizes = np.nan_to_num(misses.flat[found])
        example = rows[found[np.argmax(sizes >= sizes.max() / 100)]].message  # a telling one
        example = example.replace("The gradient for", "For").replace(" is ", " it is ", 1)
        sentences.append(f"The gradient for {listed([b.name for b in some])} {words}. {example}")
    if rest := [block.name for some in list(alike.values())[4:] for block in some]:
        sentences.append(f"It is wrong for {listed(rest)} too.")
    wrong = search.verdicts == WRONG
    of_own, of_largest = misses / abs(search.sides[2]), misses / search.limits.largest
    is_near = np.median(of_own[wrong]) < 0.01 and of_largest[wrong].max() < 0.01
    if is_near and not search.limits.rtol:
        sentences.append("If it is approximate by design, say how far with rtol=.")
    return sentences


def _wrong_rows(search: Search, block: Block) -> list[int]:
    outputs, entries = np.nonzero(search.verdicts[:, block.entries] == WRONG)
    return list(outputs * search.claim.x.size + block.entries[entries])


def _mistake(search: Search, block: Block, rows: Rows) -> str:
    """To follow "The gradient for W"."""
    words = Patterns(search, block).words()
    if block.entries.size <= _SMALL and (search.verdicts[:, block.entries] == INCONCLUSIVE).any():
        search.halve(block, _SMALL)
        words = Patterns(search, block).words()
    verdicts, found = search.verdicts[:, block.entries], _wrong_rows(search, block)
    if words or verdicts.size == 1:
        return words or "is wrong"
    if not search.claim.claimed[:, block.entries].any():
        return "is 0 everywhere"
    if len(found) == verdicts.size:
        return f"is wrong in {'both' if len(found) == 2 else f'all {len(found)}'} entries"
    names = [rows[index].name for index in found[:6]] + [""] * (len(found) - 6)
    sizes = abs(search.claim.claimed / search.limits.scale)[:, block.entries][verdicts != WRONG]
    rough = search.off[:, block.entries][verdicts != WRONG].max() > 1e-6
    rough |= ((sizes > 0) & (sizes < 1e-6)).any()  # the digits confirmed do not reach them
    at_least = "at least " * bool(rough or (verdicts == INCONCLUSIVE).any())
    return f"is wrong in {at_least}{len(found)} of its {verdicts.size} entries: {listed(names)}"
