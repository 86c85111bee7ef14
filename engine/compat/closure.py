"""Nodes made in micrograd's way: `Value(t, (x,), "name")`, with a `_backward` closure."""

from collections.abc import Callable, Iterable

from ..node import Node


def _no_rule() -> None:
    """As in micrograd, a node passes nothing back until it is given a `_backward`."""


class Closure:
    """Takes the place of an Op for one node. It can be run, but its formula cannot be read."""

    slopes = (None, None)

    def __init__(self, name: str, run: Callable[[], object] = _no_rule) -> None:
        self.name = self.notation = name
        self.run = run

    def probe(self, node: Node) -> list[float]:
        """The local slope for each input: what it gains from an upstream gradient of 1."""
        touched = (node, *node._b)
        held = [each._gradient for each in touched]
        try:
            for source in node._b:
                source._gradient = 0.0
            node._gradient = 1.0
            self.run()
            return [source._gradient for source in node._b]
        finally:
            for each, gradient in zip(touched, held, strict=True):
                each._gradient = gradient

    def refusal(self, purpose: str) -> TypeError:
        """The error for whatever needs the formula."""
        return TypeError(
            f"{purpose} needs each node's formula, but the node {self.name!r} has only a _backward "
            "closure: define it with Op(name, forward, partial) instead"
        )


def attach(node: Node, children: Iterable[Node], rule: Closure) -> None:
    """Make `node` a closure node of these children, each counted once as in micrograd's set."""
    inputs = tuple(dict.fromkeys(children))
    for child in inputs:
        if not isinstance(child, Node):
            raise TypeError(
                f"_children must be Values, not {type(child).__name__}; "
                'to name a Value, write Value(2.0, label="x")'
            )
    node._rule, node._first, node._second = rule, None, None
    node._a, node._b, node._y = [child._number for child in inputs], inputs, node._number
