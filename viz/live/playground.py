"""`playground`: a page that trains a copy of a model while the reader watches."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from chalkgrad.engine.graph.names import counted
from chalkgrad.engine.native import RecordingError
from chalkgrad.nn import half_squared_error
from chalkgrad.nn.optimizers import Optimizer
from chalkgrad.nn.training.eager_steps import EagerSteps
from chalkgrad.nn.training.examples import Examples, Floats
from chalkgrad.nn.training.mistakes import NO_WEIGHT_REACHED
from chalkgrad.nn.training.native_steps import check_optimizer, pure_settings_ahead, record_cost
from chalkgrad.nn.training.preparation import prepare

from ..pages.sandbox import notebook_output, save_page
from ..style import check_looks
from .playground_page import Page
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
    theme: str | None = None,
) -> "Playground":
    """A page that trains a copy of `model`, with no kernel or network, and shows its gradients.

    The keywords are `fit`'s, and n steps in the page give the weights of `fit(..., steps=n)`.
    `test` is held-out `(X, Y)`. The model and the optimiser are left as they are.

    >>> from chalkgrad.nn import MLP, datasets
    >>> playground(MLP(2, [4, 1], activation="tanh", seed=0), *datasets.xor())
    <playground: 17 parameters, 4 examples. Show it in a notebook, or .save_as("page.html")>
    """
    check_looks(theme)
    steps, schedule = prepare(
        model, X, Y, loss=loss, optimizer=optimizer, epochs=None, steps=1,
        batch_size=batch_size, reduction="mean", shuffle=shuffle, seed=seed,
    )  # fmt: skip
    if any(data.ragged for data in (steps.X, steps.Y)):
        raise ValueError("a playground needs rows of one length: make them so with pad()")
    parts = [steps] if test is None else [steps, _held_out(steps, test)]
    parameters = list(dict.fromkeys(steps.parameters))
    examples = sum(len(part.X) for part in parts)
    numbers = examples * (steps.X.width + steps.Y.width)
    _check_size(len(parameters), MOST_PARAMETERS, "parameters", "a smaller model")
    _check_size(numbers, MOST_NUMBERS, "numbers of data", "fewer rows")

    try:
        check_optimizer(steps.optimizer)
        pure_settings_ahead(steps.optimizer, 1)
        recording = record_cost(model, loss, steps.X, steps.Y, parameters, with_outputs=True)
        edges = sum(map(len, recording.operands))
        work = edges * max(examples, schedule.largest_batch)
        _check_size(edges, MOST_EDGES, "edges in an example's graph", "a smaller model")
        _check_size(work, MOST_WORK, "edges over all the examples", "fewer rows or a smaller model")
        table = np.vstack([_checked_rows(part) for part in parts])
        trained = set(steps.optimizer.params)
        leaves = [node for node, p in enumerate(parameters, recording.inputs) if p in trained]
        if recording.outputs[0] not in recording.downstream(leaves):
            raise ValueError(NO_WEIGHT_REACHED)
        names = column_names(X, steps.X.width), column_names(Y, steps.Y.width)
        recorded = RecordedModel(recording, parameters, model)
        page = Page(recorded, steps, schedule, table, *names)
        size = f"{counted(len(parameters), 'parameter')}, {counted(len(steps.X), 'example')}"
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


def _held_out(steps: EagerSteps, test: Any) -> EagerSteps:
    if not isinstance(test, (tuple, list)) or len(test) != 2:
        raise TypeError("test is a pair of held-out data, as in test=(X_test, Y_test)")
    X, Y = Examples(test[0], "test's X"), Examples(test[1], "test's Y")
    shapes, wanted = (X.row_shape, Y.row_shape), (steps.X.row_shape, steps.Y.row_shape)
    if len(X) != len(Y) or not len(X) or shapes != wanted:
        raise ValueError(
            f"test needs as many rows of X as of Y, shaped {wanted[0]} and {wanted[1]} like the "
            f"training rows, but has {len(X)} of shape {shapes[0]} "
            f"and {len(Y)} of shape {shapes[1]}"
        )
    return replace(steps, X=X, Y=Y)


def _check_size(size: int, most: int, what: str, way_out: str) -> None:
    if size > most:
        raise ValueError(
            f"a playground holds up to {most:,} {what}, but this has {size:,}: "
            f"take {way_out}, or train with fit"
        )


def _checked_rows(steps: EagerSteps) -> Floats:
    """X beside Y. A few targets meet the real loss, which can say in words why one is wrong."""
    rows = np.arange(len(steps.X))
    X, Y = steps.X.take(rows), steps.Y.take(rows)
    firsts = np.unique(Y, axis=0, return_index=True)[1]
    for row in firsts if len(firsts) <= _TARGETS_TRIED else firsts[[0, 1, -1]]:
        steps.checked_cost(int(row))
    return np.hstack([X, Y])
