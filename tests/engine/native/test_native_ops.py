"""Every op of the table as machine code, over the whole range of floats."""

import math

import numpy as np
import pytest

from chalkgrad.engine import DomainError, Value, grad, maximum, relu, sqrt
from chalkgrad.engine.native.run.executables import PointExecutable, TableExecutable
from chalkgrad.engine.ops.catalogue import METHODS, OPS
from chalkgrad.engine.ops.definition import Primitive
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.watching import Watch

RNG = np.random.default_rng(0)
SIZES = [
    *(0.0, 5e-324, 1e-310, 0.5, 1.0, 2.0, 20.0, 26.5, 40.0, 700.0, 709.7, 710.0, 745.0, 1e308),
    *(math.pi / 2 * k for k in (1, 2, 3, 4, 1001, 60_000, 70_000)),
    *10 ** RNG.uniform(-300, 300, 100),
    *10 ** RNG.uniform(-18, 6, 300),
    *RNG.uniform(0, 30, 400),
    *1 + RNG.uniform(-1e-6, 1e-6, 20),
]
POINTS = [float(sign * size) for size in SIZES for sign in (1, -1)] + [
    math.inf,
    -math.inf,
    math.nan,
]


def graph_of(f, arity=1):
    def program(xs):
        return [f(*xs)]

    return record(program, [1.0 if f is OPS["acosh"] else 0.5] * arity, Watch([program]))


def eagerly(f, point):
    inputs = [Value(x) for x in point]
    try:
        result = f(*inputs)
    except DomainError:
        return [math.nan]
    return [result.data, *grad(result, inputs)]


def assert_alike(f, points, tolerance):
    """Machine code must give up exactly where the eager engine raises or is not finite."""
    program = PointExecutable(graph_of(f, len(points[0])))
    for point in points:
        expected, found = eagerly(f, point), program.run(point, True)
        if found is not None:
            close = pytest.approx(expected, rel=tolerance, abs=1e-307)
            assert [found[0], *found[1]] == close, point
        elif all(abs(x) < 1e150 for x in point):
            assert not math.isfinite(sum(expected)), point


@pytest.mark.parametrize("name", METHODS)
def test_values_and_slopes_keep_their_digits(name):
    # The slopes of these two cross zero, and lose digits to cancellation nearby on either path.
    terms_cancel = name in ("silu", "gelu", "lgamma", "digamma")
    assert_alike(METHODS[name], [[x] for x in POINTS], 1e-13 if terms_cancel else 2e-15)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "erfc", "sin", "cos"])
def test_whole_vectors_against_the_math_module(name):
    points = [x for x in POINTS if math.isfinite(eagerly(METHODS[name], [x])[0])]
    points = [x for x in points if math.isfinite(x)]
    found = TableExecutable(graph_of(METHODS[name])).run(np.array(points)[:, None])[:, 0]
    np.testing.assert_allclose(found, list(map(getattr(math, name), points)), 1e-15, 1e-322)


@pytest.mark.parametrize("name", [name for name in OPS if name not in METHODS] + ["leaky_relu"])
def test_the_other_ops_with_ties_and_zeros(name):
    op = OPS[name]
    arity = op.arity or (5 if name == "weighted_sum" else 4)
    points = RNG.choice([0.0, 1.0, -1.0, 0.25, 2.0, -3.0, 40.0, math.nan], (300, arity)).tolist()
    assert_alike(lambda *xs: op.apply(xs), points, 1e-12)


@pytest.mark.parametrize("exponent", [0, 0.5, 1, 2, 3, 4, 5, -0.5, -1, -2, 2.5, 1.5, -1.5])
def test_constant_exponents(exponent):
    tame = [[x] for x in POINTS if not 0 < abs(x) < 1e-50 and not 1e50 < abs(x) < math.inf]
    assert_alike(lambda x: x**exponent, tame, 2e-15)


@pytest.mark.parametrize("f", [lambda x: sqrt(relu(x)), lambda x: sqrt(maximum(x, 0))])
def test_a_closed_edge_stops_an_inf_natively(f):
    assert PointExecutable(graph_of(f)).run([-1.0], True) == (0.0, [0.0])


def test_a_new_primitive_needs_no_other_edit():
    sinh = Primitive("sinh", math.sinh, lambda y, x: sqrt(1 + y * y))
    assert PointExecutable(graph_of(sinh)).run([1.0], True) == (
        pytest.approx(math.sinh(1)),
        [pytest.approx(math.cosh(1))],
    )
