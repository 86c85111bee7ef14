"""What to call each node, and how a name is cut down for display."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from ..symbol import Label, Symbol
from ..value import Value

LONGEST_LABEL = 32
_FRAMES_SEARCHED = 3
_HISTORY = r"_+\d*|_[io]h|Out"  # where IPython keeps earlier results
# Controls, lone surrogates, and the marks that break a line or turn the text around.
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def names_for(order: Iterable[Value]) -> dict[Value, Label]:
    """Each node's label, or else the name of the caller's variable that holds it.

    >>> x, y = Value(1), Value(2, label="height")
    >>> list(names_for([x, y, x + y]).values())
    ['x', 'height']
    """
    held = variables_holding_values()
    return {
        node: label if isinstance(label, (str, Symbol)) else str(label)
        for node in order
        if (label := node.label or held.get(node))
    }


def variables_holding_values() -> dict[Value, str]:
    held: dict[Value, str] = {}
    for name, thing in _callers_variables():
        # type(), as isinstance() would wake any lazy proxy among the variables.
        if issubclass(type(thing), Value) and _is_a_name(str(name)):
            held.setdefault(thing, str(name))
    return held


def _is_a_name(name: str) -> bool:
    """Whether a person wrote it. Tools keep their own variables under other kinds of name."""
    return name.isidentifier() and not re.fullmatch(_HISTORY, name)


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
    line = re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], str(text)[: longest + 1])
    return line if len(line) <= longest else line[: longest - 1] + "…"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "path"), counted(2000, "other leaf"), counted(2, "bias")
    ('1 path', '2,000 other leaves', '2 biases')
    """
    plural = f"{noun}s".replace("leafs", "leaves").replace("biass", "biases")
    return f"{count:,} {noun if count == 1 else plural}"
