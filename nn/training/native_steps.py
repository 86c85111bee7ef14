"""Training by machine code, which hands a step to the eager engine whenever it is in doubt."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chalkgrad.engine import Value, grad
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.agreement import agree, disagreement
from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.refusal import place_of_definition

from ..optimizers import SGD, Adam, Optimizer
from .batches import Batches, Schedule
from .eager_steps import EagerSteps
from .engine_choice import SAMPLES, choose, give_way
from .examples import NUMBERS_AT_ONCE, Floats, Indices
from .history import History
from .loop import Steps

_EXAMPLES_PER_RECORDING = 10  # what it costs, in eager examples, to look for a callback's changes


def choose_steps(
    eager: EagerSteps, schedule: Schedule, native: bool | None, between_calls: int, history: History
) -> tuple[Steps, str]:
    """The path to take, and any advice for a long run."""
    saved = float(schedule.rounds * schedule.rows_per_round)
    if between_calls:
        saved -= schedule.rounds // between_calls * _EXAMPLES_PER_RECORDING

    @functools.cache
    def samples() -> Indices:
        """The rows to record on are the first that the run will see."""
        first = next(
            schedule._replace(rounds=1 if schedule.sweeps else SAMPLES).batches(
                eager.optimizer.step_count
            )
        )
        return np.resize(first.rows[:SAMPLES], SAMPLES)

    def trial(sample: int) -> list[Value]:
        return [eager.checked_cost(int(samples()[sample]))]

    def build(results: Sequence[Value]) -> NativeSteps:
        steps = NativeSteps(eager, samples(), schedule.largest_batch, native, history)
        steps.compare_with(results[0])
        return steps

    choice = choose(native, saved, trial, [eager.model, eager.loss], build)
    history.path, history.reason = "native" if choice.native else "eager", choice.reason
    return choice.native or eager, choice.advice


class NativeSteps:
    """The weights live in the program's memory, and reach the model's Values on `publish`."""

    def __init__(
        self,
        eager: EagerSteps,
        samples: Indices,
        batch_size: int,
        native: bool | None,
        history: History,
    ) -> None:
        self._eager, self._optimizer, self._history = eager, eager.optimizer, history
        self._samples, self._batch_size, self._native = samples, batch_size, native
        self._sources = [eager.model, eager.loss]
        self._state: Any = None  # of the last completed step, if the Values do not have it yet
        self._compile(self._record())

    def compare_with(self, cost: Value) -> None:
        """`cost` is the eager engine's, for the first sample."""
        first = self._samples[:1]
        self._program.add_gradient(self._eager.X.take(first), self._eager.Y.take(first), 1.0)
        loss, gradients = self._program.loss_and_gradients()
        self._program.restore(self._start)
        if not np.isnan(loss) and not (
            agree(loss, cost.data) and agree(gradients, grad(cost, self._optimizer.params))
        ):
            raise disagreement(self._sources)

    def advance(self, batches: Batches, heartbeat: Callable[[], None]) -> Sequence[float]:
        if self._history.path == "eager":
            return self._eager.advance(batches, heartbeat)
        batches = batches.between(0, self._steps_per_call)
        before = self._state or self._start
        self._optimizer.step_count = before.steps
        self._program.set_settings(self._optimizer.settings())
        try:
            losses = self._run(batches, heartbeat)
        except ValueError:  # a bad row. The steps before it are still due, as on the eager path
            if len(batches.counts) == 1:
                raise
            self._steps_per_call: int = len(batches.counts) // 2
            return self.advance(batches, heartbeat)
        if len(losses) < len(batches.counts):
            # Going back and stopping one step sooner spares the loop from keeping old weights.
            self._program.restore(before)
            if not len(losses):
                return self._replay(batches, heartbeat)
            self._run(batches.between(0, len(losses)), heartbeat)
        self._state = self._program.state()
        return losses  # type: ignore[return-value]

    def publish(self) -> None:
        if self._state:
            weights, *memory = self._state.rows[:, self._program.order].tolist()
            remembered: list[Any] = (
                list(zip(*memory, strict=True)) if memory else [()] * len(weights)
            )
            self._optimizer.adopt(weights, remembered, self._state.steps)
            self._start, self._state = self._state, None
        self._eager.publish()

    def refresh(self) -> None:
        if self._history.path == "eager":
            return
        try:
            graph = self._record()
            if graph == self._program.graph:
                self._read_values()
            else:
                self._compile(graph)
        except RecordingError as refusal:
            self._history.path, self._history.reason = "eager", give_way(refusal, self._native)

    def _record(self) -> Graph:
        _check_optimizer(self._optimizer)
        X, Y = self._eager.X, self._eager.Y
        examples = np.hstack([X.take(self._samples), Y.take(self._samples)]).tolist()

        def cost(flat: list[Value]) -> list[Value]:
            return [self._eager.cost(X.arrange(flat[: X.width]), Y.arrange(flat[X.width :]))]

        return record(cost, examples, self._sources, self._optimizer.params)

    def _compile(self, graph: Graph) -> None:
        from chalkgrad.engine.native.run.training_loop import (
            Rule,  # which loads LLVM
            TrainingLoop,
        )

        optimizer, X, Y = self._optimizer, self._eager.X, self._eager.Y
        rule = Rule(
            optimizer.coefficients, optimizer.update, len(optimizer.settings()), optimizer.MEMORY
        )
        self._program = TrainingLoop(
            graph, X.width, len(optimizer.params), self._batch_size, self._eager.mean, rule
        )
        self._rows_per_call = self._program.examples_per_call(self._batch_size)
        if X.whole is None or Y.whole is None:
            self._rows_per_call = min(self._rows_per_call, 1 + NUMBERS_AT_ONCE // graph.inputs)
        # Another optimiser's settings may follow its step count, so they are read for every step.
        steady = type(optimizer) in (SGD, Adam) and "settings" not in vars(optimizer)
        self._steps_per_call = max(1, self._rows_per_call // self._batch_size) if steady else 1
        self._read_values()

    def _read_values(self) -> None:
        self._program.read_captured()
        self._start = self._program.state()._replace(steps=self._optimizer.step_count)
        self._start.rows[1:, self._program.order] = np.array(self._optimizer.memory).T
        self._program.restore(self._start)

    def _run(self, batches: Batches, heartbeat: Callable[[], None]) -> Floats:
        X, Y, program = self._eager.X, self._eager.Y, self._program
        if self._batch_size > self._rows_per_call:
            rows = batches.rows_of(0)
            for start in range(0, len(rows), self._rows_per_call):
                part = rows[start : start + self._rows_per_call]
                program.add_gradient(X.take(part), Y.take(part), self._eager.share(len(rows)))
                heartbeat()
            return program.update()
        if X.whole is not None and Y.whole is not None:
            return program.train(X.whole, Y.whole, *batches)
        first, stop = batches.starts[0], batches.starts[-1] + batches.counts[-1]
        rows, starts = batches.rows[first:stop], batches.starts - first
        return program.train(
            X.take(rows), Y.take(rows), np.arange(len(rows)), starts, batches.counts
        )

    def _replay(self, batches: Batches, heartbeat: Callable[[], None]) -> Sequence[float]:
        """The eager engine raises the error, or finds that a closed edge made the inf harmless."""
        self.publish()
        losses = self._eager.advance(batches, heartbeat)
        self._history.replayed += 1
        self._read_values()
        return losses


def _check_optimizer(optimizer: Optimizer) -> None:
    """Machine code has the formulas alone, so nothing else in a step may have been changed."""
    for name in ("step", "zero_grad", "coefficients", "update"):
        method = inspect.getattr_static(optimizer, name)
        if not (isinstance(method, staticmethod) or method is vars(Optimizer)[name]):
            raise RecordingError(
                f"the optimiser has a {name}() method of its own", place_of_definition(method)
            )
