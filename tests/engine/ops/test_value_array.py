"""`Value.array` is a NumPy array like any other, but that its gates make nodes."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from chalkgrad.engine import Value, fuse, grad, jit, relu, softmax
from chalkgrad.engine.check import gradcheck
from chalkgrad.nn import Module, fit

NUMBERS = np.array([[-2.0, 0.5], [0.0, 3.0]])
numbers_in = np.vectorize(lambda value: value.data)


@pytest.mark.parametrize(
    ("gate", "slopes"),
    [
        (lambda Z: np.maximum(0, Z), [[0, 1], [0.5, 1]]),  # a tie splits, as in PyTorch and JAX
        (lambda Z: np.minimum(Z, [1, 2]), [[1, 1], [1, 0]]),
        (lambda Z: np.clip(Z, -1, 1), [[0, 1], [1, 0]]),
        (lambda Z: Z.clip(min=0.25), [[0, 1], [0, 1]]),
    ],
)
def test_a_gate_makes_a_node_for_every_entry(gate, slopes):
    Z = Value.array(NUMBERS)
    assert numbers_in(gate(Z)).tolist() == gate(NUMBERS).tolist()
    assert grad(gate(Z).sum(), Z).tolist() == slopes
    assert numbers_in(np.exp(gate(Z))) == pytest.approx(np.exp(gate(NUMBERS)))


@pytest.mark.parametrize(
    "compute",
    [
        lambda W: NUMBERS @ W + 1,
        lambda W: np.dot(NUMBERS, W),
        lambda W: NUMBERS.dot(W),
        lambda W: np.einsum("ij,jk", NUMBERS, W),
        lambda W: np.outer(W[0], [1, -1]),
        lambda W: np.concatenate([NUMBERS, W.T])[2:],
        lambda W: Value(2) * W - W.mean(axis=0),
        lambda W: relu(W) - 1,
        lambda W: softmax(W) - 0.5,
        copy.deepcopy,
        lambda W: pickle.loads(pickle.dumps(W)),
    ],
)
def test_so_does_a_gate_on_what_is_computed_from_it(compute):
    gated = np.maximum(0, compute(Value.array(NUMBERS)))
    assert {entry.op.name for entry in gated.flat} == {"maximum"}


def test_a_maximum_along_an_axis_is_one_node():
    Z = Value.array([[1, 4, 4], [3, 2, 0]])
    assert Z.max() is Z[0, 1] and Z.min(initial=-1) == -1
    assert numbers_in(np.min(Z, axis=0, keepdims=True)).tolist() == [[1, 2, 0]]
    assert grad(Z.max(axis=-1).sum(), Z).tolist() == [[0, 0.5, 0.5], [1, 0, 0]]


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_masks_go_by_the_numbers(axis):
    numbers = np.array([[1, 4, 4], [3, 2, 0]])
    for mask in (lambda Z: Z.max(axis, keepdims=True) == Z, lambda Z: np.maximum(Z, 2) != Z):
        assert mask(Value.array(numbers)).tolist() == mask(numbers).tolist()


def test_jit_and_gradcheck_take_a_matrix():
    value, slopes = jit(lambda W: np.exp(np.maximum(1, W)).sum()).value_and_grad(NUMBERS)
    assert value == pytest.approx(3 * np.e + np.e**3)
    assert slopes == pytest.approx(np.diag([0, np.e**3]))
    W, b = Value.array(NUMBERS), Value.array([1, 2])
    assert len(gradcheck(lambda: np.tanh(W + b).sum(), wrt=[W, b]).rows) == 6


def test_results_are_what_an_object_array_gives():
    W = Value.array(NUMBERS)
    assert {type(x) for x in (W.sum(), W.mean(), W[0] @ W[1], np.dot(W[0], W[1]))} == {Value}
    assert type(W > 0) is type(numbers_in(W)) is type(grad(W.sum(), W)) is np.ndarray
    assert type(W[0] + pd.Series([1, 2])) is pd.Series
    same = W
    W -= 1
    assert W is same and numbers_in(W).tolist() == (NUMBERS - 1).tolist()


def test_a_gate_compiles():
    class Net(Module):
        def __init__(self):
            self.W, self.v = Value.array(NUMBERS), Value.array([1, -1])

        def __call__(self, x):
            h = np.maximum(0, self.W @ x + 0.1)
            return (h - h.max(keepdims=True)) @ self.v

    X, Y = [[1, 2], [-1, 0.5], [2, -3]], [1, 0, 2]
    eager, native = (fit(Net(), X, Y, epochs=5, native=x).loss for x in (False, True))
    assert native == pytest.approx(eager, rel=1e-12)


def test_a_gate_on_an_argument_fuses():
    loss = fuse(lambda W, x: np.maximum(0, W @ x).sum())
    for x, slopes in [([1.0, 1.0], [[0, 0], [1, 1]]), ([-1.0, 2.0], [[-1, 2], [-1, 2]])] * 3:
        W = Value.array(NUMBERS)
        result = loss(W, np.array(x))
        assert grad(result, W).tolist() == slopes
    assert set(result.inputs) == set(W.flat)
