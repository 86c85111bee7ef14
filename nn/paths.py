"""The choice between ordinary Values and machine code."""

from .batches import Schedule
from .eager import EagerSteps
from .history import History
from .loop import Steps


def choose_steps(
    eager: EagerSteps, schedule: Schedule, native: bool | None, history: History
) -> tuple[Steps, str]:
    return eager, ""
