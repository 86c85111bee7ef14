"""Graphviz's HTML-like labels: typeset names, coloured numbers, and users' text kept as text."""

import html
from collections.abc import Iterable

from chalkgrad.engine import Symbol
from chalkgrad.engine.symbol import Label

from .naming import shorten
from .style import number, sign_role

_TABLE = '<table border="0" cellspacing="0" cellpadding="0"'
_LONGEST_SCRIPT = 12


def text(words: str, size: float | None = None, colour: str | None = None, tag: str = "") -> str:
    """Literal text. `tag` is "b" or "i"."""
    markup = html.escape(words).replace("\\", "\\\\") or " "
    if tag:
        markup = f"<{tag}>{markup}</{tag}>"
    settings = f' point-size="{size}"' * bool(size) + f' color="{colour}"' * bool(colour)
    return f"<font{settings}>{markup}</font>" if settings else markup


def signed(x: float, colours: dict[str, str], size: float = 12, digits: int = 4) -> str:
    return text(number(x, digits, signed=True), size, colours[sign_role(x)], "b")


def cell(markup: str) -> str:
    return f"<td>{markup}</td>"


def name_cells(name: Label, colour: str | None = None, power: str = "", size: float = 16) -> str:
    """A name. Its scripts stand one above the other, which <sub> and <sup> cannot do."""
    symbol = name if isinstance(name, Symbol) else Symbol(name)
    stem = shorten(symbol.name)
    if len(stem) == 1:
        cells = cell(f'<font face="Times-Italic">{text(stem, size, colour)}</font>')
    else:
        cells = cell(text(stem, size - 3, colour, "i"))
    below = "" if symbol.sub is None else shorten(symbol.sub, _LONGEST_SCRIPT)
    above = "" if symbol.sup is None else f"({shorten(symbol.sup, _LONGEST_SCRIPT)})"
    if above or below or power:
        scripts = "".join(
            f'<tr><td align="left">{text(script, 9, colour)}</td></tr>'
            for script in (above + power, below)
        )
        cells += cell(f"{_TABLE}>{scripts}</table>")
    return cells


def line(cells: str) -> str:
    """Cells side by side. The empty ones at each end take up the slack, to keep them together."""
    return f'{_TABLE} align="center" fixedsize="false"><tr>{cells}</tr></table>'


def row(markup: str, tooltip: str = "", width: int = 0) -> str:
    settings = f' title="{tooltip}"' * bool(tooltip) + f' width="{width}"' * bool(width)
    return f"<tr><td{settings}>{markup}</td></tr>"


def label(rows: Iterable[str]) -> str:
    return f'<<table border="0" cellspacing="0" cellpadding="1">{"".join(rows)}</table>>'
