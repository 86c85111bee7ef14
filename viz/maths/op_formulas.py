"""A node's formula and its local derivatives, typeset from the op table.

A formula is first a tree: a float, a Formula (a name), or an op `Applied` to trees.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from chalkgrad.engine import Op, Value, ops
from chalkgrad.engine.graph.view import record_of
from chalkgrad.engine.ops.definition import ListOp
from chalkgrad.engine.ops.list_ops import (
    CROSS_ENTROPY,
    WEIGHTED_SUM,
    SoftmaxEntry,
    logsumexp,
    maximum,
    softmax_entry,
)
from chalkgrad.engine.ops.long_softmax import LOG_SOFTMAX, SOFTMAX_REST, SOFTMAX_SHARE, SOFTMAX_TOP
from chalkgrad.engine.stand_ins.ieee import ieee_value
from chalkgrad.engine.symbol import Label

from ..style import number
from . import typesetting as ts
from .enough_digits import enough_digits
from .formula_trees import WIDEST, Applied, Partials, Slot, elided, traced_forward, traced_rule
from .typesetting import Formula as Formula
from .typesetting import derivative_formula as derivative_formula
from .typesetting import held, joined, row
from .typesetting import name_formula as name_formula

WIDEST_IN_FULL = 2 * WIDEST + 1  # any op of more operands is shown with a gap in it

Tree = Any
NameOf = Callable[[Value], Label]
# What stands for a node's operand at some position, or with None for its result.
Filler = Callable[[int | None], Tree]


def forward_formula(node: Value, name_of: NameOf, digits: int = 4) -> Formula:
    """How the node is computed from its inputs: the right side of "node = ...".

    >>> a, b = Value(1, label="a"), Value(2, label="b")
    >>> print(forward_formula(a / b, lambda node: node.label))
    a/b
    """
    return typeset(forward_tree(node, _by_name(node, name_of, digits)))


def local_formula(node: Value, position: int, name_of: NameOf, digits: int = 4) -> Formula:
    """The node's derivative by one operand, as a textbook has it: the right side of "∂/∂ = ...".

    >>> x = Value(1, label="x")
    >>> for node in x.tanh(), x**3, x.relu():
    ...     print(local_formula(node, 0, lambda node: node.label))
    1 − tanh(x)²
    3·x²
    1 (as x > 0)
    """
    return with_reasons(*local_tree(node, position, _by_name(node, name_of, digits)))


def with_reasons(tree: Tree, conditions: Sequence[Tree]) -> Formula:
    if not conditions:
        return typeset(tree)
    reasons = joined(map(typeset, conditions), ts.COMMA)
    because = ts.bracketed(row(ts.words("as "), reasons))
    return row(typeset(tree), ts.words(" "), because, binding=ts.RELATION)


def _by_name(node: Value, name_of: NameOf, digits: int) -> Filler:
    _, inputs, operands, _ = record_of(node)

    def operand(position: int | None) -> Tree:
        if position is None:
            return name_formula(name_of(node))
        source, x = inputs[position], operands[position]
        if source is not None:
            return name_formula(name_of(source))
        return x if is_plain(x) else ts.number_formula(x, operand_digits(node, digits))

    return operand


def is_plain(x: float) -> bool:
    """Whether a constant is typeset exactly, as 2, 0.25 and π are."""
    return x in _CONSTANTS or float(number(x)) == x


def constant_tree(x: float) -> Tree:
    """Unrounded if that is short, as a mean's 1/3 is, or a number that was typed as 1.00001."""
    if float(f"{x:.4g}") == x or not math.isfinite(x):
        return float(x)
    if float(f"{x:.10g}") == x:
        return ts.number_formula(x, 10)
    ratio = Fraction(x).limit_denominator(1000)
    parts = float(ratio.numerator), float(ratio.denominator)
    return Applied(ops.divide, parts) if float(ratio) == x else float(x)


def operand_digits(node: Value, digits: int) -> int:
    """The digits that a node's operands need, to give its result to `digits`."""
    op, _, operands, result = record_of(node)
    if not isinstance(op, Op) or len(operands) > WIDEST_IN_FULL:
        return digits
    return enough_digits(op.on_floats, operands, result, digits)


def forward_tree(node: Value, operand: Filler) -> Tree:
    op, inputs, operands, _ = record_of(node)
    if op is None:
        return operand(None)
    if op is CROSS_ENTROPY:  # as it is called: the logits, and a class or a distribution
        half = len(operands) // 2
        logits, targets = _list(range(half), operand), _list(range(half, 2 * half), operand)
        wanted = list(map(operand, range(half, 2 * half)))
        is_class = wanted.count(1) == 1 and wanted.count(0) == half - 1
        return Applied(op, (logits, float(wanted.index(1)) if is_class else targets))
    if op in (SOFTMAX_TOP, SOFTMAX_REST, SOFTMAX_SHARE, LOG_SOFTMAX):
        return _filled(_part_of_long_softmax(op, len(operands)), operand, tidy=False)
    if op is WEIGHTED_SUM and len(operands) > 1 and inputs[-1] is not None:
        return _filled(traced_forward(op, operands), operand, tidy=False)  # an input of 1 shows
    if isinstance(op, ListOp) and "Σ" in op.notation and operands:
        return _filled(traced_forward(op, operands), operand)
    return _filled(Applied(op, elided(list(map(Slot, range(len(operands)))))), operand, tidy=False)


