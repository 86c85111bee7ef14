import math
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from chalkgrad.engine import Op, Value, log, maximum, relu, sqrt, tanh
from chalkgrad.engine.check import assert_gradients, gradcheck


def square_but_for(region):
    return Op("square", lambda x: x * x, lambda y, x: 2.00001 * x if region(x) else 2 * x)


def points_tried(*domains, **options):
    seen = []
    assert_gradients(
        lambda *xs: seen.append(tuple(x.data for x in xs)) or sum(xs), *domains, **options
    )
    return set(seen)


def test_passes_over_kinks_and_points_outside_the_domain():
    assert_gradients(lambda x, y: log(x) * relu(y) + maximum(x, y) + sqrt(abs(y)), (-5, 5), (-5, 5))


def test_without_domains_any_float_is_tried():
    assert_gradients(tanh)
    assert_gradients(lambda x, y=2: x * y)
    with pytest.raises(AssertionError, match="wrong"):
        assert_gradients(square_but_for(lambda x: x < -1e30))


def test_an_op_with_math_is_judged():
    assert_gradients(Op("cosh", math.cosh, lambda y, x: math.sinh(x)), (-1000, 1000))
    with pytest.raises(AssertionError, match="rule of cosh"):
        assert_gradients(Op("cosh", math.cosh, lambda y, x: y), (-1000, 1000))


REGIONS = {
    "negative": lambda x: x < 0,
    "large": lambda x: x > 1000,
    "between 2 and 10": lambda x: 2 < abs(x) < 10,
    "small": lambda x: 1e-6 < abs(x) < 1e-2,
    "tiny": lambda x: 1e-200 < abs(x) < 1e-20,
    "at an end": lambda x: x == 1e6,
}


@pytest.mark.parametrize("region", REGIONS)
def test_finds_a_rule_that_is_wrong_in_part_of_its_domain(region):
    square = square_but_for(REGIONS[region])
    with pytest.raises(AssertionError) as failure:
        assert_gradients(square, (-1e6, 1e6))
    line = re.search(r"To reproduce: (.*)", str(failure.value))[1]
    assert eval(line, {"gradcheck": gradcheck, "square": square}).verdict == "wrong"


def test_failure_gives_the_shrunk_point_and_both_numbers():
    square = square_but_for(lambda x: x > 2.5)
    with pytest.raises(AssertionError) as failure:
        assert_gradients(lambda x, y: square(x) + y, st.floats(-10, 10), (-10, 10))
    assert "wrong at (3.0, 0.0)" in str(failure.value)
    assert re.search(r"gives 6.00003 .* slope is 6\.", str(failure.value))
    assert failure.value.__suppress_context__


def test_a_point_from_an_interval_shrinks_too():
    square = square_but_for(lambda x: x > 2.5)
    with pytest.raises(AssertionError) as failure:
        assert_gradients(lambda x, y: square(x) + y, (-10, 10), (-10, 10))
    # To 3 or to the edge of the fault, as the version of Hypothesis has it.
    assert 2.5 < float(re.search(r"wrong at \((.*), 0.0\)", str(failure.value))[1]) <= 3


@pytest.mark.parametrize("domain", [(1.25, 1.75), st.floats(1.25, 1.75)])
def test_finds_a_fault_at_equal_arguments(domain):
    def f(x, y):
        return Value(x.data * y.data) if x.data == y.data and x.data * 64 % 1 else x * y

    with pytest.raises(AssertionError, match="wrong"):
        assert_gradients(f, domain, domain)


def test_second_order():
    def f(x):
        return x + (x - x.data) ** 2

    assert_gradients(f, (1, 2))
    with pytest.raises(AssertionError, match=r"gradcheck\(f, 1.0, order=2\)"):
        assert_gradients(f, (1, 2), order=2)


@pytest.mark.parametrize(
    ("f", "domain", "words"),
    [
        (log, (-2, -1), "outside the domain.*log needs"),
        (relu, (0, 0), "kink"),
        (lambda x: x * math.nan, (0, 1), "inconclusive"),
    ],
)
def test_fails_if_too_few_points_are_judged(f, domain, words):
    with pytest.raises(AssertionError, match=f"(?s)too few.*{words}"):
        assert_gradients(f, domain)


def test_points_stay_in_their_domains():
    # gradcheck looks a little way to each side of a point.
    for x, n in points_tried((2, 3), st.integers(100, 104)):
        assert 1.9 < x < 3.1 and 99 < n < 105


def reproduced(failure, **names):
    line = re.search(r"To reproduce: (.*)", str(failure.value))[1]
    return line, eval(line, {"gradcheck": gradcheck, "np": np, **names})


