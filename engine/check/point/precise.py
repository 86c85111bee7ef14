"""Numbers of any precision, on which the op table's own formulas run."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import mpmath

from chalkgrad.engine.ops.arithmetic import Concrete
from chalkgrad.engine.ops.catalogue import OPS
from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.stand_ins.ieee import FLOAT_TROUBLE, ieee_value

from ..python_operators import OPERATORS

# mpmath's exponents have no bound, so that exp(exp(1e300)) would never finish. Ours end here.
_LARGEST_EXPONENT = 30_000


@functools.cache
def _context(bits: int) -> Any:
    context = mpmath.MPContext()  # our own, so that the user's mpmath.mp stays as it is
    context.prec = bits
    context.log2 = lambda x: context.log(x, 2)
    context.erf = functools.partial(_erf, context, context.erf)
    return context


def _erf(context: Any, series: Any, x: Any) -> Any:
    """mpmath's series is slow in the tails, where most bits are ones and erfc gives the rest."""
    if not 6 < abs(x) < 1e3:
        return series(x)
    with context.workprec(max(64, context.prec - int(1.44 * x * x))):
        tail = context.erfc(abs(x))
    return context.sign(x) * (1 - tail)


class Precision:
    """Makes numbers with at least this many bits.

    >>> x = Precision(128)(1.0)
    >>> ((x + 1e30) - 1e30).rounded()
    1.0
    """

    def __init__(self, bits: int) -> None:
        self.context = _context(-(-bits // 64) * 64)

    def __call__(self, number: Any) -> "Precise":
        if type(number) is Precise:
            return number
        return Precise(self.context.mpf(number.item() if hasattr(number, "item") else number), self)

    def apply(self, op: Op, operands: Sequence[object]) -> "Precise":
        """The op's result, with NaN outside its domain. Raises if the op runs on floats alone."""
        xs = list(map(self, operands))
        if not op.primitive:
            return self(op.value_at(xs))
        context = self.context
        # A primitive that Python has no syntax for goes by its name in mpmath.
        syntax = OPERATORS.get(op.name)
        function = syntax.function if syntax else getattr(context, op.name)
        try:
            y = function(*[x.number for x in xs])
        except FLOAT_TROUBLE:
            return self(ieee_value(op, [float(x.number) for x in xs]))
        if type(y) is not context.mpf:  # complex
            y = context.nan
        elif abs(y._mpf_[2]) > _LARGEST_EXPONENT:
            least = context.ldexp(1, -_LARGEST_EXPONENT)  # not 0, where sqrt would have no slope
            y = context.sign(y) * (context.inf if abs(y) > 1 else least)
        return Precise(y, self)


class Precise(Concrete):
    """An mpmath number. It refuses `float()`, so that `math.exp` cannot quietly round it."""

    __slots__ = ("precision",)

    def __init__(self, number: Any, precision: Precision) -> None:
        self.number = number
        self.precision = precision

    def _apply(self, op: Op, operands: Sequence[object]) -> "Precise":
        return self.precision.apply(op, operands)

    def __getattr__(self, name: str) -> Callable[..., "Precise"]:
        """A Value's methods, which are also what NumPy's functions call on an object."""
        op = OPS.get({"fabs": "abs"}.get(name, name.replace("arc", "a")))
        if op is None:
            raise AttributeError(name)
        return functools.partial(op, self)

    def rounded(self) -> float:
        return float(self.number)
