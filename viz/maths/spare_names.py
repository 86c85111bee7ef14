"""Names for nodes that have none, and the room that a name takes."""

import itertools
import unicodedata
from collections.abc import Iterable, Iterator

from chalkgrad.engine import Symbol
from chalkgrad.engine.symbol import Label


def spare_names(used: Iterable[Label]) -> Iterator[Symbol]:
    """v with a number, as in the textbooks, but none that could be taken for a name in use."""
    taken = {str(name).replace("_", "") for name in set(used)}
    return (Symbol("v", n) for n in itertools.count(1) if f"v{n}" not in taken)


def columns(text: str) -> int:
    """How many places the text takes up in a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
