"""A classifier's decision boundary in the plane."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chalkgrad.nn import MLP

from .shared_axes import BESIDE, BLUE, COLOURS, ORANGE, add_legend, axes, matplotlib

CLEARLY = 0.1  # past a cut. Outputs that are fitted to a target of 0 may all be just below 0


def plot_boundary(
    model: Any,
    X: Any,
    Y: Any = None,
    *,
    threshold: float | None = None,
    resolution: int = 150,
    ax: Any = None,
) -> Any:
    """Where a model of two inputs changes its answer, with the examples on top.

    Several outputs vote by the largest. One output is cut at `threshold`. By default that is 0.5
    after a sigmoid output, and for two labels it is whichever of 0 (a logit) and their midpoint
    (a fitted target) gets more examples right. Otherwise it is 0.
    """
    points = np.asarray(X, dtype=float)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise ValueError(f"plot_boundary needs X with two columns, but its shape is {points.shape}")
    classes = None if Y is None else _classes(Y, len(points))
    margin = 0.15 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    sides = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, resolution)
    across, up = np.meshgrid(*sides.T)
    outputs = model.predict(np.column_stack([across.ravel(), up.ravel()]))
    outputs = outputs.reshape(resolution, resolution, -1)

    ax = axes(ax, 5.8, 4)
    names = [] if classes is None else list(np.unique(classes))
    if outputs.shape[2] == 1:
        cut = _threshold(model, points, classes) if threshold is None else threshold
        _shade_one_output(ax, across, up, outputs[..., 0] - cut)
        # Two classes take the colours of the two sides, and so does one, by where it lies.
        palette = [ORANGE, BLUE, *COLOURS[2:]][len(names) == 1 and int(names[0] > cut) :]
    else:
        _shade_classes(ax, across, up, outputs)
        palette = [_colour(int(name)) for name in names]
    if classes is None:
        ax.scatter(*points.T, s=22, color="#555555", edgecolors="white", linewidths=0.6)
    else:
        dots = [
            ax.scatter(
                *points[classes == name].T,
                s=26,
                marker="osD^v"[place % 5],
                color=palette[place % len(palette)],
                edgecolors="white",
                linewidths=0.6,
                zorder=3,
            )
            for place, name in enumerate(names)
        ]
        add_legend(ax, dots, [f"y = {name:g}" for name in names], **BESIDE)
    ax.set(xlabel="$x_1$", ylabel="$x_2$")
    return ax


def _classes(Y: Any, count: int) -> Any:
    targets = np.asarray(Y, dtype=float)
    if targets.ndim not in (1, 2) or len(targets) != count:
        raise ValueError(f"Y needs one label for each of X's {count} rows, not {targets.shape}")
    targets = targets.reshape(count, -1)
    classes = targets.argmax(axis=1) if targets.shape[1] > 1 else targets[:, 0]
    if len(np.unique(classes)) > 2 * len(COLOURS):
        raise ValueError("Y has over 20 different values, but a boundary parts a few classes")
    return classes


def cuts_to_try(ends_in_sigmoid: bool, labels: Sequence[float]) -> list[float]:
    """Where one output may part two classes. The one to get the most examples right wins.

    In a tie it is the first to get the most of them clearly right.
    """
    if ends_in_sigmoid:
        return [0.5]
    return [0.0, float(labels[0] + labels[1]) / 2] if len(labels) == 2 else [0.0]


def _threshold(model: Any, points: Any, classes: Any) -> float:
    last = model.layers[-1].neurons[0] if isinstance(model, MLP) else model
    ends_in_sigmoid = getattr(getattr(last, "activation", None), "name", "") == "sigmoid"
    labels = [] if classes is None else [0, 1] if set(classes) <= {0, 1} else sorted(set(classes))
    if len(cuts := cuts_to_try(ends_in_sigmoid, labels)) == 1:
        return cuts[0]
    outputs, sides = model.predict(points)[:, 0], np.where(classes == labels[1], 1, -1)
    return max(cuts, key=lambda cut: [np.sum((outputs - cut) * sides > x) for x in (0, CLEARLY)])


def _shade_one_output(ax: Any, across: Any, up: Any, scores: Any) -> None:
    reach = float(np.percentile(np.abs(scores), 75)) or 1.0
    shades = matplotlib().colors.LinearSegmentedColormap.from_list(
        "", [_tint(ORANGE), "white", _tint(BLUE)]
    )
    levels = np.linspace(-reach, reach, 11)
    ax.contourf(across, up, scores, levels, cmap=shades, extend="both")
    if scores.min() < 0 < scores.max():
        ax.contour(across, up, scores, [0], colors="#333333", linewidths=1.2)


def _shade_classes(ax: Any, across: Any, up: Any, outputs: Any) -> None:
    for winner in np.unique(outputs.argmax(axis=2)):
        lead = outputs[..., winner] - np.delete(outputs, winner, axis=2).max(axis=2)
        ax.contourf(across, up, lead, [0, np.inf], colors=[_tint(_colour(winner))])
        if lead.min() < 0 < lead.max():
            ax.contour(across, up, lead, [0], colors="#333333", linewidths=0.8)


def _colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def _tint(colour: str) -> Any:
    return 0.7 + 0.3 * np.array(matplotlib().colors.to_rgb(colour))
