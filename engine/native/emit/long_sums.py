"""The code for sums of any lengths: one loop, which reads its terms' addresses from a table."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .ir import Function, Module
from .loads_and_stores import Pointer, Tally
from .vector import Vector


class SumShape(NamedTuple):
    """A turn of the loop takes `width` cells: so many examples, results, or terms of one result."""

    blocks: int
    width: int
    wide_result: bool  # or else the lanes are added up into one cell
    wide_factors: tuple[bool, ...]  # or else one cell serves every lane
    turns: int | None  # if every block has as many


def arrange(
    results: Any, factors: list[Any], varying: tuple[bool, ...], tile: int, lanes: int
) -> tuple[SumShape, list[int]]:
    """The widest turns that these addresses allow, and the table for them.

    Each of `factors` has the addresses for one result, with a row for each term. In the table, a
    block is its result's address, its number of turns, and then the addresses for each turn.
    """

    def arranged(
        width: int, results: Any, blocks: list[Any], wide_result: bool, wide: tuple[bool, ...]
    ) -> tuple[SumShape, list[int]]:
        turns = {len(block) for block in blocks}
        table = []
        for result, block in zip(results.tolist(), blocks, strict=True):
            table += [result, len(block), *block.ravel().tolist()]
        return SumShape(
            len(blocks), width, wide_result, wide, None if len(turns) > 1 else min(turns)
        ), table

    lengths, terms = np.array(list(map(len, factors))), np.concatenate(factors)
    for width in range(lanes, 1, -1) if tile == 1 else ():
        if not (lengths % width).any() and _step(terms.reshape(-1, width, len(varying))) == 1:
            blocks = [addresses[::width] for addresses in factors]
            return arranged(width, results, blocks, False, (True,) * len(varying))
        if len(results) % width or _step(results.reshape(-1, width)) != 1:
            continue
        if _step(lengths.reshape(-1, width)) == 0:
            starts = range(0, len(results), width)
            across = np.concatenate([np.stack(factors[i : i + width], axis=1) for i in starts])
            steps = [_step(across[:, :, side]) for side in range(len(varying))]
            if set(steps) <= {0, 1}:
                wide = tuple(step == 1 for step in steps)
                return arranged(width, results[::width], factors[::width], True, wide)
    return arranged(tile, results, factors, True, varying)


def _step(addresses: Any) -> int | None:
    """The distance between neighbours in a row, if it is the same everywhere."""
    steps = np.diff(addresses, axis=1)
    return int(steps.flat[0]) if (steps == steps.flat[0]).all() else None


def write_forward(module: Module, shape: SumShape) -> str:
    f = Function(module, "ptr %memory, ptr %table")
    for result, turns in _blocks(f, shape):
        tally = Tally(f, shape.width)
        for places in turns():
            first, *second = map(_load, places, shape.wide_factors, [shape.width] * 2)
            tally.add(first * second[0] if second else first)
        result.store(tally.value if shape.wide_result else tally.value.summed())
    return module.define(f)


def write_backward(module: Module, shape: SumShape, wanted: tuple[bool, ...], offset: int) -> str:
    """Each gradient lies `offset` cells after its value."""
    f = Function(module, "ptr %memory, ptr %table")
    for result, turns in _blocks(f, shape):
        upstream = _load(result.at(offset), shape.wide_result, shape.width)
        for places in turns():
            factors = list(map(_load, places, shape.wide_factors, [shape.width] * 2))
            for side, (place, wide) in enumerate(zip(places, shape.wide_factors, strict=True)):
                share = upstream * factors[1 - side] if len(factors) == 2 else upstream
                if wanted[side]:
                    place.at(offset).add(share if wide else share.summed())
    return module.define(f)


def _load(place: Pointer, wide: bool, width: int) -> Vector:
    return place.load(width) if wide else place.broadcast(width)


def _blocks(
    f: Function, shape: SumShape
) -> Iterator[tuple[Pointer, Callable[[], Iterator[list[Pointer]]]]]:
    """Opens the loop over the blocks. Gives a result's place, and a way to loop over its turns."""
    memory, sides = Pointer(f, "%memory"), len(shape.wide_factors)
    cursor = f.variable("ptr")
    f.do(f"store ptr %table, ptr {cursor}")
    with f.loop(shape.blocks):
        head = Pointer(f, f.get(f"load ptr, ptr {cursor}"))
        count = shape.turns or head.at(1).integer()

        def turns() -> Iterator[list[Pointer]]:
            with f.loop(count) as turn:
                entry = head.at(2).at(turn, sides)
                yield [memory.at(entry.at(side).integer()) for side in range(sides)]

        yield memory.at(head.integer()), turns
        f.do(f"store {head.at(2).at(count, sides)}, ptr {cursor}")
