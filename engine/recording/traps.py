"""While a program is recorded, it must not look at a number: the next example's will differ.

The engine's own ops read `_number`. Comparisons, `bool`, printing and users' code all go through
`.data`, so a trap there catches every branch on a value. Whatever takes a derivative chooses its
way by the numbers too, and gives itself away by reading a node's recorded result, `_result`.
"""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..graph.view import inputs_of, op_of
from ..node import Node
from ..ops.definition import Op, Region
from ..value import Value
from .refusal import INDEXES, LOOK_UP, RecordingError, place_of_call

_BRANCHES = "the code branches on a Value or an input, or reads .data"
_CHOOSE = "for native speed use relu, maximum, minimum, abs, detach or lookup"
_ADVICE = {_BRANCHES: _CHOOSE, INDEXES: LOOK_UP}

_lock = threading.Lock()
_sprung: dict[int, list[RecordingError]] = {}  # for each thread that is recording
_DETACHED = Op("detach", lambda x: x, lambda y, x: 0.0, closed=Region("always", lambda y, x: True))


class Datum(Value):
    """An input that is a plain number on the eager path, and a Value only to be recorded."""

    __slots__ = ()


def is_plain_when_eager(thing: Any) -> bool:
    """Whether this is a float, or was computed from the data alone while recording."""
    if not isinstance(thing, Value) or not is_recording():
        return type(thing) is float
    waiting: list[Value | None] = [thing]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and id(node) not in seen:
            if op_of(node) is None and type(node) is not Datum:
                return False
            seen.add(id(node))
            waiting += inputs_of(node)
    return True


def is_recording() -> bool:
    return threading.get_ident() in _sprung


def _trapped(function: Any, cause: str, test: Callable[..., bool] = lambda *_, **__: True) -> Any:
    """The function, refused to a recording thread if its arguments pass the test."""

    def trap(*arguments: Any, **named: Any) -> Any:
        if is_recording() and test(*arguments, **named):
            error = RecordingError(cause, place_of_call(sys._getframe()), _ADVICE.get(cause, ""))
            _sprung[threading.get_ident()].append(error)
            raise error
        return function(*arguments, **named)

    return trap


def _attribute(name: str, reading: str, may_write: bool = False) -> property:
    plain = getattr(Node, name)
    write = _trapped(plain.__set__, f"the code sets a Value's .{name}")
    return property(_trapped(plain.__get__, reading), plain.__set__ if may_write else write)


def _any_plain(*things: Any) -> bool:
    return any(map(is_plain_when_eager, things))


def _looked_up(value: Value) -> bool:
    is_sorting = sys._getframe(2).f_globals.get("__name__", "").startswith("chalkgrad.engine.")
    return not is_sorting and is_plain_when_eager(value)


def _new_leaf(leaf: Value, data: Any, *rest: Any, **named: Any) -> None:
    """Value(x) of an input must follow the input, and so becomes a node that passes it on."""
    if type(data) is float or not is_plain_when_eager(data):
        return _init(leaf, data, *rest, **named)
    _init(leaf, data._number, *rest, **named)
    if leaf._rule is None:  # or else it has a closure, and is refused for that
        leaf._rule, leaf._left, leaf._left_data = _DETACHED, data, data._number
    return None


_detach, _init = Value.detach, Value.__init__
_TRAPS: dict[str, Any] = {
    "data": _attribute("data", _BRANCHES),
    "grad": _attribute("grad", "the code reads a Value's .grad"),
    "_result": _attribute("_result", "the code takes a derivative or reads its own graph", True),
    "detach": lambda value: _DETACHED(value) if is_recording() else _detach(value),
    "__init__": _new_leaf,
    # Values go by identity in these two, where the numbers that they stand for would not.
    "__eq__": _trapped(Value.__eq__, _BRANCHES, _any_plain),
    "__hash__": _trapped(Value.__hash__, INDEXES, _looked_up),
}
_displaced: dict[str, Any] = {}


@contextlib.contextmanager
def traps_set() -> Iterator[None]:
    """The traps are in place only while some thread records, so they cost nothing otherwise."""
    thread = threading.get_ident()
    sprung: list[RecordingError] = []
    try:
        with _lock:
            _sprung[thread] = sprung
            if len(_sprung) == 1:
                for name, trap in _TRAPS.items():
                    _displaced[name] = vars(Value).get(name)
                    setattr(Value, name, trap)
        yield
    finally:
        with _lock:
            _sprung.pop(thread, None)
            while _displaced and not _sprung:
                name, original = _displaced.popitem()
                if original is None:
                    delattr(Value, name)
                else:
                    setattr(Value, name, original)
    if sprung:  # and the program caught the error
        raise sprung[0]
