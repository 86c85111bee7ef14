import math
import re

import pytest
from drawn_graphs import by_operators, recurrence
from hypothesis import given
from hypothesis import strategies as st

from chalkgrad import nn
from chalkgrad.engine import Value, diagnose, relu, topological_order, total, trace
from chalkgrad.engine.check import expressions
from chalkgrad.viz import explain
from chalkgrad.viz.explanation import explain as explanation


def mazurs_net():
    net = nn.MLP(2, [2, 2], activation="sigmoid", output="sigmoid")
    numbers = [0.15, 0.2, 0.35, 0.25, 0.3, 0.35, 0.4, 0.45, 0.6, 0.5, 0.55, 0.6]
    for parameter, number in zip(net.parameters(), numbers, strict=True):
        parameter.data = number
    return net


def test_mazurs_two_paths():
    net = mazurs_net()
    run = net.forward([0.05, 0.1])
    cost, weight = nn.half_squared_error(run.outputs, [0.01, 0.99]), net.weight(1, 3)
    why = explain(cost, weight)
    assert (why.path_count, why.remainder) == (2, 0)
    assert why.total == pytest.approx(0.000438567734474, abs=1e-15)
    expected = [0.000668396021144, -0.000229828286670]
    assert [path.value for path in why.paths] == pytest.approx(expected, abs=1e-15)
    assert [path.nodes for path in why.paths] == [
        (weight, run.z(3), run.a(3), run.z(j), run.a(j), cost) for j in (5, 6)
    ]
    published = [0.05, 0.241300709, 0.4, 0.186815602, 0.74136507]
    assert why.paths[0].factors == pytest.approx(published, abs=1e-8)


PASSES = [lambda net, x: net(x), lambda net, x: net.forward(x).outputs]
COSTS = [
    nn.half_squared_error,
    lambda outputs, ys: sum((a - y) ** 2 / 2 for a, y in zip(outputs, ys, strict=True)),
    lambda outputs, ys: 0.5 * total((y - a) ** 2 for a, y in zip(outputs, ys, strict=True)),
    lambda outputs, ys: sum((a - Value(y)) ** 2 for a, y in zip(outputs, ys, strict=True)) / 2,
]


@pytest.mark.parametrize("run", PASSES)
@pytest.mark.parametrize("cost", COSTS)
def test_the_blogs_equation_2(run, cost):
    net = nn.MLP(1, [1, 1], activation="sigmoid", output="sigmoid", seed=0)
    outputs = run(net, [0.5])
    why = explain(cost(outputs if isinstance(outputs, list) else [outputs], [1]), net.weight(2, 3))
    slope = "a_2^(2) · σ(z_3^(3))(1 − σ(z_3^(3))) · (a_3^(3) − y)"
    assert f"w_2^(3) ← w_2^(3) − η · ({slope})" in str(why)


@pytest.mark.parametrize("run", PASSES)
@pytest.mark.parametrize("cost", COSTS)
def test_the_blogs_equations_3(run, cost):
    net = mazurs_net()
    why = explain(cost(run(net, [0.05, 0.1]), [0.01, 0.99]), net.weight(1, 3))
    text = " ".join(str(why).split())
    tau = "Σ_{j∈{5, 6}} w_j^(3) · σ(z_j^(3))(1 − σ(z_j^(3))) · (a_j^(3) − y_j)"
    assert f"τ = ∂C/∂a_3^(2) = {tau}" in text
    assert "w_1^(2) ← w_1^(2) − η · (x_1 · σ(z_3^(2))(1 − σ(z_3^(2))) · τ)" in text
    assert re.search(r"reuses them: δ_5\^\(3\) = .*? = 0.1385 \(also used for w_5", text)
    assert r"\sum_{j\in \{5, 6\}}w_{j}^{(3)}\cdot \underbrace{" in why.latex


def test_a_constant_that_is_no_target_is_not_called_y():
    net = nn.MLP(1, [1], output="sigmoid", seed=0)
    why = explain(-(1 - net([1])).log(), net.bias(2))
    assert "1/(1 − a_2^(2))" in str(why)


