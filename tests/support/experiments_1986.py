"""Two experiments of Rumelhart, Hinton and Williams (1986), for the tests and the benchmark."""

import random
import warnings

import numpy as np

from chalkgrad.engine import relu, total
from chalkgrad.nn import MLP, SGD, Layer, Module, datasets, fit, uniform

SEEDS = range(20)


def symmetry_net(seed):
    return MLP(6, [2, 1], activation="sigmoid", output="sigmoid", init=uniform(0.3), seed=seed)


def learn_symmetry(seed, lr, sweeps):
    net = symmetry_net(seed)
    optimizer = SGD(net.parameters(), lr=lr, momentum=0.9)
    X, Y = datasets.symmetry()
    fit(net, X, Y, optimizer=optimizer, epochs=sweeps, reduction="sum", progress=False)
    return net


def solves_symmetry(net):
    X, Y = datasets.symmetry()
    return bool(np.abs(net.predict(X) - Y).max() < 0.2)


class FamilyNet(Module):
    def __init__(self, seed):
        options = {"activation": "sigmoid", "init": uniform(1), "seed": random.Random(seed)}
        self.person, self.relation = Layer(24, 6, **options), Layer(12, 6, **options)
        self.rest = MLP(12, [12, 6, 24], output="sigmoid", **options)

    def __call__(self, x):
        return self.rest(self.person(x[:24]) + self.relation(x[24:]))


def error_beyond_margin(outputs, targets):
    return total(relu(abs(a - y) - 0.2) ** 2 for a, y in zip(outputs, targets, strict=True)) / 2


def learn_families(seed):
    """How many of the 100 training questions, and of the 4 held out, end up right."""
    X, Y = datasets.family_trees()
    held_out, trained = np.split(np.random.default_rng(seed).permutation(104), [4])
    net = FamilyNet(seed)
    optimizer = SGD(net.parameters(), lr=0, decay=0.002)
    options = {"loss": error_beyond_margin, "reduction": "sum", "progress": False}
    for sweeps, lr, momentum in [(20, 0.05, 0.5), (1480, 0.1, 0.9)]:  # ten times the paper's rates
        optimizer.lr, optimizer.momentum = lr, momentum
        with warnings.catch_warnings(action="ignore"):  # the first 20 sweeps learn only the means
            fit(net, X[trained], Y[trained], optimizer=optimizer, epochs=sweeps, **options)
    right = ((net.predict(X) > 0.5) == Y).all(axis=1)
    return int(right[trained].sum()), int(right[held_out].sum())
