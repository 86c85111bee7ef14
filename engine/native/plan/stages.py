"""Sorts a graph's nodes into stages, each of which is one loop in the machine code.

Weighted sums that share their inputs become a matrix product. Other nodes are grouped with those
of the same op and depth, and then fused with the group that feeds them.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.ops.list_ops import HALF_SQUARED_ERROR, WEIGHTED_SUM, total
from chalkgrad.engine.ops.scalar_ops import add, multiply, power
from chalkgrad.engine.recording.recorded_graph import Graph, Nodes
from chalkgrad.engine.recording.refusal import RecordingError

from .weighted_sums import LONGEST_SUM, gather_sums, parts_of

COPY = Op("copy", lambda x: x, lambda y, x: 1.0)
_MOST_OPERANDS = 4096  # of an op that is not a sum, as its code is written out in full
_WIDEST_SOFTMAX = 256  # each entry has an edge to every input
_SMALLEST_MATRIX = 16  # weights
_SMALLEST_LOOP = 4  # nodes
_LARGEST_FUSION = 120  # operands. LLVM's time grows faster than a function's length


class Product(NamedTuple):
    """outputs = weights × inputs. Each lies together in memory."""

    weights: Nodes
    inputs: Nodes
    outputs: Nodes
    by_rows: bool  # the weights are stored unit by unit, or else input by input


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

    def takes(self, group: Group) -> bool:
        if group.operands == self.groups[-1].operands:  # like a softmax, whose entries share work
            return True
        return (
            len(group.results) == len(self.groups[0].results)
            and self._size + len(group.operands) <= _LARGEST_FUSION
            and all(c in self._columns or self._made.isdisjoint(c) for c in group.operands)
        )

    def append(self, group: Group) -> None:
        self.groups.append(group)
        self._columns.add(group.results)
        self._made.update(group.results)
        self._size += len(group.operands)
        if self._size > _WIDEST_SOFTMAX**2 + _LARGEST_FUSION:
            raise RecordingError(
                f"native code takes a softmax of at most {_WIDEST_SOFTMAX} entries; "
                "cross_entropy on the logits takes more"
            )


Stage = Product | Fusion


class Stages:
    """`shared` stages depend on no input, and so run once for a whole batch. `each` vary."""

    def __init__(self, recorded: Graph, trained: range, one_example: bool) -> None:
        source = gather_sums(recorded)
        self.graph = source.without_nodes()
        self.trained, self._one_example = trained, one_example
        self.varying = set(range(source.inputs))
        self.runs: dict[int, int] = {}  # the nodes that must lie side by side, and in what order
        self._depth: dict[int, int] = {}
        self._levels: dict[tuple[bool, int], list[int | Product]] = defaultdict(list)
        self._side_by_side(tuple(range(source.inputs)), varying=True)
        self._lower(source)
        self.outputs = self._side_by_side(source.outputs, varying=True, computed=True)
        self.shared, self.each = self._schedule(varying=False), self._schedule(varying=True)

    def downstream_of(self, sources: range) -> set[int]:
        found = set(sources)
        for _, level in sorted(self._levels.items()):
            for item in level:
                if isinstance(item, int):
                    if not found.isdisjoint(self.graph.nodes[item][1]):
                        found.add(item)
                elif not (found.isdisjoint(item.weights) and found.isdisjoint(item.inputs)):
                    found.update(item.outputs)
        return found

    def _lower(self, source: Graph) -> None:
        """Copy the nodes over, with matrix products taken out and long sums broken up."""
        varying = source.downstream_of(range(source.inputs))
        neurons: dict[Nodes, list[int]] = defaultdict(list)
        for node, (op, operands) in source.nodes.items():
            if op is WEIGHTED_SUM:
                weights, inputs, _ = parts_of(operands)
                if varying.isdisjoint(weights) and not varying.isdisjoint(inputs):
                    neurons[inputs].append(node)
        layers = {
            members[0]: members
            for inputs, members in neurons.items()
            if len(inputs) * len(members) >= _SMALLEST_MATRIX
        }
        sums = {node: self.graph.new_number() for members in layers.values() for node in members}
        for node in source.nodes:  # shared nodes go first, as a layer needs all its weights at once
            if node not in varying:
                self._place(node, *source.nodes[node])
        for node, (op, operands) in source.nodes.items():
            if node in layers:
                rows = [parts_of(source.nodes[member][1])[0] for member in layers[node]]
                self._multiply(rows, parts_of(operands)[1], [sums[m] for m in layers[node]])
            if node in sums:
                self._place(node, add, (sums[node], operands[-1]))
            elif node in varying:
                self._place(node, op, operands)

    def _multiply(self, rows: list[Nodes], inputs: Nodes, outputs: Sequence[int]) -> None:
        # With no examples to fill the lanes, the longer side of the matrix has to.
        by_rows = not self._one_example or len(inputs) > len(outputs)
        lines = rows if by_rows else zip(*rows, strict=True)
        weights = self._side_by_side(tuple(chain.from_iterable(lines)), varying=False)
        inputs = self._side_by_side(inputs, varying=True)
        depth = 1 + max(self._depth.get(node, 0) for node in inputs)
        self._depth.update(dict.fromkeys(outputs, depth))
        self.varying.update(outputs)
        self._levels[True, depth].append(
            Product(weights, inputs, self._side_by_side(tuple(outputs), varying=True), by_rows)
        )

    def _place(self, node: int, op: Op, operands: Nodes, varying: bool = False) -> int:
        if op is WEIGHTED_SUM and len(operands) > 2 * _SMALLEST_MATRIX:
            weights, inputs, bias = parts_of(operands)
            terms = [self._new(multiply, pair) for pair in zip(weights, inputs, strict=True)]
            op, operands = total, (bias, *terms)
        if op is HALF_SQUARED_ERROR and len(operands) > 2 * LONGEST_SUM:
            pairs = zip(operands, operands[len(operands) // 2 :], strict=False)
            op, operands = total, tuple(self._new(op, pair) for pair in pairs)
        while op is total and len(operands) > LONGEST_SUM:
            starts = range(0, len(operands), LONGEST_SUM)
            operands = tuple(self._new(total, operands[i : i + LONGEST_SUM]) for i in starts)
        if len(operands) > _MOST_OPERANDS:
            raise RecordingError(
                f"{op.name} has {len(operands):,} operands; native code takes {_MOST_OPERANDS:,}"
            )
        varying = varying or not self.varying.isdisjoint(operands)
        earlier = [x for x in operands if x in self.varying] if varying else operands
        depth = self._depth[node] = 1 + max([self._depth.get(x, 0) for x in earlier], default=0)
        if varying:
            self.varying.add(node)
        self.graph.nodes[node] = op, operands
        self._levels[varying, depth].append(node)
        return node

    def _new(self, op: Op, operands: Nodes, varying: bool = False) -> int:
        return self._place(self.graph.new_number(), op, operands, varying)

    def _side_by_side(self, nodes: Nodes, varying: bool, computed: bool = False) -> Nodes:
        """These nodes if they can lie together in memory, and otherwise copies that do."""
        distinct = set(nodes)
        if varying:
            alike = distinct <= self.varying and (
                min(nodes, default=0) >= self.graph.inputs
                or (max(nodes, default=-1) < self.graph.inputs and not computed)
            )
        else:  # trained leaves, fixed leaves and computed nodes each have their own part of memory
            all_trained = min(nodes) in self.trained and max(nodes) in self.trained
            alike = all_trained or len({(n in self.trained, n in self._depth) for n in nodes}) == 1
        if alike and nodes and nodes[0] in self.runs:
            start = self.runs[nodes[0]]
            if list(map(self.runs.get, nodes)) == list(range(start, start + len(nodes))):
                return nodes
        if not (alike and len(distinct) == len(nodes) and self.runs.keys().isdisjoint(distinct)):
            nodes = tuple(self._new(COPY, (node,), varying) for node in nodes)
        self.runs.update(zip(nodes, range(len(self.runs), 2**62), strict=False))
        return nodes

    def _schedule(self, varying: bool) -> list[Stage]:
        stages: list[Stage] = []
        for key in sorted(key for key in self._levels if key[0] == varying):
            level = self._levels[key]
            for group in self._groups([item for item in level if isinstance(item, int)]):
                last = stages[-1] if stages else None
                if not (isinstance(last, Fusion) and last.takes(group)):
                    stages.append(last := Fusion())
                last.append(group)
            stages += [item for item in level if isinstance(item, Product)]
        return stages

    def _groups(self, nodes: list[int]) -> list[Group]:
        alike: dict[tuple[Op, float | None, tuple[bool, ...]], list[int]] = defaultdict(list)
        for node in nodes:
            op, operands = self.graph.nodes[node]
            exponent = self.graph.constants.get(operands[1]) if op is power else None
            alike[op, exponent, tuple([x in self.varying for x in operands])].append(node)
        groups = []
        for (op, exponent, _), members in alike.items():
            for part in [members] if len(members) >= _SMALLEST_LOOP else [[m] for m in members]:
                columns = tuple(zip(*(self.graph.nodes[node][1] for node in part), strict=True))
                read = columns if exponent is None else columns[:1]
                groups.append(Group(op, exponent, read, tuple(part)))
        return groups
