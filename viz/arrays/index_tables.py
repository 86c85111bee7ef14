"""Gives each group of nodes its subscripts, and then a table with a cell for each of its terms.

Only indices are read, never numbers: no numerical test can tell W from Wᵀ when W is symmetric.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from chalkgrad.engine import Op, ops
from chalkgrad.engine.graph.traces import source_of
from chalkgrad.engine.graph.view import changed_leaves
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM

from .array_types import (
    LETTERS,
    Array,
    Floats,
    Ints,
    Operand,
    Table,
    as_slice,
    keeping,
    subscript_text,
    varying_axes,
)
from .grouping import Grouping
from .plain_data import PlainData
from .terms import LOSSES, PRODUCTS, SOFTMAXES, SUMMED, Input

Kind = tuple[Op, *tuple[object, ...]]  # of term: its op, and where each operand comes from
Row = tuple[Input, ...]  # the node that a term goes into, and then the term's operands


class Layout:
    """`arrays` has each array after its inputs, and `array_of` has one for each node's number."""

    def __init__(self, grouping: Grouping, data: PlainData) -> None:
        self._grouping, self.data = grouping, data
        self._graph = graph = grouping.graph
        self._numbers = np.array([graph.record(node).result for node in range(len(graph))])
        for leaf, as_read in changed_leaves(graph.nodes).items():
            self._numbers[graph.number[leaf]] = as_read
        self.index = np.full(len(graph), -1)  # of each entry, in its flattened array
        self.array_of: dict[int, Array] = {}
        self._arrays: dict[Array, None] = {}
        for group in grouping.groups:
            self._lay_out(sorted(group, key=grouping.made_at.__getitem__))
        self._place_loose(range(grouping.root + 1))
        self.arrays = sorted(self._arrays, key=lambda array: array.made_at)
        self.root = self.array_of[grouping.root]

    def name_of_indices(self, indices: Ints, reader: Array) -> str:
        """The variable that holds just these, as `ids` does in `E[ids]`, or else ""."""
        found = self.data.find(indices.astype(float), self._graph.nodes[reader.entries.flat[0]])
        return str(found[0].name) if found and np.array_equal(found[0].values, indices) else ""

    def _lay_out(self, nodes: list[int]) -> None:
        terms, owners, placed = self._grouping.terms, self._grouping.owners, self.array_of.get
        kinds: defaultdict[Kind, list[Row]] = defaultdict(list)
        for node in nodes:
            for op, xs in terms.of.get(node, ()):
                arrays = [placed(x) or owners[x] if type(x) is int else 0 for x in xs]
                kinds[op, *arrays].append((node, *xs))
        entries, selection = self._as_held(nodes)
        is_held = entries is not None
        array = self._new(self._by_operands(nodes, kinds) if entries is None else entries)
        array.selection = selection
        if len(nodes) == 1 and not array.name:
            array.name = self._grouping.variables.get(self._graph.nodes[nodes[0]], "")
        if self._grouping.places[nodes[0]] and not is_held:
            array.name = ""
        array.inner = sorted({x for node in nodes for x in terms.inner.get(node, ())})
        self.array_of.update(dict.fromkeys(array.inner, array))
        tables = [x for kind, rows in kinds.items() for x in self._tables(array, kind[0], rows)]
        if all(tables) and (len(tables) == 1 or all(kind[0] in SUMMED for kind in kinds)):
            array.tables = [table for table in tables if table]
            read = [x.array for table in array.tables for x in table.reads]
            if not is_held and self._grouping.root not in nodes:
                _keep_unit_axes(array)
        else:
            edges = (self._graph.operands[node] for node in (*array.inner, *nodes))
            sources = [x for xs in edges for x in xs if x is not None]
            self._place_loose(sources)
            read = [self.array_of[x] for x in sources]
        array.inputs = [x for x in dict.fromkeys(read) if x is not array]
        array.made_at = max([array.made_at, *(x.made_at for x in array.inputs)])
        self._arrays |= dict.fromkeys([*array.inputs, array])

    def _new(self, entries: Ints) -> Array:
        first, grouping = int(entries.flat[0]), self._grouping
        array = Array(np.asarray(self._numbers[entries]), entries, grouping.names[first])
        array.source, array.made_at = source_of(grouping.originals[first]), grouping.made_at[first]
        self.index[entries.ravel()] = np.arange(entries.size)
        self.array_of.update(dict.fromkeys(entries.ravel().tolist(), array))
        return array

    def _place_loose(self, nodes: Iterable[int]) -> None:
        """Leaves that no table has given a shape are a vector, or a scalar."""
        loose: defaultdict[object, dict[int, None]] = defaultdict(dict)
        for node in nodes:
            if node not in self.array_of:
                loose[self._grouping.owners[node]][node] = None
        for leaves in loose.values():
            self._arrays[self._new(np.array(list(leaves)).squeeze())] = None

    # The subscripts of the result.

    def _as_held(self, nodes: list[int]) -> tuple[Ints | None, str]:
        """As the user's array has them, with a first axis for the runs of a loop."""
        places = [place for node in nodes if (place := self._grouping.places[node])]
        if not places:
            return None, ""
        runs = {held: run for run, held in enumerate(dict.fromkeys(held for held, _ in places))}
        shape = places[0][0].shape
        whole = np.full((len(runs), math.prod(shape)), -1)
        whole[[runs[held] for held, _ in places], [index for _, index in places]] = nodes
        whole = whole.reshape((len(runs),) * (len(runs) > 1) + shape)
        if whole.size == len(nodes):
            return whole, ""
        slices = [as_slice(np.unique(column)) for column in np.nonzero(whole >= 0)]
        if None in slices or (part := np.asarray(whole[tuple(slices)])).size != len(nodes):
            return None, ""
        return part, subscript_text(slices[-len(shape) :], shape)

    def _by_operands(self, nodes: list[int], kinds: dict[Kind, list[Row]]) -> Ints:
        """An axis for each subscript of an operand that tells the nodes apart."""
        columns = []
        for rows in kinds.values():
            firsts = list({row[0]: row for row in reversed(rows)}.values())[::-1]
            slots = list(zip(*firsts, strict=True))[1:] if len(firsts) == len(nodes) else []
            found = [self._subscripts(xs) for xs in slots]
            found.sort(key=len, reverse=True)  # so that a broadcast operand has no say
            columns += [column for each in found for column in each]
        axes = _independent(len(nodes), columns) or []
        is_entrywise = all(len(rows) <= len(nodes) for rows in kinds.values())
        is_like_operand = is_entrywise and all(any(x is y for y in columns) for x in axes)
        if self._grouping.made_at[nodes[0]] >= 0 or not is_like_operand:
            axes.sort(key=lambda axis: np.count_nonzero(np.diff(axis)))  # the last is the fastest
        return _grid(axes, nodes)

    def _subscripts(self, xs: Sequence[Input]) -> list[Ints]:
        """What tells these operands apart, each counted from 0. For a new leaf, that is itself."""
        if type(xs[0]) is float:
            return []
        array = self.array_of.get(int(xs[0]))
        if array is None or not self._are_all_in(array, xs):
            return [_ranks(np.array(xs))]
        columns = np.unravel_index(self.index[np.array(xs)], array.shape) if array.shape else ()
        return [
            column if len(np.unique(column)) == size else _ranks(column)
            for column, size in zip(columns, array.shape, strict=True)
        ]

    def _are_all_in(self, array: Array | None, xs: Iterable[Input]) -> bool:
        return all(self.array_of.get(x) is array for x in set(xs))  # type: ignore[arg-type]

    # The tables.

    def _tables(self, array: Array, op: Op, rows: list[Row]) -> list[Table | None]:
        """`x[1:] + x[:-1]` is a sum of two things, where `x.sum()` is a sum along an axis."""
        table = self._table(array, op, rows)
        if table and op is ops.add and len(rows) == 2 * array.entries.size:
            [x] = table.operands
            if not (isinstance(x, Operand) and x.at.size == len(rows) == x.array.entries.size):
                return [self._table(array, op, rows[first::2]) for first in (0, 1)]
        return [table]

    def _table(self, array: Array, op: Op, rows: list[Row]) -> Table | None:
        results, *slots = zip(*rows, strict=True)
        sizes = [size for size in array.shape if size > 1]
        own = list(np.unravel_index(self.index[list(results)], sizes)) if sizes else []
        found = [self._subscripts(xs) for xs in slots if len(rows) > array.entries.size]
        # The finest subscripts first, so that a flattened image is read as one axis.
        found.sort(key=lambda columns: -max((column.max() for column in columns[-1:]), default=0))
        columns = [x for each in found for x in each]
        axes = _independent(len(rows), columns, own)
        if axes is None or len(axes) > len(LETTERS):
            return None
        if len(axes) > len(own) and op not in (*SUMMED, *LOSSES) and len(slots) > 1:
            return None
        order = _grid(axes, range(len(rows)))
        nodes = np.array(results)[order]
        table = Table(op, dict(zip(LETTERS, order.shape, strict=False)), [0.0] * len(slots), nodes)
        for slot in sorted(range(len(slots)), key=lambda slot: type(slots[slot][0]) is float):
            grid = np.asarray(np.array(slots[slot])[order])
            if type(slots[slot][0]) is float:
                table.operands[slot] = self._plain_operand(grid, table, slot, len(own))
            elif operand := self._operand(grid, self._role(array, op, slots, slot)):
                table.operands[slot] = operand
            else:
                return None
        return self._with_softmax_axis(table) if op in SOFTMAXES else table

    def _role(self, array: Array, op: Op, slots: list[Row], slot: int) -> str:
        """A letter for leaves that nothing names, where they stand as in W x + b."""
        if not array.inner and op is not WEIGHTED_SUM:
            return ""
        if op not in PRODUCTS:
            return "b"
        partner = self.array_of.get(slots[1 - slot][0])  # type: ignore[arg-type]
        return "x" if slot and partner and partner.is_leaf else "W"

    def _operand(self, grid: Ints, role: str) -> Operand | None:
        axes = varying_axes(grid)
        nodes = keeping(grid, axes)
        distinct = list(dict.fromkeys(nodes.ravel().tolist()))
        if self._are_all_in(None, distinct):
            new = self._new(nodes if len(distinct) == nodes.size else np.array(distinct))
            new.role = role.upper() if role == "x" and nodes.ndim > 1 else role
            self._arrays[new] = None
        array = self.array_of.get(distinct[0])
        if array is None or not self._are_all_in(array, distinct):
            return None
        return Operand(array, _letters(axes), np.asarray(self.index[nodes]))

    def _plain_operand(self, grid: Floats, table: Table, slot: int, rank: int) -> Operand | float:
        """Data that happens to be the same along some axis has that axis all the same."""
        every, reader = list(range(grid.ndim)), self._graph.nodes[table.nodes.flat[0]]
        varying, needed = varying_axes(grid), []
        partner = table.operands[1 - slot] if table.op in PRODUCTS else None
        if isinstance(partner, Operand) and (grid.ndim > rank or table.op is WEIGHTED_SUM):
            needed = [a for a in every if a >= rank or LETTERS[a] not in partner.letters]
        axes = every if table.op in LOSSES else sorted({*varying, *needed})
        for tried in (axes, every) if varying or not grid.any() else (axes,):
            if tried and (found := self.data.find(keeping(grid, tried), reader)):
                return Operand(found[0], _letters(tried), found[1])
        is_scale = table.op is ops.multiply and len(axes) == grid.ndim - rank and not varying
        if table.op is not WEIGHTED_SUM and (not axes or (is_scale and grid.any())):
            return float(grid.flat[0])
        if table.op is ops.multiply and slot == 1 and 0 not in axes[: rank - 1]:
            axes.sort(key=lambda axis: axis < rank)  # as the X of W @ X
        numbers = keeping(grid, axes)
        at = np.arange(numbers.size).reshape(numbers.shape)
        if table.op is WEIGHTED_SUM and grid.ndim == rank:
            numbers = numbers[..., None]  # a layer with one input
        name = "y" if table.op in (*LOSSES, ops.subtract) else "c"
        is_input = needed and isinstance(partner, Operand) and partner.array.is_leaf and grid.any()
        if is_input or table.op is WEIGHTED_SUM:
            name = "X" if numbers.ndim > 1 else "x"
        return Operand(self.data.array("", numbers, name), _letters(axes), at)

    def _with_softmax_axis(self, table: Table) -> Table | None:
        """None unless each softmax is one whole line of the array."""
        [operand], rows = table.operands, self._grouping.terms.rows
        if not isinstance(operand, Operand) or operand.letters != "".join(table.sizes):
            return None
        inputs = operand.array.entries.flat[operand.at]
        for axis, (letter, size) in reversed(list(enumerate(table.sizes.items()))):
            lines = (np.moveaxis(x, axis, -1).reshape(-1, size) for x in (table.nodes, inputs))
            if all(
                sorted(row) == sorted(xs.tolist())
                for nodes, xs in zip(*lines, strict=True)
                for row in {id(rows[node]): rows[node] for node in nodes}.values()
            ):
                return table._replace(along=letter)
        return None


