"""How a Value behaves: numbers, errors, kinks and the backward pass."""

import math
import operator
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

from chalkgrad import engine
from chalkgrad.engine import (
    DomainError,
    Op,
    Symbol,
    Value,
    grad,
    jacobian,
    jvp,
    logsumexp,
    maximum,
    minimum,
    relu,
    sigmoid,
    softmax,
    sqrt,
    steps,
    tanh,
    topological_order,
    total,
    weighted_sum,
)
from chalkgrad.engine.check import expressions
from chalkgrad.engine.ops.catalogue import METHODS

INF, NAN = math.inf, math.nan
OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]


@pytest.mark.parametrize(
    "two",
    [2, 2.0, Fraction(2), Decimal(2), np.float32(2), np.float64(2), np.uint8(2), np.array(2)],
    ids=repr,
)
def test_any_real_scalar_becomes_a_float(two):
    x = Value(two)
    x.data = x.grad = two
    assert type(x.data) is type(x.grad) is type(tanh(two)) is float
    for operation in OPERATORS:
        left, right = operation(Value(3), two), operation(two, Value(3))
        assert (left.data, right.data) == (operation(3, 2), operation(2, 3))
        assert type(left.data) is type(right.data) is type(steps(left)[0].local) is float


def test_booleans_are_numbers():
    assert (Value(True) + np.True_ + True).data == 3


@pytest.mark.parametrize(
    ("thing", "named"),
    [
        ("2", "str '2'"),
        (None, "None"),
        (1j, "complex"),
        (np.complex128(1), "complex"),
        (np.array([1.0]), "ndarray"),
        ([1], "list"),
        (Value(1), "Value"),
    ],
)
def test_anything_else_is_refused_by_name(thing, named):
    x = Value(1)
    for mistake in (Value, lambda t: setattr(x, "data", t), lambda t: setattr(x, "grad", t)):
        with pytest.raises(TypeError, match=named):
            mistake(thing)


@pytest.mark.parametrize("operation", OPERATORS)
@pytest.mark.parametrize("thing", ["2", None, 1j, [1]])
def test_operators_refuse_what_is_no_number(operation, thing):
    for operands in ((Value(2), thing), (thing, Value(2))):
        with pytest.raises(TypeError):
            operation(*operands)


def test_numpy_arrays_of_values():
    W = np.array([[Value(1), Value(2)], [Value(3), Value(4)]])
    y = np.mean(np.tanh(W @ np.array([0.1, -0.2])))
    y.backward()
    assert W[1, 0].grad == pytest.approx(0.1 / 2 / math.cosh(-0.5) ** 2)
    assert [v.data for v in Value(2) * np.array([1, 2])] == [2, 4]
    assert [v.data for v in np.array([1, 2]) / Value(2)] == [0.5, 1]
    assert np.arctan(W)[0, 0].data == math.pi / 4
    assert np.std(W).data == pytest.approx(np.std([1, 2, 3, 4]))


@pytest.mark.parametrize("name", METHODS)
def test_each_op_is_a_method_and_a_function(name):
    function = getattr(engine, name)
    x = 1.5 if name == "acosh" else 0.5
    assert getattr(Value(x), name)().data == function(Value(x)).data == function(x)


def test_leaky_relu_takes_a_slope():
    x = Value(-2)
    assert [x.leaky_relu().data, x.leaky_relu(0.5).data, x.leaky_relu(slope=2).data] == [
        -0.02,
        -1,
        -4,
    ]


def test_the_graph_is_what_was_written():
    a, b = Value(2), Value(3)
    for node in (a - b, a / b, a**b, total([a, b, 1]), weighted_sum([a], [b]), maximum(a, b)):
        assert topological_order(node) == [a, b, node]
    assert [step.input for step in steps(a * a)] == [a, a]
    assert [step.input for step in steps(2 * a)] == [a]


def test_leaves_accumulate_and_the_rest_start_afresh():
    x = Value(3)
    square = x * x
    y = square * x
    seen = []
    for _ in range(3):
        y.backward()
        seen.append((x.grad, square.grad, y.grad))
    assert seen == [(27, 3, 1), (54, 3, 1), (81, 3, 1)]


