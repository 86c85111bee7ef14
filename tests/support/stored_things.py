"""What a user might have pickled. `python stored_things.py FILE` writes it, with any release."""

import contextlib
import pickle
import sys
import types
import warnings
from pathlib import Path

from chalkgrad import engine, nn
from chalkgrad.engine import Op, Symbol, Value

X, Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def cubed(x):
    return x**3


def cubed_slope(y, x):
    return 3 * x**2


cube = Op("cube", cubed, cubed_slope)


class Residual(nn.Module):
    def __init__(self):
        self.inner = nn.MLP(2, [3, 1], activation="tanh", seed=0)
        self.parts = {
            "gain": Value(0.5, label="gain"),
            "unit": nn.Neuron(2, activation=cube, seed=1),
        }
        if hasattr(nn, "Embedding"):
            self.table = nn.Embedding(2, 1, seed=2)

    def __call__(self, x):
        return self.inner(x) * self.parts["gain"] + self.parts["unit"](x) / 10


def every_op(a, b, later_ops):
    names = (
        "exp expm1 log log1p sqrt sin cos tan atan erf erfc tanh sigmoid relu leaky_relu softplus"
    )
    terms = [getattr(a, name)() for name in [*names.split(), "silu", "gelu"]]
    terms += [a - b, a / b, a**b, -a, abs(b), 2 * a, cube(a), Op("own", cubed, cubed_slope)(b)]
    terms += [engine.maximum(a, b), engine.minimum(a, b), engine.logsumexp([a, b])]
    terms += [engine.weighted_sum([a], [b], 1), engine.softmax([a, b])[1]]
    terms += [engine.softmax([a, b, 1, 2, 3])[0], a.detach()]
    terms += [nn.cross_entropy([a, b], 0), nn.binary_cross_entropy(a, 1), nn.hinge(a, -1)]
    terms += [nn.half_squared_error(a, b)]
    terms += engine.grad(a.tanh() * b.atan(), [a, b], create_graph=True)
    if later_ops:
        names = ["sinh", "cosh", "asin", "acos", "asinh", "atanh", "log2", "log10"]
        terms += [getattr(a, name)() for name in names]
        terms += [(1 + a).acosh(), a.atan2(b), a.hypot(b), a.logaddexp(b), a.clip(0, b)]
        terms += [engine.mean([a, b]), engine.log_softmax([a, b])[0]]
        terms += engine.grad(a.asin() * b.atanh(), [a, b], create_graph=True)
    return engine.total(terms)


def graph():
    a, b = Value(0.3, label="a"), Value(0.7, label=Symbol("b", 1, 2))
    a.note = "an attribute of the user's"
    with getattr(engine, "trace", contextlib.nullcontext)():
        root = every_op(a, b, later_ops := hasattr(engine, "sinh"))
    root.backward()
    return root, a, b, later_ops


def trained(make_optimizer, **options):
    """With the weights that ten more epochs led to, in the release that wrote it."""
    model = Residual()
    optimizer = make_optimizer(model.parameters())
    history = nn.fit(model, X, Y, optimizer=optimizer, epochs=12, seed=0, **options)
    stored = pickle.dumps((model, optimizer or history.optimizer, history))
    model, optimizer, _ = pickle.loads(stored)
    nn.fit(model, X, Y, optimizer=optimizer, epochs=10, seed=0, **options)
    return pickle.loads(stored), options, [p.data for p in model.parameters()]


def hand_loop():
    net = nn.MLP(2, [16, 1], activation="sigmoid", seed=0)
    optimizer = nn.Adam(net.parameters(), 0.1)
    for _ in range(3):
        optimizer.zero_grad()
        run = net.forward([1, 2])
        nn.half_squared_error(run.outputs, [1]).backward()
        optimizer.step()
    return net, optimizer, run


def failed_run():
    net = nn.MLP(1, [4, 1], seed=0)
    optimizer = nn.SGD(net.parameters(), 0.1)
    history = nn.fit(net, [50, 80, 120, 200], [1, 2, 3, 5], optimizer=optimizer, epochs=30)
    return history, [finding.message for finding in getattr(history, "findings", [])]


def everything():
    runs = {
        "SGD": trained(lambda ps: nn.SGD(ps, 0.05, momentum=0.5)),
        "Adam": trained(lambda ps: nn.Adam(ps, 0.05), batch_size=2),
    }
    if hasattr(nn, "Rprop"):
        runs["default"] = trained(lambda ps: None)
        runs["default in batches"] = trained(lambda ps: None, batch_size=2)
    return {
        "graph": graph(),
        "runs": runs,
        "hand loop": hand_loop(),
        "failed run": failed_run(),
        "functions": [engine.jit(engine.tanh), engine.tanh, engine.softmax],
    }


if __name__ == "__main__":
    # As a module with a short file name, so that the pickle holds neither __main__ nor a folder.
    module = sys.modules["stored_things"] = types.ModuleType("stored_things")
    exec(compile(Path(__file__).read_bytes(), "stored_things.py", "exec"), vars(module))
    warnings.simplefilter("ignore")
    Path(sys.argv[1]).write_bytes(pickle.dumps(module.everything()))
