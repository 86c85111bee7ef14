"""The op table's second page: ops that make one node out of a whole list, and the losses.

Where an op takes two lists, such as weights and inputs, they arrive one after the other in `xs`.
"""

import functools
import math
from collections.abc import Sequence
from operator import mul
from typing import Any

from ..stand_ins.reals import Number, where
from .definition import Expression, ListOp, Op, Region
from .scalar_ops import exp, log1p, sigmoid, softplus

Numbers = Sequence[Number]

_SOME = Region("at least one input", lambda xs: len(xs) > 0)

# Sums.


def _total(xs: Numbers) -> Number:
    try:
        return math.fsum(xs)  # rounds once, however much cancels
    except (TypeError, OverflowError, ValueError):  # not floats, or not finite
        return sum(xs[1:], xs[0])


def _weighted_sum(xs: Numbers) -> Number:
    """`xs` is the weights, the inputs, then the bias. Adds up in the order one would by hand."""
    count = len(xs) // 2
    return sum(map(mul, xs, xs[count:-1]), xs[-1])


def _weighted_sum_partials(y: Number, xs: Numbers) -> Numbers:
    count = len(xs) // 2
    return *xs[count:-1], *xs[:count], 1.0  # a weight's slope is its input, and the reverse


total = ListOp("total", _total, lambda y, xs: [1.0] * len(xs), notation="Σ")
mean = ListOp(
    "mean", lambda xs: _total(xs) / len(xs), lambda y, xs: [1 / len(xs)] * len(xs), domain=_SOME
)
WEIGHTED_SUM = ListOp("weighted_sum", _weighted_sum, _weighted_sum_partials, notation="Σ w·x + b")

# The largest and the smallest.


def _extreme(name: str, notation: str, beats: Expression) -> ListOp:
    def forward(xs: Numbers) -> Number:
        best = xs[0]
        for x in xs[1:]:
            best = where(beats(x, best) | (x != x), x, best)  # a NaN always wins
        return best

    def partials(y: Number, xs: Numbers) -> Numbers:
        winners = sum(where(x == y, 1.0, 0.0) for x in xs)
        return [1 / where(winners == 0, math.nan, winners)] * len(xs)

    return ListOp(
        name,
        forward,
        partials,
        notation=notation,
        domain=_SOME,
        kink=Region("a tie, which splits evenly", lambda y, xs: sum(x == y for x in xs) > 1),
        closed=Region("an input loses", lambda y, xs: [beats(y, x) for x in xs]),
    )


maximum = _extreme("maximum", "max", lambda a, b: a > b)
minimum = _extreme("minimum", "min", lambda a, b: a < b)

# The softmax family. Everything is measured from the largest input, whose exponential is then
# exactly 1. Keeping that 1 apart from the rest is what saves the digits of p - 1 and log(p).


def find_top(xs: Numbers) -> tuple[Number, list[Any]]:
    """The largest input, and for each input whether it is the first that is so large."""
    top, place = xs[0], 0.0
    for position, x in enumerate(xs[1:], 1):
        higher = x > top
        top, place = where(higher, x, top), where(higher, float(position), place)
    return top, [place == position for position in range(len(xs))]


def gap_below(x: Number, top: Number, is_top: Any) -> Number:
    return where(is_top | ((abs(top) == math.inf) & (x == top)), 0.0, x - top)  # inf - inf is NaN


class Shifted:
    """Some inputs, measured from the largest."""

    def __init__(self, xs: Numbers) -> None:
        self.top, self.is_top = find_top(xs)
        self.gaps = [
            gap_below(x, self.top, is_top) for x, is_top in zip(xs, self.is_top, strict=True)
        ]
        self.exps = [exp(gap) for gap in self.gaps]
        others = [where(top, 0.0, e) for top, e in zip(self.is_top, self.exps, strict=True)]
        self.rest = _total(others) + where(self.top != self.top, math.nan, 0.0)


def probabilities(xs: Numbers) -> list[Number]:
    """The softmax of some numbers."""
    shifted = Shifted(xs)
    whole = 1 + shifted.rest
    return [e / whole for e in shifted.exps]


def _logsumexp(xs: Numbers) -> Number:
    shifted = Shifted(xs)
    result = shifted.top + log1p(shifted.rest)
    if type(result) is float and abs(result) < -1e-3 * shifted.top:
        import decimal  # the two terms cancelled, as they do for log-probabilities

        with decimal.localcontext(decimal.Context(prec=50 - int(math.log10(-shifted.top)))):
            return float(sum((decimal.Decimal(x).exp() for x in xs), decimal.Decimal()).ln())
    return result


