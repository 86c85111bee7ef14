"""A graph as it is shown: boxes, what each one says, and the links between them."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from chalkgrad.engine import Value
from chalkgrad.engine.graph.names import Names, counted, shorten
from chalkgrad.engine.graph.neurons import is_leaf
from chalkgrad.engine.graph.source_lines import Source
from chalkgrad.engine.graph.traces import origins_of, source_of
from chalkgrad.engine.graph.view import GraphView
from chalkgrad.engine.plumbing.long_work import at_work
from chalkgrad.engine.symbol import Label

from . import folding
from .box_titles import Titles
from .line_folding import NamedKey, by_line, leaves_by_holder, variables_holding
from .unfolding import NodeGroup, Unfolder

if TYPE_CHECKING:  # these load NumPy, which a graph of single numbers does without
    from ..arrays.matrix_rules import Array, MatrixRules

_LONGEST_TITLE = 100
_HINT = "Run the forward pass inside `with trace():` to fold this by your own calls and lines."


@dataclass(eq=False)
class Box:
    """One node, or several that are folded together."""

    group: NodeGroup
    nodes: list[Value]
    members: list[Value]  # its nodes, and then any `0 +` that is shown as one of them
    outputs: list[Value]  # the members that are used outside it
    number: int = 0
    name: Label = ""  # if it has one result
    title: str = ""  # if it is folded, or is a line of a program: what it is,
    notes: list[str] = field(default_factory=list)  # and what it holds
    source: Source | None = None
    array: "Array | None" = None  # at the level of arrays

    @property
    def folded(self) -> bool:
        return len(self.nodes) > 1

    @property
    def is_pile(self) -> bool:
        """Whether it shows only the range of what it holds."""
        return self.folded and not self.array

    @property
    def is_line(self) -> bool:
        return self.group.depth is not None

    @property
    def is_given(self) -> bool:
        return all(map(is_leaf, self.nodes))

    @property
    def contents(self) -> str:
        """What there is to add to its name, or to its title if it has no name."""
        return ", ".join([self.title] * bool(self.name and not self.array) + self.notes)


class Diagram:
    """The boxes of a graph, and how many edges link each pair.

    Each box comes after those that feed it, except round a loop in a traced program.
    """

    @classmethod
    def of(
        cls,
        root: Value,
        level: str | None = None,
        focus: Value | None = None,
        names: Names | Mapping[Value, Label] | None = None,
        other_roots: Sequence[Value] = (),
    ) -> "Diagram":
        with at_work("folding"):
            if not isinstance(names, Names):
                roots = [root, *other_roots]
                names = Names(GraphView(*roots), names, roots=roots)
            return cls(names, level, focus)

    def __init__(self, names: Names, level: str | None = None, focus: Value | None = None) -> None:
        if level not in (None, *folding.LEVELS):
            raise ValueError(
                f'level is "op", "array", "line", "neuron", "layer" or "example", not {level!r}'
            )
        self.names = names
        self.graph, self.roots, self.root = names.graph, names.roots, names.graph.nodes[-1]
        self.level, self.focus = level, focus
        self.shown = folding.ShownGraph(names)
        self.hint, self.by_lines = "", False
        self.arrays: MatrixRules | None = None  # if each box is an array
        if level == "op":
            self._refuse_if_past(folding.MOST_BOXES, len(self.shown), "nodes")
        self._starts: defaultdict[Value, list[Value]] = defaultdict(list)
        for start, term in names.same_as.items():
            self._starts[term].append(start)
        self._gather(self._fold())

    @cached_property
    def is_unfolded(self) -> bool:
        return not any(box.folded for box in self.boxes)

    @cached_property
    def data_boxes(self) -> list[Box]:
        """Arrays of plain numbers, such as X. They have no nodes, so they are not among `boxes`."""
        read = (x for box in self.boxes if box.array for x in box.array.inputs)
        data = dict.fromkeys(x for x in read if x.is_data and x.shape)
        return [Box(NodeGroup([]), [], [], [], -n, x.name, array=x) for n, x in enumerate(data, 1)]

    @cached_property
    def largest_array(self) -> int:
        """In entries. A matrix that is too wide to write out counts as too large."""
        shapes = [box.array.shape for box in (*self.data_boxes, *self.boxes) if box.array]
        is_wide = any(shape[1:] and shape[-1] > folding.MOST_COLUMNS for shape in shapes)
        return max(*map(math.prod, shapes), is_wide * (folding.MOST_NUMBERS + 1))

    def require(self, node: object, role: str) -> None:
        if not isinstance(node, Value):
            raise TypeError(f"{role} takes Values from the graph, not {type(node).__name__}")
        if node not in self.graph.number:
            raise ValueError(
                f"{role} has {node!r}, which the root does not depend on; "
                "each forward pass makes new nodes, so take it from the same pass as the root"
            )

    def inside(self, box: Box) -> list[Box]:
        """The smaller boxes that a folded one opens into."""
        parts = box.group.parts or self._unfolder.parts_of(box.group.nodes) if box.folded else []
        return [self._box(part) for part in parts]

    @cached_property
    def _titles(self) -> Titles:
        return Titles(self.shown)

    @cached_property
    def _unfolder(self) -> Unfolder:
        return Unfolder(self._titles)

    def _fold(self) -> folding.Keys:
        """The keys for the level, or for the first way of folding that can be read."""
        graph, level = self.shown, self.level
        if level == "line" and not self.names.is_traced:
            raise ValueError('level="line" needs a graph that was made inside `with trace():`')
        keys: folding.Keys | None = None
        if self.focus is not None:
            self.require(self.focus, "focus")
        if level == "op" or (level is None and folding.is_readable(graph, {})):
            keys = {}
        elif level == "array" or self._suits_arrays():
            self.arrays = graph.rules
            has_rules = all(array.tables or array.is_leaf for array in graph.rules.arrays)
            self.hint = "" if has_rules or self.names.is_traced else _HINT
            return folding.by_array(graph)
        elif level == "line" or (level is None and self._is_mostly_traced()):
            keys = by_line(graph)
            keys = keys if level or folding.is_readable(graph, keys) else None
        self.by_lines = bool(keys)
        if keys is None:
            keys = folding.by_shape(graph, level)
            if not (level or self.names.is_traced) and (keys is None or not self.names.firings):
                self.hint = _HINT
            if keys is None:
                keys = folding.by_depth(graph)
                keys |= leaves_by_holder(graph, keys, room=12)
        if self.focus is None:
            return keys
        opened = folding.near(graph.number[self.names.same_as.get(self.focus, self.focus)], graph)
        keys = keys if self.by_lines else folding.parted_at(opened, graph, keys)
        return {node: key for node, key in keys.items() if node not in opened}

    def _suits_arrays(self) -> bool:
        """A focus asks for single nodes, which the box of an array does not give up."""
        is_free = self.level is None and self.focus is None
        return is_free and self.shown.is_made_of_arrays(at_most=folding.READABLE_BOXES)

    def _is_mostly_traced(self) -> bool:
        computed = [x for x, op in zip(self.shown.nodes, self.shown.ops, strict=True) if op]
        return 4 * sum(source_of(node) is not None for node in computed) >= len(computed)

    def _gather(self, keys: folding.Keys) -> None:
        groups: defaultdict[Hashable, list[int]] = defaultdict(list)
        for node in range(len(self.shown)):
            groups[keys.get(node, node)].append(node)
        self._refuse_if_past(folding.MOST_BOXES, len(groups), "boxes")
        self.boxes = []
        for key, nodes in groups.items():
            named = key if isinstance(key, NamedKey) else NamedKey()
            self.boxes.append(self._box(NodeGroup(nodes, named.title, named.depth), is_top=True))
        self.box_of = {node: box for box in self.boxes for node in box.members}
        boxes = [self.box_of[node] for node in self.shown.nodes]
        self.links: Counter[tuple[Box, Box]] = Counter(
            (boxes[source], head)
            for head, sources in zip(boxes, self.shown.operands, strict=True)
            for source in sources
            if boxes[source] is not head
        )
        self._refuse_if_past(folding.MOST_LINKS, len(self.links), "links")
        if keys:
            self.boxes = self._in_order()
        for number, box in enumerate(self.boxes):
            box.number = number

    def _box(self, group: NodeGroup, is_top: bool = False) -> Box:
        graph = self.shown
        nodes = outputs = [graph.nodes[node] for node in group.nodes]
        if len(nodes) > 1:
            inside = set(group.nodes)
            used = (x for x in group.nodes if not inside.issuperset(graph.users[x] or [-1]))
            outputs = [graph.nodes[node] for node in used]  # the root has no users, and counts
        starts = [start for node in nodes if node in self._starts for start in self._starts[node]]
        box = Box(group, nodes, nodes + starts, outputs)
        if self.arrays and is_top:
            box.array = array = self.arrays.array_of[self.arrays.graph.number[nodes[0]]]
            box.name, box.title, box.source = array.name, str(array.name), array.source
            return box
        box.name = "" if outputs[1:] else self.names(outputs[0])
        if group.depth is not None:
            box.source = source = origins_of(nodes[0])[group.depth][0]._replace(span=None)
            held = "" if source.text else variables_holding(list(map(self.names.home, outputs)))
            box.title = shorten(source.text or f"{held or '…'} at {source.place}", _LONGEST_TITLE)
            box.notes = self._titles.notes_on_line(nodes, len(outputs), group.depth)
        elif not box.folded:
            box.source = source_of(nodes[0])
        elif group.title:
            box.title = shorten(group.title, _LONGEST_TITLE)
            box.notes = [counted(len(nodes), "value" if box.is_given else "op")]
        else:
            box.title, *box.notes = self._titles.of_shape(nodes, len(outputs))
        return box

    def _in_order(self) -> list[Box]:
        """Each box after those that feed it, and else as they finished, or as a program ran."""
        turn = {box: (0, box.group.nodes[-1]) for box in self.boxes}
        heads, waiting = defaultdict(list), Counter(head for _, head in self.links)
        for tail, head in self.links:
            heads[tail].append(head)
        if self.by_lines:  # what is given comes just before the first line that uses it
            began = {box: min(map(_time_of, box.members)) for box in self.boxes}
            for box in self.boxes:
                lines = [box] if waiting[box] or not heads[box] else heads[box]
                turn[box] = (2 * min(began[x] for x in lines) - (not waiting[box]), turn[box][1])
        at = {when: box for box, when in turn.items()}
        ready = sorted(turn[box] for box in self.boxes if not waiting[box])
        ordered: dict[Box, None] = {}
        while len(ordered) < len(self.boxes):
            if not ready:  # a loop, which is entered where the program entered it
                ready = [min(turn[box] for box in self.boxes if box not in ordered)]
            ordered[box := at[heapq.heappop(ready)]] = None
            for head in heads[box]:
                waiting[head] -= 1
                if not waiting[head] and head not in ordered:
                    heapq.heappush(ready, turn[head])
        return list(ordered)

    def _refuse_if_past(self, limit: int, count: int, things: str) -> None:
        if count > limit:
            raise ValueError(
                f"this drawing would have {count:,} {things}, and the limit is {limit:,}: fold it "
                'with level="array", level="neuron" or level="layer", or by leaving level out, '
                "and open one part with focus=node"
            )


def _time_of(node: Value) -> int:
    origins = origins_of(node)
    return origins[-1][1] if origins else 0
