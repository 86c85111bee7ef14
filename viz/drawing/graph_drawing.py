"""`draw`: the computation graph as a picture."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from chalkgrad.engine import Op, Value
from chalkgrad.engine.graph.names import names_for
from chalkgrad.engine.graph.neurons import Wiring, is_leaf, is_sum
from chalkgrad.engine.graph.view import changed_leaves, has_gradient, record_of
from chalkgrad.engine.node import UNREACHED
from chalkgrad.engine.symbol import Label

from ..explanation.paths import Path
from ..maths.op_formulas import Formula, forward_formula, name_formula
from ..style import check_looks, number, palette, sign_role, spread, spread_text
from . import dot_labels as dot
from .boxes import Box, Diagram, edge_name, op_word
from .graphviz_output import Drawing
from .svg_for_browsers import OURS

_LONGEST_LINE = 14  # characters in "name = formula", before the formula gets a line of its own
_LONGEST_FORMULA = 20
_PAGE_WIDTH = 900
_QUICK_LAYOUT_FROM = 300  # links


def draw(
    root: Value,
    *,
    level: str | None = None,
    focus: Value | None = None,
    highlight: Iterable[Sequence[Value] | Path] | None = None,
    names: Mapping[Value, Label] | None = None,
    direction: str | None = None,
    theme: str | None = None,
) -> Drawing:
    """One box for each value that `root` depends on, with its gradient after a backward pass.

    level      "op", "neuron", "layer" or "example"; left out, a large graph folds until it fits
    focus      a node whose neighbourhood stays unfolded
    highlight  paths to mark, each a sequence of nodes from an input up to the root
    names      names for some nodes, ahead of their labels and the variables that hold them
    direction  "LR" (left to right) or "TB" (top to bottom); left out, whichever fits a page
    theme      "light" or "dark"; left out, SVG follows the reader and other formats are light

    >>> x = Value(3)
    >>> y = x * x
    >>> y.backward()
    >>> "+6" in draw(y).source
    True
    """
    check_looks(theme, direction)
    wiring = Wiring(root)
    diagram = Diagram(wiring, {**names_for(wiring.order), **(names or {})}, level, focus)
    picture = Picture(
        diagram,
        values={node: node.data for node in wiring.order},
        gradients={node: node.grad for node in _with_gradients(wiring)},
        theme=theme,
        was=changed_leaves(wiring.order),
    )
    for path in highlight or ():
        picture.mark(path.nodes if isinstance(path, Path) else path)
    return picture.drawing(direction, height=1500)


def _with_gradients(wiring: Wiring) -> set[Value]:
    """The nodes that a pass has dealt with, those that it had nothing to give included."""
    if not has_gradient(wiring.root):  # what its leaves hold belongs to another graph
        return set()
    known = set(filter(has_gradient, wiring.order))
    for node in [n for n in known if not known.issuperset(wiring.inputs[n])]:
        for source, closed in zip(record_of(node).inputs, _closed(node), strict=True):
            if source is not None and (closed or node.grad is UNREACHED):
                known.add(source)
    return known


def _closed(node: Value) -> list[bool]:
    op, inputs, operands, result = record_of(node)
    return op.closed_at(result, operands) if isinstance(op, Op) else [False] * len(inputs)


def arrangement(diagram: Diagram, direction: str | None, height: float) -> dict[str, str]:
    """Graphviz's settings for a page of this height, from rough sizes of the boxes in points."""
    ranks = dict.fromkeys(diagram.boxes, 0)
    for tail, head in sorted(diagram.links, key=lambda link: -link[1].number):
        ranks[tail] = max(ranks[tail], ranks[head] + 1)
    crowds = Counter(ranks.values())
    long, broad = len(crowds), max(crowds.values())
    wide = len({rank for box, rank in ranks.items() if box.folded})
    across = min(1, _PAGE_WIDTH / (115 * long + 25 * wide), height / (62 * broad))
    down = min(1, _PAGE_WIDTH / (110 * broad), height / (85 * long))
    direction = direction or ("TB" if down > 1.15 * across else "LR")
    # Spare room goes to the arrows, and the more they cross the more of it they get.
    spare = _PAGE_WIDTH / long - 125 if direction == "LR" else height / long - 75
    gap = max(24, min(spare, 36 * len(diagram.links) / len(diagram.boxes)))
    settings = {"rankdir": direction, "ranksep": f"{gap / 72:.2f}", "nodesep": "0.16"}
    if len(diagram.links) > _QUICK_LAYOUT_FROM:
        settings.update(nslimit="0.1", mclimit="0.1", splines="line")
    return settings


