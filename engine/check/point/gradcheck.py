"""`gradcheck`: is this function's gradient right at this point?

Start here. The function is recorded as a list (`tape`) and put through three checks:

    rules    each node's partials, against differences of its own forward formula
    replay   the chain rule on those measured slopes, in high precision
    reruns   the function recorded again nearby, for what its graph does not show

`verdicts` weighs them, `fault_messages` finds the words, and `report` prints the result. A slope
is measured by `differences`, on the numbers of `precise`. What runs on floats alone is measured by
`richardson`.

`assert_gradients` (in `properties`) repeats this across a domain. A gradient that was written
elsewhere goes to `supplied/`, and `check_engine` is in `learner/`.
"""

import dataclasses
import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from types import FrameType
from typing import Any

from chalkgrad.engine.calculus import derivatives
from chalkgrad.engine.ops.list_functions import weighted_sum
from chalkgrad.engine.plumbing.progress import Progress
from chalkgrad.engine.stand_ins.reals import as_float, is_real
from chalkgrad.engine.value import Value

from .differences import blend
from .report import Report, worst_of
from .tape import Subject, preserved
from .verdicts import FEW, Judge

_NEEDS_ARRAYS = (
    "f was given Values. If it is written for PyTorch or JAX, pass that library's arrays: "
    "gradcheck(f, torch.tensor(2.0)), or assert_gradients(f, st.floats(-5, 5).map(torch.tensor))"
)


def gradcheck(
    f: Callable[..., Any],
    *point: Any,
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
        from ..supplied.entry import check_supplied  # here, as NumPy is slow to import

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
            "grad=g). For a function of Values, write gradcheck(f, *array)"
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
    arguments = inputs if wrt is None else []
    names = [str(node.label) or f"wrt[{i}]" for i, node in enumerate(inputs)]
    try:
        subject = Subject(lambda: f(*arguments), inputs)
    except (TypeError, AttributeError) as error:
        if "torch" in sys.modules or "jax" in sys.modules:
            error.add_note(_NEEDS_ARRAYS)
        raise
    _refuse_torch_functions(subject)
    report = _judge(subject, names, rtol)
    if report and wrt is not None and all(node is None for node in subject.tape.inputs):
        message = "f does not use any of the Values in wrt, so nothing was checked."
        return dataclasses.replace(report, verdict="inconclusive", message=message)
    return _with_second_order(report, subject, names, rtol) if report and order == 2 else report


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
    from ..supplied.arguments import is_jax, is_tensor, leaves

    return any(is_tensor(leaf) or is_jax(leaf) for leaf in leaves(list(point)))


def _refuse_torch_functions(subject: Subject) -> None:
    """A Value passes through a torch Function's forward, and its backward would never be run."""
    if "torch" not in sys.modules:
        return
    apply, tracer, seen = sys.modules["torch"].autograd.Function.apply.__code__, sys.gettrace(), []

    def watch(frame: FrameType, *_: object) -> None:
        if frame.f_code is apply and any(isinstance(x, Value) for x in frame.f_locals["args"]):
            seen.append(frame.f_locals["cls"].__name__)

    sys.settrace(watch)
    try:
        with preserved(subject.inputs):
            subject.function()
    finally:
        sys.settrace(tracer)
    if seen:
        raise TypeError(
            f"{seen[0]} is a torch.autograd.Function, whose backward runs only for tensors. "
            "Pass a tensor: gradcheck(f, torch.tensor(2.0, dtype=torch.float64))"
        )


def _judge(subject: Subject, names: Sequence[str], rtol: float) -> Report:
    # NumPy warns about points outside a domain, which the user never asked to visit.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        steps = len(subject.tape) + len(names)  # each node, then each input
        with closing(Progress(steps, "step")) as progress:
            report = Judge(subject, names, rtol, progress).report()
            progress.reach(steps)
    return report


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
    nodes = list(wrt) if isinstance(wrt, Iterable) else [wrt]
    for node in nodes:
        if not isinstance(node, Value):
            raise TypeError(
                f"wrt lists Values, as net.parameters() does, not {type(node).__name__}"
            )
    return list(dict.fromkeys(nodes))


def _with_second_order(
    first: Report, subject: Subject, names: Sequence[str], rtol: float
) -> Report:
    """A gradient made with create_graph is a function like any other, so check its gradient."""
    inputs = subject.inputs

    def gradient() -> Sequence[Value | float]:
        y = subject.function()
        if not isinstance(y, Value):
            return [0.0] * len(inputs)
        return list(derivatives.grad(y, inputs, create_graph=True))

    try:
        with preserved(inputs):
            gradient()
    except TypeError as refusal:  # a closure node, or a partial that needs floats
        message = f"The gradient is right, but there is no second derivative to check: {refusal}"
        return dataclasses.replace(first, verdict="inconclusive", message=message)

    def along(index: int | None) -> Value | float:
        return weighted_sum(blend(len(inputs)), gradient()) if index is None else gradient()[index]

    # With many inputs, the Hessian times one vector takes the place of its n * n entries.
    parts: dict[int | None, str] = dict(enumerate(names)) if len(inputs) <= FEW else {None: "all"}
    reports = [first]
    for index, outer in parts.items():
        part = Subject(functools.partial(along, index), inputs)
        report = _judge(part, [f"{outer}, {name}" for name in names], rtol)
        message = f"In second derivatives, where f is the gradient for {outer}. {report.message}"
        reports.append(dataclasses.replace(report, message=message))
    worst = worst_of(reports)
    message = "The first and second derivatives are right." if worst else worst.message
    rows = [row for report in reports for row in report.rows]
    return Report(worst.verdict, message, first.value, rows, worst.op)
