"""A few examples' graphs, kept so that a run can be looked at without calling its model again."""

import random
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from chalkgrad.engine import Value
from chalkgrad.engine.compat.closure import Closure
from chalkgrad.engine.graph.view import nodes_under, record_of

from ..module import values_in

MOST = 32
_MOST_EDGES = 500_000  # in all, for the sake of memory


class Specimen(NamedTuple):
    row: int
    outputs: list[Value]
    cost: Value
    shape: str  # of the model's answer: "one" Value, a flat "list", or "" for anything else

    @staticmethod
    def of(row: int, answer: Any, cost: Value) -> "Specimen":
        outputs = values_in(answer, ask=False)
        is_flat = type(answer) is list and list(map(id, answer)) == list(map(id, outputs))
        shape = "one" if isinstance(answer, Value) else "list" * is_flat
        return Specimen(row, outputs, cost, shape)

    def at(self, parameters: Iterable[Value]) -> "Specimen":
        """The same ops on the same example, with the numbers that the parameters have now."""
        made: dict[Any, Value] = {p: p for p in parameters}
        for node in nodes_under([*self.outputs, self.cost]):
            op, inputs, numbers, _ = record_of(node)
            if type(op) is not Closure and not made.keys().isdisjoint(inputs):
                made[node] = op.apply(list(map(made.get, inputs, numbers)))
                made[node].label = node.label
        *outputs, cost = (made.get(node, node) for node in (*self.outputs, self.cost))
        return self._replace(outputs=outputs, cost=cost)


class Specimens:
    """Keeps some of the last `window` examples of a run, scattered in case the data is sorted."""

    def __init__(self, examples: int = 0, window: int = 1, may_stop: bool = False) -> None:
        self.edges = 0  # in one example's graph, once that is known
        self.places = random.Random(0).sample(range(window), min(MOST, window))
        self.kept: deque[Specimen] = deque(maxlen=len(self.places))
        self._wanted, self._window = set(self.places), window
        self._due = 0 if may_stop else window - examples  # negative until the last window

    def measure(self, edges: int) -> None:
        self.edges = edges
        self._wanted = set(self.places[: max(1, _MOST_EDGES // (1 + edges))])
        self.kept = deque(self.kept, maxlen=len(self._wanted))

    def offer(self, row: int, outputs: Any, cost: Value) -> None:
        if self._due >= 0 and self._due % self._window in self._wanted:
            self.kept.append(Specimen.of(row, outputs, cost))
        self._due += 1
