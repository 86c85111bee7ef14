"""What `Value.array` gives: an object array in which NumPy's max, min and clip make nodes.

In any other array of Values they only compare, and hand back one of their inputs. Then
`np.maximum(0, Z)` is a mix of Z's nodes and plain zeros, and the graph shows no ReLU at all.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..node import Node
from ..stand_ins.reals import as_float
from ..symbol import Label, Symbol
from .entrywise import is_array, is_list
from .list_ops import maximum, minimum
from .scalar_ops import clip

_AS_OPS = {op.name: op for op in (maximum, minimum, clip)}
_LISTED = np.frompyfunc(lambda entry: [entry], 1, 1)
_NUMBERS = np.frompyfunc(lambda entry: entry.data if isinstance(entry, Node) else entry, 1, 1)
_JOINED = np.frompyfunc(operator.iadd, 2, 1, identity=None)


class ValueArray(np.ndarray[Any, Any]):
    """What is computed from one is one too, as long as it holds a Value.

    >>> from chalkgrad.engine import Value
    >>> np.maximum(0, 2 * Value.array([-1, 1])).tolist()
    [Value(data=0.0, grad=0.0), Value(data=2.0, grad=0.0)]
    """

    __slots__ = ()
    __array_priority__ = 1  # X.dot(W) gives the class with the highest

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        op = _AS_OPS.get(ufunc.__name__) if self.dtype == object else None
        if op and method == "__call__":
            ufunc = np.frompyfunc(op, ufunc.nin, 1)
        elif op and method == "reduce" and options.keys().isdisjoint(["out", "initial"]):
            lists = _JOINED.reduce(_LISTED(_plain(self)), **options)  # one for each result
            if type(lists) is not list:  # a lone result stays an entry, for `x == W.max()`
                return _as_value_array(np.frompyfunc(op, 1, 1)(lists))
        elif ufunc in (np.equal, np.not_equal):  # as `<` does, where two Values go by identity
            inputs = tuple(map(_NUMBERS, map(_plain, inputs)))
        if out := options.get("out"):
            options["out"] = tuple(map(_plain, out))
        result = getattr(ufunc, method)(*map(_plain, inputs), **options)
        # `W -= step` leaves the same array in W.
        return out[0] if out and len(out) == 1 else _as_value_array(result)

    def __array_function__(self, *call: Any) -> Any:
        return _as_value_array(super().__array_function__(*call))


def array_of_leaves(leaf: Callable[..., Any], numbers: object, label: Label) -> ValueArray:
    """An object array with a leaf for each number. With a label, each is named for its place."""
    given = np.array(numbers, dtype=object)
    leaves = ValueArray(given.shape, dtype=object)
    for place, number in np.ndenumerate(given):
        if is_list(number) or is_array(number):
            raise ValueError("the rows of an array must all have the same length")
        index = ", ".join(map(str, place))
        leaves[place] = entry = leaf(as_float(number, f"entry [{index}] of the array"))
        if isinstance(label, Symbol):
            entry.label = label._replace(sub=index if label.sub is None else f"{label.sub};{index}")
        elif label:
            entry.label = f"{label}[{index}]"
    return leaves


def _as_value_array(result: object) -> object:
    """All but an array that holds a Value is left as it is."""
    if type(result) is np.ndarray and result.dtype == object:
        has_nodes = any(isinstance(entry, Node) for entry in result.flat)
        return result.view(ValueArray) if has_nodes else result
    return result


def _plain(thing: object) -> object:
    return np.asarray(thing) if isinstance(thing, ValueArray) else thing
