"""Reading a typed formula. It is parsed and never given to `eval`, so it can only do arithmetic."""

import ast
import builtins
import itertools
import math
import re
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import chalkgrad.engine as engine
from chalkgrad.engine import Op
from chalkgrad.engine.ops.catalogue import OPS
from chalkgrad.engine.stand_ins.ieee import NUMPY_NAMES

from . import array_arithmetic as arrays
from .array_arithmetic import Quantity
from .pasted import MISREAD, NAME, corrected, plain, visible

MAX_LENGTH = 10_000
MAX_NESTING = 100  # of brackets
MAX_OPERATORS = 2_000

# The functions whose inputs or results are arranged in lists.
LIST_CALLS = {
    "log_softmax": "log_softmax([a, b])[0]",
    "softmax": "softmax([a, b])[0]",
    "weighted_sum": "weighted_sum([v, w], [x, y], b)",
}

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_SYNONYMS = {"ln": "log", "sum": "total", "swish": "silu", "fabs": "abs", "clamp": "clip"}
_SYNONYMS |= {word: name for name, word in NUMPY_NAMES.items() if name.isalnum()}
_MODULES = ("math", "np", "numpy", "torch", "F")  # in front of a name, these mean nothing more
_CONSTANTS = {"pi": math.pi, "π": math.pi}
_DEFINITION = rf"(?m)(^|; ?)({NAME})\(([\w, ]*)\) ?=(?!=)"  # f(x) =
_LONGEST_QUOTE = 100
_TOO_DEEP = (
    f"a formula has at most {MAX_OPERATORS:,} operators, nested {MAX_NESTING} deep: "
    "use Python for more"
)


class FormulaError(ValueError):
    """A mistake in what was typed, with the way out, in one sentence."""


def functions() -> dict[str, Op]:
    """The ops that a formula can call: those that the engine offers under their own names."""
    return {name: op for name, op in OPS.items() if vars(engine).get(name) is op or name == "abs"}


def _function(name: str) -> Op | None:
    """The op that a name calls, in any of its spellings."""
    table = functions()
    spellings = {op.notation: op for op in table.values()} | table
    spellings |= {word: table[usual] for word, usual in _SYNONYMS.items()} | {"pow": OPS["**"]}
    return spellings.get(name) or spellings.get(name.lower())


class _Apply(NamedTuple):
    function: Callable[..., Quantity]
    inputs: int

    @classmethod
    def of(cls, op: Op, inputs: int) -> "_Apply":
        return cls(partial(arrays.applied, op), inputs)


# In postfix order: push a number, push what a name holds, or apply a function to the last few.
Instruction = float | str | _Apply


class Statement(NamedTuple):
    name: str  # empty for the bare expression at the end
    code: list[Instruction]

    @property
    def reads(self) -> list[str]:
        return [step for step in self.code if isinstance(step, str)]

    def run(self, known: Mapping[str, Quantity]) -> Quantity:
        stack: list[Quantity] = []
        for step in self.code:
            if isinstance(step, _Apply):
                stack[-step.inputs :] = [step.function(*stack[-step.inputs :])]
            else:
                stack.append(known[step] if isinstance(step, str) else step)
        return stack[0]


class Script:
    """Statements, and a number or an array for each variable in them.

    >>> formula = Script("z = w·x; z²", "w=3 x=−1/2")
    >>> formula.point, formula.run(formula.point)[0]
    ({'w': 3.0, 'x': -0.5}, 2.25)
    """

    def __init__(self, text: str, values: str) -> None:
        self.point = _read_values(values)
        self.statements: list[Statement] = []
        assigned: set[str] = set()
        read: dict[str, None] = {}  # the names that must come from outside, in order
        statements = _parse(text, self.point)
        for statement in statements:
            name = statement.name
            read |= dict.fromkeys(n for n in statement.reads if n not in assigned)
            if name in self.point and name not in read and name not in assigned:
                raise FormulaError(f"{name} is set by the formula and given a value too: drop one")
            if name in self.point and name not in statement.reads:
                raise FormulaError(f"{name} is given two values: keep one, or rename the second")
            is_new = name not in assigned and name not in read
            if is_new and not statement.reads and statement is not statements[-1]:
                self.point[name] = statement.run({})  # `x = 2; x**2` makes x a variable
                read[name] = None
            else:
                self.statements.append(statement)
            assigned.add(name)
        if lacking := [name for name in read if name not in self.point and name not in _CONSTANTS]:
            names, example = ", ".join(lacking[:8]), " ".join(f"{n}=1" for n in lacking[:8])
            product = len(lacking[0]) > 1 and set(lacking[0]) <= {*self.point, "π"}
            advice = f"write {'*'.join(lacking[0])} for a product" if product else f"add {example}"
            raise FormulaError(f"no value was given for {names}: {advice}")
        self.unused = [name for name in self.point if name not in read]

    def run(self, values: Mapping[str, Quantity]) -> tuple[Quantity, dict[str, Quantity]]:
        """The result, and what each name holds at the end. New nodes are labelled by name."""
        known = {**_CONSTANTS, **values}
        for statement in self.statements:
            result = known[statement.name] = statement.run(known)
            arrays.label(result, statement.name or ("" if "f" in known else "f"))
        return result, known


