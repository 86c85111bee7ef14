"""Derivatives as results: of any order, in reverse or forward mode. None changes any `.grad`."""

import functools
import math
import operator
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any

from ..graph.view import GraphView, gradients_of, inputs_of, nodes_under, record_of
from ..ops.entrywise import entries, entrywise, is_array
from ..stand_ins.reals import Number, as_float, is_real
from ..value import Value
from .forward_mode import gradient_rates, rates_back, rates_forward
from .gradient_graph import Made, Recorded, as_value, local_graphs

HIGHEST_ORDER = 50

# The variables of the `derivative` calls that are running now, one inside another.
_outer_variables: ContextVar[tuple[Value, ...]] = ContextVar("outer_variables", default=())


def grad(y: object, xs: Any, create_graph: bool = False) -> Any:
    """dy/dx for each x: floats, or with `create_graph`, Values to differentiate again.

    `xs` may be nested lists or an array, and the answer has the same shape.

    >>> x = Value(2)
    >>> [slope] = grad(x**3, [x], create_graph=True)
    >>> slope.data, grad(slope, [x])
    (12.0, [12.0])
    """
    xs = xs if is_array(xs) else _listed(xs)
    variables, root = _variables(xs), _output(y)
    found = _slope_graphs(root, variables) if create_graph else gradients_of(root, variables)
    if type(xs) is list and all(isinstance(x, Value) for x in xs):
        return found
    return entrywise(dict(zip(variables, found, strict=True)).__getitem__, [xs])


def _slope_graphs(root: Value, variables: list[Value]) -> list[Value]:
    graphs = _gradient_graphs(GraphView(root), variables)
    if any(math.isnan(graph.data) for graph in graphs):
        # An infinite slope may have met the 0 of x**0, which backward() counts as closed.
        for place, number in enumerate(gradients_of(root, variables)):
            if math.isnan(graphs[place].data) and not math.isnan(number):
                graphs[place] = Value(number)
    return graphs


def _gradient_graphs(graph: GraphView, variables: list[Value]) -> list[Value]:
    """The backward pass again, with graphs in place of numbers."""
    places = [graph.number.get(x) for x in variables]
    moving = {graph.nodes[n] for n in graph.downstream(n for n in places if n is not None)}
    made: Made = {}

    def slopes_of(node: int) -> list[Number | None]:
        partials = local_graphs(graph.nodes[node], moving, made)
        return [partials.get(position) for position in range(len(graph.operands[node]))]

    totals = graph.walk_back(slopes_of)
    graphs = [as_value(0.0 if n is None or totals[n] is None else totals[n]) for n in places]
    made.clear()  # its entries point back at it
    return graphs


def derivative(f: Callable[[Any], Any], order: int = 1) -> Callable[[Any], Any]:
    """The derivative of a function of one number: a float for a float, a Value for a Value.

    Inside another `derivative`, a result that depends on the outer variable is always a Value.

    >>> derivative(lambda x: x**4, order=3)(2.0)
    48.0
    """
    if not callable(f):
        raise TypeError("derivative takes a function, such as lambda x: x**2; for a Value use grad")
    if not hasattr(order, "__index__") or not 0 <= order <= HIGHEST_ORDER:
        raise ValueError(f"order must be a whole number from 0 to {HIGHEST_ORDER}, not {order!r}")

    def differentiated(point: object) -> Any:
        # A node of its own, so that it is never mistaken for a variable that f has captured.
        x = point * 1 if isinstance(point, Value) else Value(point)
        outer = _outer_variables.get()
        token = _outer_variables.set((*outer, x))
        try:
            y = _output(f(x))
        finally:
            _outer_variables.reset(token)
        nested = bool(outer) and not set(outer).isdisjoint(nodes_under([y]))
        if isinstance(point, Value) or nested:
            return _differentiate(y, x, order)
        return grad(_differentiate(y, x, order - 1), [x])[0] if order else y.data

    return differentiated


