"""While a program is recorded, it must not look at a number: the next example's will differ.

The engine's own ops read `_number`. Comparisons, `bool`, printing and users' code all go through
`.data`, so a trap there catches every branch on a value. Whatever takes a derivative chooses its
way by the numbers too, and gives itself away by reading a node's recorded result, `_y`.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from ..node import Node
from ..op import Op, Region
from ..value import Value
from .refusal import RecordingError, place_of_call

_lock = threading.Lock()
_sprung: dict[int, list[RecordingError]] = {}  # for each thread that is recording
_detach = Value.detach
_DETACHED = Op("detach", lambda x: x, lambda y, x: 0.0, closed=Region("always", lambda y, x: True))


def is_recording() -> bool:
    """Whether the Values that this thread sees stand for every example, and not just for one."""
    return threading.get_ident() in _sprung


def _refuse_if_recording(cause: str, advice: str = "") -> None:
    """For code that is about to act on a Value's number in a way that leaves no node."""
    if is_recording():
        error = RecordingError(cause, place_of_call(sys._getframe()), advice)
        _sprung[threading.get_ident()].append(error)
        raise error


def _trapped(name: str, reading: str, writing: str = "", advice: str = "") -> property:
    plain: Any = getattr(Node, name)

    def read(value: Value) -> Any:
        _refuse_if_recording(reading, advice)
        return plain.__get__(value)

    def write(value: Value, number: float) -> None:
        _refuse_if_recording(writing)
        plain.__set__(value, number)

    return property(read, write if writing else plain.__set__)


_TRAPS = {
    "data": _trapped(
        "data",
        "the code branches on a Value or reads its .data",
        "the code sets a Value's .data",
        "for native speed use relu, maximum, minimum, abs or detach",
    ),
    "grad": _trapped("grad", "the code reads a Value's .grad", "the code sets a Value's .grad"),
    "_y": _trapped("_y", "the code takes a derivative, or looks into its own graph"),
    "detach": lambda value: _DETACHED(value) if is_recording() else _detach(value),
}
_displaced: dict[str, Any] = {}


@contextlib.contextmanager
def traps_set() -> Iterator[None]:
    """The traps are in place only while some thread records, so they cost nothing otherwise."""
    _refuse_if_recording("the code calls fit, predict or jit")
    thread = threading.get_ident()
    sprung: list[RecordingError] = []
    try:
        with _lock:
            _sprung[thread] = sprung
            if len(_sprung) == 1:
                _displaced.update({name: vars(Value).get(name) for name in _TRAPS})
                for name, trap in _TRAPS.items():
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
