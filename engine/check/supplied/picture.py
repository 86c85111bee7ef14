"""Which entries are off, as a small picture for a notebook."""

import base64
import html

import numpy as np

from ..point.report import VERDICTS
from .arguments import Array

_COLOURS = ("#d1242f", "#e3a008", "#8250df", "#c4c9cf", "#b7dfc3")  # in the order of the verdicts
_MOST_CELLS = 60  # along each side. Beyond that, a cell shows the worst of several entries.


def picture(verdicts: dict[str, Array]) -> str:
    worst_first = sorted(verdicts, key=lambda name: verdicts[name].min())
    figures = [_grid(name, grid) for name, grid in verdicts.items() if name in worst_first[:12]]
    used = sorted({int(code) for grid in verdicts.values() for code in np.unique(grid)})
    key = " ".join(f'<span style="color:{_COLOURS[k]}">■</span> {VERDICTS[k]}' for k in used)
    return (
        '<div style="display:flex;flex-wrap:wrap;gap:6px 18px;align-items:flex-start">'
        f"{''.join(figures)}</div><p>{key}</p>"
    )


def _grid(name: str, verdicts: Array) -> str:
    grid = verdicts.reshape(-1, verdicts.shape[-1] if verdicts.ndim else 1)
    for axis, length in enumerate(grid.shape):
        grid = np.minimum.reduceat(grid, range(0, length, -(-length // _MOST_CELLS)), axis)
    cell = min(14, 240 // max(grid.shape))
    side, (height, width) = cell - (cell > 5), np.multiply(grid.shape, cell)
    paths = ""
    for code in np.unique(grid):
        corners = np.argwhere(grid == code) * cell
        squares = "".join(f"M{x} {y}h{side}v{side}h-{side}z" for y, x in corners)
        paths += f'<path fill="{_COLOURS[code]}" d="{squares}"/>'
    title = html.escape(f"{name} {verdicts.shape or ''}")
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">{paths}</svg>'
    # As an image, because a notebook that is not trusted drops an inline SVG.
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return f'<div><code>{title}</code><br><img alt="The verdicts on {title}" src="{source}"></div>'
