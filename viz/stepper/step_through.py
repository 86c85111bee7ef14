"""`step_through`: the forward pass, then the backward pass edge by edge."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chalkgrad.engine import Step, Value
from chalkgrad.engine.graph.names import names_for
from chalkgrad.engine.graph.neurons import Wiring
from chalkgrad.engine.plumbing.files import write_file
from chalkgrad.engine.symbol import Label

from ..drawing import folding
from ..drawing.boxes import Diagram
from ..style import check_looks
from .moves import Passes
from .step_text import passes_as_text


def step_through(
    root: Value,
    *,
    quiz: bool = False,
    level: str | None = None,
    focus: Value | None = None,
    names: Mapping[Value, Label] | None = None,
    direction: str | None = None,
    theme: str | None = None,
) -> "Stepper":
    """Step through the graph of `root`. It needs no `backward()`, and changes no `.grad`.

    With `quiz=True` it asks for each share before showing it. The other options are `draw`'s.

    >>> x = Value(3)
    >>> y = x * x
    >>> print(step_through(y))
    Forward pass
      x = 3
      y = x·x = 9
    <BLANKLINE>
    Backward pass, from ∂y/∂y = 1
             upstream × local = share  total  rule
      y → x         1 ×     3 =     3      3  ∂y/∂x = x
      y → x         1 ×     3 =     3      6  ∂y/∂x = x
    """
    check_looks(theme, direction)
    wiring = Wiring(root)
    diagram = Diagram(wiring, {**names_for(wiring.order), **(names or {})}, level, focus)
    return Stepper(Passes.over(diagram), quiz, direction, theme)


@dataclass(repr=False, eq=False)
class Stepper:
    """It shows itself in a notebook, prints as text, and saves as a page."""

    passes: Passes
    quiz: bool
    direction: str | None
    theme: str | None

    @property
    def steps(self) -> list[Step]:
        return self.passes.steps

    def save_as(self, path: str | os.PathLike[str]) -> Path:
        """Write one .html file that works offline."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"cannot save a stepper as {os.fspath(path)!r}: end the name with .html, "
                "or use draw(root).save_as for a picture"
            )
        return write_file(path, self._page().document())

    def __repr__(self) -> str:
        """Every step. Text has room for more than a picture has, so it folds much later."""
        passes, diagram = self.passes, self.passes.diagram
        fits = len(passes.values) <= folding.MOST_BOXES and len(passes.steps) <= folding.MOST_LINKS
        if fits and diagram.level is None and len(diagram.boxes) < len(passes.values):
            passes = replace(passes, diagram=Diagram(diagram.wiring, diagram.given_names, "op"))
        return passes_as_text(passes)

    def _repr_html_(self) -> str:
        return str(self._page().notebook_output())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # A notebook stores this beside the HTML, so it is as folded as the picture is.
        printer.text(passes_as_text(self.passes))

    def _page(self) -> Any:
        from .stepper_page import Page  # here, so that printing the steps loads no Graphviz

        return Page(self.passes, self.quiz, self.direction, self.theme)
