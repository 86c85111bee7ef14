"""Gates that stop a gradient: "dead" and "saturated", and "kink" for one on its corner.

In a healthy batch many gates are shut. A unit is off for some of the examples, and a hinge is off
for each example that the net gets right.
"""

from collections.abc import Iterator
from typing import Any

from .. import ops
from ..graph.names import counted
from ..graph.neurons import find_neurons, weighted_sums
from ..graph.view import GraphView
from .evidence import Edge, Evidence, grouped
from .findings import Finding


def dead(seen: Evidence) -> Iterator[Finding]:
    stuck = seen.always(seen.closed)
    in_loss = _loss_terms(seen.graph) if stuck else set()
    stuck = [edge for edge in stuck if edge.node not in in_loss]
    for gates, leaves in cut_off(seen.leaves, stuck, [], seen.graph):
        first = gates[0].node
        losers = [gate.source for gate in gates if gate.node == first][::-1]
        has_winner = any(edge.node == first for edge in seen.passing)
        to_whom = f" to {seen.listed(losers, 'input')}" if has_winner else ""
        message = (
            f"{seen.describe(first)} passes no gradient{to_whom} "
            f"({_in_words(seen.graph.ops[first].closed)}){_likewise(gates, seen)}. "
            f"No open path is left to {seen.listed(leaves)}."
        )
        yield seen.finding("dead", [gate.node for gate in gates], message, leaves)


def saturated(seen: Evidence) -> Iterator[Finding]:
    reached = [leaf for leaf in seen.leaves if seen.gradients[leaf] is not None]
    for gates, leaves in cut_off(reached, seen.always(seen.flat), seen.closed, seen.graph):
        slope = f"only {gates[0].slope:.2g}" if gates[0].slope else "0, once rounded"
        message = (
            f"{seen.describe(gates[0].node)} has a slope of {slope}"
            f"{_likewise(gates, seen)}. No steeper path leads to {seen.listed(leaves)}. "
            "Smaller weights or inputs would bring it out of its flat tail."
        )
        yield seen.finding("saturated", [gate.node for gate in gates], message, leaves)


def kinks(seen: Evidence) -> Iterator[Finding]:
    graph, found = seen.graph, []
    for node, op in enumerate(graph.ops):
        if getattr(op, "kink", None) and seen.gradients[node] is not None:
            _, _, operands, result = graph.record(node)
            if op.kink_at(result, operands):
                found.append(node)
    if found:  # a unit that is merely off for one example is no news, even at exactly 0
        off = {edge.node for edge in set(seen.closed) - set(seen.always(seen.closed))}
        found = [node for node in found if not (graph.ops[node].arity == 1 and node in off)]
    if found and seen.wrt is not None:
        found = sorted(graph.downstream([seen.wrt]).intersection(found) - {seen.wrt})
    for first, *others in grouped(found, graph.ops.__getitem__):
        too = f", and so it is with {seen.listed(others, 'node')}" if others else ""
        message = (
            f"{seen.describe(first)} is at a kink ({_in_words(graph.ops[first].kink)}){too}. "
            "The slopes on its two sides differ, so the gradient through it is a convention."
        )
        yield seen.finding("kink", [first, *others], message)


def _loss_terms(graph: GraphView) -> set[int]:
    """What comes after the model: after a weighted sum, and after every neuron's activation.

    A gate that is closed there, such as a hinge, is a part of the loss that is satisfied.
    """
    model = graph.upstream(graph.number[firing.output] for firing in find_neurons(graph))
    scores = (z for z in weighted_sums(graph) if graph.ops[z] is not ops.multiply)
    return graph.downstream(scores) - model


def cut_off(
    leaves: list[int], stuck: list[Edge], shut: list[Edge], graph: GraphView
) -> Iterator[tuple[list[Edge], list[int]]]:
    """For each op, its stuck gates that leave some leaves with no path, and those leaves."""
    reached = [edge for edge in reversed(stuck) if edge.upstream is not None]
    if not reached:
        return
    served = graph.upstream([len(graph) - 1], cut=[edge[:2] for edge in stuck + shut])
    starved = [leaf for leaf in leaves if leaf not in served]
    feeding = graph.downstream(starved)
    guilty = [edge for edge in reached if edge.node in served and edge.source in feeding]
    for gates in grouped(guilty, lambda edge: graph.ops[edge.node]):
        behind = graph.upstream(gate.source for gate in gates)
        yield gates, [leaf for leaf in starved if leaf in behind]


def _likewise(gates: list[Edge], seen: Evidence) -> str:
    """The rest of a group: the first unit's other examples, then the other units."""
    one_each = {gate.node: gate for gate in gates}  # a maximum shuts several edges
    copies, *others = grouped(one_each.values(), seen.unit)
    examples = f", likewise for {counted(len(copies) - 1, 'other example')}" if copies[1:] else ""
    units = [unit[0].node for unit in others]
    return examples + (f", and so it is with {seen.listed(units, 'unit')}" if units else "")


def _in_words(region: Any) -> str:
    """The op table calls every op's input x, which may be the name of something else here."""
    return " ".join("its input" if word == "x" else word for word in region.words.split())
