"""Programs written for micrograd run unchanged, and give its numbers."""

import copy
import math
import pickle
import random

import micrograd.engine
import micrograd.nn
import pytest
from hypothesis import given

from chalkgrad import nn
from chalkgrad.engine import Value, grad, hessian, jvp, steps, topological_order
from chalkgrad.engine.check import expressions


@given(expressions(["+", "-", "*", "/", "**", "neg", "relu"]))
def test_random_programs(program):
    results = []
    for kind in (Value, micrograd.engine.Value):
        xs = [kind(x) for x in program.point]
        (y := program(*xs)).backward()
        results.append([y.data, *(x.grad for x in xs)])
    assert results[0] == pytest.approx(results[1], rel=1e-9, abs=1e-10)


def test_the_default_network():
    results = []
    for library in (nn, micrograd.nn):
        random.seed(5)
        net = library.MLP(3, [4, 4, 2])
        outputs = net([0.3, -1.2, 2.0])
        (outputs[0] * outputs[1]).backward()
        numbers = [number for p in net.parameters() for number in (p.data, p.grad)]
        results.append((repr(net), random.random(), numbers))
    assert results[0] == (*results[1][:2], pytest.approx(results[1][2], rel=1e-14))


def cosh(self):
    out = Value(math.cosh(self.data), (self,), "cosh")

    def _backward():
        self.grad += math.sinh(self.data) * out.grad

    out._backward = _backward
    return out


def test_a_patched_method_with_a_closure(monkeypatch):
    monkeypatch.setattr(Value, "cosh", cosh, raising=False)
    x = Value(0.5)
    y = 3 * (2 * x).cosh() + x
    expected = pytest.approx(6 * math.sinh(1) + 1)
    assert [steps(y)[-1].total, grad(y, [x])[0], jvp([y], [x], [1])[0]] == [expected] * 3
    assert {node.grad for node in topological_order(y)} == {0}
    y.backward()
    assert x.grad == expected


@pytest.mark.parametrize(
    "needs_formula",
    [lambda y, x: hessian(y, [x]), lambda y, x: pickle.dumps(y), lambda y, x: copy.deepcopy(y)],
)
def test_what_needs_a_formula_points_to_op(needs_formula):
    x = Value(1)
    with pytest.raises(TypeError, match=r"'cosh'.*Op\("):
        needs_formula(cosh(x) * 2, x)


def test_prev_and_op():
    a, b = Value(2), Value(3)
    assert ((a * b)._prev, (a * a)._prev, a._prev) == ({a, b}, {a}, set())
    assert ((a * b)._op, (a + 1)._op, a._op) == ("*", "+", "")


def test_stepping_by_hand():
    a, b = Value(2), Value(3)
    product = a * b
    y = product + a
    y.grad = 1
    y._backward()
    assert (product.grad, a.grad, b.grad) == (1, 1, 0)
    product._backward()
    a._backward()
    assert (a.grad, b.grad) == (4, 2)


def test_wrapping_the_rule_of_a_builtin_op():
    x, calls = Value(3), []
    y = x * x
    rule = y._backward
    y._backward = lambda: (calls.append(y.grad), rule())
    (2 * y).backward()
    assert (calls, x.grad, y._op) == ([2], 12, "*")


def test_renaming_and_cutting_a_node():
    x = Value(3)
    y = x**2
    y._op = "square"
    y.backward()
    assert (y._op, x.grad) == ("square", 6)
    y._prev = set()
    assert topological_order(y) == [y]


def test_a_subclass_with_attributes():
    class Parameter(Value):
        pass

    p = Parameter(3)
    p.m = 0.5
    (p * p + Value(1) * p).backward()
    assert (p.grad, p.m) == (7, 0.5)
