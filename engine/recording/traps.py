"""While a program is recorded, it must not look at a number: the next example's will differ.

The engine's own ops read `_number`. Comparisons, `bool`, printing and users' code all go through
`.data`, so a trap there catches every branch on a value. Whatever takes a derivative chooses its
way by the numbers too, and gives itself away by reading a node's recorded result, `_result`.
"""

import contextlib
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ..graph.view import inputs_of
from ..node import Node
from ..ops.definition import Op, Region
from ..value import Value
from .refusal import RecordingError, is_users, place_of_call

BRANCHES = "the code branches on a Value or reads its .data"
DRAWS = "the code draws random numbers"
_ADVICE = {
    BRANCHES: "for native speed use relu, maximum, minimum, abs or detach",
    DRAWS: "for native speed pass them in with the inputs",
}

_lock = threading.Lock()
_sprung: dict[int, list[RecordingError]] = {}  # for each thread that is recording
_DETACHED = Op("detach", lambda x: x, lambda y, x: 0.0, closed=Region("always", lambda y, x: True))


class Datum(Value):
    """An input that is a plain number on the eager path, and a Value only to be recorded."""

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # so that the user's isinstance(x, float) goes the same way
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") == "abc":
            frame = frame.f_back
        return float if is_users(frame.f_globals.get("__name__")) else Datum


def is_plain_when_eager(thing: Any) -> bool:
    """Whether this is a float, or was computed from the data alone while recording."""
    if not isinstance(thing, Value) or not _is_recording():
        return type(thing) is float
    waiting: list[Value | None] = [thing]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and id(node) not in seen:
            if node._rule is None and type(node) is not Datum:
                return False
            seen.add(id(node))
            waiting += inputs_of(node)
    return True


def refusal(cause: str, place: str) -> RecordingError:
    return RecordingError(cause, place, _ADVICE.get(cause, ""))


def _is_recording() -> bool:
    return threading.get_ident() in _sprung


def _trapped(function: Any, cause: str, test: Callable[..., bool] = lambda *_, **__: True) -> Any:
    """The function, refused to a recording thread if its arguments pass the test."""

    def trap(*arguments: Any, **named: Any) -> Any:
        if _is_recording() and test(*arguments, **named):
            error = refusal(cause, place_of_call(sys._getframe()))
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


_detach = Value.detach
_TRAPS: dict[tuple[Any, str], Any] = {
    (Value, "data"): _attribute("data", BRANCHES),
    (Value, "grad"): _attribute("grad", "the code reads a Value's .grad"),
    (Value, "_result"): _attribute(
        "_result", "the code takes a derivative or reads its own graph", True
    ),
    (Value, "detach"): lambda value: _DETACHED(value) if _is_recording() else _detach(value),
    # Values go by identity in these two, where the numbers that they stand for would not.
    (Value, "__eq__"): _trapped(Value.__eq__, BRANCHES, _any_plain),
    (Value, "__hash__"): _trapped(Value.__hash__, "the code looks up an input", _looked_up),
    # A generator made on the spot gets its seed in one of these ways, NumPy's too.
    (random, "_urandom"): _trapped(os.urandom, DRAWS),
    (random.Random, "seed"): _trapped(
        random.Random.seed, DRAWS, lambda _, a=None, *__, **___: a is None
    ),
}
_displaced: dict[tuple[Any, str], Any] = {}
_refuse_nesting = _trapped(lambda: None, "the code calls fit, predict or jit")


@contextlib.contextmanager
def traps_set() -> Iterator[None]:
    """The traps are in place only while some thread records, so they cost nothing otherwise."""
    _refuse_nesting()
    thread = threading.get_ident()
    sprung: list[RecordingError] = []
    try:
        with _lock:
            _sprung[thread] = sprung
            if len(_sprung) == 1:
                for (owner, name), trap in _TRAPS.items():
                    _displaced[owner, name] = vars(owner).get(name)
                    setattr(owner, name, trap)
        yield
    finally:
        with _lock:
            _sprung.pop(thread, None)
            while _displaced and not _sprung:
                (owner, name), original = _displaced.popitem()
                if original is None:
                    delattr(owner, name)
                else:
                    setattr(owner, name, original)
    if sprung:  # and the program caught the error
        raise sprung[0]
