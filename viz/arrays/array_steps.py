"""One step of the backward pass: the share that one use of an array sends back to it."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chalkgrad.engine.graph.view import GraphView

from ..maths import typesetting as ts
from ..maths.typesetting import Formula, name_formula
from . import expressions as ex
from .array_rules import BackwardRule
from .array_types import UNIT, Array, Floats, Ints
from .contraction import Contraction, Indexed, contracted
from .expressions import Expression
from .selections import Selection

_ADDS = ts.sign("+=", r"\mathrel{+}=")
_LONGEST_CHAINED = 50  # characters of code
_NO_RULE = "no matrix rule fits, as after padding, np.where or max(0, z), for which write relu(z)"
_LARGEST_JACOBIAN = 400  # entries, past which only those that are not 0 are kept


class Factor(NamedTuple):
    """One matrix on the blackboard. Entries of two factors meet where their letters agree."""

    formula: Formula
    numbers: Floats
    letters: str


@dataclass(eq=False, repr=False)
class Step:
    """The gradient flows from `result` back to `source`."""

    result: Array
    source: Array
    rule: BackwardRule
    selection: Selection  # of the source
    upstream: Expression  # the result's gradient
    gradient: Expression  # the source's
    root: Formula
    before: "Step | None"  # the last step to the same source
    uses: int  # of the source
    is_fallback: bool

    @cached_property
    def contraction(self) -> Contraction:
        with np.errstate(all="ignore"):
            return self.rule(self.upstream)

    @property
    def is_only(self) -> bool:
        return self.uses == 1

    @property
    def is_whole(self) -> bool:
        """Whether the share is for all of the source, and not for a slice or a lookup."""
        return not self.selection.subscripts

    @property
    def is_plain(self) -> bool:
        """Whether it needs no subscripts on either side."""
        return self.is_whole and not self.contraction.is_by_index

    @cached_property
    def expression(self) -> Expression:
        """The share."""
        share = self.contraction.result.expression
        return ex.reshaped(share, self.source.shape if self.is_whole else self.selection.shape)

    @property
    def left(self) -> Formula:
        """The part of the source's gradient that gets the share."""
        if self.is_plain:
            return self.gradient.formula
        whole = replace(self.gradient, formula=self.source.formula)
        if self.contraction.is_by_index:
            return ts.derivative_formula(self.root, self.selection.of(whole).in_index_notation())
        return ts.derivative_formula(self.root, self.selection.part_of(whole).formula)

    @property
    def right(self) -> Formula:
        by_index = self.contraction.is_by_index
        return (self.contraction.result.expression if by_index else self.expression).formula

    @property
    def relation(self) -> Formula:
        return ts.EQUALS if self.is_only and self.is_whole else _ADDS

    @property
    def equation(self) -> Formula:
        return ts.joined([self.left, self.right], self.relation)

    @property
    def line(self) -> str:
        """As NumPy. It never adds in place to an array that may be another's gradient too."""
        name, share = self.gradient.code, self.expression
        if self.is_whole:
            return f"{name} = {f'{name} + {share.within(ex.SUM)}' if self.before else share.code}"
        start = f"{name} = np.zeros({self.source.shape}); "
        if self.before:
            start = f"{name} = np.array({name}, float); " * self.before.is_whole
        part = self.selection.part_of(self.gradient).code
        if not self.selection.lookups:
            return f"{start}{part} += {share.code}"
        at = part.removeprefix(name)  # += would count an index that comes twice only once
        at = f"np.s_{at}" if ":" in at else f"({at[1:-1]})" if "," in at else at[1:-1]
        return f"{start}np.add.at({name}, {at}, {share.code})"

    @property
    def factors(self) -> list[Factor]:
        return list(map(_factor, self.contraction.factors))

    @property
    def product(self) -> Factor:
        return _factor(self.contraction.result)

    @property
    def sign(self) -> str:
        return self.contraction.sign

    @property
    def summed(self) -> str:
        letters = dict.fromkeys("".join(x.letters for x in self.contraction.factors))
        return "".join(x for x in letters if x not in self.selection.letters + UNIT)

    @property
    def summed_over(self) -> Formula | None:
        """What to write under a Σ, or None if that is over everything."""
        if self.contraction.is_by_index:
            return ts.joined(map(name_formula, self.summed), ts.COMMA)
        letters = max((x.letters for x in self.contraction.factors), key=len)
        axes = [axis for axis, letter in enumerate(letters) if letter in self.summed]
        return ts.words(ex.axes_in_words(axes, len(letters))) if self.targets.size > 1 else None

    @property
    def targets(self) -> Ints:
        """For each entry of the product, the flat index of the source's entry that it goes to."""
        return self.selection.at

    @cached_property
    def share(self) -> Floats:
        sums = np.bincount(
            self.targets.ravel(), self.product.numbers.ravel(), self.source.values.size
        )
        return sums.astype(float).reshape(self.source.shape)

    @cached_property
    def total(self) -> Floats:
        """The source's gradient so far. Ask in the order of the steps, or this recurses."""
        return np.asarray(self.before.total + self.share) if self.before else self.share

    @property
    def note(self) -> Formula | None:
        """What is summed over, for a batch, a broadcast, a lookup or a shared weight."""
        source, result = self.source.formula, self.result.formula
        notes = [] if self.result.tables else [ts.words(_NO_RULE)]
        letters = self.result.letters
        axes = [axis for axis, x in enumerate(letters) if x in self.summed]
        is_shared = self.sign or (self.source.is_leaf and self.is_whole and len(letters) > 1)
        if axes and is_shared and not self.is_fallback:  # the sum in Wᵀ δ needs no remark
            count = math.prod(self.result.shape[axis] for axis in axes)
            kind = ex.axes_in_words(axes, len(letters))
            what = f"{count:,} {kind}" if " " not in kind else f"{count:,} places along {kind}"
            notes.append(_phrase(f"summed over the {what} of ", result, ", which all use ", source))
        if np.unique(self.targets).size < self.targets.size:
            notes.append(_phrase("shares that reach the same entry of ", source, " add up"))
        if self.uses > 1:
            notes.append(_phrase(source, f" is used {self.uses:,} times, so its shares add up"))
        return ts.joined(notes, ts.words("; ")) if notes else None

    def __repr__(self) -> str:
        return self.equation.text


