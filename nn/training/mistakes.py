"""What can only be a mistake in a model or a loss. The first example's graph shows it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NoReturn

from chalkgrad.engine import Value, sigmoid
from chalkgrad.engine.graph.held_arrays import arrays_in
from chalkgrad.engine.graph.view import GraphView, inputs_of, is_detached, nodes_under, op_of
from chalkgrad.engine.graph.wording import describe
from chalkgrad.engine.ops.list_ops import BINARY_CROSS_ENTROPY, CROSS_ENTROPY

from ..module import values_in
from .history import RunFinding

_MOST_SEARCHED = 1_000_000  # of the things inside a model
NO_WEIGHT_REACHED = (
    "the loss reaches no weight, so it has no gradient to follow. Reading .data or calling "
    "detach() cuts the graph: compute with the outputs themselves, as in (output - target) ** 2"
)
_HOW_TO_LIST = "make each in __init__, and keep it in an attribute, a list, a dict or a Module"


def values_held(model: object) -> list[Value]:
    """The Values in a model's attributes, whether leaves or results."""
    return values_in(getattr(model, "__dict__", {}), skip=model, ask=False)


def untrained(model: object, strays: Mapping[Value, float]) -> Iterator[RunFinding]:
    """`strays` are leaves that the loss read but the model did not list, with their numbers then.

    One that the model does not hold is not its weight, and nor is one that has been set since.
    """
    paths = _paths_in(model) if strays else {}
    names = [
        path
        for leaf, path in paths.items()
        if strays.get(leaf) == leaf.data and not is_detached(leaf)
    ]
    if names:
        message = (
            f"The loss depends on {_some_of(names)}, which parameters() did not list when the run "
            f"began, and so was never trained. To train weights, {_HOW_TO_LIST}."
        )
        yield RunFinding("untrained", message)


def refuse_a_model_without_parameters(model: object) -> NoReturn:
    refuse_results_as_weights(model, [value for value in values_held(model) if op_of(value)], [])
    missed = f", not even {_some_of(names)}" if (names := list(_paths_in(model).values())) else ""
    raise ValueError(
        f"the model's parameters() lists no leaf Values{missed}, so there is nothing to train: "
        f"{_HOW_TO_LIST}"
    )


def refuse_results_as_weights(
    model: object, read: list[Value], parameters: Iterable[Value]
) -> None:
    """`read` are results that the model held before a forward pass, and that the pass read."""
    if not read:
        return
    graph, still_held = GraphView(*read), set(values_held(model))
    sources = [graph.number[p] for p in parameters if p in graph.number]
    trained = {graph.nodes[node] for node in graph.downstream(sources)}
    for value in read:
        if value in still_held and value not in trained:
            path = _paths_in(model).get(value, "the model").partition("[")[0]
            raise ValueError(
                f"{path} holds the result of an op, {describe(value)}, so it "
                "is no parameter and would never be trained. Do the arithmetic on plain numbers: "
                "Value(0.9 * 0.01) in place of Value(0.9) * 0.01. For a constant, keep its .data"
            )


def refuse_squashing_twice(outputs: list[Value], cost: Value) -> None:
    squashed = dict[Value | None, str]((out, op.name) for out in outputs if (op := op_of(out)))
    for node in nodes_under([cost], set(outputs) - {cost}):
        name = _SQUASHES.get(op_of(node))
        if name and squashed.get(inputs_of(node)[0], "").startswith(name):
            raise ValueError(
                f"the {name} is applied twice: the model ends in one, and {op_of(node).name} "
                f"in the loss applies another. Leave the model's last layer linear"
                + (', without output="sigmoid"' if name == "sigmoid" else "")
            )


_SQUASHES = {BINARY_CROSS_ENTROPY: "sigmoid", sigmoid: "sigmoid", CROSS_ENTROPY: "softmax"}


def _paths_in(model: object) -> dict[Value, str]:
    """Each Value that the model holds, however deeply, with a name such as "Net.head.w"."""
    name, shared = type(model).__name__, vars(type(model)).items()
    holders = [(name, model), *((f"{name}.{key}", thing) for key, thing in shared)]
    arrays = list(arrays_in(holders, most=_MOST_SEARCHED))
    return {node: each.entry_name(at) for each in reversed(arrays) for at, node in each.nodes()}


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(sorted(names)[:3]) + more
