"""Defaults that learn, runs that say why they did not, and mistakes that are refused."""

import pickle
import re
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import training_runs
from sklearn import datasets as toys

from chalkgrad import nn
from chalkgrad.engine import Value, exp, log, lookup, sigmoid, softmax, sqrt, total
from chalkgrad.engine.graph.view import has_gradient
from chalkgrad.nn import MLP, SGD, Module, TrainingWarning, cross_entropy, fit
from chalkgrad.nn.training import loop
from chalkgrad.nn.training.problem import Problem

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


class Constants(Module):
    """Positive ones are the exponentials of weights, or else weights that may cross 0."""

    def __init__(self, by_exp):
        self.mean, self.size, self.by_exp = Value(0), Value(0 if by_exp else 1), by_exp

    def __call__(self, x):
        return self.mean, exp(self.size) if self.by_exp else self.size


def gaussian(outputs, y):
    mean, spread = outputs
    return log(spread) + (y - mean) ** 2 / (2 * spread**2)


def poisson(outputs, y):
    return outputs[1] - y * log(outputs[1])


def logistic(p, t):
    return -(t * log(p) + (1 - t) * log(1 - p))


@pytest.mark.parametrize("batch_size", [None, 8])
@pytest.mark.parametrize("by_exp", [True, False])
@pytest.mark.parametrize("mean, spread", [(20, 3), (170, 10), (1e-3, 1e-5)])
def test_a_gaussian_is_fitted(mean, spread, by_exp, batch_size):
    model, sample = Constants(by_exp), mean + spread * Y
    fit(model, X, sample, loss=gaussian, epochs=500, batch_size=batch_size, seed=0, native=True)
    found = [value.data for value in model(None)]
    assert found == pytest.approx([sample.mean(), sample.std()], abs=0.05 * spread)


@both_paths
@pytest.mark.parametrize("batch_size", [None, 8])
@pytest.mark.parametrize("rate, by_exp", [(4, True), (0.1, False)])
def test_a_poisson_rate_is_fitted(rate, by_exp, batch_size, native):
    model, counts = Constants(by_exp), np.random.default_rng(0).poisson(rate, 40)
    fit(model, X, counts, loss=poisson, epochs=150, batch_size=batch_size, seed=0, native=native)
    assert model(None)[1].data == pytest.approx(counts.mean(), rel=0.1)


@pytest.mark.parametrize("native, epochs", [(False, 80), (True, 1000)])
@pytest.mark.parametrize("batch_size", [None, 8])
def test_separable_classes_are_learned_with_a_hand_written_log(batch_size, native, epochs):
    net = MLP(2, [8, 1], output="sigmoid", seed=0)
    choices = {"loss": logistic, "epochs": epochs, "batch_size": batch_size, "native": native}
    first = fit(net, X, Y > 0, seed=0, **choices)
    second = fit(net, X, Y > 0, seed=0, optimizer=pickle_of(net, first), **choices)
    assert first.setbacks + second.setbacks and len(first.loss) == len(second.loss) == epochs
    assert np.mean([logistic(net(x), y > 0).data for x, y in zip(X, Y, strict=True)]) < 0.05
    assert "went back" in repr(first) + repr(second) and first.replayed < 5


def pickle_of(net, history):
    """The optimiser as it would be loaded, but on the same Values."""
    optimizer = pickle.loads(pickle.dumps(history.optimizer))
    optimizer.params = net.parameters()
    return optimizer


def test_a_run_never_ends_at_weights_that_have_no_loss():
    setbacks = 0
    for epochs in range(10, 30):
        model = Constants(by_exp=False)
        setbacks += fit(model, X[:4], [0, 0, 0, 0.1], loss=poisson, epochs=epochs).setbacks
        assert model.size.data > 0
    assert setbacks


def test_the_engines_go_back_alike():
    found = []
    for native in (False, True):
        model, counts = Constants(by_exp=False), [0] * 39 + [1]
        run = fit(model, X, counts, loss=poisson, steps=150, batch_size=8, seed=0, native=native)
        found.append((run.setbacks, model.size.data))
    assert found[0][0] > 0 and found[0] == pytest.approx(found[1])


def test_an_optimiser_of_the_users_does_not_go_back():
    net = MLP(2, [8, 1], output="sigmoid", seed=0)
    with pytest.raises(nn.DivergenceError, match=r"log\(0"):
        fit(net, X, Y > 0, loss=logistic, optimizer=nn.Rprop(net.parameters()), epochs=500)


