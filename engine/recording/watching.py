"""Runs a program, and finds out whether it is pure: it changes nothing that it can reach.

A recording stands for every call only if no call has a side effect, and none depends on anything
that changes unseen. Nor may the way through the code depend on the data, which the traps show.
"""

import contextvars
import operator
import random
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, TextIO, TypeVar

from ..graph.view import held_gradients, numbers_of
from ..plumbing.hooks import watched
from ..plumbing.long_work import collector_paused
from ..plumbing.swapping import Swap
from .bytecode import Use
from .datum import Notes
from .purity import draws, is_generator
from .refusal import NotPureError, RecordingError, failure, place_of_definition
from .snapshot import Change, Origin
from .traps import with_traps
from .walk import Walk

T = TypeVar("T")
TYPE_QUESTIONS = {"isinstance", "type", "hasattr", "getattr", "__class__"}


class _Output:
    """Stands in front of standard output, for code that has a `print` which may never run."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        hear = _LISTENING.states.get(threading.get_ident())
        return self._stream.write(text) if hear is None or hear() else len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_LISTENING = Swap[Callable[[], bool]]({(sys, "stdout"): _Output})


class _Numbers(NamedTuple):
    """What a call must not change, though it may differ from one call to the next."""

    generator: tuple[Any, ...]  # a new Layer draws from `random`, with no name in the user's code
    data: list[float]
    grad: list[float]


class Watch:
    """`sources` are the user's callables. `refusal` says why they are not pure, once known."""

    def __init__(self, sources: Sequence[object], owner: object = None) -> None:
        self.sources = sources
        self.refusal: RecordingError | None = None
        try:
            with collector_paused():
                self.walk = Walk(sources, owner)
            self.snapshot, self.names = self.walk.snapshot, self.walk.mentions()
        except NotPureError as refusal:
            self.refusal = refusal
        except Exception as error:  # from an object that objects to being looked at
            self.refusal = NotPureError(str(failure("watching", error, *sources)))

    def run(self, call: Callable[[], T]) -> T:
        """A call that the eager engine would have made. Watching does not alter it."""
        return call() if self.refusal else self._compared(call, is_real=True)

    def dry_run(self, call: Callable[[], T], notes: Notes | None = None) -> T:
        """An extra call, which has no side effect or else raises. `notes` sets the traps."""
        try:
            if not self.refusal:
                result = self._compared(partial(with_traps, call, notes) if notes else call, False)
        finally:
            if self.refusal:
                raise self.refusal
        return result

    def run_ahead(self, call: Callable[[], T]) -> T:
        """A dry run that stands for later calls, and so may not read the number in a Value."""
        return self.dry_run(call, Notes() if self.refusal or self.snapshot.values else None)

    def _compared(self, call: Callable[[], T], is_real: bool) -> T:
        def hear() -> bool:
            self.refusal = NotPureError("the code prints", self.names["print"])
            return is_real

        def watched_call() -> T:
            watched.set(True)
            return _LISTENING.around(call, hear) if "print" in self.names else call()

        before = self._numbers()
        try:
            try:
                with collector_paused():
                    return contextvars.copy_context().run(watched_call)
            finally:
                self._look_for_changes(before, undo=not is_real)
        except KeyboardInterrupt:  # which may have come in the middle of undoing
            self._look_for_changes(before, undo=not is_real)
            raise

    def _numbers(self) -> _Numbers:
        values = self.snapshot.values
        return _Numbers(random.getstate(), numbers_of(values), held_gradients(values))

    def _look_for_changes(self, before: _Numbers, undo: bool) -> None:
        changes = [] if self.snapshot.is_unchanged() else self.snapshot.changes()
        now = self._numbers()
        if now.generator != before.generator:
            put_back = partial(random.setstate, before.generator)
            changes.append(Change(Origin("random", ""), random, put_back))
        for name in ("data", "grad"):
            new, old = getattr(now, name), getattr(before, name)
            pairs = zip(self.snapshot.values, old, strict=True)
            for value, number in compress(pairs, map(operator.is_not, new, old)):
                changes.append(
                    Change(Origin(name, ""), value, partial(setattr, value, name, number))
                )
        for change in changes if undo else ():
            change.undo()
        if changes:
            (name, place), owner, _ = changes[0]
            place = self.walk.mentions(Use.STORE).get(name) or self.names.get(name, place)
            place = place or place_of_definition(*self.sources)
            self.refusal = NotPureError(f"the code changes `{name}`", place)
            if owner is random or is_generator(type(owner)):
                self.refusal = draws(name, place)


def dry_run(call: Callable[[], T], *sources: object) -> T:
    """Make this call of the user's `sources` with no side effect, or raise RecordingError."""
    return Watch(sources).dry_run(call)


def check_formulas(call: Callable[[], object], *formulas: object) -> None:
    """They are compiled by running them on vectors, so they may not ask for a type at all."""
    watch = Watch(formulas)
    watch.run_ahead(call)
    for name in sorted(TYPE_QUESTIONS & watch.names.keys()):
        raise RecordingError(f"a formula asks for a number's type with `{name}`", watch.names[name])
