"""The op table's third page: `lgamma`, and its derivatives `digamma`, trigamma and so on.

They are made of other ops, so they need no version of their own in machine code or JavaScript.
Γ(x + 1) = x Γ(x) moves x up to where Stirling's series is exact, and a negative x is reflected.
"""

import functools
import math
from collections.abc import Callable

from ..stand_ins.reals import Number, where
from .definition import Op, Region
from .scalar_ops import log, sin

_NO_POLE = Region("x other than 0, -1, -2, ...", lambda x: x > 0 or x % 1 != 0)


class Polygamma(Op):
    """Derivative number `order` of digamma. Its slope is the next one."""

    def __init__(self, order: int) -> None:
        super().__init__(
            {0: "digamma", 1: "trigamma"}.get(order, f"polygamma{order}"),
            functools.partial(_derivative, order),
            lambda y, x: polygamma(order + 1)(x),
            domain=_NO_POLE,
        )
        self.order = order

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return polygamma, (self.order,)


@functools.cache
def polygamma(order: int) -> Polygamma:
    return Polygamma(order)


# Below, order -1 is lgamma, order 0 is digamma, and each is the derivative of the one before.

_SHIFT = 10
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B2, B4, …
# Where each passes through 0: the nearest float, and the function's value there.
_ZEROS = {-1: [(1.0, 0.0), (2.0, 0.0)], 0: [(1.4616321449683622, -9.241265521729427e-17)]}


def _derivative(order: int, x: Number) -> Number:
    result = _stirling(order, where(x < 0, 1 - x, x))
    for zero, value in _ZEROS.get(order, ()):  # where the series' terms would cancel
        taylor = functools.partial(_polynomial, _taylor_coefficients(order, zero, value), x - zero)
        result = _replaced(result, abs(x - zero) < 0.24, taylor)
    return _replaced(result, x < 0, lambda: _reflected(order, where(x < 0, x, -0.5), result))


def _replaced(usual: Number, condition: object, other: Callable[[], Number]) -> Number:
    """`where`, but a plain number does not work out what it will not use."""
    return usual if condition is False else where(condition, other(), usual)


def _stirling(order: int, x: Number) -> Number:
    z, steps = x + _SHIFT, [x + k for k in range(_SHIFT)]
    tail = _polynomial(_tail_coefficients(order), 1 / (z * z)) * (1 / z) ** (order + 2)
    if order == -1:
        main = (z - 0.5) * (log(z) - 1) + (math.log(2 * math.pi) - 1) / 2
        return where(x == math.inf, x, main + tail - sum(map(log, steps)))
    main = -log(z) if order == 0 else math.factorial(order - 1) * (1 / z) ** order
    poles = sum((1 / step) ** (order + 1) for step in steps) + (1 / z) ** (order + 1) / 2
    return (-1) ** (order + 1) * (main + tail + math.factorial(order) * poles)


@functools.cache
def _tail_coefficients(order: int) -> list[float]:
    numbered = zip(range(2, 99, 2), _BERNOULLI, strict=False)
    return [b * math.factorial(k + order - 1) / math.factorial(k) for k, b in numbered]


@functools.cache
def _taylor_coefficients(order: int, zero: float, value: float) -> list[float]:
    return [value, *(_stirling(order + k, zero) / math.factorial(k) for k in range(1, 25))]


def _reflected(order: int, x: Number, mirrored: Number) -> Number:
    """Γ(x) Γ(1 - x) = π / sin(πx), or its derivative. `mirrored` is the result at 1 - x."""
    fraction = where(x > -(2.0**53), -x, 0.0)  # larger floats are all whole, and so are poles
    for bit in reversed(range(53)):  # -x % 1, exactly
        fraction = where(fraction >= 2.0**bit, fraction - 2.0**bit, fraction)
    if order == -1:
        wave = sin(math.pi * where(fraction < 0.5, fraction, 1 - fraction))
        return math.log(math.pi) - log(wave) - mirrored
    sign = (-1) ** order
    return _stirling(order, 1 - fraction) - sign * _stirling(order, fraction) + sign * mirrored


def _polynomial(coefficients: list[float], x: Number) -> Number:
    return functools.reduce(lambda higher, lower: higher * x + lower, reversed(coefficients))


digamma = polygamma(0)
lgamma = Op("lgamma", functools.partial(_derivative, -1), lambda y, x: digamma(x), domain=_NO_POLE)
