"""Matrix products, a block at a time so that the running sums stay in registers."""

from typing import NamedTuple

from .ir import Function, Module
from .loads_and_stores import Pointer, Tally, unzip
from .machine import Processor
from .vector import Vector

_LONGEST_UNFUSED = 32
_BUSY_SUMS = 8  # two multiply-adds can start in a cycle, and each takes four


class Shape(NamedTuple):
    """The result C has `rows` × `columns` entries, each a sum of `terms` products."""

    rows: int
    columns: int
    terms: int
    is_backward: bool  # and so adds to what C held
    all_rows: int  # of which these may be just one piece

    @property
    def fused(self) -> bool:
        """A short forward sum rounds each product, so that w*x - w*x is 0 and shuts a ReLU."""
        return self.is_backward or self.terms > _LONGEST_UNFUSED


def _begin(module: Module) -> tuple[Function, Pointer, Pointer, Pointer]:
    f = Function(module, "ptr %a, ptr %b, ptr %c")
    return f, Pointer(f, "%a"), Pointer(f, "%b"), Pointer(f, "%c")


def mix_rows(module: Module, cpu: Processor, shape: Shape) -> str:
    """C = A B: each row of C is a mixture of the rows of B."""
    return _mix(module, cpu, shape, next_row=shape.terms, next_term=1)


def mix_rows_transposed(module: Module, cpu: Processor, shape: Shape) -> str:
    """C = Aᵀ B."""
    return _mix(module, cpu, shape, next_row=1, next_term=shape.all_rows)


def _mix(module: Module, cpu: Processor, shape: Shape, next_row: int, next_term: int) -> str:
    f, a, b, c = _begin(module)
    across = cpu.tallies // 6 if shape.rows > 1 else cpu.tallies // 3
    for column, columns in f.blocks(shape.columns, across * cpu.lanes):
        widths = {i: min(cpu.lanes, columns - i) for i in range(0, columns, cpu.lanes)}
        for row, rows in f.blocks(shape.rows, min(_BUSY_SUMS, cpu.tallies // len(widths))):
            # Too few running sums would wait on themselves, so then the terms take turns.
            turns = max(1, min(_BUSY_SUMS // (rows * len(widths)), shape.terms // 2))
            sums = {
                (r, i): [Tally(f, width) for _ in range(turns)]
                for r in range(rows)
                for i, width in widths.items()
            }
            a_block, b_block = a.at(row, next_row), b.at(column)
            for term, terms in f.blocks(shape.terms, turns):
                for turn in range(terms):
                    a_part = a_block.at(term, next_term).at(turn, next_term)
                    b_row = b_block.at(term, shape.columns).at(turn, shape.columns)
                    parts = {i: b_row.at(i).load(width) for i, width in widths.items()}
                    for r in range(rows):
                        factor = a_part.at(r, next_row).broadcast(cpu.lanes)
                        for i, part in parts.items():
                            sums[r, i][turn].add_product(
                                factor.resized(part.width), part, shape.fused
                            )
            corner = c.at(row, shape.columns).at(column)
            for (r, i), tallies in sums.items():
                first, *others = (tally.value for tally in tallies)
                _put(corner.at(r, shape.columns).at(i), sum(others, first), shape.is_backward)
    return module.define(f)


def dot_rows(module: Module, cpu: Processor, shape: Shape) -> str:
    """C = A Bᵀ: each entry of C is a row of A times a row of B."""
    f, a, b, c = _begin(module)
    for row, rows in f.blocks(shape.rows, cpu.tallies // cpu.lanes):
        for column, columns in f.blocks(shape.columns, cpu.lanes):
            sums = [[Tally(f, cpu.lanes) for _ in range(columns)] for _ in range(rows)]
            a_block, b_block = a.at(row, shape.terms), b.at(column, shape.terms)
            for term, width in f.blocks(shape.terms, cpu.lanes):
                lefts = [a_block.at(term).at(r, shape.terms).load(width) for r in range(rows)]
                for i in range(columns):
                    right = b_block.at(term).at(i, shape.terms).load(width).resized(cpu.lanes)
                    for r, left in enumerate(lefts):
                        sums[r][i].add_product(left.resized(cpu.lanes), right, shape.fused)
            corner = c.at(row, shape.columns).at(column)
            for r, tallies in enumerate(sums):
                entries = _sums_across([tally.value for tally in tallies])
                _put(corner.at(r, shape.columns), entries.resized(columns), shape.is_backward)
    return module.define(f)


def _sums_across(vectors: list[Vector]) -> Vector:
    """Lane i is the sum of the lanes of vector i."""
    zero = vectors[0].lift(0.0)
    for _ in range(zero.width.bit_length() - 1):
        pairs = map(unzip, vectors[::2], [*vectors[1::2], zero])
        vectors = [even + odd for even, odd in pairs]
    return vectors[0]


def _put(place: Pointer, vector: Vector, adds: bool) -> None:
    (place.add if adds else place.store)(vector)