def test_a_gradient_written_elsewhere():
    assert_gradients(lambda x, y: x * math.exp(y), grad=lambda x, y: (math.exp(y), x * math.exp(y)))
    assert_gradients(lambda x: (np.tanh(x), 1 - np.tanh(x) ** 2), (-50, 50), grad=True)
    with pytest.raises(AssertionError) as failure:
        assert_gradients(lambda x: max(x, 0.1 * x), (-5, 5), grad=lambda x: float(x > 0))
    line, report = reproduced(failure)
    assert report.verdict == "wrong" and line.endswith("grad=lambda x: float(x > 0))")


@pytest.mark.parametrize("width", [64, 32])
def test_arrays_shrink_to_a_line_that_reproduces(width):
    domain = arrays(f"float{width}", st.integers(1, 6), elements=st.floats(-5, 5, width=width))

    def back(up, x):
        return up * np.cos(x) * np.where(x > 2.5, 1.01, 1)

    assert_gradients(np.sin, domain, vjp=lambda up, x: up * np.cos(x))
    with pytest.raises(AssertionError) as failure:
        assert_gradients(np.sin, domain, vjp=back)
    line, report = reproduced(failure, back=back)
    assert report.verdict == "wrong" and len(report.rows) == 1
    assert ("float32" in line) == (width == 32)


def test_inside_given():
    @settings(max_examples=2)
    @given(st.integers(2, 5))
    def test(power):
        assert_gradients(lambda x: x**power, (1, 2), settings=settings(max_examples=5))
        with pytest.raises(AssertionError, match="has left"):
            assert_gradients(lambda x: x * x.data, (1, 2), settings=settings(max_examples=5))

    test()


def test_leaves_no_files(tmp_path):
    (tmp_path / "mine.py").write_text("def f(x): return x * x.data + 0.123")
    code = "from mine import f; from chalkgrad.engine.check import *; assert_gradients(f, (1, 2))"
    done = subprocess.run([sys.executable, "-Bc", code], cwd=tmp_path, capture_output=True)
    assert b"To reproduce: gradcheck(f, 1.0)" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


@pytest.mark.parametrize("low", [-5, -3.07, 0.18, 4.9])
def test_a_band_of_one_percent_is_always_met(low):
    square, few = square_but_for(lambda x: low < x < low + 0.1), settings(max_examples=1)
    with pytest.raises(AssertionError, match="wrong"):
        assert_gradients(lambda n, x: n * square(x), st.integers(1, 3), (-5, 5), settings=few)


def test_a_softplus_that_tests_its_threshold_on_the_output():
    def softplus(x):
        return x if x > 1 / 3 else math.log1p(math.exp(3 * x)) / 3

    def slope(x):
        return 1.0 if softplus(x) > 1 / 3 else 1 / (1 + math.exp(-3 * x))

    for _ in range(5):
        with pytest.raises(AssertionError, match=r"wrong at \(0\.[123]"):
            assert_gradients(
                softplus, (-5, 5), grad=slope, settings=settings(max_examples=9, derandomize=False)
            )


def test_rtol_and_cache_are_passed_on():
    def forward(x):
        return math.sin(x), math.cos(x)

    def back(up, cosine):
        return 1.0001 * up * cosine

    options = {"vjp": back, "cache": True, "settings": settings(max_examples=4)}
    assert_gradients(forward, (0, 1), rtol=1e-3, **options)
    with pytest.raises(AssertionError, match="cache=True, rtol=1e-05"):
        assert_gradients(forward, (0, 1), rtol=1e-5, **options)


def test_a_function_of_pytorch_is_told_what_it_needs():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match=r"map\(torch.tensor\)"):
        assert_gradients(torch.tanh, (-5, 5))
    few = settings(max_examples=10)
    assert_gradients(torch.tanh, st.floats(-5, 5).map(torch.tensor), settings=few)


def test_follows_the_users_settings():
    few = len(points_tried(st.floats(0, 1), settings=settings(max_examples=5)))
    assert few * 5 < len(points_tried(st.floats(0, 1)))
    settings.register_profile("few", settings(), max_examples=5)
    settings.load_profile("few")
    try:
        assert len(points_tried(st.floats(0, 1))) <= 5 * 5
    finally:
        settings.load_profile("seeded")


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((lambda x, y: x * y, (0, 1)), TypeError, "a domain for each"),
        ((maximum,), TypeError, "a domain for each"),
        ((tanh, 0, 1), TypeError, r"\(low, high\)"),
        ((tanh, (1, 0)), ValueError, "low <= high"),
        ((tanh, (0, math.nan)), ValueError, "low <= high"),
        ((tanh, st.just("1")), TypeError, "real number"),
        ((3, (0, 1)), TypeError, "must be a function"),
        ((lambda x: math.exp(x), (0, 1)), TypeError, r"v.exp\(\)"),
    ],
)
def test_mistakes(arguments, error, words):
    with pytest.raises(error, match=words):
        assert_gradients(*arguments)
