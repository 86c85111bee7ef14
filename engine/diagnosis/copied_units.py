"""Hidden units that are copies of each other, as when all of a net's weights start equal."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from ..graph.names import counted
from ..graph.neurons import Firing, find_neurons
from ..graph.view import op_of
from ..value import Value
from .evidence import Evidence, grouped
from .findings import Finding


def copies(seen: Evidence) -> Iterator[Finding]:
    graph = seen.graph
    firings = find_neurons(graph)
    neurons = grouped(firings, lambda firing: firing.parameters)
    alike = grouped(neurons, lambda same: tuple(map(_rounded, same[0].parameters)))
    suspects = [neuron for group in alike if group[1:] for neuron in group]
    # Equal units part company at the first step unless the next layer treats them equally too.
    read_by: defaultdict[Value, list[Hashable]] = defaultdict(list)
    for firing in firings if suspects else ():
        for weight, source in zip(firing.weights, firing.inputs, strict=True):
            if isinstance(source, Value):
                read_by[source].append((firing, _rounded(weight)))

    def work(firing: Firing) -> Hashable:
        return (
            *map(_rounded, firing.parameters),
            *firing.inputs,
            *map(op_of, firing.activation),
            *read_by[firing.output],
            _rounded(seen.gradients[graph.number[firing.z]] or 0.0),
        )

    hidden = [neuron for neuron in suspects if read_by[neuron[0].output]]
    groups = [
        [neuron[0] for neuron in group]
        for group in grouped(hidden, lambda neuron: tuple(map(work, neuron)))
        if group[1:]
    ]
    if seen.wrt is not None:
        wrt = graph.nodes[seen.wrt]
        groups = [group for group in groups if any(wrt in unit.parameters for unit in group)]
    if not groups:
        return
    first, *others = sums = [[graph.number[unit.z] for unit in group] for group in groups]
    numbers = {w.data for unit in groups[0] for w in unit.weights if isinstance(w, Value)}
    weights = f"weights that are all {min(numbers):.4g}" if len(numbers) == 1 else "equal weights"
    too = f" So it is with {counted(len(others), 'other group')} of units." if others else ""
    message = (
        f"in layer {groups[0][0].layer}, {seen.listed(first, 'unit')} have {weights} and equal "
        f"gradients, so they stay copies of each other and do the work of one unit.{too} "
        "Start from random weights."
    )
    leaves = [graph.number[p] for group in groups for unit in group for p in unit.parameters]
    yield seen.finding("copies", [z for group in sums for z in group], message, leaves)


def _rounded(x: Value | float) -> str:
    """Sums that are added in different orders may differ in their last digits."""
    return f"{(x.data if isinstance(x, Value) else x) + 0.0:.10g}"
