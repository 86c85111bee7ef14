"""Lists and arrays of numbers or Values, taken entry by entry."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..stand_ins.reals import as_float
from ..symbol import Label, Symbol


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


def array_of_leaves(leaf: Callable[..., Any], numbers: object, label: Label) -> Any:
    """An object array with a leaf for each number. With a label, each is named for its place."""
    import numpy

    from .value_array import ValueArray

    given = numpy.array(numbers, dtype=object)
    leaves = ValueArray(given.shape, dtype=object)
    for place, number in numpy.ndenumerate(given):
        if is_list(number) or is_array(number):
            raise ValueError("the rows of an array must all have the same length")
        index = ", ".join(map(str, place))
        leaves[place] = entry = leaf(as_float(number, f"entry [{index}] of the array"))
        if isinstance(label, Symbol):
            entry.label = label._replace(sub=index if label.sub is None else f"{label.sub};{index}")
        elif label:
            entry.label = f"{label}[{index}]"
    return leaves
