"""What a model is being asked to do, as far as its data and its loss show."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chalkgrad.engine.graph.names import shorten
from chalkgrad.nn.training.examples import Floats

_LARGE = 30  # data beyond this is worth scaling


class Classes(NamedTuple):
    names: list[str]
    labels: list[int]  # each row's class
    cut: float  # where a single output passes from the first class to the second
    are_logits: bool
    sure: float  # a lead over the other classes that is worth a strong colour


def find_classes(
    targets: Floats, outputs: int, loss_at: Callable[[list[float]], float]
) -> Classes | None:
    """None if the targets are amounts. `loss_at(outputs)` is against the first row's target."""
    values = np.unique(targets)
    if outputs == 1 and targets.shape[1] == 1 and len(values) == 2:
        names, labels = values, (targets[:, 0] == values[1]).astype(np.int64)
        exact = [float(targets[0, 0])]
        beyond = [exact[0] + (5 if labels[0] else -5)]
    else:
        is_index = targets.shape[1] == 1 and set(values) <= set(range(outputs))
        is_one_hot = set(values) == {0, 1} and (targets.sum(axis=1) == 1).all()
        if outputs == 1 or not (is_index or (is_one_hot and targets.shape[1] == outputs)):
            return None
        names = np.arange(float(outputs))
        labels = targets[:, 0].astype(np.int64) if is_index else targets.argmax(axis=1)
        exact = (names == labels[0]).astype(float).tolist()
        beyond = [5 * x for x in exact]
    # A loss on logits keeps falling beyond the target, and a loss on the target itself does not.
    are_logits = False
    with contextlib.suppress(ArithmeticError, ValueError):
        are_logits = loss_at(beyond) < loss_at(exact)
    low, high = values if outputs == 1 else (0, 1)
    cut, sure = (0, 3) if are_logits else ((low + high) / 2, (high - low) * 0.4)
    shown = [f"{name:g}".replace("-", "−") for name in names]
    return Classes(shown, labels.tolist(), float(cut), are_logits, float(sure))


def column_names(data: Any, count: int) -> list[str]:
    """Those of a data frame or a series, if somebody has named them."""
    names = list(getattr(data, "columns", [getattr(data, "name", None)]))
    are_words = len(names) == count and all(isinstance(name, str) for name in names)
    return [shorten(name, 24) for name in names] if are_words else []


def scale_advice(inputs: Floats, targets: Floats) -> str:
    """The likely cause, should the model get stuck or blow up."""
    for what, name, numbers in ("inputs", "X", inputs), ("targets", "Y", targets):
        if (peak := abs(numbers).max(initial=0)) > _LARGE:
            return f"The {what} reach {peak.round():,.9g}: scale each column of {name} to about 1."
    return ""


def span(numbers: Any) -> tuple[float, float]:
    """The ends of an axis that holds these numbers, with room for the labels inside the plot."""
    low, high = float(np.min(numbers)), float(np.max(numbers))
    spare = 0.2 * (high - low) or max(1.0, abs(low) / 10)
    return low - spare, high + spare
