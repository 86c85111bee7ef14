"""A recorded program: its nodes by number, with no Values but those it reads from outside."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..ops.definition import Op
from ..value import Value

Nodes = tuple[int, ...]


@dataclass
class Graph:
    """The inputs are numbered first, then the captured Values, then everything else."""

    inputs: int
    captured: list[Value]  # they outlive the call, and are read afresh for each replay
    constants: dict[int, float] = field(default_factory=dict, compare=False)
    nodes: dict[int, tuple[Op, Nodes]] = field(default_factory=dict)  # each after its operands
    outputs: Nodes = ()
    size: int = 0
    _by_digits: dict[str, int] = field(default_factory=dict)  # as digits, NaN is equal to itself

    def __post_init__(self) -> None:
        self.size = self.size or self.inputs + len(self.captured)

    def new_number(self) -> int:
        self.size += 1
        return self.size - 1

    def add(self, op: Op, operands: Sequence[int]) -> int:
        node = self.new_number()
        self.nodes[node] = op, tuple(operands)
        return node

    def constant(self, number: float) -> int:
        digits = number.hex()
        if digits not in self._by_digits:
            self._by_digits[digits] = self.new_number()
            self.constants[self._by_digits[digits]] = number
        return self._by_digits[digits]

    def without_nodes(self) -> "Graph":
        """A start for a rewritten graph, in which every number keeps its meaning."""
        constants, by_digits = dict(self.constants), dict(self._by_digits)
        return Graph(self.inputs, self.captured, constants, {}, self.outputs, self.size, by_digits)

    def downstream_of(self, sources: range) -> set[int]:
        """These nodes and all that depend on them."""
        found = set(sources)
        for node, (_, operands) in self.nodes.items():
            if not found.isdisjoint(operands):
                found.add(node)
        return found

    def replay(self, inputs: Sequence[Value]) -> list[Value]:
        """The outputs, from the eager engine."""
        captured = [Value(value.data, label=value.label) for value in self.captured]
        made: dict[int, Any] = dict(enumerate([*inputs, *captured])) | self.constants
        for node, (op, operands) in self.nodes.items():
            made[node] = op.apply([made[operand] for operand in operands])
        outputs = [made[node] for node in self.outputs]
        return [output if isinstance(output, Value) else Value(output) for output in outputs]
