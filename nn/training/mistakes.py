"""What can only be a mistake in a model or a loss. The first example shows it, before any step."""

from collections.abc import Iterable
from typing import Any

from chalkgrad.engine import Value, sigmoid
from chalkgrad.engine.graph.view import GraphView, inputs_of, nodes_under, op_of
from chalkgrad.engine.graph.wording import describe
from chalkgrad.engine.ops.list_ops import BINARY_CROSS_ENTROPY, CROSS_ENTROPY

from ..module import Module, values_in

NO_WEIGHT_REACHED = (
    "the loss reaches no weight, so it has no gradient to follow. Reading .data or calling "
    "detach() cuts the graph: compute with the outputs themselves, as in (output - target) ** 2"
)


def results_held(model: Any) -> list[Value]:
    """The Values in a model's attributes that were made by ops."""
    held = values_in(getattr(model, "__dict__", {}), skip=model, ask=False)
    return [value for value in held if op_of(value) is not None]


def refuse_results_as_weights(model: Any, read: list[Value], parameters: Iterable[Value]) -> None:
    """`read` are results that the model held before a forward pass, and that the pass read."""
    if not read:
        return
    graph, still_held = GraphView(*read), set(results_held(model))
    sources = [graph.number[p] for p in parameters if p in graph.number]
    trained = {graph.nodes[node] for node in graph.downstream(sources)}
    for value in read:
        if value in still_held and value not in trained:
            raise ValueError(
                f"{_attribute(model, value)} holds the result of an op, {describe(value)}, so it "
                "is no parameter and would never be trained. Do the arithmetic on plain numbers: "
                "Value(0.9 * 0.01) in place of Value(0.9) * 0.01. For a constant, keep its .data"
            )


def refuse_squashing_twice(outputs: list[Value], cost: Value) -> None:
    squashed = {out: op.name for out in outputs if (op := op_of(out)) is not None}
    for node in nodes_under([cost], set(outputs) - {cost}):
        if name := _SQUASHES.get(op_of(node)):
            inputs: Any = inputs_of(node)
            if squashed.get(inputs[0], "").startswith(name):
                raise ValueError(
                    f"the {name} is applied twice: the model ends in one, and {op_of(node).name} "
                    f"in the loss applies another. Leave the model's last layer linear"
                    + (', without output="sigmoid"' if name == "sigmoid" else "")
                )


_SQUASHES = {BINARY_CROSS_ENTROPY: "sigmoid", sigmoid: "sigmoid", CROSS_ENTROPY: "softmax"}


def _attribute(model: Any, value: Value) -> str:
    """Such as "Net.head.w"."""
    path = type(model).__name__
    opened: list[Any] = []
    while not opened or isinstance(model, Module):
        opened.append(model)
        name, model = next(
            (name, part)
            for name, part in vars(model).items()
            if all(part is not outer for outer in opened)
            and value in values_in(part, skip=model, ask=False)
        )
        path += f".{name}"
    return path
