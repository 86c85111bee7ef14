"""One backward pass, watched: what the checks go by, and how they put it into words."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from ..graph.names import counted, shorten
from ..graph.neurons import find_neurons
from ..graph.traces import source_of
from ..graph.view import GraphView
from ..graph.wording import describe
from ..ops.list_ops import WEIGHTED_SUM
from ..symbol import Label, Symbol
from ..value import Value
from .findings import Finding

FLAT = 1e-4  # a tanh or sigmoid whose slope is under this is saturated
_NAMED = 3  # how many of a group a message names
_LONGEST_LINE = 160
T = TypeVar("T")
NameOf = Callable[[Value], Label | None]


class Edge(NamedTuple):
    """`source` is the operand of `node` at `position`."""

    node: int
    position: int
    source: int
    upstream: float | None  # None if no open path leads from the root to the node
    slope: float | None  # None if the edge is closed


class Evidence:
    """Nodes go by their numbers in `graph`. With `wrt`, only that node's gradient matters."""

    def __init__(self, graph: GraphView, name_of: NameOf, wrt: Value | None = None) -> None:
        self.graph, self._name_of = graph, name_of
        self.wrt = None if wrt is None else graph.number[wrt]
        leaves = [node for node, op in enumerate(graph.ops) if op is None]
        self.leaves = leaves if self.wrt is None else [self.wrt]
        # A gate is a node that can stop a gradient, such as a ReLU or a tanh. These are its edges.
        self.closed: list[Edge] = []
        self.flat: list[Edge] = []
        self.passing: list[Edge] = []
        self.level: list[Edge] = []  # open edges of any op whose slope is exactly 0 here
        self.spoilt_by: dict[int, Edge] = {}  # where each non-finite gradient began
        self._symbols: dict[Symbol, None] = {}  # those that the messages have used
        self._gates = {op for op in set(graph.ops) if _saturates(op) or getattr(op, "closed", None)}
        self.gradients: list[float | None] = graph.walk_back(graph.slopes, watch=self._note)

    def _note(
        self,
        node: int,
        position: int,
        source: int,
        upstream: float | None,
        slope: float | None,
        _share: float | None,
        total: float | None,
    ) -> None:
        if (op := self.graph.ops[node]) in self._gates:
            is_flat = slope is not None and _saturates(op) and abs(slope) < FLAT
            edges = self.closed if slope is None else self.flat if is_flat else self.passing
            edges.append(Edge(node, position, source, upstream, slope))
        elif slope == 0 and op is not WEIGHTED_SUM:  # whose zeros are many, and only its inputs
            self.level.append(Edge(node, position, source, upstream, slope))
        if total and not math.isfinite(total) and source not in self.spoilt_by:
            edge = Edge(node, position, source, upstream, slope)
            self.spoilt_by[source] = self.spoilt_by.get(node, edge)

    def unit(self, edge: Edge) -> Hashable:
        """A key that is the same for one neuron's gate on every example."""
        return self._neuron_at.get(edge.node, edge.node), edge.position

    def always(self, shut: list[Edge]) -> list[Edge]:
        """Those of these edges whose unit passes a gradient for no example."""
        return [edge for edge in shut if self.unit(edge) not in self._working_units]

    @cached_property
    def _neuron_at(self) -> dict[int, Hashable]:
        return {
            self.graph.number[node]: (place, firing.parameters)
            for firing in find_neurons(self.graph)
            for place, node in enumerate(firing.activation)
        }

    @cached_property
    def _working_units(self) -> set[Hashable]:
        return set(map(self.unit, self.passing))

    def finding(
        self, kind: str, nodes: Iterable[int], message: str, leaves: Iterable[int] = ()
    ) -> Finding:
        """`nodes` are to blame, the first of them most, and `leaves` suffer."""
        value = self.graph.nodes.__getitem__
        blamed = tuple(map(value, dict.fromkeys(nodes)))
        suffering = tuple(map(value, leaves))
        if source := source_of(blamed[0]):
            message += f" See {shorten(source, _LONGEST_LINE)}"
        return Finding(kind, blamed[0], message, blamed, suffering, tuple(self._symbols), source)

    def describe(self, node: int) -> str:
        """Such as "a = relu(z = -1.5)"."""
        return describe(self.graph.nodes[node], self._name)

    def listed(self, nodes: Sequence[int], noun: str = "leaf") -> str:
        """Such as "a, b, c and 2 other leaves"."""
        names = [name for node in nodes[:100] if (name := self._name(self.graph.nodes[node]))]
        names = names[: _NAMED + (len(nodes) == _NAMED + 1)]
        if len(nodes) > len(names):
            kind = f"other {noun}" if names else f"unlabelled {noun}"
            names.append(counted(len(nodes) - len(names), kind))
        return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

    def _name(self, node: Value) -> str:
        name = self._name_of(node) or ""
        if isinstance(name, Symbol) and (name.sub, name.sup) != (None, None):
            self._symbols[name] = None
        return shorten(name)


def _saturates(op: object) -> bool:
    return getattr(op, "saturates", False)


def grouped(things: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return list(groups.values())
