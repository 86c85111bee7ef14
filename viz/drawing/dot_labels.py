"""Graphviz's HTML-like labels: typeset names, coloured numbers, and users' text kept as text."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..maths.typesetting import Formula
from ..style import number, sign_role

# Fonts with the same widths, so that a box fits its text wherever it is laid out and shown.
SANS = "Arial,Liberation Sans,Helvetica,sans-serif"
SERIF = "Times New Roman,Liberation Serif,Times,serif"
IN_PLACE = "Arial,Liberation Sans,sans-serif"  # marks the text of a grid, which is not centred


def text(words: str, size: float = 13, colour: str = "", *tags: str, face: str = "") -> str:
    """Literal text, inside tags such as "b" and "sub"."""
    if not words:
        return ""
    markup = html.escape(words).replace("\\", "\\\\")
    for tag in tags:
        markup = f"<{tag}>{markup}</{tag}>"
    settings = f' color="{colour}"' * bool(colour) + f' face="{face}"' * bool(face)
    return f'<font point-size="{size:g}"{settings}>{markup}</font>'


def in_place(words: str, size: float, colour: str = "") -> str:
    """Text that stays where Graphviz puts it, as in a grid, and is no line of its box."""
    return text(words, size, colour, face=IN_PLACE)


def typeset(formula: Formula, size: float = 13, colour: str = "") -> str:
    """A formula, with its letters in italics and its scripts small."""
    return "".join(_runs(formula, size, colour))


def wrapped(formula: Formula, size: float, colour: str, width: float) -> list[str]:
    """A formula on lines of about this width, which end after a comma or a sign."""
    lines, term = [""], ""
    for run in (*_runs(formula, size, colour), ""):
        term += run
        if not run or run.endswith((", </font>", "+ </font>")):
            if lines[-1] and width_of(lines[-1] + term) > width:
                lines.append("")
            lines[-1], term = lines[-1] + term, ""
    return lines


def _runs(formula: Formula, size: float, colour: str) -> Iterator[str]:
    tags: list[str] = []
    for piece in filter(None, re.split(r"(<.*?>)|(?<=[,+] )", formula.html)):
        if piece.startswith("</"):
            tags.pop()
        elif piece.startswith("<"):
            tags.append(piece[1:-1])
        elif scripts := [tag for tag in tags if tag in ("sub", "sup")]:
            yield text(html.unescape(piece), size - 3, colour, scripts[0])
        elif "i" in tags:
            yield text(html.unescape(piece), size + 3, colour, "i", face=SERIF)
        else:
            yield text(html.unescape(piece), size, colour)


def signed(x: float, colours: dict[str, str], size: float = 12, digits: int = 4) -> str:
    return text(number(x, digits, signed=True), size, colours[sign_role(x)], "b")


class Fixed(NamedTuple):
    """A line whose size in points does not depend on what is in it, so a blank moves nothing."""

    markup: str
    width: float
    height: int = 17
    fill: str = ""


class Table(NamedTuple):
    markup: str
    width: float


def width_of(markup: str) -> float:
    """About how many points wide a line of `text` is."""
    return sum(
        float(size) * sum(map(_ems, html.unescape(re.sub("<.*?>", "", words))))
        for size, words in re.findall(r'<font point-size="(.*?)".*?>(.*?)</font>', markup)
    )


def _ems(character: str) -> float:
    if character in "mwMW@%…" or unicodedata.east_asian_width(character) in "WF":
        return 0.8 if character in "mw" else 1.05
    return 0.3 if character in " .,:'[]()iljft" else 0.7 if character.isupper() else 0.56


Cell = str | Fixed | Table


def table(rows: Sequence[Sequence[Cell]], padding: int = 0) -> Table:
    markup = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    widths = [[width_of(x) if isinstance(x, str) else x.width + 2 for x in row] for row in rows]
    settings = f'border="0" cellspacing="0" cellpadding="{padding}"'
    return Table(f"<table {settings}>{markup}</table>", max(map(sum, widths)))


def grid(rows: Sequence[Sequence[Fixed]], fill: str) -> Table:
    """A table that keeps its size, however wide the box around it is."""
    width, height = sum(round(x.width + 2) for x in rows[0]), sum(row[0].height for row in rows)
    settings = f'fixedsize="true" width="{width}" height="{height}" bgcolor="{fill}"'
    return Table(table(rows).markup.replace("<table", f"<table {settings}", 1), width)


def label(lines: Iterable[Cell], padding: int = 1) -> str:
    return f"<{table([[line] for line in lines], padding).markup}>"


def _cell(cell: Cell) -> str:
    if isinstance(cell, Fixed):
        fill = f' bgcolor="{cell.fill}"' * bool(cell.fill)
        size = f'width="{cell.width + 2:.0f}" height="{cell.height}"'
        return f'<td fixedsize="true" {size}{fill}>{cell.markup}</td>'
    return f"<td>{cell.markup if isinstance(cell, Table) else cell or ' '}</td>"
