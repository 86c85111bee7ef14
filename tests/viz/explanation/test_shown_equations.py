"""Reads the equations back out of an explanation's text, and checks them against `grad`."""

import contextlib
import math
import random
import re

import pytest
from drawn_graphs import by_operators, lecture_loss
from hypothesis import given
from hypothesis import strategies as st

from chalkgrad import nn
from chalkgrad.engine import Value, derivative, grad, mean, ops, trace
from chalkgrad.engine.check import expressions
from chalkgrad.engine.graph.names import Names
from chalkgrad.engine.graph.view import GraphView
from chalkgrad.viz import explain, step_through

NUMBER = r"[-+]?\d[\d.]*(?:e[-+]\d+)?"
FUNCTIONS = {op.notation: op for op in vars(ops).values() if hasattr(op, "notation")}
PYTHON = {
    "·": "*",
    "−": "-",
    "^": "**",
    "²": "**2",
    "³": "**3",
    "½": ".5",
    ")(": ")*(",
    "2π": "2*π",
}


def equations(text):
    """The sides of each equation. A path's value is the first side of its own."""
    found = []
    for line in text.splitlines()[1:]:
        if re.match(r" +=", line):
            found[-1] += line.strip()[2:].split(" = ")
        elif path := re.match(rf" +({NUMBER})  .* → ", line):
            found.append([path[1]])
        elif re.match(r"  \S+ = ", line):
            found.append(line.strip().split(" = "))
    return found


def arithmetic(side):
    """What a side comes to if it has only numbers, and otherwise None."""
    side = re.sub(r" from [\d,]+ more", "", side)
    return eval(side.replace("·", "*")) if re.fullmatch(r"[-+·() .\de]+", side) else None


def holds(worked_out, shown):
    """To one unit of the last digit, where a number is shown to at least four."""
    digits = max(4, len(re.sub(r"e.*|\D", "", shown).lstrip("0")))
    size = float(shown)
    unit = 10.0 ** (math.floor(math.log10(abs(size))) - digits + 1) if size else 0
    return abs(worked_out - size) <= 1.001 * unit + 1e-14 * (not size)


def algebra(side, nodes):
    """What a side in symbols comes to, or None if it is cut short or too rich to be read here."""
    name = r"\w+(?:\.[a-z]+|\[\d+\])*(?:\^\(\d+\))?"

    def slope(found):
        top, bottom = nodes.get(found[1]), nodes.get(found[2])
        return "unknown" if top is None or bottom is None else f"({grad(top, [bottom])[0]!r})"

    side = re.sub(rf"∂({name})/∂({name})", slope, side)
    side = re.sub(r"√(\w+)", r"sqrt(\1)", side).replace("√", "sqrt")
    side = re.sub(r"(\w+)′", r"derivative(\1)", re.sub(r"\|([^|]+)\|", r"abs(\1)", side))
    side = re.sub(name, lambda m: f"({nodes[m[0]].data!r})" if m[0] in nodes else m[0], side)
    for sign, python in PYTHON.items():
        side = (
            side.replace(sign, python) if sign != ")(" else re.sub(r"(σ\([^σ]*\))\(", r"\1*(", side)
        )
    try:
        return float(
            eval(side, {**FUNCTIONS, "sqrt": ops.sqrt, "derivative": derivative, "π": math.pi})
        )
    except (SyntaxError, NameError, TypeError):
        return None


