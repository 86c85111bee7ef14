"""How an explanation writes nodes and runs of edges, in the per-unit notation for a network."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from chalkgrad.engine import Symbol, Value, list_ops, ops
from chalkgrad.engine.node import record_of
from chalkgrad.engine.symbol import Label

from .formulas import (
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
from .paths import Link
from .tracing import Applied

Rename = Callable[[Label], Label]

_LONGEST_INLINE = 24  # characters, past which a node with no name gets one
_DEEPEST_INLINE = 3
_MOST_MERGED = 6
_LOSSES = (list_ops.HALF_SQUARED_ERROR, list_ops.CROSS_ENTROPY, list_ops.BINARY_CROSS_ENTROPY)
_SUMS = (ops.add, list_ops.total)


class Hop(NamedTuple):
    """Edges that are shown as a single factor."""

    links: Sequence[Link]

    @property
    def slope(self) -> float:
        slopes = [link.slope for link in self.links if link.slope is not None]
        return math.prod(slopes) if len(slopes) == len(self.links) else 0.0


def unit_label(node: Value | None, letters: tuple[str, ...] = ("z",)) -> Symbol | None:
    """The label of a neuron's z, or of whichever letters are asked for."""
    label = None if node is None or node._rule is None else node.label
    return label if isinstance(label, Symbol) and label.name in letters else None


def _as_it_is(label: Label) -> Label:
    return label


class Notation:
    def __init__(self, order: Sequence[Value], names: Mapping[Value, Label], wrt: Value) -> None:
        self.names = dict(names)
        self.invented: list[Value] = []  # the nodes that had to be given a name
        self._firings: Counter[Symbol] = Counter()
        self._example: dict[Value, int] = {}
        for node in names:
            if label := unit_label(node):
                self._firings[label] += 1
                self._example[node] = self._firings[label]
        self.is_network = bool(self._firings)
        self._layer_sizes = Counter(label.sup for label in self._firings)
        self._squared = {
            inputs[0]
            for op, inputs, operands, _ in map(record_of, order if self.is_network else ())
            if (op is ops.power and operands[1] == 2)
            or (op is ops.multiply and inputs[0] is inputs[1])
        }
        taken = {str(name).replace("_", "") for name in names.values()}
        self._spare = (Symbol("v", n) for n in itertools.count(1) if f"v{n}" not in taken)
        for node, letter in ((order[-1], "C" if self.is_network else "f"), (wrt, "x")):
            if node not in self.names:
                self.names[node] = next(self._spare) if letter in taken else letter

    def formula(self, node: Value, rename: Rename = _as_it_is) -> Formula:
        """Its name. A node with none is written out if that is short, and is else v_1, v_2, ..."""
        return typeset(self._tree(node, rename))

    def definition(self, node: Value) -> Formula:
        return typeset(forward_tree(node, self._operand(node, _as_it_is)))

    def derivative(self, top: Value, bottom: Value, rename: Rename = _as_it_is) -> Formula:
        return derivative_formula(self.formula(top, rename), self.formula(bottom, rename))

    def example(self, nodes: Sequence[Value]) -> str:
        """Which of a batch's examples these nodes belong to, as their labels do not say."""
        units = [node for node in nodes if node in self._example]
        numbers = {self._example[node] for node in units}
        several = len(numbers) == 1 and self._firings[unit_label(units[0]) or Symbol("")] > 1
        return f"example {numbers.pop()}" if several else ""

    def hops(self, links: Sequence[Link]) -> list[Hop]:
        """In a network, nameless nodes, as in (a - y)**2 / 2, are no steps of their own."""
        ends = [
            place
            for place, link in enumerate(links, 1)
            if not self.is_network or link.node in self.names or place == len(links)
        ]
        return [Hop(links[start:end]) for start, end in itertools.pairwise([0, *ends])]

    def symbol(self, hop: Hop) -> Formula:
        return self.derivative(hop.links[-1].node, hop.links[0].source)

    def rule(self, hop: Hop, rename: Rename = _as_it_is) -> Formula:
        """The hop's local derivative, with its constants multiplied out: 2·e·½ is e."""
        links = [link for link in hop.links if link.node._rule not in _SUMS]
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
            if node._rule is None:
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
            if source is not None and (source._rule is not None or source in self.names):
                return self._tree(source, rename, depth)
            role = self._role(node, position)
            return float(operands[position]) if role is None else name_formula(rename(role))

        return operand

    def _role(self, node: Value, position: int) -> Symbol | None:
        """x for a number that a neuron reads, and y for one that an output is compared with."""
        op, inputs, _, _ = record_of(node)
        half = len(inputs) // 2
        if op is list_ops.WEIGHTED_SUM and unit_label(node) and half <= position < 2 * half:
            return Symbol("x", position - half + 1)
        if op in _LOSSES or (op is ops.subtract and node in self._squared):
            output = unit_label(inputs[(position + half) % len(inputs)], ("a", "z"))
            if output:
                return Symbol("y", output.sub if self._layer_sizes[output.sup] > 1 else None)
        return None
