"""`explain`: one gradient, as a sum over paths of products of local derivatives."""

import math
import sys
from collections.abc import Iterator
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

from chalkgrad.engine import Value
from chalkgrad.engine.diagnosis.diagnose import Examination
from chalkgrad.engine.diagnosis.findings import Findings
from chalkgrad.engine.graph.foreign.adoption import adopt, adoption_of, twins
from chalkgrad.engine.graph.held_arrays import HeldArray, as_array, of_layer
from chalkgrad.engine.graph.names import Names, held_by_caller
from chalkgrad.engine.graph.view import GraphView
from chalkgrad.engine.ops.entrywise import is_array, is_list
from chalkgrad.engine.plumbing.long_work import collector_paused

from ..drawing.graph_drawing import draw
from ..drawing.graphviz_output import Drawing, image_tag
from ..maths import typesetting as ts
from ..maths.typesetting import Formula, number_formula, row, words
from ..style import number
from .chain_notation import Notation
from .derivation import Derivation, counted_paths
from .explanation_page import page
from .paths import Paths
from .working import Typeset, as_text, latex_lines

if TYPE_CHECKING:
    from .array_explanation import ArrayExplanation

_MOST_NODES_DRAWN = 50_000  # past this, showing an explanation does not wait for its picture


@collector_paused()
def explain(
    root: object, wrt: object, *, top: int = 8, data: str = "data", grad: str = "grad"
) -> "Explanation | ArrayExplanation":
    """Why the gradient of `root` with respect to `wrt` is what it is. Changes no `.grad`.

    For one Value that is a sum over paths, and `top` is how many of the largest to list. For an
    array or nested lists of Values, or a Layer's weights, it is a chain of matrix equations.
    `root` may be a node of your own class; `data` and `grad` say what that calls its number and
    its gradient.

    >>> x = Value(3)
    >>> why = explain(x * x + x, x)
    >>> why.total, why.path_count, [path.value for path in why.paths]
    (7.0, 3, [3.0, 3.0, 1.0])
    """
    if not hasattr(top, "__index__") or top < 0:
        raise ValueError(f"top is how many paths to list, a whole number from 0, not {top!r}")
    root = adopt(root, data, grad)
    if adoption_of(root) and hasattr(wrt, "neurons"):
        wrt = [neuron.w for neuron in wrt.neurons]
    if not isinstance(root, Value):
        raise TypeError(f"explain starts from one Value, such as a loss, not {type(root).__name__}")
    wrt = twins(root, wrt)
    if isinstance(wrt, Value):
        return Explanation(root, wrt, top)
    from .array_explanation import ArrayExplanation  # here, as one Value needs no NumPy

    return ArrayExplanation(root, _as_array(wrt), wrt)


def _as_array(wrt: object) -> HeldArray:
    weights = of_layer("", getattr(wrt, "neurons", None), sys.maxsize)
    array = weights[0] if weights else as_array("W", _as_lists(wrt), sys.maxsize)
    if array is None or not array.has_nodes():
        raise TypeError(
            "explain takes what to differentiate by: one Value, such as net.weight(1, 3), a "
            "rectangular array or nested list of Values, or a layer, such as net.layers[0]; "
            f"not {'a ragged or plain ' * hasattr(wrt, '__len__')}{type(wrt).__name__}"
        )
    return array


def _as_lists(thing: Any) -> object:
    return [_as_lists(x) for x in thing] if is_list(thing) or is_array(thing) else thing


