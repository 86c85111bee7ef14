"""Running the op table's partials on numbers that can be differentiated again."""

from collections.abc import Callable, Container
from typing import Any

from ..graph.view import record_of
from ..ops.arithmetic import Concrete
from ..ops.scalar_ops import power
from ..stand_ins.reals import Number
from ..value import Value


def partials_on(
    lift: Callable[[Value | None, float], Concrete], node: Value, wanted: Container[Any]
) -> dict[int, Number]:
    """By position, the partial for each wanted input on an open edge, on `lift`ed numbers."""
    op, inputs, operands, result = record_of(node)
    positions = [i for i, source in enumerate(inputs) if source is not None and source in wanted]
    if not positions:
        return {}
    if hasattr(op, "refusal"):  # it has no formula, as with a closure or a node from `fuse`
        raise op.refusal("a higher derivative")
    # The slope of a**b in a is 0 at b = 0, but it changes with b, so it is still needed.
    if op.closed and not (op is power and inputs[1] is not None and operands[0] != 0):
        closed = op.closed_at(result, operands)
        positions = [i for i in positions if not closed[i]]
    try:
        partials = op.partials_at(lift(node, result), list(map(lift, inputs, operands)), positions)
    except (TypeError, AttributeError) as error:
        raise TypeError(
            f"a higher derivative differentiates the partials of {op.name}, so they must use "
            "chalkgrad's functions (exp, sin, ...) and not those of math or NumPy"
        ) from error
    return dict(zip(positions, partials, strict=True))
