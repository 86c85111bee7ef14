"""Every op in the table against mpmath, across the whole range of floats."""

import math
import operator
import sys

import mpmath as mp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mpmath_functions import MPMATH, softmax, true_value_and_gradients

from chalkgrad.engine import (
    DomainError,
    Value,
    derivative,
    digamma,
    gelu,
    grad,
    hessian,
    lgamma,
    silu,
    steps,
)
from chalkgrad.engine.check import expressions
from chalkgrad.engine.ops.catalogue import OPS


def halves(xs):
    return zip(xs[: len(xs) // 2], xs[len(xs) // 2 :], strict=False)


def within(limit, x):
    """Past the limit no float can tell the difference, and mpmath is very slow."""
    return max(min(x, limit), -limit)


def surprise(logits, logit):
    return mp.log(mp.fsum(mp.exp(other - logit) for other in logits))


TRUTH = MPMATH | {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "neg": operator.neg,
    "abs": abs,
    "sigmoid'": lambda x: mp.sech(x / 2) ** 2 / 4,
    "atan'": lambda x: 1 / (1 + x**2),
    "asin'": lambda x: 1 / mp.sqrt(1 - x**2),
    "atanh'": lambda x: 1 / (1 - x**2),
    "erf": lambda x: mp.erf(within(28, x)),
    "erfc": lambda x: 1 - mp.erf(within(28, x)),
    "gelu": lambda x: x * (1 + mp.erf(within(28, x / mp.sqrt(2)))) / 2 if x > -39 else 0,
    "leaky_relu": lambda x, slope: x if x > 0 else slope * x,
    "softmax": lambda xs: softmax([within(3000, x - max(xs)) for x in xs])[0],
    "weighted_sum": lambda xs: mp.fdot(halves(xs[:-1])) + xs[-1],
    "half_squared_error": lambda xs: mp.fsum((a - y) ** 2 for a, y in halves(xs)) / 2,
    "cross_entropy": lambda xs: mp.fsum(t * surprise(xs[:2], x) for x, t in halves(xs)),
    "binary_cross_entropy": lambda z, t: t * surprise([0, z], z) + (1 - t) * surprise([0, z], 0),
}
# Where a slope passes through 0 by cancellation, only its absolute error can be small.
ZEROS_OF_SLOPE = {silu: -1.2784645427610738, gelu: -0.7517915246935645}
KNOWN_SLOPES = {lgamma: mp.digamma, digamma: lambda x: mp.psi(1, x)}  # their differences are slow

sizes = st.one_of(
    st.floats(-300, 300).map(lambda exponent: 10.0**exponent),
    st.floats(1e-3, 3),
    st.floats(3, 45),
    st.floats(45, 750),
)
numbers = st.builds(operator.mul, sizes, st.sampled_from([1, -1]))
LADDER = [1e-300, 1e-160, 1e-17, 1e-8, 0.3, 1.0, 5, 20, 26.5, 37.5, 40, 354, 708, 714, 1e154, 1e300]


def points(op):
    if op.name == "cross_entropy":
        return st.tuples(numbers, numbers).map(lambda logits: (*logits, 1.0, 0.0))
    if op.name == "binary_cross_entropy":
        return st.tuples(numbers, st.sampled_from([0.0, 1.0]))
    if op.name == "weighted_sum":  # rounds as a sum by hand does, so terms that cancel lose digits
        return st.tuples(*[sizes] * 5)
    if op.name.startswith(("asin", "acos", "atanh")):  # with the edges of their domains
        return st.tuples(
            numbers
            | st.floats(-1, 1)
            | sizes.map(lambda gap: 1 - gap)
            | sizes.map(lambda gap: 1 + gap)
        )
    if op.name == "**":
        whole = st.tuples(numbers, st.integers(-400, 400).map(float))
        return st.tuples(sizes, numbers | st.floats(-3, 3)) | whole
    return st.tuples(*[numbers] * (op.arity or 4))


def truth_of(op):
    return TRUTH[op.name] if op.arity else lambda *xs: TRUTH[op.name](xs)


def is_normal(x):
    return isinstance(x, mp.mpf) and sys.float_info.min <= abs(x) <= sys.float_info.max


def true_slope(f, xs, position):
    x = xs[position]
    step = (min(abs(x), 1) or 1) * mp.mpf(10) ** -40
    ahead, behind = ([*xs[:position], x + h, *xs[position + 1 :]] for h in (step, -step))
    return (f(*ahead) - f(*behind)) / (2 * step)


def assert_right(op, point):
    if op.domain and op.arity and not op.domain.holds(*point):
        with pytest.raises(DomainError):
            op(*map(Value, point))
        return
    f, inputs = truth_of(op), [Value(x) for x in point]
    with mp.workdps(50 if op in KNOWN_SLOPES else 1000):
        xs = [mp.mpf(x) for x in point]
        if op.name == "**" and abs(xs[1] * mp.log(abs(xs[0]))) > 2000:
            return  # far outside the floats, and slow
        true_value = mp.mpf(f(*xs))
        try:
            y = op(*inputs)
        except DomainError:
            assert abs(true_value) > sys.float_info.max
            return
        if is_normal(true_value):
            assert abs(y.data / true_value - 1) < 1e-12, (op, point)
        if op.kink_at(y.data, point) or abs(point[0] - ZEROS_OF_SLOPE.get(op, math.nan)) < 0.01:
            return
        for position, slope in enumerate(grad(y, inputs)):
            expected = KNOWN_SLOPES[op](*xs) if op in KNOWN_SLOPES else true_slope(f, xs, position)
            if is_normal(expected):
                assert abs(slope / expected - 1) < 1e-12, (op, point, position)


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
@settings(max_examples=60)
@given(data=st.data())
def test_value_and_slopes_at_random_points(op, data):
    assert_right(op, data.draw(points(op)))


@pytest.mark.parametrize("op", [op for op in OPS.values() if op.arity == 1], ids=repr)
def test_value_and_slope_on_a_ladder_of_sizes(op):
    for size in LADDER:
        assert_right(op, (float(size),))
        assert_right(op, (-float(size),))


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("**", (1e-300, -0.03)),  # a**(b - 1) overflows, but the slope does not
        ("**", (1 - 7.2e-8, 1e10)),  # and here it underflows
        ("**", (-1.0, 1e20)),  # b - 1 is not a float
        ("/", (1e200, 1e200)),
        ("/", (1e-200, 1e-200)),
        ("lgamma", (2 - 1e-9,)),
        ("lgamma", (1.4616321449683622,)),
        ("total", (1e16, 1.0, -1e16)),
        ("logsumexp", (0.0, -40.0)),
        ("logsumexp", (math.log(0.3), math.log(0.7))),
        ("logsumexp", (1e15, 1e15 + 1)),
        ("softmax", (50.0, 0.0, -3.0)),
        ("cross_entropy", (50.0, 0.0, 1.0, 0.0)),
    ],
)
def test_hard_points(name, point):
    assert_right(OPS[name], point)


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_textbook_forms_are_the_same_mathematics(op):
    xs = [1.3 if op.name == "acosh" else 0.3, 0.7, 0.6, 0.4, 0.9][
        : op.arity or (5 if op.name == "weighted_sum" else 4)
    ]
    y, everywhere = op.apply(xs), range(len(xs))
    printed = op.partials_at(y, xs, everywhere, textbook=True)
    assert printed == pytest.approx(op.partials_at(y, xs, everywhere), rel=1e-13)


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_nan_passes_through(op):
    count = op.arity or (5 if op.name == "weighted_sum" else 4)
    for position in range(count):
        for others in (0.0, 1.0, -2.0):
            inputs = [Value(math.nan if i == position else others) for i in range(count)]
            y = op(*inputs)
            y.backward()
            assert math.isnan(y.data)


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_slopes_never_raise(op):
    count = op.arity or (3 if op.name == "weighted_sum" else 2)
    corners = [0.0, -0.0, 1.0, -1.0, 5e-324, 1e308, -1e308, math.inf, -math.inf]
    for first in corners:
        for rest in corners if count > 1 else [0.0]:
            inputs = [Value(first), *(Value(rest) for _ in range(count - 1))]
            try:
                y = op(*inputs)
            except DomainError:
                continue
            y.backward()
            graphs = grad(y, inputs, create_graph=True)
            assert all(type(x.grad) is float for x in inputs)
            assert all(type(step.local) is float for step in steps(y))
            if op.name != "**" or {abs(first), abs(rest)} <= {0, 1}:  # graphs do not go by halves
                expected = pytest.approx([x.grad for x in inputs], nan_ok=True)
                assert [graph.data for graph in graphs] == expected, (first, rest)