def test_backward_differentiates_the_recorded_pass():
    a, b = Value(2), Value(3)
    c, e = a * b, (a - 2).exp()
    y = weighted_sum([c], [b]) + e
    b.data = c.data = e.data = 10
    y.backward()
    assert a.grad == 3 * 3 + 1
    assert grad(y, [a], create_graph=True)[0].data == 10


def test_a_long_sum():
    xs = [Value(i) for i in range(2000)]
    sum(xs).backward()
    assert {x.grad for x in xs} == {1}


def test_division_and_powers_are_ops_of_their_own():
    assert (Value(49) / 49).data == 1
    a, b = Value(2), Value(3)
    (y := a**b).backward()
    assert (y.data, a.grad, b.grad) == (8, 12, 5.545177444479562)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Value(-1, label="p").log(), r"log\(p = -1.0\) is undefined: log needs x > 0"),
        (lambda: 1 / Value(0, label=Symbol("w", 1)), r"1.0 / \(w_1 = 0.0\)"),
        (lambda: Value(-4) ** 0.5, r"\(-4.0\) \*\* 0.5 is undefined"),
        (lambda: Value(0) ** -1, "undefined"),
        (lambda: Value(1000).exp(), "too large.*softplus"),
        (lambda: Value(10) ** 400, "too large"),
        (lambda: Value(1) + 10**400, "too large"),
        (lambda: sqrt(-1), "sqrt needs x >= 0"),
        (lambda: Op("root", lambda x: x**0.5, lambda y, x: 0.5 / y)(Value(-1)), "root.*complex"),
    ],
)
def test_domain_errors(mistake, message):
    with pytest.raises(DomainError, match=message) as caught:
        mistake()
    assert isinstance(caught.value, ValueError) and isinstance(caught.value, ArithmeticError)


def test_what_never_overflows():
    big = Value(1000)
    assert (tanh(big).data, sigmoid(-big).data, big.softplus().data) == (1, 0, 1000)
    assert logsumexp([big, -big]).data == 1000
    assert (logsumexp([-INF, -INF]), logsumexp([INF, 0, INF])) == (-INF, INF)
    assert softmax([0, -INF]) == [1, 0]
    assert (Value(1e308) * 10).data == total([Value(1e308), 1e308]).data == INF


def slope_in_every_mode(f, at):
    x = Value(at)
    y = f(x)
    y.backward()
    return [
        x.grad,
        [step.total for step in steps(y) if step.input is x][-1],
        grad(y, [x])[0],
        grad(y, [x], create_graph=True)[0].data,
        engine.derivative(f)(Value(at)).data,
        jvp([y], [x], [1])[0],
        jacobian([y], [x])[0][0],
        jacobian([y], [x, Value(0)])[0][0],
    ]


HALF_POWER = Op("root", math.sqrt, lambda y, x: 0.5 * x**-0.5)


@pytest.mark.parametrize(
    ("f", "at", "slope"),
    [
        (relu, 0, 0),
        (abs, 0, 0),
        (sqrt, 0, INF),
        (sqrt, -0.0, INF),
        (HALF_POWER, 0, INF),
        (lambda x: -(x**0.5), 0, -INF),
        (lambda x: x**0, 0, 0),
        (lambda x: 0**x, 2, 0),
        (lambda x: (-2) ** x, 2, NAN),
        (lambda x: maximum(x, 1, 1, 0), 1, 1 / 3),
        (lambda x: minimum(x, x), 1, 1),
        (lambda x: sqrt(relu(x)), -1, 0),
        (lambda x: relu(sqrt(x) - 1), 0, 0),
        (lambda x: relu(sqrt(x) - 1) + x, 0, 1),
        (lambda x: maximum(sqrt(x), 1), 0, 0),
        (lambda x: sqrt(minimum(x, 0)), 1, 0),
        (lambda x: sqrt(x) ** 0, 0, 0),
        (lambda x: 0 * sqrt(x), 0, NAN),
        (lambda x: sqrt(x * x), 0, NAN),
        (tanh, 20, 1.6993417021166355e-17),
        (sigmoid, 40, 4.248354255291589e-18),
    ],
)
def test_kinks_tails_and_infinite_slopes(f, at, slope):
    assert slope_in_every_mode(f, at) == pytest.approx([slope] * 8, rel=1e-14, abs=0, nan_ok=True)


