"""`_prev`, `_op` and `_backward`: the private names of micrograd that learners' code relies on."""

from collections.abc import Callable, Iterable, Set
from typing import Self

from ..backward import pass_back
from ..node import Node, record_of
from .closure import Closure, attach


class MicrogradProtocol(Node):
    __slots__ = ()

    @property
    def _prev(self) -> Set[Self]:
        """The input nodes: equal to micrograd's set, but in a fixed order."""
        return dict.fromkeys(node for node in record_of(self).inputs if node is not None).keys()

    @_prev.setter
    def _prev(self, children: Iterable[Self]) -> None:
        inputs = tuple(children)
        if inputs:
            attach(self, inputs, Closure(self._op, self._frozen_backward()))
        else:  # how micrograd programs cut a node off from its history
            self._rule = self._first = self._second = self._a = self._b = None

    @property
    def _op(self) -> str:
        return "" if self._rule is None else str(self._rule.name)

    @_op.setter
    def _op(self, name: str) -> None:
        attach(self, self._prev, Closure(name, self._frozen_backward()))

    @property
    def _backward(self) -> Callable[[], object]:
        """Call it to pass this node's gradient to its inputs: one step, by hand."""
        return self._frozen_backward()

    @_backward.setter
    def _backward(self, run: Callable[[], object]) -> None:
        if type(self._rule) is Closure:
            self._rule.run = run
        else:
            attach(self, self._prev, Closure(self._op, run))

    def _frozen_backward(self) -> Callable[[], object]:
        """The node's present rule, which stays the same if the node is then given another."""
        if type(self._rule) is Closure:
            return self._rule.run
        twin = Node()
        for part in ("_rule", "_first", "_second", "_a", "_b", "_y"):
            setattr(twin, part, getattr(self, part))

        def step() -> None:
            twin._gradient = self._gradient
            pass_back([twin])

        return step
