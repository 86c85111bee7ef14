"""The units and links that the playground draws, wherever the neuron finder sees them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from chalkgrad.engine import Symbol, Value, ops
from chalkgrad.engine.graph.neurons import find_neurons, unit_names
from chalkgrad.engine.graph.view import GraphView
from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.engine.symbol import Label

from ..maths.op_formulas import forward_formula
from ..maths.typesetting import Formula, name_formula
from .recorded_model import RecordedModel


@dataclass
class Unit:
    """An input, a neuron, or anything else that a neuron reads, such as x² or a normalised sum."""

    name: Formula
    kind: str
    a: int  # nodes are given by their numbers in the recorded graph
    z: int | None = None
    activation: list[int] = field(default_factory=list)  # the nodes after z, up to a
    bias: int | None = None  # parameters are given by their places
    links: list[tuple[int, int]] = field(default_factory=list)  # a unit, and the weight from it
    feeders: list[int] = field(default_factory=list)  # units that reach it with no weight
    column: int = 0


def find_units(
    model: RecordedModel, x: Sequence[float], y: Sequence[float], inputs: Sequence[Label]
) -> tuple[list[Unit], list[Label]]:
    """The units, each after those that feed it, and a name for each parameter."""
    # The finder reads Values. Here only the parameters are leaves, so it can take nothing else
    # for a weight.
    graph, weights = model.graph, [Value(parameter.data) for parameter in model.parameters]
    made = model.replay([*(-Value(-entry) for entry in x), *y, *weights])
    number: dict[Any, int] = {
        value: node for node, value in enumerate(made) if isinstance(value, Value)
    }
    place: dict[Any, int] = {weight: k for k, weight in enumerate(weights)}
    view = GraphView(*(made[node] for node in model.outputs if isinstance(made[node], Value)))
    firings = [f for f in find_neurons(view) if any(w in place for w in f.parameters)]
    names: dict[Value, Label] = dict(unit_names(firings))

    units: dict[int, Unit] = {}  # by the node of each one's output
    for node in range(len(x)) if firings else ():
        names[made[node]] = inputs[node]
        units[node] = Unit(name_formula(inputs[node]), "input", node)
    for firing in firings:
        chain = [number[value] for value in firing.activation]
        z, kind = number[firing.z], graph.ops[chain[0]].name if len(chain) == 1 else "units"
        a = [z, *chain][-1]
        pairs = zip(firing.inputs, firing.weights, strict=True)
        links = [(number[a], place[w]) for a, w in pairs if a in number and w in place]
        bias = place.get(firing.bias)
        name = name_formula(names[made[a]])
        units[a] = Unit(name, kind if chain else "linear", a, z, chain, bias, links)
    for source in {source for unit in units.values() for source, _ in unit.links} - set(units):
        name = name_formula(getattr(graph.ops[source], "name", "θ"))
        if 0 < len(graph.operands[source]) <= 2:
            name = forward_formula(made[source], lambda value: names.get(value, "…"))
        units[source] = Unit(name, "computed", source)
    # An input that is only shifted and scaled is still that input, and needs no second tile.
    read = {source for unit in units.values() for source, _ in unit.links}
    for source in sorted(read):
        origin = _before_scaling(graph, source)
        if origin < len(x) and origin in units and origin not in read:
            units[source] = replace(units.pop(origin), kind="scaled input", a=source)

    for node in units.keys() - read - {*model.outputs}:
        if units[node].kind == "linear":  # more follows, such as a sigmoid that is written out
            units[node].kind = "sum"

    labels = [
        given.label or names.get(weight) or model.homes.get(given) or Symbol("θ", k + 1)
        for k, (given, weight) in enumerate(zip(model.parameters, weights, strict=True))
    ]
    # Layers that were made one by one each count their weights from 1.
    repeats = Counter(labels)
    if any(repeats[label] > 1 for label in labels):
        labels = [names.get(weight, label) for weight, label in zip(weights, labels, strict=True)]
    return _connected(graph, dict(sorted(units.items()))), labels


def _before_scaling(graph: Graph, node: int) -> int:
    while (op := graph.ops[node]) in (ops.add, ops.subtract, ops.multiply, ops.divide):
        varying = [x for x in graph.operands[node] if x not in graph.constants]
        if len(varying) != 1 or (op is ops.divide and varying[0] != graph.operands[node][0]):
            break
        [node] = varying
    return node


def _connected(graph: Graph, units: dict[int, Unit]) -> list[Unit]:
    """Puts each unit one column after the last that reaches it, and numbers the links' sources."""
    place = {node: k for k, node in enumerate(units)}
    nearest: list[set[int]] = []  # for each node, the units that reach it through no other
    for node, operands in enumerate(graph.operands):
        reaching: set[int] = set().union(*(nearest[x] for x in operands))
        nearest.append({node} if node in units else reaching)
        if unit := units.get(node):
            unit.column = max((units[x].column + 1 for x in reaching), default=0)
            if unit.z is None and unit.column == 1:  # made of the inputs alone, it stands with them
                unit.column, reaching = 0, set()
            unit.feeders = [place[x] for x in sorted(reaching - {x for x, _ in unit.links})]
            unit.links = [(place[x], weight) for x, weight in unit.links]
    return list(units.values())
