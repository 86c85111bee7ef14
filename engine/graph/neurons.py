"""Which nodes of a graph make up neurons. Diagnosis, drawings and explanations all ask here.

A neuron is a weighted sum, with at most one bias, and the activation that follows it. It is known
by that shape, so a net written operator by operator is seen like one from `chalkgrad.nn`.
"""

import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from .. import ops
from ..ops.list_ops import WEIGHTED_SUM, total
from ..symbol import Symbol
from ..value import Value
from .view import GraphView, op_of, record_of


@dataclass(eq=False, slots=True)
class Firing:
    """One neuron at work on one example."""

    z: Value
    members: list[Value]  # the products and sums that make z, and then the activation
    weights: list[Value | float]
    inputs: list[Value | float]  # one for each weight
    bias: Value | None = None
    layer: int = 2  # the inputs are layer 1
    example: int | None = None  # counted from 1, if the neuron sees several
    step: int | None = None  # counted from 1, if its output comes round to it again
    depth: int = 1  # the most neurons on any path that ends here
    activation: list[Value] = field(default_factory=list)
    parameters: tuple[Value, ...] = ()  # the same for every firing of one neuron

    @property
    def output(self) -> Value:
        return self.activation[-1] if self.activation else self.z


def is_sum(node: Value | None) -> bool:
    return node is not None and op_of(node) in (ops.add, total)


def is_leaf(operand: Value | float | None) -> bool:
    return isinstance(operand, Value) and op_of(operand) is None


_FOUND: WeakKeyDictionary[GraphView, list[Firing]] = WeakKeyDictionary()


def find_neurons(graph: GraphView) -> list[Firing]:
    """Every firing in the graph, each after those that feed it.

    >>> w, b = Value(2), Value(1)
    >>> batch = (w * Value(3) + b).relu() + (Value(4) * w + b).relu()
    >>> [(each.parameters == (w, b), each.example) for each in find_neurons(GraphView(batch))]
    [(True, 1), (True, 2)]
    """
    if graph not in _FOUND:
        sums = (_read_sum(z, graph) for z in weighted_sums(graph))
        firings = [firing for firing in sums if firing and _is_neuron(firing, graph)]
        if firings:
            _add_activations(firings, graph)
            _tell_weights_from_inputs(firings)
            _place(firings, graph)
        _FOUND[graph] = firings
    return _FOUND[graph]


def weighted_sums(graph: GraphView) -> list[int]:
    """Each largest sum of products with a leaf in them, and of at most one bias."""
    kinds = graph.ops
    biases: dict[int, int] = {}  # how many each sum has so far
    for node, op in enumerate(kinds):
        terms = graph.operands[node]
        if op is ops.multiply:
            if terms[0] != terms[1] and any(x is not None and kinds[x] is None for x in terms):
                biases[node] = 0
        elif op is WEIGHTED_SUM:
            if terms[-1] is None or kinds[terms[-1]] is None:
                biases[node] = terms[-1] is not None
        elif op is ops.add or op is total or (op is ops.subtract and _is_threshold(node, graph)):
            inner = [x for x in terms if x is not None and kinds[x] is not None]
            if inner and all(x in biases and _is_unfinished(x, graph) for x in inner):
                count = len(terms) - len(inner) + sum(map(biases.__getitem__, inner))
                if None in terms:  # the 0 that `sum` starts from is no bias
                    pairs = zip(terms, graph.record(node).operands, strict=True)
                    count -= list(pairs).count((None, 0))
                if count < 2:
                    biases[node] = count
                    for part in inner:
                        del biases[part]
    return list(biases)


def _is_threshold(node: int, graph: GraphView) -> bool:
    """As in relu(w*x - b). With no activation after it, the b is more likely a target."""
    last = graph.operands[node][1]
    return last is not None and graph.ops[last] is None and _is_switch(_only_user(node, graph))


def _is_unfinished(node: int, graph: GraphView) -> bool:
    return len(graph.users[node]) == 1 and not _is_labelled(graph.nodes[node], "z")


