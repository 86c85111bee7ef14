"""The forward and backward passes over a diagram, one move at a time."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from chalkgrad.engine import Finding, Step, Value
from chalkgrad.engine.diagnosis.examination import Examination
from chalkgrad.engine.graph.neurons import is_sum
from chalkgrad.engine.graph.view import changed_leaves, record_of

from ..drawing.boxes import Box, Diagram
from ..maths.op_formulas import Formula, derivative_formula, local_formula, name_formula
from ..style import spread, spread_text


class Move(NamedTuple):
    """Shares go back from one box to another, or within a folded one.

    Between two plain boxes a move is one edge. Otherwise it is all `edges` of them at once, and
    `step` is the one with the largest share.
    """

    giver: Box
    taker: Box
    step: Step
    edges: int
    before: float | None  # what step.input held, if some share had reached it
    waiting: int  # how many shares the taker has still to get
    gradient: list[tuple[str, str]]  # the taker's so far, as `spread` shows it


class StepLog:
    """Steps, laid end to end in one list. A million tuples would slow the garbage collector."""

    _WIDTH = len(Step._fields)

    def __init__(self) -> None:
        self._flat: list[Any] = []
        self.add = self._flat.extend

    def __len__(self) -> int:
        return len(self._flat) // self._WIDTH

    def __getitem__(self, place: int) -> Step:
        return Step._make(self._flat[place * self._WIDTH : (place + 1) * self._WIDTH])

    def column(self, field: str) -> list[Any]:
        return self._flat[Step._fields.index(field) :: self._WIDTH]


@dataclass
class Passes:
    """Both passes, noted down at once, so that later changes to the graph cannot reach them."""

    diagram: Diagram
    values: dict[Value, float]
    log: StepLog
    gradients: dict[Value, float]
    findings: list[Finding]

    @classmethod
    def over(cls, diagram: Diagram) -> "Passes":
        order = diagram.wiring.order
        # As recorded, whatever has happened to .data since.
        values = {node: record_of(node).result for node in order}
        log = StepLog()
        examination = Examination(order, diagram.name_of, watch=log.add)
        findings = examination.findings()
        if any(finding.kind == "stale" for finding in findings):
            values |= changed_leaves(order)
        return cls(diagram, values, log, dict.fromkeys(order, 0.0) | examination.totals, findings)

    @cached_property
    def steps(self) -> list[Step]:
        return [self.log[place] for place in range(len(self.log))]

    @cached_property
    def moves(self) -> list[Move]:
        """With nothing folded, these are the steps themselves, in their order."""
        return list(self._moves())

    def _moves(self) -> Iterator[Move]:
        box_of = self.diagram.box_of
        folded = {box for box in self.diagram.boxes if box.folded}
        bundles: defaultdict[tuple[Box, Box, int | None], list[int]] = defaultdict(list)
        waiting: Counter[Box] = Counter()
        inputs, shares = self.log.column("input"), self.log.column("share")
        for place, (node, position) in enumerate(
            zip(self.log.column("node"), self.log.column("position"), strict=True)
        ):
            giver, taker = box_of[node], box_of[inputs[place]]
            bundles[giver, taker, None if giver in folded or taker in folded else position].append(
                place
            )
        for (_, taker, _), bundle in bundles.items():
            waiting[taker] += len(bundle)
        # Inside a plain sum every share is the same, and there is nothing to show.
        dull = {(box, box, None) for box in self.diagram.boxes if all(map(is_sum, box.members))}
        for inside in dull & bundles.keys():
            waiting[inside[0]] -= len(bundles.pop(inside))
        sizes = [math.inf if math.isnan(share) else abs(share) for share in shares]
        totals = {self.diagram.wiring.root: 1.0}
        # A box finishes what goes on inside it before it passes anything on.
        for key in sorted(bundles, key=lambda key: (-key[0].number, key[0] is not key[1])):
            (giver, taker, _), bundle = key, bundles[key]
            chosen, before = max(bundle, key=sizes.__getitem__), None
            for place in bundle:
                source = inputs[place]
                if place == chosen:
                    before = totals.get(source)
                totals[source] = totals.get(source, 0.0) + shares[place]
            largest = self.log[chosen]
            waiting[taker] -= len(bundle)
            so_far = spread([totals[x] for x in taker.members if x in totals], signed=True)
            shown = largest._replace(total=(before or 0.0) + largest.share)
            yield Move(giver, taker, shown, len(bundle), before, waiting[taker], so_far)

    def rule_of(self, step: Step) -> tuple[Formula, Formula]:
        """The two sides of "∂node/∂input = ..."."""
        name_of = self.diagram.name_of
        slope = derivative_formula(name_of(step.node), name_of(step.input))
        return slope, local_formula(step.node, step.position, name_of)

    def gradient_of(self, node: Value) -> Formula:
        """∂root/∂node, in symbols."""
        name_of = self.diagram.name_of
        return derivative_formula(name_of(self.diagram.wiring.root), name_of(node))

    def value_of(self, box: Box) -> str:
        return spread_text([self.values[x] for x in box.outputs])


def box_words(box: Box) -> Formula:
    """What to call a box in a sentence."""
    return name_formula(box.name or box.title)
