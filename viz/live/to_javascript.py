"""The stand-in that turns the op table's formulas into JavaScript."""

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from chalkgrad.engine import ops
from chalkgrad.engine.ops.arithmetic import Arithmetic
from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.ops.list_ops import total
from chalkgrad.engine.stand_ins.reals import Number, as_float

# Python never raises for these: they overflow to inf there as they do in JavaScript.
_HARMLESS = {
    ops.add: "{}+{}",
    ops.subtract: "{}-{}",
    ops.multiply: "{}*{}",
    ops.negative: "-{}",
    ops.absolute: "Math.abs({})",
}
# Any other primitive is a function of `math`, which JavaScript's Math or our reals.js has too.
_IN_MATH = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh exp expm1 log log10 log1p log2 sin sinh sqrt tan"  # noqa: E501
_IN_REALS = "erf erfc hypot tanh"
_FUNCTIONS = {
    ops.power.forward: "Real.pow",
    **{getattr(math, name): f"Math.{name}" for name in _IN_MATH.split()},
    **{getattr(math, name): f"Real.{name}" for name in _IN_REALS.split()},
}


class TranslationError(TypeError):
    """A formula cannot be run in a web page."""


@contextlib.contextmanager
def translating(what: str) -> Iterator[None]:
    """Whatever goes wrong in a formula that is run on Expressions, say whose formula it was."""
    try:
        yield
    except Exception as error:
        raise TranslationError(f"{what} cannot be run in the page: {error}") from error


def literal(number: float) -> str:
    """A float in JavaScript, to the last bit.

    >>> literal(2.0), literal(-math.inf)
    ('2', '-Infinity')
    """
    return repr(number).removesuffix(".0").replace("inf", "Infinity").replace("nan", "NaN")


class Statements:
    """The body of a function that is being written: one constant for each step of a formula."""

    def __init__(self, checked: bool = False) -> None:
        self.checked = checked  # whether to set `trouble` where Python would raise
        self._names: dict[str, str] = {}
        self._checks: dict[str, str] = {}

    def given(self, names: Sequence[str]) -> list["Expression"]:
        return [Expression(self, name) for name in names]

    def let(self, template: str, operands: Sequence[Number], check: str = "") -> "Expression":
        """A name for the template's value. `check` says what is wrong, should it not be finite."""
        shown = [text_of(x) for x in operands]
        name = self._names.setdefault(template.format(*shown), f"t{len(self._names)}")
        if check and self.checked:
            verdict = f"Real.{check}({name},{','.join(shown)})"
            self._checks[name] = f"if({name}-{name}!==0)trouble||={verdict};"
        return Expression(self, name)

    def before(self, ending: str) -> str:
        """The statements that `ending` needs, and then `ending`."""
        kept = [ending]
        needed = {*self._checks, *re.findall(r"t\d+", ending)}
        for value, name in reversed(self._names.items()):
            if name in needed:
                kept.append(f"const {name}={value};{self._checks.get(name, '')}")
                needed.update(re.findall(r"t\d+", value))
        return "".join(reversed(kept))


def _operator(sign: str) -> Any:
    return lambda a, b: a.statements.let(f"{{}}{sign}{{}}", (a, b))


class Expression(Arithmetic):
    """A number, or the answer to a comparison, that only the page will know."""

    __slots__ = ("name", "statements")

    def __init__(self, statements: Statements, name: str) -> None:
        self.statements, self.name = statements, name

    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _operator("==="), _operator("!==")
    __and__ = __rand__ = _operator("&&")
    __or__ = __ror__ = _operator("||")

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "it chooses with `if`, `min` or `max`: use maximum, minimum, or "
            "where(condition, a, b) from chalkgrad.engine.stand_ins.reals"
        )

    def _choose(self, if_true: Number, if_false: Number) -> "Expression":
        return self.statements.let("Real.where({},{},{})", (self, if_true, if_false))

    def _apply(self, op: Op, operands: Sequence[Number]) -> Number:
        let, places = self.statements.let, ",".join(["{}"] * len(operands))
        if op in _HARMLESS:
            return let(_HARMLESS[op], operands)
        if op is total:
            return let(f"Real.total([{places}])", operands)
        if op is ops.divide:
            return let("{}/{}", operands, "divisionTrouble")
        if op.forward in _FUNCTIONS:
            check = "" if op.forward is math.hypot else "trouble"  # hypot overflows quietly
            return let(f"{_FUNCTIONS[op.forward]}({places})", operands, check)
        return op.value_at(operands)


def text_of(number: Number) -> str:
    """An Expression or a plain number, as an operand."""
    if isinstance(number, Expression):
        return number.name
    shown = literal(as_float(number, "a formula's result"))
    return f"({shown})" if shown[0] == "-" else shown
