"""A few examples' graphs, kept so that a run can be looked at without calling its model again."""

import random
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from chalkgrad.engine import Value
from chalkgrad.engine.compat.closure import Closure
from chalkgrad.engine.graph.view import nodes_under, record_of
from chalkgrad.engine.stand_ins.reals import Number, as_float

from ..module import values_in

MOST = 32
_MOST_EDGES = 500_000  # in all, for the sake of memory


class Specimen(NamedTuple):
    row: int
    outputs: list[Value]
    cost: Value

    def at(self, parameters: Iterable[Value]) -> "Specimen":
        """The same ops on the same example, with the numbers that the parameters have now."""
        made = _replay([*self.outputs, self.cost], {p: p for p in parameters})
        *outputs, cost = (made.get(node, node) for node in (*self.outputs, self.cost))
        return Specimen(self.row, outputs, cost)

    def cost_given(self, outputs: Iterable[float]) -> float | None:
        """The loss had the model answered these, or None if its graph does not depend on them."""
        given = dict(zip(self.outputs, outputs, strict=False))
        cost = _replay([self.cost], given, stop=set(given)).get(self.cost)
        return None if cost is None else as_float(cost)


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
            self.kept.append(Specimen(row, values_in(outputs, ask=False), cost))
        self._due += 1


def _replay(
    roots: list[Value], made: dict[Any, Number], stop: set[Value] | None = None
) -> dict[Any, Number]:
    """Redo each op under the roots that depends on a node in `made`, and add its result there."""
    for node in nodes_under([root for root in roots if root not in made], stop):
        op, inputs, numbers, _ = record_of(node)
        if type(op) is not Closure and not made.keys().isdisjoint(inputs):
            made[node] = op.apply(list(map(made.get, inputs, numbers)))
            if isinstance(made[node], Value):
                made[node].label = node.label
    return made
