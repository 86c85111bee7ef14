"""A recorded program: its nodes by number, with no Values but those it reads from outside."""

from collections.abc import Sequence

from ..graph.view import NumberedGraph, numbers_of
from ..stand_ins.reals import Number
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

    def leaf_numbers(self) -> dict[int, float]:
        """By node, each constant, and each captured Value's number as it is now."""
        return self.constants | dict(enumerate(numbers_of(self.captured), self.inputs))

    def replay(self, leaves: Sequence[Number]) -> list[Number]:
        """Every node, from the eager engine. `leaves` are the inputs, and any that follow them."""
        made, known = list(leaves), self.leaf_numbers()
        for node in range(len(made), len(self)):
            op, operands = self.ops[node], [made[operand] for operand in self.operands[node]]
            made.append(op.apply(operands) if op else known[node])
        return made
