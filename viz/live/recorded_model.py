"""A model and its loss on one example, as the graph that the page will run."""

import copy
from collections.abc import Mapping, Sequence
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
        self.parameters = parameters
        found = arrays_in([("", model)], most=10 * len(parameters) + 100)
        self.homes = {
            node: shorten(x.entry_name(i).removeprefix(".")) for x in found for i, node in x.nodes()
        }
        # The page keeps one number for a leaf, but needs one for each example of a result.
        self.loss, *self.outputs = (
            node if graph.ops[node] else graph.add(ops.add, (node, graph.constant(0.0)))
            for node in graph.outputs
        )

    def replay(
        self, leaves: Sequence[Any], replaced: Mapping[int, float] | None = None
    ) -> list[Any]:
        """Every node, from the eager engine, given the first leaves as numbers or as Values."""
        graph, known = self.graph, {**self._leaves(), **dict(enumerate(leaves)), **(replaced or {})}
        made: list[Any] = []
        for node, (op, operands) in enumerate(zip(graph.ops, graph.operands, strict=True)):
            made.append(known[node] if node in known else op.apply([made[x] for x in operands]))
        return made

    def add_chances(self) -> list[int]:
        """New nodes for each class's probability, from outputs that are logits."""
        add = self.graph.add
        if len(self.outputs) == 1:
            return [add(ops.sigmoid, self.outputs)]
        whole = add(logsumexp, self.outputs)
        return [add(ops.exp, [add(ops.subtract, [logit, whole])]) for logit in self.outputs]

    def script(self) -> str:
        graph, first, known = self.graph, self.graph.inputs, self._leaves()
        numbers = [known.get(node, 0.0) for node in range(len(graph))]
        wanted = range(first, first + len(self.parameters))
        return graph_script(graph.ops, graph.operands, numbers, range(first), wanted)

    def _leaves(self) -> dict[int, float]:
        captured = (value.data for value in self.graph.captured)
        return self.graph.constants | dict(enumerate(captured, self.graph.inputs))
