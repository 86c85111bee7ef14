"""A problem sheet holds all that is needed to solve it, or is refused."""

from .boxes import Diagram
from .folding import MOST_COLUMNS, MOST_NUMBERS, MOST_OPERANDS

_MOST_UNFOLDED = 300  # nodes, unless level="op" asks for more


def solvable(diagram: Diagram) -> Diagram:
    """This diagram, or the same graph unfolded, if that shows every given number and formula."""
    if _lack(diagram) and diagram.level is None and len(diagram.shown) <= _MOST_UNFOLDED:
        diagram = Diagram(diagram.names, "op", diagram.focus)
    if lack := _lack(diagram):
        raise ValueError(f"this problem could not be solved from its sheet, as {lack}")
    return diagram


def _lack(diagram: Diagram) -> str:
    if diagram.arrays:
        if diagram.largest_array > MOST_NUMBERS:
            return (
                f"a box writes out at most {MOST_NUMBERS} entries in {MOST_COLUMNS} columns, "
                "and an array has more: make it smaller"
            )
        for array in diagram.arrays.arrays:
            made = diagram.arrays.forward(array)
            if made is not None and (not array.tables or " … " in made.formula.text):
                return f'{array.name} has no short formula: pass level="op", or simplify it'
        return ""
    if not diagram.is_unfolded:
        return (
            f"its {len(diagram.shown):,} values are folded into boxes that give only their range: "
            'pass level="op" or level="array", or make it smaller'
        )
    if (widest := max(map(len, diagram.graph.operands))) > MOST_OPERANDS:
        return f"an op has {widest:,} inputs, and a box lists {MOST_OPERANDS}: make it smaller"
    return ""
