"""Loads and stores in the code being written."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .ir import Function, Integer
from .vector import Vector

Call = tuple[str, tuple[int | str, ...]]  # a kernel, and the addresses or tables that it is given


class Pointer(NamedTuple):
    """The address of an 8-byte cell."""

    f: Function
    base: str
    offset: int = 0

    def at(self, index: Integer, stride: int = 1) -> "Pointer":
        """The cell `index * stride` further on."""
        if isinstance(index, int):
            return Pointer(self.f, self.base, self.offset + index * stride)
        cells = index if stride == 1 else self.f.integer("mul nsw", index, stride)
        base = self.f.compute(f"getelementptr double, ptr {self.base}, i64 {cells}")
        return Pointer(self.f, base, self.offset)

    def __str__(self) -> str:
        if not self.offset:
            return f"ptr {self.base}"
        return "ptr " + self.f.compute(f"getelementptr double, ptr {self.base}, i64 {self.offset}")

    def integer(self) -> str:
        return self.f.get(f"load i64, {self}")

    def load(self, width: int = 1) -> Vector:
        return Vector(self.f, width, self.f.get(f"load <{width} x double>, {self}, align 8"))

    def broadcast(self, width: int) -> Vector:
        return gather([self]).spread(width)

    def store(self, vector: Vector) -> None:
        self.f.do(f"store {vector}, {self}, align 8")

    def add(self, vector: Vector) -> None:
        self.store(self.load(vector.width) + vector)

    def clear(self, cells: int, lanes: int) -> None:
        for start, width in self.f.blocks(cells, lanes):
            self.at(start).store(Vector.constant(self.f, width, 0.0))

    def run(self, calls: Sequence[Call]) -> None:
        """Call these kernels on the memory that starts here."""
        for kernel, addresses in calls:
            arguments = [f"ptr {a}" if isinstance(a, str) else str(self.at(a)) for a in addresses]
            self.f.do(f"call void {kernel}({', '.join(arguments)})")


def gather(pointers: Sequence[Pointer]) -> Vector:
    f = pointers[0].f
    return Vector.assemble(f, [f.get(f"load double, {pointer}") for pointer in pointers])


class Tally:
    """A running sum in each lane, held in a register through a loop."""

    def __init__(self, f: Function, width: int) -> None:
        self._width = width
        self._place = Pointer(f, f.variable(f"<{width} x double>"))
        self._place.store(Vector.constant(f, width, -0.0))  # adding to which LLVM can leave out

    @property
    def value(self) -> Vector:
        return self._place.load(self._width)

    def set(self, vector: Vector) -> None:
        self._place.store(vector)

    def add(self, vector: Vector) -> None:
        self._place.add(vector.resized(self._width))

    def watch(self, suspects: Sequence[Vector]) -> None:
        """Stay 0 while these are finite, and turn NaN for good if one is not."""
        distinct = list({suspect.name: suspect for suspect in suspects}.values())
        if distinct:
            zero = distinct[0] * 0.0
            for suspect in distinct[1:]:
                zero = suspect * zero
            self.add(zero)

    def report(self, cell: Pointer) -> None:
        """Mark the cell if something watched was not finite. Threads may do so at the same time."""
        with cell.f.when((self.value != 0).anywhere()):
            cell.store(Vector.constant(cell.f, 1, math.nan))
