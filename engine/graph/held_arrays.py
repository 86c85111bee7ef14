"""The arrays that variables hold: NumPy arrays, nested lists, and the weights of a layer."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..value import Value
from .holders import PLAIN, contents_of, is_ndarray
from .view import op_of

# For a learner's own class: the Value that stands for a node, or None if it is not in the graph.
TwinOf = Callable[[object], Any]
_DEEPEST = 8
_LISTS = {list, tuple}
WEIGHTS, BIASES = ".neurons[{}].w[{}]", ".neurons[{}].b"  # as micrograd's Layer keeps them


@dataclass(eq=False, slots=True)
class HeldArray:
    """A Value that stands alone has the shape ()."""

    name: str
    shape: tuple[int, ...]
    entries: Sequence[Any]  # row by row: Values, or plain numbers, or both
    pattern: str = ""  # how to write an entry, if not as [i][j]

    def entry_name(self, index: int) -> str:
        """
        >>> HeldArray("W", (2, 3), []).entry_name(5)
        'W[1][2]'
        """
        subscripts = []
        for size in reversed(self.shape):
            index, subscript = divmod(index, size)
            subscripts.append(subscript)
        return self.name + (self.pattern or "[{}]" * len(self.shape)).format(*subscripts[::-1])

    def nodes(self) -> Iterator[tuple[int, Value]]:
        # type(), as isinstance() would wake any lazy proxy.
        return (pair for pair in enumerate(self.entries) if issubclass(type(pair[1]), Value))

    def has_nodes(self) -> bool:
        return any(issubclass(kind, Value) for kind in set(map(type, self.entries)))

    def __reduce__(self) -> tuple[object, ...]:
        """A copy of one node keeps its name, and does not bring the rest of its array along."""
        return HeldArray, (self.name, self.shape, (), self.pattern)


def arrays_in(
    variables: Iterable[tuple[str, object]], most: int, twin_of: TwinOf | None = None
) -> Iterator[HeldArray]:
    """All Values, array by array, nearest first. `most` things are looked at in each variable.

    >>> [(x.name, x.shape) for x in arrays_in([("p", {"W": [[Value(1), Value(2)]]})], most=10)]
    [("p['W']", (1, 2))]
    """
    opened: dict[int, object] = {}
    waiting: deque[tuple[str, Any, int, list[int]]]
    waiting = deque((*variable, 0, [most]) for variable in variables)
    named = {id(item[1]) for item in waiting if type(item[1]) is list}
    while waiting:
        name, thing, depth, budget = waiting.popleft()
        if twin_of:
            thing = twin_of(thing)
        if issubclass(type(thing), Value):
            yield HeldArray(name, (), (thing,))
        if issubclass(type(thing), Value) or type(thing) in PLAIN or id(thing) in opened:
            continue
        pattern, keys, parts = contents_of(thing)
        if not 0 < len(parts) <= budget[0]:
            continue
        opened[id(thing)] = thing  # kept, or another row of an array might be given its id
        is_collection = type(thing) in _LISTS and named.issuperset(map(id, thing))  # [W1, W2]
        if not is_collection and (array := as_array(name, thing, budget[0], twin_of)):
            budget[0] -= len(array.entries)
            yield from [array] if array.has_nodes() else []
            continue
        budget[0] -= len(parts)
        for key, part in list(zip(keys, parts, strict=False)):
            if (
                type(key) is str
                and key == "neurons"
                and (layer := of_layer(name, part, budget[0], twin_of))
            ):
                yield from layer
            elif depth < _DEEPEST:
                waiting.append((name + pattern.format(key), part, depth + 1, budget))


def as_array(name: str, thing: Any, most: int, twin_of: TwinOf | None = None) -> HeldArray | None:
    """None unless it is a rectangular block of at most `most` Values or numbers."""
    if is_ndarray(type(thing)):
        if not 0 < thing.size <= most or thing.dtype != object:
            return None
        shape, level = list(thing.shape), thing.flatten().tolist()
    else:
        shape, level = [], [thing]
        while len(shape) < _DEEPEST and all(map(_is_row, level)):
            length = len(level[0])
            if not 0 < length * len(level) <= most or set(map(len, level)) != {length}:
                return None
            shape.append(length)
            level = list(itertools.chain.from_iterable(level))
    if twin_of:
        level = [math.nan if (twin := twin_of(x)) is None else twin for x in level]
    is_block = shape and all(map(_is_entry, set(map(type, level))))
    return HeldArray(name, tuple(shape), level) if is_block else None


def plain_array(name: str, thing: Any, most: int) -> HeldArray | None:
    """A copy of an array of plain numbers. Most other things are told by their first entry."""
    if is_ndarray(type(thing)) and thing.dtype.kind in "biuf":
        is_kept = thing.ndim and 0 < thing.size <= most
        return HeldArray(name, thing.shape, thing.flatten()) if is_kept else None
    first = thing
    for _ in range(_DEEPEST):
        if not (is_ndarray(type(first)) and first.ndim) and type(first) not in _LISTS:
            break
        first = next(iter(first), None)
    if first is thing or issubclass(type(first), Value):
        return None
    array = as_array(name, thing, most)
    return array if array and not array.has_nodes() else None


def of_layer(name: str, neurons: Any, most: int, twin_of: TwinOf | None = None) -> list[HeldArray]:
    """The matrix of weights and the vector of biases, if these are neurons with nothing else."""
    if type(neurons) is not list or len(neurons) > most:
        return []
    found = [dict(zip(*contents_of(neuron)[1:], strict=False)) for neuron in neurons]
    weights = as_array(name, [each.pop("w", None) for each in found], most, twin_of)
    biases = as_array(name, [each.pop("b", None) for each in found], most, twin_of)
    has_more = any(issubclass(type(x), (Value, list)) for each in found for x in each.values())
    if has_more or not (weights and biases) or (len(weights.shape), len(biases.shape)) != (2, 1):
        return []
    weights.pattern, biases.pattern = WEIGHTS, BIASES
    return [weights, biases]


def without_overlaps(arrays: Iterable[HeldArray]) -> list[HeldArray]:
    """A Value may be in several, such as `W`, `W[0]` and `parameters`. The matrix comes first."""
    claimed: set[Value] = set()
    chosen = []
    for array in sorted(
        arrays, key=lambda x: (not x.shape, _is_mixed(x), -min(len(x.shape), 2), -len(x.entries))
    ):
        nodes = [node for _, node in array.nodes()]
        if claimed.isdisjoint(nodes) and len(set(nodes)) == len(nodes):
            claimed.update(nodes)
            chosen.append(array)
    return chosen


def _is_mixed(array: HeldArray) -> bool:
    """Whether it was put together from others, as by padding or by joining an input to a state."""
    are_leaves = [op_of(node) is None for _, node in array.nodes()]
    return len(are_leaves) < len(array.entries) or len(set(are_leaves)) > 1


def _is_entry(kind: type) -> bool:
    return issubclass(kind, (Value, float, int)) or kind.__name__.startswith(("float", "int"))


def _is_row(thing: Any) -> bool:
    """Arrays of weights that share a list, as `[W1, W2]` do, are no rows of a larger array."""
    if not is_ndarray(type(thing)):
        return type(thing) in _LISTS
    first = thing.flat[0] if thing.size and thing.ndim else None
    return first is not None and not (issubclass(type(first), Value) and op_of(first) is None)
