import math
import random

import micrograd.nn
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chalkgrad import nn
from chalkgrad.engine import Symbol, Value, diagnose, maximum, relu, topological_order, total


def kinds(root):
    return [finding.kind for finding in diagnose(root)]


def small_net():
    """Unit 3 is on for x_1 > 0 and unit 4 for x_2 > 0. The score is a_3 - a_4."""
    net = nn.MLP(2, [2, 1])
    for parameter, number in zip(net.parameters(), [1, 0, 0, 0, 1, 0, 1, -1, 0], strict=True):
        parameter.data = number
    return net


def test_relu_that_is_off_is_named():
    x = Value(-1, label="x")
    off = relu(x)
    (finding,) = diagnose(3 * off + Value(1))
    assert (finding.kind, finding.node, finding.leaves) == ("dead", off, (x,))
    assert "relu(x = -1)" in finding.message


def test_a_second_path_keeps_a_leaf_alive():
    x = Value(-1)
    assert diagnose(relu(x) + x) == []


@pytest.mark.parametrize(
    "build",
    [
        lambda x: maximum(x, 5),
        lambda x: x**0,
        lambda x: relu(x - 3),
        lambda x: relu(-2 * x + 1),
        lambda x: relu(Value(-3) * x + Value(1)),
        lambda x: relu(Value(-3) * x + 1),
        lambda x: relu(relu(-x) - 1),
    ],
)
def test_the_closed_edge_nearest_the_root_is_to_blame(build):
    root = build(Value(1))
    assert [(finding.kind, finding.node) for finding in diagnose(root)] == [("dead", root)]


@pytest.mark.parametrize("as_input", [float, Value])
@pytest.mark.parametrize("by_operators", [False, True])
def test_units_that_are_off_for_some_examples_are_healthy(as_input, by_operators):
    net = small_net()

    def score(x):
        if not by_operators:
            return net(x)
        first, second = (
            sum((w * xi for w, xi in zip(unit.w, x, strict=True)), unit.b).relu()
            for unit in net.layers[0].neurons
        )
        return first - second

    batch = [(1, -1), (-1, 1), (-1, -1), (0, 0)]  # the last two turn every unit off
    assert diagnose(sum(score([as_input(n) for n in x]) ** 2 for x in batch)) == []


HINGES = [
    nn.hinge,
    lambda score, y: (1 + -y * score).relu(),
    lambda score, y: (1 + -Value(y) * score).relu(),
    lambda score, y: (1 - score * Value(y)).relu(),
    lambda score, y: relu(-(y * score) + 1),
    lambda score, y: maximum(0, 0.5 - y * score),
    lambda score, y: relu(abs(score - 3 * y) - 0.2) ** 2,
]


@pytest.mark.parametrize("hinge", HINGES)
@pytest.mark.parametrize("batch", [[(3, -1)], [(3, -1), (-1, 3)], [(3, -1), (-1, 3), (0.1, 0.3)]])
def test_satisfied_hinges_are_healthy(hinge, batch):
    net = small_net()
    losses = [hinge(net([Value(a), Value(b)]), 1 if a > b else -1) for a, b in batch]
    assert losses[0] == 0
    assert diagnose(sum(losses) / len(losses)) == []


@pytest.mark.parametrize("as_input", [float, Value])
def test_a_unit_that_is_off_for_every_example_is_dead(as_input):
    net = small_net()
    passes = [net.forward([as_input(n) for n in x]) for x in [(0.5, -1), (0.2, -2), (5, -1)]]
    (finding,) = diagnose(total(nn.hinge(each.outputs, 1) for each in passes))
    assert finding.kind == "dead"
    assert set(finding.nodes) == {passes[0].a(4), passes[1].a(4)}  # the third hinge is satisfied
    assert set(finding.leaves) == set(net.unit(4).parameters())
    assert "a_4^(2)" in finding.message


@given(st.integers(0, 10_000))
def test_dead_biases_are_those_with_no_gradient_in_micrograd(seed):
    nets = []
    for library in (nn, micrograd.nn):
        random.seed(seed)
        nets.append(library.MLP(2, [6, 1]))
    ours, theirs = nets
    batch = [[random.gauss(0, 1), random.gauss(0, 1)] for _ in range(3)]
    sum((theirs(x) - 7) ** 2 for x in batch).backward()
    expected = [unit.b.grad == 0 for unit in theirs.layers[0].neurons]
    findings = diagnose(sum((ours(x) - 7) ** 2 for x in batch))
    dead = {leaf for finding in findings for leaf in finding.leaves}
    assert [unit.b in dead for unit in ours.layers[0].neurons] == expected