def test_a_row_that_no_weights_can_suit_loses_nothing():
    line = MLP(1, [1], seed=0)
    with pytest.raises(nn.DivergenceError, match=r"row 30: .* starting weights too"):
        fit(
            line,
            X[:, 0],
            [1] * 30 + [0] * 10,
            loss=lambda output, y: (output - log(Value(y))) ** 2,
            epochs=1,
            batch_size=1,
            shuffle=False,
        )
    copy = MLP(1, [1], seed=0)
    with warnings.catch_warnings(action="ignore"):
        fit(copy, X[:30, 0], [0] * 30, epochs=1, batch_size=1, shuffle=False, loss=squared)
    assert weights(line) == weights(copy)


def squared(output, y):
    return (output - y) ** 2


def test_a_halt_short_of_the_goal_is_reported():
    def walled(output, y):
        return (output - y) ** 2 + 0 * log(1 - output)

    with pytest.warns(TrainingWarning, match="halt"):
        history = fit(MLP(2, [1], init=nn.uniform(0)), X, 9 * Y, loss=walled, epochs=2000)
    assert "log(" in messages(history)["halted"]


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


def stalled(*arguments, **choices):
    with pytest.warns(TrainingWarning):
        return messages(fit(*arguments, **choices))


def figures(sentence):
    return [float(figure) for figure in re.findall(r"is (-?\d[\d.e+-]*\d)", sentence)]


@pytest.mark.parametrize("seed", range(10))
def test_healthy_runs_are_quiet_and_stuck_ones_are_not(seed):
    for outcome in (training_runs.run(seed, harm, 800, False) for harm in (False, True)):
        assert not (outcome.is_healthy and outcome.warned), outcome
        assert outcome.warned or not outcome.is_stuck, outcome
        assert not outcome.false_sentences, outcome


CLASSES = np.digitize(Y, [-1, 0])
SHARES = np.bincount(CLASSES) / len(Y)
COUNTS = np.round(3 * abs(Y))


@pytest.mark.parametrize(
    "outputs, ending, loss, targets, best",
    [
        (1, None, nn.half_squared_error, 50 * Y + 900, (50 * Y).var() / 2),
        (2, None, nn.half_squared_error, X, X.var(axis=0).sum() / 2),
        (1, None, lambda o, t: abs(o - t), Y, abs(Y - np.median(Y)).mean()),
        (1, None, lambda o, t: max(0, 1 - t * o), np.sign(Y), 1 - abs(np.sign(Y).mean())),
        (3, None, cross_entropy, CLASSES, -SHARES @ np.log(SHARES)),
        (3, softmax, lambda p, t: -log(lookup(p, t)), CLASSES, -SHARES @ np.log(SHARES)),
        (1, exp, lambda r, t: r - t * log(r), COUNTS, COUNTS.mean() * (1 - np.log(COUNTS.mean()))),
        (2, lambda z: (z[0], exp(z[1])), gaussian, Y + 0.5, np.log(Y.std()) + 0.5),
    ],
)
def test_the_best_constant_is_found_for_any_loss(outputs, ending, loss, targets, best):
    net = MLP(2, [outputs], init=nn.uniform(0.1), seed=0)
    model = (lambda x: ending(net(x))) if ending else net
    with warnings.catch_warnings(action="ignore"):
        run = fit(model, X, targets, loss=loss, optimizer=SGD(net.parameters(), 1e-9), epochs=10)
    assert run.constant == pytest.approx(best, rel=0.02)


@both_paths
def test_the_figures_are_those_of_the_trained_model(native):
    line = MLP(2, [1], seed=0)
    said = stalled(line, X, Y + 5, optimizer=SGD(line.parameters(), 1e-3), epochs=20, native=native)
    loss = np.mean((line.predict(X)[:, 0] - Y - 5) ** 2) / 2
    assert figures(said["stalled"]) == pytest.approx([loss, Y.var() / 2], rel=1e-3)
    assert "still falling" in said["stalled"]


def test_tiny_targets_are_learned_or_reported():
    x, net = np.linspace(-3, 3, 40), MLP(1, [8, 1], activation="tanh", seed=0)
    said = stalled(net, x, 1e-5 * np.sin(x), epochs=400)
    assert "reach only" in said["scale"] and figures(said["stalled"])[1] < 1e-10


def test_a_slow_run_that_is_still_behind_a_constant():
    x, net = np.linspace(0, 1, 50), MLP(1, [16, 16, 1], activation="sigmoid", seed=0)
    said = stalled(net, x, (x - 0.5) ** 2, optimizer=SGD(net.parameters(), 1e-3), epochs=2000)
    assert "still falling" in said["stalled"]


