"""A graph as numbered nodes: the one view through which the rest of chalkgrad reads Values."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ..backward import pass_back, sort, topological_order
from ..compat.closure import Closure
from ..node import NO_PASS_YET, UNREACHED
from ..stand_ins.reals import Number
from ..value import Value

Operands = tuple[Any, ...]  # node numbers, with None for a plain number that has no node
Slopes = Sequence[Number | None]  # one for each operand, with None where the edge is closed
# Shown each edge: node, position, source, upstream, slope, share, the source's total after it.
Watcher = Callable[[int, int, int, Any, Any, Any, Any], object]


class NumberedGraph:
    """Who feeds whom. Nodes are numbered from 0, each after its operands."""

    def __init__(self) -> None:
        self.ops: list[Any] = []  # None for a leaf
        self.operands: list[Operands] = []

    def __len__(self) -> int:
        return len(self.ops)

    def add(self, op: Any = None, operands: Iterable[int | None] = ()) -> int:
        self.ops.append(op)
        self.operands.append(tuple(operands))
        return len(self.ops) - 1

    @cached_property
    def users(self) -> list[list[int]]:
        """For each node of a finished graph, those that use it: once for each edge, in order."""
        users: list[list[int]] = [[] for _ in self.operands]
        for node, sources in enumerate(self.operands):
            for source in sources:
                if source is not None:
                    users[source].append(node)
        return users

    def downstream(self, starts: Iterable[int]) -> set[int]:
        """These nodes, and all that depend on them."""
        found = set(starts)
        for node in range(min(found, default=len(self)), len(self)):
            if not found.isdisjoint(self.operands[node]):
                found.add(node)
        return found

    def upstream(self, starts: Iterable[int], cut: Iterable[tuple[int, int]] = ()) -> set[int]:
        """These nodes, and all that they depend on but for the edges `cut`: (node, position)."""
        found: set[Any] = set(starts)
        left_of: dict[int, list[int | None]] = {}
        for node, position in cut:
            left_of.setdefault(node, list(self.operands[node]))[position] = None
        for node in range(max(found, default=-1), -1, -1):
            if node in found:
                found.update(left_of.get(node) or self.operands[node])
        return found - {None}

    def walk_back(
        self,
        slopes_of: Callable[[int], Slopes],
        seeds: Mapping[int, Number] | None = None,
        watch: Watcher | None = None,
        within: Container[int] | None = None,
        keep: Container[Any] | None = None,
    ) -> list[Any]:
        """The backward pass, in any kind of number, in the order that `backward()` takes.

        Gives each node's gradient, or None where no open path reaches it. The `seeds` are the
        gradients to start from: by default 1 at the last node. `within` keeps to some nodes.
        `watch` is shown the edges that pass nothing too, and their share is None.
        With `keep`, the gradients of other nodes are let go once used, as they may be large.
        """
        totals: list[Any] = [None] * len(self)
        for node, seed in ({len(self) - 1: 1.0} if seeds is None else seeds).items():
            totals[node] = seed
        for node in reversed(range(len(self))):
            sources, upstream = self.operands[node], totals[node]
            if not sources or (upstream is None and not watch):
                continue
            if within is not None and node not in within:
                continue
            if keep is not None and node not in keep:
                totals[node] = None
            slopes = slopes_of(node)
            for position, source in enumerate(sources):
                if source is None or (within is not None and source not in within):
                    continue
                slope, share, total = slopes[position], None, totals[source]
                if upstream is not None and slope is not None:
                    share = upstream * slope
                    total = 0 if total is None else total
                    total += share
                    totals[source] = total
                if watch:
                    watch(node, position, source, upstream, slope, share, total)
        return totals


class GraphView(NumberedGraph):
    """The graph under some Values, in the order of `topological_order`.

    >>> a, b = Value(2), Value(3)
    >>> graph = GraphView(a * b + a)
    >>> graph.operands, graph.users
    ([(), (), (0, 1), (2, 0)], [[2, 3], [2], [3], []])
    >>> graph.walk_back(graph.slopes)[graph.number[a]]
    4.0
    """

    def __init__(self, *roots: Value) -> None:
        self.nodes = nodes_under(roots) if len(roots) != 1 else topological_order(roots[0])
        self.number: dict[Value, int] = dict(zip(self.nodes, range(len(self.nodes)), strict=True))
        number: Any = self.number.get
        self.ops = [node._rule for node in self.nodes]
        self.operands = [
            ()
            if node._rule is None
            else tuple(map(number, node._list[0]))
            if node._list is not None
            else (number(node._left),)
            if node._right_data is None
            else (number(node._left), number(node._right))
            for node in self.nodes
        ]

    def record(self, node: int) -> "Record":
        return record_of(self.nodes[node])

    def slopes(self, node: int) -> Sequence[float | None]:
        return slopes_of(self.nodes[node])


def nodes_under(roots: Iterable[Value], seen: set[Any] | None = None) -> list[Value]:
    """The roots and all under them, each after its inputs.

    It stops short of the nodes in `seen`, and adds to that set those that it finds.
    """
    seen = set() if seen is None else seen
    seen.add(None)
    return [node for root in roots for node in sort(root, seen)]


# One node at a time.


class Record(NamedTuple):
    """How a node was made, in the same shape for every kind of op."""

    op: Any  # an Op, a Closure, or None for a leaf
    inputs: Sequence[Value | None]  # None marks a plain number
    operands: Sequence[float]  # the inputs' numbers in the forward pass
    result: float


def record_of(node: Value) -> Record:
    op = node._rule
    if op is None:
        return Record(None, (), (), node._number)
    if node._list is not None:
        return Record(op, node._list[0], node._list[1], node._result)
    if node._right_data is None:
        return Record(op, (node._left,), (node._left_data,), node._result)
    numbers = float(node._left_data), float(node._right_data)
    return Record(op, (node._left, node._right), numbers, node._result)


def op_of(node: Value) -> Any:
    """The Op or Closure that made a node, or None for a leaf."""
    return node._rule


def inputs_of(node: Value) -> Sequence[Value | None]:
    """The inputs alone, for a quick walk over a graph. Any entry may be None."""
    return (node._left, node._right) if node._list is None else node._list[0]


def slopes_of(node: Value) -> Sequence[float | None]:
    """The local slope for each operand that is a node, with None where the edge is closed."""
    op = node._rule
    if op is None:
        return ()
    if node._list is not None:
        return op.probe(node) if type(op) is Closure else op.slopes_at(node._result, node._list[1])
    y, a, b = node._result, float(node._left_data), node._right_data
    if b is None:
        return (op.float_partials[0](y, a, None),)
    return (
        None if node._left is None else op.float_partials[0](y, a, float(b)),
        None if node._right is None else op.float_partials[1](y, a, float(b)),
    )


def gradients_of(root: Value, wanted: list[Value]) -> list[float]:
    """An ordinary backward pass, after which every `.grad` is put back as it was."""
    order = topological_order(root)
    touched = order + wanted
    held = [node._gradient for node in touched]
    try:
        for node in touched:
            node._gradient = UNREACHED
        root._gradient = 1.0
        pass_back(reversed(order))
        return [node._gradient + 0.0 for node in wanted]
    finally:
        for node, gradient in zip(touched, held, strict=True):
            node._gradient = gradient


def numbers_of(values: Iterable[Value]) -> list[float]:
    """Each one's `.data`. These four are for a whole network's weights, where speed counts."""
    return [value._number for value in values]


def held_gradients(values: Iterable[Value]) -> list[float]:
    return [value._gradient for value in values]


def set_numbers(values: Iterable[Value], floats: Iterable[float]) -> None:
    for value, number in zip(values, floats, strict=True):
        value._number = number


def set_gradients(values: Iterable[Value], gradient: float) -> None:
    for value in values:
        value._gradient = gradient


def has_gradient(node: Value) -> bool:
    """Whether a backward pass, or the user, has ever set this node's gradient."""
    return node._gradient is not NO_PASS_YET


def is_detached(node: Value | None) -> bool:
    """Whether this leaf came from `detach()`."""
    return getattr(node, "_detached", False)


def changed_leaves(nodes: Iterable[Value]) -> dict[Value, float]:
    """The leaves whose `.data` is not what the forward pass read, each with what it read."""
    was: dict[Value, float] = {}
    for node in nodes:
        read: Iterable[Any] = (
            ((node._left, node._left_data), (node._right, node._right_data))
            if node._list is None
            else zip(*node._list, strict=True)
        )
        for leaf, then in read:
            if leaf is None or leaf._rule is not None or then == leaf._number:
                continue
            if then == then or leaf._number == leaf._number:  # NaN is not equal to NaN
                was.setdefault(leaf, float(then))
    return was
