"""Many derivatives in one walk over the graph: forward mode, Jacobians and Hessians."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..graph.view import GraphView, Slopes
from ..ops.arithmetic import Concrete
from ..ops.definition import Op
from ..ops.list_ops import total
from ..ops.scalar_ops import add, multiply, negative, subtract
from ..stand_ins.ieee import ieee_value
from ..stand_ins.reals import Number
from ..value import Value
from .second_partials import partials_on

# A rate of change for each numbered seed. A seed is absent, not 0, where no open path brings it,
# so that an infinite slope further on cannot turn it into NaN.
Rates = dict[int, float]
Seed = tuple[Value, int, float]  # where it starts, its number, its size

_LINEAR = {add, subtract, negative, total}


def rates_forward(outputs: list[Value], seeds: Iterable[Seed]) -> list[Rates]:
    """Carry the seeds up the graph, and give what arrives at each output."""
    graph = GraphView(*outputs)
    rates, ends = _planted(graph, seeds), [graph.number[y] for y in outputs]
    last_user = {source: node for node, sources in enumerate(graph.operands) for source in sources}
    last_user |= dict.fromkeys(ends, len(graph))
    for node, _ in _carry_forward(graph, rates):
        for source in graph.operands[node]:
            if last_user[source] == node:
                rates.pop(source, None)
    return [rates.get(end, {}) for end in ends]


def rates_back(outputs: list[Value], variables: list[Value]) -> list[Rates]:
    """Carry a seed back from each output, and give what arrives at each variable."""
    graph = GraphView(*outputs)
    seeds = _planted(graph, [(y, row, 1.0) for row, y in enumerate(outputs)])
    return _arrivals(graph, graph.slopes, {n: _Share(0.0, r) for n, r in seeds.items()}, variables)


def gradient_rates(root: Value, variables: list[Value]) -> list[Rates]:
    """How each variable's gradient changes with each variable: forward mode over reverse."""
    graph = GraphView(root)
    rates = _planted(graph, [(x, column, 1.0) for column, x in enumerate(variables)])
    slopes = dict(_carry_forward(graph, rates))
    moving: dict[Any, Rates] = {graph.nodes[node]: each for node, each in rates.items()}

    def lift(node: Any, number: float) -> _Dual:
        return _Dual(number, moving.get(node))

    def slopes_of(node: int) -> Slopes:
        op, sources = graph.ops[node], graph.operands[node]
        if node not in slopes:
            return [None] * len(sources)
        if op in _LINEAR or (op is multiply and not all(map(rates.__contains__, sources))):
            return slopes[node]
        bending = list(slopes[node])
        for position, partial in partials_on(lift, graph.nodes[node], moving).items():
            if type(partial) is _Dual and partial.rates:
                bending[position] = _Dual(bending[position] or 0.0, partial.rates)
        return bending

    return _arrivals(graph, slopes_of, {len(graph) - 1: _Share(1.0, None)}, variables)


def _carry_forward(graph: GraphView, rates: dict[int, Rates]) -> Iterator[tuple[int, Slopes]]:
    """Fill in the rates of each node that a moving one feeds, and yield it with its slopes."""
    for node, sources in enumerate(graph.operands):
        if not rates.keys().isdisjoint(sources):
            slopes = graph.slopes(node)
            for source, slope in zip(sources, slopes):  # noqa: B905
                if slope is not None and source in rates:
                    rates[node] = _plus(rates.get(node), rates[source], slope)
            yield node, slopes


def _arrivals(
    graph: GraphView,
    slopes_of: Callable[[int], Slopes],
    seeds: dict[int, "_Share"],
    variables: list[Value],
) -> list[Rates]:
    places = [graph.number.get(x) for x in variables]
    totals = graph.walk_back(slopes_of, seeds, keep=set(places))
    return [(n is not None and totals[n] and totals[n].rates) or {} for n in places]


class _Share:
    """A gradient on its way back, with its own rates of change."""

    __slots__ = ("number", "rates")

    def __init__(self, number: float, rates: Rates | None) -> None:
        self.number, self.rates = number, rates

    def __mul__(self, slope: Any) -> "_Share":
        """Both factors may be changing, so by the product rule the rates have two terms."""
        local = slope.number if type(slope) is _Dual else slope
        rates = _plus(None, self.rates, local) if self.rates else None
        if type(slope) is _Dual:
            rates = _plus(rates, slope.rates, self.number)  # type: ignore[arg-type]
        return _Share(self.number * local, rates)

    def __radd__(self, zero: int) -> "_Share":
        return self

    def __iadd__(self, other: "_Share") -> "_Share":
        self.number += other.number
        if other.rates:
            self.rates = _plus(self.rates, other.rates, 1.0) if self.rates else other.rates
        return self


class _Dual(Concrete):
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


def _planted(graph: GraphView, seeds: Iterable[Seed]) -> dict[int, Rates]:
    rates: dict[int, Rates] = {}
    for value, number, size in seeds:
        if (node := graph.number.get(value)) is not None:
            rates[node] = _plus(rates.get(node), {number: size}, 1.0)
    return rates


def _plus(totals: Rates | None, arriving: Rates, slope: float) -> Rates:
    """Add slope x arriving into the totals, which start empty if there are none yet."""
    if totals is None:
        totals = {}
    for number, size in arriving.items():
        totals[number] = totals.get(number, 0.0) + size * slope
    return totals
