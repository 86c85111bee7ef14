"""The ops that somebody's class may have, how each is written, and where to try it."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from chalkgrad.engine import ops
from chalkgrad.engine.graph.foreign.foreign_class import SEVERAL_DEFINITIONS, synonym
from chalkgrad.engine.ops.catalogue import METHODS, OPS
from chalkgrad.engine.ops.definition import Op, Region

from ..python_operators import OPERATORS
from .trials import Bench, Case, Trial

# Only methods that are known to be mathematics are called: `draw` or `save` might do anything.
_NOT_IN_OUR_TABLE = ("elu", "selu", "mish", "softsign", "square", "reciprocal")
KNOWN_METHODS = {
    *METHODS,
    *(syntax.method(reflected) for syntax in OPERATORS.values() for reflected in (False, True)),
}

# Simplest first, so that the first failure is the smallest witness. Whole constants are ints.
_NUMBERS = (0, 1, 2, -1, 3, -2, 0.5, -0.5, 0.1, -1.7, 2.6, 7.5, -7.5, 100, -100)
_PAIRS = (
    *((1, 2), (2, 3), (3, 1), (0, 2), (2, 0), (2, 2), (-1, 2), (2, -1), (-2, 3), (-2, -3)),
    *itertools.product((3, 0.5, -1.7, 100), (0.5, 2.5, -2, 4, -0.3, 1)),
    (7.5, 100),
)


class Form(NamedTuple):
    """One way to write an op. `{0}` and `{1}` are its operands, and `live` are the nodes."""

    template: str
    live: tuple[int, ...]

    @property
    def is_binary(self) -> bool:
        return "{1}" in self.template

    def case(self, operands: tuple[float, ...]) -> Case:
        expression, point = self.write(operands)
        return Case.of(expression, point, operands)

    def write(
        self, operands: tuple[float, ...], names: str = "xz", **inner: str
    ) -> tuple[str, dict[str, float]]:
        """The expression and its leaves. `inner` gives an expression to put in a leaf's place."""
        words, point = [f"({x})" for x in operands], {}
        for position, name in zip(self.live, names, strict=False):
            words[position] = f"({inner.get(name, name)})"
            point[name] = float(operands[position])
        return f"({self.template.format(*words)})", point


class Operation(NamedTuple):
    name: str  # of the method
    op: Op
    forms: tuple[Form, ...]

    def samples(self) -> Iterator[tuple[Form, tuple[float, ...]]]:
        """Every form at every ordinary point: defined, smooth, and of moderate size."""
        for form in self.forms:
            for operands in _PAIRS if form.is_binary else [(x,) for x in _NUMBERS]:
                if self._is_ordinary(form, operands):
                    yield form, operands

    def _is_ordinary(self, form: Form, operands: tuple[float, ...]) -> bool:
        op, xs = self.op, [*map(float, operands), *self.op.defaults.values()]
        if op is ops.power and 1 in form.live and xs[0] <= 0:
            return False
        try:
            y = op.evaluate(xs)
            sizes = [abs(y), *(abs(op.slope_at(position, y, xs) or 0) for position in form.live)]
            return not op.kink_at(y, xs) and all(s == 0 or 1e-7 < s < 1e7 for s in sizes)
        except ArithmeticError:
            return False


def required_method(op: str) -> str:
    """The report's name for an op that a marker asks for.

    >>> [required_method(op) for op in ("pow", "**", "Tanh")]
    ['__pow__', '__pow__', 'tanh']
    """
    usual = synonym(op.lower())
    return OPERATORS[usual].method(op.startswith("r")) if usual in OPERATORS else usual


def find_operations(bench: Bench) -> tuple[list[Operation], list[str], list[str]]:
    """The ops to test, the names of the absent ones, and notes on what cannot be tested fully."""
    cls = bench.cls
    found, missing = [], []
    notes: list[str] = []
    for operation in _operators():
        # Without these two `sum(xs)` and `2 * x` fail, so their absence is tested as a fault.
        needed = {"__radd__": "__add__", "__rmul__": "__mul__"}.get(operation.name, "")
        if _has(cls, operation.name) or _has(cls, needed):
            found.append(operation)
        else:
            missing.append(operation.name)
    present = set()
    for name in filter(lambda name: _has(cls, name), dir(cls)):
        usual = synonym(name.lower())
        if usual in (*METHODS, *_NOT_IN_OUR_TABLE):
            present.add(usual)
            if method := _method(bench, name, usual, notes):
                bench.methods[name] = method.op
                found.append(method)
    return found, missing + [name for name in METHODS if name not in present], notes


def _has(cls: type, name: str) -> bool:
    return callable(getattr(cls, name, None))


def _operators() -> Iterator[Operation]:
    for name, syntax in OPERATORS.items():
        op = OPS[name]
        lives = [(0, 1), (0,)] if op.arity == 2 else [(0,)]
        forms = [Form(syntax.template, live) for live in lives]
        yield Operation(syntax.method(), op, tuple(forms[::-1] if op is ops.power else forms))
    for name, syntax in OPERATORS.items():
        if (op := OPS[name]).arity == 2:
            yield Operation(syntax.method(reflected=True), op, (Form(syntax.template, (1,)),))


def _method(bench: Bench, name: str, usual: str, notes: list[str]) -> Operation | None:
    op = METHODS.get(usual)
    settings = list(op.defaults.values()) if op else []
    fits = [rest for rest in ([], settings) if _takes(getattr(bench.cls, name), 1 + len(rest))]
    if not fits:
        notes.append(f"`{name}` was not checked, because it needs arguments.")
        return None
    form = Form(f"{{0}}.{name}({', '.join(map(str, fits[0]))})", (0,))

    def their_value(x: float) -> float:
        value = bench.run(Trial(form.case((x,))), then="").value
        if value is None:
            raise ValueError("it has no value here")
        return value

    if op is None or (usual in SEVERAL_DEFINITIONS and _is_variant(op, their_value)):
        op = _from_values(name, their_value)
        notes.append(f"`{name}` was held only to the slope of its own values.")
    return Operation(name, op, (form,))


def _takes(method: Callable[..., object], count: int) -> bool:
    try:
        inspect.signature(method).bind(*range(count))
    except TypeError:
        return False
    return True


def _is_variant(op: Op, theirs: Callable[[float], float]) -> bool:
    try:
        gaps: list[float] = [abs(theirs(x) - op(x)) for x in (-1.0, 1.0)]
    except ValueError:
        return False
    return 1e-6 < gaps[0] <= SEVERAL_DEFINITIONS[op.name] and gaps[1] <= SEVERAL_DEFINITIONS["gelu"]


def _from_values(name: str, f: Callable[[float], float], step: float = 1e-5) -> Op:
    """An op that is not in the table, with a central difference for its slope."""

    def bends(y: float, x: float) -> bool:
        try:
            return abs(f(x + step) - 2 * y + f(x - step)) > 1e-6 * step * (100 if x else 1)
        except ValueError:
            return True

    return Op(
        name,
        f,
        lambda y, x: (f(x + step) - f(x - step)) / (2 * step),
        kink=Region("the slope jumps", bends),
    )
