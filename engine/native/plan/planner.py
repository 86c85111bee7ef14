"""Sorts a graph's nodes into stages.

Each use of a matrix runs as late as it can, so that its uses at many positions run together.
Every other node runs as soon as it can, with the nodes of the same op and depth.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count, groupby, repeat
from typing import Any

from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.ops.list_ops import (
    HALF_SQUARED_ERROR,
    WEIGHTED_SUM,
    logsumexp,
    maximum,
    mean,
    total,
)
from chalkgrad.engine.ops.long_softmax import SOFTMAX_REST, SOFTMAX_TOP
from chalkgrad.engine.ops.scalar_ops import add, divide, power
from chalkgrad.engine.ops.table_lookup import LOOKUP
from chalkgrad.engine.recording.recorded_graph import Graph, Nodes
from chalkgrad.engine.recording.refusal import RecordingError

from .draft import Draft
from .irregular import interpret_the_irregular
from .stage_kinds import Fusion, Group, Lookups, Product, Stage, Sums
from .weighted_sums import (
    LONGEST_SUM,
    Matrix,
    find_matrices,
    gather_sums,
    parts_of,
    products_ahead,
)

COPY = Op("copy", lambda x: x, lambda y, x: 1.0)
_BLIND_TO_MINUS_INFINITY = (maximum, logsumexp, SOFTMAX_TOP, SOFTMAX_REST)
_MOST_LENGTHS = 3
_MOST_OPERANDS = 4096  # of an op whose code is written out in full
_SMALLEST_LOOP = 4  # nodes
_BETWEEN_PRODUCTS = 2**32  # depths, which is room for any chain of other nodes


class Plan:
    """`shared` stages depend on no input, and so run once for a whole batch. `each` vary."""

    def __init__(self, graph: Graph, trained: range, wanted: range, one_example: bool) -> None:
        self.draft = draft = Draft(graph, wanted)
        self.trained, self._one_example = trained, one_example
        # The nodes in memory's order: first the runs, which must lie side by side, then the rest.
        self.runs: dict[int, int] = {}
        self._depth: dict[int, int] = {}
        self._levels: dict[tuple[bool, int], list[int | Product]] = defaultdict(list)
        # Find the matrices, and give their weights, inputs and outputs a run each.
        gather_sums(draft)
        self._side_by_side(tuple(range(draft.inputs)))
        self._lay_out_products(find_matrices(draft))
        self.outputs = self._side_by_side(draft.outputs, computed=True)
        # Give every other node a depth, and sort the nodes of each depth into loops.
        self._pad_ragged_ops()
        self._find_depths()
        self._places = dict(self.runs)  # which goes on to list the rest, as they are sorted
        self.shared = interpret_the_irregular(self._schedule(varying=False), draft)
        self.each = interpret_the_irregular(self._schedule(varying=True), draft)

    # Matrix products.

    def _without_bias(self, node: int) -> int:
        """The part of a weighted sum that a product gives. Any bias is added afterwards."""
        draft, (op, operands) = self.draft, self.draft.nodes[node]
        if draft.is_zero(operands[-1]):
            return node
        result = draft.add(op, operands)
        draft.nodes[node] = add, (result, operands[-1])
        return result

    def _lay_out_products(self, matrices: list[Matrix]) -> None:
        """A matrix's uses make one stage if they have as many products still ahead of them."""
        ahead = products_ahead(self.draft, matrices)
        most = max(ahead.values(), default=0)
        in_turn = [sorted(matrix.uses, key=lambda use: -ahead[use]) for matrix in matrices]
        results = [
            self._side_by_side(tuple(self._without_bias(node) for use in uses for node in use.sums))
            for uses in in_turn
        ]
        for (rows, _), uses, outputs in zip(matrices, in_turn, results, strict=True):
            units, width = len(rows), len(rows[0])
            # With no examples to fill the lanes, the longer side of the matrix has to.
            by_rows = not self._one_example or width > units
            lines = rows if by_rows else zip(*rows, strict=True)
            weights = self._weights_side_by_side(tuple(chain.from_iterable(lines)))
            inputs = self._side_by_side(tuple(x for use in uses for x in use.inputs))
            every_use: Product | None = Product(weights, inputs, outputs, len(uses), by_rows)
            first = 0
            for later, together in groupby(map(ahead.__getitem__, uses)):
                stop = first + len(list(together))
                xs, zs = inputs[first * width : stop * width], outputs[first * units : stop * units]
                depth = (1 + most - later) * _BETWEEN_PRODUCTS
                self._depth.update(dict.fromkeys(zs, depth))
                stage = Product(weights, xs, zs, stop - first, by_rows, every_use)
                self._levels[True, depth].append(stage)
                first, every_use = stop, None

    def _side_by_side(self, nodes: Nodes, computed: bool = False) -> Nodes:
        """A run of these nodes, with a copy in place of each that has to lie somewhere else."""
        draft, runs = self.draft, self.runs
        # Inputs have their own part of memory, so a run is of inputs alone or has none.
        are_inputs = {node < draft.inputs for node in nodes}
        is_in_one_part = are_inputs == {False} or (are_inputs == {True} and not computed)
        if is_in_one_part and draft.varying.issuperset(nodes) and self._is_a_run(nodes):
            return nodes
        run = []
        for node in nodes:
            is_free = node in draft.varying and node not in runs
            run.append(node if is_free else draft.add(COPY, (node,), varying=True))
            runs[run[-1]] = len(runs)
        return tuple(run)

    def _weights_side_by_side(self, nodes: Nodes) -> Nodes:
        """Trained leaves, fixed leaves and computed nodes each have their own part of memory."""
        alike = (min(nodes) in self.trained and max(nodes) in self.trained) or (
            len({(node in self.trained, node in self.draft.nodes) for node in nodes}) == 1
        )
        if not (alike and len(set(nodes)) == len(nodes) and self.runs.keys().isdisjoint(nodes)):
            nodes = tuple(self.draft.add(COPY, (node,)) for node in nodes)
        self.runs.update(zip(nodes, count(len(self.runs))))
        return nodes

    def _is_a_run(self, nodes: Nodes) -> bool:
        start = self.runs.get(nodes[0], -1)
        return all(self.runs.get(node) == place for place, node in enumerate(nodes, start))

    # The other nodes.

    def _pad_ragged_ops(self) -> None:
        """Each length of a list op has its own code, so many are rounded up to a power of two."""
        draft, lengths = self.draft, defaultdict(set)
        for op, operands in draft.nodes.values():
            if op in _BLIND_TO_MINUS_INFINITY:
                lengths[op].add(len(operands))
        self.padded = {op for op in lengths if len(lengths[op]) > _MOST_LENGTHS}
        if self.padded:
            shared = draft.constant(-math.inf)
            varying = self._new(COPY, (shared,), varying=True)
            for node, (op, operands) in draft.nodes.items():
                if op in self.padded:
                    spare = max(LONGEST_SUM, 1 << (len(operands) - 1).bit_length()) - len(operands)
                    filler = varying if node in draft.varying else shared
                    draft.nodes[node] = op, operands + (filler,) * spare

    def _find_depths(self) -> None:
        # A product's results have their depth already, and a run's copies come last.
        for node, (op, operands) in list(self.draft.nodes.items()):
            if node not in self._depth:
                self._place(node, *self._lowered(op, operands))

    def _lowered(self, op: Op, operands: Nodes) -> tuple[Op, Nodes]:
        """The same result, in a form whose code does not grow with the number of operands."""
        if op is mean and len(operands) > LONGEST_SUM:
            whole = self._new(*self._lowered(total, operands))
            return divide, (whole, self.draft.constant(len(operands)))
        if op is HALF_SQUARED_ERROR and len(operands) > 2 * LONGEST_SUM:
            pairs = zip(operands, operands[len(operands) // 2 :], strict=False)
            op, operands = total, tuple(self._new(op, pair) for pair in pairs)
        if op is total and len(operands) > LONGEST_SUM:
            return op, self._all_alike(operands)
        if op is LOOKUP:
            if not self.draft.varying.isdisjoint(operands[1:]):
                return op, self._all_alike(operands)
        elif op is WEIGHTED_SUM:
            weights, inputs, bias = parts_of(operands)
            if len(inputs) > LONGEST_SUM:
                operands = (*self._all_alike(weights), *self._all_alike(inputs), self.draft.zero)
                if not self.draft.is_zero(bias):
                    return add, (self._new(op, operands), bias)
        elif len(operands) > _MOST_OPERANDS:
            raise RecordingError(
                f"{op.name} has {len(operands):,} operands; native code takes {_MOST_OPERANDS:,}"
            )
        return op, operands

    def _all_alike(self, nodes: Nodes) -> Nodes:
        """One loop reads them all in one way, so if some vary then the others are made to."""
        varying = self.draft.varying
        if varying.isdisjoint(nodes):
            return nodes
        return tuple(x if x in varying else self._new(COPY, (x,), varying=True) for x in nodes)

    def _new(self, op: Op, operands: Nodes, varying: bool = False) -> int:
        return self._place(self.draft.add(op, operands, varying), op, operands)

    def _place(self, node: int, op: Op, operands: Nodes) -> int:
        self.draft.nodes[node], varying = (op, operands), self.draft.varying
        earlier = varying.intersection(operands) if node in varying else operands
        depth = self._depth[node] = 1 + max(map(self._depth.get, earlier, repeat(0)), default=0)
        self._levels[node in varying, depth].append(node)
        return node

    def _schedule(self, varying: bool) -> list[Stage]:
        stages: list[Stage] = []
        for key in sorted(key for key in self._levels if key[0] == varying):
            level = self._levels[key]
            parts = list(self._parts([item for item in level if isinstance(item, int)]))
            for group in (part for part in parts if isinstance(part, Group)):
                last = stages[-1] if stages else None
                if not (isinstance(last, Fusion) and last.takes(group)):
                    stages.append(last := Fusion())
                last.append(group)
            stages += [item for item in (*parts, *level) if not isinstance(item, int | Group)]
        return stages

    def _parts(self, level: list[int]) -> Iterator[Group | Sums | Lookups]:
        """The nodes of one depth, sorted into loops."""
        nodes, varying = self.draft.nodes, self.draft.varying
        looped: dict[Any, list[int]] = defaultdict(list)
        for node in level:
            looped[self._kind_of_loop(*nodes[node])].append(node)
        written_out = looped.pop(None, [])
        for (op, *varies), members in looped.items():
            longest = max(len(_lists_of(*nodes[node])[0]) for node in members)
            if op is LOOKUP:
                yield from self._lookups(self._in_order(members))
            elif longest > LONGEST_SUM or (varies == [True, True] and len(members) > LONGEST_SUM):
                results = self._in_order(members)
                yield Sums([_lists_of(*nodes[node]) for node in results], results)
            else:
                written_out += members
        alike: dict[tuple[Op, float | None, tuple[bool, ...]], list[int]] = defaultdict(list)
        for node in written_out:
            op, operands = nodes[node]
            exponent = self.draft.constants.get(operands[1]) if op is power else None
            alike[op, exponent, tuple([x in varying for x in operands])].append(node)
        for (op, exponent, _), members in alike.items():
            for part in [members] if len(members) >= _SMALLEST_LOOP else [[m] for m in members]:
                results = self._in_order(part)
                columns = tuple(zip(*(nodes[node][1] for node in results), strict=True))
                yield Group(op, exponent, columns if exponent is None else columns[:1], results)

    def _lookups(self, members: Nodes) -> Iterator[Lookups]:
        nodes = self.draft.nodes
        alike: dict[tuple[int, int], list[tuple[int, Nodes]]] = defaultdict(list)
        for (index, size), same in groupby(members, lambda n: (nodes[n][1][0], len(nodes[n][1]))):
            row = tuple(same)
            alike[size, len(row)].append((index, row))
        for found in alike.values():
            indices, rows = zip(*found, strict=True)
            tables = [tuple(nodes[node][1][1:] for node in row) for row in rows]
            yield Lookups(indices, tables, tuple(chain(*rows)))

    def _kind_of_loop(self, op: Op, operands: Nodes) -> tuple[Any, ...] | None:
        """The op, and whether each of its lists varies, if a loop over those lists can run it."""
        if op in (total, LOOKUP) or (op is WEIGHTED_SUM and self.draft.is_zero(operands[-1])):
            lists, varying = _lists_of(op, operands), self.draft.varying
            if all(x and (varying.isdisjoint(x) or varying.issuperset(x)) for x in lists):
                return op, *(nodes[0] in varying for nodes in lists)
        return None

    def _in_order(self, members: list[int]) -> Nodes:
        """In the order in which their operands lie, so that whole vectors can be loaded."""
        places = self._places
        if len(members) > 1:
            keys = [[x[0] for x in _lists_of(*self.draft.nodes[node])] for node in members]
            columns = [[places.get(x, x) for x in column] for column in zip(*keys, strict=True)]
            # A column with few repeats, like a softmax's inputs, says more than one like its sum.
            if self.draft.nodes[members[0]][0] not in (WEIGHTED_SUM, LOOKUP):
                columns.sort(key=lambda column: -len(set(column)))
            members = [entry[-1] for entry in sorted(zip(*columns, members, strict=True))]
        for node in members:
            places.setdefault(node, len(places))
        return tuple(members)


def _lists_of(op: Op, operands: Nodes) -> tuple[Nodes, ...]:
    """The operands, in the lists that the op takes them as."""
    if op is WEIGHTED_SUM:
        return parts_of(operands)[:2] if len(operands) > 1 else (operands,)
    if op is LOOKUP:
        return operands[:1], operands[1:]
    return (operands,) if op is total and operands else tuple((x,) for x in operands)
