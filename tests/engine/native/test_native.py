"""Machine code against the eager engine, on models of many shapes."""

import numpy as np
import pytest
from hypothesis import given, settings

from chalkgrad.engine import (
    Op,
    Value,
    grad,
    jit,
    maximum,
    relu,
    softmax,
    sqrt,
    tanh,
    total,
    weighted_sum,
)
from chalkgrad.engine.check import expressions
from chalkgrad.engine.native.emit import machine
from chalkgrad.engine.native.emit import threads as team
from chalkgrad.engine.native.plan.planner import Plan
from chalkgrad.engine.native.plan.stage_kinds import Product
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.watching import Watch
from chalkgrad.nn import (
    MLP,
    SGD,
    Adam,
    Layer,
    Module,
    binary_cross_entropy,
    cross_entropy,
    fit,
    half_squared_error,
    hinge,
    xavier,
)
from chalkgrad.nn.training import examples, native_steps

RNG = np.random.default_rng(0)
X = RNG.normal(size=(21, 6))
CLASSES = RNG.integers(0, 3, 21)
TARGETS = {
    half_squared_error: RNG.normal(size=(21, 3)),
    cross_entropy: CLASSES,
    binary_cross_entropy: RNG.random((21, 3)),
    hinge: RNG.choice([-1, 1], (21, 3)),
}


def assert_close(found, expected, tolerance):
    assert np.abs(np.subtract(found, expected)).max() <= tolerance * np.abs(expected).max()


def assert_paths_agree(make, x=X, y=CLASSES, optimizer=lambda p: SGD(p, 0.02, 0.5), **choices):
    """The first step's velocity is its gradient times a constant, so that is compared too."""
    choices = {"loss": cross_entropy, "steps": 5, "batch_size": 11, "seed": 0} | choices
    results = []
    for native in (False, True):
        model = make()
        rule = optimizer(model.parameters())
        first = fit(model, x, y, optimizer=rule, native=native, **choices | {"steps": 1})
        gradient = [memory[0] for memory in rule.memory]
        rest = fit(model, x, y, optimizer=rule, native=native, **choices)
        assert rest.replayed == 0
        results.append((first.loss, gradient, rest.loss, [p.data for p in model.parameters()]))
    for eager, native, tolerance in zip(*results, (1e-12, 1e-12, 1e-9, 1e-9), strict=True):
        assert_close(native, eager, tolerance)


def values(*shape, seed=0):
    numbers = np.random.default_rng(seed).normal(0, 0.4, shape)
    return np.vectorize(Value, otypes=[object])(numbers)


@pytest.mark.parametrize("loss", TARGETS)
@pytest.mark.parametrize(
    "optimizer, batch_size",
    [(lambda p: SGD(p, 0.05, 0.9, 0.002), 9), (lambda p: Adam(p, 0.01), 1)],
    ids=["SGD", "Adam"],
)
def test_every_loss_and_optimiser_for_50_steps(loss, optimizer, batch_size):
    choices = {"loss": loss, "steps": 50, "batch_size": batch_size}
    assert_paths_agree(lambda: MLP(6, [9, 3], seed=0), X, TARGETS[loss], optimizer, **choices)


@pytest.mark.parametrize(
    "optimizer",
    [lambda p: SGD(p, 0.1), lambda p: SGD(p, 0.1, 0.5), lambda p: SGD(p, 0.1, 0, 0.01), Adam],
    ids=["plain", "momentum", "decay", "Adam"],
)
def test_online_steps_on_which_the_hinge_is_satisfied(optimizer):
    """They have no gradient, but momentum and decay still move the weights."""
    x = 3 * X
    y = np.sign([MLP(6, [9, 1], seed=0)(row).data for row in x.tolist()])
    choices = {"loss": hinge, "steps": 60, "batch_size": 1}
    y[:3] *= -1
    losses = fit(MLP(6, [9, 1], seed=0), x, y, seed=0, native=False, **choices).loss
    assert 20 < losses.count(0) < 58
    assert_paths_agree(lambda: MLP(6, [9, 1], seed=0), x, y, optimizer, **choices)


