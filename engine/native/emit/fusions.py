"""The code for a fusion: its ops' formulas and partials, run on vectors.

The forward kernel works out each slope beside the value, where the two share most of their work,
and keeps it. The backward kernel is then the chain rule and nothing else.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.recording.recorded_graph import Nodes
from chalkgrad.engine.recording.refusal import failure
from chalkgrad.engine.stand_ins.reals import where

from ..plan.memory_layout import Addresses, Layout
from ..plan.stage_kinds import Fusion
from .ir import Function, Integer
from .lanes import Mask
from .loads_and_stores import Call, Pointer, Tally, gather
from .vector import Vector, collecting
from .workspace import Workspace

_PARAMETERS = "ptr %memory, ptr %table, ptr %kept"
_MOST_GATHERS = 64
_MOST_POINTERS = 16


class Column(NamedTuple):
    start: int | None  # in the table of addresses, or None if it lives in registers alone
    per_example: bool
    step: int | None  # from one node's cell to the next, if that is even within each stretch.
    # The table then has one address for each stretch, and not one for each node.
    wanted: bool  # it needs a gradient
    is_first: bool  # no other stage has given it one yet, so that this one stores and does not add


class Operation(NamedTuple):
    op: Op
    exponent: float | None
    operands: tuple[int, ...]  # places in the list of columns
    result: int
    is_padded: bool


class Pattern(NamedTuple):
    """A fusion without its addresses. Fusions with the same pattern share their code."""

    count: int  # type: ignore[assignment]
    stretch: int
    tile: int
    columns: tuple[Column, ...]
    operations: tuple[Operation, ...]


# How the backward kernel finds a number of the forward one.
_Recall = Callable[["_Spot"], Vector]


class _Edge(NamedTuple):
    source: int
    slope: _Recall
    closed: _Recall | None


def calls(space: Workspace, fusion: Fusion, tile: int) -> list[Call]:
    places: dict[Nodes, int] = {}
    operations = tuple(
        Operation(
            group.op,
            group.exponent,
            tuple(places.setdefault(column, len(places)) for column in group.operands),
            places.setdefault(group.results, len(places)),
            group.op in space.plan.padded,
        )
        for group in fusion.groups
    )
    addresses = space.layout.address[np.array(list(places))]
    stretch, steps = _stretches(addresses, tile, space.cpu.lanes)
    results = {group.results for group in fusion.groups}
    reads = Counter(chain.from_iterable(c for c in places if c not in results))
    columns, entries = [], list[int]()
    for nodes, cells, step in zip(places, addresses.tolist(), steps, strict=True):
        start = len(entries) if cells[0] >= 0 else None
        entries += [] if start is None else cells if step is None else cells[::stretch]
        wanted, is_first = space.needs_gradient(nodes), False
        if wanted and nodes not in results:
            is_first = space.is_first_to_reach(nodes, max(map(reads.__getitem__, nodes)) == 1)
        columns.append(Column(start, nodes[0] in space.varying, step, wanted, is_first))
    pattern = Pattern(addresses.shape[1], stretch, tile, tuple(columns), operations)
    kernels, kept = space.write_once(write_kernels, pattern)
    table = (space.module if space.module.in_one_piece else space.layout).table(entries)
    arguments = 0, table, space.layout.reserve(kept * pattern.count * tile)
    return [(kernel, arguments) for kernel in kernels]


def _stretches(addresses: Addresses, tile: int, lanes: int) -> tuple[int, list[int | None]]:
    """Cut the columns into equal stretches, in which as many as can be are evenly spaced.

    Gives a stretch's length, and each column's spacing or None.
    """
    stretch = addresses.shape[1]
    if tile > 1 or stretch == 1:
        return stretch, [None] * len(addresses)
    steps = np.diff(addresses)
    longest = [math.gcd(stretch, *(1 + np.flatnonzero(row != row[0])).tolist()) for row in steps]
    for length in sorted(longest, reverse=True):
        if math.gcd(stretch, length) >= lanes:
            stretch = math.gcd(stretch, length)
    pairs = zip(steps[:, 0].tolist(), longest, strict=True)
    return stretch, [None if length % stretch else step for step, length in pairs]


def write_kernels(space: Workspace, pattern: Pattern) -> tuple[list[str], int]:
    """Their names, and how many numbers the forward one keeps for each node."""
    lanes, to_gradient = space.cpu.lanes, space.layout.to_gradient
    forward, backward = Function(space.module, _PARAMETERS), Function(space.module, _PARAMETERS)
    trouble = Tally(forward, lanes if pattern.count * pattern.tile > 1 else 1)
    for spot in _spots(forward, pattern, lanes):
        edges, kept, suspects = _forward(spot)
        trouble.watch(suspects)
    if suspects:
        trouble.report(Pointer(forward, "%memory").at(Layout.TROUBLE))
    if not any(column.wanted for column in pattern.columns):
        return [forward.finish()], kept
    for spot in _spots(backward, pattern, lanes, to_gradient):
        _backward(spot, edges, to_gradient)
    return [forward.finish(), backward.finish()], kept


class _Spot:
    """One turn of a kernel's loop: some examples of one node, or some nodes of one example."""

    def __init__(
        self, f: Function, pattern: Pattern, stretch: Integer, offset: Integer, width: int
    ) -> None:
        self.f, self.pattern, self.width = f, pattern, width
        self.stretch, self.offset = stretch, offset  # of the first node, in its stretch
        self.example: Integer = 0
        self.tallies: dict[int, Tally] = {}  # for shared nodes' gradients, across the examples
        self._pointers: dict[int, list[Pointer]] = {}

    def pointers(self, place: int) -> list[Pointer]:
        """One for the whole vector, or else one for each lane."""
        column = self.pattern.columns[place]
        if place not in self._pointers:
            assert column.start is not None
            entry = Pointer(self.f, "%table").at(column.start)
            memory, lanes = Pointer(self.f, "%memory"), self.width if self.pattern.tile == 1 else 1
            if column.step is None:
                entry = self._at_node(entry, 1)
                self._pointers[place] = [memory.at(entry.at(i).integer()) for i in range(lanes)]
            else:
                first = memory.at(entry.at(self.stretch).integer()).at(self.offset, column.step)
                apart = range(1 if column.step in (0, 1) else lanes)
                self._pointers[place] = [first.at(i, column.step) for i in apart]
        return [p.at(self.example) if column.per_example else p for p in self._pointers[place]]

    def is_shared(self, place: int) -> bool:
        """Whether one cell serves every lane."""
        column = self.pattern.columns[place]
        return column.step == 0 or (self.pattern.tile > 1 and not column.per_example)

    def load(self, place: int, offset: int = 0) -> Vector:
        pointers = [pointer.at(offset) for pointer in self.pointers(place)]
        if self.is_shared(place):
            return pointers[0].broadcast(self.width)
        return gather(pointers) if len(pointers) > 1 else pointers[0].load(self.width)

    def pieces(self, place: int, vector: Vector) -> list[tuple[Pointer, Vector]]:
        pointers = self.pointers(place)
        if len(pointers) == 1:
            return [(pointers[0], vector)]
        return [(pointer, vector.pick([lane])) for lane, pointer in enumerate(pointers)]

    def add_gradient(self, place: int, share: Vector, to_gradient: int) -> None:
        if place in self.tallies:
            self.tallies[place].add(share)
            return
        is_first = self.pattern.columns[place].is_first
        share = share.summed() if self.is_shared(place) else share
        for pointer, piece in self.pieces(place, share):
            (Pointer.store if is_first else Pointer.add)(pointer.at(to_gradient), piece)

    def kept(self, index: int) -> Pointer:
        count, tile = self.pattern.count, self.pattern.tile
        array = Pointer(self.f, "%kept").at(index, count * tile)
        return self._at_node(array, tile).at(self.example)

    def _at_node(self, array: Pointer, cells: int) -> Pointer:
        return array.at(self.stretch, self.pattern.stretch * cells).at(self.offset, cells)