def test_a_batch_is_a_sum_over_examples():
    net = mazurs_net()
    text = str(explain(total(nn.hinge(net([x, 1]), [1, 1]) for x in (1, 2)), net.weight(1, 3)))
    assert "Σ_{examples} x_1 · " in text and "example 2" in text


@given(expressions(kinks=True), st.integers(0, 5))
def test_paths_add_up_to_the_gradient_of_backward(program, top):
    leaves = [Value(x) for x in program.point]
    root = program(*leaves)
    order = topological_order(root)
    whys = [explain(root, node, top=top) for node in (*leaves, *order)]
    assert str(whys[0]).startswith("∂") and whys[0].latex and diagnose(root) is not None
    assert not any(node.grad for node in order)
    root.backward()
    for why in whys:
        assert why.total.hex() == why.wrt.grad.hex()
        assert len(why.paths) == min(top, why.path_count)
        values = [path.value for path in why.paths]
        if math.isfinite(why.total):
            size = sum(map(abs, values))
            assert sum(values) + why.remainder == pytest.approx(why.total, abs=1e-12 * size)


def every_path(node, start):
    """The value of each path through a graph of weighted sums, by plain recursion."""
    if node is start:
        return [1.0]
    return [w * value for w, source in node.terms for value in every_path(source, start)]


@given(st.randoms(use_true_random=False), st.integers(0, 12))
def test_the_largest_paths_are_those_of_a_full_listing(random, top):
    nodes = [Value(1), Value(1)]
    nodes[0].terms = nodes[1].terms = []
    for _ in range(7):
        terms = [(random.randint(-40, 40) / 8, random.choice(nodes[-4:])) for _ in range(3)]
        nodes.append(total(w * source for w, source in terms))
        nodes[-1].terms = terms
    values = sorted(every_path(nodes[-1], nodes[0]), key=abs, reverse=True)
    why = explain(nodes[-1], nodes[0], top=top)
    assert why.path_count == len(values)
    assert [abs(path.value) for path in why.paths] == pytest.approx([*map(abs, values[:top])])
    assert len({path.edges for path in why.paths}) == len(why.paths)
    assert sum(path.value for path in why.paths) + why.remainder == pytest.approx(sum(values))


@pytest.mark.parametrize(("diamonds", "shown"), [(200, "1.607e+60"), (15_000, "2.818e+4515")])
def test_a_ladder_of_diamonds(diamonds, shown):
    rung = x = Value(1)
    for _ in range(diamonds):
        rung = rung * 0.75 + rung * 0.25
    why = explain(rung, x, top=2)
    assert why.path_count == 2**diamonds
    assert why.total == 1
    largest = 0.75**diamonds
    assert [path.value for path in why.paths] == pytest.approx([largest, largest / 3])
    assert f"the sum of {shown} paths" in str(why) and len(str(why)) < 3000


def test_a_closed_path_is_zero_whatever_lies_on_it():
    x = Value(-1)
    why = explain(relu(x).sqrt() + 2 * x, x)
    assert [(path.value, path.closed) for path in why.paths] == [(2, False), (0, True)]
    assert math.inf in why.paths[1].factors
    assert explain(why.root, x, top=1).remainder == 0


def test_an_infinite_path_comes_first():
    x = Value(0)
    why = explain(5 * x + x.sqrt(), x)
    assert ([path.value for path in why.paths], why.total) == ([math.inf, 5], math.inf)
    assert [finding.kind for finding in why.findings] == ["non-finite"]


def test_a_value_that_the_root_does_not_depend_on():
    x, other = Value(1), Value(2)
    why = explain(x * 2, other)
    assert (why.total, why.path_count, why.paths, why.remainder) == (0, 0, [], 0)
    assert "f does not depend on other" in str(why)
    assert "does not depend on" in why._repr_html_()


def test_only_the_findings_that_concern_it_are_shown():
    p, q, r = Value(-1), Value(-2), Value(3)
    root = relu(p) + relu(q) + r
    assert "dead: relu(q = -2)" in str(explain(root, q))
    assert explain(root, r).findings == []


