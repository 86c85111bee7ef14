"""`jit` beside CasADi on graphs with no pattern: the first result, and each later call.

The first result is timed in a new process, from the Python function to its value and gradient. It
includes loading whatever a library loads on first use, but not `import`.
"""

import random
import subprocess
import sys
import time

import casadi
import numpy as np

from chalkgrad.engine import jit, tanh

from .harness import duration, race, table

POINT = [0.1 * i - 0.35 for i in range(8)]
REACH = {"deep": 30, "wide": 10**9}  # how far back a node looks for its operands


def random_function(size, shape, tanh, seed=0):
    """Each node is tanh, +, - or × of earlier ones. The result is the sum of the loose ends."""
    rng, lines, loose = random.Random(seed), [], set()
    bounds = [1.0] * len(POINT)
    while len(lines) + len(loose) < size:
        a, b = rng.sample(range(max(0, len(bounds) - REACH[shape]), len(bounds)), 2)
        op = rng.choice("t+-*") if max(bounds[a], bounds[b]) < 4 else "t"
        if op == "t":
            a = b = max(a, b, key=bounds.__getitem__)
        loose -= {a, b}
        loose.add(len(bounds))
        bounds.append({"t": 1.0, "*": bounds[a] * bounds[b]}.get(op, bounds[a] + bounds[b]))
        lines.append((op, a, b))
    ends = sorted(loose)

    def f(*point):
        v = list(point)
        for op, a, b in lines:
            x, y = v[a], v[b]
            v.append(
                tanh(x) if op == "t" else x + y if op == "+" else x - y if op == "-" else x * y
            )
        return sum(v[end] for end in ends)

    return f


def in_chalkgrad(f):
    compiled = jit(f)
    return lambda: compiled.value_and_grad(*POINT)


def in_casadi(f):
    symbols = casadi.SX.sym("point", len(POINT))
    y = f(*casadi.vertsplit(symbols))
    both = casadi.vertcat(y, casadi.gradient(y, symbols))
    # Its buffers skip the conversions that take most of the time of an ordinary call.
    buffer, run = casadi.Function("f", [symbols], [both]).buffer()
    given, found = np.array(POINT), np.zeros(1 + len(POINT))
    buffer.set_arg(0, memoryview(given))
    buffer.set_res(0, memoryview(found))

    def call(keep=(buffer, given)):
        run()
        return found

    return call


RIVALS = {"chalkgrad": (in_chalkgrad, tanh), "CasADi": (in_casadi, casadi.tanh)}


def first_result(name, size, shape):
    prepare, own_tanh = RIVALS[name]
    f = random_function(int(size), shape, own_tanh)
    started = time.perf_counter()
    prepare(f)()
    return time.perf_counter() - started


def row(size, shape):
    calls = {name: make(random_function(size, shape, t)) for name, (make, t) in RIVALS.items()}
    np.testing.assert_allclose(np.hstack(calls["chalkgrad"]()), calls["CasADi"](), rtol=1e-7)
    ours, theirs = race(calls).values()
    command = [sys.executable, "-m", __spec__.name]
    first = [
        min(float(subprocess.check_output([*command, name, str(size), shape])) for _ in range(3))
        for name in RIVALS
    ]
    return size, shape, *map(duration, (*first, ours, theirs)), f"{theirs / ours:.1f}×"


if __name__ == "__main__":
    if sys.argv[1:]:
        print(first_result(*sys.argv[1:]))
    else:
        header = ["Nodes", "Shape", "First result", "CasADi's", "Each call", "CasADi's", "Ratio"]
        rows = (row(size, shape) for size in (500, 5_000, 17_000) for shape in REACH)
        table("A random graph's value and gradient", header, rows)