def _differentiate(y: Value, x: Value, times: int) -> Value:
    """Forward mode on graphs. Each node's derivative is made once and serves every later order."""
    made: Made = {}
    slopes: dict[Any, Number] = {x: 1.0}
    seen: set[Value] = set()
    result: Number = Recorded(y, record_of(y).result, made)
    for _ in range(times):
        if type(result) is not Recorded or result.node is None:
            return Value(0.0)
        for node in nodes_under([result.node], seen):
            inputs, partials = inputs_of(node), local_graphs(node, slopes, made)
            shares = [partial * slopes[inputs[position]] for position, partial in partials.items()]
            if shares:
                slopes[node] = functools.reduce(operator.add, shares)
        result = slopes.get(result.node, 0.0)
    graph = as_value(result) if times else y
    made.clear()
    return graph


def jvp(ys: object, xs: Any, dxs: object) -> list[float]:
    """How fast each y changes when the xs move at the speeds `dxs`: forward mode, in one sweep.

    >>> a, b = Value(2), Value(3)
    >>> jvp([a * b, a + b], [a, b], [1, 0])
    [3.0, 1.0]
    """
    outputs, variables = _outputs(ys), _variables(xs)
    speeds = [as_float(dx, "each of dxs") for dx in _flat(dxs)]
    if len(speeds) != len(variables):
        raise ValueError(f"jvp needs one dx for each x, not {len(speeds)} for {len(variables)}")
    seeds = [(x, 0, speed) for x, speed in zip(variables, speeds, strict=True) if speed != 0]
    return [row.get(0, 0.0) for row in rates_forward(outputs, seeds)]


def jacobian(ys: object, xs: Any) -> list[list[float]]:
    """dy/dx with a row for each y and a column for each x.

    >>> a, b = Value(2), Value(3)
    >>> jacobian([a * b, a + b], [a, b])
    [[3.0, 2.0], [1.0, 1.0]]
    """
    outputs, variables = _outputs(ys), _variables(xs)
    columns = range(len(variables))
    # One sweep carries all the columns forward, or all the rows back: whichever are fewer.
    if len(variables) <= len(outputs):
        rows = rates_forward(outputs, [(x, column, 1.0) for column, x in enumerate(variables)])
        return [[row.get(column, 0.0) for column in columns] for row in rows]
    found = rates_back(outputs, variables)
    return [[column.get(row, 0.0) for column in found] for row in range(len(outputs))]


def hessian(y: object, xs: Any) -> list[list[float]]:
    """The second derivatives of y, as a symmetric matrix.

    >>> a, b = Value(2), Value(3)
    >>> hessian(a * a * b, [a, b])
    [[6.0, 4.0], [4.0, 0.0]]
    """
    variables = _variables(xs)
    rows, each = gradient_rates(_output(y), variables), range(len(variables))
    # One half serves for both, which could otherwise differ in the last digit.
    return [[rows[i].get(j, 0.0) if i <= j else rows[j].get(i, 0.0) for j in each] for i in each]


def _output(y: object) -> Value:
    """A plain number is an output too: one that depends on nothing."""
    if isinstance(y, Value):
        return y
    if isinstance(y, Iterable) and not (is_real(y) or isinstance(y, str)):
        raise TypeError("the output must be one Value, but there are several: use jacobian")
    return Value(as_float(y, "an output that is not a Value"))


def _listed(things: Any) -> list[Any]:
    return list(things) if isinstance(things, Iterable) and not is_real(things) else [things]


def _flat(things: Any) -> list[Any]:
    """One thing, or any nesting of lists and arrays, as a list in the order of its rows."""
    return list(entries(things if is_array(things) else _listed(things)))


def _outputs(ys: object) -> list[Value]:
    return [_output(y) for y in _flat(ys)]


def _variables(xs: Any) -> list[Value]:
    variables = _flat(xs)
    for x in variables:
        if not isinstance(x, Value):
            raise TypeError(
                f"xs must be the Values that the output was computed from, not {type(x).__name__}"
            )
    return variables
