"""How an explanation writes nodes and runs of edges, in the per-unit notation for a network."""

import copy
import itertools
import math
from collections import Counter
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from chalkgrad.engine import Symbol, Value, ops
from chalkgrad.engine.graph.names import Names
from chalkgrad.engine.graph.neurons import find_neurons, is_leaf, is_sum
from chalkgrad.engine.graph.view import op_of, record_of
from chalkgrad.engine.ops import list_ops
from chalkgrad.engine.symbol import Label

from ..maths.formula_trees import Applied, elided
from ..maths.op_formulas import (
    Formula,
    Tree,
    constant_tree,
    derivative_formula,
    factors_of,
    forward_tree,
    general_derivative,
    local_tree,
    name_formula,
    product_of,
    typeset,
)
from ..maths.typesetting import DOTS
from .paths import Link

_LONGEST_INLINE = 24  # characters, past which a node is called by its v, and not written out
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


class Notation:
    def __init__(self, names: Names, wrt: Value) -> None:
        order, firings = names.graph.nodes, find_neurons(names.graph)
        self.names, self.root = names, order[-1]
        self.spell: Callable[[Label], Formula] = name_formula
        self.named = {*names.known, self.root, wrt}  # any other is only v_1, v_2, ...
        self.to_define: dict[Value, None] = {}  # the v's that have been used
        self._firing_at = {firing.z: firing for firing in firings}
        units = set(filter(None, map(self.unit, names.units)))
        self.is_network = bool(units)
        self._layer_sizes = Counter(label.sup for label in units)
        self.inside_sums = {  # the nameless products and partial sums on the way to a z
            node
            for firing in (firings if units else ())
            for node in firing.members[: len(firing.members) - len(firing.activation)]
            if node not in self.named and node is not firing.z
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

    def with_index(self, z: Value, weight_index: str) -> "Notation":
        """The same notation, but with j for the number of this unit."""
        unit, indexed = self.names(z), copy.copy(self)

        def spell(label: Label) -> Formula:
            if isinstance(label, Symbol) and isinstance(unit, Symbol):
                if label.name == "w" and label.sup == unit.sup and weight_index != "j":
                    label = label._replace(sub=weight_index)
                elif label.sub == unit.sub and label.sup in (unit.sup, None):
                    label = label._replace(sub="j")
            return name_formula(label)

        indexed.spell = spell
        return indexed

    def unit(self, node: Value | None, letters: tuple[str, ...] = ("z",)) -> Symbol | None:
        """The name of a neuron's z, or of whichever letters are asked for."""
        name = None if node is None or is_leaf(node) else self.names.units.get(node)
        return name if name and name.name in letters else None

    def parameters_of(self, z: Value) -> Sequence[Value]:
        return self._firing_at[z].parameters if z in self._firing_at else ()

    def is_parameter(self, node: Value) -> bool:
        name = self.names.units.get(node)
        return self.is_network and name is not None and name.name in ("w", "b")

    def formula(self, node: Value) -> Formula:
        """Its name, which is the same in a drawing and in the stepper."""
        node = self.names.same_as.get(node, node)
        if node not in self.named:
            self.to_define[node] = None
        return self.spell(self.names(node))

    def definition(self, node: Value) -> Formula:
        return typeset(forward_tree(node, self._operand(node, keep=self.to_define)))

    def derivative(self, top: Value, bottom: Value) -> Formula:
        return derivative_formula(self.formula(top), self.formula(bottom))

    def gradient(self, node: Value) -> Formula:
        return self.derivative(self.root, node)

    def delta(self, node: Value) -> Formula:
        label = self.unit(node)
        return self.spell(label._replace(name="δ")) if label else self.gradient(node)

    def tail(self, end: Value) -> list[Formula]:
        """The factor that stands for the rest of the way up, if there is any."""
        return [] if end is self.root else [self.gradient(end)]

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
            or link.node in self.named
            or not (
                self.is_network
                or link.node in self.names.same_as
                or (len(links) > MOST_FACTORS and is_sum(links[place].node))
            )
        ]
        return [Hop(links[start:end]) for start, end in itertools.pairwise([0, *ends])]

    def symbol(self, hop: Hop) -> Formula:
        return self.derivative(hop.end, hop.links[0].source)

    def rule(self, hop: Hop) -> Formula:
        """The hop's local derivative, with its constants multiplied out: 2·e·½ is e."""
        links = [link for link in hop.links if not is_sum(link.node)]
        if len(links) > _MOST_MERGED:
            if all(link.is_only_use for link in hop.links):
                return self.symbol(hop)
            # Other paths may join its two ends, so its product is not the derivative between them.
            shown = elided(links, None)
            return product_of([DOTS if x is None else typeset(self._local(x)) for x in shown])
        trees = [self._local(link) for link in links]
        if len(trees) == 1:
            return typeset(constant_tree(trees[0]) if type(trees[0]) is float else trees[0])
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
            coefficient, factors = 1.0, [constant_tree(coefficient), *factors]
        product = Applied(ops.multiply, tuple(factors))
        return typeset(product if coefficient == 1 else Applied(ops.negative, (product,)))

    def _local(self, link: Link) -> Tree:
        node, position = link.node, link.position
        inputs = [x for x in record_of(node).inputs if x is not None]
        tree, conditions = local_tree(node, position, self._operand(node))
        if conditions and len(inputs) == 1:  # relu′(z) says more than the 1 or 0 that it comes to
            tree = general_derivative(node, position, self._operand(node))
        if not (isinstance(tree, Formula) and tree.text.startswith("∂")):
            return tree
        # ∂f(a, b)/∂a holds b still, which a reader can do only if b has a name of its own.
        if [self.names.same_as.get(x, x) for x in inputs].count(link.source) != 1:
            return link.slope or 0.0
        return general_derivative(node, position, self._operand(node, keep=inputs))

    def _tree(self, node: Value, keep: Container[Value], depth: int) -> Tree:
        """A node with no name of the user's is written out if that is short."""
        node = self.names.same_as.get(node, node)
        if node not in self.named and node not in keep:
            if depth >= _DEEPEST_INLINE:
                return name_formula("…" * (_LONGEST_INLINE + 1))  # too long for those above, too
            tree = forward_tree(node, self._operand(node, keep, depth + 1))
            if depth or len(typeset(tree).text) <= _LONGEST_INLINE:
                return tree
        return self.formula(node)

    def _operand(
        self, node: Value, keep: Container[Value] = (), depth: int = 0
    ) -> Callable[[int | None], Tree]:
        _, inputs, operands, _ = record_of(node)

        def operand(position: int | None) -> Tree:
            if position is None:
                return self._tree(node, keep, depth)
            source = inputs[position]
            source = source if source is None else self.names.same_as.get(source, source)
            if source is not None and (not is_leaf(source) or source in self.named):
                return self._tree(source, keep, depth)
            role = self._role(node, position)
            return constant_tree(operands[position]) if role is None else self.spell(role)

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
