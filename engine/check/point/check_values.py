"""`gradcheck` for a function of Values.

Start here. The function is recorded as a list (`tape`) and put through three checks:

    rules    each node's partials, against differences of its own forward formula
    replay   the chain rule on those measured slopes, in high precision
    reruns   the function recorded again nearby, for what its graph does not show

`verdicts` weighs them, `fault_messages` finds the words, and `report` prints the result. A slope
is measured by `differences`, on the numbers of `precise`. What runs on floats alone is measured by
`richardson`.
"""

import dataclasses
import functools
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from types import FrameType

from chalkgrad.engine.calculus import derivatives
from chalkgrad.engine.ops.list_functions import weighted_sum
from chalkgrad.engine.plumbing.progress import Progress
from chalkgrad.engine.value import Value

from .differences import blend
from .report import Report, worst_of
from .tape import Subject, preserved
from .verdicts import FEW, Judge

_NEEDS_ARRAYS = (
    "f was given Values. If it is written for PyTorch or JAX, pass that library's arrays: "
    "gradcheck(f, torch.tensor(2.0)), or assert_gradients(f, st.floats(-5, 5).map(torch.tensor))"
)


def check_values(
    f: Callable[..., Value | float],
    inputs: Sequence[Value],
    as_arguments: bool,
    order: int,
    rtol: float,
) -> Report:
    """f is given the inputs `as_arguments`, or else it holds them already."""
    arguments = inputs if as_arguments else []
    names = [str(node.label) or f"wrt[{i}]" for i, node in enumerate(inputs)]
    try:
        subject = Subject(lambda: f(*arguments), inputs)
    except (TypeError, AttributeError) as error:
        if "torch" in sys.modules or "jax" in sys.modules:
            error.add_note(_NEEDS_ARRAYS)
        raise
    _refuse_torch_functions(subject)
    report = _judge(subject, names, rtol)
    if report and not as_arguments and all(node is None for node in subject.tape.inputs):
        message = "f does not use any of the Values in wrt, so nothing was checked."
        return dataclasses.replace(report, verdict="inconclusive", message=message)
    return _with_second_order(report, subject, names, rtol) if report and order == 2 else report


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
