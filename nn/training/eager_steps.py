"""Training as one writes it by hand: forward, backward and update, on ordinary Values."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from chalkgrad.engine import DomainError, Value, topological_order
from chalkgrad.engine.backward import backward
from chalkgrad.engine.graph.view import inputs_of, numbers_of, op_of, set_gradients
from chalkgrad.engine.graph.wording import describe
from chalkgrad.engine.node import NO_PASS_YET

from ..optimizers import DivergenceError, Optimizer
from . import mistakes
from .batches import Batches
from .examples import Floats
from .problem import ForwardPass, Problem

FEW_ROWS = 8  # whose graphs are looked at if a run goes wrong
_MOST_EDGES_KEPT = 500_000  # in those graphs, for the sake of memory


def edges_of(nodes: Iterable[Value]) -> int:
    return sum(map(len, map(inputs_of, filter(op_of, nodes))))


class EagerSteps:
    def __init__(self, problem: Problem, optimizer: Optimizer, mean: bool) -> None:
        self.problem, self.optimizer = problem, optimizer
        self.mean = mean  # of the batch's losses, and not their sum
        self.ahead: Value | None = None  # the next step's first loss, if it is computed already
        self.reaches_a_weight = True  # False from a first loss that does not, until a step ends
        # The latest graphs of a few rows, to look at a model that must not be called again.
        self.kept: dict[int, ForwardPass] = {}
        self._rows_to_keep: set[int] = set()
        self.edges = 0  # in the first example's graph
        self.strays: dict[Value, float] = {}  # the first graph's leaves that the model did not list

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
        self.optimizer.excuse_next_step()
        try:
            self.optimizer.step()
        except DivergenceError:
            self._blame_a_slope(*suspect or (row, cost))
            raise
        return [summed]

    def weights(self) -> Floats:
        """A copy of the present weights, in the order of the optimiser's parameters."""
        return np.array(numbers_of(self.optimizer.params))

    def gradients(self) -> Sequence[float]:
        """The last step's, in the same order."""
        return [p.grad for p in self.optimizer.params]

    def publish(self) -> None:
        """Leave the model ready to be looked at: its Values trained, and with no old gradients."""
        set_gradients(self.problem.parameters, NO_PASS_YET)

    def refresh(self) -> None:
        """Take up whatever has been changed since `publish`."""

    def checked_cost(self, row: int) -> Value:
        held = [] if self.kept else mistakes.values_held(self.problem.model)
        try:
            forward = self.problem.forward(row)
        except DomainError as error:
            raise self._diverged(row, str(error).removeprefix(f"row {row}: ")) from error
        if not math.isfinite(forward.cost.data):
            first = next(n for n in topological_order(forward.cost) if not math.isfinite(n.data))
            words = f"{describe(first, figure='{:.3g}'.format)} = {first.data}"
            raise self._diverged(row, f"the first node that is not finite is {words}")
        if not (self.kept and self.reaches_a_weight):
            self._inspect(forward, held)
        if row in self._rows_to_keep:
            self.kept[row] = forward
            if self.strays and row == next(iter(self.kept)):  # a weight is the same leaf each time
                nodes = set(topological_order(forward.cost))
                self.strays = {leaf: was for leaf, was in self.strays.items() if leaf in nodes}
        return forward.cost

    def _inspect(self, forward: ForwardPass, held: list[Value]) -> None:
        """`held` are the Values that were in the model's attributes before this pass."""
        problem, nodes = self.problem, set(topological_order(forward.cost))
        read = [value for value in held if op_of(value) and value in nodes]
        mistakes.refuse_results_as_weights(problem.model, read, problem.parameters)
        mistakes.refuse_squashing_twice(forward.values, forward.cost)
        self.reaches_a_weight = not nodes.isdisjoint(self.optimizer.params)
        if not self.kept:
            self.edges = edges_of(nodes)
            unlisted = nodes.difference(held, problem.parameters)
            self.strays = {node: node.data for node in unlisted if not op_of(node)}
            count, rows = min(FEW_ROWS, _MOST_EDGES_KEPT // (1 + self.edges)), len(problem.X)
            self._rows_to_keep = {forward.row, *(k * rows // count for k in range(count))}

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
        if not done:
            advice = "No weight has been changed yet, so look at the data and the starting weights"
        elif self.optimizer.checkpoints:  # this error is seen only if going back did not help
            advice = "It fails at the starting weights too, so look at them and at that row"
        else:
            advice = f"The weights are the last finite ones; try a smaller rate than lr={lr:g}"
        return DivergenceError(
            f"training diverged at step {done + 1}, on row {row}: {cause}. {advice}"
        )
