"""What the matplotlib plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chalkgrad.engine import Value

from .style import NEGATIVE, POSITIVE

try:
    import matplotlib as mpl
    from matplotlib import pyplot
except ModuleNotFoundError:
    raise ModuleNotFoundError("plots need matplotlib: pip install matplotlib") from None

__all__ = ["BESIDE", "BLUE", "COLOURS", "ORANGE", "add_legend", "axes", "floats", "mpl"]

BLUE, ORANGE = POSITIVE["light"], NEGATIVE["light"]
# The rest of Okabe and Ito's colours for colour-blind readers, and two more for ten classes.
COLOURS = [BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#C5B800"]
COLOURS += ["#7B3294", "#8C510A"]


def axes(ax: Any, width: float, height: float) -> Any:
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}  # covers nothing


def add_legend(ax: Any, handles: Any, names: Sequence[Any], **placing: Any) -> None:
    # Named afterwards, since matplotlib hides a name that starts with _ and typesets one with $.
    legend = ax.legend(handles, ["?"] * len(names), **placing)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False)


def floats(numbers: Any) -> Any:
    return np.array([x.data if isinstance(x, Value) else x for x in numbers], dtype=float)
