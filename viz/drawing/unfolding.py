"""What a box holds: a few smaller parts, each of which opens in turn, down to single nodes."""

# ruff: noqa: B023  (each lambda is used at once, in the turn of the loop that made it)

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from chalkgrad.engine.graph.traces import origins_of

from .box_titles import Titles, span
from .line_folding import holders_of, steps_of

MOST_PARTS = 24
_FEW_NODES = 12


class Part(NamedTuple):
    nodes: list[int]
    title: str = ""  # unless its shape says enough
    depth: int | None = None  # if it is a line: how many calls down that is
    parts: "list[Part] | None" = None  # if they are known already


class Unfolder:
    def __init__(self, titles: Titles) -> None:
        self.graph, self.firing_of = titles.graph, titles.firing_of
        self.origins = list(map(origins_of, self.graph.nodes))

    def parts_of(self, nodes: list[int]) -> list[Part]:
        """By the first way that tells them apart, in the order that they were computed."""
        noun, parts = next((noun, parts) for noun, parts in self._ways(nodes) if len(parts) > 1)
        return _bundled(parts, noun, 1)

    def _ways(self, nodes: list[int]) -> Iterator[tuple[str, list[Part]]]:
        if all(self.graph.ops[node] is None for node in nodes):
            yield from self._of_leaves(nodes)
        else:
            yield from self._by_trace(nodes)
            yield from self._by_neurons(nodes)
            yield "", [Part(group) for group in self._unconnected(nodes)]
        yield "", [Part([node]) for node in nodes]

    def _by_trace(self, nodes: list[int]) -> Iterator[tuple[str, list[Part]]]:
        """At each depth of calls in turn: by call, by line, and by each run of that line."""
        origins = self.origins
        for depth in range(max(len(origins[node]) for node in nodes)):
            if above := [node for node in nodes if len(origins[node]) <= depth]:
                below = [node for node in nodes if len(origins[node]) > depth]
                lines = [Part(x, depth=depth) for x in self._by_statement(below, depth)]
                yield "", sorted([*lines, Part(above)], key=lambda part: part.nodes[-1])
                return
            yield "call", _counted("call", _grouped(nodes, lambda n: origins[n][depth][2], True))
            yield "", [Part(x, depth=depth) for x in self._by_statement(nodes, depth)]
            yield "run", _counted("run", _grouped(nodes, lambda n: origins[n][depth][1], True))

    def _by_statement(self, nodes: list[int], depth: int) -> list[list[int]]:
        lines = _grouped(nodes, lambda node: self.origins[node][depth][0].statement)
        return sorted(lines, key=lambda line: self.origins[line[0]][depth][1])

    def _by_neurons(self, nodes: list[int]) -> Iterator[tuple[str, list[Part]]]:
        """What lies between neurons goes with the one that feeds it."""
        inside = set(nodes)
        firings: dict[int, Any] = {}
        for node in nodes:
            fed_by = (firings[x] for x in self.graph.operands[node] if x in inside and firings[x])
            firings[node] = self.firing_of.get(self.graph.nodes[node]) or next(fed_by, None)
        if all(firings.values()):
            for noun in ("example", "step", "layer"):
                groups = _grouped(nodes, lambda node: getattr(firings[node], noun) or 0, True)
                places = [getattr(firings[group[0]], noun) for group in groups]
                titles = [f"{noun} {place}" if place else "" for place in places]
                yield noun * all(places), list(map(Part, groups, titles))
            yield "", [Part(group) for group in _grouped(nodes, firings.get)]

    def _of_leaves(self, nodes: list[int]) -> Iterator[tuple[str, list[Part]]]:
        if len(nodes) > _FEW_NODES:
            homes = {node: self.graph.names.home(self.graph.nodes[node]) for node in nodes}
            steps = {node: steps_of(home) for node, home in homes.items()}
            for depth in range(1, max(map(len, steps.values()))):
                groups = _grouped(nodes, lambda node: tuple(steps[node][:depth]))
                if len(groups) > 1:
                    yield "", [Part(x, holders_of([homes[n] for n in x])) for x in groups]
            groups = _grouped(nodes, lambda node: self.firing_of.get(self.graph.nodes[node]))
            yield "", [Part(group) for group in groups]

    def _unconnected(self, nodes: list[int]) -> list[list[int]]:
        """The pieces that no edge inside the box joins, such as the rows of a matrix product."""
        piece = {node: node for node in nodes}

        def first_of(node: int) -> int:
            while piece[node] != node:
                piece[node] = piece[piece[node]]
                node = piece[node]
            return node

        for node in nodes:
            for source in self.graph.operands[node]:
                if source in piece:
                    piece[first_of(node)] = first_of(source)
        return _grouped(nodes, first_of)


def _grouped(nodes: list[int], key: Callable[[int], Any], by_key: bool = False) -> list[list[int]]:
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for node in nodes:
        groups[key(node)].append(node)
    return [groups[each] for each in sorted(groups)] if by_key else list(groups.values())  # type: ignore[type-var]


def _counted(noun: str, groups: list[list[int]]) -> list[Part]:
    return [Part(group, f"{noun} {place}") for place, group in enumerate(groups, 1)]


def _bundled(parts: list[Part], noun: str, first: int) -> list[Part]:
    """Too many parts go into bundles, of ten or a hundred if they are counted."""
    if len(parts) <= MOST_PARTS:
        return parts
    size = 10 ** math.ceil(math.log10(len(parts) / MOST_PARTS))
    bundles = []
    for start in range(0, len(parts), size):
        some, place = parts[start : start + size], first + start
        title = span(noun, [place, place + len(some) - 1]) if noun else ""
        if not noun and some[0].title and some[-1].title:
            title = f"{some[0].title} … {some[-1].title}"
        nodes = sorted(node for part in some for node in part.nodes)
        bundles.append(
            Part(nodes, title, None, _bundled(some, noun, place)) if some[1:] else some[0]
        )
    return bundles
