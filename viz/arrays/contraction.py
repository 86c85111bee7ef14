"""The one mechanism behind every rule: c[out] = Σ a[letters] · b[letters], as a textbook has it.

That is a matrix product, an outer product, or a product entry by entry with some axes summed.
What none of those can say is written in index notation, and in NumPy as an `einsum`.
"""

import itertools
import string
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..maths import typesetting as ts
from ..maths.typesetting import Formula, held, name_formula
from . import expressions as ex
from .array_types import UNIT
from .expressions import Expression

Sizes = Mapping[str, int]


class Indexed(NamedTuple):
    """An expression with a letter for each axis."""

    expression: Expression
    letters: str
    entry: Formula | None = None  # such as x[i+k], if only index notation can say it

    def in_index_notation(self) -> Formula:
        whole, letters = self.expression.formula, _real(self.letters)
        if self.entry or not letters:
            return self.entry or whole
        return subscripted(whole, [name_formula(letter) for letter in letters])


class Contraction(NamedTuple):
    result: Indexed
    factors: list[Indexed]  # as they stand on a blackboard
    sign: str  # between them: "" for a matrix product, "⊙" or "·"
    is_by_index: bool = False


def subscripted(base: Formula, subscripts: list[Formula]) -> Formula:
    return ts.row(held(base, ts.ATOM), ts.bracketed(ts.joined(subscripts, ts.COMMA), "[]"))


def contracted(
    a: Indexed, b: Indexed | None, out: str, sizes: Sizes, by_index: bool = False
) -> Contraction:
    """Every letter of `sizes` that `out` lacks is summed over."""
    if not set(sizes) <= set(a.letters + (b.letters if b else "")):  # as on the way back from a sum
        covering = out if set(out) >= set(sizes) else "".join(sizes)
        ones = ex.constant(1, shape_of(covering, sizes))
        if b:
            ones = ex.multiplied(aligned(b, covering, sizes).expression, ones)
        b = Indexed(ones, covering)
    factors = [a, b] if b else [a]
    is_entrywise = a.letters == out and set(sizes) <= set(out)
    found = _as_matrix_product(a, b, out) if b and not is_entrywise else None
    found = found or _entrywise(factors, out, sizes) or _as_einsum(factors, out, sizes)
    if not (by_index or found.is_by_index or any(x.entry for x in factors)):
        return found
    terms = ts.joined(
        [held(x.in_index_notation(), ts.PRODUCT) for x in factors], ts.TIMES, ts.PRODUCT
    )
    if over := [name_formula(letter) for letter in sizes if letter not in out]:
        terms = ts.summation(ts.joined(over, ts.COMMA), terms)
    result = Indexed(replace(found.result.expression, formula=terms, scaled=None), out)
    shown = [
        x._replace(expression=replace(x.expression, formula=x.in_index_notation())) for x in factors
    ]
    return Contraction(result, shown, "·", True)


def _as_matrix_product(a: Indexed, b: Indexed, out: str) -> Contraction | None:
    if not all(0 < len(x.letters) <= 2 for x in (a, b)):
        return None
    # A matrix goes before a vector, as in Wᵀ δ, and as few as possible are transposed.
    orders = [(a, b), (b, a)]
    for turns, (left, right) in itertools.product([(0, 0), (0, 1), (1, 0), (1, 1)], orders):
        p, q = (x.letters[:: 1 - 2 * turn] for x, turn in zip((left, right), turns, strict=True))
        if len(p) == len(q) == 1 and p + q == out:
            product = ex.outer_product(left.expression, right.expression)
            return Contraction(Indexed(product, out), [left, _as_row(right)], "")
        if p[-1] == q[0] and p[:-1] + q[1:] == out and len(p) >= len(q):
            left, right = (
                _turned(x) if t else x for x, t in zip((left, right), turns, strict=True)
            )
            product = ex.matrix_product(left.expression, right.expression)
            factors = [_as_row(left) if len(p) == 1 else left, right]
            return Contraction(Indexed(product, out), factors, "")
    return None


def _turned(x: Indexed) -> Indexed:
    return Indexed(ex.transposed(x.expression), x.letters[::-1])


def _as_row(vector: Indexed) -> Indexed:
    return _flat(_turned(vector))


