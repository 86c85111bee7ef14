"""Drawing and stepping: the time and size of a notebook's output, layout included."""

import contextlib
import gc
import random
import re
import runpy
import statistics
import tempfile
import time
from pathlib import Path

import graphviz
from micrograd.engine import Value as MicrogradValue

from chalkgrad.engine import Value, topological_order, trace
from chalkgrad.nn import MLP
from chalkgrad.viz import draw, draw_network, step_through
from chalkgrad.viz.drawing.graphviz_output import Drawing

from .harness import duration, race, seconds, table

PROGRAMS = runpy.run_path(str(Path(__file__).parents[1] / "tests/support/textbook_programs.py"))
LECTURE = [([2, 3, -1], 1), ([3, -1, 0.5], -1), ([0.5, 1, 1], -1), ([1, 1, -1], 1)]
TEXTBOOK = ("transformer", "lstm", "two_layer_net", "pendulum")


def by_operators(net, kind):
    """A ReLU net as micrograd runs it, on either engine's Values."""
    layers = [[[kind(p.data) for p in n.parameters()] for n in each.neurons] for each in net.layers]

    def call(xs):
        for layer in layers:
            sums = [sum((w * x for w, x in zip(ws, xs, strict=True)), b) for *ws, b in layer]
            xs = sums if layer is layers[-1] else [z.relu() for z in sums]
        return xs[0]

    return call


