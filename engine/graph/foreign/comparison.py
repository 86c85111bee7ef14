"""A learner's gradients beside the true ones, and the first rule that is to blame."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ...value import Value
from ..view import GraphView
from .foreign_class import TOLERANCE, matches
from .foreign_nodes import ForeignNode
from .own_rules import OwnRules

_MOST_TRIED = 100  # nodes of one op: left-over gradients make every weight's user a suspect
_UPSTREAM = 1.75


class WrongRule(NamedTuple):
    """The rule of `node` gives `input` the share `got`, where `due` is right."""

    node: Value
    input: Value
    mistake: Literal["slope", "upstream", "overwrites", "unlisted", "misplaced"]
    got: float = math.nan
    due: float = math.nan


class Comparison:
    """
    passes      how many backward passes their gradients show: 0, 1, or more
    wrong       their gradient wherever it is not the true one, from the root down
    wrong_rule  the first from the root that is seen to be wrong when it is run alone, if any is
    """

    def __init__(
        self, graph: GraphView, theirs: Mapping[Value, ForeignNode], rules: OwnRules
    ) -> None:
        self._graph, self._rules = graph, rules
        self._theirs = [theirs[node] for node in graph.nodes]
        self._true = [total or 0.0 for total in graph.walk_back(graph.slopes)]
        sizes = graph.walk_back(self._slope_sizes)
        # An engine may keep gradients in its leaves alone, as PyTorch does.
        is_kept_inside = any(node.gradient for node in self._theirs if node.inputs)
        self._is_wrong: list[bool] = []
        self._is_suspect: list[bool] = []  # wrong, or with no gradient kept and a wrong one below
        for n, node in enumerate(self._theirs):
            is_kept = node.gradient is not None and (is_kept_inside or not node.inputs)
            is_wrong = is_kept and self._differ(node.gradient or 0.0, self._true[n], sizes[n] or 0)
            self._is_wrong.append(is_wrong)
            self._is_suspect.append(is_wrong if is_kept else self._feeds_wrongly(n))
        self.passes = self._count_passes(is_kept_inside)
        self.wrong = {
            graph.nodes[n]: self._theirs[n].gradient or 0.0
            for n in reversed(range(len(graph)))
            if self._is_wrong[n] and self.passes
        }
        self.rules_were_run = True
        self.wrong_rule = self._first_wrong_rule() if self.wrong and self.passes == 1 else None

    def _slope_sizes(self, n: int) -> list[float]:
        """For the size that a gradient would have if nothing cancelled, as 1 - t*t does."""
        least = 0.1 if getattr(self._graph.ops[n], "saturates", False) else 0.0
        return [max(abs(slope or 0.0), least) for slope in self._graph.slopes(n)]

    @staticmethod
    def _differ(got: float, due: float, size: float) -> bool:
        return math.isfinite(due) and not abs(got - due) <= 10 * TOLERANCE * size

    def _count_passes(self, is_kept_inside: bool) -> int:
        """A second pass doubles the root's gradient, or else what the root gives its inputs."""
        root = self._theirs[-1]
        if not is_kept_inside and (root.gradient is not None or not root.inputs):
            return int(not any(self._is_wrong) and any(x.gradient for x in self._theirs))
        if not any(node.gradient for node in self._theirs):
            return 0
        ratios = [root.gradient or 1.0]
        if ratios == [1] and any(self._is_wrong) and (slopes := self._rules.slopes(root)):
            ratios = [
                (x.gradient or 0.0) / slopes[x]
                for n in self._graph.operands[-1]
                if n is not None and slopes[x := self._theirs[n]]
                if set(self._graph.users[n]) == {len(self._graph) - 1}
            ]
        count = round(ratios[0]) if ratios and math.isfinite(ratios[0]) else 1
        return count if count > 1 and all(matches(ratio, count) for ratio in ratios) else 1

    def _first_wrong_rule(self) -> WrongRule | None:
        graph, tried = self._graph, Counter[object]()
        for n in reversed(range(len(graph))):
            if self._is_wrong[n] or tried[graph.ops[n]] >= _MOST_TRIED:
                continue
            for source in dict.fromkeys(graph.operands[n]):
                if source is not None and (found := self._judge_edge(n, source)):
                    return found
            tried[graph.ops[n]] += self._feeds_wrongly(n)
        return None

    def _feeds_wrongly(self, n: int) -> bool:
        return any(self._is_suspect[x] for x in self._graph.operands[n] if x is not None)

    def _judge_edge(self, n: int, source: int) -> WrongRule | None:
        graph, node, taker = self._graph, self._theirs[n], self._theirs[source]
        edge = graph.nodes[n], graph.nodes[source]
        if taker in node.unlisted and self._feeds_wrongly(source):
            return WrongRule(*edge, "unlisted")
        if id(node.original) in taker.holds_rule_of and not node.closure:
            return WrongRule(*edge, "misplaced")
        if not self._is_suspect[source]:
            return None
        if (own := self._rules.slopes(node)) is None:
            self.rules_were_run = False
            return None
        users, upstream = graph.users[source], self._true[n]
        if len(users) > 1 and self._overwrites(n, source):
            # Of several such rules, the one to blame ran last, so its share is what is left.
            last = min(
                (user for user in users[:_MOST_TRIED] if self._overwrites(user, source)),
                key=lambda user: abs(self._due(user, source) - (taker.gradient or 0.0)),
                default=n,
            )
            return WrongRule(graph.nodes[last], edge[1], "overwrites")
        slope = self._slope(n, source)
        if self._differ(own[taker], slope, max(self._slope_sizes(n))):
            return WrongRule(*edge, "slope", own[taker], slope)
        # No share at all is what a pass in the wrong order gives, so that shows nothing.
        shares = self._rules.shares(node, _UPSTREAM)
        if shares and shares[taker] and not matches(shares[taker], _UPSTREAM * own[taker]):
            shares = self._rules.shares(node, upstream)
            if shares and not matches(upstream, 1):
                return WrongRule(*edge, "upstream", shares[taker], upstream * slope)
        return None

    def _slope(self, n: int, source: int) -> float:
        edges = zip(self._graph.operands[n], self._graph.slopes(n), strict=True)
        return sum(slope or 0.0 for operand, slope in edges if operand == source)

    def _due(self, n: int, source: int) -> float:
        return self._true[n] * self._slope(n, source)

    def _overwrites(self, n: int, source: int) -> bool:
        node, taker = self._theirs[n], self._theirs[source]
        alone, added = self._rules.slopes(node), self._rules.shares(node, 1.0, holding=taker)
        if not (alone and added and alone[taker] == added[taker]):
            return False
        return abs(alone[taker]) < 1e15  # past that, adding 1 changes nothing
