"""Which classes and libraries are known to keep no state and have no effects."""

import re
import sys
import types
from collections.abc import Iterator
from typing import Any

from ..plumbing.users_code import is_users
from .refusal import NotPureError

_PURE = re.compile(
    r"(chalkgrad|numpy|builtins|math|cmath|_?operator|itertools|_?functools|_?collections|_?bisect"
    r"|_?heapq|typing|types|enum|abc|numbers|fractions|string)\b"
)
# The parts of those that draw, train, print, read files or look at the interpreter.
_BUT_NOT = re.compile(
    r"numpy\.(random|ctypeslib)|chalkgrad\.(viz|engine\.native"
    r"|nn\.(training|optimizers|initialisers|saving|datasets|export))"
)
_NOR = re.compile(
    r"print|input|open|breakpoint|exec|eval|compile|globals|locals|id|__import__"
    r"|(load|save|genfrom)(txt|z|z_compressed)?|fromfile|memmap|info|[gs]et(err|_printoptions)"
)
_MADE_BY_A_CLASS_STATEMENT = 1 << 9  # or by C code that works like one


def is_in_python(kind: type) -> bool:
    """Instances of any other class may hold state that cannot be seen."""
    in_c = (types.WrapperDescriptorType, types.MethodDescriptorType)
    return bool(kind.__flags__ & _MADE_BY_A_CLASS_STATEMENT) and not any(
        isinstance(part, in_c) and part.__objclass__ is kind for part in vars(kind).values()
    )


def is_users_class(kind: type) -> bool:
    home = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    return is_in_python(kind) and (is_users(home) or home.get(kind.__name__) is not kind)


def is_pure(module: object, name: object = "") -> bool:
    """Whether a library's module, or the function or class of this name in it, is pure."""
    module = str(module)
    return bool(_PURE.match(module)) and not (_BUT_NOT.match(module) or _NOR.fullmatch(str(name)))


def why_not_plain(thing: Any, name: str, place: str) -> NotPureError:
    kind = thing if isinstance(thing, type) else type(thing)
    homes = [base.__module__ for base in kind.__mro__]
    homes += [getattr(thing, "__name__" if kind is types.ModuleType else "__module__", "")]
    if any("random" in str(home).strip("_").split(".") for home in homes):
        cause = f"the code draws random numbers with `{name}`"
        return NotPureError(cause, place, "for native speed pass them in with the inputs")
    if isinstance(thing, Iterator) or not (callable(thing) or kind is types.ModuleType):
        return NotPureError(f"the code uses `{name}` ({kind.__name__}), which keeps state", place)
    return NotPureError(f"the code uses `{name}`, which may keep state or have side effects", place)
