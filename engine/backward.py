"""Backpropagation: sort the graph, then apply the chain rule from the root to the leaves."""

from collections.abc import Iterable
from typing import Any

from .compat.closure import Closure
from .node import UNREACHED, N, Node
from .plumbing.hooks import before_pass
from .stand_ins.reals import as_float


def backward(root: Node, upstream: float = 1.0) -> None:
    """Set `.grad` on every node that this one depends on, from an `upstream` gradient of 1."""
    upstream = upstream if type(upstream) is float else as_float(upstream, "upstream")
    for listener in before_pass:
        listener()
    order = sort(root, seen={None})
    for node in order:
        if node._rule is not None:  # a leaf adds to what it had, and the rest start afresh
            node._gradient = UNREACHED
    root._gradient += upstream  # it was 0, unless the root is a leaf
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
        if node._list is not None:
            _pass_back_to_list(node)
            continue
        left_partial, right_partial = op.float_partials  # from its row in ops/scalar_ops.py
        left, right = node._left, node._right
        if left is not None:
            slope = left_partial(node._result, node._left_data, node._right_data)
            if slope is not None:  # only an op's first input can be closed
                left._gradient += upstream * slope
        if right is not None:
            slope = right_partial(node._result, node._left_data, node._right_data)
            right._gradient += upstream * slope


def _pass_back_to_list(node: Node) -> None:
    """The same for a node with a whole list of inputs, such as a neuron's weighted sum."""
    op, upstream, (inputs, numbers) = node._rule, node._gradient, node._list
    if type(op) is Closure:  # a rule written in micrograd's way adds the shares itself
        op.run()
        return
    for source, slope in zip(inputs, op.slopes_at(node._result, numbers)):  # noqa: B905
        if source is not None and slope is not None:
            source._gradient += upstream * slope


def sort(root: N, seen: set[Any]) -> list[N]:
    """The nodes under the root, each after its inputs, but for those that are already `seen`.

    Go down into any input that has not been seen. A node with no such input is next in order.
    The way back up is kept in a list, as Python's own call stack would overflow on a deep graph.
    `seen` starts with None in it, so that a plain number counts as an input that is done.
    """
    order: list[N] = []
    way_back: list[Any] = [None]
    node: Any = None if root in seen else root
    seen_before = len(seen)
    while node is not None:
        if (source := node._left) not in seen or (source := node._right) not in seen:
            way_back.append(node)
            node = source
        elif node._list is None or seen.issuperset(node._list[0]):
            seen.add(node)
            order.append(node)
            node = way_back.pop()
        else:
            unseen = [source for source in node._list[0][::-1] if source not in seen]
            if unseen[0]._rule or any(source._rule for source in unseen):
                way_back += node, *unseen
                node = way_back.pop()
            else:  # leaves alone, such as a model's weights, need no going down into
                seen.update(unseen)
                order += reversed(unseen)
    # An input in a list may have been done by the time its turn came, and so be in the order twice.
    return order if len(order) == len(seen) - seen_before else list(dict.fromkeys(order))


def topological_order(root: N) -> list[N]:
    """Every node that the root depends on, each after its inputs, and the root last.

    >>> from chalkgrad.engine import Value
    >>> a, b = Value(2), Value(3)
    >>> [node.data for node in topological_order(a * b + a)]
    [2.0, 3.0, 6.0, 8.0]
    """
    if not isinstance(root, Node):
        raise TypeError(f"a graph starts from one Value, such as a loss, not {type(root).__name__}")
    return sort(root, seen={None})
