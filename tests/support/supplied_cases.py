"""Hand-written NumPy derivatives with a known answer, for any checker. The benchmark runs them too.

Each layer is a forward function, a backward function that takes the upstream gradient first, and
the shapes of its arguments.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

LABELS = np.array([0, 2, 1, 1, 3])


def affine(x, W, b):
    return x @ W + b


def affine_back(up, x, W, b):
    return up @ W.T, x.T @ up, up.sum(axis=0)


def relu(x):
    return np.maximum(0, x)


def relu_back(up, x):
    return (up * (x > 0),)


def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def softmax_loss(z):
    z = z - z.max(axis=1, keepdims=True)
    return np.mean(np.log(np.exp(z).sum(axis=1)) - z[range(len(z)), LABELS])


def softmax_loss_back(up, z):
    p = softmax(z)
    p[range(len(z)), LABELS] -= 1
    return (up * p / len(z),)


def normalisation(axis):
    def standard(x):
        spread = np.sqrt(x.var(axis=axis, keepdims=True) + 1e-5)
        return (x - x.mean(axis=axis, keepdims=True)) / spread, spread

    def forward(x, gamma, beta):
        return gamma * standard(x)[0] + beta

    def back(up, x, gamma, beta):
        (z, spread), dz = standard(x), up * gamma
        dx = dz - dz.mean(axis, keepdims=True) - z * (dz * z).mean(axis, keepdims=True)
        return dx / spread, (up * z).sum(axis=0), up.sum(axis=0)

    return forward, back


def convolution(x, w, b):
    out = np.zeros((len(x), len(w), 3, 3))
    for i, j in np.ndindex(3, 3):
        out[:, :, i, j] = np.tensordot(x[:, :, i : i + 3, j : j + 3], w, ((1, 2, 3),) * 2) + b
    return out


def convolution_back(up, x, w, b):
    dx, dw = np.zeros_like(x), np.zeros_like(w)
    for i, j in np.ndindex(3, 3):
        dx[:, :, i : i + 3, j : j + 3] += np.tensordot(up[:, :, i, j], w, 1)
        dw += np.tensordot(up[:, :, i, j].T, x[:, :, i : i + 3, j : j + 3], 1)
    return dx, dw, up.sum(axis=(0, 2, 3))


def max_pool(x):
    return x.reshape(-1, 2, 2, 2, 2).max(axis=(2, 4))


def max_pool_back(up, x):
    windows = x.reshape(-1, 2, 2, 2, 2).transpose(0, 1, 3, 2, 4).reshape(-1, 4)
    dx = np.zeros_like(windows)
    dx[range(len(dx)), windows.argmax(axis=1)] = up.ravel()
    return (dx.reshape(-1, 2, 2, 2, 2).transpose(0, 1, 3, 2, 4).reshape(x.shape),)


def gates(x, h, Wx, Wh, b):
    i, f, o, g = np.split(x @ Wx + h @ Wh + b, 4, axis=1)
    return *(1 / (1 + np.exp(-a)) for a in (i, f, o)), np.tanh(g)


def lstm(x, h, c, Wx, Wh, b):
    i, f, o, g = gates(x, h, Wx, Wh, b)
    return np.stack([o * np.tanh(f * c + i * g), f * c + i * g])


def lstm_back(up, x, h, c, Wx, Wh, b):
    i, f, o, g = gates(x, h, Wx, Wh, b)
    t = np.tanh(f * c + i * g)
    dc = up[1] + up[0] * o * (1 - t * t)
    da = [dc * g * i * (1 - i), dc * c * f * (1 - f), up[0] * t * o * (1 - o), dc * i * (1 - g * g)]
    da = np.hstack(da)
    return da @ Wx.T, da @ Wh.T, dc * f, x.T @ da, h.T @ da, da.sum(axis=0)


def attention(Q, K, V):
    return softmax(Q @ K.T / 2) @ V


def attention_back(up, Q, K, V):
    P, dP = softmax(Q @ K.T / 2), up @ V.T
    dS = P * (dP - (dP * P).sum(axis=1, keepdims=True)) / 2
    return dS @ K, dS.T @ Q, P.T @ up


def lennard_jones(r):
    i, j = np.triu_indices(len(r), 1)
    s = ((r[i] - r[j]) ** 2).sum(axis=1) ** -3
    return 4 * (s * s - s).sum()


def lennard_jones_back(up, r):
    d = r[:, None] - r
    squares = (d * d).sum(axis=2) + np.eye(len(r))
    return (up * ((24 * squares**-4 - 48 * squares**-7)[:, :, None] * d).sum(axis=1),)


def d1_d2(S, K, r, sigma, T):
    d1 = (np.log(S / K) + (r + sigma**2 / 2) * T) / (sigma * np.sqrt(T))
    return d1, d1 - sigma * np.sqrt(T)


def black_scholes(S, K, r, sigma, T):
    d1, d2 = d1_d2(S, K, r, sigma, T)
    return S * ndtr(d1) - K * np.exp(-r * T) * ndtr(d2)


def black_scholes_back(up, S, K, r, sigma, T):
    d1, d2 = d1_d2(S, K, r, sigma, T)
    density, paid = S * np.exp(-(d1**2) / 2) / np.sqrt(2 * np.pi), np.exp(-r * T) * ndtr(d2)
    theta = density * sigma / (2 * np.sqrt(T)) + r * K * paid
    return tuple(up * g for g in (ndtr(d1), -paid, K * T * paid, density * np.sqrt(T), theta))


LAYERS = {
    "affine": (affine, affine_back, [(4, 5), (5, 3), (3,)]),
    "ReLU": (relu, relu_back, [(5, 6)]),
    "softmax loss": (softmax_loss, softmax_loss_back, [(5, 4)]),
    "batch norm": (*normalisation(0), [(5, 4), (4,), (4,)]),
    "layer norm": (*normalisation(1), [(5, 4), (4,), (4,)]),
    "convolution": (convolution, convolution_back, [(1, 2, 5, 5), (2, 2, 3, 3), (2,)]),
    "max pooling": (max_pool, max_pool_back, [(2, 4, 4)]),
    "LSTM step": (lstm, lstm_back, [(2, 3), (2, 2), (2, 2), (3, 8), (2, 8), (8,)]),
    "attention": (attention, attention_back, [(3, 4), (5, 4), (5, 2)]),
    "Lennard-Jones": (lennard_jones, lennard_jones_back, [(4, 3)]),
    "Black-Scholes": (black_scholes, black_scholes_back, [()] * 5),
}
TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) * 2 ** (1 / 6 - 1.5)
SCALES = {"ordinary": 1, "large": 100, "small": 1e-4}
SLIPS = (2, -1, 1.1, 1 + 1e-3, 1 + 1e-5)


class Case(NamedTuple):
    name: str
    place: str
    f: Callable
    back: Callable
    point: list
    faulty: bool = False


def point_of(name, rng, scale=1):
    """Only the first argument is scaled: the data, the atoms' places, or the unit of money."""
    first, *rest = (rng.normal(size=shape) for shape in LAYERS[name][2])
    if name == "Lennard-Jones":
        first = TETRAHEDRON + 0.05 * first
    if name == "Black-Scholes":
        first, *rest = rng.uniform([80, 80, 0.01, 0.1, 0.5], [120, 120, 0.1, 0.5, 2]).tolist()
        rest[0] *= scale
    return [first * scale, *rest]