def check(root, wrt, top=8):
    """Gives how many sides in symbols there were, and how many of them could be read."""
    why = explain(root, wrt, top=top)
    text, names = str(why), Names(GraphView(root))
    nodes = {str(names(node)): node for node in reversed(names.graph.nodes)}
    headline = re.match(rf"\S+ = ({NUMBER}):", text)[1]
    assert holds(grad(root, [wrt])[0], headline), text
    if shares := re.findall(rf"(?m)^ +({NUMBER})  ", text):
        assert holds(sum(map(float, shares)), headline), text
    if factors := re.findall(rf"(?m)^  × ({NUMBER}) ", text):
        assert holds(math.prod(map(float, factors)), shares[0]), text
    readings = []
    for sides in equations(text):
        result = next(side for side in sides if re.fullmatch(NUMBER, side))
        for side in sides:
            if (number := arithmetic(side)) is not None:
                assert holds(number, result), (side, text)
            elif side != "τ":
                tau = next((f"({each[1]})" for each in equations(text) if each[0] == "τ"), "")
                readings.append(algebra(side.replace("τ", tau), nodes) if not names.units else None)
                expected = pytest.approx(float(result), rel=2e-3, abs=1e-9)
                assert readings[-1] is None or readings[-1] == expected, (side, text)
    return len(readings), len(readings) - readings.count(None)


def test_every_equation_holds_on_random_graphs():
    counts = []

    @given(expressions(max_size=10), st.integers(1, 8), st.randoms(use_true_random=False))
    def run(program, top, chance):
        leaves = [Value(x, label=name) for x, name in zip(program.point, "pqrs", strict=False)]
        counts.append(check(sum([program(*leaves), leaves[0]]), chance.choice(leaves), top))

    run()
    sides, read = map(sum, zip(*counts, strict=True))
    assert read > 0.8 * sides > 100


@pytest.mark.parametrize("seed", range(12))
def test_every_equation_holds_on_random_networks(seed):
    chance = random.Random(seed)
    sizes = [chance.randint(1, 6) for _ in range(chance.randint(1, 3))]
    net = nn.MLP(2, [*sizes, 1], activation=chance.choice(["tanh", "relu", "sigmoid"]), seed=seed)
    model = by_operators(net) if seed % 2 else net
    with trace() if seed % 3 else contextlib.nullcontext():
        rows = [[chance.gauss(0, 1) for _ in range(3)] for _ in range(chance.randint(1, 7))]
        loss = sum((model(row[:2]) - row[2]) ** 2 for row in rows)
    for weight in chance.sample(net.parameters(), 3):
        check(loss, weight)


def test_one_paths_product_is_not_called_a_derivative():
    w = Value(0.7)
    h = v = 2 * w
    for _ in range(10):
        h = 0.3 * h.sin() + 0.6 * h
    out = nn.MLP(1, [1], output="tanh", seed=1)([h])
    check(out, w)
    assert "∂h/∂v" not in str(explain(out, w)).partition("Paths, largest first")[2]
    assert explain(h, v).path_count == 1024


def test_shares_that_nearly_cancel_get_enough_digits():
    x = Value(1)
    root = 1.00002 * x - 1.00001 * x
    check(root, x)
    assert "+1.00002" in str(explain(root, x))
    a = Value(1.00002)
    assert "2·(a − 1.00001)" in str(explain((a - 1.00001) ** 2, a))


def test_the_terms_that_are_left_out_are_still_counted():
    x = Value(1)
    assert "+ 6 from 3 more" in str(explain(sum(x * k for k in range(1, 8)), x))


def test_a_node_has_the_name_that_it_has_in_the_stepper():
    w, x, b = Value(2), Value(3), Value(-5)
    root = 1 / (1 + (-(w * x + b)).exp())
    defined = dict(re.findall(rf"(?m)^ +(v_\d) += .* = +({NUMBER})$", str(explain(root, w))))
    stepped = dict(re.findall(rf"(?m)^ +(v_\d) += .* = +({NUMBER})$", str(step_through(root))))
    assert len(defined) == 5 and all(holds(float(stepped[v]), defined[v]) for v in defined)


def test_the_lectures_loss():
    loss = lecture_loss(by_operators)
    for node in GraphView(loss).nodes[:60:7]:
        check(loss, node)


def test_constant_factors_get_enough_digits_too():
    x = Value(1)
    check(mean([x, 1, 2]) - 0.33 * x, x)
