import math
import random
from collections import Counter

import micrograd.engine
import micrograd.nn
import pytest
from engine_styles import STYLES
from learner_bugs import BREADTH_FIRST, SORT, method
from learner_engines import CLOSURES, LOCAL_GRADIENTS, engine
from own_graphs import OwnGraph, first_spoilt_by

from chalkgrad.engine import Value, diagnose
from chalkgrad.engine.graph.foreign.adoption import adopt, adoption_of, twins
from chalkgrad.engine.graph.foreign.foreign_nodes import attributes
from chalkgrad.engine.graph.view import GraphView
from chalkgrad.nn import SGD
from chalkgrad.viz import draw, explain, step_through

WRONG_TANH = (CLOSURES, "(1 - t**2)", "(1 - t)")
BOTH_STYLES = pytest.mark.parametrize("style", [CLOSURES, LOCAL_GRADIENTS], ids=["micro", "gpt"])


def ops_in(root):
    return [op.name for op in GraphView(adopt(root)).ops if op]


def kinds(root):
    return [finding.kind for finding in diagnose(root)]


def state(graph):
    nodes = [*graph.leaves, *(node for node, _, _ in graph.made)]
    held = [
        {k: (id(x), len(x) if type(x) is list else 0) for k, x in attributes(n).items()}
        for n in nodes
    ]
    return held, graph.gradients()


@pytest.mark.parametrize("style", STYLES)
def test_no_op_is_false_and_the_right_node_is_blamed(style):
    source, bugs = STYLES[style]
    ops, blame = Counter(), Counter()
    for seed in range(1, 4):
        right = OwnGraph(source, seed)
        root, verdicts = right.judged()
        assert adoption_of(root).comparison.wrong == {}
        for op, *edit in bugs:
            try:
                graph = OwnGraph(source, seed, *edit)
            except ZeroDivisionError:
                continue
            before = state(graph)
            root, verdicts = graph.judged()
            assert state(graph) == before
            ops.update(verdicts)
            if (culprits := first_spoilt_by(op, graph, right)) is not None:
                rule = adoption_of(root).comparison.wrong_rule
                blame[rule and rule.node in twins(root, culprits)] += 1
    assert ops["false"] == 0 and ops["unknown"] < 0.2 * ops["right"]
    assert blame[False] == 0 and blame[True] >= 0.9 * blame.total() > 0


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("passes", [0, 2, 3])
def test_no_pass_or_several_is_said_and_blames_no_rule(style, passes):
    graph = OwnGraph(STYLES[style][0], 1, passes=passes)
    said = " ".join(finding.message for finding in diagnose(graph.root, **graph.names))
    assert adoption_of(graph.judged()[0]).comparison.wrong_rule is None
    if not passes:
        assert "no backward pass" in said
    elif graph.gradients() != OwnGraph(STYLES[style][0], 1).gradients():
        assert "several backward passes" in said


def test_all_four_take_a_node_of_ones_own_class():
    cls = engine(*WRONG_TANH)
    x, W = cls(0.5), [[cls(2.0)]]
    z = W[0][0] * x
    h = z.tanh()
    loss = h * 3
    loss.backward()
    true, theirs = 3 / math.cosh(1) ** 2, 3 * (1 - math.tanh(1))
    [finding] = diagnose(loss)
    assert (finding.kind, finding.node, finding.leaves) == ("wrong rule", h, (x, W[0][0]))
    assert finding.message.endswith(f"for z is {theirs:.6g}, and should be {true:.6g}.")
    picture = draw(loss, focus=z, highlight=[[x, z, h]], names={x: "input"}).source
    assert all(words in picture for words in (f"+{true:.3f}"[:5], f"yours +{theirs:.4g}", "input"))
    assert "yours" not in draw(loss, hide="grad").source
    [row] = [row for row in str(step_through(loss)).splitlines() if "your rule" in row]
    assert row.split()[:3] == ["h", "→", "z"]
    why = explain(loss, x)
    assert why.total == pytest.approx(2 * true) and "W[0][0]" in str(why)
    assert "wrong rule" in [finding.kind for finding in why.findings]
    assert explain(loss, cls(1.0)).path_count == 0
    assert z.grad == pytest.approx(theirs)


