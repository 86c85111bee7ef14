"""The paths from one node up to the root: counted, summed and ranked without being listed."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chalkgrad.engine import Value
from chalkgrad.engine.node import inputs_of
from chalkgrad.engine.stepping import edges

# Stand-ins for the logarithms that no float holds, in the order in which they overrule each other.
_LOG_OF_ZERO, _LOG_OF_INFINITY, _LOG_OF_CLOSED = -1e12, 1e19, -1e26


class Link(NamedTuple):
    """The edge by which `source` is the operand of `node` at `position`."""

    source: Value
    node: Value
    position: int
    slope: float | None  # None if the edge is closed


class Path(NamedTuple):
    """One way for a change in a node to reach the root."""

    nodes: tuple[Value, ...]  # from that node up to the root
    factors: tuple[float, ...]  # the local derivative of each of them by the one before
    value: float  # their product, or 0 if an edge is closed
    links: tuple[Link, ...]

    @property
    def closed(self) -> bool:
        return any(link.slope is None for link in self.links)

    def __repr__(self) -> str:
        return f"<path of {len(self.nodes):,} nodes, value {self.value!r}>"


class Between:
    """The part of a sorted graph that depends on `start`."""

    def __init__(self, order: Sequence[Value], start: Value) -> None:
        self.start, self.root = start, order[-1]
        self.into: dict[Value, list[Link]] = {start: []}  # in sorted order
        into = self.into
        for node in order:
            if not into.keys().isdisjoint(inputs_of(node)):
                into[node] = [Link(x, node, i, slope) for i, x, slope in edges(node) if x in into]

    def gradients(self) -> dict[Value, float]:
        """Each node's gradient, where an open path reaches it, added up as `backward` does."""
        totals = {self.root: 1.0}
        for node in reversed(self.into):
            if (upstream := totals.get(node)) is not None:
                for source, _, _, slope in self.into[node]:
                    if slope is not None:
                        totals[source] = totals.get(source, 0.0) + upstream * slope
        return totals

    def count(self) -> int:
        """How many paths there are: the same pass, with every slope 1."""
        ways = {self.root: 1}
        for node in reversed(self.into):
            if node is self.start:
                break
            here = ways.pop(node)  # a count can have as many digits as the graph has nodes
            for link in self.into[node]:
                ways[link.source] = ways[link.source] + here if link.source in ways else here
        return ways.get(self.start, 0)

    def largest(self, wanted: int) -> tuple[list[Path], bool]:
        """The paths of the largest size, and whether any other path is more than zero.

        Every path but the best follows a better one down from the root, turns off it, and then
        takes the best way down. So only the turnings off the paths found so far are candidates.
        """
        if self.root not in self.into:
            return [], False
        best = {self.start: 0.0}  # the log of the largest product from the start to each node
        way_down: dict[Value, Link] = {}  # and the last link of that product

        def size(link: Link) -> float:
            return _log_size(link.slope) + best[link.source]

        for node, links in self.into.items():
            if links:
                way_down[node] = link = links[0] if len(links) == 1 else max(links, key=size)
                best[node] = size(link)

        def turnings(route: list[Link], first: int) -> Iterator[_Candidate]:
            above = 0.0
            for depth, taken in enumerate(route):
                if depth >= first and len(self.into[taken.node]) > 1:
                    for link in self.into[taken.node]:
                        if link is not taken:
                            yield _Candidate(above + size(link), route, depth, (link,))
                above += _log_size(taken.slope)

        found: list[Path] = []
        waiting = [_Candidate(best[self.root], [], 0, ())]
        while waiting and len(found) < wanted:
            _, parent, depth, turn = waiting.pop(0)
            route = [*parent[:depth], *turn]
            node = route[-1].source if route else self.root
            while node in way_down:
                route.append(way_down[node])
                node = route[-1].source
            found.append(self._path(route))
            rivals = itertools.chain(waiting, turnings(route, depth + len(turn)))
            waiting = heapq.nlargest(wanted - len(found) + 1, rivals, key=lambda each: each.size)
        found.sort(key=lambda path: (path.value == path.value, -abs(path.value)))  # NaN first
        return found, bool(waiting) and waiting[0].size > _LOG_OF_ZERO / 2

    def _path(self, route: list[Link]) -> Path:
        links = tuple(reversed(route))
        factors = tuple([0.0 if link.slope is None else link.slope for link in links])
        path = Path((self.start, *[link.node for link in links]), factors, 0.0, links)
        return path if path.closed else path._replace(value=math.prod(factors[::-1], start=1.0))


class _Candidate(NamedTuple):
    """The path that follows `route` for `depth` links, takes `turn`, and then does its best."""

    size: float
    route: list[Link]
    depth: int
    turn: tuple[Link, ...]


def _log_size(slope: float | None) -> float:
    if not slope:
        return _LOG_OF_CLOSED if slope is None else _LOG_OF_ZERO
    return math.log(abs(slope)) if math.isfinite(slope) else _LOG_OF_INFINITY
