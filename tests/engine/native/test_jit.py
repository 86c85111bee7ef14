import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from chalkgrad.engine import DomainError, Value, grad, jit, log, relu, sin, sqrt, tanh
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.native.run import jit_runner as point
from chalkgrad.nn import hinge


def baydin(a, b):
    return log(a) + a * b - sin(b)


@pytest.mark.parametrize("installed", [True, False])
def test_the_surveys_example(installed, monkeypatch, capsys):
    monkeypatch.setattr(point, "is_installed", lambda: installed)
    f = pickle.loads(pickle.dumps(jit(baydin)))
    f(1, 1)
    value, gradient = f.value_and_grad(2, 5)
    assert [value, *gradient] == pytest.approx([11.652071455223084, 5.5, 1.7163378145367738], 1e-15)
    assert f(2, 5) == value and type(value) is float
    assert capsys.readouterr().err.count("pip install") == (not installed)


def test_values_and_plain_numbers_are_followed():
    captured, plain = Value(2), [10]
    f = jit(lambda x: sqrt(x) * captured + plain[0])
    assert f.value_and_grad(4) == (14, [0.5])
    captured.data, plain[0] = 6, 1000
    assert f.value_and_grad(4) == (1012, [1.5])
    assert f.value_and_grad(0) == (1000, [math.inf])  # by the eager engine
    assert captured.grad == 0


def test_errors_and_closed_edges_are_the_eager_engines():
    f = jit(baydin)
    for _ in range(2):  # before it is recorded, and after
        with pytest.raises(DomainError, match=r"log\(-1.0\) is undefined"):
            f(-1, 0)
        assert f(1, 0) == 0
    assert math.isnan(f(math.nan, 0))
    assert jit(lambda x: relu(sqrt(x) - 1)).value_and_grad(0) == (0, [0])


def test_functions_that_ignore_their_arguments():
    assert jit(lambda a, b: b).value_and_grad(1, 2) == (2, [0, 1])
    assert jit(lambda a: 7).value_and_grad(1) == (7, [0])
    assert jit(lambda: Value(3) * 2).value_and_grad() == (6, [])


def test_a_target_that_is_an_argument_is_not_checked():
    assert jit(hinge).value_and_grad(0, 0) == (1, [0, 0])


def test_a_method():
    class Spring:
        def __init__(self, stiffness):
            self.stiffness = stiffness

        @jit
        def energy(self, x):
            return self.stiffness * x * x / 2

    assert [Spring(k).energy.value_and_grad(2) for k in (1, 3)] == [(2, [2]), (6, [6])]


def test_a_long_recurrence():
    def swing(angle, speed, length):
        for _ in range(700):
            speed = speed - 0.01 * sin(angle) / length
            angle = angle + 0.01 * speed
        return angle

    inputs = [Value(1), Value(0), Value(0.2)]
    result = swing(*inputs)
    value, gradient = jit(swing).value_and_grad(1, 0, 0.2)
    assert [value, *gradient] == pytest.approx([result.data, *grad(result, inputs)], rel=1e-11)


def test_chaos_is_not_mistaken_for_a_different_program():
    def chaotic(x):
        for _ in range(200):
            x = 3.9 * tanh(x) * (1 - tanh(x)) + sin(9 * x) / 9 + 0.2
        return x

    assert 0 < jit(chaotic)(0.3) < 2


def test_threads_share_one_function():
    f = jit(lambda x: x * x)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(f.value_and_grad, range(2000))) == [
            (x * x, [2 * x]) for x in range(2000)
        ]


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: jit(lambda x: x if x > 0 else -x)(1), RecordingError, "test_jit.py, line"),
        (lambda: jit(lambda x: [x, x])(1), TypeError, "one number"),
        (lambda: jit(baydin)(Value(1), 2), TypeError, "real number, not Value"),
        (lambda: jit(3), TypeError, "takes a function"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()
