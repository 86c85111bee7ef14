"""Folding by shape: which nodes share a box, so that a large graph makes a small picture.

Each way of folding gives a key to the nodes that it folds, and nodes with equal keys share a box.
None of these makes a cycle among the boxes, so the boxes can be stepped through like nodes.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TypeGuard

from chalkgrad.engine import Value, ops, total
from chalkgrad.engine.graph.held_arrays import HeldArray
from chalkgrad.engine.graph.names import Names
from chalkgrad.engine.graph.neurons import Firing, is_sum
from chalkgrad.engine.graph.traces import holder_of
from chalkgrad.engine.graph.view import GraphView, NumberedGraph

if TYPE_CHECKING:
    from ..arrays.matrix_rules import MatrixRules

Keys = dict[int, Hashable]

LEVELS = ("op", "array", "line", "neuron", "layer", "example")
READABLE_BOXES = 60
READABLE_LINKS = 100
MOST_BOXES = 2_000
MOST_LINKS = 6_000
MOST_OPERANDS = 25  # that a box lists
MOST_NUMBERS = 64  # in an array that is written out
MOST_COLUMNS = 8
_LONG_SUM = 3  # additions
_RUNS = 5  # into which a graph with no pattern is cut
_FEW_STEPS = 10  # of a recurrent net, each with boxes of its own


class ShownGraph(NumberedGraph):
    """What there is to draw: a graph with no plain numbers, and no `0 +` at the start of a sum."""

    def __init__(self, names: Names) -> None:
        whole, self.names = names.graph, names
        kept = [n for n, node in enumerate(whole.nodes) if node not in names.same_as]
        self.nodes = [whole.nodes[n] for n in kept]
        self.number = {node: n for n, node in enumerate(self.nodes)}
        shown = [self.number[names.same_as.get(node, node)] for node in whole.nodes]
        self.ops = [whole.ops[n] for n in kept]
        self.operands = [
            tuple([shown[x] for x in whole.operands[n] if x is not None]) for n in kept
        ]
        self.root = len(kept) - 1

    @cached_property
    def rules(self) -> "MatrixRules":
        from ..arrays.matrix_rules import MatrixRules  # here, as a small graph needs no NumPy

        roots = self.names.roots  # the rules want one, so several are added up, out of sight
        return MatrixRules(GraphView(total(roots)) if roots[1:] else self.names.graph)

    def is_made_of_arrays(self, at_most: int) -> bool:
        """In a long loop over a few numbers, each node is an array by itself."""
        most = min(at_most, len(self) // 3)
        return not self._foresees_more_arrays_than(most) and self.rules.array_count <= most

    def _foresees_more_arrays_than(self, most: int) -> bool:
        """A quick count, as finding the arrays takes longer than all the rest of a drawing.

        Nodes at different depths are in different arrays. Sums and products add no depth, as those
        of W @ x are one array. And where a traced variable changes its shape from run to run, as
        the scores of attention do, each run has arrays of its own.
        """
        depths: list[int] = []
        shapes: defaultdict[str, set[tuple[int, ...]]] = defaultdict(set)
        for node, op, sources in zip(self.nodes, self.ops, self.operands, strict=True):
            depths.append(max(map(depths.__getitem__, sources)) if sources else 0)
            depths[-1] += op not in (None, ops.add, ops.multiply, total)
            array = holder_of(node)[0]
            if op and isinstance(array, HeldArray) and array.shape not in shapes[array.name]:
                shapes[array.name].add(array.shape)
                if len(shapes) * max(map(len, shapes.values())) > most:
                    return True
            if depths[-1] > most:
                return True
        return False

    def numbers(self, nodes: Iterable[Value | float]) -> list[int]:
        """Those of these that are shown."""
        return [
            self.number[node] for node in nodes if isinstance(node, Value) and node in self.number
        ]

    def only_user(self, node: int) -> int | None:
        return self.users[node][0] if len(self.users[node]) == 1 else None


def is_readable(graph: ShownGraph, keys: Keys) -> bool:
    if len(graph) - len(keys) + len(set(keys.values())) > READABLE_BOXES:
        return False
    links = {
        (keys.get(source, source), keys.get(node, node))
        for node, sources in enumerate(graph.operands)
        for source in sources
    }
    return sum(tail != head for tail, head in links) <= READABLE_LINKS


def by_shape(graph: ShownGraph, level: str | None) -> Keys | None:
    """The keys for `level`, or for the lightest folding that can be read, if there is one."""
    firings = graph.names.firings
    if level == "example":
        return _by_example(graph, firings)
    if level is None and any((firing.step or 0) > _FEW_STEPS for firing in firings):
        return None
    neurons = _by_neuron(graph, firings)
    sums = _long_sums(graph, neurons)
    if level == "neuron" or (level is None and is_readable(graph, neurons | sums)):
        return neurons | sums
    if is_readable(graph, keys := _by_layer(graph, firings) | sums) or level == "layer":
        return keys
    if not graph.is_made_of_arrays(at_most=2 * READABLE_BOXES):  # a layer has two, and one box
        return None
    return keys if is_readable(graph, keys := _by_example(graph, firings)) else None


def _by_neuron(graph: ShownGraph, firings: list[Firing]) -> Keys:
    """A box for each firing. Its weights go inside, unless something else uses them too."""
    keys: Keys = {}
    for firing in firings:
        keys.update(dict.fromkeys(graph.numbers(firing.members), firing))
        for parameter in graph.numbers(firing.parameters):
            if parameter not in keys:
                keys[parameter] = ("weights", firing) if graph.users[parameter][1:] else firing
    return keys


def _by_layer(graph: ShownGraph, firings: list[Firing]) -> Keys:
    """Neurons that read the same inputs are a layer. Its weights and its inputs get a box each."""
    keys: Keys = {}
    layers: dict[Hashable, int] = {}
    repeats: Counter[Hashable] = Counter()  # a batch may hold the same example twice
    for firing in firings:
        inputs, parameters = tuple(firing.inputs), firing.parameters
        # micrograd wraps a plain input in a new leaf for each product.
        read = tuple(x.data if _is_wrapped_number(x, graph) else x for x in inputs)
        repeats[read, parameters] += 1
        layer = layers.setdefault((read, repeats[read, parameters]), len(layers))
        keys.update(dict.fromkeys(graph.numbers(firing.members), ("layer", layer)))
        for kind, operands in (("weights", parameters), ("inputs", inputs)):
            for leaf in graph.numbers(operands):
                if leaf not in keys and graph.ops[leaf] is None:
                    keys[leaf] = (kind, layer)
    return keys


def _is_wrapped_number(x: Value | float, graph: ShownGraph) -> TypeGuard[Value]:
    return isinstance(x, Value) and x.is_leaf and graph.only_user(graph.number[x]) is not None


def _long_sums(graph: ShownGraph, taken: Keys) -> Keys:
    """a + b + c + d is one sum to a reader, though it is three nodes."""
    whole: dict[int | None, int] = {}
    for node in reversed(range(len(graph))):
        if node not in taken and is_sum(graph.nodes[node]):
            whole[node] = whole.get(graph.only_user(node), node)
    sizes = Counter(whole.values())
    return {n: ("sum", last) for n, last in whole.items() if n and sizes[last] >= _LONG_SUM}


def by_array(graph: ShownGraph) -> Keys:
    array_of, number = graph.rules.array_of, graph.rules.graph.number
    return {n: array_of[number[node]] for n, node in enumerate(graph.nodes)}


def _by_example(graph: ShownGraph, firings: list[Firing]) -> Keys:
    """An array holds the same work for every example. A layer's few arrays share a box."""
    keys = by_array(graph)
    for firing in firings:
        layer = keys[graph.number.get(firing.z, graph.root)]
        keys.update(dict.fromkeys(graph.numbers(firing.members), layer))
        keys.update(dict.fromkeys(graph.numbers(firing.parameters), ("weights", layer)))
    return keys


