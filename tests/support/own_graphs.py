"""Random graphs made with a learner's class, in which each node's op is known."""

import math
import operator
import random

from learner_engines import edited

from chalkgrad.engine.graph.foreign.adoption import adopt, twins
from chalkgrad.engine.graph.view import record_of

_BINARY = {"+": (operator.add, "add"), "*": (operator.mul, "mul"), "**": (operator.pow, "power")}
_POINTS = (0.0, 1.0, 2.0, -1.0, 3.0, 0.5, -0.7, 1.3, -2.0, 0.25)  # round, so that ops coincide


class OwnGraph:
    def __init__(self, source, seed, *edit, passes=1):
        self.space = {"__name__": "__main__"}
        exec(edited(source, *edit), self.space)
        is_renamed = "adjoint" in source
        self.names = {"data": "value", "grad": "adjoint"} if is_renamed else {}
        chance = random.Random(seed)
        self.leaves = [self.space["Value"](chance.choice(_POINTS)) for _ in range(3)]
        self.made = []  # each node, with its op and operands
        nodes = list(self.leaves)
        for op in chance.sample(["+", "*", "+", "*", "**", "tanh", "exp", "relu"], 8):
            x = chance.choice([x for x in nodes if abs(self.number(x)) < 4] or self.leaves)
            rest = {"**": [chance.choice([2, 3])], "+": [chance.choice(nodes)]}
            rest["*"] = [chance.choice([*nodes, 2.0])]
            nodes.append(self.apply(op, x, *rest.get(op, ())))
        used = {id(x) for _, _, operands in self.made for x in operands}
        self.root, *ends = [node for node in nodes if id(node) not in used]
        for end in ends:
            self.root = self.apply("+", self.root, end)
        self.root = self.apply("*", self.root, 1.5)
        for _ in range(passes):
            self.call("backprop" if is_renamed else "backward", self.root)

    def call(self, name, node, *rest):
        return getattr(node, name)(*rest) if hasattr(node, name) else self.space[name](node, *rest)

    def apply(self, op, *operands):
        sign, name = _BINARY.get(op, (None, op))
        is_operator = sign and hasattr(operands[0], "__add__")
        node = sign(*operands) if is_operator else self.call(name, *operands)
        self.made.append((node, op, operands))
        return node

    def number(self, x):
        return float(getattr(x, self.names.get("data", "data"), x))

    def gradients(self):
        nodes = [*self.leaves, *(node for node, _, _ in self.made)]
        return [float(getattr(x, self.names.get("grad", "grad")) or 0) for x in nodes]

    def judged(self):
        """The adopted root, and for each op whether it is shown "right", "unknown" or "false"."""
        root, verdicts = adopt(self.root, **self.names), []
        for node, op, operands in self.made:
            shown, _, numbers, _ = record_of(twins(root, node))
            is_same = shown and shown.name == op
            is_same = is_same and {*numbers} == {*map(self.number, operands)}
            is_unknown = shown and shown.name == "unknown"
            verdicts.append("right" if is_same else "unknown" if is_unknown else "false")
        return root, verdicts


def first_spoilt_by(op, graph, right):
    """The nodes of this op whose own gradient the bug has left alone, if it has spoilt any."""
    same = [
        math.isclose(got, due, rel_tol=1e-4, abs_tol=1e-6)
        for got, due in zip(graph.gradients(), right.gradients(), strict=True)
    ]
    made = zip(graph.made, same[len(graph.leaves) :], strict=True)
    return None if all(same) else [node for (node, name, _), fine in made if name == op and fine]
