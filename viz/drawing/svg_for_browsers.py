"""Finishing Graphviz's SVG for a browser.

Graphviz places each run of text by itself, with the widths of its own fonts, and shifts scripts in
a way that some browsers ignore. Here each line becomes one centred element for the browser to set.
"""

import itertools
import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..style import PALETTES
from .dot_labels import IN_PLACE, SANS, SERIF

OURS = "typeset"  # the class of the nodes to finish. Any that a user adds stay as they are.
_SHIFTS = {"sub": 3.5, "super": -5.5, None: 0.0}
_WIDTHS = {**dict.fromkeys("0123456789", 0.556), "(": 0.333, ")": 0.333}  # in ems


def finish(source: bytes, follow_theme: bool) -> str:
    svg = ElementTree.fromstring(source)
    for element in svg.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.tail = None
        if element.tag != "text":
            element.text = None
    for group in list(svg.iter("g")):
        group[:] = [part for part in group if part.tag != "title"]  # internal names, as tooltips
        if OURS in group.get("class", "").split():
            _finish_node(group)
    svg.attrib.update({"xmlns": "http://www.w3.org/2000/svg", "font-family": SANS})
    markup = ElementTree.tostring(svg, encoding="unicode")
    rules = f"svg .letter{{font-family:{SERIF};font-style:italic}}"
    if follow_theme:
        rules += f"@media (prefers-color-scheme:dark){{{_darkening(markup)}}}"
    return markup.replace(">", f"><style>{rules}</style>", 1)


def _darkening(svg: str) -> str:
    """Style rules that turn a light drawing into a dark one."""
    dark = PALETTES["dark"]
    return "".join(
        f'[{part}="{light}"]{{{part}:{dark[role]}}}'
        for role, light in PALETTES["light"].items()
        for part in ("fill", "stroke")
        if f'{part}="{light}"' in svg
    )


def _finish_node(group: Element) -> None:
    shapes = list(itertools.takewhile(lambda part: part.tag != "text", group))
    squares = [part for part in group[len(shapes) :] if part.tag != "text"]
    cells = [part for part in group if part.get("font-family") == IN_PLACE]
    runs = [part for part in group.iter("text") if part.get("font-family") != IN_PLACE]
    if not shapes:
        return
    if shapes[0].tag == "ellipse":
        centre = float(shapes[0].attrib["cx"])
    else:
        xs, ys = _corners(shapes[0])
        centre = (min(xs) + max(xs)) / 2
        # A folded box, which Graphviz outlines twice, becomes a pile of cards.
        shapes = [_card(shapes[0], xs, ys, 3.5 * depth) for depth in reversed(range(len(shapes)))]
    lines = itertools.groupby(runs, key=lambda run: run.attrib["y"])
    for cell in cells:
        del cell.attrib["font-family"]
    centred = [_line(list(line), centre, y) for y, line in lines]
    group[:] = [*shapes, *_merged(squares), *centred, *cells]


def _merged(squares: list[Element]) -> list[Element]:
    """One path for each shade of a heat map, which is a tenth the size of its polygons."""
    paths: dict[tuple[str, str], str] = {}
    for square in squares:
        xs, ys = _corners(square)
        paint = square.attrib["fill"], square.get("fill-opacity", "1")
        width, height = max(xs) - min(xs), max(ys) - min(ys)
        outline = f"M{min(xs):g} {min(ys):g}h{width:g}v{height:g}h{-width:g}z"
        paths[paint] = paths.get(paint, "") + outline
    return [
        Element("path", fill=fill, opacity=opacity, d=d) for (fill, opacity), d in paths.items()
    ]


def _corners(shape: Element) -> tuple[list[float], list[float]]:
    outline = shape.get("d") or shape.attrib["points"]
    numbers = [float(found) for found in re.findall(r"-?[\d.]+", outline)]
    return numbers[::2], numbers[1::2]


def _card(shape: Element, xs: list[float], ys: list[float], offset: float) -> Element:
    place = {
        "x": min(xs) + offset,
        "y": min(ys) + offset,
        "width": max(xs) - min(xs),
        "height": max(ys) - min(ys),
    }
    paint = {name: value for name, value in shape.items() if name not in ("d", "points")}
    return Element("rect", {name: f"{x:.1f}" for name, x in place.items()}, rx="7", **paint)


def _line(runs: list[Element], centre: float, y: str) -> Element:
    line = Element("text", {"text-anchor": "middle", "xml:space": "preserve"}, y=y)
    line.set("x", f"{centre:.1f}")
    height = 0.0
    stretches = [
        (shift, list(stretch))
        for shift, stretch in itertools.groupby(runs, key=lambda run: run.get("baseline-shift"))
    ]
    below = 0.0  # the width of a subscript that a superscript may stand above
    for shift, stretch in stretches:
        spans = [_span(run) for run in stretch]
        width = sum(map(_width, stretch))
        if _SHIFTS[shift] != height:
            spans[0].set("dy", f"{_SHIFTS[shift] - height:g}")
        if shift == "super" and below:
            spans[0].set("dx", f"{-min(below, width):.1f}")
        height, below = _SHIFTS[shift], width if shift == "sub" else 0.0
        line.extend(spans)
    return line


def _span(run: Element) -> Element:
    span = Element("tspan", {"font-size": f"{float(run.attrib['font-size']):g}"})
    span.attrib.update(
        {name: run.attrib[name] for name in ("fill", "font-weight") if run.get(name)}
    )
    if run.get("font-style"):
        span.set("class", "letter")
    span.text = (run.text or "").replace("\xa0", " ")
    return span


def _width(run: Element) -> float:
    return float(run.attrib["font-size"]) * sum(_WIDTHS.get(c, 0.45) for c in run.text or "")