class Explanation(Typeset):
    """Mathematics in a notebook, and text in a terminal.

    total       the gradient, as `backward()` gives it from zeroed gradients
    path_count  how many paths lead from `wrt` to the root, closed ones included
    paths       the largest of them, largest first, each with `.nodes`, `.factors` and `.value`
    remainder   what the other paths add
    """

    def __init__(self, root: Value, wrt: Value, top: int) -> None:
        self.root, self.wrt = root, wrt
        self._graph = GraphView(root)
        self._held = held_by_caller(self._graph)  # now, while the caller's variables are there
        self._all_paths = Paths(self._graph, wrt)
        self.path_count = self._all_paths.count()
        self.total = self._all_paths.gradient(wrt) or 0.0
        self.paths, others_add = self._all_paths.largest(top)
        listed = sum(path.value for path in self.paths) if math.isfinite(self.total) else 0.0
        self.remainder = self.total - listed if others_add else 0.0

    @cached_property
    def findings(self) -> Findings:
        """What `diagnose` finds that bears on this gradient."""
        if not self.path_count:
            return Findings()
        named = {node: self._names(node) for node in self._notation.named}
        return Examination(self._graph, named.get, self.wrt).findings()

    def draw(self, **options: Any) -> Drawing:
        """The graph with the listed paths marked. Takes the options of `draw`."""
        return draw(self.root, **{"highlight": self.paths, "names": self._names, **options})

    @cached_property
    def _names(self) -> Names:
        return Names(self._graph, held=self._held)

    @cached_property
    def _notation(self) -> Notation:
        return Notation(self._names, self.wrt)

    @cached_property
    def _derivation(self) -> Derivation:
        others = self.path_count - len(self.paths)
        return Derivation(self._all_paths, self.paths, others, self.remainder, self._notation)

    def _headline(self) -> Formula:
        return ts.equation(self._derivation.subject, number_formula(self.total))

    def _reason(self) -> Formula:
        root, wrt = map(self._notation.formula, (self.root, self.wrt))
        if not self.path_count:
            return row(root, words(" does not depend on "), wrt)
        if self.root is self.wrt:
            return words("a value changes exactly as fast as itself")
        if self._all_paths.gradient(self.wrt) is None:
            every = "the only path" if self.path_count == 1 else "every path"
            return words(f"a closed edge stops {every}")
        if self.path_count == 1:
            return words("the product along 1 path")
        return row(words("the sum of "), counted_paths(self.path_count))

    @collector_paused()
    def __repr__(self) -> str:
        return "\n".join(self._text_lines())

    def _text_lines(self) -> Iterator[str]:
        yield f"{self._headline()}: {self._reason()}"
        if self.findings:
            yield f"\n{self.findings}"
        yield from as_text(self._derivation.sections)
        if self._derivation.rows:
            yield from _paths_as_text(self._derivation)
        if lines := self._derivation.lines:
            yield f"\n{self._derivation.lines_title}:"
            width = max(len(line.factor) for line in lines)
            for factor, where, code in lines:
                yield f"  {factor:{width}}  {where}" + (f": {code}" if code else "")

    def _latex_lines(self) -> Iterator[str]:
        total = number_formula(self.total)
        yield rf"{self._derivation.subject.latex} &= {total.latex} \quad {self._reason().latex}"
        yield from latex_lines(self._derivation.sections)
        working = self._derivation
        values = [number_formula(x, working.digits) for x in working.values]
        for place, each in enumerate(working.rows if working.is_sum else ()):
            yield rf"\text{{path {place + 1}}} &= {ts.equation(each.symbols, values[place]).latex}"
        if working.is_sum and working.rest:
            yield f"{working.rest.latex} &= {values[-1].latex}"

    @collector_paused()
    def _repr_html_(self) -> str:
        return page(
            self._headline(), self._reason(), self.findings, self._derivation, self._picture()
        )

    def _picture(self) -> str:
        """An image, or why there is none: the mathematics should show in any case."""
        if len(self._graph) > _MOST_NODES_DRAWN:
            return f"This graph has {len(self._graph):,} nodes. Call .draw() for its picture."
        try:
            return image_tag(self.draw().svg())
        except (ValueError, RuntimeError) as refusal:  # too tangled to draw, or no Graphviz
            return escape(f"No picture: {refusal}.")


def _paths_as_text(working: Derivation) -> Iterator[str]:
    values = [number(x, working.digits, signed=True) for x in working.values]
    width = max(map(len, values))
    yield f"\n{working.rows_title}:"
    for each, value in zip(working.rows, values, strict=False):
        yield f"  {value:>{width}}  {each.route}" + (f"  ({each.note})" if each.note else "")
        for line in dict.fromkeys([each.symbols.text, each.numbers.text]) if working.is_sum else ():
            yield f"  {'':{width}}  = {line}"
    if working.rest:
        yield f"  {values[-1]:>{width}}  {working.rest}"
