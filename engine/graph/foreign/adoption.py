"""`adopt`: a graph of a learner's own class as a graph of Values, for everything that shows one.

    foreign_class  what their class calls things, and which ops it has
    foreign_nodes  their nodes: numbers, inputs, and hints at the op
    own_rules      one of their backward rules, run on copies
    op_matching    the row of the op table that made a node
    comparison     their gradients beside the true ones, and the rule to blame

Each of their nodes gets a twin, which is a Value. The twin of the root leads back to the rest, so
whatever is handed that root can ask `adoption_of` it.
"""

from typing import Any

from ...ops import power
from ...plumbing.long_work import collector_paused
from ...value import Value, node_from
from ..holders import is_ndarray
from ..view import GraphView, op_of
from .comparison import Comparison
from .foreign_class import ForeignClass, Spelling, is_foreign
from .foreign_nodes import ForeignGraph, ForeignNode
from .op_matching import match_op
from .own_rules import OwnRules, Shares


def adopt(root: Any, data: str = "data", grad: str = "grad") -> Any:
    """The twin of a learner's root. Anything else, such as a Value, is given back as it is."""
    if is_ndarray(type(root)) and root.size == 1:  # a loss from np.dot or np.squeeze
        root = root.item()
    return Adoption(root, Spelling(data, grad).checked()).root if is_foreign(root) else root


def adoption_of(root: object) -> "Adoption | None":
    return getattr(root, "adoption", None) if isinstance(root, Value) else None


def twins(root: object, thing: Any) -> Any:
    """An argument such as `focus`, `names` or `highlight`, with twins for the learner's nodes."""
    if not (adoption := adoption_of(root)):
        return thing
    if isinstance(thing, dict):
        return {twins(root, node): name for node, name in thing.items()}
    if type(thing) in (list, tuple) or getattr(thing, "dtype", None) == "object":
        return [twins(root, part) for part in thing]
    if (twin := adoption.twin_of(thing)) is None and thing is not None:
        return adoption.twin_outside(thing)
    return twin


class Adoption:
    """The twins hold the true gradients, if the learner's graph has had a backward pass."""

    def __init__(self, root: object, spelling: Spelling) -> None:
        self.spelling = spelling
        self._graph = ForeignGraph(root, spelling)
        cls = ForeignClass(type(root), spelling)
        self._rules = OwnRules(self._graph, cls)
        self._twins: dict[int, Value] = {}
        self.unknown: list[Value] = []  # nodes whose op is in doubt, and whose slopes are their own
        self.theirs: dict[Value, ForeignNode] = {}  # by twin
        self._classes = {type(node.original) for node in self._graph.nodes}
        with collector_paused():
            for node in self._graph.nodes:
                twin = self._twins[id(node.original)] = self._new_twin(node, cls)
                twin.label, self.theirs[twin] = node.label, node
            self.root = twin
            self.comparison = Comparison(GraphView(twin), self.theirs, self._rules)
        if self.comparison.passes:
            twin.backward()
        twin.adoption = self

    def twin_of(self, thing: object) -> Any:
        """None for a node of theirs that is not in this graph. What is no node stays as it is."""
        return self._twins.get(id(thing)) if type(thing) in self._classes else thing

    def twin_outside(self, node: object) -> Value:
        """For a node of theirs that the root does not depend on."""
        return self._twins.setdefault(id(node), Value(getattr(node, self.spelling.data)))

    def _new_twin(self, node: ForeignNode, cls: ForeignClass) -> Value:
        if not node.inputs:
            return Value(node.number)
        call = match_op(node, cls, self._rules)
        if call is None:
            if (own := self._rules.slopes(node)) is None:
                raise ValueError(
                    f"cannot tell which op made {node.label or 'the node'} that holds "
                    f"{node.number:.7g}, nor run its rule by itself: keep the op's name in the "
                    'node, as in out._op = "tanh", and its rule as micrograd does'
                )
            self.unknown.append(self._with_own_slopes(node, "unknown", own))
            return self.unknown[-1]
        if call.op.kink_at(node.number, call.numbers):  # where more than one slope is fair
            own = self._rules.slopes(node)
            if own and not call.agrees_with(own, node.number):
                return self._with_own_slopes(node, call.op.name, own)
        nodes = [x if isinstance(x, ForeignNode) else None for x in call.operands]
        if call.op is power and all(nodes) and (exponent := nodes[1]) and exponent is not nodes[0]:
            # An engine may wrap the 2 of `x**2` in a node, and give that no gradient.
            nodes[1] = exponent if exponent.inputs or exponent.gradient else None
        inputs = [self._twins[id(x.original)] if x else None for x in nodes]
        return node_from(call.op, node.number, inputs, call.numbers)

    def _with_own_slopes(self, node: ForeignNode, name: str, slopes: Shares) -> Value:
        twin = Value(node.number, [self._twins[id(x.original)] for x in slopes], slopes.values())
        op_of(twin).name = op_of(twin).notation = name
        return twin
