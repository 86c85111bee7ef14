"""A copy of all that some code can reach, to tell later whether any of it has changed.

It grows a line at a time. An attribute, a global or a closure's variable is followed only once a
line that names it is about to run, so a generator that `__init__` alone uses does not count.
The numbers in Values are left out, as machine code reads those afresh.
"""

import builtins
import operator
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import compress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..ops.definition import Op
from ..plumbing.users_code import is_users
from ..value import Value
from . import contents
from .bytecode import ANY, Line
from .contents import ABSENT, CONTAINERS, SIMPLEST, are_same, in_cell, is_array, items_of, put
from .purity import is_in_python, is_pure, is_users_class, why_not_plain
from .refusal import NotPureError
from .type_questions import Space, is_a_question


class Origin(NamedTuple):
    """The name through which something was reached, and the line that named it."""

    name: str
    place: str


class _Place(NamedTuple):
    """Somewhere that can come to hold something else."""

    name: str
    read: Callable[[], Any]
    write: Callable[[Any], object] | None = None  # None for a library's, which stays as it is


class Snapshot:
    """Raises NotPureError on reaching something whose state it cannot see."""

    def __init__(self, roots: Iterable[Any], place: str = "", owner: Any = None) -> None:
        """`owner` is an object that is not plain, but whose own method is to be watched."""
        self.values: list[Value] = []
        self.lines: list[tuple[Line, CodeType, Space, str]] = []
        self.questions: dict[Any, tuple[str, Space]] = {}  # such as isinstance, and where
        self.codes: set[int] = set()  # of the functions that it has reached
        # All that it has seen, without holding any container or instance: equal copies match.
        self.fingerprint: list[Any] = []
        self._reached: dict[int, tuple[int, Any]] = {}
        self._due: list[tuple[Any, Origin]] = []
        self._named: dict[Any, str] = {}  # attributes by name; variables by (their code, name)
        self._unnamed: dict[Any, list[_Place]] = defaultdict(list)
        self._stored_at: dict[str, str] = {}
        self._places: list[tuple[_Place, Origin]] = []
        self._reads: list[Callable[[], Any]] = []  # kept apart, as jit looks on every call
        self._held: list[Any] = []
        self._spaces: list[Mapping[str, Any]] = []  # which may gain a name
        self._sizes: list[int] = []
        self._classes: dict[int, type] = {}  # by the id of their space
        self._copies: list[tuple[Any, list[Any], Origin]] = []
        self._values_opened = 0
        if owner is not None:
            self._reached[id(owner)] = 0, owner
            self._open_space(vars(owner))
        for root in (Value, *roots):  # as users add methods to Value
            self._due.append((root, Origin(getattr(root, "__name__", type(root).__name__), place)))
        self._follow()

    def add(self, line: Line, code: CodeType, space: Space, place: str) -> None:
        """Take in what this line names, before it runs."""
        self.lines.append((line, code, space, place))
        self._stored_at |= dict.fromkeys(line.stores, place)
        for name in line.globals:
            if is_a_question(name, space):
                self.questions[id(space), name] = name, space
            elif (id(space), name) not in self._named:
                self._named[id(space), name] = place
                self._take(_entry(space, name), place)
                if name not in space:
                    self._due.append((vars(builtins).get(name), Origin(name, place)))
        for name in line.imports:
            if name not in sys.modules:
                raise NotPureError(f"the code imports `{name}`", place)
            self._due += [(sys.modules[n], Origin(n, place)) for n in (name, name.split(".")[0])]
        keys: list[Any] = [*line.attributes, *((id(code), v) for v in ("", *line.variables))]
        for key in keys + [(ModuleType, name) for name in line.of_modules]:
            self._named.setdefault(key, place)
            for waiting in self._unnamed.pop(key, ()):
                self._take(waiting, place)
        self._follow()

    def is_unchanged(self) -> bool:
        return (
            all(map(operator.is_, map(operator.call, self._reads), self._held))
            and list(map(len, self._spaces)) == self._sizes
            and (not self._copies or all(are_same(items_of(x), was) for x, was, _ in self._copies))
        )

    def first_change(self, undo: bool) -> Origin | None:
        """`undo` is for a call that the eager engine would not have made."""
        found = []
        for (place, origin), held in zip(self._places, self._held, strict=True):
            if place.read() is not held:
                found.append(origin)
                if undo and place.write:
                    place.write(held)
        for space, size in zip(self._spaces, self._sizes, strict=True):
            for name in list(space)[size:] if len(space) != size else ():
                found.append(Origin(name, self._named.get(name, "")))
                if undo:
                    put(self._classes.get(id(space), space), name, ABSENT)
        for container, items, origin in self._copies:
            if not are_same(items_of(container), items):
                found.append(origin)
                if undo:
                    contents.refill(container, items)
        return next((Origin(name, self._stored_at.get(name, at)) for name, at in found), None)

    def _take(self, place: _Place, where: str) -> None:
        thing, origin = place.read(), Origin(place.name, where)
        if place.write:
            self._places.append((place, origin))
            self._reads.append(place.read)
            self._held.append(thing)
        self.fingerprint.append(place.name)
        self._due.append((thing, origin))

    def _offer(self, place: _Place, *keys: Any) -> None:
        """Follow this place once a line has named any of the keys."""
        for key in keys:
            if key in self._named:
                self._take(place, self._named[key])
                return
            self._unnamed[key].append(place)

    def _follow(self) -> None:
        while self._due or self._open_values():
            thing, origin = self._due.pop()
            if type(thing) in SIMPLEST:
                self._add_items([thing], origin)
            elif id(thing) in self._reached:
                self.fingerprint += ABSENT, self._reached[id(thing)][0]
            else:
                self._reached[id(thing)] = len(self._reached), thing
                if not self._open(thing, origin):
                    raise why_not_plain(thing, *origin)

    def _add_items(self, items: list[Any], origin: Origin) -> None:
        kinds = set(map(type, items))
        if not kinds <= SIMPLEST:
            self._due += [(item, origin) for item in reversed(items)]
            return
        self.fingerprint += items
        if Value in kinds:
            self.values += items if len(kinds) == 1 else [x for x in items if type(x) is Value]

    def _open_values(self) -> bool:
        """Users may give a Value attributes of their own, though few Values have any."""
        spaces = list(map(vars, self.values[self._values_opened :])) if self.lines else []
        self._values_opened += len(spaces)
        self._spaces += spaces
        self._sizes += map(len, spaces)
        for number, space in compress(enumerate(spaces), spaces):
            self.fingerprint.append(number)
            for name in space:
                self._offer(_entry(space, name), name, ANY)
        return bool(self._due)

    def _open(self, thing: Any, origin: Origin) -> bool:
        """Note what one object holds, and say whether that is all there is to it."""
        kind: Any = type(thing)
        if kind is FunctionType:
            return self._open_function(thing, origin)
        if issubclass(kind, ModuleType):
            return self._open_module(thing)
        if issubclass(kind, type):
            return self._open_class(thing, origin)
        if contents.is_constant(kind):
            self.fingerprint.append(thing)
            self.values += [thing] if issubclass(kind, Value) else []
        if issubclass(kind, Op):
            self._open_space(vars(thing))
        if (parts := contents.wrapped_by(thing)) is not None:
            self._add_items(parts, origin)
            return True
        if not (is_array(thing) or contents.is_open_to_view(kind)):
            return False
        if is_array(thing) or issubclass(kind, CONTAINERS):
            items = items_of(thing)
            self._copies += [] if issubclass(kind, tuple) else [(thing, items, origin)]
            self.fingerprint.append(len(items))
            self._add_items(items, origin)
        if kind not in CONTAINERS:
            self._open_instance(thing, origin)
        self._due.append((kind, origin))
        return True

    def _open_function(self, function: Any, origin: Origin) -> bool:
        code, cells = function.__code__, function.__closure__ or ()
        self.fingerprint += code, id(function.__globals__)
        if not is_users(function.__globals__):
            self._add_items(list(map(in_cell, cells)), origin)
            return is_pure(function.__globals__["__name__"], function.__name__)
        self.codes.add(id(code))
        self._offer(_attribute(function, "__code__"), (id(code), ""))
        for name, cell in zip(code.co_freevars, cells, strict=True):
            place = _Place(name, partial(in_cell, cell), partial(put, cell, "cell_contents"))
            self._offer(place, (id(code), name))
        last = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(last, reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        for name in defaults:
            self._offer(_Place(name, partial(defaults.get, name)), (id(code), name))
        self._open_space(vars(function))
        return True

    def _open_module(self, module: ModuleType) -> bool:
        self.fingerprint.append(module)
        if is_users(vars(module)):
            self._open_space(vars(module))
            return True
        for name in dir(module):  # and not vars, as some load their parts on first use
            self._offer(_Place(name, partial(getattr, module, name, None)), (ModuleType, name))
        return is_pure(module.__name__)

    def _open_class(self, kind: type, origin: Origin) -> bool:
        self.fingerprint.append(kind)
        space, is_theirs = vars(kind), is_users_class(kind)
        if not (is_theirs or is_pure(kind.__module__, kind.__name__)):
            return False
        if is_theirs:
            self._classes[id(space)] = kind
            self._open_space(space)
        if is_in_python(kind):
            self._add_items(list(kind.__bases__), origin)
            for name, part in list(space.items()):
                is_users_code = type(part) is FunctionType and is_users(part.__globals__)
                is_special = name[:2] == "__" and callable(part)  # Python calls it with no name
                is_wrapped = is_theirs and is_special and type(part) is not FunctionType
                if (
                    name == "__call__"
                    or is_wrapped
                    or (is_users_code and (is_special or not is_theirs))
                ):
                    self._take(_entry(space, name, kind), origin.place)
                elif not is_theirs and name[0] != "_" and not hasattr(part, "__get__"):
                    self._offer(_entry(space, name, kind), name)
        return True

    def _open_instance(self, thing: Any, origin: Origin) -> None:
        kind: Any = type(thing)
        space = object.__getattribute__(thing, "__dict__") if kind.__dictoffset__ else {}
        self._open_space(space)
        # A library's methods are not watched, so whatever they name is followed at once.
        slots, named = contents.layout_of(kind)
        for name in slots:
            self._offer(_attribute(thing, name), name, ANY, "parameters")
        for name in space:
            if name in named:
                self._take(_entry(space, name), origin.place)

    def _open_space(self, space: Mapping[str, Any]) -> None:
        self._spaces.append(space)
        self._sizes.append(len(space))
        for name, thing in space.items():
            if str(name).startswith("_abc_") or str(name)[:2] == "__" == str(name)[-2:]:
                continue  # such as __annotations__, which say nothing about what the code does
            is_searched = isinstance(thing, (Value, *CONTAINERS)) or is_array(thing)
            is_searched = is_searched or hasattr(type(thing), "parameters")
            place = _entry(space, name, self._classes.get(id(space)))
            self._offer(place, name, ANY, *["parameters"] * is_searched)


def _entry(space: Mapping[str, Any], name: str, kind: type | None = None) -> _Place:
    return _Place(name, partial(space.get, name, ABSENT), partial(put, kind or space, name))


def _attribute(owner: Any, name: str) -> _Place:
    return _Place(name, partial(getattr, owner, name, ABSENT), partial(put, owner, name))
