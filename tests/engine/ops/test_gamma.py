"""lgamma and digamma beside SciPy, and in the likelihoods that need them."""

import math
import pickle

import numpy as np
import pytest
from scipy import special, stats

from chalkgrad.engine import (
    DomainError,
    Value,
    derivative,
    digamma,
    grad,
    hessian,
    jit,
    lgamma,
    log,
)
from chalkgrad.engine.check import gradcheck

POINTS = [-30.4, -2.5, -1e-9, 1e-9, 0.5, 1.001, 1.24, 1.461632, 1.9, 2.3, 17.0, 1e12]
DATA = np.array([0.4, 1.9, 2.2, 5.1])


@pytest.mark.parametrize("x", POINTS)
def test_values_are_scipys_on_both_engines(x):
    expected = special.gammaln(x), special.digamma(x)
    value, [slope] = jit(lgamma).value_and_grad(x)
    assert (lgamma(x), digamma(x)) == pytest.approx(expected, rel=1e-12, abs=0)
    assert (value, slope) == pytest.approx((lgamma(x), digamma(x)), rel=1e-13, abs=0)


@pytest.mark.parametrize("order", [1, 2, 7, 30])
def test_derivatives_of_any_order(order):
    for x in (0.3, 4.0, 250.0):
        assert derivative(digamma, order)(x) == pytest.approx(special.polygamma(order, x), 1e-12, 0)


@pytest.mark.parametrize("x", [0.0, -0.0, -1.0, -7.0, -1e20])
def test_poles(x):
    for f in (lgamma, digamma, jit(lgamma)):
        with pytest.raises(DomainError, match="other than 0, -1"):
            f(x)


def likelihood(shape, rate):
    terms = [shape * log(rate) + (shape - 1) * math.log(x) - rate * x for x in DATA]
    return sum(terms) - len(DATA) * lgamma(shape)


def test_a_gamma_likelihood_has_a_hessian_and_compiles():
    point = shape, rate = [Value(2.5), Value(0.8)]
    expected = stats.gamma.logpdf(DATA, 2.5, scale=1 / 0.8).sum()
    assert jit(likelihood)(2.5, 0.8) == pytest.approx(expected, rel=1e-13)
    information = [[special.polygamma(1, 2.5), -1 / 0.8], [-1 / 0.8, 2.5 / 0.8**2]]
    found = hessian(likelihood(shape, rate), point)
    np.testing.assert_allclose(found, -len(DATA) * np.array(information), rtol=1e-13)


@pytest.mark.parametrize("x", [-2.5, 1.0, 2.0, 3.7])
def test_the_checker_confirms_two_orders(x):
    assert gradcheck(lambda v: v.lgamma() + v.digamma(), x, order=2).verdict == "right"


def test_a_higher_derivative_pickles():
    x = Value(3)
    [slope] = grad(x.digamma(), [x], create_graph=True)
    slope, x = pickle.loads(pickle.dumps((slope, x)))
    assert grad(slope, [x])[0] == pytest.approx(special.polygamma(2, 3))
