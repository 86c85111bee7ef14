"""A copy of all that some code can reach, to tell later whether any of it has changed.

walk.py fills it. The numbers in Values are left out, as machine code reads those afresh.
"""

import ctypes
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from types import CellType
from typing import Any, NamedTuple

from ..value import Value
from .contents import ABSENT, are_same, put, put_back, saved, state_of, views_of

_LONG = 64  # items
_chain = chain.from_iterable


class Origin(NamedTuple):
    """The name through which something was reached, and the line that named it."""

    name: str
    place: str


class Change(NamedTuple):
    origin: Origin
    owner: object
    undo: Callable[[], object]


class Slots:
    """Entries of dicts, attributes and closures' variables: each holds one thing."""

    def __init__(self) -> None:
        self.places: list[tuple[object, Origin]] = []
        self.reads: list[Callable[[], object]] = []  # in C, as jit makes them all on every call
        self.held: list[object] = []

    def add(self, owner: Any, origin: Origin) -> object:
        if type(owner) is dict or isinstance(owner, type):
            read = partial((owner if type(owner) is dict else vars(owner)).get, origin.name, ABSENT)
        elif type(owner) is CellType:
            is_empty = owner == CellType()
            read = (
                partial(_in_cell, owner) if is_empty else partial(getattr, owner, "cell_contents")
            )
        else:
            read = partial(getattr, owner, origin.name, ABSENT)
        self.places.append((owner, origin))
        self.reads.append(read)
        self.held.append(read())
        return self.held[-1]

    def changes(self) -> Iterator[Change]:
        for (owner, origin), read, held in zip(self.places, self.reads, self.held, strict=True):
            if read() is not held:
                yield Change(origin, owner, partial(put, owner, origin.name, held))


class Collections:
    """The items of containers, and the names that objects and classes have, in one long list."""

    def __init__(self) -> None:
        self.owners: list[tuple[object, Origin | None]] = []  # with None, the view is its names
        self.views: list[Collection[Any]] = []
        self.sizes: list[int] = []
        self.items: list[Any] = []

    def add(self, owner: object, origin: Origin | None, view: Collection[Any]) -> None:
        self.owners.append((owner, origin))
        self.views.append(view)
        self.sizes.append(len(view))
        self.items += view

    def changes(self) -> Iterator[Change]:
        items, held = iter(self.items), dict[int, list[Any]]()
        for (owner, origin), view, size in zip(self.owners, self.views, self.sizes, strict=True):
            was = list(islice(items, size))
            if origin is None:
                yield from _new_names(owner, view, was)
                continue
            whole = held.setdefault(id(owner), [])  # a dict's keys, and then its values
            whole += was
            if len(view) != size or not all(map(operator.is_, view, was)):
                yield Change(origin, owner, partial(put_back, owner, whole))


class Snapshot:
    def __init__(self, sources: Sequence[object]) -> None:
        self.sources = sources
        self.values: list[Value] = []
        # All that was seen, without holding any container or instance: equal copies match.
        self.fingerprint: list[object] = []
        self.slots, self.collections = Slots(), Collections()
        self._states: list[tuple[object, Origin, list[object], object]] = []
        self._long_lists: list[tuple[list[object], Origin, tuple[object, ...], bytes]] = []
        self._bare: list[dict[str, object]] = []  # of Values and functions with no attributes yet
        self._libraries: list[tuple[Collection[object], list[object]]] = []

    def add_container(self, container: object, origin: Origin) -> None:
        if type(container) is list and len(container) >= _LONG:
            items = tuple(container)
            self._long_lists.append((container, origin, items, _addresses(items)))
            return
        for view in views_of(container):
            self.collections.add(container, origin, view)

    def add_state(self, thing: object, origin: Origin) -> list[object]:
        self._states.append((thing, origin, state := state_of(thing), saved(thing)))
        return state

    def add_bare(self, spaces: Iterable[dict[str, object]]) -> None:
        self._bare += spaces

    def add_library_class(self, kind: type) -> None:
        """Its many methods are compared at once. Swapping them is no side effect: we do it too."""
        self._libraries.append((vars(kind).values(), [*vars(kind).values()]))

    def is_unchanged(self) -> bool:
        """Quick and strict. If it says no, the fingerprint of a new snapshot has the last word."""
        for methods, copy in self._libraries:
            if [*methods] != copy:
                return False
        for long_list, _, _, addresses in self._long_lists:
            if _addresses(tuple(long_list)) != addresses:
                return False
        slots, many = self.slots, self.collections
        try:
            is_same = all(map(operator.is_, map(operator.call, slots.reads), slots.held))
        except ValueError:  # a closure's variable was deleted
            return False
        if is_same and many.views:
            is_same = [*map(len, many.views)] == many.sizes and all(
                map(operator.is_, _chain(many.views), many.items)
            )
        return is_same and not any(self._bare) and not (self._states and any(self._new_states()))

    def changes(self) -> list[Change]:
        found = [*self.slots.changes(), *self.collections.changes(), *self._new_states()]
        for long_list, origin, items, addresses in self._long_lists:
            if _addresses(tuple(long_list)) != addresses:
                found.append(Change(origin, long_list, partial(put_back, long_list, items)))
        for space in filter(None, self._bare):
            found += _new_names(space, space)
        return found

    def _new_states(self) -> Iterator[Change]:
        for thing, origin, state, pickled in self._states:
            if not are_same(state_of(thing), state):
                yield Change(origin, thing, partial(put_back, thing, state, pickled))


def _addresses(items: tuple[object, ...]) -> bytes:
    """The ids of the items, read in one go: far quicker to compare than with `is` on each."""
    block = ctypes.c_char * (len(items) * tuple.__itemsize__)
    return block.from_address(id(items) + tuple.__basicsize__).raw


def _new_names(owner: object, now: Iterable[str], was: Collection[str] = ()) -> Iterator[Change]:
    """Python adds some of its own, such as __annotations__, and those do not count."""
    for name in now:
        if name not in was and not name.endswith("__"):
            yield Change(Origin(name, ""), owner, partial(put, owner, name, ABSENT))


def _in_cell(cell: CellType) -> object:
    return ABSENT if cell == CellType() else cell.cell_contents