logsumexp = ListOp(
    "logsumexp",
    _logsumexp,
    lambda y, xs: [exp(x - y) for x in xs],
    stable=[lambda y, xs: probabilities(xs)],
    domain=_SOME,
)
logaddexp = Op(
    "logaddexp",
    lambda a, b: _logsumexp((a, b)),
    lambda y, a, b: exp(a - y),
    lambda y, a, b: exp(b - y),
    stable=[lambda y, a, b: probabilities((a, b))[0], lambda y, a, b: probabilities((a, b))[1]],
)


class SoftmaxEntry(ListOp):
    """One entry of a short softmax, as a function of all its inputs."""

    def __init__(self, position: int) -> None:
        def partials(y: Number, xs: Numbers) -> Numbers:
            whole = logsumexp(xs)
            return [y * (1 - y) if i == position else -y * exp(x - whole) for i, x in enumerate(xs)]

        def stable(y: Number, xs: Numbers) -> Numbers:
            shares = probabilities(xs)
            slopes = [-y * share for share in shares]
            slopes[position] = y * _total(shares[:position] + shares[position + 1 :])  # y(1 - y)
            return slopes

        super().__init__(
            "softmax",
            lambda xs: probabilities(xs)[position],
            partials,
            stable=[stable],
            domain=_SOME,
        )
        self.position = position

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return softmax_entry, (self.position,)


@functools.cache
def softmax_entry(position: int) -> SoftmaxEntry:
    return SoftmaxEntry(position)


# Losses, each of the outputs and then the targets. `chalkgrad.nn` has the functions to call.


def _halves(xs: Numbers) -> tuple[Numbers, Numbers]:
    return xs[: len(xs) // 2], xs[len(xs) // 2 :]


def _errors(xs: Numbers) -> list[Number]:
    return [output - target for output, target in zip(*_halves(xs), strict=True)]


def _half_squared_error_partials(y: Number, xs: Numbers) -> Numbers:
    errors = _errors(xs)
    return errors + [-error for error in errors]


def _weigh(share: Number, surprise: Number) -> Number:
    """share * surprise, where an outcome with no share costs nothing even if it is impossible."""
    return where((share == 0) & (surprise == math.inf), 0.0, share * surprise)


def _surprises(shifted: Shifted) -> list[Number]:
    """-log p for each class."""
    excess = log1p(shifted.rest)
    return [excess - gap for gap in shifted.gaps]


def _cross_entropy(xs: Numbers) -> Number:
    logits, targets = _halves(xs)
    return _total(list(map(_weigh, targets, _surprises(Shifted(logits)))))


def _cross_entropy_partials(y: Number, xs: Numbers) -> Numbers:
    logits, targets = _halves(xs)
    whole = logsumexp(logits)
    slopes = [exp(x - whole) - t for x, t in zip(logits, targets, strict=True)]
    return slopes + [whole - x for x in logits]


def _stable_cross_entropy_partials(y: Number, xs: Numbers) -> Numbers:
    logits, targets = _halves(xs)
    shifted, mass = Shifted(logits), _total(targets)
    whole = 1 + shifted.rest
    slopes = [  # p - t, with the 1 taken out of both where they are close to it
        where(is_top, (mass - t - t * shifted.rest) / whole, mass * e / whole - t)
        for is_top, e, t in zip(shifted.is_top, shifted.exps, targets, strict=True)
    ]
    return slopes + _surprises(shifted)


HALF_SQUARED_ERROR = ListOp(
    "half_squared_error",
    lambda xs: _total([0.5 * error * error for error in _errors(xs)]),
    _half_squared_error_partials,
    notation="½ Σ (a − y)²",
)
CROSS_ENTROPY = ListOp(
    "cross_entropy",
    _cross_entropy,
    _cross_entropy_partials,
    stable=[_stable_cross_entropy_partials],
)
BINARY_CROSS_ENTROPY = Op(
    "binary_cross_entropy",
    lambda z, t: _weigh(t, softplus(-z)) + _weigh(1 - t, softplus(z)),
    lambda y, z, t: sigmoid(z) - t,
    lambda y, z, t: -z,
    stable=[lambda y, z, t: (1 - t) * sigmoid(z) - t * sigmoid(-z), lambda y, z, t: -z],
)
