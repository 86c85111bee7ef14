"""A hand-written training loop with `@fuse` on its loss. Steps are timed whole, update included.

The two scripts are written as learners write them. Each runs on the four-slot class, on chalkgrad's
eager engine, and fused, and the three must give the same losses.
"""

import math
import random
import subprocess
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace

from chalkgrad import engine, nn

from . import four_slots
from .harness import duration, race, table

TOKENS, END = 27, 26
STEPS_FROM_START = 1000


def _shifted_by_largest(xs):
    top = max(x.data for x in xs)
    return [x - top for x in xs]


def _shifted_by_maximum(xs):
    top = engine.maximum(xs)
    return [x - top for x in xs]


# A script as it was written, and with the edits that docs/native.md describes.
PLAIN = SimpleNamespace(
    Value=four_slots.Value, pick=lambda rows, i: rows[i], shifted=_shifted_by_largest, wrap=None
)
EAGER = SimpleNamespace(**vars(PLAIN) | {"Value": engine.Value})
FUSED = SimpleNamespace(
    Value=engine.Value, pick=engine.lookup, shifted=_shifted_by_maximum, wrap=engine.fuse
)


def names(count: int) -> list[list[int]]:
    """Made-up names, of 2 to 15 letters and 6 on average, as first names are."""
    rng = random.Random(0)
    lengths = [min(max(round(rng.lognormvariate(1.78, 0.235)), 2), 15) for _ in range(count)]
    return [[rng.randrange(END) for _ in range(length)] for length in lengths]


def transformer(
    way: SimpleNamespace, words: list[list[int]], pad: bool = False
) -> Callable[[], float]:
    """microgpt's shape: 4,192 weights, operator by operator, one name a step, and its own Adam."""
    rng, width, heads = random.Random(1), 16, 4
    Value, pick, shifted = way.Value, way.pick, way.shifted

    def matrix(rows, columns):
        return [[Value(rng.gauss(0, 0.08)) for _ in range(columns)] for _ in range(rows)]

    weights = {"token": matrix(TOKENS, width), "place": matrix(16, width)}
    weights |= {name: matrix(width, width) for name in ("query", "key", "value", "mix")}
    weights |= {"up": matrix(4 * width, width), "down": matrix(width, 4 * width)}
    weights["out"] = matrix(TOKENS, width)
    params = [p for rows in weights.values() for row in rows for p in row]

    def dot(a, b):
        return sum(p * q for p, q in zip(a, b))  # noqa: B905

    def linear(name, x):
        return [dot(row, x) for row in weights[name]]

    def plus(a, b):
        return [p + q for p, q in zip(a, b)]  # noqa: B905

    def softmax(scores):
        exps = [score.exp() for score in shifted(scores)]
        whole = sum(exps)
        return [e / whole for e in exps]

    def norm(x):
        scale = (dot(x, x) / len(x) + 1e-5) ** -0.5
        return [entry * scale for entry in x]

    def loss_of(tokens, mask=None):
        keys, values, losses, size = [], [], [], width // heads
        for place in range(len(tokens) - 1):
            x = norm(plus(pick(weights["token"], tokens[place]), weights["place"][place]))
            h = norm(x)
            query, heard = linear("query", h), []
            keys.append(linear("key", h))
            values.append(linear("value", h))
            for start in range(0, width, size):
                head = slice(start, start + size)
                shares = softmax([dot(query[head], key[head]) / size**0.5 for key in keys])
                heard += [dot(shares, [v[start + i] for v in values]) for i in range(size)]
            x = plus(x, linear("mix", heard))
            x = plus(x, linear("down", [z.relu() for z in linear("up", norm(x))]))
            losses.append(-pick(softmax(linear("out", x)), tokens[place + 1]).log())
        return dot(losses, mask) / sum(mask) if mask else sum(losses) / len(losses)

    loss_of = way.wrap(loss_of) if way.wrap else loss_of
    m, v, done = [0.0] * len(params), [0.0] * len(params), 0

    def step():
        nonlocal done
        tokens = [END, *words[done % len(words)], END]
        if pad:  # to one length, and so one recording
            mask = [place < len(tokens) - 1 for place in range(16)]
            loss = loss_of((tokens + [END] * 16)[:17], mask)
        else:
            loss = loss_of(tokens)
        loss.backward()
        done, rate, beta1, beta2 = done + 1, 0.01, 0.85, 0.99
        for i, p in enumerate(params):
            m[i] = beta1 * m[i] + (1 - beta1) * p.grad
            v[i] = beta2 * v[i] + (1 - beta2) * p.grad**2
            m_hat, v_hat = m[i] / (1 - beta1**done), v[i] / (1 - beta2**done)
            p.data -= rate * m_hat / (v_hat**0.5 + 1e-8)
            p.grad = 0
        return loss.data

    return step


