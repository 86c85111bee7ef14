"""`with trace():`, inside which each node remembers the user's calls and lines that made it.

While a trace is open, the two places where a Value is made are swapped for ones that also look at
the call stack. Afterwards they are swapped back, so the rest of a program pays nothing.
"""

import itertools
import operator
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from .. import value
from ..ops import errors
from ..value import Value
from .holders import as_typed, held_in, values_in
from .source_lines import Site, Source, site_at

# Where a node came from: its source, when that statement's run began, when the function's call
# began, and the origins of the calls around it, outermost first. Time is counted in nodes made.
# It is plain data, so it keeps no frame alive, and is pickled and copied with its node.
Origin = tuple[Source, int, int, tuple[Any, ...]]

_GENERATOR = 0x20 | 0x80 | 0x200  # the flags of code that can be suspended
_MOST_CODES = 2_000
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
        _tracers[thread] = tracer
        _swap(_TRACED)
    try:
        yield
    finally:
        with _swapping:
            del _tracers[thread]
            if not _tracers:
                _swap(_PLAIN)
        tracer.finish()


def origins_of(node: Value) -> tuple[Origin, ...]:
    """One for each of the user's calls that was under way, outermost first."""
    origin = getattr(node, "_origin", None)
    return () if origin is None else (*origin[3], origin)


def source_of(node: Value) -> Source | None:
    """The line that made a node, if it was traced."""
    origin = getattr(node, "_origin", None)
    return None if origin is None else origin[0]


def sources_of(node: Value) -> list[Source]:
    """That line last, after the lines of the calls that led to it."""
    return [origin[0] for origin in origins_of(node)]


def traced_name(node: Value) -> str:
    """The variable that held a node during a trace, or ""."""
    return getattr(node, "_held_as", "")


def is_users(frame: FrameType) -> bool:
    """Whether this is the user's code, and not ours, NumPy's or Python's own."""
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    is_library = package in ("chalkgrad", "numpy") or package in sys.stdlib_module_names
    return not is_library or frame.f_code.co_filename.startswith("<doctest")


class _Code(dict[int, Site]):
    """What is known of some code of the user's: its sites so far, by instruction."""

    def __init__(self, frame: FrameType) -> None:
        self.code = code = frame.f_code
        self.is_top = code.co_name == "<module>"
        self.is_anonymous = code.co_name.startswith("<") and not self.is_top
        self.can_pause = code.co_flags & _GENERATOR

    def learn(self, frame: FrameType) -> Site:
        site = self[frame.f_lasti] = site_at(self.code, frame.f_lasti, frame.f_globals)
        return site


_codes: dict[int, tuple[CodeType, _Code | None]] = {}  # by id, as code is slow to hash


class _Call:
    """One of the user's functions, while it runs."""

    __slots__ = ("began", "callers", "code", "counters", "frame", "run_began", "site")

    def __init__(self, frame: FrameType, code: _Code, callers: tuple[Origin, ...], now: int):
        self.frame, self.code, self.callers, self.began = frame, code, callers, now
        self.site: Any = None  # the first of the statement that is running
        self.run_began = now
        self.counters: list[Any] = []

    def reach(self, site: Site, now: int) -> Origin:
        """Notice if a statement has begun since the last node, and if so finish the one before."""
        first = self.site
        if first is None or first.statement != site.statement or (first is site and site.counters):
            variables = self.variables()
            counters = [variables.get(name) for name in site.counters]
            if first is not site or any(map(operator.is_not, counters, self.counters)):
                if first is not None:
                    _name(variables, first.targets, self.run_began, now, rename=True)
                self.site, self.counters, self.run_began = site, counters, now
        return site.source, self.run_began, self.began, self.callers

    def finish(self, now: int) -> None:
        """A frame that is held on to keeps its variables, so they can be read after it returns."""
        variables, code = self.variables(), self.code.code
        _name(variables, self.site.targets, self.run_began, now, rename=True)
        if not self.code.is_top:
            arguments = code.co_varnames[: code.co_argcount]
            own = [x for x in variables if x not in arguments or type(variables[x]) is Value]
            _name(variables, own, self.began, now, rename=False)

    def variables(self) -> Any:
        return self.frame.f_globals if self.code.is_top else self.frame.f_locals


def _name(variables: Any, names: Iterable[str], began: int, now: int, rename: bool) -> None:
    """Name the nodes that these variables hold. The search is no longer than the work was.

    A caller's `y = f(x)` renames what f returned, but leaves older nodes as they are.
    """
    for variable in names:
        thing = variables.get(variable)
        if type(thing) in (int, float) or not (name := as_typed(variable)):
            continue
        is_one, most = issubclass(type(thing), Value), 4 * (now - began) + 8
        for node, path, _ in [(thing, name, 0)] if is_one else values_in(name, thing, most):
            origin = getattr(node, "_origin", None)
            if origin and ((rename and origin[1] >= began) or not hasattr(node, "_held_as")):
                node.__dict__["_held_as"] = path


