import random

import pytest

from chalkgrad import nn
from chalkgrad.engine import Value, total, weighted_sum
from chalkgrad.engine.graph.neurons import find_neurons
from chalkgrad.engine.graph.view import GraphView


def neurons_of(root):
    return find_neurons(GraphView(root))


def weights_first(ws, xs, b, _):
    return sum((w * x for w, x in zip(ws, xs, strict=True)), b)


def inputs_first(ws, xs, b, _):
    return total(x * w for w, x in zip(ws, xs, strict=True)) + b


def either_first(ws, xs, b, chance):
    return b + sum(w * x if chance.random() < 0.5 else x * w for w, x in zip(ws, xs, strict=True))


def one_node(ws, xs, b, _):
    return weighted_sum(xs, ws) + b


@pytest.mark.parametrize("write", [weights_first, inputs_first, either_first, one_node])
@pytest.mark.parametrize("as_input", [float, Value])
@pytest.mark.parametrize("biased", [True, False])
@pytest.mark.parametrize("examples", [1, 2, 5])
def test_a_net_is_found_however_it_is_written(write, as_input, biased, examples):
    chance = random.Random(0)
    layers = [
        [
            ([Value(chance.random()) for _ in range(n)], Value(0.1) if biased else 0)
            for _ in range(m)
        ]
        for n, m in [(2, 3), (3, 2), (2, 1)]
    ]
    outputs = []
    for _ in range(examples):
        xs = [as_input(chance.random()) for _ in range(2)]
        for layer in layers:
            zs = [write(ws, xs, b, chance) for ws, b in layer]
            xs = [z.tanh() for z in zs]
        outputs += zs
    firings = neurons_of(sum((1 + output) ** 2 if biased else output**2 for output in outputs))
    assert len(firings) == 6 * examples
    assert {(f.layer, f.parameters) for f in firings} == {
        (number, (*ws, b) if biased else tuple(ws))
        for number, layer in enumerate(layers, 2)
        for ws, b in layer
    }
    assert {f.z for f in firings if f.layer == 4} == set(outputs)


@pytest.mark.parametrize(
    "unit", [lambda w, x, b: x * w, lambda w, x, b: x * w + 1, lambda w, x, b: x * w - b]
)
def test_one_input_and_an_activation_make_a_neuron(unit):
    w, b = Value(2), Value(1)
    firings = neurons_of(sum(unit(w, Value(x), b).relu() for x in (1, -1)))
    assert [(f.weights[0] is w, f.example) for f in firings] == [(True, 1), (True, 2)]


def test_labels_settle_what_the_shape_cannot():
    x, w = Value(1, label="x1"), Value(2, label="w1")
    (firing,) = neurons_of((x * w + Value(0)).tanh())
    assert firing.weights[0] is w


def test_ordinary_arithmetic_has_no_neurons():
    a, b, c = Value(1), Value(2), Value(3)
    for root in a * b + c, 2 * a + 3 * b, (a * b).sin() * c, abs(a * b - c), (a * a + b * b).sqrt():
        assert neurons_of(root) == []


def test_what_is_added_to_a_finished_sum_is_no_part_of_it():
    layer, x = nn.Layer(2, 1, activation=None, bias=False, seed=0), [Value(1), Value(2)]
    z = layer(x)
    assert [(f.z is z, f.bias) for f in neurons_of(z + x[0])] == [(True, None)]
