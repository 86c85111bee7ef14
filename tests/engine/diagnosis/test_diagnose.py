import itertools
import math
import random

import micrograd.nn
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chalkgrad import nn
from chalkgrad.engine import (
    Symbol,
    Value,
    diagnose,
    maximum,
    minimum,
    relu,
    topological_order,
    total,
    trace,
)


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
        lambda x: relu(1 - x * 2),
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
    lambda score, y: (1 + Value(-y) * score).relu(),
    lambda score, y: relu(-(y * score) + 1),
    lambda score, y: relu(2 - score) if y > 0 else relu(score + 2),
    lambda score, y: relu((1.5 - score / y) * 3),
    lambda score, y: -minimum(y * score - 1, 0),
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


@pytest.mark.parametrize("product", [lambda w, x: w * x, lambda w, x: x * w])
@pytest.mark.parametrize("bias", [lambda z, b: z + b, lambda z, b: z - b, lambda z, b: z])
def test_a_unit_is_the_same_whichever_factor_comes_first(product, bias):
    w, b = Value(2), Value(0.5)

    def batch(*xs):
        return sum(relu(bias(product(w, Value(x)), b)) for x in xs)

    assert kinds(batch(1, -1)) == []
    (finding,) = diagnose(batch(-1, -2))
    assert w in finding.leaves and "likewise for 1 other example." in finding.message


def test_a_hinge_on_a_linear_model_is_healthy():
    w, b = Value(3), Value(0.5)
    assert kinds(sum(relu(1 - y * (w * x + b)) for x, y in [(1, 1), (-1, -1)])) == []


def test_a_gate_below_a_weight_is_no_hinge():
    hidden = relu(2 - small_net()([5, 1]))
    assert "dead" in kinds(nn.Neuron(1, nonlin=False, seed=0)([hidden]))


def test_a_rebuilt_loss_would_double_the_gradient():
    x = Value(3)
    (x * x).backward()
    (finding,) = diagnose(x * x)
    assert "is already 6, and another backward() would double it" in finding.message
    assert "is 6, and this pass gives 6.0000001" in diagnose(x * 6.0000001)[0].message


def test_a_nan_in_one_factor_spoils_the_gradient_of_the_other():
    a, b = Value(math.nan), Value(2)
    (finding,) = diagnose(a * b)
    assert (finding.node, finding.leaves) == (a, (b,))
    assert "The gradient of b is not finite" in finding.message


def batch_loss(net, examples=6):
    chance = random.Random(0)
    rows = [[chance.gauss(0, 1) for _ in range(3)] for _ in range(examples)]
    return total((net(row[:2]) - row[2]) ** 2 for row in rows)


@pytest.mark.parametrize(("weight", "kind"), [(0.2, "vanishing"), (3, "exploding")])
def test_the_factor_of_a_line_of_units_is_their_weight(weight, kind):
    a = Value(1)
    for _ in range(9):
        a = relu(a * Value(weight))
    (finding,) = diagnose(a)
    assert (finding.kind, finding.factors) == (kind, pytest.approx([weight] * 8))
    assert f"about {weight} at each layer: its size is 1 at layer 10" in finding.message


def test_twenty_sigmoid_layers_lose_their_gradient():
    net = nn.MLP(2, [4] * 20 + [1], activation="sigmoid", seed=0)
    loss = batch_loss(net, 1)
    (finding,) = diagnose(loss)
    loss.backward()
    sizes = [math.hypot(*layer.gradients()[1]) for layer in net.layers]  # a bias has its z's
    factors = [below / above for below, above in itertools.pairwise(sizes)]
    assert (finding.kind, finding.factors) == ("vanishing", pytest.approx(factors[::-1]))
    assert set(finding.leaves) == set(net.layers[0].parameters())


def test_a_recurrence_loses_its_gradient_step_by_step():
    w, b, state = Value(0.5), Value(0), Value(0)
    states = [state := (w * state + b).tanh() for _ in range(40)]
    assert "about 0.5 at each step" in diagnose(state)[0].message
    assert kinds(total(states)) == []


def test_one_small_weight_is_not_a_vanishing_gradient():
    a = Value(1)
    for weight in 1, 1, 1e-6, 1, 1:
        a = relu(a * Value(weight))
    assert kinds(a) == []


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
@pytest.mark.parametrize("number", [0, 0.3])
def test_equal_weights_make_copies(activation, number):
    net = nn.MLP(2, [3, 2, 1], activation=activation)
    net.set_parameters([number] * len(net.parameters()))
    finding = diagnose(batch_loss(net))[0]
    assert finding.kind == "copies" and f"weights that are all {number}" in finding.message
    assert set(finding.leaves) == {p for layer in net.layers[:2] for p in layer.parameters()}


def test_equal_units_that_will_part_are_no_copies():
    net = nn.MLP(2, [3, 1], activation="tanh", seed=0)
    net.layers[0].set_parameters([0] * 9)
    assert kinds(batch_loss(net)) == []
    softmax_regression = nn.MLP(2, [4])
    softmax_regression.set_parameters([0] * 12)
    assert kinds(nn.cross_entropy(softmax_regression([1, 2]), 0)) == []


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "gelu"])
@pytest.mark.parametrize("init", [None, nn.xavier(), nn.he()])
def test_healthy_nets_neither_vanish_nor_explode(activation, init):
    for seed, hidden in enumerate([[4], [16, 16], [8, 8, 8], [12, 6, 12, 6]]):
        net = nn.MLP(2, [*hidden, 1], activation=activation, init=init, seed=seed)
        assert set(kinds(batch_loss(net))) <= {"dead"}


def test_a_traced_finding_points_at_the_users_line():
    weights = [Value(-1)]
    with trace():
        hidden = relu(weights[0] * len("<b>"))
        loss = hidden * 2
    (finding,) = diagnose(loss)
    line = 'hidden = relu(weights[0] * len("<b>"))'
    assert finding.source.text == line
    assert finding.message.endswith(f"to weights[0]. See {finding.source.place}: {line}")
    assert finding.html.endswith("len(&quot;&lt;b&gt;&quot;))</code>")


def test_an_op_whose_slope_is_always_0_is_named():
    from chalkgrad.engine import Op, cos, softmax

    step = Op("step", lambda x: float(x > 0), lambda y, x: 0.0)
    w = Value(0.5, label="w")
    for name, root in {"softmax": softmax([2 * w])[0], "step": step(2 * w)}.items():
        [finding] = diagnose(3 * root)
        assert (finding.kind, finding.node, finding.leaves) == ("zero slope", root, (w,))
        assert f"as {name} has" in finding.message
    # A slope that is 0 only here is no fault, and nor is a gradient that has another way round.
    assert not any(map(diagnose, [cos(w - 0.5), 0 * w, (w - 0.5) ** 2, w + step(w)]))


def test_a_maximum_is_dead_only_for_its_losers():
    a, b, c = Value(1), Value(5), Value(2)
    [finding] = diagnose(maximum(a, b, c))
    assert finding.message.endswith(
        "passes no gradient to a and c (an input loses). No open path is left to a and c."
    )
