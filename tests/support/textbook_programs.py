"""Four programs, written as their textbooks write them. Each returns its traced result."""

import random

import numpy as np

from chalkgrad.engine import Value, exp, log, sigmoid, sin, tanh, trace


def matrix(rng, rows, columns, spread=0.2):
    return [[Value(rng.gauss(0, spread)) for _ in range(columns)] for _ in range(rows)]


def linear(x, W):
    return [sum(w * xi for w, xi in zip(row, x, strict=True)) for row in W]


def add(a, b):
    return [ai + bi for ai, bi in zip(a, b, strict=True)]


def affine(x, W, b):
    return add(linear(x, W), b)


def dot(a, b):
    return sum(ai * bi for ai, bi in zip(a, b, strict=True))


def softmax(logits):
    largest = max(logit.data for logit in logits)
    exps = [exp(logit - largest) for logit in logits]
    total = sum(exps)
    return [e / total for e in exps]


def rmsnorm(x):
    mean_square = sum(xi * xi for xi in x) / len(x)
    scale = (mean_square + 1e-5) ** -0.5
    return [xi * scale for xi in x]


def transformer(tokens=(0, 5, 13, 13, 1, 12, 0), width=16, vocabulary=27, trace=trace):
    """One block of causal self-attention, predicting each next token."""
    rng = random.Random(0)
    embed, place = matrix(rng, vocabulary, width), matrix(rng, len(tokens), width)
    Wq, Wk, Wv, Wo = (matrix(rng, width, width) for _ in range(4))
    W1, W2 = matrix(rng, 4 * width, width), matrix(rng, width, 4 * width)
    Wout = matrix(rng, vocabulary, width)

    def block(x, keys, values):
        h = rmsnorm(x)
        q = linear(h, Wq)
        keys.append(linear(h, Wk))
        values.append(linear(h, Wv))
        scores = [dot(q, k) / width**0.5 for k in keys]
        attention = softmax(scores)
        mixed = [dot(attention, column) for column in zip(*values, strict=True)]
        x = add(x, linear(mixed, Wo))
        hidden = [z.relu() for z in linear(rmsnorm(x), W1)]
        return add(x, linear(hidden, W2))

    with trace():
        keys, values, losses = [], [], []
        for t in range(len(tokens) - 1):
            x = add(embed[tokens[t]], place[t])
            x = block(x, keys, values)
            logits = linear(x, Wout)
            probs = softmax(logits)
            losses.append(-log(probs[tokens[t + 1]]))
        loss = sum(losses) / len(losses)
    return loss


def lstm(steps=5, inputs=2, size=3, trace=trace):
    """An LSTM cell, unrolled over a short sequence."""
    rng = random.Random(0)
    Wf, Wi, Wg, Wo = (matrix(rng, size, size + inputs, 0.6) for _ in range(4))
    bf, bi, bg, bo = matrix(rng, 4, size)
    sequence = [[rng.gauss(0, 1) for _ in range(inputs)] for _ in range(steps)]

    def cell(x, h, c):
        f = sigmoid(affine(h + x, Wf, bf))
        i = sigmoid(affine(h + x, Wi, bi))
        g = tanh(affine(h + x, Wg, bg))
        o = sigmoid(affine(h + x, Wo, bo))
        c = [f[j] * c[j] + i[j] * g[j] for j in range(size)]
        h = [o[j] * tanh(c[j]) for j in range(size)]
        return h, c

    with trace():
        h, c = [0.0] * size, [0.0] * size
        for x in sequence:
            h, c = cell(x, h, c)
        loss = sum((hj - 0.5) ** 2 for hj in h)
    return loss


def two_layer_net(examples=12, trace=trace):
    """A NumPy program on object arrays, with a penalty on the weights."""
    rng, as_values = np.random.default_rng(0), np.vectorize(Value, otypes=[object])
    X, Y = rng.normal(size=(examples, 3)), rng.normal(size=(examples, 2))
    W1, b1 = as_values(rng.normal(size=(3, 8))), as_values(np.zeros(8))
    W2, b2 = as_values(rng.normal(size=(8, 2))), as_values(np.zeros(2))
    with trace():
        Z1 = X @ W1 + b1
        A1 = np.tanh(Z1)
        scores = A1 @ W2 + b2
        data_loss = np.mean((scores - Y) ** 2)
        penalty = 0.01 * (np.sum(W1 * W1) + np.sum(W2 * W2))
        loss = data_loss + penalty
    return loss


def pendulum(steps=200, dt=0.01, trace=trace):
    """Euler's method for a damped pendulum, and how far it ends from a target angle."""
    g, length, damping, start = Value(9.81), Value(1.2), Value(0.1), Value(0.8)
    with trace():
        theta, omega = start, 0.0
        for _ in range(steps):
            alpha = -g / length * sin(theta) - damping * omega
            omega = omega + alpha * dt
            theta = theta + omega * dt
        miss = (theta - 0.25) ** 2
    return miss
