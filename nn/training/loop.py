"""What surrounds the steps on either path: the history, the progress bar and the callback."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from chalkgrad.engine import Value
from chalkgrad.engine.node import NO_PASS_YET
from chalkgrad.engine.plumbing.hooks import before_pass
from chalkgrad.engine.plumbing.progress import Progress

from ..optimizers import DivergenceError, despite_interrupt
from . import post_mortem
from .batches import Schedule
from .eager_steps import EagerSteps
from .examples import Floats
from .history import History
from .native_steps import NativeSteps, choose_steps
from .sample_graphs import Specimens

_FEW_EPOCHS = 20


def train(
    eager: EagerSteps,
    schedule: Schedule,
    history: History,
    native: bool | None,
    callback: Callable[[History], object] | None,
    between_calls: int,
    progress: bool | None,
) -> None:
    """Choose the engine, take the steps, and look at what came of them."""
    examples = schedule.rounds * schedule.rows_per_round
    eager.specimens = Specimens(examples, max(1, min(examples, len(eager.X))), bool(callback))
    try:
        stepper, advice = choose_steps(eager, schedule, native, between_calls, history, progress)
        steps = schedule.rounds * schedule.steps_per_round
        with contextlib.closing(Progress(steps, "step", progress, advice)) as bar:
            loop = Loop(stepper, schedule, eager.mean, history, bar)
            loop.run(eager.optimizer.step_count, callback, between_calls)
    except DivergenceError as error:
        history.findings = list(post_mortem.scale_findings(eager))
        for finding in history.findings:
            error.add_note(str(finding))
        if history.steps and history.chosen not in ("", "SGD"):
            error.add_note(f"fit chose {history.chosen}. SGD(model.parameters(), 0.1) is gentler.")
        raise
    history.findings = post_mortem.examine(eager, schedule, history, loop.curve())


@dataclass
class Loop:
    stepper: EagerSteps | NativeSteps
    schedule: Schedule
    mean: bool
    history: History
    bar: Progress
    step_losses: list[Floats] = field(default_factory=list)  # while the epochs are few

    def run(
        self, steps_before: int, callback: Callable[[History], object] | None, every: int
    ) -> None:
        history, per_round = self.history, self.schedule.steps_per_round
        between_calls = every * per_round
        try:
            for batches in self.schedule.batches(steps_before):
                sums, done = np.empty(len(batches.counts)), 0
                while done < len(sums):
                    due = between_calls - history.steps % between_calls if callback else len(sums)
                    new = self.stepper.advance(batches.between(done, done + due), self._show)
                    first, done = done, done + len(new)
                    sums[first:done] = new
                    if per_round > 1 and len(history.loss) < _FEW_EPOCHS:
                        self.step_losses.append(new / batches.counts[first:done])
                    self._note(sums[first - first % per_round : done - done % per_round], len(new))
                    if callback and history.steps % between_calls == 0 and self._ask(callback):
                        history.stopped = True
                        return
        finally:
            despite_interrupt(self.stepper.publish)

    def curve(self) -> Any:
        """The mean loss of an example as the run went on, in enough detail to show a trend."""
        if self.step_losses and len(self.history.loss) <= _FEW_EPOCHS:
            return np.concatenate(self.step_losses)
        if self.mean:
            return self.history.loss
        return np.array(self.history.loss) / self.schedule.rows_per_round

    def _note(self, sums: Floats, steps: int) -> None:
        """Enter the rounds that have just been completed, given their steps' sums of losses."""
        if len(sums):
            if self.schedule.steps_per_round > 1:
                sums = sums.reshape(-1, self.schedule.steps_per_round).sum(axis=1)
            rows = self.schedule.rows_per_round if self.mean else 1
            self.history.loss += (sums / rows if rows > 1 else sums).tolist()
        self.history.steps += steps
        self._show()

    def _show(self) -> None:
        # The bar should not wait for a long first epoch to end.
        losses: Any = self.history.loss or (self.step_losses[-1] if self.step_losses else [None])
        self.bar.reach(self.history.steps, losses[-1])

    def _ask(self, callback: Callable[[History], object]) -> bool:
        gradients = self.stepper.gradients()
        self.stepper.publish()
        with _shown(self.history.optimizer.params, gradients):
            answer = callback(self.history)
        # Only a truth value stops the run: a lambda may return what it called, such as a plot.
        if isinstance(answer, (bool, np.bool_)) and answer:
            return True
        self.stepper.refresh()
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