@settings(max_examples=200)
@given(expressions())
def test_random_graphs_with_shared_nodes(program):
    inputs = [Value(x) for x in program.point]
    y = program(*inputs)
    y.backward()
    value, gradients = true_value_and_gradients(program)
    assert y.data == pytest.approx(value, rel=1e-9, abs=1e-12)
    assert [x.grad for x in inputs] == pytest.approx(gradients, rel=1e-9, abs=1e-10)


SMOOTH = [op for op in OPS.values() if not op.kink and op not in KNOWN_SLOPES]


@pytest.mark.parametrize("op", SMOOTH, ids=repr)
@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_higher_orders(op, order):
    others = [0.6, 1.7, -0.4, 0.8][: (op.arity or (5 if op.name == "weighted_sum" else 4)) - 1]
    for position in range(len(others) + 1):
        for x in (-30.0, -4.0, -0.6, 0.0, 1e-3, 0.6, 2.5, 9.0, 25.0):

            def along(f, position=position):
                return lambda t: f(*others[:position], t, *others[position:])

            if op.domain and op.arity and not all(map(along(op.domain.holds), (x, x - 1e-9))):
                continue
            with mp.workdps(100 if abs(x) < 10 else 450):
                expected = float(mp.diff(along(truth_of(op)), mp.mpf(x), order))
            close = pytest.approx(expected, rel=1e-9, abs=1e-12 if abs(x) < 10 else 1e-300)
            assert derivative(along(op), order)(x) == close, (position, x)


@pytest.mark.parametrize("op", [op for op in SMOOTH if op.arity == 1], ids=repr)
def test_second_derivatives_keep_their_digits(op):
    for x in (sign * size for size in (1e-100, 1e-9, 20, 37, 300, 700, 1e100) for sign in (1, -1)):
        try:
            point = Value(x)
            [[found]] = hessian(op(point), [point])
        except DomainError:
            continue
        with mp.workdps(450):
            step = min(abs(x), 1) * mp.mpf(10) ** -40
            expected = mp.diff(TRUTH[op.name], mp.mpf(x), 2, h=step)
            if is_normal(expected):
                assert abs(found / expected - 1) < 1e-12, x
