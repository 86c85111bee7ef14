"""Graphs with no pattern run from a table of instructions, and give the eager engine's numbers."""

import copy
import random

import numpy as np
import pytest

from chalkgrad.engine import (
    DomainError,
    Value,
    grad,
    jit,
    log,
    logsumexp,
    maximum,
    relu,
    sigmoid,
    tanh,
)
from chalkgrad.engine.native.emit import interpreter, machine
from chalkgrad.nn import SGD, Layer, Module, fit

STEPS = [
    lambda a, b: tanh(a + b),
    lambda a, b: sigmoid(a * a) - b / 2,
    lambda a, b: relu(a - b) / (2 + b**2),
    lambda a, b: maximum(a, b, 0.1) * 0.9,
    lambda a, b: logsumexp([a, b]).sin(),
]


def tangle(size, reach, seed):
    rng = random.Random(seed)
    lines = [(rng.choice(STEPS), rng.randrange(reach), rng.randrange(reach)) for _ in range(size)]

    def f(*point):
        v = list(point)
        for step, a, b in lines:
            v.append(step(v[-1 - a % len(v)], v[-1 - b % len(v)]))
        return sum(v[::3])

    return f


@pytest.fixture
def interpreted(monkeypatch):
    """The opcodes that were written."""
    written, opcode = [], interpreter._write_opcode
    monkeypatch.setattr(interpreter, "_write_opcode", lambda *a: written.append(a) or opcode(*a))
    return written


@pytest.mark.parametrize(("size", "reach"), [(150, 5), (2000, 10**6)])
def test_value_and_gradient(size, reach, interpreted):
    f = tangle(size, reach, seed=size)
    compiled = jit(f)
    for point in np.random.default_rng(0).normal(size=(3, 4)):
        inputs = [Value(x) for x in point]
        y = f(*inputs)
        found = compiled.value_and_grad(*point)
        assert [found[0], *found[1]] == pytest.approx([y.data, *grad(y, inputs)], rel=1e-10)
    assert interpreted


def test_the_code_does_not_grow_with_the_graph(monkeypatch):
    lengths = []
    monkeypatch.setattr(
        machine, "compiled", lambda *a: lengths.append(len(a[0])) or machine.Code(*a)
    )
    for size in (300, 3000):
        jit(tangle(size, 5, seed=1))(0.1, 0.2)
    assert lengths[1] < 1.5 * lengths[0]


def test_an_error_is_the_eager_engines(interpreted):
    f = tangle(150, 5, seed=2)
    compiled = jit(lambda a, b: f(a, 1 / (1 + log(b) ** 2)))
    compiled(0.5, 1.0)
    with pytest.raises(DomainError, match="log"):
        compiled(0.5, 0.0)
    assert interpreted


TANGLES = tangle(120, 6, seed=3), tangle(120, 6, seed=4)


class Tangled(Module):
    """One tangle is of weights alone, and so is shared by a batch. The other is between layers."""

    def __init__(self):
        self.weights, self.layer = [Value(0.3), Value(-0.2)], Layer(4, 5, activation="tanh", seed=0)

    def __call__(self, x):
        return TANGLES[0](*self.layer(x), TANGLES[1](*self.weights) / 40, *self.weights) / 40


@pytest.mark.filterwarnings("ignore::chalkgrad.nn.TrainingWarning")
@pytest.mark.parametrize("batch_size", [1, 11])
def test_training(batch_size, interpreted):
    X, model = np.random.default_rng(1).normal(size=(11, 4)), Tangled()
    models = {False: model, True: copy.deepcopy(model)}
    for native, model in models.items():
        choices = {"steps": 3, "batch_size": batch_size, "seed": 0, "native": native}
        fit(model, X, X[:, 0], optimizer=SGD(model.parameters(), 0.1), **choices)
    eager, native = ([p.data for p in model.parameters()] for model in models.values())
    assert native == pytest.approx(eager, rel=1e-10) and interpreted
    np.testing.assert_allclose(model.predict(X, native=True), model.predict(X, native=False), 1e-10)