class _Tracer:
    def __init__(self, frame: Any) -> None:
        self.outside: dict[FrameType, None] = {}  # the calls that were under way already
        while frame := frame.f_back:
            self.outside[frame] = None
        self.calls: dict[FrameType, _Call] = {}  # those since, outermost first
        self.latest: _Call | None = None
        self.began = next(_clock)

    def origin(self, frame: Any) -> Origin | None:
        """Of a node made now. The stack is read only as far as a call that is known already."""
        now = next(_clock)
        fresh: list[tuple[FrameType, _Code, Site]] = []
        while frame is not None:
            code = (_codes.get(id(frame.f_code)) or _meet(frame))[1]
            if code is not None:
                site = code.get(frame.f_lasti) or code.learn(frame)
                # A comprehension or a lambda is no call to a reader, where it stands in the line.
                if fresh and fresh[-1][1].is_anonymous and fresh[-1][2][1] == site.statement:
                    site = fresh.pop()[2]
                call = self.calls.get(frame)
                if call is not None and not (code.can_pause and self._has_moved(call)):
                    if call is not self.latest:
                        self._return_to(call, now)
                    origin = call.reach(site, now)
                    return self._enter(fresh, origin, now) if fresh else origin
                fresh.append((frame, code, site))
                if frame in self.outside:
                    break
            frame = frame.f_back
        self._return_to(None, now)
        return self._enter(fresh, None, now)

    def _has_moved(self, call: _Call) -> bool:
        """Whether a generator has been resumed by another statement than the one before."""
        frame = call.frame.f_back
        while frame is not None and frame not in self.calls:
            frame = frame.f_back
        if frame is None or not call.callers:
            return False
        code = self.calls[frame].code
        return bool(
            (code.get(frame.f_lasti) or code.learn(frame))[1] != call.callers[-1][0].statement
        )

    def _enter(
        self, fresh: list[tuple[FrameType, _Code, Site]], origin: Origin | None, now: int
    ) -> Origin | None:
        for frame, code, site in reversed(fresh):
            callers = () if origin is None else (*origin[3], origin)
            self.latest = self.calls[frame] = _Call(frame, code, callers, now)
            origin = self.latest.reach(site, now)
        return origin

    def _return_to(self, call: _Call | None, now: int) -> None:
        while self.latest is not call:
            self.calls.popitem()[1].finish(now)
            self.latest = next(reversed(self.calls.values()), None)

    def finish(self) -> None:
        """Weights are made before the trace, and the picture may be drawn when these have gone."""
        now, outermost = next(_clock), next(iter(self.calls.values()), None)
        self._return_to(None, now)
        if outermost is not None:
            variables, most = outermost.variables(), 4 * (now - self.began) + 100
            names = outermost.code.code.co_names if outermost.code.is_top else list(variables)
            alone, among = held_in([(x, variables.get(x)) for x in names], most)
            for node, path in (alone | among).items():
                if not hasattr(node, "_held_as"):
                    _keep(node, "_held_as", path)


def _meet(frame: FrameType) -> tuple[CodeType, _Code | None]:
    if len(_codes) > _MOST_CODES:
        _codes.clear()
    known = _codes[id(frame.f_code)] = frame.f_code, _Code(frame) if is_users(frame) else None
    return known


def _keep(node: Value, key: str, thing: Any) -> None:
    # In a dict of its own: a plain attribute would make Python leave room for it in all Values.
    node.__dict__ = {**node.__dict__, key: thing}


def _allocate(kind: type[Value]) -> Value:
    node: Value = _PLAIN[0](kind)
    if tracer := _tracers.get(threading.get_ident()):
        node.__dict__ = {"_origin": tracer.origin(sys._getframe(2))}
    return node


def _initialise(self: Value, *arguments: Any, **named: Any) -> None:
    _PLAIN[1](self, *arguments, **named)
    if tracer := _tracers.get(threading.get_ident()):
        _keep(self, "_origin", tracer.origin(sys._getframe(1)))


def _line_running() -> str:
    tracer = _tracers.get(threading.get_ident())
    origin = tracer and tracer.origin(sys._getframe(1))
    return f"\n  at {origin[0]}" if origin else ""


_PLAIN: tuple[Any, ...] = (value.allocate, Value.__init__, errors.line_running)
_TRACED = (_allocate, _initialise, _line_running)


def _swap(makers: tuple[Any, ...]) -> None:
    value.allocate, Value.__init__, errors.line_running = makers  # type: ignore[method-assign]
