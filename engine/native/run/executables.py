"""Compiled graphs with their memory: one for a single point, and one for a table of examples."""

import ctypes
import math
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine.graph.view import numbers_of
from chalkgrad.engine.recording.recorded_graph import Graph

from ..emit import machine
from ..emit.forward_and_backward import Passes
from ..emit.ir import Function
from ..emit.loads_and_stores import Pointer
from ..emit.tiles import load_tile, store_tile
from ..emit.vector import Vector
from ..plan.memory_layout import Layout, Zone

Floats = NDArray[np.float64]
ADDRESS, COUNT = ctypes.c_void_p, ctypes.c_int64
_WORK_PER_CALL = 1e9  # multiply-adds: a quarter of a second on a slow machine
NOTHING = range(0)


class Executable:
    """A subclass writes its own functions round the passes, and then calls `link`."""

    def __init__(self, graph: Graph, batch_size: int, trained: range, wanted: range) -> None:
        self.graph = graph
        self.passes = Passes(graph, batch_size, trained, wanted)
        self.layout = self.passes.layout
        self.inputs = self.layout.zones[Zone.INPUT].start
        self.outputs = self.layout.of(self.passes.stages.outputs)
        self.captured = self.layout.address[graph.inputs : graph.inputs + len(graph.captured)]

    def begin(self, parameters: str = "", returns: str = "void") -> tuple[Function, Pointer]:
        module = self.passes.module  # with no other threads, no other pointer reaches the memory
        memory = "ptr noalias %memory" if module.in_one_piece else "ptr %memory"
        f = Function(module, ", ".join(filter(None, [memory, parameters])), returns)
        return f, Pointer(f, "%memory")

    def link(self) -> None:
        self.code = machine.compiled(*self.passes.module.sources(), self.passes.cpu)
        self.memory = self.layout.allocate()
        self.start = self.memory.ctypes.data
        constants = self.passes.stages.draft.constants
        self.memory[self.layout.address[list(constants)]] = list(constants.values())
        self.read_captured()

    def team_at_work(self) -> AbstractContextManager[None]:
        def helper() -> None:
            self.code.function("helper", None, ADDRESS)(self.start)

        return self.passes.team.at_work(helper, self.memory)

    def read_captured(self) -> None:
        self.memory[self.captured] = numbers_of(self.graph.captured)

    def examples_per_call(self, between_updates: float = math.inf) -> int:
        """A cautious guess. Python cannot see Ctrl-C while machine code runs."""
        passes = self.passes
        updating = 15 * len(passes.stages.trained) / between_updates
        return 1 + int(_WORK_PER_CALL / (passes.work_per_example + updating + 100))


class PointExecutable(Executable):
    """One output and its gradient, at one point."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, 1, NOTHING, range(graph.inputs))
        passes = self.passes
        for name in ("value", "value_and_grad"):
            f, memory = self.begin(returns="double")
            memory.at(Layout.TROUBLE).store(Vector.constant(f, 1, 0.0))
            passes.forward_shared(memory)
            passes.forward(memory)
            if name == "value_and_grad":
                passes.clear_gradients(memory)
                memory.at(self.outputs + self.layout.to_gradient).store(Vector.constant(f, 1, 1.0))
                passes.backward(memory)
            result = memory.at(self.outputs).load() - memory.at(Layout.TROUBLE).load()
            f.do(f"ret double {result.lane(0)}")
            passes.module.define(f, name)
        self.link()
        self._value = self.code.function("value", ctypes.c_double, ADDRESS)
        self._both = self.code.function("value_and_grad", ctypes.c_double, ADDRESS)
        self._point = self.memory[self.inputs :][: graph.inputs]
        self._gradient = self.memory[self.inputs + self.layout.to_gradient :][: graph.inputs]
        self._lock = threading.Lock()

    def run(self, point: Sequence[float], differentiate: bool) -> tuple[float, list[float]] | None:
        """None if the eager engine must decide."""
        with self._lock:
            if self.graph.captured:
                self.read_captured()
            self._point[:] = point
            value = (self._both if differentiate else self._value)(self.start)
            gradient = self._gradient.tolist() if differentiate else []
        return (value, gradient) if math.isfinite(sum(gradient, value)) else None


class TableExecutable(Executable):
    """The outputs for each row of an array."""

    BATCH_SIZE = 64

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph, self.BATCH_SIZE, NOTHING, NOTHING)
        passes, tile, width = self.passes, self.layout.tile, len(graph.outputs)
        in_order = self.layout.table(range(tile))
        f, memory = self.begin("ptr %x, ptr %out, i64 %count")
        memory.at(Layout.TROUBLE).store(Vector.constant(f, 1, 0.0))
        passes.forward_shared(memory)
        before = memory.at(Layout.TROUBLE).load()
        with f.loop("%count", tile) as first:
            left = f.integer("sub", "%count", first)
            x = Pointer(f, "%x").at(first, graph.inputs)
            load_tile(passes, memory, self.inputs, x, graph.inputs, memory.at(in_order), left)
            passes.forward(memory)
            doubt = memory.at(Layout.TROUBLE).load()
            memory.at(Layout.TROUBLE).store(before)
            count = f.smaller(left, tile)
            out = Pointer(f, "%out").at(first, width)
            store_tile(passes, memory.at(self.outputs), out, width, count, doubt)
        passes.module.define(f, "outputs")
        self.link()
        self._outputs = self.code.function("outputs", None, ADDRESS, ADDRESS, ADDRESS, COUNT)

    def run(self, X: Floats) -> Floats:
        """The eager engine must look at any row that is not finite."""
        out = np.empty((len(X), len(self.graph.outputs)))
        with self.team_at_work():
            self._outputs(self.start, X.ctypes.data, out.ctypes.data, len(X))
        return out
