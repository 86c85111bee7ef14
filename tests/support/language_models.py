"""The models that learners build after micrograd. Each takes a row of tokens.

The transformer has microgpt's shape, and 4,192 parameters at its default size.
"""

import math
import random

import numpy as np

from chalkgrad.engine import exp, log, maximum, relu, sigmoid, softmax, tanh, weighted_sum
from chalkgrad.engine.ops.table_lookup import lookup
from chalkgrad.nn import Embedding, Layer, Module, normal, xavier

TOKENS = 27


def sentences(count, length, tokens=TOKENS, seed=0):
    """Rows of tokens, and the token that follows each one: mostly a function of the last two."""
    rng = np.random.default_rng(seed)
    text = rng.integers(0, tokens, (count, length + 1))
    for place in range(2, length + 1):
        expected = (text[:, place - 1] + text[:, place - 2] % 3) % tokens
        text[:, place] = np.where(rng.random(count) < 0.8, expected, text[:, place])
    return text[:, :-1], text[:, 1:]


class Transformer(Module):
    """Written with `Layer` and `softmax`. It gives the logits for each position."""

    def __init__(self, tokens=TOKENS, width=16, heads=4, positions=16, seed=0):
        start = {"init": normal(0.08), "seed": random.Random(seed)}

        def layer(nin, nout):
            return Layer(nin, nout, False, bias=False, **start)

        self.tokens = Embedding(tokens, width, **start)
        self.positions = Embedding(positions, width, **start)
        self.query, self.key, self.value, self.mix = (layer(width, width) for _ in range(4))
        self.up, self.down = layer(width, 4 * width), layer(4 * width, width)
        self.out = layer(width, tokens)
        self.head_width = width // heads

    def __call__(self, tokens):
        keys, values, logits, size = [], [], [], self.head_width
        for position, token in enumerate(tokens):
            x = self.norm(plus(self.embed(token), self.positions.rows[position]))
            h = self.norm(x)
            query = self.linear(self.query, h)
            keys.append(self.linear(self.key, h))
            values.append(self.linear(self.value, h))
            heard = []
            for start in range(0, len(x), size):
                head = slice(start, start + size)
                scores = [self.dot(query[head], key[head]) / math.sqrt(size) for key in keys]
                shares = self.softmax(scores)
                heard += [self.dot(shares, [v[start + i] for v in values]) for i in range(size)]
            x = plus(x, self.linear(self.mix, heard))
            hidden = [relu(z) for z in self.linear(self.up, self.norm(x))]
            logits.append(self.linear(self.out, plus(x, self.linear(self.down, hidden))))
        return logits

    def norm(self, x):
        scale = (self.dot(x, x) / len(x) + 1e-5) ** -0.5
        return [entry * scale for entry in x]

    def embed(self, token):
        return self.tokens(token)

    def linear(self, layer, x):
        return layer(x)

    def dot(self, a, b):
        return weighted_sum(a, b)

    def softmax(self, scores):
        return softmax(scores)


class TransformerByOperators(Transformer):
    """The same function of the same weights, written operator by operator as microgpt is."""

    def embed(self, token):
        return lookup(self.tokens.rows, token)

    def linear(self, layer, x):
        return [self.dot(neuron.w, x) for neuron in layer.neurons]

    def dot(self, a, b):
        return sum(p * q for p, q in zip(a, b, strict=True))

    def softmax(self, scores):
        return softmax_by_operators(scores)


def softmax_by_operators(scores):
    top = maximum(scores)
    exps = [exp(score - top) for score in scores]
    whole = sum(exps)
    return [e / whole for e in exps]


def loss_by_operators(logits, targets):
    pairs = zip(logits, targets, strict=True)
    return sum(-log(lookup(softmax_by_operators(z), y)) for z, y in pairs) / len(logits)


def plus(a, b):
    return [p + q for p, q in zip(a, b, strict=True)]


class EmbeddingMLP(Module):
    """Bengio's model, at makemore's size. It gives the logits for the token after the row."""

    def __init__(self, tokens=TOKENS, width=10, context=3, hidden=200, seed=0):
        start = {"init": xavier(), "seed": random.Random(seed)}
        self.tokens = Embedding(tokens, width, **start)
        self.hidden = Layer(context * width, hidden, activation="tanh", **start)
        self.out = Layer(hidden, tokens, False, **start)

    def __call__(self, tokens):
        return self.out(self.hidden([x for token in tokens for x in self.tokens(token)]))


class LSTM(Module):
    """It gives the logits for each time step."""

    def __init__(self, tokens=TOKENS, width=16, hidden=32, seed=0):
        start = {"init": xavier(), "seed": random.Random(seed)}
        self.tokens = Embedding(tokens, width, **start)
        self.gates = [Layer(width + hidden, hidden, False, **start) for _ in range(4)]
        self.out = Layer(hidden, tokens, False, **start)

    def __call__(self, tokens):
        h = c = [0.0] * len(self.gates[0].neurons)
        logits = []
        for token in tokens:
            enter, forget, show, new = (gate([*self.tokens(token), *h]) for gate in self.gates)
            c = [
                sigmoid(f) * old + sigmoid(i) * tanh(g)
                for f, old, i, g in zip(forget, c, enter, new, strict=True)
            ]
            h = [sigmoid(o) * tanh(cell) for o, cell in zip(show, c, strict=True)]
            logits.append(self.out(h))
        return logits
