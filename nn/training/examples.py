"""X and Y as users bring them: lists, arrays of any real type, pandas objects, memory maps."""

import math
from collections.abc import Iterator, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine.stand_ins.reals import as_float

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

NUMBERS_AT_ONCE = 2**18  # few enough to check in no time
_SAFE_TO_COPY = 2**24


class Examples:
    """One of X and Y: a row for each example, read in place.

    Large data is checked a few rows at a time as they are used, and so is never copied or scanned.
    """

    def __init__(self, data: Any, name: str) -> None:
        self.name, self.ragged = name, False
        self.array = _as_array(data, name)
        self.row_shape = self.array.shape[1:]
        self.width = math.prod(self.row_shape)
        self.whole: Floats | None = None  # all the rows, checked, if they are few enough
        if self.array.size <= NUMBERS_AT_ONCE:
            self._check_whole()

    def __len__(self) -> int:
        return len(self.array)

    def expect(self, visits: int) -> None:
        """A run that will read every row anyway is quicker if they are all checked at once."""
        if self.whole is None and visits >= len(self) and self.array.size <= _SAFE_TO_COPY:
            self._check_whole()

    def take(self, rows: Indices) -> Floats:
        """These rows, flat and checked."""
        return self._checked(self.array[rows], rows)

    def example(self, row: int) -> Any:
        """What the model or the loss is given: a number, or a list. Whole numbers stay ints."""
        if self.whole is None:
            self.take(np.array([row]))
        return self.array[row].tolist()

    def arrange(self, flat: list[Any]) -> Any:
        """Any objects, in the shape that `example` gives."""
        return np.array(flat, dtype=object).reshape(self.row_shape).tolist()

    def _check_whole(self) -> None:
        self.whole = self._checked(self.array, np.arange(len(self)))
        if not np.may_share_memory(self.whole, self.array):
            self.array = self.array.copy()  # so that a later edit reaches both paths or neither

    def _checked(self, part: NDArray[Any], rows: Indices) -> Floats:
        numbers = np.require(part.reshape(len(rows), self.width), np.float64, ["C", "A"])
        if part.dtype.kind == "f" and not np.isfinite(numbers).all():
            place, column = np.argwhere(~np.isfinite(numbers))[0]
            where = f", in column {column}" if self.row_shape else ""
            raise ValueError(
                f"row {rows[place]} of {self.name} holds {numbers[place, column]}{where}: "
                "drop the row or fill in a finite number"
            )
        return numbers


def _as_array(data: Any, name: str) -> NDArray[Any]:
    if isinstance(data, Iterator):
        data = list(data)
    if isinstance(data, (str, bytes, Mapping, Set)) or not hasattr(data, "__len__"):
        raise TypeError(
            f"{name} must be a list or an array with a row for each example, "
            f"not {type(data).__name__}"
        )
    if np.ma.is_masked(data):
        data = data.astype(float).filled(np.nan)
    try:
        array = np.asarray(data)
    except ValueError:  # the rows are ragged
        return _row_by_row(data, name)
    if array.ndim == 0:
        raise TypeError(f"{name} must be a list or a dense array, not {type(data).__name__}")
    if array.dtype.kind not in "biuf":
        array = _row_by_row(data if isinstance(data, (list, tuple)) else array, name)
    if array.dtype.itemsize > 8:  # long doubles do not turn into builtin floats
        array = array.astype(np.float64)
    return array.view(np.uint8) if array.dtype.kind == "b" else array


def _row_by_row(data: Any, name: str) -> Floats:
    """The slow way, for unusual numbers, and to find the row that is at fault."""
    rows: list[Floats] = []
    for place, given in enumerate(data):
        row = np.array(given, dtype=object)
        if rows and row.shape != rows[0].shape:
            raise ValueError(
                f"row {place} of {name} has shape {row.shape}, but row 0 has shape "
                f"{rows[0].shape}: every example needs the same count of numbers"
            )
        role = f"each entry in row {place} of {name}"
        rows.append(np.reshape([as_float(entry, role) for entry in row.flat], row.shape))
    return np.array(rows)
