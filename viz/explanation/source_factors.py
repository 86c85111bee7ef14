"""A traced path, told as the lines of the user's code that it runs through."""

import itertools
import math
from typing import NamedTuple

from chalkgrad.engine.graph.names import counted, shorten
from chalkgrad.engine.graph.traces import source_of

from ..maths.enough_digits import enough_digits
from ..style import number
from .paths import Path

_MOST_LINES = 12
_LONGEST_LINE = 120


class LineFactor(NamedTuple):
    factor: str  # what the path is multiplied by there
    place: str
    code: str


def factors_by_line(path: Path, digits: int) -> list[LineFactor]:
    """Nothing, if the path was not traced. The factors multiply to the path's value."""
    sources = [source_of(node) for node in path.nodes[1:]]
    if not any(sources):
        return []
    lines = [(s.place, s.text) if s else ("not traced", "") for s in sources]
    runs = itertools.groupby(zip(lines, path.factors, strict=True), key=lambda pair: pair[0])
    rows = [(math.prod(factor for _, factor in run), *line) for line, run in runs]
    if len(rows) > _MOST_LINES:
        middle = slice(_MOST_LINES - 4, -3)
        product = math.prod(row[0] for row in rows[middle])
        rows[middle] = [(product, counted(len(rows[middle]), "more line"), "")]
    digits = enough_digits(math.prod, [row[0] for row in rows], path.value, digits)
    return [
        LineFactor(f"× {number(factor, digits)}", shorten(place, 60), shorten(code, _LONGEST_LINE))
        for factor, place, code in rows
    ]
