"""A program that one graph cannot stand for is caught, and never differs silently."""

import inspect
import math
import random
import threading

import numpy as np
import pandas as pd
import pytest

from chalkgrad.engine import Op, Value, derivative, jit, lookup, maximum, relu
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.datum import Notes
from chalkgrad.engine.recording.watching import Watch
from chalkgrad.nn import SGD, Module, fit
from chalkgrad.nn.optimizers import Optimizer
from chalkgrad.nn.training import engine_choice as paths
from chalkgrad.nn.training.prediction import predict

X, Y = [0.5, 1.0, 1.5, 2.0] * 10, [1.0, 0.0, 2.0, 1.0] * 10


class Model(Module):
    def __init__(self, body):
        self.w, self.body, self.calls = Value(0.5), body, 0
        self.rng, self.own = np.random.default_rng(0), random.Random(0)

    def __call__(self, x):
        return self.body(self, self.w * x)


def by_closure(model, z):
    out = Value(1.0, (z,), "same")
    out._backward = lambda: None
    return out + z


def swallowing(model, z):
    try:
        return z * z.data
    except TypeError:
        return z


def counting(model, z):
    model.calls += 1
    return z / model.calls


BRANCHING = Op("hard", lambda x: x if x > 0 else 0.0, lambda y, x: 1.0)
FLOATS_ONLY = Op("cosh", lambda x: math.cosh(x), lambda y, x: math.sinh(x))
UNFIT = {  # each with the cause, and the function that should be pointed to if not itself
    "if": (lambda m, z: z if z > -100 else -z, "branches", None),
    "max": (lambda m, z: max(z, -100), "branches", None),
    "bool": (lambda m, z: z or 1, "branches", None),
    "data": (lambda m, z: z * m.w.data, r"reads \.data", None),
    "swallowed": (swallowing, "catch an exception", None),
    "derivative": (lambda m, z: z * derivative(relu)(z), "derivative", None),
    "random": (lambda m, z: z * (random.random() > 1e-9), "random", None),
    "numpy": (lambda m, z: z * (np.random.rand() > 1e-9), "random", None),
    "own": (lambda m, z: z * (m.own.random() > 1e-9), "random", None),
    "generator": (lambda m, z: z * (m.rng.random() > 1e-9), "random", None),
    "new numpy": (lambda m, z: z * (np.random.default_rng().random() > 1e-9), "random", None),
    "new": (lambda m, z: z * (random.Random().random() > 1e-9), "random", None),
    "slopes": (
        lambda m, z: Value(1.0, (z,), (0.0,)) + z,
        "slopes given as numbers",
        Model.__call__,
    ),
    "closure": (by_closure, "_backward closure", None),
    "op with an if": (lambda m, z: BRANCHING(z), "an `if`", BRANCHING.forward),
    "op with math": (lambda m, z: FLOATS_ONLY(z), "plain float", FLOATS_ONLY.forward),
    "counter": (counting, "changes `calls`", None),
}


@pytest.fixture
def always_worth_compiling(monkeypatch):
    monkeypatch.setattr(paths, "_ALWAYS_ENOUGH_EXAMPLES", 0)


@pytest.mark.parametrize("name", UNFIT)
def test_native_true_names_the_cause_and_the_line(name):
    body, cause, culprit = UNFIT[name]
    with pytest.raises(RecordingError, match=cause) as caught:
        fit(Model(body), X, Y, epochs=1, native=True)
    lines, first = inspect.getsourcelines(culprit or body)
    assert any(f"{__file__}, line {first + i})" in str(caught.value) for i in range(len(lines)))
    assert "data" not in vars(Value)  # the traps are gone


@pytest.mark.parametrize("name", UNFIT)
def test_native_none_says_why_and_runs_eagerly(name, always_worth_compiling, capsys):
    history = fit(Model(UNFIT[name][0]), X, Y, epochs=2)
    [line] = capsys.readouterr().err.splitlines()
    assert history.path == "eager" and history.reason in line
    assert history.loss == fit(Model(UNFIT[name][0]), X, Y, epochs=2, native=False).loss


@pytest.mark.parametrize(
    "weight",
    [
        lambda y: {7: 9}.get(y, 1),
        lambda y: 9 if y + 1 in {7} else 1,
        lambda y: 9 if y == 7 - y else 1,
        lambda y: 9 if y != y * 1 + 0 * y else 1,
        lambda y: 9 if isinstance(y, float) and y > 7 else 1,
    ],
)
def test_an_input_used_as_a_number_on_rows_that_were_not_sampled(weight):
    with pytest.raises(RecordingError, match=r"a key|branches"):
        fit(Model(lambda m, z: z), X, Y, loss=lambda z, y: z * weight(y), epochs=1, native=True)


