"""Random graphs at every level of folding, with every box opened and every step played.

The numbers are read out of the page. Each equation is worked out again in mpmath, and each value,
upstream gradient and total is held to `.data` and `.grad`.
"""

import contextlib
import random
import re
from collections import Counter

import pytest
from stepper_pages import worked_out

from chalkgrad.engine import Value, maximum, topological_order, trace, weighted_sum
from chalkgrad.engine.ops import add
from chalkgrad.viz import step_through
from chalkgrad.viz.style import number

pytestmark = pytest.mark.browser

OPS = [
    lambda a, b: a * b - b,
    lambda a, b: a / (b * b + 1 / 3),
    lambda a, b: (a * 1.00001 - a) * 1e4,
    lambda a, b: (a.tanh() + 2) ** b.sin(),
    lambda a, b: (-a).sigmoid() ** 3 - b.relu(),
    lambda a, b: maximum(a, b) + (a * a + 0.1).log(),
    lambda a, b: sum([a, b, -a, (b * b + 1).sqrt(), b.cos().exp()]),
]


def random_graph(rng):
    """A few examples through shared weights, and then a tangle of ops."""
    weights = [[Value(rng.gauss(0, 1)) for _ in range(3)] for _ in range(2)]
    nodes = []
    for _ in range(rng.randint(2, 3)):
        x = [rng.gauss(0, 2), Value(rng.gauss(0, 2))]
        hidden = [weighted_sum(row[:2], x, row[2]).tanh() for row in weights]
        nodes.append(rng.choice(OPS)(*hidden))
    for _ in range(rng.randint(1, 3)):
        nodes.append(rng.choice(OPS)(nodes[-1], rng.choice(nodes)))
    return sum(nodes)


def text(mathml):
    return re.sub("<.*?>", "", mathml)


def holds(found, shown, units=1.001, digits=4):
    """To within so many units of the last digit shown."""
    power = int(f"{shown:e}".partition("e")[2])
    return abs(found - shown) <= (units * 10.0 ** (power - digits + 1) if shown else 0)


def is_right(shown, true, digits=4):
    return holds(true, shown, 0.501, digits) or abs(shown - true) < 1e-11  # where shares cancel


@pytest.mark.parametrize("level", [None, "op", "neuron", "layer", "example", "line"])
@pytest.mark.parametrize("seed", range(2))
def test_every_equation_holds_and_every_total_is_the_gradient(read, level, seed):
    with trace() if level == "line" else contextlib.nullcontext():
        root = random_graph(random.Random(f"{level} {seed}"))
    named = {f"node{place}": node for place, node in enumerate(topological_order(root))}
    names = {node: name for name, node in named.items()}
    frames = read(root, deep=True, level=level, names=names)
    root.backward()
    values = {name: node.data for name, node in named.items()}
    checked = Counter()

    def under(derivative):
        return named[text(derivative).rpartition("∂")[2]]

    for frame in frames:
        for first, *sides in frame["lines"]:
            if frame["terms"] and "∂" in first:  # the local rule, whose number is beneath it
                sides.append(frame["terms"][1][1][0])
            elif "∂" in first:
                assert is_right(worked_out(sides[-1], {}), under(first).grad), frame
            else:
                sides.insert(0, first)
            result = worked_out(sides[-1], {})
            for side in sides[:-1]:
                if not re.search("[∂…]", side):
                    assert holds(worked_out(side, values), result), (side, frame)
                    checked["lines"] += 1
        if frame["terms"]:
            upstream, local, share, total = (worked_out(t[1][-1], {}) for t in frame["terms"])
            assert is_right(upstream, under(frame["terms"][0][0][0]).grad), frame
            assert holds(upstream * local, share), frame
            if frame["captions"][3] == "total":
                assert is_right(total, under(frame["terms"][3][0][0]).grad), frame
                checked["totals"] += 1
        for a, b, product in re.findall(r"(\S+) × (\S+) = (\S+)", frame["sentence"]):
            assert holds(float(a) * float(b), float(product)), frame
        for name, value, gradient in frame["boxes"]:
            assert is_right(float(value), named[name].data), frame
            if found := re.fullmatch(r"grad ([^?]+)", gradient):
                assert is_right(float(found[1]), named[name].grad), frame
                checked[name] = 1
    assert checked["lines"] > 50 and checked["totals"] > 20
    # Every value was reached, but for the `0 +` of each sum.
    assert all(
        checked[name] or (node.op is add and len(node.inputs) == 1) for name, node in named.items()
    )


@pytest.mark.parametrize("level", [None, "neuron", "layer", "example", "line"])
def test_the_same_goes_for_the_text(level):
    for seed in range(20):
        with trace():
            root = random_graph(random.Random(seed))
        stepper = step_through(root, level=level)
        root.backward()
        rows = re.findall(r" (\S+) × +(\S+) = +(\S+) +(\S+)  ∂", str(stepper))
        assert all(holds(float(a) * float(b), float(c), digits=6) for a, b, c, _ in rows)
        moves = stepper.passes.moves
        for row, move in zip(rows, moves, strict=True) if len(rows) == len(moves) else ():
            taker = stepper.passes.diagram.names.same_as.get(move.step.input, move.step.input)
            assert move.waiting or is_right(float(row[3]), taker.grad, 6)
        assert len(rows) == len(moves) or level is None


def test_the_page_writes_numbers_as_python_does(saved):
    rng = random.Random(0)
    numbers = [0.15625, 2.5, 1.0625, 9999.5, 99995.0, 1e-4, 0.99999e-4, 1e21, 5e-324, -0.0, 1200.0]
    numbers += [rng.gauss(0, 1) * 10.0 ** rng.randint(-8, 18) for _ in range(200)]
    page = saved(Value(1))
    for digits in (1, 2, 4, 6, 17):
        written = page.evaluate("([all, d]) => all.map((x) => numberText(x, d))", [numbers, digits])
        assert written == [number(x, digits) for x in numbers]