def _read_sum(z: int, graph: GraphView) -> Firing | None:
    if graph.ops[z] is ops.multiply and not _is_switch(_only_user(z, graph)):
        return None
    firing, waiting = Firing(graph.nodes[z], [], [], []), [graph.nodes[z]]
    while waiting:
        term = waiting.pop()
        if op_of(term) is None:
            firing.bias = term
            continue
        op, nodes, numbers, _ = record_of(term)
        firing.members.append(term)
        if op is ops.multiply or op is WEIGHTED_SUM:
            half = len(nodes) // 2
            factors = [x if node is None else node for node, x in zip(nodes, numbers, strict=True)]
            firing.weights += factors[:half]
            firing.inputs += factors[half : 2 * half]
            nodes = nodes[2 * half :]
        waiting += [node for node in reversed(nodes) if node is not None]
    if not _is_labelled(firing.z, "z"):  # chalkgrad.nn puts its weights first
        for place, pair in enumerate(zip(firing.weights, firing.inputs, strict=True)):
            if not is_leaf(pair[0]) and is_leaf(pair[1]):
                firing.inputs[place], firing.weights[place] = pair
    weights = [op_of(weight) for weight in firing.weights if isinstance(weight, Value)]
    return firing if weights and not any(weights) else None


def _is_neuron(firing: Firing, graph: GraphView) -> bool:
    """a*b + c and 2*a + 3*b are ordinary arithmetic, unless an activation comes before or after."""
    source = firing.inputs[0]
    is_alone = len(firing.inputs) == 1 and firing.bias is None and not _is_labelled(firing.z, "z")
    if is_alone and isinstance(source, Value) and op_of(source) in (ops.add, total, WEIGHTED_SUM):
        return False  # as in 1 + y*score, which only scales the sum before it
    return (
        op_of(firing.members[-1]) is WEIGHTED_SUM
        or (len(firing.weights) > 1 and firing.bias is not None)
        or any(map(_is_activation, (_only_user(graph.number[firing.z], graph), *firing.inputs)))
    )


def _only_user(node: int, graph: GraphView) -> Value | None:
    return graph.nodes[graph.users[node][0]] if len(graph.users[node]) == 1 else None


def _is_activation(node: Value | float | None) -> bool:
    """Whether it is a named function of one Value."""
    op = op_of(node) if isinstance(node, Value) else None
    if not isinstance(node, Value) or op in (None, ops.negative) or not op.name[:1].isalpha():
        return False
    return sum(x is not None for x in record_of(node).inputs) == 1


def _is_switch(node: Value | None) -> bool:
    """Whether it is an activation such as relu or tanh, which ordinary formulas seldom have."""
    op = None if node is None or not _is_activation(node) else op_of(node)
    return op is not ops.absolute and bool(getattr(op, "kink", 0) or getattr(op, "saturates", 0))


def _is_labelled(node: Value, letter: str) -> bool:
    return isinstance(node.label, Symbol) and node.label.name == letter


def _add_activations(firings: list[Firing], graph: GraphView) -> None:
    """An activation may take several ops: all those between z and the next neuron."""
    owner = {graph.number[firing.z]: firing for firing in firings}
    after_z: defaultdict[Firing, list[Value]] = defaultdict(list)
    for node, sources in enumerate(graph.operands):
        if sources and node not in owner:
            owners = {owner.get(source) for source in sources if source is not None}
            if len(owners) == 1 and (firing := owners.pop()):
                owner[node] = firing
                after_z[firing].append(graph.nodes[node])
    read = {x for firing in firings for x in firing.inputs if isinstance(x, Value)}
    for firing, nodes in after_z.items():
        next_op = _only_user(graph.number[firing.z], graph)
        while nodes and not (
            nodes[-1] in read
            or _is_labelled(nodes[-1], "a")
            or (nodes[-1] is next_op and _is_activation(next_op))
        ):
            nodes.pop()
        firing.activation = nodes
        firing.members += firing.activation


