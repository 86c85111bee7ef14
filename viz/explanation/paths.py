"""The paths from one node up to the root: counted, summed and ranked without being listed."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from chalkgrad.engine import Value
from chalkgrad.engine.graph.view import inputs_of, slopes_of

# Stand-ins for the logarithms that no float holds, in the order in which they overrule each other.
_LOG_OF_ZERO, _LOG_OF_INFINITY, _LOG_OF_CLOSED = -1e12, 1e19, -1e26


class Link(NamedTuple):
    """The edge by which `source` is the operand of `node` at `position`."""

    source: Value
    node: Value
    position: int
    slope: float | None  # None if the edge is closed


@dataclass(frozen=True, repr=False)
class Path:
    """One way for a change in a node to reach the root."""

    nodes: tuple[Value, ...]  # from that node up to the root
    factors: tuple[float, ...]  # the local derivative of each of them by the one before
    value: float  # their product, or 0 if an edge is closed
    closed: bool
    edges: tuple[int, ...]  # their numbers in `Between`

    def __repr__(self) -> str:
        return f"<path of {len(self.nodes):,} nodes, value {self.value!r}>"


class Between:
    """The part of a sorted graph that depends on `start`.

    Its nodes and edges are numbered, and kept in flat lists. An object for each would keep Python's
    garbage collector busy, and more so the larger the graph.
    """

    def __init__(self, order: Sequence[Value], start: Value) -> None:
        self.start, self.root = start, order[-1]
        self.place = place = {start: 0}
        self._tails: list[int] = []  # for each edge, the place of its source,
        self._heads: list[int] = []  # the place of the node that uses it,
        self._positions: list[int] = []  # which operand it is there,
        self._slopes: list[float | None] = []  # and the local derivative
        self._bounds = [0, 0]  # the edges into node n are from _bounds[n] up to _bounds[n + 1]
        for node in order:
            if not place.keys().isdisjoint(inputs_of(node)):
                for position, (source, slope) in enumerate(zip(inputs_of(node), slopes_of(node))):  # noqa: B905
                    if source is not None and (tail := place.get(source)) is not None:
                        self._tails.append(tail)
                        self._heads.append(len(place))
                        self._positions.append(position)
                        self._slopes.append(slope)
                place[node] = len(place)
                self._bounds.append(len(self._tails))
        self._nodes = list(place)
        self._gradients = self._add_up()

    def _into(self, head: int) -> range:
        return range(self._bounds[head], self._bounds[head + 1])

    def link(self, edge: int) -> Link:
        source, node = self._nodes[self._tails[edge]], self._nodes[self._heads[edge]]
        return Link(source, node, self._positions[edge], self._slopes[edge])

    def uses(self, node: Value) -> list[Link]:
        """The edges that leave a node."""
        return [self.link(edge) for edge in self._out_of[self.place[node]]]

    @cached_property
    def _out_of(self) -> list[list[int]]:
        out_of: list[list[int]] = [[] for _ in self._nodes]
        for edge, tail in enumerate(self._tails):
            out_of[tail].append(edge)
        return out_of

    def gradient(self, node: Value) -> float | None:
        """None where no open path reaches the node."""
        return self._gradients[self.place[node]]

    def _add_up(self) -> list[float | None]:
        """In the order that `backward` does, and so to the same bits."""
        totals: list[float | None] = [None] * len(self._nodes)
        totals[-1] = 1.0 if self.root in self.place else None
        for head in reversed(range(len(totals))):
            if (upstream := totals[head]) is not None:
                for edge in self._into(head):
                    if (slope := self._slopes[edge]) is not None:
                        tail = self._tails[edge]
                        totals[tail] = (totals[tail] or 0.0) + upstream * slope
        return totals

    def count(self) -> int:
        """How many paths there are: the same pass, with every slope 1."""
        ways = [0] * (len(self._nodes) - 1) + [int(self.root in self.place)]
        for tail, head in zip(reversed(self._tails), reversed(self._heads), strict=True):
            del ways[head + 1 :]  # a count can have as many digits as the graph has nodes
            ways[tail] = ways[tail] + ways[head] if ways[tail] else ways[head]
        return ways[0]

    def largest(self, wanted: int) -> tuple[list[Path], bool]:
        """The paths of the largest size, and whether any other path is more than zero.

        Every path but the best follows a better one down from the root, turns off it, and then
        takes the best way down. So only the turnings off the paths found so far are candidates.
        """
        if self.root not in self.place:
            return [], False
        tails, heads, bounds = self._tails, self._heads, self._bounds
        logs = list(map(_log_size, self._slopes))
        best = [0.0]  # the log of the largest product from the start to each node
        way_down = [-1]  # and the last edge of that product
        for edge, head in enumerate(heads):
            size = logs[edge] + best[tails[edge]]
            if head == len(best):
                best.append(size)
                way_down.append(edge)
            elif size > best[head]:
                best[head], way_down[head] = size, edge

        def turnings(route: list[int], first: int) -> Iterator[_Candidate]:
            above = 0.0
            for depth, taken in enumerate(route):
                head = heads[taken]
                if depth >= first and bounds[head + 1] - bounds[head] > 1:
                    for edge in self._into(head):
                        if edge != taken:
                            size = logs[edge] + best[tails[edge]]
                            yield _Candidate(above + size, route, depth, (edge,))
                above += logs[taken]

        found: list[Path] = []
        waiting = [_Candidate(best[-1], [], 0, ())]
        while waiting and len(found) < wanted:
            _, parent, depth, turn = waiting.pop(0)
            route = [*parent[:depth], *turn]
            node = tails[route[-1]] if route else len(best) - 1
            while node:
                route.append(way_down[node])
                node = tails[route[-1]]
            found.append(self._path(route))
            rivals = itertools.chain(waiting, turnings(route, depth + len(turn)))
            waiting = heapq.nlargest(wanted - len(found) + 1, rivals, key=lambda each: each.size)
        found.sort(key=lambda path: (path.value == path.value, -abs(path.value)))  # NaN first
        return found, bool(waiting) and waiting[0].size > _LOG_OF_ZERO / 2

    def _path(self, route: list[int]) -> Path:
        upward = tuple(reversed(route))
        nodes = (self.start, *[self._nodes[self._heads[edge]] for edge in upward])
        slopes = [self._slopes[edge] for edge in upward]
        factors = tuple([0.0 if slope is None else slope for slope in slopes])
        closed = None in slopes
        value = 0.0 if closed else math.prod(factors[::-1], start=1.0)
        return Path(nodes, factors, value, closed, upward)


class _Candidate(NamedTuple):
    """The path that follows `route` for `depth` edges, takes `turn`, and then does its best."""

    size: float
    route: list[int]
    depth: int
    turn: tuple[int, ...]


def _log_size(slope: float | None) -> float:
    if not slope:
        return _LOG_OF_CLOSED if slope is None else _LOG_OF_ZERO
    return math.log(abs(slope)) if math.isfinite(slope) else _LOG_OF_INFINITY
