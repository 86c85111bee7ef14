"""`with trace():`, inside which each node remembers the user's calls and lines that made it.

While a trace is open, the two places where a Value is made are swapped for ones that also look at
the call stack. Afterwards they are swapped back, so the rest of a program pays nothing.
"""

import gc
import itertools
import operator
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from .. import value
from ..ops import errors
from ..plumbing.users_code import is_users
from ..value import Value
from .holders import PLAIN, as_typed, held_in, values_in
from .source_lines import Site, Source, site_at

# Where a node came from: its source, when that statement's run began, when the function's call
# began, and the origins of the calls around it, outermost first. Time is counted in nodes made.
# It is plain data, so it keeps no frame alive, and is pickled and copied with its node.
Origin = tuple[Source, int, int, tuple[Any, ...]]

_GENERATOR = 0x20 | 0x80 | 0x200  # the flags of code that can be suspended
_MOST_KEPT = 2_000
_DEEPEST = 20  # calls that a node remembers, so that deep recursion costs no more for each
_SEARCH = 4  # how many things to look through for names, for each node that was made
_COLLECT_LESS = 10  # a traced node is two objects, and collecting them was most of the cost
_thresholds: list[int] = []  # the garbage collector's, from before
_clock = itertools.count()
_tracers: dict[int, "_Tracer"] = {}  # by thread
_swapping = threading.Lock()


@contextmanager
def trace() -> Iterator[None]:
    """Each node that this thread makes inside remembers the calls and lines that made it.

    `draw` and `step_through` then fold by those lines and take names from their variables.

    >>> with trace():
    ...     y = Value(3) * 2 + 1
    >>> source_of(y).text
    'y = Value(3) * 2 + 1'
    """
    thread = threading.get_ident()
    if thread in _tracers:  # the outer trace sees to everything
        yield
        return
    tracer = _Tracer(sys._getframe())
    with _swapping:
        if not _tracers:
            _swap(_TRACED)
            _thresholds[:] = gc.get_threshold()
            gc.set_threshold(_thresholds[0] * _COLLECT_LESS)
        _tracers[thread] = tracer
    try:
        yield
    finally:
        with _swapping:
            del _tracers[thread]
            if not _tracers:
                _swap(_UNTRACED)
                gc.set_threshold(*_thresholds)
        tracer.finish()


def origins_of(node: Value) -> tuple[Origin, ...]:
    """One for each of the user's calls that was under way, outermost first."""
    origin = getattr(node, "_origin", None)
    return () if origin is None else (*origin[3], origin)


def source_of(node: Value) -> Source | None:
    """The line that made a node, if it was traced."""
    origin = getattr(node, "_origin", None)
    return None if origin is None else origin[0]


def traced_name(node: Value) -> str:
    """The variable that held a node during a trace, or ""."""
    return getattr(node, "_held_as", "")


class _Code(dict[int, Site]):
    """What is known of some code of the user's: its sites so far, by instruction."""

    def __init__(self, frame: FrameType) -> None:
        self.code = code = frame.f_code
        self.is_top = code.co_name == "<module>"
        self.is_anonymous = code.co_name.startswith("<") and not self.is_top
        self.can_pause = code.co_flags & _GENERATOR
        own = dict.fromkeys(code.co_varnames + code.co_cellvars)
        arguments = code.co_varnames[: code.co_argcount]
        self.variables = [(x, as_typed(x), x in arguments) for x in own if as_typed(x)]

    def learn(self, frame: FrameType) -> Site:
        site = self[frame.f_lasti] = site_at(self.code, frame.f_lasti, frame.f_globals)
        return site


_codes: dict[int, tuple[CodeType, _Code | None]] = {}  # by id, as code is slow to hash


