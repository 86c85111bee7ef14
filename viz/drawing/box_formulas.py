"""What a box says of how its value, or its array, is computed."""

import re
from collections.abc import Iterator

import numpy as np

from chalkgrad.engine import Value
from chalkgrad.engine.graph.view import record_of
from chalkgrad.engine.ops.list_ops import CROSS_ENTROPY, HALF_SQUARED_ERROR, WEIGHTED_SUM

from ..arrays.matrix_rules import Array, MatrixRules
from ..maths import typesetting as ts
from ..maths.formula_trees import WIDEST
from ..maths.op_formulas import Formula, forward_formula, name_formula
from ..style import digits_as_given
from .box_titles import op_word
from .boxes import Diagram
from .folding import MOST_NUMBERS, MOST_OPERANDS

_SHORT = 20  # characters


def box_formula(node: Value, diagram: Diagram, digits: int) -> Formula:
    """Where nothing is folded it is whole, so that a reader can work the value out."""
    op, operands, numbers, _ = record_of(node)
    inputs = [x for x in operands if x is not None]
    plain = [x for source, x in zip(operands, numbers, strict=True) if source is None]
    digits = digits_as_given(plain, digits)
    formula = forward_formula(node, diagram.names, digits)
    is_named = all(diagram.box_of[x].name or x in diagram.names.known for x in inputs)
    is_whole = "…" not in formula.text
    if is_named and length_of(formula) <= _SHORT and (is_whole or not diagram.is_unfolded):
        return formula
    if len(inputs) == 1 < len(operands) <= WIDEST:  # a plain number shows nowhere else
        return forward_formula(node, lambda _: "□", digits)
    if not diagram.is_unfolded or len(operands) > MOST_OPERANDS:
        return name_formula(op.notation if "Σ" in op.notation else op_word(op.name))
    if is_whole:
        return formula
    parts = [
        ts.number_formula(x, digits) if source is None else name_formula(diagram.names(source))
        for source, x in zip(operands, numbers, strict=True)
    ]
    half = len(parts) // 2
    if op is WEIGHTED_SUM:
        factors = [ts.held(part, ts.POWER) for part in parts]
        terms = [ts.row(factors[i], ts.DOT, factors[half + i]) for i in range(half)]
        return ts.joined([factors[-1], *terms], ts.PLUS)
    if op in (CROSS_ENTROPY, HALF_SQUARED_ERROR):
        parts = [ts.bracketed(ts.joined(x, ts.COMMA), "[]") for x in (parts[:half], parts[half:])]
    return ts.call(name_formula(op.name), parts)


def array_formula(array: Array, rules: MatrixRules) -> Formula | None:
    """None if it is given, or if its name says it all, as `W @ x` does."""
    made = rules.forward(array)
    return None if made is None or made.formula.text == array.formula.text else made.formula


def lookups_of(array: Array, rules: MatrixRules) -> Iterator[Formula]:
    """The indices that its formula names, as in E[ids], which have no box of their own."""
    if (made := rules.forward(array)) is None:
        return
    subscripts = re.findall(r"\w+", "".join(re.findall(r"\[.*?]", made.formula.text)))
    for name, x in made.variables.items():
        if name in subscripts and isinstance(x, np.ndarray) and x.dtype.kind == "i":
            yield ts.words(f"{name} = {x.tolist() if x.size <= MOST_NUMBERS else '…'}")


def length_of(formula: Formula) -> int:
    """About how many characters wide it is when typeset."""
    return len(re.sub(r"\^\(\d\)|[_^]", "", formula.text))