def chain(ops, kind=Value):
    x = kind(0.5)
    for _ in range(ops // 3):
        x = (x * kind(1.0)).relu()
    return x.relu()


def lecture_loss(kind=Value):
    model = by_operators(MLP(3, [4, 4, 1], seed=1), kind)
    return sum((model(x) - y) ** 2 for x, y in LECTURE)


def moons_loss(points, operators=False):
    net, rng = MLP(2, [16, 16, 1], seed=1), random.Random(1)
    model = by_operators(net, Value) if operators else net
    scores = [model([rng.gauss(0, 1), rng.gauss(0, 1)]) for _ in range(points)]
    loss = sum((1 + -rng.choice([-1, 1]) * score).relu() for score in scores) / points
    return loss if operators else loss + 1e-4 * sum(p * p for p in net.parameters())


def micrograd_drawing(root):
    """The lecture's draw_dot, laid out by the same Graphviz as ours."""
    dot, waiting, seen = Drawing(graph_attr={"rankdir": "LR"}), [root], {root}
    while waiting:
        node = waiting.pop()
        name = str(id(node))
        dot.node(name, f"{{ data {node.data:.4f} | grad {node.grad:.4f} }}", shape="record")
        if node._op:
            dot.node(name + "op", graphviz.nohtml(node._op))
            dot.edge(name + "op", name)
        for child in node._prev:
            dot.edge(str(id(child)), name + "op")
            waiting += {child} - seen
            seen.add(child)
    return dot.pipe("svg", encoding="utf-8")


def width(svg):
    return int(re.search(r'width="(\d+)', svg)[1])


def kilobytes(*outputs):
    return f"{len(''.join(outputs).encode()) / 1000:.0f} KB"


def our_rows():
    graphs = {
        "a chain of 50 boxes": lambda: chain(48),
        "a 3-5-2 net, one example": lambda: sum(MLP(3, [5, 2], seed=0).forward([1, 2, 3]).outputs),
        "the lecture's loss": lecture_loss,
        "the moons loss": lambda: moons_loss(100),
        "the same, operator by operator": lambda: moons_loss(100, operators=True),
        "the moons loss on 1,000 points": lambda: moons_loss(1000),
    }
    for name, make in graphs.items():
        root = make()
        root.backward()
        works = {
            "draw": lambda root=root: draw(root)._repr_mimebundle_(),
            "step": lambda root=root: step_through(root)._repr_html_(),
        }
        times, bundle = race(works, rounds=3), works["draw"]()
        with tempfile.TemporaryDirectory() as folder:
            page = step_through(root).save_as(Path(folder, "page.html")).read_text("utf-8")
        yield (
            name,
            f"{len(topological_order(root)):,}",
            bundle["image/svg+xml"].count("node typeset"),
            duration(times["draw"]),
            kilobytes(*bundle.values()),
            duration(times["step"]),
            kilobytes(works["step"]()),
            kilobytes(page),
        )


def peer_rows():
    graphs = {
        "a chain of 50 boxes": lambda kind: chain(48, kind),
        "the lecture's loss": lecture_loss,
    }
    for name, make in graphs.items():
        ours, theirs = make(Value), make(MicrogradValue)
        assert abs(ours.data - theirs.data) < 1e-12
        ours.backward()
        theirs.backward()
        works = {
            "ours": lambda root=ours: draw(root).svg(),
            "theirs": lambda root=theirs: micrograd_drawing(root),
        }
        times = race(works, rounds=3)
        widths = [f"{width(work()):,} pt" for work in works.values()]
        yield (
            name,
            *map(duration, times.values()),
            f"{times['theirs'] / times['ours']:.2f}",
            *widths,
        )


def growth_rows():
    for nodes in (10_000, 100_000, 1_000_000):
        root = chain(nodes)
        path = [node for node in topological_order(root) if node._op]
        taken = seconds(lambda root=root, path=path: draw(root, highlight=[path]), rounds=1)
        yield f"{nodes:,}", duration(taken), duration(taken / nodes)


def one_op_a_line(trace):
    x = Value(0.5)
    with trace():
        for _ in range(10_000):
            x = x * 1.0


def tiny_calls(trace):
    def step(x):
        y = x * 0.5
        return y + 1

    x = Value(0.5)
    with trace():
        for _ in range(5_000):
            x = step(x)


def our_mlp(trace):
    net = MLP(2, [16, 16, 1], seed=1)
    with trace():
        return sum((net([i, 1]) - 1) ** 2 for i in range(100))


def forward_seconds(program, around):
    """The CPU time of the part of a program that is inside its `with`."""
    ends = []

    @contextlib.contextmanager
    def timed():
        gc.collect()
        ends.append(time.process_time())
        with around():
            yield
        ends.append(time.process_time())

    program(trace=timed)
    return ends[1] - ends[0]


def tracing_rows():
    programs = {name.replace("_", " "): PROGRAMS[name] for name in TEXTBOOK} | {
        "a 2-16-16-1 MLP, 100 examples": our_mlp,
        "a loop of one op": one_op_a_line,
        "a loop that calls a function of two ops": tiny_calls,
    }
    for name, program in programs.items():
        turns = [
            [forward_seconds(program, x) for x in (contextlib.nullcontext, trace)]
            for _ in range(15)
        ]
        plain, traced = map(statistics.median, zip(*turns, strict=True))
        yield name, duration(plain), duration(traced), f"{traced / plain:.1f}"


def page_rows():
    def tanh_lecture_loss():
        net = MLP(3, [4, 4, 1], activation="tanh", seed=1)
        return sum((net(x) - y) ** 2 for x, y in LECTURE)

    graphs = {"the lecture's loss": tanh_lecture_loss} | {
        "traced " + name.replace("_", " "): PROGRAMS[name] for name in TEXTBOOK
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, make in graphs.items():
            root, page = make(), Path(folder, "page.html")
            works = {
                "draw": lambda root=root: draw(root).svg(),
                "page": lambda root=root, page=page: step_through(root).save_as(page),
            }
            times = race(works, rounds=3)
            yield (
                name,
                f"{len(topological_order(root)):,}",
                works["draw"]().count("node typeset"),
                *map(duration, times.values()),
                kilobytes(page.read_text("utf-8")),
            )


def network_rows():
    for sizes in ([2, 2, 2], [784, 128, 10]):
        net, x = MLP(sizes[0], sizes[1:], seed=0), [0.5] * sizes[0]
        works = {
            "weights": lambda net=net: draw_network(net).svg(),
            "pass": lambda net=net, x=x: draw_network(net, x).svg(),
        }
        yield "-".join(map(str, sizes)), *map(duration, race(works, rounds=3).values())


if __name__ == "__main__":
    table(
        "A cell's output (targets: 0.3 s and 200 KB for 50 boxes, 2 s for the moons loss)",
        ["Graph", "Nodes", "Boxes", "draw", "Size", "step_through", "Size", "Saved page"],
        our_rows(),
    )
    table(
        "Beside micrograd's draw_dot",
        ["Graph", "chalkgrad", "micrograd", "Times faster", "Our width", "Its width"],
        peer_rows(),
    )
    table(
        "A forward pass inside trace() (target: at most 6 times slower)",
        ["Program", "Plain", "Traced", "Times slower"],
        tracing_rows(),
    )
    table(
        "A saved stepper (targets: the lecture 1 s and 500 KB, the transformer 5 s and 2 MB)",
        ["Graph", "Nodes", "Boxes", "draw", "Page", "Size"],
        page_rows(),
    )
    table("Folding a chain, with a path marked", ["Nodes", "Time", "Per node"], growth_rows())
    table("draw_network", ["Net", "Weights only", "With z, a and δ"], network_rows())
