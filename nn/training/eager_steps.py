"""Training as one writes it by hand: forward, backward and update, on ordinary Values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from chalkgrad.engine import DomainError, Value, topological_order
from chalkgrad.engine.backward import backward
from chalkgrad.engine.graph.view import inputs_of, op_of, set_gradients
from chalkgrad.engine.graph.wording import describe
from chalkgrad.engine.node import NO_PASS_YET
from chalkgrad.engine.stand_ins.reals import is_real

from ..module import values_in
from ..optimizers import DivergenceError, Optimizer
from . import mistakes
from .batches import Batches
from .examples import Examples, name_the_row
from .sample_graphs import Specimens


@dataclass
class EagerSteps:
    model: Callable[[Any], Any]
    loss: Callable[[Any, Any], Any]
    optimizer: Optimizer
    X: Examples
    Y: Examples
    mean: bool  # of the batch's losses, and not their sum
    parameters: Sequence[Value]  # the model's and the optimiser's
    specimens: Specimens = field(default_factory=Specimens)
    ahead: Value | None = None  # the next step's first loss, if it has been computed already
    reaches_a_weight = True  # False from a first loss that does not, until one does or a step ends
    is_inspected = False

    def cost_of(self, outputs: Any, y: Any) -> Value:
        """The loss on one example."""
        cost = self.loss(outputs, y)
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
        summed, suspect = 0.0, None
        first, last = self.optimizer.params[0], self.optimizer.params[-1]
        if self.ahead is None:
            self.optimizer.zero_grad()
        for row in map(int, rows):
            cost, self.ahead = self.checked_cost(row) if self.ahead is None else self.ahead, None
            backward(cost, share)  # leaves add up, so one example's graph at a time is enough
            summed += cost.data
            if not math.isfinite(first.grad + last.grad):  # to look at them all would be slow
                suspect = suspect or (row, cost)
            heartbeat()
        if summed and not self.reaches_a_weight:
            raise ValueError(mistakes.NO_WEIGHT_REACHED)
        self.reaches_a_weight = True
        self.optimizer._watch.is_excused = True
        try:
            self.optimizer.step()
        except DivergenceError:
            self._blame_a_slope(*suspect or (row, cost))
            raise
        return [summed]

    def gradients(self) -> Sequence[float]:
        """The last step's, in the order of the optimiser's parameters."""
        return [p.grad for p in self.optimizer.params]

    def publish(self) -> None:
        """Leave the model ready to be looked at: its Values trained, and with no old gradients."""
        set_gradients(self.parameters, NO_PASS_YET)

    def refresh(self) -> None:
        """Take up whatever a callback has changed."""

    def checked_cost(self, row: int) -> Value:
        x, y = self.X.example(row), self.Y.example(row)
        held = [] if self.is_inspected else mistakes.results_held(self.model)
        try:
            outputs = self.model(x)
            cost = self.cost_of(outputs, y)
        except DomainError as error:
            raise self._diverged(row, str(error)) from error
        except Exception as error:
            name_the_row(error, row)
            raise
        if not math.isfinite(cost.data):
            first = next(n for n in topological_order(cost) if not math.isfinite(n.data))
            words = f"{describe(first, figure='{:.3g}'.format)} = {first.data}"
            raise self._diverged(row, f"the first node that is not finite is {words}")
        if not (self.is_inspected and self.reaches_a_weight):
            self._inspect(outputs, cost, held)
        self.specimens.offer(row, outputs, cost)
        return cost

    def _inspect(self, outputs: Any, cost: Value, held: list[Value]) -> None:
        nodes = set(topological_order(cost))
        read = [value for value in held if value in nodes]
        mistakes.refuse_results_as_weights(self.model, read, self.parameters)
        mistakes.refuse_squashing_twice(values_in(outputs, ask=False), cost)
        self.reaches_a_weight = not nodes.isdisjoint(self.optimizer.params)
        self.specimens.measure(sum(map(len, map(inputs_of, filter(op_of, nodes)))))
        self.is_inspected = True

    def _blame_a_slope(self, row: int, cost: Value) -> None:
        """If this example's graph has a slope that is not finite, no rate would help: name it."""
        from chalkgrad.engine import diagnose

        for finding in diagnose(cost):
            if finding.kind == "non-finite":
                raise DivergenceError(
                    f"training stopped at step {self.optimizer.step_count + 1}, on row {row}: "
                    f"{finding.message} The weights are those of the step before; keep that op "
                    "away from that point, as abs(d) does in place of sqrt(d**2)"
                ) from None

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