@dataclass
class Picture:
    """A diagram, the numbers to put in its boxes, and the marks to put on it."""

    diagram: Diagram
    values: Mapping[Value, float]
    gradients: Mapping[Value, float]
    theme: str | None = None
    room: Mapping[Box, int] = field(default_factory=dict)  # characters to leave for a gradient
    was: Mapping[Value, float] = field(default_factory=dict)  # leaves that have changed since
    marked: set[Box | tuple[Box, Box]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.colours = palette(self.theme)

    def mark(self, path: Sequence[Value]) -> None:
        if isinstance(path, Value):
            raise TypeError("highlight takes a list of paths, as in highlight=[[x, z, loss]]")
        for node in path:
            self.diagram.require(node, "highlight")
        for node, user in itertools.pairwise(path):
            if node not in self.diagram.wiring.inputs[user]:
                raise ValueError(
                    f"a highlighted path runs from an input up to the root, but {node!r} "
                    f"is no input of {user!r}, which comes next"
                )
        boxes = [self.diagram.box_of[node] for node in path]
        self.marked.update(boxes, itertools.pairwise(boxes))

    def drawing(self, direction: str | None, height: float) -> Drawing:
        layout = arrangement(self.diagram, direction, height)
        drawing = Drawing.blank(self.theme, pad="0.12", **layout)
        drawing.node_attr.update(
            shape="box", style="rounded,filled", margin="0.1,0.04", width="0.7", height="0.3"
        )
        for box in self.diagram.boxes:
            name = f"b{box.number}"
            drawing.node(name, dot.label(self._lines(box)), id=name, **self._look(box))
        for tail, head in self.diagram.links:
            for position, look in self._edges(tail, head):
                name = edge_name(tail, head, position)
                drawing.edge(f"b{tail.number}", f"b{head.number}", id=name, **look)
        return drawing

    def _look(self, box: Box) -> dict[str, str]:
        gradient = 0.0 if box.folded else self.gradients.get(box.members[0], 0.0)
        sign = sign_role(gradient)
        look = {
            "class": OURS,
            "color": self.colours["line" if sign == "muted" else sign],
            "fillcolor": self.colours.get(f"{sign}-tint", self.colours["card"]),
        }
        if box in self.marked or box.members[0] is self.diagram.focus:
            look.update(color=self.colours["mark"], penwidth="1.4" if box.folded else "2.2")
        elif self.marked:
            look.update(color=self.colours["faint"], fillcolor=self.colours["paper"])
        if box.folded:
            look.update(peripheries="2", margin="0.07,0.04")
        terms = (tail for tail, head in self.diagram.links if head is box)
        if box.folded and is_sum(box.members[-1]) and all(term.name for term in terms):
            look["ordering"] = "in"  # which keeps a batch's examples in their order
        if box in self.room:
            look["width"] = f"{(44 + 5.8 * self.room[box]) / 72:.2f}"
        return look

    def _edges(self, tail: Box, head: Box) -> Iterable[tuple[int | None, dict[str, str]]]:
        """One arrow for each edge between two nodes, but one in all to or from a folded box."""
        look = {}
        if (tail, head) in self.marked:
            look = {"color": self.colours["mark"], "penwidth": "2.4"}
        elif self.marked:
            look = {"color": self.colours["faint"]}
        if tail.folded or head.folded:
            yield None, {"penwidth": "2" if self.diagram.links[tail, head] > 1 else "1", **look}
            return
        closed = _closed(head.members[0])
        for position, source in enumerate(record_of(head.members[0]).inputs):
            if source is tail.members[0]:
                yield position, {**look, "style": "dashed"} if closed[position] else look

    def _lines(self, box: Box) -> Iterable[str]:
        """What the box is, then its value, and last its gradient."""
        muted, node = self.colours["muted"], box.outputs[0]
        value = dot.text(
            spread_text([self.values[x] for x in box.outputs]), 12 if box.folded else 13
        )
        name = dot.typeset(name_formula(box.name)) if box.name else ""
        if box.folded:
            yield (name and name + dot.text(": ")) + dot.text(box.title, 12.5, "", "b")
            yield from (dot.text(note, 11, muted) for note in box.notes)
            yield value
        elif is_leaf(node):
            yield name + dot.text(" = ") + value
        else:
            formula = self._formula(node)
            right = dot.typeset(formula, 12, muted)
            if _length(name_formula(box.name)) + _length(formula) > _LONGEST_LINE:
                yield from (name, right, value)
            else:
                yield from (name + dot.text(" = ", 12, muted) + right, value)
        if changed := [self.was[each] for each in box.members if each in self.was]:
            news = "changed since" if box.folded else f"was {number(changed[0])} in"
            yield dot.text(f"{news} this pass", 11, self.colours["mark"])
        if known := [self.gradients[each] for each in box.members if each in self.gradients]:
            ends = spread(known, signed=True)
            size = 12 if len(ends) == 1 else 11
            numbers = [dot.text(shown, size, self.colours[role], "b") for shown, role in ends]
            yield dot.text("grad ", 10, muted) + dot.text(" … ", 10, muted).join(numbers)

    def _formula(self, node: Value) -> Formula:
        """The op applied to its inputs, or the op alone where that would be long or nameless."""
        if all(self.diagram.box_of[source].name for source in self.diagram.wiring.inputs[node]):
            formula = forward_formula(node, self.diagram.name_of)
            if _length(formula) <= _LONGEST_FORMULA:
                return formula
        op = node._rule
        return name_formula(op.notation if "Σ" in op.notation else op_word(op.name))


def _length(formula: Formula) -> int:
    """About how many characters wide it is when typeset."""
    return len(re.sub(r"\^\(\d\)|[_^]", "", formula.text))
