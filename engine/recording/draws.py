"""Notices when a program draws random numbers, which a recording would freeze."""

import gc
import pickle
import random
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any

from ..value import Value
from .refusal import is_users, place_of_call

_PAUSE = 0.02  # seconds
_MOST_OBJECTS = 20_000  # how far the search for generators goes, nearest first


class Generators:
    """The global random generators and those that some callables can reach, as they are now."""

    def __init__(self, callables: Iterable[Any]) -> None:
        roots = [random.random, *callables]
        kinds: tuple[type, ...] = (random.Random,)
        if numpy_random := sys.modules.get("numpy.random"):
            roots.append(numpy_random.random)
            kinds += (numpy_random.Generator, numpy_random.RandomState)
        self._generators = [
            thing
            for thing in _reachable(roots)
            if issubclass(type(thing), kinds) and type(thing) is not random.SystemRandom
        ]
        self._states = list(map(_state, self._generators))
        self._fingerprint = pickle.dumps(self._states)
        self._busy = False

    def moved(self) -> bool:
        return self._present() != self._fingerprint

    def are_busy(self) -> bool:
        """Whether they have moved, and go on moving while this thread waits."""
        if not self._busy and threading.active_count() > 1 and self.moved():
            before = self._present()
            time.sleep(_PAUSE)
            self._busy = self._present() != before
        return self._busy

    def _present(self) -> bytes:
        return pickle.dumps(list(map(_state, self._generators)))

    def rewind(self) -> None:
        """Undo the draws of a trial run, so that the real run gets its seeded numbers."""
        if not self.moved() or self.are_busy():  # another thread must not get its numbers twice
            return
        for generator, state in zip(self._generators, self._states, strict=True):
            if isinstance(generator, random.Random):
                generator.setstate(state)
            elif hasattr(generator, "bit_generator"):
                generator.bit_generator.state = state
            else:
                generator.set_state(state)

    def place_of_draw(self, run: Callable[[], object]) -> str:
        """Run the program again, line by line, until a generator moves."""
        place = ""

        def trace(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal place
            if not is_users(frame.f_globals.get("__name__")):
                return None
            if self.moved():
                sys.settrace(None)
                return None
            place = place_of_call((event == "return" and frame.f_back) or frame)
            return trace

        self.rewind()
        debugger = sys.gettrace()
        sys.settrace(trace)
        try:
            run()
        finally:
            sys.settrace(debugger)
            self.rewind()
        return place


def _state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if hasattr(generator, "bit_generator"):
        return generator.bit_generator.state
    return generator.get_state(legacy=False)


def _reachable(roots: list[Any]) -> Iterator[Any]:
    seen = {id(root): root for root in roots}
    waiting = deque(roots)
    while waiting:
        thing = waiting.popleft()
        yield thing
        if len(seen) < _MOST_OBJECTS:
            for part in [part for part in _parts(thing) if type(part) not in (Value, float, int)]:
                if id(part) not in seen and gc.is_tracked(part):
                    seen[id(part)] = part
                    waiting.append(part)


def _parts(thing: Any) -> list[Any]:
    kind = type(thing)
    if kind is FunctionType:
        if not is_users(thing.__module__):
            return []
        named = [thing.__globals__.get(name) for name in _names(thing.__code__)]
        return [thing.__closure__, thing.__defaults__, thing.__kwdefaults__, *named]
    if issubclass(kind, type):
        return [*vars(thing).values(), *thing.__bases__] if is_users(thing.__module__) else []
    return [] if issubclass(kind, ModuleType) else gc.get_referents(thing)[:_MOST_OBJECTS]


def _names(code: Any) -> list[str]:
    """The global names that a function uses, in its comprehensions and lambdas too."""
    inner = [constant for constant in code.co_consts if hasattr(constant, "co_names")]
    return [*code.co_names, *(name for each in inner for name in _names(each))]
