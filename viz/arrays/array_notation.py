"""Each array and its gradient as an expression: by name, or written out if it has none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chalkgrad.engine import Symbol, ops
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM

from ..maths import typesetting as ts
from ..maths.formula_trees import elided
from ..maths.op_formulas import sum_of
from ..maths.typesetting import Formula, name_formula
from . import expressions as ex
from .array_names import Identifiers, Letters
from .array_rules import Reading
from .array_types import UNIT, Array, Floats, Ints, Operand, Table
from .contraction import Contraction, Indexed
from .expressions import Expression
from .index_tables import Layout
from .selections import Selection, selection_of
from .terms import PRODUCTS

_LONGEST_INLINE = 24  # characters, past which a result gets a letter and is not written out


class ArrayNotation:
    """Names the arrays, and writes each one's formula.

    readings     of each array's tables
    forward      the formula of each array that is no leaf
    unnamed      the results that no variable held
    written_out  those of them that go by their formula, such as W x, and not by a letter
    same_as      for one that is only added to something, that sum: its gradient is the same
    deltas       the sums of a layer, whose gradient is called δ
    hidden       the unnamed results whose gradients need no line of their own
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, self.root = layout, layout.root
        self.arrays = arrays = layout.arrays
        self.readings: dict[Array, list[Reading]] = {}
        self.forward: dict[Array, Expression] = {}
        self.identifiers: dict[Array, str] = {}
        self.written_out: set[Array] = set()
        self._identifiers = Identifiers()
        self._values: dict[Array, Expression] = {}
        self._lookups: dict[tuple[str, tuple[int, ...], bytes], Expression] = {}
        letters = Letters(arrays, self.root, layout.data.names)
        self.unnamed = {array for array in arrays if not array.name}
        self.same_as = self._only_added()
        sums = self._sums_of_layers()
        for array in sorted(arrays, key=lambda x: bool(x.role)):  # the user's own names first
            if array.name:
                self._define(array)
        zs = {x for x in sums & self.unnamed if x not in self.same_as and len(x.tables) > 1}
        letters.expect([x for x in arrays if x in self.unnamed], zs)
        for array in arrays:
            self.readings[array] = [self._reading(array, table) for table in array.tables]
            if not array.is_leaf:
                self.forward[array] = replace(self._formula(array), value=array.values)
            if array in self.unnamed and (array in zs or not self._write_out(array)):
                array.name = letters.give(array)
                self._define(array)
        self.deltas = sums - self.written_out - self.same_as.keys()
        self.hidden = self.unnamed - self.deltas

    def _only_added(self) -> dict[Array, Array]:
        arrays = self.arrays
        uses = Counter(x.array for array in arrays for t in array.tables for x in t.reads)
        uses.update(x for array in arrays if not array.tables for x in array.inputs)
        return {
            x.array: array
            for array in arrays
            for table in array.tables
            for x in table.reads
            if table.op is ops.add and x.array in self.unnamed and uses[x.array] == 1
            if x.array.shape == array.shape and table.nodes.size == x.at.size == array.entries.size
            if np.array_equal(x.at.ravel(), np.arange(x.array.entries.size))
        }

    def _define(self, array: Array) -> None:
        array.formula = name_formula(array.name)
        identifier = self.identifiers[array] = self._identifiers.new(array.name)
        self._values[array] = ex.variable(identifier, array.formula, array.values)

    def _sums_of_layers(self) -> set[Array]:
        """Matrix products, and sums such as W x + b that have a nameless one in them."""
        sums: set[Array] = set()
        for array in self.arrays:
            for table in array.tables:
                is_product = table.op in PRODUCTS and table.nodes.size > array.entries.size
                parts = [x.array for x in table.reads if x.array in self.unnamed]
                has_one = table.op is ops.add and not sums.isdisjoint(parts)
                if table.op is WEIGHTED_SUM or ((is_product or has_one) and array.shape):
                    sums.add(array)
        return sums

    def _write_out(self, array: Array) -> bool:
        """Let it go by its formula, if that is short and is NumPy."""
        forward, readings = self.forward[array], self.readings[array]
        can_run = readings and all(x.can_run and not x.is_by_index for x in readings)
        if not can_run or len(forward.code) > _LONGEST_INLINE:
            return False
        array.name, array.formula = forward.code.replace("np.", ""), forward.formula
        self._values[array], self.identifiers[array] = forward, self._identifiers.new(array.name)
        self.written_out.add(array)
        return True

    def _reading(self, array: Array, table: Table) -> Reading:
        selections: list[Selection | None] = []
        operands = []
        for x in table.operands:
            if isinstance(x, Operand):
                selections.append(selection := selection_of(x, lambda at: self._lookup(at, array)))
                operands.append(selection.of(self._values[x.array]))
            else:
                selections.append(None)
                operands.append(Indexed(ex.constant(x), ""))
        return Reading(array, table, selections, operands)

    def _formula(self, array: Array) -> Expression:
        if not array.tables:
            names = ts.joined(elided([x.formula for x in array.inputs]), ts.COMMA)
            formula = ts.row(ts.words("a function of "), names)
            return Expression(formula.text, formula, array.values)
        found = [reading.forward() for reading in self.readings[array]]
        parts = [x.result.expression if isinstance(x, Contraction) else x for x in found]
        total = added(parts)
        if total.value.size < array.values.size:
            total = ex.multiplied(total, ex.constant(1, array.shape))
        total = ex.reshaped(total, array.shape)
        if any(isinstance(x, Contraction) and x.is_by_index for x in found) and array.shape:
            entries = [
                x.result.expression.formula
                if isinstance(x, Contraction) and x.is_by_index
                else Indexed(part, array.letters).in_index_notation()
                for x, part in zip(found, parts, strict=True)
            ]
            letters = name_formula(",".join(array.letters.replace(UNIT, "")))
            each = ts.scripted(ts.bracketed(sum_of(entries), "[]"), letters)
            return replace(total, formula=each)
        return total

    def _lookup(self, at: Ints, reader: Array) -> Expression:
        if at.ndim == 1 and np.array_equal(at, np.arange(at.size)):
            return Expression(f"np.arange({at.size})", ts.words(f"0…{at.size - 1}"), at)
        given = self._layout.name_of_indices(at, reader)
        if (key := (given, at.shape, at.tobytes())) not in self._lookups:
            name = self._identifiers.new(given or "idx")
            self._lookups[key] = ex.variable(name, name_formula(name), at)
        return self._lookups[key]

    def value(self, array: Array) -> Expression:
        return self._values[array]

    def new_variable(self, name: str, formula: Formula, numbers: Floats) -> Expression:
        return ex.variable(self._identifiers.new(name), formula, numbers)

    def own_gradient(self, array: Array, numbers: Floats) -> Expression:
        formula, name = ts.derivative_formula(self.root.formula, array.formula), array.name
        if array in self.deltas and isinstance(name, Symbol) and name.name == "z" and name.sup:
            formula = name_formula(name._replace(name="δ"))
        elif array in self.deltas:
            formula = ts.scripted(name_formula("δ"), array.formula)
        return Expression(f"d{self.identifiers[array]}", formula, numbers)

    def gradient(self, array: Array, numbers: Floats) -> Expression:
        """As later rules call it: the gradient of the W x in z = W x + b is δ_z."""
        while array in self.same_as:
            array = self.same_as[array]
        return ex.constant(1) if array is self.root else self.own_gradient(array, numbers)


def added(parts: Sequence[Expression]) -> Expression:
    """A long sum loses its middle in the formula, and not in the code."""
    if len(parts) == 1:
        return parts[0]
    formula = sum_of(elided([x.formula for x in parts], widest=5))
    code = " + ".join(x.within(ex.SUM) for x in parts)
    return ex.made(code, formula, sum(1.0 * x.value for x in parts), parts, ex.SUM)
