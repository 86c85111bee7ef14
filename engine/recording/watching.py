"""Runs a program as usual, and finds out whether it is pure: it reads plain data and changes none.

A recording stands for every call only if no call leaves a mark, and none depends on anything that
changes unseen. Which lines run cannot depend on the data either, but that is for the traps to show.
"""

import contextlib
import sys
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any, TypeVar

from ..backward import backward
from ..graph.view import numbers_of, set_gradients, set_numbers
from ..plumbing.long_work import collector_paused
from ..plumbing.users_code import is_users
from .bytecode import Line, lines_of
from .purity import is_pure
from .refusal import (
    NotPureError,
    RecordingError,
    failure,
    place_of_call,
    place_of_definition,
)
from .snapshot import Snapshot
from .traps import traps_set
from .type_questions import Answers

T = TypeVar("T")
_PAST_THE_TRAPS = [f.__code__ for f in (backward, numbers_of, set_gradients, set_numbers)]


class _Stop(BaseException):
    """Ends a rehearsal before the line that would leave a mark."""


class Watch:
    """`sources` are the user's callables. `refusal` says why they are not pure, once known."""

    def __init__(self, sources: Sequence[Any], owner: Any = None) -> None:
        self.sources = sources
        self.refusal: RecordingError | None = None
        self._is_real = True
        self._unseen: dict[tuple[int, int], dict[int, Line]] = {}  # by code and globals
        self._made_here: set[int] = set()  # the code of inner functions and comprehensions
        self._ignored: dict[int, CodeType] = {}  # a library's functions that are pure
        self._owners_modules = {base.__module__ for base in type(owner).__mro__}
        self._errand: FrameType | None = None
        self._top: FrameType | None = None
        try:
            self.snapshot = Snapshot(sources, place_of_definition(*sources), owner)
        except Exception as error:
            self._refuse(error)

    def run(self, call: Callable[[], T]) -> T:
        """A call that the eager engine would have made. Watching does not alter it."""
        return call() if self.refusal else self._traced(call, is_real=True)

    def rehearse(self, call: Callable[[], T]) -> T:
        """An extra call, which may not look at a Value's number. It leaves no mark, or raises."""
        if not self.refusal:
            with contextlib.suppress(_Stop), traps_set():
                result = self._traced(call, is_real=False)
        if self.refusal:
            raise self.refusal
        return result

    def rehearse_as(self, eager_call: Callable[[], Any] | None, call: Callable[[], T]) -> T:
        """Rehearse `call`, whose questions about types get the answers that `eager_call` gets."""
        if self.refusal or not (eager_call and self.snapshot.questions):
            return self.rehearse(call)
        answers = Answers(self.snapshot.questions.values())
        self.rehearse(lambda: answers.note(eager_call))
        return self.rehearse(lambda: answers.repeat(call))

    def rehearse_formulas(self, call: Callable[[], Any]) -> None:
        """They are compiled by running them on stand-ins, so they may not ask for a type at all."""
        self.rehearse(call)
        self.rehearse_as(lambda: None, call)

    def _traced(self, call: Callable[[], T], is_real: bool) -> T:
        self._is_real, self._top, self._errand = is_real, sys._getframe(), None
        debugger = sys.gettrace()
        try:
            with collector_paused():  # which also keeps other people's finalisers out of sight
                sys.settrace(self._on_call)
                return call()
        finally:
            if sys.gettrace() in (None, self._on_call):  # or else a breakpoint has taken over
                sys.settrace(debugger)
            self._top = None
            if change := self.snapshot.first_change(undo=not is_real):
                place = change.place or place_of_definition(*self.sources)
                self._refuse(NotPureError(f"the code changes `{change.name}`", place))

    def _on_call(self, frame: FrameType, *_: Any) -> Any:
        code = frame.f_code
        if id(code) in self._ignored or self._errand:
            return None
        space = frame.f_globals
        unseen = self._unseen.get((id(code), id(space)))
        if unseen is not None:
            return self._on_line if unseen else None
        if not is_users(space):
            return self._in_library(frame)
        self._unseen[id(code), id(space)] = lines = dict(lines_of(code))
        self._made_here.update(id(c) for c in code.co_consts if isinstance(c, CodeType))
        if any(line.catches for line in lines.values()):
            first = min(number for number, line in lines.items() if line.catches)
            self._stop("the code may catch an exception, in `try` or `with`", frame, first)
        elif code.co_freevars and id(code) not in self._made_here | self.snapshot.codes:
            self._stop("the code calls a closure whose variables cannot be seen", frame)
        return self._on_line

    def _in_library(self, frame: FrameType) -> Any:
        name, code = frame.f_globals["__name__"], frame.f_code
        is_harmless = is_pure(name) or name in self._owners_modules
        if is_harmless and name != "abc" and code not in _PAST_THE_TRAPS:
            self._ignored[id(code)] = code
        elif not name.startswith("chalkgrad."):
            self._errand = frame  # a library's own business, such as an import or a warning
            return self._on_errand
        else:
            caller = frame.f_back
            while caller and caller is not self._top and not is_users(caller.f_globals):
                caller = caller.f_back
            if caller and caller is not self._top:
                self._stop(f"the code calls {name}.{code.co_name}, which is not pure", caller)
        return None

    def _on_errand(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "return":
            self._errand = None
        return self._on_errand

    def _on_line(self, frame: FrameType, event: str, _: Any) -> Any:
        unseen = self._unseen[id(frame.f_code), id(frame.f_globals)]
        if event == "line" and (line := unseen.pop(frame.f_lineno, None)):
            try:
                self._look_at(line, frame)
            except Exception as error:  # which must not reach the user's code
                self._stop(error, frame)
        frame.f_trace_lines = bool(unseen)
        return self._on_line

    def _look_at(self, line: Line, frame: FrameType) -> None:
        """The line is about to run for the first time."""
        place = place_of_call(frame)
        self.snapshot.add(line, frame.f_code, frame.f_globals, place)
        if {"data", "grad"}.intersection(line.stores):
            raise NotPureError("the code sets a Value's .data or .grad", place)
        if "_backward" in line.stores:
            raise RecordingError("a node has a _backward closure", place, "for native speed use Op")
        if line.matches:
            raise NotPureError("the code matches a class", place, "for native speed use isinstance")

    def _stop(self, cause: str | Exception, frame: FrameType, line: int = 0) -> None:
        place = place_of_call(frame, line)
        self._refuse(NotPureError(cause, place) if isinstance(cause, str) else cause)
        sys.settrace(None)
        if not self._is_real:
            raise _Stop

    def _refuse(self, error: Exception) -> None:
        if not self.refusal:
            refusal = failure("watching", error, *self.sources)
            self.refusal = refusal if refusal is error else NotPureError(str(refusal))


def rehearse(call: Callable[[], T], *sources: Any) -> T:
    """Make this call of the user's `sources` with no side effect, or raise RecordingError."""
    return Watch(sources).rehearse(call)


def dry_run(call: Callable[[], T], *sources: Any) -> T:
    """The same, for a call that may look at numbers and branch on them."""
    watch = Watch(sources)
    if not watch.refusal:
        with contextlib.suppress(_Stop):
            result = watch._traced(call, is_real=False)
    if watch.refusal:
        raise watch.refusal
    return result
