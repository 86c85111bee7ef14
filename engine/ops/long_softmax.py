"""A long softmax has two nodes that its entries share, so that its edges number 5n and not n * n.

`top` is the largest input, and `rest` is the sum of exp(x - top) over all the others. These ops
mean nothing apart, so they are not in the catalogue: `softmax` and `log_softmax` put them together.
"""

from ..stand_ins.reals import Number, where
from .definition import ListOp, Op
from .list_ops import Numbers, Shifted, find_top, gap_below, maximum
from .scalar_ops import exp, log1p


def _rest_partials(y: Number, xs: Numbers) -> Numbers:
    shifted = Shifted(xs)
    return [where(top, -y, e) for top, e in zip(shifted.is_top, shifted.exps, strict=True)]


def _dominates(x: Number, top: Number, rest: Number) -> Number:
    """Whether x is the top by far. Its own gap is then the constant 0, with no slope.

    Otherwise its shares through x and through top would cancel, and swamp p(1 - p) in doing so.
    """
    return (rest < 1 / 128) & (x >= top - 1)


def _own_gap(x: Number, top: Number, rest: Number) -> Number:
    return gap_below(x, top, _dominates(x, top, rest))


SOFTMAX_TOP = ListOp(
    "softmax_top",
    lambda xs: maximum.forward(xs),
    lambda y, xs: [where(is_top, 1.0, 0.0) for is_top in find_top(xs)[1]],
    notation="top",
)
SOFTMAX_REST = ListOp("softmax_rest", lambda xs: Shifted(xs).rest, _rest_partials, notation="rest")
SOFTMAX_SHARE = Op(
    "softmax_share",
    lambda x, top, rest: exp(_own_gap(x, top, rest)) / (1 + rest),
    lambda y, x, top, rest: where(_dominates(x, top, rest), 0.0, y),
    lambda y, x, top, rest: where(_dominates(x, top, rest), 0.0, -y),
    lambda y, x, top, rest: -y / (1 + rest),
    notation="softmax",
)
LOG_SOFTMAX = Op(
    "log_softmax",
    lambda x, top, rest: _own_gap(x, top, rest) - log1p(rest),
    lambda y, x, top, rest: where(_dominates(x, top, rest), 0.0, 1.0),
    lambda y, x, top, rest: where(_dominates(x, top, rest), 0.0, -1.0),
    lambda y, x, top, rest: -1 / (1 + rest),
)
