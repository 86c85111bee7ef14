"""exp, log and their kin on whole vectors, to within a few units in the last place.

Each shrinks its argument to a short interval, where a polynomial does the rest.
"""

import math
from collections.abc import Callable, Sequence

from chalkgrad.engine.stand_ins.reals import Number, where

from .lanes import Lanes, Mask

# A constant is split where its first parts, times a small whole number, must round to nothing.
_LN2 = (6.93147180369123816490e-01, 1.90821492927058770002e-10)
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which lands in the lowest bits
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ONE_BITS = 0x3FF << 52

# (1 + 2x) exp(x²) erfc(x) in powers of (x - 4) / (x + 4): mpmath.chebyfit on [-1, 0.75].
_SCALED_ERFC = (
    1.2329951186255526, -0.13962111684056255, 0.015379652102606133,
    0.06809705425470212, -0.10103906603558063, 0.09373283499798463,
    -0.06633036582729279, 0.03716751554242076, -0.016197733895959854,
    0.005031969952329153, -0.0007577743061693371, -0.00019925669640425623,
    0.00015062567141369432, -2.4398609353512906e-05, -1.1232086023404734e-05,
    5.706827475068264e-06, 3.0994402010831546e-07, -8.187662562915786e-07,
    5.883230632914435e-08, 1.0181247475149971e-07, -9.456271524915692e-09,
    -8.906208663934622e-09,
)  # fmt: skip


def _polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """Estrin's scheme: terms are paired off, so that few steps wait for one another."""
    terms = [x.lift(c) for c in coefficients]
    while len(terms) > 1:
        pairs = [
            high.times_plus(x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)
        ]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _reduce(x: Lanes, period: Sequence[float]) -> tuple[Lanes, Lanes]:
    """x = k * period + rest. Gives k + _ROUNDER, and the rest."""
    rounded = x.times_plus(1 / sum(period), _ROUNDER)
    for part in period:
        x = (rounded - _ROUNDER).times_plus(-part, x)
    return rounded, x


def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """exp(x) = (1 + small) * a * b. One power of two could not reach the subnormal floats."""
    x = where(x < -746.0, -746.0, x)
    rounded, rest = _reduce(where(x > 710.0, 710.0, x), _LN2)
    series = _polynomial(rest, [1 / math.factorial(n) for n in range(2, 14)])
    both = rounded.on_bits("add", 2 * 1023)  # the sum of the two exponent fields
    half = both.on_bits("lshr", 1)
    a, b = half.on_bits("shl", 52), both.on_bits("sub", half).on_bits("shl", 52)
    return series.times_plus(rest * rest, rest), a, b


def exp(x: Lanes) -> Number:
    small, a, b = _exp_parts(x)
    return small.times_plus(a, a) * b


def expm1(x: Lanes) -> Number:
    small, a, b = _exp_parts(x)
    return where(x > 40.0, exp(x), small.times_plus(a * b, a * b - 1))


def tanh(x: Lanes) -> Lanes:
    small, a, b = _exp_parts(-abs(2 * x))  # as the slope has it, so that the two share the work
    drop = small.times_plus(a * b, a * b - 1)
    return drop.instruction("fdiv", drop + 2).intrinsic("copysign", x)


def log(x: Lanes) -> Number:
    subnormal = x < 2.0**-1022
    # x = 2**k * (1 + f), with 1 + f between the square roots of 1/2 and 2.
    shifted = where(subnormal, x * 2.0**54, x).on_bits("add", _ONE_BITS - _SQRT_HALF_BITS)
    field = shifted.on_bits("lshr", 52).on_bits("or", x.lift(2.0**52)) - 2.0**52
    k = field - where(subnormal, 1023.0 + 54, 1023.0)
    f = shifted.on_bits("and", 2**52 - 1).on_bits("add", _SQRT_HALF_BITS) - 1
    s = f / (2 + f)  # log(1 + f) = 2 atanh(s)
    tail = s * s * _polynomial(s * s, [2 / n for n in range(3, 23, 2)])
    half_square = 0.5 * f * f
    result = k * _LN2[0] + (f - (half_square - (s * (half_square + tail) + k * _LN2[1])))
    return where(x > 0, where(x < math.inf, result, x), where(x == 0, -math.inf, math.nan))


def log1p(x: Lanes) -> Number:
    whole = 1 + x
    lost = (x - (whole - 1)) / whole  # in rounding 1 + x
    return log(whole) + where(lost == lost, lost, 0.0)


def erfc(x: Lanes) -> Number:
    size = where(abs(x) > 28.0, 28.0, abs(x))  # beyond which the result rounds to 0 or 2
    high = size.on_bits("and", -(1 << 27))  # few enough bits for its square to be exact
    low = (high - size) * (high + size)
    scaled = _polynomial((size - 4).instruction("fdiv", size + 4), _SCALED_ERFC)
    factor = _polynomial(low, [1, 1, 1 / 2, 1 / 6]).instruction("fdiv", 1 + 2 * size)
    tail = scaled * factor * exp(-high * high)
    return where(x < 0, 2 - tail, tail)


def _near_zero(x: Lanes, quarter_turns: int) -> Lanes:
    """sin or cos, for |x| up to pi/4."""
    square, lowest = x * x, 3 - quarter_turns
    series = _polynomial(square, [-((-1) ** n) / math.factorial(lowest + 2 * n) for n in range(8)])
    return series.times_plus(square, 1.0) if quarter_turns else series.times_plus(x * square, x)


def _anywhere(x: Lanes, name: str, quarter_turns: int) -> Lanes:
    rounded, rest = _reduce(x, _HALF_PI)
    quadrant = rounded.on_bits("add", quarter_turns)
    is_odd = quadrant.on_bits("and", 1).on_bits("shl", 62) > 0
    unsigned = where(is_odd, _near_zero(rest, 1), _near_zero(rest, 0))
    result = unsigned.on_bits("xor", quadrant.on_bits("and", 2).on_bits("shl", 62))
    far = abs(x) > 1e5  # too far out for three parts of pi
    return _unless(far, result, lambda: where(far, x.by_library(name), result))


def _unless(mask: Mask, usual: Lanes, otherwise: Callable[[], Lanes]) -> Lanes:
    """A real branch: `otherwise` is worked out only if the mask holds in some lane."""
    f = usual.f
    place = f.variable(usual.kind)
    f.do(f"store {usual}, ptr {place}")
    with f.when(mask.anywhere()):
        f.do(f"store {otherwise()}, ptr {place}")
    return usual.like(f.get(f"load {usual.kind}, ptr {place}"))


def _wave(x: Lanes, name: str, quarter_turns: int) -> Lanes:
    if x.width > 1:
        return _anywhere(x, name, quarter_turns)
    # A lone number is often one link in a chain, which waits for every instruction here.
    small = _near_zero(x, quarter_turns)
    return _unless(abs(x) > math.pi / 4, small, lambda: _anywhere(x, name, quarter_turns))


def sin(x: Lanes) -> Lanes:
    return _wave(x, "sin", 0)


def cos(x: Lanes) -> Lanes:
    return _wave(x, "cos", 1)
