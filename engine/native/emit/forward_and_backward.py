"""Strings the stages' kernels together into a forward pass and a backward pass.

Each kind of stage has a file, whose `calls` gives its forward call and then any backward ones.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..plan.stage_kinds import Fusion, Interpreted, Lookups, Product, Stage, Sums
from . import fusions, gather_and_scatter, interpreter, long_sums, product_calls
from .ir import Function
from .loads_and_stores import Call, Pointer
from .workspace import Workspace

_CALLS_PER_FUNCTION = 100
_WRITERS: dict[type, Callable[[Workspace, Any, int], list[Call]]] = {
    Fusion: fusions.calls,
    Interpreted: interpreter.calls,
    Lookups: gather_and_scatter.calls,
    Product: product_calls.calls,
    Sums: long_sums.calls,
}


def write_passes(
    space: Workspace, stages: Sequence[Stage], tile: int
) -> tuple[list[Call], list[Call]]:
    forward, backward = [], []
    for stage in reversed(stages):
        there, *back = _WRITERS[type(stage)](space, stage, tile)
        forward.append(there)
        backward += back
    return _bundled(space, forward[::-1]), _bundled(space, backward)


def _bundled(space: Workspace, calls: list[Call]) -> list[Call]:
    """Keep every function short, so that compiling takes time in proportion to the graph."""
    if len(calls) <= _CALLS_PER_FUNCTION:
        return calls
    bundles: list[Call] = []
    for start in range(0, len(calls), _CALLS_PER_FUNCTION):
        f = Function(space.module, "ptr %memory")
        Pointer(f, "%memory").run(calls[start : start + _CALLS_PER_FUNCTION])
        bundles.append((f.finish(), (0,)))
    return bundles
