"""Backpropagation: sort the graph, then apply the chain rule from the root to the leaves."""

from collections.abc import Iterable
from typing import Any

from .closure import Closure
from .node import UNREACHED, N, Node

_INPUTS_DONE = object()


def topological_order(root: N) -> list[N]:
    """Every node that the root depends on, each after its inputs, and the root last.

    >>> from chalkgrad.engine import Value
    >>> a, b = Value(2), Value(3)
    >>> [node.data for node in topological_order(a * b + a)]
    [2.0, 3.0, 6.0, 8.0]
    """
    if not isinstance(root, Node):
        raise TypeError(f"a graph starts from one Value, such as a loss, not {type(root).__name__}")
    return sort_unseen(root, {None})  # None stands for a plain number, which is no node


def sort_unseen(root: N, seen: set[Any]) -> list[N]:
    """A depth-first walk. It keeps its own stack, as Python's would overflow on a deep graph."""
    order: list[N] = []
    stack: list[Any] = [root]
    while stack:
        node = stack.pop()
        if node is _INPUTS_DONE:
            order.append(stack.pop())
        elif node not in seen:
            seen.add(node)
            first = node._first
            if node._rule is None:
                order.append(node)
            elif type(first) is not tuple:
                stack += (node, _INPUTS_DONE, node._second, first)
            elif seen.issuperset(first):  # as for most neurons, which share their inputs
                order.append(node)
            else:
                stack += (node, _INPUTS_DONE, *first[::-1])
    return order


def backward(root: Node) -> None:
    """Give every node the derivative of the root with respect to it."""
    order = topological_order(root)
    for node in order:
        if node._rule is not None:  # leaves keep what they have, so that passes add up
            node._gradient = UNREACHED
    root._gradient += 1.0
    order.reverse()
    pass_back(order)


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
        if type(first) is not tuple:
            if first is not None:
                local = op.first_slope(node._y, node._a, node._b)
                if local is not None:
                    first._gradient += upstream * local
            if second is not None:
                second._gradient += upstream * op.second_slope(node._y, node._a, node._b)
        elif type(op) is Closure:  # a rule written in micrograd's way adds the shares itself
            op.run()
        else:
            for source, local in zip(first, op.slopes_at(node._y, node._a)):  # noqa: B905
                if source is not None and local is not None:
                    source._gradient += upstream * local
