"""What one object holds, in a form that can be compared later, and how to put it back."""

import collections
import contextlib
import ctypes
import functools
import operator
import sys
import zlib
from collections.abc import Callable, Sequence
from itertools import compress
from types import CellType, MappingProxyType
from typing import Any, TypeVar, cast

Question = TypeVar("Question", bound=Callable[..., object])
ABSENT = object()
CONTAINERS = (collections.OrderedDict, dict, MappingProxyType)
CONTAINERS += (list, tuple, set, frozenset, collections.deque)  # type: ignore[assignment]
_LARGEST_COPY = 2**26  # bytes. A larger array is known by its checksum


def cached(question: Question) -> Question:
    """For a question about a class or a name, which a walk asks again and again."""
    return cast(Question, functools.lru_cache(1024)(question))


@cached
def is_numpys(kind: type, *names: str) -> bool:
    """Whether it is one of these classes of NumPy's, which the engine need not load to ask."""
    return issubclass(kind, tuple(getattr(sys.modules.get("numpy"), name, ()) for name in names))


def items_of(container: object) -> list[object]:
    """A dict's are its keys, then its values. A subclass's own methods are not called."""
    if type(container) is list:
        return container.copy()
    kind: Any = next(kind for kind in CONTAINERS if isinstance(container, kind))
    if hasattr(kind, "keys"):
        return [*kind.keys(container), *kind.values(container)]
    return [*kind.__iter__(container)]


def state_of(thing: Any) -> Sequence[object]:
    """Anything written in C, other than a container or an array, is asked what it would pickle."""
    if type(thing) is list:  # the items' ids, read in one go: ten times as quick as `is` on each
        items = tuple(thing)
        ids = ctypes.c_char * (len(items) * tuple.__itemsize__)
        return ids.from_address(id(items) + tuple.__basicsize__).raw
    if isinstance(thing, CONTAINERS):
        return items_of(thing)
    if not is_numpys(type(thing), "ndarray"):
        return _flat(thing.__reduce_ex__(4)[1:])
    array = sys.modules["numpy"].asarray(thing)
    if array.dtype.hasobject:
        return [*array.flat, *array.shape]
    is_large = array.nbytes > _LARGEST_COPY
    numbers = zlib.crc32(array.ravel("K").view("u1")) if is_large else array.tobytes()
    return [numbers, *array.shape, array.dtype.str]


def _flat(part: object) -> Sequence[object]:
    if type(part) in CONTAINERS:
        return [leaf for item in items_of(part) for leaf in _flat(item)]
    return state_of(part) if is_numpys(type(part), "ndarray") else [part]


def restorer(thing: Any) -> Callable[[], object]:
    """A function that makes it hold again what it holds now. It keeps those items alive."""
    if isinstance(thing, CONTAINERS):
        return functools.partial(_refill, thing, items_of(thing))
    if not is_numpys(type(thing), "ndarray"):
        pickled = thing.__reduce_ex__(4)
        return lambda: thing.__setstate__(pickled[2])
    copy = thing.copy() if thing.nbytes <= _LARGEST_COPY else thing
    return lambda: thing.__setitem__(..., copy)


def _refill(container: Any, items: list[object]) -> None:
    if isinstance(container, dict):
        container.clear()
        container.update(dict(zip(items, items[len(items) // 2 :], strict=False)))
    elif hasattr(container, "clear"):
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(items)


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
    if type(now) is bytes or len(now) != len(then):
        return type(now) is bytes and now == then
    return all(map(operator.is_, now, then)) or all(
        type(now[i]) is type(then[i])
        and type(now[i]) in (int, float, str, bytes, range)
        and (now[i].hex() == then[i].hex() if type(now[i]) is float else now[i] == then[i])
        for i in compress(range(len(now)), map(operator.is_not, now, then))
    )
