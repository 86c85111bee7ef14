"""Where each number lives. A program's whole state is one array of 8-byte cells."""

import enum
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine.recording.recorded_graph import Nodes

from .stages import Fusion, Stages

CELLS_PER_LINE = 8  # of the processor's cache


class Zone(enum.IntEnum):
    TRAINED = 0
    FIXED = 1  # constants, and captured Values that are not trained
    SHARED = 2  # computed from those two alone
    INPUT = 3  # from here on, a node has one cell for each example of a tile
    VARYING = 4


class Layout:
    """A tile is as many examples as go through the graph together."""

    TROUBLE = 0  # this cell turns NaN once a number is met that the eager engine must look at

    def __init__(self, stages: Stages, tile: int) -> None:
        self.tile = tile
        self.size = CELLS_PER_LINE
        graph = stages.graph
        zones = np.full(graph.size, Zone.FIXED, np.int8)
        zones[stages.trained.start : stages.trained.stop] = Zone.TRAINED
        zones[list(graph.nodes)] = Zone.SHARED
        zones[list(stages.varying)] = Zone.VARYING
        zones[: graph.inputs] = Zone.INPUT

        # In order of first mention, so that runs stay whole, and most columns do too.
        leaves = chain(range(graph.inputs + len(graph.captured)), graph.constants)
        mentioned = np.fromiter(chain(stages.runs, *_stored_columns(stages), leaves), np.int64)
        order = mentioned[np.sort(np.unique(mentioned, return_index=True)[1])]
        self.address = np.full(graph.size, -1)  # which stays -1 for nodes that stay in registers
        self.zones: dict[Zone, range] = {}
        for zone in Zone:
            members, cells = order[zones[order] == zone], tile if zone >= Zone.INPUT else 1
            start = self.reserve(len(members) * cells)
            self.address[members] = start + cells * np.arange(len(members))
            self.zones[zone] = range(start, start + len(members) * cells)
        # Each gradient lies this far after its value.
        self.to_gradient = self.reserve(self.size)

    def reserve(self, cells: int) -> int:
        start = self.size
        self.size += cells + -cells % CELLS_PER_LINE
        return start

    def of(self, nodes: Nodes) -> int:
        """Where a run of nodes starts."""
        return int(self.address[nodes[0]])

    def allocate(self) -> NDArray[np.float64]:
        spare = np.zeros(self.size + CELLS_PER_LINE)
        return spare[-spare.ctypes.data // 8 % CELLS_PER_LINE :][: self.size]


def _stored_columns(stages: Stages) -> list[Nodes]:
    """What the fusions read from memory, and those of their results that are read elsewhere."""
    fusions = [stage for stage in stages.shared + stages.each if isinstance(stage, Fusion)]
    read: list[Nodes] = []
    for fusion in fusions:
        made = {group.results for group in fusion.groups}
        read += [c for group in fusion.groups for c in group.operands if c not in made]
    needed = set(chain(*read))
    results = [group.results for fusion in fusions for group in fusion.groups]
    return [c for c in results if any(n in needed or n in stages.runs for n in c)] + read
