"""Where the weights start: pass one of these as `init=`."""

import math
import random
from collections.abc import Callable
from typing import Any, SupportsIndex

from chalkgrad.engine.stand_ins.reals import as_float

# (generator, the layer's inputs, the layer's units) -> one neuron's weights and its bias
Init = Callable[[random.Random, int, int], tuple[list[float], float]]
Seed = SupportsIndex | random.Random | None


def uniform(limit: float) -> Init:
    """Weights and biases drawn evenly from -limit to limit."""
    size = _size(limit, "limit")
    return lambda rng, nin, nout: (_evenly(rng, size, nin), rng.uniform(-size, size))


def normal(std: float) -> Init:
    """Weights and biases from a Gaussian with mean 0."""
    size = _size(std, "std")
    return lambda rng, nin, nout: (_gaussian(rng, size, nin), rng.gauss(0, size))


def xavier() -> Init:
    """Uniform weights of variance 2 / (inputs + units), and zero biases. For tanh and sigmoid."""
    return lambda rng, nin, nout: (_evenly(rng, math.sqrt(6 / (nin + nout)), nin), 0.0)


def he() -> Init:
    """Gaussian weights of variance 2 / inputs, and zero biases. For ReLU."""
    return lambda rng, nin, nout: (_gaussian(rng, math.sqrt(2 / nin), nin), 0.0)


def as_in_micrograd(rng: random.Random, nin: int, nout: int) -> tuple[list[float], float]:
    return _evenly(rng, 1, nin), 0.0


def zeros(rng: random.Random, nin: int, nout: int) -> tuple[list[float], float]:
    return [0.0] * nin, 0.0


_MAKERS: tuple[object, ...] = (uniform, normal, xavier, he)  # each must be called first


def checked(init: Init) -> Init:
    if not callable(init) or init in _MAKERS:
        raise TypeError("init must be one of uniform(limit), normal(std), xavier() and he()")
    return init


def generator(seed: Any) -> Any:
    """No seed means Python's global generator, so that `random.seed` works as in micrograd."""
    if seed is None or seed is random:
        return random
    if isinstance(seed, random.Random):
        return seed
    if not hasattr(seed, "__index__"):
        raise TypeError(f"seed must be a whole number, not {seed!r}")
    return random.Random(int(seed))


def _evenly(rng: random.Random, limit: float, count: int) -> list[float]:
    return [rng.uniform(-limit, limit) for _ in range(count)]


def _gaussian(rng: random.Random, std: float, count: int) -> list[float]:
    return [rng.gauss(0, std) for _ in range(count)]


def _size(number: float, name: str) -> float:
    size = as_float(number, name)
    if not 0 <= size < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {size}")
    return size
