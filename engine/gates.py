"""Tells a gate that is doing its job from one that is in trouble.

A gate is a node that can stop a gradient, such as a ReLU or a tanh. In a healthy batch many do:
a unit is off for some of the examples, and a hinge is off for each example that the net gets right.
"""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from . import ops
from .list_ops import WEIGHTED_SUM, maximum, total
from .node import record_of
from .value import Value


class _Parameters(NamedTuple):
    """Leaves that tell one unit's weighted sum from another's, whichever example it is given."""

    bias: Value | None = None
    weight: Value | None = None  # the left factor of the first product


class Units:
    """Finds which gates are the same unit, at work on different examples."""

    def __init__(self) -> None:
        self._known: dict[Value, _Parameters] = {}

    def of(self, gate: Value, position: int) -> Hashable:
        """The same for each copy of a unit. A gate with no weights is a unit by itself."""
        op, inputs, _, _ = record_of(gate)
        source = inputs[position]
        found = _Parameters() if source is None else self._parameters(source)
        mark = found.weight if found.bias is None else found.bias
        return gate if mark is None else (op, position, mark)

    def _parameters(self, start: Value) -> _Parameters:
        known, stack = self._known, [start]
        while stack:
            node = stack[-1]
            if node in known:
                stack.pop()
                continue
            op, inputs, _, _ = record_of(node)
            terms = [x for x in inputs if x is not None] if op in _SUMS else []
            waiting = [term for term in terms if term._rule is not None and term not in known]
            if waiting:
                stack += waiting
                continue
            parts = [_Parameters(x) if x._rule is None else known[x] for x in terms]
            if op is WEIGHTED_SUM:
                parts = [_Parameters(_first_leaf(inputs[-1:]), _first_leaf(inputs[:1]))]
            elif op is ops.multiply:
                parts = [_Parameters(None, _first_leaf(inputs))]
            known[stack.pop()] = _Parameters(*map(_first_leaf, zip(*parts, strict=True)))
        return known[start]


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