def test_a_pole_in_a_partial_written_with_math():
    x = Value(1)
    Op("acos", math.acos, lambda y, x: -1 / math.sqrt(1 - x * x))(x).backward()
    assert x.grad == -INF


def test_nothing_leaves_the_graph_silently():
    x = Value(1 / 3)
    for leak in (float, math.exp, np.float64):
        with pytest.raises((TypeError, ValueError)) as caught:
            leak(x)
        assert "v.exp()" in f"{caught.value} {caught.value.__cause__}"
    assert f"{x:.3f}" == "0.333"
    (x * x.detach()).backward()
    assert x.grad == 1 / 3


def test_comparisons():
    a, twin = Value(2), Value(2)
    assert a < 3 and a <= twin and 1 < a and a == 2 and not Value(0)  # noqa: SIM300
    assert a != twin and len({a, twin, a}) == 2 and a != "2"
    assert max([a, Value(5)]).data == 5


def test_repr():
    assert repr(Value(2)) == "Value(data=2.0, grad=0.0)"
    labelled = Value(2, label=Symbol("w", sub=4, sup=2))
    assert f"{labelled.label:>8}" == " w_4^(2)"
    assert repr(labelled) == "Value(label='w_4^(2)', data=2.0, grad=0.0)"


def test_an_op_of_three_inputs():
    fma = Op(
        "fma",
        lambda a, b, c: a * b + c,
        lambda y, a, b, c: b,
        lambda y, a, b, c: a,
        lambda y, a, b, c: 1,
    )
    a, c = Value(2), Value(5)
    (y := fma(a, 3, c)).backward()
    assert (y.data, a.grad, c.grad) == (11, 3, 1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Op("cube", lambda x: x**3), "one partial for each input"),
        (lambda: Op("cube", lambda x: x**3, lambda x: 3 * x**2), "the output and then"),
        (lambda: tanh(1, 2), "tanh takes 1 input"),
        (lambda: Value([1, 2]), "one for each element"),
        (lambda: weighted_sum([1, 2], [1]), "not 2 for 1"),
        (lambda: Value(2) ^ 2, r"x\*\*2"),
        (lambda: Value(2).log(10), r"Value\.log"),
        (lambda: maximum(), "at least one"),
        (lambda: Value(2, "x"), 'label="x"'),
        (lambda: steps([Value(1)]), "one Value"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


@given(expressions(kinks=True))
def test_steps_are_the_backward_pass(program):
    y = program(*map(Value, program.point))
    order = topological_order(y)
    totals = {step.input: step.total for step in steps(y)}
    assert {node.grad for node in order} == {0}
    y.backward()
    assert totals == {node: node.grad for node in order[:-1]}
    assert all(order.index(below) < i for i, node in enumerate(order) for below in node._prev)
    assert len(set(order)) == len(order)


def test_threads_can_read_one_graph():
    y = x = Value(1)
    for _ in range(20_000):
        y = y * x + y
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: len(topological_order(y)), range(12))) == {40_001}


def run_python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def test_every_process_gives_the_same_bits():
    code = """
from chalkgrad.nn import MLP
net = MLP(3, [8, 8, 1], activation="tanh", seed=0)
sum(net([k, 0.1 * k, -1]) ** 2 for k in range(9)).backward()
print([p.grad for p in net.parameters()])
"""
    assert len({run_python(code) for _ in range(20)}) == 1


def test_the_engine_loads_the_standard_library_alone():
    code = """
import sys
before = set(sys.modules)
from chalkgrad.engine import *
print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert run_python(code).strip() == "{'chalkgrad'}"
