"""Updating the weights and zeroing their gradients, beside a plain class with four slots."""

import random
import statistics
import time

from chalkgrad.engine import Value
from chalkgrad.nn import SGD, Adam

from . import four_slots
from .harness import duration, table

RATE, BETA1, BETA2, EPS = 0.01, 0.9, 0.999, 1e-8


def descent_by_hand(params):
    def step(rate=RATE):
        for p in params:
            p.data -= rate * p.grad
            p.grad = 0

    return step


def adam_by_hand(params):
    means, squares, steps = [0.0] * len(params), [0.0] * len(params), [0]

    def step(beta1=BETA1, beta2=BETA2, eps=EPS):
        steps[0] += 1
        rate, correction = RATE / (1 - beta1 ** steps[0]), 1 / (1 - beta2 ** steps[0])
        for i, p in enumerate(params):
            g = p.grad
            means[i] = mean = beta1 * means[i] + (1 - beta1) * g
            squares[i] = square = beta2 * squares[i] + (1 - beta2) * g * g
            p.data -= rate * mean / ((square * correction) ** 0.5 + eps)
            p.grad = 0

    return step


def by_optimizer(kind):
    def prepare(params):
        optimizer = kind(params, RATE)

        def step():
            optimizer.step()
            optimizer.zero_grad()

        return step

    return prepare


ROWS = [
    ("`p.data -= lr * p.grad`, then `p.grad = 0`", descent_by_hand, descent_by_hand),
    ("`SGD`'s `step()` and `zero_grad()`", by_optimizer(SGD), descent_by_hand),
    ("`Adam`'s, likewise", by_optimizer(Adam), adam_by_hand),
]


def row(name, ours, plain, size):
    """The two take turns. Before each, the gradients are set, off the clock."""
    rng = random.Random(0)
    sides = [[kind(0.5) for _ in range(size)] for kind in (Value, four_slots.Value)]
    steps, times = [ours(sides[0]), plain(sides[1])], [[], []]
    steps[0].__code__ = steps[0].__code__.replace()  # CPython tunes each copy to the class it meets
    for _ in range(200):
        gradients = [rng.gauss(0, 1) for _ in range(size)]
        for params, step, taken in zip(sides, steps, times, strict=True):
            for p, gradient in zip(params, gradients, strict=True):
                p.grad = gradient
            started = time.perf_counter()
            step()
            taken.append(time.perf_counter() - started)
    assert all(abs(a.data - b.data) < 1e-9 for a, b in zip(*sides, strict=True))
    mine, theirs = map(statistics.median, times)
    return name, size, duration(mine), duration(theirs), f"{mine / theirs:.1f}"


if __name__ == "__main__":
    header = ["Work", "Parameters", "chalkgrad", "Plain, by hand", "Times as long"]
    table("One update", header, (row(*job, size) for job in ROWS for size in (41, 337, 4192)))
