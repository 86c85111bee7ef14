"""`weighted_sum` and the softmaxes: the list ops whose arguments or results need arranging."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..stand_ins.reals import Number, is_real
from ..value import Value, node_from
from .definition import Op
from .entrywise import is_array, is_list
from .list_ops import WEIGHTED_SUM, softmax_entry
from .long_softmax import LOG_SOFTMAX, SOFTMAX_REST, SOFTMAX_SHARE, SOFTMAX_TOP
from .value_methods import split

# Up to this length each entry has an edge to every input, and shows the textbook's p(1 - p).
SHORT_SOFTMAX = 4


def weighted_sum(weights: Iterable[Any], inputs: Iterable[Any], bias: Any = 0) -> Number:
    """bias + w1*x1 + w2*x2 + ..., as one node.

    >>> weighted_sum([Value(2), Value(3)], [10, 100], bias=1)
    Value(data=321.0, grad=0.0)
    """
    weights, inputs = tuple(weights), tuple(inputs)
    if len(weights) != len(inputs):
        raise ValueError(
            f"weighted_sum needs one weight for each input, not {len(weights)} for {len(inputs)}"
        )
    return WEIGHTED_SUM.apply((*weights, *inputs, bias))


class Inputs(Sequence[Any]):
    """A layer's inputs, read once so that each of its neurons need not read them again."""

    def __init__(self, xs: Iterable[Any]) -> None:
        operands = tuple(xs)
        try:
            self.nodes, self.numbers = split(WEIGHTED_SUM, operands)
        except TypeError:
            odd = next(x for x in operands if not (isinstance(x, Value) or is_real(x)))
            raise TypeError(
                "a network takes one example, as a flat list of numbers or Values, but this holds "
                f"{type(odd).__name__} {odd!r:.40}; for many examples use predict(X) or a loop"
            ) from None

    @staticmethod
    def of(xs: Any) -> "Inputs":
        """From an iterable, or from the single number that a one-unit layer gives."""
        if type(xs) is Inputs:
            return xs
        if type(xs) is not list and hasattr(xs, "columns"):
            raise TypeError("a network takes one row, not a DataFrame: use df.iloc[i] or predict")
        if type(xs) is not list and isinstance(xs, (Mapping, set, frozenset, bytes)):
            raise TypeError(
                f"a network takes its inputs in order, as a list, not {type(xs).__name__}"
            )
        return Inputs([xs] if isinstance(xs, Value) or is_real(xs) else xs)

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[place] for place in range(len(self))[index]]
        return self.numbers[index] if self.nodes[index] is None else self.nodes[index]

    def weighted_sum(self, weights: Sequence[Value], bias: Any) -> Value:
        bias_node = None if type(bias) is float else bias
        try:
            last = bias if bias_node is None else bias._number
            numbers = (*[w._number for w in weights], *self.numbers, last)
        except AttributeError:  # someone has frozen a weight by making it a plain number
            result = weighted_sum(weights, self, bias)
            return result if isinstance(result, Value) else Value(result)
        nodes = (*weights, *self.nodes, bias_node)
        return node_from(WEIGHTED_SUM, WEIGHTED_SUM.forward(numbers), nodes, numbers)


def softmax(xs: Iterable[Any]) -> Any:
    """Positive numbers that add up to 1, in proportion to exp(x). A matrix goes row by row.

    >>> [p.data for p in softmax([Value(1000), Value(1000)])]
    [0.5, 0.5]
    """
    return _row_by_row(_softmax_of_row, xs, "softmax")


def log_softmax(xs: Iterable[Any]) -> Any:
    """The logarithm of each entry of the softmax, even where the entry would round to 0 or 1.

    >>> log_softmax([[0, -1000], [-1000, 0]])
    [[0.0, -1000.0], [-1000.0, 0.0]]
    """
    return _row_by_row(functools.partial(_from_shared_nodes, LOG_SOFTMAX), xs, "log_softmax")


def _row_by_row(of_row: Callable[[Sequence[Any]], list[Number]], xs: Any, name: str) -> Any:
    """One row gives a list. Several give a list of lists, or an array if they came as one."""
    xs = xs.to_numpy() if hasattr(xs, "to_numpy") else xs
    parts = tuple(xs)
    if not parts:
        raise ValueError(f"{name} needs at least one input, but got none")
    if not (is_list(parts[0]) or is_array(parts[0])):
        return of_row(parts)
    if not all(is_list(part) or is_array(part) for part in parts):
        raise TypeError(f"{name} takes a list of scores or a list of rows, but this has both")
    rows = [_row_by_row(of_row, row, name) for row in parts]
    if is_array(xs):
        import numpy  # here, so that importing the engine needs the standard library alone

        return numpy.array(rows, like=xs)
    return rows


def _softmax_of_row(scores: Sequence[Any]) -> list[Number]:
    if len(scores) > SHORT_SOFTMAX:
        return _from_shared_nodes(SOFTMAX_SHARE, scores)
    return [softmax_entry(position).apply(scores) for position in range(len(scores))]


def _from_shared_nodes(entry: Op, operands: Sequence[Any]) -> list[Number]:
    top, rest = SOFTMAX_TOP.apply(operands), SOFTMAX_REST.apply(operands)
    return [entry.apply((x, top, rest)) for x in operands]
