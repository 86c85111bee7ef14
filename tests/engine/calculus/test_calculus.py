import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from mpmath_functions import MPMATH
from pytest import approx

from chalkgrad.engine import (
    Op,
    Value,
    derivative,
    exp,
    grad,
    hessian,
    jacobian,
    jvp,
    logsumexp,
    sin,
    sqrt,
    steps,
    topological_order,
)
from chalkgrad.engine.check import expressions


@given(expressions(kinks=True))
def test_the_modes_agree_and_change_no_gradient(program):
    xs = [Value(x) for x in program.point]
    y = program(*xs)
    speeds = [0.5 + i for i in range(len(xs))]
    found = [
        grad(y, xs),
        [graph.data for graph in grad(y, xs, create_graph=True)],
        jacobian([y], xs)[0],
        jacobian([y] * 5, xs)[-1],
    ]
    [along] = jvp([y], xs, speeds)
    assert {node.grad for node in topological_order(y)} == {0}
    y.backward()
    expected = [x.grad for x in xs]
    assert found == [approx(expected, rel=1e-9, abs=1e-10)] * 4
    assert along == approx(np.dot(expected, speeds), rel=1e-9, abs=1e-9)


@given(expressions(max_variables=3, max_size=8))
def test_hessians_against_mpmath(program):
    xs = [Value(x) for x in program.point]
    y = program(*xs)
    rows, each = hessian(y, xs), range(len(xs))
    # Both halves, as they come before one is mirrored.
    unmirrored = [grad(slope, xs) for slope in grad(y, xs, create_graph=True)]
    assert rows == np.transpose(rows).tolist()
    with mp.workdps(40):
        for i, j in np.ndindex(len(xs), len(xs)):
            orders = [(k == i) + (k == j) for k in each]
            true = mp.diff(lambda *at: program(*at, functions=MPMATH), program.point, orders)
            assert [rows[i][j], unmirrored[i][j]] == approx([float(true)] * 2, rel=1e-8, abs=1e-8)


def test_a_gradient_is_an_ordinary_graph():
    x, w = Value(2), Value(5)
    [slope] = grad(x**3 * w, [x], create_graph=True)
    assert [step.total for step in steps(slope) if step.input is w][-1] == 12
    slope.backward()
    assert (slope.data, x.grad) == (60, 60)
    assert grad(x * w, [x], create_graph=True)[0] is not w


def test_the_twentieth_derivative():
    with mp.workdps(60):
        expected = mp.diff(lambda x: mp.exp(mp.sin(x)) / (1 + x * x), 0.7, 20)
    assert derivative(lambda x: exp(sin(x)) / (1 + x * x), 20)(0.7) == approx(expected, rel=1e-11)


def test_polynomials_at_zero():
    found = [derivative(lambda x: x**3, order)(0) for order in range(6)]
    assert found == [0, 0, 0, 6, 0, 0]
    assert {type(number) for number in found} == {float}


def test_nested_derivatives_keep_their_variables_apart():
    assert derivative(lambda x: x * derivative(lambda y: x + y)(1))(1) == 1
    assert derivative(lambda x: x * derivative(lambda y: x + y)(x))(1) == 1
    assert derivative(lambda x: x * derivative(lambda y: x * y)(2))(3) == 6
    assert derivative(lambda x: derivative(lambda y: x * y * y)(x))(3) == 12
    assert derivative(derivative(derivative(sin)))(1) == approx(-math.cos(1))


def test_interior_unrelated_and_repeated_inputs():
    x, other = Value(3), Value(1)
    h = x * x
    y, xs = h * h + h, [h, other, h]
    assert grad(y, xs) == jacobian([y], xs)[0] == jacobian([y] * 3, xs)[0] == [19, 0, 19]
    assert grad(y, [h, x]) == jacobian([y, y], [h, x])[0] == [19, 114]
    assert hessian(y, [h, other]) == [[2, 0], [0, 0]]
    assert grad(5.0, [x]) == [0]


def test_rows_that_share_a_subgraph():
    a, b, c = Value(0), Value(3), Value(1)
    shared = a * b
    rows = [[3, 0], [math.inf, 1], [6, 1]]
    ys = [shared, sqrt(a) + b, 2 * shared + b]
    assert jacobian(ys, [a, b]) == rows
    assert jacobian(ys, [a, b, c, c]) == [[*row, 0, 0] for row in rows]
    assert jvp(ys, [a, b], [0, 1]) == [0, 1, 1]


def test_the_mixed_derivative_of_a_power_at_exponent_zero():
    a, b = Value(2), Value(0)
    assert hessian(a**b, [a, b]) == [[0, 0.5], [0.5, approx(math.log(2) ** 2)]]
    x = Value(0)
    assert grad((sqrt(x) + 1) ** b, [x], create_graph=True)[0].data == 0


def test_logsumexp_curvature_in_the_tail_and_at_a_tie():
    xs = [Value(50), Value(0)]
    tiny = math.exp(-50)
    assert np.array(hessian(logsumexp(xs), xs)) / tiny == approx(np.array([[1, -1], [-1, 1]]))
    xs = [Value(1), Value(1)]
    assert hessian(logsumexp(xs), xs) == [[0.25, -0.25], [-0.25, 0.25]]


def test_an_op_of_ones_own():
    cube = Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)
    assert [derivative(cube, order)(2) for order in (1, 2, 3, 4)] == [12, 12, 6, 0]
    sinh = Op("sinh", math.sinh, lambda y, x: math.cosh(x))
    assert derivative(sinh)(1) == math.cosh(1)
    with pytest.raises(TypeError, match=r"sinh.*chalkgrad's functions"):
        derivative(sinh, 2)(1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: grad([x, x], [x]), "use jacobian"),
        (lambda x: grad(x, [1.0]), "must be the Values"),
        (lambda x: jvp([x], [x], [1, 2]), "not 2 for 1"),
        (lambda x: derivative(x), "takes a function"),
        (lambda x: derivative(sin, 1.5), "whole number"),
        (lambda x: derivative(sin, 1000), "0 to 50"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake(Value(1))
