"""Pickling and copying graphs of any depth.

Python copies an object by recursing into what it holds, which overflows on a long chain. So a
node first lists everything that it depends on, inputs first, and by the time each is copied its
own inputs are done. Python's memo does the rest, so nodes that were shared stay shared.
"""

import copy
import threading
import weakref
from typing import Any, Self

from ..backward import sort
from ..node import NO_PASS_YET, UNREACHED, Node
from ..plumbing.old_pickles import upgraded_node
from .closure import Closure

_current = threading.local()


class _Listed:
    """Holds the nodes that the running pickle has listed, so that each is listed once.

    It goes into the pickle, so the pickler's memo keeps it alive for exactly as long as needed.
    """

    def __init__(self) -> None:
        self.seen: set[Node | None] = {None}
        self.claimed = False
        _current.listed = weakref.ref(self)

    @staticmethod
    def current() -> "_Listed":
        return (hasattr(_current, "listed") and _current.listed()) or _Listed()

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickler asks only once, so a second request is from another, which needs its own list.
        fresh = [_Listed()] if self.claimed else []
        self.claimed = True
        return list, (fresh,)


class Copyable(Node):
    __slots__ = ()

    def __getstate__(self) -> tuple[Any, ...]:
        if type(self._rule) is Closure:
            raise self._rule.refusal("copying or pickling")
        zero = "no pass" if self._gradient is NO_PASS_YET else None
        gradient = "unreached" if self._gradient is UNREACHED else zero or self._gradient
        made = (self._rule, self._left, self._right, self._list)
        numbers = (self._left_data, self._right_data, self._result)
        return self._number, gradient, self.label, *made, *numbers, _extras(self)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._number, gradient, self.label, *made, extras = upgraded_node(state)[-11:]
        self._rule, self._left, self._right, self._list = made[:4]
        self._left_data, self._right_data, self._result = made[4:]
        self._gradient = _ZEROS[gradient] if type(gradient) is str else gradient
        if extras:
            vars(self).update(extras)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        state = self.__getstate__()
        if self._rule is not None:
            listed = _Listed.current()
            state = (listed, sort(self, listed.seen)[:-1] or None, *state)
        return _blank, (type(self),), state

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__setstate__(self.__getstate__())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        seen = memo.setdefault(id(_Listed), {None})  # shared by the whole of one deep copy
        fresh = [node for node in sort(self, seen) if id(node) not in memo]
        for node in fresh:
            twin = memo[id(node)] = node.__copy__()
            twin._left, twin._right = memo.get(id(node._left)), memo.get(id(node._right))
            if node._list is not None:
                inputs, numbers = node._list
                twin._list = tuple([memo.get(id(source)) for source in inputs]), numbers
        for node in fresh:  # last, because a user's own attributes may point anywhere
            if extras := _extras(node):
                vars(memo[id(node)]).update(copy.deepcopy(extras, memo))
        result: Self = memo[id(self)]
        return result


_ZEROS = {"no pass": NO_PASS_YET, "unreached": UNREACHED}


def _extras(node: Node) -> dict[str, Any] | None:
    """Attributes that the user added, such as `p.m`."""
    extras = vars(node)
    if not extras:
        del node.__dict__  # asking made an empty dict, which would stay on every node
    return extras or None


def _blank(kind: type[Node]) -> Node:
    return object.__new__(kind)
