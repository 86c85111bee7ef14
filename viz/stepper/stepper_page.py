"""The stepper as HTML: a page of its own, and a notebook output that wraps that page."""

import base64
import html
import json
import re
import zlib
from importlib import resources
from string import Template

from ..drawing.graph_drawing import Picture
from ..drawing.graphviz_output import image_tag
from ..drawing.svg_for_browsers import recolouring
from ..maths.op_formulas import name_formula
from ..style import PALETTES
from .frames import frames
from .moves import Passes
from .step_text import passes_as_text

# All that HTML looks for inside a <script>. JSON can write the "<" another way.
_ENDS_A_SCRIPT = re.compile(r"<(?=!|/?script)", re.IGNORECASE)


class Page:
    def __init__(
        self, passes: Passes, quiz: bool, direction: str | None, theme: str | None
    ) -> None:
        self.passes, self.quiz, self.theme = passes, quiz, theme
        diagram = passes.diagram
        room = dict.fromkeys(diagram.boxes, 0)  # so that no running total outgrows its box
        for move in passes.moves:
            length = len("…".join(shown for shown, _ in move.gradient)) + move.taker.folded
            room[move.taker] = max(room[move.taker], length)
        picture = Picture(diagram, passes.values, passes.gradients, room=room)
        drawing = picture.drawing(direction, height=480)
        self.svg = drawing.svg()
        self.text = html.escape(passes_as_text(passes), quote=False)

    def document(self) -> str:
        diagram = self.passes.diagram
        played = list(frames(self.passes, self.quiz))
        symbols: dict[str, int] = {}  # many steps use the same ones, so each is stored once
        for term in (term for frame in played for term in frame.get("terms", ())):
            term[0] = symbols.setdefault(term[0], len(symbols))
        data = {
            "quiz": self.quiz,
            "theme": self.theme,
            "frames": played,
            "symbols": list(symbols),
            "findings": [
                {
                    "kind": finding.kind,
                    "message": finding.html,
                    "boxes": list(dict.fromkeys(diagram.box_of[x].number for x in finding.nodes)),
                }
                for finding in self.passes.findings
            ],
        }
        return Template(_asset("stepper.html")).substitute(
            title=html.escape(name_formula(diagram.name_of(diagram.wiring.root)).text),
            style=_colour_rules(self.svg) + _asset("stepper.css"),
            svg=self.svg,
            text=self.text,
            data=_ENDS_A_SCRIPT.sub(
                r"\\u003c", json.dumps(data, ensure_ascii=False, separators=(",", ":"))
            ),
            script=_asset("viewport.js") + _asset("stepper.js"),
        )

    def notebook_output(self) -> str:
        """A picture and a list, which a script swaps for the page where scripts may run."""
        packed = base64.b64encode(zlib.compress(self.document().encode())).decode()
        return Template(_asset("notebook.html")).substitute(
            page=packed, image=image_tag(self.svg), text=self.text, script=_asset("notebook.js")
        )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _colour_rules(svg: str) -> str:
    """Each colour as a variable, set by theme, and the drawing's colours tied to those."""
    light, dark = (
        "".join(f"--{role}:{colour};" for role, colour in colours.items())
        for colours in PALETTES.values()
    )
    variables = {role: f"var(--{role})" for role in PALETTES["light"]}
    rules = recolouring(variables, svg)
    return f":root{{{light}}}:root[data-theme=dark]{{color-scheme:dark;{dark}}}{rules}\n"
