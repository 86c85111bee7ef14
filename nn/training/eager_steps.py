"""Training as one writes it by hand: forward, backward and update, on ordinary Values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from chalkgrad.engine import DomainError, Value, topological_order
from chalkgrad.engine.graph.view import record_of
from chalkgrad.engine.node import NO_PASS_YET
from chalkgrad.engine.ops.errors import call_text
from chalkgrad.engine.ops.table_lookup import BadIndexError
from chalkgrad.engine.stand_ins.reals import is_real

from ..optimizers import DivergenceError, Optimizer
from .batches import Batches
from .examples import Examples


@dataclass
class EagerSteps:
    model: Callable[[Any], Any]
    loss: Callable[[Any, Any], Any]
    optimizer: Optimizer
    X: Examples
    Y: Examples
    mean: bool  # of the batch's losses, and not their sum
    parameters: Sequence[Value]  # the model's and the optimiser's
    ahead: Value | None = None  # the next step's first loss, if it has been computed already
    reaches_a_weight = True

    def cost(self, x: Any, y: Any) -> Value:
        """The loss on one example."""
        cost = self.loss(self.model(x), y)
        if isinstance(cost, Value):
            return cost
        if is_real(cost):  # as from max(0, margin)
            return Value(cost)
        raise TypeError(
            f"loss(outputs, targets) must give one Value, not {type(cost).__name__}; "
            "add up a list of them with total()"
        )

    def share(self, batch_size: int) -> float:
        """How much one example counts for."""
        return 1 / batch_size if self.mean else 1.0

    def advance(self, batches: Batches, heartbeat: Callable[[], None]) -> Sequence[float]:
        """Take the first of these steps or more, and give each one's sum of losses."""
        rows = batches.rows_of(0)
        share = self.share(len(rows))
        summed = 0.0
        self.optimizer.zero_grad()
        for row in map(int, rows):
            cost, self.ahead = self.checked_cost(row) if self.ahead is None else self.ahead, None
            (cost * share).backward()  # leaves add up, so one example's graph at a time is enough
            summed += cost.data
            heartbeat()
        self.optimizer.step()
        return [summed]

    def gradients(self) -> Sequence[float]:
        """The last step's, in the order of the optimiser's parameters."""
        return [p.grad for p in self.optimizer.params]

    def publish(self) -> None:
        """Leave the model ready to be looked at: its Values trained, and with no old gradients."""
        for parameter in self.parameters:
            parameter.grad = NO_PASS_YET

    def refresh(self) -> None:
        """Take up whatever a callback has changed."""

    def checked_cost(self, row: int) -> Value:
        x, y = self.X.example(row), self.Y.example(row)
        try:
            cost = self.cost(x, y)
        except DomainError as error:
            raise self._diverged(row, str(error)) from error
        except Exception as error:
            name_the_row(error, row)
            raise
        if not math.isfinite(cost.data):
            first = next(n for n in topological_order(cost) if not math.isfinite(n.data))
            raise self._diverged(row, f"the first node that is not finite is {_describe(first)}")
        return cost

    def _diverged(self, row: int, cause: str) -> DivergenceError:
        done, lr = self.optimizer.step_count, self.optimizer.lr
        advice = (
            f"The weights are the last finite ones; try a smaller rate than lr={lr:g}"
            if done
            else "No weight has been changed yet, so look at the data and the starting weights"
        )
        return DivergenceError(
            f"training diverged at step {done + 1}, on row {row}: {cause}. {advice}"
        )


def name_the_row(error: Exception, row: int) -> None:
    """Say in the error itself which example raised it."""
    if type(error) in (ValueError, TypeError, DomainError, BadIndexError) and len(error.args) == 1:
        error.args = (f"row {row}: {error.args[0]}",)
    else:
        error.add_note(f"while working on row {row}")


def _describe(node: Value) -> str:
    op, _, operands, _ = record_of(node)
    if op is None:
        return f"{node.label or 'a leaf'} = {node.data}"
    call = call_text(op.name, [f"{x:.3g}" for x in operands[:4]] + ["..."] * (len(operands) > 4))
    return f"{f'{node.label} = ' if node.label else ''}{call} = {node.data}"
