"""Compiled graphs with their memory: one for a single point, and one for a table of examples."""

import ctypes
import functools
import math
import struct
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine.graph.view import numbers_of
from chalkgrad.engine.recording.recorded_graph import Graph

from ..emit import machine
from ..emit.forward_and_backward import write_passes
from ..emit.ir import Function, Integer
from ..emit.loads_and_stores import Pointer, gather
from ..emit.vector import Vector
from ..emit.workspace import Workspace
from ..plan.memory_layout import Layout, Zone
from ..plan.planner import Plan

Floats = NDArray[np.float64]
ADDRESS, COUNT = ctypes.c_void_p, ctypes.c_int64
_WORK_PER_CALL = 1e9  # multiply-adds: a quarter of a second on a slow machine
NOTHING = range(0)


class Executable:
    """A subclass writes its own functions round the passes, and then calls `link`.

    Gradients are found for `wanted`, which are the trained Values or else the inputs.
    """

    def __init__(self, graph: Graph, batch_size: int, trained: range, wanted: range) -> None:
        plan = Plan(graph, trained, wanted, one_example=batch_size == 1)
        self.graph, self.space = graph, Workspace(plan, batch_size)
        self.layout = self.space.layout
        self.forward, self.backward = write_passes(self.space, plan.each, self.layout.tile)
        self.forward_shared, self.backward_shared = write_passes(self.space, plan.shared, 1)
        self.inputs = self.layout.zones[Zone.INPUT].start
        self.outputs = self.layout.of(plan.outputs)
        self.captured = self.layout.address[graph.inputs : graph.inputs + len(graph.captured)]

    def begin(self, parameters: str = "", returns: str = "void") -> tuple[Function, Pointer]:
        module = self.space.module  # with no other threads, no other pointer reaches the memory
        memory = "ptr noalias %memory" if module.in_one_piece else "ptr %memory"
        f = Function(module, ", ".join(filter(None, [memory, parameters])), returns)
        return f, Pointer(f, "%memory")

    def load_tile(
        self, tile: Pointer, array: Pointer, width: int, rows: Pointer, left: Integer
    ) -> None:
        """Each row of `array` that is listed at `rows` becomes a lane of the tile.

        Spare lanes repeat the last of the `left` rows, and so meet no trouble of their own.
        """
        f, size = tile.f, self.layout.tile
        lanes, last = min(size, self.space.cpu.lanes), f.integer("sub", left, 1)
        with f.loop(size, lanes) as example:
            places = [f.smaller(f.integer("add", example, lane), last) for lane in range(lanes)]
            lines = [array.at(rows.at(place).integer(), width) for place in places]
            for column, _ in f.blocks(width, 1):
                tile.at(column, size).at(example).store(gather([x.at(column) for x in lines]))

    def link(self) -> None:
        self.code = machine.compiled(*self.space.module.sources(), self.space.cpu)
        self.memory = self.layout.allocate()
        self.start = self.memory.ctypes.data
        constants = self.space.plan.draft.constants
        self.memory[self.layout.address[list(constants)]] = list(constants.values())
        self.read_captured()

    def team_at_work(self) -> AbstractContextManager[None]:
        def helper() -> None:
            self.code.function("helper", None, ADDRESS)(self.start)

        return self.space.team.at_work(helper, self.memory)

    def read_captured(self) -> None:
        self.memory[self.captured] = numbers_of(self.graph.captured)

    def examples_per_call(self, between_updates: float = math.inf) -> int:
        """A cautious guess. Python cannot see Ctrl-C while machine code runs."""
        updating = 15 * len(self.space.plan.trained) / between_updates
        return 1 + int(_WORK_PER_CALL / (self.space.work_per_example + updating + 100))


class PointExecutable(Executable):
    """One output and its gradient, at one point."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, 1, NOTHING, range(graph.inputs))
        for name in ("value", "value_and_grad"):
            f, memory = self.begin(returns="double")
            memory.at(Layout.TROUBLE).store(Vector.constant(f, 1, 0.0))
            memory.run(self.forward_shared)
            memory.run(self.forward)
            if name == "value_and_grad":
                self.space.clear_gradients(memory)
                memory.at(self.outputs + self.layout.to_gradient).store(Vector.constant(f, 1, 1.0))
                memory.run(self.backward)
            result = memory.at(self.outputs).load() - memory.at(Layout.TROUBLE).load()
            f.do(f"ret double {result.lane(0)}")
            f.finish(name)
        self.link()
        self._value = self.code.function("value", ctypes.c_double, ADDRESS)
        self._both = self.code.function("value_and_grad", ctypes.c_double, ADDRESS)
        # Plain buffers, as NumPy takes longer over a few numbers than the machine code does.
        point = self.memory[self.inputs :][: graph.inputs].data
        self._write = functools.partial(struct.Struct(f"{graph.inputs}d").pack_into, point, 0)
        self._gradient = self.memory[self.inputs + self.layout.to_gradient :][: graph.inputs].data
        self._start = ADDRESS(self.start)
        self._lock = threading.Lock()

    def run(self, point: Sequence[float], differentiate: bool) -> tuple[float, list[float]] | None:
        """None if the eager engine must decide."""
        with self._lock:
            if self.graph.captured:
                self.read_captured()
            self._write(*point)
            value = (self._both if differentiate else self._value)(self._start)
            gradient: list[Any] = self._gradient.tolist() if differentiate else []
        return (value, gradient) if math.isfinite(sum(gradient, value)) else None


class TableExecutable(Executable):
    """The outputs for each row of an array."""

    BATCH_SIZE = 64

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, self.BATCH_SIZE, NOTHING, NOTHING)
        tile, width = self.layout.tile, len(graph.outputs)
        in_order = self.layout.table(range(tile))
        f, memory = self.begin("ptr %x, ptr %out, i64 %count")
        memory.at(Layout.TROUBLE).store(Vector.constant(f, 1, 0.0))
        memory.run(self.forward_shared)
        before = memory.at(Layout.TROUBLE).load()
        with f.loop("%count", tile) as first:
            left = f.integer("sub", "%count", first)
            x = Pointer(f, "%x").at(first, graph.inputs)
            self.load_tile(memory.at(self.inputs), x, graph.inputs, memory.at(in_order), left)
            memory.run(self.forward)
            doubt = memory.at(Layout.TROUBLE).load()  # 0, or NaN to spoil the tile's rows
            memory.at(Layout.TROUBLE).store(before)
            with f.loop(f.smaller(left, tile)) as example, f.loop(width) as column:
                number = memory.at(self.outputs).at(column, tile).at(example).load()
                row = Pointer(f, "%out").at(first, width).at(example, width)
                row.at(column).store(number - doubt)
        f.finish("outputs")
        self.link()
        self._outputs = self.code.function("outputs", None, ADDRESS, ADDRESS, ADDRESS, COUNT)

    def run(self, X: Floats) -> Floats:
        """The eager engine must look at any row that is not finite."""
        out = np.empty((len(X), len(self.graph.outputs)))
        with self.team_at_work():
            self._outputs(self.start, X.ctypes.data, out.ctypes.data, len(X))
        return out
