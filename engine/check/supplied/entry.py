"""Judging a derivative that was written elsewhere: in NumPy, for SciPy, in PyTorch or in JAX.

arguments, frameworks, claim   the function and its derivative, as functions of one vector
slopes                         the function's slope along a direction, from differences
tolerances                     what rounding may do to a right derivative
search                         the verdict on each entry
patterns, reporting, picture   how the derivative differs from the slopes

A quick look, at a few steps, judges a group of entries. What it holds against one entry must also
stand a careful look, at every size of step: rounding and solvers' tolerances fool the quick one.
"""

import contextlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...plumbing.progress import Progress
from ..point.report import NOT_FINITE, RANDOM, Report, Row, Verdict
from . import frameworks
from .arguments import EPSILON, WrongShape
from .claim import Claim
from .frameworks import Function
from .reporting import report_of
from .search import Search
from .slopes import Differencer

_UNSTEADY = "The gradient changes from one call to the next at the same point, though f does not."
_UNUSED = (
    "f does not use the arguments that it is given. Each call gets copies, so let f read those, "
    "and not the arrays that you passed: write lambda W: loss(W)."
)


def check_supplied(
    f: Function,
    point: Sequence[object],
    names: Sequence[str],
    grad: Function | bool | None,
    vjp: Function | None,
    cache: bool,
    rtol: float,
) -> Report:
    if cache and vjp:
        f, vjp = _sharing_a_cache(f, vjp)
    elif not (grad or vjp):
        vjp = frameworks.own_vjp(f, point)
    # NumPy and SciPy warn about points that the user never asked to visit.
    with (
        np.errstate(all="ignore"),
        warnings.catch_warnings(action="ignore"),
        frameworks.recording(),
    ):
        try:
            claim = Claim(f, point, names, grad, vjp)
        except WrongShape as misfit:
            return _bare("wrong", str(misfit))
        try:
            report = _judge(claim, rtol)
            if claim.upstream is not None:
                report = _with_another_upstream(claim, report, rtol)
        finally:
            claim.gradient(claim.x)  # whatever f stores is left as the user's own point leaves it
    if report.verdict == "wrong" and claim.partial:
        others = {np.shape(leaf) for leaf in claim.unchecked().values()}
        if others & {block.shape for block in claim.blocks.values()}:  # it may be meant for those
            return replace(report, verdict="inconclusive", message=claim.what_to_pass())
    return report


def _sharing_a_cache(f: Function, vjp: Function) -> tuple[Function, Function]:
    """A forward and a backward function that take the point. f is always run just before vjp."""
    cache: object = None

    def forward(*point: object) -> object:
        nonlocal cache
        both = f(*point)
        if not (isinstance(both, (tuple, list)) and len(both) == 2):
            raise TypeError(f"with cache=True, f returns (out, cache), not {both!r:.60}")
        out, cache = both
        return out

    return forward, lambda upstream, *_: vjp(upstream, cache)


def _bare(verdict: Verdict, message: str, value: float = math.nan) -> Report:
    rows = [Row("all", math.nan, math.nan, verdict=verdict)]
    return Report(verdict, message, value, rows, reference="floats")


def _judge(claim: Claim, rtol: float) -> Report:
    def repeats(times: int) -> bool:
        runs = (claim.flat(claim.result(claim.arguments_at(claim.x))) for _ in range(times))
        slack = 16 * claim.epsilon * abs(claim.y).max()  # threads may add in another order
        return all(abs(y - claim.y).max() <= slack for y in runs)

    if not np.isfinite(claim.x).all():
        return _bare("inconclusive", NOT_FINITE)
    if not np.isfinite(claim.y).all():
        return _bare("inconclusive", "f is not finite here, so it has no slope.")
    if not repeats(1):
        return _bare("inconclusive", RANDOM)
    report = _search(Differencer(claim, widen=False), rtol)
    if report.verdict in ("kink", "inconclusive") and claim.epsilon > EPSILON:
        # In float64, f shows more digits, but may be another function, as when it adds finfo.eps.
        # So it can clear a gradient that f itself did not contradict, and never convict one.
        wide = Differencer(claim, widen=True)
        slack = claim.epsilon**0.5 * abs(claim.y).max()
        if wide.y.shape == claim.y.shape and np.allclose(wide.y, claim.y, 0, slack):
            other = _search(wide, rtol)
            if other.verdict == "wrong":
                doubt = f"Run in float64, where f may differ, {other.worst.name} is wrong."
                report = replace(report, message=f"{report.message} {doubt}")
            report = other or report
    # A function that ignores its arguments has slopes of 0, so only then is it put to the test.
    if (not claim.claimed.any() or report.slopes == (0, 0)) and _ignores_its_arguments(claim):
        return _bare("inconclusive", _UNUSED)
    if report:
        return report
    if not repeats(12):  # chance can make two runs alike
        return _bare("inconclusive", RANDOM)
    again = claim.gradient(claim.x.copy())
    if (abs(again - claim.claimed) > claim.gradient_epsilon**0.4 * abs(again).max()).any():
        return _bare("wrong", _UNSTEADY, report.value)
    return report


def _search(differencer: Differencer, rtol: float) -> Report:
    with contextlib.closing(Progress(differencer.claim.x.size, "entry")) as progress:
        search = Search(differencer, rtol, progress)
        search.run()
        report = report_of(search)
        progress.reach(differencer.claim.x.size)
    return report


def _ignores_its_arguments(claim: Claim) -> bool:
    """Whether f gives the same result for things that are no numbers at all."""
    given = zip(claim.point, claim.names, strict=True)
    blanks = [object() if claim.checks(name) else each for each, name in given]
    try:
        return np.array_equal(claim.flat(claim.result(blanks)), claim.y)
    except Exception:
        return False


def _with_another_upstream(claim: Claim, report: Report, rtol: float) -> Report:
    """A right backward pass scales with its upstream gradient, whatever the sign of that."""
    assert claim.upstream is not None
    first, claim.upstream = claim.claimed, claim.upstream * -2
    claim.claimed = claim.gradient(claim.x)
    slack = 1e3 * min(claim.gradient_epsilon, 1e-5) * abs(first).max()
    if np.allclose(claim.claimed, -2 * first, 0, slack, equal_nan=True):
        return report
    if report:
        report = _judge(claim, rtol)
    if report.verdict == "wrong" and np.array_equal(claim.claimed, first):
        message = f"The backward pass ignores its upstream gradient. {report.message}"
        return replace(report, message=message)
    return report
