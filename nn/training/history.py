"""What `fit` gives back."""

from dataclasses import dataclass, field

from chalkgrad.engine.graph.names import counted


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

    def __repr__(self) -> str:
        # No time is shown, so that a seeded notebook prints the same on every run.
        parts = [counted(len(self.loss), self.unit)]
        if self.steps != len(self.loss):
            parts.append(counted(self.steps, "step"))
        if self.loss:
            parts.append(f"loss {self.loss[0]:.4g} → {self.loss[-1]:.4g}")
        parts.append(self.path)
        if self.replayed:
            parts.append(f"{counted(self.replayed, 'step')} redone eagerly")
        if self.stopped:
            parts.append("stopped by the callback")
        return f"History({', '.join(parts)})"
