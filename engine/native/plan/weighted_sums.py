"""Finds the weighted sums in a graph, however they were written, and the matrices among them."""

from collections import Counter, defaultdict
from itertools import chain
from typing import NamedTuple

from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM, total
from chalkgrad.engine.ops.scalar_ops import add, multiply
from chalkgrad.engine.recording.recorded_graph import Nodes

from .draft import Draft

LONGEST_SUM = 8  # that is written out term by term. A longer one is a loop
_SMALLEST_MATRIX = 16  # weights


class Use(NamedTuple):
    """One place where a matrix is applied, such as a position or a time step."""

    inputs: Nodes
    sums: Nodes  # one for each row


class Matrix(NamedTuple):
    rows: list[Nodes]
    uses: list[Use]


def parts_of(operands: Nodes) -> tuple[Nodes, Nodes, int]:
    """A weighted sum's weights, inputs and bias."""
    count = len(operands) // 2
    return operands[:count], operands[count:-1], operands[-1]


def gather_sums(draft: Draft) -> None:
    """Turn chains like `sum(w * x for ...) + b` into single nodes.

    In every weighted sum, the weights are then those factors that all examples share, if any.
    """
    chains, absorbed = _chains(draft)
    old, draft.nodes, varying = draft.nodes, {}, draft.varying
    for node, (op, operands) in old.items():
        if node in absorbed:
            varying.discard(node)
            continue
        if node in chains:
            pairs, rest = chains[node]
            shared = tuple(term for term in rest if term not in varying)
            if len(shared) > 1 and node in varying:  # a penalty, say, is added up once a batch
                rest = [draft.add(total, shared), *(term for term in rest if term in varying)]
            op, operands = total, tuple(rest)
            if pairs:
                bias = draft.add(total, operands) if rest[1:] else rest[0] if rest else draft.zero
                weights, inputs = zip(*pairs, strict=True)
                op, operands = WEIGHTED_SUM, (*weights, *inputs, bias)
        elif op is WEIGHTED_SUM:
            weights, inputs, bias = parts_of(operands)
            if varying.isdisjoint(inputs) and not varying.isdisjoint(weights):
                operands = (*inputs, *weights, bias)
        draft.nodes[node] = op, operands


def _chains(draft: Draft) -> tuple[dict[int, tuple[list[Nodes], list[int]]], set[int]]:
    """For the last node of each chain, its (weight, input) pairs and its other terms."""
    nodes, varying = draft.nodes, draft.varying
    sums = [node for node, (op, _) in nodes.items() if op is add or op is total]
    if not sums:
        return {}, set()
    uses = Counter(chain(draft.outputs, *(operands for _, operands in nodes.values())))
    chains, absorbed = {}, set[int]()
    for last in reversed(sums):
        if last in absorbed:
            continue
        weighted, alike = list[int](), list[int]()  # products with one shared factor, and others
        rest, inside, waiting = [], [], list(nodes[last][1][::-1])
        from_zero, varies = False, last in varying
        while waiting:
            term = waiting.pop()
            is_private = uses[term] == 1 and (term in varying) == varies
            op, operands = nodes.get(term, (None, ())) if is_private else (None, ())
            if op is add or op is total:
                inside.append(term)
                waiting += operands[::-1]
            elif op is multiply:
                is_alike = (operands[0] in varying) == (operands[1] in varying)
                (alike if is_alike else weighted).append(term)
            elif draft.is_zero(term):  # as Python's sum() starts
                from_zero = True
            else:
                rest.append(term)
        # Calls of sum() stay alike however few their terms, as at attention's first positions.
        if len(weighted) > 1:
            products, rest = weighted, rest + alike
        elif len(alike) > 2 or (from_zero and alike):
            products, rest = alike, rest + weighted
        else:
            products, rest = [], rest + weighted + alike
        if products or len(rest) > LONGEST_SUM or (from_zero and rest):
            pairs = [nodes[product][1] for product in products]
            chains[last] = [p[::-1] if p[1] not in varying else p for p in pairs], rest
            absorbed.update(inside, products)
    return chains, absorbed


def find_matrices(draft: Draft) -> list[Matrix]:
    """Rows of weights that meet the same lists of inputs are one matrix. The busiest is first."""
    met: dict[Nodes, dict[Nodes, int]] = defaultdict(dict)
    for node, (op, operands) in draft.nodes.items():
        if op is WEIGHTED_SUM:
            weights, inputs, _ = parts_of(operands)
            if draft.varying.isdisjoint(weights) and not draft.varying.isdisjoint(inputs):
                met[weights].setdefault(inputs, node)
    alike: dict[frozenset[Nodes], list[Nodes]] = defaultdict(list)
    for row in sorted(met):
        alike[frozenset(met[row])].append(row)
    matrices = [
        Matrix(rows, [Use(x, tuple(met[row][x] for row in rows)) for x in met[rows[0]]])
        for rows in alike.values()
        if len(rows) * len(rows[0]) >= _SMALLEST_MATRIX
    ]
    return sorted(matrices, key=lambda m: -len(m.uses) * len(m.rows) * len(m.rows[0]))


def products_ahead(draft: Draft, matrices: list[Matrix]) -> dict[Use, int]:
    """For each use of a matrix, the most such uses on any path from it to an output."""
    uses = [use for matrix in matrices for use in matrix.uses]
    use_of = {node: use for use in uses for node in use.sums}
    unseen = {id(use): len(use.sums) for use in uses}
    ahead: dict[int, int] = defaultdict(int)
    found = {}
    for node, (_, operands) in reversed(draft.nodes.items()) if uses else ():
        if use := use_of.get(node):
            operands = operands[-1:]
            unseen[id(use)] -= 1
            if not unseen[id(use)]:
                found[use] = count = max(ahead[node] for node in use.sums)
                ahead.update({x: count + 1 for x in use.inputs if ahead[x] <= count})
        count = ahead[node]
        for x in operands if count else ():
            if ahead[x] < count:
                ahead[x] = count
    return found
