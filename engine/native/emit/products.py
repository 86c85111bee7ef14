"""Matrix products, a block at a time so that the running sums stay in registers."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .ir import Function
from .loads_and_stores import Pointer, Tally, gather
from .machine import Processor
from .vector import Vector
from .workspace import Workspace

_LONGEST_UNFUSED = 32
_FEW_TERMS, _MANY_ROWS, _MANY_ENTRIES = 32, 16, 2**11
_BUSY_SUMS = 8  # two multiply-adds can start in a cycle, and each takes four

_Sums = Iterator[tuple[Pointer, Vector]]  # each with its place in C
Put = Callable[[Pointer, Vector], None]
# What is done with the finished sums. It is given the memory and the number of lanes.
Ending = Callable[[Pointer, int], contextlib.AbstractContextManager[Put]]


def storing(memory: Pointer, lanes: int) -> contextlib.nullcontext[Put]:
    return contextlib.nullcontext(Pointer.store)


def adding(memory: Pointer, lanes: int) -> contextlib.nullcontext[Put]:
    return contextlib.nullcontext(Pointer.add)


class Shape(NamedTuple):
    """The result C has `rows` × `columns` entries, each a sum of `terms` products."""

    form: str  # "AB", "AᵀB" or "ABᵀ"
    rows: int
    columns: int
    terms: int
    stack: int  # how many tiles lie one after another: one for each use of the weights
    is_backward: bool
    ending: Ending
    all_rows: int  # of which these may be just one piece

    def add_term(self, tally: Tally, a: Vector, b: Vector) -> None:
        """A short forward sum rounds each product, so that w*x - w*x is 0 and shuts a ReLU."""
        is_fused = self.is_backward or self.terms > _LONGEST_UNFUSED
        tally.set(a.times_plus(b, tally.value) if is_fused else a * b + tally.value)


def write_product(space: Workspace, shape: Shape) -> str:
    f = Function(space.module, "ptr %memory, ptr %a, ptr %b, ptr %c")
    body = _mix_rows
    if shape.form == "ABᵀ":
        is_large = shape.rows >= _MANY_ROWS and shape.rows * shape.columns >= _MANY_ENTRIES
        is_short = shape.stack == 1 and shape.terms <= _FEW_TERMS
        body = _dot_short_rows if is_large and is_short else _dot_rows
    with shape.ending(Pointer(f, "%memory"), space.cpu.lanes) as put:
        for place, sums in body(space.cpu, shape, *(Pointer(f, f"%{name}") for name in "abc")):
            put(place, sums)
    return f.finish()


def _mix_rows(cpu: Processor, shape: Shape, a: Pointer, b: Pointer, c: Pointer) -> _Sums:
    """C = A B or Aᵀ B: each row of C is a mixture of the rows of B. Both may be stacks."""
    f, lanes = a.f, cpu.lanes
    next_row, next_term = (1, shape.all_rows) if shape.form == "AᵀB" else (shape.terms, 1)
    across = lanes * (cpu.tallies // 6 if shape.rows > 1 else cpu.tallies // 3)
    with f.loop(shape.stack) as tile:
        b, c = b.at(tile, shape.terms * shape.columns), c.at(tile, shape.all_rows * shape.columns)
        for column, columns in f.blocks(shape.columns, across):
            widths = {i: min(lanes, columns - i) for i in range(0, columns, lanes)}
            for row, rows in f.blocks(shape.rows, min(_BUSY_SUMS, cpu.tallies // len(widths))):
                # Too few running sums would wait on themselves, so then the terms take turns.
                turns = max(1, min(_BUSY_SUMS // (rows * len(widths)), shape.terms // 2))
                sums = {
                    (r, i): [Tally(f, width) for _ in range(turns)]
                    for r in range(rows)
                    for i, width in widths.items()
                }
                for term, terms in f.blocks(shape.terms, turns):
                    for turn in range(terms):
                        a_part = a.at(row, next_row).at(term, next_term).at(turn, next_term)
                        b_row = b.at(column).at(term, shape.columns).at(turn, shape.columns)
                        parts = {i: b_row.at(i).load(width) for i, width in widths.items()}
                        for r in range(rows):
                            factor = a_part.at(r, next_row).broadcast(lanes)
                            for i, part in parts.items():
                                shape.add_term(sums[r, i][turn], factor.resized(part.width), part)
                corner = c.at(row, shape.columns).at(column)
                for (r, i), tallies in sums.items():
                    yield corner.at(r * shape.columns + i), _in_pairs([t.value for t in tallies])


def _dot_rows(cpu: Processor, shape: Shape, a: Pointer, b: Pointer, c: Pointer) -> _Sums:
    """C = A Bᵀ: each entry of C is a row of A times a row of B, summed over their stacks."""
    f, lanes = a.f, cpu.lanes
    # A block reads more of B than of A, so it is B's part that stays in the cache between blocks.
    for column, columns in f.blocks(shape.columns, lanes):
        for row, rows in f.blocks(shape.rows, cpu.tallies // lanes):
            sums = [[Tally(f, lanes) for _ in range(columns)] for _ in range(rows)]
            with f.loop(shape.stack) as tile:
                a_block = a.at(row, shape.terms).at(tile, shape.all_rows * shape.terms)
                b_block = b.at(column, shape.terms).at(tile, shape.columns * shape.terms)
                for term, width in f.blocks(shape.terms, lanes):
                    lefts = [a_block.at(term).at(r, shape.terms).load(width) for r in range(rows)]
                    for i in range(columns):
                        right = b_block.at(term).at(i, shape.terms).load(width).resized(lanes)
                        for r, left in enumerate(lefts):
                            shape.add_term(sums[r][i], left.resized(lanes), right)
            corner = c.at(row, shape.columns).at(column)
            for r, tallies in enumerate(sums):
                entries = _sums_across([tally.value for tally in tallies])
                yield corner.at(r, shape.columns), entries.resized(columns)


def _dot_short_rows(cpu: Processor, shape: Shape, a: Pointer, b: Pointer, c: Pointer) -> _Sums:
    """C = A Bᵀ, where adding across the lanes would cost more than turning a block of B over."""
    f, terms = a.f, shape.terms
    for column, columns in f.blocks(shape.columns, cpu.lanes):
        lines = [b.at(column, terms).at(i, terms) for i in range(columns)]
        parts = [gather([line.at(term) for line in lines]) for term in range(terms)]
        for row, rows in f.blocks(shape.rows, _BUSY_SUMS // 2):
            sums = [Tally(f, columns) for _ in range(rows)]
            for term, part in enumerate(parts):
                for r, tally in enumerate(sums):
                    factor = a.at(row, terms).at(r * terms + term).broadcast(columns)
                    shape.add_term(tally, factor, part)
            for r, tally in enumerate(sums):
                yield c.at(row, shape.columns).at(r, shape.columns).at(column), tally.value


def _in_pairs(terms: list[Vector]) -> Vector:
    """Their sum, in which few additions wait for one another."""
    half = len(terms) // 2
    return _in_pairs(terms[:half]) + _in_pairs(terms[half:]) if half else terms[0]


def _sums_across(vectors: list[Vector]) -> Vector:
    """Lane i is the sum of the lanes of vector i."""
    zero, width = vectors[0].lift(0.0), vectors[0].width
    evens, odds = range(0, 2 * width, 2), range(1, 2 * width, 2)
    for _ in range(width.bit_length() - 1):
        pairs = zip(vectors[::2], [*vectors[1::2], zero], strict=False)
        vectors = [a.pick(evens, b) + a.pick(odds, b) for a, b in pairs]
    return vectors[0]