@pytest.mark.parametrize(("name", "steep", "flat"), [("tanh", 5.2, 5.4), ("sigmoid", -9.1, -9.3)])
def test_saturation_starts_at_a_slope_of_one_in_ten_thousand(name, steep, flat):
    assert diagnose(getattr(Value(steep), name)()) == []
    x = Value(flat)
    gate = getattr(x, name)()
    assert [(f.kind, f.node) for f in diagnose(gate * 2)] == [("saturated", gate)]
    assert kinds(gate + x) == []
    assert kinds(gate + relu(-x * x)) == ["saturated"]  # a closed path is no way round
    assert kinds(relu(gate - 5)) == ["dead"]


def test_kinks():
    x = Value(0)
    corner = abs(x)
    assert [(f.kind, f.node) for f in diagnose(corner + x)] == [("kink", corner)]
    assert kinds(relu(x)) == ["dead", "kink"]
    assert kinds(maximum(x, Value(0))) == ["kink"]


def test_the_first_node_that_is_not_finite_is_named():
    huge = Value(1e200) * 1e200
    assert [(f.kind, f.node) for f in diagnose((huge - huge) * 2)] == [("non-finite", huge)]
    given_nan = Value(math.nan)
    assert [(f.kind, f.node) for f in diagnose(given_nan * 2)] == [("non-finite", given_nan)]


def test_an_infinite_slope_is_named_if_it_reaches_a_leaf():
    root = (Value(0) * 2).sqrt()
    assert [(f.kind, f.node) for f in diagnose(root + 1)] == [("non-finite", root)]
    assert kinds(relu(Value(-1)).sqrt()) == ["dead"]
    (overflow,) = diagnose(Value(1e-300) * 1e200 * 1e200)
    assert "overflows" in overflow.message


def test_a_leaf_that_changed_is_stale():
    a, b = Value(2), Value(3, label="b")
    c = a * b
    b.data = 10
    (finding,) = diagnose(c)
    assert (finding.kind, finding.node) == ("stale", b)
    assert "was 3" in finding.message


def test_a_gradient_left_from_an_earlier_pass_is_stale():
    x = Value(3)
    first = x * x
    first.backward()
    assert kinds(first) == []
    second = x * x
    assert kinds(second) == ["stale"]
    second.backward()
    assert kinds(second) == ["stale"]
    assert x.grad == 12
    x.grad = 0
    assert kinds(second) == []


def test_closure_nodes_are_examined_and_left_as_they_were():
    x = Value(3)
    out = Value(1, (x,), "third")

    def backward():
        x.grad += out.grad / 3

    out._backward = backward
    root = out * 0.7
    root.backward()
    before = [node.grad for node in topological_order(root)]
    assert diagnose(root) == []
    assert [node.grad for node in topological_order(root)] == before


def test_like_findings_are_grouped_in_a_short_report():
    gates = [relu(Value(-1, label=f"<b>{i}")) for i in range(5000)]
    findings = diagnose(sum(gates))
    assert isinstance(findings, list)
    assert [finding.nodes for finding in findings] == [tuple(gates)]
    assert repr(findings).startswith("dead: ") and len(repr(findings)) < 300
    assert "&lt;b&gt;0" in findings._repr_html_()
    assert str(diagnose(Value(1))) == "No findings."


def test_a_root_must_be_a_value():
    with pytest.raises(TypeError, match="one Value"):
        diagnose([Value(1)])


def test_an_overflow_elsewhere_is_not_blamed_for_an_infinite_slope():
    x = Value(0)
    overflow, steep = Value(1e308) * 10, x.sqrt()
    found = diagnose(overflow + steep)
    assert [(f.node, f.leaves) for f in found] == [(overflow, ()), (steep, (x,))]


def test_a_bad_gradient_is_traced_to_the_overflow_that_it_comes_from():
    x = Value(2)
    unrelated, cause = Value(1e308) * 10, Value(1e308) * 20
    (found,) = diagnose(unrelated + x * cause)
    assert (found.node, found.leaves) == (cause, (x,))


def test_a_node_with_no_label_goes_by_its_variable():
    height = Value(-1)
    assert diagnose(relu(height))[0].message.endswith("No open path is left to height.")


def test_a_notebook_typesets_symbols_and_leaves_other_labels_as_text():
    w, x = Value(-1, label=Symbol("w", "<1>", 2)), Value(2, label="<b>x_1")
    html = diagnose(relu(w * x))._repr_html_()
    assert "<i>w</i><sub>&lt;1&gt;</sub><sup>(2)</sup> and &lt;b&gt;x_1" in html
    assert "its input ≤ 0" in html
