"""Published examples, and the two source texts equation by equation."""

import random

import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import make_moons

from chalkgrad.engine import Value, log, sin, softmax, total
from chalkgrad.nn import MLP, SGD, Layer, cross_entropy, half_squared_error, normal


def exactly(expected):
    return approx(expected, rel=1e-12, abs=1e-15)


def test_baydin_survey():
    a, b = Value(2), Value(5)
    y = log(a) + a * b - sin(b)
    y.backward()
    assert [y.data, a.grad, b.grad] == exactly([11.652071455223084, 5.5, 1.7163378145367738])


def test_karpathy_neuron():
    x1, x2, w1, w2, b = leaves = [Value(x) for x in (2, 0, -3, 1, 6.8813735870195432)]
    y = (x1 * w1 + x2 * w2 + b).tanh()
    y.backward()
    assert y.data == exactly(0.7071067811865476)
    assert [leaf.grad for leaf in leaves] == exactly([-1.5, 0.5, 1, 0, 0.5])


@pytest.mark.parametrize(
    "loss",
    [
        lambda logits: cross_entropy(logits, 3),
        lambda logits: -softmax(logits)[3].log(),
        lambda logits: -(logits[3].exp() / sum(x.exp() for x in logits)).log(),
    ],
)
def test_karpathy_softmax_exercise(loss):
    logits = [Value(x) for x in (0, 3, -2, 1)]
    y = loss(logits)
    y.backward()
    assert y.data == exactly(2.1755153626167147)
    assert [x.grad for x in logits] == exactly(
        [0.041772570515350445, 0.8390245074625319, 0.005653302662216329, -0.8864503806400986]
    )


def sigmoid_net(nin, nouts, seed):
    return MLP(nin, nouts, activation="sigmoid", output="sigmoid", init=normal(1.0), seed=seed)


def test_mazur():
    net = sigmoid_net(2, [2, 2], seed=0)
    net.set_parameters([0.15, 0.2, 0.35, 0.25, 0.3, 0.35, 0.4, 0.45, 0.6, 0.5, 0.55, 0.6])
    error = half_squared_error(net([0.05, 0.1]), [0.01, 0.99])
    error.backward()
    assert error.data == exactly(0.2983711087600027)
    assert net.weight(1, 3).grad == approx(0.000438567734474, abs=1e-15)
    SGD([w for j in range(3, 7) for w in net.unit(j).w], lr=0.5).step()
    assert half_squared_error(net([0.05, 0.1]), [0.01, 0.99]).data == exactly(0.29102777369359933)


def test_micrograd_moons_demo():
    np.random.seed(1337)
    random.seed(1337)
    X, y = make_moons(100, noise=0.1)
    model, losses = MLP(2, [16, 16, 1]), []
    for k in range(100):
        scores = [model(list(map(Value, row))) for row in X]
        hinges = [(1 + -label * s).relu() for label, s in zip(y * 2 - 1, scores, strict=True)]
        loss = sum(hinges) * (1.0 / 100) + 1e-4 * sum(p * p for p in model.parameters())
        model.zero_grad()
        loss.backward()
        for p in model.parameters():
            p.data -= (1.0 - 0.9 * k / 100) * p.grad
        losses.append(loss.data)
    published = [0.8958441028683222, 1.7235905336972022, 0.010978370135492717]
    assert [*losses[:2], losses[-1]] == approx(published, rel=1e-9)


# The summary: matrices.


def sigma(z):
    return 1 / (1 + np.exp(-z))


def matrices(net, part=Layer.weights):
    """W(1), b(1), W(2), b(2), or their gradients."""
    return [array for layer in net.layers for array in part(layer)]


def summary_pass(W1, b1, W2, b2, x, y):
    z1 = W1 @ x + b1
    h = sigma(z1)
    z2 = W2 @ h + b2
    y_hat = sigma(z2)
    delta2 = (y_hat - y) * y_hat * (1 - y_hat)
    delta1 = (W2.T @ delta2) * h * (1 - h)
    gradients = [np.outer(delta1, x), delta1, np.outer(delta2, h), delta2]
    return [(z1, h, delta1), (z2, y_hat, delta2)], gradients


def random_problem(seed):
    rng = np.random.default_rng(seed)
    a, b, o = rng.integers(1, 6, size=3)
    return sigmoid_net(a, [b, o], seed), rng.normal(size=a), rng.random(o)