def test_a_weak_fit_gets_its_figure_and_no_verdict():
    x, noise = np.linalg.qr(X - X.mean(axis=0))[0].T * 40**0.5
    history = fit(MLP(1, [1], seed=0), x, 0.018**0.5 * x + 0.982**0.5 * noise, epochs=200)
    assert not history.findings and "0.491 beside a constant's 0.5" in repr(history)


def test_a_loss_that_fell_a_long_way_is_not_said_to_have_fallen_too_little():
    line = MLP(1, [1], init=lambda *_: ([0.0], 1e8))
    with warnings.catch_warnings(action="ignore"):
        history = fit(line, np.zeros(40) + [0, 1e-9] * 20, Y, epochs=400)
    assert history.loss[0] > 1e15 and "fell" not in repr(history) and "try" not in repr(history)


def test_a_gain_that_is_given_back():
    line = MLP(2, [1], seed=0)

    def spoil(history):
        if len(history.loss) == 95:
            line.set_parameters([0.2, -0.2, 0])
            history.optimizer.lr = 0

    said = stalled(line, X, Y, optimizer=SGD(line.parameters(), 0.3), epochs=100, callback=spoil)
    assert f"to {0.64 * np.mean(Y**2) / 2:.4g}" in said["grown"] and "beat" not in said["grown"]


def test_smoothed_figures_are_called_so():
    line = MLP(2, [1], seed=0)
    with pytest.warns(TrainingWarning, match="averaged"):
        run = fit(line, X, Y + 5, optimizer=SGD(line.parameters(), 2.1), epochs=100)
    means = np.reshape(run.loss, (20, 5)).mean(axis=1)
    grown = f"5% of the run at a time, has grown from {means.min():.4g}, at its best, to "
    assert f"{grown}{means[-1]:.4g}." in messages(run)["grown"]


def test_a_loss_that_multiplies_at_each_step_has_grown():
    line = MLP(2, [1], seed=0)
    with pytest.warns(TrainingWarning):
        run = fit(line, X, Y + 5, optimizer=SGD(line.parameters(), 4), epochs=150)
    assert f"grown from {np.mean(run.loss[:7]):.4g}, at its best" in messages(run)["grown"]


@both_paths
def test_a_large_model_is_judged_however_brief_its_run(native):
    line, inputs = MLP(7000, [1], init=nn.uniform(0)), np.tile(X, 3500)
    optimizer = SGD(line.parameters(), 1e-6)
    said = stalled(
        line, inputs, Y + 50, optimizer=optimizer, steps=15, batch_size=1, seed=0, native=native
    )
    assert "did not learn" in str(said)


def test_a_continued_run_of_a_large_model_makes_no_eager_pass(monkeypatch):
    net, weight, passes, forward = MLP(2, [70, 70, 1], seed=0), Value(1), [], Problem.forward
    monkeypatch.setattr(Problem, "forward", lambda *both: passes.append(1) or forward(*both))

    def loss(output, y):
        return weight * (output - y) ** 2

    def constant(targets):
        passes.clear()
        return fit(net, X, targets, loss=loss, epochs=60, native=True).constant

    assert constant(Y) == pytest.approx(Y.var(), rel=0.02)
    assert constant(Y) == pytest.approx(Y.var(), rel=0.02) and not passes
    assert constant(2 * Y) == pytest.approx(4 * Y.var(), rel=0.02)
    weight.data = 3
    assert constant(2 * Y) == pytest.approx(12 * Y.var(), rel=0.02)


def test_a_loss_that_grows_from_the_start():
    line = MLP(2, [1], seed=0)
    assert "grown" in stalled(line, X, Y + 5, optimizer=SGD(line.parameters(), 2.5), epochs=20)
    assert not fit(line, X, Y + 5, optimizer=SGD(line.parameters(), 2.5), epochs=9).findings


@pytest.mark.parametrize("loss", [nn.half_squared_error, squared])
@pytest.mark.parametrize("output, targets", [("sigmoid", 0.3 + Y / 3), ("relu", Y + 0.5)])
def test_targets_that_the_last_activation_cannot_give(output, targets, loss):
    said = stalled(small_net(output=output), X, targets, loss=loss, epochs=60)
    assert (
        list(said) == ["range"] and f"{targets.min():.4g} to {targets.max():.4g}" in said["range"]
    )