def test_a_cause_inside_a_package_is_laid_at_the_line_that_called_it():
    scales = pd.Series({"a": 2.0})
    model = Model(lambda m, z: z * scales["a"])
    with pytest.raises(RecordingError, match=r"test_recording.py, line \d+, inside pandas\)"):
        fit(model, X, Y, epochs=1, native=True)


def test_a_model_may_give_a_dict():
    model = Model(lambda m, z: {"mean": z, "twice": 2 * z})
    assert model.predict(X, native=True).tolist() == [[x / 2, x] for x in X]


def test_whole_numbers_and_floats_get_their_own_answers():
    def model(x):
        return Value(1) * (x if isinstance(x, int) else -x)

    assert predict(model, [1, 2], native=True).tolist() == [[1], [2]]
    assert predict(model, [1.0, 2.0], native=True).tolist() == [[-1], [-2]]
    assert "isinstance" not in globals()


def test_an_answer_that_depends_on_the_row_is_not_recorded(always_worth_compiling):
    table = [Value(2), 3.0]

    def model(x):
        entry = lookup(table, x)
        return entry if isinstance(entry, Value) else -entry

    assert predict(model, [0, 1] * 50).ravel().tolist() == [2, -3] * 50


def test_parameters_may_be_hashed():
    model = Model(lambda m, z: z * {m.w: 2, z: 3}[m.w])
    assert fit(model, X, Y, epochs=1, native=True).path == "native"


def test_trial_runs_use_up_no_random_numbers(always_worth_compiling):
    def noisy(model, z):
        return z * random.random() * np.random.rand() * model.rng.random()

    losses = []
    for native in (None, False):
        random.seed(1)
        np.random.seed(1)
        losses.append(fit(Model(noisy), X, Y, epochs=2, native=native).loss)
    assert losses[0] == losses[1]


def test_a_stale_result_of_the_parameters():
    model = Model(lambda m, z: relu(z - 0.4) * m.twice)  # with no gradient on the compared row
    model.twice = model.w * 2
    with pytest.raises(RecordingError, match="before this call"):
        fit(model, X, Y, epochs=1, native=True)


def test_ops_too_wide_to_compile_are_refused():
    with pytest.raises(RecordingError, match="4,096"):
        jit(lambda z: maximum([z] * 5000))(1)


def test_a_state_carried_from_call_to_call():
    def remembering(model, z):
        model.state = z + getattr(model, "state", 0) / 2
        return model.state

    with pytest.raises(RecordingError, match="changes `state`"):
        fit(Model(remembering), X, Y, epochs=1, native=True)


@pytest.mark.parametrize(
    "index", [lambda t, x: t[x], lambda t, x: t[int(x)], lambda t, x: np.array(t)[x]]
)
def test_a_whole_number_can_index_a_table(index, always_worth_compiling):
    class Lookup(Module):
        def __init__(self):
            self.table = [Value(0), Value(0)]

        def __call__(self, x):
            return index(self.table, x)

    model = Lookup()
    history = fit(model, [0, 1] * 20, [4, 8] * 20, optimizer=SGD(model.table, 1), epochs=1)
    assert "lookup(table, x)" in history.reason
    assert history.path == "eager" and [v.data for v in model.table] == pytest.approx([2, 4])


def test_rows_of_different_lengths_train_eagerly(always_worth_compiling, capsys):
    w, rows = Value(0), [[1], [1, 2], [1, 2, 3]] * 10
    fit(lambda x: w * len(x), rows, [2, 4, 6] * 10, optimizer=SGD([w], 0.2), epochs=20)
    [line] = capsys.readouterr().err.splitlines()
    assert w.data == pytest.approx(2) and "pad and sequence_cross_entropy" in line


def test_an_optimiser_with_its_own_step_is_not_bypassed(always_worth_compiling):
    class Clipped(SGD):
        def step(self):
            for p in self.params:
                p.grad = max(-0.01, min(0.01, p.grad))
            super().step()

    model = Model(lambda m, z: z)
    history = fit(model, X, Y, optimizer=Clipped([model.w], 1), epochs=3)
    assert "step()" in history.reason and model.w.data == pytest.approx(0.53)


def test_an_optimiser_with_its_own_formula_and_schedule_runs_natively():
    class Slowing(Optimizer):
        def settings(self):
            return (self.lr / 2**self.step_count,)

        @staticmethod
        def update(w, gradient, memory, coefficients):
            return (w - coefficients[0] * gradient / abs(gradient),)

    model = Model(lambda m, z: z)
    fit(model, [1], [100], optimizer=Slowing([model.w], 4), epochs=3, native=True)
    assert model.w.data == 0.5 + 4 + 2 + 1


def test_other_threads_may_read_values_meanwhile():
    read = []

    def meanwhile():
        other = threading.Thread(target=lambda: read.append(Value(2) > 1))
        other.start()
        other.join()

    Watch([]).dry_run(meanwhile, Notes())
    assert read == [True]