def _spots(f: Function, pattern: Pattern, lanes: int, to_gradient: int = 0) -> Iterator[_Spot]:
    """Open the loops, give each distinct body to be filled, and close them again."""
    stored = [place for place, column in enumerate(pattern.columns) if column.start is not None]
    if pattern.tile == 1:
        gathers = sum(pattern.columns[place].step not in (0, 1) for place in stored)
        with f.loop(pattern.count // pattern.stretch) as stretch:
            for node, width in f.blocks(pattern.stretch, lanes if gathers <= _MOST_GATHERS else 1):
                yield _Spot(f, pattern, stretch, node, width)
        return
    with f.loop(pattern.count) as node:
        spot = _Spot(f, pattern, 0, node, lanes)
        for place in stored:
            if len(stored) <= _MOST_POINTERS or spot.is_shared(place):
                spot.pointers(place)  # looked up once, outside the loop over the examples
            if to_gradient and spot.is_shared(place) and pattern.columns[place].wanted:
                spot.tallies[place] = Tally(f, lanes)
        with f.loop(pattern.tile, lanes) as spot.example:
            yield spot
        for place, tally in spot.tallies.items():
            spot.pointers(place)[0].at(to_gradient).add(tally.value.summed())


def _forward(spot: _Spot) -> tuple[dict[int, list[_Edge]], int, list[Vector]]:
    """Gives each result's edges, how many numbers were kept for them, and the suspects."""
    columns = spot.pattern.columns
    values: dict[int, Vector] = {}
    recalls: dict[str, _Recall] = {}
    edges: dict[int, list[_Edge]] = {}
    suspects: list[Vector] = []
    kept: list[Vector] = []

    def recall(vector: Vector) -> _Recall:
        if vector.is_constant:
            return lambda later: Vector(later.f, later.width, vector.name)
        if vector.name not in recalls:
            index = len(kept)
            spot.kept(index).store(vector)
            kept.append(vector)
            recalls[vector.name] = lambda later: later.kept(index).load(later.width)
        return recalls[vector.name]

    zero = Vector.constant(spot.f, spot.width, 0.0)
    for op, exponent, operands, result, is_padded in spot.pattern.operations:
        for place in operands:
            if place not in values:
                values[place] = spot.load(place)
                recalls[values[place].name] = methodcaller("load", place)
        xs: list[Vector | float] = [values[place] for place in operands]
        if is_padded:  # which would tie with the real operands, were they all -inf too
            suspects.append(values[operands[0]])
        xs += [] if exponent is None else [exponent]
        wanted = [i for i, place in enumerate(operands) if columns[place].wanted]
        try:
            with collecting(suspects):
                y = values[result] = zero._apply(op, xs)
            slopes = [zero.lift(s) for s in op.partials_at(y, xs, wanted)] if wanted else []
            closed = op.closed_at(y, xs) if wanted else []
        except Exception as error:
            raise failure(f"compiling {op.name}", error, op.forward, op.partials[0]) from error
        if columns[result].start is not None:
            for pointer, piece in spot.pieces(result, y):
                pointer.store(piece)
            recalls[y.name] = methodcaller("load", result)
        edges[result] = [
            _Edge(operands[i], recall(slope), None if shut is False else recall(zero.lift(shut)))
            for i, slope in zip(wanted, slopes, strict=True)
            if isinstance(shut := closed[i], Mask) or not shut
        ]
    return edges, len(kept), suspects


def _backward(spot: _Spot, edges: dict[int, list[_Edge]], to_gradient: int) -> None:
    """A node's shares add up in a register, which is written out after the last of them."""
    zero = Vector.constant(spot.f, spot.width, 0.0)
    shares: dict[int, Vector] = {}
    unwritten = {place for place, column in enumerate(spot.pattern.columns) if column.is_first}
    last_user = {edge.source: result for result in reversed(edges) for edge in edges[result]}
    for result in reversed(edges):
        upstream = shares.pop(result, None)
        if edges[result] and spot.pattern.columns[result].start is not None:
            outside = spot.load(result, to_gradient)
            upstream = outside if upstream is None else upstream + outside
        for source, slope, closed in edges[result] if upstream is not None else []:
            share = slope(spot) * upstream
            if closed is not None:
                share = where(closed(spot) > 0, 0.0, share)
            shares[source] = shares[source] + share if source in shares else share
        for source, _, _ in edges[result]:
            if source in shares and source not in edges and last_user[source] == result:
                spot.add_gradient(source, shares.pop(source), to_gradient)
                unwritten.discard(source)
    for source in sorted(unwritten):  # behind edges that are always closed
        spot.add_gradient(source, zero, to_gradient)
