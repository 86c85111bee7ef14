"""`with trace():`, inside which each node remembers the user's calls and lines that made it.

While a trace is open, the two places where a Value is made are swapped for ones that also look at
the call stack. Afterwards they are swapped back, so the rest of a program pays nothing.
"""

import gc
import itertools
import operator
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import CodeType, FrameType

from .. import value
from ..ops import errors
from ..plumbing.hooks import watched
from ..plumbing.swapping import Swap
from ..plumbing.users_code import is_users
from ..value import Value
from .held_arrays import HeldArray, arrays_in, plain_array, without_overlaps
from .holders import PLAIN, as_typed
from .source_lines import Site, Source, site_at

# Where a node came from: its source, when that statement's run began, when the function's call
# began, the origins of the calls around it, outermost first, and the arrays of plain numbers that
# the statement read. Time is counted in nodes made.
# It is plain data, so it keeps no frame alive, and is pickled and copied with its node.
Origin = tuple[Source, int, int, tuple["Origin", ...], tuple[HeldArray, ...]]
# What held a node: a variable's name or an array, the node's index there, and since when.
# A node that a variable held alone keeps only the name, which is quicker.
Holder = tuple[str | HeldArray, int, int]

_GENERATOR = 0x20 | 0x80 | 0x200  # the flags of code that can be suspended
_ON_WHOLE_ARRAYS = {"__array_ufunc__", "__array_function__"}  # one such call makes many nodes
_MOST_KEPT = 2_000
_DEEPEST = 20  # calls that a node remembers, so that deep recursion costs no more for each
_SEARCH = 4  # how many things to look through for names, for each node that was made
_COLLECT_LESS = 10  # a traced node is two objects, and collecting them was most of the cost
_MOST_DATA = 20_000  # plain numbers in an array of which a trace keeps a copy
_MOST_COPIES = 16  # of those, for statements to share
_NOT_HELD: Holder = ("", 0, -1)
_thresholds = [0]  # the garbage collector's, from before they were last raised
_clock = itertools.count()
_thread, _frame_at = threading.get_ident, sys._getframe  # looked up once, and not for each node


@contextmanager
def trace() -> Iterator[None]:
    """Each node that this thread makes inside remembers the calls and lines that made it.

    `draw` and `step_through` then fold by those lines and take names from their variables.

    >>> with trace():
    ...     y = Value(3) * 2 + 1
    >>> source_of(y).text
    'y = Value(3) * 2 + 1'
    """
    if _thread() in _tracers:  # the outer trace sees to everything
        yield
        return
    tracer = _Tracer(_frame_at())
    try:
        try:
            _open(tracer)
            yield
        finally:
            _close()
    except KeyboardInterrupt:
        _close()  # in case it came during the first
        raise
    except Exception:
        tracer.finish()
        raise
    tracer.finish()


def _open(tracer: "_Tracer") -> None:
    _SWAP.begin(tracer)
    if (now := gc.get_threshold())[0] != _thresholds[0] * _COLLECT_LESS:
        _thresholds[:] = now
        gc.set_threshold(now[0] * _COLLECT_LESS)


def _close() -> None:
    _SWAP.end()
    if not _tracers and gc.get_threshold()[0] == _thresholds[0] * _COLLECT_LESS:
        gc.set_threshold(*_thresholds)


def origins_of(node: Value) -> tuple[Origin, ...]:
    """One for each of the user's calls that was under way, outermost first."""
    origin = getattr(node, "_origin", None)
    return () if origin is None else (*origin[3], origin)


def source_of(node: Value) -> Source | None:
    """The line that made a node, if it was traced."""
    origin = getattr(node, "_origin", None)
    return None if origin is None else origin[0]


def traced_name(node: Value) -> str:
    """The variable that held a node during a trace, as `z` or `W[2][0]`, or else ""."""
    holder, index, _ = holder_of(node)
    return holder if isinstance(holder, str) else holder.entry_name(index)


def holder_of(node: Value) -> Holder:
    holder: Holder | str = getattr(node, "_held_by", _NOT_HELD)
    return (holder, 0, made_at(node)) if isinstance(holder, str) else holder


def named_at(node: Value) -> int:
    """The same for all the nodes that one assignment named, and -1 for those made before."""
    return holder_of(node)[2]


def made_at(node: Value) -> int:
    """Its place in the order in which traced nodes were made, or -1."""
    return getattr(node, "_made_at", -1)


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
        site = self[frame.f_lasti] = site_at(frame)
        return site


_codes: dict[int, tuple[CodeType, _Code | None]] = {}  # by id, as code is slow to hash