def _flat(vector: Indexed) -> Indexed:
    row = replace(vector.expression, value=vector.expression.value[None])
    return Indexed(row, UNIT + vector.letters, vector.entry)


def _entrywise(factors: list[Indexed], out: str, sizes: Sizes) -> Contraction | None:
    full = next((x for x in (*(x.letters for x in factors), out) if set(x) >= set(sizes)), None)
    if full is None:
        return None
    factors = [aligned(x, full, sizes) for x in factors]
    product = factors[0].expression
    if len(factors) == 2:
        product = ex.multiplied(product, factors[1].expression)
    full = full[len(full) - product.value.ndim :]
    kept = "".join(letter if letter in out else UNIT for letter in full)
    stays = [letter in out and letter != UNIT for letter in full]
    axes = tuple(axis for axis, letter in enumerate(full) if letter != UNIT and not stays[axis])
    if kept == out:
        result = Indexed(ex.summed(product, axes, keep=True), out)
    else:
        if axes and UNIT not in out:  # axes of length 1 go too, which saves a reshape
            axes = tuple(axis for axis, x in enumerate(stays) if not x)
        left = "".join(letter for axis, letter in enumerate(full) if axis not in axes)
        result = arranged(Indexed(ex.summed(product, axes), left), out, sizes)
    shown = [x for x in factors if x.expression.code != "1"] or factors[:1]
    if any(len(x.letters) == 2 for x in shown):  # a vector then meets each row, so it lies flat
        shown = [_flat(x) if len(x.letters) == 1 else x for x in shown]
    return Contraction(result, shown, "⊙" if all(x.letters for x in shown) else "·")


def _as_einsum(factors: list[Indexed], out: str, sizes: Sizes) -> Contraction:
    spare = iter(string.ascii_uppercase)
    inputs = ["".join(next(spare) if x == UNIT else x for x in each.letters) for each in factors]
    pattern, parts = f"{','.join(inputs)}->{_real(out)}", [x.expression for x in factors]
    code = f'np.einsum("{pattern}", {", ".join(x.code for x in parts)})'
    total = ex.made(code, ts.DOTS, np.einsum(pattern, *(1.0 * x.value for x in parts)), parts)
    return Contraction(Indexed(ex.reshaped(total, shape_of(out, sizes)), out), factors, "·", True)


def aligned(x: Indexed, full: str, sizes: Sizes) -> Indexed:
    """So that NumPy's broadcasting pairs each of its letters with the same one of `full`."""
    for way in (x, _turned(x)) if len(x.letters) == 2 else (x,):
        pairs = zip(way.letters[::-1], full[::-1], strict=False)
        if len(way.letters) <= len(full) and all(own in (UNIT, other) for own, other in pairs):
            return way._replace(entry=x.entry)
    wanted = "".join(letter if letter in x.letters else UNIT for letter in full).lstrip(UNIT)
    ordered = arranged(x, _real(wanted), sizes).expression
    if UNIT in wanted:
        suffix = f"[{', '.join('None' if letter == UNIT else ':' for letter in wanted)}]"
        ordered = ex.suffixed(ordered, suffix, ordered.value.reshape(shape_of(wanted, sizes)))
    return Indexed(ordered, wanted, x.entry)


def arranged(x: Indexed, out: str, sizes: Sizes) -> Indexed:
    """The same letters in another order, or with other axes of length 1."""
    expression, letters = x.expression, _real(x.letters)
    if len(out) == 2 and x.letters == out[::-1] != out:
        return _turned(x)
    if letters != _real(out):
        expression = ex.reshaped(expression, shape_of(letters, sizes))
        order = [letters.index(letter) for letter in _real(out)]
        suffix, value = f".transpose{tuple(order)}", expression.value.transpose(order)
        is_matrix = len(order) == 2
        expression = (
            ex.transposed(expression) if is_matrix else ex.suffixed(expression, suffix, value)
        )
    return Indexed(ex.reshaped(expression, shape_of(out, sizes)), out)


def shape_of(letters: str, sizes: Sizes) -> tuple[int, ...]:
    return tuple(sizes.get(letter, 1) for letter in letters)


def _real(letters: str) -> str:
    return letters.replace(UNIT, "")
