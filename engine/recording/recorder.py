"""Runs a pure program once on stand-ins for its inputs, and keeps the graph."""

from collections.abc import Callable, Sequence
from itertools import filterfalse
from typing import Any

from ..compat.closure import Closure
from ..graph.view import inputs_of, nodes_under, op_of, record_of
from ..node import Node
from ..stand_ins.reals import Number, as_float
from ..value import Value
from .bytecode import SETS_ITEM, UNKNOWN, Use
from .contents import CONTAINERS
from .datum import Notes, datum_for
from .purity import is_users_op
from .recorded_graph import Graph
from .refusal import RecordingError, failure, place_of_definition
from .watching import TYPE_QUESTIONS, Watch, check_formulas

_ABOUT_ONE_VALUE = {"label", "op", "inputs", "is_leaf", "_prev", "_op", "getattr"}
# NumPy's ways to put a number into an array that keeps its type. Its others promote, or raise.
_CASTS_TO_THE_ARRAYS_TYPE = {SETS_ITEM, "flat", "fill", "fill_diagonal", "full_like", "insert"}
_CASTS_TO_THE_ARRAYS_TYPE |= {"put", "put_along_axis", "putmask", "place", "pad", "at", "piecewise"}
_CASTS_TO_THE_ARRAYS_TYPE |= {"apply_along_axis", "vectorize"}


def record(
    program: Callable[[list[Number]], Sequence[Number]],
    example: Sequence[Number],
    watch: Watch,
    parameters: Sequence[Value] = (),
    leaf: Callable[[Number], Number] = datum_for,
    notes: Notes | None = None,
) -> Graph:
    """The graph of `program`, whose sources `watch` has walked. `parameters` are captured first.

    `leaf` is Value if the eager path gives it Values too.
    """
    inputs: list[Value] = []
    notes = notes or Notes()

    def run() -> list[Number]:
        inputs.extend(map(leaf, example))
        results = program(list(inputs))
        return [r if isinstance(r, Node) else Value(as_float(r, "each result")) for r in results]

    try:
        outputs = watch.dry_run(run, notes)
    except Exception as error:
        raise next(iter(notes.refusals), failure("recording", error, *watch.sources)) from error
    _refuse_what_could_tell(watch, notes)

    # The Values that the snapshot reached were there before the call. Other leaves are constants.
    others = dict.fromkeys(watch.snapshot.values)
    order = nodes_under([*outputs, *notes.lookups.values()], {*inputs, *parameters, *others})
    place = place_of_definition(*watch.sources)
    if set(filterfalse(op_of, order)) - set(notes.leaves):
        raise RecordingError("the code reads a Value by a way that cannot be followed", place)
    for parameter in parameters:
        others.pop(parameter, None)
    used = set(outputs).union(*map(inputs_of, order)) if others else set()
    captured = [value for value in others if value in used]
    if parameters and not set(nodes_under(filter(op_of, captured))).isdisjoint(parameters):
        cause = "the code keeps a result that was computed from the parameters before this call"
        raise RecordingError(cause, place)
    return _numbered(inputs, [*parameters, *captured], order, outputs, place)


def _refuse_what_could_tell(watch: Watch, notes: Notes) -> None:
    """A stand-in answers as its number would, but to `is`, to `type` and inside an array."""
    kinds, names = notes.kinds | ({Value} if notes.arguments else set()), watch.names
    compared = watch.walk.mentions(Use.IDENTITY) if kinds else {}
    for name, other in [(key, x) for key in compared for x in watch.walk.held_as(key)]:
        kind = type(other)
        is_hidden = other is UNKNOWN or kind in CONTAINERS or hasattr(kind, "__set__")
        if is_hidden or kind in kinds or (kind is type and other in notes.kinds):
            against = "" if other is UNKNOWN else f", against `{name}`"
            cause = f"the code may tell an input from its stand-in, by `is` or `type`{against}"
            raise RecordingError(cause, compared[name], "for native speed use isinstance")
    of_others = watch.walk.mentions(Use.ATTRIBUTE, Use.GLOBAL) if notes.arguments else {}
    for name in sorted(_ABOUT_ONE_VALUE & of_others.keys()):
        cause = f"the code may ask which Value an argument is, with `{name}`"
        raise RecordingError(cause, of_others[name])
    if notes.kinds_in_arrays and "dtype" in names:
        raise RecordingError("the code asks for the `dtype` of its inputs", names["dtype"])
    has_whole_numbers = not all("float" in kind.__name__ for kind in notes.kinds_in_arrays)
    for name in sorted(_CASTS_TO_THE_ARRAYS_TYPE & names.keys()) if has_whole_numbers else ():
        cause = "the code may write into an array of whole numbers, which drops fractions"
        raise RecordingError(cause, names[name], "for native speed give it floats")
    if notes.has_mixed_table and (asked := sorted(TYPE_QUESTIONS & names.keys())):
        cause = "the code asks for a type, and looks up in a table whose entries differ in type"
        raise RecordingError(cause, names[asked[0]])


def _numbered(
    inputs: list[Value],
    captured: list[Value],
    order: list[Value],
    outputs: list[Value],
    place: str,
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
            _check(op, operands, place)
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


def _check(op: Any, operands: Sequence[float], place: str) -> None:
    if type(op) is Closure:
        place = place_of_definition(op.run) or place
        raise RecordingError(str(op.refusal("native code")), place)
    if is_users_op(op):  # the forward pass did not run its partials
        try:
            check_formulas(lambda: op.slopes_at(op.value_at(operands), operands), op)
        except Exception as error:
            raise failure(f"a partial of {op.name}", error, *op.partials) from error
