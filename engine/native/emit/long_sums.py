"""The code for sums of any lengths: one loop, which reads its terms' addresses from a table."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..plan.memory_layout import Addresses
from ..plan.stage_kinds import Sums
from .ir import Function
from .loads_and_stores import Call, Pointer, Tally
from .vector import Vector
from .workspace import Workspace

# For each block, %blocks has its result's address, its first turn and its number of turns.
# For each turn, %turns has the address of each factor.
_PARAMETERS = "ptr %memory, ptr %blocks, ptr %turns"


class _Blocks(NamedTuple):
    """A turn of the loop takes `width` cells: so many examples, results, or terms of one result."""

    width: int
    results: Addresses  # an address for each block
    turns: list[Addresses]  # for each block, its factors' addresses, with a row for each turn
    wide_result: bool  # or else the lanes are added up into one cell
    wide_factors: list[bool]  # or else one cell serves every lane

    def each_block(self, f: Function) -> Iterator[tuple[Pointer, Pointer]]:
        """Its row of the table, and its result's place."""
        with f.loop(len(self.results)) as index:
            block = Pointer(f, "%blocks").at(index, 3)
            yield block, Pointer(f, "%memory").at(block.integer())

    def each_turn(self, block: Pointer) -> Iterator[tuple[list[Pointer], list[Vector]]]:
        """The factors' places, and the factors."""
        f, sides, counts = block.f, len(self.wide_factors), set(map(len, self.turns))
        first = Pointer(f, "%turns").at(block.at(1).integer(), sides)
        with f.loop(min(counts) if len(counts) == 1 else block.at(2).integer()) as turn:
            entry = first.at(turn, sides)
            places = [Pointer(f, "%memory").at(entry.at(side).integer()) for side in range(sides)]
            yield places, list(map(self.load, places, self.wide_factors))

    def load(self, place: Pointer, is_wide: bool) -> Vector:
        return place.load(self.width) if is_wide else place.broadcast(self.width)


def calls(space: Workspace, sums: Sums, tile: int) -> list[Call]:
    layout = space.layout
    results = layout.address[list(sums.results)]
    terms = [layout.address[np.array(lists).T] for lists in sums.factors]
    varies = [nodes[0] in space.varying for nodes in sums.factors[0]]
    widest = _across_nodes(results, terms, space.cpu.lanes) if tile == 1 else None
    blocks = widest or _Blocks(tile, results, terms, True, varies)
    counts = list(map(len, blocks.turns))
    tables = np.c_[blocks.results, np.cumsum(counts) - counts, counts], np.vstack(blocks.turns)
    arguments = 0, *(layout.table(table.ravel()) for table in tables)

    forward = Function(space.module, _PARAMETERS)
    for block, result in blocks.each_block(forward):
        tally = Tally(forward, blocks.width)
        for _, (first, *second) in blocks.each_turn(block):
            tally.add(first * second[0] if second else first)
        result.store(tally.value if blocks.wide_result else tally.value.summed())
    sides = [set(chain.from_iterable(side)) for side in zip(*sums.factors, strict=True)]
    wanted = [side for side, nodes in enumerate(sides) if space.needs_gradient(nodes)]
    if not wanted:
        return [(forward.finish(), arguments)]

    space.will_add_to(chain(*sides))
    backward = Function(space.module, _PARAMETERS)
    for block, result in blocks.each_block(backward):
        upstream = blocks.load(result.at(layout.to_gradient), blocks.wide_result)
        for places, factors in blocks.each_turn(block):
            for side in wanted:
                share = upstream * factors[1 - side] if len(factors) == 2 else upstream
                gradient = places[side].at(layout.to_gradient)
                gradient.add(share if blocks.wide_factors[side] else share.summed())
    return [(forward.finish(), arguments), (backward.finish(), arguments)]


def _across_nodes(results: Addresses, terms: list[Addresses], lanes: int) -> _Blocks | None:
    """With one example, fill the lanes with terms or else with results, if they lie in a row."""
    lengths, every_term = np.array(list(map(len, terms))), np.vstack(terms)
    sides = every_term.shape[1]
    for width in range(lanes, 1, -1):
        if not (lengths % width).any() and _step(every_term.reshape(-1, width, sides)) == 1:
            return _Blocks(width, results, [each[::width] for each in terms], False, [True] * sides)
        if len(results) % width or _step(results.reshape(-1, width)) != 1:
            continue
        if _step(lengths.reshape(-1, width)) == 0:
            starts = range(0, len(results), width)
            across = np.concatenate([np.stack(terms[i : i + width], axis=1) for i in starts])
            steps = [_step(across[:, :, side]) for side in range(sides)]
            if set(steps) <= {0, 1}:
                wide = [step == 1 for step in steps]
                return _Blocks(width, results[::width], terms[::width], True, wide)
    return None


def _step(addresses: Addresses) -> int | None:
    """The distance between neighbours in a row, if it is the same everywhere."""
    steps = np.diff(addresses, axis=1)
    return int(steps.flat[0]) if (steps == steps.flat[0]).all() else None
