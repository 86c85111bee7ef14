"""The stand-in that turns the op table's formulas into machine code."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar

from chalkgrad.engine import ops
from chalkgrad.engine.ops.definition import Op

from . import elementary
from .lanes import Lanes, Operand

# These never raise in the eager engine. They overflow to inf there as they do here.
_HARMLESS: dict[Op, Callable[..., Lanes]] = {
    ops.add: lambda a, b: a.instruction("fadd", b),
    ops.subtract: lambda a, b: a.instruction("fsub", b),
    ops.multiply: lambda a, b: a.instruction("fmul", b),
    ops.negative: lambda x: x.instruction("fneg"),
    ops.absolute: lambda x: x.intrinsic("fabs"),
    ops.tanh: elementary.tanh,
    ops.erfc: elementary.erfc,
}
_FALLIBLE: dict[Op, Callable[..., Lanes]] = {
    ops.divide: lambda a, b: a.instruction("fdiv", b),
    ops.sqrt: lambda x: x.intrinsic("sqrt"),
    ops.exp: elementary.exp,
    ops.expm1: elementary.expm1,
    ops.log: elementary.log,
    ops.log1p: elementary.log1p,
    ops.sin: elementary.sin,
    ops.cos: elementary.cos,
}
# Any other primitive is called in the C library, if it is one that `math` takes from there.
_C_LIBRARY = {
    getattr(math, name): name
    for name in "acos acosh asin asinh atan atan2 atanh cbrt cosh erf exp2 hypot lgamma log10 log2 sinh tan".split()  # noqa: E501, SIM905
}

_suspects: ContextVar[list["Vector"] | None] = ContextVar("suspects", default=None)


@contextlib.contextmanager
def collecting(suspects: list["Vector"]) -> Iterator[None]:
    """Note each result that, were it not finite, could have made the eager engine raise.

    Later ops may hide it, as 1 / (1 + inf) does, so looking at the output is not enough.
    """
    token = _suspects.set(suspects)
    try:
        yield
    finally:
        _suspects.reset(token)


class Vector(Lanes):
    __slots__ = ()

    def _apply(self, op: Op, operands: Sequence[Operand]) -> "Vector":
        xs = [self.lift(x) for x in operands]
        if op in _HARMLESS:
            return self.lift(_HARMLESS[op](*xs))
        if op is ops.power:
            suspects = [*xs, _power(xs[0], operands[1])]  # pow(NaN, 0) hides a NaN too
        elif op in _FALLIBLE:
            with collecting([]):  # what happens inside a primitive is no concern of the engine's
                suspects = [self.lift(_FALLIBLE[op](*xs))]
        elif op.forward in _C_LIBRARY:
            suspects = [xs[0].by_library(_C_LIBRARY[op.forward], *xs[1:])]
        else:
            return self.lift(op.value_at(xs))
        if (found := _suspects.get()) is not None:
            found += [x for x in suspects if not x.is_constant]
        return suspects[-1]


def _power(base: Vector, exponent: Operand) -> Vector:
    if isinstance(exponent, (int, float)) and abs(exponent) in (0, 0.5, 1, 1.5, 2, 3, 4):
        result = base.intrinsic("sqrt") if exponent % 1 else base.lift(1.0)
        for _ in range(int(abs(exponent))):
            result = result * base
        return result if exponent >= 0 else base.lift(1.0).instruction("fdiv", result)
    return base.by_library("pow", exponent)
