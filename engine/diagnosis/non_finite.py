"""Where an infinity or a NaN began, and which gradients it spoils."""

import math
from collections.abc import Iterator

from .evidence import Evidence
from .findings import Finding


def non_finite(seen: Evidence) -> Iterator[Finding]:
    graph, began = seen.graph, seen.spoilt_by

    def has_bad_number(node: int) -> bool:
        _, _, operands, result = graph.record(node)
        return not all(map(math.isfinite, (result, *operands)))

    def effect(leaves: list[int]) -> str:
        return f" The gradient of {seen.listed(leaves)} is not finite." if leaves else ""

    spoilt = [leaf for leaf in seen.leaves if leaf in began]
    # A gradient can go wrong by itself, far from any value that has.
    inherited = [leaf for leaf in spoilt if has_bad_number(began[leaf].node)]
    own = [leaf for leaf in spoilt if not has_bad_number(began[leaf].node)]
    bad = [node for node in range(len(graph)) if not math.isfinite(graph.record(node).result)]
    causes = graph.upstream(began[leaf].node for leaf in inherited)
    first = next((node for node in bad if node in causes or not inherited), None)
    if first is None:  # as when a leaf has been given a finite number since
        own = spoilt
    elif inherited or seen.wrt is None:
        which = "the first number" if first == bad[0] else "a number"
        message = (
            f"{seen.describe(first)} is {graph.record(first).result}, {which} "
            f"in the forward pass that is not finite.{effect(inherited)}"
        )
        yield seen.finding("non-finite", [first], message, inherited)
    if own:
        edge = began[own[0]]
        cause = (
            f"the gradient overflows at {seen.describe(edge.node)}, where "
            f"{edge.upstream:.4g} meets a slope of {edge.slope:.4g}"
            if math.isfinite(edge.slope or 0)
            else f"{seen.describe(edge.node)} has a slope of {edge.slope}"
        )
        blamed = [began[leaf].node for leaf in own]
        yield seen.finding("non-finite", blamed, f"{cause}.{effect(own)}", own)
