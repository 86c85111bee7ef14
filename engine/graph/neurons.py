"""Who feeds whom in a graph, and which of its nodes make up neurons.

Neurons are recognised by their shape, so a net written operator by operator folds like one from
`chalkgrad.nn`.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .. import ops
from ..backward import topological_order
from ..ops.list_ops import WEIGHTED_SUM, total
from ..symbol import Symbol
from ..value import Value
from .view import inputs_of, record_of

Operand = Value | float


class Wiring:
    """A graph, read once."""

    def __init__(self, root: Value) -> None:
        self.root = root
        self.order = topological_order(root)
        self.inputs: dict[Value, tuple[Value, ...]] = {}  # one entry for each edge
        self.only_user: dict[Value, Value | None] = {}  # None if several edges leave the node
        for node in self.order:
            sources: Any = inputs_of(node)
            if node._list is not None or sources[0] is None or sources[1] is None:
                sources = tuple([x for x in sources if x is not None])
            self.inputs[node] = sources
            for source in sources:
                self.only_user[source] = None if source in self.only_user else node

    def is_partial_sum(self, node: Value) -> bool:
        """Whether the node is a sum that only goes on into a larger one."""
        return is_sum(node) and is_sum(self.only_user.get(node))


def is_sum(node: Value | None) -> bool:
    return node is not None and (node._rule is ops.add or node._rule is total)


def is_leaf(operand: Operand | None) -> bool:
    return isinstance(operand, Value) and operand._rule is None


def operands_of(node: Value) -> list[Operand]:
    """The node's inputs, with each plain number in its place."""
    _, inputs, numbers, _ = record_of(node)
    return [x if source is None else source for source, x in zip(inputs, numbers, strict=True)]


@dataclass(eq=False)
class Firing:
    """One neuron at work on one example."""

    z: Value
    members: list[Value]  # the products and sums that make z, and then the activation
    weights: list[Operand]
    inputs: list[Operand]
    bias: Value | None
    layer: int = 2  # the inputs are layer 1
    example: int | None = None  # counted from 1, if the neuron sees several
    step: int | None = None  # counted from 1, if its output comes round to it again
    depth: int = 1  # the most neurons on any path that ends here
    after_z: list[Value] = field(default_factory=list)  # nodes that depend on z and nothing else
    activation: list[Value] = field(default_factory=list)

    @cached_property
    def parameters(self) -> tuple[Value, ...]:
        """The same for every firing of one neuron."""
        return tuple([p for p in (*self.weights, self.bias) if isinstance(p, Value)])


def find_neurons(wiring: Wiring) -> list[Firing]:
    """Every firing in the graph, each after those that feed it."""
    firings = []
    for node in wiring.order:
        if node._rule is WEIGHTED_SUM:
            firings.append(_from_weighted_sum(node))
        elif is_sum(node) and not wiring.is_partial_sum(node):
            firings.append(_from_operators(node, wiring))
    found = [firing for firing in firings if firing]
    if found:
        _tell_weights_from_inputs(found)
        _add_activations(found, wiring)
        _place(found, wiring)
    return found


def _from_weighted_sum(z: Value) -> Firing | None:
    *factors, bias = operands_of(z)
    weights, inputs = factors[: len(factors) // 2], factors[len(factors) // 2 :]
    if not any(map(is_leaf, weights)) or any(getattr(p, "_rule", None) for p in (*weights, bias)):
        return None
    return Firing(z, [z], weights, inputs, bias if isinstance(bias, Value) else None)


def _from_operators(z: Value, wiring: Wiring) -> Firing | None:
    """A sum of products that each have a leaf for a weight, and of at most one more leaf."""
    firing = Firing(z, [], [], [], None)
    waiting = [z]
    while waiting:
        term = waiting.pop()
        if term is z or (is_sum(term) and wiring.only_user[term] is not None):
            firing.members.append(term)
            waiting += reversed(wiring.inputs[term])
        elif is_leaf(term) and firing.bias is None:
            firing.bias = term
        elif term._rule is ops.multiply and wiring.only_user[term] is not None:
            factors: Sequence[Operand] = wiring.inputs[term]
            weight, source = factors if len(factors) == 2 else operands_of(term)
            if not is_leaf(weight):
                weight, source = source, weight
            if not is_leaf(weight) or weight is source:
                return None
            firing.members.append(term)
            firing.weights.append(weight)
            firing.inputs.append(source)
        else:
            return None
    # a*b + c and 2*a + 3*b are ordinary arithmetic, unless an activation comes before or after.
    beside = (wiring.only_user.get(z), *firing.inputs)
    is_full = len(firing.weights) > 1 and firing.bias is not None
    return firing if is_full or (firing.weights and any(map(_is_activation, beside))) else None


def _is_activation(node: Any) -> bool:
    op = getattr(node, "_rule", None)
    return (
        op is not None
        and op is not ops.negative
        and op.name[:1].isalpha()
        and sum(x is not None for x in record_of(node).inputs) == 1
    )


def _tell_weights_from_inputs(firings: list[Firing]) -> None:
    """In x*w both factors may be leaves. The input is the one that meets several biases."""
    bias_met: dict[Operand, Value | None] = {}
    shared = set()
    for firing in firings:
        for leaf in filter(is_leaf, firing.weights if firing.members[1:] else ()):
            if bias_met.setdefault(leaf, firing.bias) is not firing.bias:
                shared.add(leaf)
    for firing in firings:
        for place, (weight, source) in enumerate(zip(firing.weights, firing.inputs, strict=True)):
            if weight in shared and is_leaf(source):
                firing.weights[place], firing.inputs[place] = source, weight


def _add_activations(firings: list[Firing], wiring: Wiring) -> None:
    """An activation may take several ops: all those between z and the next neuron."""
    owner = {firing.z: firing for firing in firings}
    for node, sources in wiring.inputs.items():
        firing = owner.get(sources[0]) if sources and node not in owner else None
        if firing and all(owner.get(source) is firing for source in sources):
            owner[node] = firing
            firing.after_z.append(node)
    read = {x for firing in firings for x in firing.inputs if isinstance(x, Value)}
    for firing in firings:
        ends = [
            place
            for place, node in enumerate(firing.after_z, 1)
            if node in read
            or (isinstance(node.label, Symbol) and node.label.name == "a")
            or (node is wiring.only_user.get(firing.z) and _is_activation(node))
        ]
        firing.activation = firing.after_z[: max(ends, default=0)]
        firing.members += firing.activation


def _place(firings: list[Firing], wiring: Wiring) -> None:
    """A neuron that fires again is on its next step if it is deeper, else on its next example."""
    firing_at = {firing.z: firing for firing in firings}
    depths: dict[Value, int] = {}
    for node, sources in wiring.inputs.items():
        depth = 0
        for source in sources:
            if depths[source] > depth:
                depth = depths[source]
        if node in firing_at:
            depth = firing_at[node].depth = depth + 1
        depths[node] = depth
    neurons: dict[tuple[Value, ...], dict[int, list[Firing]]] = {}
    for firing in firings:
        neurons.setdefault(firing.parameters, {}).setdefault(firing.depth, []).append(firing)
    for by_depth in neurons.values():
        layer = min(by_depth) + 1
        for step, depth in enumerate(sorted(by_depth), 1):
            for example, firing in enumerate(by_depth[depth], 1):
                labelled = getattr(firing.z.label, "sup", None)
                firing.layer = labelled if isinstance(labelled, int) else layer
                firing.step = step if len(by_depth) > 1 else None
                firing.example = example if len(by_depth[depth]) > 1 else None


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
