"""Each node as a list of terms. A sum swallows its partial sums and its products.

So `W @ x`, `sum(w * x for ...)` and `weighted_sum` all come to the same: a term for each product.
"""

from collections.abc import Callable, Hashable, Sequence, Sized

from chalkgrad.engine import Op, Value, ops
from chalkgrad.engine.graph.view import GraphView, record_of
from chalkgrad.engine.ops.list_ops import (
    CROSS_ENTROPY,
    HALF_SQUARED_ERROR,
    WEIGHTED_SUM,
    SoftmaxEntry,
    maximum,
    minimum,
    softmax_entry,
    total,
)
from chalkgrad.engine.ops.long_softmax import LOG_SOFTMAX, SOFTMAX_REST, SOFTMAX_SHARE, SOFTMAX_TOP
from chalkgrad.engine.value import node_from

Input = int | float  # a node's number, or a plain number
Term = tuple[Op, tuple[Input, ...]]

PRODUCTS = (ops.multiply, WEIGHTED_SUM)
SUMMED = (ops.add, *PRODUCTS)  # the terms of these are added up
SOFTMAXES = (SOFTMAX_SHARE, LOG_SOFTMAX)  # the first stands for a short softmax too
LOSSES = (CROSS_ENTROPY, HALF_SQUARED_ERROR)
_MOST_OPERANDS = 3  # of a node made by hand, past which they are taken for a list


class Terms:
    """Reads every node of a graph, from the leaves up.

    of     the terms of each node that is no leaf and has not been swallowed
    inner  the nodes that each has swallowed
    rows   for an entry of a softmax, all the inputs of that softmax
    """

    def __init__(
        self,
        graph: GraphView,
        sites: Sequence[Hashable],
        stands_alone: Callable[[int, bool], bool],
        wrapped: set[int],
    ) -> None:
        """`stands_alone` says whether a product (True) or a partial sum must not be swallowed.

        The `wrapped` leaves are swallowed too, and count as plain numbers.
        """
        self.of: dict[int, list[Term]] = {}
        self.inner: dict[int, list[int]] = {}
        self.rows: dict[int, tuple[Input, ...]] = {}
        self._graph, self._sites, self._stands_alone = graph, sites, stands_alone
        self._by_hand: dict[str, Op] = {}  # each closure is a new object, so they go by name
        shared_rows: dict[Input, tuple[Input, ...]] = {}
        for node, op in enumerate(graph.ops):
            if op is None:
                continue
            pairs = zip(graph.operands[node], graph.record(node).operands, strict=True)
            xs = tuple([float(number) if x is None or x in wrapped else x for x, number in pairs])
            if op is ops.add or op is total:
                self._read_sum(node, xs)
            elif op is SOFTMAX_TOP or op is SOFTMAX_REST:
                shared_rows[node] = xs
            elif op in SOFTMAXES:
                self.of[node], self.rows[node] = [(op, xs[:1])], shared_rows[xs[1]]
                self.inner[node] = [int(x) for x in xs[1:]]
            elif isinstance(op, SoftmaxEntry):
                self.of[node], self.rows[node] = [(SOFTMAX_SHARE, (xs[op.position],))], xs
            else:
                self.of[node] = self._read(op, xs)
            if wrapped and (numbers := [x for x in graph.operands[node] if x in wrapped]):
                self.inner.setdefault(node, []).extend(numbers)
        for node, terms in self.of.items():
            if self.inner.get(node) and any(op in PRODUCTS and _are_nodes(xs) for op, xs in terms):
                self.of[node] = [term for term in terms if not self._is_padding(*term)]

    def _is_padding(self, op: Op, xs: tuple[Input, ...]) -> bool:
        """A weight times 0, among products of nodes, as at the edge of a padded convolution."""
        are_leaves = (self._graph.ops[x] is None for x in xs if type(x) is int)
        return op in PRODUCTS and any(map(_is_plain_zero, xs)) and all(are_leaves)

    def _read(self, op: Op, xs: tuple[Input, ...]) -> list[Term]:
        half = len(xs) // 2
        if op is WEIGHTED_SUM or op in LOSSES:
            terms: list[Term] = [(op, pair) for pair in zip(xs, xs[half : 2 * half], strict=False)]
            has_bias = op is WEIGHTED_SUM and not _is_plain_zero(xs[-1])
            return [*terms, (ops.add, xs[-1:])] if has_bias else terms
        if not isinstance(op, Op):
            op = self._by_hand.setdefault(op.name, op)
        is_on_list = getattr(op, "arity", 0) is None or len(xs) > _MOST_OPERANDS
        return [(op, (x,)) for x in xs] if is_on_list and not is_pair(op, xs) else [(op, xs)]

    def _read_sum(self, node: int, xs: tuple[Input, ...]) -> None:
        terms: list[Term] = []
        inner: list[int] = []
        for x in xs:
            if type(x) is not int or not self._is_part_of(x, node):
                terms.append((ops.add, (x,)))
                continue
            more, more_inner = self.of.pop(x), self.inner.pop(x, [])
            if more[0][0] is ops.add and _is_plain_zero(more[0][1][0]):
                del more[0]  # the 0 that Python's `sum` starts from
            if terms:
                terms += more
                inner += more_inner
            else:  # taken over and not copied, or a long sum would take the square of its length
                terms, inner = more, more_inner
            inner.append(x)
        if inner and terms[0][0] is ops.add and _is_plain_zero(terms[0][1][0]):
            del terms[0]
        self.of[node], self.inner[node] = terms, inner

    def _is_part_of(self, x: int, node: int) -> bool:
        graph = self._graph
        is_product = graph.ops[x] is ops.multiply
        is_partial_sum = graph.ops[x] is graph.ops[node] and self._sites[x] == self._sites[node]
        return (
            (is_product or is_partial_sum)
            and len(graph.users[x]) == 1
            and not self._stands_alone(x, is_product)
        )


def is_pair(op: Op, operands: Sized) -> bool:
    """The larger or smaller of two goes entry by entry, as in max(0, Z), and not along an axis."""
    return op in (maximum, minimum) and len(operands) == 2


def _is_plain_zero(x: Input) -> bool:
    return type(x) is float and x == 0


def _are_nodes(xs: tuple[Input, ...]) -> bool:
    return all(type(x) is int for x in xs)


def rest_of_softmaxes(nodes: Sequence[Value]) -> dict[Value, Value]:
    """The entries that `softmax(z)[y]` threw away, made again, each with the one that it kept."""
    calls: dict[tuple[object, ...], dict[object, Value]] = {}
    for node in nodes:
        op, inputs, _, _ = record_of(node)
        if isinstance(op, SoftmaxEntry):
            calls.setdefault(tuple(map(id, inputs)), {})[op.position] = node
        elif op in SOFTMAXES:
            calls.setdefault((id(inputs[1]),), {})[id(inputs[0])] = node
    made = {}
    for found in calls.values():
        kept = next(iter(found.values()))
        op, inputs, numbers, _ = record_of(kept)
        if isinstance(op, SoftmaxEntry):
            missing = [
                (softmax_entry(k), inputs, numbers) for k in range(len(inputs)) if k not in found
            ]
        else:
            _, row, row_numbers, _ = record_of(kept if inputs[1] is None else inputs[1])
            missing = [
                (op, (x, *inputs[1:]), (number, *numbers[1:]))
                for x, number in zip(row, row_numbers, strict=True)
                if id(x) not in found
            ]
        for op, inputs, numbers in missing:
            made[node_from(op, op.evaluate(numbers), inputs, numbers)] = kept
    return made
