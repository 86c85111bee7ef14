"""An expression in arrays. Each step of building one gives its NumPy, its formula and its numbers.

It is a stand-in too, so that a formula of the op table, run on expressions, writes itself out.
"""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chalkgrad.engine import Op, ops
from chalkgrad.engine.ops.arithmetic import Arithmetic
from chalkgrad.engine.stand_ins.ieee import NUMPY_NAMES

from ..maths import typesetting as ts
from ..maths.formula_trees import Applied
from ..maths.op_formulas import constant_tree, typeset
from ..maths.typesetting import Formula, held, name_formula, row
from .terms import is_pair

# How tightly code holds together. As in Python, but that `@` is bracketed beside `*`.
COMPARISON, SUM, MATRIX_PRODUCT, PRODUCT, SIGNED, POWER, ATOM = range(7)
ENTRYWISE = ts.sign("⊙", r"\odot ")
BESIDE = Formula(" ", " ", '<mspace width="0.2em"></mspace>', r"\,")
_ONES = Formula("𝟏", "𝟏", "<mn>𝟏</mn>", r"\mathbf{1}")
_TRANSPOSE = Formula("T", "T", '<mi mathvariant="normal">T</mi>', r"\top ")
_INFIX: dict[Op, tuple[Callable[..., ArrayLike], int]] = {
    ops.add: (operator.add, SUM),
    ops.subtract: (operator.sub, SUM),
    ops.divide: (np.divide, PRODUCT),
    ops.power: (np.power, POWER),
}
_COMPARISONS = {
    "<": (np.less, "<", ">="),
    "<=": (np.less_equal, "≤", ">"),
    ">": (np.greater, ">", "<="),
    ">=": (np.greater_equal, "≥", "<"),
    "==": (np.equal, "=", "!="),
    "!=": (np.not_equal, "≠", "=="),
}


def _comparison(sign: str) -> Any:  # as `object` has == give a bool
    return lambda a, b: _compared(a, sign, as_expression(b))


@dataclass(frozen=True, eq=False)
class Expression(Arithmetic):
    code: str
    formula: Formula
    value: NDArray[Any]
    variables: Mapping[str, object] = field(default_factory=dict)  # what the code needs, but np
    binding: int = ATOM
    shorthand: Mapping[str, "Expression"] = field(default_factory=dict)  # for some code, in use
    # What it was made from, where that lets the next step be said more simply.
    scaled: "tuple[float, Expression | None] | None" = None  # a number times this or 1, broadcast
    inverse: "Expression | None" = None  # 1 divided by this
    compared: "tuple[Expression, str, Expression] | None" = None

    @property
    def is_constant(self) -> bool:
        return self.scaled is not None and self.scaled[1] is None

    def within(self, binding: int) -> str:
        """The code, in brackets unless it holds together this tightly."""
        return self.code if self.binding >= binding else f"({self.code})"

    def _apply(self, op: Op, operands: Sequence["Expression | float"]) -> "Expression":
        result = applied(op, operands)
        return result.shorthand.get(result.code, result)

    def _choose(
        self, if_true: "Expression | float", if_false: "Expression | float"
    ) -> "Expression":
        pieces = as_expression(if_true), as_expression(if_false)
        codes = pieces[0].code, pieces[1].code
        if codes == ("0", "1") and self.compared:
            left, sign, right = self.compared
            return _compared(left, _COMPARISONS[sign][2], right)
        if codes == ("1", "0"):
            return self
        return called("np.where", "where", np.where, self, *pieces)

    def __and__(self, other: "Expression | bool") -> "Expression":
        return self if other is True else _joined(self, "&", as_expression(other))

    def __or__(self, other: "Expression | bool") -> "Expression":
        return self if other is False else _joined(self, "|", as_expression(other))

    __rand__, __ror__ = __and__, __or__
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_comparison, _COMPARISONS)

    def __bool__(self) -> NoReturn:
        raise TypeError("an `if` cannot choose for a whole array")


def made(
    code: str, formula: Formula, value: ArrayLike, parts: Sequence[Expression], binding: int = ATOM
) -> Expression:
    variables = {name: thing for part in parts for name, thing in part.variables.items()}
    shorthand = {code: short for part in parts for code, short in part.shorthand.items()}
    return Expression(code, formula, np.asarray(value), variables, binding, shorthand)


def variable(identifier: str, formula: Formula, value: NDArray[Any]) -> Expression:
    return Expression(identifier, formula, value, {identifier: value})


