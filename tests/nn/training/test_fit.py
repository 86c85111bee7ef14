"""What `fit` and `predict` promise, on both paths."""

import _thread
import math
import pickle
import random
import subprocess
import sys
import threading
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from chalkgrad.engine import DomainError, Value, exp
from chalkgrad.engine.graph.view import has_gradient
from chalkgrad.engine.plumbing import progress
from chalkgrad.nn import (
    MLP,
    SGD,
    Adam,
    DivergenceError,
    Module,
    binary_cross_entropy,
    cross_entropy,
    fit,
    hinge,
)
from chalkgrad.nn.training import engine_choice as paths

pytestmark = pytest.mark.filterwarnings("ignore::chalkgrad.nn.TrainingWarning")
both_paths = pytest.mark.parametrize("native", [False, True], ids=["eager", "native"])
X = np.random.default_rng(0).normal(size=(10, 2))
Y = np.sign(X[:, 0] * X[:, 1])


def small_net(outputs=1):
    return MLP(2, [3, outputs], activation="tanh", seed=0)


def weights(model):
    return [p.data for p in model.parameters()]


class Level(Module):
    """Predicts one number, whatever the input."""

    def __init__(self, start=0.0):
        self.level = Value(start, label="level")

    def __call__(self, x):
        return self.level


def rows_seen(examples, native=False, **choices):
    """With this loss and a rate of 0, a step's loss spells out its rows in base 16."""
    model, digits = Level(), 16.0 ** np.arange(examples)
    choices |= {"loss": lambda out, y: out + y, "reduction": "sum", "native": native}
    return fit(model, digits, digits, optimizer=SGD([model.level], 0), **choices).loss


@both_paths
def test_mazurs_step_with_frozen_biases(native):
    net = MLP(2, [2, 2], activation="sigmoid", output="sigmoid")
    start = [0.15, 0.2, 0.35, 0.25, 0.3, 0.35, 0.4, 0.45, 0.6, 0.5, 0.55, 0.6]
    for p, number in zip(net.parameters(), start, strict=True):
        p.data = number
    links = [w for layer in net.layers for neuron in layer.neurons for w in neuron.w]
    history = fit(
        net, [[0.05, 0.1]], [[0.01, 0.99]], optimizer=SGD(links, 0.5), steps=2, native=native
    )
    assert history.loss == pytest.approx([0.2983711087600027, 0.29102777369359933], rel=1e-14)
    assert weights(net)[2::3] == [0.35, 0.35, 0.6, 0.6]
    assert history.path == ("native" if native else "eager")
    assert not any(map(has_gradient, net.parameters()))


@both_paths
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_a_short_last_batch_by_hand(native, reduction):
    model = Level()
    choices = {"batch_size": 2, "shuffle": False, "reduction": reduction, "native": native}
    history = fit(model, [0] * 3, [1, 3, 7], optimizer=SGD([model.level], 0.5), epochs=1, **choices)
    # The first step moves the level to 1 (mean) or 2 (sum), and the second halves its gap to 7.
    after_one = {"mean": 1, "sum": 2}[reduction]
    summed = 0.5 + 4.5 + (7 - after_one) ** 2 / 2
    assert model.level.data == (after_one + 7) / 2
    assert history.loss == [summed / 3 if reduction == "mean" else summed]


def test_an_epoch_sees_each_row_once():
    assert rows_seen(7, epochs=5, batch_size=3, seed=1) == [0x1111111] * 5


def test_each_epoch_has_its_own_order():
    seen = []
    model = Level()
    fit(
        model,
        range(6),
        range(6),
        loss=lambda out, y: seen.append(y) or out,
        epochs=2,
        batch_size=1,
        seed=0,
    )
    assert sorted(seen[:6]) == sorted(seen[6:]) == list(range(6))
    assert seen[:6] != seen[6:]


def test_steps_draw_uniformly_and_alike_on_both_paths():
    drawn = rows_seen(5, True, steps=20_000, batch_size=1, seed=3)
    assert drawn[:200] == rows_seen(5, steps=200, batch_size=1, seed=3)
    assert drawn[:200] != rows_seen(5, steps=200, batch_size=1, seed=4)
    assert np.unique(drawn, return_counts=True)[1] == pytest.approx([4000] * 5, abs=250)


def test_unshuffled_steps_go_round():
    assert rows_seen(3, steps=3, batch_size=2, shuffle=False) == [0x011, 0x101, 0x110]


def test_without_a_seed_batches_follow_the_global_generator():
    runs = []
    for seed in (5, 5, 6):
        random.seed(seed)
        runs.append(rows_seen(5, steps=20, batch_size=2))
    assert runs[0] == runs[1] != runs[2]


