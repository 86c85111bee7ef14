"""Lists and arrays of numbers or Values, taken entry by entry."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any


def is_array(thing: object) -> bool:
    """A NumPy array or a pandas object, but for one that is a single number."""
    return getattr(thing, "ndim", 0) > 0 and hasattr(thing, "__array_ufunc__")


def is_list(thing: object) -> bool:
    return isinstance(thing, Sequence) and not isinstance(thing, (str, bytes))


def entrywise(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Lists give a list, and arrays an array. A single number goes with every entry.

    >>> entrywise(max, [[1, [5, 2]], 3])
    [3, [5, 3]]
    """
    if any(map(is_array, operands)):
        import numpy  # here, so that importing the engine needs the standard library alone

        with numpy.errstate(all="ignore"):
            results = numpy.frompyfunc(function, len(operands), 1)(*operands)
        is_plain = all(type(result) is float for result in numpy.ravel(results))
        return results.astype(float) if is_plain else results
    lengths = sorted({len(x) for x in operands if is_list(x)})
    if not lengths:
        return function(*operands)
    if len(lengths) > 1:
        raise ValueError(f"lists go entry by entry, so their lengths must agree: got {lengths}")
    return [
        entrywise(function, [x[place] if is_list(x) else x for x in operands])
        for place in range(lengths[0])
    ]


def entries(things: Iterable[Any]) -> Iterator[Any]:
    """Everything in some nested lists or arrays, row by row."""
    for thing in things.to_numpy() if hasattr(things, "to_numpy") else things:
        if is_list(thing) or is_array(thing):
            yield from entries(thing)
        else:
            yield thing