class ByHand(Module):
    def __init__(self):
        self.w, self.b, self.v = values(7, 6), values(7), values(3, 7, seed=1)

    def __call__(self, x):
        sums = [sum(w * xi for w, xi in zip(row, x, strict=True)) for row in self.w]
        return list(self.v @ [tanh(z + b) for z, b in zip(sums, self.b, strict=True)])


class Recurrent(Module):
    def __init__(self):
        self.cell, self.out = Layer(6, 5, activation="tanh", seed=0), Layer(5, 3, False, seed=1)

    def __call__(self, x):
        state = [0.0] * 5
        for number in x:
            state = self.cell([number, *state])
        return self.out(state)


class Transposed(Module):
    """One matrix, used both ways round, with weights that are themselves computed."""

    def __init__(self):
        self.w, self.gain = values(5, 6), Value(0.9)

    def __call__(self, x):
        code = [weighted_sum(x, row).silu() for row in self.w]
        return [weighted_sum(column * self.gain, code, x[0]) for column in self.w.T[:3]]


class Convolution(Module):
    def __init__(self):
        self.filters = Layer(3, 6, activation="leaky_relu", seed=0)

    def __call__(self, x):
        maps = [self.filters(x[i : i + 3]) for i in range(4)]
        pooled = [maximum(column) for column in zip(*maps, strict=True)]
        return [pooled[i] - pooled[i + 3] for i in range(3)]


class Attention(Module):
    """Both sides of these weighted sums vary with the example."""

    def __init__(self):
        self.keys = Layer(6, 20, activation="softplus", init=xavier(), seed=0)

    def __call__(self, x):
        keys = self.keys(x)
        shares = softmax(keys[:5])
        return [
            weighted_sum(keys, keys[::-1]) / 20,
            weighted_sum(shares, x[:5]),
            shares[0].detach(),
        ]


class Branches(Module):
    def __init__(self):
        self.left, self.right = Layer(4, 6, seed=0), Layer(2, 9, activation="gelu", seed=1)
        self.top, self.unused = Layer(16, 3, False, seed=2), Value(1)
        self.top.neurons[0].w[1] = self.top.neurons[2].w[5]
        self.top.neurons[1].w[0] = 0.25

    def __call__(self, x):
        cube = CUBE(x[0] * self.left.neurons[0].b + 0.5)
        return self.top([*self.right(x[4:]), cube, *self.left(x[:4])])


CUBE = Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)
MODELS = [ByHand, Recurrent, Transposed, Convolution, Attention, Branches]


@pytest.mark.parametrize("batch_size", [1, 11])
@pytest.mark.parametrize("make", MODELS)
def test_hand_written_models(make, batch_size):
    assert_paths_agree(make, batch_size=batch_size)


@pytest.mark.parametrize("make", MODELS)
def test_their_predictions(make):
    assert_close(make().predict(X, native=True), make().predict(X, native=False), 1e-13)


def test_hand_written_sums_become_matrix_products():
    model = ByHand()
    graph = record(model, X[0].tolist(), Watch([model]), model.parameters())
    stages = Plan(graph, range(6, 76), range(6, 76), one_example=False)
    products = [stage for stage in stages.each if isinstance(stage, Product)]
    assert [(len(p.inputs), len(p.outputs)) for p in products] == [(6, 7), (7, 3)]


@pytest.mark.parametrize("batch_size", [1, 300])
def test_a_penalty_on_the_weights(batch_size):
    class Penalised(MLP):
        def __call__(self, x):
            return super().__call__(x), 0.01 * sum(p * p for p in self.parameters())

    def loss(outputs, y):
        return cross_entropy(outputs[0], y) + outputs[1]

    choices = {"loss": loss, "batch_size": batch_size, "steps": 2}
    assert_paths_agree(lambda: Penalised(6, [5, 3], seed=0), **choices)


def test_many_classes_and_many_outputs():
    assert_paths_agree(lambda: MLP(6, [150], seed=0), y=CLASSES * 70, steps=2)
    wide = np.tile(X, 4)
    assert_paths_agree(lambda: MLP(6, [24], seed=0), y=wide, loss=half_squared_error, steps=2)


@pytest.mark.parametrize("batch_size", [1, 11])
def test_products_that_cancel_leave_a_relu_shut(batch_size):
    def make():
        net = MLP(2, [8, 3], seed=0)
        for neuron in net.layers[0].neurons:
            neuron.w[0].data, neuron.w[1].data = 0.1, -0.1
        return net

    assert_paths_agree(make, X[:, [0, 0]], batch_size=batch_size)


