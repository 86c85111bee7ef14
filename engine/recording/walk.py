"""One walk over all that a call can reach. It gives the snapshot, and refuses what is not pure.

A function leads to the globals and the variables that its code names. An attribute is followed if
any function on the way has its name, so a file that `save` alone opens does not count. The walk
therefore finds more than a call will use, and what it cannot see into, it refuses.
"""

import abc
import builtins
import gc
import operator
import sys
import types
from collections import defaultdict
from collections.abc import (
    Callable,
    Collection,
    Hashable,
    Iterable,
    Iterator,
    MappingView,
    Sequence,
)
from functools import cached_property, partial
from itertools import chain, compress, filterfalse
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..ops.definition import Op
from ..plumbing.users_code import is_users
from ..symbol import Symbol
from ..value import Value
from .bytecode import ANY_ATTRIBUTE, ANY_FIELD, CONSTRUCTOR, UNKNOWN, Use, mentions_in, names_in
from .contents import ABSENT, CONTAINERS, is_numpys, items_of, state_of
from .purity import (
    about_class,
    full_name,
    is_generator,
    is_in_python,
    is_pure,
    is_users_class,
    is_users_op,
    require_pure,
)
from .refusal import NotPureError, place_of_definition, place_of_line
from .snapshot import Origin, Snapshot

