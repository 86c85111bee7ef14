"""Checkers of hand-written NumPy derivatives: how often each is wrong, and how long it takes."""

import math
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import jax
import jax.test_util
import numpy as np
import scipy.optimize
import torch
from hypothesis import settings

from chalkgrad.engine import erf, exp, log, sqrt
from chalkgrad.engine.check import assert_gradients, gradcheck

from .harness import duration, race, seconds, table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
import supplied_cases as library

jax.config.update("jax_enable_x64", True)
torch.set_num_threads(1)
warnings.simplefilter("ignore")


def with_scipy(f, back, point):
    """check_grad gives only a distance. Here it fails past 1e-6 * (1 + the gradient's length)."""
    up = np.random.default_rng(0).normal(size=np.shape(f(*point)))
    cuts = np.cumsum([np.size(x) for x in point])[:-1]

    def parts(x):
        return [a.reshape(np.shape(b)) for a, b in zip(np.split(x, cuts), point, strict=True)]

    def gradient(x):
        return np.concatenate([np.ravel(g) for g in back(up, *parts(x))])

    x = np.concatenate([np.ravel(x) for x in point])
    distance = scipy.optimize.check_grad(lambda x: np.sum(up * f(*parts(x))), gradient, x)
    return "right" if distance <= 1e-6 * (1 + np.linalg.norm(gradient(x))) else "wrong"


def with_torch(f, back, point):
    class Layer(torch.autograd.Function):
        @staticmethod
        def forward(context, *xs):
            context.xs = [x.detach().numpy() for x in xs]
            return torch.tensor(f(*context.xs))

        @staticmethod
        def backward(context, up):
            return tuple(map(torch.tensor, back(up.numpy(), *context.xs)))

    xs = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in point]
    return "right" if torch.autograd.gradcheck(Layer.apply, xs, raise_exception=False) else "wrong"


def with_jax(f, back, point):
    """What check_grads runs for reverse mode, here on a vjp that JAX need not trace."""

    def vjp(*xs):
        return f(*xs), lambda up: tuple(back(up, *xs))

    try:
        jax.test_util.check_vjp(f, vjp, tuple(map(np.asarray, point)))
    except AssertionError:
        return "wrong"
    return "right"


def with_chalkgrad(f, back, point):
    return gradcheck(f, *point, vjp=back).verdict


CHECKERS = {
    "chalkgrad": with_chalkgrad,
    "SciPy": with_scipy,
    "torch": with_torch,
    "JAX": with_jax,
}


def verdict_rows():
    cases = list(library.cases(seed=100))
    for name, check in CHECKERS.items():
        counts = defaultdict(Counter)
        for case in cases:
            counts[case.faulty][check(case.f, case.back, case.point)] += 1
        good, bad = counts[False], counts[True]
        unsure = (good + bad).total() - sum((good + bad)[k] for k in ("right", "wrong", "kink"))
        alarms, misses = good["wrong"], bad["right"] + bad["kink"]
        yield name, f"{alarms} of {good.total()}", f"{misses} of {bad.total()}", unsure


def net_rows():
    loss, gradient, point = library.two_layer_net(89, 100, 10, batch=64)
    assert sum(x.size for x in point) == 10_010

    def back(up, *xs):
        return [up * g for g in gradient(*xs)]

    wrong = library.slipped(back, 1.001, 0, 4321)
    assert gradcheck(loss, *point, vjp=wrong).worst.name == "W1[43, 21]"
    rivals = {
        "chalkgrad": lambda: with_chalkgrad(loss, back, point),
        "chalkgrad, locating one entry that is off by 1e-3": lambda: with_chalkgrad(
            loss, wrong, point
        ),
        "SciPy": lambda: with_scipy(loss, back, point),
        "torch": lambda: with_torch(loss, back, point),
    }
    for name, time in race(rivals, rounds=3).items():
        yield name, rivals[name](), duration(time)


def black_scholes(S, K, r, sigma, T):
    d1 = (log(S / K) + (r + sigma**2 / 2) * T) / (sigma * sqrt(T))
    n1, n2 = ((1 + erf(d / math.sqrt(2))) / 2 for d in (d1, d1 - sigma * sqrt(T)))
    return S * n1 - K * exp(-r * T) * n2


def search_rows():
    domains = (50, 150), (50, 150), (0, 0.1), (0.05, 0.6), (0.1, 3)
    seeded = settings(derandomize=True)
    for name, f, vjp in (
        ("on Values", black_scholes, None),
        ("in NumPy, with its Greeks by hand", library.black_scholes, library.black_scholes_back),
    ):
        search = lambda f=f, vjp=vjp: assert_gradients(f, *domains, vjp=vjp, settings=seeded)  # noqa: E731
        yield name, duration(seconds(search, rounds=3))


if __name__ == "__main__":
    table(
        "Eleven layers, right and with slips from 2 down to 1e-5. An alarm at a kink is false.",
        ["checker", "false alarms", "misses", "inconclusive"],
        verdict_rows(),
    )
    table("A NumPy net of 10,010 parameters", ["checker", "verdict", "time"], net_rows())
    table("assert_gradients on Black-Scholes", ["written", "time"], search_rows())
