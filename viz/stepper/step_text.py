"""The two passes as aligned text."""

import math
from collections.abc import Iterator, Sequence

from chalkgrad.engine import Value

from ..maths.enough_digits import enough_digits
from ..maths.op_formulas import forward_formula, operand_digits
from ..maths.typesetting import columns
from ..style import digits_as_given, number
from .moves import Move, Passes, box_words

_DIGITS = 6
_WIDEST_COLUMN = 40  # one long formula must not push every other row across the screen


def passes_as_text(passes: Passes, digits: int | None = None, blanks: bool = False) -> str:
    """With `blanks` it is a quiz on paper, and holds no gradient."""
    digits = digits or _DIGITS
    if rules := passes.diagram.arrays:
        from . import array_writing  # here, so that printing scalars loads no NumPy

        forward = array_writing.forward_text(rules, digits)
        backward = array_writing.backward_text(rules, digits, blanks)
    else:
        heading = ["", "", "", "upstream", "×", "local", "=", "share", " total", " rule"]
        rows = [_backward_row(move, passes, digits, blanks) for move in passes.moves]
        forward = _aligned(_forward_rows(passes, digits), "<<<")
        backward = _aligned([heading, *rows] if rows else [], "<<<><><>><")
    findings = [] if blanks else [f"  {finding}" for finding in passes.findings]
    return "\n".join(
        [
            "Forward pass",
            *forward,
            "",
            f"Backward pass, from {passes.seed} = 1",
            *backward,
            *(["", "Findings", *findings] if findings else []),
        ]
    )


def _forward_rows(passes: Passes, digits: int) -> list[list[str]]:
    given, computed = [], []
    for box in passes.diagram.boxes:
        node, name = box.outputs[0], box_words(box).text
        shown = value_digits(node, passes, digits)
        value = number(passes.values[node], shown) if box.name else passes.value_of(box)
        if box.folded:
            computed.append([name, box.contents and f": {box.contents}", f"= {value}"])
        elif box.is_given:
            given.append([name, f"= {value}"])
        else:
            formula = forward_formula(node, passes.diagram.names, shown)
            computed.append([name, f"= {formula}", f"= {value}"])
    return given + computed


def value_digits(node: Value, passes: Passes, digits: int) -> int:
    """Values that almost cancel get more, or two rows reading 1 would differ by 0.0000001."""
    graph = passes.graph
    users = [graph.nodes[user] for user in graph.users[graph.number[node]][:8]]
    needed = [operand_digits(user, max(1, digits - 2)) for user in users]
    if node.is_leaf:
        digits = digits_as_given([passes.values[node]], digits)
    return max([digits, *(count for count in needed if count < 15)])


def backward_numbers(move: Move, digits: int) -> list[str]:
    """Upstream, local, share and total, with the digits that "upstream × local = share" needs."""
    step = move.step
    factors = [step.upstream, step.local]
    needed = enough_digits(math.prod, factors, step.share, digits) if step.share else digits
    return [number(x, needed) for x in factors] + [
        number(x, digits) for x in (step.share, step.total)
    ]


def _backward_row(move: Move, passes: Passes, digits: int, blanks: bool) -> list[str]:
    step = move.step
    upstream, local, share, total = ["?"] * 4 if blanks else backward_numbers(move, digits)
    rule = " {} = {}".format(*passes.rule_of(step, digits))
    if not blanks and (step.closed or not step.reached):
        rule += "; this edge is closed" if step.closed else "; no open path leads here"
    if move.edges > 1:
        rule += f"; the largest of {move.edges:,} shares"
    if not blanks and (step.node, step.input) == passes.blamed_edge:
        rule += "  <- your rule goes wrong here"
    giver, taker = box_words(move.giver).text, box_words(move.taker).text
    taker = "inside" if move.giver is move.taker else taker
    return [giver, "→", taker + " ", upstream, "×", local, "=", share, " " + total, rule]


def _aligned(rows: Sequence[Sequence[str]], sides: str) -> Iterator[str]:
    """Rows in columns, each set to the left (<) or to the right (>). A last cell may overhang."""
    widths = [0] * len(sides)
    for row in rows:
        for place, cell in enumerate(row[:-1]):
            if columns(cell) <= _WIDEST_COLUMN:
                widths[place] = max(widths[place], columns(cell))
    for row in rows:
        gaps = [" " * (width - columns(cell)) for cell, width in zip(row, widths, strict=False)]
        cells = [
            cell + gap if side == "<" else gap + cell
            for cell, gap, side in zip(row, gaps, sides, strict=False)
        ]
        yield "  " + " ".join(cells).rstrip()