class _Call:
    """One of the user's functions, while it runs."""

    __slots__ = ("began", "callers", "code", "counters", "first", "frame", "outer", "run_began")

    def __init__(
        self, frame: FrameType, code: _Code, site: Site, caller: Origin | None, outer: Any, now: int
    ) -> None:
        self.frame, self.code, self.outer = frame, code, outer
        self.callers = () if caller is None else (*caller[3], caller)[:_DEEPEST]
        self.began = self.run_began = now
        self.first = site  # the first site to be reached in the statement that is running
        self.counters: tuple[Any, ...] = site.counters and tuple(
            map(self.variables().get, site.counters)
        )

    def reach(self, site: Site, now: int) -> bool:
        """Whether a statement has begun since the last node. If so, the one before is finished."""
        first = self.first
        if (first.statement == site.statement) if first is not site else not site.counters:
            return False
        variables = self.frame.f_globals if self.code.is_top else self.frame.f_locals
        counters: Any = site.counters and tuple(map(variables.get, site.counters))
        if first is site and all(map(operator.is_, counters, self.counters)):
            return False
        for variable, name in first.targets:
            _name(variables.get(variable), name, now - self.run_began, self.run_began)
        self.first, self.counters, self.run_began = site, counters, now
        return True

    def finish(self, now: int) -> None:
        """A frame that is held on to keeps its variables, so they can be read after it returns."""
        variables = self.variables()
        for variable, name in self.first.targets:
            _name(variables.get(variable), name, now - self.run_began, self.run_began)
        for variable, name, is_argument in self.code.variables:
            thing = variables.get(variable)
            if issubclass(type(thing), Value):
                _name(thing, name, 0, now)
            elif not is_argument and type(thing) not in PLAIN:
                for node, path, _ in values_in(name, thing, _SEARCH * (now - self.began + 2)):
                    if (origin := getattr(node, "_origin", None)) and origin[1] >= self.began:
                        _name(node, path, 0, now)

    def variables(self) -> Any:
        return self.frame.f_globals if self.code.is_top else self.frame.f_locals


def _name(thing: Any, name: str, work: int, since: int) -> None:
    """Name the nodes that a variable holds, with a search that is no longer than the work was.

    Those made `since` are renamed, so that `y = f(x)` has the last word on what f returned.
    """
    if issubclass(type(thing), Value):
        origin = getattr(thing, "_origin", None)
        if origin and (origin[1] >= since or "_held_as" not in thing.__dict__):
            thing.__dict__["_held_as"] = name
    elif type(thing) not in PLAIN:
        for node, path, _ in values_in(name, thing, _SEARCH * (work + 2)):
            _name(node, path, work, since)


