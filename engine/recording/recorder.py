"""Runs a program on a few examples, and keeps its graph if that is the same every time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..compat.closure import Closure
from ..graph.view import inputs_of, nodes_under, record_of
from ..stand_ins.reals import as_float
from ..value import Value
from .draws import Generators
from .recorded_graph import Graph, Nodes
from .refusal import RecordingError, failure, place_of_definition
from .traps import DRAWS, Datum, refusal, traps_set

Program = Callable[[list[Value]], Sequence[Any]]


class _Run(NamedTuple):
    inputs: list[Value]
    outputs: list[Value]
    order: list[Value]  # without the inputs and the parameters


def record(
    program: Program,
    examples: Sequence[Sequence[float]],
    sources: Sequence[Any],
    parameters: Sequence[Value] = (),
    leaf: type[Value] = Datum,
) -> Graph:
    """The graph of `program`, from two examples or more. `parameters` are captured first.

    `sources` are the user's callables behind the program, which an error should point to.
    `leaf` is Value if the eager path gives the program Values too.
    """
    generators = Generators(sources)

    def run(example: Sequence[float]) -> _Run:
        return _run(program, [leaf(number) for number in example], parameters)

    try:
        with traps_set():
            runs = [run(example) for example in examples]
            if generators.are_busy():
                raise RecordingError(
                    "another thread is drawing random numbers, which would hide this code's draws"
                )
            if generators.moved():
                raise refusal(DRAWS, generators.place_of_draw(lambda: run(examples[0])))
    except Exception as error:
        raise failure("recording", error, *sources) from error
    finally:
        generators.rewind()

    # What two runs have in common was there before either of them.
    common = set(runs[0].order).intersection(runs[1].order)
    captured = [*parameters, *(node for node in runs[0].order if node in common)]
    if parameters and not {x for node in common for x in inputs_of(node)}.isdisjoint(parameters):
        raise RecordingError(
            "the code keeps a result that was computed from the parameters before this call",
            place_of_definition(*sources),
        )
    numbers = dict(zip(captured, range(len(examples[0]), 2**62), strict=False))
    first, *others = (_flatten(run, captured, numbers, sources) for run in runs)
    if any(other != first for other in others):
        raise RecordingError(
            "the graph or its plain numbers change from call to call, so the code has hidden "
            "state or draws random numbers",
            place_of_definition(*sources),
        )
    return first


def _run(program: Program, inputs: list[Value], parameters: Sequence[Value]) -> _Run:
    results = program(list(inputs))
    outputs = [r if isinstance(r, Value) else Value(as_float(r, "each result")) for r in results]
    return _Run(inputs, outputs, nodes_under(outputs, {*inputs, *parameters}))


def _flatten(
    run: _Run, captured: list[Value], captured_numbers: dict[Value, int], sources: Sequence[Any]
) -> Graph:
    graph = Graph(len(run.inputs), captured)
    numbers: dict[Any, int] = captured_numbers | {x: place for place, x in enumerate(run.inputs)}
    made: dict[tuple[Any, Nodes], int] = {}
    for node in run.order:
        if node in numbers:
            continue
        op, inputs, operands, result = record_of(node)
        if op is None:
            numbers[node] = graph.constant(result)
        elif type(op) is Closure:
            place = place_of_definition(op.run) or place_of_definition(*sources)
            raise RecordingError(str(op.refusal("native code")), place)
        else:
            found: list[Any] = list(map(numbers.get, inputs))
            if None in found:
                pairs = zip(found, operands, strict=True)
                found = [graph.constant(plain) if n is None else n for n, plain in pairs]
            recipe = op, tuple(found)
            if recipe not in made:  # a repeat, as of g / length in a loop, is computed once
                made[recipe] = graph.add(*recipe)
            numbers[node] = made[recipe]
    graph.outputs = tuple(numbers[output] for output in run.outputs)
    return graph
