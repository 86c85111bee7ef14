"""The whole training loop as machine code: forward, loss, backward and update."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.engine.recording.refusal import failure
from chalkgrad.engine.stand_ins.reals import where

from ..emit.ir import Integer
from ..emit.loads_and_stores import Pointer, Tally
from ..emit.tiles import load_tile
from ..emit.vector import Vector, collecting
from ..plan.memory_layout import Layout, Zone
from .executables import ADDRESS, COUNT, Executable, Floats

Indices = NDArray[np.int64]


class Rule(NamedTuple):
    """An optimiser's formulas, and how many numbers they take."""

    coefficients: Callable[..., Sequence[Any]]
    update: Callable[..., Sequence[Any]]
    settings: int
    memory: int


class State(NamedTuple):
    """All that a step changes. `rows` has the weights, then each of the optimiser's memories."""

    rows: Floats
    steps: int


class TrainingLoop(Executable):
    """The graph's inputs are x and then y, and its first `trained` captured Values are updated."""

    def __init__(
        self, graph: Graph, x_width: int, trained: int, batch_size: int, mean: bool, rule: Rule
    ) -> None:
        weights = range(graph.inputs, graph.inputs + trained)
        super().__init__(graph, batch_size, weights, weights)
        layout = self.layout
        zone = layout.zones[Zone.TRAINED]
        self._trained = trained
        self._rows = [zone.start, *(layout.reserve(trained) for _ in range(rule.memory))]
        self.order = self.captured[:trained] - zone.start  # each parameter's place in a row
        self._loss, self._steps = layout.reserve(1), layout.reserve(1)
        self._settings = layout.reserve(rule.settings)
        self._write_gradient(x_width)
        try:
            self._write_update(rule)
        except Exception as error:
            raise failure("compiling the optimiser", error, rule.update) from error
        self._write_train(mean)
        self.link()
        function = self.code.function
        self._gradient = function("gradient", None, *[ADDRESS] * 4, COUNT, ctypes.c_double, COUNT)
        self._update = function("update", None, ADDRESS)
        self._train = function("train", COUNT, *[ADDRESS] * 7, COUNT)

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
        self.memory[self._settings : self._settings + len(settings)] = settings

    def train(
        self, X: Floats, Y: Floats, rows: Indices, starts: Indices, counts: Indices
    ) -> Floats:
        """Each step's sum of losses. If it stops short, the state is spoilt by the next step."""
        losses = np.empty(len(counts))
        arrays = [array.ctypes.data for array in (X, Y, rows, starts, counts, losses)]
        with self.team_at_work():
            return losses[: self._train(self.start, *arrays, len(counts))]

    def add_gradient(self, X: Floats, Y: Floats, share: float) -> None:
        """Part of a step, for a batch that is too large to take at once."""
        rows = np.arange(len(X))
        with self.team_at_work():
            self._gradient(self.start, *(a.ctypes.data for a in (X, Y, rows)), len(X), share, 1)

    def loss_and_gradients(self) -> tuple[float, Floats]:
        """What `add_gradient` has gathered, in the parameters' order. Trouble makes a NaN loss."""
        loss = self.memory[self._loss] + self.memory[Layout.TROUBLE]
        return float(loss), self._weight_gradients()[self.order]

    def update(self) -> Floats:
        """Finish the step that `add_gradient` began, and answer as `train` does."""
        losses = self.memory[[self._loss]]
        self.memory[self._loss] = 0.0
        self._update(self.start)
        return losses if np.isfinite(losses[0] + self.memory[Layout.TROUBLE]) else losses[:0]

    def _weight_gradients(self) -> Floats:
        return self.memory[self._rows[0] + self.layout.to_gradient :][: self._trained]

    # Writing.

    def _write_gradient(self, x_width: int) -> None:
        passes, tile = self.passes, self.layout.tile
        lanes = min(tile, passes.cpu.lanes)
        f, memory = self.begin("ptr %x, ptr %y, ptr %rows, i64 %count, double %share, i64 %load")
        passes.forward_shared(memory)
        passes.clear_gradients(memory, Zone.SHARED)
        with f.loop("%count", tile) as first:
            left, rows = f.integer("sub", "%count", first), Pointer(f, "%rows").at(first)
            with f.when(f.integer("icmp ne", "%load", 0)):
                x, y = self.inputs, self.inputs + x_width * tile
                load_tile(passes, memory, x, Pointer(f, "%x"), x_width, rows, left)
                load_tile(
                    passes, memory, y, Pointer(f, "%y"), self.graph.inputs - x_width, rows, left
                )
            passes.forward(memory)
            passes.clear_gradients(memory, Zone.VARYING)
            losses, share = Tally(f, lanes), Vector.assemble(f, ["%share"]).spread(lanes)
            lane_numbers = Vector.assemble(f, [f"{lane}.0" for lane in range(lanes)])
            with f.loop(tile, lanes) as example:
                room = f.compute(f"sitofp i64 {f.integer('sub', left, example)} to double")
                in_use = lane_numbers < Vector.assemble(f, [room]).spread(lanes)
                loss = memory.at(self.outputs).at(example)
                losses.add(where(in_use, loss.load(lanes), 0.0))
                loss.at(self.layout.to_gradient).store(where(in_use, share, 0.0))
            losses.pour_into(memory.at(self._loss))
            passes.backward(memory)
        passes.backward_shared(memory)
        passes.module.define(f, "gradient")

    def _write_update(self, rule: Rule) -> None:
        lanes, team = self.passes.cpu.lanes, self.passes.team
        f, memory = self.begin()
        step = memory.at(self._steps).load() + 1
        memory.at(self._steps).store(step)
        settings = [memory.at(self._settings + i).load() for i in range(rule.settings)]
        with collecting(suspects := list[Vector]()):
            coefficients = [step.lift(c) for c in rule.coefficients(settings, step)]
        trouble = Tally(f, 1)
        trouble.watch(suspects)
        trouble.report(memory.at(Layout.TROUBLE))
        first = self.layout.reserve(len(coefficients))
        for i, coefficient in enumerate(coefficients):
            memory.at(first + i).store(coefficient)

        def piece(memory: Pointer, start: Integer, count: int) -> None:
            trouble = Tally(memory.f, lanes)
            spread = [memory.at(first + i).broadcast(lanes) for i in range(len(coefficients))]
            for offset, width in memory.f.blocks(count, lanes):
                places = [memory.at(start).at(offset).at(row) for row in self._rows]
                weight, *remembered = (place.load(width) for place in places)
                gradient = places[0].at(self.layout.to_gradient)
                fitted = [c.resized(width) for c in spread]
                results = rule.update(weight, gradient.load(width), remembered, fitted)
                results = [weight.lift(result) for result in results]
                for place, result in zip(places, results, strict=True):
                    place.store(result)
                gradient.store(weight.lift(0.0))
                trouble.watch(results)
            trouble.report(memory.at(Layout.TROUBLE))

        team.share_if_at_hand(memory, self._trained, lanes, piece, self._trained)
        self.passes.module.define(f, "update")

    def _write_train(self, mean: bool) -> None:
        parameters = "ptr %x, ptr %y, ptr %rows, ptr %starts, ptr %counts, ptr %losses, i64 %steps"
        f, memory = self.begin(parameters, "i64")
        loaded = Pointer(f, f.variable("i64"))
        f.do(f"store i64 -1, {loaded}")
        with f.loop("%steps") as step:
            start, count = (Pointer(f, name).at(step).integer() for name in ("%starts", "%counts"))
            # A whole set that fits in one tile is still there from the step before.
            moved = f.integer("icmp ne", start, loaded.integer())
            several = f.integer("icmp sgt", count, self.layout.tile)
            load = f.compute(f"zext i1 {f.compute(f'or i1 {moved}, {several}')} to i64")
            f.do(f"store i64 {start}, {loaded}")
            size = f.compute(f"sitofp i64 {count} to double")
            share = f.compute(f"fdiv double 1.0, {size}") if mean else "1.0"
            f.do(
                f"call void @gradient({memory}, ptr %x, ptr %y, {Pointer(f, '%rows').at(start)}, "
                f"i64 {count}, double {share}, i64 {load})"
            )
            f.do(f"call void @update({memory})")
            loss = memory.at(self._loss).load()
            Pointer(f, "%losses").at(step).store(loss)
            memory.at(self._loss).store(loss.lift(0.0))
            with f.when((loss * 0.0 + memory.at(Layout.TROUBLE).load() != 0).anywhere()):
                f.leave(f"ret i64 {step}")
        f.do("ret i64 %steps")
        self.passes.module.define(f, "train")
