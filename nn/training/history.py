"""What `fit` gives back."""

import pickle
import textwrap
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from chalkgrad.engine.graph.names import counted


class RunFinding(NamedTuple):
    """One thing that went wrong in a run. It holds words alone, and no graph."""

    kind: str  # such as "constant", "stalled" or "scale", or one of diagnose's
    message: str

    def __str__(self) -> str:
        return textwrap.fill(f"{self.kind}: {self.message}", 88, subsequent_indent="    ")


@dataclass(repr=False)
class History:
    """The record of one call of `fit`. Each loss was measured before the update that it led to."""

    loss: list[float] = field(default_factory=list)  # one entry for each `unit`
    unit: str = "epoch"  # or "step"
    steps: int = 0  # how many updates were made
    path: str = "eager"  # or "native"
    reason: str = ""  # why the path was the eager one
    replayed: int = 0  # steps of a native run that met an inf or a NaN, and were redone eagerly
    stopped: bool = False  # by the callback
    seconds: float = field(default=0.0, compare=False)
    findings: list[RunFinding] = field(default_factory=list)
    optimizer: Any = field(default=None, compare=False)
    chosen: str = ""  # the optimiser's name, if fit chose it
    setbacks: int = 0  # how often the default optimiser went back to earlier weights
    last_setback: str = ""  # what could not be evaluated
    constant: float | None = None  # the loss of one answer for every row, if it was held to that

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        try:
            pickle.dumps(self.optimizer)
        except Exception:  # it holds something like a lambda, so its description goes instead
            state["optimizer"] = repr(self.optimizer)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(History()) | state)  # an older pickle lacks some attributes

    def __repr__(self) -> str:
        # No time is shown, so that a seeded notebook prints the same on every run.
        parts = [counted(len(self.loss), self.unit)]
        if self.steps != len(self.loss):
            parts.append(counted(self.steps, "step"))
        if self.loss:
            parts.append(f"loss {self.loss[0]:.4g} → {self.loss[-1]:.4g}")
            if self.constant and not self.findings and abs(self.loss[-1] / self.constant - 1) < 0.1:
                parts[-1] += f" beside a constant's {self.constant:.4g}"
        parts += filter(None, [self.chosen, self.path])
        if self.setbacks:
            parts.append(f"went back {counted(self.setbacks, 'time')}")
        if self.replayed:
            parts.append(f"{counted(self.replayed, 'step')} redone eagerly")
        if self.stopped:
            parts.append("stopped by the callback")
        return "\n".join([f"History({', '.join(parts)})", *map(str, self.findings)])
