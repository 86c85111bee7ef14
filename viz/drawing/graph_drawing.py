"""`draw`: the computation graph as a picture."""

from collections.abc import Iterable, Mapping, Sequence

from chalkgrad.engine import Value
from chalkgrad.engine.graph.names import Names
from chalkgrad.engine.graph.view import GraphView, changed_leaves, gradients_of, has_gradient
from chalkgrad.engine.node import UNREACHED
from chalkgrad.engine.symbol import Label

from ..explanation.paths import Path
from ..style import check_looks
from .boxes import Diagram
from .dot_picture import Picture, closed_edges
from .graphviz_output import Drawing

HIDDEN = ("grad", "results", "all")


def draw(
    root: Value,
    *,
    level: str | None = None,
    focus: Value | None = None,
    highlight: Iterable[Sequence[Value] | Path] | None = None,
    names: Names | Mapping[Value, Label] | None = None,
    direction: str | None = None,
    theme: str | None = None,
    hide: str | None = None,
    digits: int = 4,
) -> Drawing:
    """One box for each value that `root` depends on, with its gradient after a backward pass.

    level      "op", "neuron", "layer", "example", or for a traced graph "line"; left out, a large
               graph folds until it fits
    focus      a node whose neighbourhood stays unfolded
    highlight  paths to mark, each a sequence of nodes from an input up to the root
    names      names for some nodes, ahead of their labels and the variables that hold them
    direction  "LR" (left to right) or "TB" (top to bottom); left out, whichever fits a page
    theme      "light" or "dark"; left out, SVG follows the reader and other formats are light
    hide       blanks in place of the gradients ("grad"), of all but the inputs ("results"), or of
               every number ("all")
    digits     how many significant digits to show

    >>> x = Value(3)
    >>> y = x * x
    >>> y.backward()
    >>> "+6" in draw(y).source, "+6" in draw(y, hide="grad").source
    (True, False)
    """
    check_looks(theme, direction, digits)
    if hide not in (None, *HIDDEN):
        raise ValueError(f'hide is "grad", "results" or "all", not {hide!r}')
    diagram = Diagram.of(root, level, focus, names)
    nodes = diagram.graph.nodes
    gradients = {node: node.grad for node in _with_gradients(diagram.graph)}
    if hide and not gradients:  # the blanks are as long as the answers will be
        gradients = dict(zip(nodes, gradients_of(root, nodes), strict=True))
    values = {node: node.data for node in nodes}
    picture = Picture(diagram, values, gradients, theme, digits, was=changed_leaves(nodes))
    if hide:
        picture.gradients_shown = {}
    if hide in ("results", "all"):
        given = {box for box in diagram.boxes if box.is_given and hide == "results"}
        picture.blank = set(diagram.boxes) - given
    for path in highlight or ():
        picture.mark(path.nodes if isinstance(path, Path) else path)
    return picture.drawing(direction, height=1500)


def _with_gradients(graph: GraphView) -> set[Value]:
    """The nodes that a pass has dealt with, those that it had nothing to give included."""
    if not has_gradient(graph.nodes[-1]):  # what its leaves hold belongs to another graph
        return set()
    known = {n for n, node in enumerate(graph.nodes) if has_gradient(node)} | {None}
    for n in [n for n in known if n is not None and not known.issuperset(graph.operands[n])]:
        node = graph.nodes[n]
        for source, closed in zip(graph.operands[n], closed_edges(node), strict=True):
            if closed or node.grad is UNREACHED:
                known.add(source)
    return {graph.nodes[n] for n in known if n is not None}
