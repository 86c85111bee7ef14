import math
import random

import numpy as np
import pytest
from pytest import approx

from chalkgrad.engine import Value, softmax, tanh, topological_order
from chalkgrad.nn import (
    MLP,
    SGD,
    Adam,
    DivergenceError,
    Layer,
    Module,
    Neuron,
    binary_cross_entropy,
    cross_entropy,
    half_squared_error,
    he,
    hinge,
    normal,
    uniform,
    xavier,
)


def test_a_neuron_is_two_nodes():
    neuron = Neuron(3, activation="tanh")
    made = [str(node.label) for node in topological_order(neuron([1, 2, 3])) if node._op]
    assert made == ["z", "a"]


def test_layers_of_one_unit():
    net = MLP(2, [1, 1], activation=None, init=lambda rng, nin, nout: ([2.0] * nin, 1.0))
    assert net([1, 2]).data == 15


def test_any_iterable_is_an_input():
    net = MLP(2, [3, 1], activation="tanh", seed=0)
    forms = [(1, 2), np.array([1, 2]), iter([1, 2]), range(1, 3), [Value(1), np.float32(2)]]
    assert {net(x).data for x in forms} == {net([1.0, 2.0]).data}


def test_an_activation_of_ones_own():
    net = MLP(1, [2, 1], activation=lambda z: max(0, z), seed=3)
    assert [net([x]).data for x in (-1, 1)] == [MLP(1, [2, 1], seed=3)([x]).data for x in (-1, 1)]


def test_every_spelling_of_an_activation():
    neuron = Neuron(1)
    for spelling in ("tanh", "Tanh", tanh, Value.tanh):
        neuron.activation = spelling
        assert neuron.activation is tanh


def test_the_numbering():
    net = MLP(2, [2, 2], activation="sigmoid", output="sigmoid")
    links = [(1, 3), (1, 4), (2, 3), (2, 4), (3, 5), (3, 6), (4, 5), (4, 6)]
    assert " ".join(str(net.weight(*link).label) for link in links) == (
        "w_1^(2) w_2^(2) w_3^(2) w_4^(2) w_5^(3) w_6^(3) w_7^(3) w_8^(3)"
    )
    assert [str(net.bias(j).label) for j in (3, 6)] == ["b_1^(2)", "b_4^(3)"]
    assert net.weight(4, 5) is net.layers[1].neurons[0].w[1] is net.unit(5).w[1]
    run = net.forward([1, 2])
    assert [str(v.label) for v in (run.a(2), run.z(4), run.a(6))] == ["x_2", "z_4^(2)", "a_6^(3)"]
    assert [v.data for v in run.outputs] == [v.data for v in net([1, 2])]


def test_parameters_are_found_once_and_in_order():
    class Own(Module):
        def parameters(self):
            return [hidden]

    class Model(Module):
        def __init__(self):
            self.layer = Layer(1, 2)
            self.tied = {"again": [self.layer, self.layer.neurons[0].b]}
            self.grid = np.array([[Value(1)]])
            self.own, self.me, self.name = Own(), self, "text"
            self.last_output = self.layer([1])

    hidden, model = Value(0), Model()
    first, second = model.layer.neurons
    assert model.parameters() == [*first.w, first.b, *second.w, second.b, model.grid[0, 0], hidden]
    hidden.grad = 1
    model.zero_grad()
    assert hidden.grad == 0


@pytest.mark.parametrize(
    ("init", "std", "has_biases"),
    [
        (uniform(0.3), 0.3 / math.sqrt(3), True),
        (normal(2), 2, True),
        (xavier(), math.sqrt(2 / 250), False),
        (he(), math.sqrt(2 / 50), False),
    ],
)
def test_initialisers(init, std, has_biases):
    layer = Layer(50, 200, init=init, seed=0)
    weights = [w.data for neuron in layer.neurons for w in neuron.w]
    assert (np.mean(weights), np.std(weights)) == (approx(0, abs=std / 20), approx(std, rel=0.03))
    assert np.std([neuron.b.data for neuron in layer.neurons]) == approx(std * has_biases, rel=0.2)


