"""Graphs for the tests of drawings and of the stepper, and a way to read a drawing back."""

import random
from xml.etree import ElementTree

from chalkgrad.engine import Value
from chalkgrad.nn import MLP, Layer, Neuron, half_squared_error

SVG = "{http://www.w3.org/2000/svg}"


def lecture_neuron():
    numbers = {"x1": 2, "x2": 0, "w1": -3, "w2": 1, "b": 6.8813735870195432}
    x1, x2, w1, w2, b = (Value(number, label=name) for name, number in numbers.items())
    n = x1 * w1 + x2 * w2 + b
    o = n.tanh()
    n.label, o.label = "n", "o"
    return o


def mazur_net():
    net = MLP(2, [2, 2], activation="sigmoid", output="sigmoid")
    rows = [(0.15, 0.2, 0.35), (0.25, 0.3, 0.35), (0.4, 0.45, 0.6), (0.5, 0.55, 0.6)]
    for parameter, number in zip(net.parameters(), [x for row in rows for x in row], strict=True):
        parameter.data = number
    return net


def mazur_cost():
    cost = half_squared_error(mazur_net().forward([0.05, 0.1]).outputs, [0.01, 0.99])
    cost.label = "C"
    return cost


def by_operators(net):
    """The same net as micrograd would run it, with no labels to go by."""
    for parameter in net.parameters():
        parameter.label = ""

    def call(xs):
        for layer in net.layers:
            sums = [sum((w * x for w, x in zip(n.w, xs, strict=True)), n.b) for n in layer.neurons]
            activation = layer.neurons[0].activation
            xs = list(map(activation, sums)) if activation else sums
        return xs[0]

    return call


def lecture_loss(run=lambda net: net):
    model = run(MLP(3, [4, 4, 1], activation="tanh", output="tanh", seed=1))
    cases = [([2, 3, -1], 1), ([3, -1, 0.5], -1), ([0.5, 1, 1], -1), ([1, 1, -1], 1)]
    loss = sum((model(x) - y) ** 2 for x, y in cases)
    loss.label = "loss"
    return loss


def moons_loss(run=lambda net: net, points=100):
    net, rng = MLP(2, [16, 16, 1], seed=1), random.Random(1)
    model = run(net)
    scores = [model([Value(rng.gauss(0, 1)), Value(rng.gauss(0, 1))]) for _ in range(points)]
    losses = [(1 + -rng.choice([-1, 1]) * score).relu() for score in scores]
    loss = sum(losses) * (1 / points) + 1e-4 * sum(p * p for p in net.parameters())
    loss.label = "loss"
    return loss


def groups(drawing, kind):
    svg = ElementTree.fromstring(drawing.svg())
    return [g for g in svg.iter(f"{SVG}g") if kind in g.get("class", "").split()]


def lines(group):
    return ["".join(text.itertext()) for text in group.iter(f"{SVG}text")]


def boxes(drawing):
    """The lines of text in each box, as a browser would get them."""
    return [lines(group) for group in groups(drawing, "node")]


def recurrence(steps):
    w, u, b = Value(0.9, label="w"), Value(0.5, label="u"), Value(0.1, label="b")
    state = Value(0.2, label="start")
    for time in range(steps):
        state = (w * state + u * (time / 10) + b).tanh()
    return (state - 1) ** 2, w


def tangle(rng):
    """A random mixture of all that folds: neurons, tied weights, sums, chains and reuse."""
    layer, neuron = Layer(2, 3, activation="tanh", seed=0), Neuron(2, seed=0)
    nodes = [Value(rng.random()) for _ in range(rng.randint(1, 30))]
    for _ in range(rng.randint(1, 120)):
        a, b = nodes[-1], rng.choice(nodes)
        match rng.randrange(7):
            case 0:
                nodes += layer([a, b])
            case 1:
                nodes.append(neuron([b, a]))
            case 2:
                nodes.append(sum(rng.choices(nodes, k=4), a) * 0.1)
            case 3:
                for _ in range(rng.randint(1, 20)):
                    nodes.append(nodes[-1].sin())
            case 4:
                nodes.append((Value(0.3) * a + b * rng.choice(nodes[:3]) + nodes[0]).tanh())
            case _:
                nodes.append((a * b + b).tanh())
    return nodes[-1]
