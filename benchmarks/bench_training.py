"""`fit` and `jit` beside JAX, PyTorch, micrograd and CasADi, in float64.

Our times are of whole calls of `fit`, so they include drawing the batches and making the list of
losses. Like JAX, they reuse what an earlier call compiled.
"""

import time

import casadi
import jax
import jax.numpy as jnp
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from chalkgrad import nn
from chalkgrad.engine import jit, sin

from .harness import duration, race, table
from .training_peers import Job, in_jax, in_micrograd, in_torch
from .training_runs import python, rows_of

SYMMETRY = Job(
    [6, 2, 1], "sigmoid", "half_squared_error", 64, None, 50_000, 0.1, 0.9, output="sigmoid"
)
JOBS = [  # each with its goal, as a ratio to the fastest peer
    (SYMMETRY, 2),
    (Job([2, 16, 16, 1], "relu", "hinge", 100, None, 20_000, 0.05), 2),
    (Job([2, 16, 16, 1], "relu", "half_squared_error", 100, 1, 1_000_000, 0.01), 2),
    (Job([4, 12, 12, 3], "gelu", "cross_entropy", 150, 16, 20_000, 0.01, adam=True), 2),
    (Job([10, 30, 5], "softplus", "binary_cross_entropy", 500, 50, 10_000, 0.01, adam=True), 2),
    (Job([3, 20, 10, 10, 2], "silu", "half_squared_error", 400, 24, 10_000, 0.02, 0.9), 2),
    (Job([64, 64, 10], "tanh", "cross_entropy", 1800, 32, 10_000, 0.05), 1),
    (Job([784, 128, 10], "relu", "cross_entropy", 6000, 64, 5_000, 0.01), 1),
    (Job([400, 200, 20], "relu", "cross_entropy", 4000, 48, 6_000, 0.01), 1),
]
CHECKED_STEPS = 20


def in_chalkgrad(job, steps):
    net = job.net()
    parameters = net.parameters()
    start = [p.data for p in parameters]

    def train():
        for p, number in zip(parameters, start, strict=True):
            p.data = number
        choices = {"loss": getattr(nn, job.loss), "batch_size": job.batch_size, "progress": False}
        optimizer = job.optimizer(parameters)
        return nn.fit(net, job.X, job.Y, optimizer=optimizer, steps=steps, seed=0, **choices)

    return train


