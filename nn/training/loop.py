"""What surrounds the steps on either path: the history, the progress bar and the callback."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from chalkgrad.engine.plumbing.progress import Progress

from ..optimizers import despite_interrupt
from .batches import Batches, Schedule
from .examples import Floats
from .history import History


class Steps(Protocol):
    """See `EagerSteps`."""

    def advance(self, batches: Batches, heartbeat: Callable[[], None]) -> Sequence[float]: ...
    def publish(self) -> None: ...
    def refresh(self) -> None: ...


@dataclass
class Loop:
    stepper: Steps
    schedule: Schedule
    mean: bool
    history: History
    bar: Progress
    latest_loss: float | None = None  # for the bar, which should not wait for a long epoch to end

    def run(
        self, steps_before: int, callback: Callable[[History], object] | None, every: int
    ) -> None:
        history, per_round = self.history, self.schedule.steps_per_round
        between_calls = every * per_round
        try:
            for batches in self.schedule.batches(steps_before):
                sums, done = np.empty(len(batches.counts)), 0
                while done < len(sums):
                    allowed = (
                        between_calls - history.steps % between_calls if callback else len(sums)
                    )
                    new = self.stepper.advance(batches.between(done, done + allowed), self._show)
                    sums[done : done + len(new)] = new
                    examples = batches.counts[done + len(new) - 1]
                    self.latest_loss = new[-1] / examples if self.mean else new[-1]
                    first_open, done = done - done % per_round, done + len(new)
                    self._note(sums[first_open : done - done % per_round], len(new))
                    if callback and history.steps % between_calls == 0 and self._ask(callback):
                        history.stopped = True
                        return
        finally:
            despite_interrupt(self.stepper.publish)

    def _note(self, sums: Floats, steps: int) -> None:
        """Enter the rounds that have just been completed, given their steps' sums of losses."""
        if self.schedule.steps_per_round > 1:
            sums = sums.reshape(-1, self.schedule.steps_per_round).sum(axis=1)
        self.history.loss += (sums / self.schedule.rows_per_round if self.mean else sums).tolist()
        self.history.steps += steps
        self._show()

    def _show(self) -> None:
        entries = self.history.loss
        self.bar.reach(self.history.steps, entries[-1] if entries else self.latest_loss)

    def _ask(self, callback: Callable[[History], object]) -> bool:
        self.stepper.publish()
        answer = callback(self.history)
        # Only a truth value stops the run: a lambda may return what it called, such as a plot.
        if isinstance(answer, (bool, np.bool_)) and answer:
            return True
        self.stepper.refresh()
        return False