def _read_values(text: str) -> dict[str, Quantity]:
    before, *pieces = re.split(rf"(?<![\w.])({NAME})\s*[=＝]", visible(text))
    if before.strip():
        raise FormulaError(
            f"{_quote(before)} is not a value such as x=2: "
            "if it is part of the formula, put the whole formula in quotes"
        )
    point: dict[str, Quantity] = {}
    for name, piece in zip(map(plain, pieces[::2]), pieces[1::2], strict=True):
        if name in point:
            raise FormulaError(f"{name} is given two values: keep one")
        point[name] = _read_number(name, piece.strip().rstrip(",;").strip())
    return point


def _read_number(name: str, text: str) -> Quantity:
    given = _quote(f"{name}={text}")
    if re.fullmatch(r"[-+]?(inf|infinity|∞|nan)", plain(text), re.IGNORECASE):
        return float(plain(text).replace("∞", "inf"))
    if re.search(r"\d,\d", text) and not re.search(r"[(\[]", text):
        raise FormulaError(f"{given} has a comma: write decimals with a point, and no separators")
    try:
        (statement,) = _parse(text, {})
        return statement.run({**_CONSTANTS, "e": math.e})
    except (KeyError, FormulaError):
        examples = f"{name}=1.5, {name}=pi/2 or {name}=[[1,2],[3,4]]"
        raise FormulaError(f"{given} needs a number or an array, such as {examples}") from None
    except ValueError as error:
        raise FormulaError(f"in {given}, {error}") from None


def _parse(typed: str, point: Mapping[str, Quantity]) -> list[Statement]:
    if len(typed) > MAX_LENGTH:
        raise FormulaError(f"a formula has at most {MAX_LENGTH:,} characters: use Python for more")
    typed = re.sub("#.*", "", visible(typed)).strip()
    text = plain(typed)
    depths = itertools.accumulate((c in "([") - (c in ")]") for c in text)
    if (
        max(depths, default=0) > MAX_NESTING
        or len(re.findall(r"\*\*|[-+*/@%~]", text)) > MAX_OPERATORS
    ):
        raise FormulaError(_TOO_DEEP)
    if layer := re.search(r"\w⁽\w+⁾", typed):
        raise FormulaError(
            f"{layer[0]} may be a layer or a power: write a name such as w2, or w**2"
        )
    given = {*point, *re.findall(rf"({NAME}) ?=", text)}
    _refuse_own_functions(typed, text)
    try:
        return _statements(typed, re.sub(_DEFINITION, r"\1\2 =", text), given)
    except FormulaError as error:
        has_arrays = any(map(arrays.is_array, point.values()))
        raise _with_correction(typed, given, has_arrays) or error from None


