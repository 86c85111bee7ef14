"""`draw`: the computation graph as a picture."""

from collections.abc import Iterable, Mapping, Sequence

from chalkgrad.engine import Value
from chalkgrad.engine.diagnosis.own_engine import own_engine_findings
from chalkgrad.engine.graph.foreign.adoption import adopt, adoption_of, twins
from chalkgrad.engine.graph.foreign.foreign_class import is_foreign
from chalkgrad.engine.graph.names import Names
from chalkgrad.engine.graph.view import GraphView, changed_leaves, gradients_of, has_gradient
from chalkgrad.engine.node import UNREACHED
from chalkgrad.engine.ops.entrywise import entries
from chalkgrad.engine.plumbing.long_work import collector_paused
from chalkgrad.engine.symbol import Label

from ..explanation.paths import Path
from ..style import check_hide, check_looks
from .boxes import Diagram
from .dot_picture import Picture, closed_edges
from .graphviz_output import Drawing
from .problem_sheets import solvable


@collector_paused()
def draw(
    root: object,
    *,
    level: str | None = None,
    focus: Value | None = None,
    highlight: Iterable[Sequence[Value] | Path] | None = None,
    names: Names | Mapping[Value, Label] | None = None,
    direction: str | None = None,
    theme: str | None = None,
    hide: str | None = None,
    digits: int = 4,
    data: str = "data",
    grad: str = "grad",
) -> Drawing:
    """One box for each value that `root` depends on, with its gradient after a backward pass.

    root       a Value, a list or array of them, or a node of your own class
    level      "op", "array", "neuron", "layer", "example", or for a traced graph "line"; left
               out, a large graph folds until it fits, into arrays if it is made of them
    focus      a node whose neighbourhood stays unfolded
    highlight  paths to mark, each a sequence of nodes from an input up to the root
    names      names for some nodes, ahead of their labels and the variables that hold them
    direction  "LR" (left to right) or "TB" (top to bottom); left out, whichever fits a page
    theme      "light" or "dark"; left out, SVG follows the reader and other formats are light
    hide       blanks in place of the gradients ("grad"), of all but the inputs ("results"), or of
               every number ("all"); the first two make a problem that holds all it needs
    digits     how many significant digits to show
    data, grad for a node of your own class, what it calls its number and its gradient

    >>> x = Value(3)
    >>> y = x * x
    >>> y.backward()
    >>> "+6" in draw(y).source, "+6" in draw(y, hide="grad").source
    (True, False)
    """
    check_looks(theme, direction, digits)
    check_hide(hide)
    roots = _flattened(adopt(root, data, grad))
    focus, paths, names = twins(roots[0], [focus, list(highlight or ()), names])
    adoption = None if hide else adoption_of(roots[0])
    if adoption and focus is None and (to_blame := adoption.comparison.wrong_rule):
        focus = to_blame.node
    diagram = Diagram.of(roots[0], level, focus, names, roots[1:])
    if hide in ("grad", "results"):
        diagram = solvable(diagram)
    nodes = diagram.graph.nodes
    gradients = {node: node.grad for node in _with_gradients(diagram.graph, roots)}
    if hide and not gradients and not roots[1:]:  # the blanks are as long as the answers will be
        gradients = dict(zip(nodes, gradients_of(roots[0], nodes), strict=True))
    values = {node: node.data for node in nodes}
    picture = Picture(diagram, values, gradients, theme, digits, was=changed_leaves(nodes))
    if hide:
        # A gradient that arrives from beyond the picture cannot be worked out from it.
        arrives = hide != "all" and (roots[1:] or gradients[roots[0]] != 1)
        picture.hide_gradients(but=[diagram.box_of[x] for x in roots] if arrives else [])
    if hide in ("results", "all"):
        boxes = (*diagram.data_boxes, *diagram.boxes)
        picture.blank = {box for box in boxes if hide == "all" or not box.is_given}
    if adoption:
        picture.learners_gradients = adoption.comparison.wrong
        picture.notes = [each.message for each in own_engine_findings(roots[0], diagram.names)]
    for path in paths:
        picture.mark(path.nodes if isinstance(path, Path) else path)
    return picture.drawing(direction, height=1500)


def _flattened(root: object) -> list[Value]:
    roots = list(entries([root]))
    if not roots:
        raise ValueError("there is nothing to draw: the list is empty")
    for each in roots:
        if is_foreign(each):
            raise TypeError("draw takes one node of your own class at a time, and no list of them")
        if not isinstance(each, Value):
            raise TypeError(f"draw takes a Value, or a list of them, not {type(each).__name__}")
    return list(dict.fromkeys(roots))


def _with_gradients(graph: GraphView, roots: Sequence[Value]) -> set[Value]:
    """The nodes that a pass has dealt with, those that it had nothing to give included."""
    # Under a root that has had no pass, what the leaves hold belongs to another graph.
    passed = graph.upstream(graph.number[root] for root in roots if has_gradient(root))
    known = {n for n in passed if has_gradient(graph.nodes[n])} | {None}
    for n in [n for n in known if n is not None and not known.issuperset(graph.operands[n])]:
        node = graph.nodes[n]
        for source, closed in zip(graph.operands[n], closed_edges(node), strict=True):
            if closed or node.grad is UNREACHED:
                known.add(source)
    return {graph.nodes[n] for n in known if n is not None}
