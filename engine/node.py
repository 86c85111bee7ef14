"""What one node of the graph stores. The reading path: this file, `backward.py`, `value.py`."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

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

    __slots__ = (  # noqa: RUF023
        "_number",  # .data
        "_gradient",  # .grad
        "label",
        "_rule",  # the Op that made this node, or None for a leaf
        "_first",  # its input nodes, with None for a plain number or for no second input
        "_second",
        "_a",  # the numbers that went in and came out. They are kept because .data can be
        "_b",  # changed, and the backward pass must differentiate what was really computed.
        "_y",
        "_mark",  # of the last sort that came by
        "__dict__",
        "__weakref__",
    )
    # An op on a list has no _first or _second: its numbers are in _a and a tuple of inputs in _b.

    _number: float
    _gradient: float
    label: Label
    _rule: Any
    _first: Any
    _second: Any
    _a: Any
    _b: Any
    _y: float
    _mark: object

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


class Record(NamedTuple, Generic[N]):
    """How a node was made, in the same shape for every kind of op."""

    op: Any  # an Op, a Closure, or None for a leaf
    inputs: Sequence[N | None]  # None marks a plain number
    operands: Sequence[float]  # the inputs' numbers in the forward pass
    result: float


def record_of(node: N) -> Record[N]:
    op = node._rule
    if op is None:
        return Record(None, (), (), node._number)
    if type(node._b) is tuple:
        return Record(op, node._b, node._a, node._y)
    if node._b is None:
        return Record(op, (node._first,), (node._a,), node._y)
    return Record(op, (node._first, node._second), (float(node._a), float(node._b)), node._y)


def inputs_of(node: N) -> Sequence[N | None]:
    """The inputs alone, for a quick walk over a graph. Any entry may be None."""
    return node._b if type(node._b) is tuple else (node._first, node._second)


def has_gradient(node: Node) -> bool:
    """Whether a backward pass, or the user, has ever set this node's gradient."""
    return node._gradient is not NO_PASS_YET
