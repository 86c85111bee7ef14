"""Training by machine code, which hands a step to the eager engine whenever it is in doubt."""

import contextlib
import inspect
import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chalkgrad.engine import Value
from chalkgrad.engine.graph.view import gradients_of, numbers_of
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.plumbing.long_work import collector_paused
from chalkgrad.engine.recording import reuse
from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.engine.recording.refusal import place_of_definition
from chalkgrad.engine.recording.watching import Watch, check_formulas

from ..optimizers import Optimizer
from .batches import Batches, Schedule
from .eager_steps import EagerSteps
from .engine_choice import FEWEST_EXAMPLES, Engine, Task, choose, flat_values, give_way
from .examples import NUMBERS_AT_ONCE, Examples, Floats, Indices
from .history import History

_EXAMPLES_PER_CALLBACK = 4  # what it costs, in eager examples, to hand the weights over and back
_RECORDINGS_ON_TRUST = 5  # after a callback's changes. Any more must be paid for by examples


def choose_steps(
    eager: EagerSteps,
    schedule: Schedule,
    native: bool | None,
    between_calls: int,
    history: History,
    progress: bool | None = None,
) -> "tuple[EagerSteps | NativeSteps, str]":
    """The path to take, and any advice for a long run."""
    saved = float(schedule.rounds * schedule.rows_per_round)
    if between_calls:
        saved -= schedule.rounds // between_calls * _EXAMPLES_PER_CALLBACK

    def first_row() -> int:
        return int(next(schedule._replace(rounds=1).batches(eager.optimizer.step_count)).rows[0])

    steps = NativeSteps(eager, schedule.largest_batch, native, history, progress)
    advice = steps.prepare(saved, first_row)
    return steps if history.path == "native" else eager, advice


def record_cost(
    model: Any,
    loss: Any,
    X: Examples,
    Y: Examples,
    parameters: Sequence[Value],
    with_outputs: bool = False,
) -> Graph:
    """From x and y to the loss, and then the model's outputs if wanted. It has no side effects."""

    def program(x: Any, y: Any) -> list[Value]:
        outputs = model(x)
        costs = flat_values(loss(outputs, y))
        if len(costs) != 1:
            raise TypeError(
                "loss(outputs, targets) must give one Value; add a list up with total()"
            )
        return costs + flat_values(outputs) if with_outputs else costs

    task, watch = Task(program, [X, Y], [model, loss], parameters), Watch([model, loss])
    task.check_rows()
    first = watch.dry_run(lambda: program(X.example(0), Y.example(0)))
    graph = task.record(watch)

    def replay(x: Floats, y: Floats) -> tuple[ArrayLike, ArrayLike]:
        try:
            made = graph.replay([*map(Value, x[0]), *map(Value, y[0]), *graph.captured])
        except (ArithmeticError, ValueError):
            return math.nan, []
        outputs = flat_values([made[node] for node in graph.outputs])
        return numbers_of(outputs), gradients_of(outputs[0], list(parameters))

    task.compare(watch, graph, replay, 0, first)
    return graph