def test_a_seed_repeats_and_leaves_the_global_generator_alone():
    before = random.getstate()
    nets = [[p.data for p in MLP(2, [2, 2], seed=s).parameters()] for s in (1, np.int64(1), 2)]
    assert nets[0] == nets[1] != nets[2] and nets[0][:2] != nets[0][3:5]
    assert random.getstate() == before


def test_losses():
    assert half_squared_error(Value(3), 1).data == 2
    assert (hinge(Value(0.25), -1).data, hinge([2, 0.5], [1, 1])) == (1.25, 0.5)
    assert binary_cross_entropy(Value(math.log(3)), 1).data == approx(-math.log(0.75))
    assert binary_cross_entropy([1000, 1000], [0, 1]) == 1000
    assert cross_entropy([0, math.log(3)], [0.5, 0.5]) == approx(-math.log(0.25 * 0.75) / 2)
    assert cross_entropy([1000, -1000, -math.inf], np.int64(1)) == 2000


def test_adam_follows_its_paper():
    w, theta, m, v = Value(1.5), 1.5, 0, 0
    optimizer = Adam([w], lr=0.1)
    for t in range(1, 30):
        g = 4 * theta**3
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        theta -= 0.1 * (m / (1 - 0.9**t)) / (math.sqrt(v / (1 - 0.999**t)) + 1e-8)
        optimizer.zero_grad()
        (w**4).backward()
        optimizer.step()
    assert w.data == approx(theta, rel=1e-11)


def test_settings_change_and_velocity_is_kept():
    w = Value(0)
    w.grad = 1
    optimizer = SGD([w, w], lr=1)
    optimizer.step()
    optimizer.lr, optimizer.momentum = 0.25, 0.5
    optimizer.step()
    assert w.data == -1 - (0.5 + 0.25)


def test_adams_momentum_is_its_first_beta():
    optimizer = Adam([Value(0)])
    optimizer.momentum = 0.5
    assert (optimizer.momentum, optimizer.betas) == (0.5, (0.5, 0.999))


def test_a_step_that_diverges_changes_no_weight():
    a, b = Value(1), Value(2, label="b")
    a.grad, b.grad = 1, math.inf
    with pytest.raises(DivergenceError, match=r"step 1.*b = 2.*diagnose"):
        SGD([a, b], lr=0.1).step()
    assert (a.data, b.data) == (1, 2)


NET = MLP(2, [2, 2])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Neuron(2)([1, 2, 3]), "takes 2 input.*got 3"),
        (lambda: NET([[1, 2], [3, 4]]), "one example"),
        (lambda: Neuron(2, "tanh"), "activation='tanh'"),
        (lambda: Neuron(2, False, activation="tanh"), "leave out activation"),
        (lambda: NET({0: 5.0, 1: 7.0}), "not dict"),
        (lambda: MLP(2, [2], output=softmax), "cross_entropy applies softmax"),
        (lambda: MLP(2, 3), r"MLP\(2, \[4, 1\]\)"),
        (lambda: MLP(2, [0]), "at least 1"),
        (lambda: MLP(2, [2], activation="tahn"), "choose from.*tanh"),
        (lambda: MLP(2, [2], init=he), r"he\(\)"),
        (lambda: NET.set_parameters([1, 2]), "12 parameters, but 2"),
        (lambda: NET.unit(1), "is an input"),
        (lambda: NET.unit(7), "1 to 6"),
        (lambda: NET.weight(3, 1), "no link"),
        (lambda: NET.forward([1, 2]).delta(3), "backward"),
        (lambda: NET.forward([1, 2]).layer(1).z, "inputs"),
        (lambda: half_squared_error([1, 2], 1), "not 1 for 2"),
        (lambda: cross_entropy([1, 2], -1), "0 to 1"),
        (lambda: cross_entropy([1, 2], [1, 1]), "add up to 1"),
        (lambda: hinge(1, 0), r"2 \* y - 1"),
        (lambda: binary_cross_entropy(1, -1), "0 to 1"),
        (lambda: SGD(NET, 0.1), r"net.parameters\(\)"),
        (lambda: SGD(NET.parameters(), -1), "lr"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
