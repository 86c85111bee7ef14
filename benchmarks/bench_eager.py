"""Forward plus backward in the eager engine, beside other engines of scalars."""

import gc
import itertools
import math
import random
import statistics
import subprocess
import sys
import tracemalloc

import micrograd.engine
import micrograd.nn

import chalkgrad.engine
import chalkgrad.nn

from . import four_slots
from .harness import duration, race, seconds, table


def moons(count=100):
    rng = random.Random(0)
    for index in range(count):
        angle, side = math.pi * index / count, index % 2
        point = (
            (1 - math.cos(angle), 0.5 - math.sin(angle))
            if side
            else (math.cos(angle), math.sin(angle))
        )
        yield [x + rng.gauss(0, 0.1) for x in point], 2.0 * side - 1


MOONS = list(moons())


def readme_expression(leaf):
    """The example that micrograd's README gives: 27 nodes here."""

    def work():
        a, b = leaf(-4.0), leaf(2.0)
        c = a + b
        d = a * b + b**3
        c = c + (c + 1)
        c = c + (1 + c + (-a))
        d = d + (d * 2 + (b + a).relu())
        d = d + (3 * d + (b - a).relu())
        f = (c - d) ** 2
        g = f / 2.0 + 10.0 / f
        g.backward()
        return [a.grad, b.grad]

    return work


def sums_and_products(leaf):
    """30 nodes with no constant, subtraction or division, where micrograd makes no extra nodes."""

    def work():
        a, b, c = leaf(0.5), leaf(-0.25), leaf(0.75)
        s = a
        for _ in range(9):
            s = (s * b + c) * a
        s.backward()
        return [a.grad, b.grad, c.grad]

    return work


def moons_step(model, parameters):
    def work():
        losses = [(1 + -y * model(x)).relu() for x, y in MOONS]
        loss = sum(losses) * (1 / len(losses)) + 1e-4 * sum(p * p for p in parameters)
        for p in parameters:
            p.grad = None if hasattr(p, "requires_grad") else 0.0
        loss.backward()
        return [p.grad for p in parameters]

    return work


def moons_by_operators(leaf):
    rng = random.Random(1)
    layers = [
        [([leaf(rng.uniform(-1, 1)) for _ in range(nin)], leaf(0.0)) for _ in range(nout)]
        for nin, nout in ((2, 16), (16, 16), (16, 1))
    ]

    def model(x):
        for layer in layers:
            sums = [sum((w * v for w, v in zip(ws, x, strict=True)), b) for ws, b in layer]
            x = [z.relu() for z in sums] if layer is not layers[-1] else sums
        return x[0]

    return moons_step(model, [p for layer in layers for ws, b in layer for p in (*ws, b)])


def moons_by_nn(nn):
    random.seed(1)
    model = nn.MLP(2, [16, 16, 1])
    return moons_step(model, model.parameters())


def transformer_by_operators(leaf, width=16, heads=4, tokens=(26, 4, 12, 12, 0, 26)):
    """One training step's loss and gradient, for a one-block transformer on a four-letter name."""
    rng = random.Random(0)

    def matrix(rows, columns):
        return [[leaf(rng.gauss(0, 0.08)) for _ in range(columns)] for _ in range(rows)]

    shapes = [(27, width), (16, width), *[(width, width)] * 4, (4 * width, width)]
    matrices = [matrix(*shape) for shape in (*shapes, (width, 4 * width), (27, width))]
    of_token, of_position, query, key, value, mix, up, down, out = matrices
    parameters = [p for W in matrices for weights in W for p in weights]

    def dot(a, b):
        return sum(p * q for p, q in zip(a, b))  # noqa: B905

    def linear(W, x):
        return [dot(weights, x) for weights in W]

    def plus(a, b):
        return [p + q for p, q in zip(a, b, strict=True)]

    def norm(x):
        scale = (dot(x, x) / len(x) + 1e-5) ** -0.5
        return [entry * scale for entry in x]

    def softmax(scores):
        top = max(score.data for score in scores)
        exps = [(score - top).exp() for score in scores]
        whole = sum(exps)
        return [e / whole for e in exps]

    def work():
        keys, values, losses, size = [], [], [], width // heads
        for position, (token, following) in enumerate(itertools.pairwise(tokens)):
            x = norm(plus(of_token[token], of_position[position]))
            h = norm(x)
            q, heard = linear(query, h), []
            keys.append(linear(key, h))
            values.append(linear(value, h))
            for start in range(0, width, size):
                head = slice(start, start + size)
                shares = softmax([dot(q[head], k[head]) / size**0.5 for k in keys])
                heard += [dot(shares, [v[start + i] for v in values]) for i in range(size)]
            x = plus(x, linear(mix, heard))
            x = plus(x, linear(down, [z.relu() for z in linear(up, norm(x))]))
            losses.append(-softmax(linear(out, x))[following].log())
        for p in parameters:
            p.grad = 0.0
        (sum(losses) / len(losses)).backward()
        return [p.grad for p in parameters]

    return work


