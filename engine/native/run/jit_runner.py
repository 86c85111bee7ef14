"""What `jit` runs: machine code where the function is pure and finite, or else the eager engine."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from chalkgrad.engine.graph.view import gradients_of, numbers_of
from chalkgrad.engine.recording.agreement import agree, disagreement
from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.refusal import RecordingError, failure
from chalkgrad.engine.recording.reuse import Recording
from chalkgrad.engine.recording.watching import Watch
from chalkgrad.engine.stand_ins.reals import is_real
from chalkgrad.engine.value import Value

from .jit_recordings import Decorator, Recordings

Answer = tuple[float, list[float]]


class Runner:
    """For points of one shape. `call` hands their numbers to the user's function `f`."""

    def __init__(
        self, f: Callable[..., Any], call: Callable[..., Any], owner: Decorator["Runner"]
    ) -> None:
        self._sources, self._call, self._recordings = [f], call, Recordings(owner.give_way)
        self._compiles = owner.can_compile()  # or else the recorded graph is replayed

    def run(self, point: list[float], differentiate: bool) -> Answer:
        recording = self._recordings.find(self._sources)
        if recording is None:
            inputs = [Value(x) for x in point]
            result, recording = self._recordings.call_and_record(
                self._sources,
                partial(self._first_result, inputs),
                partial(self._record, inputs),
                is_strict=True,
            )
            if recording is None:
                return _answer(result, inputs, differentiate)
        executable = recording.executable
        found = executable and executable.run(point, differentiate)
        return found or _replay(recording.graph, point, differentiate)

    def _first_result(self, inputs: list[Value]) -> Value:
        try:
            return self._result(inputs)
        except TypeError as error:  # such as math.sin of a Value
            raise failure("recording", error, *self._sources) from error

    def _record(
        self, inputs: list[Value], watch: Watch, result: Value, now: Callable[[str], None]
    ) -> Recording:
        point = numbers_of(inputs)
        graph = record(lambda xs: [self._result(xs)], point, watch, leaf=Value)
        recording = Recording(graph, watch.snapshot)
        if self._compiles:
            now(f"compiling {len(graph):,} nodes")
            recording.executable = self._compile(graph, point, result, inputs)
        return recording

    def _compile(self, graph: Graph, point: list[float], result: Value, inputs: list[Value]) -> Any:
        from .executables import PointExecutable

        executable = PointExecutable(graph)
        native, eager = executable.run(point, True), _answer(result, inputs, True)
        if native and not _agree(native, eager):
            # In a chaotic system rounding alone makes a difference, but then so does a nudge.
            nudged = _replay(graph, [x + 64 * math.ulp(x) for x in point], True)
            if _agree(nudged, _replay(graph, point, True)):
                raise disagreement(self._sources)
        return executable

    def _result(self, inputs: list[Value]) -> Value:
        result = self._call(*inputs)
        if not (isinstance(result, Value) or is_real(result)):
            raise RecordingError(
                f"jit needs a function that gives one number, not {type(result).__name__}"
            )
        return result if isinstance(result, Value) else Value(result)


def _agree(one: Answer, other: Answer) -> bool:
    return agree(one[0], other[0]) and agree(one[1], other[1])


def _replay(graph: Graph, point: list[float], differentiate: bool) -> Answer:
    inputs = [Value(x) for x in point]
    return _answer(graph.replay(inputs)[0], inputs, differentiate)


def _answer(result: Value, inputs: list[Value], differentiate: bool) -> Answer:
    return result.data, gradients_of(result, inputs) if differentiate else []
