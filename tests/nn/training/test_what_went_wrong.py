"""Defaults that learn, runs that say why they did not, and mistakes that are refused."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import training_runs
from sklearn import datasets as toys

from chalkgrad import nn
from chalkgrad.engine import Value, log, sigmoid, softmax, sqrt, total
from chalkgrad.engine.graph.view import has_gradient
from chalkgrad.nn import MLP, SGD, Module, TrainingWarning, cross_entropy, fit
from chalkgrad.nn.training import loop

pytestmark = pytest.mark.filterwarnings("error::chalkgrad.nn.TrainingWarning")
both_paths = pytest.mark.parametrize("native", [False, True], ids=["eager", "native"])
X = np.random.default_rng(0).normal(size=(40, 2))
Y = X[:, 0] - X[:, 1]
WINE = toys.load_wine(return_X_y=True)


def small_net(**choices):
    return MLP(2, [3, 1], activation="tanh", seed=0, **choices)


def weights(model):
    return [p.data for p in model.parameters()]


def messages(history):
    return {finding.kind: finding.message for finding in history.findings}


# Defaults.


@pytest.mark.parametrize("batch_size, kind", [(None, nn.Rprop), (32, nn.Adam)])
@pytest.mark.parametrize("name", ["wine", "breast_cancer", "diabetes"])
def test_unscaled_data_is_learned(name, batch_size, kind):
    inputs, targets = getattr(toys, f"load_{name}")(return_X_y=True)
    outputs = 1 if name == "diabetes" else len(set(targets))
    net = MLP(inputs.shape[1], [16, outputs], seed=0)
    loss = nn.half_squared_error if outputs == 1 else cross_entropy
    history = fit(net, inputs, targets, loss=loss, epochs=500, batch_size=batch_size, seed=0)
    found = net.predict(inputs)
    if outputs == 1:
        assert np.mean((found[:, 0] - targets) ** 2) < 0.6 * targets.var()
    else:
        assert np.mean(found.argmax(axis=1) == targets) > 0.9
    assert isinstance(history.optimizer, kind) and kind.__name__ in repr(history)
    assert history.findings == []


@pytest.mark.parametrize("batch_size, within", [(None, 1e-6), (8, 1e-2)])
@pytest.mark.parametrize(
    "slope, intercept, reach", [(50, 100, 10), (5e6, -1e7, 1), (1e-3, 1, 1e3), (1e-4, 2e-4, 1)]
)
def test_a_line_is_found_at_any_scale(slope, intercept, reach, batch_size, within):
    line, x = MLP(1, [1], seed=0), np.linspace(0, reach, 40)
    epochs = 2000 if batch_size else 500
    fit(line, x, slope * x + intercept, epochs=epochs, batch_size=batch_size, seed=0, native=True)
    assert weights(line) == pytest.approx([slope, intercept], rel=within)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_intercept_is_found_beside_large_inputs(seed):
    line, x = MLP(1, [1], seed=seed), np.random.default_rng(seed).uniform(1e5, 1e6, 40)
    fit(line, x, 50 * x + 100, epochs=500, native=True)
    assert weights(line) == pytest.approx([50, 100], abs=5e-4)


@pytest.mark.parametrize("batch_size", [None, 5])
@pytest.mark.parametrize("sizes", [[1], [8, 1]])
def test_the_paths_agree_on_a_hinge_with_balanced_labels(sizes, batch_size):
    inputs, labels, found = X[:30] / 20, [1] * 15 + [-1] * 15, []
    for native in (False, True):
        net = MLP(2, sizes, seed=1)
        fit(
            net,
            inputs,
            labels,
            loss=nn.hinge,
            steps=9,
            batch_size=batch_size,
            seed=0,
            native=native,
        )
        found.append(weights(net))
    assert found[0] == pytest.approx(found[1], abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_solved_problem_stays_solved(seed):
    net = MLP(8, [3, 8], activation="sigmoid", output="sigmoid", seed=seed)
    losses = np.array(fit(net, *nn.datasets.encoder(), epochs=2000).loss)
    assert losses[-1] < losses.min() + 1e-6


def test_a_hand_written_log_loss_is_not_driven_into_log_0():
    def by_hand(p, t):
        return -(t * log(p) + (1 - t) * log(1 - p))

    history = fit(MLP(2, [8, 1], output="sigmoid", seed=0), X, Y > 0, loss=by_hand, epochs=1000)
    assert history.loss[-1] < 0.05 and type(history.optimizer) is SGD


# Findings.


@pytest.mark.parametrize("native, epochs", [(False, 20), (True, 500)])
def test_a_net_killed_by_unscaled_inputs_says_so(native, epochs):
    net = MLP(13, [16, 3], seed=0)
    choices = {"optimizer": SGD(net.parameters(), 0.1), "epochs": epochs, "native": native}
    with pytest.warns(TrainingWarning, match="did not learn") as caught:
        history = fit(net, *WINE, loss=cross_entropy, **choices)
    assert np.ptp(net.predict(WINE[0]), axis=0).max() == 0
    found = messages(history)
    assert {"constant", "dead"} <= set(found) and "reach 1,680" in found["scale"]
    assert "1,680" in str(caught[0].message) and "1,680" in repr(history)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("seed", range(12))
def test_xor_is_learned_or_explained(seed):
    inputs, targets = nn.datasets.xor()
    net = MLP(2, [4, 1], seed=seed)
    with warnings.catch_warnings(record=True, action="always") as caught:
        history = fit(net, inputs, targets, epochs=200)
    error = abs(net.predict(inputs) - targets)
    assert bool(caught) == bool(history.findings) == (error.max() > 0.1)
    if seed == 1:
        assert "dead" in str(caught[0].message)


@pytest.mark.parametrize("seed", range(25))
def test_healthy_runs_are_quiet_and_stuck_ones_are_not(seed):
    plain, sabotaged = (training_runs.run(seed, harm, 1500, False) for harm in (False, True))
    if plain.skill > 0.3:
        assert not plain.warned and not plain.findings, plain
    if sabotaged.is_stuck:
        assert sabotaged.warned, sabotaged


@pytest.mark.parametrize("rate, kind", [(1e-9, "stalled"), (2.5, "grown")])
def test_a_loss_that_does_not_fall(rate, kind):
    line = MLP(2, [1], seed=0)
    with pytest.warns(TrainingWarning):
        history = fit(line, X, Y + 5, optimizer=SGD(line.parameters(), rate), epochs=20)
    assert f"{history.loss[0]:.4g}" in messages(history)[kind]


def test_the_figures_are_the_historys_and_the_advice_cures():
    def train(**choices):
        net = MLP(2, [3, 1], seed=0)
        choices = {name: make(net.parameters(), 30) for name, make in choices.items()}
        return fit(net, X, Y, epochs=24, batch_size=8, seed=0, **choices)

    with pytest.warns(TrainingWarning, match="leave out"):
        history = train(optimizer=nn.Adam)
    said = " ".join(messages(history).values())
    assert f"{history.loss[0]:.4g} an example at first" in said
    assert f"averaged {np.mean(history.loss[-6:]):.4g} in the last quarter" in said
    assert train().loss[-1] < 0.1 * Y.var()


def test_outputs_that_are_only_nearly_alike_are_not_called_equal():
    line = MLP(1, [1])
    line.set_parameters([0.5, 5])
    with pytest.warns(TrainingWarning, match=r"give or take 0.5\)"):
        fit(line, [0, 1], [0, 1e4], optimizer=SGD(line.parameters(), 1e-12), epochs=20)


@pytest.mark.parametrize("sizes", [[1], [4, 1]])
def test_a_linear_model_is_told_that_it_is_one(sizes):
    with pytest.warns(TrainingWarning):
        history = fit(MLP(2, sizes, activation="linear", seed=0), *nn.datasets.xor(), epochs=100)
    assert "straight line" in messages(history)["stalled"] and "rate" not in repr(history)


@pytest.mark.parametrize("output, targets", [("sigmoid", np.sign(Y)), ("relu", Y - 3)])
def test_targets_that_the_last_activation_cannot_give(output, targets):
    with pytest.warns(TrainingWarning):
        history = fit(small_net(output=output), X, targets, epochs=60)
    assert f"{targets.min():.4g} to {targets.max():.4g}" in messages(history)["range"]
    assert not fit(small_net(), X, targets, epochs=60).findings


def test_years_as_inputs():
    years = np.arange(1990, 2025)
    with pytest.warns(TrainingWarning, match="Column 0 of X runs from 1990 to 2024"):
        fit(MLP(1, [1], seed=0), years, 2 * years - 3630, epochs=1000)
    scaled = (years - years.mean()) / years.std()
    assert fit(MLP(1, [1], seed=0), scaled, 2 * years - 3630, epochs=1000).loss[-1] < 1e-9
    # Beside a column that matters, one that does not is no fault, wherever it lies.
    inputs, noisy = np.c_[X[:35, 0], years / 1000], X[:35, 0] + 1.5 * X[:35, 1]
    assert not fit(MLP(2, [1], seed=0), inputs, noisy, epochs=1000).findings


@pytest.mark.parametrize(
    "loss, is_backwards",
    [
        (lambda p, t: p - t - 1, True),
        (lambda p, t: t * log(p) + (1 - t) * log(1 - p), True),
        (lambda p, t: -((p - t) ** 2), True),
        (lambda p, t: -p * (2 * t - 1), False),  # a profit
        (lambda p, t: abs(p - t) - 5, False),
        (lambda p, t: 40 * p * (t + 0.1) / 10 - log(40 * p), False),  # a rate, by its likelihood
    ],
)
def test_a_loss_below_0(loss, is_backwards):
    net = small_net(output="sigmoid")
    with warnings.catch_warnings(action="ignore"):
        history = fit(net, X, Y > 0, loss=loss, optimizer=SGD(net.parameters(), 0.3), epochs=30)
    assert history.loss[-1] < 0 and ("backwards" in messages(history)) == is_backwards


@pytest.mark.parametrize("seed, kind", [(20008, "saturated"), (21153, "dead")])
def test_a_stuck_net_is_not_excused_by_a_loss_that_still_creeps_down(seed, kind):
    outcome = training_runs.run(seed, True, 6000)
    assert outcome.is_stuck and kind in [finding.kind for finding in outcome.findings]


def test_one_long_epoch_is_enough_to_tell():
    net = MLP(2, [3, 1], init=nn.uniform(0))
    with pytest.warns(TrainingWarning, match="one output"):
        fit(net, np.tile(X, (20, 1)), np.tile(Y, 20), epochs=1, batch_size=4, seed=0)


def test_models_that_are_right_to_give_one_answer():
    class Mean(Module):
        def __init__(self):
            self.mean = Value(0)

        def __call__(self, x):
            return self.mean

    class Residual(Module):
        def __init__(self):
            self.line = MLP(2, [1], seed=0)

        def __call__(self, x):
            return self.line(x) - x[0]

    for model, loss in [(Mean(), nn.half_squared_error), (Residual(), lambda error, _: error**2)]:
        for _ in range(2):  # the second run has nothing left to gain
            assert not fit(model, X, Y + 3, loss=loss, epochs=60).findings


def test_a_student_is_not_blamed_for_its_teacher():
    class Distilled(Module):
        def __init__(self):
            self.student = MLP(2, [1], seed=0)

        def __call__(self, x):
            return [self.student(x), Value(-3 * (x[0] - x[1]))]

    def loss(outputs, y):
        return (outputs[0] - y) ** 2 + 0.1 * (outputs[0] - outputs[1]) ** 2

    assert not fit(Distilled(), X, Y, loss=loss, epochs=100).findings


@pytest.mark.parametrize("native", [False, None])
def test_looking_calls_nothing_again_and_the_history_pickles(native):
    class Counted(MLP):
        calls = 0

        def __call__(self, x):
            self.calls += 1
            return super().__call__(x)

    net, seen = Counted(2, [3, 1], init=nn.uniform(0)), []
    choices = {"loss": lambda out, y: seen.append(y) or (out - y) ** 2, "native": native}
    for optimizer in (None, SGD(net.parameters(), lambda step: 0.1)):
        with pytest.warns(TrainingWarning, match="copies"):
            history = fit(net, X, Y, optimizer=optimizer, epochs=40, **choices)
    assert net.calls == len(seen) == 2 * 40 * len(X)
    copy = pickle.loads(pickle.dumps(history))
    assert copy == history and "SGD" in copy.optimizer and history.optimizer is optimizer
    assert b"Value" not in pickle.dumps(history.findings)


def test_divergence_names_the_scale():
    line = MLP(1, [1], seed=0)
    with pytest.raises(nn.DivergenceError, match="inputs reach 2,000"):
        fit(line, [1000, 2000], [1, 2], optimizer=SGD(line.parameters(), 0.1), epochs=100)


@both_paths
def test_an_infinite_slope_is_named(native):
    line = MLP(1, [1])
    line.set_parameters([2, 0])
    with pytest.raises(nn.DivergenceError, match=r"row 1: sqrt\(0\)") as caught:
        fit(
            line,
            [1, 2, 3],
            [0, 4, 0],
            loss=lambda o, t: sqrt((o - t) ** 2),
            epochs=2,
            native=native,
        )
    assert "rate" not in str(caught.value) and weights(line) == [2, 0]


# Mistakes.


class Scaled(Module):
    def __init__(self, w):
        self.b, self.w = Value(0), w

    def __call__(self, x):
        return total(w * x[0] for w in np.ravel(self.w)) + self.b


class Outer(Module):
    def __init__(self, inner):
        self.inner = inner

    def __call__(self, x):
        return self.inner(x)


@both_paths
@pytest.mark.parametrize("w", [Value(0.9) * 0.01, np.array([Value(1), Value(2)]) / np.sqrt(2)])
def test_a_weight_that_is_not_a_leaf(native, w):
    model = Outer(Scaled(w))
    with pytest.raises(ValueError, match=r"Outer\.inner\.w holds .* Value\(0.9 \* 0.01\)"):
        fit(model, X, Y, epochs=5, native=native)
    assert weights(model) == [0]
    model.inner.b = 0
    with pytest.raises(ValueError, match=r"Outer\.inner\.w holds"):
        fit(model, X, Y, epochs=5, native=native)


def test_results_that_are_state_or_unread_are_no_mistake():
    class Remembers(Scaled):
        def __call__(self, x):
            self.last = super().__call__(x) + 0.01 * self.last
            self.last, output = self.last.detach() * 1, self.last
            return output

    model = Remembers(Value(0))
    model.last, model.unread = Value(1).tanh(), Value(2) * 3
    for _ in range(2):
        fit(model, X, 2 * X[:, 0], epochs=30)
    assert model.w.data == pytest.approx(2, abs=0.05)


def test_a_part_that_is_not_a_module_is_trained():
    class Part:
        w = Value(0)

        def parameters(self):
            return [self.w]

        def __call__(self, x):
            return self.w * x[0]

    fit(Outer(Part()), X, 2 * X[:, 0], epochs=60)
    assert Part.w.data == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    "loss", [lambda o, t: Value((o.data - t) ** 2), lambda o, t: (o.detach() - t) ** 2]
)
@pytest.mark.parametrize("native", [False, None])
def test_a_loss_that_reaches_no_weight(loss, native):
    with pytest.raises(ValueError, match="reaches no weight") as caught:
        fit(small_net(), X, Y, loss=loss, epochs=5000, native=native)
    assert caught.value.history.steps == 0


@pytest.mark.parametrize("batch_size", [None, 1])
def test_a_hinge_that_gives_a_plain_0_trains(batch_size):
    line = MLP(1, [1])
    line.set_parameters([2, 0])  # which satisfies the first row
    choices = {"epochs": 200, "batch_size": batch_size, "shuffle": False}
    history = fit(line, [1, -0.1], [1, -1], loss=lambda o, t: max(0, 1 - t * o), **choices)
    assert history.loss[-1] == 0


@both_paths
@pytest.mark.parametrize("loss", [nn.binary_cross_entropy, lambda o, t: (sigmoid(o) - t) ** 2])
def test_a_sigmoid_applied_twice(native, loss):
    net = small_net(output="sigmoid")
    with pytest.raises(ValueError, match="sigmoid is applied twice"):
        fit(net, X, Y > 0, loss=loss, epochs=5, native=native)
    assert weights(net) == weights(small_net())


@pytest.mark.parametrize("classes", [2, 7])
def test_a_softmax_applied_twice(classes):
    net = MLP(2, [classes])
    choices = {"loss": cross_entropy, "optimizer": SGD(net.parameters(), 0.1), "epochs": 1}
    with pytest.raises(ValueError, match="softmax is applied twice"):
        fit(lambda x: softmax(net(x)), X, Y > 0, **choices)


def test_labels_are_never_read_as_numbers():
    frame, net = pd.DataFrame(X), MLP(2, [2])
    for mistake in (
        lambda: net(frame.iloc[[0]]),
        lambda: nn.half_squared_error(net([1, 2]), frame.iloc[[0]]),
        lambda: nn.half_squared_error(net([1, 2]), {0: 5, 1: 6}),
    ):
        with pytest.raises(TypeError, match=r"not a (DataFrame|dict)"):
            mistake()
    assert nn.half_squared_error([0, 0], frame.iloc[0]) == pytest.approx((X[0] ** 2).sum() / 2)


# Callbacks and Ctrl-C.


@both_paths
def test_a_callback_sees_the_last_gradient_and_can_take_its_own(native):
    line, seen = MLP(1, [1]), []
    line.set_parameters([0, 0])
    w, b = line.parameters()

    def look(history):
        seen.append((w.grad, b.grad))
        (3 * w).backward()
        assert (w.grad, b.grad) == (3, 0)

    fit(line, [2], [4], optimizer=SGD([w, b], 0.125), epochs=2, callback=look, native=native)
    assert seen == [(-8, -4), (-3, -1.5)]
    assert not has_gradient(w) and not has_gradient(b)


def test_ctrl_c_before_the_first_step(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "choose_steps", interrupt)
    with pytest.raises(KeyboardInterrupt, match="weights were kept") as caught:
        fit(small_net(), X, Y, epochs=5)
    assert caught.value.history.steps == 0 and len(caught.traceback) <= 2
