"""Running one small program on somebody's class, safely, beside the right answer."""

import ast
import contextlib
import dis
import functools
import io
import math
import sys
import sysconfig
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

from chalkgrad.engine.graph.foreign.foreign_class import Spelling, matches
from chalkgrad.engine.ops.arithmetic import Arithmetic
from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.stand_ins.ieee import FLOAT_TROUBLE
from chalkgrad.engine.value import Value

_MAX_LINES = 200_000  # run for one small program; a right engine needs a few hundred
_MAX_DEPTH = 300  # of nested calls, reached long before the interpreter's stack is in danger

# `while True: pass` jumps to itself, which Python 3.11 does not count as running a line.
_SPIN = bytes([dis.opmap["JUMP_BACKWARD"], 1])
_LIBRARIES = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_NOT_THEIRS = ("<frozen", "<witness>", __file__, *_LIBRARIES)


@functools.cache
def _without_spare_brackets(expression: str) -> str:
    return ast.unparse(ast.parse(expression))


@functools.cache
def _compiled(source: str) -> CodeType:
    return compile(source, "<witness>", "exec")


class Case(NamedTuple):
    """Statements that compute `y` from some leaves."""

    source: str
    point: dict[str, float]
    operands: tuple[float, ...] = ()  # of the op in question, plain numbers among them

    @staticmethod
    def of(expression: str, point: dict[str, float], operands: tuple[float, ...] = ()) -> "Case":
        return Case(f"y = {_without_spare_brackets(expression)}", point, operands)


class Place(NamedTuple):
    function: str
    line: int | None


@dataclass
class Trial:
    """What a class did with a case, and what it should have done."""

    case: Case
    right_value: float = math.nan
    right_gradients: dict[str, float] = field(default_factory=dict)
    value: float | None = None
    gradients: dict[str, float] = field(default_factory=dict)
    error: BaseException | None = None
    place: Place | None = None  # of the error
    # The functions that each pass ran, and how often.
    forward_code: Counter[CodeType] = field(default_factory=Counter)
    backward_code: Counter[CodeType] = field(default_factory=Counter)

    @property
    def value_is_wrong(self) -> bool:
        return self.value is None or not matches(self.value, self.right_value)

    @property
    def wrong_leaves(self) -> list[str]:
        right = self.right_gradients
        return [leaf for leaf, got in self.gradients.items() if not matches(got, right[leaf])]

    @property
    def failed(self) -> bool:
        return self.value_is_wrong or self.error is not None or bool(self.wrong_leaves)


class Misbehaviour(Exception):
    """The class raised nothing, but did something that no comparison of numbers would explain."""


class Endless(BaseException):  # so that an `except Exception` in the class cannot swallow it
    """The class ran out of lines or of depth."""


class _RightValue(Arithmetic):
    """Our own Value, with the methods that the class under test has."""

    def __init__(self, node: Value, methods: Mapping[str, Op]) -> None:
        self.node = node
        self.methods = methods

    def _apply(self, op: Op, operands: Sequence[Any]) -> "_RightValue":
        nodes = [x.node if isinstance(x, _RightValue) else x for x in operands]
        return _RightValue(op(*nodes), self.methods)

    def __getattr__(self, name: str) -> Callable[..., "_RightValue"]:
        return lambda *rest: self._apply(self.methods[name], (self, *rest))


