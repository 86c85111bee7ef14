"""`Value`: a number that records what is done to it.

`a * b` looks up the op for `*`, computes the result and makes a node that points at `a` and `b`.
All operators do the same, so one function, `_operators`, writes their methods. The class is last.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from . import ops
from .backward import backward
from .compat.closure import Closure, attach
from .compat.micrograd_protocol import MicrogradProtocol
from .graph.copying import Copyable
from .node import NO_PASS_YET
from .ops.catalogue import METHODS
from .ops.definition import Op
from .stand_ins.ieee import FLOAT_TROUBLE
from .stand_ins.reals import as_float, is_real
from .symbol import Label

_blank = object.__new__


def new_node(op: Op, y: float, first: Any, a: Any, second: Any = None, b: Any = None) -> "Value":
    """The node for `y`, which `op` made from the numbers `a` and `b` of `first` and `second`."""
    node = _blank(Value)
    node._number = node._y = y
    node._gradient = NO_PASS_YET
    node.label = ""
    node._mark = None
    node._rule = op
    node._first = first
    node._second = second
    node._a = a
    node._b = b
    return node


def record(op: Op, y: float, inputs: Sequence[Any], numbers: Sequence[float]) -> "Value":
    """The same for any number of inputs: the reverse of `record_of`."""
    if op.arity == 1:
        return new_node(op, y, inputs[0], numbers[0])
    if op.arity == 2:
        return new_node(op, y, inputs[0], numbers[0], inputs[1], numbers[1])
    return new_node(op, y, None, numbers, None, tuple(inputs))


def split(op: Op, operands: Sequence[Any]) -> tuple[tuple["Value | None", ...], list[float]]:
    """The operands' nodes, with None for a plain number, and their numbers."""
    inputs = tuple([x if isinstance(x, Value) else None for x in operands])
    return inputs, [x._number if isinstance(x, Value) else op.as_operand(x) for x in operands]


def _operators(op: Op) -> tuple[Callable[["Value", Any], "Value"], ...]:
    """The methods for `value op other` and `other op value`."""
    forward = op.forward

    def method(self: "Value", other: Any) -> "Value":
        if type(other) is Value:
            second, b = other, other._number
        elif type(other) is float or type(other) is int:
            second, b = None, other
        else:
            return _unusual(op, self, other)
        node = _blank(Value)  # new_node, spelt out: this is the busiest line of any program
        try:
            node._number = node._y = forward(self._number, b)
        except FLOAT_TROUBLE:
            return _unusual(op, self, other)
        node._gradient, node.label, node._mark = NO_PASS_YET, "", None
        node._rule, node._first, node._second = op, self, second
        node._a, node._b = self._number, b
        return node

    def reflected(self: "Value", other: Any) -> "Value":
        try:
            if type(other) is float or type(other) is int:
                return new_node(op, forward(other, self._number), None, other, self, self._number)
        except FLOAT_TROUBLE:
            pass
        return _unusual(op, other, self)

    return method, reflected


def _unusual(op: Op, left: Any, right: Any) -> "Value":
    """An operator's slow route: other kinds of number, and every error."""
    if all(isinstance(x, Value) or is_real(x) for x in (left, right)):
        return (left if isinstance(left, Value) else right)._apply(op, (left, right))
    # This lets an array take over, element by element.
    return NotImplemented  # type: ignore[no-any-return]


def _method(op: Op) -> Callable[..., "Value"]:
    forward = op.forward

    def method(self: "Value") -> "Value":
        try:
            return new_node(op, forward(self._number), self, self._number)
        except FLOAT_TROUBLE:
            pass
        return self._apply(op, (self,))

    def with_settings(self: "Value", *settings: Any, **named: Any) -> Any:
        return op(self, *settings, **named)

    chosen: Callable[..., Value] = method if op.arity == 1 else with_settings
    chosen.__name__, chosen.__qualname__ = op.name, f"Value.{op.name}"
    chosen.__doc__ = f"The node for {op.name} of this Value."
    return chosen


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[["Value", Any], bool]:
    def method(self: "Value", other: Any) -> Any:
        if isinstance(other, Value):
            return compare(self.data, other.data)
        return bool(compare(self.data, other)) if is_real(other) else NotImplemented

    return method


class Value(MicrogradProtocol, Copyable):
    """A number in a computation graph.

    >>> a, b = Value(2, label="a"), Value(3)
    >>> c = a * b + a
    >>> c.backward()
    >>> a
    Value(label='a', data=2.0, grad=4.0)
    """

    __slots__ = ()

    def __init__(
        self, data: Any, _children: Iterable["Value"] = (), _op: str = "", label: Label = ""
    ) -> None:
        self._number = self._y = data if type(data) is float else as_float(data)
        self._gradient = NO_PASS_YET
        self.label = label
        self._rule = self._first = self._second = self._a = self._b = self._mark = None
        if _children or _op:
            attach(self, _children, Closure(_op))

    backward = backward

    def detach(self) -> "Value":
        """A new leaf with the same number, through which no gradient flows back."""
        leaf = Value(self.data)
        leaf._detached = True  # tells the derivative checker that this was deliberate
        return leaf

    def _apply(self, op: Op, operands: Sequence[Any]) -> "Value":
        if op.arity == 1:
            x = self._number
            try:
                if type(y := op.forward(x)) is float:
                    return new_node(op, y, self, x)
            except FLOAT_TROUBLE:
                pass
        inputs, numbers = split(op, operands)
        return record(op, op.evaluate(numbers, inputs), inputs, numbers)

    __add__, __radd__ = _operators(ops.add)
    __sub__, __rsub__ = _operators(ops.subtract)
    __mul__, __rmul__ = _operators(ops.multiply)
    __truediv__, __rtruediv__ = _operators(ops.divide)
    __pow__, __rpow__ = _operators(ops.power)
    __neg__ = _method(ops.negative)
    __abs__ = _method(ops.absolute)
    arctan = _method(ops.atan)  # the name that NumPy calls

    def __pos__(self) -> "Value":
        return self

    conjugate = __pos__  # NumPy's var and std ask for it

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        # Two Values are the same node or they are not, so that sets and dicts of nodes work.
        if isinstance(other, Value):
            return self is other
        return bool(self.data == other) if is_real(other) else NotImplemented

    def __bool__(self) -> bool:
        return bool(self.data)

    def __float__(self) -> NoReturn:
        raise TypeError(
            "a Value does not turn into a float, because its gradient would be lost: write "
            "v.exp() in place of math.exp(v), and so on, or v.data for the number alone"
        )

    def __xor__(self, other: object) -> NoReturn:
        raise TypeError("^ is not a power in Python: write x**2 for x squared")

    __rxor__ = __xor__

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = f"label={str(self.label)!r}, " if self.label else ""
        return f"Value({label}data={self.data!r}, grad={self.grad!r})"

    if TYPE_CHECKING:  # the methods from the table, and attributes that users add

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, thing: Any) -> None: ...


for _name, _table_op in METHODS.items():
    setattr(Value, _name, _method(_table_op))
