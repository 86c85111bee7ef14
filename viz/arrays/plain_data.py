"""Operands that are plain numbers, such as a batch of inputs. The graph has only their entries.

A variable is taken for the name of such an operand only if it holds those very numbers.
Whole numbers, such as a one-hot row, often match by chance, so for them the line must have read it.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chalkgrad.engine import Value
from chalkgrad.engine.graph.held_arrays import HeldArray
from chalkgrad.engine.graph.traces import origins_of

from .array_types import Array, Floats, Ints


class PlainData:
    def __init__(self, in_variables: Sequence[HeldArray]) -> None:
        self._in_variables = in_variables
        self.names = {held.name for held in in_variables}  # and those that traced statements read
        self._numbers: dict[HeldArray, Floats] = {}
        self._rows: dict[HeldArray, dict[bytes, int]] = {}
        self._arrays: dict[tuple[str, tuple[int, ...], bytes], Array] = {}

    def array(self, name: str, numbers: Floats, role: str = "") -> Array:
        """The same one each time, for the same name and numbers."""
        for held in (held for held in self._in_variables if held.name == role):
            if np.array_equal(self._numbers_of(held).squeeze(), numbers.squeeze()):
                name = role  # its usual letter is the user's too, and for the same numbers
        new = Array(numbers, np.full(numbers.shape, -1), name, role=role)
        return self._arrays.setdefault((name or role, numbers.shape, numbers.tobytes()), new)

    def find(self, numbers: Floats, reader: Value) -> tuple[Array, Ints] | None:
        """The array that `reader`'s statement took these from, and the flat index of each."""
        origins = origins_of(reader)[::-1]
        # An origin from an older release's pickle has no fifth part.
        read = [held for origin in origins for each in origin[4:] for held in each]
        self.names.update(held.name for held in read)
        by_the_line = [held for origin in origins[:1] for each in origin[4:] for held in each]
        is_whole = np.array_equal(numbers, numbers.round())
        for held in by_the_line if is_whole else (*read, *self._in_variables):
            if len(held.entries) < 2:  # one number could be anything's
                continue
            whole = self._numbers_of(held)
            # A symmetric matrix fits both ways, so only there does the spelling count.
            turned = origins and re.search(rf"\b{re.escape(held.name)}\.T\b", origins[0][0].text)
            for at in _views(whole.shape, numbers.shape, bool(turned)):
                if np.array_equal(whole.flat[at], numbers):
                    return self.array(held.name, whole), at
            if whole.ndim > 1 and whole[0].squeeze().shape == numbers.shape != ():
                if held not in self._rows:
                    self._rows[held] = {x.tobytes(): k for k, x in reversed(list(enumerate(whole)))}
                if (row := self._rows[held].get(numbers.tobytes())) is not None:
                    at = np.arange(numbers.size).reshape(numbers.shape)
                    return self.array(f"{held.name}[{row}]", whole[row]), at
        return None

    def _numbers_of(self, held: HeldArray) -> Floats:
        if held not in self._numbers:
            self._numbers[held] = np.array(held.entries, float).reshape(held.shape)
        return self._numbers[held]


def _views(shape: tuple[int, ...], wanted: tuple[int, ...], turned: bool) -> Iterator[Ints]:
    """The ways to read an array of this shape as one of the shape wanted."""
    sizes = tuple(size for size in shape if size > 1)
    if sorted(sizes) == sorted(wanted):
        at = np.arange(np.prod(sizes, dtype=int)).reshape(sizes)
        yield from (x for x in ((at.T, at) if turned else (at, at.T)) if x.shape == wanted)
    starts, window = wanted[: len(sizes)], wanted[len(sizes) :]
    if sizes and len(window) == len(sizes) and (np.add(starts, window) - 1 == sizes).all():
        yield sliding_window_view(np.arange(np.prod(sizes)).reshape(sizes), window)
