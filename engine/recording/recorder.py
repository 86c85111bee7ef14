"""Runs a pure program once on stand-ins for its inputs, and keeps the graph."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import count, filterfalse
from typing import Any

from ..compat.closure import Closure
from ..graph.view import inputs_of, nodes_under, op_of, record_of
from ..node import Node
from ..ops.definition import Op
from ..stand_ins.reals import Number, as_float
from ..value import Value
from .bytecode import SETS_ITEM, UNKNOWN, Use
from .contents import CONTAINERS
from .datum import Notes, datum_for
from .purity import full_name, is_users_op
from .recorded_graph import Graph, Nodes
from .refusal import RecordingError, failure, place_of_definition
from .walk import Walk
from .watching import TYPE_QUESTIONS, Watch, check_formulas

_ABOUT_ONE_VALUE = {"label", "op", "inputs", "is_leaf", "_prev", "_op", "getattr"}
# An array of whole numbers drops the fraction of what is put in it, and one of stand-ins does not.
# So of NumPy, such code may use operators, ufuncs and these alone, which put nothing in an array.
_READ_AN_ARRAY = re.compile(
    r"(as)?array|ndarray|float64|zeros|ones|eye|arange|shape|size|ndim|copy|item|tolist|T|transpose"
    r"|reshape|ravel|flatten|squeeze|split|append|concatenate|[hv]?stack|tile|repeat|expand_dims"
    r"|sum|cumsum|diff|prod|mean|var|std|norm|dot|outer|einsum|linspace|(zeros|ones)_like"
)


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
    if any("float" not in kind.__name__ for kind in notes.kinds_in_arrays):
        for name in sorted(filterfalse(_READ_AN_ARRAY.fullmatch, _uses_of_numpy(watch.walk))):
            how = "an assignment" if name == SETS_ITEM else f"`{name}`"
            cause = f"{how} may write into an array of whole numbers, which drops fractions"
            raise RecordingError(cause, names.get(name, ""), "for native speed give it floats")
    if notes.has_mixed_table and (asked := sorted(TYPE_QUESTIONS & names.keys())):
        cause = "the code asks for a type, and looks up in a table whose entries differ in type"
        raise RecordingError(cause, names[asked[0]])


def _uses_of_numpy(walk: Walk) -> Iterator[str]:
    """The name of each function and method that the code may call, but for ufuncs."""
    numpy = sys.modules["numpy"]
    for name in walk.mentions(Use.ATTRIBUTE, Use.STRING):
        if name == SETS_ITEM or name in {*vars(numpy.ndarray), "at"} - {*vars(object)}:
            yield name
    for thing in filter(callable, walk.reached()):
        homes = full_name(thing), full_name(type(thing))
        if any(home.startswith("numpy.") for home in homes) and type(thing) is not numpy.ufunc:
            yield getattr(thing, "__name__", type(thing).__name__)


def _numbered(
    inputs: list[Value],
    captured: list[Value],
    order: list[Value],
    outputs: list[Value],
    place: str,
) -> Graph:
    graph = Graph(len(inputs), captured)
    numbers: dict[Value | None, int] = dict(zip(inputs + captured, count()))
    made: dict[tuple[Op, Nodes], int] = {}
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


def _check(op: Op | Closure, operands: Sequence[float], place: str) -> None:
    if isinstance(op, Closure):
        place = place_of_definition(op.run) or place
        raise RecordingError(str(op.refusal("native code")), place)
    if is_users_op(op):  # the forward pass did not run its partials
        try:
            check_formulas(lambda: op.slopes_at(op.value_at(operands), operands), op)
        except Exception as error:
            raise failure(f"a partial of {op.name}", error, *op.partials) from error
