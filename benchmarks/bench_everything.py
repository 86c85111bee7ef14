"""Every public function and each use of the command, at a small size, then 10 and 100 times that.

A case takes a size and gives the work to time, or that and a peer's, whose results must agree.
"""

import copy
import io
import math
import pickle
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib
import micrograd.engine
import micrograd.nn
import numpy as np
from hypothesis import given, settings
from matplotlib import pyplot

from chalkgrad import engine, nn, viz
from chalkgrad.engine import Value, check
from chalkgrad.engine.ops.catalogue import METHODS
from chalkgrad.nn import MLP, datasets

from .harness import duration, race, table

matplotlib.use("agg")
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
CASES = []


def case(names, counted, small, peer=""):
    return lambda prepare: CASES.append((names, counted, small, peer, prepare))


def numbers(count):
    rng = random.Random(count)
    return [rng.uniform(0.1, 0.9) for _ in range(count)]


def leaves(count):
    return [Value(x) for x in numbers(count)]


def tangle(size, kind=Value):
    """About `size` nodes, each of which reuses earlier ones at random."""
    rng = random.Random(size)
    xs = [kind(x) for x in numbers(4)]
    nodes = list(xs)
    for made in range(size // 4):
        a, b, c = nodes[made // 2], rng.choice(nodes), rng.choice(xs)
        nodes.append((a * c + b * 0.1).relu())
    while len(nodes) > 1:  # in pairs, so that micrograd's recursion can sort it
        nodes = [sum(nodes[i + 1 : i + 2], nodes[i]) for i in range(0, len(nodes), 2)]
    return nodes[0], xs


def spring(steps):
    def final(k, damping):
        x, v = 1.0, 0.0
        for _ in range(steps):
            v = v - 0.01 * (k * engine.sin(x) + damping * v)
            x = x + 0.01 * v
        return x

    return final


def net_of(parameters, **options):
    return MLP(3, [max(parameters // 5, 1), 1], activation="tanh", seed=0, **options)


def data(rows, columns=3):
    X = np.random.default_rng(rows).normal(size=(rows, columns))
    return X, np.sign(X[:, 0] * X[:, 1])


def shown(thing):
    """What a notebook asks for."""
    bundle = getattr(thing, "_repr_mimebundle_", None)
    return bundle() if bundle else thing._repr_html_()


def rendered(ax):
    ax.figure.savefig(io.BytesIO(), format="png")
    pyplot.close(ax.figure)


# The engine.


@case("Value", "nodes", 100, "micrograd")
def _(n):
    def gradients(kind):
        root, xs = tangle(n, kind)
        root.backward()
        return [x.grad for x in xs]

    return lambda: gradients(Value), lambda: gradients(micrograd.engine.Value)


@case(" ".join(METHODS), "Values", 10)
def _(n):
    xs = leaves(n)
    return lambda: [op(x + (op is engine.acosh)).backward() for op in METHODS.values() for x in xs]


@case("atan2 hypot logaddexp clip lookup", "Values", 10)
def _(n):
    xs, pairs = leaves(n), (engine.atan2, engine.hypot, engine.logaddexp)
    return lambda: [op(engine.lookup(xs, 1), x.clip(0, 1)).backward() for op in pairs for x in xs]


@case("add subtract multiply divide power negative absolute Op Symbol", "Values", 10)
def _(n):
    xs, cube = leaves(n), engine.Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)
    return lambda: [
        (cube(abs(-x)) ** x / x - x).backward() or str(engine.Symbol("x", 1)) for x in xs
    ]


for name in ("total", "mean", "maximum", "minimum", "logsumexp"):

    @case(name, "inputs", 100)
    def _(n, op=getattr(engine, name)):  # noqa: B008
        xs = leaves(n)
        return lambda: op(xs).backward()


@case("weighted_sum", "inputs", 100)
def _(n):
    xs = leaves(n)
    return lambda: engine.weighted_sum(xs, xs[::-1]).backward()


for name in ("softmax", "log_softmax"):

    @case(name, "inputs, all entries used", 10)
    def _(n, op=getattr(engine, name)):  # noqa: B008
        xs = leaves(n)
        return lambda: engine.weighted_sum(op(xs), xs).backward()


@case("trace", "nodes", 100)
def _(n):
    def traced():
        with engine.trace():
            return tangle(n)

    return traced


ON_A_GRAPH = {
    "topological_order": lambda y, xs: engine.topological_order(y),
    "steps": lambda y, xs: engine.steps(y),
    "diagnose": lambda y, xs: str(engine.diagnose(y)),
    "grad": engine.grad,
    "grad(create_graph=True)": lambda y, xs: engine.grad(y, xs, create_graph=True),
    "jvp": lambda y, xs: engine.jvp([y], xs, [1, 2, 3, 4]),
    "jacobian": lambda y, xs: engine.jacobian(list(y._prev), xs),
    "hessian": engine.hessian,
    "pickle": lambda y, xs: pickle.loads(pickle.dumps(y)),
    "deepcopy": lambda y, xs: copy.deepcopy(y),
    "draw": lambda y, xs: shown(viz.draw(y)),
    "step_through": lambda y, xs: shown(viz.step_through(y)),
    "explain": lambda y, xs: shown(viz.explain(y, xs[0])),
}
for name, use in ON_A_GRAPH.items():

    @case(name, "nodes", 40)
    def _(n, use=use):
        y, xs = tangle(n)
        return lambda: use(y, xs)


@case("derivative", "steps of a spring, order 3", 10)
def _(n):
    return lambda: engine.derivative(lambda k: spring(n)(k, 0.1), 3)(2.0)


@case("jit", "steps of a spring, first call", 10)
def _(n):
    return lambda: engine.jit(spring(n)).value_and_grad(2.0, 0.1)


# Checking.


@case("gradcheck", "steps of a spring", 4)
def _(n):
    return lambda: str(check.gradcheck(spring(n), 2.0, 0.1))


@case("gradcheck(wrt=)", "parameters", 10)
def _(n):
    net = net_of(n)
    return lambda: str(check.gradcheck(lambda: net([1, 2, 3]) ** 2, wrt=net.parameters()))


@case("gradcheck(grad=)", "entries", 100)
def _(n):
    x = np.array(numbers(n))
    return lambda: str(check.gradcheck(lambda x: np.sin(x).sum(), x, grad=np.cos))


@case("assert_gradients", "examples", 5)
def _(n):
    chosen = settings(max_examples=n, database=None, derandomize=True)
    return lambda: check.assert_gradients(lambda x: x.silu() / x, (1, 9), settings=chosen)


@case("expressions", "programs", 5)
def _(n):
    chosen = settings(max_examples=n, database=None, derandomize=True, deadline=None)
    return chosen(given(check.expressions())(lambda program: str(program) and None))


@case("check_engine", "(it has one size)", 0)
def _(n):
    return lambda: check.check_engine(micrograd.engine.Value)


# Networks.


@case("MLP Layer Neuron Module", "parameters, built and run", 100, "micrograd")
def _(n):
    def gradients(library):
        random.seed(0)
        net = library.MLP(9, [n // 10, 1])
        for neuron in net.layers[0].neurons:
            neuron(numbers(9)).backward()
        return [p.grad for p in net.parameters()]

    return lambda: gradients(nn), lambda: gradients(micrograd.nn)


@case("uniform normal xavier he", "parameters", 100)
def _(n):
    return lambda: [net_of(n, init=i) for i in (nn.uniform(1), nn.normal(1), nn.xavier(), nn.he())]


@case("forward unit weight bias", "parameters", 100)
def _(n):
    net = net_of(n)

    def read():
        run = net.forward([1, 2, 3])
        run.outputs[0].backward()
        hidden = range(4, 4 + net.sizes[1])
        return [(run.delta(j), net.weight(1, j), net.bias(j)) for j in hidden], run.layer(2).delta

    return read


@case("half_squared_error cross_entropy binary_cross_entropy hinge", "outputs", 10)
def _(n):
    xs, losses = leaves(n), (nn.half_squared_error, nn.binary_cross_entropy, nn.hinge)
    return lambda: (sum(loss(xs, [1] * n) for loss in losses) + nn.cross_entropy(xs, 0)).backward()


for name in ("SGD", "Adam", "Rprop"):

    @case(name, "parameters", 100)
    def _(n, kind=getattr(nn, name)):  # noqa: B008
        optimizer = kind(xs := leaves(n), 0.01)
        return lambda: (optimizer.zero_grad(), engine.total(xs).backward(), optimizer.step())


@case("fit", "rows, 20 epochs", 30)
def _(n):
    X, Y = data(n)
    return lambda: nn.fit(net_of(60), X, Y, epochs=20, batch_size=10, seed=0, progress=False)


@case("Embedding pad sequence_cross_entropy", "rows", 10)
def _(n):
    table, rows = nn.Embedding(9, 9, seed=0), [list(range(1 + i % 8)) for i in range(n)]
    return lambda: [
        nn.sequence_cross_entropy(list(map(table, x)), y).backward()
        for x, y in zip(nn.pad(rows, 0).tolist(), nn.pad(rows, nn.IGNORE).tolist(), strict=True)
    ]


@case("playground", "parameters", 20)
def _(n):
    return lambda: shown(viz.playground(net_of(n), *data(100)))


@case("predict", "rows", 100)
def _(n):
    net, (X, _) = net_of(60), data(n)
    return lambda: net.predict(X)


@case("save load", "parameters", 1000)
def _(n):
    net = net_of(n)
    return lambda: net.save(FOLDER / "net.json") or MLP.load(FOLDER / "net.json")


@case("to_torch", "parameters", 1000)
def _(n):
    return net_of(n).to_torch


@case("datasets", "rows", 40)
def _(n):
    bits = round(math.log2(n))
    fixed = datasets.xor, datasets.encoder, datasets.family_trees
    return lambda: (datasets.parity(bits), datasets.symmetry(bits), [make() for make in fixed])


# Pictures.


@case("draw_network", "parameters", 20)
def _(n):
    net = net_of(n)
    return lambda: shown(viz.draw_network(net, [1, 2, 3]))


@case("plot_history", "losses", 1000)
def _(n):
    history = nn.History([1 / (step + 1) for step in range(n)])
    return lambda: rendered(viz.plot_history(history))


@case("plot_boundary", "points", 100)
def _(n):
    net, (X, Y) = MLP(2, [8, 8, 1], seed=0), data(n, 2)
    return lambda: rendered(viz.plot_boundary(net, X, Y))


@case("plot_weights", "weights", 100)
def _(n):
    layer = nn.Layer(n // 10, 10, seed=0)
    return lambda: rendered(viz.plot_weights(layer))


# The command, from process start.


def command(*arguments):
    line = [sys.executable, "-m", "chalkgrad.viz", *arguments]
    return lambda: subprocess.run(line, check=True, capture_output=True, cwd=FOLDER)


for options in [
    "",
    "--json",
    "--check",
    "--explain=x",
    "-oa.svg",
    "-oa.png",
    "-oa.pdf",
    "-oa.html",
]:

    @case(f"chalkgrad{options and '('}{options}{options and ')'}", "terms", 3)
    def _(n, options=options):
        formula = "+".join(f"tanh(x*{k + 2}-y)" for k in range(n))
        return command(formula, "x=0.01", "y=0.5", *options.split())


@case("chalkgrad(check)", "(it has one size)", 0)
def _(n):
    return command("check", f"{micrograd.engine.__file__}:Value")


def measured(names, counted, small, peer, prepare):
    times, leads = [], []
    for size in (small, 10 * small, 100 * small) if small else (0,):
        work = prepare(size)
        rivals = dict(zip(("ours", "peer"), work if peer else [work], strict=False))
        if peer:
            np.testing.assert_allclose(rivals["ours"](), rivals["peer"](), rtol=1e-9)
        found = race(rivals, rounds=3, at_least=0.05)
        times.append(found["ours"])
        leads += [f"{found['peer'] / found['ours']:.1f}×"] if peer else []
    cells = [*map(duration, times), "", ""][:3]
    growth = f"{times[2] / times[1]:.1f}×" if small else ""
    listed = names.split()
    title = ", ".join(f"`{name}`" for name in listed[:4]) + (", ..." if listed[4:] else "")
    return title, f"{small or ''} {counted}", *cells, growth, peer and f"{peer}: {', '.join(leads)}"


if __name__ == "__main__":
    records = {
        "DivergenceError",
        "DomainError",
        "Finding",
        "History",
        "IGNORE",
        "Step",
        "TrainingWarning",
    }
    public = {name for package in (engine, check, nn, viz) for name in package.__all__} - records
    missing = public - {name for names, *_ in CASES for name in names.split()}
    assert not missing, f"no case times {missing}"
    chosen = [
        each for each in CASES if not sys.argv[1:] or set(sys.argv[1:]) & set(each[0].split())
    ]
    header = ["Work", "Small size", "Small", "10×", "100×", "Last growth", "Faster than"]
    table("Everything, warm", header, (measured(*each) for each in chosen))