class _Data:
    """Copies of the arrays of plain numbers that statements read, such as the X of `X @ W`."""

    def __init__(self) -> None:
        self.without: set[tuple[str, int, str]] = set()  # statements that have once read none
        self.copies: dict[tuple[str, int], tuple[object, HeldArray]] = {}

    def read_by(self, site: Site, frame: FrameType) -> tuple[HeldArray, ...]:
        variables = frame.f_locals
        copies = [self._copy(x, variables.get(x, frame.f_globals.get(x))) for x in site.reads]
        if not any(copies):
            self.without.add(site.statement)
        return tuple(filter(None, copies))

    def _copy(self, name: str, thing: object) -> HeldArray | None:
        if type(thing) is Value or callable(thing):
            return None
        if known := self.copies.get((name, id(thing))):
            return known[1]
        if len(self.copies) > _MOST_COPIES:
            self.copies.clear()
        if array := plain_array(as_typed(name), thing, _MOST_DATA):
            self.copies[name, id(thing)] = thing, array  # the thing is kept, so that its id is too
        return array


class _Call:
    """One of the user's functions, while it runs."""

    __slots__ = (
        *("began", "callers", "code", "counters", "data"),
        *("first", "frame", "outer", "run_began"),
    )

    def __init__(
        self,
        frame: FrameType,
        code: _Code,
        site: Site,
        caller: Origin | None,
        outer: "_Call | None",
        now: int,
    ) -> None:
        self.frame, self.code, self.outer = frame, code, outer
        self.callers = () if caller is None else (*caller[3], caller)[:_DEEPEST]
        self.began = self.run_began = now
        self.first = site  # the first site to be reached in the statement that is running
        self.data: tuple[HeldArray, ...] = ()  # what that statement reads
        self.counters: tuple[object, ...] = site.counters and tuple(
            map(self.variables().get, site.counters)
        )

    def reach(self, site: Site, now: int) -> bool:
        """Finish the last statement, unless this is the same one in the same turn of its loop."""
        first = self.first
        variables = self.frame.f_globals if self.code.is_top else self.frame.f_locals
        counters: tuple[object, ...] = site.counters and tuple(map(variables.get, site.counters))
        if first is site and all(map(operator.is_, counters, self.counters)):
            return False
        for variable, name in first.targets:
            _name(variables.get(variable), name, self.run_began, now)
        self.first, self.counters, self.run_began = site, counters, now
        return True

    def finish(self, now: int) -> None:
        """A frame that is held on to keeps its variables, so they can be read after it returns."""
        variables = self.variables()
        for variable, name in self.first.targets:
            _name(variables.get(variable), name, self.run_began, now)
        for variable, name, is_argument in self.code.variables:
            thing = variables.get(variable)
            if issubclass(type(thing), Value):
                if not hasattr(thing, "_held_by"):
                    _name(thing, name, now, now)
            elif not is_argument and type(thing) not in PLAIN:
                for array, nodes in _held(name, thing, now - self.began):
                    for index, node in nodes:
                        if not hasattr(node, "_held_by") and made_at(node) >= self.began:
                            node.__dict__["_held_by"] = array, index, self.began

    def variables(self) -> Mapping[str, object]:
        return self.frame.f_globals if self.code.is_top else self.frame.f_locals


def _name(thing: object, name: str, since: int, now: int) -> None:
    """Name the nodes that a variable holds.

    Those made `since` are renamed, so that `y = f(x)` has the last word on what f returned.
    """
    if issubclass(type(thing), Value):
        made = getattr(thing, "_made_at", -1)
        if made >= since or (made >= 0 and not hasattr(thing, "_held_by")):
            thing.__dict__["_held_by"] = name
    elif type(thing) not in PLAIN:
        for array, nodes in _held(name, thing, now - since):
            for index, node in nodes:
                made = getattr(node, "_made_at", -1)
                if made >= since or (made >= 0 and not hasattr(node, "_held_by")):
                    node.__dict__["_held_by"] = array, index, since


def _held(
    name: str, thing: object, work: int
) -> list[tuple[HeldArray, Iterable[tuple[int, Value]]]]:
    """The arrays in a variable and their nodes, by a search that is no longer than the work was."""
    most = _SEARCH * (work + 2)
    if type(thing) is list and len(thing) <= most and set(map(type, thing)) == {Value}:
        return [(HeldArray(name, (len(thing),), thing[:]), enumerate(thing))]  # the usual case
    return [(array, array.nodes()) for array in arrays_in([(name, thing)], most)]


