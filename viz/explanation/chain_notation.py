"""How an explanation writes nodes and runs of edges, in the per-unit notation for a network."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from chalkgrad.engine import Symbol, Value, ops
from chalkgrad.engine.graph.neurons import find_neurons, is_sum, unit_names
from chalkgrad.engine.graph.view import GraphView, op_of, record_of
from chalkgrad.engine.ops import list_ops
from chalkgrad.engine.symbol import Label

from ..maths.formula_trees import Applied
from ..maths.op_formulas import (
    Formula,
    Operand,
    Tree,
    derivative_formula,
    factors_of,
    forward_tree,
    general_derivative,
    local_tree,
    name_formula,
    typeset,
)
from ..maths.spare_names import spare_names
from .paths import Link

Rename = Callable[[Label], Label]

_LONGEST_INLINE = 24  # characters, past which a node with no name gets one
_DEEPEST_INLINE = 3
_MOST_MERGED = 6
_LOSSES = (list_ops.HALF_SQUARED_ERROR, list_ops.CROSS_ENTROPY, list_ops.BINARY_CROSS_ENTROPY)
MOST_FACTORS = 8


class Hop(NamedTuple):
    """Edges that are shown as a single factor."""

    links: Sequence[Link]

    @property
    def end(self) -> Value:
        return self.links[-1].node

    @property
    def slope(self) -> float:
        slopes = [link.slope for link in self.links if link.slope is not None]
        return math.prod(slopes) if len(slopes) == len(self.links) else 0.0


def _as_it_is(label: Label) -> Label:
    return label


class Notation:
    def __init__(self, graph: GraphView, names: Mapping[Value, Label], wrt: Value) -> None:
        order, firings = graph.nodes, find_neurons(graph)
        self.names = dict(names)
        self.invented: list[Value] = []  # the nodes that had to be given a name
        self._firing_at = {firing.z: firing for firing in firings}
        # A net written operator by operator gets the names that it would have in chalkgrad.nn.
        if not any(map(self.unit, names)) and any(f.depth > 1 or f.example for f in firings):
            used = set(map(str, set(names.values())))
            for node, name in unit_names(firings).items():
                if node not in names and str(name) not in used:
                    self.names[node] = name
        for firing in firings:  # a layer's labels are the same at each step of a recurrence
            for node in (firing.z, *firing.activation[-1:]) if firing.step else ():
                if node.label and (label := self.unit(node, ("z", "a"))):
                    layer = "" if label.sup is None else f"{label.sup}, "
                    self.names[node] = label._replace(sup=f"{layer}t={firing.step}")
        units = set(filter(None, map(self.unit, self.names)))
        self.is_network = bool(units)
        self._layer_sizes = Counter(label.sup for label in units)
        self.inside_sums = {  # the nameless products and partial sums on the way to a z
            node
            for firing in (firings if units else ())
            for node in firing.members[: len(firing.members) - len(firing.activation)]
            if node not in self.names and node is not firing.z
        }
        self._product_places = {
            node: place
            for firing in (firings if units else ())
            if firing.layer == 2 and not firing.step
            for place, node in enumerate((n for n in firing.members if op_of(n) is ops.multiply), 1)
            if node in self.inside_sums
        }
        self._squared = {
            inputs[0]
            for op, inputs, operands, _ in map(record_of, order if self.is_network else ())
            if (op is ops.power and operands[1] == 2)
            or (op is ops.multiply and inputs[0] is inputs[1])
        }
        self._spare = spare_names(names.values())
        for node, letter in ((order[-1], "C" if self.is_network else "f"), (wrt, "x")):
            if node not in self.names:
                self.names[node] = next(self._spare) if letter in names.values() else letter

    def unit(self, node: Value | None, letters: tuple[str, ...] = ("z",)) -> Symbol | None:
        """The name of a neuron's z, or of whichever letters are asked for."""
        name = None if node is None or op_of(node) is None else self.names.get(node)
        return name if isinstance(name, Symbol) and name.name in letters else None

    def parameters_of(self, z: Value) -> Sequence[Value]:
        return self._firing_at[z].parameters if z in self._firing_at else ()

    def is_parameter(self, node: Value) -> bool:
        name = self.names.get(node)
        return self.is_network and isinstance(name, Symbol) and name.name in ("w", "b")

    def formula(self, node: Value, rename: Rename = _as_it_is) -> Formula:
        """Its name. A node with none is written out if that is short, and is else v_1, v_2, ..."""
        return typeset(self._tree(node, rename))

    def definition(self, node: Value) -> Formula:
        return typeset(forward_tree(node, self._operand(node, _as_it_is)))

    def derivative(self, top: Value, bottom: Value, rename: Rename = _as_it_is) -> Formula:
        return derivative_formula(self.formula(top, rename), self.formula(bottom, rename))

    def example(self, nodes: Sequence[Value]) -> str:
        """Which of a batch's examples these nodes belong to, as their names do not say."""
        numbers = {
            self._firing_at[n].example for n in nodes if n in self._firing_at and self.unit(n)
        }
        return f"example {numbers.pop()}" if len(numbers) == 1 and None not in numbers else ""

    def hops(self, links: Sequence[Link]) -> list[Hop]:
        """In a network, nameless nodes, as in (a - y)**2 / 2, are no steps of their own.

        Nor, on a long way, is an addition: its 1 would crowd out the factors that matter.
        """
        ends = [
            place
            for place, link in enumerate(links, 1)
            if place == len(links)
            or link.node in self.names
            or not (self.is_network or (len(links) > MOST_FACTORS and is_sum(links[place].node)))
        ]
        return [Hop(links[start:end]) for start, end in itertools.pairwise([0, *ends])]

    def symbol(self, hop: Hop) -> Formula:
        return self.derivative(hop.end, hop.links[0].source)

    def rule(self, hop: Hop, rename: Rename = _as_it_is) -> Formula:
        """The hop's local derivative, with its constants multiplied out: 2·e·½ is e."""
        links = [link for link in hop.links if not is_sum(link.node)]
        if len(links) > _MOST_MERGED:
            return self.symbol(hop)
        trees = [self._local(link, rename) for link in links]
        if len(trees) == 1:
            return typeset(trees[0])
        coefficient, factors = 1.0, []
        for factor in itertools.chain(*map(factors_of, trees)):
            parts = factor.operands if getattr(factor, "op", None) is ops.divide else (factor, 1.0)
            if all(type(part) is float for part in parts) and parts[1]:
                coefficient *= parts[0] / parts[1]
            else:
                factors.append(factor)
        if coefficient < 0 and len(factors) == 1 and getattr(factors[0], "op", 0) is ops.subtract:
            coefficient, factors = -coefficient, [Applied(ops.subtract, factors[0].operands[::-1])]
        if abs(coefficient) != 1 or not factors:
            coefficient, factors = 1.0, [coefficient, *factors]
        product = Applied(ops.multiply, tuple(factors))
        return typeset(product if coefficient == 1 else Applied(ops.negative, (product,)))

    def _local(self, link: Link, rename: Rename) -> Tree:
        operand = self._operand(link.node, rename)
        tree, conditions = local_tree(link.node, link.position, operand)
        # relu′(z) says more than the 1 or 0 that it comes to, which the numbers show anyway.
        return general_derivative(link.node, link.position, operand) if conditions else tree

    def _tree(self, node: Value, rename: Rename, depth: int = 0) -> Tree:
        if node not in self.names:
            if op_of(node) is None:
                return record_of(node).result
            if depth >= _DEEPEST_INLINE:
                return name_formula("…" * (_LONGEST_INLINE + 1))  # too long for those above, too
            tree = forward_tree(node, self._operand(node, rename, depth + 1))
            if depth or len(typeset(tree).text) <= _LONGEST_INLINE:
                return tree
            self.names[node] = next(self._spare)
            self.invented.append(node)
        return name_formula(rename(self.names[node]))

    def _operand(self, node: Value, rename: Rename, depth: int = 0) -> Operand:
        _, inputs, operands, _ = record_of(node)

        def operand(position: int | None) -> Tree:
            if position is None:
                return self._tree(node, rename, depth)
            source = inputs[position]
            if source is not None and (op_of(source) is not None or source in self.names):
                return self._tree(source, rename, depth)
            role = self._role(node, position)
            return float(operands[position]) if role is None else name_formula(rename(role))

        return operand

    def _role(self, node: Value, position: int) -> Symbol | None:
        """x for a number that a neuron reads, and y for one that an output is compared with."""
        op, inputs, _, _ = record_of(node)
        half = len(inputs) // 2
        if op is list_ops.WEIGHTED_SUM and self.unit(node) and half <= position < 2 * half:
            return Symbol("x", position - half + 1)
        if op is ops.multiply and node in self._product_places:
            return Symbol("x", self._product_places[node])
        if op in _LOSSES or (op is ops.subtract and node in self._squared):
            output = self.unit(inputs[(position + half) % len(inputs)], ("a", "z"))
            if output:
                return Symbol("y", output.sub if self._layer_sizes[output.sup] > 1 else None)
        return None
