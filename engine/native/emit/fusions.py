"""The code for a fusion: its ops' formulas and partials, run on vectors.

The forward kernel works out each slope beside the value, where the two share most of their work,
and keeps it. The backward kernel is then the chain rule and nothing else.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.recording.refusal import failure
from chalkgrad.engine.stand_ins.reals import where

from ..plan.memory_layout import Layout
from .ir import Function, Integer, Module
from .lanes import Mask
from .loads_and_stores import Pointer, Tally, gather
from .vector import Vector, collecting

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


class Line(NamedTuple):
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
    lines: tuple[Line, ...]


class Kernels(NamedTuple):
    forward: str
    backward: str
    kept_cells: int


class _Note(NamedTuple):
    """Where the backward kernel finds a number of the forward one."""

    source: str  # "constant", "column" or "kept"
    which: Any


class _Edge(NamedTuple):
    source: int
    slope: _Note
    closed: _Note | None


def write_kernels(module: Module, pattern: Pattern, lanes: int, to_gradient: int) -> Kernels:
    forward, backward = Function(module, _PARAMETERS), Function(module, _PARAMETERS)
    trouble = Tally(forward, lanes if pattern.count * pattern.tile > 1 else 1)
    at_risk = False
    for spot in _spots(forward, pattern, lanes):
        edges, kept, suspects = _forward(spot)
        trouble.watch(suspects)
        at_risk = at_risk or bool(suspects)
    if at_risk:
        trouble.report(Pointer(forward, "%memory").at(Layout.TROUBLE))
    for spot in _spots(backward, pattern, lanes, to_gradient):
        _backward(spot, edges, to_gradient)
    kept_cells = kept * pattern.count * pattern.tile
    return Kernels(module.define(forward), module.define(backward), kept_cells)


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
        for pointer, piece in self.pieces(
            place, share.summed() if self.is_shared(place) else share
        ):
            (Pointer.store if is_first else Pointer.add)(pointer.at(to_gradient), piece)

    def kept(self, index: int) -> Pointer:
        count, tile = self.pattern.count, self.pattern.tile
        return self._at_node(Pointer(self.f, "%kept").at(index, count * tile), tile).at(
            self.example
        )

    def _at_node(self, array: Pointer, cells: int) -> Pointer:
        return array.at(self.stretch, self.pattern.stretch * cells).at(self.offset, cells)

    def recall(self, note: _Note) -> Vector:
        if note.source == "constant":
            return Vector(self.f, self.width, note.which)
        if note.source == "column":
            return self.load(note.which)
        return self.kept(note.which).load(self.width)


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
            tally.pour_into(spot.pointers(place)[0].at(to_gradient))


def _forward(spot: _Spot) -> tuple[dict[int, list[_Edge]], int, list[Vector]]:
    """Gives each result's edges, how many numbers were kept for them, and the suspects."""
    columns = spot.pattern.columns
    values: dict[int, Vector] = {}
    notes: dict[str, _Note] = {}
    edges: dict[int, list[_Edge]] = {}
    suspects: list[Vector] = []
    kept: list[Vector] = []

    def note(vector: Vector) -> _Note:
        if vector.is_constant:
            return _Note("constant", vector.name)
        if vector.name not in notes:
            notes[vector.name] = _Note("kept", len(kept))
            spot.kept(len(kept)).store(vector)
            kept.append(vector)
        return notes[vector.name]

    zero = Vector.constant(spot.f, spot.width, 0.0)
    for op, exponent, operands, result, is_padded in spot.pattern.lines:
        for place in operands:
            if place not in values:
                values[place] = spot.load(place)
                notes[values[place].name] = _Note("column", place)
        xs: list[Any] = [values[place] for place in operands]
        if is_padded:  # which would tie with the real operands, were they all -inf too
            suspects.append(xs[0])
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
            notes[y.name] = _Note("column", result)
        edges[result] = [
            _Edge(operands[i], note(slope), note(zero.lift(shut)) if shut is not False else None)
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
            share = spot.recall(slope) * upstream
            if closed is not None:
                share = where(spot.recall(closed) > 0, 0.0, share)
            shares[source] = shares[source] + share if source in shares else share
        for source, _, _ in edges[result]:
            if source in shares and source not in edges and last_user[source] == result:
                spot.add_gradient(source, shares.pop(source), to_gradient)
                unwritten.discard(source)
    for source in sorted(unwritten):  # behind edges that are always closed
        spot.add_gradient(source, zero, to_gradient)