def constant(x: float, shape: tuple[int, ...] = ()) -> Expression:
    """
    >>> constant(1 / 3).code, constant(2, (3,)).code
    ('1 / 3', 'np.full((3,), 2)')
    """
    x, tree = float(x), constant_tree(x)
    code, binding = _number_code(x), SIGNED if x < 0 else ATOM
    if isinstance(tree, Applied):
        code, binding = " / ".join(map(_number_code, tree.operands)), PRODUCT
    formula = ts.HALF if x == 0.5 else typeset(tree)
    if shape:
        code, binding = f"np.ones({shape})" if x == 1 else f"np.full({shape}, {code})", ATOM
        formula = _ONES if x == 1 else _times(formula, _ONES)
    return Expression(code, formula, np.full(shape, x), binding=binding, scaled=(x, None))


def _number_code(x: float) -> str:
    return repr(x + 0.0).removesuffix(".0").replace("inf", "np.inf").replace("nan", "np.nan")


def as_expression(x: Expression | float) -> Expression:
    return x if isinstance(x, Expression) else constant(x)


def _times(number: Formula, rest: Formula) -> Formula:
    first = ts.bracketed(number) if "/" in number.text else number
    return row(first, ts.DOT, held(rest, ts.PRODUCT), binding=min(first.binding, ts.PRODUCT))


def applied(op: Op, operands: Sequence[Expression | float]) -> Expression:
    """The op, entry by entry."""
    xs = list(map(as_expression, operands))
    if op is ops.multiply:
        return multiplied(*xs)
    if op is ops.negative:
        return multiplied(constant(-1), xs[0])
    if op is ops.power and xs[1].code == "1":
        return xs[0]
    formula = typeset(Applied(op, tuple(x.formula for x in xs)))
    values = [x.value.astype(float) for x in xs]
    if op in _INFIX:
        combine, binding = _INFIX[op]
        left = xs[0].within(ATOM if op is ops.power else binding)
        code = f"{left} {op.name} {xs[1].within(min(binding + 1, POWER))}"
        result = made(code, formula, combine(*values), xs, binding)
        if op is ops.divide and left == "1":
            return replace(result, inverse=xs[1])
        if op is ops.divide and xs[0].scaled:
            number, top = xs[0].scaled
            return replace(result, scaled=(number, applied(op, [1 if top is None else top, xs[1]])))
        return result
    name, arguments = NUMPY_NAMES.get(op.name, op.name), ", ".join(x.code for x in xs)
    if (op.primitive or is_pair(op, xs)) and hasattr(np, name):
        return made(f"np.{name}({arguments})", formula, getattr(np, name)(*values), xs)
    name = re.sub(r"\W|^(?=\d)", "_", name.replace("'", "_prime"))
    # An op on a list cannot be taken entry by entry, and is good only for looking up a shorthand.
    value = op(*values) if op.arity else np.full(values[0].shape, math.nan)
    result = made(f"{name}({arguments})", formula, value, xs)
    return replace(result, variables={**result.variables, name: op})


def multiplied(a: Expression, b: Expression) -> Expression:
    """Entry by entry, with the constants multiplied out: ½·2·e is e."""
    value = np.asarray(a.value * b.value)
    (first, left), (second, right) = (x.scaled or (1.0, x) for x in (a, b))
    number, core = first * second, right if left is None else left
    if left is not None and right is not None:
        core = _entrywise_product(left, right)
    if core is None:
        return constant(number, value.shape)
    is_broadcast = core.value.shape != value.shape
    rest = _entrywise_product(core, constant(1, value.shape)) if is_broadcast else core
    if number == 1 and rest.value.dtype != bool:
        return replace(rest, value=value, scaled=(1.0, core) if is_broadcast else None)
    if number == -1 and rest.value.dtype != bool:
        code, formula = f"-{rest.within(PRODUCT)}", typeset(Applied(ops.negative, (rest.formula,)))
    elif rest.inverse is not None:
        return replace(applied(ops.divide, [number, rest.inverse]), value=value)
    else:
        scale = constant(number)
        code = f"{scale.code} * {rest.within(PRODUCT)}"
        formula = rest.formula if number == 1 else _times(scale.formula, rest.formula)
    return replace(made(code, formula, value, [rest], PRODUCT), scaled=(number, core))


def _entrywise_product(a: Expression, b: Expression) -> Expression:
    if b.inverse is not None:
        return applied(ops.divide, [a, b.inverse])
    sign = ENTRYWISE if a.value.shape and b.value.shape else ts.TIMES
    formula = row(
        held(a.formula, ts.PRODUCT), sign, held(b.formula, ts.PRODUCT), binding=ts.PRODUCT
    )
    code = f"{a.within(PRODUCT)} * {b.within(PRODUCT)}"
    return made(code, formula, a.value * b.value, [a, b], PRODUCT)


