"""Sections of equations, as every explanation has them, in text and in LaTeX."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..maths import typesetting as ts
from ..maths.typesetting import Formula, columns, name_formula, row

_NUMBERS = r"(?:[-+\d.e…]|inf|nan|, )+"
_MATRIX = re.compile(rf"(?<![\w)\]])(\[(?:\[{_NUMBERS}\](?:, )?)+\]|\[{_NUMBERS}\])")
_SHORT_NOTE = 10  # characters, as in a shape, which stay on the line


class Equation(NamedTuple):
    """left = the first of `rights`, = the next on a line below, and so on."""

    left: Formula
    rights: Sequence[Formula]
    note: Formula | None = None
    relation: Formula = ts.EQUALS


class Section(NamedTuple):
    title: Formula
    equations: Sequence[Equation]


def descent(weight: Formula, slope: Formula) -> Equation:
    step = row(weight, ts.MINUS, name_formula("η"), ts.TIMES, slope)
    return Equation(weight, [step], None, ts.sign("←", r"\leftarrow "))


def as_text(sections: Sequence[Section]) -> Iterator[str]:
    for title, equations in sections:
        yield f"\n{title}:"
        for left, rights, note, relation in equations:
            margin = " " * columns(left.text)
            lines = [
                line
                for place, right in enumerate(rights)
                for line in with_matrices(f"  {margin if place else left}{relation}", right.text)
            ]
            if note and len(note.text) <= _SHORT_NOTE:
                lines[-1] += f"    ({note})"
            elif note:
                lines.append(f"  {margin}   ({note})")
            yield from lines


def with_matrices(start: str, text: str) -> list[str]:
    """A line that has a matrix in it becomes several, and its vectors stand as columns.

    >>> print(*with_matrices("y = ", "[[1, -2], [30, 4]] [5, 6]"), sep="\\n")
    y = ⎡  1 -2 ⎤ ⎡ 5 ⎤
        ⎣ 30  4 ⎦ ⎣ 6 ⎦
    """
    parts = _MATRIX.split(text)
    if not any(part.startswith("[[") for part in parts[1::2]):
        return [start + text]
    blocks = [[start], *(_grid(x) if place % 2 else [x] for place, x in enumerate(parts))]
    lines = [""] * max(map(len, blocks))
    for block in blocks:
        top, blank = (len(lines) - len(block)) // 2, " " * columns(block[0])
        for place in range(len(lines)):
            lines[place] += block[place - top] if 0 <= place - top < len(block) else blank
    return [line.rstrip() for line in lines]


def _grid(matrix: str) -> list[str]:
    rows = matrix[2:-2].split("], [") if matrix.startswith("[[") else matrix[1:-1].split(", ")
    cells = [line.split(", ") for line in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=False)]
    sides = ["⎡⎤", *["⎢⎥"] * (len(rows) - 2), "⎣⎦"] if rows[1:] else ["[]"]
    return [
        " ".join([side[0], *map(str.rjust, line, widths), side[1]])
        for line, side in zip(cells, sides, strict=True)
    ]


def latex_lines(sections: Sequence[Section]) -> Iterator[str]:
    for _, equations in sections:
        for left, rights, _, relation in equations:
            for place, right in enumerate(rights):
                yield f"{'' if place else left.latex} &{relation.latex} {right.latex}"


class Typeset:
    """An explanation in LaTeX."""

    def _latex_lines(self) -> Iterator[str]:
        raise NotImplementedError

    @property
    def latex(self) -> str:
        """The working as an `aligned` environment, with no `$` around it."""
        return _aligned(self._latex_lines())

    @property
    def slides(self) -> str:
        """The same for `\\begin{frame}[allowframebreaks]`, in pieces that each fit a slide."""
        equations: list[list[str]] = []
        for line in self._latex_lines():
            equations += [] if line.startswith(" &") else [[]]
            equations[-1].append(line)
        return ts.on_slides(rf"$\displaystyle{_aligned(lines)}$" for lines in equations)

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"


def _aligned(lines: Iterable[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
