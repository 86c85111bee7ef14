"""Where each number lives. A program's whole state is one array of 8-byte cells."""

import enum
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine.recording.recorded_graph import Nodes

from .planner import Plan
from .stage_kinds import Fusion, Interpreted, Lookups, Sums

Addresses = NDArray[np.int64]
Integers = Sequence[int] | Addresses
CELLS_PER_LINE = 8  # of the processor's cache


class Zone(enum.IntEnum):
    TRAINED = 0
    FIXED = 1  # constants, and captured Values that are not trained
    SHARED = 2  # computed from those two alone
    INPUT = 3  # from here on, a node has one cell for each example of a tile
    VARYING = 4


class Layout:
    """A tile is as many examples as go through the graph together.

    There is a copy of the memory for each part of a batch that can have a thread of its own.
    """

    TROUBLE = 0  # this cell turns NaN once a number is met that the eager engine must look at
    SIZE = 1  # this one says how far it is to the next copy of the memory

    def __init__(self, plan: Plan, tile: int, copies: int) -> None:
        self.tile, self.copies = tile, copies
        self.size = CELLS_PER_LINE
        self._tables: list[tuple[int, Integers]] = []
        graph = plan.draft
        self.columns = _stored_columns(plan)
        zones = np.full(graph.size, Zone.FIXED, np.int8)
        zones[plan.trained.start : plan.trained.stop] = Zone.TRAINED
        zones[list(graph.nodes)] = Zone.SHARED
        zones[list(graph.varying)] = Zone.VARYING
        zones[: graph.inputs] = Zone.INPUT

        # In order of first mention, so that runs stay whole, and most columns do too.
        leaves = chain(range(graph.leaves), graph.constants)
        mentioned = np.fromiter(chain(plan.runs, *self.columns, leaves), np.int64)
        order = mentioned[np.sort(np.unique(mentioned, return_index=True)[1])]
        self.address = np.full(graph.size, -1)  # which stays -1 for nodes that stay in registers
        self.zones: dict[Zone, range] = {}
        for zone in Zone:
            members, cells = order[zones[order] == zone], tile if zone >= Zone.INPUT else 1
            start = self.reserve(cells * len(members))
            self.zones[zone] = range(start, start + cells * len(members))
            self.address[members] = start + cells * np.arange(len(members))
        # Each gradient lies this far after its value.
        self.to_gradient = self.reserve(self.size)

    def reserve(self, cells: int) -> int:
        start = self.size
        self.size += cells + -cells % CELLS_PER_LINE
        return start

    def table(self, integers: Integers) -> int:
        """The address of cells that will hold these integers, which are most often addresses."""
        self._tables.append((self.reserve(len(integers)), integers))
        return self._tables[-1][0]

    def of(self, nodes: Nodes) -> int:
        """Where a run of nodes starts."""
        return int(self.address[nodes[0]])

    def allocate(self) -> NDArray[np.float64]:
        cells = self.copies * self.size
        spare = np.zeros(cells + CELLS_PER_LINE)
        memory = spare[-spare.ctypes.data // 8 % CELLS_PER_LINE :][:cells]
        copies = memory.view(np.int64).reshape(self.copies, -1)
        for start, integers in [*self._tables, (self.SIZE, [self.size])]:
            copies[:, start : start + len(integers)] = integers
        return memory


def _stored_columns(plan: Plan) -> list[Nodes]:
    """What stages other than products read from memory, and their results that are read."""
    read: list[Nodes] = []
    results: list[Nodes] = []
    always_stored: list[Nodes] = []
    for stage in plan.shared + plan.each:
        if isinstance(stage, Fusion):
            made = [group.results for group in stage.groups]
            read += [c for group in stage.groups for c in group.operands if c not in made]
            results += made
        elif isinstance(stage, Interpreted):
            read.append(tuple(stage.nodes))
        elif isinstance(stage, Sums):
            read += chain.from_iterable(stage.factors)
            always_stored.append(stage.results)
        elif isinstance(stage, Lookups):
            read += [stage.indices, *chain.from_iterable(dict.fromkeys(stage.tables))]
            always_stored.append(stage.results)
    needed = set(chain.from_iterable(read))
    stored = [c for c in results if not (needed.isdisjoint(c) and plan.runs.keys().isdisjoint(c))]
    return stored + always_stored + read
