"""How a table reads an array: whole, reshaped, or through a slice, a window or a lookup."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..maths import typesetting as ts
from ..maths.typesetting import Formula, name_formula
from . import expressions as ex
from .array_types import UNIT, Ints, Operand, as_slice, keeping, subscript_text, varying_axes
from .contraction import Indexed, subscripted
from .expressions import Expression

Subscript = int | slice | Expression  # the last is an array of indices


class Selection(NamedTuple):
    letters: str  # of what is read
    at: Ints  # the flat index of each entry that is read
    subscripts: tuple[Subscript, ...] = ()  # none, if it is all of the array
    shape: tuple[int, ...] = ()  # that the subscripts give, before any reshaping
    window: tuple[str, ...] = ()  # the subscripts in index notation, such as ("i+k",)

    @property
    def lookups(self) -> list[Expression]:
        return [x for x in self.subscripts if isinstance(x, Expression)]

    def part_of(self, whole: Expression) -> Expression:
        """That part of the array, or of its gradient, with its subscripts."""
        if not self.subscripts:
            return whole
        codes = [x.code if isinstance(x, Expression) else x for x in self.subscripts]
        texts = [x.formula.text if isinstance(x, Expression) else x for x in self.subscripts]
        code, shown = (subscript_text(x, whole.value.shape) for x in (codes, texts))
        formula = ts.row(ts.held(whole.formula, ts.ATOM), ts.words(shown))
        value = whole.value.flat[self.at].reshape(self.shape)
        return ex.made(whole.within(ex.ATOM) + code, formula, value, [whole, *self.lookups])

    def of(self, whole: Expression) -> Indexed:
        subscripts = [ts.row(*map(_character, text)) for text in self.window]
        entry = subscripted(whole.formula, subscripts) if subscripts else None
        return Indexed(ex.reshaped(self.part_of(whole), self.at.shape), self.letters, entry)


def _character(text: str) -> Formula:
    return ts.sign(text, text.replace("−", "-"), False) if text in "+−" else name_formula(text)


def selection_of(operand: Operand, name_lookup: Callable[[Ints], Expression]) -> Selection:
    array, letters, at = operand
    if at.size == array.values.size and (whole := _as_whole(operand)):
        return whole
    width = array.shape[-1]
    if len(array.shape) == 2 and at.ndim and at.shape[-1] > width and at.shape[-1] % width == 0:
        rows = at.reshape(*at.shape[:-1], -1, width)  # as from E[ids].reshape(n, -1)
        if (rows == rows[..., :1] // width * width + np.arange(width)).all():
            return Selection(
                letters, at, (name_lookup(rows[..., 0] // width), slice(0, width, 1)), rows.shape
            )
    columns = [np.asarray(column) for column in np.unravel_index(at, array.shape)]
    along = list(map(varying_axes, columns))
    used = [axis for axes in along for axis in axes]
    slices = [
        as_slice(keeping(column, axes).ravel()) if sum(map(used.count, axes)) <= 1 else None
        for column, axes in zip(columns, along, strict=True)
    ]
    # NumPy puts the axes of the lookups first only if the lookups come first.
    count = max((place + 1 for place, x in enumerate(slices) if x is None), default=0)
    lookup_axes = sorted({axis for axes in along[:count] for axis in axes})
    lookups = [name_lookup(keeping(column, lookup_axes)) for column in columns[:count]]
    order = lookup_axes + [axis for axes in along[count:] for axis in axes]
    texts = [_affine_text(column, letters) for column in columns if max(map(len, along)) > 1]
    return Selection(
        "".join(letters[axis] for axis in order),
        at := keeping(at, order),
        (*lookups, *(x for x in slices[count:] if x is not None)),
        at.shape,
        tuple(texts) if all(texts) else (),
    )


def _as_whole(operand: Operand) -> Selection | None:
    """None unless some order of the letters runs through the array from start to end."""
    array, letters, at = operand
    order = sorted(range(at.ndim), key=lambda axis: -at.take(1, axis).flat[0])
    at, ordered = at.transpose(order), (letters[axis] for axis in order)
    if not np.array_equal(at.ravel(), np.arange(at.size)):
        return None
    if at.shape != array.values.squeeze().shape:
        return Selection("".join(ordered), at)
    own = "".join(UNIT if size == 1 else next(ordered) for size in array.shape)
    return Selection(own, at.reshape(array.shape))


def _affine_text(column: Ints, letters: str) -> str:
    """Such as "2i+k+1", or "" if the subscript is no such sum."""
    start = int(column.flat[0])
    steps = [int(column.take(1, axis).flat[0]) - start for axis in range(column.ndim)]
    if not np.array_equal(start + np.tensordot(steps, np.indices(column.shape), 1), column):
        return ""
    terms = [
        f"{'+' if step > 0 else '−'}{abs(step) if abs(step) > 1 or not letter else ''}{letter}"
        for step, letter in zip([*steps, start], [*letters, ""], strict=True)
        if step
    ]
    return "".join(terms).removeprefix("+") or "0"
