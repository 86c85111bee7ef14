"""An index table read forwards, as an array's formula, and backwards, as the rule for an input.

If y[i] = Σ_k op(a[i, k], b[k]), then ∂L/∂b[k] = Σ_i ∂L/∂y[i] · slope[i, k]. For a product the slope
is the other factor, and for any other op it comes from the op table.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from chalkgrad.engine import Symbol, ops, softmax
from chalkgrad.engine.graph.view import GraphView
from chalkgrad.engine.ops.list_ops import CROSS_ENTROPY, HALF_SQUARED_ERROR, logsumexp, mean
from chalkgrad.engine.ops.long_softmax import SOFTMAX_SHARE

from ..maths import typesetting as ts
from ..maths.typesetting import name_formula
from . import expressions as ex
from .array_types import UNIT, Array, Floats, Operand, Table
from .contraction import Contraction, Indexed, aligned, contracted, shape_of
from .expressions import Expression
from .selections import Selection
from .terms import PRODUCTS, SOFTMAXES, SUMMED, is_pair

BackwardRule = Callable[[Expression], Contraction]  # from the result's gradient to an input's share
_BY_ROW = (*SOFTMAXES, CROSS_ENTROPY)  # these take a matrix row by row, unless told otherwise


class Reading:
    """One table of an array, with each operand as an expression."""

    def __init__(
        self,
        array: Array,
        table: Table,
        selections: Sequence[Selection | None],
        operands: list[Indexed],
    ) -> None:
        self.array, self.table, self.selections, self._operands = array, table, selections, operands
        self._sizes = table.sizes
        self._summed = "".join(letter for letter in table.sizes if letter not in array.letters)
        self._full = array.letters + self._summed
        self.is_by_index = any(x.entry for x in operands)
        self._is_pair = is_pair(table.op, operands)
        has_arity = getattr(table.op, "arity", 0) or self._is_pair
        is_entrywise = has_arity and table.op not in SOFTMAXES and not self._summed
        self.can_run = bool(table.op in SUMMED or is_entrywise)  # its formula, as NumPy

    def forward(self) -> Contraction | Expression:
        op, out, sizes = self.table.op, self.array.letters, self._sizes
        if op is ops.add and not self._summed and not self.is_by_index:
            return self._aligned()[0]
        if op in SUMMED:
            first, *second = self._operands
            return contracted(first, second[0] if second else None, out, sizes)
        xs = self._aligned()
        if self.can_run:
            return ex.applied(op, xs)
        return self._along_an_axis(xs)

    def _aligned(self) -> list[Expression]:
        return [aligned(x, self._full, self._sizes).expression for x in self._operands]

    def _along_an_axis(self, xs: list[Expression]) -> Expression:
        """An op on whole lists. Its code is for reading: NumPy has no such function."""
        op, along = self.table.op, self.table.along or self._summed
        axes = tuple(self._full.index(letter) for letter in along)
        if op is HALF_SQUARED_ERROR:
            return 0.5 * ex.summed((xs[0] - xs[1]) ** 2, axes)  # type: ignore[no-any-return]
        is_as_usual = op in _BY_ROW and axes == (len(self._full) - 1,)
        if len(self._full) > len(axes) > 0 and not is_as_usual:
            where = f"axis={axes[0] if len(axes) == 1 else axes}"
            xs = [*xs, Expression(where, ts.words(where), np.zeros(()))]
        name = op.notation if op is SOFTMAX_SHARE else op.name
        return ex.called(name, name, lambda *_: self.array.values, *xs)

    def backward(
        self, slot: int, result: Expression, graph: GraphView, name: Callable[..., Expression]
    ) -> BackwardRule | None:
        """None if a slope is not finite, as then even a gradient of 0 would come back as NaN."""
        op, selection = self.table.op, self.selections[slot]
        assert selection
        slope: Indexed | None = None
        if op in PRODUCTS:
            slope = self._operands[1 - slot]
        elif op is not ops.add and op not in SOFTMAXES:
            slope = self._slope(slot, result, self._true_slopes(slot, graph), name)
        if slope and not np.isfinite(slope.expression.value).all():
            return None

        def rule(gradient: Expression) -> Contraction:
            first, second = Indexed(gradient, self.array.letters), slope
            if op in SOFTMAXES:
                first, second = self._through_softmax(gradient, result)
            return contracted(first, second, selection.letters, self._sizes, bool(selection.window))

        return rule

    def _through_softmax(self, d: Expression, y: Expression) -> tuple[Indexed, Indexed | None]:
        """Its Jacobian is diag(p) − p pᵀ, and that of its logarithm is I − 𝟏 pᵀ."""
        letters = self.array.letters
        total = functools.partial(
            ex.summed, axes=(letters.index(self.table.along),), keep=len(letters) > 1
        )
        if self.table.op is SOFTMAX_SHARE:
            return Indexed(y, letters), Indexed(d - total(d * y), letters)
        return Indexed(d - ops.exp(y) * total(d), letters), None

    def _true_slopes(self, slot: int, graph: GraphView) -> Floats:
        """One for each term, as `backward()` has them."""
        nodes, operand = self.table.nodes, self.table.operands[slot]
        assert isinstance(operand, Operand)
        inputs = operand.array.entries.flat[self.table.spread(operand)]
        is_on_list = bool(self._summed) or getattr(self.table.op, "arity", 0) is None
        slopes: dict[int, dict[int | None, float | None]] = {}
        for node in set(nodes.ravel().tolist()):
            found, sources = graph.slopes(node), graph.operands[node]
            width = len(found) // len(self._operands)
            part = slice(slot * width, (slot + 1) * width) if is_on_list else slice(slot, slot + 1)
            slopes[node] = dict(zip(sources[part], found[part], strict=True))
        pairs = zip(nodes.ravel().tolist(), np.ravel(inputs).tolist(), strict=True)
        numbers = [slopes[node][source] or 0.0 for node, source in pairs]
        return np.reshape(numbers, shape_of(self._full, self._sizes))

    def _slope(
        self, slot: int, result: Expression, true: Floats, name: Callable[..., Expression]
    ) -> Indexed:
        """The op table's formula, if it gives the true slopes, and otherwise those under a name."""
        try:
            slope = ex.as_expression(self._textbook_slope(slot, result))
            is_true = np.allclose(slope.value, true, rtol=1e-9, atol=1e-14)
        except Exception:  # a user's formula may need real floats, and fail in any way without
            is_true = False
        if not is_true:
            op, xs = self.table.op, self._aligned()
            primed = ts.row(
                name_formula(Symbol(op.notation or "f", slot + 1 if xs[1:] else None)), ts.PRIME
            )
            slope = name(f"{op.name} slope", ts.call(primed, [x.formula for x in xs]), true)
        elif slope.value.shape == true.shape and slope.value.dtype != bool:
            slope = replace(slope, value=true)  # 1 − y² rounds to 0 long before the true slope does
        own = zip(self._full[::-1], slope.value.shape[::-1], strict=False)
        return Indexed(slope, "".join(letter if size > 1 else UNIT for letter, size in own)[::-1])

    def _textbook_slope(self, slot: int, result: Expression) -> Expression | float:
        """An op on a list is asked about a list of one entry, which stands for them all."""
        op, xs = self.table.op, self._aligned()
        y = aligned(Indexed(result, self.array.letters), self._full, self._sizes).expression
        if op is mean:
            return 1 / (self.table.nodes.size // self.array.entries.size)
        if self._is_pair:  # one input gets it all where the other loses, and half in a tie
            [other_loses], tie = op.closed_at(xs[slot], [xs[1 - slot]]), xs[slot] == xs[1 - slot]
            return ex.as_expression(other_loses + 0.5 * tie if tie.value.any() else other_loses)
        if op.arity is None and op.closed:  # the largest or smallest wins, and a tie splits evenly
            wins: Expression = xs[0] == y
            ties = ex.summed(
                wins, tuple(map(self._full.index, self._summed)), keep=bool(y.value.ndim)
            )
            return wins if (ties.value == 1).all() else wins / ties
        shorthand = {ex.applied(op, xs).code: y} if op.arity else {}
        if op is CROSS_ENTROPY:
            shares = ex.called("softmax", "softmax", softmax, xs[0])
            shares = replace(shares, variables={**shares.variables, "softmax": _softmax})
            shorthand = {ops.exp(xs[0] - logsumexp(xs[0])).code: shares}
        arguments = [
            x if isinstance(x, float) else replace(expression, shorthand=shorthand)
            for x, expression in zip(self.table.operands, xs, strict=True)
        ]
        [slope] = op.partials_at(y, arguments, [slot], textbook=True)
        closed = op.closed_at(y, arguments)[slot]
        if isinstance(closed, Expression):
            return closed._choose(0.0, slope)
        return 0.0 if closed else slope


def _softmax(scores: Floats) -> Floats:
    return np.asarray(softmax(scores))
