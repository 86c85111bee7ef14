"""`Drawing`: a `graphviz.Digraph` that needs no Graphviz on the system."""

import base64
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import graphviz

from chalkgrad.engine.plumbing.files import write_file
from chalkgrad.engine.plumbing.long_work import at_work

from ..style import palette
from .dot_labels import SANS
from .svg_for_browsers import finish

FORMATS = ("svg", "png", "pdf", "dot")
_PNG_DOTS_PER_INCH = 144

# Run in a process of its own, where it can be interrupted and its warnings stay out of notebooks.
_BUNDLED_DOT = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog=sys.argv[2]))
"""
_ADVICE = {  # by a sign in what Graphviz said
    '"neato" not recognized': "It lacks a plugin: run `apt install libgvplugin-neato-layout8`",
    "cannot open shared object": "This system lacks libraries that it needs: run `apt install "
    "libglib2.0-0 libexpat1 libx11-6 libxext6 libxrender1 fonts-liberation`",
    "": 'If it is missing, run `pip install "pygraphviz>=2.0.4"` or install it with '
    "`apt install graphviz`, `brew install graphviz` or `winget install graphviz`",
}
# A picture in a page takes the system's theme unless it is told the page's. These are the marks of
# a dark page in JupyterLab, VS Code, Colab, marimo and most sites.
_FOLLOW_THE_PAGE = (
    "<style>.chalkgrad-drawing{color-scheme:light}:is([data-jp-theme-light=false],.vscode-dark,"
    "[theme=dark],.dark,[data-theme=dark]) .chalkgrad-drawing{color-scheme:dark}</style>"
)


class Drawing(graphviz.Digraph):  # type: ignore[misc]
    """A picture. It shows itself in a notebook, and `save_as` writes it to a file."""

    @classmethod
    def blank(cls, theme: str | None, **layout: str) -> "Drawing":
        colours = palette(theme)
        return cls(
            graph_attr={"bgcolor": colours["paper"], "class": theme or "any-theme", **layout},
            node_attr={"fontname": SANS, "fontsize": "13", "fontcolor": colours["ink"]},
            edge_attr={"color": colours["line"], "arrowsize": "0.6"},
        )

    def save_as(self, path: str | os.PathLike[str]) -> Path:
        """Write an .svg, .png, .pdf or .dot file, going by the suffix."""
        kind = Path(path).suffix.lower()[1:]
        if kind not in FORMATS:
            hint = "; step_through(root).save_as writes pages" if kind == "html" else ""
            raise ValueError(
                f"cannot save a drawing as {os.fspath(path)!r}: "
                f"end the name with .svg, .png, .pdf or .dot{hint}"
            )
        if kind in ("svg", "dot"):
            return write_file(path, self.svg() if kind == "svg" else self.source)
        sharp = self.copy()
        if kind == "png":
            sharp.graph_attr.setdefault("dpi", str(_PNG_DOTS_PER_INCH))
        return write_file(path, sharp.pipe(kind))

    def svg(self) -> str:
        """Compact SVG. Unless a theme was chosen, it turns dark where its surroundings are."""
        return finish(self.pipe("svg"), self.graph_attr.get("class") == "any-theme")

    # graphviz's `pipe` and `render` check their arguments, and then call these three to run `dot`.

    def _pipe_lines(self, engine: str, format: str, lines: Iterable[str], **options: Any) -> bytes:
        kind = ":".join(filter(None, (format, options["renderer"], options["formatter"])))
        if options["neato_no_op"] and engine == "neato":  # Graphviz's own names for -n1 and -n2
            engine = f"nop{options['neato_no_op']:d}"
        return _run_graphviz("".join(lines), kind, engine)

    def _pipe_lines_string(self, *arguments: Any, encoding: str, **options: Any) -> str:
        return self._pipe_lines(*arguments, **options).decode(encoding)

    def _render(self, engine: str, format: str, source: str, **options: Any) -> str:
        endings = filter(None, (options["formatter"], options["renderer"], format))
        target = Path(options["outfile"] or ".".join([source, *endings]))
        if options["raise_if_result_exists"] and target.exists():
            raise graphviz.FileExistsError(f"output file exists: {os.fspath(target)!r}")
        if target.resolve() == Path(source).resolve() and not options["overwrite_filepath"]:
            raise ValueError(f"outfile {target.name!r} is the source: pass overwrite_source=True")
        return os.fspath(write_file(target, self._pipe_lines(engine, format, self, **options)))

    def _repr_mimebundle_(
        self, include: Iterable[str] | None = None, exclude: Iterable[str] | None = None, **_: Any
    ) -> dict[str, str]:
        svg = self.svg()
        # An untrusted notebook refuses SVG as such, but shows it inside an <img>.
        bundle = {"text/html": image_tag(svg), "image/svg+xml": svg}
        wanted = set(include or bundle) - set(exclude or ())
        return {kind: content for kind, content in bundle.items() if kind in wanted}

    def __repr__(self) -> str:
        return '<a drawing: show it in a notebook, or call .save_as("graph.svg")>'


def image_tag(svg: str) -> str:
    data = base64.b64encode(svg.encode()).decode()
    return (
        f'<img class="chalkgrad-drawing" alt="A graph of values and their gradients" '
        f'style="max-width:100%" src="data:image/svg+xml;base64,{data}">{_FOLLOW_THE_PAGE}'
    )


def _run_graphviz(source: str, kind: str, engine: str) -> bytes:
    """The system's Graphviz may lack a plugin, and the bundled one a library, so try both."""
    # -P keeps a student's own random.py, say, from being imported.
    commands = [[sys.executable, "-P", "-c", _BUNDLED_DOT, kind, engine]]
    if dot := shutil.which("dot"):
        commands.insert(0, [dot, f"-T{kind}", f"-K{engine}"])
    reasons = []
    for command in commands:
        try:
            with at_work("laying out", now=time.monotonic):
                done = subprocess.run(command, input=source.encode(), capture_output=True)
            if done.returncode == 0:
                return done.stdout
            said = done.stderr.decode(errors="replace").strip()
            reasons.append(said if command[0] == dot else said.rpartition("\n")[2])
        except OSError as error:
            reasons.append(str(error))
    advice = next(advice for sign, advice in _ADVICE.items() if sign in " ".join(reasons))
    raise RuntimeError(
        f"Graphviz could not make the {kind} ({'; '.join(reasons)}). {advice}; "
        "saving as .dot needs no Graphviz"
    )
