"""The loss against time, for one run or several."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from chalkgrad.nn import History

from .shared_axes import COLOURS, add_legend, axes, floats, matplotlib

_MOST_NAMED_RUNS = 12


def plot_history(
    *runs: Any, labels: Sequence[Any] | None = None, log: bool | None = None, ax: Any = None
) -> Any:
    """The loss of one or more runs: histories from `fit`, or lists of losses.

    Give them one by one, as a list, or as a dict by name. The loss axis is logarithmic when the
    losses are positive and span more than a factor of 50, unless `log` says otherwise.
    """
    if len(runs) == 1 and isinstance(runs[0], Mapping):
        runs, labels = tuple(runs[0].values()), list(runs[0]) if labels is None else labels
    elif len(runs) == 1 and isinstance(runs[0], Iterable) and all(map(_is_run, runs[0])):
        runs = tuple(runs[0])
    if not runs or not all(map(_is_run, runs)):
        raise TypeError("plot_history takes what fit returned, or a list of losses, for each run")
    if labels is not None and len(labels) != len(runs):
        raise ValueError(f"labels needs one name for each run, not {len(labels)} for {len(runs)}")
    units = {run.unit for run in runs if isinstance(run, History)} or {"step"}
    curves = [floats(getattr(run, "loss", run)) for run in runs]

    ax = axes(ax, 6, 3.4)
    is_crowd = labels is None and len(runs) > _MOST_NAMED_RUNS  # such as a sweep over seeds
    drawn = []
    for place, curve in enumerate(curves):
        laps, colour = (0, 0) if is_crowd else divmod(place, len(COLOURS))
        dashes = ("-", "--", ":")[laps % 3]
        drawn += ax.plot(
            np.arange(1, len(curve) + 1),
            curve,
            dashes,
            color=COLOURS[colour],
            lw=1.5,
            alpha=0.4 if is_crowd else 1,
        )
    if labels is None and len(runs) > 1 and not is_crowd:
        labels = [f"run {place}" for place in range(1, len(runs) + 1)]
    if labels is not None:
        for line, label in zip(drawn, labels, strict=True):
            line.set_label(str(label))
        add_legend(ax, drawn, labels)
    losses = np.concatenate(curves)
    losses = losses[np.isfinite(losses)]
    if log or (log is None and len(losses) and 0 < 50 * losses.min() < losses.max()):
        ax.set_yscale("log")
    ax.set(xlabel=" or ".join(sorted(units)), ylabel="loss")
    ax.xaxis.set_major_locator(
        matplotlib().ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10])
    )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _is_run(thing: Any) -> bool:
    return isinstance(thing, (History, list, tuple)) or np.ndim(thing) == 1
