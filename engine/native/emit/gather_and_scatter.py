"""The code for lookups. Its cost goes by the entries that are chosen, and not by the table."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from chalkgrad.engine.stand_ins.reals import where

from ..plan.memory_layout import Layout
from ..plan.stage_kinds import Lookups
from .ir import Function, Integer
from .loads_and_stores import Call, Pointer, Tally
from .vector import Vector
from .workspace import Workspace

# For each lookup, %table has the addresses of its index, of a list of its entries' addresses, and
# of each of its results. %kept notes where in that list each example's row starts.
_PARAMETERS = "ptr %memory, ptr %table, ptr %kept"


def calls(space: Workspace, lookups: Lookups, tile: int) -> list[Call]:
    layout, count, (width, rows) = space.layout, len(lookups.indices), np.shape(lookups.tables[0])
    distinct = dict.fromkeys(lookups.tables)
    lists = {table: layout.table(layout.address[np.array(table).T].ravel()) for table in distinct}
    table = np.c_[
        layout.address[list(lookups.indices)],
        [lists[table] for table in lookups.tables],
        layout.address[list(lookups.results)].reshape(-1, width),
    ]
    arguments = 0, layout.table(table.ravel()), layout.reserve(count * tile)
    entries = set().union(*chain(*distinct))

    def each_index(f: Function) -> Iterator[tuple[Pointer, Integer, Pointer]]:
        with f.loop(count) as lookup, f.loop(tile) as example:
            kept = Pointer(f, "%kept").at(lookup, tile).at(example)
            yield Pointer(f, "%table").at(lookup, 2 + width), example, kept

    def each_entry(lookup: Pointer, example: Integer, start: str) -> Iterator[list[Pointer]]:
        """The places of a result and of the entry that it comes from."""
        memory = Pointer(lookup.f, "%memory")
        with lookup.f.loop(width) as column:
            entry = memory.at(memory.at(start).at(column).integer())
            result = memory.at(lookup.at(2).at(column).integer()).at(example)
            yield [result, entry.at(example) if entries <= space.varying else entry]

    gather = f = Function(space.module, _PARAMETERS)
    memory, trouble = Pointer(f, "%memory"), Tally(f, 1)
    for lookup, example, kept in each_index(f):
        asked = memory.at(lookup.integer()).at(example).load()
        # An index outside the table reads row 0, and hands the example to the eager engine.
        inside = where((asked >= 0) & (asked < rows), asked, 0.0)
        row = f.compute(f"fptosi double {inside.lane(0)} to i64")
        trouble.add(where(Vector.of_integer(f, row) == asked, 0.0, math.nan))
        start = f.integer("add", lookup.at(1).integer(), f.integer("mul", row, width))
        f.do(f"store i64 {start}, {kept}")
        for result, entry in each_entry(lookup, example, start):
            result.store(entry.load())
    trouble.report(memory.at(Layout.TROUBLE))
    if not space.needs_gradient(entries):
        return [(gather.finish(), arguments)]

    space.will_add_to(entries)
    scatter = Function(space.module, _PARAMETERS)
    for lookup, example, kept in each_index(scatter):
        for result, entry in each_entry(lookup, example, kept.integer()):
            entry.at(layout.to_gradient).add(result.at(layout.to_gradient).load())
    return [(gather.finish(), arguments), (scatter.finish(), arguments)]
