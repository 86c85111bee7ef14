"""`playground`: a page that trains a copy of a model while the reader watches."""

import math
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from chalkgrad.engine.graph.names import counted
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.stand_ins.reals import as_float
from chalkgrad.nn import TrainingWarning, half_squared_error
from chalkgrad.nn.optimizers import Optimizer
from chalkgrad.nn.training.batches import Schedule
from chalkgrad.nn.training.eager_steps import EagerSteps
from chalkgrad.nn.training.examples import Examples, Floats
from chalkgrad.nn.training.mistakes import NO_WEIGHT_REACHED, untrained
from chalkgrad.nn.training.native_steps import check_optimizer, pure_settings_ahead, record_cost
from chalkgrad.nn.training.problem import Problem

from ..pages.sandbox import notebook_output, save_page
from ..style import check_looks
from .playground_page import Page, Table
from .recorded_model import RecordedModel
from .task import column_names
from .to_javascript import TranslationError

MOST_PARAMETERS = 10_000
MOST_NUMBERS = 250_000  # in the data
MOST_EDGES = 50_000  # in one example's graph
MOST_WORK = 50_000_000  # edges times examples: what one look at the loss costs
_TARGETS_TRIED = 30


def playground(
    model: Any,
    X: Any,
    Y: Any,
    *,
    loss: Callable[[Any, Any], Any] = half_squared_error,
    optimizer: Optimizer | None = None,
    batch_size: int | None = None,
    shuffle: bool = True,
    seed: Any = None,
    test: tuple[Any, Any] | None = None,
    threshold: float | None = None,
    theme: str | None = None,
) -> "Playground":
    """A page that trains a copy of `model`, with no kernel or network, and shows its gradients.

    The keywords are `fit`'s, and n steps in the page give the weights of `fit(..., steps=n)`.
    `test` is held-out `(X, Y)`. `threshold` is where one output parts two classes, as in
    `plot_boundary`. The model and the optimiser are left as they are.

    >>> from chalkgrad.nn import MLP, datasets
    >>> playground(MLP(2, [4, 1], activation="tanh", seed=0), *datasets.xor())
    <playground: 17 parameters, 4 examples. Show it in a notebook, or .save_as("page.html")>
    """
    check_looks(theme)
    if threshold is not None and not math.isfinite(threshold := as_float(threshold, "threshold")):
        raise ValueError(f"threshold is a finite number, not {threshold}")
    problem = Problem.of(model, X, Y, loss)
    schedule = Schedule.of(len(problem.X), None, 1, batch_size, shuffle, seed)
    optimizer = problem.adopt_optimizer(optimizer, schedule)
    if problem.X.ragged or problem.Y.ragged:
        raise ValueError("a playground needs rows of one length: make them so with pad()")
    parts = [problem] if test is None else [problem, _held_out(problem, test)]
    parameters = list(dict.fromkeys(problem.parameters))
    examples = sum(len(part.X) for part in parts)
    numbers = examples * (problem.X.width + problem.Y.width)
    _check_size(len(parameters), MOST_PARAMETERS, "parameters", "a smaller model")
    _check_size(numbers, MOST_NUMBERS, "numbers of data", "fewer rows")

    try:
        check_optimizer(optimizer)
        pure_settings_ahead(optimizer, 1)
        recording = record_cost(model, loss, problem.X, problem.Y, parameters, with_outputs=True)
        edges = sum(map(len, recording.operands))
        work = edges * max(examples, schedule.largest_batch)
        _check_size(edges, MOST_EDGES, "edges in an example's graph", "a smaller model")
        _check_size(work, MOST_WORK, "edges over all the examples", "fewer rows or a smaller model")
        checkers = [EagerSteps(part, optimizer, mean=True) for part in parts]
        table = np.vstack([_checked_rows(checker) for checker in checkers])
        trained = set(optimizer.params)
        leaves = [node for node, p in enumerate(parameters, recording.inputs) if p in trained]
        if recording.outputs[0] not in recording.downstream(leaves):
            raise ValueError(NO_WEIGHT_REACHED)
        if optimizer.checkpoints and not optimizer.step_count:  # then the user did not choose it
            for finding in untrained(model, checkers[0].strays):
                warnings.warn(str(finding), TrainingWarning, stacklevel=2)
        data = Table(table, column_names(X, problem.X.width), column_names(Y, problem.Y.width))
        recorded = RecordedModel(recording, parameters, model)
        page = Page(recorded, problem, optimizer, schedule, data, threshold)
        size = f"{counted(len(parameters), 'parameter')}, {counted(len(problem.X), 'example')}"
        return Playground(page.document(theme), page.still_picture(), size)
    except (RecordingError, TranslationError) as refusal:
        cause = str(refusal).replace("for native speed ", "")
        raise RecordingError(
            f"{cause}. A playground runs one recorded graph, with no Python behind it: change "
            "that code, or train with fit and look at plot_history and plot_boundary"
        ) from None


@dataclass(frozen=True, repr=False)
class Playground:
    """It shows itself in a notebook, and saves as a page. It holds the model as it was."""

    document: str
    picture: str  # for where scripts may not run
    size: str

    def save_as(self, path: str | os.PathLike[str]) -> Path:
        """Write one .html file that works offline."""
        return save_page(path, self.document)

    def __repr__(self) -> str:
        return f'<playground: {self.size}. Show it in a notebook, or .save_as("page.html")>'

    def _repr_html_(self) -> str:
        return notebook_output(self.document, self.picture, "Watch the network learn")


def _held_out(problem: Problem, test: object) -> Problem:
    if not isinstance(test, (tuple, list)) or len(test) != 2:
        raise TypeError("test is a pair of held-out data, as in test=(X_test, Y_test)")
    X, Y = Examples(test[0], "test's X"), Examples(test[1], "test's Y")
    shapes, wanted = (X.row_shape, Y.row_shape), (problem.X.row_shape, problem.Y.row_shape)
    if len(X) != len(Y) or not len(X) or shapes != wanted:
        raise ValueError(
            f"test needs as many rows of X as of Y, shaped {wanted[0]} and {wanted[1]} like the "
            f"training rows, but has {len(X)} of shape {shapes[0]} "
            f"and {len(Y)} of shape {shapes[1]}"
        )
    return replace(problem, X=X, Y=Y)


def _check_size(size: int, most: int, what: str, way_out: str) -> None:
    if size > most:
        raise ValueError(
            f"a playground holds up to {most:,} {what}, but this has {size:,}: "
            f"take {way_out}, or train with fit"
        )


def _checked_rows(steps: EagerSteps) -> Floats:
    """X beside Y. A few targets meet the real loss, which can say in words why one is wrong."""
    problem = steps.problem
    rows = np.arange(len(problem.X))
    X, Y = problem.X.take(rows), problem.Y.take(rows)
    firsts = np.unique(Y, axis=0, return_index=True)[1]
    for row in firsts if len(firsts) <= _TARGETS_TRIED else firsts[[0, 1, -1]]:
        steps.checked_cost(int(row))
    return np.hstack([X, Y])
