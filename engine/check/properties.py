"""`assert_gradients`: search a whole domain for a point where the gradient is wrong."""

import contextlib
import math
import operator
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import hypothesis
from hypothesis import HealthCheck, Phase, configuration
from hypothesis import strategies as st

from ..ops.definition import Op
from ..plumbing.progress import Progress
from ..stand_ins.ieee import FLOAT_TROUBLE
from ..stand_ins.reals import as_float, is_real
from .check_gradient import check_call, gradcheck, positional_parameters
from .point.report import Report
from .witness import as_python, names_for

Point = tuple[object, ...]

_OUTSIDE = "outside the domain"
_LEAST_SHARE = 0.2  # of the points must be judged right, or passing would mean little
# The powers of 10 to search: most rules change near 1, and a few break only far from it.
_DECADES = (1, 3, 12, 300)
_SWEEP = 101  # points across an interval. A prime, so that any stride visits them all.
_RUNGS = (0, -1, 1, 0.5, -2, 2, -4, 4, -8, 8, -16, 16, -40, 40, -150, 150)


class Interval(NamedTuple):
    low: float
    high: float

    def numbers(self) -> st.SearchStrategy[float]:
        """Hypothesis's own choice of floats, an even spread, and every magnitude of either sign."""
        low, high = self
        kinds = [st.floats(low, high), *([_spread(low, high)] if high - low < 1e6 else [])]
        kinds += _magnitudes(low, high)
        kinds += [sizes.map(operator.neg) for sizes in _magnitudes(-high, -low)]
        return st.one_of(kinds).map(lambda x: min(max(x, low), high))

    def holds(self, x: Any) -> bool:
        return is_real(x) and bool(self.low <= x <= self.high)

    def rungs(self) -> list[float]:
        """The ends and a ladder of magnitudes, simplest first."""
        ladder = [sign * 10.0**power for power in _RUNGS for sign in (1, -1)]
        return [x for x in dict.fromkeys([0.0, *self, *ladder]) if self.holds(x)]

    def sweep(self, stride: int) -> list[float]:
        """Even steps that miss the round numbers, where kinks lie, in an order set by `stride`."""
        shares = [(k * stride % _SWEEP + 0.382) / _SWEEP for k in range(_SWEEP)]
        bounded = self.high - self.low < sys.float_info.max
        return [self.low + share * (self.high - self.low) for share in shares] if bounded else []


def _magnitudes(low: float, high: float) -> list[st.SearchStrategy[float]]:
    """For the positive part of an interval."""
    least, most = (math.log10(end) if end > 0 else -math.inf for end in (low, high))
    bands = [(max(-decades, least), min(decades, most)) for decades in _DECADES]
    return [_spread(*band).map(lambda power: 10**power) for band in bands if band[0] < band[1]]


def _spread(low: float, high: float) -> st.SearchStrategy[float]:
    """Evenly from low to high, which `floats` is not."""
    return st.tuples(st.integers(0, 99), st.integers(0, 99)).map(
        lambda digits: low + (high - low) * (digits[0] + digits[1] / 99) / 100
    )


Domain = Interval | st.SearchStrategy[Any]


class _FoundWrong(AssertionError):
    def __init__(self, point: Point, report: Report) -> None:
        self.point, self.report = point, report


