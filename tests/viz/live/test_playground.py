"""What `playground` does before there is a page: what it refuses, and what it leaves alone."""

import math
import random

import numpy as np
import pytest

from chalkgrad.engine import Op, Value
from chalkgrad.engine.native import RecordingError
from chalkgrad.nn import (
    MLP,
    SGD,
    Adam,
    Module,
    binary_cross_entropy,
    cross_entropy,
    datasets,
    fit,
    hinge,
    xavier,
)
from chalkgrad.viz import playground

X, Y = datasets.xor()


def small():
    return MLP(2, [3, 1], activation="tanh", seed=0)


def test_the_model_and_the_optimiser_are_left_alone():
    net = small()
    optimizer = Adam(net.parameters(), lr=lambda step: 0.1 * math.exp(-step))
    net([1, 2]).backward()

    def state():
        numbers = [(p.data, p.grad) for p in net.parameters()]
        return numbers, optimizer.step_count, list(optimizer.memory)

    before = state()
    playground(net, X, Y, optimizer=optimizer, batch_size=2, seed=0)
    assert state() == before


def test_the_output_is_small_and_has_a_picture_for_an_untrusted_notebook():
    made = playground(MLP(2, [8, 8, 1], seed=0), *datasets.spirals(500), batch_size=10)
    output = made._repr_html_()
    assert len(output.encode()) < 150_000
    assert len(made.document.encode()) < 150_000
    assert '<img src="data:image/svg+xml' in output.partition("<script>")[0]


class Counting(Module):
    def __init__(self):
        self.w, self.calls = Value(1), 0

    def __call__(self, x):
        self.calls += 1
        return self.w * x[0] * self.calls


class Branching(Module):
    def __init__(self):
        self.w = Value(1)

    def __call__(self, x):
        return self.w * x[0] if x[0] > 0 else self.w


class Noisy(Branching):
    def __call__(self, x):
        return self.w * x[0] + random.random()


@pytest.mark.parametrize("model", [Counting, Branching, Noisy])
def test_a_model_that_cannot_be_recorded_is_refused_with_its_line_and_a_way_out(model):
    model = model()
    with pytest.raises(RecordingError, match=r"test_playground\.py, line \d+.*train with fit"):
        playground(model, X, Y)
    assert getattr(model, "calls", 0) == 0


def test_an_op_or_an_optimiser_that_needs_python_is_refused_by_name():
    soft = Op("soft", lambda x: math.atan(x) / 2, lambda y, x: 0.5 / (1 + x * x))
    with pytest.raises(RecordingError, match=r"soft.*chalkgrad's functions"):
        playground(MLP(2, [2, 1], activation=soft), X, Y)

    class Clipped(SGD):
        def step(self):
            super().step()

    net = small()
    with pytest.raises(RecordingError, match=r"step\(\)"):
        playground(net, X, Y, optimizer=Clipped(net.parameters(), 0.1))


@pytest.mark.parametrize(
    ("sizes", "rows", "message"),
    [
        ([2, 100, 100, 1], 4, "10,000 parameters, but this has 10,501"),
        ([2, 1], 100_000, "250,000 numbers of data, but this has 300,000"),
        ([2, 64, 64, 1], 20_000, "edges over all the examples"),
    ],
)
def test_what_is_too_large_is_refused(sizes, rows, message):
    with pytest.raises(ValueError, match=f"{message}.*fit"):
        playground(MLP(2, sizes[1:], seed=0), np.ones((rows, 2)), np.zeros(rows))


@pytest.mark.parametrize(
    ("outputs", "options", "error", "message"),
    [
        (1, {"loss": hinge}, ValueError, "hinge's targets are -1 and 1"),
        (2, {"loss": cross_entropy, "test": ([[0, 0]], [[7]])}, ValueError, "class index"),
        (1, {"loss": binary_cross_entropy, "test": X}, TypeError, "test is a pair"),
        (1, {"test": ([[1, 2, 3]], [[0]])}, ValueError, r"shape \(3,\)"),
        (1, {"test": ([[1, math.nan]], [[0]])}, ValueError, "row 0 of test's X holds nan"),
        (1, {"loss": lambda output, target: target[0] * 2}, ValueError, "weight"),
        (3, {}, ValueError, "loss=cross_entropy"),
        (1, {"threshold": math.nan}, ValueError, "threshold"),
        (1, {"batch_size": 0}, ValueError, "batch_size"),
    ],
)
def test_bad_arguments_are_named(outputs, options, error, message):
    with pytest.raises(error, match=message):
        playground(MLP(2, [2, outputs], seed=0), X, Y, **options)


@pytest.mark.parametrize("seed", range(10))
def test_the_cure_that_the_page_names_works_on_the_deep_net(seed):
    net = MLP(2, [4] * 8 + [1], activation="tanh", init=xavier(), seed=seed)
    options = {"loss": binary_cross_entropy, "optimizer": SGD(net.parameters(), 0.1)}
    assert fit(net, X, Y, epochs=2000, **options).loss[-1] < 0.05


def test_only_a_page_can_be_saved(tmp_path):
    with pytest.raises(ValueError, match=r"\.html"):
        playground(small(), X, Y).save_as(tmp_path / "net.png")
