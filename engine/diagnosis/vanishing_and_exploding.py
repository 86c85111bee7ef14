"""A gradient that shrinks, or grows, at each of many layers. No one node is to blame."""

import math
from collections.abc import Iterator
from itertools import pairwise

from .. import ops
from ..graph.neurons import Firing, find_neurons
from .evidence import Evidence, grouped
from .findings import Finding

TOO_MUCH = 1000  # times smaller or larger at the first layer than at the last
SIGMOID_CURE = "A sigmoid's slope is at most 0.25: try tanh with init=xavier()."
_MOST_LISTED = 24  # factors


def vanishing_or_exploding(seen: Evidence) -> Iterator[Finding]:
    graph = seen.graph
    bears = range(len(graph)) if seen.wrt is None else graph.downstream([seen.wrt])
    firings = [each for each in find_neurons(graph) if graph.number[each.z] in bears]
    layers, sizes = [], []  # from the output down, as the gradient goes
    for layer in sorted(grouped(firings, lambda each: each.depth), key=lambda same: -same[0].depth):
        size = math.hypot(*[seen.gradients[graph.number[each.z]] or 0.0 for each in layer])
        if 0 < size < math.inf:  # other findings account for a gradient that is 0 or infinite
            layers.append(layer)
            sizes.append(size)
    logs = [math.log(below) - math.log(above) for above, below in pairwise(sizes)]
    sign = math.copysign(1, sum(logs))
    # It must be the work of several layers: half of it must remain without the worst one.
    change, enough = sorted(sign * each for each in logs), math.log(TOO_MUCH)
    if len(logs) < 3 or sum(change) < enough or sum(change[:-1]) < enough / 2:
        return
    factors = tuple(below / above for above, below in pairwise(sizes))
    listed = [f"{factor:.2g}" for factor in factors]
    if len(listed) > _MOST_LISTED:
        listed[_MOST_LISTED - 2 : -1] = ["…"]
    noun = "step" if layers[-1][0].step else "layer"
    mean = math.prod(factor ** (1 / len(factors)) for factor in factors)
    message = (
        f"on its way back, the gradient is multiplied by about {mean:.2g} at each {noun}: its "
        f"size is {sizes[0]:.2g} at {_where(layers[0][0])} and {sizes[-1]:.2g} at "
        f"{_where(layers[-1][0])}. The factors are {', '.join(listed)}. "
        f"{_advice(sign > 0, noun, layers[-1][0], seen)}"
    )
    blamed = [graph.number[each.z] for layer in reversed(layers) for each in layer]
    leaves = {graph.number[p]: None for each in layers[-1] for p in each.parameters}
    found = seen.finding("exploding" if sign > 0 else "vanishing", blamed, message, leaves)
    yield found._replace(factors=factors)


def _where(firing: Firing) -> str:
    return f"step {firing.step}" if firing.step else f"layer {firing.layer}"


def _advice(grows: bool, noun: str, first: Firing, seen: Evidence) -> str:
    if grows:
        return (
            f"No one learning rate suits every {noun}. Start from smaller weights, "
            "as init=xavier() or init=he() does."
        )
    if noun == "step":
        return "The early steps hardly count. Try a shorter sequence, or a cell with gates."
    is_sigmoid = seen.graph.ops[seen.graph.number[first.output]] is ops.sigmoid
    cure = SIGMOID_CURE if is_sigmoid else "Try init=xavier() for tanh or init=he() for relu."
    return f"The first layers will hardly learn. {cure}"