class _Tracer:
    def __init__(self, frame: Any) -> None:
        self.outside: set[FrameType] = set()  # the calls that were under way already
        while frame := frame.f_back:
            self.outside.add(frame)
        self.calls: dict[FrameType, _Call] = {}  # those since, outermost first
        self.latest: Any = None
        self.began = next(_clock)
        # Most nodes come from an instruction that has made one already in this run of its line.
        self.again: dict[tuple[FrameType, int], Origin] = {}

    def origin(self, frame: Any, now: int) -> Origin | None:
        """Of a node made now. The stack is read only as far as a call that is known already."""
        if (watcher := sys.gettrace()) and str(getattr(watcher, "__module__", "")).startswith(
            "chalkgrad."
        ):
            return None  # `fit` or `jit` is watching for side effects, and naming would be one
        fresh: list[tuple[FrameType, _Code, Site]] = []
        nearest: Any = None
        while frame is not None:
            code = (_codes.get(id(frame.f_code)) or _meet(frame))[1]
            if code is not None:
                if nearest is None and (known := self.again.get(nearest := (frame, frame.f_lasti))):
                    return known
                site = code.get(frame.f_lasti) or code.learn(frame)
                # A comprehension or a lambda is no call to a reader, where it stands in the line.
                if fresh and fresh[-1][1].is_anonymous and fresh[-1][2].statement == site.statement:
                    site = fresh.pop()[2]
                call = self.calls.get(frame)
                if call is not None and not (code.can_pause and self._has_moved(call)):
                    if call is not self.latest:
                        self._return_to(call, now)
                    if call.reach(site, now) or fresh or len(self.again) > _MOST_KEPT:
                        self.again.clear()
                    origin = site.source, call.run_began, call.began, call.callers
                    if fresh:
                        return self._enter(fresh, origin, now)
                    may_loop = site is call.first and site.counters and nearest[0] is frame
                    if not (may_loop or code.can_pause):
                        self.again[nearest] = origin
                    return origin
                fresh.append((frame, code, site))
                if frame in self.outside:
                    break
            frame = frame.f_back
        self._return_to(None, now)
        return self._enter(fresh, None, now)

    def _has_moved(self, call: _Call) -> bool:
        """Whether a generator has been resumed by another statement than the time before."""
        outer = call.outer
        if outer is None:
            return False
        site = outer.code.get(outer.frame.f_lasti) or outer.code.learn(outer.frame)
        return bool(site.statement != outer.first.statement)

    def _enter(
        self, fresh: list[tuple[FrameType, _Code, Site]], origin: Origin | None, now: int
    ) -> Origin | None:
        for frame, code, site in reversed(fresh):
            self.latest = self.calls[frame] = _Call(frame, code, site, origin, self.latest, now)
            origin = site.source, now, now, self.latest.callers
        return origin

    def _return_to(self, call: _Call | None, now: int) -> None:
        self.again.clear()
        while self.latest is not call:
            self.calls.pop(self.latest.frame).finish(now)
            self.latest = self.latest.outer

    def finish(self) -> None:
        """Weights are made before the trace, and the picture may be drawn when these have gone."""
        now, outermost = next(_clock), next(iter(self.calls.values()), None)
        self._return_to(None, now)
        if outermost is not None:
            variables, most = outermost.variables(), _SEARCH * (now - self.began + 25)
            names = outermost.code.code.co_names if outermost.code.is_top else list(variables)
            alone, among = held_in([(x, variables.get(x)) for x in names], most)
            for node, path in (alone | among).items():
                if not hasattr(node, "_held_as"):
                    _keep(node, "_held_as", path)


def _meet(frame: FrameType) -> tuple[CodeType, _Code | None]:
    if len(_codes) > _MOST_KEPT:
        _codes.clear()
    known = _codes[id(frame.f_code)] = (
        frame.f_code,
        _Code(frame) if is_users(frame.f_globals) else None,
    )
    return known


def _keep(node: Value, key: str, thing: Any) -> None:
    # In a dict of its own: a plain attribute would make Python leave room for it in all Values.
    node.__dict__ = {**node.__dict__, key: thing}


def _allocate(kind: type[Value]) -> Value:
    node: Value = object.__new__(kind)
    if tracer := _tracers.get(threading.get_ident()):
        frame, now = sys._getframe(3), next(_clock)  # past new_node and the op that called it
        origin = tracer.again.get((frame, frame.f_lasti)) or tracer.origin(frame, now)
        node.__dict__ = {"_origin": origin}
    return node


def _initialise(self: Value, *arguments: Any, **named: Any) -> None:
    _UNTRACED[1](self, *arguments, **named)
    if tracer := _tracers.get(threading.get_ident()):
        _keep(self, "_origin", tracer.origin(sys._getframe(1), next(_clock)))


def _line_running() -> str:
    tracer = _tracers.get(threading.get_ident())
    origin = tracer and tracer.origin(sys._getframe(1), next(_clock))
    return f"\n  at {origin[0]}" if origin else ""


_UNTRACED: tuple[Any, ...] = (value.allocate, Value.__init__, errors.line_running)
_TRACED = (_allocate, _initialise, _line_running)


def _swap(makers: tuple[Any, ...]) -> None:
    value.allocate, Value.__init__, errors.line_running = makers  # type: ignore[method-assign]
