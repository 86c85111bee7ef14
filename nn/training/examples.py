"""X and Y as users bring them: lists, arrays of any real type, pandas objects, memory maps."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine.ops.table_lookup import BadIndexError
from chalkgrad.engine.stand_ins.reals import DomainError, as_float

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

NUMBERS_AT_ONCE = 2**18  # few enough to check in no time
_SAFE_TO_COPY = 2**24
_SAMPLE = 2000  # rows
_MEND = "drop the row or fill in a finite number"


class Examples:
    """One of X and Y: a row for each example, read in place.

    Large data is checked a few rows at a time as they are used, and so is never copied or scanned.
    """

    def __init__(self, data: Any, name: str, may_be_ragged: bool = True) -> None:
        self.name = name
        self.array = _as_array(data, name, may_be_ragged)
        self.ragged = self.array.dtype == object  # then each entry is a row, already checked
        self.row_shape = self.array.shape[1:]
        self.width = math.prod(self.row_shape)
        self.whole: Floats | None = None  # all the rows, checked, if they are few enough
        if self.array.size <= NUMBERS_AT_ONCE and not self.ragged:
            self._check_whole()

    def __len__(self) -> int:
        return len(self.array)

    def expect(self, visits: int) -> None:
        """A run that will read every row anyway is quicker if they are all checked at once."""
        is_due = self.whole is None and not self.ragged and visits >= len(self)
        if is_due and self.array.size <= _SAFE_TO_COPY:
            self._check_whole()

    def take(self, rows: Indices) -> Floats:
        """These rows, flat and checked."""
        return self._checked(self.array[rows], rows)

    def example(self, row: int) -> Any:
        """What the model or the loss is given: a number, or a list. Whole numbers stay ints."""
        if self.ragged:
            return _as_lists(self.array[row], "")  # a copy, in case the model changes it
        if self.whole is None:
            self.take(np.array([row]))
        return self.array[row].tolist()

    def numbers(self, rows: Sequence[int] | None = None) -> Floats:
        """All the numbers in these rows, whatever their lengths. By default, in all or a sample."""
        if rows is None:
            return self.numbers(self.sample().tolist()) if self.whole is None else self.whole
        if not self.ragged:
            return self.take(np.array(rows)).ravel()
        return np.array(_flat(self.array[list(rows)].tolist()), float)

    def sample(self, most: int = _SAMPLE) -> Indices:
        """Every row, or else some of them, in order and the same each time."""
        count = min(most, _SAMPLE, len(self))
        return np.sort(np.random.default_rng(0).choice(len(self), count, replace=False))

    def keys(self, rows: Indices) -> Floats:
        """A number for each of these rows, by which to sort them and to tell them apart."""
        if self.ragged:  # no two count as alike
            return np.array([sum(_flat(self.array[row])) + 1e-9 * row for row in rows], float)
        keys: Floats = (self.take(rows) * np.exp(np.linspace(0, 1, self.width))).sum(axis=1)
        return keys

    def distinct(self, rows: Indices) -> tuple[Indices, Indices]:
        """One of each kind among these rows, and how many there are like it."""
        _, firsts, counts = np.unique(self.keys(rows), return_index=True, return_counts=True)
        return rows[firsts], counts

    def spread(self, rows: Indices, most: int) -> Indices:
        """These rows, or else this many of them, evenly spread over their quantiles."""
        if len(rows) <= most:
            return rows
        places = ((np.arange(most) + 0.5) * len(rows) / most).astype(np.int64)
        return rows[np.argsort(self.keys(rows), kind="stable")[places]]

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
                f"row {rows[place]} of {self.name} holds {numbers[place, column]}{where}: {_MEND}"
            )
        return numbers


def name_the_row(error: Exception, row: int) -> None:
    """Say in the error itself which example raised it."""
    if type(error) in (ValueError, TypeError, DomainError, BadIndexError) and len(error.args) == 1:
        error.args = (f"row {row}: {error.args[0]}",)
    else:
        error.add_note(f"while working on row {row}")


def _as_array(data: Any, name: str, may_be_ragged: bool) -> NDArray[Any]:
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
        return _row_by_row(data, name, may_be_ragged)
    if array.ndim == 0:
        raise TypeError(f"{name} must be a list or a dense array, not {type(data).__name__}")
    if array.dtype.kind not in "biuf":
        return _row_by_row(data if isinstance(data, (list, tuple)) else array, name, may_be_ragged)
    if array.dtype.itemsize > 8:  # long doubles do not turn into builtin floats
        array = array.astype(np.float64)
    return array.view(np.uint8) if array.dtype.kind == "b" else array


def _row_by_row(data: Any, name: str, may_be_ragged: bool) -> NDArray[Any]:
    """The slow way, for unusual numbers and ragged rows, and to find the row that is at fault."""
    rows = [_as_lists(row, f"each entry in row {i} of {name}") for i, row in enumerate(data)]
    try:
        array = np.array(rows)
        return array if array.dtype.kind in "if" else array.astype(float)
    except ValueError:
        shapes = [np.array(row, dtype=object).shape for row in rows]
    for place, row in enumerate(rows):
        if not may_be_ragged and shapes[place] != shapes[0]:
            raise ValueError(
                f"row {place} of {name} has shape {shapes[place]}, but row 0 has shape "
                f"{shapes[0]}: this model needs the same count of numbers in every example"
            )
        for number in _flat(row):
            if not math.isfinite(number):
                raise ValueError(f"row {place} of {name} holds {number}: {_MEND}")
    return np.fromiter(rows, dtype=object)


def _as_lists(thing: Any, role: str) -> Any:
    """Nested lists of builtin numbers."""
    if type(thing) in (int, float):
        return thing
    if isinstance(thing, (list, tuple, range)):
        return [_as_lists(part, role) for part in thing]
    if getattr(thing, "ndim", 0):
        return _as_lists(np.asarray(thing).tolist(), role)
    return int(thing) if isinstance(thing, (int, np.integer)) else as_float(thing, role)


def _flat(thing: Any) -> list[float]:
    return [x for part in thing for x in _flat(part)] if type(thing) is list else [thing]
