"""An array in a Graphviz label: its numbers if it is small, and a heat map if it is large."""

import math

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine.graph.names import counted

from ..arrays.blackboard import shape_text
from ..style import number, sign_role, spread_text
from . import dot_labels as dot
from .folding import MOST_NUMBERS

Numbers = NDArray[np.float64]

BLANK = "____"
_FEW_NUMBERS = 6  # which are written out even among heat maps
_CELL_HEIGHT = 14  # points
_MOST_SQUARES = 16  # along each side of a heat map
_SQUARE = 5  # points
_SHADES = 6


def captioned_grid(
    numbers: Numbers,
    shown: Numbers | None,
    colours: dict[str, str],
    digits: int,
    are_gradients: bool,
    largest_array: int,
) -> dot.Table:
    """`numbers` decide the size, whichever are `shown`. With none there are blanks."""
    shape = counted(numbers.size, "value") if numbers.ndim == 1 else shape_text(numbers.shape)
    caption = dot.in_place("grad" if are_gradients else shape, 10, colours["muted"])
    if largest_array <= MOST_NUMBERS or numbers.size <= _FEW_NUMBERS:
        return dot.table([[caption], [number_grid(numbers, shown, colours, digits, are_gradients)]])
    final, ends = (
        dot.in_place(BLANK if x is None else spread_text(x.ravel().tolist(), digits), 11)
        for x in (numbers, shown)
    )
    squares = _heat_map(np.zeros(numbers.shape) if shown is None else shown, colours)
    return dot.table([[caption], [squares], [dot.Fixed(ends, max(70, dot.width_of(final)))]])


def as_rows(numbers: Numbers) -> Numbers:
    """A vector is a column, and the matrices in a stack go one below another."""
    return numbers.reshape(-1, numbers.shape[-1] if numbers.ndim > 1 else 1)


def number_grid(
    numbers: Numbers, shown: Numbers | None, colours: dict[str, str], digits: int, signed: bool
) -> dot.Table:
    def cell(x: float) -> str:
        colour = colours[sign_role(x)] if signed else ""
        return dot.in_place(number(x, digits, signed), 11, colour)

    rows = [list(map(cell, row)) for row in as_rows(numbers).tolist()]
    blank = dot.in_place(BLANK, 11, colours["muted"])
    widths = [max(map(dot.width_of, [blank, *column])) + 6 for column in zip(*rows, strict=True)]
    if shown is None:
        rows = [[blank] * len(widths)] * len(rows)
    elif shown is not numbers:
        rows = [list(map(cell, row)) for row in as_rows(shown).tolist()]
    cells = [
        [dot.Fixed(words, width, _CELL_HEIGHT) for words, width in zip(row, widths, strict=True)]
        for row in rows
    ]
    return dot.grid(cells, colours["paper"])


def _heat_map(numbers: Numbers, colours: dict[str, str]) -> dot.Table:
    """A square for each entry, or for the largest of a block. Colour is sign, and shade is size."""
    rows = as_rows(numbers) if numbers.ndim > 1 else numbers[np.newaxis]
    for axis, length in enumerate(rows.shape):
        starts = np.linspace(0, length, min(length, _MOST_SQUARES), endpoint=False).astype(int)
        high, low = (f.reduceat(rows, starts, axis) for f in (np.maximum, np.minimum))
        rows = np.where(high >= -low, high, low)
    largest = np.abs(rows[np.isfinite(rows)]).max(initial=0) or 1.0

    def fill(x: float) -> str:
        if x == 0:
            return ""
        if not math.isfinite(x):
            return colours["mark"]
        shade = math.ceil(_SHADES * abs(x) / largest) / _SHADES
        return f"{colours[sign_role(x)]}{round(255 * shade):02x}"

    side = _SQUARE * (2 if max(rows.shape) <= _MOST_SQUARES // 2 else 1)
    cells = [[dot.Fixed("", side - 2, side, fill(x)) for x in row] for row in rows.tolist()]
    return dot.grid(cells, colours["paper"])
