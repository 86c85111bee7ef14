"""Finds the weighted sums in a graph, however they were written."""

from collections import Counter
from itertools import chain

from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM, total
from chalkgrad.engine.ops.scalar_ops import add, multiply
from chalkgrad.engine.recording.recorded_graph import Graph, Nodes

LONGEST_SUM = 8  # a longer one becomes a tree of like nodes, which a loop can run


def gather_sums(graph: Graph) -> Graph:
    """Turn chains like `sum(w * x for ...) + b` into single nodes.

    In every weighted sum, the weights are then those factors that all examples share.
    """
    varying = graph.downstream_of(range(graph.inputs))
    chains, absorbed = _chains(graph, varying)
    new = graph.without_nodes()
    for node, (op, operands) in graph.nodes.items():
        if node in absorbed:
            continue
        if node in chains:
            pairs, rest = chains[node]
            if pairs:
                bias = rest[0] if len(rest) == 1 else new.add(total, rest or [new.constant(0.0)])
                weights, inputs = zip(*pairs, strict=True)
                op, operands = WEIGHTED_SUM, (*weights, *inputs, bias)
            else:
                op, operands = total, tuple(rest)
        elif op is WEIGHTED_SUM:
            weights, inputs, bias = parts_of(operands)
            if varying.isdisjoint(inputs) and not varying.isdisjoint(weights):
                operands = (*inputs, *weights, bias)
        new.nodes[node] = op, operands
    return new


def parts_of(operands: Nodes) -> tuple[Nodes, Nodes, int]:
    """A weighted sum's weights, inputs and bias."""
    count = len(operands) // 2
    return operands[:count], operands[count:-1], operands[-1]


def _chains(
    graph: Graph, varying: set[int]
) -> tuple[dict[int, tuple[list[Nodes], list[int]]], set[int]]:
    """For the last node of each chain, its (weight, input) pairs and its other terms."""
    sums = [node for node, (op, _) in graph.nodes.items() if op is add or op is total]
    if not sums:
        return {}, set()
    uses = Counter(chain(graph.outputs, *(operands for _, operands in graph.nodes.values())))
    chains, absorbed = {}, set[int]()
    for last in reversed(sums):
        if last in absorbed:
            continue
        pairs: list[Nodes] = []
        rest, inside, waiting = [], [], list(graph.nodes[last][1][::-1])
        while waiting:
            term = waiting.pop()
            op, operands = graph.nodes.get(term, (None, ())) if uses[term] == 1 else (None, ())
            if op is add or op is total:
                inside.append(term)
                waiting += operands[::-1]
            elif op is multiply and (operands[0] in varying) != (operands[1] in varying):
                inside.append(term)
                pairs.append(operands if operands[1] in varying else operands[::-1])
            elif graph.constants.get(term) != 0:  # Python's sum() starts from 0
                rest.append(term)
        if len(pairs) > 1 or len(rest) > LONGEST_SUM:
            chains[last] = pairs, rest
            absorbed.update(inside)
    return chains, absorbed
