"""An op that passes no gradient whatever it is given, such as the softmax of one number."""

import contextlib
import functools
from collections.abc import Iterator

from ..graph.view import slopes_of
from ..ops.definition import Op
from ..value import Value
from .evidence import Evidence
from .findings import Finding
from .stopped_gradients import cut_off

_SIZES = (0.7, 2.3, 0.06, 5.9, 41.0, 0.003, 650.0)  # of the inputs that are tried, with each sign


def zero_slopes(seen: Evidence) -> Iterator[Finding]:
    graph, is_level = seen.graph, functools.cache(_is_level)
    level = [
        edge
        for edge in seen.level
        if isinstance(op := graph.ops[edge.node], Op)
        and is_level(op, len(graph.operands[edge.node]))
    ]
    for edges, leaves in cut_off(seen.leaves, level, [], graph):
        message = (
            f"{seen.describe(edges[0].node)} has a slope of 0, as {graph.ops[edges[0].node].name} "
            f"has at every input tried. So no gradient reaches {seen.listed(leaves)}."
        )
        yield seen.finding("zero slope", [edge.node for edge in edges], message, leaves)


def _is_level(op: Op, arity: int) -> bool:
    for size in (*_SIZES, *(-size for size in _SIZES)):
        inputs = [Value(size * (1 + 0.37 * place)) for place in range(arity)]
        with contextlib.suppress(ArithmeticError, LookupError, ValueError):  # outside its domain
            if any(slopes_of(op.apply(inputs))):
                return False
    return True
