"""Arithmetic that answers with inf or NaN where Python raises. Slopes are computed this way.

Plain floats are tried first, so this slower route is taken only at points like sqrt'(0).
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from .reals import Number, StandIn

FLOAT_TROUBLE = (ArithmeticError, ValueError)

# Where NumPy has another name for an op.
NUMPY_NAMES = {"/": "divide", "**": "power"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}


def _by_numpy(ufunc: str, *operands: float) -> "Ieee":
    import numpy  # here, so that importing the engine needs the standard library alone

    with numpy.errstate(all="ignore"):
        return Ieee(getattr(numpy, ufunc)(*map(float, operands)))


def _operators(ufunc: str) -> tuple[Any, Any]:
    return (lambda a, b: _by_numpy(ufunc, a, b)), (lambda b, a: _by_numpy(ufunc, a, b))


class Ieee(float, StandIn):
    """A float for which 1/0 is inf and log(-1) is NaN."""

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __pow__, __rpow__ = _operators("power")

    def __neg__(self) -> "Ieee":
        return Ieee(-float(self))

    def __abs__(self) -> "Ieee":
        return Ieee(abs(float(self)))

    def _apply(self, op: Any, operands: Sequence[Number]) -> "Ieee":
        return Ieee(ieee_value(op, [float(x) for x in operands]))


def ieee_value(op: Any, operands: Sequence[float]) -> float:
    """An op's result on floats, with inf or NaN in place of a DomainError."""
    try:
        return float(op.on_floats(operands))
    except FLOAT_TROUBLE:
        if op.primitive:
            return float(_by_numpy(NUMPY_NAMES.get(op.name, op.name), *operands))
        return ieee_call(lambda *xs: op.value_at(xs), operands)


def ieee_call(function: Callable[..., Number], arguments: Sequence[float]) -> float:
    """Call a formula again that raised, or went complex, on plain floats."""
    try:
        return float(function(*map(Ieee, arguments)))
    except ZeroDivisionError:
        return _pole(function, arguments)
    except FLOAT_TROUBLE:
        return math.nan


def _pole(function: Callable[..., Number], arguments: Sequence[float]) -> float:
    """A formula written with `math` divided by zero: the floats next door give the sign."""
    for side in (math.inf, -math.inf):
        with contextlib.suppress(*FLOAT_TROUBLE):
            nearby = function(*(Ieee(math.nextafter(x, side)) for x in arguments))
            if abs(nearby) > 1e6:  # anything milder was 0/0, which has no answer
                return math.copysign(math.inf, nearby)
    return math.nan
