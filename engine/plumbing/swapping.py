"""The one place that swaps methods at run time, as `trace()` and recording do with Value's.

A swap is in force only while some thread needs it, so the rest of a program pays nothing.
"""

import threading
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

State = TypeVar("State")
T = TypeVar("T")
Attribute = tuple[Any, str]  # a class or a module, and a name in it

_INHERITED = object()
_lock = threading.RLock()
_in_force: dict["Swap[Any]", None] = {}
_originals: dict[Attribute, object] = {}


class Swap(Generic[State]):
    """`wrappers` has a function for each attribute, which makes the new one from the old.

    All threads see the new ones, which can look in `states` to tell whether theirs asked for them.
    Two swaps may wrap the same attribute, and may end in either order.
    """

    def __init__(self, wrappers: Mapping[Attribute, Callable[[Any], object]]) -> None:
        self.wrappers = wrappers
        self.states: dict[int, State] = {}  # by thread

    def begin(self, state: State) -> None:
        self.states[threading.get_ident()] = state
        self._update()

    def end(self) -> None:
        """It is safe to call twice, or after a `begin` that was cut short."""
        self.states.pop(threading.get_ident(), None)
        self._update()

    def around(self, call: Callable[[], T], state: State) -> T:
        """Unlike a `with`, this leaves no moment at which Ctrl-C could skip the end."""
        try:
            try:
                self.begin(state)
                return call()
            finally:
                self.end()
        finally:
            self.end()  # in case Ctrl-C came during the first

    def _update(self) -> None:
        try:
            _lock.acquire()  # inside the `try`, as Ctrl-C can come just after it
            if self.states:
                _in_force[self] = None
            else:
                _in_force.pop(self, None)
            _rewrap()
        finally:
            try:  # noqa: SIM105
                _lock.release()
            except RuntimeError:  # Ctrl-C came before it
                pass


def _rewrap() -> None:
    """Start from the originals each time, so that it does not matter what was left half done."""
    wanted: dict[Attribute, object] = {}
    for swap in _in_force:
        for (owner, name), wrap in swap.wrappers.items():
            old = _originals.setdefault((owner, name), vars(owner).get(name, _INHERITED))
            if old is _INHERITED:
                old = next(vars(base)[name] for base in owner.__mro__[1:] if name in vars(base))
            wanted[owner, name] = wrap(wanted.get((owner, name), old))
    for (owner, name), original in list(_originals.items()):
        if (new := wanted.get((owner, name), original)) is not _INHERITED:
            setattr(owner, name, new)
        elif name in vars(owner):
            delattr(owner, name)
        if (owner, name) not in wanted:
            del _originals[owner, name]
