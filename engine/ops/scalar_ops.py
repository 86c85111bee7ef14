"""The op table: each op's value and slopes, for every kind of number.

A row reads: name, forward formula, then one partial for each input, as a textbook has it. In a
partial, `y` is the output. Where floats would lose digits in that form, `stable=` gives an equal
one to compute with.

Every public row is also a function of `chalkgrad.engine`, and a method of Value. The table goes on
in `list_ops.py` and `gamma.py`.
"""

import math
import operator
import sys

from ..stand_ins.reals import Number, where
from .definition import NeverRaises, Op, Primitive, Region

# For the type checker: formulas above these rows already name them.
cos: Op
cosh: Op
log: Op
sigmoid: Op
sqrt: Op
tanh: Op
_asin_prime: Op
_atan_prime: Op
_atanh_prime: Op
_sigmoid_prime: Op

# Arithmetic.


def _power(a: float, b: float) -> float:
    return math.pow(a, b) if a == a and b == b else math.nan  # math.pow(nan, 0) would be 1


def _stable_power_rule(y: Number, a: Number, b: Number) -> Number:
    lowered = a ** (b - 1)
    if isinstance(lowered, float) and not (_SMALLEST < abs(lowered) < math.inf and b < 2e15) and a:
        # a**(b - 1) has left the range of floats, where b times it may not have: go by halves.
        half = abs(a) ** ((b - 1) / 2)
        return b * half * half * math.copysign(1, y) * math.copysign(1, a)
    return b * lowered


_SMALLEST = sys.float_info.min

add = NeverRaises("+", operator.add, lambda y, a, b: 1.0, lambda y, a, b: 1.0)
subtract = NeverRaises("-", operator.sub, lambda y, a, b: 1.0, lambda y, a, b: -1.0, notation="−")
multiply = NeverRaises("*", operator.mul, lambda y, a, b: b, lambda y, a, b: a, notation="×")
divide = Primitive(
    "/",
    operator.truediv,
    lambda y, a, b: 1 / b,
    lambda y, a, b: -a / b**2,
    stable=[lambda y, a, b: 1 / b, lambda y, a, b: -y / b],
    domain=Region("a divisor other than 0", lambda a, b: b != 0),
)
power = Primitive(
    "**",
    _power,
    lambda y, a, b: b * a ** (b - 1),
    lambda y, a, b: a**b * log(a),
    stable=[_stable_power_rule, lambda y, a, b: y * log(where((a == 0) & (b > 0), 1.0, a))],
    domain=Region(
        "a whole exponent for a negative base, and no negative exponent for 0",
        lambda a, b: a > 0 or (b >= 0 if a == 0 else b % 1 == 0),
    ),
    closed=Region("the exponent is 0", lambda y, a, b: b == 0),
)
negative = Primitive("neg", operator.neg, lambda y, x: -1.0, notation="−")


def _at_most(x: Number, bound: Number) -> Number:
    return where((x <= bound) | (x != x), x, bound)  # a NaN on either side passes through


_AT_ZERO = Region("x = 0", lambda y, x, *_: x == 0)
absolute = Primitive(
    "abs",
    math.fabs,
    lambda y, x: where(x > 0, 1.0, where(x < 0, -1.0, 0.0)),
    kink=_AT_ZERO,
)
clip = Op(
    "clip",
    lambda x, low, high: _at_most(-_at_most(-x, -low), high),
    lambda y, x, low, high: 1.0,
    lambda y, x, low, high: where((x < low) & (low <= high), 1.0, 0.0),
    lambda y, x, low, high: where((x > high) | (low > high), 1.0, 0.0),
    kink=Region(
        "two inputs are equal", lambda y, x, low, high: (x == low) | (x == high) | (low == high)
    ),
    closed=Region("x is out of bounds", lambda y, x, low, high: (x < low) | (x > high)),
)

# Exponentials and logarithms.

exp = Primitive(
    "exp",
    math.exp,
    lambda y, x: y,
    instead="sigmoid, softplus, softmax and logsumexp never overflow",
)
expm1 = Primitive("expm1", math.expm1, lambda y, x: exp(x))
log = Primitive(
    "log",
    math.log,
    lambda y, x: 1 / x,
    domain=Region("x > 0", lambda x: x > 0),
    instead="for the log of a probability, logsumexp, softplus and cross_entropy are stable",
)
log1p = Primitive(
    "log1p", math.log1p, lambda y, x: 1 / (1 + x), domain=Region("x > -1", lambda x: x > -1)
)
log2 = Primitive("log2", math.log2, lambda y, x: 1 / (x * math.log(2)), domain=log.domain)
log10 = Primitive("log10", math.log10, lambda y, x: 1 / (x * math.log(10)), domain=log.domain)
sqrt = Primitive(
    "sqrt",
    math.sqrt,
    lambda y, x: 1 / (2 * sqrt(x)),
    stable=[lambda y, x: 0.5 / (y + 0.0)],  # + 0.0 turns -0.0 into 0.0, so the slope there is +inf
    domain=Region("x >= 0", lambda x: x >= 0),
)
hypot = Primitive(
    "hypot",
    math.hypot,
    lambda y, a, b: a / y,
    lambda y, a, b: b / y,
    stable=[lambda y, a, b: a / _nonzero(y), lambda y, a, b: b / _nonzero(y)],
    kink=Region("both inputs are 0", lambda y, a, b: y == 0),
)

# Trigonometry.