def _part_of_long_softmax(op: Op, count: int) -> Applied:
    """As it reads on paper. The table's own formulas branch, to keep their digits."""
    xs = list(map(Slot, range(count)))
    if op is SOFTMAX_TOP:
        return Applied(maximum, elided(xs))
    top = ts.name_formula("max") if op is SOFTMAX_REST else xs[1]
    gaps = [Applied(ops.subtract, (x, top)) for x in xs]
    exps = [Applied(ops.exp, (gap,)) for gap in gaps]
    if op is SOFTMAX_REST:
        return Applied(ops.subtract, (Applied(ops.add, elided(exps, widest=3)), 1.0))
    whole = Applied(ops.add, (1.0, xs[2]))
    if op is SOFTMAX_SHARE:
        return Applied(ops.divide, (exps[0], whole))
    return Applied(ops.subtract, (gaps[0], Applied(ops.log, (whole,))))


def _list(positions: range, operand: Filler) -> Formula:
    entries = [ts.DOTS if i is None else typeset(operand(i)) for i in elided(positions, None)]
    return ts.bracketed(joined(entries, ts.COMMA), "[]")


def local_tree(node: Value, position: int, operand: Filler) -> tuple[Tree, list[Tree]]:
    """A local derivative, and the conditions under which it has that form."""
    op, _, operands, result = record_of(node)
    if isinstance(op, Op):
        rule = traced_rule(op, tuple(operands), result)
        if piece := piece_of(rule, position, operand):
            return piece
    return general_derivative(node, position, operand), []


def piece_of(rule: Partials, position: int, operand: Filler) -> tuple[Tree, list[Tree]] | None:
    """One partial of a rule and its conditions, if it can be said briefly."""
    if rule.partials[position] is None or len(rule.conditions[position]) > 2:
        return None
    partial = _filled(rule.partials[position], operand)
    if rule.op in (SOFTMAX_SHARE, LOG_SOFTMAX):  # their thresholds are no part of the mathematics
        is_top = Applied("=", (operand(0), operand(1)))
        return partial, [is_top, ts.words("so they cancel")] if partial == 0 else []
    return partial, _worth_saying([_filled(each, operand) for each in rule.conditions[position]])


def _worth_saying(conditions: list[Applied]) -> list[Applied]:
    """Leaves out "2 > 0", "b ≠ 0", and "x ≥ 0" beside "x > 0". With "x ≤ 0", that is "x = 0"."""
    if {each.op for each in conditions} == {"≤", "≥"} and len(
        {c.operands for c in conditions}
    ) == 1:
        conditions = [Applied("=", conditions[0].operands)]
    strict = {each.operands for each in conditions if each.op in "<>"}
    return [
        each
        for each in conditions
        if each.op != "≠"
        and not all(type(side) is float for side in each.operands)
        and (each.op in "<>" or each.operands not in strict)
    ]


def general_derivative(node: Value, position: int, operand: Filler) -> Formula:
    """f′(x), or ∂f(a, b)/∂a: what can be said without the formula."""
    op, _, operands, _ = record_of(node)
    settings = len(getattr(op, "defaults", ()))
    if position == 0 and len(operands) == 1 + settings and op.notation[:1].isalpha():
        primed = row(name_formula(op.notation), ts.PRIME)
        return ts.call(primed, [typeset(operand(0))])
    return derivative_formula(typeset(forward_tree(node, operand)), typeset(operand(position)))


def _filled(tree: Tree, operand: Filler, tidy: bool = True) -> Tree:
    """With each slot filled in, and what is then plain arithmetic done: 2·x^(2 − 1) is 2·x."""
    if isinstance(tree, Slot):
        return operand(tree.position)
    if not isinstance(tree, Applied):
        return tree
    tree = _as_softmax(tree)
    op, parts = tree.op, tuple(_filled(part, operand, tidy) for part in tree.operands)
    if not tidy:
        return Applied(op, parts)
    if op in (ops.subtract, ops.negative) and all(type(part) is float for part in parts):
        return ieee_value(op, parts)
    if op is ops.power and parts[1] in (0, 1):
        return parts[0] if parts[1] else 1.0
    if op is ops.add and 0 in parts:
        parts = tuple(part for part in parts if part != 0) or (0.0,)
        return parts[0] if len(parts) == 1 else Applied(op, parts)
    if op is ops.subtract and parts[1] == 0:
        return parts[0]
    if op is ops.multiply:
        if 1 in parts:
            return parts[1] if parts[0] == 1 else parts[0]
        *others, last = factors_of(parts[0])
        is_repeated = tree.operands[1] == factors_of(tree.operands[0])[-1] and last == parts[1]
        if is_repeated:  # the table writes e² as e·e
            square = Applied(ops.power, (last, 2.0))
            return Applied(op, (*others, square)) if others else square
    return Applied(op, parts)