@both_paths
@pytest.mark.parametrize("unit", ["epochs", "steps"])
def test_a_second_fit_carries_on_to_the_bit(native, unit):
    results = []
    for lengths in ([9], [4, 5]):
        net = small_net()
        choices = {"optimizer": Adam(net.parameters(), 0.05), "batch_size": 4, "native": native}
        runs = [fit(net, X, Y, seed=2, **choices, **{unit: length}) for length in lengths]
        results.append((weights(net), [loss for run in runs for loss in run.loss]))
    assert results[0] == results[1]


@both_paths
@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.tolist(),
        lambda a: a.astype(np.float32),
        lambda a: a.astype(np.uint8),
        lambda a: a.astype(bool),
        lambda a: a.astype(np.longdouble),
        lambda a: a.astype(">f8"),
        np.asfortranarray,
        pd.DataFrame,
        lambda a: pd.DataFrame(a, index=range(9, 5, -1)).convert_dtypes(),
        lambda a: ([Fraction(int(x)) for x in row] for row in a),
    ],
)
def test_any_form_of_data(native, form):
    bits, targets = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0.0], [1], [1], [0]])
    expected = fit(small_net(), bits, targets, epochs=3, native=native)
    assert fit(small_net(), form(bits), form(targets), epochs=3, native=native) == expected


def with_row_7(data, entry):
    return [*data.tolist()[:7], entry, *data.tolist()[8:]]


@both_paths
@pytest.mark.parametrize(
    "x, y, loss, outputs, message",
    [
        (with_row_7(X, [1, math.nan]), Y, hinge, 1, "row 7 of X holds nan, in column 1"),
        (X, with_row_7(Y, math.inf), hinge, 1, "row 7 of Y holds inf"),
        (with_row_7(X, [1]), Y, hinge, 1, r"row 7 of X has shape \(1,\)"),
        (with_row_7(X, [1, "2"]), Y, hinge, 1, "row 7 of X must be a real number, not str"),
        (X, with_row_7(Y, None), hinge, 1, "row 7 of Y must be a real number, not None"),
        (X, with_row_7(Y, 0), hinge, 1, "row 7: hinge's targets"),
        (X, with_row_7(Y > 0, 2), binary_cross_entropy, 1, "row 7: binary_cross_entropy's"),
        (X, with_row_7(Y > 0, 3), cross_entropy, 3, "row 7: a class index .* 0 to 2, not 3"),
        (X, with_row_7(Y > 0, 0.5), cross_entropy, 3, "row 7: a class index"),
        (X, with_row_7(X * 0 + 0.5, [2, -1]), cross_entropy, 2, "row 7: cross_entropy's targets"),
        (X[:, :1], Y, hinge, 1, "row 0: this neuron takes 2"),
        (X, Y[:9], hinge, 1, "X has 10 and Y has 9"),
    ],
)
def test_bad_data_names_its_row_and_spoils_nothing(native, x, y, loss, outputs, message):
    net = small_net(outputs)
    with pytest.raises((ValueError, TypeError), match=message):
        fit(net, x, y, loss=loss, epochs=2, native=native)
    assert weights(net) == weights(small_net(outputs))


