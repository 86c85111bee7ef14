"""`gradcheck`: is this function's gradient right at this point?

A function of Values goes to `point/`, and a gradient that was written elsewhere to `supplied/`.
`assert_gradients` (in `properties`) repeats this across a domain.
"""

import inspect
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..ops.entrywise import entries
from ..stand_ins.reals import as_float, is_real
from ..value import Value
from .point.check_values import check_values
from .point.report import Report


def gradcheck(
    f: Callable[..., Any],
    *point: object,
    grad: Callable[..., Any] | bool | None = None,
    vjp: Callable[..., Any] | None = None,
    cache: bool = False,
    rtol: float = 0.0,
    order: int = 1,
    wrt: Iterable[Value] | Value | None = None,
) -> Report:
    """Check a gradient against the function's own slope.

    `f` takes one Value for each number of the point and returns a Value, and the gradient is what
    `backward()` gives. With `wrt`, it takes no arguments, and those Values keep their data and
    gradients. `order=2` also checks the second derivatives.

    Or `f` is a plain function of numbers, arrays and dicts of arrays, and the gradient is:

        grad=g      g(*point), with a gradient for each argument, or None not to check it
        grad=True   the second thing that f returns, as with SciPy's jac=True
        vjp=b       b(upstream, *point), a layer's backward function
                    With cache=True, f returns (out, cache), and it is b(upstream, cache)
        neither     what the backward pass of PyTorch or JAX gives, if the point holds its arrays

    `rtol` accepts a gradient that is approximate by design: each entry may be off by that share
    of the largest.

    >>> gradcheck(lambda x, y: x * y.exp(), 2, 0).verdict
    'right'
    >>> report = gradcheck(lambda x: x.relu(), 0)
    >>> report.verdict, report.slopes
    ('kink', (0.0, 1.0))
    >>> gradcheck(lambda x: x**3, 2.0, grad=lambda x: 3 * x).verdict
    'wrong'
    """
    check_call(f, order, grad, vjp, cache, rtol)
    if grad or vjp or _holds_tensors(point):
        from .supplied.entry import check_supplied  # here, as NumPy is slow to import

        if wrt is not None or order != 1 or not point:
            raise TypeError(
                "a gradient from grad=, vjp=, PyTorch or JAX is checked at a point, with no wrt= "
                "or order=. For second derivatives, write gradcheck(gradient, x, grad=hessian)"
            )
        return check_supplied(
            f, point, _argument_names(f, len(point)), grad or None, vjp, cache, rtol
        )
    if any(getattr(x, "ndim", 0) or isinstance(x, dict) for x in point):
        raise TypeError(
            "say which gradient to check at a point with NumPy arrays: gradcheck(f, *point, "
            "grad=g). For a function of Values, write gradcheck(f, *numbers), or "
            "gradcheck(lambda: f(W), wrt=W) where W is a Value.array"
        )
    if wrt is None:
        inputs = [
            Value(as_float(x, f"{name}, in gradcheck(f, *point),"), label=name)
            for x, name in zip(point, _argument_names(f, len(point)), strict=True)
        ]
    elif point:
        raise TypeError("give gradcheck a point or wrt=, not both: with wrt=, f takes no arguments")
    else:
        inputs = _distinct_values(wrt)
    if not inputs:
        raise TypeError(
            "gradcheck has no input to check: write gradcheck(f, 2.0), or "
            "gradcheck(loss, wrt=net.parameters())"
        )
    return check_values(f, inputs, wrt is None, order, rtol)


def check_call(f: object, order: int, grad: object, vjp: object, cache: bool, rtol: float) -> None:
    if not callable(f):
        raise TypeError(f"f must be a function, such as lambda x: x * x, not {type(f).__name__}")
    if not (isinstance(grad, bool | None) or callable(grad)) or not (vjp is None or callable(vjp)):
        raise TypeError("grad= and vjp= take a function: for a gradient at hand, grad=lambda x: it")
    if grad and vjp:
        raise TypeError("give grad= or vjp=, not both")
    if cache and not vjp:
        raise TypeError("cache=True needs vjp=b, where b(upstream, cache) gives the gradients")
    if not (is_real(rtol) and 0 <= rtol < 1):
        raise ValueError(f"rtol is a share from 0 up to 1, such as 1e-4, not {rtol!r}")
    if order not in (1, 2):
        raise ValueError(f"order is 1 or 2, not {order!r}; for more, check derivative(f) in turn")


def _holds_tensors(point: Sequence[object]) -> bool:
    if "torch" not in sys.modules and "jax" not in sys.modules:
        return False
    from .supplied.arguments import is_jax, is_tensor, leaves

    return any(is_tensor(leaf) or is_jax(leaf) for leaf in leaves(list(point)))


def positional_parameters(f: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        parameters = inspect.signature(f).parameters.values()
    except ValueError:  # some builtins have no signature
        return []
    return [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD and p.name != "self"]


def _argument_names(f: Callable[..., Any], count: int) -> list[str]:
    """What `f` calls its first arguments. An op, or *xs, gets x1, x2 and so on."""
    names = [parameter.name for parameter in positional_parameters(f)]
    spare = ["x"] if count == 1 else [f"x{i}" for i in range(1, count + 1)]
    return names[:count] + [name + "_" * (name in names) for name in spare[len(names) :]]


def _distinct_values(wrt: Iterable[Value] | Value) -> list[Value]:
    nodes = list(entries(wrt)) if isinstance(wrt, Iterable) else [wrt]
    for node in nodes:
        if not isinstance(node, Value):
            raise TypeError(
                f"wrt lists Values, as net.parameters() does, not {type(node).__name__}"
            )
    return list(dict.fromkeys(nodes))