def _as_softmax(tree: Applied) -> Applied:
    """exp(x − logsumexp(xs)) is known to its readers as an entry of the softmax."""
    match tree:
        case Applied(ops.exp, (Applied(ops.subtract, (Slot(int(place)), Applied(op, xs))),)):
            count = (getattr(xs[-1], "position", None) or 0) + 1
            if op is logsumexp and place < count and xs == elided(list(map(Slot, range(count)))):
                return Applied(softmax_entry(place), xs)
    return tree


def typeset(tree: Tree) -> Formula:
    if isinstance(tree, Formula):
        return tree
    if isinstance(tree, Slot):  # a blank, for the stepper's page to fill in
        return Formula("□", "□", f'<mi slot="{tree.position}"></mi>', r"\square ")
    if not isinstance(tree, Applied):
        return _CONSTANTS.get(tree) or ts.number_formula(tree)
    op = tree.op
    if op is ops.multiply:
        return _product(factors_of(tree))
    parts = [typeset(part) for part in tree.operands]
    if isinstance(op, str):
        return joined(parts, ts.sign(op, _RELATIONS.get(op, op)))
    if op is ops.add:
        return sum_of(parts)
    if op is ops.subtract:
        return row(held(parts[0], ts.SUM), ts.MINUS, held(parts[1], ts.PRODUCT), binding=ts.SUM)
    if op is ops.negative:
        return row(ts.MINUS_SIGN, held(parts[0], ts.PRODUCT), binding=ts.SIGNED)
    if op in _SHAPES:
        return _SHAPES[op](*parts)
    if len(parts) == 2 and op.notation and not any(map(str.isalnum, op.notation)):
        left, right = (held(part, ts.POWER) for part in parts)  # such as a closure named "+"
        space = ts.words(" ")
        return row(left, space, name_formula(op.notation), space, right, binding=ts.SUM)
    called = ts.call(name_formula(op.notation or "f"), parts)
    if isinstance(op, SoftmaxEntry):  # as Python counts, like the z[1] that may stand beside it
        return row(called, ts.bracketed(ts.number_formula(op.position), "[]"))
    return called


_PI, _TWO = Formula("π", "π", "<mi>π</mi>", r"\pi "), ts.number_formula(2)
_CONSTANTS = {
    math.pi: _PI,
    math.log(2): ts.call(name_formula("log"), [_TWO]),
    math.log(10): ts.call(name_formula("log"), [ts.number_formula(10)]),
    math.sqrt(2): ts.root(_TWO),
    math.sqrt(math.pi): ts.root(_PI),
    math.sqrt(2 * math.pi): ts.root(row(_TWO, _PI, binding=ts.PRODUCT)),
}
_RELATIONS = {"≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "<": " < ", ">": " > "}
_SHAPES: dict[Op, Callable[..., Formula]] = {
    ops.divide: ts.fraction,
    ops.power: ts.raised,
    ops.sqrt: ts.root,
    ops.absolute: lambda inside: ts.bracketed(inside, "||"),
}


def sum_of(terms: Sequence[Formula]) -> Formula:
    terms = [held(term, ts.SUM) for term in terms] if terms[1:] else terms
    later = [ts.bracketed(term) if term.text[:1] in "-−" else term for term in terms[1:]]
    return joined([terms[0], *later], ts.PLUS, ts.SUM)


def factors_of(tree: Tree) -> list[Tree]:
    if isinstance(tree, Applied) and tree.op is ops.multiply:
        return [factor for part in tree.operands for factor in factors_of(part)]
    return [tree]


def _product(factors: list[Tree]) -> Formula:
    parts = [typeset(factor) for factor in factors]
    if len(parts) > 1 and factors[0] == 0.5:
        parts[0] = ts.HALF
    if isinstance(factors[0], Applied) and [p.binding for p in parts] == [ts.ATOM, ts.SUM]:
        return row(parts[0], ts.bracketed(parts[1]), binding=ts.PRODUCT)  # σ(x)(1 − σ(x))
    return product_of(parts, ts.DOT)


def product_of(factors: Sequence[Formula], between: Formula = ts.TIMES) -> Formula:
    if len(factors) == 1:
        return factors[0]
    first, later = held(factors[0], ts.SIGNED), [held(f, ts.PRODUCT) for f in factors[1:]]
    return joined([first, *later], between, min(first.binding, ts.PRODUCT))
