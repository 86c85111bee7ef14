"""Matrices written out side by side, each with its name and its shape below."""

import functools
from collections.abc import Sequence
from html import escape

import numpy as np

from ..maths import typesetting as ts
from ..maths.enough_digits import enough_digits
from ..maths.formula_trees import elided
from ..maths.typesetting import Formula, number_formula
from . import expressions as ex
from .array_steps import Factor, Step
from .array_types import UNIT, Floats

_MOST_SHOWN = 6  # rows or columns
_MOST_EXTRA_DIGITS = 4  # a sum that should be 0, and is 1e-17, would ask for all of them
_SIGNS = {"": ex.BESIDE, "⊙": ex.ENTRYWISE, "·": ts.TIMES}


def shape_text(shape: Sequence[int]) -> str:
    """
    >>> shape_text((2, 5)), shape_text((3,)), shape_text(())
    ('2 × 5', '3', '')
    """
    return " × ".join(map(str, shape))


def shape_formula(shape: Sequence[int]) -> Formula:
    """Beside a name, a bare 3 would look like a subscript."""
    return ts.words(shape_text(shape) if shape[1:] else f"length {shape[0]}")


def matrix_formula(numbers: Floats, digits: int = 4, most: int = _MOST_SHOWN) -> Formula:
    """A vector is a column, and more axes are matrices in a row. Past `most`, the middle is cut.

    >>> print(matrix_formula(np.array([[1, 2 / 3], [-3, 4]]), digits=2))
    [[1, 0.67], [-3, 4]]
    """
    if not numbers.shape:
        return number_formula(float(numbers), digits)
    if numbers.ndim > 2:
        kept = elided(range(len(numbers)), None, max(3, most - 3))
        parts = [ts.DOTS if k is None else matrix_formula(numbers[k], digits, most) for k in kept]
        return ts.bracketed(ts.joined(parts, ts.COMMA), "[]")
    grid = numbers.reshape(len(numbers), -1)
    rows, columns = (elided(range(size), None, most) for size in grid.shape)
    cells = [
        [ts.DOTS if None in (r, c) else number_formula(grid[r, c], digits) for c in columns]
        for r in rows
    ]
    texts = [", ".join(cell.text for cell in line) for line in cells]
    text = f"[{', '.join(texts if numbers.ndim == 1 else [f'[{x}]' for x in texts])}]"
    table = "".join(
        f"<mtr>{''.join(f'<mtd>{x.element}</mtd>' for x in line)}</mtr>" for line in cells
    )
    latex = r" \\ ".join(" & ".join(cell.latex for cell in line) for line in cells)
    return Formula(
        text,
        escape(text),
        # Twice wrapped: on a phone the outermost row may break, and its brackets would not stretch.
        f'<mrow><mrow><mo>[</mo><mtable class="matrix">{table}</mtable><mo>]</mo></mrow></mrow>',
        rf"\left[\begin{{array}}{{{'r' * len(columns)}}}{latex}\end{{array}}\right]",
    )


def factors_formula(step: Step, digits: int = 4) -> Formula:
    """With the digits that they need, for a reader to find the product to `digits`."""
    needed = _digits_needed(step, digits)
    factors = [labelled(factor, needed) for factor in step.factors]
    if step.is_fallback and len(factors) == 1:  # its Jacobian is too large to show
        factors.insert(0, ex.transpose_formula(ts.name_formula("J")))
    product = ts.joined(factors, _SIGNS[step.sign], ts.PRODUCT)
    if step.sign and step.summed:
        return ts.summation(step.summed_over, product)
    return product


def _digits_needed(step: Step, digits: int) -> int:
    factors, product = step.factors, step.product
    if max(x.numbers.size for x in (*factors, product)) > _MOST_SHOWN**2 or step.is_fallback:
        return digits
    letters = [x.letters.replace(UNIT, "") for x in (*factors, product)]
    pattern = f"{','.join(letters[:-1])}->{letters[-1]}"
    numbers = [x.numbers.squeeze() for x in factors]
    flat, cut = [float(x) for each in numbers for x in each.flat], numbers[0].size

    def entry(rounded: list[float], index: int) -> float:
        parts = (rounded[:cut], rounded[cut:])
        grids = [np.reshape(part, x.shape) for part, x in zip(parts, numbers, strict=False)]
        return float(np.einsum(pattern, *grids).flat[index])

    needed = digits
    for index, x in enumerate(product.numbers.flat):
        needed = max(needed, enough_digits(functools.partial(entry, index=index), flat, x, digits))
    return min(needed, digits + _MOST_EXTRA_DIGITS)


def labelled(factor: Factor, digits: int = 4) -> Formula:
    matrix = ts.held(matrix_formula(factor.numbers, digits), ts.PRODUCT)
    if not factor.numbers.shape:
        return matrix
    name, size = factor.formula, shape_formula(factor.numbers.shape)
    below = f"<munder>{name.element}{size.element}</munder>" if name.text else size.element
    element = f'<munder class="labelled">{matrix.element}{below}</munder>'
    stacked = rf"{name.latex} \\ {size.latex}" if name.text else size.latex
    latex = rf"\underset{{\substack{{{stacked}}}}}{{{matrix.latex}}}"
    return Formula(matrix.text, matrix.html, element, latex)
