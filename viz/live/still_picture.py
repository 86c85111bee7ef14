"""What an untrusted notebook shows in place of the playground: the network before any training."""

import base64
from collections import Counter
from collections.abc import Sequence

from ..style import PALETTES, sign_role
from .network_units import Unit

_WIDTH, _HEIGHT = 640, 260
_MOST_LINKS = 300  # the strongest


def still_picture(units: Sequence[Unit], weights: Sequence[float], summary: str) -> str:
    note = f"<p>{summary}<br>Run the cell, or trust the notebook, to watch the model learn.</p>"
    if not units:
        return note
    sizes, filled, spots = Counter(unit.column for unit in units), Counter[int](), []
    for unit in units:
        filled[unit.column] += 1
        down = (filled[unit.column] - 0.5) / sizes[unit.column]
        spots.append((round(_WIDTH * (unit.column + 0.5) / len(sizes)), round(_HEIGHT * down)))

    colours, shapes = PALETTES["light"], []
    links = [
        (weights[k], spots[i], spots[j]) for j, unit in enumerate(units) for i, k in unit.links
    ]
    links = sorted(links, key=lambda link: -abs(link[0]))[:_MOST_LINKS]
    for weight, (x0, y0), (x1, y1) in links:
        middle, width = (x0 + x1) // 2, 0.5 + 3 * abs(weight / (links[0][0] or 1))
        shapes.append(
            f'<path d="M{x0} {y0}C{middle} {y0} {middle} {y1} {x1} {y1}" opacity=".6" '
            f'stroke="{colours[sign_role(weight)]}" stroke-width="{width:.1f}"/>'
        )
    for unit, (x, y) in zip(units, spots, strict=True):
        radius = min(13, 0.4 * _HEIGHT / sizes[unit.column])
        shapes.append(f'<circle cx="{x}" cy="{y}" r="{radius:.1f}" fill="{colours["card"]}"/>')
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" fill="none" '
        f'stroke="{colours["muted"]}">{"".join(shapes)}</svg>'
    )
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return f'<img src="{source}" alt="The network before training">{note}'
