"""Nodes made by hand: in micrograd's way, with a `_backward` closure, or in microgpt's."""

from collections.abc import Callable, Iterable

from ..node import Node
from ..stand_ins.reals import as_float


def _no_rule() -> None:
    """As in micrograd, a node passes nothing back until it is given a `_backward`."""


class Closure:
    """Takes the place of an Op for one node. It can be run, but its formula cannot be read."""

    def __init__(self, name: str, run: Callable[[], object] = _no_rule) -> None:
        self.name = self.notation = name
        self.run = run

    def probe(self, node: Node) -> list[float]:
        """The local slope for each input: what it gains from an upstream gradient of 1."""
        inputs = node._list[0]
        touched = (node, *inputs)
        held = [each._gradient for each in touched]
        try:
            for source in inputs:
                source._gradient = 0.0
            node._gradient = 1.0
            self.run()
            return [source._gradient for source in inputs]
        finally:
            for each, gradient in zip(touched, held, strict=True):
                each._gradient = gradient

    def refusal(self, purpose: str) -> TypeError:
        """The error for whatever needs the formula."""
        return TypeError(
            f"{purpose} needs each node's formula, but the node {self.name!r} has only a _backward "
            "closure or slopes given as numbers: define it with Op(name, forward, partial) instead"
        )


def attach_by_hand(node: Node, children: Iterable[Node], rule: str | Iterable[float]) -> None:
    """For `Value(t, (x,), "name")`, and for `Value(t, (x,), (slope,))`."""
    children = tuple(children)
    if isinstance(rule, str) or not isinstance(rule, Iterable):
        attach(node, children, Closure(rule))
        return
    slopes = [as_float(slope, "each local slope") for slope in rule]
    if len(slopes) != len(children):
        raise ValueError(
            f"a Value needs one local slope for each child, not {len(slopes)} for {len(children)}"
        )

    def pass_back() -> None:
        for child, slope in zip(children, slopes, strict=True):
            child._gradient += node._gradient * slope

    attach(node, children, Closure("f", pass_back))


def attach(node: Node, children: Iterable[Node], rule: Closure) -> None:
    """Make `node` a closure node of these children, each counted once as in micrograd's set."""
    inputs = tuple(dict.fromkeys(children))
    for child in inputs:
        if not isinstance(child, Node):
            raise TypeError(
                f"_children must be Values, not {type(child).__name__}; "
                'to name a Value, write Value(2.0, label="x")'
            )
    node._rule, node._result = rule, node._number
    node._left = node._right = node._left_data = node._right_data = None
    node._list = inputs, [child._number for child in inputs]