def _keep_unit_axes(array: Array) -> None:
    """A result that no variable held has axes of length 1 where NumPy would have kept them."""
    shape = array.shape
    for table in array.tables if shape else array.tables[:1]:
        shapes = [x.array.shape if isinstance(x, Operand) else () for x in table.operands]
        if table.op is WEIGHTED_SUM:
            shape = (*array.shape, 1) if shapes[0][:1] == (1,) and shapes[0][1:] else shape
        elif len(table.sizes) == len(array.shape) and table.op not in LOSSES:
            alike = [x for x in shapes if tuple(size for size in x if size > 1) == array.shape]
            shape = max([shape, *alike], key=len)
        elif table.op is ops.multiply and (array.shape or shapes[0][-1:] == shapes[1][:1]):
            # A row or a column that is summed away leaves its other axis, as x does in xᵀ W.
            own = set(LETTERS[: len(array.shape)])
            left, right = (
                isinstance(x, Operand) and len(y) == 2 and 1 in y and own.isdisjoint(x.letters)
                for x, y in zip(table.operands, shapes, strict=True)
            )
            shape = (1,) * left + array.shape + (1,) * right
    array.values, array.entries = array.values.reshape(shape), array.entries.reshape(shape)


def _independent(count: int, columns: list[Ints], axes: Sequence[Ints] = ()) -> list[Ints] | None:
    """`axes` and those of the columns whose every combination occurs once. None if it is ragged."""
    chosen, cell, cells = list(axes), np.zeros(count, int), 1
    for axis in axes:
        cell, cells = cell * (axis.max() + 1) + axis, cells * (axis.max() + 1)
    for column in columns:
        size = column.max() + 1
        if size > 1 and count % (cells * size) == 0:
            finer = cell * size + column
            if not np.ptp(np.bincount(finer, minlength=cells * size)):
                chosen, cell, cells = [*chosen, column], finer, cells * size
    if np.ptp(np.bincount(cell, minlength=cells)):
        return None
    if count > cells:  # what is left is told apart only by its order
        chosen.append(np.empty(count, int))
        chosen[-1][np.argsort(cell, kind="stable")] = np.arange(count) % (count // cells)
    return chosen


def _grid(axes: list[Ints], things: Sequence[int]) -> Ints:
    grid = np.empty([axis.max() + 1 for axis in axes], int)
    grid[tuple(axes)] = things if axes else things[0]
    return grid


def _ranks(column: Ints) -> Ints:
    """0 for the first number and wherever it comes again, 1 for the next new one, and so on."""
    _, first, back = np.unique(column, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[back]


def _letters(axes: list[int]) -> str:
    return "".join(LETTERS[axis] for axis in axes)
