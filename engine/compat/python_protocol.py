"""How a Value compares, prints and shows its origin, and what it refuses to turn into."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn, Self

from ..node import Node
from ..plumbing.hooks import on_leaf_rebound
from ..stand_ins.reals import is_real


class _Readable:
    """A read-only property that gives way to a user's own attribute of the same name."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read, self.__doc__ = read, read.__doc__

    def __get__(self, node: Node | None, owner: type) -> Any:
        return self if node is None else self._read(node)


def input_nodes(node: Node) -> tuple[Any, ...]:
    """The Values that this one was made from, in order. Plain numbers are left out."""
    inputs = (node._left, node._right) if node._list is None else node._list[0]
    return tuple([source for source in inputs if source is not None])


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def method(self: Node, other: object) -> Any:
        if isinstance(other, Node):
            return compare(self.data, other.data)
        return bool(compare(self.data, other)) if is_real(other) else NotImplemented

    return method


def _in_place(operate: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`p -= step` makes a new node, as `p - step` does, and leaves the weight `p` as it was."""

    def method(self: Node, other: object) -> Any:
        if self._rule is None and not isinstance(other, Node):
            for listener in on_leaf_rebound:
                listener(self)
        return operate(self, other)

    return method


def _refusal(message: str) -> Callable[..., NoReturn]:
    def method(*_: object) -> NoReturn:
        raise TypeError(message)

    return method


class PythonProtocol(Node):
    __slots__ = ()

    @_Readable
    def op(self) -> Any:
        """The Op that made this Value, or None for a leaf."""
        return self._rule

    inputs = _Readable(input_nodes)

    @_Readable
    def is_leaf(self) -> bool:
        """Whether no op made this Value."""
        return self._rule is None

    def __pos__(self) -> Self:
        return self

    conjugate = __pos__  # NumPy's var and std ask for it

    __iadd__ = _in_place(operator.add)
    __isub__ = _in_place(operator.sub)

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        # Two Values are the same node or they are not, so that sets and dicts of nodes work.
        if isinstance(other, Node):
            return self is other
        return bool(self.data == other) if is_real(other) else NotImplemented

    def __bool__(self) -> bool:
        return bool(self.data)

    __float__ = _refusal(
        "a Value does not turn into a float, because its gradient would be lost: write v.exp() in "
        "place of math.exp(v), chalkgrad's mean(column) in place of pandas' column.mean(), and so "
        "on, or v.data for the number alone"
    )
    __round__ = __int__ = __trunc__ = __floor__ = __ceil__ = rint = _refusal(
        "a rounded Value would have no gradient: round its number, as in round(v.data, 2), "
        "int(v.data) or math.floor(v.data)"
    )
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __divmod__ = _refusal(
        "a Value has no // or %: write v.data // m for the whole part, which has no gradient, and "
        "v - m * (v.data // m) for v % m"
    )
    __xor__ = __rxor__ = _refusal("^ is not a power in Python: write x**2 for x squared")

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = f"label={str(self.label)!r}, " if self.label else ""
        return f"Value({label}data={self.data!r}, grad={self.grad!r})"
