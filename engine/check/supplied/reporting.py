"""The report on a search: its message, and a row for each entry."""

import bisect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..point.report import AGREES, VERDICTS, Report, Row, figure
from .arguments import COARSE, Part
from .patterns import Patterns, listed
from .picture import picture
from .search import KINK, RIGHT, SPOILT, UNSURE, WRONG, Search

_SMALL = 128  # an array up to this size is searched to the end, unless a pattern settles it


class Rows(Sequence[Row]):
    """Made on demand, as there may be a million."""

    def __init__(self, search: Search) -> None:
        self._parts, self._result = list(search.claim.parts.values()), search.claim.shape
        self._x, self._claimed = search.claim.x, search.claim.claimed
        self._verdicts, self._measured = search.verdicts, search.measured
        self._sides, self._errors = search.sides, search.errors

    def __len__(self) -> int:
        return self._claimed.size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        at = output, entry = divmod(range(len(self))[index], self._x.size)
        part = self._parts[bisect.bisect(self._parts, entry, key=lambda part: part.start) - 1]
        name = part.name_of(entry)
        if len(self._claimed) > 1:
            name = f"d{Part('f', self._result, 0).name_of(output)}/d{name}"
        gradient, verdict = float(self._claimed[at]), self._verdicts[at]
        *found, slope = map(_known, self._sides[:, output, entry], self._errors[:, output, entry])
        confirmed = [gradient if verdict == RIGHT else None] * 2  # by its group
        left, right = found if self._measured[at] else confirmed
        row = Row(name, float(self._x[entry]), gradient, left, right, VERDICTS[verdict])
        return row._replace(message=_sentence(row, slope))


def _known(slope: float, error: float) -> float:
    """Without the digits that were not measured."""
    if not 0 < error < math.inf:
        return float(slope)
    return round(float(slope), -math.floor(math.log10(error)))


def _sentence(row: Row, slope: float) -> str:
    verdict = VERDICTS.index(row.verdict)
    if verdict == RIGHT:
        return f"{AGREES}."
    if verdict == KINK:
        return f"f has a kink or a jump here: {row.sides_differ()}"
    start = f"The gradient for {row.name} is {figure(row.gradient)}"
    if verdict == WRONG:
        return f"{start}, but the slope is {figure(slope, 8)}."
    if verdict == SPOILT:
        return f"{start}, as floats overflow or underflow. The slope is {figure(slope, 8)}."
    if row.left is None or math.isnan(slope):
        return f"The slope in {row.name} cannot be measured finely enough here."
    return f"{start} and the slope about {figure(slope, 8)}, but rounding may explain that."


def report_of(search: Search) -> Report:
    claim, rows = search.claim, Rows(search)
    parts = [part for part in claim.parts.values() if part.entries.size]
    worst = {part: int(search.verdicts[:, part.entries].min()) for part in parts}
    verdict = min(worst.values())
    faulty = [part for part in parts if worst[part] == WRONG]
    alike: dict[str, list[Part]] = {}
    for part in faulty:
        alike.setdefault(_mistake(search, part, rows), []).append(part)
    sentences = []
    for words, some in list(alike.items())[:4]:
        example = rows[_wrong_rows(search, some[0])[0]].message
        example = example.replace("The gradient for", "For").replace(" is ", " it is ", 1)
        sentences.append(f"The gradient for {listed([p.name for p in some])} {words}. {example}")
    if rest := [part.name for some in list(alike.values())[4:] for part in some]:
        sentences.append(f"It is wrong for {listed(rest)} too.")
    # What was measured comes first, and of that the worst.
    order = np.argsort((search.verdicts + 5 * ~search.measured).ravel(), kind="stable")
    first = int(np.argmin((2 * search.verdicts + ~search.measured).ravel()))
    telling = [int(i) for i in order[:20] if verdict == RIGHT or search.verdicts.flat[i] != RIGHT]
    shown = list(dict.fromkeys([first, *telling]))
    if verdict not in (WRONG, RIGHT):
        sentences.append(rows[first].message)

    good = [part for part in parts if worst[part] == RIGHT]
    off = max((search.off[:, part.entries].max() for part in good), default=None)
    digits = None if off is None else int(-math.log10(max(off, search.limits.epsilon)))
    resolution = 10.0 ** (1 - (digits or 0))
    if verdict == RIGHT:
        sentences.append(f"{AGREES}, to {digits} digits.")
        unseen = (claim.claimed != 0) & (abs(claim.claimed) < resolution * search.limits.scale)
        if unseen.any() and not unseen.all():  # all are, at a minimum
            name = rows[int(unseen.argmax())].name
            sentences.append(f"Those digits do not reach its smallest entries, such as {name}.")
    elif good:
        names = listed([part.name for part in good])
        sentences.append(f"The gradient is right for {names}, to {digits} digits.")
    ways = ["high precision" if precise else "floats" for precise in sorted(search.references)]
    reference = " and ".join(ways)
    kind = {gap: name for name, gap in COARSE.items()}.get(search.limits.epsilon)
    weighted = claim.upstream is not None and claim.y.size > 1
    sentences.append(
        f"The slopes were measured in {reference}"
        + ", for a random upstream gradient" * weighted
        + (f", and the code is judged as {kind}." if kind else ".")
    )
    grids = {
        part.name: search.verdicts[:, part.entries].reshape(claim.shape + part.shape)
        for part in parts
    }
    return Report(
        VERDICTS[verdict],
        " ".join(sentences),
        float(claim.outputs(claim.y)[0]) if len(claim.claimed) == 1 else math.nan,
        rows,
        digits=digits,
        reference=reference,
        picture=picture(grids) if verdict != RIGHT and len(rows) > len(parts) else "",
        shown=shown if len(rows) > 8 else None,
    )


def _wrong_rows(search: Search, part: Part) -> list[int]:
    outputs, entries = np.nonzero(search.verdicts[:, part.entries] == WRONG)
    return list(outputs * search.claim.x.size + part.entries[entries])


def _mistake(search: Search, part: Part, rows: Rows) -> str:
    """To follow "The gradient for W"."""
    words = Patterns(search, part).words()
    if part.entries.size <= _SMALL and (search.verdicts[:, part.entries] == UNSURE).any():
        search.halve(part, _SMALL)
        words = Patterns(search, part).words()
    verdicts, found = search.verdicts[:, part.entries], _wrong_rows(search, part)
    if words or verdicts.size == 1:
        return words or "is wrong"
    if not search.claim.claimed[:, part.entries].any():
        return "is 0 everywhere"
    if len(found) == verdicts.size:
        return f"is wrong in all {verdicts.size} entries"
    names = [rows[index].name for index in found[:6]] + [""] * (len(found) - 6)
    at_least = "at least " * bool((verdicts == UNSURE).any())
    return f"is wrong in {at_least}{len(found)} of its {verdicts.size} entries: {listed(names)}"
