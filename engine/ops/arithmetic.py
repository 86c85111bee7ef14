"""A base for stand-ins: it sends Python's operators to the op table."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

from .. import ops
from ..stand_ins.reals import Number, StandIn
from .definition import Op


def _operators(op: Op) -> tuple[Any, Any]:
    return (lambda a, b: a._apply(op, (a, b))), (lambda b, a: b._apply(op, (a, b)))


class Arithmetic(StandIn):
    """Define `_apply` and the comparisons, and every formula in the table runs on your class.

    A comparison gives a bool, or a StandIn with `&`, `|` and `_choose(if_true, if_false)`.
    """

    __slots__ = ()

    __add__, __radd__ = _operators(ops.add)
    __sub__, __rsub__ = _operators(ops.subtract)
    __mul__, __rmul__ = _operators(ops.multiply)
    __truediv__, __rtruediv__ = _operators(ops.divide)
    __pow__, __rpow__ = _operators(ops.power)

    def __neg__(self) -> Any:
        return self._apply(ops.negative, (self,))

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self._apply(ops.absolute, (self,))

    def __float__(self) -> NoReturn:
        raise TypeError("this formula needs a plain float: write it with chalkgrad's functions")


def _comparison(compare: Callable[[Any, Any], bool]) -> Any:
    return lambda a, b: compare(a.number, b.number if isinstance(b, Concrete) else b)


class Concrete(Arithmetic):
    """A stand-in whose number is known, so that a formula may branch on it."""

    __slots__ = ("number",)
    number: Number

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)

    def __bool__(self) -> bool:
        return bool(self.number)
