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
    """A lookup is four cells of `%table`.

    They hold the addresses of its result and its index, its number of entries, and the address of
    the list of their addresses. Which one each example chose is kept for the backward pass.
    """

    lookups: int
    tile: int
    entries_vary: bool


def write_gather(module: Module, shape: LookupShape) -> str:
    f = Function(module, _PARAMETERS)
    memory, trouble = Pointer(f, "%memory"), Tally(f, 1)
    for (result, index, count, entries), example, kept in _each(f, shape):
        asked = memory.at(index).at(example).load()
        # An index outside the table reads entry 0, and hands the example to the eager engine.
        inside = where((asked >= 0) & (asked < Vector.of_integer(f, count)), asked, 0.0)
        place = f.compute(f"fptosi double {inside.lane(0)} to i64")
        with f.when((Vector.of_integer(f, place) != asked).anywhere()):
            trouble.add(asked.lift(math.nan))
        address = memory.at(entries).at(place).integer()
        address = f.integer("add", address, example) if shape.entries_vary else address
        f.do(f"store i64 {address}, {kept}")
        memory.at(result).at(example).store(memory.at(address).load())
    trouble.report(memory.at(Layout.TROUBLE))
    return module.define(f)


def write_scatter(module: Module, shape: LookupShape, to_gradient: int) -> str:
    f = Function(module, _PARAMETERS)
    gradients = Pointer(f, "%memory").at(to_gradient)
    for (result, *_), example, kept in _each(f, shape):
        gradients.at(kept.integer()).add(gradients.at(result).at(example).load())
    return module.define(f)


def _each(f: Function, shape: LookupShape) -> Iterator[tuple[list[str], Integer, Pointer]]:
    with f.loop(shape.lookups) as lookup:
        cells = [Pointer(f, "%table").at(lookup, 4).at(i).integer() for i in range(4)]
        with f.loop(shape.tile) as example:
            yield cells, example, Pointer(f, "%kept").at(lookup, shape.tile).at(example)
