"""How `explain` and `diagnose` grow with the graph, beside the backward pass itself."""

import gc
import random
import time
import tracemalloc

import numpy as np

from chalkgrad import nn
from chalkgrad.engine import Value, diagnose, topological_order, total, trace
from chalkgrad.viz import explain, matrix_rules

from .harness import duration, seconds, table


def chain(nodes):
    link = x = Value(0.5)
    for _ in range(nodes):
        link = link.sin()
    return link, x


def ladder(nodes):
    """Its count of paths has a tenth as many digits as it has nodes."""
    rung = x = Value(0.5)
    for _ in range(nodes // 3):
        rung = rung * 0.75 + rung * 0.25
    return rung, x


def batch(nodes):
    """A hinge loss over many examples, with one dead unit to find."""
    net, rng = nn.MLP(2, [3, 1], seed=1), random.Random(1)
    net.bias(5).data = -100
    points = [(rng.gauss(0, 1), rng.gauss(0, 1)) for _ in range(nodes // 10)]
    return total(nn.hinge(net(x), rng.choice((-1, 1))) for x in points), net.weight(1, 3)


def timed(work, size):
    """A large graph is timed once, in processor time, to keep the suite short."""
    if size < 100_000:
        return seconds(work, rounds=3)
    gc.collect()
    start = time.process_time()
    work()
    return time.process_time() - start


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(shape, size):
    root, wrt = shape(size)
    order = topological_order(root)
    root.backward()

    def explained():
        assert explain(root, wrt).total == wrt.grad

    works = {"explain": explained, "diagnose": lambda: diagnose(root)}
    times = {name: timed(work, size) for name, work in works.items()}
    sizes = {name: peak_bytes(work) for name, work in works.items()}
    backward = timed(root.backward, size)
    return [shape.__name__, f"{len(order):,}", duration(backward / len(order))] + [
        f"{duration(times[name] / len(order))}, {sizes[name] / len(order):.0f} B" for name in works
    ]


def shown(root, wrt):
    """Seconds to explain and print, and to explain and display with the picture."""
    return [
        duration(seconds(lambda show=show: show(explain(root, wrt)), rounds=3))
        for show in (str, lambda why: why._repr_html_())
    ]


def everyday_graphs():
    yield "a ladder of 200 diamonds", *shown(*ladder(600))
    for sizes, examples in ([2, 2, 2], 1), ([2, 16, 16, 1], 100), ([784, 128, 10], 1):
        net, rng = nn.MLP(sizes[0], sizes[1:], init=nn.he(), seed=1), random.Random(1)
        inputs = [[rng.random() for _ in range(sizes[0])] for _ in range(examples)]
        loss = total(nn.half_squared_error(net(x), [1] * sizes[-1]) for x in inputs)
        name = f"a {'-'.join(map(str, sizes))} net, batch of {examples}"
        yield name, *shown(loss, net.parameters()[0])


def matrices():
    """A traced two-layer net and a recurrence, each at ten times the size before."""
    rng = np.random.default_rng(1)
    for inputs, hidden in (7, 10), (97, 100), (317, 313):
        W1, W2 = (Value.array(rng.normal(size=x) / 10) for x in [(hidden, inputs), (3, hidden)])
        with trace():
            loss = ((W2 @ np.tanh(W1 @ rng.normal(size=inputs))) ** 2).sum()
        yield f"{W1.size + W2.size:,} weights", *in_matrices(loss, W1)
    for steps in 10, 100, 1000:
        W, h = Value.array(rng.normal(size=(3, 3))), np.ones(3)
        with trace():
            for x in rng.normal(size=(steps, 3)):
                h = np.tanh(W @ h + x)
        yield f"{steps:,} time steps", *in_matrices(h.sum(), W)


def in_matrices(loss, W):
    works = (lambda: matrix_rules(loss).code, lambda: explain(loss, W)._repr_html_())
    return [duration(timed(work, len(topological_order(loss)) * 5)) for work in works]


if __name__ == "__main__":
    table("Explaining one gradient", ["graph", "as text", "in a notebook"], everyday_graphs())
    table("In matrices", ["graph", "lines of NumPy", "explain, in a notebook"], matrices())
    table(
        "Time and peak memory for each node",
        ["graph", "nodes", "backward()", "explain", "diagnose"],
        (measure(shape, size) for shape in (chain, ladder, batch) for size in (10**4, 10**6)),
    )