def at_a_minimum(name, point):
    """The squared distance from a result that is within a few roundings of the layer's own."""
    f, back, _ = LAYERS[name]
    if name == "Lennard-Jones":
        return Case(name, "at a minimum", f, back, [TETRAHEDRON])
    target = f(*point) * (1 + 1e-15)
    return Case(
        name,
        "at a minimum",
        lambda *xs: np.sum((f(*xs) - target) ** 2) / 2,
        lambda up, *xs: back(up * (f(*xs) - target), *xs),
        point,
    )


def slipped(back, factor, argument, entry):
    """One argument's gradient is multiplied by `factor`: all of it, or one entry."""

    def wrong(up, *point):
        gradients = [np.array(g) for g in back(up, *point)]
        gradients[argument].flat[entry] *= factor
        return tuple(gradients)

    return wrong


def cases(seed, slips=SLIPS):
    rng = np.random.default_rng(seed)
    for name, (f, back, _) in LAYERS.items():
        yield at_a_minimum(name, point_of(name, rng))
        if name in ("ReLU", "max pooling"):  # whole numbers have zeros and ties among them
            yield Case(name, "at kinks", f, back, [np.round(point_of(name, rng)[0])])
        for place, scale in SCALES.items():
            point = point_of(name, rng, scale)
            yield Case(name, place, f, back, point)
            # A slip in a gradient that is all but 0 is no fault at this point, so none goes there.
            sizes = [abs(np.ravel(g)) for g in back(rng.normal(size=np.shape(f(*point))), *point)]
            largest = np.array([each.max() for each in sizes])
            for factor in slips:
                argument = rng.choice(np.flatnonzero(largest > 1e-6 * largest.max()))
                one = rng.choice(np.flatnonzero(sizes[argument] > 0.01 * largest[argument]))
                for entry in (slice(None), one):
                    yield Case(name, place, f, slipped(back, factor, argument, entry), point, True)


def two_layer_net(inputs, hidden, classes, batch, seed=0):
    """A student's ReLU net with a softmax loss and a penalty: the loss, its gradient, a point."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(batch, inputs)), rng.integers(classes, size=batch)

    def loss(W1, b1, W2, b2):
        p = softmax(np.maximum(0, X @ W1 + b1) @ W2 + b2)
        return -np.log(p[range(batch), y]).mean() + 0.005 * ((W1 * W1).sum() + (W2 * W2).sum())

    def gradient(W1, b1, W2, b2):
        h = np.maximum(0, X @ W1 + b1)
        dz = (softmax(h @ W2 + b2) - np.eye(classes)[y]) / batch
        dh = dz @ W2.T * (h > 0)
        return [X.T @ dh + 0.01 * W1, dh.sum(axis=0), h.T @ dz + 0.01 * W2, dz.sum(axis=0)]

    shapes = [(inputs, hidden), (hidden,), (hidden, classes), (classes,)]
    return loss, gradient, [rng.normal(size=shape) / shape[0] ** 0.5 for shape in shapes]
