"""What `gradcheck` found, as a table for a terminal or a notebook."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar, get_args

Verdict = Literal["wrong", "kink", "ill-conditioned", "inconclusive", "right"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)  # worst first

AGREES = "The gradient agrees with the function's slope"
NOT_FINITE = "A slope can be measured only where every input is finite."
RANDOM = (
    "f gives different results at the same point, so it has no slope to measure. "
    "If it draws random numbers, seed them inside f or draw them beforehand."
)

_HEADER = ("input", "at", "gradient", "slope from left", "slope from right", "verdict")
_MOST_ROWS = 20


def figure(x: float | None, digits: int = 11) -> str:
    """By default with enough digits to show the smallest error that counts as one."""
    return "?" if x is None else f"{x + 0.0:.{digits}g}"


def figure_of_slope(x: float | None) -> str:
    return "undefined" if x != x else figure(x)


class Row(NamedTuple):
    """One input. A slope is NaN where the function is undefined, and None if it is not known."""

    name: str
    at: float
    gradient: float
    left: float | None = None
    right: float | None = None
    verdict: Verdict = "inconclusive"
    message: str = ""
    op: str | None = None

    def cells(self) -> tuple[str, ...]:
        slopes = map(figure_of_slope, (self.left, self.right))
        return (self.name, figure(self.at), figure(self.gradient), *slopes, self.verdict)

    def sides_differ(self) -> str:
        """Why a kink is one."""
        return (
            f"its slope in {self.name} is {figure_of_slope(self.left)} from the left and "
            f"{figure_of_slope(self.right)} from the right, so no gradient is the right one."
        )


Judged = TypeVar("Judged", Row, "Report")


def worst_of(judged: Sequence[Judged]) -> Judged:
    """The first of those with the worst verdict."""
    return min(judged, key=lambda each: VERDICTS.index(each.verdict))


@dataclass(frozen=True, repr=False)
class Report:
    """True only when the verdict is `right`."""

    verdict: Verdict
    message: str
    value: float
    rows: Sequence[Row]
    op: str | None = None  # the op to blame, if there is one
    # For a derivative that was written elsewhere:
    digits: int | None = None  # how many were confirmed, in the arguments that are right
    reference: str = "high precision"  # or "floats"
    picture: str = ""  # of the entries that are off, in HTML
    shown: Sequence[int] | None = None  # the rows for the table, worst first, if there are many

    def __bool__(self) -> bool:
        return self.verdict == "right"

    @property
    def gradients(self) -> list[float]:
        return [row.gradient for row in self.rows]

    @property
    def worst(self) -> Row:
        return self.rows[self.shown[0]] if self.shown else worst_of(self.rows)

    @property
    def slopes(self) -> tuple[float | None, float | None]:
        """From the left and from the right, in the worst row."""
        return self.worst.left, self.worst.right

    def _table(self) -> tuple[list[tuple[str, ...]], str]:
        """The cells and a footnote. A long table keeps its worst rows."""
        rows = self.rows
        if self.shown:
            rows = [rows[index] for index in self.shown]
        elif len(rows) > _MOST_ROWS:
            rows = sorted(rows, key=lambda r: (r.left is None, VERDICTS.index(r.verdict)))
        rows = rows[:_MOST_ROWS]
        hidden = len(self.rows) - len(rows)
        note = f"and {hidden} more in .rows" if hidden else ""
        return [_HEADER, *(row.cells() for row in rows)], note

    def __repr__(self) -> str:
        table, note = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join(f"{c:{side}{w}}" for c, side, w in zip(row, "<>>>><", widths, strict=True))
            for row in table
        ]
        headline = textwrap.fill(f"{self.verdict}: {self.message}", 88, break_on_hyphens=False)
        return "\n".join(line.rstrip() for line in [headline, *lines, note] if line)

    def _repr_html_(self) -> str:
        table, note = self._table()
        rows = [
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for row, tag in zip(table, ["th"] + ["td"] * (len(table) - 1), strict=True)
        ]
        # The classes keep a notebook from typesetting a label that has $ in it.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{self.verdict}</b>: {html.escape(self.message)}</p>{self.picture}"
            f"<table><thead>{rows[0]}</thead><tbody>{''.join(rows[1:])}</tbody></table>{note}</div>"
        )
