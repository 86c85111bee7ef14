"""`Drawing`: a `graphviz.Digraph` that needs no Graphviz on the system."""

import base64
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import graphviz

from chalkgrad.engine.plumbing.files import write_file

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

    def pipe(
        self,
        format: str | None = None,
        renderer: str | None = None,
        formatter: str | None = None,
        *,
        quiet: bool = True,
        engine: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """The picture in any of Graphviz's formats: bytes, or text if `encoding` is given."""
        kind = ":".join(filter(None, (format or self.format, renderer, formatter))).lower()
        if kind.split(":")[0] not in graphviz.FORMATS:
            raise ValueError(f"Graphviz has no format {kind!r}: try svg, png or pdf")
        picture = _run_graphviz(self.source, kind, engine or self.engine)
        return picture.decode(encoding) if encoding else picture

    def render(
        self,
        filename: Any = None,
        directory: Any = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        *,
        outfile: Any = None,
        quiet_view: bool = False,
        **options: Any,
    ) -> str:
        """As in `graphviz`: save the source, then the picture beside it, and return its path."""
        if outfile is not None:
            format = format or Path(outfile).suffix[1:]
            filename = filename or Path(outfile).with_suffix(".gv")
        picture = self.pipe(format, **options)
        source = self.save(filename, directory=directory)
        target = Path(self.directory, outfile) if outfile else f"{source}.{format or self.format}"
        write_file(target, picture)
        if cleanup:
            os.remove(source)
        if view or quiet_view:
            graphviz.view(target, quiet=quiet_view)
        return os.fspath(target)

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
        f'<img alt="A graph of values and their gradients" style="max-width:100%" '
        f'src="data:image/svg+xml;base64,{data}">'
    )


def _run_graphviz(source: str, kind: str, engine: str) -> bytes:
    if dot := shutil.which("dot"):
        command = [dot, f"-T{kind}", f"-K{engine}"]
    else:  # -P keeps a student's own random.py, say, from being imported
        command = [sys.executable, "-P", "-c", _BUNDLED_DOT, kind, engine]
    try:
        done = subprocess.run(command, input=source.encode(), capture_output=True)
        if done.returncode == 0:
            return done.stdout
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    except OSError as error:
        reason = str(error)
    raise RuntimeError(
        f"Graphviz could not make the {kind} ({reason}). If it is missing, run "
        '`pip install "pygraphviz>=2.0.4"` or install it with `apt install graphviz`, '
        "`brew install graphviz` or `winget install graphviz`; saving as .dot needs neither"
    )
