"""Graphviz's HTML-like labels: typeset names, coloured numbers, and users' text kept as text."""

import html
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ..maths.typesetting import Formula
from ..style import number, sign_role

# Fonts with the same widths, so that a box fits its text wherever it is laid out and shown.
SANS = "Arial,Liberation Sans,Helvetica,sans-serif"
SERIF = "Times New Roman,Liberation Serif,Times,serif"


def text(words: str, size: float = 13, colour: str = "", *tags: str, face: str = "") -> str:
    """Literal text, inside tags such as "b" and "sub"."""
    if not words:
        return ""
    markup = html.escape(words).replace("\\", "\\\\")
    for tag in tags:
        markup = f"<{tag}>{markup}</{tag}>"
    settings = f' color="{colour}"' * bool(colour) + f' face="{face}"' * bool(face)
    return f'<font point-size="{size:g}"{settings}>{markup}</font>'


def typeset(formula: Formula, size: float = 13, colour: str = "") -> str:
    """A formula, with its letters in italics and its scripts small."""
    runs: list[str] = []
    tags: list[str] = []
    for piece in re.split(r"(<.*?>)", formula.html):
        if piece.startswith("</"):
            tags.pop()
        elif piece.startswith("<"):
            tags.append(piece[1:-1])
        elif scripts := [tag for tag in tags if tag in ("sub", "sup")]:
            runs.append(text(html.unescape(piece), size - 3, colour, scripts[0]))
        elif "i" in tags:
            runs.append(text(html.unescape(piece), size + 3, colour, "i", face=SERIF))
        else:
            runs.append(text(html.unescape(piece), size, colour))
    return "".join(runs)


def signed(x: float, colours: dict[str, str], size: float = 12, digits: int = 4) -> str:
    return text(number(x, digits, signed=True), size, colours[sign_role(x)], "b")


class Fixed(NamedTuple):
    """A line whose size in points does not depend on what is in it, so a blank moves nothing."""

    markup: str
    width: float
    height: int = 17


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


def label(lines: Iterable[str | Fixed], padding: int = 1) -> str:
    rows = "".join(f"<tr>{_cell(line)}</tr>" for line in lines)
    return f'<<table border="0" cellspacing="0" cellpadding="{padding}">{rows}</table>>'


def _cell(line: str | Fixed) -> str:
    if isinstance(line, str):
        return f"<td>{line or ' '}</td>"
    size = f'width="{line.width + 2:.0f}" height="{line.height}"'
    return f'<td fixedsize="true" {size}>{line.markup or " "}</td>'