def makemore(way: SimpleNamespace, batch_size: int = 32) -> Callable[[], float]:
    """Bengio's model with 11,897 weights, and gradient descent by hand on a new batch each step."""
    rng, start = random.Random(2), {"init": nn.xavier(), "seed": random.Random(3)}
    embed, hidden = nn.Embedding(TOKENS, 10, **start), nn.Layer(30, 200, activation="tanh", **start)
    out = nn.Layer(200, TOKENS, False, **start)
    params = [*embed.parameters(), *hidden.parameters(), *out.parameters()]

    def loss_of(contexts, targets):
        logits = [out(hidden([x for token in row for x in embed(token)])) for row in contexts]
        return engine.mean(map(nn.cross_entropy, logits, targets))

    if way is PLAIN:  # which has no layers, no tanh and no cross-entropy
        twin = {p: way.Value(p.data) for p in params}
        params, rows = list(twin.values()), [[twin[p] for p in row] for row in embed.rows]
        first, second = (
            [([twin[w] for w in unit.w], twin[unit.b]) for unit in layer.neurons]
            for layer in (hidden, out)
        )

        def affine(layer, x):
            return [sum((p * q for p, q in zip(w, x)), b) for w, b in layer]  # noqa: B905

        def tanh(z):
            t = math.tanh(z.data)
            return way.Value(t, (z,), (1 - t * t,))

        def loss_of(contexts, targets):
            costs = []
            for row, target in zip(contexts, targets, strict=True):
                h = [tanh(z) for z in affine(first, [x for token in row for x in rows[token]])]
                logits = way.shifted(affine(second, h))
                costs.append(sum(z.exp() for z in logits).log() - logits[target])
            return sum(costs) / len(costs)

    loss_of = way.wrap(loss_of) if way.wrap else loss_of

    def step():
        contexts = [[rng.randrange(TOKENS) for _ in range(3)] for _ in range(batch_size)]
        loss = loss_of(contexts, [(a + b) % TOKENS for a, b, _ in contexts])
        loss.backward()
        for p in params:
            p.data -= 0.1 * p.grad
            p.grad = 0
        return loss.data

    return step


def compared(title: str, make: Callable[[SimpleNamespace], Callable[[], float]]) -> list[str]:
    steps = {"plain": make(PLAIN), "eager": make(EAGER), "fused": make(FUSED)}
    for losses in zip(*([step(), step(), step()] for step in steps.values()), strict=True):
        assert math.isclose(min(losses), max(losses), rel_tol=1e-9), losses
    plain, eager, fused = race(steps).values()
    return [
        title,
        *map(duration, (plain, eager, fused)),
        f"{plain / fused:.1f}",
        f"{eager / fused:.1f}",
    ]


def from_starting_python(way: str) -> float:
    began = time.perf_counter()
    subprocess.check_call([sys.executable, "-m", __spec__.name, way])
    return time.perf_counter() - began


def main() -> None:
    header = ["Script", "Four slots", "Eager", "Fused", "Times four slots", "Times eager"]
    scripts = {
        "microgpt's shape, 6 letters": lambda way: transformer(way, [[1, 4, 0, 19, 4, 7]]),
        "makemore, batch 32": makemore,
    }
    table("One step, warm", header, (compared(*script) for script in scripts.items()))
    lengths = len(set(map(len, names(STEPS_FROM_START))))
    plain = from_starting_python("plain")
    ways = {"fused": f"fused, {lengths} lengths", "padded": "fused, padded to one length"}
    times = {"four slots": plain} | {ways[way]: from_starting_python(way) for way in ways}
    table(
        f"microgpt's shape: {STEPS_FROM_START:,} steps from starting Python",
        ["Script", "Time", "Times four slots"],
        ([name, duration(taken), f"{plain / taken:.1f}"] for name, taken in times.items()),
    )


if __name__ == "__main__":
    sys.setrecursionlimit(20_000)  # the four-slot class sorts by recursion
    if sys.argv[1:]:
        chosen = PLAIN if sys.argv[1] == "plain" else FUSED
        step = transformer(chosen, names(STEPS_FROM_START), pad=sys.argv[1] == "padded")
        for _ in range(STEPS_FROM_START):
            step()
    else:
        main()
