"""What one node of the graph stores. The reading path: `value.py`, this file, `backward.py`."""

from operator import attrgetter
from typing import Any, TypeVar, cast

from .stand_ins.reals import StandIn, as_float
from .symbol import Label

# Two zeros that are told apart from any computed 0.0 by identity (`is`).
NO_PASS_YET = float("0")  # the gradient of a node that no backward pass has seen
UNREACHED = float("0")  # the gradient of a node that no open path has reached in this pass


class Node(StandIn):
    """A number, its gradient, and a record of the op that made it.

    A node is a single object with no tuple, set or closure inside: Python's garbage collector
    visits every container, and on a large graph that costs more than the arithmetic.
    """

    _number: float  # .data
    _gradient: float  # .grad
    label: Label
    _rule: Any  # the Op that made this node, or None for a leaf
    _left: Any  # the node of its first input, or None if that was a plain number
    _right: Any  # likewise its second input, if it has one
    _list: Any  # (input nodes, their numbers) for an op on a whole list, and otherwise None

    # The numbers that went in and came out. They are kept because .data can be changed later,
    # and the backward pass must differentiate what was really computed.
    _left_data: Any
    _right_data: Any
    _result: float

    __slots__ = (
        *("_number", "_gradient", "label", "_rule", "_left", "_right", "_list"),
        *("_left_data", "_right_data", "_result", "__dict__", "__weakref__"),
    )

    def _set_data(self, number: float) -> None:
        self._number = number if type(number) is float else as_float(number, "data")

    def _set_grad(self, number: float) -> None:
        if type(number) is int and number == 0:  # `p.grad = 0` is in every training loop
            self._gradient = 0.0
        else:
            self._gradient = number if type(number) is float else as_float(number, "grad")

    # Writing checks that it is a real number. Reading needs no call of a Python function.
    data = cast(float, property(attrgetter("_number"), _set_data, doc="The number that it holds."))
    grad = cast(float, property(attrgetter("_gradient"), _set_grad, doc="∂root/∂this node."))


N = TypeVar("N", bound=Node)
