"""A recorded program: its nodes by number, with no Values but those it reads from outside."""

from collections.abc import Sequence
from typing import Any

from ..graph.view import NumberedGraph
from ..value import Value

Nodes = tuple[int, ...]


class Graph(NumberedGraph):
    """The inputs are numbered first, then the captured Values, then everything else."""

    def __init__(self, inputs: int, captured: list[Value]) -> None:
        leaves = inputs + len(captured)
        self.ops, self.operands = [None] * leaves, [()] * leaves
        self.inputs = inputs
        self.captured = captured  # they outlive the call, and are read afresh for each replay
        self.constants: dict[int, float] = {}
        self.outputs: Nodes = ()
        self._by_digits: dict[str, int] = {}  # as digits, NaN is equal to itself

    def constant(self, number: float) -> int:
        digits = number.hex()
        if digits not in self._by_digits:
            self._by_digits[digits] = self.add()
            self.constants[self._by_digits[digits]] = number
        return self._by_digits[digits]

    def replay(self, inputs: Sequence[Value], captured: Sequence[Value] = ()) -> list[Value]:
        """The outputs, from the eager engine. By default the captured Values are copied."""
        made: list[Any] = [
            *inputs,
            *(captured or [Value(v.data, label=v.label) for v in self.captured]),
        ]
        for node in range(len(made), len(self)):
            op, operands = self.ops[node], [made[operand] for operand in self.operands[node]]
            made.append(op.apply(operands) if op else self.constants[node])
        outputs = [made[node] for node in self.outputs]
        return [output if isinstance(output, Value) else Value(output) for output in outputs]
