"""Random programs with shared subexpressions, as a Hypothesis strategy."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hypothesis import strategies as st

from ..ops import list_functions, list_ops
from ..ops.catalogue import METHODS, NAMED, OPS
from ..ops.definition import Op
from ..ops.list_ops import WEIGHTED_SUM, SoftmaxEntry
from ..ops.scalar_ops import add, power
from ..stand_ins.ieee import FLOAT_TROUBLE
from ..stand_ins.reals import Number, StandIn, is_real
from .python_operators import OPERATORS

Operand = str | float  # the name of a variable or of an earlier line, or a constant
Functions = Mapping[str, Callable[..., Number]]

_CONSTANTS = (2, 1, 3, -1, 0.5, -2, 1.5, -0.25)
_SMALLEST, _LARGEST = 1e-4, 1e3  # of any result that is not 0
_MARGIN = 1e-2  # how far every operand stays from a kink and from the edge of a domain


class Assignment(NamedTuple):
    """`name = op(operands)`"""

    name: str
    op: Op
    operands: tuple[Operand, ...]

    def source(self) -> str:
        op, words = self.op, [str(operand) for operand in self.operands]
        if op.name in OPERATORS:
            bracketed = (f"({word})" if word[0] == "-" else word for word in words)
            return OPERATORS[op.name].template.format(*bracketed)
        if op.name in METHODS:
            return f"{words[0]}.{op.name}()"
        call = f"{op.name}({', '.join(map(str, _arguments(op, words)))})".replace("'", "")
        return call + (f"[{op.position}]" if isinstance(op, SoftmaxEntry) else "")

    def run(self, xs: list[Number], functions: Functions | None) -> Number:
        op = self.op
        if op.name in OPERATORS:
            return OPERATORS[op.name].function(*xs)
        if functions is not None:
            result = functions[op.name](*_arguments(op, xs))
            return result[op.position] if isinstance(op, SoftmaxEntry) else result
        if len(xs) == 1 and not (isinstance(xs[0], StandIn) or is_real(xs[0])):
            return getattr(xs[0], op.name)()  # another engine's value
        return op(*xs)


def _arguments(op: Op, xs: list[Any]) -> list[Any]:
    """The operands as the public function of that name takes them."""
    if op is WEIGHTED_SUM:
        return [xs[: len(xs) // 2], xs[len(xs) // 2 : -1], xs[-1]]
    return xs if op.arity else [xs]


@dataclass(frozen=True, repr=False)
class Program:
    """A function of `arity` numbers that prints as Python source, and a `point` to call it at."""

    point: tuple[float, ...]
    lines: tuple[Assignment, ...]

    @property
    def arity(self) -> int:
        return len(self.point)

    def __call__(self, *values: Number, functions: Functions | None = None) -> Number:
        """Run on any engine's values, or on plain numbers.

        `functions` maps names to other implementations, such as `{"exp": mpmath.exp}`. It must
        hold every op of the program that Python has no operator for: none of ours is then used.
        """
        if len(values) != self.arity:
            raise TypeError(f"this program takes {self.arity} value(s), but got {len(values)}")
        known: dict[Operand, Number] = dict(zip(_variables(self.arity), values, strict=True))
        for line in self.lines:
            known[line.name] = line.run([known.get(x, x) for x in line.operands], functions)
        return next(reversed(known.values()))

    def __repr__(self) -> str:
        names = _variables(self.arity)
        body = [f"{line.name} = {line.source()}" for line in self.lines[:-1]]
        body.append(f"return {self.lines[-1].source() if self.lines else names[-1]}")
        return "\n    ".join([f"def f({', '.join(names)}):  # at {self.point}", *body])


def _variables(count: int) -> list[str]:
    return [f"x{i}" for i in range(count)]


def expressions(
    ops: Iterable[str | Op] | None = None,
    *,
    max_variables: int = 4,
    min_size: int = 1,
    max_size: int = 12,
    kinks: bool = False,
    variable_exponents: bool | None = None,
) -> st.SearchStrategy[Program]:
    """A Hypothesis strategy of programs in which results are used more than once.

    ops                 names ("+", "neg", "tanh", "maximum") or Ops; by default all the engine's
    min_size, max_size  how many ops are drawn; a few additions then gather up the loose ends
    kinks               whether `.point` may put an op on a kink; if not, it keeps well clear
    variable_exponents  whether `x ** y` may appear; by default only when `ops` is not given

    At its `.point` a program is defined, and every op's result and slopes are of moderate size.
    """
    chosen = _look_up(ops)
    if not (1 <= min_size <= max_size and max_variables >= 1):
        raise ValueError("expressions needs 1 <= min_size <= max_size and max_variables >= 1")
    exponents = ops is None if variable_exponents is None else variable_exponents
    # Half the draws are of two inputs, or the many functions would make most programs a chain.
    joining = [op for op in chosen if op.arity == 2 and not op.defaults]
    any_op = st.sampled_from(joining * (len(chosen) // max(len(joining), 1) - 1) + chosen)
    picks = st.lists(st.integers(0, 63), min_size=5, max_size=5)
    return st.builds(
        lambda point, plan: _Writer(point, kinks, exponents).write(plan, add in chosen),
        st.lists(st.integers(-300, 300).map(lambda n: n / 100), min_size=1, max_size=max_variables),
        st.lists(st.tuples(any_op, picks), min_size=min_size, max_size=max_size),
    ).filter(lambda program: bool(program.lines))


def _look_up(ops: Iterable[str | Op] | None) -> list[Op]:
    callable_names = {*OPERATORS, *NAMED, *vars(list_ops), *vars(list_functions)}
    public = {name: op for name, op in OPS.items() if name in callable_names}
    asked = list(public if ops is None else ops)
    unknown = [op for op in asked if not isinstance(op, Op) and op not in public]
    if unknown or not asked:
        came = repr(unknown[0]) if unknown else "an empty list"
        raise ValueError(f"ops takes Ops and the names {', '.join(public)}; it got {came}")
    return [op if isinstance(op, Op) else public[op] for op in asked]


class _Writer:
    """Turns drawn numbers into lines, working out each result so that only tame ones are kept."""

    def __init__(self, point: Sequence[float], kinks: bool, variable_exponents: bool) -> None:
        self.point = tuple(point)
        self.kinks = kinks
        self.variable_exponents = variable_exponents
        self.numbers = dict(zip(_variables(len(point)), point, strict=True))
        self.lines: list[Assignment] = []

    def write(self, plan: Sequence[tuple[Op, Sequence[int]]], may_add: bool) -> Program:
        for op, picks in plan:
            # Where the op does not fit its operands, such as log at -1, move on to the next ones.
            for shift in range(len(self.numbers)):
                operands = self._operands(op, picks, shift)
                if self._is_tame(op, operands):
                    self._append(op, operands)
                    break
        used = {operand for line in self.lines for operand in line.operands}
        loose = [name for name in self.numbers if name not in used]
        for name in loose[:-1] if may_add and self.lines else ():
            self._append(add, (self.lines[-1].name, name))
        return Program(self.point, tuple(self.lines))

    def _operands(self, op: Op, picks: Sequence[int], shift: int) -> tuple[Operand, ...]:
        if op.arity:
            count = op.arity - len(op.defaults)
        else:
            count = 3 + 2 * (picks[-1] % 2) if op is WEIGHTED_SUM else 2 + picks[-1] % 3
        names = list(reversed(self.numbers))  # so that shrinking leads to a plain chain
        picks = [picks[i % len(picks)] for i in range(count)]
        operands: list[Operand] = [names[(pick + shift) % len(names)] for pick in picks]
        constant = _CONSTANTS[picks[-1] % len(_CONSTANTS)]
        if op is power and not (self.variable_exponents and picks[0] % 2):
            operands[1] = constant
        elif count > 1 and picks[0] >= 44:
            operands[picks[0] // 2 % count] = constant
        return tuple(operands)

    def _numbers(self, op: Op, operands: Sequence[Operand]) -> list[float]:
        given = [self.numbers[x] if isinstance(x, str) else float(x) for x in operands]
        return [*given, *op.defaults.values()]

    def _append(self, op: Op, operands: tuple[Operand, ...]) -> None:
        line = Assignment(f"v{len(self.lines)}", op, operands)
        self.numbers[line.name] = op.on_floats(self._numbers(op, operands))
        self.lines.append(line)

    def _is_tame(self, op: Op, operands: Sequence[Operand]) -> bool:
        xs = self._numbers(op, operands)
        live = [i for i, operand in enumerate(operands) if isinstance(operand, str)]

        def slopes(at: Sequence[float]) -> list[float]:
            found = op.slopes_at(op.on_floats(at), at)
            return [found[i] or 0.0 for i in live]

        try:
            y, here = op.on_floats(xs), slopes(xs)
            points = [[*xs[:i], xs[i] + k * _MARGIN, *xs[i + 1 :]] for i in live for k in (-1, 1)]
            nearby = list(map(slopes, points))
            jump = max((abs(op.on_floats(at) - y) for at in points), default=0.0)
        except FLOAT_TROUBLE:
            return False
        if not (y == 0 or _SMALLEST <= abs(y) <= _LARGEST):
            return False
        if jump > 2 * _MARGIN * max([1, *map(abs, here)]):  # as atan2 does, where x < 0 and y = 0
            return False
        if self.kinks and op.kink_at(y, xs):
            return True
        return all(
            abs(a) <= _LARGEST and abs(a - b) <= 0.2 * max(1, abs(a))
            for there in nearby
            for a, b in zip(here, there, strict=True)
        )
