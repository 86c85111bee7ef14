"""Why a program cannot be turned into machine code, and at which of the user's lines."""

import re
import traceback
from collections.abc import Iterable
from itertools import dropwhile, takewhile
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..plumbing.users_code import is_users


class Cause(NamedTuple):
    words: str
    advice: str = ""
    is_side_effect: bool = False


BRANCHES = Cause(
    "the code branches on a Value or an input, or reads .data",
    "for native speed use chalkgrad's relu, maximum, minimum, abs, detach or lookup",
)
INDEXES = Cause(
    "the code uses an input as an index, a key or a whole number",
    "for native speed write lookup(table, x) in place of table[x]",
)
REMAINDER = Cause(
    "the code uses // or % on an input",
    "for native speed work it out beforehand, as a column of X or an argument",
)
AS_A_FLOAT = Cause(
    "the code uses an input as a plain float",
    "for native speed write sin for math.sin and leave out float(), or work it out beforehand",
)
# How Python, NumPy and Value object to a Value that stands in for a plain number.
_COMPLAINTS = {
    r"(valid|as) indices|slices, not Value|as an integer|rounded Value": INDEXES,
    "a Value has no // or %": REMAINDER,
    "does not turn into a float": AS_A_FLOAT,
}


class RecordingError(TypeError):
    """One recorded graph cannot stand for this program, so it runs on the eager engine alone."""

    def __init__(self, cause: str, place: str = "", advice: str = "") -> None:
        super().__init__(cause + (place and f" ({place})") + (advice and f"; {advice}"))


class NotPureError(RecordingError):
    """The program may keep state or have side effects, so each call of it must really be made."""


def _first_of_users(frames: Iterable[tuple[FrameType, int]]) -> str:
    """Of frames that are listed from the innermost out."""
    frames = dropwhile(lambda pair: not is_users(pair[0].f_globals), frames)
    place = ""
    for frame, line in list(takewhile(lambda pair: is_users(pair[0].f_globals), frames))[::-1]:
        place = place_of_line(frame.f_code, frame.f_globals, line, place)
    return place


def place_of_line(code: CodeType, space: dict[str, object], line: int, caller: str) -> str:
    """Inside an installed package, it is the line that led to the package."""
    if "-packages" in code.co_filename and caller and "-packages" not in caller:
        package = str(space.get("__name__")).partition(".")[0]
        return f"{caller.partition(', inside')[0]}, inside {package}"
    return f"{code.co_filename}, line {line}"


def place_of_call(frame: FrameType) -> str:
    return _first_of_users(traceback.walk_stack(frame))


def place_of_definition(*callables: Any) -> str:
    """Where the user wrote these functions, or these objects' `__call__`."""
    functions = [c if hasattr(c, "__code__") else type(c).__call__ for c in callables]
    return " or ".join(
        f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}"
        for function in functions
        if hasattr(function, "__code__") and is_users(function.__globals__)
    )


def failure(doing: str, error: Exception, *culprits: object) -> RecordingError:
    """The refusal for an error that the user's code raised."""
    if isinstance(error, RecordingError):
        return error
    cause = f"{doing} raised {type(error).__name__}: {' '.join(str(error).split())}"
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    place = _first_of_users(frames) or place_of_definition(*culprits)
    for complaint, (words, advice, _) in _COMPLAINTS.items():
        if re.search(complaint, cause):
            return RecordingError(words, place, advice)
    return RecordingError(cause, place)