def test_every_other_parameter_frozen():
    assert_paths_agree(lambda: MLP(6, [9, 3], seed=0), optimizer=lambda p: SGD(p[::2], 0.1))


@pytest.mark.parametrize("batch_size", [4, None])
def test_data_too_large_to_take_at_once(monkeypatch, batch_size):
    monkeypatch.setattr(examples, "_SAFE_TO_COPY", 0)
    monkeypatch.setattr(examples, "NUMBERS_AT_ONCE", 0)
    monkeypatch.setattr(native_steps, "NUMBERS_AT_ONCE", 64)
    assert_paths_agree(lambda: MLP(6, [4, 3], seed=0), X.astype(np.float32), batch_size=batch_size)


def test_threads_change_no_bit(monkeypatch):
    x, results = np.random.default_rng(1).normal(size=(64, 100)), []
    for threads in (1, 3):
        monkeypatch.setattr(team, "thread_count", lambda threads=threads: threads)
        net = MLP(100, [101, 97, 3], init=xavier(), seed=0)
        fit(net, x, x[:, :3], steps=20, native=True)
        results.append([p.data for p in net.parameters()])
    assert results[0] == results[1]
    choices = {"loss": half_squared_error, "batch_size": None, "steps": 1}
    assert_paths_agree(
        lambda: MLP(100, [101, 97, 3], init=xavier(), seed=0), x, x[:, :3], **choices
    )


@pytest.mark.parametrize("batch_size", [1, 11])
def test_a_processor_with_no_special_instructions(monkeypatch, batch_size):
    monkeypatch.setattr(machine, "host", lambda: machine.Processor("generic", "", 4, 12))
    assert_paths_agree(Branches, batch_size=batch_size)


def test_new_weights_rates_and_constants_reuse_the_code():
    def train(seed, lr, margin):
        net = MLP(6, [4, 1], seed=seed)
        choices = {"loss": lambda out, y: relu(abs(out - y) - margin) ** 2, "native": True}
        fit(net, X, CLASSES, optimizer=SGD(net.parameters(), lr), epochs=2, **choices)
        return machine.compiled.cache_info().misses

    assert train(0, 0.01, 0.2) == train(1, 0.02, 0.3)


def test_an_inf_behind_a_closed_edge_is_harmless():
    class Gated(Module):
        def __init__(self):
            self.w = Value(2.0)

        def __call__(self, x):
            return relu(sqrt(self.w * x) - 1) + self.w

    choices = {"steps": 6, "batch_size": 1, "shuffle": False}
    eager, native = (fit(Gated(), [2, 0, 3], [0, 0, 0], native=n, **choices) for n in (False, True))
    assert native.replayed == 2
    assert_close(native.loss, eager.loss, 1e-14)


@settings(max_examples=60)
@given(expressions(kinks=True, max_size=20))
def test_random_graphs_at_a_point(program):
    inputs = [Value(x) for x in program.point]
    result = program(*inputs)
    value, gradient = jit(program).value_and_grad(*program.point)
    assert value == pytest.approx(result.data, rel=1e-12, abs=1e-14)
    expected = grad(result, inputs)
    assert gradient == pytest.approx(expected, abs=1e-12 * max(map(abs, expected)) + 1e-14)


@settings(max_examples=25)
@given(expressions(max_size=10))
def test_random_graphs_as_models(program):
    class Copies(Module):
        def __init__(self):
            self.points = [[Value(x) for x in program.point] for _ in range(5)]

        def __call__(self, x):
            return total(
                program(point[0] * x, *point[1:]) * i for i, point in enumerate(self.points)
            )

    velocities = []
    for native in (False, True):
        model = Copies()
        rule = SGD(model.parameters(), 1.0)
        fit(
            model, [1] * 3, [0] * 3, loss=lambda out, y: out, optimizer=rule, steps=1, native=native
        )
        velocities.append(np.ravel(rule.memory))
    assert (
        np.abs(velocities[1] - velocities[0]).max() <= 1e-12 * np.abs(velocities[0]).max() + 1e-13
    )