def _statements(typed: str, text: str, given: set[str]) -> list[Statement]:
    if odd := re.search(MISREAD, typed):
        raise FormulaError(f"cannot read {_quote(typed)}: {odd[0].strip()!r} has no meaning there")
    text = re.sub(r"(?<![\w.])0+(?=\d)", "", text)  # Python refuses 05
    # A wide "l" hides the keyword from the parser, which then gives the name back as `lambda`.
    source = re.sub(r"\blambda\b", "ｌambda", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body
    except (RecursionError, MemoryError):
        raise FormulaError(_TOO_DEEP) from None
    except (SyntaxError, ValueError):
        raise FormulaError(f"cannot read {_quote(typed)}: {_syntax_advice(typed)}") from None
    if not body:
        raise FormulaError('the formula is empty: try chalkgrad "x * y" x=2 y=3')
    compiler = _Compiler(typed, source, given)
    return [compiler.statement(node, node is body[-1]) for node in body]


def _with_correction(typed: str, given: set[str], has_arrays: bool) -> FormulaError | None:
    mended, complaints = corrected(typed, {*given, *_CONSTANTS}, lambda x: bool(_function(x)))
    if not complaints:
        return None
    # In a long formula, show the part where the two begin to differ.
    pairs = itertools.zip_longest(typed, mended)
    same = next((place for place, (a, b) in enumerate(pairs) if a != b), 0)
    start = max(0, same - 20) if len(mended) > _LONGEST_QUOTE else 0
    wrong, right = (_quote("..." * bool(start) + each[start:]) for each in (typed, mended))
    is_unclear = has_arrays and any("product" in complaint for complaint in complaints)
    hint = ", with @ in place of * for a matrix product" * is_unclear
    return FormulaError(f"in {wrong}, {complaints[0]}: write {right}{hint}")


def _refuse_own_functions(typed: str, text: str) -> None:
    """`f(x) = ...` only names a result, so a later `f(3)` has nothing to call."""
    for found in re.finditer(_DEFINITION, text):
        name, variables = found[2], found[3].replace(",", " ").split()
        call = re.search(rf"(?<![\w.]){name} ?\(([^()]*)", text[found.end() :])
        if call and not _function(name):
            advice = f"write {name} for its result, and give each variable a value"
            if alone := re.fullmatch(r"(?s)(.*\S)\s*[;\n]\s*\w+\(([-+\d., ]+)\);?", typed):
                numbers = alone[2].replace(",", " ").split()
                values = " ".join(f"{v}={x}" for v, x in zip(variables, numbers, strict=False))
                advice = f"write {_quote(alone[1])} {values}"
            raise FormulaError(f"in {_quote(typed)}, {name} cannot be called: {advice}")


def _syntax_advice(typed: str) -> str:
    if odd := re.search(r"[^\w\s.,;=+\-*/@%~()\[\]]", plain(typed)):
        if odd[0] in "\\{}$":
            return "LaTeX is not read, so write it as in Python, such as (a - y)**2 / 2"
        return f"{odd[0]!r} has no meaning in a formula, so use + - * / ** @ and round brackets"
    if typed.count("(") != typed.count(")"):
        return f"it opens {typed.count('(')} bracket(s) and closes {typed.count(')')}"
    return "write it as in Python, with ; between statements"


def _quote(text: str) -> str:
    text = "; ".join(filter(None, map(str.strip, text.splitlines())))
    text = text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + "..."
    return f"'{text}'" if text.isprintable() else repr(text)


class _Compiler:
    """Turns syntax into instructions, and refuses all syntax that is not arithmetic."""

    def __init__(self, typed: str, source: str, given: set[str]) -> None:
        self.typed, self.source = typed, source
        self.given = given  # the names that have a value, or are assigned one

    def statement(self, node: ast.stmt, is_last: bool) -> Statement:
        match node:
            case ast.Assign([ast.Name(name)], value):
                return Statement(name, self._code(value))
            case ast.AugAssign(ast.Name(name) as target, op, value) if type(op) in _OPERATORS:
                return Statement(name, self._code(ast.BinOp(target, op, value)))
            case ast.Expr(value) if is_last:
                return Statement("", self._code(value))
            case ast.Expr():
                raise self._error(node, "is never used: name it, as in z = ..., or join it up")
        raise self._error(node, "is not a statement such as z = w*x; put ; between statements")

    def _code(self, root: ast.expr) -> list[Instruction]:
        backwards, pending = [], [root]
        while pending:
            instruction, inputs = self._read(pending.pop())
            backwards.append(instruction)
            pending += inputs
        return backwards[::-1]

    def _read(self, node: ast.expr) -> tuple[Instruction, list[ast.expr]]:
        match node:
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                if abs(number) > 1.7976931348623157e308:
                    raise self._error(node, "is too large for a float (about 1.8e308)")
                return float(number), []
            case ast.Name(name):
                return name, []
            case ast.Attribute(ast.Name(module), "pi" | "e" as name) if module in _MODULES:
                return getattr(math, name), []
            case ast.Attribute(owner, "T"):
                return _Apply(arrays.transposed, 1), [owner]
            case ast.Subscript(base, ast.Tuple([ast.Constant(builtins.Ellipsis), raised])):
                if isinstance(raised, ast.Name) and raised.id == "T":
                    return _Apply(arrays.transposed, 1), [base]
                power, inputs = self._read(ast.BinOp(base, ast.Pow(), raised))
                return (_Apply(arrays.raised, 2) if inputs[1:] else power), inputs
            case ast.BinOp(ast.Name("e"), ast.Pow(), exponent) if "e" not in self.given:
                return _Apply.of(OPS["exp"], 1), [exponent]
            case ast.BinOp(left, ast.MatMult(), right):
                return _Apply(arrays.matrix_product, 2), [left, right]
            case ast.BinOp(left, ast.Mod(), right):
                return _Apply(arrays.dotted, 2), [left, right]
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _Apply.of(OPS[_OPERATORS[type(op)]], 2), [left, right]
            case ast.UnaryOp(ast.USub(), operand):
                return _Apply.of(OPS["neg"], 1), [operand]
            case ast.UnaryOp(ast.UAdd(), operand):
                return _Apply(lambda x: x, 1), [operand]
            case ast.UnaryOp(ast.Invert(), operand):
                if self._is_unclear(operand, node):
                    raise self._error(node, "needs brackets to say what the root covers")
                return _Apply.of(OPS["sqrt"], 1), [operand]
            case ast.List([_, *_] as rows):
                return _Apply(arrays.stacked, len(rows)), rows
            case ast.Subscript(owner, index):
                text = ast.unparse(index)
                if not re.fullmatch(r"\(?\d+(, \d+)*\)?", text):
                    raise self._error(
                        node, "needs whole numbers from 0 for its index, as in W[0, 1]"
                    )
                place = tuple(map(int, re.findall(r"\d+", text)))
                return _Apply(partial(arrays.entry, place), 1), [owner]
            case ast.Call(ast.Name(name), [_, *_] as inputs, []) if name in LIST_CALLS:
                function = partial(arrays.of_lists, getattr(engine, name), LIST_CALLS[name])
                return _Apply(function, len(inputs)), inputs
            case ast.Call(ast.Name(name)):
                return self._call(node, name, node.args)
            case ast.Call(ast.Attribute(owner, name)):  # np.exp(x), or x.exp()
                in_module = isinstance(owner, ast.Name) and owner.id in set(_MODULES) - self.given
                return self._call(node, name, node.args if in_module else [owner, *node.args])
            case ast.Tuple():
                raise self._error(node, "has a comma: write decimals with a point, and ; for more")
        raise self._error(node, "is not allowed: use numbers, names, + - * / ** @ and functions")

    def _is_unclear(self, operand: ast.expr, root: ast.expr) -> bool:
        """√x² is read as it is typeset, but √x**2, √-x*y and √(x + 1)² could be read two ways."""
        covered = ast.get_source_segment(self.source, operand) or ""
        whole = ast.get_source_segment(self.source, root) or ""
        is_bracketed = whole.removesuffix(covered).strip() != "~"
        return not is_bracketed and (isinstance(operand, ast.BinOp) or covered[0] in "(+-")

    def _call(
        self, node: ast.Call, name: str, inputs: list[ast.expr]
    ) -> tuple[_Apply, list[ast.expr]]:
        op = _function(name)
        if op is None:
            known = ", ".join([*functions(), *LIST_CALLS, "sum"])
            raise FormulaError(f"there is no function {_quote(name)}: use {known}")
        if op.arity is None and len(inputs) == 1 and isinstance(inputs[0], ast.Tuple):
            inputs = inputs[0].elts
        named = [keyword.arg for keyword in node.keywords]
        # max(W, 0) and np.maximum(W, 0) compare each entry with 0, but W.max(0) has an axis.
        is_bare = isinstance(node.func, ast.Name)
        compares = name in ("maximum", "minimum") or (is_bare and name in ("max", "min"))
        if op.arity is None and len(inputs) == 1 and named == ["axis"]:
            return _Apply(partial(arrays.along_axis, op), 2), [*inputs, node.keywords[0].value]
        if op.arity is None and len(inputs) == 2 and not (named or compares):
            return _Apply(partial(arrays.along_axis, op), 2), inputs
        if named and named != list(op.defaults):
            raise self._error(node, f"names an input that {name} does not have: drop the name")
        inputs = [*inputs, *(keyword.value for keyword in node.keywords)]
        fewest = (op.arity or 1) - len(op.defaults)
        if not fewest <= len(inputs) <= (op.arity or len(inputs)):
            raise self._error(node, f"has {len(inputs)} input(s), but {name} takes {fewest}")
        return _Apply.of(op, len(inputs)), inputs

    def _error(self, node: ast.AST, complaint: str) -> FormulaError:
        part = plain(ast.get_source_segment(self.source, node) or "")
        if part in self.typed:
            return FormulaError(f"{_quote(part)} {complaint}")
        return FormulaError(f"a part of {_quote(self.typed)} {complaint}")
