"""Looking inside a user's variables, without running any of their code."""

import contextlib
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from types import MemberDescriptorType, SimpleNamespace
from typing import Any, TypeGuard

from ..value import Value

_HISTORY = re.compile(r"_+\d*|_[io]h|In|Out")  # where IPython keeps earlier results
_MARIMO = re.compile(r"^_cell_[A-Za-z0-9]+(?=_)")  # what marimo puts before a cell's own variables
PLAIN = {float, int, bool, str, type(None)}
_DEEPEST = 8


@lru_cache(maxsize=4096)
def as_typed(variable: object) -> str:
    """A variable's name as a person wrote it, or "" if it is some tool's own.

    >>> as_typed("_cell_MJUe_p"), as_typed("_3"), as_typed("@py_assert1")
    ('_p', '', '')
    """
    name = _MARIMO.sub("", str(variable))
    is_tools = not name.isidentifier() or _HISTORY.fullmatch(name) or name.startswith("__")
    return "" if is_tools else name


def values_in(
    name: str,
    thing: object,
    most: int,
    opened: dict[int, object] | None = None,
    twin_of: Callable[[object], object] = lambda thing: thing,
) -> Iterator[tuple[Value, str, int]]:
    """Each Value, its name, and how many things are beside it. At most `most` are looked at.

    >>> [name for _, name, _ in values_in("W", {"q": [[1, Value(2)]]}, most=10)]
    ["W['q'][0][1]"]
    """
    opened = {} if opened is None else opened
    waiting = deque([(name, thing, 0)])
    while waiting:
        name, thing, depth = waiting.popleft()
        if id(thing) in opened:
            continue
        pattern, keys, things = contents_of(thing)
        if len(things) > most:
            continue
        most -= len(things)
        opened[id(thing)] = thing  # kept, or another row of an array might be given its id
        if PLAIN.issuperset(map(type, things)):
            continue
        for key, part in list(zip(keys, map(twin_of, things), strict=False)):
            if _is_value(part):
                yield part, name + pattern.format(key), len(things)
            elif depth < _DEEPEST and type(part) not in PLAIN:
                waiting.append((name + pattern.format(key), part, depth + 1))


def _is_value(thing: object) -> TypeGuard[Value]:
    return issubclass(type(thing), Value)  # isinstance() would wake any lazy proxy


def contents_of(thing: Any) -> tuple[str, Iterable[Any], Any]:
    """How to write a key, the keys, and what each holds. None of the user's code is run."""
    kind = type(thing)
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return ".{}", kind._fields, thing
    if kind in (list, tuple, deque):
        return "[{}]", range(len(thing)), thing
    if issubclass(kind, dict):
        return "[{!r}]", dict.keys(thing), dict.values(thing)
    if kind.__name__ == "ndarray" and thing.dtype == object and thing.ndim:
        return "[{}]", range(len(thing)), thing
    if _is_a_model(kind):
        attributes: dict[str, Any] = {}
        for key, slot in vars(kind).items():
            if type(slot) is MemberDescriptorType and key != "__dict__":
                with contextlib.suppress(AttributeError):
                    attributes[key] = slot.__get__(thing)
        with contextlib.suppress(AttributeError):
            attributes |= object.__getattribute__(thing, "__dict__")
        return ".{}", attributes, attributes.values()
    return "", (), ()


def _is_a_model(kind: type) -> bool:
    """Whether to look in its attributes. A library's objects lead everywhere, so they stay shut."""
    module = str(kind.__module__)
    if module.startswith("chalkgrad."):
        return hasattr(kind, "set_parameters")  # a Module
    if issubclass(kind, (Value, type)) or module.partition(".")[0] in sys.stdlib_module_names:
        return kind is SimpleNamespace
    return "-packages" not in str(getattr(sys.modules.get(module), "__file__", ""))
