"""What `Value.array` gives: an object array in which NumPy's maximum, minimum and clip make nodes.

In any other array of Values they only compare, and hand back one of their inputs. Then
`np.maximum(0, Z)` is a mix of Z's nodes and plain zeros, and the graph shows no ReLU at all.
"""

from typing import Any

import numpy as np

from ..node import Node
from .list_ops import maximum, minimum
from .scalar_ops import clip

_AS_OPS = {op.name: op for op in (maximum, minimum, clip)}


class ValueArray(np.ndarray[Any, Any]):
    """What is computed from one is one too, as long as it holds a Value.

    >>> from chalkgrad.engine import Value
    >>> np.maximum(0, 2 * Value.array([-1, 1])).tolist()
    [Value(data=0.0, grad=0.0), Value(data=2.0, grad=0.0)]
    """

    __slots__ = ()
    __array_priority__ = 1  # X.dot(W) gives the class with the highest

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and self.dtype == object and ufunc.__name__ in _AS_OPS:
            ufunc = np.frompyfunc(_AS_OPS[ufunc.__name__], ufunc.nin, 1)
        if out := options.get("out"):
            options["out"] = tuple(map(_plain, out))
        result = getattr(ufunc, method)(*map(_plain, inputs), **options)
        # `W -= step` leaves the same array in W.
        return out[0] if out and len(out) == 1 else as_value_array(result)

    def __array_function__(self, *call: Any) -> Any:
        return as_value_array(super().__array_function__(*call))


def as_value_array(result: object) -> object:
    """All but an array that holds a Value is left as it is."""
    if type(result) is np.ndarray and result.dtype == object:
        has_nodes = any(isinstance(entry, Node) for entry in result.flat)
        return result.view(ValueArray) if has_nodes else result
    return result


def _plain(thing: object) -> object:
    return np.asarray(thing) if isinstance(thing, ValueArray) else thing
