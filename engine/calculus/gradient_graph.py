"""Local derivatives as graphs, which can be differentiated again.

The op table's partials are run on `Recorded` numbers. These make ordinary nodes, as Values do,
but from the numbers of the recorded forward pass, and under IEEE rules.
"""

from collections.abc import Container, Sequence
from typing import Any

from ..graph.view import record_of
from ..ops.arithmetic import Concrete
from ..ops.definition import Op
from ..ops.scalar_ops import add, multiply, power
from ..stand_ins.ieee import ieee_value
from ..stand_ins.reals import Number
from ..value import Value, node_from
from .second_partials import partials_on

# The nodes made so far, by op and operands. Making each only once is what keeps a tenth
# derivative from being thousands of times the size of the function.
Made = dict[tuple[Any, ...], "Recorded"]


class Recorded(Concrete):
    """A number, and the node that stands for it: None if it is a constant."""

    __slots__ = ("made", "node")

    def __init__(self, node: Value | None, number: float, made: Made) -> None:
        self.node, self.number, self.made = node, number, made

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
            self.made[key] = Recorded(node_from(op, y, inputs, numbers), y, self.made)
        return self.made[key]


def local_graphs(node: Value, wanted: Container[Value], made: Made) -> dict[int, Number]:
    """By position, the partial for each wanted input on an open edge, as a graph."""
    return partials_on(lambda source, number: Recorded(source, number, made), node, wanted)


def as_value(derivative: Number) -> Value:
    """A node of its own for a finished derivative, which may so far be a constant or an input."""
    if type(derivative) is not Recorded:
        return Value(derivative)
    node, number = derivative.node, derivative.number
    if node is None:
        return Value(number)
    op, inputs, operands, _ = record_of(node)
    is_new = (op, *inputs, *operands) in derivative.made
    return node if is_new else node_from(multiply, number, (node, None), (number, 1.0))