_ATOMS = {Value, float, int, bool, complex, str, bytes, range, Symbol, object, CodeType}
_ATOMS |= {type(None), type(...), type(NotImplemented), types.GenericAlias, types.UnionType}
_ATOMS |= {types.MemberDescriptorType, types.GetSetDescriptorType, type(Origin.name)}
_ATOMS |= {types.MethodDescriptorType, types.ClassMethodDescriptorType, types.WrapperDescriptorType}
_WRAPPERS = {  # and the attributes in which each keeps what it wraps
    types.MethodType: ("__self__", "__func__"),
    partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
# Python calls any other special method with no name in the code.
_ONLY_IF_NAMED = {"__repr__", "__str__", "__format__", "__init_subclass__", "__annotate_func__"}
_ONLY_IF_NAMED |= {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__del__"}
_FORMULAS = ("forward", "partials", "closed", "value_at", "slopes_at", "partials_at", "closed_at")
_SUBCLASSES = Use.ATTRIBUTE, "__subclasses__"  # any later class statement may add to them

Key = str | tuple[Use, str]  # a name that any code has, or one that the user's has in this way


class _Registrations:
    """Changes whenever an abstract class registers another, which `isinstance` then accepts."""

    def __iter__(self) -> Iterator[object]:
        yield abc.get_cache_token()


class Walk:
    """Raises NotPureError. `owner` is an optimiser, which its own method may read."""

    def __init__(self, sources: Sequence[object], owner: object = None) -> None:
        self.snapshot = Snapshot(sources)
        self.places: dict[Key, str] = {}  # a line that has each key
        self._waiting: dict[Key, list[Callable[[str], None]]] = defaultdict(list)
        self._reached: dict[int, tuple[int, object]] = {}
        self._classes: set[type] = set()
        self._held_as: dict[str, list[object]] = defaultdict(list)
        place = place_of_definition(*sources)
        self._due = [(s, Origin(getattr(s, "__name__", type(s).__name__), place)) for s in sources]
        self._open_class(Value, place)  # as users give it methods
        self._offer(partial(require_pure, "type.__subclasses__", "__subclasses__"), _SUBCLASSES)
        if owner is not None:
            self._reached[id(owner)] = 0, owner
            self._open_fields(vars(owner))
            for base in filter(is_users_class, type(owner).__mro__):
                self._open_members(base, place)
        values, opened = self.snapshot.values, 0
        while self._due:
            while self._due:
                self._visit(*self._due.pop())
            if self.mentions():  # our own code reads nothing of a Value but its number
                self._open_values(values[opened:])
                opened = len(values)
        self._waiting.clear()

    def mentions(self, *uses: Use) -> dict[str, str]:
        """The names that the user's code has in these ways, or in any, each with a line."""
        keys = [key for key in self.places if isinstance(key, tuple)]
        return {key[1]: self.places[key] for key in keys if key[0] in uses or not uses}

    def reached(self) -> list[object]:
        """Each function, class and object, but for numbers, strings and Values."""
        return [thing for _, thing in self._reached.values()]

    def held_as(self, name: str) -> list[object]:
        return self._held_as.get(name) or [vars(builtins).get(name, UNKNOWN)]

    # Following what is named.

    def _offer(self, follow: Callable[[str], None], *keys: Key) -> None:
        """Follow something once any of these keys has been met."""
        met = next(filter(self.places.__contains__, keys), None)
        if met:
            follow(self.places[met])
        for key in () if met else keys:
            self._waiting[key].append(follow)

    def _meet(self, keys: Iterable[Key], place: str) -> None:
        for key in filterfalse(self.places.__contains__, keys):
            self.places[key] = place
            for follow in self._waiting.pop(key, ()):
                follow(place)

    def _take(self, owner: object, name: str, place: str, is_followed: bool = True) -> None:
        thing = self.snapshot.add_entry(owner, origin := Origin(name, place))
        self.snapshot.fingerprint.append(name if is_followed else thing)
        if thing is not ABSENT:
            self._held_as[name].append(thing)
        if is_followed:
            self._due.append((thing, origin))

    def _add(self, items: Collection[Any], origin: Origin) -> None:
        kinds = set(map(type, items))
        self.snapshot.fingerprint.append(len(items))
        if kinds == {tuple}:  # such as a long table, whose rows cannot change
            self.snapshot.fingerprint += map(len, items)
            self._add(list(chain.from_iterable(items)), origin)
        elif kinds <= _ATOMS:
            self.snapshot.fingerprint += items
            if Value in kinds:
                mixed = (item for item in items if type(item) is Value)
                self.snapshot.values += mixed if len(kinds) > 1 else items
        else:
            self._due += [(item, origin) for item in items][::-1]

    def _visit(self, thing: Any, origin: Origin) -> None:
        kind = type(thing)
        if kind in _ATOMS:
            return self._add([thing], origin)
        if id(thing) in self._reached:
            return self._add([ABSENT, self._reached[id(thing)][0]], origin)
        self._reached[id(thing)] = len(self._reached), thing
        if kind is FunctionType and is_users(thing.__globals__):
            return self._open_function(thing, origin)
        if issubclass(kind, ModuleType):
            return self._open_module(thing, origin)
        if issubclass(kind, type):
            return self._open_named_class(thing, origin)
        if kind in _WRAPPERS:
            self._meet([CONSTRUCTOR] * (kind is classmethod), origin.place)
            return self._add([getattr(thing, part) for part in _WRAPPERS[kind]], origin)
        if about_class(kind).is_routine:
            return self._open_routine(thing, origin)
        return self._open_object(thing, origin)

    # Each kind of thing.

    def _open_function(self, function: FunctionType, origin: Origin) -> None:
        code, space = function.__code__, function.__globals__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        start = place_of_line(code, space, code.co_firstlineno, origin.place)
        self.snapshot.fingerprint.append(id(space))
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(function, part):  # a call that needs no default will not use a new one
                self._take(function, part, start)
        self._open_fields(vars(function))
        for use, name, line, after in mentions_in(code):
            place = place_of_line(code, space, line, origin.place)
            if use is Use.CATCH:
                raise NotPureError("the code may catch an exception, in `try` or `with`", place)
            if use is Use.IMPORT:
                if name not in sys.modules:
                    raise NotPureError(f"the code imports `{name}`", place)
                self._add([sys.modules[name], sys.modules[name.split(".")[0]]], Origin(name, place))
            elif use is Use.VARIABLE:
                self._take(cells[name], name, place)
            elif use in (Use.GLOBAL, Use.TESTED_CLASS):
                self._take(space, name, place, is_followed=use is Use.GLOBAL)
                if type(space.get(name)) is abc.ABCMeta and is_users_class(space[name]):
                    self.snapshot.add_listing(_Registrations())
                    self.snapshot.fingerprint.append(abc.get_cache_token())
                if name not in space:
                    self._due.append((vars(builtins).get(name), Origin(name, place)))
            elif use in (Use.ATTRIBUTE, Use.OWN_ATTRIBUTE, Use.STRING):
                self._meet([name], place)
            if use is Use.ATTRIBUTE and type(space.get(after)) is ModuleType:
                use = Use.MODULE_ATTRIBUTE  # and so no object's method of the same name
            self._meet([(use, name)], place)

    def _open_routine(self, routine: Any, origin: Origin) -> None:
        """A library's function. All that matters of it is what the user gave it."""
        owner, name = getattr(routine, "__self__", None), routine.__name__
        if not isinstance(owner, ModuleType | None):
            self._meet([name, (Use.OWN_ATTRIBUTE, name)], origin.place)
            return self._add([owner, name], origin)
        if is_numpys(type(routine), "ufunc"):  # which may be from np.frompyfunc
            self._meet([name], origin.place)  # np.tanh calls a Value's tanh
            return self._add([name, *filter(callable, gc.get_referents(routine))], origin)
        wraps = hasattr(routine, "__wrapped__")
        is_function = type(routine) is FunctionType
        require_pure(full_name(type(routine) if wraps and not is_function else routine), *origin)
        if wraps:  # singledispatch has a registry
            return self._add([routine.__wrapped__, getattr(routine, "registry", None)], origin)
        if is_function:
            self._follow_method(routine, origin.place)
            return self._add([cell.cell_contents for cell in routine.__closure__ or ()], origin)
        return self.snapshot.fingerprint.append(routine)

    def _follow_method(self, function: FunctionType, place: str, leads_on: bool = True) -> None:
        """A library's code is taken on trust, but it leads to the attributes that it names."""
        self.snapshot.fingerprint.append(function.__code__)
        names = names_in(function.__code__) if leads_on else []
        self._meet([name for name in names if not name.endswith("__")], place)

    def _open_module(self, module: ModuleType, origin: Origin) -> None:
        def follow(name: str, place: str) -> None:
            getattr(module, name, None)  # some modules load their parts on first use
            self._take(vars(module), name, place)

        self.snapshot.fingerprint.append(module)
        if is_users(vars(module)):
            self._open_fields(vars(module))
            self._take(vars(module), "__getattr__", origin.place)
            return
        for name in dir(module):
            if not name.startswith("__"):
                uses = Use.MODULE_ATTRIBUTE, Use.ATTRIBUTE, Use.STRING
                self._offer(partial(follow, name), *[(use, name) for use in uses])
        self._offer(partial(require_pure, module.__name__, origin.name), ANY_ATTRIBUTE)

    def _open_named_class(self, kind: type, origin: Origin) -> None:
        """The code has the class itself, and so may make an instance."""
        for base in kind.__mro__:
            if is_users_class(base):
                for name in filter(vars(base).__contains__, _CONSTRUCTORS):
                    self._take(base, name, origin.place)
            else:  # a new generator has no state yet to compare
                require_pure("random" if is_generator(base) else full_name(base), *origin)
        self._open_class(kind, origin.place)
        self.snapshot.fingerprint.append(kind)

    def _open_class(self, kind: type, place: str) -> None:
        if kind in self._classes:
            return
        self._classes.add(kind)
        overridden: set[str] = set()
        for base in kind.__mro__:
            if base.__module__ != "builtins" or is_users_class(base):
                self._open_members(base, place, overridden)
            overridden.update(vars(base))
        self._open_class(type(kind), place)

    def _open_members(self, base: type, place: str, overridden: Collection[str] = ()) -> None:
        is_theirs, is_open = is_users_class(base), is_in_python(base)
        if is_theirs:
            self.snapshot.add_listing(vars(base).keys(), base)
        elif is_open and base not in Value.__mro__[1:]:
            self.snapshot.add_listing(vars(base).values())  # another thread may be recording
        for name, member in list(vars(base).items()):
            follow, keys = partial(self._take, base, name), [name, ANY_ATTRIBUTE]
            method = None if is_theirs else _library_function_in(member)
            if method or not is_open:
                called = full_name(method) if method else f"{full_name(base)}.{name}"
                if not is_pure(called) and name not in overridden:
                    refuse = partial(require_pure, called, name)
                    self._offer(refuse, (Use.ATTRIBUTE, name), (Use.OWN_ATTRIBUTE, name))
                if not (method and is_pure(called)) or name == "__init__":
                    continue
                follow = partial(self._follow_method, method, leads_on=base not in Value.__mro__)
                keys = [name]
            if name in _CONSTRUCTORS:
                self._offer(follow, CONSTRUCTOR)
            elif name in _ONLY_IF_NAMED:
                self._offer(follow, name)
            elif not name.endswith("__") and not name.startswith("_abc_"):
                self._offer(follow, *keys)
            elif type(member) not in _ATOMS and (callable(member) or hasattr(member, "__func__")):
                follow(place)
            else:
                self._offer(follow, name)

    def _open_object(self, thing: Any, origin: Origin) -> None:
        kind, snapshot = type(thing), self.snapshot
        about = about_class(kind)
        snapshot.fingerprint.append(
            thing if issubclass(kind, (Value, Op, float, int, str)) else kind
        )
        if issubclass(kind, Op):
            if not is_users_op(thing):
                return
            self._meet(_FORMULAS, origin.place)
        self._open_class(kind, origin.place)
        if issubclass(kind, Value):
            return snapshot.values.append(thing)
        if about.is_constant:
            return snapshot.fingerprint.append(repr(thing))
        for library_base in about.library_bases:
            require_pure(library_base, *origin)
        if issubclass(kind, CONTAINERS):
            if not issubclass(kind, (tuple, frozenset)):
                snapshot.add_contents(thing, origin)
            self._add(items_of(thing), origin)
        elif about.has_state_in_c:
            self._open_state(thing, origin)
        whole_at = (origin.place or "a library") if about.is_foreign else ""
        if kind.__dictoffset__:
            self._open_fields(object.__getattribute__(thing, "__dict__"), whole_at)
        for name in about.slots:
            self._offer_field(thing, name, whole_at)
        if about.is_users:
            self._take(thing, "__class__", origin.place, is_followed=False)

    def _open_state(self, thing: Any, origin: Origin) -> None:
        """Only what can be put back after a dry run, or else never changes."""
        kind = type(thing)
        if issubclass(kind, (Iterator, MappingView)) or not (
            isinstance(thing, Hashable) or hasattr(kind, "__setstate__")
        ):
            cause = f"the code names `{origin.name}` ({kind.__name__}), which keeps state"
            raise NotPureError(cause, origin.place)
        self.snapshot.add_contents(thing, origin)
        state = state_of(thing)
        self._add([x for x in state if not (is_generator(kind) and isinstance(x, type))], origin)
        if kind in (operator.attrgetter, operator.methodcaller):
            self._meet([name for path in state for name in str(path).split(".")], origin.place)

    def _open_fields(self, space: dict[str, object], whole_at: str = "") -> None:
        if not space:
            self.snapshot.empty_spaces.append(space)
            return
        self.snapshot.add_listing(space, space)
        for name, thing in list(space.items()):
            if name.endswith("__"):
                self._offer(partial(self._take, space, name), name)
            else:
                self._offer_field(space, name, whole_at, _may_hold_parameters(type(thing)))

    def _offer_field(self, owner: object, name: str, now_at: str, holds: bool = True) -> None:
        """With a place `now_at`, it is read unasked. `parameters` reads one that `holds` Values."""
        take = partial(self._take, owner, name)
        if not now_at:
            self._offer(take, name, ANY_FIELD, *["parameters"] * holds)
        else:
            take(now_at)

    def _open_values(self, values: list[Value]) -> None:
        """Users may give a Value attributes of their own, though few Values have any."""
        spaces = list(map(vars, values))
        self.snapshot.empty_spaces += filterfalse(None, spaces)
        for number, space in compress(enumerate(spaces), spaces) if any(spaces) else ():
            self.snapshot.fingerprint.append(number)
            self._open_fields(space)

        def take_labels(place: str) -> None:
            for value in values:
                self._take(value, "label", place)

        self._offer(take_labels, (Use.ATTRIBUTE, "label"), (Use.STRING, "label"))


def _library_function_in(member: object) -> FunctionType | None:
    """The function behind a class's method or property, unless the user put it there."""
    found = getattr(member, "fget", None) or getattr(member, "__func__", member)
    return found if type(found) is FunctionType and not is_users(found.__globals__) else None


def _may_hold_parameters(kind: type) -> bool:
    """Whether `Module.parameters` looks inside it."""
    is_searched = issubclass(kind, (Value, *CONTAINERS)) or hasattr(kind, "parameters")
    return is_searched or is_numpys(kind, "ndarray")