def test_closure_nodes():
    x = Value(3)
    out = Value(9, (x,), "square")

    def backward():
        x.grad += 2 * x.data * out.grad

    out._backward = backward
    why = explain(out, x)
    assert (why.total, x.grad) == (6, 0)
    assert "square′(x)" in str(why)


def test_it_draws_only_when_displayed(monkeypatch):
    marked, draw = [], explanation.draw

    def watched(root, **options):
        marked.append(options["highlight"])
        return draw(root, **options)

    monkeypatch.setattr(explanation, "draw", watched)
    x = Value(3)
    y = x.sin()
    why = explain(y, x)
    assert "cos(x)" in str(why) and marked == []
    page = why._repr_html_()
    assert [[path.nodes for path in paths] for paths in marked] == [[(x, y)]]
    # What an untrusted notebook keeps of it.
    kept = re.sub("<style>.*?</style>|<math.*?</math>", "", page)
    assert "cos(x)" in re.sub("<.*?>", "", kept) and 'src="data:image/svg+xml' in kept


def test_bad_arguments():
    x = Value(1)
    for wrt in (1.5, [1.5], [[x], [x, x]], [], "x", nn.MLP(1, [1])):
        with pytest.raises(TypeError, match="what to differentiate by"):
            explain(x, wrt)
    with pytest.raises(TypeError, match="one Value"):
        explain([x], x)
    with pytest.raises(ValueError, match="top is how many"):
        explain(x, x, top=-1)


def test_a_net_written_operator_by_operator_reads_like_one_from_nn():
    def cost_and_weight(run):
        net = nn.MLP(3, [4, 4, 1], activation="tanh", output="tanh", seed=1)
        return (run(net)([2, 3, -1]) - 1) ** 2, net.weight(2, 5)

    def text(run):  # with no variable by which to name the weights
        return str(explain(*cost_and_weight(run)))

    assert "δ_8^(3)" in text(by_operators)
    assert text(by_operators) == text(lambda net: net)


def test_a_recurrence_is_explained_step_by_step():
    expected = "∂C/∂w = start · δ^(t=1) + a^(t=1) · δ^(t=2) + a^(t=2) · δ^(t=3)"
    assert expected in str(explain(*recurrence(3)))
    layer = nn.Layer(1, 1, activation="tanh", seed=0)
    text = str(explain(layer([layer([layer([0.5])])]), layer.parameters()[0]))
    assert "a_1^(t=2) · δ_1^(t=3)" in text
    assert "example" not in text


def test_a_penalty_does_not_break_up_the_sum_over_examples():
    net = mazurs_net()
    weight = net.weight(1, 3)
    cost = total(nn.half_squared_error(net([x, 1]), [0, 1]) for x in range(9)) + abs(weight)
    assert "= (Σ_{examples} x_1 · δ_3^(2)) + abs′(w_1^(2))" in str(explain(cost, weight))


def test_additions_do_not_crowd_the_factors_out_of_a_long_path():
    y = x = Value(1)
    for factor in 2, 3, 5, 7:
        y = y * factor + 1 + 1
    assert "= 2 · 3 · 5 · 7\n" in str(explain(y, x))


def test_a_negative_fraction_among_factors_is_bracketed():
    a, b = Value(1), Value(2)
    assert "cos(b) · (−a/sin(b)²)" in str(explain(a / b.sin(), b))


def test_a_traced_path_is_told_line_by_line():
    def model(w):
        z = w * 3 + len("<b>")
        return z.sin()

    w = Value(1)
    with trace():
        loss = 5 * model(w)
    why, first = explain(loss, w), model.__code__.co_firstlineno
    assert [line.split(maxsplit=2)[1:] for line in str(why).splitlines()[-3:]] == [
        ["3", f'test_explain.py, line {first + 1}: z = w * 3 + len("<b>")'],
        [f"{math.cos(6):.4g}", f"test_explain.py, line {first + 2}: return z.sin()"],
        ["5", f"test_explain.py, line {first + 6}: loss = 5 * model(w)"],
    ]
    assert "&lt;b&gt;&quot;)</code>" in why._repr_html_()
    assert "line by line" not in str(explain(5 * model(w), w))
