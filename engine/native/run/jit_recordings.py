"""What `jit` and `fuse` share: when to record a function, and when a recording still holds."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

from chalkgrad.engine.plumbing.long_work import at_work
from chalkgrad.engine.plumbing.progress import tell
from chalkgrad.engine.recording.contents import are_same
from chalkgrad.engine.recording.refusal import NotPureError, RecordingError
from chalkgrad.engine.recording.reuse import Recording
from chalkgrad.engine.recording.snapshot import Snapshot
from chalkgrad.engine.recording.watching import Watch
from chalkgrad.engine.value import Value

from ..availability import HOW_TO_INSTALL, is_installed

_MOST_KEPT = 4  # for one shape, as when two models share a loss function
_ON_TRUST = 5  # recordings in quick succession. After that only 1 in 8, 16, 32, ... calls tries
CALLS_TO_REPAY = 20  # a recording


class Decorator:
    """A function, with recordings for each shape of arguments."""

    def __init__(self, f: Callable[..., Any]) -> None:
        if not callable(f):
            name = type(self).__name__
            raise TypeError(f"{name} takes a function, such as lambda a, b: a * b, not {f!r}")
        functools.update_wrapper(self, f, updated=())  # type: ignore[arg-type]
        self.__name__: str = getattr(f, "__name__", type(f).__name__)
        self._f = f
        self._sources: list[object] = [f]
        self._by_shape: dict[Hashable, Recordings] = {}
        self._has_told = False

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """On a method, each instance gets recordings of its own."""
        if instance is None:
            return self
        space = getattr(instance, "__dict__", self.__dict__)
        methods = space.get("__jit__")
        if type(methods) is not _Methods or methods.instance is not instance:  # as in a copy
            methods = space["__jit__"] = _Methods(instance)
        if self not in methods.bound:
            methods.bound[self] = type(self)(self._f.__get__(instance, owner))
        return methods.bound[self]  # type: ignore[no-any-return]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._f,)  # machine code does not travel, so a copy records again

    def _start(self, shape: Hashable) -> "Recordings | None":
        """For a shape that has not been seen. None if its calls are to run eagerly."""
        if is_installed():
            return self._by_shape.setdefault(shape, Recordings(self._give_way))
        self._give_way(f"llvmlite is missing; for native speed, {HOW_TO_INSTALL}")
        return None

    def _give_way(self, reason: object) -> None:
        """Say why a call runs eagerly, the first time that one does."""
        if not self._has_told:
            self._has_told = True
            tell(f"{type(self).__name__} is running on the slower eager engine, because {reason}")


class _Methods:
    """An instance's methods. They are not kept under their own names, which overrides need."""

    def __init__(self, instance: object) -> None:
        self.instance, self.bound = instance, dict[object, Any]()

    def __reduce__(self) -> tuple[object, ...]:
        return tuple, ()


class Recordings:
    """Those for one shape of arguments, the latest first."""

    def __init__(self, give_way: Callable[[object], None]) -> None:
        self._give_way = give_way
        self._kept: list[tuple[Snapshot, Recording]] = []
        self._hits = self._misses = 0

    def find(self, sources: Sequence[object], kinds: object = None) -> Recording | None:
        """One that the code would make again now. `kinds` are the types of its numbers."""
        for snapshot, recording in self._kept:
            is_alike = snapshot.sources is sources or are_same(snapshot.sources, sources)
            if is_alike and recording.kinds in (None, kinds) and snapshot.is_unchanged():
                self._hits += 1
                return recording
        if self._hits >= CALLS_TO_REPAY:
            self._hits = self._misses = 0
        for _, recording in self._kept[:1] if self._is_due() else ():
            fresh = recording.kinds in (None, kinds) and recording.holds_for(sources)
            if fresh:  # what changed was put back, or replaced by its equal
                self._kept = [(fresh, recording), *self._kept[1:]]
                return recording
        return None

    def call_and_record(
        self,
        sources: Sequence[object],
        call: Callable[[], Value],
        record: Callable[[Watch, Value, Callable[[str], None]], Recording],
        is_strict: bool = False,
    ) -> tuple[Value, Recording | None]:
        """Make the call, and record it if that is due. `record` can name its stages on the clock.

        With `is_strict`, pure code that no one graph can stand for is an error at the first call.
        """
        is_due, is_first = self._is_due(), not self._misses
        self._misses += 1
        if not is_due:
            self._give_way(self._what_changes())
            return call(), None
        watch = Watch(sources)
        with at_work("recording") as now:
            result = watch.run(call)
            try:
                recording = record(watch, result, now)
                self._kept = [(watch.snapshot, recording), *self._kept[: _MOST_KEPT - 1]]
                return result, recording
            except RecordingError as error:
                refusal = error
        if is_strict and not isinstance(refusal, NotPureError) and (is_first or self._kept):
            self._misses = 0
            raise refusal
        self._give_way(refusal)
        return result, None

    def _is_due(self) -> bool:
        """State may settle, as when a table is built on first use, so look again now and then."""
        return self._misses < _ON_TRUST or self._misses.bit_count() == 1

    def _what_changes(self) -> RecordingError:
        changes = [change.origin for snapshot, _ in self._kept[:1] for change in snapshot.changes()]
        name, place = changes[0] if changes else ("", "")
        cause = f"`{name}`" if name else "an argument that is no number, list, dict or array"
        advice = "for native speed pass numbers that change as arguments, or keep them in Values"
        return RecordingError(f"{cause} changes too often to record each time", place, advice)
