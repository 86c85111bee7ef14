"""The engine's functions written again in mpmath, as an oracle for random programs."""

import mpmath as mp


def softmax(xs):
    return [mp.exp(x) / mp.fsum(map(mp.exp, xs)) for x in xs]


SAME_NAME = ["exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tan", "atan", "tanh", "erf"]
SAME_NAME += ["erfc", "sinh", "cosh", "asin", "acos", "asinh", "acosh", "atanh", "atan2", "hypot"]
MPMATH = {name: getattr(mp, name) for name in SAME_NAME} | {
    "lgamma": lambda x: mp.re(mp.loggamma(x)),
    "digamma": mp.digamma,
    "log2": lambda x: mp.log(x, 2),
    "log10": lambda x: mp.log(x, 10),
    "logaddexp": lambda a, b: mp.log(mp.exp(a) + mp.exp(b)),
    "clip": lambda x, low, high: mp.mpf(min(max(x, low), high)),
    "mean": lambda xs: mp.fsum(xs) / len(xs),
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
    "relu": lambda x: max(x, mp.mpf(0)),
    "leaky_relu": lambda x: x if x > 0 else 0.01 * x,
    "softplus": lambda x: mp.log1p(mp.exp(x)),
    "silu": lambda x: x / (1 + mp.exp(-x)),
    "gelu": lambda x: x * mp.ncdf(x),
    "total": mp.fsum,
    "weighted_sum": lambda weights, inputs, bias: mp.fdot(weights, inputs) + bias,
    "maximum": lambda xs: mp.mpf(max(xs)),
    "minimum": lambda xs: mp.mpf(min(xs)),
    "logsumexp": lambda xs: mp.log(mp.fsum(map(mp.exp, xs))),
    "softmax": softmax,
}


def true_value_and_gradients(program):
    """At the program's point, to the last digit of a float."""

    def f(*xs):
        return program(*xs, functions=MPMATH)

    with mp.workdps(40):
        point = [mp.mpf(x) for x in program.point]
        orders = [[int(i == j) for j in range(program.arity)] for i in range(program.arity)]
        return float(f(*point)), [float(mp.diff(f, point, order)) for order in orders]
