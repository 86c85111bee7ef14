"""Matrix products, a block at a time so that the running sums stay in registers."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .ir import Function, Module
from .loads_and_stores import Pointer, Tally, unzip
from .machine import Processor
from .vector import Vector

_LONGEST_UNFUSED = 32
_BUSY_SUMS = 8  # two multiply-adds can start in a cycle, and each takes four

_Sums = Iterator[tuple[Pointer, Vector]]  # each with its place in C
Body = Callable[..., _Sums]
Put = Callable[[Pointer, Vector], None]
# What is done with the finished sums. It is given the memory and the number of lanes.
Ending = Callable[[Pointer, int], contextlib.AbstractContextManager[Put]]


def storing(memory: Pointer, lanes: int) -> contextlib.nullcontext[Put]:
    return contextlib.nullcontext(Pointer.store)


def adding(memory: Pointer, lanes: int) -> contextlib.nullcontext[Put]:
    return contextlib.nullcontext(Pointer.add)


class Shape(NamedTuple):
    """The result C has `rows` × `columns` entries, each a sum of `terms` products."""

    rows: int
    columns: int
    terms: int
    stack: int  # how many tiles lie one after another: one for each use of the weights
    is_backward: bool
    ending: Ending
    all_rows: int  # of which these may be just one piece

    @property
    def fused(self) -> bool:
        """A short forward sum rounds each product, so that w*x - w*x is 0 and shuts a ReLU."""
        return self.is_backward or self.terms > _LONGEST_UNFUSED


def write_product(module: Module, cpu: Processor, shape: Shape, body: Body) -> str:
    f = Function(module, "ptr %memory, ptr %a, ptr %b, ptr %c")
    with shape.ending(Pointer(f, "%memory"), cpu.lanes) as put:
        for place, sums in body(cpu, shape, *(Pointer(f, name) for name in ("%a", "%b", "%c"))):
            put(place, sums)
    return module.define(f)


def mix_rows_transposed(cpu: Processor, shape: Shape, a: Pointer, b: Pointer, c: Pointer) -> _Sums:
    """C = Aᵀ B."""
    return mix_rows(cpu, shape, a, b, c, transposed=True)


def mix_rows(
    cpu: Processor, shape: Shape, a: Pointer, b: Pointer, c: Pointer, transposed: bool = False
) -> _Sums:
    """C = A B: each row of C is a mixture of the rows of B. Both B and C may be stacks."""
    f, lanes = a.f, cpu.lanes
    next_row, next_term = (1, shape.all_rows) if transposed else (shape.terms, 1)
    across = lanes * (cpu.tallies // 6 if shape.rows > 1 else cpu.tallies // 3)
    b_tile, c_tile = shape.terms * shape.columns, shape.all_rows * shape.columns
    for tile, tiles in f.blocks(shape.stack, max(1, across // shape.columns)):
        for column, columns in f.blocks(shape.columns, across):
            starts = itertools.product(range(tiles), range(0, columns, lanes))
            widths = {(t, i): min(lanes, columns - i) for t, i in starts}
            for row, rows in f.blocks(shape.rows, min(_BUSY_SUMS, cpu.tallies // len(widths))):
                # Too few running sums would wait on themselves, so then the terms take turns.
                turns = max(1, min(_BUSY_SUMS // (rows * len(widths)), shape.terms // 2))
                sums = {
                    (r, *start): [Tally(f, width) for _ in range(turns)]
                    for r in range(rows)
                    for start, width in widths.items()
                }
                a_block, b_block = a.at(row, next_row), b.at(tile, b_tile).at(column)
                for term, terms in f.blocks(shape.terms, turns):
                    for turn in range(terms):
                        a_part = a_block.at(term, next_term).at(turn, next_term)
                        b_row = b_block.at(term, shape.columns).at(turn, shape.columns)
                        parts = {s: b_row.at(s[0] * b_tile + s[1]).load(widths[s]) for s in widths}
                        for r in range(rows):
                            factor = a_part.at(r, next_row).broadcast(lanes)
                            for start, part in parts.items():
                                tally = sums[r, *start][turn]
                                tally.add_product(factor.resized(part.width), part, shape.fused)
                corner = c.at(tile, c_tile).at(row, shape.columns).at(column)
                for (r, t, i), tallies in sums.items():
                    place = corner.at(t * c_tile + r * shape.columns + i)
                    yield place, _in_pairs([tally.value for tally in tallies])


def dot_rows(cpu: Processor, shape: Shape, a: Pointer, b: Pointer, c: Pointer) -> _Sums:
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
                            sums[r][i].add_product(left.resized(lanes), right, shape.fused)
            corner = c.at(row, shape.columns).at(column)
            for r, tallies in enumerate(sums):
                entries = _sums_across([tally.value for tally in tallies])
                yield corner.at(r, shape.columns), entries.resized(columns)


def _in_pairs(terms: list[Vector]) -> Vector:
    """Their sum, in which few additions wait for one another."""
    half = len(terms) // 2
    return _in_pairs(terms[:half]) + _in_pairs(terms[half:]) if half else terms[0]


def _sums_across(vectors: list[Vector]) -> Vector:
    """Lane i is the sum of the lanes of vector i."""
    zero = vectors[0].lift(0.0)
    for _ in range(zero.width.bit_length() - 1):
        pairs = map(unzip, vectors[::2], [*vectors[1::2], zero])
        vectors = [even + odd for even, odd in pairs]
    return vectors[0]