_FINITE = Region("a finite x", lambda x: abs(x) < math.inf)
sin = Primitive("sin", math.sin, lambda y, x: cos(x), domain=_FINITE)
cos = Primitive("cos", math.cos, lambda y, x: -sin(x), domain=_FINITE)
tan = Primitive("tan", math.tan, lambda y, x: 1 + y * y, domain=_FINITE)
atan = Primitive(
    "atan", math.atan, lambda y, x: 1 / (1 + x**2), stable=[lambda y, x: _atan_prime(x)]
)
atan2 = Primitive(
    "atan2",
    math.atan2,
    lambda y, a, b: b / (a**2 + b**2),
    lambda y, a, b: -a / (a**2 + b**2),
    stable=[  # a**2 could overflow
        lambda y, a, b: b / _nonzero(hypot(a, b)) / _nonzero(hypot(a, b)),
        lambda y, a, b: -a / _nonzero(hypot(a, b)) / _nonzero(hypot(a, b)),
    ],
    kink=Region("the angle jumps from π to −π", lambda y, a, b: (a == 0) & (b <= 0)),
)
asin = Primitive(
    "asin",
    math.asin,
    lambda y, x: 1 / sqrt(1 - x**2),
    stable=[lambda y, x: _asin_prime(x)],
    domain=Region("-1 <= x <= 1", lambda x: abs(x) <= 1),
)
acos = Primitive(
    "acos",
    math.acos,
    lambda y, x: -1 / sqrt(1 - x**2),
    stable=[lambda y, x: -_asin_prime(x)],
    domain=asin.domain,
)

# Hyperbolic functions. tanh is with the activations.

sinh = Primitive("sinh", math.sinh, lambda y, x: cosh(x))
cosh = Primitive("cosh", math.cosh, lambda y, x: sinh(x))
asinh = Primitive(
    "asinh", math.asinh, lambda y, x: 1 / sqrt(x**2 + 1), stable=[lambda y, x: 1 / hypot(x, 1.0)]
)
acosh = Primitive(
    "acosh",
    math.acosh,
    lambda y, x: 1 / sqrt(x**2 - 1),
    stable=[lambda y, x: 1 / sqrt(x - 1) / sqrt(x + 1)],
    domain=Region("x >= 1", lambda x: x >= 1),
)
atanh = Primitive(
    "atanh",
    math.atanh,
    lambda y, x: 1 / (1 - x**2),
    stable=[lambda y, x: _atanh_prime(x)],
    domain=Region("-1 < x < 1", lambda x: abs(x) < 1),
)

# The error function.

erf = Primitive("erf", math.erf, lambda y, x: 2 * exp(-(x * x)) / math.sqrt(math.pi))
erfc = Primitive("erfc", math.erfc, lambda y, x: -erf.partials[0](y, x))

# Activations.


def _sigmoid(x: Number) -> Number:
    """1 / (1 + exp(-x)), in a form that never overflows."""
    small = exp(-abs(x))
    return where(x < 0, small, 1.0) / (1 + small)


def _normal_cdf(x: Number) -> Number:
    return 0.5 * erfc(-x / math.sqrt(2))


def _normal_density(x: Number) -> Number:
    return exp(-(x * x) / 2) / math.sqrt(2 * math.pi)


tanh = Primitive(
    "tanh",
    math.tanh,
    lambda y, x: 1 - y**2,
    stable=[lambda y, x: 4 * _sigmoid_prime(2 * x)],  # 1 - y**2 rounds to 0 once |x| passes 19
    saturates=True,
)
sigmoid = Op(
    "sigmoid",
    _sigmoid,
    lambda y, x: y * (1 - y),
    stable=[lambda y, x: _sigmoid_prime(x)],
    notation="σ",
    saturates=True,
)
relu = Op(
    "relu",
    lambda x: where(x <= 0, 0.0, x),
    lambda y, x: 1.0,
    kink=_AT_ZERO,
    closed=Region("x <= 0", lambda y, x: x <= 0),
)
leaky_relu = Op(
    "leaky_relu",
    lambda x, slope: where((x > 0) & (slope == slope), x, slope * x),  # NaN is not equal to NaN
    lambda y, x, slope: where(x <= 0, slope, 1.0),
    lambda y, x, slope: where(x <= 0, x, 0.0),
    kink=_AT_ZERO,
    defaults={"slope": 0.01},
)
softplus = Op("softplus", lambda x: relu(x) + log1p(exp(-abs(x))), lambda y, x: sigmoid(x))
silu = Op("silu", lambda x: x * sigmoid(x), lambda y, x: sigmoid(x) + x * _sigmoid_prime(x))
gelu = Op(
    "gelu", lambda x: x * _normal_cdf(x), lambda y, x: _normal_cdf(x) + x * _normal_density(x)
)

# What the stable forms are made of. A slope that is an op of its own keeps the digits of the higher
# derivatives too.


def _nonzero(length: Number) -> Number:
    return where(length == 0, 1.0, length)  # so that the slope at the origin is 0, as for abs


def _sigmoid_slope(x: Number) -> Number:
    """sigmoid(x) * sigmoid(-x), which keeps its digits in both tails."""
    small = exp(-abs(x))
    return small / ((1 + small) * (1 + small))


_sigmoid_prime = Op("sigmoid'", _sigmoid_slope, lambda y, x: -y * tanh(x / 2), notation="σ′")
_atan_prime = Op("atan'", lambda x: 1 / (1 + x * x), lambda y, x: -2 * (x * y) * y)
# Next to 1, (1 - x)(1 + x) keeps the digits that 1 - x**2 loses.
_asin_prime = Op(
    "asin'", lambda x: 1 / sqrt((1 - x) * (1 + x)), lambda y, x: x * y * y * y, domain=atanh.domain
)
_atanh_prime = Op(
    "atanh'",
    lambda x: 1 / ((1 - x) * (1 + x)),
    lambda y, x: 2 * x * y * y,
    domain=Region("x other than -1 and 1", lambda x: abs(x) != 1),
)
