"""`step_through`: the forward pass, then the backward pass edge by edge."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chalkgrad.engine import Step, Value
from chalkgrad.engine.graph.foreign.adoption import adopt, twins
from chalkgrad.engine.symbol import Label

from ..drawing import folding
from ..drawing.boxes import Diagram
from ..drawing.problem_sheets import solvable
from ..style import check_looks
from .moves import Passes, edge_to_blame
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
    digits: int | None = None,
    data: str = "data",
    grad: str = "grad",
) -> "Stepper":
    """Step through the graph of `root`. It needs no `backward()`, and changes no `.grad`.

    With `quiz=True` it asks for each share before showing it. The other options are `draw`'s,
    except that text has 6 significant digits unless `digits` is given.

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
    check_looks(theme, direction, 4 if digits is None else digits)
    root = adopt(root, data, grad)
    focus, names = twins(root, [focus, names])
    if focus is None and not quiz and (blamed := edge_to_blame(root)):
        focus = blamed[0]  # which keeps it out of any folded box
    passes = Passes.over(Diagram.of(root, level, focus, names), digits or 4)
    return Stepper(passes, quiz, direction, theme, digits)


@dataclass(repr=False, eq=False)
class Stepper:
    """It shows itself in a notebook, prints as text, and saves as a page."""

    passes: Passes
    quiz: bool
    direction: str | None
    theme: str | None
    digits: int | None

    @property
    def steps(self) -> list[Step]:
        return self.passes.steps

    @property
    def latex(self) -> str:
        """Both passes, in pieces that each fit a slide. They need `amsmath` and `graphicx`.

        In beamer, put them in a frame with `allowframebreaks`. A quiz has blanks.
        """
        from .step_latex import steps_as_latex

        passes = self.passes
        if self.quiz:
            passes = replace(passes, diagram=solvable(passes.diagram))
        return steps_as_latex(passes, blanks=self.quiz)

    def save_frames(self, folder: str | os.PathLike[str], suffix: str = ".svg") -> list[Path]:
        """One picture for each step, for slides: step-001.svg and so on, or .png or .pdf."""
        from .step_pictures import save_frames

        return save_frames(self.passes, folder, suffix, self.direction, self.theme)

    def save_as(self, path: str | os.PathLike[str]) -> Path:
        """Write one .html file that works offline."""
        from ..pages.sandbox import save_page
        from .stepper_page import stepper_page  # here, so that printing loads no Graphviz

        page = stepper_page(self.passes, self._text(), self.quiz, self.direction, self.theme)
        return save_page(path, page, instead="; for slides there are .latex and .save_frames")

    def __repr__(self) -> str:
        """Every step. Text has room for more than a picture has, so it folds much later."""
        passes, diagram = self.passes, self.passes.diagram
        fits = len(passes.values) <= folding.MOST_BOXES and len(passes.steps) <= folding.MOST_LINKS
        has_own_arrays = diagram.arrays and diagram.names.is_traced
        if fits and diagram.level is None and not (diagram.is_unfolded or has_own_arrays):
            passes = replace(passes, diagram=Diagram(diagram.names, "op"))
        return passes_as_text(passes, self.digits, blanks=self.quiz)

    def _repr_html_(self) -> str:
        from .stepper_page import notebook_output

        return notebook_output(self.passes, self._text(), self.quiz, self.direction, self.theme)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self._text())

    def _text(self) -> str:
        """What is stored beside the page, and so is as folded as the page is."""
        return passes_as_text(self.passes, self.digits, blanks=self.quiz)
