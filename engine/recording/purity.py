"""The user's code is read. A library's is not, so here is what is known to have no side effects."""

import re
import sys
import types
from typing import NamedTuple

from ..ops.definition import Op
from ..plumbing.users_code import is_users
from .contents import cached, is_numpys
from .refusal import NotPureError

_PURE = re.compile(
    r"(chalkgrad|numpy|builtins|math|cmath|_?operator|itertools|_?functools|_?collections|_?bisect"
    r"|_?heapq|typing|types|enum|abc|numbers|fractions|string|dataclasses|copy|statistics|reprlib"
    r"|argparse\.(Namespace|_AttributeHolder)|sys\.(float|version)_info)\b"
)
# The parts of those that draw, train, keep a cache, read files or look at the interpreter.
_BUT_NOT = re.compile(
    r"numpy\.(random|ctypeslib)|functools\._lru|statistics\.NormalDist\.samples"
    r"|chalkgrad\.(viz|nn\.(training|optimizers|initialisers|saving|datasets|export)"
    r"|engine\.(backward|diagnosis|graph\.(view|traces)|check(?!\.random_programs)"
    r"|native(?!\.run\.jit_fuse)))"
    r"|builtins\.(input|open|breakpoint|exec|eval|compile|globals|locals|id|__import__)$"
    r"|.*\.((load|save|genfrom)(txt|z|z_compressed)?|(from|to)file|dump|memmap|info"
    r"|[gs]et(err|_printoptions)|zero_grad|(set|load|save)_parameters|predict)$"
)
# A draw changes nothing but its generator, whose state can be compared.
_GENERATORS = re.compile(
    r"(_?random|numpy\.random[\w.]*)\."
    r"(Random|RandomState|(Bit)?Generator|SeedSequence|PCG64|MT19937|Philox|SFC64)\b"
)
_CONSTANTS = re.compile(r"(typing|pathlib|datetime)\.|decimal\.Decimal|re\.Pattern")
_ROUTINES = re.compile(
    r"^builtins\.(function|builtin_|method-)|^_cython|^numpy\.ufunc|_ArrayFunctionDispatcher$"
    r"|^chalkgrad\..*\.fuse$"
)
_MADE_BY_A_CLASS_STATEMENT = 1 << 9  # or by C code that works like one


def full_name(thing: object) -> str:
    """Of a class or a function. A function goes by where its code is, whatever it wraps."""
    if isinstance(thing, types.FunctionType):
        return f"{thing.__globals__.get('__name__')}.{thing.__code__.co_qualname}"
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", "")
    return f"{getattr(thing, '__module__', None) or 'builtins'}.{name}"


@cached
def is_pure(name: str) -> bool:
    """Whether a library's function or class is, given its full name."""
    return bool(_GENERATORS.match(name) or (_PURE.match(name) and not _BUT_NOT.match(name)))


def is_generator(kind: type) -> bool:
    return any(_GENERATORS.match(full_name(base)) for base in kind.__mro__)


@cached
def is_in_python(kind: type) -> bool:
    """Instances of any other class may hold state that is not in their attributes."""
    in_c = (types.WrapperDescriptorType, types.MethodDescriptorType, types.BuiltinFunctionType)
    return bool(kind.__flags__ & _MADE_BY_A_CLASS_STATEMENT) and not any(
        isinstance(part, in_c) and getattr(part, "__objclass__", None) is kind
        for part in vars(kind).values()
    )


@cached
def is_users_class(kind: type) -> bool:
    home = getattr(sys.modules.get(kind.__module__), "__dict__", {})
    return is_in_python(kind) and (is_users(home) or home.get(kind.__name__) is not kind)


class AboutClass(NamedTuple):
    is_users: bool
    is_foreign: bool  # from a library other than ours, which may read any of its attributes
    is_routine: bool  # its instances are functions, of one kind or another
    is_constant: bool  # an instance never changes, and its repr says all
    has_state_in_c: bool
    slots: list[str]
    library_bases: list[str]


@cached
def about_class(kind: type) -> AboutClass:
    bases, is_theirs, name = kind.__mro__[:-1], is_users_class(kind), full_name(kind)
    in_c = [b for b in bases if not is_in_python(b) and b.__module__ not in ("types", "typing")]
    members = [pair for base in bases for pair in vars(base).items()]
    return AboutClass(
        is_theirs,
        not (is_theirs or name.startswith("chalkgrad.")),
        bool(_ROUTINES.search(name)),
        bool(_CONSTANTS.match(name)) or is_numpys(kind, "number", "bool_", "dtype"),
        bool(in_c) and not issubclass(kind, (int, float, str)),
        [n for n, m in members if type(m) is types.MemberDescriptorType and n[:2] != "__"],
        [full_name(base) for base in bases if not is_users_class(base)],
    )


def is_users_op(op: Op) -> bool:
    formulas = [op.forward, *op.partials, *([op.closed.holds] if op.closed else [])]
    in_python = [f for f in formulas if type(f) is not types.BuiltinFunctionType]
    return is_users_class(type(op)) or any(
        is_users(getattr(f, "__globals__", {})) for f in in_python
    )


def draws(name: str, place: str) -> NotPureError:
    cause = f"the code draws random numbers with `{name}`"
    return NotPureError(cause, place, "for native speed pass them in with the inputs")


def require_pure(library_name: str, name: str, place: str) -> None:
    """`name` is what the user's code calls it."""
    if is_pure(library_name):
        return
    if "random" in library_name.partition(".")[0] or ".random." in library_name:
        raise draws(name, place)
    cause = f"the code names `{name}` ({library_name}), which may keep state or have side effects"
    raise NotPureError(cause, place, "for native speed move it out, even if that line never runs")