@pytest.mark.parametrize(
    "choices, message",
    [
        ({}, "exactly one"),
        ({"epochs": 1, "steps": 1}, "exactly one"),
        ({"epochs": 1.5}, "whole number"),
        ({"steps": -1}, "at least 0"),
        ({"steps": 1, "batch_size": 0}, "at least 1"),
        ({"steps": 1, "reduction": "max"}, "mean"),
        ({"steps": 1, "loss": "mse"}, "loss is a function"),
        ({"steps": 1, "loss": lambda out, y: [out]}, "one Value"),
        ({"steps": 1, "optimizer": SGD}, "optimizer is like"),
        ({"steps": 1, "optimizer": SGD([Value(1)], 0.1)}, "none of this model's"),
        ({"steps": 1, "native": "yes"}, "True, False or None"),
    ],
)
def test_mistakes_in_the_call(choices, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(small_net(), X, Y, **choices)


@both_paths
def test_a_huge_memory_map_is_not_scanned(native, tmp_path):
    data = np.memmap(tmp_path / "rows", np.float32, "w+", shape=(10**8, 3))  # a sparse file
    data[12345] = math.nan  # which a scan would find
    choices = {"steps": 30, "batch_size": 4, "seed": 0, "native": native}
    history = fit(small_net(), data[:, :2], data[:, 2], **choices)
    assert history.loss == [0.0] * 30
    with pytest.raises(ValueError, match="row 5 of X holds nan"):
        fit(small_net(), data[12340:, :2], data[12340:, 2], shuffle=False, **choices)


def test_a_bad_row_in_large_data_stops_both_paths_at_the_same_step():
    targets = np.ones(300_000)
    targets[::500] = math.nan  # row 0 among them
    outcomes = []
    for native in (False, True):
        with pytest.raises(ValueError, match="holds nan") as caught:
            fit(Level(), range(300_000), targets, steps=9999, batch_size=2, seed=0, native=native)
        outcomes.append((str(caught.value), caught.value.history.steps))
    assert outcomes[0] == outcomes[1] and outcomes[0][1] > 3


def test_divergence_is_the_same_on_both_paths():
    outcomes = []
    for native in (False, True):
        model = Level(1.0)
        optimizer = SGD([model.level], lr=1025)  # each step multiplies the level by -2**10
        with pytest.raises(DivergenceError) as caught:
            fit(model, [0], [0], optimizer=optimizer, steps=100, native=native)
        outcomes.append(str(caught.value))
        assert (model.level.data, optimizer.step_count) == (2.0**520, 52)
        assert len(caught.value.history.loss) == 52
    assert outcomes[0] == outcomes[1]
    assert all(part in outcomes[0] for part in ("step 53", "half_squared_error(", "smaller rate"))


@both_paths
def test_an_overflow_that_a_later_op_hides_still_raises(native):
    class Squash(Level):
        def __call__(self, x):
            return 1 / (1 + exp(self.level * x))

    inputs = [1, 1000, 1, 1]
    with pytest.raises(DivergenceError, match=r"row 1: exp\(1000.0\) is too large"):
        fit(Squash(1.0), inputs, [0] * 4, steps=1, native=native)
    with pytest.raises(DomainError, match=r"row 1: exp\(1000.0\) is too large"):
        Squash(1.0).predict(inputs, native=native)


@both_paths
def test_ctrl_c_leaves_a_completed_step(native):
    net, again = small_net(), small_net()
    optimizer = SGD(net.parameters(), 0.01, 0.9)
    choices = {"batch_size": 3, "seed": 0, "native": native, "progress": False}

    def interrupt_once_under_way():
        while not optimizer.step_count:
            threading.Event().wait(0.01)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_under_way, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        fit(net, X, Y, optimizer=optimizer, steps=10**12, **choices)
    twin = SGD(again.parameters(), 0.01, 0.9)
    fit(again, X, Y, optimizer=twin, steps=optimizer.step_count, **choices)
    assert (weights(net), optimizer.memory) == (weights(again), twin.memory)


@both_paths
def test_a_callback_watches_steers_and_stops(native):
    class Scaled(Level):
        scale = 1.0

        def __call__(self, x):
            return self.level * self.scale

    model, seen = Scaled(8.0), []
    optimizer = SGD([model.level], 0.5)

    def steer(history):
        seen.append(model.level.data)
        if history.steps == 2:
            optimizer.lr, model.level.data = 0.25, 16.0
        if history.steps == 4:
            model.scale = 3.0
        return history.steps == 6

    choices = {"callback": steer, "callback_every": 2, "native": native}
    history = fit(model, [0], [0], optimizer=optimizer, epochs=100, **choices)
    assert seen == [2.0, 9.0, 9.0 * (1 - 9 / 4) ** 2]
    assert history.stopped and len(history.loss) == 6


def test_the_size_of_the_work_chooses_the_path(capsys):
    short, long = (fit(small_net(), X, Y, epochs=n, progress=False) for n in (5, 5000))
    assert (short.path, long.path) == ("eager", "native")
    assert "too short" in short.reason
    assert capsys.readouterr() == ("", "")


def test_the_history_is_a_summary_and_pickles():
    model = Level(2.0)
    history = fit(model, [0, 0], [0, 0], optimizer=SGD([model.level], 0.1), epochs=2, batch_size=1)
    assert repr(history) == "History(2 epochs, 4 steps, loss 1.81 → 1.188, eager)"
    assert pickle.loads(pickle.dumps(history)) == history


def test_a_long_run_without_the_extra_shows_a_bar_and_how_to_get_speed(monkeypatch, capsys):
    monkeypatch.setattr(paths, "is_installed", lambda: False)
    assert fit(small_net(), X, Y, epochs=3).path == "eager"
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(progress, "_LONG", 0)
    fit(small_net(), X, Y, epochs=3)
    shown = capsys.readouterr().err
    assert shown.count("pip install llvmlite") == 1 and "3/3" in shown and "loss=" in shown
    with pytest.raises(ImportError, match="fast"):
        fit(small_net(), X, Y, epochs=3, native=True)


@both_paths
@pytest.mark.parametrize("sizes", [[1], [20, 9]])
def test_predict_is_the_matrix_formula(native, sizes):
    net = MLP(9, sizes, activation="tanh", output="tanh", seed=0)
    expected = inputs = np.random.default_rng(1).normal(size=(131, 9))
    for layer in net.layers:
        matrix = np.reshape(weights(layer), (len(layer.neurons), -1))
        expected = np.tanh(expected @ matrix[:, :-1].T + matrix[:, -1])
    found = net.predict(inputs, native=native)
    assert found.shape == (131, sizes[-1])
    np.testing.assert_allclose(found, expected, atol=1e-14)


def test_importing_loads_neither_numpy_nor_llvm():
    program = "import sys, chalkgrad.nn; print({'numpy', 'llvmlite'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
