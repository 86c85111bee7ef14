"""What one node of the graph stores. The reading path: `value.py`, this file, `backward.py`."""

from typing import Any, TypeVar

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

    @property
    def data(self) -> float:
        """The number that this node holds."""
        return self._number

    @data.setter
    def data(self, number: float) -> None:
        self._number = number if type(number) is float else as_float(number, "data")

    @property
    def grad(self) -> float:
        """After `root.backward()`, how fast the root changes as this node does."""
        return self._gradient

    @grad.setter
    def grad(self, number: float) -> None:
        self._gradient = number if type(number) is float else as_float(number, "grad")


N = TypeVar("N", bound=Node)
