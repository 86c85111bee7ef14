"""What a box holds: a few smaller parts, each of which opens in turn, down to single nodes."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from chalkgrad.engine.graph.traces import origins_of

from .box_titles import Titles, span
from .line_folding import path_pieces, variables_holding

_MOST_PARTS = 24
_FEW = 12


class NodeGroup(NamedTuple):
    nodes: list[int]
    title: str = ""  # unless its shape says enough
    depth: int | None = None  # if it is a line: how many calls down that is
    parts: "list[NodeGroup] | None" = None  # if they are known already


Split = tuple[str, list[NodeGroup]]  # what the parts are called if they are counted, and the parts


class Unfolder:
    def __init__(self, titles: Titles) -> None:
        self.graph, self.firing_of = titles.graph, titles.firing_of
        self.origins = list(map(origins_of, self.graph.nodes))

    def parts_of(self, nodes: list[int]) -> list[NodeGroup]:
        """By the first way that tells them apart, in the order that they were computed."""
        noun, parts = next((noun, parts) for noun, parts in self._ways(nodes) if len(parts) > 1)
        return self._bundled(parts, noun, 1)

    def _bundled(self, parts: list[NodeGroup], noun: str, first: int) -> list[NodeGroup]:
        """Too many parts go into bundles of ten, or of a hundred."""
        if len(parts) <= _MOST_PARTS:
            return parts
        size = 10 ** math.ceil(math.log10(len(parts) / _MOST_PARTS))
        bundles = []
        for start in range(0, len(parts), size):
            some, place = parts[start : start + size], first + start
            ends = [
                x.title or self.graph.names(self.graph.nodes[x.nodes[-1]])
                for x in (some[0], some[-1])
            ]
            title = span(noun, [place, place + len(some) - 1]) if noun else "{} … {}".format(*ends)
            nodes = sorted(node for part in some for node in part.nodes)
            whole = NodeGroup(nodes, title, None, self._bundled(some, noun, place))
            bundles.append(whole if some[1:] else some[0])
        return bundles

    def _ways(self, nodes: list[int]) -> Iterator[Split]:
        if any(self.graph.ops[node] for node in nodes):
            yield from self._by_trace(nodes)
            yield from self._by_neurons(nodes) if self.firing_of else ()
        pieces = self._unconnected(nodes)
        yield from self._by_holder(pieces) if len(pieces) > _FEW else ()
        yield "", [NodeGroup(piece) for piece in pieces]
        yield "", [NodeGroup([node]) for node in nodes]

    def _by_trace(self, nodes: list[int]) -> Iterator[Split]:
        """At each depth of calls in turn: by call, by line, and by each run of that line."""
        origins = self.origins
        kinds = {id(each[-1]): each for each in map(origins.__getitem__, nodes) if each}.values()
        for depth in range(max(map(len, kinds), default=0)):
            below = [node for node in nodes if len(origins[node]) > depth]
            if len(below) < len(nodes):  # some are the line's own work, and some its calls'
                own = NodeGroup([node for node in nodes if len(origins[node]) <= depth])
                yield "", sorted([*self._lines(below, depth), own], key=lambda x: x.nodes[-1])
            yield from self._by_call_site(nodes, depth - 1) if depth else ()
            if len({each[depth][2] for each in kinds}) > 1:
                yield _counted_off("call", {node: origins[node][depth][2] for node in nodes})
            if len({each[depth][0].statement for each in kinds}) > 1:
                yield "", self._lines(nodes, depth)
            if len({each[depth][1] for each in kinds}) > 1:
                yield _counted_off("run", {node: origins[node][depth][1] for node in nodes})

    def _by_call_site(self, nodes: list[int], depth: int) -> Iterator[Split]:
        """In `[f(g(x)) for x in xs]`, the calls of f and those of g are counted apart."""
        sites = _grouped(nodes, lambda node: self.origins[node][depth][0])
        if all(len({self.origins[x][depth + 1][2] for x in site}) > 1 for site in sites):
            sources = [self.origins[site[0]][depth][0] for site in sites]
            titles = [x.text[slice(*x.span)] if x.span else "" for x in sources]
            yield "", list(map(NodeGroup, sites, titles))

    def _lines(self, nodes: list[int], depth: int) -> list[NodeGroup]:
        lines = _grouped(nodes, lambda node: self.origins[node][depth][0].statement)
        lines.sort(key=lambda line: self.origins[line[0]][depth][1])
        return [NodeGroup(line, depth=depth) for line in lines]

    def _by_neurons(self, nodes: list[int]) -> Iterator[Split]:
        firings = {node: self.firing_of.get(self.graph.nodes[node]) for node in nodes}
        for noun in ("example", "step", "layer"):
            places: dict[int, float] = {}
            for node, firing in firings.items():  # what one example alone feeds is part of it
                feeders = {places[x] for x in self.graph.operands[node] if x in places}
                fed = feeders.pop() if len(feeders) == 1 and noun == "example" else math.inf
                places[node] = getattr(firing, noun, None) or fed
            groups = _grouped(sorted(nodes, key=places.__getitem__), places.get)
            titles = [f"{noun} {places[x[0]]}" * (places[x[0]] < math.inf) for x in groups]
            yield (
                noun * (places[groups[-1][0]] == len(groups)),
                list(map(NodeGroup, groups, titles)),
            )
        yield "", [NodeGroup(group) for group in _grouped(nodes, firings.get)]

    def _by_holder(self, pieces: list[list[int]]) -> Iterator[Split]:
        """Many pieces that end in the entries of a matrix go row by row."""
        homes = [self.graph.names.home(self.graph.nodes[piece[-1]]) for piece in pieces]
        steps = list(map(path_pieces, homes))
        for depth in range(1, max(map(len, steps))):
            rows = _grouped(range(len(pieces)), [tuple(x[:depth]) for x in steps].__getitem__)
            if len(rows) > 1:
                nodes = [sorted(node for at in row for node in pieces[at]) for row in rows]
                titles = [variables_holding([homes[at] for at in row]) for row in rows]
                yield "", list(map(NodeGroup, nodes, titles))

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


def _grouped(nodes: Iterable[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for node in nodes:
        groups[key(node)].append(node)
    return list(groups.values())


def _counted_off(noun: str, numbers: Mapping[int, int]) -> Split:
    """As run 1, run 2 and so on, in the order of the nodes' numbers."""
    groups = _grouped(sorted(numbers, key=numbers.__getitem__), numbers.get)
    return noun, [NodeGroup(x, f"{noun} {count}") for count, x in enumerate(groups, 1)]
