"""Many derivatives in one walk over the graph: forward mode, Jacobians and Hessians."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..backward import sort_unmarked
from ..ops.definition import Op
from ..ops.list_ops import total
from ..ops.scalar_ops import add, multiply, negative, subtract
from ..stand_ins.arithmetic import Known
from ..stand_ins.ieee import ieee_value
from ..stand_ins.reals import Number
from ..stepping import edges
from ..value import Value
from .second_partials import partials_on

# A rate of change for each numbered seed. A seed is absent, not 0, where no open path brings it,
# so that an infinite slope further on cannot turn it into NaN.
Rates = dict[int, float]
Seed = tuple[Value, int, float]  # where it starts, its number, its size
Link = tuple[Value, Value, float]  # from, to, slope

_LINEAR = {add, subtract, negative, total}


def links_under(outputs: list[Value]) -> list[Link]:
    """Every open edge under the outputs, each after those that lead into it."""
    done = object()
    return [
        (source, node, slope)
        for node in dict.fromkeys(node for y in outputs for node in sort_unmarked(y, done))
        for _, source, slope in edges(node)
        if slope is not None
    ]


def sweep(links: list[Link], seeds: Iterable[Seed], ends: list[Value]) -> list[Rates]:
    """Carry the seeds along the links, and give what arrives at each end."""
    rates = _planted(seeds)
    last_use = {link[0]: link for link in links}  # after which a node's rates can be forgotten
    for end in ends:
        last_use.pop(end, None)
    for link in links:
        start, finish, slope = link
        if start in rates:
            arriving = rates.pop(start) if last_use.get(start) is link else rates[start]
            rates[finish] = _plus(rates.get(finish), arriving, slope)
    return [rates.get(end, {}) for end in ends]


def gradient_rates(order: list[Value], variables: list[Value]) -> list[Rates]:
    """How each variable's gradient changes with each variable: forward mode over reverse.

    A share is upstream x local, so by the product rule its rates have two terms.
    """
    rates = _planted((x, column, 1.0) for column, x in enumerate(variables))
    moving = []
    for node in order:
        inward = [edge for edge in edges(node) if edge[1] in rates]
        for _, source, slope in inward:
            if slope is not None:
                rates[node] = _plus(rates.get(node), rates[source], slope)
        if inward:
            moving.append((node, inward))

    def lift(node: Any, number: float) -> _Dual:
        return _Dual(number, rates.get(node))

    gradients = {order[-1]: 1.0}
    bends: dict[Value, Rates] = {}
    for node, inward in reversed(moving):
        upstream, bend = gradients.get(node), bends.get(node)
        for _, source, slope in inward:
            if slope is not None and upstream is not None:
                gradients[source] = gradients.get(source, 0.0) + upstream * slope
            if slope is not None and bend:
                bends[source] = _plus(bends.get(source), bend, slope)
        is_linear = node._rule in _LINEAR or (node._rule is multiply and len(inward) == 1)
        if upstream is not None and not is_linear:
            for source, local in partials_on(lift, node, rates):
                if type(local) is _Dual and local.rates:
                    bends[source] = _plus(bends.get(source), local.rates, upstream)
    return [bends.get(x, {}) for x in variables]


class _Dual(Known):
    """A number that carries its rates of change through whatever is done to it."""

    __slots__ = ("rates",)

    def __init__(self, number: float, rates: Rates | None) -> None:
        self.number, self.rates = number, rates

    def _apply(self, op: Op, operands: Sequence[Number]) -> "_Dual":
        numbers = [x.number if type(x) is _Dual else float(x) for x in operands]
        result = _Dual(ieee_value(op, numbers), None)
        slopes = None if op.arity else op.slopes_at(result.number, numbers)
        for i, x in enumerate(operands):
            if type(x) is _Dual and x.rates:
                slope = op.slope_at(i, result.number, numbers) if slopes is None else slopes[i]
                if slope is not None:
                    result.rates = _plus(result.rates, x.rates, slope)
        return result


def _planted(seeds: Iterable[Seed]) -> dict[Value, Rates]:
    rates: dict[Value, Rates] = {}
    for node, number, size in seeds:
        rates[node] = _plus(rates.get(node), {number: size}, 1.0)
    return rates


def _plus(totals: Rates | None, arriving: Rates, slope: float) -> Rates:
    """Add slope x arriving into the totals, which start empty if there are none yet."""
    if totals is None:
        totals = {}
    for number, size in arriving.items():
        totals[number] = totals.get(number, 0.0) + size * slope
    return totals
