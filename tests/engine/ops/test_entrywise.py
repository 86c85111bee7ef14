"""Ops and `grad` on lists, arrays and pandas objects."""

import math
import traceback

import numpy as np
import pandas as pd
import pytest

from chalkgrad.engine import (
    Value,
    clip,
    grad,
    hessian,
    hypot,
    jacobian,
    jvp,
    leaky_relu,
    mean,
    tanh,
    total,
)

values = np.vectorize(Value, otypes=[object])


def test_lists_give_lists():
    assert tanh([0, (1.0, [])]) == [0, [math.tanh(1), []]]
    assert [y.data for y in leaky_relu([Value(-2), Value(3)], slope=0.5)] == [-1, 3]
    assert hypot([3, 5], [4, 12]) == [5, 13]
    assert mean([[1, 2], [3, 6]]) == 3
    assert clip([-2, 0.5, 2], 0, 1) == [0, 0.5, 1]
    with pytest.raises(ValueError, match=r"lengths must agree: got \[1, 2\]"):
        hypot([1], [1, 2])


def test_arrays_give_arrays():
    numbers = np.array([[0.1, 0.2], [0.3, 0.4]])
    assert tanh(numbers).dtype == float
    assert tanh(numbers) == pytest.approx(np.tanh(numbers))
    W = values(numbers)
    slopes = grad(total(tanh(W)), W)
    assert slopes.dtype == float
    assert slopes == pytest.approx(1 / np.cosh(numbers) ** 2)


@pytest.mark.parametrize(
    "name",
    "sinh cosh arcsin arccos arctan arcsinh arccosh arctanh log2 log10 fabs".split(),  # noqa: SIM905
)
def test_numpy_spellings(name):
    function, x = getattr(np, name), 1.5 if name == "arccosh" else 0.5
    assert function(values([x]))[0].data == pytest.approx(function(x))


def test_numpy_functions_of_two_inputs():
    assert np.hypot(values([3]), values([4]))[0].data == 5
    assert np.arctan2(values([1]), 1)[0].data == math.pi / 4
    assert np.clip(Value(0.5), 0, 1).data == 0.5


def test_calculus_on_matrices():
    (a, b), (c, d) = W = [[Value(1), Value(2)], [Value(3), Value(4)]]
    determinant = a * d - b * c
    assert grad(determinant, W) == [[4, -3], [-2, 1]]
    assert grad(determinant, np.array(W), create_graph=True)[0, 1].data == -3
    assert jacobian([[determinant], [a]], np.array(W)) == [[4, -3, -2, 1], [1, 0, 0, 0]]
    assert hessian(determinant, W) == [[0, 0, 0, 1], [0, 0, -1, 0], [0, -1, 0, 0], [1, 0, 0, 0]]
    assert jvp(determinant, W, [[1, 0], [0, 1]]) == [5]


def test_pandas():
    column = pd.Series([Value(1), Value(2)], index=["a", "b"])
    assert grad(mean(column), column).to_dict() == {"a": 0.5, "b": 0.5}
    with pytest.raises(TypeError) as caught:
        column.mean()
    assert "mean(column)" in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        (round, "round"),
        (np.round, "round"),
        (math.floor, "floor"),
        (int, "int"),
        (lambda v: v % 1, "v - m"),
    ],
)
def test_rounding_says_what_to_write(use, advice):
    with pytest.raises(TypeError, match=rf"{advice}.*v\.data"):
        use(Value(2.5))
