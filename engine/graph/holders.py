"""Looking inside a user's variables, without running any of their code."""

import contextlib
import re
import sys
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from types import MemberDescriptorType, SimpleNamespace
from typing import Any

from ..value import Value

_HISTORY = re.compile(r"_+\d*|_[io]h|In|Out")  # where IPython keeps earlier results
_MARIMO = re.compile(r"^_cell_[A-Za-z0-9]+(?=_)")  # what marimo puts before a cell's own variables
PLAIN = {float, int, bool, str, type(None)}


@lru_cache(maxsize=4096)
def as_typed(variable: object) -> str:
    """A variable's name as a person wrote it, or "" if it is some tool's own.

    >>> as_typed("_cell_MJUe_p"), as_typed("_3"), as_typed("@py_assert1")
    ('_p', '', '')
    """
    name = _MARIMO.sub("", str(variable))
    is_tools = not name.isidentifier() or _HISTORY.fullmatch(name) or name.startswith("__")
    return "" if is_tools else name


def contents_of(thing: Any) -> tuple[str, Iterable[Any], Any]:
    """How to write a key, the keys, and what each holds. None of the user's code is run."""
    kind = type(thing)
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return ".{}", kind._fields, thing
    if kind in (list, tuple, deque):
        return "[{}]", range(len(thing)), thing
    if issubclass(kind, dict):
        return "[{!r}]", dict.keys(thing), dict.values(thing)
    if is_ndarray(kind) and thing.dtype == object and thing.ndim:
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


def is_ndarray(kind: type) -> bool:
    return kind.__name__ in ("ndarray", "ValueArray")


def _is_a_model(kind: type) -> bool:
    """Whether to look in its attributes. A library's objects lead everywhere, so they stay shut."""
    module = str(kind.__module__)
    if module.startswith("chalkgrad."):
        return hasattr(kind, "set_parameters")  # a Module
    if issubclass(kind, (Value, type)) or module.partition(".")[0] in sys.stdlib_module_names:
        return kind is SimpleNamespace
    return "-packages" not in str(getattr(sys.modules.get(module), "__file__", ""))
