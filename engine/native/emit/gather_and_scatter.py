"""The code for lookups. Its cost goes by the entries that are chosen, and not by the table."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from chalkgrad.engine.stand_ins.reals import where

from ..plan.memory_layout import Layout
from .ir import Function, Integer, Module
from .loads_and_stores import Pointer, Tally
from .vector import Vector

_PARAMETERS = "ptr %memory, ptr %table, ptr %kept"


class LookupShape(NamedTuple):
    """`%table` has, for each lookup, the addresses of its index, its rows and each of its results.

    Its rows are a list of the entries' addresses. `%kept` notes where each example's row starts.
    """

    lookups: int
    rows: int
    width: int
    tile: int
    entries_vary: bool


def write_gather(module: Module, shape: LookupShape) -> str:
    f = Function(module, _PARAMETERS)
    memory, trouble = Pointer(f, "%memory"), Tally(f, 1)
    for lookup, example, kept in _each_index(f, shape):
        asked = memory.at(lookup.integer()).at(example).load()
        # An index outside the table reads row 0, and hands the example to the eager engine.
        inside = where((asked >= 0) & (asked < shape.rows), asked, 0.0)
        row = f.compute(f"fptosi double {inside.lane(0)} to i64")
        trouble.add(where(Vector.of_integer(f, row) == asked, 0.0, math.nan))
        start = f.integer("add", lookup.at(1).integer(), f.integer("mul", row, shape.width))
        f.do(f"store i64 {start}, {kept}")
        for result, entry in _each_entry(shape, lookup, example, start):
            result.store(entry.load())
    trouble.report(memory.at(Layout.TROUBLE))
    return module.define(f)


def write_scatter(module: Module, shape: LookupShape, to_gradient: int) -> str:
    f = Function(module, _PARAMETERS)
    for lookup, example, kept in _each_index(f, shape):
        for result, entry in _each_entry(shape, lookup, example, kept.integer()):
            entry.at(to_gradient).add(result.at(to_gradient).load())
    return module.define(f)


def _each_index(f: Function, shape: LookupShape) -> Iterator[tuple[Pointer, Integer, Pointer]]:
    with f.loop(shape.lookups) as lookup, f.loop(shape.tile) as example:
        kept = Pointer(f, "%kept").at(lookup, shape.tile).at(example)
        yield Pointer(f, "%table").at(lookup, 2 + shape.width), example, kept


def _each_entry(
    shape: LookupShape, lookup: Pointer, example: Integer, start: str
) -> Iterator[tuple[Pointer, Pointer]]:
    """The places of a result and of the entry that it comes from."""
    memory = Pointer(lookup.f, "%memory")
    with lookup.f.loop(shape.width) as column:
        entry = memory.at(memory.at(start).at(column).integer())
        result = memory.at(lookup.at(2).at(column).integer()).at(example)
        yield result, entry.at(example) if shape.entries_vary else entry
