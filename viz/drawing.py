"""`draw`: the computation graph as a picture."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from chalkgrad.engine import Op, Symbol, Value, ops
from chalkgrad.engine.node import has_gradient, record_of
from chalkgrad.engine.symbol import Label

from . import dot_labels as dot
from .boxes import Box, Diagram, extremes
from .naming import names_for, shorten
from .rendering import Drawing
from .style import number, palette, sign_role
from .wiring import Wiring, is_leaf, operands_of

_LONGEST_LINE = 16  # characters in "name = formula", before the formula gets a line of its own
_LONGEST_FORMULA = 22
_QUICK_LAYOUT_FROM = 300  # links


def draw(
    root: Value,
    *,
    level: str | None = None,
    focus: Value | None = None,
    highlight: Iterable[Sequence[Value]] | None = None,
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
    wiring = Wiring(root)
    diagram = Diagram(wiring, {**names_for(wiring.order), **(names or {})}, level, focus)
    # Until this root has been through a pass, what its leaves hold belongs to another graph.
    known = filter(has_gradient, wiring.order) if has_gradient(root) else ()
    picture = Picture(
        diagram,
        values={node: node.data for node in wiring.order},
        gradients={node: node.grad for node in known},
        theme=theme,
    )
    for path in highlight or ():
        picture.mark(path)
    return picture.drawing(direction or best_direction(diagram, width=900, height=1500))


def best_direction(diagram: Diagram, width: float, height: float) -> str:
    """Left to right, unless the boxes would be much larger from top to bottom."""
    ranks = dict.fromkeys(diagram.boxes, 0)
    for tail, head in sorted(diagram.links, key=lambda link: -link[1].number):
        ranks[tail] = max(ranks[tail], ranks[head] + 1)
    crowds = Counter(ranks.values())
    long, broad = len(crowds), max(crowds.values())
    across = min(1, width / (115 * long), height / (62 * broad))
    down = min(1, width / (110 * broad), height / (85 * long))
    return "TB" if down > 1.25 * across else "LR"


@dataclass
class Picture:
    """A diagram, the numbers to put in its boxes, and the marks to put on it."""

    diagram: Diagram
    values: Mapping[Value, float]
    gradients: Mapping[Value, float]
    theme: str | None = None
    room: Mapping[Box, int] = field(default_factory=dict)  # characters to leave for a gradient
    marked: set[Box | tuple[Box, Box]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.colours = palette(self.theme)

    def mark(self, path: Sequence[Value]) -> None:
        if isinstance(path, Value):
            raise TypeError("highlight takes a list of paths, as in highlight=[[x, z, loss]]")
        for node in path:
            self.diagram.require(node, "highlight")
        boxes = [self.diagram.box_of[node] for node in path]
        self.marked.update(boxes, itertools.pairwise(boxes))

    def drawing(self, direction: str) -> Drawing:
        if direction not in ("LR", "TB"):
            raise ValueError(f'direction is "LR" or "TB", not {direction!r}')
        drawing = Drawing.blank(
            self.theme, rankdir=direction, nodesep="0.16", ranksep="0.36", pad="0.12"
        )
        if len(self.diagram.links) > _QUICK_LAYOUT_FROM:
            drawing.graph_attr.update(nslimit="0.1", mclimit="0.1", splines="line")
        drawing.node_attr.update(
            shape="box", style="rounded,filled", margin="0.08,0.04", width="0.7", height="0.3"
        )
        for box in self.diagram.boxes:
            name = f"b{box.number}"
            drawing.node(name, dot.label(self._rows(box)), id=name, **self._look(box))
        for tail, head in self.diagram.links:
            for position, look in self._edges(tail, head):
                name = edge_name(tail, head, position)
                drawing.edge(f"b{tail.number}", f"b{head.number}", id=name, **look)
        return drawing

    def _look(self, box: Box) -> dict[str, str]:
        gradient = 0.0 if box.folded else self.gradients.get(box.members[0], 0.0)
        sign = sign_role(gradient)
        look = {
            "color": self.colours["line" if sign == "muted" else sign],
            "fillcolor": self.colours.get(f"{sign}-tint", self.colours["card"]),
        }
        if box in self.marked or box.members[0] is self.diagram.focus:
            look.update(color=self.colours["mark"], penwidth="1.4" if box.folded else "2.2")
        elif self.marked:
            look.update(color=self.colours["faint"], fillcolor=self.colours["paper"])
        if box.folded:
            look.update(peripheries="2", margin="0.05,0.02")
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
        op, inputs, operands, result = record_of(head.members[0])
        closed = op.closed_at(result, operands) if isinstance(op, Op) else [False] * len(inputs)
        for position, source in enumerate(inputs):
            if source is tail.members[0]:
                yield position, {**look, "style": "dashed"} if closed[position] else look

    def _rows(self, box: Box) -> Iterable[str]:
        muted = self.colours["muted"]
        node = box.outputs[0]
        low, high = extremes([self.values[output] for output in box.outputs])
        value = " … ".join(shown for shown, _ in spread(low, high))
        if box.folded:
            yield dot.row(self._heading(box))
            yield from (dot.row(dot.text(note, 11, muted)) for note in box.notes)
            yield dot.row(dot.text(value, 12), "value")
        elif is_leaf(node):
            yield dot.row(dot.line(dot.name_cells(box.name) + dot.cell(dot.text(f" = {value}"))))
        else:
            yield from map(dot.row, self._equation(box.name, node))
            yield dot.row(dot.text(value), "value")
        if known := [self.gradients[each] for each in box.members if each in self.gradients]:
            ends = spread(*extremes(known), signed=True)
            numbers = [dot.text(shown, 12, self.colours[role], "b") for shown, role in ends]
            markup = dot.text("grad ", 10, muted) + dot.text(" … ", 10, muted).join(numbers)
            yield dot.row(markup, "gradient", 24 + 6 * self.room[box] if self.room else 0)

    def _heading(self, box: Box) -> str:
        title = dot.text(box.title, 12.5, tag="b")
        if not box.name:
            return title
        return dot.line(dot.name_cells(box.name) + dot.cell(dot.text(" : ") + title))

    def _equation(self, name: Label, node: Value) -> list[str]:
        """`name = formula`, on one line or two."""
        muted = self.colours["muted"]
        formula, length = self._formula(node)
        if length > _LONGEST_FORMULA:
            words = shorten(node._rule.notation, _LONGEST_FORMULA)
            formula, length = dot.cell(dot.text(words, 12, muted)), len(words)
        if _length(name) + 3 + length > _LONGEST_LINE:
            return [dot.line(dot.name_cells(name)), dot.line(formula)]
        return [dot.line(dot.name_cells(name) + dot.cell(dot.text(" = ", 12, muted)) + formula)]

    def _formula(self, node: Value) -> tuple[str, int]:
        """The op applied to its inputs' names and its constants, and about how long that is."""
        op, muted, box_of = node._rule, self.colours["muted"], self.diagram.box_of
        operands = operands_of(node)
        unnamed = any(isinstance(x, Value) and not box_of[x].name for x in operands)
        if unnamed or not operands or len(operands) > 4 or " " in op.notation:
            return "", _LONGEST_FORMULA + 1  # the notation alone says more
        names = [self.diagram.name_of(x) if isinstance(x, Value) else number(x) for x in operands]
        cells = [
            dot.name_cells(name, muted, size=15)
            if isinstance(x, Value)
            else dot.cell(dot.text(str(name), 12, muted))
            for x, name in zip(operands, names, strict=True)
        ]
        length, notation = sum(map(_length, names)), shorten(op.notation)
        if op is ops.power and type(operands[1]) is float and not getattr(names[0], "sup", None):
            return dot.name_cells(names[0], muted, str(names[1]), size=15), length
        if op is ops.negative:
            words = [notation, ""]
        elif len(operands) == 2 and not op.name[:1].isalpha():
            words = ["", f" {notation} ", ""]
            if op is ops.power and str(names[0]).startswith("-"):
                words = ["(", f") {notation} ", ""]
        else:
            words = [f"{notation}(", *[", "] * (len(cells) - 1), ")"]
        between = [dot.cell(dot.text(word, 12, muted)) if word else "" for word in words]
        formula = "".join(a + b for a, b in zip(between, [*cells, ""], strict=True))
        return formula, length + len("".join(words))


def spread(low: float, high: float, signed: bool = False) -> list[tuple[str, str]]:
    """One number, or the two ends of a range, each with the role of its colour."""
    if number(low) == number(high):
        return [(number(low, signed=signed), sign_role(low))]
    digits = 2 if number(low, 2) != number(high, 2) and max(-low, high) < 99 else 4
    return [(number(x, digits, signed), sign_role(x)) for x in (low, high)]


def edge_name(tail: Box, head: Box, position: int | None) -> str:
    folded = tail.folded or head.folded
    return f"e{tail.number}-{head.number}" + ("" if folded else f"-{position}")


def _length(name: Label) -> int:
    if isinstance(name, Symbol):
        return len(shorten(name.name)) + len(str(name.sub or "")) + (name.sup is not None)
    return len(shorten(name))
