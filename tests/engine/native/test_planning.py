"""Whatever stages a graph is sorted into, and however a step is cut up, the numbers are right."""

import random

import numpy as np
import pytest
from language_models import LSTM, sentences

from chalkgrad.engine import (
    Value,
    log_softmax,
    logsumexp,
    lookup,
    maximum,
    mean,
    relu,
    softmax,
    tanh,
    total,
    weighted_sum,
)
from chalkgrad.engine.native.emit import threads
from chalkgrad.engine.native.emit.workspace import Workspace
from chalkgrad.nn import MLP, SGD, Adam, Module, Rprop, fit, sequence_cross_entropy

RNG = np.random.default_rng(0)
X = np.c_[RNG.normal(size=(40, 8)), RNG.integers(0, 4, 40)]


class Tangle(Module):
    """Lists of numbers, each made from earlier ones by a move drawn from the seed."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.w = [[Value(rng.gauss(0, 0.4)) for _ in range(12)] for _ in range(12)]
        self.moves = [
            (rng.randrange(14), rng.randrange(99), rng.randrange(99), rng.choice([3, 4, 8, 9, 12]))
            for _ in range(9)
        ]

    def __call__(self, x):
        lists = [list(x[:8]), self.w[0]]
        for move, first, second, size in self.moves:
            a = (lists[-1 - first % 2] * 12)[:size]
            b = (lists[second % len(lists)] * 15)[second % 3 :][:size]
            lists.append(self.make(move, a, b, x[8]))
        return total(tanh(total(numbers) / 4) for numbers in lists[2:])

    def make(self, move, a, b, index):
        w, size = self.w, len(a)
        starts = range(1, size + 1)
        return [
            lambda: [weighted_sum(row[:size], a) for row in w[:8]],
            lambda: [weighted_sum(v, row[:size], row[-1]) for v in (a, b) for row in w[4:]],
            lambda: [sum(w[i][j] * a[i] for i in range(size)) + b[0] for j in range(5)],
            lambda: [sum(a[i] * b[i] for i in range(n)) for n in starts],
            lambda: [weighted_sum(a[:n], b[-n:], b[0]) for n in starts],
            lambda: [softmax(a[:n])[n // 2] for n in starts] + log_softmax(b),
            lambda: [maximum(a[:n]) - logsumexp(b[:n]) for n in starts],
            lambda: [relu(p) * q + p for p, q in zip(a, b, strict=True)],
            lambda: [tanh(p) * b[0] for p in a[::-1]],
            lambda: lookup(w[:4], index) + [lookup((a + b)[:4], index)],  # noqa: RUF005
            lambda: [mean(a + b), total([*a, 2.0, *b]), sum(p * p for p in w[1]) + a[0]],
            lambda: [(a[0] * w[0][0]).detach() * p for p in b],
            lambda: [weighted_sum(a[:3], [w[i][0], b[i], 0.5]) for i in range(3)] * 2,
            lambda: [weighted_sum([p * p for p in row[:size]], a) for row in w[:6]],
        ][move]()


@pytest.mark.parametrize("seed", range(8))
def test_random_tangles(seed):
    found = []
    for native in (False, True):
        model, batch_size = Tangle(seed), [1, 5, 1, 35][seed % 4]
        choices = {"optimizer": SGD(model.parameters(), 0.01), "batch_size": batch_size, "seed": 0}
        history = fit(model, X, X[:, 0], steps=3, native=native, **choices)
        assert history.replayed == 0
        found.append([*history.loss, *(p.data for p in model.parameters())])
    np.testing.assert_allclose(found[1], found[0], rtol=1e-9, atol=1e-11)


def test_scores_that_are_all_minus_infinity_are_not_mixed_up_with_padding():
    def model(x):
        return [softmax([score * 1e308 for score in x[:n]])[0] for n in range(5, 9)]

    class Scores(Module):
        __call__ = staticmethod(model)

    rows = [[0.0] * 8, [-9.0] * 8]  # whose products overflow
    assert Scores().predict(rows, native=True).tolist() == [[1 / 5, 1 / 6, 1 / 7, 1 / 8]] * 2


@pytest.mark.parametrize(
    "make, batch_size",
    [(lambda p: SGD(p, 0.05), 1), (lambda p: SGD(p, 0.05, 0.9), 7), (Adam, 7), (Rprop, None)],
    ids=["plain", "momentum", "Adam", "Rprop"],
)
def test_steps_that_nobody_looks_at_give_the_same_bits(make, batch_size):
    found = []
    for callback in (None, lambda history: None):
        net = MLP(9, [11, 2], seed=0)
        optimizer = make(net.parameters())
        choices = {"optimizer": optimizer, "batch_size": batch_size, "callback": callback}
        fit(net, X, X[:, :2] / 9, steps=6, seed=0, native=True, **choices)
        found.append(([p.data for p in net.parameters()], optimizer.memory))
    assert found[0] == found[1]


def test_a_momentum_that_starts_from_0():
    class Late(SGD):
        def settings(self):
            return 0.01, 0.5 * (self.step_count > 3), 0.0

    found = []
    for native in (False, True):
        net = MLP(9, [11, 2], seed=0)
        fit(net, X, X[:, :2], optimizer=Late(net.parameters(), 0.01), epochs=8, native=native)
        found.append([p.data for p in net.parameters()])
    np.testing.assert_allclose(found[1], found[0], rtol=1e-10)


def test_a_batch_in_parts_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(Workspace, "_tile", lambda *_: 8)
    monkeypatch.setattr(Workspace, "_parts", lambda *_: 4)
    (x, y), found = sentences(50, 4, tokens=5), []
    for native, count in [(False, 1), (True, 1), (True, 3)]:
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        model = LSTM(5, 3, 5)
        choices = {"loss": sequence_cross_entropy, "batch_size": 41, "seed": 0, "native": native}
        history = fit(model, x, y, optimizer=SGD(model.parameters(), 0.5), epochs=3, **choices)
        found.append([*history.loss, *(p.data for p in model.parameters())])
    assert found[1] == found[2]
    np.testing.assert_allclose(found[1], found[0], rtol=1e-10)


@pytest.mark.parametrize("batch_size", [3, 16])
def test_a_large_matrix_under_a_small_batch(batch_size):
    x, found = np.tile(X[:, :5], 9), []
    for native in (False, True):
        net = MLP(45, [47, 2], activation="tanh", seed=0)
        choices = {"optimizer": SGD(net.parameters(), 0.01), "batch_size": batch_size, "seed": 0}
        fit(net, x, X[:, :2], steps=3, native=native, **choices)
        found.append([p.data for p in net.parameters()])
    np.testing.assert_allclose(found[1], found[0], rtol=1e-10)
