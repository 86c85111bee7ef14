"""A copy of all that some code can reach, to tell later whether any of it has changed.

walk.py fills it. `jit` looks on every call, so each part is laid out to be compared in one loop
that runs in C. The numbers in Values are left out, as machine code reads those afresh.
"""

import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from types import CellType
from typing import Any, NamedTuple

from ..value import Value
from .contents import ABSENT, are_same, put, restorer, state_of

_LONG = 64  # items, in a list that is better compared alone


class Origin(NamedTuple):
    """The name through which something was reached, and the line that named it."""

    name: str
    place: str


class Change(NamedTuple):
    origin: Origin
    owner: object
    undo: Callable[[], object]


class _Slots:
    """Entries of dicts, attributes and closures' variables: each holds one thing."""

    def __init__(self) -> None:
        self.places: list[tuple[object, Origin]] = []
        self.reads: list[Callable[[], object]] = []
        self.held: list[object] = []

    def add(self, owner: Any, origin: Origin) -> object:
        if type(owner) is dict or isinstance(owner, type):
            read = partial((owner if type(owner) is dict else vars(owner)).get, origin.name, ABSENT)
        else:
            name = "cell_contents" if type(owner) is CellType else origin.name
            read = partial(getattr, owner, name, ABSENT)
        self.held.append(read())  # an empty cell raises, and the code counts as not pure
        self.reads.append(read)
        self.places.append((owner, origin))
        return self.held[-1]

    def changes(self) -> Iterator[Change]:
        for (owner, origin), read, held in zip(self.places, self.reads, self.held, strict=True):
            if read() is not held:
                yield Change(origin, owner, partial(put, owner, origin.name, held))


class _Views:
    """The items of short lists, and the names that objects and classes have, end to end."""

    def __init__(self) -> None:
        self.owners: list[tuple[object, Change | None]] = []  # with None, the view is its names
        self.views: list[Collection[Any]] = []
        self.sizes: list[int] = []
        self.items: list[Any] = []

    def add(self, owner: object, view: Collection[Any], change: Change | None = None) -> None:
        self.owners.append((owner, change))
        self.views.append(view)
        self.sizes.append(len(view))
        self.items += view

    def are_unchanged(self) -> bool:
        return [*map(len, self.views)] == self.sizes and all(
            map(operator.is_, chain.from_iterable(self.views), self.items)
        )

    def changes(self) -> Iterator[Change]:
        items = iter(self.items)
        for (owner, change), view, size in zip(self.owners, self.views, self.sizes, strict=True):
            was = list(islice(items, size))
            if change is None:
                yield from _new_names(owner, view, was)
            elif len(view) != size or not all(map(operator.is_, view, was)):
                yield change


class Snapshot:
    def __init__(self, sources: Sequence[object]) -> None:
        self.sources = sources
        self.values: list[Value] = []
        # All that was seen, without holding any container or instance: equal copies match.
        self.fingerprint: list[object] = []
        self.slots, self.views = _Slots(), _Views()
        self.empty_spaces: list[dict[str, object]] = []  # as nearly every Value's `__dict__` is
        self._states: list[tuple[Sequence[object], Change]] = []
        self._libraries: list[tuple[Collection[object], list[object]]] = []

    def add_contents(self, thing: object, origin: Origin) -> None:
        change = Change(origin, thing, restorer(thing))
        if type(thing) is dict:
            self.views.add(thing, thing.keys(), change)
            self.views.add(thing, thing.values(), change)
        elif type(thing) is list and len(thing) < _LONG:
            self.views.add(thing, thing, change)
        else:
            self._states.append((state_of(thing), change))

    def add_library_class(self, kind: type) -> None:
        """Swapping its methods is no side effect of the user's: another thread may be recording."""
        self._libraries.append((vars(kind).values(), [*vars(kind).values()]))

    def is_unchanged(self) -> bool:
        """Quick and strict. If it says no, the fingerprint of a new snapshot has the last word."""
        for methods, copy in self._libraries:
            if [*methods] != copy:
                return False
        for state, change in self._states:
            if not are_same(state_of(change.owner), state):
                return False
        return (
            all(map(operator.is_, map(operator.call, self.slots.reads), self.slots.held))
            and (not self.views.views or self.views.are_unchanged())
            and not any(self.empty_spaces)
        )

    def changes(self) -> list[Change]:
        found = [*self.slots.changes(), *self.views.changes()]
        found += [c for state, c in self._states if not are_same(state_of(c.owner), state)]
        for space in filter(None, self.empty_spaces):
            found += _new_names(space, space)
        return found


def _new_names(owner: object, now: Iterable[str], was: Collection[str] = ()) -> Iterator[Change]:
    """Python adds some of its own, such as __annotations__, and those do not count."""
    for name in now:
        if name not in was and not name.endswith("__"):
            yield Change(Origin(name, ""), owner, partial(put, owner, name, ABSENT))
