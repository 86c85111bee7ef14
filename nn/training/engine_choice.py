"""The choice between ordinary Values and machine code, for `fit` and for `predict`."""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any, Generic, NamedTuple, TypeVar

from chalkgrad.engine import DomainError, Value
from chalkgrad.engine.graph.view import inputs_of, nodes_under
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.native.availability import HOW_TO_INSTALL, is_installed, tell
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM, total
from chalkgrad.engine.recording.draws import Generators

T = TypeVar("T")

SAMPLES = 3  # how many examples a model is recorded on

# Rough costs, in the time that the eager engine takes for one edge of a graph. They are fixed, so
# that the same program always takes the same path and gives the same bits.
_EAGER_PER_NODE = 8
_EAGER_PER_EXAMPLE = 100
_NATIVE_START = 1_200_000  # loading LLVM and compiling a small graph
_NATIVE_PER_NODE = 200
_NATIVE_PER_EDGE = 20
_NATIVE_PER_EDGE_OF_CODE = 12_000
_SUMS = (WEIGHTED_SUM, total)  # whose code does not grow with their length
_ALWAYS_ENOUGH_EXAMPLES = 30_000
_FEWEST_EXAMPLES = 24  # recording alone runs the model several times


class Choice(NamedTuple, Generic[T]):
    native: T | None
    reason: str = ""  # why not
    advice: str = ""  # to give if the run turns out to be long


def choose(
    native: bool | None,
    examples: float,
    trial: Callable[[int], Sequence[Value]],
    sources: Sequence[Any],
    build: Callable[[Sequence[Value]], T],
) -> Choice[T]:
    """`trial` runs the user's `sources` on a sample, and `build` is given what it made."""
    if native not in (None, True, False):
        raise TypeError(f"native is True, False or None, not {native!r}")
    if native is not None and not native:
        return Choice(None, "native=False")
    if not is_installed():
        if native:
            raise ImportError(f"native=True needs the native back end: {HOW_TO_INSTALL}")
        advice = f"for long runs at native speed, {HOW_TO_INSTALL}"
        return Choice(None, "the `fast` extra is not installed", advice)
    too_short = Choice[T](None, "the run is too short to repay compiling")
    if not native and examples < _FEWEST_EXAMPLES:
        return too_short
    generators = Generators(sources)
    try:
        results = trial(0)  # a mistake in the model or the data is raised here, as itself
    finally:
        generators.rewind()
    if not native and not _repays_compiling(examples, results):
        return too_short
    try:
        return Choice(build(results))
    except RecordingError as refusal:
        if isinstance(refusal.__cause__, DomainError):  # a sample is at fault: let it say which
            for sample in range(1, SAMPLES):
                trial(sample)
        return Choice(None, give_way(refusal, native))


def give_way(refusal: RecordingError, native: bool | None) -> str:
    if native:
        raise refusal
    tell(f"running on the slower eager engine, because {refusal}")
    return str(refusal)


def _repays_compiling(examples: float, results: Sequence[Value]) -> bool:
    if examples >= _ALWAYS_ENOUGH_EXAMPLES:
        return True
    eager, native = _EAGER_PER_EXAMPLE, _NATIVE_START
    depths: dict[Any, int] = {}
    kinds = set()  # like nodes share their code
    for node in (node for node in nodes_under(results) if node._rule):
        inputs = inputs_of(node)
        depths[node] = 1 + max(map(depths.get, inputs, repeat(0)), default=0)
        kinds.add((node._rule, depths[node], 2 if node._rule in _SUMS else len(inputs)))
        eager += _EAGER_PER_NODE + len(inputs)
        native += _NATIVE_PER_NODE + _NATIVE_PER_EDGE * len(inputs)
    native += _NATIVE_PER_EDGE_OF_CODE * sum(edges for _, _, edges in kinds)
    return examples * eager > native
