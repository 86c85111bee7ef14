"""How a table reads an array: whole, reshaped, or through a slice, a window or a lookup."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..maths import typesetting as ts
from ..maths.typesetting import Formula, name_formula
from . import expressions as ex
from .array_types import UNIT, Ints, Operand, keeping, varying_axes
from .contraction import Indexed, subscripted
from .expressions import Expression
from .index_tables import as_slice, subscript_text


class Selection(NamedTuple):
    letters: str  # of what is read
    at: Ints  # the flat index of each entry that is read
    subscripts: tuple[int | slice | Expression, ...] = ()  # none, if it is all of the array
    by_index: tuple[str, ...] = ()  # for a window, such as ("i+k",)

    def of(self, whole: Expression) -> Indexed:
        """That part of the array, or of its gradient."""
        if not self.subscripts:
            return Indexed(ex.reshaped(whole, self.at.shape), self.letters)
        code, shown = (self._text(whole, write) for write in (_code, lambda x: x.formula.text))
        part = ex.made(
            whole.within(ex.ATOM) + code, ts.DOTS, whole.value.flat[self.at], self.parts(whole)
        )
        formula = ts.row(ts.held(whole.formula, ts.ATOM), ts.words(shown))
        return Indexed(replace(part, formula=formula), self.letters, self.entry(whole.formula))

    def parts(self, whole: Expression) -> list[Expression]:
        return [whole, *self.lookups]

    @property
    def lookups(self) -> list[Expression]:
        return [x for x in self.subscripts if isinstance(x, Expression)]

    def entry(self, whole: Formula) -> Formula | None:
        subscripts = [ts.row(*map(_character, text)) for text in self.by_index]
        return subscripted(whole, subscripts) if subscripts else None

    def _text(self, whole: Expression, write: Callable[[Expression], str]) -> str:
        parts = [write(x) if isinstance(x, Expression) else x for x in self.subscripts]
        return subscript_text(parts, whole.value.shape)


def _code(index: Expression) -> str:
    return index.code


def _character(text: str) -> Formula:
    return ts.sign(text, text.replace("−", "-"), False) if text in "+−" else name_formula(text)


def selection_of(operand: Operand, name_lookup: Callable[[Ints], Expression]) -> Selection:
    array, letters, at = operand
    columns = np.unravel_index(at, array.shape) if array.shape else ()
    along = [varying_axes(np.asarray(column)) for column in columns]
    if at.size == array.values.size:
        steps = [at.take(1, axis).flat[0] for axis in range(at.ndim)]
        order = sorted(range(at.ndim), key=lambda axis: -steps[axis])
        if np.array_equal(at.transpose(order).ravel(), np.arange(at.size)):
            at, ordered = at.transpose(order), iter(letters[axis] for axis in order)
            if at.shape != array.values.squeeze().shape:
                return Selection("".join(ordered), at)
            own = "".join(UNIT if size == 1 else next(ordered) for size in array.shape)
            return Selection(own, at.reshape(array.shape))
    subscripts: list[int | slice | Expression | None] = [
        None
        if len(axes) > 1
        or any(axis in other for other in along if other is not axes for axis in axes)
        else as_slice(keeping(np.asarray(column), axes).ravel())
        for column, axes in zip(columns, along, strict=True)
    ]
    # NumPy puts the axes of the lookups first only if they come first.
    looked_up = max((place + 1 for place, x in enumerate(subscripts) if x is None), default=0)
    lookup_axes = sorted({axis for axes in along[:looked_up] for axis in axes})
    for place in range(looked_up):
        subscripts[place] = name_lookup(keeping(columns[place], lookup_axes))
    order = lookup_axes + [axis for axes in along[looked_up:] for axis in axes]
    by_index = [_affine_text(column, letters) for column in columns] if looked_up else []
    is_window = all(by_index) and any(len(axes) > 1 for axes in along)
    return Selection(
        "".join(letters[axis] for axis in order),
        keeping(at, order),
        tuple(x for x in subscripts if x is not None),
        tuple(by_index) if is_window else (),
    )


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
