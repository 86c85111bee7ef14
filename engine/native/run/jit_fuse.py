"""`fuse`: a whole loss as one node, whose slopes come from machine code."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from chalkgrad.engine.graph.view import gradients_of
from chalkgrad.engine.plumbing.hooks import watched
from chalkgrad.engine.recording.bytecode import Use
from chalkgrad.engine.recording.contents import are_same
from chalkgrad.engine.recording.datum import Notes
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.refusal import NotPureError, RecordingError, place_of_definition
from chalkgrad.engine.recording.reuse import Recording
from chalkgrad.engine.recording.watching import TYPE_QUESTIONS, Watch
from chalkgrad.engine.stand_ins.reals import Number
from chalkgrad.engine.value import Value

from .jit_arguments import Arguments, with_stand_ins
from .jit_recordings import CALLS_TO_REPAY, Decorator, Recordings

_SHAPES_ON_TRUST, _MOST_SHAPES = 20, 64
_TOO_MANY_SHAPES = RecordingError(
    "the arguments come in too many shapes to record each",
    advice="for native speed pad them to a few lengths",
)


class fuse(Decorator):
    """Gives what `f` gives, one Value, as a single node. Your own training loop stays as it is.

    The node's inputs are the Values that `f` is given or reads from outside. Numbers, and lists and
    arrays of them, are data: each shape of them is recorded once. What cannot be, runs eagerly.

    >>> w, b = Value(2), Value(1)
    >>> @fuse
    ... def loss(xs, ys):
    ...     return sum((w * x + b - y) ** 2 for x, y in zip(xs, ys))
    >>> cost = loss([1, 2], [3, 4])
    >>> cost.backward()
    >>> cost.data, w.grad, len(cost.inputs)
    (1.0, 4.0, 2)
    """

    _calls = 0

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        call = partial(self._f, *arguments, **named)
        if watched.get():  # it is part of a larger recording
            return call()
        given = Arguments((arguments, named))
        self._calls += 1
        recordings = self._by_shape.get(shape := tuple(given.shape)) or self._start(shape)
        if recordings is None:
            return call()
        sources = self._sources + given.others
        if recording := recordings.find(sources, given.kinds):
            node = recording.executable.node(given)
            return call() if node is None else node
        result, recording = recordings.call_and_record(sources, call, partial(self._record, given))
        node = recording and recording.executable.node(given)
        return result if node is None else node

    def _start(self, shape: Hashable) -> Recordings | None:
        earned = _SHAPES_ON_TRUST + self._calls // CALLS_TO_REPAY
        if len(self._by_shape) < min(earned, _MOST_SHAPES):
            return super()._start(shape)
        self._give_way(_TOO_MANY_SHAPES)
        return None

    def _record(
        self, given: Arguments, watch: Watch, result: Value, now: Callable[[str], None]
    ) -> Recording:
        from chalkgrad.engine.recording.agreement import agree, disagreement

        from .jit_node import NodeExecutable  # here, because these load NumPy and LLVM

        place = place_of_definition(self._f)
        if type(result) is not Value:
            cause = f"the function gives {type(result).__name__}, and not one Value"
            raise RecordingError(cause, place, "for native speed give the loss alone")
        changes_an_argument = NotPureError("the code changes one of its arguments", place)
        if not are_same(Arguments(given.given).parts(), given.parts()):
            raise changes_an_argument
        stand_ins = [Value(value.data) for value in given.values]  # the next call's may be others
        notes = Notes(arguments=set(map(id, stand_ins)))

        def program(data: list[Number]) -> list[Value]:
            arguments, named = copy = with_stand_ins(given.given, iter(data), iter(stand_ins))
            before = Arguments(copy).parts()
            output = self._f(*arguments, **named)
            if not are_same(Arguments(copy).parts(), before):
                raise changes_an_argument
            return [output]

        example = [kind(number) for kind, number in zip(given.kinds, given.numbers, strict=True)]
        graph = record(program, example, watch, stand_ins, notes=notes)
        now(f"compiling {len(graph):,} nodes")
        recording = Recording(graph, watch.snapshot)
        recording.executable = NodeExecutable(graph, len(stand_ins), self.__name__, result.label)
        asks = watch.walk.mentions(Use.IDENTITY) or TYPE_QUESTIONS & watch.names.keys()
        if asks or notes.kinds_in_arrays:
            recording.kinds = given.kinds
        if (node := recording.executable.node(given)) is not None:
            inputs = list(node.inputs)
            slopes = gradients_of(node, inputs), gradients_of(result, inputs)
            if not (agree(node.data, result.data) and agree(*slopes)):
                raise disagreement(watch.sources)
        return recording