def training_row(job, goal):
    rows = rows_of(job.examples, job.batch_size, job.steps)
    jax_rows = rows if job.batch_size else np.zeros(job.steps)  # which it has no need to read
    rivals = {  # the slower ones take fewer steps
        "chalkgrad": in_chalkgrad(job, job.steps),
        "JAX": in_jax(job, jax_rows),
        "PyTorch": in_torch(job, rows[:300]),
    }
    if job.loss == "hinge":
        rivals["micrograd"] = in_micrograd(job, rows[: 200 // rows.shape[1]])
    results = {name: train() for name, train in rivals.items()}
    losses = {name: np.asarray(getattr(each, "loss", each)) for name, each in results.items()}
    for theirs in losses.values():
        first = theirs[:CHECKED_STEPS]
        np.testing.assert_allclose(first, losses["chalkgrad"][: len(first)], rtol=1e-7, atol=1e-12)
    times = {name: taken / len(losses[name]) for name, taken in race(rivals, 3, 0.1).items()}
    ours = times.pop("chalkgrad")
    peers = [duration(times[p]) if p in times else "" for p in ("JAX", "PyTorch", "micrograd")]
    return job, duration(ours), *peers, f"{min(times.values()) / ours:.1f}×", f"{goal}×"


def swing(state, length, drag, sine):
    angle, speed = state
    speed = speed - 0.01 * (9.81 / length * sine(angle) + drag * speed)
    return angle + 0.01 * speed, speed


def pendulum(steps, sine):
    def final_angle(angle, speed, length, drag):
        state = angle, speed
        for _ in range(steps):
            state = swing(state, length, drag, sine)
        return state[0]

    return final_angle


def pendulum_row(steps):
    point = [1.0, 0.0, 1.5, 0.1]
    started = time.perf_counter()
    ours = jit(pendulum(steps, sin))
    value, gradient = ours.value_and_grad(*point)
    first_call = time.perf_counter() - started

    symbols = casadi.SX.sym("point", 4)
    angle = pendulum(steps, casadi.sin)(*casadi.vertsplit(symbols))
    both = casadi.vertcat(angle, casadi.gradient(angle, symbols))
    # Its buffers skip the conversions that take most of the time of an ordinary call.
    buffer, in_casadi = casadi.Function("f", [symbols], [both], {"cse": True}).buffer()
    given, found = np.array(point), np.zeros(5)
    buffer.set_arg(0, memoryview(given))
    buffer.set_res(0, memoryview(found))
    in_casadi()

    def scanned(p):
        def step(state, _):
            return swing(state, p[2], p[3], jnp.sin), None

        return jax.lax.scan(step, (p[0], p[1]), length=steps)[0][0]

    traced, on_device = jax.jit(jax.value_and_grad(scanned)), jnp.array(point)
    np.testing.assert_allclose(found, [value, *gradient], rtol=1e-9)
    np.testing.assert_allclose(np.hstack(traced(on_device)), [value, *gradient], rtol=1e-9)
    times = race(
        {
            "chalkgrad": lambda: ours.value_and_grad(*point),
            "CasADi": in_casadi,
            "JAX": lambda: traced(on_device)[0].block_until_ready(),
        }
    )
    ratio = min(times["CasADi"], times["JAX"]) / times["chalkgrad"]
    return steps, *map(duration, times.values()), f"{ratio:.1f}×", duration(first_call)


MOONS = """
import numpy as np
t = np.linspace(0, np.pi, 50)
X = np.vstack([np.c_[np.cos(t), np.sin(t)], np.c_[1 - np.cos(t), 0.5 - np.sin(t)]])
Y = np.repeat([-1.0, 1.0], 50)
"""
MOONS_IN_CHALKGRAD = """
from chalkgrad.nn import MLP, fit, hinge
assert fit(MLP(2, [16, 16, 1], seed=0), X, Y, loss=hinge, steps=1000).loss[-1] < 0.05
"""
MOONS_IN_JAX = """
import jax
jax.config.update("jax_enable_x64", True)
rng = np.random.default_rng(0)
start = [(rng.uniform(-1, 1, (a, b)), np.zeros(b)) for a, b in [(2, 16), (16, 16), (16, 1)]]
def cost(layers, x=X):
    for w, b in layers[:-1]:
        x = jax.nn.relu(x @ w + b)
    return jax.nn.relu(1 - Y * (x @ layers[-1][0] + layers[-1][1])[:, 0]).mean()
def step(layers, _):
    loss, gradient = jax.value_and_grad(cost)(layers)
    return jax.tree.map(lambda w, g: w - 0.1 * g, layers, gradient), loss
assert np.asarray(jax.jit(lambda p: jax.lax.scan(step, p, length=1000))(start)[1])[-1] < 0.05
"""
GROWTH = """
import re, sys, time
import numpy as np
from chalkgrad.nn import MLP, cross_entropy, fit, he
net, rng = MLP(784, [int(sys.argv[1]), 10], init=he(), seed=0), np.random.default_rng(0)
X, Y = rng.random((6000, 784)), rng.integers(0, 10, 6000)
run = fit(net, X, Y, loss=cross_entropy, steps=1, batch_size=64, native=True, progress=False)
status = open("/proc/self/status").read() if sys.platform == "linux" else "VmHWM: 0"
print(len(net.parameters()), run.seconds, re.search(r"VmHWM:\\s*(\\d+)", status)[1])
"""


def start_up_rows():
    programs = {"chalkgrad": MOONS_IN_CHALKGRAD, "JAX": MOONS_IN_JAX}
    times = race({name: lambda p=p: python(MOONS + p) for name, p in programs.items()}, 3, 0)
    yield *map(duration, times.values()), f"{times['JAX'] / times['chalkgrad']:.1f}×"


def growth_rows():
    for hidden in (13, 128, 1280):
        parameters, taken, kilobytes = map(float, python(GROWTH, hidden).split())
        memory = f"{kilobytes / 1024:.0f} MB" if kilobytes else ""
        yield f"784-{hidden}-10", f"{parameters:,.0f}", duration(taken), memory


def digits_rows():
    X, Y = load_digits(return_X_y=True)
    X, held_X, Y, held_Y = train_test_split(X / 16, Y, test_size=0.25, random_state=0)
    for seed in range(3):
        net = nn.MLP(64, [32, 10], init=nn.he(), seed=seed)
        choices = {"loss": nn.cross_entropy, "optimizer": nn.Adam(net.parameters(), 0.005)}
        history = nn.fit(net, X, Y, epochs=100, batch_size=32, seed=seed, **choices)
        right = np.mean(net.predict(held_X).argmax(axis=1) == held_Y)
        yield seed, duration(history.seconds), f"{right:.1%}"


def main():
    header = ["Work", "chalkgrad", "JAX", "PyTorch", "micrograd", "Against the fastest", "Goal"]
    table("One training step", header, (training_row(*job) for job in JOBS))
    header = ["Steps", "chalkgrad", "CasADi", "JAX", "Against the fastest", "Our first call"]
    table("A pendulum's value and gradient", header, map(pendulum_row, (500, 5000)))
    header = ["chalkgrad", "JAX", "Ratio"]
    table("From starting Python to a trained moons model", header, start_up_rows())
    header = ["Net", "Parameters", "First step", "Peak memory, with 38 MB of data"]
    table("Recording and compiling, in a new process", header, growth_rows())
    table("Digits, 64-32-10", ["Seed", "Training", "Right, of a held-out quarter"], digits_rows())


if __name__ == "__main__":
    main()