def row(name, ours, peer, rounds=7):
    for a, b in zip(ours(), peer(), strict=True):
        assert math.isclose(a, float(b), rel_tol=1e-9, abs_tol=1e-12), name
    times = race({"ours": ours, "peer": peer}, rounds, at_least=0.5)
    ratio = f"{times['peer'] / times['ours']:.1f}×"
    return name, duration(times["ours"]), duration(times["peer"]), ratio


def against(leaf, rounds):
    for name, make in (
        ("micrograd's README expression, 27 nodes", readme_expression),
        ("sums and products alone, 30 nodes", sums_and_products),
        ("a moons step, operator by operator", moons_by_operators),
    ):
        yield row(name, make(chalkgrad.engine.Value), make(leaf), rounds)


def against_micrograd():
    yield from against(micrograd.engine.Value, rounds=7)
    yield row("a moons step through `nn`", moons_by_nn(chalkgrad.nn), moons_by_nn(micrograd.nn))


def against_four_slots():
    yield from against(four_slots.Value, rounds=7)
    leaves = chalkgrad.engine.Value, four_slots.Value
    yield row("a transformer step, operator by operator", *map(transformer_by_operators, leaves))


def against_torch():
    import torch  # last, so that its objects do not slow micrograd's garbage collections

    return against(lambda x: torch.tensor(x, dtype=torch.float64, requires_grad=True), rounds=3)


def tree(leaf, nodes):
    """A balanced graph, which micrograd's recursion can sort at any size."""
    x = leaf(1.0)
    level = [x * x for _ in range(nodes // 2)]
    while len(level) > 1:
        level = [level[i] + level[i + 1] for i in range(0, len(level), 2)]
    return level[0]


def bytes_per_node(leaf, nodes=2**17):
    tracemalloc.start()
    root = tree(leaf, nodes)
    built = tracemalloc.get_traced_memory()[0]
    root.backward()
    gc.collect()
    after = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return round(built / nodes), round(after / nodes)


def chain(nodes):
    y = x = chalkgrad.engine.Value(1.0)
    for _ in range(nodes // 2):
        y = y * x + x
    y.backward()


def import_time():
    code = "from time import perf_counter as t; s = t(); import chalkgrad.engine; print(t() - s)"
    return statistics.median(
        float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9)
    )


if __name__ == "__main__":
    table("Against micrograd", ["Work", "chalkgrad", "micrograd", "Faster by"], against_micrograd())
    header = ["Work", "chalkgrad", "four slots", "Faster by"]
    table("Against a class in microgpt's style", header, against_four_slots())
    table(
        "Bytes per node (tracemalloc)",
        ["Engine", "Built", "After backward"],
        ((e.__name__, *bytes_per_node(e.Value)) for e in (chalkgrad.engine, micrograd.engine)),
    )
    table(
        "A chain, forward and backward",
        ["Nodes", "Per node"],
        ((f"{n:,}", duration(seconds(lambda n=n: chain(n), 3) / n)) for n in (10**4, 10**5, 10**6)),
    )
    table("Start-up", ["Work", "Time"], [("`import chalkgrad.engine`", duration(import_time()))])
    table("Against PyTorch scalars", ["Work", "chalkgrad", "PyTorch", "Faster by"], against_torch())
