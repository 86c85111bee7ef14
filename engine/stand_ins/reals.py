"""What counts as a number: plain real scalars, and the stand-ins that ops also run on."""

import numbers
import reprlib
from collections.abc import Sequence
from typing import Any

# A float, a Value or any other StandIn. The op table is written once for all of them.
Number = Any


class DomainError(ValueError, ArithmeticError):
    """An op was asked for a result that does not exist, or that no float can hold."""


class StandIn:
    """Something that takes a number's place and decides for itself what an op does to it.

    A Value records the op. Others work in high precision, write a formula or emit machine code.
    """

    __slots__ = ()

    def _apply(self, op: Any, operands: Sequence[Number]) -> Number:
        """Return `op` of the operands, of which `self` is one and the rest may be plain numbers."""
        raise NotImplementedError


def where(condition: object, if_true: Number, if_false: Number) -> Number:
    """An `if` that also works in formulas and machine code, where the answer is not known yet."""
    if condition is True:
        return if_true
    if condition is False:
        return if_false
    if isinstance(condition, StandIn):
        return condition._choose(if_true, if_false)  # type: ignore[attr-defined]
    return if_true if condition else if_false


def is_real(thing: object) -> bool:
    """Whether this is one real number: an int, Fraction, Decimal, NumPy scalar, 0-d array, ..."""
    if isinstance(thing, (float, int)):
        return True
    if hasattr(thing, "dtype") and hasattr(thing, "item"):
        return getattr(thing, "ndim", None) == 0 and getattr(thing.dtype, "kind", "?") in "biuf"
    if isinstance(thing, numbers.Complex):
        return isinstance(thing, numbers.Real)
    return isinstance(thing, numbers.Number)  # Decimal is a Number and nothing more


def as_float(thing: Any, role: str = "data") -> float:
    """Turn a real number into a builtin float, or say what came in its place."""
    if is_real(thing):
        try:
            return float(thing)
        except OverflowError:
            raise DomainError(f"{role} is too large for a float (about 1.8e308)") from None
    if isinstance(thing, StandIn):
        advice = "use its .data for the number alone"
    elif isinstance(thing, (str, bytes)):
        advice = "convert it with float() first, or if it names a class, number the classes from 0"
    elif hasattr(thing, "__len__"):
        advice = "a Value holds one number, so make one for each element"
    else:
        advice = "pass an int or a float"
    came = f"{type(thing).__name__} {reprlib.repr(thing)}" if thing is not None else "None"
    raise TypeError(f"{role} must be a real number, not {came}: {advice}")


def as_count(count: Any, name: str, least: int = 1) -> int:
    """A size or a number of repeats as a builtin int, or an error that names it."""
    if not hasattr(count, "__index__") or isinstance(count, bool):
        raise TypeError(f"{name} must be a whole number, not {count!r}")
    if count < least:
        raise ValueError(f"{name} must be at least {least}, but is {count}")
    return int(count)