def assert_gradients(
    f: Callable[..., Any],
    *domains: tuple[float, float] | st.SearchStrategy[Any],
    grad: Callable[..., Any] | bool | None = None,
    vjp: Callable[..., Any] | None = None,
    cache: bool = False,
    rtol: float = 0.0,
    order: int = 1,
    settings: hypothesis.settings | None = None,
) -> None:
    """Raise AssertionError if `gradcheck` finds `f` wrong anywhere that Hypothesis looks.

    Each argument of `f` has a domain: `(low, high)`, ends included, or a strategy of numbers or
    arrays. With no domains, each may be any float. An interval is also swept so evenly that any
    band of 1% of it is met. `settings` defaults to the profile that is loaded, and the other
    options are as for `gradcheck`.

    >>> assert_gradients(lambda x, y: x.log() * y.tanh(), (0, 100), (-5, 5))
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    check_call(f, order, grad, vjp, cache, rtol)
    ranges = _domains(f, domains)
    outcomes: Counter[str] = Counter()
    examples: dict[str, str] = {}
    drawn: list[Point] = []

    def judge(point: Point) -> str:
        try:
            report = gradcheck(f, *point, grad=grad, vjp=vjp, cache=cache, rtol=rtol, order=order)
        except FLOAT_TROUBLE as trouble:
            examples.setdefault(_OUTSIDE, f"{point}: {trouble}")
            return _OUTSIDE
        if report.verdict == "wrong":
            raise _FoundWrong(point, report)
        examples.setdefault(report.verdict, f"{point}: {report.message}")
        # An array often has an entry on a kink, and the others are judged all the same.
        is_array = order == 1 and len(report.rows) > len(point)
        judged = is_array and any(row.verdict == "right" for row in report.rows)
        return "right" if judged else report.verdict

    def search(point: Point) -> None:
        drawn.append(point)
        outcome = judge(point)
        outcomes[outcome] += 1
        progress.reach(min(ours.max_examples, outcomes.total() - outcomes[_OUTSIDE]))
        hypothesis.assume(outcome != _OUTSIDE)  # which has another point drawn in its place

    given = settings or hypothesis.settings()
    swept = all(isinstance(domain, Interval) and domain.sweep(1) for domain in ranges)
    ours = hypothesis.settings(
        given,
        max_examples=max(1, given.max_examples // 2) if swept else given.max_examples,
        database=None,
        deadline=None,  # a hard point takes more precision, and so more time
        suppress_health_check=list(HealthCheck),
        phases=[phase for phase in given.phases if phase is not Phase.explain],
        report_multiple_bugs=False,
    )
    progress, failure = Progress(ours.max_examples + _SWEEP, "point"), None
    try:
        with contextlib.suppress(hypothesis.errors.Unsatisfiable), _leaving_no_files():
            _run_alone(lambda: ours(hypothesis.given(_points(ranges))(search))())
        for point in _ladder(ranges)[: given.max_examples // 3]:
            judge(point)
        for count, point in enumerate(_sweep(ranges, drawn), ours.max_examples + 1):
            judge(point)
            progress.reach(count)
    except _FoundWrong as found:
        failure = found
    finally:
        progress.close()

    if failure:
        functions = {"f": f, "grad": grad, "vjp": vjp}
        names = names_for({k: g for k, g in functions.items() if callable(g)}, sys._getframe(1))
        name, arguments = names.pop("f"), as_python(failure.point)
        options = [f"{keyword}={written}" for keyword, written in names.items()]
        options += ["grad=True"] * (grad is True) + [f"order={order}"] * (order != 1)
        options += ["cache=True"] * cache + [f"rtol={rtol}"] * bool(rtol)
        title = f.name if isinstance(f, Op) else name if name.isidentifier() else "f"
        raise AssertionError(
            f"the gradient of {title} is wrong at "
            f"({', '.join(arguments)}{',' * (len(arguments) == 1)})\n{failure.report}\n"
            f"To reproduce: gradcheck({', '.join([name, *arguments, *options])})"
        ) from None
    if outcomes["right"] < max(1, _LEAST_SHARE * min(ours.max_examples, outcomes.total())):
        others = [
            f"{n} {kind}, as at {examples[kind]}" for kind, n in outcomes.items() if kind != "right"
        ]
        raise AssertionError(
            f"too few points could be judged: {outcomes['right']} of {outcomes.total()}. "
            "Give domains on which f is defined and smooth.\n" + "\n".join(others)
        )


@contextlib.contextmanager
def _leaving_no_files() -> Iterator[None]:
    """Even with no database, Hypothesis keeps caches in a folder where it is run."""
    home: Any = configuration.storage_directory(intent_to_write=False)
    with tempfile.TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(getattr(home, "path", home))


def _run_alone(test: Callable[[], None]) -> None:
    """Hypothesis refuses to run one test inside another, but each thread may have its own."""
    if not hypothesis.currently_in_test_context():
        return test()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(test).result()


def _domains(f: Callable[..., Any], domains: Sequence[object]) -> list[Domain]:
    if isinstance(f, Op):
        needed = (f.arity or 0) - len(f.defaults)
    else:
        needed = sum(parameter.default is parameter.empty for parameter in positional_parameters(f))
    domains = domains or [(-math.inf, math.inf)] * needed
    if len(domains) < max(needed, 1):
        raise TypeError(
            f"assert_gradients needs a domain for each argument of f, but got {len(domains)}: "
            "write assert_gradients(lambda x, y: x / y, (-1, 1), (1, 2))"
        )
    return [d if isinstance(d, st.SearchStrategy) else _interval(d) for d in domains]


def _interval(ends: object) -> Interval:
    if not (isinstance(ends, (tuple, list)) and len(ends) == 2 and all(map(is_real, ends))):
        raise TypeError(f"a domain is (low, high) or a Hypothesis strategy, not {ends!r}")
    low, high = max(float(ends[0]), -sys.float_info.max), min(float(ends[1]), sys.float_info.max)
    if not low <= high:
        raise ValueError(f"a domain is (low, high) with low <= high, not {ends!r}")
    return Interval(low, high)


def _ladder(domains: Sequence[Domain]) -> list[Point]:
    """The points that are too important to leave to chance. They need no shrinking."""
    ladders = [domain.rungs() for domain in domains if isinstance(domain, Interval)]
    if len(ladders) < len(domains):
        return []  # only a strategy knows which numbers it allows
    return [
        tuple(rungs[(k + 3 * i) % len(rungs)] for i, rungs in enumerate(ladders))
        for k in range(max(map(len, ladders)))
    ]


def _sweep(domains: Sequence[Domain], drawn: Sequence[Point]) -> list[Point]:
    """Across all bounded intervals at once. Other arguments come from the points drawn."""
    sweeps = [
        domain.sweep(pow(39, i, _SWEEP)) if isinstance(domain, Interval) else []
        for i, domain in enumerate(domains)
    ]
    return [
        tuple(xs[k] if xs else x for xs, x in zip(sweeps, drawn[k % len(drawn)], strict=True))
        for k in range(_SWEEP if drawn and any(sweeps) else 0)
    ]


def _points(domains: Sequence[Domain]) -> st.SearchStrategy[Point]:
    numbers = [d.numbers() if isinstance(d, Interval) else d for d in domains]

    @st.composite
    def points(draw: st.DrawFn) -> Point:
        point = [draw(each) for each in numbers]
        # Ties hide bugs of their own, and two free draws would almost never make one.
        if len(point) > 1 and draw(st.integers(0, 4)) == 4:
            shared = draw(st.sampled_from(range(len(point))))
            for i, domain in enumerate(domains):
                inside = isinstance(domain, Interval) and domain.holds(point[shared])
                if (inside or domain is domains[shared]) and draw(st.integers(0, 3)) < 3:
                    point[i] = as_float(point[shared], "a point") if inside else point[shared]
        return tuple(point)

    return points()
