"""What learners' code relies on in micrograd: `_prev`, `_op`, `_backward`, and subclassing."""

from collections.abc import Callable, Iterable, Set
from typing import Any, Self

from ..backward import pass_back
from ..node import Node
from .closure import Closure, attach
from .python_protocol import input_nodes

# micrograd writes these operators with +, * and **, so a subclass that changes those changes these.
_DERIVED: dict[str, tuple[set[str], Callable[..., Any]]] = {
    "__radd__": ({"__add__"}, lambda self, other: self + other),
    "__rmul__": ({"__mul__"}, lambda self, other: self * other),
    "__neg__": ({"__mul__"}, lambda self: self * -1),
    "__sub__": ({"__add__"}, lambda self, other: self + (-other)),
    "__rsub__": ({"__add__", "__mul__"}, lambda self, other: other + (-self)),
    "__truediv__": ({"__mul__"}, lambda self, other: self * other**-1),
    "__rtruediv__": ({"__pow__"}, lambda self, other: other * self**-1),
}


class MicrogradProtocol(Node):
    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        value = next(base for base in cls.__mro__ if MicrogradProtocol in base.__bases__)

        def is_changed(name: str) -> bool:
            return getattr(cls, name, None) is not getattr(value, name, None)

        for name, (made_of, method) in _DERIVED.items():
            if any(map(is_changed, made_of)) and not is_changed(name):
                setattr(cls, name, method)

    @property
    def _prev(self) -> Set[Self]:
        """The input nodes: equal to micrograd's set, but in a fixed order."""
        return dict.fromkeys(input_nodes(self)).keys()

    @_prev.setter
    def _prev(self, children: Iterable[Self]) -> None:
        inputs = tuple(children)
        if inputs:
            attach(self, inputs, Closure(self._op, self._frozen_backward()))
        else:  # how micrograd programs cut a node off from its history
            self._rule = self._left = self._right = self._list = None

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
        for part in ("_rule", "_left", "_right", "_list", "_left_data", "_right_data", "_result"):
            setattr(twin, part, getattr(self, part))

        def step() -> None:
            twin._gradient = self._gradient
            pass_back([twin])

        return step
