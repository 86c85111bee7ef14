"""A recorded graph while it is rewritten into the shapes that the kernels run."""

from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.recording.recorded_graph import Graph, Nodes


class Draft:
    """Every node keeps its number. New ones get further numbers, and so are out of order."""

    def __init__(self, graph: Graph, wanted: range) -> None:
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self.leaves = graph.inputs + len(graph.captured)
        self.size, self.constants = len(graph), dict(graph.constants)
        self.zero = self.constant(0.0)
        self.nodes: dict[int, tuple[Op, Nodes]] = {  # this order has each after its operands
            node: (graph.ops[node], graph.operands[node])
            for node in range(self.leaves, len(graph))
            if graph.ops[node]
        }
        self.varying = graph.downstream(range(graph.inputs))  # from example to example
        self.wanted = graph.downstream(wanted)  # these need a gradient

    def add(self, op: Op, operands: Nodes, varying: bool = False) -> int:
        node, self.size = self.size, self.size + 1
        self.nodes[node] = op, operands
        if varying or not self.varying.isdisjoint(operands):
            self.varying.add(node)
        if not self.wanted.isdisjoint(operands):
            self.wanted.add(node)
        return node

    def constant(self, number: float) -> int:
        self.constants[self.size] = number
        self.size += 1
        return self.size - 1

    def is_zero(self, node: int) -> bool:
        return self.constants.get(node) == 0