def chained(
    steps: Sequence[Step],
    hidden: Container[Array],
    carried: Callable[[Array], bool] = lambda _: False,
) -> Iterator[Step]:
    """The steps, with a short gradient written into the next rule in place of its name.

    That is done for `hidden` arrays, whose own steps are then left out, and for `carried` ones.
    """
    onward = Counter(step.result for step in steps)
    standing: dict[Array, Expression] = {}
    written: set[Array] = set()  # a gradient is carried one step, or all would become one line
    for step in steps:
        source = step.source
        if step.result in standing:
            step = replace(step, upstream=standing[step.result])
        standing[source] = step.gradient
        if step.is_only and step.is_plain and not step.is_fallback:
            share = step.expression
            is_a_name = share.code.isidentifier() or share.is_constant
            fits = onward[source] == 1 and len(share.code) <= _LONGEST_CHAINED
            if source in hidden and onward[source] and (is_a_name or fits):
                standing[source] = share
                continue
            if fits and carried(source) and step.result not in written:
                standing[source] = share
                written.add(source)
        yield step


def _phrase(*parts: str | Formula) -> Formula:
    return ts.row(*(ts.words(x) if isinstance(x, str) else x for x in parts))


def _factor(x: Indexed) -> Factor:
    return Factor(x.expression.formula, np.asarray(x.expression.value, float), x.letters)


def by_jacobian(
    result: Array,
    graph: GraphView,
    gradients: Sequence[float | None],
    name: Callable[..., Expression],
) -> dict[Array, BackwardRule]:
    """Jᵀδ for each input, where there is no tidy rule. J has a row for each entry of the result."""
    inner = set(result.inner)
    edges: defaultdict[int, list[tuple[int, float]]] = defaultdict(list)
    for row, entry in enumerate(result.entries.ravel().tolist()):
        waiting = [(entry, 1.0)]
        while waiting:  # what an entry has swallowed is a tree
            node, above = waiting.pop()
            for source, slope in zip(graph.operands[node], graph.slopes(node), strict=True):
                if source in inner and slope is not None:
                    waiting.append((source, above * slope))
                elif slope is not None and (gradients[entry] is not None or np.isfinite(slope)):
                    edges[source].append((row, above * slope))
    is_finite = all(math.isfinite(gradients[node] or 0) for node in result.entries.ravel().tolist())
    return {x: _rule(result, x, edges, name, is_finite) for x in result.inputs if not x.is_data}


def _rule(
    result: Array,
    source: Array,
    edges: dict[int, list[tuple[int, float]]],
    name: Callable[..., Expression],
    is_finite: bool,
) -> BackwardRule:
    shape, letter = (result.values.size, source.values.size), name_formula("J")
    found = [
        (r, c, x)
        for c, node in enumerate(source.entries.ravel().tolist())
        for r, x in edges.get(node, ())
    ]
    rows, columns, slopes = np.reshape(found, (-1, 3)).T
    rows, columns = rows.astype(int), columns.astype(int)
    if shape[0] * shape[1] <= _LARGEST_JACOBIAN and is_finite and np.isfinite(slopes).all():
        np.add.at(whole := np.zeros(shape), (rows, columns), slopes)
        jacobian = Indexed(name("J", letter, whole), "ij")
        sizes = dict(zip("ij", shape, strict=True))
        return lambda d: contracted(Indexed(ex.reshaped(d, shape[:1]), "i"), jacobian, "j", sizes)
    parts = [
        name(f"J_{x}", letter, y)
        for x, y in [("rows", rows), ("columns", columns), ("slopes", slopes)]
    ]

    def rule(upstream: Expression) -> Contraction:
        flat = ex.reshaped(upstream, shape[:1])
        code = "np.bincount({1}, {2} * {flat}[{0}], {size})".format(
            *(x.code for x in parts), flat=flat.within(ex.ATOM), size=shape[1]
        )
        formula = ex.side_by_side(ex.transposed(parts[2]).formula, flat.formula)
        value = np.bincount(columns, slopes * flat.value[rows], shape[1])
        product = Indexed(ex.made(code, formula, value, [*parts, flat]), "j")
        return Contraction(product, [Indexed(flat, "i")], "")

    return rule
