"""`predict`: a model's outputs for many examples."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from chalkgrad.engine import Value
from chalkgrad.engine.graph.view import numbers_of
from chalkgrad.engine.plumbing.progress import Progress
from chalkgrad.engine.recording import reuse

from .engine_choice import Engine, Task, choose, flat_values
from .examples import NUMBERS_AT_ONCE, Examples, Floats, name_the_row

_FORWARD_SHARE = 0.35  # of the eager engine's time for a training example


def predict(model: Any, X: Any, native: bool | None = None) -> Floats:
    """A 2-D array with a row of outputs for each row of X. `native` is as for `fit`."""
    X = Examples(X, "X")
    if not len(X):
        raise ValueError("X has no rows, so there is nothing to predict")

    def build(recording: reuse.Recording) -> Engine:
        from chalkgrad.engine.native.run.executables import TableExecutable  # which loads LLVM

        if recording.executable:
            recording.executable.read_captured()
        else:
            recording.executable = TableExecutable(recording.graph)
        return lambda x: (recording.executable.run(x)[0], [])

    task = Task(lambda x: flat_values(model(x)), [X], [model])
    choice = choose(
        native, len(X) * _FORWARD_SHARE, task, lambda: 0, lambda row: _outputs(model, X, row), build
    )
    with contextlib.closing(Progress(len(X), "row", advice=choice.advice)) as bar:
        if not choice.recording:
            return _eagerly(model, X, choice.first, bar)
        try:
            return _natively(model, X, choice.recording.executable, bar)
        finally:
            reuse.keep(model, task.purpose, choice.recording)


def _eagerly(model: Any, X: Examples, first: Sequence[Value], bar: Progress) -> Floats:
    first = first or _outputs(model, X, 0)
    table = np.empty((len(X), len(first)))
    for row in range(len(X)):
        outputs = _outputs(model, X, row) if row else first
        if len(outputs) != len(first):
            raise ValueError(
                f"row {row} gives {len(outputs)} outputs and row 0 gives {len(first)}, so they "
                "make no array: call the model on each row, or pad the rows"
            )
        table[row] = numbers_of(outputs)
        bar.reach(row + 1)
    return table


def _natively(model: Any, X: Examples, executable: Any, bar: Progress) -> Floats:
    at_once = min(executable.examples_per_call(), 1 + NUMBERS_AT_ONCE // max(1, X.width))
    parts = []
    for start in range(0, len(X), at_once):
        part = executable.run(X.take(np.arange(start, min(start + at_once, len(X)))))
        for place in np.flatnonzero(~np.isfinite(part).all(axis=1)):
            part[place] = numbers_of(_outputs(model, X, start + int(place)))
        parts.append(part)
        bar.reach(start + len(part))
    return np.concatenate(parts)


def _outputs(model: Any, X: Examples, row: int) -> list[Value]:
    x = X.example(row)
    try:
        return flat_values(model(x))
    except Exception as error:
        name_the_row(error, row)
        raise
