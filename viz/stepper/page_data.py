"""What the page is told: the nodes, their formulas, and the boxes within boxes that hold them.

The page works out the steps from these, so that it can do so inside any box and at any numbers.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.diagnosis.diagnose import FLAT
from chalkgrad.engine.graph.names import shorten
from chalkgrad.engine.graph.neurons import is_sum
from chalkgrad.engine.graph.source_lines import Source
from chalkgrad.engine.graph.traces import source_of
from chalkgrad.engine.graph.view import op_of, record_of
from chalkgrad.engine.symbol import Label

from ..arrays.matrix_rules import MatrixRules
from ..drawing.box_titles import op_word
from ..drawing.boxes import Box
from ..maths.blank_formulas import BlankFormulas, kinds_of
from .array_data import ArrayData, Json
from .moves import Move, Passes

MOST_HELD = 200_000  # nodes and edges together. A page of a larger graph holds a tenth of that.


class PageData:
    """The page numbers the nodes that it holds from 0, each after its operands."""

    def __init__(self, passes: Passes) -> None:
        self.passes, self.diagram, self.graph = passes, passes.diagram, passes.graph
        self.formulas = BlankFormulas()
        self.is_whole = self._size(self.graph.nodes) <= MOST_HELD
        self._marks: dict[Source | None, int] = {None: 0}
        self._opened = set(self.diagram.boxes if self.is_whole else self._smallest_boxes())
        self._worked = set(self.graph.nodes) if self.is_whole else self._needed_in_full()
        held = {x for node in self._worked for x in (node, *record_of(node).inputs)}
        same_as = self.diagram.names.same_as  # x, for the `0 + x` that starts a `sum`
        held.update([term for start, term in same_as.items() if start in held])
        self.nodes = [x for x in self.graph.nodes if x in held and x not in same_as]
        self.number = {node: place for place, node in enumerate(self.nodes)}
        self.number |= {x: self.number[y] for x, y in same_as.items() if y in self.number}

    def as_json(self) -> Json:
        return {
            **self._nodes(),
            **(self._arrays(rules) if (rules := self.diagram.arrays) else self._boxes()),
            **self._source(),
            "root": self.number[self.diagram.root],
            "hint": self.diagram.hint,
            "digits": self.passes.digits,
            "flat": FLAT,
            "pieces": self.formulas.pieces,
            "findings": [
                {
                    "kind": finding.kind,
                    "message": finding.html,
                    "nodes": [self.number[x] for x in finding.nodes if x in self.number],
                }
                for finding in self.passes.findings
            ],
            "learners": [
                [self.number[node], _number(gradient)]
                for node, gradient in self.passes.learners_gradients.items()
                if node in self.number
            ],
            "blamed": [self.number.get(node) for node in self.passes.blamed_edge],
            "outline": None if self.is_whole else self._outline(),
        }

    # The nodes, a column at a time, which compresses best.

    def _nodes(self) -> Json:
        records = list(map(record_of, self.nodes))
        kinds = kinds_of(records)
        examples = dict(zip(kinds, self.nodes, strict=True))
        places = {kind: place for place, kind in enumerate(examples)}
        firings = self.diagram.names.firings if self.diagram.names.units else []
        example_of = {node: firing.example or 0 for firing in firings for node in firing.members}
        values, sources, reads, slopes = self.passes.values, [], [], []
        for place, (node, record) in enumerate(zip(self.nodes, records, strict=True)):
            if node not in self._worked:
                continue
            operand_at = {x: position for position, x in enumerate(record.operands)}
            edges = zip(*record[1:3], self.passes.slopes[self.graph.number[node]], strict=True)
            for position, (source, x, slope) in enumerate(edges):
                sources.append(0 if source is None else place - self.number[source])
                reads.append(None if source is not None and x == values[source] else _number(x))
                # Most slopes are another operand, and pointing at it is shorter than repeating it.
                repeats = slope in operand_at and slope not in (0, 1)
                slopes.append([operand_at[slope] - position] if repeats else _number(slope))  # type: ignore[index]
        return {
            "kinds": [self._kind(node, kind) for kind, node in examples.items()],
            "kind": [
                places[k] if x in self._worked else -1
                for k, x in zip(kinds, self.nodes, strict=True)
            ],
            "value": [_number(values[node]) for node in self.nodes],
            "name": [_name(self.diagram.names(node)) for node in self.nodes],
            "mark": [self._mark(source_of(node)) for node in self.nodes],
            "example": [example_of.get(node, 0) for node in self.nodes],
            "from": sources,
            "read": reads,
            "slope": slopes,
        }

    def _kind(self, node: Value, kind: Hashable) -> Json | None:
        if (op := op_of(node)) is None:
            return None
        return self.formulas.of(node, kind) | {
            "word": op_word(op.name),
            "adds": is_sum(node),
            "saturates": getattr(op, "saturates", False),
            "domain": op.domain.words if getattr(op, "domain", None) else "",
        }

    def _mark(self, source: Source | None) -> int:
        return self._marks.setdefault(source, len(self._marks)) if source and source.text else 0

    def _source(self) -> Json:
        """The user's lines, and each mark as a line with the start and end of an expression."""
        files: dict[str, int] = {}  # told apart by number, as a path may be private
        lines: dict[tuple[int | str, ...], int] = {}
        marks: list[tuple[int, ...] | None] = [None]
        for source in filter(None, self._marks):
            file, place = files.setdefault(source.file, len(files)), source.place.rpartition(",")[0]
            line = (file, source.line, source.function, source.text, place)
            marks.append((lines.setdefault(line, len(lines)), *(source.span or (0, 0))))
        return {"lines": list(lines), "marks": marks}

    # The boxes.

    def _boxes(self) -> Json:
        return {"top": [self._box(box, box in self._opened) for box in self.diagram.boxes]}

    def _arrays(self, rules: MatrixRules) -> Json:
        place_of = {self.graph.number[node]: place for node, place in self.number.items()}
        described, held = ArrayData(rules, place_of), defaultdict(list)
        for place, node in enumerate(self.nodes):
            held[rules.array_of[self.graph.number[node]]].append(place)
        top = [
            {
                "title": array.formula.text,
                "notes": [],
                "mark": self._mark(array.source),
                "held": held[array],
                "array": described.array(array),
            }
            for array in rules.arrays
        ]
        return {
            "top": top,
            "rules": list(map(described.rule, rules.steps)),
            "grids": described.grids(),
        }

    def _box(self, box: Box, opens: bool = True) -> int | Json:
        if not box.folded:
            return self.number[box.members[0]]
        described = {"title": box.title, "notes": box.notes, "mark": self._mark(box.source)}
        if opens:
            return described | {"parts": list(map(self._box, self.diagram.inside(box)))}
        return described | {"held": [self.number[x] for x in box.nodes if x in self.number]}

    # A graph that is too large to hold whole.

    def _size(self, nodes: Iterable[Value]) -> int:
        return sum(1 + len(self.graph.operands[self.graph.number[node]]) for node in nodes)

    def _smallest_boxes(self) -> Iterator[Box]:
        room = MOST_HELD // 10
        for box in sorted(self.diagram.boxes, key=lambda box: len(box.members)):
            if (room := room - self._size(box.members)) >= 0 or not box.folded:
                yield box

    def _needed_in_full(self) -> set[Value]:
        """What opens, what a step shows, and what passes shares to the focus."""
        needed = {node for box in self._opened for node in box.members}
        needed.update(box.outputs[0] for box in self.diagram.boxes)
        needed.update(move.step.node for move in self._moves())
        needed.update(finding.node for finding in self.passes.findings)
        if (focus := self.diagram.focus) is not None:
            users = self.graph.users[self.graph.number[focus]][: MOST_HELD // 100]
            needed.update(self.graph.nodes[user] for user in users)
        return needed

    def _outline(self) -> Json:
        """What the page would have worked out from the nodes that it lacks."""
        elsewhere: defaultdict[int, float] = defaultdict(float)
        nodes, totals = self.graph.nodes, self.passes.totals
        for n in reversed(range(len(nodes))):
            upstream = totals[n]
            if (
                upstream is None
                or nodes[n] in self._worked
                or nodes[n] in self.diagram.names.same_as
            ):
                continue
            for source, slope in zip(self.graph.operands[n], self.passes.slopes[n], strict=True):
                if source is not None and slope is not None and nodes[source] in self.number:
                    elsewhere[self.number[nodes[source]]] += upstream * slope
        return {
            "size": self._size(self.graph.nodes),
            "limit": MOST_HELD,
            "elsewhere": [[node, _number(share)] for node, share in elsewhere.items()],
            "moves": list(map(self._move, self._moves())),
            "boxes": [
                {
                    "value": self.passes.value_of(box),
                    "results": len(box.outputs),
                    "first": self.number[box.outputs[0]],
                    "given": box.is_given,
                }
                for box in self.diagram.boxes
            ],
        }

    def _moves(self) -> list[Move]:
        """Arrays have their matrix rules instead."""
        return [] if self.diagram.arrays else self.passes.moves

    def _move(self, move: Move) -> Json:
        return {
            "giver": move.giver.number,
            "taker": move.taker.number,
            "node": self.number[move.step.node],
            "position": move.step.position,
            "edges": move.edges,
            "waiting": move.waiting,
            "gradient": move.gradient,
            "sums": list(map(_number, (move.before, move.others, move.step.total))),
        }


def _number(x: float | None) -> float | str | None:
    """JSON has no inf or nan, but JavaScript reads them from text."""
    if x is None or math.isfinite(x):
        return None if x is None else float(x)
    return str(x).replace("inf", "Infinity")


def _name(label: Label) -> str | Sequence[str | None]:
    if not isinstance(label, Symbol):
        return shorten(label)
    return [None if part is None else shorten(part) for part in (label.name, label.sub, label.sup)]