def test_targets_that_the_outputs_are_not_meant_to_equal():
    net = small_net(output="sigmoid")
    assert not fit(net, X, 50 + 5 * Y, loss=lambda p, t: (100 * p - t) ** 2, epochs=60).findings


def test_rows_that_are_sorted_by_class():
    inputs, labels = toys.load_digits(return_X_y=True)
    order = np.argsort(labels, kind="stable")

    def train(shuffle):
        net = MLP(64, [16, 10], init=nn.he(), seed=0)
        choices = {"optimizer": SGD(net.parameters(), 0.1, momentum=0.9), "loss": cross_entropy}
        choices |= {"epochs": 20, "batch_size": 16, "shuffle": shuffle, "seed": 0, "native": True}
        return fit(net, inputs[order] / 16, labels[order], **choices)

    with pytest.warns(TrainingWarning, match="sorted by their targets"):
        assert "rate" not in repr(train(shuffle=False))
    assert train(shuffle=True).loss[-1] < 0.2


def test_a_softmax_of_one_number_is_named():
    net = small_net()
    choices = {"optimizer": nn.Adam(net.parameters()), "epochs": 10}
    said = stalled(lambda x: softmax([net(x)]), X, Y > 0, **choices)
    assert "softmax(" in said["zero slope"] and "seed" not in str(said)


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


class Hoarder(Module):
    def __init__(self):
        self.b, self.box, self.inputs = Value(0), SimpleNamespace(w=Value(1)), []

    def __call__(self, x):
        return self.box.w * x[0] + self.b


class Lazy(Hoarder):
    def __call__(self, x):
        if not hasattr(self, "w"):
            self.w = Value(1)
        self.inputs.append(Value(x[0]))  # which is kept, but is no weight
        return self.w * self.inputs[-1] + self.b


@pytest.mark.parametrize(
    "kind, name, native", [(Hoarder, "box.w", False), (Hoarder, "box.w", True), (Lazy, "w", None)]
)
def test_a_weight_that_never_trains_is_named(kind, name, native):
    said = stalled(kind(), X, X[:, 0] + 2, epochs=30, native=native)
    assert list(said) == ["untrained"] and f"on {kind.__name__}.{name}, which" in said["untrained"]
    model = kind()
    assert not fit(model, X, X[:, 0] + 2, optimizer=SGD([model.b], 0.5), epochs=30).findings


def test_a_value_that_a_callback_sets_is_no_forgotten_weight():
    model, penalty = Hoarder(), Value(0.1)

    def anneal(history):
        model.box.w.data *= 0.999

    def loss(output, y):
        return (output - y) ** 2 + penalty * model.b**2

    assert not fit(model, X, X[:, 0], loss=loss, epochs=30, callback=anneal).findings


def test_a_model_whose_only_weights_are_unlisted():
    model = Hoarder()
    model.b = 0
    with pytest.raises(ValueError, match=r"not even Hoarder\.box\.w"):
        fit(model, X, Y, epochs=5)


def test_class_indices_need_cross_entropy():
    with pytest.raises(ValueError, match="loss=cross_entropy"):
        fit(MLP(2, [3]), X, CLASSES, epochs=1)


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


@pytest.mark.parametrize("native", [False, True])
def test_the_chance_of_a_rare_event_is_not_held_against_a_constant(native):
    class Coin(Module):
        def __init__(self):
            self.p = Value(0.5)

        def __call__(self, x):
            return self.p

    def loss(p, y):
        return -y * p.log() - (1 - y) * (1 - p).log()

    coin, tosses = Coin(), [0] * 195 + [1] * 5
    assert not fit(coin, tosses, tosses, loss=loss, epochs=60, native=native).findings
    assert coin.p.data == pytest.approx(5 / 200, rel=1e-3)


def test_a_weight_kept_in_the_class_is_named():
    class Line(Module):
        w = Value(0.1)

        def __init__(self):
            self.b = Value(0)

        def __call__(self, x):
            return self.w * x + self.b

    with pytest.warns(TrainingWarning, match="depends on Line.w,"):
        fit(Line(), [1, 2, 3], [3, 6, 9], epochs=5)


def test_logits_behind_a_relu_are_held_against_a_constant():
    net, labels = MLP(1, [3], output="relu", seed=0), [0, 1, 2] * 2
    net.set_parameters([0, 5, 0, 0, 0, 1])
    optimizer = SGD(net.parameters(), 1e-5)
    with pytest.warns(TrainingWarning, match="stalled"):
        run = fit(net, range(6), labels, loss=cross_entropy, optimizer=optimizer, epochs=10)
    assert run.constant == pytest.approx(np.log(3))
