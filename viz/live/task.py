"""What a model is being asked to do, as far as its data shows."""

from typing import NamedTuple

import numpy as np

from chalkgrad.engine.graph.names import shorten
from chalkgrad.nn.training.examples import Floats


class Classes(NamedTuple):
    values: list[float]  # each class's target, or its index
    labels: list[int]  # each row's class

    @property
    def names(self) -> list[str]:
        return [f"{value:g}".replace("-", "−") for value in self.values]


def find_classes(targets: Floats, outputs: int) -> Classes | None:
    """None if the targets are amounts."""
    values, width = np.unique(targets), targets.shape[1]
    if outputs == 1:
        labels = (targets[:, 0] == values[-1]).astype(np.int64)
        return Classes(values.tolist(), labels.tolist()) if (width, len(values)) == (1, 2) else None
    if width == 1 and set(values) <= set(range(outputs)):
        return Classes([*range(outputs)], targets[:, 0].astype(np.int64).tolist())
    if width == outputs and set(values) == {0, 1} and (targets.sum(axis=1) == 1).all():
        return Classes([*range(outputs)], targets.argmax(axis=1).tolist())
    return None


def column_names(data: object, count: int) -> list[str]:
    """Those of a data frame or a series, if somebody has named them."""
    names = list(getattr(data, "columns", [getattr(data, "name", None)]))
    are_words = len(names) == count and all(isinstance(name, str) for name in names)
    return [shorten(name, 24) for name in names] if are_words else []


def span(numbers: Floats | tuple[int, int]) -> tuple[float, float]:
    """The ends of an axis that holds these numbers, with room for the labels inside the plot."""
    low, high = float(np.min(numbers)), float(np.max(numbers))
    spare = 0.2 * (high - low) or max(1.0, abs(low) / 10)
    return low - spare, high + spare
