"""Keeping tables aligned when θ takes five places to print, as `theta`."""

import itertools
from collections.abc import Iterator

from ..maths.spare_names import columns
from . import terminal  # noqa: F401  (it registers the respelling)


def respelled(text: str, encoding: str) -> str:
    """The text in what this encoding has. Each run of indented lines is a table."""

    def spell(words: str) -> str:
        return words.encode(encoding, "chalkgrad.respell").decode(encoding)

    if spell(text) == text:
        return text
    lines: list[str] = []
    for is_table, run in itertools.groupby(text.split("\n"), lambda line: line.startswith("  ")):
        rows = [[spell(place) for place in _places(line)] for line in run]
        if is_table:
            _realign(rows)
        lines += map("".join, rows)
    return "\n".join(lines)


def _places(line: str) -> list[str]:
    """What stands in each place of the terminal: a wide character takes two, and an accent none."""
    places: list[str] = []
    for character in line:
        if places and not columns(character):
            places[-1] += character
        else:
            places += [character] + [""] * (columns(character) - 1)
    return places


def _realign(rows: list[list[str]]) -> None:
    for start in list(_column_starts(rows)):
        reaching = [row for row in rows if len(row) > start and row[start - 1] == " "]
        widths = [columns("".join(row[:start])) for row in reaching]
        widest = max(widths)
        for row, width in zip(reaching, widths, strict=True):
            row[start - 1] += " " * (widest - width)


def _column_starts(rows: list[list[str]]) -> Iterator[int]:
    """The places after a gutter, which no row crosses unless with its last word."""
    for start in range(2, max(map(len, rows))):
        reaching = [row for row in rows if " " in row[start - 1 : -1]]
        if len(reaching) > 1 and all(row[start - 1] == " " for row in reaching):
            # Spaces inside formulas can line up by chance, so look for padding or a common sign.
            begun = [row for row in reaching if row[start] != " "]
            is_padded = any(row[start - 2] == " " for row in begun)
            if is_padded or {row[start] for row in begun} in ({"="}, {"->"}, {"→"}):
                yield start
