"""The backward pass, one edge at a time, without touching any `.grad`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .backward import topological_order
from .compat.closure import Closure
from .node import record_of
from .value import Value

# An input's position among the op's operands, the input, and its slope: None if the edge is closed
Edge = tuple[int, Value, float | None]


class Step(NamedTuple):
    """`node` passes `upstream` x `local` = `share` to `input`, which then holds `total`."""

    node: Value
    input: Value
    upstream: float
    local: float
    share: float
    total: float
    position: int  # which of the node's operands the input is
    closed: bool  # the edge passes nothing, as at a ReLU that is off
    reached: bool  # some path of open edges leads from the root to `node`


def edges(node: Value) -> list[Edge]:
    """The edges from a node to those of its inputs that are not plain numbers."""
    op, first, second = node._rule, node._first, node._second
    if op is None:
        return []
    if first is not None or second is not None:
        y, a, b = node._y, float(node._a), None if node._b is None else float(node._b)
        found = [] if first is None else [(0, first, op.slopes[0](y, a, b))]
        if second is not None:
            found.append((1, second, op.slopes[1](y, a, b)))
        return found
    _, inputs, operands, result = record_of(node)
    slopes = op.probe(node) if type(op) is Closure else op.slopes_at(result, operands)
    return [(i, source, slopes[i]) for i, source in enumerate(inputs) if source is not None]


def walk_back(order: Sequence[Value], totals: dict[Value, float]) -> Iterator[Step]:
    """The steps for a sorted graph. `totals` fills up with the gradient of each reached node."""
    totals[order[-1]] = 1.0
    for node in reversed(order):
        reached = node in totals
        upstream = totals.get(node, 0.0)
        for position, source, slope in edges(node):
            share, total = 0.0, totals.get(source, 0.0)
            if reached and slope is not None:
                share = upstream * slope
                total = totals[source] = total + share
            local = 0.0 if slope is None else slope
            yield Step(
                node, source, upstream, local, share, total, position, slope is None, reached
            )


def steps(root: Value) -> list[Step]:
    """What `root.backward()` does, as one Step for each edge, in the same order.

    >>> x = Value(3)
    >>> [(step.upstream, step.local, step.total) for step in steps(x * x)]
    [(1.0, 3.0, 3.0), (1.0, 3.0, 6.0)]
    """
    return list(walk_back(topological_order(root), {}))
