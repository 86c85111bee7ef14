"""`lookup`: `table[i]` for an index that comes from the data, in a form that can be recorded."""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from ..node import Node
from ..stand_ins.reals import Number, StandIn, as_float, is_real, where
from .definition import ListOp, Region
from .entrywise import is_array, is_list

# Set while a program is recorded: it makes the node that chooses from one column of a table.
Choose = Callable[[Any, Sequence[Number]], Number]
choose_by_node: ContextVar[Choose | None] = ContextVar("choose_by_node", default=None)


class BadIndexError(IndexError, ValueError):
    """An index that is not the number of any of a table's entries."""


def lookup(table: Any, i: Any) -> Any:
    """`table[i]`, where the table holds Values, numbers or rows of them.

    It adds no node. Unlike `table[int(i)]`, it lets a model run as native code. A list of indices
    gives an entry for each, as in NumPy.

    >>> lookup([[1, 2], [3, 4]], 1.0)
    [3, 4]
    >>> lookup([10, 20, 30], [2, 0])
    [30, 10]
    """
    if not hasattr(table, "__len__") or isinstance(table, (dict, set, str)):
        raise TypeError(f"lookup needs a list or an array as its table, not {type(table).__name__}")
    if isinstance(i, Node):
        if choose := choose_by_node.get():
            return _as_nodes(table, i, choose)
        i = i.data
    elif type(i) is not float and (is_list(i) or is_array(i)):
        return _like(table, [lookup(table, each) for each in i])
    return table[_place(as_float(i, "lookup's index"), len(table))]


def _place(index: float, count: int) -> int:
    if not (0 <= index < count and index == int(index)):
        raise BadIndexError(
            f"the table has {count:,} entries, so an index is a whole number from 0 to "
            f"{count - 1:,}, not {index:.15g}"
        )
    return int(index)


def _as_nodes(table: Any, i: Node, choose: Choose) -> Any:
    """The next example's index will differ, so each number of the row gets a node that chooses."""
    first = table[0]
    if isinstance(first, StandIn) or is_real(first):
        return choose(i, table)
    if not all((is_list(row) or is_array(row)) and len(row) == len(first) for row in table):
        raise TypeError("lookup's table must hold numbers, or rows that have one length")
    return _like(first, [_as_nodes(column, i, choose) for column in zip(*table, strict=True)])


def _like(model: Any, things: list[Any]) -> Any:
    """The things, in the kind of container that `model` is."""
    if is_array(model):
        import numpy as np

        return np.array(things)
    return things if isinstance(model, range) else type(model)(things)


def _choose(xs: Sequence[Number]) -> Number:
    chosen = math.nan
    for place, entry in enumerate(xs[1:]):
        chosen = where(xs[0] == place, entry, chosen)
    return chosen


class _Lookup(ListOp):
    """Its inputs are the index, then one column of the table. Only a recording has such nodes."""

    def evaluate(self, xs: Sequence[float], inputs: Sequence[Any] = ()) -> float:
        return xs[1 + _place(xs[0], len(xs) - 1)]  # so that a replay raises what `lookup` does


LOOKUP = _Lookup(
    "lookup",
    _choose,
    lambda y, xs: [0.0] + [1.0] * (len(xs) - 1),
    closed=Region(
        "an entry is not chosen", lambda y, xs: [True, *(xs[0] != k for k in range(len(xs) - 1))]
    ),
)
