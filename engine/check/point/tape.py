"""One run of a function, flattened into a list, so that it can be replayed and compared."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from chalkgrad.engine.backward import topological_order
from chalkgrad.engine.compat.closure import Closure
from chalkgrad.engine.graph.view import NumberedGraph, is_detached, record_of
from chalkgrad.engine.graph.wording import describe
from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.stand_ins.reals import is_real
from chalkgrad.engine.value import Value

from .report import figure

OVERWRITTEN = "a write to .data"


class Tape(NumberedGraph):
    """The graph of `root`, in which each use of a constant is a node too.

    An op whose formula cannot be read is known only by its name.
    """

    def __init__(
        self, root: Value | float, inputs: Sequence[Value], unreadable: Iterable[str] = ()
    ) -> None:
        super().__init__()
        self.numbers: list[float] = []
        self.values: list[Value | None] = []
        self.constants: list[int] = []  # but for those from detach(), which may move as they like
        self.detached = False
        self.stale = False  # an input has changed since some of the graph was recorded
        self._node_of: dict[Value | None, int] = {}
        self._wanted = set(inputs)
        for value in topological_order(root) if isinstance(root, Value) else ():
            op, sources, operands, result = record_of(value)
            if op is not None or value in self._wanted:
                if type(op) is Closure or (op is not None and op.name in unreadable):
                    op = str(op.name)
                self._node_of[value] = self._add(
                    result, value, op, list(map(self._operand, sources, operands))
                )
        self._operand(*((root, root.data) if isinstance(root, Value) else (None, float(root))))
        self.inputs = [self._node_of.get(value) for value in inputs]

    def _add(
        self,
        number: float,
        value: Value | None,
        op: Op | str | None = None,
        sources: Sequence[int] = (),
    ) -> int:
        self.numbers.append(number)
        self.values.append(value)
        return self.add(op, sources)

    def _operand(self, value: Value | None, number: float) -> int:
        node = self._node_of.get(value)
        if node is None:
            node = self._add(number, value)
            if is_detached(value):
                self.detached = True
            else:
                self.constants.append(node)
        elif not _equal(number, self.numbers[node]):
            if value not in self._wanted:
                return self._add(number, None, OVERWRITTEN, [node])
            self.stale = True
        return node

    def numbers_into(self, node: int) -> list[float]:
        return [self.numbers[source] for source in self.operands[node]]

    def same_shape(self, other: "Tape") -> bool:
        return (self.ops, self.operands, self.inputs) == (other.ops, other.operands, other.inputs)

    def moved(self, other: "Tape", nodes: Iterable[int]) -> list[int]:
        """Which of these nodes hold another number in a tape of the same shape."""
        return [node for node in nodes if not _equal(self.numbers[node], other.numbers[node])]

    def repeats(self, other: "Tape") -> bool:
        return self.same_shape(other) and not self.moved(other, range(len(self.numbers)))

    def unreadable(self) -> list[int]:
        return [node for node, op in enumerate(self.ops) if type(op) is str]

    def after(self, nodes: Iterable[int | None]) -> set[int]:
        return self.downstream(node for node in nodes if node is not None)

    def name(self, node: int) -> str:
        op = self.ops[node]
        return op if type(op) is str else str(op.name)

    def describe(self, node: int) -> str:
        """The operation in a node, as `exp(x = 2)`."""
        value = self.values[node]
        if value is None:
            return f"{OVERWRITTEN} ({figure(self.numbers_into(node)[0])})"
        return describe(value, lambda each: "" if each is value else each.label, figure)


def _equal(a: float, b: float) -> bool:
    return a == b or (a != a and b != b)


@contextlib.contextmanager
def preserved(values: Iterable[Value]) -> Iterator[None]:
    """Put back the data and the gradients of these values, whatever happens to them."""
    held = [(value, value.data, value.grad) for value in values]
    try:
        yield
    finally:
        for value, number, gradient in held:
            value.data, value.grad = number, gradient


class Subject:
    """A function of no arguments, and the Values with respect to which it is checked."""

    def __init__(self, function: Callable[[], Value | float], inputs: Sequence[Value]) -> None:
        self.function = function
        self.inputs = inputs
        self.point = [value.data for value in inputs]
        self._unreadable: set[str] = set()
        with preserved(inputs):
            root = self._run()
            first = Tape(root, inputs)
            self.gradient = self._backward(root)
            untouched = all(map(_equal, self.point, [value.data for value in inputs]))
        self.tape = self.record({})
        # An Op that the function makes anew in each run may have a number hidden inside it.
        for one, other in zip(first.ops, self.tape.ops, strict=False):
            if one != other and hasattr(one, "name"):
                self._unreadable |= {one.name} & {getattr(other, "name", None)}
        if self._unreadable:
            first, self.tape = self.record({}), self.record({})
        self.repeatable = self.tape.repeats(first)
        if self.tape.stale or not untouched:
            raise ValueError(
                "f changed an input's .data, or used a graph that was recorded before it changed: "
                "let f build its graph anew in each call, and leave its inputs alone"
            )

    def _run(self) -> Value | float:
        root = self.function()
        if not (isinstance(root, Value) or is_real(root)):
            raise TypeError(
                f"f must return one Value, not {type(root).__name__}; "
                "to check several outputs, check each, or return a weighted_sum of them"
            )
        return root

    def _backward(self, root: Value | float) -> list[float]:
        """The gradient exactly as the user would get it, closures and all."""
        if not isinstance(root, Value):
            return [0.0] * len(self.inputs)
        values = [*topological_order(root), *self.inputs]
        with preserved(values):
            for value in values:
                value.grad = 0.0
            root.backward()
            return [value.grad for value in self.inputs]

    def record(self, moves: Mapping[int, float]) -> Tape:
        with self._moved(moves):
            return Tape(self._run(), self.inputs, self._unreadable)

    def result(self, moves: Mapping[int, float]) -> float:
        """NaN if the function refuses that point, in whatever way."""
        with contextlib.suppress(Exception), self._moved(moves):
            root = self._run()
            return root.data if isinstance(root, Value) else float(root)
        return math.nan

    @contextlib.contextmanager
    def _moved(self, moves: Mapping[int, float]) -> Iterator[None]:
        """Some inputs are moved by these amounts for a while."""
        with preserved(self.inputs):
            for index, move in moves.items():
                self.inputs[index].data += move
            yield