def test_other_names_are_asked_for_and_then_taken():
    graph = OwnGraph(STYLES["left and right"][0], 1)
    x = graph.leaves[0]
    with pytest.raises(TypeError, match=r'has no .data.*data="value"'):
        draw(graph.root)
    assert draw(graph.root, **graph.names).source and step_through(graph.root, **graph.names).steps
    assert explain(graph.root, x, **graph.names).total == pytest.approx(x.adjoint)


@BOTH_STYLES
def test_weights_that_were_updated_are_refused(style):
    cls = engine(style)
    w = cls(2.0)
    loss = (w * 3 + 1).exp()
    loss.backward()
    w.data -= 0.5
    with pytest.raises(ValueError, match=r"holds 6, but 1.5 \* 3 is 4.5.*since the forward pass"):
        draw(loss)


@BOTH_STYLES
def test_gradients_that_were_not_zeroed_blame_no_rule(style):
    w = engine(style)(2.0)
    for _ in range(2):
        loss = (w * 3).log()
        loss.backward()
    [finding] = diagnose(loss)
    assert (finding.kind, finding.node) == ("wrong gradient", w)
    assert "is 1, and should be 0.5" in finding.message and "not zeroed" in finding.message


@pytest.mark.parametrize(("scale", "words"), [(0.5, "pass started from"), (3, "at a later node")])
def test_a_node_that_is_not_the_root_of_the_pass_blames_no_rule(scale, words):
    inner = engine(CLOSURES)(2.0).exp()
    (inner * scale).backward()
    [finding] = diagnose(inner)
    assert finding.kind != "wrong rule" and words in finding.message


def test_a_leak_that_the_node_does_not_keep_is_read_from_its_numbers():
    rule = "self.grad += (1 if self.data > 0 else 0.01) * out.grad"
    y = engine(CLOSURES, "", method("leaky_relu", "0.1 * self.data", rule))(-2.0).leaky_relu()
    y.backward()
    assert ops_in(y) == ["leaky_relu"] and "0.01 where 0.1 is right" in diagnose(y)[0].message


def test_a_pass_in_the_wrong_order_blames_no_rule():
    b = engine(CLOSURES, SORT, BREADTH_FIRST)(1.5) * 2
    y = b + b.exp().tanh().exp() * b.log()
    y.backward()
    assert kinds(y)[0] == "wrong gradient"


def test_the_rule_that_overwrote_is_blamed_and_not_one_that_ran_first():
    x = engine(LOCAL_GRADIENTS, "child.grad +=", "child.grad =")(0.5)
    first, second = x.exp(), x.sin()
    y = first * second
    y.backward()
    assert x.grad == pytest.approx(second.data * math.exp(0.5))
    assert diagnose(y)[0].node is first and "+=" in diagnose(y)[0].message


ELU = """def elu(self):
        x = self.data
        return Value(x if x > 0 else math.expm1(x), (self,), (min(1, math.exp(x)),))"""


@pytest.mark.parametrize("x", [2.0, 0.0, -0.7])
def test_an_op_that_is_not_ours_is_unknown_and_keeps_its_own_slope(x):
    leaf = engine(LOCAL_GRADIENTS, "", ELU)(x)
    y = leaf.elu() * 3
    y.backward()
    assert (ops_in(y), kinds(y)) == (["unknown", "*"], ["unknown op"])
    assert explain(y, leaf).total == leaf.grad and "unknown" in draw(y).source


def test_a_power_is_not_taken_for_relu_where_nothing_names_the_op():
    x = engine(LOCAL_GRADIENTS)(2.5)
    shown = [ops_in(y) for y in (x.relu(), x**1, x ** (1 / 3), type(x)(0.0) ** 2)]
    assert shown == [["relu"], ["unknown"], ["**"], ["unknown"]]


