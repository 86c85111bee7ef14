"""What an object holds, for each kind that a snapshot can see into, and how to put it back."""

import collections
import enum
import functools
import gc
import numbers
import operator
import types
import typing
import zlib
from itertools import compress
from typing import Any

from ..ops.definition import Op
from ..plumbing.users_code import is_users
from ..symbol import Symbol
from ..value import Value
from .purity import is_in_python, is_pure, is_users_class

ABSENT = enum.Enum("Missing", "ABSENT").ABSENT  # type: ignore[attr-defined]
SIMPLEST = {Value, float, int, bool, str, bytes, Symbol, type(None), types.CodeType, type(ABSENT)}
CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)
_IN_C_BUT_OPEN = {object, typing.Generic, types.SimpleNamespace, *CONTAINERS}
_IN_C_BUT_OPEN |= {collections.OrderedDict, collections.defaultdict}
_CONSTANTS = (
    *(Value, Op, numbers.Number, str, range, enum.Enum, type(...), type(NotImplemented)),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.GetSetDescriptorType),
    *(types.MemberDescriptorType, types.GenericAlias, types.UnionType, operator.itemgetter),
    type(Symbol.name),  # a named tuple's field
)
_WRAPPERS = (
    *(types.MethodType, types.MethodWrapperType, types.BuiltinFunctionType, functools.partial),
    *(property, functools.cached_property, staticmethod, classmethod, slice),
)
_WRAPPED = "__self__ __func__ func args keywords fget fset pyfunc start stop step"
_LARGEST_COPY = 2**26  # bytes. A larger array is known by its checksum


@functools.lru_cache(1024)
def _is_numpys(kind: Any, *names: str) -> bool:
    """By name, so that the engine need not load NumPy."""
    return any(base.__module__ == "numpy" and base.__name__ in names for base in kind.__mro__)


def is_array(thing: Any) -> bool:
    kind: Any = type(thing)
    return _is_numpys(kind, "ndarray") and (thing.dtype == "O" or not thing.dtype.hasobject)


def is_constant(kind: Any) -> bool:
    return issubclass(kind, _CONSTANTS) or _is_numpys(kind, "generic", "dtype", "ufunc")


@functools.lru_cache(256)
def is_open_to_view(kind: Any) -> bool:
    """Whether all that an instance holds is in its items and its attributes."""
    return all(base in _IN_C_BUT_OPEN or is_in_python(base) for base in kind.__mro__)


def wrapped_by(thing: Any) -> list[Any] | None:
    """The parts of something that never changes, such as a bound method; otherwise None."""
    kind: Any = type(thing)
    if issubclass(kind, Op):
        formulas = [thing.forward, *thing.partials, thing.closed and thing.closed.holds]
        theirs = [f for f in formulas if is_users(getattr(f, "__globals__", {}))]
        return None if is_users_class(kind) else theirs
    if _is_numpys(kind, "ufunc"):
        return list(filter(callable, gc.get_referents(thing)))  # as from np.frompyfunc
    if is_constant(kind):
        return [kind] if issubclass(kind, Value) else []
    if not (issubclass(kind, _WRAPPERS) or (kind.__module__ == "numpy" and callable(thing))):
        return None
    parts = [getattr(thing, name, None) for name in _WRAPPED.split()]
    if kind is types.BuiltinFunctionType or kind.__name__ == "_ArrayFunctionDispatcher":
        home, name = thing.__module__ or "builtins", thing.__name__
        if not is_pure(home, name):
            return None
        parts = [home, name, *(part for part in parts if not isinstance(part, types.ModuleType))]
    return [kind, *parts]


@functools.lru_cache(256)
def layout_of(kind: Any) -> tuple[list[str], set[str]]:
    """An instance's slots, and the names in the methods that it has from a library."""
    slots, named = [], set[str]()
    for base in kind.__mro__:
        is_theirs = is_users_class(base)
        for name, part in vars(base).items():
            if isinstance(part, types.MemberDescriptorType) and name[:2] != "__":
                slots.append(name)
            elif not is_theirs and (code := getattr(getattr(part, "fget", part), "__code__", 0)):
                named |= _names_in(code)
    return slots, named


def _names_in(code: Any) -> set[str]:
    inner = [_names_in(c) for c in code.co_consts if isinstance(c, types.CodeType)]
    return set(code.co_names).union(*inner)


def items_of(container: Any) -> list[Any]:
    """Read by the built-in class's own methods, as a subclass's might have side effects."""
    if type(container) is list:
        return container.copy()
    if isinstance(container, dict):
        base = collections.OrderedDict if isinstance(container, collections.OrderedDict) else dict
        return [*base.keys(container), *base.values(container)]
    kind: Any
    for kind in CONTAINERS:
        if isinstance(container, kind):
            return list(kind.__iter__(container))
    form = f"{container.shape} {container.dtype.str}"
    if container.dtype == "O":
        return [form, *container.flat]
    if container.nbytes > _LARGEST_COPY:
        return [form, zlib.crc32(container.ravel("K").view("u1"))]
    return [form, container.tobytes()]


def refill(container: Any, items: list[Any]) -> None:
    if not isinstance(container, CONTAINERS):
        if container.dtype == "O":
            container.flat = items[1:]
        elif isinstance(items[1], bytes):
            container.flat = type(container)(container.size, container.dtype, items[1])
        return
    container.clear()  # type: ignore[union-attr]
    if isinstance(container, dict):
        container.update(dict(zip(items, items[len(items) // 2 :], strict=False)))
    else:
        (container.update if isinstance(container, set) else container.extend)(items)  # type: ignore[union-attr]


def put(owner: Any, name: str, thing: Any) -> None:
    """Set an entry of a dict or an attribute of anything else, or remove it."""
    if isinstance(owner, dict):
        owner.pop(name) if thing is ABSENT else owner.update({name: thing})
    else:
        delattr(owner, name) if thing is ABSENT else setattr(owner, name, thing)


def in_cell(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def are_same(now: list[Any], then: list[Any]) -> bool:
    """The same objects, or equal numbers and strings. 1 is not 1.0, and -0.0 is not 0.0."""
    if len(now) != len(then):
        return False
    return all(map(operator.is_, now, then)) or all(
        type(now[i]) is type(then[i])
        and isinstance(now[i], (int, float, str, bytes))
        and (now[i].hex() == then[i].hex() if isinstance(now[i], float) else now[i] == then[i])
        for i in compress(range(len(now)), map(operator.is_not, now, then))
    )
