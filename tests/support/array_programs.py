"""The programs of a first course on neural networks, as people write them. Each gives its loss."""

import numpy as np

from chalkgrad.engine import Value, log, relu, sigmoid, softmax, total, trace
from chalkgrad.nn import MLP, Embedding, Layer, cross_entropy, half_squared_error


def numbers(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).round(2)


def leaves(*shape, seed=0):
    return Value.array(numbers(*shape, seed=seed))


def two_layers():
    W1, b1, W2, b2 = leaves(4, 3), leaves(4), leaves(2, 4), leaves(2)
    x, y = numbers(3), numbers(2, seed=1)
    with trace():
        z1 = W1 @ x + b1
        h = sigmoid(z1)
        z2 = W2 @ h + b2
        out = sigmoid(z2)
        L = 0.5 * ((out - y) ** 2).sum()
    return L


def column_vectors():
    W1, b1, W2, x, y = leaves(4, 3), leaves(4, 1), leaves(2, 4), numbers(3, 1), numbers(2, 1)
    with trace():
        h = np.tanh(W1 @ x + b1)
        L = ((W2 @ h - y) ** 2).sum()
    return L


def batch(rows=5):
    W1, b1, W2, X, Y = leaves(3, 4), leaves(4), leaves(4, 2), numbers(rows, 3), numbers(rows, 2)
    with trace():
        Z = X @ W1 + b1
        H = relu(Z)
        P = H @ W2
        L = ((P - Y) ** 2).mean()
    return L


def comprehensions():
    W1, b1, W2 = leaves(4, 3).tolist(), leaves(4).tolist(), leaves(2, 4).tolist()
    x, y = numbers(3).tolist(), [1.0, 0.0]
    with trace():
        z = [
            sum(w * xj for w, xj in zip(row, x, strict=True)) + b
            for row, b in zip(W1, b1, strict=True)
        ]
        h = [zi.tanh() for zi in z]
        out = [sum(row[j] * h[j] for j in range(4)) for row in W2]
        L = sum((o - t) ** 2 for o, t in zip(out, y, strict=True))
    return L


def loop_over_examples():
    W, b, X, Y = leaves(2, 3), leaves(2), numbers(4, 3), numbers(4, 2)
    with trace():
        L = 0
        for x, y in zip(X, Y, strict=True):
            z = W @ x + b
            L = L + ((np.tanh(z) - y) ** 2).sum()
    return L


def mlp():
    net = MLP(3, [4, 2], activation="sigmoid", output="sigmoid", seed=0)
    return half_squared_error(net([0.5, -1, 2]), [0, 1])


def mlp_on_a_batch():
    net = MLP(3, [4, 1], activation="tanh", seed=0)
    return total(half_squared_error(net(x), k) for k, x in enumerate(numbers(5, 3))) / 5


def classifier():
    net = MLP(3, [4, 3], seed=0)
    return total(cross_entropy(net(x), k % 3) for k, x in enumerate(numbers(5, 3)))


def softmax_then_log(classes=3):
    W, x = leaves(classes, 2), numbers(2)
    with trace():
        z = W @ x
        L = -log(softmax(z)[1])
    return L


def softmax_by_hand():
    W, X, y = leaves(2, 3), numbers(4, 2), np.array([2, 0, 1, 2])
    with trace():
        Z = X @ W
        E = np.exp(Z)
        P = E / E.sum(axis=1, keepdims=True)
        L = -np.log(P[np.arange(4), y]).mean()
    return L


def rnn(steps=3):
    Wx, Wh, b, xs = leaves(3, 2), leaves(3, 3), leaves(3), numbers(steps, 2)
    h = leaves(3, seed=1)
    with trace():
        for x in xs:
            z = Wx @ x + Wh @ h + b
            h = np.tanh(z)
        L = (h**2).sum()
    return L


def rnn_of_layers():
    inward, onward, h = Layer(2, 3, False, seed=0), Layer(3, 3, False, seed=1), [0.0] * 3
    for x in numbers(3, 2):
        h = [(a + b).tanh() for a, b in zip(inward(x), onward(h), strict=True)]
    return half_squared_error(h, [1, 0, 0])


def attention(length=3):
    X, Wq, Wk, Wv = numbers(length, 4), *(leaves(4, 2, seed=k) for k in range(3))
    with trace():
        Q, K, V = X @ Wq, X @ Wk, X @ Wv
        S = Q @ K.T / 2
        A = softmax(S)
        out = A @ V
        L = (out**2).sum()
    return L


def batch_norm():
    X, gamma, beta, T = leaves(4, 3), leaves(3), leaves(3, seed=1), numbers(4, 3, seed=1)
    with trace():
        mu = X.mean(axis=0)
        var = ((X - mu) ** 2).mean(axis=0)
        xhat = (X - mu) / np.sqrt(var + 1e-5)
        out = gamma * xhat + beta
        L = (out * T).sum()
    return L


def convolution():
    x, w = leaves(6), leaves(3)
    with trace():
        y = [sum(w[k] * x[i + k] for k in range(3)) for i in range(4)]
        L = sum(v**2 for v in y)
    return L


def convolution_of_an_image():
    image, K = numbers(4, 5), leaves(2, 3)
    with trace():
        Y = np.array(
            [[(image[i : i + 2, j : j + 3] * K).sum() for j in range(3)] for i in range(3)]
        )
        L = np.tanh(Y).sum()
    return L


def residual():
    W, x = leaves(3, 3), leaves(3)
    with trace():
        y = x + np.tanh(W @ x)
        L = (y**2).sum()
    return L


def embedding():
    E, W, ids = leaves(5, 2), leaves(2, 3), [3, 0, 3, 1]
    with trace():
        Z = E[ids] @ W
        L = np.tanh(Z).sum()
    return L


def embedding_layer():
    table, layer = Embedding(5, 2, seed=0), Layer(2, 3, False, seed=0)
    with trace():
        L = total(cross_entropy(layer(table(token)), 1) for token in [3, 0, 3, 1])
    return L
