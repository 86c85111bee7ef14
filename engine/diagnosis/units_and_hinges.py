"""Tells a gate that is doing its job from one that is in trouble.

A gate is a node that can stop a gradient, such as a ReLU or a tanh. In a healthy batch many do:
a unit is off for some of the examples, and a hinge is off for each example that the net gets right.
"""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from .. import ops
from ..graph.view import inputs_of, record_of
from ..ops.list_ops import WEIGHTED_SUM, maximum, total
from ..value import Value


class Units:
    """Finds which gates are the same unit, at work on different examples.

    A unit is known by the first leaf that its sum adds, which is its bias, or else by the first
    leaf that it multiplies by.
    """

    def __init__(self, order: Iterable[Value]) -> None:
        self._bias: dict[Value, Value] = {}
        self._weight: dict[Value, Value] = {}
        for node in order:
            if (op := node._rule) in _SUMS:
                for term in inputs_of(node):
                    if term is not None:
                        self._add(node, term)
            elif op is WEIGHTED_SUM and (bias := _first_leaf(inputs_of(node)[-1:])) is not None:
                self._bias[node] = bias

    def _add(self, whole: Value, term: Value) -> None:
        if whole in self._bias:
            return
        if (bias := term if term._rule is None else self._bias.get(term)) is not None:
            self._bias[whole] = bias
        elif whole not in self._weight and (weight := self._weight_of(term)) is not None:
            self._weight[whole] = weight

    def _weight_of(self, node: Value) -> Value | None:
        if node._rule is WEIGHTED_SUM:
            return _first_leaf(inputs_of(node)[:1])
        return (
            _first_leaf(inputs_of(node)) if node._rule is ops.multiply else self._weight.get(node)
        )

    def of(self, gate: Value, position: int) -> Hashable:
        """The same for each copy of a unit. A gate with no weights is a unit by itself."""
        source: Any = inputs_of(gate)[position]
        mark = self._bias[source] if source in self._bias else self._weight_of(source)
        return gate if mark is None else (gate._rule, position, mark)


_SUMS = (ops.add, ops.subtract, total)


def _first_leaf(nodes: Iterable[Value | None]) -> Value | None:
    return next((node for node in nodes if node is not None and node._rule is None), None)


class _Operand(NamedTuple):
    node: Value | None
    number: float

    @property
    def op(self) -> Any:
        return None if self.node is None else self.node._rule

    @property
    def parts(self) -> "list[_Operand]":
        return [] if self.node is None else _operands(self.node)


def _operands(node: Value) -> list[_Operand]:
    _, inputs, numbers, _ = record_of(node)
    return list(map(_Operand, inputs, numbers))


def is_hinge(gate: Value) -> bool:
    """Whether this is relu or max(0, ...) of how far a score falls short of a margin."""
    if gate._rule is ops.relu:
        return _is_shortfall(_operands(gate)[0])
    if gate._rule is not maximum or len(record_of(gate).inputs) != 2:
        return False
    parts = [part for part in _operands(gate) if not (part.op is None and part.number == 0)]
    return len(parts) == 1 and _is_shortfall(parts[0])


def _is_shortfall(gap: _Operand) -> bool:
    if gap.op is ops.subtract:
        left, right = gap.parts
        if left.op is ops.absolute:  # |error| - tolerance
            return right.node is None and right.number > 0
        if left.op is None and left.number > 0 and _is_signed(right):  # margin - y * score
            return True
        return left.node is None and left.number == 1  # 1 - score
    if gap.op is ops.add:  # 1 + -y * score, or 1 + (wrong score - right score)
        margin, rest = sorted(gap.parts, key=lambda part: part.node is not None)
        flipped = rest.op in (ops.negative, ops.subtract) or _is_signed(rest, by_leaf=False)
        return margin.node is None and margin.number > 0 and flipped
    return False


def _is_signed(score: _Operand, by_leaf: bool = True) -> bool:
    """Whether this is a product with a label of -1 or 1. In a sum, a leaf there may be an input."""
    return score.op is ops.multiply and any(
        abs(part.number) == 1
        and (part.node is None or part.op is ops.negative or (by_leaf and part.op is None))
        for part in score.parts
    )
