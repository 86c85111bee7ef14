"""The paths from one node up to the root: counted, summed and ranked without being listed."""

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from chalkgrad.engine import Value
from chalkgrad.engine.graph.view import GraphView

Edge = tuple[int, int]  # a node's number, and the position of one of its operands

# Stand-ins for the logarithms that no float holds, in the order in which they overrule each other.
_LOG_OF_ZERO, _LOG_OF_INFINITY, _LOG_OF_CLOSED = -1e12, 1e19, -1e26


class Link(NamedTuple):
    """The edge by which `source` is the operand of `node` at `position`."""

    source: Value
    node: Value
    position: int
    slope: float | None  # None if the edge is closed
    is_only_use: bool  # of the source


@dataclass(frozen=True, repr=False)
class Path:
    """One way for a change in a node to reach the root."""

    nodes: tuple[Value, ...]  # from that node up to the root
    factors: tuple[float, ...]  # the local derivative of each of them by the one before
    value: float  # their product, or 0 if an edge is closed
    closed: bool
    edges: tuple[Edge, ...]

    def __repr__(self) -> str:
        return f"<path of {len(self.nodes):,} nodes, value {self.value!r}>"


class Paths:
    """All the paths from `start` up to the root of a graph."""

    def __init__(self, graph: GraphView, start: Value) -> None:
        self.graph, self.start, self.root = graph, start, graph.nodes[-1]
        self._first = graph.number.get(start, len(graph))
        on_paths = sorted(graph.downstream([self._first])) if start in graph.number else []
        self._slopes = {node: graph.slopes(node) for node in on_paths}
        self._gradients = graph.walk_back(self._slopes.__getitem__, within=self._slopes)

    def __contains__(self, node: Value) -> bool:
        return self.graph.number.get(node) in self._slopes

    def gradient(self, node: Value) -> float | None:
        """None where no open path reaches the node."""
        return self._gradients[self.graph.number[node]] if node in self else None

    def link(self, edge: Edge) -> Link:
        graph, (node, position) = self.graph, edge
        source, slope = graph.operands[node][position], self._slopes[node][position]
        is_only_use = len(graph.users[source]) == 1
        return Link(graph.nodes[source], graph.nodes[node], position, slope, is_only_use)

    def uses(self, node: Value) -> list[Link]:
        """The edges that leave a node."""
        source = self.graph.number.get(node)
        return [
            self.link((user, position))
            for user in dict.fromkeys(() if source is None else self.graph.users[source])
            for position, operand in enumerate(self.graph.operands[user])
            if operand == source
        ]

    def count(self) -> int:
        """How many paths there are: the backward pass again, with every slope 1."""
        if not self._slopes:
            return 0
        ways: list[int] = self.graph.walk_back(
            lambda node: [1] * len(self._slopes[node]),
            seeds={len(self.graph) - 1: 1},
            within=self._slopes,
            keep=[self._first],  # a count can have as many digits as the graph has nodes
        )
        return ways[self._first]

    def largest(self, wanted: int) -> tuple[list[Path], bool]:
        """The paths of the largest size, and whether any other path is more than zero.

        Every path but the best follows a better one down from the root, turns off it, and then
        takes the best way down. So only the turnings off the paths found so far are candidates.
        """
        if not self._slopes:
            return [], False
        operands, slopes, root = self.graph.operands, self._slopes, len(self.graph) - 1
        best = {self._first: 0.0}  # the log of the largest product from the start to each node
        way_down = {}  # and the operand through which it comes
        for node in slopes:
            for position, source in enumerate(operands[node]):
                if source in slopes:
                    size = _log_size(slopes[node][position]) + best[source]
                    if node not in best or size > best[node]:
                        best[node], way_down[node] = size, position

        def turnings(route: list[Edge], first: int) -> Iterator[_Candidate]:
            above = 0.0
            for depth, (node, taken) in enumerate(route):
                for position, source in enumerate(operands[node] if depth >= first else ()):
                    if position != taken and source in slopes:
                        size = _log_size(slopes[node][position]) + best[source]
                        yield _Candidate(above + size, route, depth, ((node, position),))
                above += _log_size(slopes[node][taken])

        found: list[Path] = []
        waiting = [_Candidate(best[root], [], 0, ())]
        while waiting and len(found) < wanted:
            _, parent, depth, turn = waiting.pop(0)
            route = [*parent[:depth], *turn]
            node = operands[route[-1][0]][route[-1][1]] if route else root
            while node != self._first:
                route.append((node, way_down[node]))
                node = operands[node][way_down[node]]
            found.append(self._path(route))
            rivals = itertools.chain(waiting, turnings(route, depth + len(turn)))
            waiting = heapq.nlargest(wanted - len(found) + 1, rivals, key=lambda each: each.size)
        found.sort(key=lambda path: (path.value == path.value, -abs(path.value)))  # NaN first
        return found, bool(waiting) and waiting[0].size > _LOG_OF_ZERO / 2

    def _path(self, route: list[Edge]) -> Path:
        upward = tuple(reversed(route))
        nodes = (self.start, *[self.graph.nodes[node] for node, _ in upward])
        slopes = [self._slopes[node][position] for node, position in upward]
        factors = tuple([0.0 if slope is None else slope for slope in slopes])
        closed = None in slopes
        value = 0.0 if closed else math.prod(factors[::-1], start=1.0)
        return Path(nodes, factors, value, closed, upward)


class _Candidate(NamedTuple):
    """The path that follows `route` for `depth` edges, takes `turn`, and then does its best."""

    size: float
    route: list[Edge]
    depth: int
    turn: tuple[Edge, ...]


def _log_size(slope: float | None) -> float:
    if not slope:
        return _LOG_OF_CLOSED if slope is None else _LOG_OF_ZERO
    return math.log(abs(slope)) if math.isfinite(slope) else _LOG_OF_INFINITY
