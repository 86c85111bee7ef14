"""A model and its loss on one example, as the graph that the page will run."""

import copy
from collections.abc import Sequence
from typing import Any

from chalkgrad.engine import Value, ops
from chalkgrad.engine.graph.held_arrays import arrays_in
from chalkgrad.engine.graph.names import shorten
from chalkgrad.engine.ops.list_ops import logsumexp
from chalkgrad.engine.recording.recorded_graph import Graph

from .graph_script import graph_script


class RecordedModel:
    """The graph's leaves are an example's numbers, the parameters, and then what never changes."""

    def __init__(self, recording: Graph, parameters: Sequence[Value], model: Any) -> None:
        self.graph = graph = copy.copy(recording)  # the recorder may keep the original
        vars(graph).update({name: copy.copy(part) for name, part in vars(recording).items()})
        self.parameters, self.replay = parameters, graph.replay
        found = arrays_in([("", model)], most=10 * len(parameters) + 100)
        self.homes = {
            node: shorten(x.entry_name(i).removeprefix(".")) for x in found for i, node in x.nodes()
        }
        # The page keeps one number for a leaf, but needs one for each example of a result.
        self.loss, *self.outputs = (
            node if graph.ops[node] else graph.add(ops.add, (node, graph.constant(0.0)))
            for node in graph.outputs
        )

    def add_chances(self) -> list[int]:
        """New nodes for each class's probability, from outputs that are logits."""
        add = self.graph.add
        if len(self.outputs) == 1:
            return [add(ops.sigmoid, self.outputs)]
        whole = add(logsumexp, self.outputs)
        return [add(ops.exp, [add(ops.subtract, [logit, whole])]) for logit in self.outputs]

    def script(self) -> str:
        graph, first, known = self.graph, self.graph.inputs, self.graph.leaf_numbers()
        numbers = [known.get(node, 0.0) for node in range(len(graph))]
        wanted = range(first, first + len(self.parameters))
        return graph_script(graph.ops, graph.operands, numbers, range(first), wanted)
