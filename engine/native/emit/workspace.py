"""What the writers of a graph's code share: its memory, its module and its threads."""

import functools
from collections.abc import Iterable
from itertools import chain

import numpy as np

from chalkgrad.engine.recording.recorded_graph import Nodes

from ..plan.memory_layout import Layout
from ..plan.planner import Plan
from ..plan.stage_kinds import Product
from . import machine
from .ir import Module
from .loads_and_stores import Pointer
from .threads import Team

_CELLS_IN_CACHE = 2**16
_LARGEST_INLINED = 2**12  # cells
_WIDE_MATRIX = 2**14  # weights
_WORK_OF_A_NODE, _WORK_OF_COPYING, _SMALLEST_PART = 12, 20, 2**18  # multiply-adds
_MOST_CLEARINGS = 16
_SMALLEST_GAP = 32  # cells. It is quicker to clear fewer than to go round them


class Workspace:
    def __init__(self, plan: Plan, batch_size: int) -> None:
        self.plan, self.varying, self.cpu = plan, plan.draft.varying, machine.host()
        self.matrices = [s.every_use for s in plan.each if isinstance(s, Product) and s.every_use]
        # Roughly, as so many of a matrix's multiply-adds.
        self.work_per_example = _WORK_OF_A_NODE * len(self.varying)
        self.work_per_example += sum(len(m.weights) * m.uses for m in self.matrices)
        parts = self._parts(batch_size) if plan.trained else 1
        self.layout = Layout(plan, self._tile(batch_size, parts), parts)
        # A step on one example of a small net takes less time than its stages spend handing on.
        is_small = batch_size == 1 and self.layout.size < _LARGEST_INLINED
        self.module = Module(in_one_piece=is_small and bool(plan.trained))
        self.team = Team(self.module, self.layout)
        # Matrices whose whole gradient is one product, which is left for the update to make.
        self.put_off = self._lone_matrices() if batch_size <= self.layout.tile else []
        # A loop in the user's code repeats its stages, whose kernels need writing only once.
        self.write_once = functools.cache(lambda write, shape: write(self, shape))
        self._has_gradient = set(plan.outputs)
        self._to_clear: list[int] = []

    def _tile(self, batch_size: int, parts: int) -> int:
        """Equal tiles of whole vectors, small enough for the cache if the graph allows."""
        if batch_size == 1:
            return 1
        lanes = self.cpu.lanes
        # Each tile reads all the weights, so it may as well take as much room as they do.
        room = max(_CELLS_IN_CACHE, sum(len(matrix.weights) for matrix in self.matrices))
        largest = next((t for t in (128, 64, 32) if t * len(self.varying) <= room), 16)
        tiles = parts * -(-batch_size // (largest * parts))
        return -(-batch_size // (tiles * lanes)) * lanes

    def _parts(self, batch_size: int) -> int:
        """How many threads a batch can keep busy, when each must first copy the weights."""
        if any(len(matrix.weights) >= _WIDE_MATRIX for matrix in self.matrices):
            return 1  # it is better to share out the matrix
        draft = self.plan.draft
        copying = _WORK_OF_COPYING * (draft.leaves - draft.inputs + len(draft.constants))
        most = batch_size * self.work_per_example // max(_SMALLEST_PART, copying)
        return next((n for n in (4, 2) if n <= min(most, batch_size // (2 * self.cpu.lanes))), 1)

    def _lone_matrices(self) -> list[Product]:
        """Those made of trained Values that nothing else reads."""
        read, trained = set(chain.from_iterable(self.layout.columns)), self.plan.trained
        return [m for m in self.matrices if m.weights[0] in trained and read.isdisjoint(m.weights)]

    # The stages ask about gradients in the order of the backward pass. The first to reach a node
    # stores its share if it can, which saves clearing that gradient beforehand.

    def needs_gradient(self, nodes: Iterable[int]) -> bool:
        return not self.plan.draft.wanted.isdisjoint(nodes)

    def is_first_to_reach(self, nodes: Nodes, may_store: bool = True) -> bool:
        """Whether a stage may store these nodes' gradients. If not, it adds to them."""
        if may_store and nodes[0] in self.varying and self._has_gradient.isdisjoint(nodes):
            self._has_gradient.update(nodes)
            return True
        self.will_add_to(nodes)
        return False

    def will_add_to(self, nodes: Iterable[int]) -> None:
        new = self.varying.intersection(nodes) - self._has_gradient
        self._to_clear += new
        self._has_gradient |= new

    def clear_gradients(self, memory: Pointer) -> None:
        """Those that are only ever added to, in a few long sweeps."""
        if self._to_clear:
            starts = np.sort(self.layout.address[self._to_clear]) + self.layout.to_gradient
            gaps = np.diff(starts) - self.layout.tile
            widest = np.argsort(gaps, kind="stable")[-_MOST_CLEARINGS:]
            for part in np.split(starts, 1 + np.sort(widest[gaps[widest] >= _SMALLEST_GAP])):
                cells = int(part[-1] - part[0]) + self.layout.tile
                memory.at(int(part[0])).clear(cells, self.cpu.lanes)
