"""The choice between ordinary Values and machine code, for `fit` and for `predict`."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chalkgrad.engine import Value
from chalkgrad.engine.graph.view import gradients_of, inputs_of, nodes_under, numbers_of, op_of
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.native.availability import HOW_TO_INSTALL, is_installed
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM, total
from chalkgrad.engine.plumbing.long_work import at_work
from chalkgrad.engine.plumbing.progress import tell
from chalkgrad.engine.recording import reuse
from chalkgrad.engine.recording.agreement import agree, disagreement, extreme_examples
from chalkgrad.engine.recording.datum import Notes
from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.refusal import failure
from chalkgrad.engine.recording.snapshot import Snapshot
from chalkgrad.engine.recording.watching import Watch
from chalkgrad.engine.stand_ins.reals import Number, as_float, is_real

from .examples import Examples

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
FEWEST_EXAMPLES = 24  # what a recording costs, even if its machine code is at hand
_MOST_COMPARED, _EDGES_COMPARED = 16, 100_000  # rows that both engines run, and their work

# Given one row of each table, it gives the outputs, and the first one's gradient.
Engine = Callable[..., tuple[ArrayLike, ArrayLike]]


@dataclass
class Task:
    """`program` is given one row of each table, and runs the user's `sources`, the model first."""

    program: Callable[..., Sequence[Value]]
    tables: Sequence[Examples]
    sources: Sequence[object]
    parameters: Sequence[Value] = ()

    @property
    def purpose(self) -> Hashable:
        return tuple((table.row_shape, table.array.dtype.kind) for table in self.tables)

    def check_rows(self) -> None:
        if any(table.ragged for table in self.tables):
            advice = "for native speed use pad and sequence_cross_entropy"
            raise RecordingError("the rows have different lengths", advice=advice)

    def record(self, watch: Watch, row: int = 0) -> Graph:
        self.check_rows()
        notes = Notes()

        def on_flat(flat: list[Number]) -> Sequence[Value]:
            ends = np.cumsum([table.width for table in self.tables]).tolist()
            pairs = zip(self.tables, ends, strict=True)
            rows = [table.arrange(flat[end - table.width : end]) for table, end in pairs]
            notes.kinds_in_arrays.clear()  # those arrays were ours
            return self.program(*rows)

        example = [x for table in self.tables for x in np.ravel(table.example(row)).tolist()]
        return record(on_flat, example, watch, self.parameters, notes=notes)

    def compare(
        self, watch: Watch, graph: Graph, run: Engine, row: int, first: Sequence[Value]
    ) -> None:
        """Raise unless `run` agrees with the eager engine, which gave `first` for this row."""
        arrays = [table.array for table in self.tables]
        examples: list[list[ArrayLike]] = [[array[row] for array in arrays]]
        if watch.names:  # or else all the code is ours, and the same for every row
            most = _EDGES_COMPARED // (1 + sum(map(len, graph.operands)))
            examples += extreme_examples(arrays, min(max(most, 2), _MOST_COMPARED))
        for example in examples:
            outputs, gradients = run(*(np.array(part, float).reshape(1, -1) for part in example))
            if np.isfinite(outputs).all():
                rows = [np.asarray(part).tolist() for part in example]
                try:
                    eager = first or watch.dry_run(partial(self.program, *rows))
                except Exception as error:
                    raise failure("an extreme row", error, *self.sources) from error
                slopes = gradients_of(eager[0], list(self.parameters)) if self.parameters else []
                if not (agree(outputs, numbers_of(eager)) and agree(gradients, slopes)):
                    raise disagreement(self.sources)
            first = ()


class Choice(NamedTuple):
    recording: reuse.Recording | None  # the caller's own, until it hands it to `reuse.keep`
    snapshot: Snapshot | None = None
    first: Sequence[Value] = ()  # from a real call, which the eager engine must not make again
    reason: str = ""  # why there is no recording
    advice: str = ""  # to give if the run turns out to be long


def choose(
    native: bool | None,
    examples: float,
    task: Task,
    row: Callable[[], int],
    run_first: Callable[[int], Sequence[Value]],
    build: Callable[[reuse.Recording], Engine],
    progress: bool | None = None,
) -> Choice:
    """Watch the first example as the eager engine runs it, and record only if that was pure.

    `build` gives a recording its machine code.
    """
    if native not in (None, True, False):
        raise TypeError(f"native is True, False or None, not {native!r}")
    if native is not None and not native:
        return Choice(None, reason="native=False")
    if not is_installed():
        if native:
            raise ImportError(f"native=True needs the native back end: {HOW_TO_INSTALL}")
        advice = f"for long runs at native speed, {HOW_TO_INSTALL}"
        return Choice(None, reason="the `fast` extra is not installed", advice=advice)
    too_short = Choice(None, reason="the run is too short to repay compiling")
    if not native and examples < FEWEST_EXAMPLES:
        return too_short
    try:
        task.check_rows()
        kept = reuse.take(task.sources[0], task.purpose)
        is_usable = kept and kept.graph.captured[: len(task.parameters)] == list(task.parameters)
        if kept and is_usable and (snapshot := kept.holds_for(task.sources)):
            with at_work("compiling", progress):
                build(kept)
            return Choice(kept, snapshot)
    except RecordingError as refusal:
        return Choice(None, reason=give_way(refusal, native))
    with at_work("recording", progress) as now:
        watch, sample = Watch(task.sources), row()
        first = watch.run(lambda: run_first(sample))  # a mistake in the model is raised as itself
        if not native and not _repays_compiling(examples, first):
            return too_short._replace(first=first)
        try:
            recording = reuse.Recording(task.record(watch, sample), watch.snapshot)
            now(f"compiling {len(recording.graph):,} nodes")
            task.compare(watch, recording.graph, build(recording), sample, first)
            return Choice(recording, watch.snapshot, first)
        except RecordingError as error:
            refused = error
    return Choice(None, first=first, reason=give_way(refused, native))


def give_way(refusal: RecordingError, native: bool | None) -> str:
    if native:
        raise refusal
    tell(f"running on the slower eager engine, because {refusal}")
    return str(refusal)


def flat_values(outputs: object) -> list[Value]:
    if isinstance(outputs, Value):
        return [outputs]
    if isinstance(outputs, Iterable) and not isinstance(outputs, str):
        parts = outputs.values() if isinstance(outputs, Mapping) else outputs
        return [value for part in parts for value in flat_values(part)]
    return [Value(outputs if is_real(outputs) else as_float(outputs, "each of a model's outputs"))]


def _repays_compiling(examples: float, results: Sequence[Value]) -> bool:
    if examples >= _ALWAYS_ENOUGH_EXAMPLES:
        return True
    eager, native = _EAGER_PER_EXAMPLE, _NATIVE_START
    depths: dict[Value | None, int] = {}
    kinds = set()  # like nodes share their code
    for node in filter(op_of, nodes_under(results)):
        op, inputs = op_of(node), inputs_of(node)
        depths[node] = 1 + max(map(depths.get, inputs, repeat(0)), default=0)
        kinds.add((op, depths[node], 2 if op in _SUMS else len(inputs)))
        eager += _EAGER_PER_NODE + len(inputs)
        native += _NATIVE_PER_NODE + _NATIVE_PER_EDGE * len(inputs)
    native += _NATIVE_PER_EDGE_OF_CODE * sum(edges for _, _, edges in kinds)
    return examples * eager > native