class Bench:
    """Runs cases on one class. Whatever the class raises, prints or loops on stays in here."""

    def __init__(self, cls: type, spelling: Spelling) -> None:
        self.cls, self.spelling = cls, spelling
        self.methods: dict[str, Op] = {}  # what each of its named methods should compute
        self.gradients_are_nodes = False  # as in an engine built for higher derivatives
        members: Iterator[Any] = (getattr(cls, name, None) for name in dir(cls))
        self._files = {m.__code__.co_filename for m in members if hasattr(m, "__code__")}
        # Kept alive so that new nodes get new addresses, and so new places in a set.
        self._graphs: list[object] = []

    def right_answer(self, case: Case) -> Trial | None:
        """A trial with only the right answers filled in, or None where there are none."""
        leaves = {name: Value(x) for name, x in case.point.items()}
        names = {name: _RightValue(leaf, self.methods) for name, leaf in leaves.items()}
        try:
            exec(_compiled(case.source), {}, names)
        except FLOAT_TROUBLE:
            return None
        root = names["y"].node
        root.backward()
        return Trial(case, root.data, {name: leaf.grad for name, leaf in leaves.items()})

    def run(self, trial: Trial, max_depth: float = _MAX_DEPTH, then: str = "y.backward()") -> Trial:
        """Fill in what the class does."""
        passes = _compiled(self.spelling.of(then))
        with self.watching(trial, max_depth) as called:
            leaves = {name: self.cls(x) for name, x in trial.case.point.items()}
            held = {name: self._data(leaf) for name, leaf in leaves.items()}
            names = dict(leaves)
            self._graphs.append(names)
            try:
                exec(_compiled(trial.case.source), {}, names)
            finally:
                trial.forward_code = called.copy()
            y = names["y"]
            if not (isinstance(y, self.cls) or hasattr(y, self.spelling.backward)):
                raise Misbehaviour(f"the result is {self._kind(y)}, with no graph")
            for name, leaf in leaves.items():
                if not matches(self._data(leaf), held[name]):
                    raise Misbehaviour(f"it changes {name}.data, where it should make a new node")
            trial.value = self._data(y)
            called.clear()
            exec(passes, {}, names)
            trial.backward_code = called.copy()
            trial.gradients = {name: self.gradient(leaf) for name, leaf in leaves.items()}
        return trial

    def trials(self, cases: Iterable[Case], then: str = "y.backward()") -> list[Trial]:
        """Run the cases that have a finite answer, as far as one that runs out of something."""
        trials = []
        for trial in filter(None, map(self.right_answer, cases)):
            if all(abs(x) < 1e12 for x in (trial.right_value, *trial.right_gradients.values())):
                trials.append(self.run(trial, then=then))
                if isinstance(trial.error, (Endless, SystemExit, MemoryError)):
                    break
        return trials

    def gradient(self, node: object) -> float:
        grad = getattr(node, self.spelling.grad)
        if self.gradients_are_nodes and isinstance(grad, self.cls):
            return self._data(grad, ".grad.data")
        return 0.0 if grad is None else self._number(grad, ".grad")

    def _data(self, node: object, role: str = ".data") -> float:
        return self._number(getattr(node, self.spelling.data), role)

    def _number(self, thing: Any, role: str) -> float:
        if not isinstance(thing, (self.cls, str, complex)):
            with contextlib.suppress(TypeError):
                return float(thing)
        raise Misbehaviour(f"{role} holds {self._kind(thing)}, not a real number")

    @staticmethod
    def _kind(thing: object) -> str:
        return "None" if thing is None else f"a {type(thing).__name__}"

    def _is_theirs(self, filename: str) -> bool:
        return filename in self._files or not filename.startswith(_NOT_THEIRS)

    @contextlib.contextmanager
    def watching(self, trial: Trial, max_depth: float = _MAX_DEPTH) -> Iterator[Counter[CodeType]]:
        """Note which functions run, and any error. Counting lines, unlike a timer, works in any
        thread and gives a slow machine the same verdict as a fast one."""
        called: Counter[CodeType] = Counter()
        lines = depth = 0

        def on_call(frame: FrameType, event: str, _: object) -> Any:
            nonlocal depth
            if not self._is_theirs(frame.f_code.co_filename):
                return None
            called[frame.f_code] += 1
            frame.f_trace_opcodes = _SPIN in frame.f_code.co_code
            depth += 1
            if depth > max_depth:
                raise Endless("recurses for ever")
            return on_line

        def on_line(frame: FrameType, event: str, _: object) -> Any:
            nonlocal lines, depth
            lines += 1
            depth -= event == "return"
            if lines > _MAX_LINES:
                raise Endless("never finishes")
            return on_line

        debugger, noise = sys.gettrace(), io.StringIO()
        with (
            contextlib.redirect_stdout(noise),
            contextlib.redirect_stderr(noise),
            warnings.catch_warnings(action="ignore"),
        ):
            try:
                sys.settrace(on_call)
                yield called
            except (Exception, Endless, SystemExit) as error:
                sys.settrace(None)
                for frame, line in traceback.walk_tb(error.__traceback__):
                    code = frame.f_code
                    if self._is_theirs(code.co_filename):
                        trial.place = Place(code.co_name, line)
                trial.error = error.with_traceback(None)  # whose frames may hold all the memory
            finally:
                sys.settrace(debugger)
