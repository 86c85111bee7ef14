"""An array of nodes, and the index tables that say how it was made."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine import Op
from chalkgrad.engine.graph.source_lines import Source
from chalkgrad.engine.symbol import Label

from ..maths.typesetting import DOTS, Formula

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Number = TypeVar("Number", np.int64, np.float64)
LETTERS = "ijklmnpqrstuvwabcdefgh"
UNIT = "1"  # in place of a letter, for an axis of length 1


@dataclass(eq=False, repr=False)
class Array:
    """A scalar is an array of shape (). Plain data, such as a batch of inputs, has no nodes."""

    values: Floats
    entries: Ints  # the number of each entry's node, or -1 in plain data
    name: Label = ""
    formula: Formula = DOTS  # of its name
    inner: list[int] = field(default_factory=list)  # the products and partial sums on the way
    inputs: list["Array"] = field(default_factory=list)
    tables: list["Table"] = field(default_factory=list)  # their sum; none if there is no pattern
    source: Source | None = None
    made_at: int = -1
    selection: str = ""  # such as "[:3]", if it is only a part of what its name holds
    role: str = ""  # a letter for it, if it has no name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def letters(self) -> str:
        unused = iter(LETTERS)
        return "".join(UNIT if size == 1 else next(unused) for size in self.shape)

    @property
    def is_data(self) -> bool:
        return bool(self.entries.flat[0] < 0)

    @property
    def is_leaf(self) -> bool:
        return not self.inputs

    def __repr__(self) -> str:
        return f"<array {self.name} of shape {self.shape}>"


class Operand(NamedTuple):
    """An array as a table reads it: `at` has an axis for each letter, and holds flat indices."""

    array: Array
    letters: str
    at: Ints


class Table(NamedTuple):
    """result[i, j] = Σ over the other letters of op(operands). The result has the first letters."""

    op: Op
    sizes: dict[str, int]  # of every letter
    operands: list[Operand | float]
    nodes: Ints  # for each term, the entry that it goes into
    along: str = ""  # the letter that a softmax runs along

    @property
    def reads(self) -> list[Operand]:
        """The operands that are arrays, and not one constant."""
        return [x for x in self.operands if isinstance(x, Operand)]

    def spread(self, operand: Operand) -> Ints:
        """For each term, the flat index of the entry that it reads."""
        shape = [size if letter in operand.letters else 1 for letter, size in self.sizes.items()]
        return np.broadcast_to(operand.at.reshape(shape), self.nodes.shape)


def varying_axes(grid: NDArray[np.generic]) -> list[int]:
    return [axis for axis in range(grid.ndim) if (grid != grid.take([0], axis)).any()]


def keeping(grid: NDArray[Number], axes: list[int]) -> NDArray[Number]:
    """The grid at 0 along every other axis, with these in the order given."""
    others = [axis for axis in range(grid.ndim) if axis not in axes]
    return np.asarray(grid.transpose(others + axes)[(0,) * len(others)])


def as_slice(subscripts: Ints) -> int | slice | None:
    """None unless they are evenly spaced."""
    first, last, steps = int(subscripts[0]), int(subscripts[-1]), set(np.diff(subscripts).tolist())
    if len(steps) != 1 or 0 in steps:
        return None if steps else first
    [step] = steps
    stop = last + (1 if step > 0 else -1)
    return slice(first, None if stop < 0 else stop, step)


def subscript_text(parts: Sequence[int | slice | str | None], shape: tuple[int, ...]) -> str:
    """
    >>> subscript_text([slice(0, 3, 1), slice(2, 4, 1), slice(0, 5, 1)], (3, 4, 5))
    '[:, 2:]'
    """
    texts = []
    for part, size in zip(parts, shape, strict=True):
        if isinstance(part, slice):
            is_from_end = part.start == (0 if part.step > 0 else size - 1)
            ends = "" if is_from_end else part.start, "" if part.stop in (None, size) else part.stop
            part = "{}:{}".format(*ends) + f":{part.step}" * (part.step != 1)
        texts.append(str(part))
    while texts and texts[-1] == ":":
        texts.pop()
    return f"[{', '.join(texts)}]" if texts else ""
