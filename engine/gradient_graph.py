"""Local derivatives as graphs, which can be differentiated again.

The op table's partials are run on `Recorded` numbers. These make ordinary nodes, as Values do,
but from the numbers of the recorded forward pass, and under IEEE rules.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from .arithmetic import Arithmetic
from .closure import Closure
from .ieee import ieee_value
from .node import record_of
from .op import Op
from .ops import add, multiply, power
from .scalars import Number
from .value import Value, new_node, record

# The nodes made so far, by op and operands. Making each only once is what keeps a tenth
# derivative from being thousands of times the size of the function.
Made = dict[tuple[Any, ...], "Recorded"]


def _comparison(compare: Callable[[Any, Any], bool]) -> Any:
    return lambda a, b: compare(a.number, b.number if type(b) is Recorded else b)


class Recorded(Arithmetic):
    """A number, and the node that stands for it: None if it is a constant."""

    __slots__ = ("made", "node", "number")

    def __init__(self, node: Value | None, number: float, made: Made) -> None:
        self.node, self.number, self.made = node, number, made

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)

    def __bool__(self) -> bool:
        return bool(self.number)

    def _apply(self, op: Op, operands: Sequence[Number]) -> Number:
        inputs, numbers = [], []
        for x in operands:
            inputs.append(x.node if type(x) is Recorded else None)
            numbers.append(x.number if type(x) is Recorded else op.as_operand(x))
        if inputs.count(None) == len(inputs):
            return Recorded(None, ieee_value(op, numbers), self.made)
        if op is multiply or op is power or op is add:  # leave out x * 1, x ** 1 and x + 0
            neutral = 0.0 if op is add else 1.0
            if inputs[1] is None and numbers[1] == neutral and (neutral or numbers[0]):
                return operands[0]
            if inputs[0] is None and numbers[0] == neutral and op is not power:
                return operands[1]
        key = (op, *inputs, *numbers)
        if key not in self.made:
            y = ieee_value(op, numbers)
            self.made[key] = Recorded(record(op, y, inputs, numbers), y, self.made)
        return self.made[key]


def local_derivatives(
    node: Value, wanted: Callable[[Value], bool], made: Made
) -> list[tuple[Value, Number]]:
    """Each wanted input on an open edge, with its partial: a Recorded or a plain number."""
    op, inputs, operands, result = record_of(node)
    positions = [i for i, source in enumerate(inputs) if source is not None and wanted(source)]
    if not positions:
        return []
    if type(op) is Closure:
        raise op.refusal("a higher derivative")
    if op.closed and not _slope_moves(op, inputs, operands):
        closed = op.closed_at(result, operands)
        positions = [i for i in positions if not closed[i]]
    xs = [Recorded(source, x, made) for source, x in zip(inputs, operands, strict=True)]
    try:
        partials = op.partials_at(Recorded(node, result, made), xs, positions)
    except (TypeError, AttributeError) as error:
        raise TypeError(
            f"a higher derivative runs the partials of {op.name} on graph nodes, so they must use "
            "chalkgrad's functions (exp, sin, ...) and not those of math or NumPy"
        ) from error
    return [(inputs[i], partial) for i, partial in zip(positions, partials, strict=True)]  # type: ignore[misc]


def _slope_moves(op: Op, inputs: Sequence[Value | None], operands: Sequence[float]) -> bool:
    """The slope of a**b in a is 0 at b = 0, but it changes with b, so its graph is still needed."""
    return op is power and inputs[1] is not None and operands[0] != 0


def as_value(derivative: Number) -> Value:
    """A node of its own for a finished derivative, which may so far be a constant or an input."""
    if type(derivative) is not Recorded:
        return Value(derivative)
    node, number = derivative.node, derivative.number
    if node is None:
        return Value(number)
    op, inputs, operands, _ = record_of(node)
    is_new = (op, *inputs, *operands) in derivative.made
    return node if is_new else new_node(multiply, number, node, number, None, 1.0)
