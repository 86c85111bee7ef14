"""Runs a pure program once on stand-ins for its inputs, and keeps the graph."""

from collections.abc import Callable, Sequence
from typing import Any

from ..compat.closure import Closure
from ..graph.view import inputs_of, nodes_under, op_of, record_of
from ..ops.table_lookup import LOOKUP, noting_lookups
from ..stand_ins.reals import as_float
from ..value import Value
from .agreement import disagreement
from .contents import wrapped_by
from .recorded_graph import Graph
from .refusal import RecordingError, failure, place_of_definition
from .traps import Datum
from .watching import Watch


def record(
    program: Callable[[list[Value]], Sequence[Any]],
    example: Sequence[float],
    watch: Watch,
    parameters: Sequence[Value] = (),
    eagerly: Callable[[], Any] | None = None,
    leaf: type[Value] = Datum,
) -> Graph:
    """The graph of `program`, whose eager run `watch` has seen. `parameters` are captured first.

    `eagerly` runs it on plain numbers. `leaf` is Value if the eager path gives it Values too.
    """
    inputs = [leaf(float(number)) for number in example]
    lines_seen = len(watch.snapshot.lines) if not watch.refusal else 0
    try:
        with noting_lookups() as lookups:
            results = watch.rehearse_as(eagerly, lambda: program(list(inputs)))
        outputs = [
            r if isinstance(r, Value) else Value(as_float(r, "each result")) for r in results
        ]
    except Exception as error:
        raise watch.refusal or failure("recording", error, *watch.sources) from error
    if 0 < lines_seen < len(watch.snapshot.lines):  # it went another way with stand-ins
        raise disagreement(watch.sources)

    # The Values that the snapshot reached were there before the call. Other leaves are constants.
    others = dict.fromkeys(watch.snapshot.values)
    order = nodes_under([*outputs, *lookups], {*inputs, *parameters, *others})
    for parameter in parameters:
        others.pop(parameter, None)
    used = set(outputs).union(*map(inputs_of, order)) if others else set()
    captured = [value for value in others if value in used]
    if parameters and not set(nodes_under(filter(op_of, captured))).isdisjoint(parameters):
        raise RecordingError(
            "the code keeps a result that was computed from the parameters before this call",
            place_of_definition(*watch.sources),
        )
    return _numbered(inputs, [*parameters, *captured], order, outputs, watch)


def _numbered(
    inputs: list[Value],
    captured: list[Value],
    order: list[Value],
    outputs: list[Value],
    watch: Watch,
) -> Graph:
    graph = Graph(len(inputs), captured)
    numbers: dict[Any, int] = dict(zip(inputs + captured, range(2**62), strict=False))
    made: dict[tuple[Any, tuple[int, ...]], int] = {}
    ops = set()
    for node in order:
        op, sources, operands, result = record_of(node)
        if op is None:
            numbers[node] = graph.constant(result)
            continue
        if op not in ops:
            ops.add(op)
            _check(op, operands, watch)
        if op is LOOKUP and watch.snapshot.questions and len({s is None for s in sources[1:]}) > 1:
            cause = "the code asks for a type, and looks up in a table of both Values and numbers"
            raise RecordingError(cause, place_of_definition(*watch.sources))
        found: tuple[Any, ...] = tuple(map(numbers.get, sources))
        if None in found:
            pairs = zip(found, operands, strict=True)
            found = tuple([graph.constant(plain) if n is None else n for n, plain in pairs])
        number = made.get((op, found))
        if number is None:  # a repeat, as of g / length in a loop, is computed once
            number = made[op, found] = graph.add(op, found)
        numbers[node] = number
    graph.outputs = tuple(numbers[output] for output in outputs)
    return graph


def _check(op: Any, operands: Sequence[float], watch: Watch) -> None:
    if type(op) is Closure:
        place = place_of_definition(op.run) or place_of_definition(*watch.sources)
        raise RecordingError(str(op.refusal("native code")), place)
    if wrapped_by(op) != []:  # it is the user's, and the forward pass did not run its partials
        try:
            watch.rehearse_formulas(lambda: op.slopes_at(op.value_at(operands), operands))
        except Exception as error:
            raise failure(f"a partial of {op.name}", error, *op.partials) from error