def by_depth(graph: ShownGraph) -> Keys:
    """The last resort, which suits any graph: a few runs of ops, from the leaves to the root."""
    depths: list[int] = []
    for sources in graph.operands:
        depths.append(1 + max(map(depths.__getitem__, sources), default=-1))
    for firing in graph.names.firings:  # so that no cut goes through a neuron
        for node in graph.numbers(firing.members):
            depths[node] = depths[graph.number.get(firing.z, node)]
    del depths[graph.root]
    deepest = max(depths)
    return {node: ("run", (at - 1) * _RUNS // deepest) for node, at in enumerate(depths) if at}


def near(focus: int, graph: ShownGraph) -> set[int]:
    """The nodes that `focus=` takes out of their boxes."""
    inputs = list(dict.fromkeys(graph.operands[focus]))[:9]
    users = list(dict.fromkeys(graph.users[focus]))
    users = users if len(users) <= 4 else users[:2]
    opened = {focus, *inputs, *users}
    for node in (*inputs, *users):
        if len(opened) < 12 and len(graph.operands[node]) <= 2:
            opened.update(graph.operands[node])
    return opened | {x for x in map(graph.only_user, users) if x is not None}


def parted_at(opened: Collection[int], graph: ShownGraph, keys: Keys) -> Keys:
    """What a box did before an opened node must part from what it did after, or they would loop."""
    broken = {keys[node] for node in opened if node in keys}
    stages: dict[int, int] = {}
    for node in sorted(node for node, key in keys.items() if key in broken):
        inside = [x for x in graph.operands[node] if keys.get(x) == keys[node]]
        stages[node] = max((stages[x] + (x in opened) for x in inside), default=0)
    return {node: (key, stages.get(node)) for node, key in keys.items()}