def test_a_rule_that_reaches_the_real_nodes_leaves_no_trace():
    class Chained:
        def __init__(self, data, edges=()):
            self.data, self.grad, self.edges = data, 0.0, edges

        def exp(self):
            return Chained(math.exp(self.data), [(self, lambda g: self.backward(g))])

        def backward(self, g=1.0):
            self.grad += g
            for _, pull in self.edges:
                pull(g)

    x = Chained(0.5)
    h = x.exp()
    y = h.exp()
    y.backward()
    assert (kinds(y), x.grad, h.grad) == (["wrong gradient"], 1, 1)


def test_either_slope_is_fair_at_a_kink():
    x = engine(CLOSURES, "out.data > 0", "self.data >= 0")(0.0)
    y = x.relu() * 3
    y.backward()
    assert (x.grad, ops_in(y), adoption_of(adopt(y)).comparison.wrong) == (3, ["relu", "*"], {})


def test_the_class_from_before_the_lecture_has_gradients():
    class Early:
        def __init__(self, data, children=(), op=""):
            self.data, self._prev, self._op = data, set(children), op

    a = Early(2.0)
    y = Early(-1.0, (Early(3.0), Early(4.0, (a, a), "*")), "-")
    assert (ops_in(y), kinds(y), explain(y, a).total) == (["*", "-"], ["no pass"], -4)


def test_micrograds_network_has_its_own_gradients():
    random.seed(0)
    model = micrograd.nn.MLP(2, [4, 4, 1])
    loss = sum((model([x, 1 - x]) - 1) ** 2 / 2 for x in (0.0, 0.3, 2.0))
    loss.backward()
    root = adopt(loss)
    assert set(ops_in(loss)) == {"+", "*", "**", "relu"}
    theirs = [weight.grad for weight in model.parameters()]
    assert [twin.grad for twin in twins(root, model.parameters())] == pytest.approx(theirs)


def test_a_deep_graph_needs_no_recursion():
    y = x = micrograd.engine.Value(1.0)
    for _ in range(3000):
        y = y + 1
    assert explain(y, x).total == 1


def test_what_is_no_graph_is_refused_with_the_cause():
    cls = engine(LOCAL_GRADIENTS)
    x = cls(1.0)
    y = x * 2
    x.children = (y,)
    with pytest.raises(ValueError, match="among its own inputs"):
        draw(y)
    with pytest.raises(TypeError, match="one real number, and here is a list"):
        draw(cls([1.0, 2.0]))
    ours = Value(1.0)
    assert adopt(ours) is ours and adopt(2.0) == 2.0


def test_a_rule_attached_to_the_input_is_blamed_and_changes_nothing():
    Own = engine(CLOSURES, "out._backward = _backward  # tanh", "self._backward = _backward")
    x, w = Own(0.5), Own(0.3)
    z = x * w
    root = z.tanh()
    root.backward()
    before = x.grad, w.grad, z.grad
    [finding] = diagnose(root)
    draw(root), step_through(root)
    assert finding.node is root and "attaches its rule to z" in finding.message
    assert (x.grad, w.grad, z.grad) == before


def test_a_node_that_the_root_does_not_use_is_explained():
    Own = engine(CLOSURES)
    a, unused = Own(2.0), Own(1.0)
    L = a * a
    L.backward()
    assert str(explain(L, unused)) == "∂L/∂unused = 0: L does not depend on unused"


def test_the_numbers_that_a_class_wraps_are_data_among_its_arrays():
    random.seed(1)
    net, xs = micrograd.nn.MLP(3, [4, 2]), [[2, 3, -1.5], [0.5, 1, 1]]
    loss = sum(y * y for x in xs for y in net(x))
    loss.backward()
    why = explain(loss, net.layers[0])
    assert "xs" in why.code and why.variables["xs"].tolist() == xs
    assert why.total.tolist() == [
        pytest.approx([w.grad for w in neuron.w]) for neuron in net.layers[0].neurons
    ]


def test_an_optimiser_says_that_it_takes_only_our_values():
    with pytest.raises(TypeError, match="your own class's"):
        SGD(micrograd.nn.MLP(2, [1]).parameters(), 0.1)
