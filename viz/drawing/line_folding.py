"""Folding a traced graph by the user's own calls and lines.

A line is one box for all the times that it ran, so a loop in the program is a loop of boxes.
"""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from chalkgrad.engine import Value
from chalkgrad.engine.graph.traces import origins_of

from .folding import Keys, ShownGraph

Statement = tuple[str, int, str]
Calls = tuple[Statement, ...]  # a statement, after those of the calls that led to it
_Step = TypeVar("_Step")

_MOST_BOXES = 40
_MOST_LINES = 26  # which leaves room for the boxes of weights
_FEW_LINES = 3
_LARGE_SHARE = 1 / 4
_FEW_NODES = 6


class NamedKey(NamedTuple):
    """The key of a box that is known as a line, or by the variables that hold its leaves."""

    calls: Calls = ()
    title: str = ""

    @property
    def depth(self) -> int | None:
        return len(self.calls) - 1 if self.calls else None


def by_line(graph: ShownGraph) -> Keys:
    calls = {
        node: tuple([origin[0].statement for origin in origins_of(graph.nodes[node])])
        for node, op in enumerate(graph.ops)
        if op is not None or not graph.names.home(graph.nodes[node])
    }
    untraced = [node for node, path in calls.items() if not path and graph.ops[node] is not None]
    boxes = _lines_to_show(Counter(filter(None, calls.values())))
    keys: Keys = {node: boxes[path] for node, path in calls.items() if path}
    if len(untraced) > _FEW_NODES:
        later = graph.downstream(keys)
        keys |= {node: ("untraced", node in later) for node in untraced}
    room = _MOST_BOXES - len(set(keys.values())) - len(untraced) * (len(untraced) <= _FEW_NODES)
    return keys | leaves_by_holder(graph, keys, room)


def _lines_to_show(sizes: Counter[Calls]) -> dict[Calls, NamedKey]:
    """Start from the outermost lines, and open the calls in which the program really is.

    Those are the large ones, to functions that one line alone calls. A function that several
    lines call, such as `linear`, is a word in the program's vocabulary and stays shut.
    """
    callers: defaultdict[Statement, set[Statement]] = defaultdict(set)
    for path in sizes:
        for caller, statement in itertools.pairwise(path):
            callers[statement].add(caller)
    boxes = {path: path[:1] for path in sizes}
    while True:
        inside: defaultdict[Calls, list[Calls]] = defaultdict(list)
        for path, box in boxes.items():
            inside[box].append(path)
        weights = {box: sum(sizes[path] for path in paths) for box, paths in inside.items()}
        for box in sorted(inside, key=lambda box: -weights[box]):
            shared = len(_common_start(inside[box]))  # past lines that only pass a call on
            opened = {path: path[: shared + 1] for path in inside[box]}
            lines = set(opened.values())
            inner = {statement for line in lines for statement in line[len(box) :]}
            if not 1 < len(lines) <= _MOST_LINES - len(inside) + 1:
                continue
            if any(len(set(line)) < len(line) for line in lines):  # a function that calls itself
                continue
            is_own = all(len(callers[statement]) == 1 for statement in inner)
            is_large = weights[box] >= _LARGE_SHARE * sizes.total()
            is_detail = len(lines) < _FEW_LINES and shared > len(box) + 1  # such as one neuron
            is_wanted = len(inside) < _FEW_LINES or (is_own and is_large)
            if len(inside) == 1 or (is_wanted and not is_detail):
                boxes |= opened
                break
        else:
            return {path: NamedKey(box) for path, box in boxes.items()}


def leaves_by_holder(graph: ShownGraph, keys: Keys, room: int) -> Keys:
    """Leaves that the same boxes use share a box: one for each variable, if there is room."""
    leaves = [node for node, op in enumerate(graph.ops) if op is None and node not in keys]
    homes = {leaf: graph.names.home(graph.nodes[leaf]) for leaf in leaves}
    users = {leaf: frozenset([keys.get(x, x) for x in graph.users[leaf]]) for leaf in leaves}
    for by_variable in (True, False):
        groups: defaultdict[Hashable, list[int]] = defaultdict(list)
        for leaf in leaves:
            variable = path_pieces(homes[leaf])[0] or (len(leaves) <= room and leaf)
            first_user = keys.get(graph.users[leaf][0]) if graph.users[leaf] else None
            groups[(variable, users[leaf]) if by_variable else first_user].append(leaf)
        found: Keys = {}
        for key, group in groups.items():
            holders = variables_holding([homes[leaf] for leaf in group])
            found |= dict.fromkeys(group, NamedKey(title=holders) if holders else ("leaves", key))
        if len(set(found.values())) <= room:
            break
    return found


def variables_holding(homes: Collection[str]) -> str:
    """
    >>> variables_holding(["p['W'][0][1]", "p['W'][10][0]", "b[0]", "b[1]"])
    "b, p['W']"
    """
    parts: defaultdict[str, list[list[str]]] = defaultdict(list)
    for home in filter(None, homes):
        parts[re.split(r"\[\d", home)[0]].append(path_pieces(home))
    names = sorted("".join(_common_start(each)) for each in parts.values())
    listed = ", ".join(names)
    return listed if len(listed) < 30 or not names[1:] else f"{names[0]} and {len(names) - 1} more"


def _common_start(paths: Iterable[Sequence[_Step]]) -> list[_Step]:
    places = itertools.takewhile(lambda steps: len(set(steps)) == 1, zip(*paths, strict=False))
    return [steps[0] for steps in places]


def path_pieces(home: str) -> list[str]:
    return re.findall(r"\[.*?\]|\.?[^.\[]+", home) or [""]


def times_run(nodes: Iterable[Value], depth: int) -> tuple[int, int]:
    """How often the line at this depth ran to make these nodes, and how many calls it made."""
    runs, calls = set(), set()
    for origins in map(origins_of, nodes):
        runs.add(origins[depth][1])
        if len(origins) > depth + 1:
            calls.add((origins[depth][0].span, origins[depth + 1][2]))
    return len(runs), max(Counter(site for site, _ in calls).values(), default=0)
