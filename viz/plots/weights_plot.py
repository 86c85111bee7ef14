"""A layer's weights as a Hinton diagram."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chalkgrad.engine import Value
from chalkgrad.engine.stand_ins.reals import is_real
from chalkgrad.nn import MLP, Layer, Neuron

from ..style import number
from .shared_axes import BESIDE, BLUE, ORANGE, add_legend, axes, floats, matplotlib


def plot_weights(
    weights: Any,
    *,
    layer: int | None = None,
    inputs: Sequence[Any] | None = None,
    units: Sequence[Any] | None = None,
    ax: Any = None,
) -> Any:
    """A Hinton diagram: a square for each weight, with its size as area and its sign as colour.

    Takes a Layer, a Neuron, a matrix with a row for each unit, or an MLP. Of an MLP it shows the
    weights into `layer`, by default 2, the first after the inputs. `inputs` and `units` name the
    columns and the rows.
    """
    matrix, first_input, first_unit = _weight_matrix(weights, layer)
    rows, columns = matrix.shape
    largest = float(np.abs(matrix).max())
    cell = min(0.45, 8 / columns, 6 / rows)
    ax = axes(ax, max(3.6, 1.2 + cell * columns), 1.5 + cell * rows)

    row, column = np.indices(matrix.shape).reshape(2, -1)
    half = 0.45 * np.sqrt(np.abs(matrix.ravel()) / (largest or 1))
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    squares = np.column_stack([column, row])[:, None] + half[:, None, None] * corners
    faces = np.array(matplotlib().colors.to_rgba_array([BLUE, ORANGE]))[
        (matrix.ravel() < 0).astype(int)
    ]
    ax.add_collection(
        matplotlib().collections.PolyCollection(squares, facecolors=faces, linewidths=0)
    )
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), aspect="equal")
    ax.set(xlabel="from input" if first_input == 1 else "from unit", ylabel="to unit")
    _name_ticks(ax.xaxis, inputs, "inputs", first_input, columns)
    _name_ticks(ax.yaxis, units, "units", first_unit, rows)
    if inputs is not None and max(len(str(name)) for name in inputs) > 3:
        ax.tick_params(axis="x", labelrotation=90)
    keys = [
        matplotlib().lines.Line2D([], [], marker="s", ls="", color=colour)
        for colour in (BLUE, ORANGE)
    ]
    sizes = [f"+{number(largest, 3)}", f"−{number(largest, 3)}"]
    add_legend(ax, keys, sizes, title="full square", **BESIDE)
    return ax


def _weight_matrix(source: Any, layer: int | None) -> tuple[Any, int, int]:
    """The weights, and the numbers of the first input and the first unit."""
    first_input = first_unit = 1
    if isinstance(source, MLP):
        sizes, layer = source.sizes, 2 if layer is None else layer
        if layer not in range(2, len(sizes) + 1):
            raise ValueError(f"layer must be from 2 to {len(sizes)}, as layer 1 is the input")
        first_input, first_unit = 1 + sum(sizes[: layer - 2]), 1 + sum(sizes[: layer - 1])
        source = source.layers[layer - 2]
    elif layer is not None:
        raise ValueError("layer= chooses a layer of an MLP, so leave it out for anything else")
    if isinstance(source, (Layer, Neuron)):
        source = [neuron.w for neuron in getattr(source, "neurons", [source])]
    grid = np.atleast_2d(np.asarray(source, dtype=object))
    if (
        grid.ndim != 2
        or not grid.size
        or not all(isinstance(w, Value) or is_real(w) for w in grid.flat)
    ):
        raise TypeError("plot_weights takes an MLP, a Layer, a Neuron or a matrix of numbers")
    matrix = floats(grid.flat).reshape(grid.shape)
    if not np.isfinite(matrix).all():
        raise ValueError("some weights are inf or NaN, so they have no size to draw")
    return matrix, first_input, first_unit


def _name_ticks(axis: Any, names: Sequence[Any] | None, role: str, first: int, count: int) -> None:
    if names is None:
        places = range(0, count, 1 if count <= 16 else -(-count // 8))
        axis.set_ticks(places, [str(first + place) for place in places])
    elif len(names) == count:
        axis.set_ticks(range(count), [str(name) for name in names], parse_math=False)
    else:
        raise ValueError(f"{role} needs {count} names, but has {len(names)}")
