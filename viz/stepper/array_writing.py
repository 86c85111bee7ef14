"""The two passes over a graph of arrays, as text and as pieces of LaTeX."""

from collections.abc import Iterator, Sequence

from ..arrays.array_types import Array, Floats
from ..arrays.blackboard import blackboard, matrix_formula, shape_text
from ..arrays.matrix_rules import Factor, MatrixRules, Step
from ..drawing.box_formulas import array_formula, lookups_of
from ..maths import typesetting as ts
from ..style import digits_as_given, number, spread_text

_MOST_ROWS, _MOST_COLUMNS = 12, 8  # that text writes out
_BLANKS = r"\text{shape: }\underline{\hspace{4em}}\quad\text{entries: }\underline{\hspace{12em}}"


def forward_equation(array: Array, rules: MatrixRules) -> ts.Formula:
    """Its name, how it is computed if the name does not say so, and any indices that it uses."""
    equation = ts.equation(*filter(None, [array.formula, array_formula(array, rules)]))
    return ts.joined([*lookups_of(array, rules), equation], ts.words(",  "))


def board_of(step: Step) -> list[tuple[ts.Formula, Factor]]:
    """The matrices of a step from left to right, each with the sign that stands before it."""
    nothing = lead = ts.words("")
    if step.is_fallback and len(step.factors) == 1:  # its Jacobian is too large to show
        lead = ts.words("Jᵀ")
    elif step.sign and step.summed:
        lead = ts.summation(step.summed_over, nothing)
    signs = [lead, ts.sign(step.sign, spaced=False) if step.sign else nothing]
    is_gradient = step.is_only and step.is_whole and not step.contraction.is_by_index
    name = step.left if is_gradient else ts.words("share")
    product = ts.sign("=", spaced=False), step.product._replace(formula=name)
    return [*zip(signs, step.factors, strict=False), product]


def _digits_for(array: Array, digits: int) -> int:
    """What is given is written in full if it is short, so that the rest can be recomputed."""
    return digits_as_given(array.values.ravel().tolist(), digits) if array.is_leaf else digits


def forward_text(rules: MatrixRules, digits: int) -> Iterator[str]:
    for array in sorted(rules.arrays, key=lambda array: not array.is_leaf):
        equation, grid = (
            forward_equation(array, rules),
            _grid(array.values, _digits_for(array, digits)),
        )
        if array.shape:
            yield f"  {equation}, of shape {shape_text(array.shape)}"
            yield from (f"    {row}" for row in grid)
        else:
            yield f"  {equation} = {grid[0]}"


def backward_text(steps: Sequence[Step], digits: int, blanks: bool) -> Iterator[str]:
    for step in steps:
        yield ""
        yield f"  {step.equation}" + f"    ({step.note})" * bool(step.note)
        if blanks:
            yield "    shape: ?    entries: ?"
            continue
        columns = []
        for sign, factor in board_of(step):
            captions = [factor.formula.text, shape_text(factor.numbers.shape)]
            columns += [["", "", sign.text.strip()]] * bool(sign.text)
            columns.append(captions + _grid(factor.numbers, digits))
        yield from _side_by_side(columns)


def as_rows(numbers: Floats) -> Floats:
    """A vector is a column, and the matrices in a stack go one below another."""
    return numbers.reshape(-1, numbers.shape[-1] if numbers.ndim > 1 else 1)


def _grid(numbers: Floats, digits: int) -> list[str]:
    """Of a large array there is only the range."""
    if not numbers.shape:
        return [number(float(numbers), digits)]
    rows = as_rows(numbers)
    if len(rows) > _MOST_ROWS or rows.shape[1] > _MOST_COLUMNS:
        return [f"[{spread_text(numbers.ravel().tolist(), digits)}]"]
    cells = [[number(x, digits) for x in row] for row in rows.tolist()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [f"[{'  '.join(map(str.rjust, row, widths))}]" for row in cells]


def _side_by_side(columns: list[list[str]]) -> Iterator[str]:
    widths = [max(map(ts.columns, column)) for column in columns]
    for row in range(max(map(len, columns))):
        cells = (column[row] if row < len(column) else "" for column in columns)
        padded = (x + " " * (width - ts.columns(x)) for x, width in zip(cells, widths, strict=True))
        if line := "  ".join(padded).rstrip():
            yield f"    {line}"


def forward_latex(rules: MatrixRules, digits: int, in_full: bool) -> Iterator[str]:
    for array in sorted(rules.arrays, key=lambda array: not array.is_leaf):
        most = 3 + array.values.size if in_full else _MOST_COLUMNS
        grid = matrix_formula(array.values, _digits_for(array, digits), most)
        yield f"${ts.equation(forward_equation(array, rules), grid).latex}$"


def backward_latex(steps: Sequence[Step], digits: int, blanks: bool) -> Iterator[str]:
    for step in steps:
        heading = ts.row(step.equation, ts.words(f"  ({step.note})" * bool(step.note))).latex
        working = _BLANKS if blanks else blackboard(step, digits).latex
        lines = rf"$\displaystyle {heading}$\\[2ex]${working}$"
        yield rf"\begin{{tabular}}{{@{{}}l}}{lines}\end{{tabular}}"
