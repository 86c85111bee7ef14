"""The backward pass, one edge at a time, without touching any `.grad`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..value import Value
from .view import GraphView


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


def steps(root: Value) -> list[Step]:
    """What `root.backward()` does, as one Step for each edge, in the same order.

    >>> x = Value(3)
    >>> [(step.upstream, step.local, step.total) for step in steps(x * x)]
    [(1.0, 3.0, 3.0), (1.0, 3.0, 6.0)]
    """
    found: list[Step] = []
    take_steps(GraphView(root), found.append)
    return found


def take_steps(graph: GraphView, watch: Callable[[Step], object]) -> list[float | None]:
    """Show `watch` each step. Gives each node's gradient, or None if no open path reaches it."""
    nodes = graph.nodes

    def edge(
        node: int, position: int, source: int, upstream: Any, slope: Any, share: Any, total: Any
    ) -> None:
        watch(
            Step(
                nodes[node],
                nodes[source],
                0.0 if upstream is None else upstream,
                0.0 if slope is None else slope,
                0.0 if share is None else share,
                0.0 if total is None else total,
                position,
                closed=slope is None,
                reached=upstream is not None,
            )
        )

    return graph.walk_back(graph.slopes, watch=edge)
