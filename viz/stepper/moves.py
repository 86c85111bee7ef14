"""The forward and backward passes over a diagram, one move at a time."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from chalkgrad.engine import Finding, Step, Value
from chalkgrad.engine.diagnosis.diagnose import Examination
from chalkgrad.engine.graph.foreign.adoption import adoption_of
from chalkgrad.engine.graph.neurons import is_sum
from chalkgrad.engine.graph.stepping import take_steps
from chalkgrad.engine.graph.view import GraphView, Slopes, changed_leaves, record_of

from ..drawing.boxes import Box, Diagram
from ..maths.op_formulas import Formula, derivative_formula, local_formula, name_formula
from ..style import spread, spread_text


class Move(NamedTuple):
    """Shares go back from one box to another, or within a folded one.

    Between two plain boxes a move is one edge. Otherwise it is all `edges` of them at once, and
    `step` is the one with the largest share. Its total counts the whole move.
    """

    giver: Box
    taker: Box
    step: Step
    edges: int
    before: float | None  # what step.input held, if some share had reached it
    others: float  # the sum of the other shares that it gets in this move
    waiting: int  # how many shares the taker has still to get
    gradient: list[tuple[str, str]]  # the taker's so far, as `spread` shows it


@dataclass
class Passes:
    """Both passes, noted down at once, so that later changes to the graph cannot reach them."""

    diagram: Diagram
    graph: GraphView
    values: dict[Value, float]  # as recorded, whatever has happened to .data since
    slopes: list[Slopes]
    findings: list[Finding]
    digits: int = 4

    @classmethod
    def over(cls, diagram: Diagram, digits: int = 4) -> "Passes":
        graph = diagram.graph
        values = {node: record_of(node).result for node in graph.nodes}
        findings = Examination(graph, diagram.names).findings()
        slopes: list[Slopes] = list(map(graph.slopes, range(len(graph))))
        return cls(diagram, graph, values | changed_leaves(graph.nodes), slopes, findings, digits)

    @cached_property
    def totals(self) -> list[float | None]:
        """Each node's gradient by its number, or None where no open path reaches it."""
        return self.graph.walk_back(self.slopes.__getitem__)

    @cached_property
    def gradients(self) -> dict[Value, float]:
        return {x: total or 0.0 for x, total in zip(self.graph.nodes, self.totals, strict=True)}

    @cached_property
    def learners_gradients(self) -> dict[Value, float]:
        """For a graph of a learner's own class: their gradient, wherever it is not the true one."""
        adoption = adoption_of(self.diagram.root)
        return adoption.comparison.wrong if adoption else {}

    @cached_property
    def blamed_edge(self) -> tuple[Value, ...]:
        return edge_to_blame(self.diagram.root)

    @cached_property
    def steps(self) -> list[Step]:
        steps: list[Step] = []
        take_steps(self.graph, steps.append)
        return steps

    @cached_property
    def moves(self) -> list[Move]:
        """With nothing folded, these are the steps themselves, in their order."""
        return list(self._moves())

    def _moves(self) -> Iterator[Move]:
        box_of = self.diagram.box_of
        folded = {box for box in self.diagram.boxes if box.folded}
        bundles: defaultdict[tuple[Box, Box, int | None], list[Step]] = defaultdict(list)
        waiting: Counter[Box] = Counter()
        for step in self.steps:
            giver, taker = box_of[step.node], box_of[step.input]
            alone = giver not in folded and taker not in folded
            if self._shown_as(step.node) is step.node:
                bundles[giver, taker, step.position if alone else None].append(step)
                waiting[taker] += 1
        totals = {self.graph.nodes[-1]: 1.0}
        # A box finishes what goes on inside it before it passes anything on.
        for key in sorted(bundles, key=lambda key: (-key[0].number, key[0] is not key[1])):
            (giver, taker, _), bundle = key, bundles[key]
            largest = max(bundle, key=lambda s: math.inf if math.isnan(s.share) else abs(s.share))
            taking = self._shown_as(largest.input)
            before = totals.get(taking)
            for step in bundle:
                source = self._shown_as(step.input)
                totals[source] = totals.get(source, 0.0) + step.share
            waiting[taker] -= len(bundle)
            if giver is taker and all(map(is_sum, giver.members)):
                continue  # inside a plain sum every share is the same, and there is nothing to show
            arrived = [totals[x] for x in taker.outputs if x in totals]
            so_far = spread(arrived or [totals[taking]], True, self.digits)
            others = sum(
                s.share for s in bundle if self._shown_as(s.input) is taking and s is not largest
            )
            shown = largest._replace(total=totals[taking])
            yield Move(giver, taker, shown, len(bundle), before, others, waiting[taker], so_far)

    def _shown_as(self, node: Value) -> Value:
        """The `0 + x` with which Python's `sum` starts is shown as x."""
        return self.diagram.names.same_as.get(node, node)

    def rule_of(self, step: Step, digits: int = 4) -> tuple[Formula, Formula]:
        """The two sides of "∂node/∂input = ..."."""
        name_of = self.diagram.names
        slope = derivative_formula(name_of(step.node), name_of(step.input))
        return slope, local_formula(step.node, step.position, name_of, digits)

    def ends_of(self, move: Move) -> list[Formula]:
        """The names of the node that gives the move's share, and of the one that takes it."""
        return [name_formula(self.diagram.names(x)) for x in (move.step.node, move.step.input)]

    @property
    def seed(self) -> Formula:
        """∂root/∂root, with which the backward pass starts."""
        root = self.diagram.names(self.diagram.root)
        return derivative_formula(root, root)

    def value_of(self, box: Box) -> str:
        return spread_text([self.values[x] for x in box.outputs], self.digits)


def edge_to_blame(root: Value) -> tuple[Value, ...]:
    """The node and the input at which a learner's own rule first goes wrong, if one does."""
    rule = adoption.comparison.wrong_rule if (adoption := adoption_of(root)) else None
    return (rule.node, rule.input) if rule else ()


def box_words(box: Box) -> Formula:
    """What to call a box in a sentence."""
    return name_formula(box.name or box.title)
