"""What one object holds, as a flat list that can be compared later and put back."""

import collections
import contextlib
import operator
import sys
import zlib
from collections.abc import Collection, Sequence
from itertools import compress
from types import CellType, MappingProxyType
from typing import Any

ABSENT = object()
CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque, MappingProxyType)
_LARGEST_COPY = 2**26  # bytes. A larger array is known by its checksum


def is_numpys(kind: type, *names: str) -> bool:
    """Whether it is one of these classes of NumPy's, which the engine need not load to ask."""
    numpy = sys.modules.get("numpy")
    return issubclass(kind, tuple(getattr(numpy, name, ()) for name in names))


def views_of(container: Any) -> list[Collection[object]]:
    """Its items as they are at any time. A dict has two views: its keys, and its values."""
    if isinstance(container, (dict, MappingProxyType)):
        return [container.keys(), container.values()]
    return [container]


def state_of(thing: Any) -> list[object]:
    """An array's numbers. Anything else that is written in C is asked what it would pickle."""
    if not is_numpys(type(thing), "ndarray"):
        return _flat(thing.__reduce_ex__(4)[1:])
    array = sys.modules["numpy"].asarray(thing)
    form = f"{array.shape} {array.dtype.descr}" if array.dtype.names else array.dtype.str
    if array.dtype == "O":
        return [*array.flat, *array.shape, form]
    is_large = array.nbytes > _LARGEST_COPY
    numbers = zlib.crc32(array.ravel("K").view("u1")) if is_large else array.tobytes()
    return [numbers, *array.shape, form]


def _flat(part: object) -> list[object]:
    if is_numpys(type(part), "ndarray"):
        return state_of(part)
    if type(part) in (tuple, list, dict):
        return [leaf for view in views_of(part) for item in view for leaf in _flat(item)]
    return [part]


def saved(thing: Any) -> object:
    """What `put_back` needs, for a random generator."""
    return thing.__reduce_ex__(4)[2:] if not is_numpys(type(thing), "ndarray") else None


def put_back(thing: Any, items: Sequence[Any], pickled: Any = None) -> None:
    """`items` are those that its views or `state_of` gave."""
    if isinstance(thing, CONTAINERS):
        container: Any = thing
        container.clear()
        if isinstance(thing, dict):
            container.update(dict(zip(items, items[len(items) // 2 :], strict=False)))
        else:
            (container.update if isinstance(thing, set) else container.extend)(items)
    elif not is_numpys(type(thing), "ndarray"):
        thing.__setstate__(pickled[0])
    elif thing.dtype == "O":
        for place in range(thing.size):
            thing.flat[place] = items[place]
    elif isinstance(items[0], bytes):
        thing.flat = sys.modules["numpy"].frombuffer(items[0], thing.dtype)


def put(owner: object, name: str, thing: object) -> None:
    """Set an entry of a dict or an attribute of anything else, or remove it."""
    if type(owner) is dict:
        owner.pop(name, None) if thing is ABSENT else owner.update({name: thing})
        return
    name = "cell_contents" if type(owner) is CellType else name
    manager: Any = type if isinstance(owner, type) else object  # and not the user's __setattr__
    if thing is not ABSENT:
        manager.__setattr__(owner, name, thing)
    else:
        with contextlib.suppress(AttributeError):
            manager.__delattr__(owner, name)


def are_same(now: Sequence[Any], then: Sequence[Any]) -> bool:
    """The same objects, or equal numbers and strings. 1 is not 1.0, and -0.0 is not 0.0."""
    if len(now) != len(then):
        return False
    return all(map(operator.is_, now, then)) or all(
        type(now[i]) is type(then[i])
        and type(now[i]) in (int, float, str, bytes, range)
        and (now[i].hex() == then[i].hex() if type(now[i]) is float else now[i] == then[i])
        for i in compress(range(len(now)), map(operator.is_not, now, then))
    )