def _tell_weights_from_inputs(firings: list[Firing]) -> None:
    """In x*w both factors may be leaves. A weight keeps to one neuron, and an input goes to many.

    A neuron is known here by its bias, or else by the weight with which the next layer reads it.
    """
    doubtful = [
        (firing, place, pair)
        for firing in firings
        if not _is_labelled(firing.z, "z")
        for place, pair in enumerate(zip(firing.weights, firing.inputs, strict=True))
        if is_leaf(pair[1])
    ]
    read_by: dict[Value | float, Value | float] = {}
    for firing in reversed(firings if doubtful else ()):
        read_by.update(zip(firing.inputs, firing.weights, strict=True))
    uses = Counter(leaf for _, _, pair in doubtful for leaf in pair)
    neurons: defaultdict[Value | float, set[object]] = defaultdict(set)
    for firing, _, pair in doubtful:
        for leaf in pair:
            neurons[leaf].add(read_by.get(firing.output) if firing.bias is None else firing.bias)

    def likeness_to_weight(leaf: Value | float) -> tuple[bool, float, int]:
        called_w = bool(re.match("[wW](?![a-z])", str(getattr(leaf, "label", ""))))
        return called_w, uses[leaf] / len(neurons[leaf]), -len(neurons[leaf])

    likeness = {leaf: likeness_to_weight(leaf) for leaf in uses}
    for firing, place, (first, second) in doubtful:
        if likeness[second] > likeness[first]:
            firing.weights[place], firing.inputs[place] = second, first


def _place(firings: list[Firing], graph: GraphView) -> None:
    """A neuron that fires again is on its next step if it is deeper, else on its next example."""
    firing_at = {graph.number[firing.z]: firing for firing in firings}
    depths: dict[int | None, int] = {None: 0}
    for node, sources in enumerate(graph.operands):
        depths[node] = max(map(depths.__getitem__, sources)) if sources else 0
        if node in firing_at:
            depths[node] = firing_at[node].depth = depths[node] + 1
    neurons: dict[tuple[Value, ...], dict[int, list[Firing]]] = {}
    for firing in firings:
        leaves = *firing.weights, firing.bias
        firing.parameters = tuple([leaf for leaf in leaves if isinstance(leaf, Value)])
        neurons.setdefault(firing.parameters, {}).setdefault(firing.depth, []).append(firing)
    for by_depth in neurons.values():
        layer = min(by_depth) + 1
        for step, depth in enumerate(sorted(by_depth), 1):
            for example, firing in enumerate(by_depth[depth], 1):
                labelled = getattr(firing.z.label, "sup", None)
                firing.layer = labelled if isinstance(labelled, int) else layer
                firing.step = step if len(by_depth) > 1 else None
                firing.example = example if len(by_depth[depth]) > 1 else None


def is_network(firings: list[Firing]) -> bool:
    """Whether neurons are wired as in a network, and are not terms of a formula that look alike.

    In a network each weight has one job, and a layer reads neurons or inputs, but not some of each.
    """
    jobs = Counter(leaf for neuron in {f.parameters for f in firings} for leaf in neuron)
    jobs.update({x for f in firings for x in f.inputs if isinstance(x, Value)})
    outputs = {firing.output for firing in firings}
    return (
        any(firing.depth > 1 or firing.example for firing in firings)
        and max(jobs.values()) == 1
        and all(f.step or len({x in outputs for x in f.inputs}) == 1 for f in firings)
    )


def unit_names(firings: list[Firing]) -> dict[Value, Symbol]:
    """The names that `chalkgrad.nn` would give to each z, a, weight and bias."""
    layers: dict[int, dict[tuple[Value, ...], Firing]] = {}
    for firing in sorted(firings, key=lambda firing: firing.layer):
        layers.setdefault(firing.layer, {}).setdefault(firing.parameters, firing)
    names: dict[Value, Symbol] = {}
    units: dict[tuple[Value, ...], int] = {}
    weights = itertools.count(1)
    for layer, neurons in layers.items():
        for parameters, firing in neurons.items():
            units[parameters] = len(units) + 1
            if firing.bias is not None:
                names.setdefault(firing.bias, Symbol("b", len(units), layer))
        for from_one_input in itertools.zip_longest(*(f.weights for f in neurons.values())):
            for weight in from_one_input:
                if isinstance(weight, Value) and weight not in names:
                    names[weight] = Symbol("w", next(weights), layer)
    for firing in firings:
        unit = units[firing.parameters] + len(firings[0].inputs) if len(units) > 1 else None
        when = firing.layer if firing.step is None else f"t={firing.step}"
        names[firing.z] = Symbol("z", unit, when)
        if firing.activation:
            names[firing.activation[-1]] = Symbol("a", unit, when)
    return names
