"""One walk over all that a call can reach. It gives the snapshot, and refuses what is not pure.

A function leads to the globals and the variables that its code names. An attribute is followed if
any function on the way has its name, so a file that `save` alone opens does not count. The walk
therefore finds more than a call will use, and never less. What it cannot see into, it refuses.
"""

import builtins
import gc
import operator
import sys
import types
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, compress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..ops.definition import Op
from ..plumbing.users_code import is_users
from ..symbol import Symbol
from ..value import Value
from .bytecode import ANY_ATTRIBUTE, ANY_FIELD, CONSTRUCTOR, UNKNOWN, Mention, Use, mentions_in
from .contents import ABSENT, CONTAINERS, is_numpys, views_of
from .purity import (
    full_name,
    is_generator,
    is_in_python,
    is_pure,
    is_users_class,
    is_users_op,
    not_pure,
)
from .refusal import NotPureError, place_of_definition
from .snapshot import Origin, Snapshot

_ATOMS = {Value, float, int, bool, complex, str, bytes, range, Symbol, object, CodeType}
_ATOMS |= {type(None), type(...), type(NotImplemented), types.GenericAlias, types.UnionType}
_ATOMS |= {types.MemberDescriptorType, types.GetSetDescriptorType, type(Origin.name)}
_ATOMS |= {types.MethodDescriptorType, types.WrapperDescriptorType}
_WRAPPERS = (types.MethodType, partial, property, staticmethod, classmethod)
_WRAPPED = ("__self__", "__func__", "func", "args", "keywords", "fget", "fset", "fdel")
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
# Python calls any other special method with no name in the code.
_ONLY_IF_NAMED = {"__repr__", "__str__", "__format__", "__init_subclass__", "__annotate_func__"}
_ONLY_IF_NAMED |= {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__del__"}
_FORMULAS = ("forward", "partials", "closed", "value_at", "slopes_at", "partials_at", "closed_at")


class Reach(NamedTuple):
    """What a walk finds."""

    snapshot: Snapshot
    names: Mapping[str, str]  # all that the user's code names, each with a line that does
    compared: Sequence[tuple[object, Origin]]  # what `is` or type(x) is held against, or UNKNOWN


class _Class(NamedTuple):
    slots: list[str]
    has_state_in_c: bool
    is_foreign: bool  # from a library other than ours, which may read any of its attributes
    impure_base: str


def reach_of(sources: Sequence[object], owner: object = None) -> Reach:
    """Raises NotPureError. `owner` is an optimiser, whose own method may read it."""
    return _Walk(sources, owner).finish()


class _Walk:
    """A key is an attribute's name, with a prefix where it matters how the name was met."""

    def __init__(self, sources: Sequence[object], owner: object) -> None:
        self._snapshot = Snapshot(sources)
        self._reached: dict[int, tuple[int, object]] = {}
        self._classes: dict[type, _Class] = {}
        self._kinds_of_object: set[type] = set()
        self._keys: dict[str, str] = {}  # each with its place
        self._waiting: dict[str, list[Callable[[str], None]]] = defaultdict(list)
        self._mentions: list[tuple[Mention, str]] = []
        self._held_as: dict[str, list[object]] = defaultdict(list)
        place = place_of_definition(*sources)
        self._due = [(s, Origin(getattr(s, "__name__", type(s).__name__), place)) for s in sources]
        self._open_class(Value, place)  # as users give it methods
        if owner is not None:
            self._reached[id(owner)] = 0, owner
            self._open_fields(vars(owner))
            for base in filter(is_users_class, type(owner).__mro__):
                self._open_members(base, place, ())

    def finish(self) -> Reach:
        values, opened = self._snapshot.values, 0
        while self._due:
            while self._due:
                self._visit(*self._due.pop())
            self._open_values(values[opened:])
            opened = len(values)
        names, compared = dict[str, str](), list[tuple[object, Origin]]()
        for (use, name, _), place in self._mentions:
            if use is Use.IDENTITY:
                things = self._held_as.get(name) or [vars(builtins).get(name, UNKNOWN)]
                compared += [(thing, Origin(name, place)) for thing in things]
            elif use is Use.STORE or name not in names:
                names[name.lstrip(".")] = place
        for name in ("label", "op", "inputs", "is_leaf", "_prev", "_op"):  # a Value has these
            if f"other.{name}" in self._keys:
                names[f"Value.{name}"] = self._keys[f"other.{name}"]
        return Reach(self._snapshot, names, compared)

    # Following what is named.

    def _offer(self, follow: Callable[[str], None], *keys: str) -> None:
        """Follow something once any of these keys has been met."""
        for key in keys:
            if key in self._keys:
                return follow(self._keys[key])
        for key in keys:
            self._waiting[key].append(follow)
        return None

    def _meet(self, keys: Iterable[str], place: str) -> None:
        for key in keys:
            if key not in self._keys:
                self._keys[key] = place
                for follow in self._waiting.pop(key, ()):
                    follow(place)

    def _take(self, owner: object, name: str, place: str) -> None:
        thing = self._snapshot.slots.add(owner, origin := Origin(name, place))
        self._snapshot.fingerprint.append(name)
        if thing is not ABSENT:
            self._held_as[name].append(thing)
        self._due.append((thing, origin))

    def _add(self, items: Collection[Any], origin: Origin) -> None:
        kinds = set(map(type, items))
        self._snapshot.fingerprint.append(len(items))
        if kinds == {tuple}:  # such as a long table, whose rows cannot change
            self._snapshot.fingerprint += map(len, items)
            return self._add(list(chain.from_iterable(items)), origin)
        if not kinds <= _ATOMS:
            self._due += [(item, origin) for item in items][::-1]
            return None
        self._snapshot.fingerprint += items
        if Value in kinds:
            self._snapshot.values += [item for item in items if type(item) is Value]
        return None

    def _require_pure(self, library_name: str, name: str, place: str) -> None:
        if not is_pure(library_name):
            raise not_pure(library_name, name, place)

    def _visit(self, thing: Any, origin: Origin) -> None:
        kind, fingerprint = type(thing), self._snapshot.fingerprint
        if kind in _ATOMS:
            return self._add([thing], origin)
        if id(thing) in self._reached:
            fingerprint += ABSENT, self._reached[id(thing)][0]
            return None
        self._reached[id(thing)] = len(self._reached), thing
        if kind in self._kinds_of_object:  # the usual cases, at once
            return self._open_object(thing, origin)
        if kind is FunctionType and is_users(thing.__globals__):
            return self._open_function(thing, origin)
        if issubclass(kind, ModuleType):
            return self._open_module(thing, origin)
        if issubclass(kind, type):
            return self._open_named_class(thing, origin)
        if is_numpys(kind, "number", "bool_", "str_", "dtype") or kind.__module__ == "typing":
            fingerprint += kind, repr(thing)
        elif kind in _WRAPPERS or issubclass(kind, property):
            self._add([getattr(thing, part, None) for part in _WRAPPED], origin)
        elif callable(thing) and not is_users_class(kind) and hasattr(thing, "__name__"):
            self._open_routine(thing, origin)
        else:
            self._kinds_of_object.add(kind)
            self._open_object(thing, origin)
        return None

    # Each kind of thing.

    def _open_function(self, function: FunctionType, origin: Origin) -> None:
        code, space = function.__code__, function.__globals__
        package = "-packages" in code.co_filename and str(space.get("__name__")).partition(".")[0]

        def at(line: int) -> str:
            if package and origin.place and "-packages" not in origin.place:
                return origin.place.partition(", inside")[0] + f", inside {package}"
            return f"{code.co_filename}, line {line}"

        self._snapshot.fingerprint.append(id(space))
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, part):
                self._take(function, part, at(code.co_firstlineno))
        self._open_fields(vars(function))
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        taken, calls_super = set(), "super" in code.co_names
        for mention in mentions_in(code):
            (use, name, _), place = mention, at(mention.line)
            self._mentions.append((mention, place))
            if use is Use.CATCH:
                raise NotPureError("the code may catch an exception, in `try` or `with`", place)
            if use is Use.STORE and name in (".data", ".grad"):
                raise NotPureError("the code sets a Value's .data or .grad", place)
            if use is Use.IMPORT:
                if name not in sys.modules:
                    raise NotPureError(f"the code imports `{name}`", place)
                self._due += [
                    (sys.modules[n], Origin(n, place)) for n in (name, name.split(".")[0])
                ]
            elif use in (Use.GLOBAL, Use.VARIABLE) and name not in taken and name != "__class__":
                taken.add(name)
                self._take(space if use is Use.GLOBAL else cells[name], name, place)
                if use is Use.GLOBAL and name not in space:
                    self._due.append((vars(builtins).get(name), Origin(name, place)))
            elif use is Use.STRING:
                self._meet([name, f"other.{name}"], place)
            elif use in (Use.ATTRIBUTE, Use.OWN_ATTRIBUTE):
                keys = [name, f"read.{name}", *[f"super.{name}"] * calls_super]
                self._meet(keys + [f"other.{name}"] * (use is Use.ATTRIBUTE), place)

    def _open_routine(self, routine: Any, origin: Origin) -> None:
        """A library's function. All that matters of it is what it was given by the user."""
        owner, name = getattr(routine, "__self__", None), routine.__name__
        if not isinstance(owner, ModuleType | None):
            self._meet([name, f"read.{name}"], origin.place)
            return self._add([owner, name], origin)
        self._require_pure(full_name(type(routine)).replace("_cython", "builtins."), *origin)
        if is_numpys(type(routine), "ufunc"):  # which may be from np.frompyfunc
            self._meet([name], origin.place)  # np.tanh calls a Value's tanh
            return self._add([name, *filter(callable, gc.get_referents(routine))], origin)
        if hasattr(routine, "__wrapped__") and type(routine) is not FunctionType:
            return self._add([routine.__wrapped__], origin)
        self._require_pure(full_name(routine), *origin)
        self._snapshot.fingerprint.append(getattr(routine, "__code__", routine))
        if hasattr(routine, "__wrapped__"):  # singledispatch has a registry
            return self._add([routine.__wrapped__, getattr(routine, "registry", None)], origin)
        if type(routine) is FunctionType:
            self._meet(_names_in(routine.__code__), origin.place)
            self._add([cell.cell_contents for cell in routine.__closure__ or ()], origin)
        return None

    def _open_module(self, module: ModuleType, origin: Origin) -> None:
        space = vars(module)
        self._snapshot.fingerprint.append(module)
        if is_users(space):
            self._open_fields(space)
            if "__getattr__" in space:
                self._take(space, "__getattr__", origin.place)
            return

        def follow(name: str, place: str) -> None:
            thing = getattr(module, name, None)  # some modules load their parts on first use
            self._held_as[name].append(thing)
            self._due.append((thing, Origin(name, place)))
            if not callable(thing) and name in space:
                self._take(space, name, place)

        for name in dir(module):
            if not name.startswith("__"):
                self._offer(partial(follow, name), f"other.{name}")
        self._offer(partial(self._require_pure, module.__name__, origin.name), ANY_ATTRIBUTE)

    def _open_named_class(self, kind: type, origin: Origin) -> None:
        """The code has the class itself, and so may make an instance."""
        about = self._open_class(kind, origin.place)
        if about.impure_base or is_generator(kind):  # a new generator has no state to compare
            raise not_pure(about.impure_base or "random", *origin)
        self._snapshot.fingerprint.append(kind)
        for base in filter(is_users_class, kind.__mro__):
            for name in sorted(_CONSTRUCTORS & vars(base).keys()):
                self._take(base, name, origin.place)

    def _open_class(self, kind: type, place: str) -> _Class:
        if kind in self._classes:
            return self._classes[kind]
        bases = kind.__mro__[:-1]
        libraries = [full_name(base) for base in bases if not is_users_class(base)]
        in_c = [b for b in bases if not is_in_python(b) and b.__module__ not in ("types", "typing")]
        members = [pair for base in bases for pair in vars(base).items()]
        about = self._classes[kind] = _Class(
            [n for n, m in members if type(m) is types.MemberDescriptorType and n[:2] != "__"],
            bool(in_c) and not issubclass(kind, (*CONTAINERS, int, float, str)),
            not (is_users_class(kind) or kind.__module__.startswith("chalkgrad.")),
            next((name for name in libraries if not is_pure(name)), ""),
        )
        if not about.impure_base:
            hidden: set[str] = set()
            for base in bases:
                if base.__module__ != "builtins" or is_users_class(base):
                    self._open_members(base, place, hidden.copy())
                hidden.update(vars(base))
            if type(kind) is not type:
                self._open_class(type(kind), place)
        return about

    def _open_members(self, base: type, place: str, hidden: Collection[str]) -> None:
        """`hidden` are the names that a subclass defines too."""
        is_theirs, is_open = is_users_class(base), is_in_python(base)
        if is_theirs:
            self._snapshot.collections.add(base, None, vars(base).keys())
        elif is_open and base not in Value.__mro__[1:]:
            self._snapshot.add_library_class(base)
        for name, member in list(vars(base).items()):
            follow, keys = partial(self._take, base, name), [name, ANY_ATTRIBUTE]
            method = None if is_theirs else _library_function_in(member)
            if method or not is_open:
                called = full_name(method) if method else f"{full_name(base)}.{name}"
                if not is_pure(called):
                    key = f"super.{name}" if name in hidden else f"read.{name}"
                    self._offer(partial(self._require_pure, called, name), key)
                if not (method and is_pure(called)) or name == "__init__":
                    continue
                follow, keys = partial(self._follow_method, method, base in Value.__mro__), [name]
            if name in _CONSTRUCTORS:
                self._offer(follow, CONSTRUCTOR)
            elif name in _ONLY_IF_NAMED:
                self._offer(follow, name)
            elif not (name.endswith("__") or name.startswith("_abc_")):
                self._offer(follow, *keys)
            elif type(member) not in _ATOMS and (callable(member) or hasattr(member, "__func__")):
                follow(place)
            else:
                self._offer(follow, f"read.{name}")

    def _follow_method(self, method: FunctionType, is_values: bool, place: str) -> None:
        """A library's method is taken on trust, but it leads to the attributes that it names."""
        self._snapshot.fingerprint.append(method.__code__)
        if not is_values:
            self._meet(_names_in(method.__code__), place)

    def _open_object(self, thing: Any, origin: Origin) -> None:
        kind, snapshot = type(thing), self._snapshot
        if issubclass(kind, (Value, Op, int, float, str)):  # a graph holds these themselves
            snapshot.fingerprint.append(thing)
            if issubclass(kind, Op):
                if not is_users_op(thing):
                    return
                self._meet(_FORMULAS, origin.place)
        about = self._open_class(kind, origin.place)
        snapshot.fingerprint.append(kind)
        if about.impure_base:
            raise not_pure(about.impure_base, *origin)
        if issubclass(kind, Value):
            snapshot.values.append(thing)
            return
        if issubclass(kind, CONTAINERS):
            if not issubclass(kind, (tuple, frozenset)):
                snapshot.add_container(thing, origin)
            for view in views_of(thing):
                self._add(view, origin)
        elif about.has_state_in_c:
            self._open_state(thing, origin)
        if kind.__dictoffset__:
            self._open_fields(
                object.__getattribute__(thing, "__dict__"), about.is_foreign and origin
            )
        for name in about.slots:
            take = partial(self._take, thing, name)
            take(origin.place) if about.is_foreign else self._offer(
                take, name, ANY_FIELD, "parameters"
            )
        if not about.is_foreign:
            self._take(thing, "__class__", origin.place)
            self._due.pop()  # having an instance is no way to make another

    def _open_state(self, thing: Any, origin: Origin) -> None:
        """Only what can be put back after a dry run, or else never changes."""
        kind = type(thing)
        can_change = kind.__hash__ is None and not hasattr(kind, "__setstate__")
        try:
            if issubclass(kind, Iterator) or (can_change and kind is not slice):
                raise TypeError
            state = self._snapshot.add_state(thing, origin)
        except TypeError:
            cause = f"the code names `{origin.name}` ({kind.__name__}), which keeps state"
            raise NotPureError(cause, origin.place) from None
        self._add(state, origin)
        if kind in (operator.attrgetter, operator.methodcaller):
            names = [name for path in state if type(path) is str for name in path.split(".")]
            self._meet(names, origin.place)

    def _open_fields(self, space: dict[str, object], whole: Origin | bool = False) -> None:
        if not space:
            self._snapshot.add_bare([space])
            return
        self._snapshot.collections.add(space, None, space.keys())
        for name, thing in list(space.items()):
            take = partial(self._take, space, name)
            if name.startswith("__") and name.endswith("__"):
                self._offer(take, f"read.{name}")
            elif isinstance(whole, Origin):
                take(whole.place)
            elif _may_hold_parameters(type(thing)):
                self._offer(take, name, ANY_FIELD, "parameters")
            else:
                self._offer(take, name, ANY_FIELD)

    def _open_values(self, values: list[Value]) -> None:
        """Users may give a Value attributes of their own, though few Values have any."""
        spaces = list(map(vars, values))
        self._snapshot.add_bare(compress(spaces, map(operator.not_, spaces)))
        for number, space in compress(enumerate(spaces), spaces):
            self._snapshot.fingerprint.append(number)
            self._open_fields(space)

        def take_labels(place: str) -> None:
            for value in values:
                self._take(value, "label", place)

        self._offer(take_labels, "other.label")


def _library_function_in(member: object) -> FunctionType | None:
    """The function behind a class's method or property, unless the user put it there."""
    function = getattr(member, "fget", None) or getattr(member, "__func__", member)
    return (
        function if type(function) is FunctionType and not is_users(function.__globals__) else None
    )


def _may_hold_parameters(kind: type) -> bool:
    """Whether `Module.parameters` looks inside it."""
    is_searched = issubclass(kind, (Value, *CONTAINERS)) or hasattr(kind, "parameters")
    return is_searched or is_numpys(kind, "ndarray")


def _names_in(code: CodeType) -> list[str]:
    inner = [name for c in code.co_consts if type(c) is CodeType for name in _names_in(c)]
    return [name for name in code.co_names if not name.endswith("__")] + inner
