"""One run from end to end: choose the engine, take the steps, and look at what came of them."""

import contextlib
from collections.abc import Callable

from chalkgrad.engine.plumbing.progress import Progress

from ..optimizers import DivergenceError
from . import post_mortem
from .batches import Schedule
from .eager_steps import EagerSteps
from .history import History
from .loop import Loop
from .native_steps import choose_steps
from .specimens import Specimens


def train(
    eager: EagerSteps,
    schedule: Schedule,
    history: History,
    native: bool | None,
    callback: Callable[[History], object] | None,
    between_calls: int,
    progress: bool | None,
) -> bool:
    """Fill in the history, and say whether the run learned nothing."""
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
    return post_mortem.examine(eager, schedule, history, loop.curve())
