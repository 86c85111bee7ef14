"""What the matplotlib plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chalkgrad.engine import Value

from ..style import NEGATIVE, POSITIVE

BLUE, ORANGE = POSITIVE["light"], NEGATIVE["light"]
# The rest of Okabe and Ito's colours for colour-blind readers, and two more for ten classes.
COLOURS = [BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#C5B800"]
COLOURS += ["#7B3294", "#8C510A"]


def matplotlib() -> Any:
    """Imported on first use, so that `from chalkgrad.viz import *` works without it."""
    try:
        import matplotlib.pyplot
    except ModuleNotFoundError:
        raise ModuleNotFoundError("plots need matplotlib: pip install matplotlib") from None
    return matplotlib


def axes(ax: Any, width: float, height: float) -> Any:
    if ax is None:
        _, ax = matplotlib().pyplot.subplots(figsize=(width, height), layout="constrained")
    return ax


BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}  # covers nothing


def add_legend(ax: Any, handles: Any, names: Sequence[Any], **placing: Any) -> None:
    # Named afterwards, since matplotlib hides a name that starts with _ and typesets one with $.
    legend = ax.legend(handles, ["?"] * len(names), **placing)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False)


def floats(numbers: Any) -> Any:
    return np.array([x.data if isinstance(x, Value) else x for x in numbers], dtype=float)
