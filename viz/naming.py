"""What to call each node, and how a name is cut down for display."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.symbol import Label

LONGEST_LABEL = 32
_FRAMES_SEARCHED = 3
_HISTORY = re.compile(r"_+\d*|_[io]h|Out")  # where IPython keeps earlier results
# Controls, lone surrogates, and the marks that break a line or turn the text around.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def names_for(order: Iterable[Value]) -> dict[Value, Label]:
    """Each node's label, or else the name of the caller's variable that holds it.

    >>> x, y = Value(1), Value(2, label="height")
    >>> list(names_for([x, y, x + y]).values())
    ['x', 'height']
    """
    held: dict[Value, str] = {}
    for name, thing in _callers_variables():
        # type(), as isinstance() would wake any lazy proxy among the variables.
        if issubclass(type(thing), Value) and _is_a_name(str(name)):
            held.setdefault(thing, str(name))
    return {
        node: label if isinstance(label, (str, Symbol)) else str(label)
        for node in order
        if (label := node.label or held.get(node))
    }


def _is_a_name(name: str) -> bool:
    """Whether a person wrote it. Tools keep their own variables under other kinds of name."""
    return name.isidentifier() and not _HISTORY.fullmatch(name)


def _callers_variables() -> Iterator[tuple[str, Any]]:
    """The variables of the nearest frames outside chalkgrad, and then their globals."""
    frames: list[Any] = []
    frame: Any = sys._getframe()
    while frame and len(frames) < _FRAMES_SEARCHED:
        in_our_module = str(frame.f_globals.get("__name__")).startswith("chalkgrad.")
        if not in_our_module or frame.f_code.co_filename.startswith("<doctest"):
            frames.append(frame)
            if frame.f_code.co_name == "<module>":  # beyond a cell or a script is its runner
                break
        frame = frame.f_back
    for scope in [frame.f_locals for frame in frames] + [frame.f_globals for frame in frames[:1]]:
        yield from list(scope.items())


def shorten(text: object, longest: int = LONGEST_LABEL) -> str:
    r"""One printable line of at most `longest` characters.

    >>> print(shorten("two\nlines"), shorten("abcdefgh", 5))
    two\nlines abcd…
    """
    line = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text)[: longest + 1])
    return line if len(line) <= longest else line[: longest - 1] + "…"


def columns(text: str) -> int:
    """How many places the text takes up in a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
