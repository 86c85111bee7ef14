"""Running one node's own backward rule, on copies, so that the learner's objects stay as they are.

The node is copied with a leaf in place of each input. A closure is then called by itself. Any other
kind of rule is reached through the class's `backward`, which in so small a graph runs little else.
"""

import contextlib
import copy
import io
from collections.abc import Sequence
from functools import cached_property
from types import CellType, FunctionType
from typing import Any

from .foreign_class import ForeignClass, matches
from .foreign_nodes import ForeignGraph, ForeignNode, attributes, captured

Shares = dict[ForeignNode, float]  # for each input; one that is used twice has the sum of both


class OwnRules:
    """Each method gives None where their rule cannot be run by itself."""

    def __init__(self, graph: ForeignGraph, cls: ForeignClass) -> None:
        self._graph, self._cls = graph, cls
        self._data, self._grad, _ = graph.spelling
        self._gradients = {x: getattr(x.original, self._grad, None) for x in graph.nodes}
        self._got_past_copies = False  # as a closure inside a list can; no more rules are then run
        leaves = [node for node in graph.nodes if not node.inputs]
        self._leaf = max(leaves, key=lambda leaf: (bool(leaf.gradient), leaf.gradient is not None))

    def slopes(self, node: ForeignNode) -> Shares | None:
        """What each input gains from an upstream gradient of 1."""
        return self.shares(node, 1.0)

    def shares(
        self, node: ForeignNode, upstream: float, holding: ForeignNode | None = None
    ) -> Shares | None:
        """Each input's gradient after the rule has run. It was 0, or 1 for the input `holding`."""
        shares = None
        if not self._got_past_copies:
            with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
                shares = self._run(node, upstream, holding)
            if any(map(self._is_touched, (node, self._leaf, *node.inputs))):
                self._got_past_copies, shares = True, None
                for each in filter(self._is_touched, self._gradients):
                    setattr(each.original, self._grad, self._gradients[each])
        return shares

    def slopes_by(self, op: str, operands: Sequence[ForeignNode | float]) -> Shares | None:
        """The slopes that their own function for an op gives, if it makes a single node."""
        with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
            leaves = {x: self._new_leaf(x) for x in operands if isinstance(x, ForeignNode)}
            arguments = [leaves[x] if isinstance(x, ForeignNode) else x for x in operands]
            node = ForeignGraph(self._cls.ops[op](*arguments), self._graph.spelling).nodes[-1]
            slopes = {id(x.original): slope for x, slope in (self.slopes(node) or {}).items()}
            return {x: slopes[id(leaf)] for x, leaf in leaves.items()}
        return None

    @cached_property
    def wraps_numbers(self) -> bool:
        """Whether the 3 in `x * 3` becomes a node. If not, any node with one input may be that."""
        try:
            product = self._new_leaf(self._leaf) * 3.0
            return len(ForeignGraph(product, self._graph.spelling).nodes[-1].inputs) == 2
        except Exception:
            return True

    def _run(
        self, node: ForeignNode, upstream: float, holding: ForeignNode | None
    ) -> Shares | None:
        leaves = {x: self._new_leaf(x) for x in node.inputs}
        twin, rule = self._copy(node, leaves)
        if rule and rule.__code__.co_argcount == len(rule.__defaults__ or ()):
            setattr(twin, self._grad, upstream)
            if holding:
                setattr(leaves[holding], self._grad, 1.0)
            rule()
        elif backward := self._cls.backward:

            def pass_back(y: Any, holder: Any) -> None:
                scaled = y if upstream == 1 else y * upstream
                backward(scaled + holder if holding else scaled)

            if holding or upstream != 1:  # their own * and + set the scene, so try those first
                pass_back(*(controls := [self._new_leaf(node), self._new_leaf(node)]))
                got = [self._graph.gradient_in(leaf) or 0.0 for leaf in controls]
                if not all(map(matches, got, [upstream, bool(holding)])):
                    return None
            pass_back(twin, holding and leaves[holding])
        else:
            return None
        return {x: self._graph.gradient_in(leaf) or 0.0 for x, leaf in leaves.items()}

    def _is_touched(self, node: ForeignNode) -> bool:
        now = getattr(node.original, self._grad, None)
        return now is not self._gradients.get(node, now)

    def _new_leaf(self, node: ForeignNode) -> Any:
        leaf = copy.copy((self._leaf if node.inputs else node).original)
        for name in self._graph.not_inputs & attributes(leaf).keys():
            setattr(leaf, name, copy.copy(getattr(leaf, name)))
        number = getattr(node.original, self._data)
        try:
            setattr(leaf, self._data, number)
        except AttributeError:  # it is read-only
            leaf = type(leaf)(number)
        setattr(leaf, self._grad, 0.0)
        return leaf

    def _copy(
        self, node: ForeignNode, leaves: dict[ForeignNode, Any]
    ) -> tuple[Any, FunctionType | None]:
        """The copy, and its closure, which `deepcopy` alone would leave tied to the originals."""
        copies: dict[int, Any] = {id(x.original): leaf for x, leaf in leaves.items()}
        held = attributes(node.original)
        copies |= {id(held[name]): type(held[name])() for name in self._graph.not_inputs & {*held}}
        rule, cells = node.closure, {}
        if rule:
            cells = {name: CellType() for name in rule.__code__.co_freevars}
            rule = FunctionType(rule.__code__, rule.__globals__, closure=tuple(cells.values()))
            copies[id(node.closure)] = rule
        twin = copy.deepcopy(node.original, copies)
        if rule and node.closure:
            rule.__defaults__ = copy.deepcopy(node.closure.__defaults__, copies)
            for name, thing in captured(node.closure).items():
                cells[name].cell_contents = copies.get(id(thing), thing)
        setattr(twin, self._grad, 0.0)
        return twin, rule