class _Tracer:
    def __init__(self, frame: FrameType) -> None:
        self.outside: set[FrameType] = set()  # the calls that were under way already
        self.at_start: dict[str, object] = {}  # the variables of the one that opened the trace
        while frame.f_back:
            self.outside.add(frame := frame.f_back)
            if not self.at_start and is_users(frame.f_globals):
                self.at_start = dict(frame.f_locals)
        self.calls: dict[FrameType, _Call] = {}  # those since, outermost first
        self.latest: _Call | None = None
        self.began = next(_clock)
        self.data = _Data()
        # Most nodes come from an instruction that has made one already in this run of its line.
        self.again: dict[tuple[FrameType, int], Origin] = {}

    def origin(self, start: FrameType, now: int) -> Origin | None:
        """Of a node made now. The stack is read only as far as a call that is known already."""
        if watched.get():
            return None  # `fit` or `jit` is watching for side effects, and naming would be one
        fresh: list[tuple[FrameType, _Code, Site]] = []
        nearest: tuple[FrameType, int] | None = None
        frame: FrameType | None = start
        while frame is not None:
            code = (_codes.get(id(frame.f_code)) or _meet(frame))[1]
            if code is not None:
                if nearest is None and (known := self.again.get(nearest := (frame, frame.f_lasti))):
                    if start.f_code.co_name in _ON_WHOLE_ARRAYS:
                        self.again[start, start.f_lasti] = known
                    return known
                site = code.get(frame.f_lasti) or code.learn(frame)
                # A comprehension or a lambda is no call to a reader, where it stands in the line.
                if fresh and fresh[-1][1].is_anonymous and fresh[-1][2].statement == site.statement:
                    site = fresh.pop()[2]
                call = self.calls.get(frame)
                if call is not None and not (code.can_pause and self._has_moved(call)):
                    if call is not self.latest:
                        self._return_to(call, now)
                    first = call.first
                    is_new = site.counters if site is first else site.statement != first.statement
                    if is_new and call.reach(site, now):
                        has_data = site.statement not in self.data.without
                        call.data = self.data.read_by(site, frame) if has_data else ()
                        self.again.clear()
                    elif fresh or len(self.again) > _MOST_KEPT:
                        self.again.clear()
                    origin = site.source, call.run_began, call.began, call.callers, call.data
                    if fresh:
                        return self._enter(fresh, origin, now)
                    assert nearest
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
            call = self.latest = self.calls[frame] = _Call(
                frame, code, site, origin, self.latest, now
            )
            if site.statement not in self.data.without:
                call.data = self.data.read_by(site, frame)
            origin = site.source, now, now, call.callers, call.data
        return origin

    def _return_to(self, call: _Call | None, now: int) -> None:
        self.again.clear()
        while (ended := self.latest) and ended is not call:
            self.calls.pop(ended.frame, None)  # gone already, if Ctrl-C was caught just here
            self.latest = ended.outer
            ended.finish(now)

    def finish(self) -> None:
        """Weights are made before the trace, and the picture may be drawn when these have gone."""
        now, outermost = next(_clock), next(iter(self.calls.values()), None)
        self._return_to(None, now)
        if outermost is not None:
            variables, most = outermost.variables(), _SEARCH * (now - self.began + 25)
            names = outermost.code.code.co_names if outermost.code.is_top else list(variables)
            held = [(name, variables.get(name)) for name in names]
            # A starting state, such as h, may have been replaced by now.
            held += [
                (name, old) for name, new in held if (old := self.at_start.get(name)) is not new
            ]
            held = [(as_typed(x), y) for x, y in held if as_typed(x) and not _is_settled(y)]
            for array in without_overlaps(arrays_in(held, most)):
                for index, node in array.nodes():
                    if not hasattr(node, "_held_by"):
                        holder = array, index, -1 if made_at(node) < 0 else now
                        node.__dict__ = {**node.__dict__, "_held_by": holder}


def _is_settled(thing: object) -> bool:
    return type(thing) in PLAIN or (type(thing) is Value and hasattr(thing, "_held_by"))


def _meet(frame: FrameType) -> tuple[CodeType, _Code | None]:
    if len(_codes) > _MOST_KEPT:
        _codes.clear()
    known = _codes[id(frame.f_code)] = (
        frame.f_code,
        _Code(frame) if is_users(frame.f_globals) else None,
    )
    return known


def _allocate(kind: type[Value]) -> Value:
    node: Value = object.__new__(kind)
    if tracer := _tracers.get(_thread()):
        frame, now = _frame_at(3), next(_clock)  # past new_node and the op that called it
        origin = tracer.again.get((frame, frame.f_lasti)) or tracer.origin(frame, now)
        # In a dict of its own: a plain attribute would make Python leave room for it in all Values.
        node.__dict__ = {"_origin": origin, "_made_at": now}
    return node


def _noting_leaves(initialise: Callable[..., None]) -> Callable[..., None]:
    def initialise_and_note(self: Value, *arguments: object, **named: object) -> None:
        initialise(self, *arguments, **named)
        if tracer := _tracers.get(_thread()):
            now = next(_clock)
            origin = tracer.origin(_frame_at(1), now)
            self.__dict__ = {**self.__dict__, "_origin": origin, "_made_at": now}

    return initialise_and_note


def _line_running() -> str:
    tracer = _tracers.get(_thread())
    origin = tracer and tracer.origin(_frame_at(1), next(_clock))
    return f"\n  at {origin[0]}" if origin else ""


_SWAP: Swap[_Tracer] = Swap(
    {
        (value, "allocate"): lambda _: _allocate,
        (Value, "__init__"): _noting_leaves,
        (errors, "line_running"): lambda _: _line_running,
    }
)
_tracers = _SWAP.states  # by thread
