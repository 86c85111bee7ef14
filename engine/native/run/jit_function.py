"""`jit`: a function of a few numbers, and its gradient, as machine code."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from chalkgrad.engine.graph.view import gradients_of, numbers_of
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.refusal import RecordingError, failure
from chalkgrad.engine.recording.reuse import Recording
from chalkgrad.engine.recording.watching import Watch
from chalkgrad.engine.stand_ins.reals import Number, as_float, is_real
from chalkgrad.engine.value import Value

from .jit_recordings import Decorator

Answer = tuple[float, list[float]]  # a value, and its gradient if that was asked for


class jit(Decorator):
    """Record `f` on its first call, and replay that graph natively from then on.

    It is recorded again if a plain number that it reads has changed. With side effects it runs
    eagerly. The point is some numbers, or one list or array, whose gradient is then an array.

    >>> f = jit(lambda a, b: a * b + a**2)
    >>> f(2, 3), f.value_and_grad(2, 3)
    (10.0, (10.0, [7.0, 2.0]))
    >>> jit(lambda x: x[0] * x[1]).value_and_grad([2, 3])
    (6.0, array([3., 2.]))
    """

    def __call__(self, *point: Any) -> float:
        """f at the point, as a plain float."""
        return self._run(point, False)[0]

    def value_and_grad(self, *point: Any) -> tuple[float, Any]:
        """f at the point, and its slope along each argument, or each entry of the one array."""
        return self._run(point, True)

    def _run(
        self,
        point: Sequence[Any],
        with_grad: bool,
        shape: Hashable = None,
        call: Callable[..., object] | None = None,
    ) -> tuple[float, Any]:
        """By machine code, if `f` is pure and finite here. `call` puts the numbers in a `shape`."""
        for x in point:
            if type(x) is not float:
                if len(point) == 1 and _is_many(x):
                    return self._run_on_array(x, with_grad)
                point = tuple(map(_as_argument, point))
                break
        shape = shape or len(point)
        recordings = self._by_shape.get(shape) or self._start(shape)
        recording = recordings.find(self._sources) if recordings else None
        answer: Answer | None = recording.executable.run(point, with_grad) if recording else None
        if answer:
            return answer
        inputs, call = [Value(x) for x in point], call or self._f
        eagerly = partial(self._result, call, inputs)
        if recording or not recordings:
            return _answer(eagerly(), inputs, with_grad)
        result, recording = recordings.call_and_record(
            self._sources, eagerly, partial(self._record, call, inputs), is_strict=True
        )
        answer = recording.executable.run(point, with_grad) if recording else None
        return answer or _answer(result, inputs, with_grad)

    def _run_on_array(self, given: Any, with_grad: bool) -> tuple[float, Any]:
        import numpy as np

        array, is_list = np.asarray(given), isinstance(given, (list, tuple))
        shape, numbers = array.shape, array.ravel().tolist()
        if array.dtype != float:
            numbers = [as_float(x, "each entry of the point") for x in numbers]

        def call(*flat: Any) -> Any:
            from chalkgrad.engine.ops.value_array import ValueArray  # machine code needs none

            values = np.array(flat, dtype=object).reshape(shape)
            return self._f(values.tolist() if is_list else values.view(ValueArray))

        value, gradient = self._run(numbers, with_grad, (shape, is_list), call)
        return value, np.array(gradient).reshape(shape) if with_grad else None

    def _result(self, call: Callable[..., object], inputs: Sequence[Number]) -> Value:
        try:
            result = call(*inputs)
        except TypeError as error:  # such as math.sin of a Value
            raise failure("recording", error, self._f) from error
        if not (isinstance(result, Value) or is_real(result)):
            cause = f"jit needs a function that gives one number, not {type(result).__name__}"
            raise RecordingError(cause)
        return result if isinstance(result, Value) else Value(result)

    def _record(
        self,
        call: Callable[..., object],
        inputs: list[Value],
        watch: Watch,
        result: Value,
        now: Callable[[str], None],
    ) -> Recording:
        from chalkgrad.engine.recording.agreement import agree, disagreement

        from .executables import PointExecutable  # here, because these load NumPy and LLVM

        point = numbers_of(inputs)
        graph = record(lambda xs: [self._result(call, xs)], point, watch, leaf=Value)
        now(f"compiling {len(graph):,} nodes")
        recording = Recording(graph, watch.snapshot)
        recording.executable = executable = PointExecutable(graph)
        native, eager = executable.run(point, True), _answer(result, inputs, True)
        if native and not (agree(native[0], eager[0]) and agree(native[1], eager[1])):
            # In a chaotic system rounding alone makes a difference, but then so does a nudge.
            nudged = executable.run([x + 64 * math.ulp(x) for x in point], True)
            if nudged and agree(nudged[0], native[0]) and agree(nudged[1], native[1]):
                raise disagreement(self._sources)
        return recording


def _answer(result: Value, inputs: list[Value], with_grad: bool) -> Answer:
    return result.data, gradients_of(result, inputs) if with_grad else []


def _is_many(thing: object) -> bool:
    return hasattr(thing, "__len__") and not (is_real(thing) or isinstance(thing, (str, dict, set)))


def _as_argument(thing: object) -> float:
    if _is_many(thing):
        raise TypeError(
            "a jit function takes some numbers, or one list or array alone: join the arguments "
            "into one, or let the function read the others from outside"
        )
    return as_float(thing, "each argument")
