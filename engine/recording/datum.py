"""What takes the place of a plain number while a program is recorded.

On the eager engine an input is a float or an int, and code may ask, as in
`v if isinstance(v, Value) else Value(v)`. So a Datum is no Value, and it gives the answers of the
number that it stands for: to `isinstance`, `hasattr` and `match`, and as `x.__class__`. It is
a node only to chalkgrad's ops. What it cannot do without showing its number, it refuses.
"""

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

from .. import ops
from ..node import Node
from ..ops.definition import Op
from ..stand_ins.reals import Number, is_real
from ..value import Value
from .refusal import (
    AS_A_FLOAT,
    BRANCHES,
    INDEXES,
    REMAINDER,
    Cause,
    NotPureError,
    RecordingError,
    place_of_call,
)

_set_class = vars(object)["__class__"].__set__
_WIDE = {"float", "int", "float64", "int64"}  # whose arithmetic is that of machine code
_NARROW = Cause(
    "the code does arithmetic on inputs of fewer than 64 bits",
    "for native speed convert them before the call, with .astype(float)",
)


@dataclass
class Notes:
    """What happened during one dry run."""

    refusals: list[RecordingError] = field(default_factory=list)  # in case NumPy swallows one
    data: list[Node] = field(default_factory=list)
    kinds: set[type] = field(default_factory=set)  # of the numbers that the data stand for
    kinds_in_arrays: set[type] = field(default_factory=set)
    leaves: list[Value] = field(default_factory=list)  # the Values that it made
    arguments: set[int] = field(default_factory=set)  # ids of Values that stand for any others
    lookups: dict[tuple[int, int], Value] = field(default_factory=dict)  # one for each index
    has_mixed_table: bool = False

    def refuse(self, cause: Cause) -> NoReturn:
        kind = NotPureError if cause.is_side_effect else RecordingError
        error = kind(cause.words, place_of_call(sys._getframe()), cause.advice)
        self.refusals.append(error)
        raise error

    def finish(self) -> None:
        """What is left is an ordinary graph."""
        for datum in self.data:
            _set_class(datum, Value)


notes: ContextVar[Notes] = ContextVar("notes")  # set only inside a dry run


def as_datum(node: Node, kind: type) -> "Datum":
    _set_class(node, _class_for(kind))
    noted = notes.get()
    noted.data.append(node)
    noted.kinds.add(kind)
    return node  # type: ignore[return-value]


def datum_for(number: Number) -> "Datum":
    return as_datum(Value(number), type(number))


def _refusal(cause: Cause) -> Callable[..., NoReturn]:
    return lambda *_: notes.get().refuse(cause)


def _operators(op: Op, operate: Callable[..., Any]) -> tuple[Any, Any]:
    def method(*operands: Any) -> Any:
        if not all(map(is_real, operands)):
            return NotImplemented  # as a float does, so that a Value or an array takes over
        node = Value._apply(next(x for x in operands if isinstance(x, Datum)), op, operands)
        kind = type(operate(*map(_sample, operands)))
        return as_datum(node, kind) if kind.__name__ in _WIDE else notes.get().refuse(_NARROW)

    return method, lambda self, other: method(other, self)


def _sample(number: Any) -> Any:
    """A number of the same type, to see what type an operator gives."""
    return number.__class__(1) if issubclass(type(number), Datum) else number


def _missing(self: "Datum") -> NoReturn:
    raise AttributeError


class Datum(Node):
    __slots__ = ()

    __add__, __radd__ = _operators(ops.add, operator.add)
    __sub__, __rsub__ = _operators(ops.subtract, operator.sub)
    __mul__, __rmul__ = _operators(ops.multiply, operator.mul)
    __truediv__, __rtruediv__ = _operators(ops.divide, operator.truediv)
    __pow__, __rpow__ = _operators(ops.power, operator.pow)
    __neg__, _ = _operators(ops.negative, operator.neg)
    __abs__, _ = _operators(ops.absolute, operator.abs)

    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __bool__ = _refusal(BRANCHES)
    __repr__ = __format__ = _refusal(BRANCHES)
    __hash__ = __index__ = __int__ = __round__ = __floor__ = __ceil__ = _refusal(INDEXES)
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __divmod__ = _refusal(REMAINDER)
    __float__ = _refusal(AS_A_FLOAT)
    data = grad = label = property(_missing)

    def __pos__(self, *_: object) -> "Datum":
        return self

    conjugate = __copy__ = __deepcopy__ = __pos__

    def _apply(self, op: Op, operands: Sequence[Number]) -> Number:
        node = Value._apply(self, op, operands)
        return as_datum(node, float) if all(map(is_real, operands)) else node

    def __getattr__(self, name: str) -> Any:
        kind: Any = self.__class__
        if name.startswith("__array"):  # NumPy asks, as it puts something in an array
            notes.get().kinds_in_arrays.add(kind)
        elif name in ("dtype", "ndim", "shape"):
            return getattr(kind(1), name)
        elif name == "item" and hasattr(kind, name):
            return lambda: as_datum(self * 1.0, type(kind(1).item()))
        elif hasattr(kind, name):
            notes.get().refuse(AS_A_FLOAT)
        elif {"hasattr", "getattr"}.isdisjoint(sys._getframe(1).f_code.co_names):
            # NumPy's tanh of an array of objects calls each one's method, and a Value's serves.
            method = getattr(Value, name, None)
            if callable(method) and not name.startswith("_"):
                return lambda *others: as_datum(method(self, *others), float)
        raise AttributeError(f"{kind.__name__!r} object has no attribute {name!r}")


@functools.cache
def _class_for(kind: type) -> type:
    return type(kind.__name__, (Datum,), {"__slots__": (), "__class__": property(lambda _: kind)})
