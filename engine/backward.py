"""Backpropagation: sort the graph, then apply the chain rule from the root to the leaves."""

import threading
from collections.abc import Iterable
from typing import Any

from .compat.closure import Closure
from .node import UNREACHED, N, Node

_SORTING = threading.RLock()  # a sort marks the nodes, so two threads must take turns


def backward(root: Node) -> None:
    """Set `.grad` on every node that this one depends on. Leaves add to what they had."""
    order = sort_unmarked(root, object())
    for node in order:
        if node._rule is not None:
            node._gradient = UNREACHED
    root._gradient += 1.0
    pass_back(reversed(order))


def pass_back(nodes: Iterable[Node]) -> None:
    """The chain rule. Each input gains a share: the upstream gradient times the local slope.

    A closed edge, such as a ReLU that is off, has None for a slope and passes nothing at all.
    That is stronger than passing 0, which an infinite slope further down would turn into NaN.
    """
    for node in nodes:
        op, upstream = node._rule, node._gradient
        if op is None or upstream is UNREACHED:
            continue
        first, second = node._first, node._second
        first_slope, second_slope = op.slopes
        if first is not None:
            local = first_slope(node._y, node._a, node._b)
            if local is not None:
                first._gradient += upstream * local
        if second is not None:
            second._gradient += upstream * second_slope(node._y, node._a, node._b)
        elif first is None:
            _pass_back_to_list(node)


def _pass_back_to_list(node: Node) -> None:
    """The same for a node with a whole list of inputs, such as a neuron's weighted sum."""
    op, upstream, numbers, inputs = node._rule, node._gradient, node._a, node._b
    if type(op) is Closure:  # a rule written in micrograd's way adds the shares itself
        op.run()
        return
    for source, local in zip(inputs, op.slopes_at(node._y, numbers)):  # noqa: B905
        if source is not None and local is not None:
            source._gradient += upstream * local


def topological_order(root: N) -> list[N]:
    """Every node that the root depends on, each after its inputs, and the root last.

    >>> from chalkgrad.engine import Value
    >>> a, b = Value(2), Value(3)
    >>> [node.data for node in topological_order(a * b + a)]
    [2.0, 3.0, 6.0, 8.0]
    """
    if not isinstance(root, Node):
        raise TypeError(f"a graph starts from one Value, such as a loss, not {type(root).__name__}")
    return sort_unmarked(root, object())


def sort_unmarked(root: N, done: object) -> list[N]:
    """Go down into any input not yet marked `done`. A node with no such input is next in order.

    The way back up is kept in a list, as Python's own call stack would overflow on a deep graph.
    """
    order: list[N] = []
    waiting: list[Any] = [None]
    node: Any = root
    with _SORTING:
        while node is not None:
            first, second = node._first, node._second
            if first is not None and first._mark is not done:
                waiting.append(node)
                node = first
            elif second is not None and second._mark is not done:
                waiting.append(node)
                node = second
            elif first is None and type(node._b) is tuple and (left := _unmarked(node, done)):
                waiting += node, *reversed(left)
                node = waiting.pop()
            else:
                if node._mark is not done:  # a list may hold the same node twice
                    node._mark = done
                    order.append(node)
                node = waiting.pop()
    return order


def _unmarked(node: Node, done: object) -> list[Node]:
    inputs = () if node._mark is done else node._b
    return [source for source in inputs if source is not None and source._mark is not done]
