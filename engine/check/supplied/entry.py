"""Judging a derivative that was written elsewhere: in NumPy, for SciPy, in PyTorch or in JAX.

arguments, claim               the function and its derivative, as functions of one vector
in_high_precision, in_floats   two ways to measure the function's slope along a direction
tolerances                     what rounding may do to a right derivative
search                         the verdict on each entry
patterns, reporting, picture   what the mistake is
"""

import math
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from ...plumbing.progress import Progress
from ..point.report import NOT_FINITE, RANDOM, Report, Row, Verdict
from .arguments import WrongShape, is_tensor, leaves, mapped
from .claim import Claim
from .reporting import report_of
from .search import Search

_UNSTEADY = (
    "The gradient changes from one call to the next at the same point, though f does not. "
    "Does it add to an array that is never zeroed, or draw random numbers of its own?"
)


def check_supplied(
    f: Callable[..., Any], point: Sequence[Any], names: Sequence[str], grad: Any, vjp: Any
) -> Report:
    autograd = None if grad or vjp else _Autograd(f, point)
    # NumPy and SciPy warn about points that the user never asked to visit.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            claim = Claim(f, point, names, grad, vjp or autograd)
        except WrongShape as misfit:
            return _bare("wrong", str(misfit))
        try:
            report = _judge(claim)
            if claim.upstream is not None:
                report = _with_another_upstream(claim, report)
        finally:
            claim.gradient(claim.x)  # whatever f stores is left as the user's own point leaves it
    if report and autograd and not autograd.used:
        return _bare("inconclusive", "f does not use the tensors that it is given.", report.value)
    return report


def _bare(verdict: Verdict, message: str, value: float = math.nan) -> Report:
    return Report(verdict, message, value, [Row("all", math.nan, math.nan, verdict=verdict)])


def _judge(claim: Claim) -> Report:
    def repeats(times: int) -> bool:
        runs = (claim.flat(claim.result(claim.arguments_at(claim.x))) for _ in range(times))
        slack = 16 * claim.epsilon * abs(claim.y).max()  # threads may add in another order
        return all(abs(y - claim.y).max() <= slack for y in runs)

    if not np.isfinite(claim.x).all():
        return _bare("inconclusive", NOT_FINITE)
    if not np.isfinite(claim.y).all():
        return _bare("inconclusive", "f is not finite here, so it has no slope.")
    if repeats(1):
        with closing(Progress(claim.x.size, "entry")) as progress:
            search = Search(claim, progress)
            search.run()
            report = report_of(search)
            progress.reach(claim.x.size)
        if report:
            return report
        if repeats(12):  # chance can make two runs alike
            again = claim.gradient(claim.x.copy())
            if (abs(again - claim.claimed) > search.limits.needed * search.limits.scale).any():
                return _bare("wrong", _UNSTEADY, report.value)
            return report
    return _bare("inconclusive", RANDOM)


def _with_another_upstream(claim: Claim, report: Report) -> Report:
    """A right backward pass scales with its upstream gradient, whatever the sign of that."""
    assert claim.upstream is not None
    first, claim.upstream = claim.claimed, claim.upstream * -0.5
    claim.claimed = claim.gradient(claim.x)
    ratio = 1 if claim.y.size == 1 else -0.5
    slack = 1e3 * claim.gradient_epsilon * abs(first).max()
    if np.allclose(claim.claimed, ratio * first, 0, slack, equal_nan=True):
        return report
    if report.verdict == "wrong" and np.array_equal(claim.claimed, -2 * ratio * first):
        message = f"The backward pass ignores its upstream gradient. {report.message}"
        return replace(report, message=message)
    return _judge(claim) if report else report


class _Autograd:
    """PyTorch's backward pass, for the tensors that ask for a gradient: if none does, for all."""

    def __init__(self, f: Callable[..., Any], point: Sequence[Any]) -> None:
        self.f, self.used = f, False
        tensors = [leaf for leaf in leaves(list(point)) if is_tensor(leaf)]
        asking = [tensor.requires_grad for tensor in tensors]
        self.wanted = asking if any(asking) else [t.is_floating_point() for t in tensors]
        if not any(self.wanted):
            raise TypeError("only a tensor of floats has a gradient: write 2.0 in place of 2")

    def __call__(self, upstream: Any, *point: Any) -> Any:
        torch, wanted, inputs = sys.modules["torch"], iter(self.wanted), {}

        def watched(name: str, leaf: Any) -> Any:
            if not (is_tensor(leaf) and next(wanted)):
                return leaf
            inputs[name] = leaf.detach().requires_grad_()
            return inputs[name].clone()  # f may write into it

        with torch.enable_grad():
            results = leaves(self.f(*mapped(watched, point)))
            pairs = zip(results, leaves(upstream), strict=True)
            terms = [(y * weight).sum() for y, weight in pairs if getattr(y, "requires_grad", 0)]
            found: Any = [None] * len(inputs)
            try:
                if terms:
                    found = torch.autograd.grad(sum(terms), [*inputs.values()], allow_unused=True)
            except RuntimeError as error:
                if "invalid gradient" in str(error):
                    raise WrongShape(f"{error}.") from None
                raise
        self.used |= any(each is not None for each in found)
        gradients = {
            name: torch.zeros_like(inputs[name]) if each is None else each
            for name, each in zip(inputs, found, strict=True)
        }
        return mapped(lambda name, _: gradients.get(name), point)
