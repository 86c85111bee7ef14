"""A diagram with numbers in its boxes, written out for Graphviz."""

import itertools
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from chalkgrad.engine import Op, Value
from chalkgrad.engine.graph.names import counted
from chalkgrad.engine.graph.view import inputs_of, record_of

from ..arrays.matrix_rules import Array
from ..maths.op_formulas import Formula, name_formula
from ..style import digits_as_given, number, palette, spread, spread_text
from . import dot_labels as dot
from .box_formulas import array_formula, box_formula, length_of, lookups_of
from .boxes import Box, Diagram
from .folding import MOST_NUMBERS
from .graphviz_output import Drawing
from .number_grids import BLANK, Numbers, captioned_grid
from .svg_for_browsers import OURS

_LONGEST_LINE = 14  # characters in "name = formula", before the formula gets a line of its own
_FORMULA_WIDTH = 150  # points
_LONGEST_CODE = 42
_LONGEST_NOTE = 90
_PAGE_WIDTH = 900
_QUICK_LAYOUT_FROM = 300  # links

Ends = list[tuple[str, str]]  # as `spread` gives them


@dataclass
class Picture:
    """`values` and `gradients` decide the layout, whichever of them are then left blank."""

    diagram: Diagram
    values: Mapping[Value, float]
    gradients: Mapping[Value, float]
    theme: str | None = None
    digits: int = 4
    was: Mapping[Value, float] = field(default_factory=dict)  # leaves that have changed since
    blank: Collection[Box] = ()  # those whose values are hidden
    gradients_shown: Mapping[Box, Ends] | None = None  # if not the final ones
    so_far: Mapping[Value, float] | None = None  # the same for the entries of those that are arrays
    room: Mapping[Box, int] = field(default_factory=dict)  # characters to leave for a gradient
    marked: set[Box | tuple[Box, Box]] = field(default_factory=set)
    fade: bool = True  # whether what is not marked steps back
    caption: Sequence[Formula] = ()
    caption_room: int = 0  # characters
    board: dot.Cell = ""  # a step worked out, under the caption
    learners_gradients: Mapping[Value, float] = field(default_factory=dict)  # the wrong ones
    notes: Sequence[str] = ()  # sentences to go under the graph

    def __post_init__(self) -> None:
        self.colours = palette(self.theme)
        self._grids_of: dict[Box, list[dot.Table]] = {}  # wanted for the layout, and then again

    def mark(self, path: Sequence[Value]) -> None:
        if isinstance(path, Value):
            raise TypeError("highlight takes a list of paths, as in highlight=[[x, z, loss]]")
        for node in path:
            self.diagram.require(node, "highlight")
        for node, user in itertools.pairwise(path):
            if not any(node is x for x in inputs_of(user)):
                raise ValueError(
                    f"a highlighted path runs from an input up to the root, but {node!r} "
                    f"is no input of {user!r}, which comes next"
                )
        boxes = [self.diagram.box_of[node] for node in path]
        self.marked.update(boxes, itertools.pairwise(boxes))

    def hide_gradients(self, but: Iterable[Box]) -> None:
        self.gradients_shown = {box: self._final(box) for box in but}

    def drawing(self, direction: str | None, height: float) -> Drawing:
        layout = self._arrangement(direction, height)
        drawing = Drawing.blank(self.theme, pad="0.12", **layout)
        drawing.node_attr.update(
            shape="box", style="rounded,filled", margin="0.1,0.04", width="0.7", height="0.3"
        )
        ink, width = self.colours["ink"], 7.5 * self.caption_room
        below: list[dot.Cell] = [
            dot.Fixed(dot.typeset(line, 14, ink), width, 20) for line in self.caption
        ] or [
            dot.text(line, 12, ink if self.notes else self.colours["muted"])
            for note in self.notes or [self.diagram.hint]
            for line in textwrap.wrap(note, _LONGEST_NOTE)
        ]
        if below := below + [self.board] * bool(self.board):
            drawing.graph_attr.update(label=dot.label(["", *below]), fontname=dot.SANS)
        for box in (*self.diagram.data_boxes, *self.diagram.boxes):
            lines = self._lines(box, is_across=layout["rankdir"] == "LR")
            drawing.node(f"b{box.number}", dot.label(lines), **self._look(box))
        for tail, head in itertools.product(self.diagram.data_boxes, self.diagram.boxes):
            if head.array and tail.array in head.array.inputs:
                drawing.edge(f"b{tail.number}", f"b{head.number}")
        for tail, head in self.diagram.links:
            for look in self._edges(tail, head):
                ends = sorted([tail.number, head.number])
                if tail.number > head.number:  # to the next time round a loop
                    look = look | {"dir": "back"}
                elif tail.is_line:  # which keeps the lines in a column, with the weights beside it
                    look = look | {"weight": "4"}
                drawing.edge(*(f"b{x}" for x in ends), **look)
        return drawing

    def _final(self, box: Box) -> Ends:
        nodes = box.outputs if box.is_line or box.array else box.nodes
        known = [self.gradients[node] for node in nodes if node in self.gradients]
        return spread(known, True, self.digits) if known else []

    def _shown(self, box: Box) -> Ends:
        return (
            self._final(box) if self.gradients_shown is None else self.gradients_shown.get(box, [])
        )

    def _look(self, box: Box) -> dict[str, str]:
        sign = (
            "muted"
            if box.is_pile or (box.array and box.array.shape) or not (ends := self._shown(box))
            else ends[0][1]
        )
        look = {
            "class": OURS,
            "color": self.colours["line" if sign == "muted" else sign],
            "fillcolor": self.colours.get(f"{sign}-tint", self.colours["card"]),
        }
        if box in self.marked or any(node is self.diagram.focus for node in box.members):
            look.update(color=self.colours["mark"], penwidth="1.4" if box.is_pile else "2.2")
        elif self.marked and self.fade:
            look.update(color=self.colours["faint"], fillcolor=self.colours["paper"])
        if box.is_pile:
            look.update(peripheries="2", margin="0.07,0.04")
        return look

    def _edges(self, tail: Box, head: Box) -> Iterable[dict[str, str]]:
        """One arrow for each edge between two nodes, but one in all to or from a folded box."""
        look = {}
        if (tail, head) in self.marked:
            look = {"color": self.colours["mark"], "penwidth": "2.4"}
        elif self.marked and self.fade:
            look = {"color": self.colours["faint"]}
        if tail.folded or head.folded or head.array:
            is_several = self.diagram.links[tail, head] > 1 and not head.array
            yield {"penwidth": "2" if is_several else "1", **look}
            return
        closed = closed_edges(head.members[0])
        is_told = self.gradients_shown is None or tail in self.gradients_shown
        for position, source in enumerate(record_of(head.members[0]).inputs):
            if source is not None and self.diagram.box_of[source] is tail:
                yield look | {"style": "dashed"} if closed[position] and is_told else look

    def _lines(self, box: Box, is_across: bool) -> Iterator[dot.Cell]:
        """What the box is, then its value, and last its gradient."""
        muted, name = self.colours["muted"], dot.typeset(name_formula(box.name)) if box.name else ""
        if box.array and (box.array.shape or not box.is_given):
            rules = self.diagram.shown.rules
            yield from self._equation(box.array.formula, array_formula(box.array, rules))
            for lookup in lookups_of(box.array, rules):
                yield from dot.wrapped(lookup, 11, muted, _FORMULA_WIDTH)
        elif box.is_line:
            assert box.source
            yield from (dot.text(code, 12.5, "", "b") for code in _wrapped(box.title))
            place = box.source.text and f"line {box.source.line}"
            yield dot.text(", ".join(filter(None, [place, *box.notes])), 11, muted)
        elif box.folded:
            first, *rest = _wrapped(box.title)
            yield (name and name + dot.text(": ")) + dot.text(first, 12.5, "", "b")
            yield from (dot.text(words, 12.5, "", "b") for words in rest)
            yield from (dot.text(note, 11, muted) for note in box.notes)
        elif not box.is_given:
            formula = box_formula(box.outputs[0], self.diagram, self.digits)
            yield from self._equation(name_formula(box.name), formula)
        if box.array and box.array.shape:
            grids = self._grids_of.get(box) or list(self._grids(box, box.array))
            self._grids_of[box] = grids
            is_stacked = is_across and len(box.array.shape) > 1 and box.array.shape[-1] > 1
            yield dot.table([[grid] for grid in grids] if is_stacked else [grids], padding=2)
            lines = []
        else:
            lead = name + dot.text(" = ") if box.is_given and not box.folded else ""
            lines = list(self._numbers(box, lead))
        lines += self._remarks(box)
        if box.is_line:  # which is wide enough to have them side by side
            gap = dot.text("    ", 11)
            width = sum(line.width + dot.width_of(gap) for line in lines)
            lines = [dot.Fixed(gap.join(line.markup for line in lines), width)]
        yield from lines

    def _equation(self, name: Formula, formula: Formula | None) -> list[str]:
        left, muted = dot.typeset(name), self.colours["muted"]
        if formula is None:
            return [left]
        if length_of(name) + length_of(formula) > _LONGEST_LINE:
            return [left, *dot.wrapped(formula, 12, muted, _FORMULA_WIDTH)]
        return [left + dot.text(" = ", 12, muted) + dot.typeset(formula, 12, muted)]

    def _numbers(self, box: Box, lead: str) -> Iterator[dot.Fixed]:
        muted, size = self.colours["muted"], 12 if box.is_pile else 13
        values = [self.values[x] for x in box.outputs]
        digits = digits_as_given(values, self.digits) if lead else self.digits
        value, blank = dot.text(spread_text(values, digits), size), dot.text(BLANK, size, muted)
        yield _either(lead + value, lead + blank, box in self.blank, 20 if lead else 17)
        if final := self._gradient(self._final(box)):
            is_wrong = any(x in self.learners_gradients for x in box.nodes)
            word = dot.text("true grad " if is_wrong else "grad ", 10, muted)
            shown = self._gradient(self._shown(box)) or dot.text(BLANK, 12, muted)
            width = max(dot.width_of(word + final), 25 + 6.7 * self.room.get(box, 4))
            yield dot.Fixed(word + shown, width, 16)

    def _grids(self, box: Box, array: Array) -> Iterator[dot.Table]:
        """An array's values, and then its gradients."""
        nodes, largest = self.diagram.shown.rules.graph.nodes, self.diagram.largest_array

        def arranged(gradients: Mapping[Value, float]) -> Numbers:
            flat = [gradients.get(nodes[n], 0.0) if n >= 0 else 0.0 for n in array.entries.flat]
            return np.reshape(flat, array.shape)

        values, digits = array.values, self.digits
        if box.is_given and values.size <= MOST_NUMBERS:
            digits = digits_as_given(values.ravel().tolist(), digits)
        shown = None if box in self.blank else values
        yield captioned_grid(values, shown, self.colours, digits, False, largest)
        if self._final(box):
            final = arranged(self.gradients)
            shown = final if self.so_far is None else arranged(self.so_far)
            shown = shown if self.gradients_shown is None or box in self.gradients_shown else None
            yield captioned_grid(final, shown, self.colours, self.digits, True, largest)

    def _remarks(self, box: Box) -> Iterator[dot.Fixed]:
        mark = self.colours["mark"]
        if changed := [self.was[each] for each in box.members if each in self.was]:
            news = "changed since" if box.folded else f"was {number(changed[0], self.digits)} in"
            yield _either(dot.text(f"{news} this pass", 11, mark), "", box in self.blank)
        if yours := [self.learners_gradients[x] for x in box.nodes if x in self.learners_gradients]:
            one = f"yours {number(yours[0], self.digits, signed=True)}"
            words = f"yours wrong at {counted(len(yours), 'node')}" if box.folded else one
            yield _either(dot.text(words, 12, mark, "b"), "", False)

    def _gradient(self, ends: Ends) -> str:
        size = 12 if len(ends) == 1 else 11
        numbers = [dot.text(shown, size, self.colours[role], "b") for shown, role in ends]
        return dot.text(" … ", 10, self.colours["muted"]).join(numbers)

    def _arrangement(self, direction: str | None, height: float) -> dict[str, str]:
        """Graphviz's settings for a page of this height, from rough sizes of boxes in points."""
        diagram = self.diagram
        ranks = dict.fromkeys(diagram.boxes, 0)
        for tail, head in sorted(diagram.links, key=lambda link: -link[1].number):
            if tail.number < head.number:
                ranks[tail] = max(ranks[tail], ranks[head] + 1)
        widths: dict[int, float] = {}  # of each rank, with its arrows, if they run across
        for box, rank in ranks.items():
            width = 140.0 if box.folded else 115.0
            if box.array:
                width = 30 + dot.table([[line] for line in self._lines(box, is_across=True)]).width
            widths[rank] = max(widths.get(rank, 0), width)
        long, broad = len(widths), max(Counter(ranks.values()).values())
        across = min(1, _PAGE_WIDTH / sum(widths.values()), height / (62 * broad))
        down = min(
            1, _PAGE_WIDTH / (110 * broad), height / ((130 if diagram.arrays else 85) * long)
        )
        # Lines of a program are wide, and are read from the top.
        direction = direction or ("TB" if down > 1.15 * across or diagram.by_lines else "LR")
        # Spare room goes to the arrows, and the more they cross the more of it they get.
        spare = _PAGE_WIDTH / long - 125 if direction == "LR" else height / long - 75
        gap = max(24, min(spare, 36 * len(diagram.links) / len(diagram.boxes)))
        gap = 20 if diagram.arrays or (diagram.by_lines and direction == "TB") else gap
        settings = {"rankdir": direction, "ranksep": f"{gap / 72:.2f}", "nodesep": "0.16"}
        if len(diagram.links) > _QUICK_LAYOUT_FROM:
            settings.update(nslimit="0.1", mclimit="0.1", splines="line")
        return settings


def _wrapped(code: str) -> list[str]:
    """In as few lines as it needs, and those as even as they can be."""
    widths = range(_LONGEST_CODE // 2, _LONGEST_CODE + 1)
    ways = (textwrap.wrap(code, x, break_long_words=False, break_on_hyphens=False) for x in widths)
    return min(ways, key=len)


def _either(answer: str, blank: str, hidden: bool, height: int = 17) -> dot.Fixed:
    return dot.Fixed(blank if hidden else answer, max(map(dot.width_of, (answer, blank))), height)


def closed_edges(node: Value) -> list[bool]:
    op, inputs, operands, result = record_of(node)
    return op.closed_at(result, operands) if isinstance(op, Op) else [False] * len(inputs)
