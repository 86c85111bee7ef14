"""The stepper as HTML: a page of its own, and a notebook output that wraps that page."""

import html
from collections.abc import Sequence
from string import Template

from chalkgrad.engine import Op
from chalkgrad.engine.graph.view import record_of
from chalkgrad.engine.plumbing.long_work import at_work

from ..drawing.dot_picture import Picture
from ..drawing.graphviz_output import image_tag
from ..live.graph_script import RUNTIME, graph_script
from ..live.to_javascript import TranslationError
from ..maths.op_formulas import name_formula
from ..pages import sandbox
from .moves import Passes
from .page_data import PageData

# In `page/`, each after those that it needs. `controls.js` says what each is for.
_SCRIPTS = (
    "numbers nodes formulas scenes working layout viewport stage source "
    "controls/quiz controls/find controls/findings controls/nudge controls"
)
_FOR_ARRAYS = "arrays/grids arrays/array_scene arrays/blackboard arrays/array_questions "


def stepper_page(
    passes: Passes, text: str, quiz: bool, direction: str | None, theme: str | None
) -> str:
    """`text` is for a reader whose browser runs no scripts."""
    with at_work("writing the page"):
        data = PageData(passes)
        fields = data.as_json() | {"quiz": quiz, "direction": direction}
    calculators = ",".join(_one_op(op, arity) for op, arity in data.formulas.ops)
    has_arrays = bool(passes.diagram.arrays)
    scripts = _FOR_ARRAYS * has_arrays + _SCRIPTS
    return sandbox.document(
        title=f"The gradient of {name_formula(passes.diagram.names(passes.diagram.root))}",
        style=_asset("stepper.css") + _asset("arrays/arrays.css") * has_arrays,
        body=Template(_asset("stepper.html")).substitute(text=html.escape(text, quote=False)),
        script=f"{RUNTIME}const OPS=[{calculators}],WHOLE_GRAPH={_for_nudging(data)};\n"
        + "".join(_asset(f"{name}.js") for name in scripts.split()),
        data=fields,
        theme=theme,
    )


def notebook_output(
    passes: Passes, text: str, quiz: bool, direction: str | None, theme: str | None
) -> str:
    """Where scripts may not run, it is a picture and a list. A quiz leaves its answers off both."""
    gradients = {} if quiz else passes.gradients
    picture = Picture(passes.diagram, passes.values, gradients, theme, digits=passes.digits)
    picture.learners_gradients = {} if quiz else passes.learners_gradients
    fallback = (
        f"{image_tag(picture.drawing(direction, height=480).svg())}<details><summary>The steps "
        "as a list (run the cell, or trust the notebook, to play them)</summary>"
        f"<pre>{html.escape(text, quote=False)}</pre></details>"
    )
    page = stepper_page(passes, text, quiz, direction, theme)
    return sandbox.notebook_output(page, fallback, "Step through the gradient")


def _asset(name: str) -> str:
    return sandbox.asset(__package__, f"page/{name}")


def _one_op(op: Op, arity: int) -> str:
    """For the page to check a line of working with."""
    return _script([None] * arity + [op], [*[()] * arity, range(arity)], [0.0] * (arity + 1), ())


def _for_nudging(data: PageData) -> str:
    """The page's nodes, after a node for each constant."""
    if data.diagram.arrays or not data.diagram.is_unfolded:
        return "null"
    records = list(map(record_of, data.nodes))
    constants = [x for r in records for source, x in zip(*r[1:3], strict=True) if source is None]
    places = iter(range(len(constants)))
    operands = [
        [next(places) if x is None else len(constants) + data.number[x] for x in record.inputs]
        for record in records
    ]
    return _script(
        [None] * len(constants) + [record.op for record in records],
        [*[()] * len(constants), *operands],
        constants + [data.passes.values[node] for node in data.nodes],
    )


def _script(
    ops: Sequence[Op | None],
    operands: list[Sequence[int]],
    numbers: list[float],
    wanted: Sequence[int] | None = None,
) -> str:
    try:
        return graph_script(ops, operands, numbers, wanted=wanted)
    except TranslationError:
        return "null"
