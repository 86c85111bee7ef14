"""Strings the stages' kernels together into a forward pass and a backward pass."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from chalkgrad.engine.recording.recorded_graph import Graph, Nodes

from ..plan.memory_layout import Layout
from ..plan.stage_kinds import Fusion, Lookups, Product, Stage, Sums
from ..plan.stages import Stages
from . import long_sums, machine
from .fusions import Column, Line, Pattern, write_kernels
from .gather_and_scatter import LookupShape, write_gather, write_scatter
from .ir import Function, Module
from .loads_and_stores import Call, Pointer, call_all
from .product_calls import ProductCalls
from .threads import Team

_CALLS_PER_FUNCTION = 100
_CELLS_IN_CACHE = 2**16
_LARGEST_INLINED = 2**12  # cells
_WIDE_MATRIX = 2**14  # weights
_WORK_OF_A_NODE, _WORK_OF_COPYING, _SMALLEST_PART = 12, 20, 2**18  # multiply-adds
_MOST_CLEARINGS = 16
_SMALLEST_GAP = 32  # cells. It is quicker to clear fewer than to go round them


class Passes:
    """Gradients are found for `wanted`, which are the trained Values or else the inputs."""

    def __init__(self, graph: Graph, batch_size: int, trained: range, wanted: range) -> None:
        self.cpu, self.module = machine.host(), Module()
        self.stages = Stages(graph, trained, wanted, one_example=batch_size == 1)
        self._varying, self._wanted = self.stages.draft.varying, self.stages.draft.wanted
        self._matrices = [
            s.every_use for s in self.stages.each if isinstance(s, Product) and s.every_use
        ]
        # Roughly, as so many of a matrix's multiply-adds.
        self.work_per_example = _WORK_OF_A_NODE * len(self._varying)
        self.work_per_example += sum(len(m.weights) * m.uses for m in self._matrices)
        parts = self._parts(batch_size, graph) if trained else 1
        self.layout = Layout(self.stages, self._tile(batch_size, parts), parts)
        # A step on one example of a small net takes less time than its stages spend handing on.
        is_small = self.layout.size < _LARGEST_INLINED
        self.module.in_one_piece = batch_size == 1 and bool(trained) and is_small
        self.team = Team(self.module, self.layout)
        self.products = ProductCalls(self.module, self.cpu, self.layout, self.team)
        # Matrices whose whole gradient is one product, which is left for the update to make.
        self.put_off = self._lone_matrices() if batch_size <= self.layout.tile else []
        self._write = functools.cache(lambda write, *details: write(self.module, *details))
        self._has_gradient = set(self.stages.outputs)
        self._to_clear: list[int] = []
        self.forward, self.backward = self._passes(self.stages.each, self.layout.tile)
        self.forward_shared, self.backward_shared = self._passes(self.stages.shared, 1)

    def clear_gradients(self, memory: Pointer) -> None:
        """Most are first written by a plain store. Only those that are just added to need this."""
        if self._to_clear:
            starts = np.sort(self.layout.address[self._to_clear]) + self.layout.to_gradient
            gaps = np.diff(starts) - self.layout.tile
            widest = np.argsort(gaps, kind="stable")[-_MOST_CLEARINGS:]
            for part in np.split(starts, 1 + np.sort(widest[gaps[widest] >= _SMALLEST_GAP])):
                cells = int(part[-1] - part[0]) + self.layout.tile
                memory.at(int(part[0])).clear(cells, self.cpu.lanes)

    def _tile(self, batch_size: int, parts: int) -> int:
        """Equal tiles of whole vectors, small enough for the cache if the graph allows."""
        if batch_size == 1:
            return 1
        lanes = self.cpu.lanes
        # Each tile reads all the weights, so it may as well take as much room as they do.
        room = max(_CELLS_IN_CACHE, sum(len(matrix.weights) for matrix in self._matrices))
        largest = next((t for t in (128, 64, 32) if t * len(self._varying) <= room), 16)
        tiles = parts * -(-batch_size // (largest * parts))
        return -(-batch_size // (tiles * lanes)) * lanes

    def _parts(self, batch_size: int, graph: Graph) -> int:
        """How many threads a batch can keep busy, when each must first copy the weights."""
        if any(len(matrix.weights) >= _WIDE_MATRIX for matrix in self._matrices):
            return 1  # it is better to share out the matrix
        copying = _WORK_OF_COPYING * (len(graph.captured) + len(graph.constants))
        most = batch_size * self.work_per_example // max(_SMALLEST_PART, copying)
        return next((n for n in (4, 2) if n <= min(most, batch_size // (2 * self.cpu.lanes))), 1)

    def _lone_matrices(self) -> list[Product]:
        """Those made of trained Values that nothing else reads."""
        read, trained = set(chain.from_iterable(self.layout.columns)), self.stages.trained
        return [m for m in self._matrices if m.weights[0] in trained and read.isdisjoint(m.weights)]

    def _passes(self, stages: Sequence[Stage], tile: int) -> list[Callable[[Pointer], None]]:
        """A stage gives its forward call, then its backward ones. They are met last to first."""
        writers: dict[type, Callable[[Any, int], list[Call]]] = {
            Product: self._product,
            Sums: self._sums,
            Lookups: self._lookups,
            Fusion: self._fusion,
        }
        calls = [writers[type(stage)](stage, tile) for stage in reversed(stages)]
        passes = [there for there, *_ in reversed(calls)], [c for _, *back in calls for c in back]
        return [functools.partial(call_all, calls=self._bundled(each)) for each in passes]

    def _bundled(self, calls: list[Call]) -> list[Call]:
        """Keep every function short, so that compiling takes time in proportion to the graph."""
        if len(calls) <= _CALLS_PER_FUNCTION:
            return calls
        bundles: list[Call] = []
        for start in range(0, len(calls), _CALLS_PER_FUNCTION):
            f = Function(self.module, "ptr %memory")
            call_all(Pointer(f, "%memory"), calls[start : start + _CALLS_PER_FUNCTION])
            bundles.append((self.module.define(f), (0,)))
        return bundles

    def _is_first_to_reach(self, nodes: Nodes, may_store: bool = True) -> bool:
        """Whether a stage may store these nodes' gradients. If not, it adds to them."""
        if may_store and nodes[0] in self._varying and self._has_gradient.isdisjoint(nodes):
            self._has_gradient.update(nodes)
            return True
        self._will_add_to(nodes)
        return False

    def _will_add_to(self, nodes: Iterable[int]) -> None:
        new = self._varying.intersection(nodes) - self._has_gradient
        self._to_clear += new
        self._has_gradient |= new

    def _product(self, product: Product, _: int) -> list[Call]:
        calls, whole = [self.products.forward(product)], product.every_use
        if not self._wanted.isdisjoint(product.inputs):
            calls.append(self.products.to_inputs(product, self._is_first_to_reach(product.inputs)))
        is_put_off = any(whole is matrix for matrix in self.put_off)
        if whole and not is_put_off and not self._wanted.isdisjoint(whole.weights):
            calls.append(self.products.to_weights(whole))
        return calls

    def _sums(self, sums: Sums, tile: int) -> list[Call]:
        address = self.layout.address
        sides = [set(chain.from_iterable(side)) for side in zip(*sums.factors, strict=True)]
        shape, table = long_sums.arrange(
            address[list(sums.results)],
            [address[np.array(lists).T] for lists in sums.factors],
            tuple(nodes[0] in self._varying for nodes in sums.factors[0]),
            tile,
            self.cpu.lanes,
        )
        kernels = [self._write(long_sums.write_forward, shape)]
        wanted = tuple(not self._wanted.isdisjoint(side) for side in sides)
        if any(wanted):
            self._will_add_to(chain(*sides))
            to_gradient = self.layout.to_gradient
            kernels.append(self._write(long_sums.write_backward, shape, wanted, to_gradient))
        arguments = 0, self.layout.table(table)
        return [(kernel, arguments) for kernel in kernels]

    def _lookups(self, lookups: Lookups, tile: int) -> list[Call]:
        layout, (width, entries) = self.layout, np.shape(lookups.tables[0])
        distinct = dict.fromkeys(lookups.tables)
        rows = {
            table: layout.table(layout.address[np.array(table).T].ravel()) for table in distinct
        }
        table = np.c_[
            layout.address[list(lookups.indices)],
            [rows[table] for table in lookups.tables],
            layout.address[list(lookups.results)].reshape(-1, width),
        ].ravel()
        nodes = set().union(*chain(*distinct))
        shape = LookupShape(len(lookups.indices), entries, width, tile, nodes <= self._varying)
        kernels = [self._write(write_gather, shape)]
        if not self._wanted.isdisjoint(nodes):
            self._will_add_to(nodes)
            kernels.append(self._write(write_scatter, shape, layout.to_gradient))
        arguments = 0, layout.table(table), layout.reserve(shape.lookups * tile)
        return [(kernel, arguments) for kernel in kernels]

    def _fusion(self, fusion: Fusion, tile: int) -> list[Call]:
        places: dict[Nodes, int] = {}
        lines = tuple(
            Line(
                group.op,
                group.exponent,
                tuple(places.setdefault(column, len(places)) for column in group.operands),
                places.setdefault(group.results, len(places)),
                group.op in self.stages.padded,
            )
            for group in fusion.groups
        )
        addresses = self.layout.address[np.array(list(places))]
        stretch, steps = _stretches(addresses, tile, self.cpu.lanes)
        results = {group.results for group in fusion.groups}
        reads = Counter(chain.from_iterable(c for c in places if c not in results))
        columns, entries = [], list[int]()
        for nodes, cells, step in zip(places, addresses.tolist(), steps, strict=True):
            start = len(entries) if cells[0] >= 0 else None
            entries += [] if start is None else cells if step is None else cells[::stretch]
            wanted, first = not self._wanted.isdisjoint(nodes), False
            if wanted and nodes not in results:
                first = self._is_first_to_reach(nodes, max(map(reads.__getitem__, nodes)) == 1)
            varies = nodes[0] in self._varying
            columns.append(Column(start, varies, step, wanted, first))
        pattern = Pattern(addresses.shape[1], stretch, tile, tuple(columns), lines)
        forward, backward, kept_cells = self._write(
            write_kernels, pattern, self.cpu.lanes, self.layout.to_gradient
        )
        home = self.module if self.module.in_one_piece else self.layout
        table = home.table(entries)
        kept = self.layout.reserve(kept_cells)
        kernels = [forward, backward] if any(column.wanted for column in columns) else [forward]
        return [(kernel, (0, table, kept)) for kernel in kernels]


def _stretches(addresses: Any, tile: int, lanes: int) -> tuple[int, list[int | None]]:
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
