"""Each array and its gradient as an expression: by name, or written out if it has none."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from chalkgrad.engine import Symbol, ops
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM
from chalkgrad.engine.ops.long_softmax import SOFTMAX_SHARE

from ..maths import typesetting as ts
from ..maths.formula_trees import elided
from ..maths.op_formulas import sum_of
from ..maths.typesetting import Formula, name_formula
from . import expressions as ex
from .array_names import Identifiers, count_repeats
from .array_rules import Reading
from .array_types import UNIT, Array, Floats, Ints, Operand, Table
from .contraction import Contraction, Indexed
from .expressions import Expression
from .selections import selection_of
from .terms import PRODUCTS, SUMMED

_LONGEST_INLINE = 24  # characters, past which a result gets a letter and is not written out
_OTHER_NAMES = {"x": "u", "X": "U", "y": "t", "c": "k"}  # for data, if the usual one is taken


class ArrayNotation:
    """
    readings  of each array's tables
    forward   the formula of each array that is no leaf
    unnamed   the arrays that no variable held
    same_as   for one of those that is only added to something, that sum: its gradient is the same
    """

    def __init__(
        self, arrays: list[Array], root: Array, index_name: Callable[[Ints, Array], str]
    ) -> None:
        self.root, self._identifiers, self._index_name = root, Identifiers(), index_name
        self.arrays = arrays
        self.readings: dict[Array, list[Reading]] = {}
        self.forward: dict[Array, Expression] = {}
        self.identifiers: dict[Array, str] = {}
        self._values: dict[Array, Expression] = {}
        self._lookups: dict[tuple[tuple[int, ...], bytes], Expression] = {}
        self._name_the_rest(arrays)
        self.unnamed = {array for array in arrays if not array.name}
        self._linear: set[Array] = set()
        self.same_as = self._only_added(arrays)
        self._bases: dict[object, Symbol] = {}
        self._runs, self._seen = Counter(map(_kind, self.unnamed)), Counter[object]()
        for array in sorted(
            set(arrays) - self.unnamed, key=lambda x: (x.is_data, x.entries.flat[0], str(x.name))
        ):
            self._define(array)
        for array in arrays:
            self._read(array)

    def _name_the_rest(self, arrays: Sequence[Array]) -> None:
        """The root, and leaves and data that have no name."""
        taken = {str(getattr(array.name, "name", array.name)) for array in arrays}
        self._taken = taken
        self._spares: Iterator[Symbol] = (
            Symbol("v", n) for n in itertools.count(1) if not {f"v{n}", f"v_{n}"} & taken
        )
        is_network = any(table.op is WEIGHTED_SUM for array in arrays for table in array.tables)
        if not self.root.name:
            letter = "C" if is_network else "f"
            self.root.name = next(self._spares) if letter in taken else letter
        for array in arrays:
            if array.is_leaf and not array.name:
                free = [
                    x for x in (array.role, _OTHER_NAMES.get(array.role)) if x and x not in taken
                ]
                array.name = free[0] if free else next(self._spares)
        count_repeats(arrays)

    def _only_added(self, arrays: Sequence[Array]) -> dict[Array, Array]:
        uses = Counter(x.array for array in arrays for t in array.tables for x in _operands(t))
        uses.update(x for array in arrays if not array.tables for x in array.inputs)
        return {
            x.array: array
            for array in arrays
            for table in array.tables
            for x in _operands(table)
            if table.op is ops.add and x.array in self.unnamed and uses[x.array] == 1
            if x.array.shape == array.shape and table.nodes.size == x.at.size == array.entries.size
            if np.array_equal(x.at.ravel(), np.arange(x.array.entries.size))
        }

    def _define(self, array: Array) -> None:
        array.formula = name_formula(array.name)
        identifier = self.identifiers[array] = self._identifiers.new(array.name)
        self._values[array] = ex.variable(identifier, array.formula, array.values)

    def _read(self, array: Array) -> None:
        self.readings[array] = [self._reading(array, table) for table in array.tables]
        if array.is_leaf:
            return
        forward = self.forward[array] = replace(self._formula(array), value=array.values)
        is_sum = bool(array.tables) and all(table.op in SUMMED for table in array.tables)
        has_parts = is_sum and any(x in self._linear and x in self.unnamed for x in array.inputs)
        if has_parts or any(_is_layer(array, table) for table in array.tables):
            self._linear.add(array)
        if array not in self.unnamed:
            return
        kind = _kind(array)
        self._seen[kind] += 1
        is_z = array in self._linear and array not in self.same_as and len(array.tables) > 1
        can_run = array.tables and all(
            reading.can_run and not reading.is_by_index for reading in self.readings[array]
        )
        if can_run and not is_z and len(forward.code) <= _LONGEST_INLINE:
            array.name, array.formula = forward.code.replace("np.", ""), forward.formula
            self._values[array] = forward
            self.identifiers[array] = self._identifiers.new(array.name)
            return
        if kind not in self._bases:
            is_softmax = any(table.op is SOFTMAX_SHARE for table in array.tables)
            letter = "z" if is_z else "p" if is_softmax else ""
            is_free = letter and letter not in self._taken
            self._bases[kind] = Symbol(letter) if is_free else next(self._spares)
            self._taken.add(self._bases[kind].name)
        array.name = self._bases[kind]._replace(
            sup=self._seen[kind] if self._runs[kind] > 1 else None
        )
        self._define(array)

    def _reading(self, array: Array, table: Table) -> Reading:
        selections, operands = [], []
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
            return ex.called("f", "f", lambda *_: array.values, *map(self.value, array.inputs))
        found = [reading.forward() for reading in self.readings[array]]
        parts = [x.result.expression if isinstance(x, Contraction) else x for x in found]
        total = added(parts)
        if total.value.shape != array.shape:
            total = ex.multiplied(total, ex.constant(1, array.shape))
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
        if (key := (at.shape, at.tobytes())) not in self._lookups:
            name = self._identifiers.new(self._index_name(at, reader) or "idx")
            self._lookups[key] = ex.variable(name, name_formula(name), at)
        return self._lookups[key]

    def value(self, array: Array) -> Expression:
        return self._values[array]

    def new_variable(self, name: str, formula: Formula, numbers: Floats) -> Expression:
        return ex.variable(self._identifiers.new(name), formula, numbers)

    def is_delta(self, array: Array) -> bool:
        """Whether its gradient is called δ, as that of a layer's sums is."""
        has_letter = self._values[array].code == self.identifiers[array]
        return array in self._linear and has_letter and array not in self.same_as

    def own_gradient(self, array: Array, numbers: Floats) -> Expression:
        formula, name = ts.derivative_formula(self.root.formula, array.formula), array.name
        if self.is_delta(array) and isinstance(name, Symbol) and name.name == "z" and name.sup:
            formula = name_formula(name._replace(name="δ"))
        elif self.is_delta(array):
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


def _operands(table: Table) -> list[Operand]:
    return [x for x in table.operands if isinstance(x, Operand)]


def _kind(array: Array) -> object:
    """The same for the results of one expression, each time that it is run."""
    return (array.source, array.tables[0].op if array.tables else None) if array.source else array


def _is_layer(array: Array, table: Table) -> bool:
    is_matrix_product = table.op in PRODUCTS and table.nodes.size > array.entries.size
    return table.op is WEIGHTED_SUM or (is_matrix_product and bool(array.shape))
