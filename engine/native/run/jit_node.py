"""The node that a fused function gives, and the machine code that finds its slopes."""

import ctypes
import math
import threading
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from chalkgrad.engine.graph.view import numbers_of, op_of
from chalkgrad.engine.ops.definition import ListOp
from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.engine.stand_ins.float_array import FloatArray
from chalkgrad.engine.symbol import Label
from chalkgrad.engine.value import Value, node_from

from ..emit.product_calls import to_weights
from ..emit.vector import Vector
from ..plan.memory_layout import Layout, Zone
from .executables import ADDRESS, Executable, Floats
from .jit_arguments import Arguments

_EXACT = 2**53  # a larger whole number, such as a time in nanoseconds, loses digits as a float


class Fused(ListOp):
    """The op of one node alone."""

    def __init__(self, name: str, slopes: Floats, has_results_as_inputs: bool) -> None:
        super().__init__(name, _no_formula, _no_formula)
        self._slopes, self._closes = slopes, has_results_as_inputs

    @staticmethod
    def refusal(purpose: str) -> TypeError:
        return TypeError(
            f"{purpose} needs each node's formula, but a node from fuse has only its slopes, as "
            "numbers: call the plain function, which is f.__wrapped__"
        )

    def slopes_at(self, y: float, xs: Sequence[float]) -> Sequence[float | None]:
        slopes: list[float] = self._slopes.tolist()
        # A 0 may be a closed edge, which an infinite slope further down must not turn into NaN.
        return [slope or None for slope in slopes] if self._closes else slopes


def _no_formula(*_: object) -> NoReturn:
    raise Fused.refusal("running a graph again")


class NodeExecutable(Executable):
    """The graph's first captured Values stand for the `arguments` that are Values."""

    def __init__(self, graph: Graph, arguments: int, name: str, label: Label) -> None:
        weights = range(graph.inputs, graph.inputs + len(graph.captured))
        super().__init__(graph, 1, weights, weights)
        layout, lanes = self.layout, self.space.cpu.lanes
        f, memory = self.begin(returns="double")
        shared = layout.zones[Zone.SHARED]
        memory.at(Layout.TROUBLE).store(Vector.constant(f, 1, 0.0))
        memory.run(self.forward_shared)
        memory.at(shared.start + layout.to_gradient).clear(len(shared), lanes)
        memory.run(self.forward)
        self.space.clear_gradients(memory)
        memory.at(self.outputs + layout.to_gradient).store(Vector.constant(f, 1, 1.0))
        memory.run(self.backward)
        memory.run(self.backward_shared)
        memory.run([to_weights(self.space, matrix) for matrix in self.space.put_off])
        result = memory.at(self.outputs).load() - memory.at(Layout.TROUBLE).load()
        f.do(f"ret double {result.lane(0)}")
        f.finish("value_and_slopes")
        self.link()
        self._run = self.code.function("value_and_slopes", ctypes.c_double, ADDRESS)
        self._data = self.memory[self.inputs :][: graph.inputs]
        self._gradients = self.captured + layout.to_gradient
        self._read = tuple(graph.captured[arguments:])
        self._reads_results = any(map(op_of, self._read))
        self._name, self._label, self._lock = name, label, threading.Lock()

    def node(self, given: Arguments) -> Value | None:
        """None if the eager engine must decide."""
        if math.hypot(*given.numbers) >= _EXACT and any("int" in x.__name__ for x in given.kinds):
            return None
        inputs = (*given.values, *self._read) if given.values else self._read
        numbers = numbers_of(inputs)
        with self._lock, self.team_at_work():
            self._data[:] = FloatArray.of(given.numbers)
            self.memory[self.captured] = FloatArray.of(numbers)
            self.memory[self._gradients] = 0.0
            result = self._run(self.start)
            slopes = self.memory[self._gradients]
        if not (math.isfinite(result) and np.isfinite(slopes).all()):
            return None
        op = Fused(self._name, slopes, self._reads_results or any(map(op_of, given.values)))
        node = node_from(op, result, inputs, numbers)
        node.label = self._label
        return node
