"""What surrounds the steps on either path: the history, the callback, going back, the verdict."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from chalkgrad.engine import DomainError, Value
from chalkgrad.engine.node import NO_PASS_YET
from chalkgrad.engine.plumbing.hooks import before_pass
from chalkgrad.engine.plumbing.long_work import collector_paused
from chalkgrad.engine.plumbing.progress import Progress

from ..optimizers import DivergenceError, despite_interrupt
from . import mistakes
from .batches import Batches, Schedule
from .checkpoints import Checkpoints, shortened
from .eager_steps import EagerSteps
from .examples import Floats
from .history import History, RunFinding
from .native_steps import NativeSteps, choose_steps
from .post_mortem import findings_of, scale_findings
from .verdict import FEWEST_STEPS, Scores

T = TypeVar("T")
Callback = Callable[[History], object]
_MOST_LOSSES = 10_000  # of a long run, to read for its trend


class Loop:
    def __init__(self, eager: EagerSteps, schedule: Schedule, history: History) -> None:
        self._eager, self._schedule, self._history = eager, schedule, history
        self._stepper: EagerSteps | NativeSteps = eager
        self._optimizer, self._steps_before = eager.optimizer, eager.optimizer.step_count
        self._latest_loss: float | None = None

    def train(
        self, native: bool | None, callback: Callback | None, every: int, progress: bool | None
    ) -> None:
        """Choose the engine, take the steps, and look at what came of them."""
        eager, schedule, history = self._eager, self._schedule, self._history
        if not self._optimizer.shortening:  # it came to a halt, but the data or loss may be new
            self._optimizer.shortening = 1.0
        try:
            self._stepper, advice = choose_steps(eager, schedule, native, every, history, progress)
            steps = schedule.rounds * schedule.steps_per_round
            with contextlib.closing(Progress(steps, "step", progress, advice)) as self._bar:
                self._take_steps(callback, every * schedule.steps_per_round)
            if history.steps >= FEWEST_STEPS and history.loss:
                self._stepper.publish()
                # It may meet a bad row that the run never drew.
                with contextlib.suppress(LookupError, ValueError), np.errstate(all="ignore"):
                    self._judge()
        except DivergenceError as error:
            history.findings = list(scale_findings(eager.problem, list(eager.kept.values())))
            for finding in history.findings:
                error.add_note(str(finding))
            raise
        finally:
            despite_interrupt(self._stepper.publish)
        if history.chosen:
            history.findings += mistakes.untrained(eager.problem.model, eager.strays)

    def _take_steps(self, callback: Callback | None, between_calls: int) -> None:
        history, per_round = self._history, self._schedule.steps_per_round
        for batches in self._schedule.batches(self._steps_before):
            sums, done = np.empty(len(batches.counts)), 0
            while done < len(sums):
                due = between_calls - history.steps % between_calls if callback else len(sums)
                new = self._advance(batches.between(done, done + due))
                first, done = done, done + len(new)
                sums[first:done] = new
                self._latest_loss = new[-1] / batches.counts[done - 1]
                self._note(sums[first - first % per_round : done - done % per_round], len(new))
                if callback and history.steps % between_calls == 0 and self._ask(callback):
                    history.stopped = True
                    return

    def _advance(self, batches: Batches) -> Sequence[float]:
        """Take the first of these steps or more, and give each one's sum of losses."""
        stepper, checkpoints = self._stepper, self._optimizer.checkpoints
        if checkpoints is None:
            return stepper.advance(batches, self._show)
        step_count = self._steps_before + self._history.steps
        if step_count >= checkpoints.due:
            checkpoints.keep(stepper.weights().tolist(), step_count)
        try:
            return stepper.advance(batches.between(0, checkpoints.due - step_count), self._show)
        except DivergenceError as error:
            if not step_count:
                raise
            self._history.last_setback = str(error).partition(": ")[2].partition(". ")[0]
        step = batches.between(0, 1)
        return self._go_back(checkpoints, lambda: stepper.advance(step, self._show))

    def _go_back(self, checkpoints: Checkpoints, retry: Callable[[], T]) -> T:
        """Take up the latest checkpoint at which `retry` works. With none, change nothing."""
        stepper, optimizer = self._stepper, self._optimizer
        stepper.publish()
        weights, memory, step_count = stepper.weights(), optimizer.memory, optimizer.step_count
        forgotten = [(0.0,) * optimizer.MEMORY] * len(optimizer.params)
        share, optimizer.shortening = optimizer.shortening, shortened(optimizer.shortening)
        for place in reversed(range(len(checkpoints.weights))):
            optimizer.adopt(checkpoints.weights[place], forgotten, step_count)
            stepper.refresh()
            try:
                result = retry()
            except DomainError as error:
                failure = error
                continue
            checkpoints.restart_from(place, step_count)
            self._history.setbacks += 1
            return result
        optimizer.shortening = share
        optimizer.adopt(weights.tolist(), memory, step_count)
        raise failure

    @collector_paused()
    def _judge(self) -> None:
        eager, schedule, history = self._eager, self._schedule, self._history
        stretches, checkpoints = self._stretches(), self._optimizer.checkpoints
        stepper, seen = self._stepper, history.steps * schedule.largest_batch
        native = stepper if history.path == "native" and isinstance(stepper, NativeSteps) else None
        score = partial(Scores, eager, native, seen, stretches[-1].mean())
        try:
            scores = score()
        except DomainError as error:  # the last steps went too far
            if checkpoints is None:
                history.findings = [RunFinding("grown", f"At the last step's weights, {error}.")]
                return
            history.last_setback, scores = str(error), self._go_back(checkpoints, score)
        history.findings = findings_of(eager.problem, schedule, history, scores, stretches)
        history.constant = scores.constant

    def _stretches(self) -> Floats:
        """An example's mean loss as the run went on, in rows of 5% of it or of 20 small batches."""
        schedule, entries = self._schedule, self._history.loss
        losses = np.array(entries[:: 1 + len(entries) // _MOST_LOSSES])
        least = 1 if schedule.sweeps or schedule.has_whole_batches else 20
        count = max(1, len(losses) // max(len(losses) // 20, least))
        rows = losses[len(losses) % count :].reshape(count, -1).copy()
        if count > 2:  # what is left over goes after the start, which may be the run's best
            rows[0] = losses[: rows.shape[1]]
        return rows if self._eager.mean else rows / schedule.rows_per_round

    def _note(self, sums: Floats, steps: int) -> None:
        """Enter the rounds that have just been completed, given their steps' sums of losses."""
        if len(sums):
            if self._schedule.steps_per_round > 1:
                sums = sums.reshape(-1, self._schedule.steps_per_round).sum(axis=1)
            rows = self._schedule.rows_per_round if self._eager.mean else 1
            self._history.loss += (sums / rows).tolist()
        self._history.steps += steps
        self._show()

    def _show(self) -> None:
        # The bar should not wait for a long first epoch to end.
        loss = self._history.loss[-1] if self._history.loss else self._latest_loss
        self._bar.reach(self._history.steps, loss)

    def _ask(self, callback: Callback) -> bool:
        gradients = self._stepper.gradients()
        self._stepper.publish()
        with _shown(self._optimizer.params, gradients):
            answer = callback(self._history)
        # Only a truth value stops the run: a lambda may return what it called, such as a plot.
        if isinstance(answer, (bool, np.bool_)) and answer:
            return True
        self._stepper.refresh()
        return False


@contextlib.contextmanager
def _shown(parameters: list[Value], gradients: Sequence[float]) -> Iterator[None]:
    """Let `.grad` be the last step's gradient, but never let a backward pass add to that."""
    shown = np.asarray(gradients).tolist()

    def withdraw() -> None:
        for parameter, gradient in zip(parameters, shown, strict=False):
            if parameter.grad is gradient:
                parameter.grad = NO_PASS_YET
        shown.clear()

    before_pass.append(withdraw)
    try:
        for parameter, gradient in zip(parameters, shown, strict=True):
            parameter.grad = gradient
        yield
    finally:
        before_pass.remove(withdraw)
        withdraw()
