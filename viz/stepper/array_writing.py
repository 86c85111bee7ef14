"""The two passes over a graph of arrays, as text and as pieces of LaTeX."""

from collections.abc import Iterator

from ..arrays.array_types import Array, Floats
from ..arrays.blackboard import factors_formula, labelled, matrix_formula, shape_formula
from ..arrays.matrix_rules import Factor, MatrixRules, Step
from ..drawing.box_formulas import array_formula, lookups_of
from ..drawing.number_grids import as_rows
from ..maths import typesetting as ts
from ..style import digits_as_given, number, spread_text

_MOST_ROWS, _MOST_COLUMNS = 12, 8  # that text writes out
_COLUMNS_ON_A_SLIDE = 8  # of numbers, side by side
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
    is_gradient = step.is_only and step.is_plain
    name = step.left if is_gradient else ts.words("share")
    product = ts.sign("=", spaced=False), step.product._replace(formula=name)
    return [*zip(signs, step.factors, strict=False), product]


def heading_of(step: Step) -> ts.Formula:
    """Its equation, and a note of what it sums over."""
    note = step.note
    return ts.row(step.equation, ts.words("    "), ts.bracketed(note)) if note else step.equation


def _forward(rules: MatrixRules, digits: int) -> Iterator[tuple[ts.Formula, Floats, int]]:
    """Each array's equation, numbers and digits. What is given comes first, and in full."""
    for array in sorted(rules.arrays, key=lambda array: not array.is_leaf):
        shown = digits_as_given(array.values.ravel().tolist(), digits) if array.is_leaf else digits
        yield forward_equation(array, rules), array.values, shown


def _backward(rules: MatrixRules) -> Iterator[tuple[ts.Formula, Step | None, Factor]]:
    """A heading, the step to work out, if any, and its result. The last share brings the total."""
    last_steps = {step.source: step for step in rules.steps}
    for step in rules.steps:
        *factors, (_, product) = board_of(step)
        is_copy = len(factors) == 1 and not factors[0][0].text  # which would only read A = A
        yield heading_of(step), None if is_copy else step, product
        if last_steps[step.source] is step and not (step.is_only and step.is_whole):
            name = step.gradient.formula
            total = Factor(name, rules.gradient(step.source), step.source.letters)
            yield ts.row(name, ts.words(", in total")), None, total


def forward_text(rules: MatrixRules, digits: int) -> Iterator[str]:
    for equation, numbers, shown in _forward(rules, digits):
        if numbers.shape:
            yield f"  {equation}    ({shape_formula(numbers.shape)})"
            yield from (f"    {row}" for row in _grid(numbers, shown))
        else:
            yield f"  {equation} = {number(float(numbers), shown)}"


def backward_text(rules: MatrixRules, digits: int, blanks: bool) -> Iterator[str]:
    for heading, step, result in _backward(rules):
        yield ""
        yield f"  {heading}"
        if blanks:
            yield "    shape: ?    entries: ?"
            continue
        columns = []
        for sign, (name, numbers, _) in board_of(step) if step else [(ts.words(""), result)]:
            shape = shape_formula(numbers.shape).text if numbers.shape else ""
            columns += [["", "", sign.text.strip()]] * bool(sign.text)
            columns.append([name.text, shape, *_grid(numbers, digits)])
        yield from _side_by_side(columns)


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
    for equation, numbers, shown in _forward(rules, digits):
        most = 3 + numbers.size if in_full else _MOST_COLUMNS
        yield f"${ts.equation(equation, matrix_formula(numbers, shown, most)).latex}$"


def backward_latex(rules: MatrixRules, digits: int, blanks: bool) -> Iterator[str]:
    for heading, step, result in _backward(rules):
        working = _BLANKS if blanks else labelled(result, digits).latex
        if step and not blanks:
            width = sum(as_rows(factor.numbers).shape[1] for _, factor in board_of(step))
            new_line = r"$\\[1ex]$" * (width > _COLUMNS_ON_A_SLIDE)
            working = f"{factors_formula(step, digits).latex}{new_line}={working}"
        lines = rf"$\displaystyle {heading.latex}$\\[2ex]${working}$"
        yield rf"\begin{{tabular}}{{@{{}}l}}{lines}\end{{tabular}}"
