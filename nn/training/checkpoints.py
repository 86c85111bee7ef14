"""Weights from earlier in a run, for the default optimiser to go back to.

A bold optimiser may reach weights at which the loss cannot be evaluated, such as a probability
that has rounded to 1. It then goes back to the latest checkpoint at which the step can be taken,
forgets its strides, and shortens its steps. In small batches the row that shows the trouble may
come long after the step that caused it, which is why there are several checkpoints.
`viz/live/page/trainer.js` follows the same rule.
"""

from dataclasses import dataclass, field

LATEST_KEPT = 4  # of those since the last setback
SHORTENING = 0.25  # of the steps, at each setback
SHORTEST = 1e-9  # share of a step that still matters. Below it, training comes to a halt


def shortened(share: float) -> float:
    return share * SHORTENING if share * SHORTENING >= SHORTEST else 0.0


@dataclass
class Checkpoints:
    weights: list[list[float]] = field(default_factory=list)  # the oldest first
    pinned: int = 1  # how many of them date from the start or from before a setback
    due: int = 0  # the step count at which to keep the next
    restarted: int = 0  # the step count at the last setback

    def keep(self, weights: list[float], step_count: int) -> None:
        """The gaps grow by half each time, so a long run keeps few."""
        self.weights.append(weights)
        del self.weights[self.pinned : -LATEST_KEPT]
        self.due = step_count + max(1, (step_count - self.restarted) // 2)

    def restart_from(self, place: int, step_count: int) -> None:
        del self.weights[place + 1 :]
        self.pinned, self.restarted, self.due = place + 1, step_count, step_count + 1
