"""What `jit` runs: machine code where the function is pure and finite, or else the eager engine."""

import math
from collections.abc import Callable
from typing import Any

from chalkgrad.engine.graph.view import gradients_of
from chalkgrad.engine.plumbing.long_work import at_work
from chalkgrad.engine.plumbing.progress import tell
from chalkgrad.engine.recording.agreement import agree, disagreement
from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.refusal import NotPureError, RecordingError, failure
from chalkgrad.engine.recording.reuse import Recording
from chalkgrad.engine.recording.snapshot import Snapshot
from chalkgrad.engine.recording.watching import Watch
from chalkgrad.engine.stand_ins.reals import is_real
from chalkgrad.engine.value import Value

from ..availability import HOW_TO_INSTALL, is_installed

Answer = tuple[float, list[float]]


class Runner:
    """For points of one shape. `call` hands their numbers to the user's function `f`."""

    def __init__(self, f: Callable[..., Any], call: Callable[..., Any]) -> None:
        self._f, self._call = f, call
        self._ready: tuple[Snapshot, Recording] | None = None
        self._eager_calls = 0
        if not is_installed():
            tell(f"jit is running on the slower eager engine; for native speed, {HOW_TO_INSTALL}")

    def run(self, point: list[float], differentiate: bool) -> Answer:
        ready = self._ready
        if ready and not ready[0].is_unchanged():
            snapshot = ready[1].holds_for([self._f])
            ready = self._ready = (snapshot, ready[1]) if snapshot else None
        if ready is None:
            inputs = [Value(x) for x in point]
            # State may settle, as when a table is built on first use, so look again now and then.
            is_due = self._eager_calls.bit_count() <= 1
            result = self._watch(point, inputs) if is_due else self._result(inputs)
            if (ready := self._ready) is None:
                self._eager_calls += 1
                return _answer(result, inputs, differentiate)
        executable = ready[1].executable
        found = executable and executable.run(point, differentiate)
        return found or _replay(ready[1].graph, point, differentiate)

    def _watch(self, point: list[float], inputs: list[Value]) -> Value:
        """Make the call, and record it if it was pure."""
        watch = Watch([self._f])
        with at_work("recording") as now:
            try:
                result = watch.run(lambda: self._result(inputs))
            except TypeError as error:  # such as math.sin of a Value
                raise failure("recording", error, self._f) from error
            try:
                graph = record(lambda xs: [self._result(xs)], point, watch, leaf=Value)
                recording = Recording(graph, watch.snapshot)
                if is_installed():
                    now(f"compiling {len(graph):,} nodes")
                    recording.executable = self._compile(graph, point, result, inputs)
                self._ready, self._eager_calls = (watch.snapshot, recording), 0
                return result
            except RecordingError as error:
                refusal = error
        if not self._eager_calls:
            if not isinstance(refusal, NotPureError):
                raise refusal
            tell(f"jit is running on the slower eager engine, because {refusal}")
        return result

    def _compile(self, graph: Graph, point: list[float], result: Value, inputs: list[Value]) -> Any:
        from .executables import PointExecutable

        executable = PointExecutable(graph)
        native, eager = executable.run(point, True), _answer(result, inputs, True)
        if native and not all(map(agree, native, eager)):
            # In a chaotic system rounding alone makes a difference, but then so does a nudge.
            nudged = _replay(graph, [x + 64 * math.ulp(x) for x in point], True)
            if all(map(agree, nudged, _replay(graph, point, True))):
                raise disagreement([self._f])
        return executable

    def _result(self, inputs: list[Value]) -> Value:
        result = self._call(*inputs)
        if not (isinstance(result, Value) or is_real(result)):
            raise RecordingError(
                f"jit needs a function that gives one number, not {type(result).__name__}"
            )
        return result if isinstance(result, Value) else Value(result)


def _replay(graph: Graph, point: list[float], differentiate: bool) -> Answer:
    inputs = [Value(x) for x in point]
    return _answer(graph.replay(inputs)[0], inputs, differentiate)


def _answer(result: Value, inputs: list[Value], differentiate: bool) -> Answer:
    return result.data, gradients_of(result, inputs) if differentiate else []
