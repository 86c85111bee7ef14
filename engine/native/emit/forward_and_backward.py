"""Strings the stages' kernels together into a forward pass and a backward pass."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from chalkgrad.engine.recording.recorded_graph import Graph, Nodes

from ..plan.memory_layout import Layout, Zone
from ..plan.stages import Fusion, Product, Stage, Stages
from . import machine
from .fusions import Column, Kernels, Line, Pattern, write_kernels
from .ir import Function, Integer, Module
from .loads_and_stores import Pointer
from .products import Shape, dot_rows, mix_rows, mix_rows_transposed
from .threads import Team

Call = tuple[str, tuple[int | str, ...]]  # a kernel, and the addresses or tables that it is given

_CALLS_PER_FUNCTION = 100
_CELLS_IN_CACHE = 2**16
_WORTH_SHARING = 2**19  # multiply-adds
_ROWS_PER_BLOCK = 6


class Passes:
    """Gradients are found for `wanted`, which are the trained Values or else the inputs."""

    def __init__(self, graph: Graph, batch_size: int, trained: range, wanted: range) -> None:
        self.cpu, self.module = cpu, module = machine.host(), Module()
        self.stages = Stages(graph, trained, one_example=batch_size == 1)
        self.layout = Layout(self.stages, self._tile(batch_size))
        self.team = Team(module, self.layout)
        self._wanted = self.stages.downstream_of(wanted)
        self._kernels: dict[Pattern, Kernels] = {}
        self._write_product = functools.cache(lambda write, shape: write(module, cpu, shape))
        self._shared = self._passes(self.stages.shared, 1)
        self._each = self._passes(self.stages.each, self.layout.tile)

    def forward_shared(self, memory: Pointer) -> None:
        _call_all(memory, self._shared[0])

    def forward(self, memory: Pointer) -> None:
        _call_all(memory, self._each[0])

    def backward(self, memory: Pointer) -> None:
        _call_all(memory, self._each[1])

    def backward_shared(self, memory: Pointer) -> None:
        _call_all(memory, self._shared[1])

    def clear_gradients(self, memory: Pointer, zone: Zone) -> None:
        cells, lanes = self.layout.zones[zone], self.cpu.lanes
        start = memory.at(cells.start + self.layout.to_gradient)
        start.clear(len(cells) + -len(cells) % lanes, lanes)  # a zone ends in spare cells

    def _tile(self, batch_size: int) -> int:
        """Equal tiles of whole vectors, small enough for the cache if the graph allows."""
        if batch_size == 1:
            return 1
        lanes = self.cpu.lanes
        largest = next(
            (t for t in (128, 64) if t * len(self.stages.varying) <= _CELLS_IN_CACHE), 32
        )
        tiles = -(-batch_size // largest)
        return -(-batch_size // (tiles * lanes)) * lanes

    def _passes(self, stages: Sequence[Stage], tile: int) -> tuple[list[Call], list[Call]]:
        forward: list[Call] = []
        backward: list[Call] = []
        for stage in stages:
            there, *back = (
                self._product(stage) if isinstance(stage, Product) else self._fusion(stage, tile)
            )
            forward.append(there)
            backward += back
        return self._bundled(forward), self._bundled(backward[::-1])

    def _bundled(self, calls: list[Call]) -> list[Call]:
        """Keep every function short, so that compiling takes time in proportion to the graph."""
        if len(calls) <= _CALLS_PER_FUNCTION:
            return calls
        bundles: list[Call] = []
        for start in range(0, len(calls), _CALLS_PER_FUNCTION):
            f = Function(self.module, "ptr %memory")
            _call_all(Pointer(f, "%memory"), calls[start : start + _CALLS_PER_FUNCTION])
            bundles.append((self.module.define(f), (0,)))
        return bundles

    def _product(self, product: Product) -> list[Call]:
        """The forward call, then the backward ones."""
        w, x, z = map(self.layout.of, product[:3])
        dw, dx, dz = (address + self.layout.to_gradient for address in (w, x, z))
        inputs, units, tile = len(product.inputs), len(product.outputs), self.layout.tile
        # Each is a kind of kernel, its result's rows, columns and terms, and its A, B and C.
        if tile > 1:
            forward = mix_rows, (units, tile, inputs), (w, x, z)
            to_weights = dot_rows, (units, inputs, tile), (dz, x, dw)
            to_inputs = mix_rows_transposed, (inputs, tile, units), (w, dz, dx)
        elif product.by_rows:
            forward = dot_rows, (1, units, inputs), (x, w, z)
            to_weights = mix_rows, (units, inputs, 1), (dz, x, dw)
            to_inputs = mix_rows, (1, inputs, units), (dz, w, dx)
        else:
            forward = mix_rows, (1, units, inputs), (x, w, z)
            to_weights = mix_rows, (inputs, units, 1), (x, dz, dw)
            to_inputs = dot_rows, (1, inputs, units), (dz, w, dx)
        jobs = [forward]
        jobs += [] if self._wanted.isdisjoint(product.weights) else [to_weights]
        jobs += [] if self._wanted.isdisjoint(product.inputs) else [to_inputs]
        return [
            self._multiplication(write, Shape(*sizes, place > 0, sizes[0]), addresses)
            for place, (write, sizes, addresses) in enumerate(jobs)
        ]

    def _multiplication(self, write: Any, shape: Shape, addresses: tuple[int, int, int]) -> Call:
        if shape.rows * shape.columns * shape.terms < _WORTH_SHARING:
            return self._write_product(write, shape), addresses

        def piece(memory: Pointer, row: Integer, rows: int) -> None:
            a, b, c = map(memory.at, addresses)
            a = a.at(row, 1 if write is mix_rows_transposed else shape.terms)
            kernel = self._write_product(write, shape._replace(rows=rows))
            memory.f.do(f"call void {kernel}({a}, {b}, {c.at(row, shape.columns)})")

        f = Function(self.module, "ptr %memory")
        self.team.share(Pointer(f, "%memory"), shape.rows, _ROWS_PER_BLOCK, piece)
        return self.module.define(f), (0,)

    def _fusion(self, fusion: Fusion, tile: int) -> list[Call]:
        places: dict[Nodes, int] = {}
        lines = tuple(
            Line(
                group.op,
                group.exponent,
                tuple(places.setdefault(column, len(places)) for column in group.operands),
                places.setdefault(group.results, len(places)),
            )
            for group in fusion.groups
        )
        addresses = self.layout.address[np.array(list(places))]
        stored = addresses[:, 0] >= 0
        in_order = (np.diff(addresses) == 1).all(axis=1)
        columns = tuple(
            Column(
                row if is_stored else None,
                nodes[0] in self.stages.varying,
                side_by_side,
                not self._wanted.isdisjoint(nodes),
            )
            for nodes, row, is_stored, side_by_side in zip(
                places, (stored.cumsum() - 1).tolist(), stored, in_order.tolist(), strict=True
            )
        )
        pattern = Pattern(addresses.shape[1], tile, columns, lines)
        if pattern not in self._kernels:
            lanes, to_gradient = self.cpu.lanes, self.layout.to_gradient
            self._kernels[pattern] = write_kernels(self.module, pattern, lanes, to_gradient)
        forward, backward, kept_cells = self._kernels[pattern]
        table = self.module.table(addresses[stored].ravel().tolist())
        kept = self.layout.reserve(kept_cells)
        kernels = [forward, backward] if any(column.wanted for column in columns) else [forward]
        return [(kernel, (0, table, kept)) for kernel in kernels]


def _call_all(memory: Pointer, calls: Sequence[Call]) -> None:
    for kernel, addresses in calls:
        arguments = [str(memory.at(a)) if isinstance(a, int) else f"ptr {a}" for a in addresses]
        memory.f.do(f"call void {kernel}({', '.join(arguments)})")