def _compared(a: Expression, sign: str, b: Expression) -> Expression:
    """1 where it holds and 0 elsewhere, which is typeset in Iverson's square brackets."""
    compare, shown, _ = _COMPARISONS[sign]
    formula = ts.bracketed(typeset(Applied(shown, (a.formula, b.formula))), "[]")
    code = f"{a.within(SUM)} {sign} {b.within(SUM)}"
    result = made(code, formula, compare(a.value, b.value), [a, b], COMPARISON)
    return replace(result, compared=(a, sign, b))


def _joined(a: Expression, sign: str, b: Expression) -> Expression:
    combine, word = (np.logical_and, " and ") if sign == "&" else (np.logical_or, " or ")
    formula = ts.joined([held(x.formula, ts.SUM) for x in (a, b)], ts.words(word))
    code = f"{a.within(ATOM)} {sign} {b.within(ATOM)}"
    return made(code, formula, combine(a.value, b.value), [a, b], COMPARISON)


def called(code: str, name: str, function: Callable[..., ArrayLike], *xs: Expression) -> Expression:
    formula = ts.call(name_formula(name), [x.formula for x in xs])
    value = function(*(x.value for x in xs))
    return made(f"{code}({', '.join(x.code for x in xs)})", formula, value, xs)


def side_by_side(a: Formula, b: Formula) -> Formula:
    """A matrix product. Beside a ⊙ it is bracketed, as in (Wᵀ δ) ⊙ h."""
    return row(held(a, ts.POWER), BESIDE, held(b, ts.POWER), binding=ts.SIGNED)


def matrix_product(a: Expression, b: Expression) -> Expression:
    left = transposed(a).formula if a.value.ndim == 1 else a.formula  # a vector is a column
    code = f"{a.within(POWER)} @ {b.within(POWER)}"
    return made(code, side_by_side(left, b.formula), a.value @ b.value, [a, b], MATRIX_PRODUCT)


def outer_product(a: Expression, b: Expression) -> Expression:
    formula = side_by_side(a.formula, transposed(b).formula)
    return made(f"np.outer({a.code}, {b.code})", formula, np.outer(a.value, b.value), [a, b])


def transposed(a: Expression) -> Expression:
    return made(f"{a.within(ATOM)}.T", transpose_formula(a.formula), a.value.T, [a])


def transpose_formula(matrix: Formula) -> Formula:
    base = held(matrix, ts.ATOM)
    return replace(ts.raised(base, _TRANSPOSE), text=f"{base.text}ᵀ")


def suffixed(a: Expression, suffix: str, value: ArrayLike) -> Expression:
    """A subscript or a method, such as `[1:]` or `.reshape(2, 3)`, which is typeset as typed."""
    if a.scaled and a.is_constant:
        return constant(a.scaled[0], np.shape(value))
    formula = row(held(a.formula, ts.ATOM), ts.words(suffix))
    return made(a.within(ATOM) + suffix, formula, value, [a])


def reshaped(a: Expression, shape: tuple[int, ...]) -> Expression:
    if a.value.shape == shape:
        return a
    value = a.value.reshape(shape)
    result = suffixed(a, f".reshape({', '.join(map(str, shape)) or ()})", value)
    if not a.value.shape:  # it may be a Python float
        result = replace(result, code=f"np.reshape({a.code}, {shape})")
    is_same_on_paper = a.value.squeeze().shape == value.squeeze().shape
    return replace(result, formula=a.formula) if is_same_on_paper else result


def summed(a: Expression, axes: tuple[int, ...], keep: bool = False) -> Expression:
    """With `keep`, each of these axes stays, with a length of 1."""
    if not axes:
        return a
    is_whole = len(axes) == a.value.ndim
    where = "" if is_whole else f"axis={axes[0] if len(axes) == 1 else axes}"
    arguments = ", ".join(filter(None, [where, "keepdims=True" * keep]))
    over = ts.words(axes_in_words(axes, a.value.ndim)) if where else None
    value = a.value.sum(axes, keepdims=keep)
    return made(f"{a.within(ATOM)}.sum({arguments})", ts.summation(over, a.formula), value, [a])


def axes_in_words(axes: Sequence[int], rank: int) -> str:
    if len(axes) == rank:
        return "entries"
    if rank == 2:
        return "columns" if axes[0] else "rows"
    return f"axis {axes[0]}" if len(axes) == 1 else f"axes {', '.join(map(str, axes))}"
