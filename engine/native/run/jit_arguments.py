"""A fused function's arguments, taken apart into data, Values and the rest, and put together."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from chalkgrad.engine.graph.holders import is_ndarray
from chalkgrad.engine.node import Node
from chalkgrad.engine.recording.contents import is_numpys
from chalkgrad.engine.recording.datum import notes
from chalkgrad.engine.stand_ins.reals import Number
from chalkgrad.engine.value import Value

_PLAIN = {float, int}
_IN_A_LIST = {float, int, bool}  # a mask is data, where True by itself is a switch


class Arguments:
    """Lists, tuples, dicts and arrays are opened. Calls of one `shape` can share a recording."""

    def __init__(self, given: object) -> None:
        self.given = given
        self.shape: list[object] = []
        self.numbers: list[Number] = []
        self.kinds: list[type] = []  # of each number, as the function will find it
        self.values: list[Value] = []
        self.others: list[object] = []  # such as a model, which is treated as read from outside
        self._open(given)

    def _open(self, thing: Any) -> None:
        kind = type(thing)
        if _is_number(kind):
            self.shape.append(float if kind in _PLAIN else kind)
            self.numbers.append(thing)
            self.kinds.append(kind)
        elif _is_value(kind):
            self.shape.append(Value)
            self.values.append(thing)
        elif is_ndarray(kind) and _is_number(thing.dtype.type):
            self.shape += kind, thing.shape, thing.dtype.type
            self.numbers += thing.ravel().tolist()
            self.kinds += [thing.dtype.type] * thing.size
        elif (items := _items_of(thing)) is None:
            self.shape.append(kind)
            self.others.append(thing)
        else:
            self.shape += (
                kind,
                tuple(thing) if kind is dict else getattr(thing, "shape", len(items)),
            )
            if _is_list_of_data(thing):
                self.shape += [float] * len(items)
                self.numbers += items
                self.kinds += map(type, items)
            else:
                for item in items:
                    self._open(item)

    def parts(self) -> list[object]:
        """To compare with those after a call, which may have changed a list or an array."""
        return [len(self.shape), *self.numbers, *self.values, *self.others]


def with_stand_ins(thing: Any, data: Iterator[Number], values: Iterator[Value]) -> Any:
    """A copy, in which the numbers and the Values are replaced by the next of these."""
    kind = type(thing)
    if _is_number(kind) or _is_value(kind):
        return next(data if _is_number(kind) else values)
    if is_ndarray(kind) and _is_number(thing.dtype.type):
        notes.get().kinds_in_arrays.add(thing.dtype.type)
        items = [next(data) for _ in range(thing.size)]
    elif (given := _items_of(thing)) is None:
        return thing
    elif _is_list_of_data(thing):
        items = [next(data) for _ in given]
    else:
        items = [with_stand_ins(item, data, values) for item in given]
    if is_ndarray(kind):
        flat = sys.modules["numpy"].fromiter(items, object, len(items))
        return flat.reshape(thing.shape).view(kind)
    if kind is dict:
        return dict(zip(thing, items, strict=True))
    return getattr(kind, "_make", kind)(items)


def _is_number(kind: type) -> bool:
    return kind in _PLAIN or is_numpys(kind, "floating", "integer", "bool_")


def _is_list_of_data(thing: object) -> bool:
    return type(thing) is list and _IN_A_LIST.issuperset(map(type, thing))


def _is_value(kind: type) -> bool:
    """One of the user's subclasses may have methods of its own, and so is not."""
    return kind is Value or (issubclass(kind, Node) and not issubclass(kind, Value))


def _items_of(thing: Any) -> Sequence[object] | None:
    kind = type(thing)
    if kind in (list, tuple) or (kind.__bases__ == (tuple,) and hasattr(kind, "_make")):
        return thing  # type: ignore[no-any-return]
    if kind is dict:
        return list(thing.values())
    return list(thing.flat) if is_ndarray(kind) and thing.dtype == "O" else None
