"""Value's operators and methods, made from the op table, with the guards that they need.

Each does what `Value.__mul__` does. Anything unusual, and every error, is left to `_apply`.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

from ..node import Node
from ..stand_ins.ieee import FLOAT_TROUBLE, NUMPY_NAMES
from ..stand_ins.reals import is_real
from . import scalar_ops as ops
from .catalogue import NAMED
from .definition import Op

Method = Callable[..., Any]


class TableMethods(Node):
    """What `add_table_methods` will add, for the type checker."""

    __slots__ = ()

    if TYPE_CHECKING:

        def _plus_number(self, other: object) -> Self: ...
        def __neg__(self) -> Self: ...

        _times_number = __radd__ = __rmul__ = __sub__ = __rsub__ = _plus_number
        __truediv__ = __rtruediv__ = __pow__ = __rpow__ = _plus_number
        __abs__ = __neg__

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, thing: Any) -> None: ...


def split(op: Op, operands: Sequence[Any]) -> tuple[tuple[Any, ...], list[float]]:
    """The operands' nodes, with None for a plain number, and their numbers."""
    inputs = tuple([x if isinstance(x, Node) else None for x in operands])
    return inputs, [x._number if isinstance(x, Node) else op.as_operand(x) for x in operands]


def add_table_methods(cls: Any, new_node: Method, node_from: Method) -> None:
    def apply(self: Node, op: Op, operands: Sequence[Any]) -> Any:
        if op.arity == 1:
            try:
                if type(y := op.forward(self._number)) is float:
                    return new_node(op, y, self, self._number, None, None)
            except FLOAT_TROUBLE:
                pass
        inputs, numbers = split(op, operands)
        return node_from(op, op.evaluate(numbers, inputs), inputs, numbers)

    cls._apply = apply
    cls._plus_number, cls.__radd__ = _operators(ops.add, cls, new_node)
    cls._times_number, cls.__rmul__ = _operators(ops.multiply, cls, new_node)
    cls.__sub__, cls.__rsub__ = _operators(ops.subtract, cls, new_node)
    cls.__truediv__, cls.__rtruediv__ = _operators(ops.divide, cls, new_node)
    cls.__pow__, cls.__rpow__ = _operators(ops.power, cls, new_node)
    cls.__neg__ = _method(ops.negative, new_node)
    cls.__abs__ = cls.fabs = _method(ops.absolute, new_node)
    for name, op in NAMED.items():
        setattr(cls, name, _method(op, new_node))
        # NumPy works on an array of Values by calling the method that has its function's name.
        setattr(cls, NUMPY_NAMES.get(name, name), getattr(cls, name))


def _operators(op: Op, cls: type[Node], new_node: Method) -> tuple[Method, Method]:
    """The methods for `value op other` and `other op value`."""
    forward = op.forward

    def method(self: Node, other: Any) -> Any:
        a = self._number
        try:
            if type(other) is float or type(other) is int:
                return new_node(op, forward(a, other), self, a, None, other)
            if type(other) is cls:
                return new_node(op, forward(a, other._number), self, a, other, other._number)
        except FLOAT_TROUBLE:
            pass
        return _unusual(op, self, other)

    def reflected(self: Node, other: Any) -> Any:
        try:
            if type(other) is float or type(other) is int:
                return new_node(op, forward(other, self._number), None, other, self, self._number)
        except FLOAT_TROUBLE:
            pass
        return _unusual(op, other, self)

    return method, reflected


def _unusual(op: Op, left: Any, right: Any) -> Any:
    """An operator's slow route: other kinds of number, and every error."""
    if all(isinstance(x, Node) or is_real(x) for x in (left, right)):
        return (left if isinstance(left, Node) else right)._apply(op, (left, right))
    return NotImplemented  # which lets an array take over, element by element


def _method(op: Op, new_node: Method) -> Method:
    forward = op.forward

    def of_one_input(self: Node) -> Any:
        try:
            return new_node(op, forward(self._number), self, self._number, None, None)
        except FLOAT_TROUBLE:
            pass
        return self._apply(op, (self,))

    def of_more_inputs(self: Node, *others: Any, **named: Any) -> Any:
        return op(self, *others, **named)

    method: Method = of_one_input if op.arity == 1 else of_more_inputs
    method.__name__, method.__qualname__ = op.name, f"Value.{op.name}"
    method.__module__ = new_node.__module__  # where pickle will look for it
    slope = op.textbook[0]
    method.__doc__ = (
        f"The node for {op.name} of this Value.\n\nIts formula and slope are a row of the op "
        f"table: {slope.__module__}, line {slope.__code__.co_firstlineno}."
    )
    return method
