"""`Value`: a number that records what is done to it. Start reading here."""

from collections.abc import Iterable, Sequence
from typing import Any

from .backward import backward
from .compat.closure import attach_by_hand
from .compat.copying import Copyable
from .compat.micrograd_protocol import MicrogradProtocol
from .compat.python_protocol import PythonProtocol
from .node import NO_PASS_YET
from .ops import add, multiply
from .ops.definition import Op
from .ops.value_methods import TableMethods, add_table_methods
from .stand_ins.reals import as_float
from .symbol import Label


class Value(TableMethods, PythonProtocol, MicrogradProtocol, Copyable):
    """A number in a computation graph. Its base classes add the rest of what a number can do.

    >>> a, b = Value(2, label="a"), Value(3)
    >>> c = a * b + a
    >>> c.backward()
    >>> a
    Value(label='a', data=2.0, grad=4.0)
    """

    __slots__ = ()  # they are in node.py

    def __init__(
        self,
        data: object,
        _children: Iterable["Value"] = (),
        _op: str | Iterable[float] = "",
        label: Label = "",
    ) -> None:
        """A leaf: a node that no op made, such as a weight or an input."""
        self._number = self._result = data if type(data) is float else as_float(data)
        self._gradient = NO_PASS_YET
        self.label = label
        self._rule = self._left = self._right = self._list = None
        self._left_data = self._right_data = None
        if _children or _op:
            attach_by_hand(self, _children, _op)

    def __add__(self, other: object) -> "Value":
        if type(other) is Value:
            a, b = self._number, other._number
            return new_node(add, a + b, self, a, other, b)
        return self._plus_number(other)  # the same, with None for the other node

    def __mul__(self, other: object) -> "Value":
        if type(other) is Value:
            a, b = self._number, other._number
            return new_node(multiply, a * b, self, a, other, b)
        return self._times_number(other)

    # The other operators, and methods such as .tanh(), do the same with their rows of the op table.

    backward = backward  # the chain rule: see backward.py

    def detach(self) -> "Value":
        """A new leaf with the same number, through which no gradient flows back."""
        leaf = Value(self.data)
        leaf._detached = True  # tells the derivative checker that this was deliberate
        return leaf

    @classmethod
    def array(cls, numbers: object, label: Label = "") -> Any:
        """A NumPy array of new leaves, for `@`, `.T` and the rest of NumPy's arithmetic.

        >>> Value.array([[1, 2], [3, 4]], label="W")[1, 0]
        Value(label='W[1, 0]', data=3.0, grad=0.0)
        """
        from .ops.value_array import array_of_leaves  # here, as it loads NumPy

        return array_of_leaves(cls, numbers, label)


Input = Value | None  # None stands for a plain number, which has no node
allocate = object.__new__  # makes a Value with empty slots, without calling __init__


def new_node(
    op: Op,
    result: float,
    left: Input,
    left_data: float | None,
    right: Input,
    right_data: float | None,
) -> Value:
    """The node for the result that `op` made from the numbers of `left` and `right`."""
    node = allocate(Value)
    node._number = node._result = result
    node._gradient = NO_PASS_YET
    node.label = ""
    node._rule = op
    node._left = left
    node._right = right
    node._list = None
    node._left_data = left_data
    node._right_data = right_data
    return node


def node_from(op: Op, result: float, inputs: Sequence[Input], numbers: Sequence[float]) -> Value:
    """The same for any number of inputs."""
    if op.arity == 1:
        return new_node(op, result, inputs[0], numbers[0], None, None)
    if op.arity == 2:
        return new_node(op, result, inputs[0], numbers[0], inputs[1], numbers[1])
    node = new_node(op, result, None, None, None, None)
    node._list = tuple(inputs), numbers
    return node


add_table_methods(Value, new_node, node_from)
