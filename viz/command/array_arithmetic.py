"""What a formula does with vectors and matrices. It follows NumPy, which it loads only for them."""

import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias, TypeGuard, cast

from chalkgrad.engine import Op, Value
from chalkgrad.engine.ops.catalogue import OPS
from chalkgrad.engine.ops.entrywise import entries, entrywise

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Entries: TypeAlias = "NDArray[np.object_]"
Quantity: TypeAlias = "Value | float | Entries"


def is_array(x: Quantity) -> TypeGuard[Entries]:
    return bool(getattr(x, "shape", ()))


def shape_words(x: Quantity) -> str:
    if not is_array(x):
        return "a number"
    return f"a vector of {len(x)}" if x.ndim == 1 else f"a {' × '.join(map(str, x.shape))} matrix"


def label(x: Quantity, name: str) -> None:
    """Name the nodes that have no name yet. An array's are z[0], z[1], or W[1, 0]."""
    if is_array(x):
        places = itertools.product(*map(range, x.shape))
        for place, node in zip(places, x.ravel().tolist(), strict=True):
            label(node, f"{name}{list(place)}" if name and x.size > 1 else name)
    elif isinstance(x, Value) and not x.label:
        x.label = name


def stacked(*rows: Quantity) -> Entries:
    import numpy as np

    if len(shapes := dict.fromkeys(map(shape_words, rows))) > 1:
        raise ValueError(f"a list has {' and '.join(shapes)} in it: make its rows alike")
    return np.array(rows, dtype=object)


def applied(op: Op, *inputs: Quantity) -> Quantity:
    """Entry by entry, except that an op on a list, such as sum, takes a lone array as that list."""
    if op.arity is None and len(inputs) == 1:
        inputs = tuple(entries(inputs))
    if any(map(is_array, inputs)):
        _check_shapes(op, inputs)
    return cast(Quantity, entrywise(op, inputs))


def along_axis(op: Op, x: Quantity, axis: Quantity) -> Quantity:
    """As in NumPy's sum(W, 0). With no array first, or with two, it is an op on two inputs."""
    if not is_array(x) or is_array(axis):
        return applied(op, x, axis)
    if not isinstance(axis, float) or axis not in range(-x.ndim, x.ndim):
        axes = " or ".join(map(str, range(x.ndim)))
        raise ValueError(f"the number after {shape_words(x)} is an axis, so make it {axes}")
    slices = [x.take(index, int(axis)) for index in range(x.shape[int(axis)])]
    return cast(Quantity, entrywise(op, slices))


def _check_shapes(op: Op, inputs: Sequence[Quantity]) -> None:
    import numpy as np

    try:
        np.broadcast_shapes(*map(np.shape, inputs))
    except ValueError:
        shapes = " and ".join(map(shape_words, inputs))
        hint = ", or write @ for a matrix product" * (op.name == "*")
        raise ValueError(
            f"{op.name} cannot pair the entries of {shapes}: match them{hint}"
        ) from None


def dotted(left: Quantity, right: Quantity) -> Quantity:
    if is_array(left) and is_array(right):
        raise ValueError("· or × between arrays has two meanings: write @, or * for entry by entry")
    return applied(OPS["*"], left, right)


def raised(base: Quantity, superscript: Quantity) -> Quantity:
    if is_array(base) and base.ndim == 2 and base.shape[0] == base.shape[1] > 1:
        raise ValueError("a square matrix's power has two meanings: write @, or ** for each entry")
    return applied(OPS["**"], base, superscript)


def matrix_product(left: Quantity, right: Quantity) -> Quantity:
    if not (is_array(left) and is_array(right)):
        raise ValueError("@ needs a vector or matrix on each side: write * to multiply by a number")
    if left.shape[-1] != right.shape[-2:][0]:
        raise ValueError(
            f"@ cannot multiply {shape_words(left)} by {shape_words(right)}: the inner sizes "
            "differ, so transpose one with .T, or swap them"
        )
    return cast(Quantity, left @ right)


def transposed(x: Quantity) -> Quantity:
    return x.T if is_array(x) else x


def entry(place: tuple[int, ...], x: Quantity) -> Quantity:
    if not is_array(x) or len(place) > x.ndim or any(map(int.__ge__, place, x.shape)):
        raise ValueError(f"{shape_words(x)} has no entry {list(place)}: entries count from 0")
    return cast(Quantity, x[place])


def of_lists(function: Callable[..., object], form: str, *inputs: Quantity) -> Quantity:
    """A function such as softmax, which takes whole lists."""
    try:
        result = function(*(x.tolist() if is_array(x) else x for x in inputs))
    except (TypeError, ValueError):
        shapes = " and ".join(map(shape_words, inputs))
        raise ValueError(f"a call with {shapes} should have the form {form}") from None
    if isinstance(result, Value | float):
        return result
    import numpy as np

    return np.array(result, dtype=object)
