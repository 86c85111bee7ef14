"""The whole training loop as machine code: forward, loss, backward and update."""

import ctypes
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.engine.recording.refusal import failure
from chalkgrad.engine.stand_ins.reals import where

from ..emit.loads_and_stores import Pointer, Tally
from ..emit.product_calls import to_weights
from ..emit.vector import Vector
from ..plan.memory_layout import Layout, Zone
from .executables import ADDRESS, COUNT, Executable, Floats
from .parallel_tiles import BATCH, write_gradient_in_parts
from .weight_updates import UpdateRule, Updates

Indices = NDArray[np.int64]


class State(NamedTuple):
    """All that a step changes. `rows` has the weights, then each of the optimiser's memories."""

    rows: Floats
    steps: int


class TrainingLoop(Executable):
    """The graph's inputs are x and then y, and its first `trained` captured Values are updated."""

    def __init__(
        self,
        graph: Graph,
        x_width: int,
        trained: int,
        batch_size: int,
        mean: bool,
        rule: UpdateRule,
    ) -> None:
        weights = range(graph.inputs, graph.inputs + trained)
        super().__init__(graph, batch_size, weights, weights)
        layout, self._trained, self._zeros = self.layout, trained, list(rule.zeros)
        try:
            self._updates = Updates(self.space, rule)
        except Exception as error:
            raise failure("compiling the optimiser", error, rule.update) from error
        self._rows, self._steps = self._updates.rows, self._updates.steps
        self.order = self.captured[:trained] - self._rows[0]  # each parameter's place in a row
        self._loss = layout.reserve(1)
        gradient = self._write_gradient(x_width)
        if layout.copies > 1:
            gradient = write_gradient_in_parts(self.space, gradient, self._loss)
        f, memory = self.begin()
        memory.run([to_weights(self.space, matrix) for matrix in self.space.put_off])
        f.finish("to_matrices")
        self._write_train(gradient, mean)
        self.link()
        function = self.code.function
        self._gradient = function(gradient[1:], None, *[ADDRESS] * 4, COUNT, ctypes.c_double, COUNT)
        self._to_matrices = function("to_matrices", None, ADDRESS)
        self._prepare = function("prepare", None, ADDRESS, ADDRESS)
        self._plain_update = function("plain_update", None, ADDRESS)
        self._train = function("train", COUNT, *[ADDRESS] * 8, COUNT, COUNT, COUNT)

    # Running.

    def state(self) -> State:
        rows = [self.memory[start : start + self._trained] for start in self._rows]
        return State(np.array(rows), int(self.memory[self._steps]))

    def restore(self, state: State) -> None:
        for start, row in zip(self._rows, state.rows, strict=True):
            self.memory[start : start + self._trained] = row
        self.memory[self._steps] = state.steps
        self.memory[[Layout.TROUBLE, self._loss]] = 0.0
        self._weight_gradients()[:] = 0.0

    def set_settings(self, settings: Sequence[float]) -> None:
        """For `update`."""
        self._settings = np.array(settings, float)

    def train(
        self,
        X: Floats,
        Y: Floats,
        rows: Indices,
        starts: Indices,
        counts: Indices,
        settings: Floats,
    ) -> Floats:
        """Each step's sum of losses. If it stops short, the state is spoilt by the next step.

        `settings` has a row for each step, and may be one row broadcast.
        """
        steps = min(len(counts), len(settings))
        stride = settings.shape[1] if settings.strides[0] else 0
        settings = np.ascontiguousarray(settings[: steps if stride else 1], float)
        quick_steps = 0 if settings[:, self._zeros].any() else steps - 1
        losses = np.empty(steps)
        arrays = [array.ctypes.data for array in (X, Y, rows, starts, counts, losses, settings)]
        with self.team_at_work():
            return losses[: self._train(self.start, *arrays, stride, steps, quick_steps)]

    def last_gradients(self) -> Floats:
        """Those of the last step, in the parameters' order."""
        return self.memory[self._updates.last_gradients + self.order]  # type: ignore[no-any-return]

    def add_gradient(self, X: Floats, Y: Floats, share: float) -> None:
        """Part of a step, for a batch that is too large to take at once."""
        rows = np.arange(len(X))
        with self.team_at_work():
            self._gradient(self.start, *(a.ctypes.data for a in (X, Y, rows)), len(X), share, 1)
            self._to_matrices(self.start)

    def loss_and_gradients(self) -> tuple[float, Floats]:
        """What `add_gradient` has gathered, in the parameters' order. Trouble makes a NaN loss."""
        loss = self.memory[self._loss] + self.memory[Layout.TROUBLE]
        return float(loss), self._weight_gradients()[self.order]

    def update(self) -> Floats:
        """Finish the step that `add_gradient` began, and answer as `train` does."""
        losses = self.memory[[self._loss]]
        self.memory[self._loss] = 0.0
        self._prepare(self.start, self._settings.ctypes.data)
        self._plain_update(self.start)
        return losses if np.isfinite(losses[0] + self.memory[Layout.TROUBLE]) else losses[:0]

    def _weight_gradients(self) -> Floats:
        return self.memory[self._rows[0] + self.layout.to_gradient :][: self._trained]

    # Writing.

    def _write_gradient(self, x_width: int) -> str:
        """It leaves out the matrices that are put off."""
        tile, y_width = self.layout.tile, self.graph.inputs - x_width
        lanes = min(tile, self.space.cpu.lanes)
        f, memory = self.begin(f"{BATCH}, i64 %load")
        memory.run(self.forward_shared)
        shared = self.layout.zones[Zone.SHARED]
        memory.at(shared.start + self.layout.to_gradient).clear(len(shared), self.space.cpu.lanes)
        with f.loop("%count", tile) as first:
            left, rows = f.integer("sub", "%count", first), Pointer(f, "%rows").at(first)
            with f.when(f.integer("icmp ne", "%load", 0)):
                x = memory.at(self.inputs)
                self.load_tile(x, Pointer(f, "%x"), x_width, rows, left)
                self.load_tile(x.at(x_width, tile), Pointer(f, "%y"), y_width, rows, left)
            memory.run(self.forward)
            self.space.clear_gradients(memory)
            losses, share = Tally(f, lanes), Vector.assemble(f, ["%share"]).spread(lanes)
            lane_numbers = Vector.assemble(f, [f"{lane}.0" for lane in range(lanes)])
            with f.loop(tile, lanes) as example:
                room = Vector.of_integer(f, f.integer("sub", left, example))
                in_use = lane_numbers < room.spread(lanes)
                loss = memory.at(self.outputs).at(example)
                losses.add(where(in_use, loss.load(lanes), 0.0))
                loss.at(self.layout.to_gradient).store(where(in_use, share, 0.0))
            memory.at(self._loss).add(losses.value.summed())
            memory.run(self.backward)
        memory.run(self.backward_shared)
        return f.finish("gradient")

    def _write_train(self, gradient: str, mean: bool) -> None:
        f, memory = self.begin(
            "ptr %x, ptr %y, ptr %rows, ptr %starts, ptr %counts, ptr %losses, ptr %settings, "
            "i64 %stride, i64 %steps, i64 %quick_steps",
            "i64",
        )
        loaded = Pointer(f, f.variable("i64"))
        f.do(f"store i64 -1, {loaded}")
        with f.loop("%steps") as step:
            start = Pointer(f, "%starts").at(step).integer()
            count = Pointer(f, "%counts").at(step).integer() if self.layout.tile > 1 else "1"
            # A whole set that fits in one tile is still there from the step before.
            moved = f.integer("icmp ne", start, loaded.integer())
            several = f.integer("icmp sgt", count, self.layout.tile)
            load = f.compute(f"zext i1 {f.compute(f'or i1 {moved}, {several}')} to i64")
            load = load if self.layout.tile > 1 else "1"
            f.do(f"store i64 {start}, {loaded}")
            size = f.compute(f"sitofp i64 {count} to double")
            share = f.compute(f"fdiv double 1.0, {size}") if mean else "1.0"
            f.do(
                f"call void {gradient}({memory}, ptr %x, ptr %y, {Pointer(f, '%rows').at(start)}, "
                f"i64 {count}, double {share}, i64 {load})"
            )
            settings = Pointer(f, "%settings").at(f.integer("mul", step, "%stride"))
            f.do(f"call void @prepare({memory}, {settings})")
            with f.when(f.integer("icmp slt", step, "%quick_steps")):
                memory.run([(self._updates.quick, (0,))])
            with f.when(f.integer("icmp sge", step, "%quick_steps")):
                memory.run([("@to_matrices", (0,)), ("@plain_update", (0,))])
            loss = memory.at(self._loss).load()
            Pointer(f, "%losses").at(step).store(loss)
            memory.at(self._loss).store(loss.lift(0.0))
            with f.when((loss * 0.0 + memory.at(Layout.TROUBLE).load() != 0).anywhere()):
                f.leave(f"ret i64 {step}")
        f.do("ret i64 %steps")
        f.finish("train")
