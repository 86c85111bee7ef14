"""One run of a function, flattened into a list, so that it can be replayed and compared."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from chalkgrad.engine.backward import topological_order
from chalkgrad.engine.compat.closure import Closure
from chalkgrad.engine.graph.view import record_of
from chalkgrad.engine.ops.errors import call_text
from chalkgrad.engine.stand_ins.reals import is_real
from chalkgrad.engine.value import Value

from .report import figure

OVERWRITTEN = "a write to .data"


class Entry(NamedTuple):
    """An input, a constant, or an op on earlier entries.

    `op` is None for the first two, and only a name for an op whose formula cannot be read.
    """

    op: Any
    sources: tuple[int, ...] = ()


class Tape:
    """The graph of `root`. Its entries come after their sources, and are known by their slots."""

    def __init__(self, root: Any, inputs: Sequence[Value], unreadable: Iterable[str] = ()) -> None:
        self.entries: list[Entry] = []
        self.numbers: list[float] = []
        self.nodes: list[Value | None] = []
        self.constants: list[int] = []  # but for those from detach(), which may move as they like
        self.detached = False
        self.stale = False  # an input has changed since some of the graph was recorded
        self._slots: dict[Value | None, int] = {}
        self._wanted = set(inputs)
        for node in topological_order(root) if isinstance(root, Value) else ():
            op, sources, operands, result = record_of(node)
            if op is not None or node in self._wanted:
                if type(op) is Closure or (op is not None and op.name in unreadable):
                    op = str(op.name)
                entry = Entry(op, tuple(map(self._operand, sources, operands)))
                self._slots[node] = self._add(entry, result, node)
        self._operand(*((root, root.data) if isinstance(root, Value) else (None, float(root))))
        self.inputs = [self._slots.get(node) for node in inputs]

    def _add(self, entry: Entry, number: float, node: Value | None) -> int:
        self.entries.append(entry)
        self.numbers.append(number)
        self.nodes.append(node)
        return len(self.entries) - 1

    def _operand(self, node: Value | None, number: float) -> int:
        slot = self._slots.get(node)
        if slot is None:
            slot = self._add(Entry(None), number, node)
            if getattr(node, "_detached", False):
                self.detached = True
            else:
                self.constants.append(slot)
        elif not _equal(number, self.numbers[slot]):
            if node not in self._wanted:
                return self._add(Entry(OVERWRITTEN, (slot,)), number, None)
            self.stale = True
        return slot

    def operands(self, slot: int) -> list[float]:
        return [self.numbers[source] for source in self.entries[slot].sources]

    def same_shape(self, other: "Tape") -> bool:
        return self.entries == other.entries and self.inputs == other.inputs

    def moved(self, other: "Tape", slots: Iterable[int]) -> list[int]:
        """Which of these slots hold another number in a tape of the same shape."""
        return [slot for slot in slots if not _equal(self.numbers[slot], other.numbers[slot])]

    def repeats(self, other: "Tape") -> bool:
        return self.same_shape(other) and not self.moved(other, range(len(self.numbers)))

    def unreadable(self) -> list[int]:
        return [slot for slot, entry in enumerate(self.entries) if type(entry.op) is str]

    def downstream(self, slots: Iterable[int | None]) -> set[int]:
        """These slots, and all that depend on them."""
        found = {slot for slot in slots if slot is not None}
        for slot, entry in enumerate(self.entries):
            if not found.isdisjoint(entry.sources):
                found.add(slot)
        return found

    def name(self, slot: int) -> str:
        op = self.entries[slot].op
        return op if type(op) is str else str(op.name)

    def describe(self, slot: int) -> str:
        """The operation in a slot, as `exp(x = 2)`."""
        shown = []
        for source in self.entries[slot].sources:
            label = getattr(self.nodes[source], "label", "")
            shown.append(f"{label} = " * bool(label) + figure(self.numbers[source]))
        name = self.name(slot)
        if name == OVERWRITTEN:
            return f"{name} ({shown[0]})"
        return call_text(name or "node", shown if len(shown) < 7 else [*shown[:5], "..."])


def _equal(a: float, b: float) -> bool:
    return a == b or (a != a and b != b)


@contextlib.contextmanager
def preserved(nodes: Iterable[Value]) -> Iterator[None]:
    """Put back the data and the gradients of these nodes, whatever happens to them."""
    held = [(node, node._number, node._gradient) for node in nodes]
    try:
        yield
    finally:
        for node, number, gradient in held:
            node._number, node._gradient = number, gradient


class Subject:
    """A function of no arguments, and the Values with respect to which it is checked."""

    def __init__(self, function: Callable[[], Any], inputs: Sequence[Value]) -> None:
        self.function = function
        self.inputs = inputs
        self.point = [node.data for node in inputs]
        self._unreadable: set[str] = set()
        with preserved(inputs):
            root = self._run()
            first = Tape(root, inputs)
            self.gradient = self._backward(root)
            untouched = all(map(_equal, self.point, [node.data for node in inputs]))
        self.tape = self.record({})
        # An Op that the function makes anew in each run may have a number hidden inside it.
        for one, other in zip(first.entries, self.tape.entries, strict=False):
            if one.op != other.op and hasattr(one.op, "name"):
                self._unreadable |= {one.op.name} & {getattr(other.op, "name", None)}
        if self._unreadable:
            first, self.tape = self.record({}), self.record({})
        self.repeatable = self.tape.repeats(first)
        if self.tape.stale or not untouched:
            raise ValueError(
                "f changed an input's .data, or used a graph that was recorded before it changed: "
                "let f build its graph anew in each call, and leave its inputs alone"
            )

    def _run(self) -> Any:
        root = self.function()
        if not (isinstance(root, Value) or is_real(root)):
            raise TypeError(
                f"f must return one Value, not {type(root).__name__}; "
                "to check several outputs, check each, or return a weighted_sum of them"
            )
        return root

    def _backward(self, root: Any) -> list[float]:
        """The gradient exactly as the user would get it, closures and all."""
        if not isinstance(root, Value):
            return [0.0] * len(self.inputs)
        nodes = [*topological_order(root), *self.inputs]
        with preserved(nodes):
            for node in nodes:
                node.grad = 0.0
            root.backward()
            return [node.grad for node in self.inputs]

    def record(self, moves: Mapping[int, float]) -> Tape:
        """Run the function with some inputs moved by these amounts."""
        with preserved(self.inputs):
            for index, move in moves.items():
                self.inputs[index].data += move
            return Tape(self._run(), self.inputs, self._unreadable)

    def try_record(self, moves: Mapping[int, float]) -> Tape | None:
        """The same, or None if the function refuses that point, in whatever way."""
        try:
            return self.record(moves)
        except Exception:
            return None
