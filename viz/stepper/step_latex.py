"""The two passes as LaTeX, in pieces that each fit a 16:9 slide."""

import math
from collections.abc import Iterator

from chalkgrad.engine.graph.names import shorten

from ..drawing.boxes import Box
from ..maths import typesetting as ts
from ..maths.op_formulas import Formula, forward_formula
from ..style import spread
from . import array_writing
from .moves import Move, Passes, box_words
from .step_text import backward_numbers, value_digits

_MOST_ROWS = 9  # in a table: what a slide has room for under its title
_LONGEST_FORMULA = 36  # characters, past which a table would be too small to read
_BLANK = ts.sign("", r"\underline{\hspace{3em}}")


def steps_as_latex(passes: Passes, blanks: bool) -> str:
    """The forward pass and then the backward pass. A slide may break between any two pieces."""
    diagram, digits = passes.diagram, passes.digits
    if rules := diagram.arrays:
        forward = map(ts.fitted, array_writing.forward_latex(rules, digits, blanks))
        backward = map(ts.fitted, array_writing.backward_latex(rules, digits, blanks))
        # Matrices flow like words, as many to a line as fit. To beamer, { would open a subtitle.
        flowing = "\\quad\\allowbreak\n".join(forward)
        flowing = rf"\begingroup\raggedright\lineskip=1.5ex {flowing}\par\endgroup"
        return "\n\n\\bigskip\n".join([flowing, *backward])
    boxes = sorted(diagram.boxes, key=lambda box: not box.is_given)
    values = [_forward_cells(box, passes) for box in boxes]
    shares = [_backward_cells(move, passes, blanks) for move in passes.moves]
    headings = ["edge", "local derivative", "upstream", "local", "share", "total"]
    tables = [*_tables("llr", ["name", "formula", "value"], values)]
    tables += _tables("llrrrr", headings, shares)
    return ts.on_slides(tables)


def _tables(columns: str, headings: list[str], rows: list[list[Formula]]) -> Iterator[str]:
    """A `tabular` cannot break across slides, so a long one comes in several of even length."""
    count = math.ceil(len(rows) / _MOST_ROWS)
    for table in range(count):
        lines = [
            " & ".join(f"${{{cell.latex}}}$" for cell in row) + r" \\"
            for row in rows[table * len(rows) // count : (table + 1) * len(rows) // count]
        ]
        head = [rf"\begin{{tabular}}{{{columns}}}", " & ".join(headings) + r" \\ \hline"]
        yield r"\renewcommand{\arraystretch}{1.3}" + "\n".join([*head, *lines, r"\end{tabular}"])


def _forward_cells(box: Box, passes: Passes) -> list[Formula]:
    how = ts.words(shorten(box.contents, _LONGEST_FORMULA) if box.folded else "given")
    if not (box.folded or box.is_given):
        how = forward_formula(box.nodes[0], passes.diagram.names, passes.digits)
    digits = value_digits(box.outputs[0], passes, passes.digits) if box.name else passes.digits
    ends = spread([passes.values[node] for node in box.outputs], digits=digits)
    return [box_words(box), how, ts.joined((_figure(end) for end, _ in ends), ts.words(" to "))]


def _backward_cells(move: Move, passes: Passes, blanks: bool) -> list[Formula]:
    slope, rule = passes.rule_of(move.step, passes.digits)
    giver, taker = passes.ends_of(move)
    edge = ts.row(giver, ts.sign("→", r"\to "), taker)
    if move.edges > 1:
        edge = ts.row(edge, ts.words(f", largest of {move.edges:,}"))
    if move.step.closed and not blanks:
        rule = ts.words("closed")
    local = rule if len(rule.text) <= _LONGEST_FORMULA else slope
    numbers = [_BLANK] * 4 if blanks else map(_figure, backward_numbers(move, passes.digits))
    return [edge, local, *numbers]


def _figure(text: str) -> Formula:
    """A number that has been rounded already."""
    return ts.words(text) if text[-1].isalpha() else ts.scientific(text)
