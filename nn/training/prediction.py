"""`predict`: a model's outputs for many examples."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from chalkgrad.engine import Value
from chalkgrad.engine.plumbing.progress import Progress
from chalkgrad.engine.recording.agreement import agree, disagreement
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.stand_ins.reals import as_float

from .eager_steps import name_the_row
from .engine_choice import SAMPLES, choose
from .examples import NUMBERS_AT_ONCE, Examples, Floats

_FORWARD_SHARE = 0.35  # of the eager engine's time for a training example
_EAGER_ROWS = 16  # between looks at the progress bar


def predict(model: Any, X: Any, native: bool | None = None) -> Floats:
    """A 2-D array with a row of outputs for each row of X. `native` is as for `fit`."""
    X = Examples(X, "X")
    if not len(X):
        raise ValueError("X has no rows, so there is nothing to predict")
    sample_rows = np.arange(SAMPLES) % len(X)
    program, _, advice = choose(
        native,
        len(X) * _FORWARD_SHARE,
        lambda sample: _outputs(model, X, int(sample_rows[sample])),
        [model],
        lambda trial: _compile(model, X, X.take(sample_rows), trial),
    )
    at_once = _EAGER_ROWS
    if program:
        at_once = min(program.examples_per_call(), 1 + NUMBERS_AT_ONCE // max(1, X.width))
    parts = []
    with contextlib.closing(Progress(len(X), "row", advice=advice)) as bar:
        for start in range(0, len(X), at_once):
            rows = np.arange(start, min(start + at_once, len(X)))
            if program:
                part = program.run(X.take(rows))
                for place in np.flatnonzero(~np.isfinite(part).all(axis=1)):
                    part[place] = [v.data for v in _outputs(model, X, start + int(place))]
            else:
                part = np.array([[v.data for v in _outputs(model, X, int(row))] for row in rows])
            parts.append(part)
            bar.reach(start + len(rows))
    return np.concatenate(parts)


def _compile(model: Any, X: Examples, samples: Floats, trial: Sequence[Value]) -> Any:
    from chalkgrad.engine.native.run.executables import TableExecutable  # which loads LLVM

    parameters = model.parameters() if hasattr(model, "parameters") else []
    graph = record(lambda x: _flat(model(X.arrange(x))), samples.tolist(), [model], parameters)
    program = TableExecutable(graph)
    if not agree(program.run(samples[:1])[0], [output.data for output in trial]):
        raise disagreement([model])
    return program


def _outputs(model: Any, X: Examples, row: int) -> list[Value]:
    x = X.example(row)
    try:
        return _flat(model(x))
    except Exception as error:
        name_the_row(error, row)
        raise


def _flat(outputs: Any) -> list[Value]:
    if isinstance(outputs, Value):
        return [outputs]
    if isinstance(outputs, Iterable) and not isinstance(outputs, str):
        return [value for part in outputs for value in _flat(part)]
    return [Value(as_float(outputs, "each of a model's outputs"))]
