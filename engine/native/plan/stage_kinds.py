"""The five kinds of stage. Each is one loop in the machine code."""

from dataclasses import dataclass, field
from typing import NamedTuple

from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.recording.recorded_graph import Nodes

_LARGEST_FUSION = 120  # operands. LLVM's time grows faster than a function's length


class Product(NamedTuple):
    """outputs = weights × inputs, at `uses` places. Each of the three lies together in memory."""

    weights: Nodes
    inputs: Nodes
    outputs: Nodes
    uses: int
    by_rows: bool  # the weights are stored unit by unit, or else input by input
    # On a matrix's first stage: all its uses, which give the weights' gradient as one product.
    every_use: "Product | None" = None


class Sums(NamedTuple):
    """Sums of any lengths. A result's terms are one list of nodes, or the products of two."""

    factors: list[tuple[Nodes, ...]]
    results: Nodes


class Lookups(NamedTuple):
    """Each index names a row of its table. The tables, each a list of columns, have one shape."""

    indices: Nodes
    tables: list[tuple[Nodes, ...]]
    results: Nodes  # row after row


class Group(NamedTuple):
    """Like nodes. Each of `operands` is a column, with an entry for each of `results`."""

    op: Op
    exponent: float | None  # a constant one, which is written into the code
    operands: tuple[Nodes, ...]
    results: Nodes


@dataclass
class Fusion:
    """Groups of equal length that run in one loop, handing on their results in registers."""

    groups: list[Group] = field(default_factory=list)
    _columns: set[Nodes] = field(default_factory=set)
    _made: set[int] = field(default_factory=set)
    _size: int = 0

    @property
    def length(self) -> int:
        return len(self.groups[0].results)

    def takes(self, group: Group) -> bool:
        if group.operands == self.groups[-1].operands:  # they are likely to share work
            return True
        return (
            len(group.results) == self.length
            and self._size + len(group.operands) <= _LARGEST_FUSION
            and all(c in self._columns or self._made.isdisjoint(c) for c in group.operands)
        )

    def append(self, group: Group) -> None:
        self.groups.append(group)
        self._columns.add(group.results)
        self._made.update(group.results)
        self._size += len(group.operands)


class Instruction(NamedTuple):
    """All that the code for one node depends on."""

    op: Op
    exponent: float | None
    varying: tuple[bool, ...]  # for each operand, whether it differs from example to example
    wanted: tuple[bool, ...]  # and whether it needs a gradient


class Interpreted(NamedTuple):
    """Nodes with no pattern, which run one by one from a table."""

    instructions: dict[Instruction, int]  # each with its opcode. A graph's stages share this
    opcodes: list[int]  # one for each node
    nodes: list[int]  # for each node in turn, its operands and then itself


Stage = Product | Sums | Lookups | Fusion | Interpreted