@pytest.mark.parametrize("seed", range(20))
def test_summary_deltas_and_outer_products(seed):
    net, x, y = random_problem(seed)
    layers, gradients = summary_pass(*matrices(net), x, y)
    run = net.forward(x)
    half_squared_error(run.outputs, y).backward()
    assert run.layer(1).a == exactly(x)
    for number, (z, a, delta) in enumerate(layers, 2):
        layer = run.layer(number)
        assert (layer.z, layer.a, layer.delta) == (exactly(z), exactly(a), exactly(delta))
    for found, expected in zip(matrices(net, Layer.gradients), gradients, strict=True):
        assert found == exactly(expected)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("alpha", "decay"), [(0, 0), (0.9, 0), (0.5, 0.002)])
def test_summary_momentum(seed, alpha, decay):
    net, x, y = random_problem(seed)
    w, v, eta = list(matrices(net)), [0] * 4, 0.3
    optimizer = SGD(net.parameters(), eta, momentum=alpha, decay=decay)
    for _ in range(10):
        v = [alpha * v - eta * g for v, g in zip(v, summary_pass(*w, x, y)[1], strict=True)]
        w = [(w + v) * (1 - decay) for w, v in zip(w, v, strict=True)]
        optimizer.zero_grad()
        half_squared_error(net(x), y).backward()
        optimizer.step()
    for found, expected in zip(matrices(net), w, strict=True):
        assert found == exactly(expected)


# The blog: units.

ETA = 0.4


def step_on(net, examples):
    optimizer = SGD(net.parameters(), ETA)
    optimizer.zero_grad()
    (total(half_squared_error(net(x), y) for x, y in examples) / len(examples)).backward()
    optimizer.step()


def one_path_gradients(w1, b1, w2, b2, x0, y0):
    z2 = x0 * w1 + b1
    a2 = sigma(z2)
    z3 = a2 * w2 + b2
    delta3 = sigma(z3) * (1 - sigma(z3)) * (sigma(z3) - y0)
    delta2 = sigma(z2) * (1 - sigma(z2)) * w2 * delta3
    return np.array([x0 * delta2, delta2, a2 * delta3, delta3])


def weights(net):
    return np.array([p.data for p in net.parameters()])


@pytest.mark.parametrize("seed", range(10))
def test_blog_equation_2(seed):
    net, (x0, y0) = sigmoid_net(1, [1, 1], seed), np.random.default_rng(seed).random(2)
    w2 = net.weight(2, 3).data
    a2 = sigma(x0 * net.weight(1, 2).data + net.bias(2).data)
    z3 = a2 * w2 + net.bias(3).data
    a3 = sigma(z3)
    step_on(net, [([x0], y0)])
    expected = w2 - ETA * (a2 * sigma(z3) * (1 - sigma(z3)) * (a3 - y0))
    assert net.weight(2, 3).data == exactly(expected)


@pytest.mark.parametrize("seed", range(10))
def test_blog_equations_3(seed):
    net, (x1, x2, y5, y6) = sigmoid_net(2, [2, 2], seed), np.random.default_rng(seed).random(4)

    def w(i, j):
        return net.weight(i, j).data

    z = {j: x1 * w(1, j) + x2 * w(2, j) + net.bias(j).data for j in (3, 4)}
    z |= {j: sigma(z[3]) * w(3, j) + sigma(z[4]) * w(4, j) + net.bias(j).data for j in (5, 6)}
    y = {5: y5, 6: y6}
    tau = sum(w(3, j) * sigma(z[j]) * (1 - sigma(z[j])) * (sigma(z[j]) - y[j]) for j in (5, 6))
    updated = w(1, 3) - ETA * (x1 * sigma(z[3]) * (1 - sigma(z[3])) * tau)

    run = net.forward([x1, x2])
    half_squared_error(run.outputs, [y5, y6]).backward()
    assert run.a(3).grad == exactly(tau)  # 3.1
    assert run.delta(3) == exactly(sigma(z[3]) * (1 - sigma(z[3])) * tau)
    assert {j: run.z(j).data for j in z} == exactly(z)
    SGD(net.parameters(), ETA).step()
    assert w(1, 3) == exactly(updated)  # 3.2


@pytest.mark.parametrize("seed", range(5))
def test_blog_online_and_averaged_updates(seed):
    examples = np.random.default_rng(seed).random((2, 2))
    online, batched = sigmoid_net(1, [1, 1], seed), sigmoid_net(1, [1, 1], seed)
    w = start = weights(online)
    for x, y in examples:
        w = w - ETA * one_path_gradients(*w, x, y)
        step_on(online, [([x], y)])
    assert weights(online) == exactly(w)

    step_on(batched, [([x], y) for x, y in examples])
    average = sum(one_path_gradients(*start, x, y) for x, y in examples) / 2
    assert weights(batched) == exactly(start - ETA * average)