class NativeSteps:
    """The weights live in the program's memory, and reach the model's Values on `publish`."""

    def __init__(
        self,
        eager: EagerSteps,
        batch_size: int,
        native: bool | None,
        history: History,
        progress: bool | None,
    ) -> None:
        self._eager, self._problem, self._optimizer = eager, eager.problem, eager.optimizer
        self._history = history
        self._batch_size, self._native, self._progress = batch_size, native, progress
        self._state: Any = None  # of the last completed step, if the Values do not have it yet
        self._is_stale = self._last_was_eager = False
        self._credit = _RECORDINGS_ON_TRUST * FEWEST_EXAMPLES

    def prepare(self, examples: float, first_row: Callable[[], int]) -> str:
        """Choose the path for the steps to come, and give any advice."""
        eager, problem, optimizer = self._eager, self._problem, self._optimizer
        formulas = filter(place_of_definition, [optimizer.coefficients, optimizer.update])
        self._task = Task(
            lambda x, y: [problem.cost_of(problem.model(x), y)],
            [problem.X, problem.Y],
            [problem.model, problem.loss, *formulas],
            list(optimizer.params),
        )

        def run_first(row: int) -> list[Value]:
            return [eager.checked_cost(row)]

        optimizer.zero_grad()  # as a step does before its first example
        choice = choose(
            self._native, examples, self._task, first_row, run_first, self._build, self._progress
        )
        self.recording, self._snapshot, self._is_stale = choice.recording, choice.snapshot, False
        self._history.path, self._history.reason = "eager", choice.reason
        if choice.recording and eager.reaches_a_weight:
            self._history.path = "native"
            eager.edges = sum(map(len, choice.recording.graph.operands))
        elif choice.first:
            eager.ahead = choice.first[0]
        return choice.advice

    def advance(self, batches: Batches, heartbeat: Callable[[], None]) -> Sequence[float]:
        if self._is_stale and self._history.path == "native":
            self.prepare(math.inf, lambda: int(batches.rows_of(0)[0]))
        if self._history.path == "native":
            before = self._state or self._start
            self._optimizer.step_count = before.steps
            count = min(len(batches.counts), self._steps_per_call)
            try:
                settings = pure_settings_ahead(self._optimizer, count)
            except RecordingError as refusal:
                self._write_values()
                self._give_way(refusal)
        self._last_was_eager = self._history.path == "eager"
        if self._last_was_eager:
            return self._eager.advance(batches, heartbeat)
        batches = batches.between(0, len(settings))
        try:
            losses = self._run(batches, settings, heartbeat)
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
            self._run(batches.between(0, len(losses)), settings, heartbeat)
        self._state = self._program.state()
        self._credit += len(losses) * self._batch_size
        return losses  # type: ignore[no-any-return]

    def weights(self) -> Floats:
        """A copy of the present weights, in the order of the optimiser's parameters."""
        if self._state is None:
            return self._eager.weights()
        return self._state.rows[0, self._program.order]  # type: ignore[no-any-return]

    def mean_loss(self, rows: Indices) -> float:
        """Of these rows at the present weights, or NaN if the eager engine must be asked."""
        if self._is_stale:
            return math.nan
        self._program.add_gradient(self._problem.X.take(rows), self._problem.Y.take(rows), 1.0)
        summed, _ = self._program.loss_and_gradients()
        self._program.restore(self._state or self._start)
        return float(summed) / len(rows)

    def gradients(self) -> Sequence[float]:
        """The last step's, in the order of the optimiser's parameters."""
        if self._last_was_eager:
            return self._eager.gradients()
        return self._program.last_gradients()  # type: ignore[no-any-return]

    def publish(self) -> None:
        self._write_values()
        self._eager.publish()
        if self.recording:
            reuse.keep(self._problem.model, self._task.purpose, self.recording)

    def refresh(self) -> None:
        """Take up a callback's changes. Any but to the numbers in Values need a new recording."""
        if self._history.path == "eager":
            return
        try:
            check_optimizer(self._optimizer)
        except RecordingError as refusal:
            return self._give_way(refusal)
        model, purpose, params = self._problem.model, self._task.purpose, self._optimizer.params
        if (
            self._snapshot
            and self._snapshot.is_unchanged()
            and params == self._task.parameters
            and self._rule_now() == self._rule
            and reuse.take(model, purpose) is self.recording
        ):
            return self._read_values()
        self._is_stale, self.recording = True, None
        self._credit -= FEWEST_EXAMPLES
        if self._credit < 0 and not self._native:
            cause = "the callback changes the model too often to repay recording it again"
            self._give_way(RecordingError(cause, advice="keep a number that changes in a Value"))
        return None

    def _give_way(self, refusal: RecordingError) -> None:
        self._history.path, self._history.reason = "eager", give_way(refusal, self._native)

    def _rule_now(self) -> tuple[Any, ...]:
        optimizer = self._optimizer
        return optimizer.coefficients, optimizer.update, optimizer.MEMORY, len(optimizer.params)

    def _build(self, recording: reuse.Recording) -> Engine:
        from chalkgrad.engine.native.run.training_loop import TrainingLoop  # which loads LLVM
        from chalkgrad.engine.native.run.weight_updates import UpdateRule

        optimizer, X, Y, graph = self._optimizer, self._problem.X, self._problem.Y, recording.graph
        check_optimizer(optimizer)
        [settings] = pure_settings_ahead(optimizer, 1).tolist()
        rule = UpdateRule(
            optimizer.coefficients,
            optimizer.update,
            len(settings),
            optimizer.MEMORY,
            zeros=tuple(place for place, number in enumerate(settings) if place and number == 0),
            needs_largest_gradient=optimizer.NEEDS_LARGEST_GRADIENT,
        )
        if formulas := self._task.sources[2:]:  # the optimiser's, if they are the user's
            with contextlib.suppress(ArithmeticError, ValueError):
                check_formulas(lambda: _one_update(rule, settings), *formulas)
        wanted = len(optimizer.params), self._batch_size, self._eager.mean, rule
        if recording.compiled_for != wanted:
            recording.executable = TrainingLoop(graph, X.width, *wanted)
            recording.compiled_for = wanted
        self._program, self._rule = recording.executable, self._rule_now()
        self._rows_per_call = self._program.examples_per_call(self._batch_size)
        if X.whole is None or Y.whole is None:
            self._rows_per_call = min(self._rows_per_call, 1 + NUMBERS_AT_ONCE // graph.inputs)
        self._steps_per_call = max(1, self._rows_per_call // self._batch_size)
        self._read_values()
        return self._run_one

    def _run_one(self, x: Floats, y: Floats) -> tuple[ArrayLike, ArrayLike]:
        self._program.add_gradient(x, y, 1.0)
        loss, gradients = self._program.loss_and_gradients()
        self._program.restore(self._start)
        return [loss], gradients

    def _read_values(self) -> None:
        self._program.read_captured()
        self._start = self._program.state()._replace(steps=self._optimizer.step_count)
        memory = np.fromiter(chain.from_iterable(self._optimizer.memory), float)
        self._start.rows[1:, self._program.order] = memory.reshape(len(self._program.order), -1).T
        self._program.restore(self._start)

    def _write_values(self) -> None:
        if self._state:
            weights, *memory = self._state.rows[:, self._program.order].tolist()
            with collector_paused():
                remembered: list[Any] = list(zip(*memory, strict=True)) or [()] * len(weights)
            self._optimizer.adopt(weights, remembered, self._state.steps)
            self._start, self._state = self._state, None

    def _run(self, batches: Batches, settings: Floats, heartbeat: Callable[[], None]) -> Any:
        X, Y, program = self._problem.X, self._problem.Y, self._program
        if self._batch_size > self._rows_per_call:
            rows = batches.rows_of(0)
            for start in range(0, len(rows), self._rows_per_call):
                part = rows[start : start + self._rows_per_call]
                program.add_gradient(X.take(part), Y.take(part), self._eager.share(len(rows)))
                heartbeat()
            program.set_settings(settings[0])
            return program.update()
        if X.whole is not None and Y.whole is not None:
            return program.train(X.whole, Y.whole, *batches, settings)
        first, stop = batches.starts[0], batches.starts[-1] + batches.counts[-1]
        rows, starts = batches.rows[first:stop], batches.starts - first
        return program.train(
            X.take(rows), Y.take(rows), np.arange(len(rows)), starts, batches.counts, settings
        )

    def _replay(self, batches: Batches, heartbeat: Callable[[], None]) -> Sequence[float]:
        """The eager engine raises the error, or finds that a closed edge made the inf harmless."""
        self._write_values()
        losses = self._eager.advance(batches, heartbeat)
        self._history.replayed += 1
        self._last_was_eager = True
        self._read_values()
        return losses


def check_optimizer(optimizer: Optimizer) -> None:
    """Machine code has the formulas alone, so nothing else in a step may have been changed."""
    for name in ("step", "zero_grad", "coefficients", "update"):
        method = inspect.getattr_static(optimizer, name)
        if not (isinstance(method, staticmethod) or method is vars(Optimizer)[name]):
            raise RecordingError(
                f"the optimiser has a {name}() method of its own", place_of_definition(method)
            )


def pure_settings_ahead(optimizer: Optimizer, count: int) -> Any:
    """Any code of the user's runs ahead of its step here, so it must be pure."""
    owner = optimizer if place_of_definition(optimizer.settings) else None
    if sources := list(filter(None, [optimizer.schedule, owner and owner.settings])):
        return Watch(sources, owner).run_ahead(lambda: optimizer.settings_ahead(count))
    return optimizer.settings_ahead(count)


def _one_update(rule: Any, settings: Sequence[float]) -> None:
    coefficients = (*rule.coefficients(settings, 1), *[1.0] * rule.needs_largest_gradient)
    rule.update(1.0, 1.0, (1.0,) * rule.memory, coefficients)
