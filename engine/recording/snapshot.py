"""A copy of all that some code can reach, to tell later whether any of it has changed.

walk.py fills it, and `jit` and `fuse` look on every call. The numbers in Values are left out, as
machine code reads those afresh.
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


class _Items:
    """Those of many dicts and short lists, end to end, so that one loop in C compares them all."""

    def __init__(self) -> None:
        self.views: list[Collection[object]] = []
        self._sizes: list[int] = []
        self._items: list[object] = []
        self._changes: list[Change] = []

    def add(self, view: Collection[object], change: Change) -> None:
        self.views.append(view)
        self._sizes.append(len(view))
        self._items += view
        self._changes.append(change)

    def are_unchanged(self) -> bool:
        return [*map(len, self.views)] == self._sizes and all(
            map(operator.is_, chain.from_iterable(self.views), self._items)
        )

    def changes(self) -> Iterator[Change]:
        items = iter(self._items)
        for view, size, change in zip(self.views, self._sizes, self._changes, strict=True):
            if not are_same([*view], list(islice(items, size))):
                yield change


class Snapshot:
    def __init__(self, sources: Sequence[object]) -> None:
        self.sources = sources
        self.values: list[Value] = []
        # All that was seen, without holding any container or instance: equal copies match.
        self.fingerprint: list[object] = []
        self.empty_spaces: list[dict[str, object]] = []  # as nearly every Value's `__dict__` is
        self._entries: list[tuple[Callable[[], object], object, object, Origin]] = []
        self._listings: list[tuple[Iterable[Any], list[Any], object]] = []
        self._items = _Items()
        self._states: list[tuple[Sequence[object], Change]] = []

    def add_entry(self, owner: Any, origin: Origin) -> object:
        """A dict's entry, an attribute or a closure's variable. Gives what it holds."""
        if type(owner) is dict or isinstance(owner, type):
            read = partial((owner if type(owner) is dict else vars(owner)).get, origin.name, ABSENT)
        else:
            name = "cell_contents" if type(owner) is CellType else origin.name
            read = partial(getattr, owner, name, ABSENT)
        held = read()  # an empty cell raises, and the code counts as not pure
        self._entries.append((read, held, owner, origin))
        return held

    def add_listing(self, view: Iterable[object], owner: object = None) -> None:
        """The names that `owner` has. With no owner, a change is never the call's own doing."""
        self._listings.append((view, [*view], owner))

    def add_contents(self, thing: object, origin: Origin) -> None:
        change = Change(origin, thing, restorer(thing))
        if type(thing) is dict:
            self._items.add(thing.keys(), change)
            self._items.add(thing.values(), change)
        elif type(thing) is list and len(thing) < _LONG:
            self._items.add(thing, change)
        else:
            self._states.append((state_of(thing), change))

    def is_unchanged(self) -> bool:
        """Quick and strict. If it says no, the fingerprint of a new snapshot has the last word."""
        for read, held, _, _ in self._entries:
            if read() is not held:
                return False
        for view, listed, _ in self._listings:
            if [*view] != listed:
                return False
        for state, change in self._states:
            if not are_same(state_of(change.owner), state):
                return False
        return not any(self.empty_spaces) and (not self._items.views or self._items.are_unchanged())

    def changes(self) -> list[Change]:
        found = [
            Change(origin, owner, partial(put, owner, origin.name, held))
            for read, held, owner, origin in self._entries
            if read() is not held
        ]
        found += self._items.changes()
        found += [c for state, c in self._states if not are_same(state_of(c.owner), state)]
        for names, listed, owner in self._listings:
            found += _new_names(owner, names, listed) if owner is not None else ()
        for space in filter(None, self.empty_spaces):
            found += _new_names(space, space)
        return found


def _new_names(owner: object, now: Iterable[str], was: Collection[str] = ()) -> Iterator[Change]:
    """Python adds some of its own, such as __annotations__, and those do not count."""
    for name in now:
        if name not in was and not name.endswith("__"):
            yield Change(Origin(name, ""), owner, partial(put, owner, name, ABSENT))
