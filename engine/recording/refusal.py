"""Why a program cannot be turned into machine code, and at which of the user's lines."""

import sys
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

_LIBRARIES = {"chalkgrad", "numpy", *sys.stdlib_module_names}


class RecordingError(TypeError):
    """One recorded graph cannot stand for this program, so it runs on the eager engine alone."""

    def __init__(self, cause: str, place: str = "", advice: str = "") -> None:
        super().__init__(cause + (place and f" ({place})") + (advice and f"; {advice}"))


def is_users(module: str | None) -> bool:
    return str(module).partition(".")[0] not in _LIBRARIES


def _first_of_users(frames: Iterable[tuple[FrameType, int]]) -> str:
    for frame, line in frames:
        if is_users(frame.f_globals.get("__name__")):
            return f"{frame.f_code.co_filename}, line {line}"
    return ""


def place_of_call(frame: FrameType) -> str:
    return _first_of_users(traceback.walk_stack(frame))


def place_of_error(error: BaseException) -> str:
    return _first_of_users(reversed(list(traceback.walk_tb(error.__traceback__))))


def place_of_definition(*callables: Any) -> str:
    """Where the user wrote these functions, or these objects' `__call__`."""
    functions = [c if hasattr(c, "__code__") else type(c).__call__ for c in callables]
    return " or ".join(
        f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}"
        for function in functions
        if hasattr(function, "__code__") and is_users(function.__module__)
    )


def failure(doing: str, error: Exception, *culprits: Any) -> RecordingError:
    """The refusal for an error that the user's code raised."""
    if isinstance(error, RecordingError):
        return error
    cause = f"{doing} raised {type(error).__name__}: {' '.join(str(error).split())}"
    return RecordingError(cause, place_of_error(error) or place_of_definition(*culprits))
