"""Run as a script on Colab's packages: numba and native code both work, in either order."""

import numba
import numpy as np

from chalkgrad.engine import jit, sin
from chalkgrad.nn import MLP, SGD, fit

X = np.random.default_rng(0).normal(size=(40, 6))


def train(native):
    net = MLP(6, [9, 2], activation="tanh", seed=0)
    return fit(net, X, X[:, :2], optimizer=SGD(net.parameters(), 0.1), epochs=20, native=native)


assert numba.njit(lambda x: x.sum())(np.arange(4.0)) == 6
np.testing.assert_allclose(train(native=True).loss, train(native=False).loss, rtol=1e-10)
np.testing.assert_allclose(jit(lambda x: sin(x)).value_and_grad(1.0)[1], [np.cos(1)])
assert numba.njit(lambda x: x.prod())(np.arange(1.0, 5.0)) == 24
