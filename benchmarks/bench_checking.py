"""Derivative checkers: how often each is wrong about a gradient, and how long it takes."""

import functools
import sys
import warnings
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import jax.test_util
import torch
from hypothesis import settings

from chalkgrad import engine
from chalkgrad.engine.check import assert_gradients, gradcheck
from chalkgrad.nn import MLP

from .harness import duration, race, seconds, table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from checker_cases import GROUPS, chalkgrad_library, planted_rules

jax.config.update("jax_enable_x64", True)
torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)
warnings.simplefilter("ignore")
settings.register_profile("benchmark", derandomize=True, database=None)
settings.load_profile("benchmark")


def peer_library(arrays, homes, skew, **others):
    """The same names on another engine, each from the first of its modules that has it."""

    def stack(xs):
        return arrays.stack([arrays.asarray(x * 1.0) if is_plain(x) else x for x in xs])

    def is_plain(x):
        return isinstance(x, (int, float))

    names = "exp expm1 log log1p sqrt sin cos tan atan tanh sigmoid relu leaky_relu silu erf erfc"
    names += " sinh cosh asin acos asinh acosh atanh log2 log10 digamma"
    found = {
        name: next(getattr(home, name) for home in homes if hasattr(home, name))
        for name in [*names.split(), "softplus", "logsumexp", "softmax"]
    }
    lists = {
        "total": lambda xs: stack(xs).sum(),
        "mean": lambda xs: stack(xs).mean(),
        "maximum": lambda xs: arrays.amax(stack(xs)),
        "minimum": lambda xs: arrays.amin(stack(xs)),
        "logsumexp": lambda xs: found["logsumexp"](stack(xs), 0),
        "softmax": lambda xs: found["softmax"](stack(xs), 0),
        "weighted_sum": lambda weights, inputs, bias: stack(weights) @ stack(inputs) + bias,
    }
    for name in ("atan2", "hypot", "logaddexp", "clip"):  # torch wants a tensor for every input
        found[name] = lambda *xs, name=name: getattr(arrays, name)(*stack(xs))
    return SimpleNamespace(**found | lists | others, skew=skew)


def torch_skew(f, factor, negative_only):
    class Skewed(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return f(x)

        @staticmethod
        def backward(context, upstream):
            [x] = context.saved_tensors
            _, slope = torch.autograd.functional.vjp(f, x, upstream)
            return slope * factor if x < 0 or not negative_only else slope

    return Skewed.apply


def jax_skew(f, factor, negative_only):
    @jax.custom_jvp
    def skewed(x):
        return f(x)

    @skewed.defjvp
    def rule(xs, dxs):
        y, dy = jax.jvp(f, xs, dxs)
        return y, dy * jnp.where((xs[0] < 0) | (not negative_only), factor, 1.0)

    return skewed


TORCH = peer_library(
    torch,
    [torch, torch.nn.functional],
    torch_skew,
    lgamma=torch.lgamma,
    gelu=torch.nn.functional.gelu,
)
JAX = peer_library(
    jnp,
    [jnp, jax.nn, jax.scipy.special],
    jax_skew,
    lgamma=jax.scipy.special.gammaln,
    gelu=functools.partial(jax.nn.gelu, approximate=False),
)


def torch_objects(f, point):
    xs = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in point]
    return not torch.autograd.gradcheck(f, xs, raise_exception=False)


def jax_objects(f, point):
    try:
        xs = tuple(jnp.asarray(x, dtype=jnp.float64) for x in point)
        jax.test_util.check_grads(f, xs, order=1, modes=["rev"])
    except AssertionError:
        return True
    return False


def verdict_rows():
    groups = [(name, cases(), chalkgrad_library()) for name, cases in GROUPS.items()]
    groups.append(("planted rules that need floats", planted_rules(), chalkgrad_library(True)))
    for name, cases, library in groups:
        verdicts = [gradcheck(functools.partial(c.f, library), *c.point).verdict for c in cases]
        alarms = {"chalkgrad": [verdict == "wrong" for verdict in verdicts]}
        if name in GROUPS:  # the peers always work in floats, so the last group is nothing new
            alarms["torch"] = [torch_objects(functools.partial(c.f, TORCH), c.point) for c in cases]
            alarms["JAX"] = [jax_objects(functools.partial(c.f, JAX), c.point) for c in cases]
        faulty, counts = [case.faulty for case in cases], Counter(verdicts)
        for checker, raised in alarms.items():
            pairs = Counter(zip(faulty, raised, strict=True))
            others = [counts[kind] for kind in ("inconclusive", "kink", "ill-conditioned")]
            yield (
                *(name, len(cases), sum(faulty), checker, pairs[False, True], pairs[True, False]),
                *(others if checker == "chalkgrad" else ["-"] * 3),
            )


def expression(lib, x, y, z, repeats=1):
    """Each repeat records 30 nodes."""
    for _ in range(repeats):
        a = lib.tanh(x * y + z) + lib.sin(x) * lib.exp(-(y**2))
        b = lib.log(1 + a * a) / lib.sqrt(2 + lib.cos(z)) - lib.sigmoid(x - z)
        c = lib.relu(a + b) * lib.atan(y) + b * lib.softplus(z) - lib.erf(x * 0.5) / 2
        x, y, z = c, a, b
    return c


def network_rivals(sizes, examples):
    net = MLP(sizes[0], sizes[1:], activation="tanh", seed=0)
    rows = torch.randn(examples, sizes[0], generator=torch.manual_seed(0))
    xs = rows.tolist()

    def loss():
        return engine.total((net(x) - 1) ** 2 for x in xs)

    def tensor_loss(*layers):
        a = rows
        for depth, layer in enumerate(layers, 1):
            a = a @ layer[:, :-1].T + layer[:, -1]
            a = a if depth == len(layers) else a.tanh()
        return ((a - 1) ** 2).sum()

    layers = [[[p.data for p in n.parameters()] for n in layer.neurons] for layer in net.layers]
    assert abs(tensor_loss(*map(torch.tensor, layers)).item() / loss().data - 1) < 1e-12
    title = f"a network of {len(net.parameters())} parameters, {examples} examples"
    return title, lambda: gradcheck(loss, wrt=net.parameters()), tensor_loss, layers


def expression_rivals(repeats):
    point = (0.7, -1.3, 0.4)
    ours, theirs = (functools.partial(expression, lib, repeats=repeats) for lib in (engine, TORCH))
    root = ours(*map(engine.Value, point))
    assert abs(theirs(*map(torch.tensor, point)).item() / root.data - 1) < 1e-9
    nodes = sum(1 for node in engine.topological_order(root) if node._op)
    return f"an expression of {nodes} nodes", lambda: gradcheck(ours, *point), theirs, point


def timing_rows():
    for title, ours, f, point in (
        expression_rivals(1),
        expression_rivals(10),
        network_rivals([3, 4, 4, 1], 4),
        network_rivals([3, 18, 18, 1], 10),
    ):
        theirs = functools.partial(torch_objects, f, point)
        assert ours() and not theirs()
        times = race({"ours": ours, "torch": theirs}, rounds=3)
        ratio = f"{times['ours'] / times['torch']:.2g}"
        yield title, duration(times["ours"]), duration(times["torch"]), ratio


def search_rows():
    for title, f, domains in (
        ("gelu, any float", engine.gelu, []),
        ("log(x) * tanh(y) + x / y", lambda x, y: x.log() * y.tanh() + x / y, [(0, 100), (-9, 9)]),
        ("the expression of 30 nodes", functools.partial(expression, engine), [(-5, 5)] * 3),
    ):
        yield title, duration(seconds(functools.partial(assert_gradients, f, *domains), rounds=3))


if __name__ == "__main__":
    table(
        "Verdicts, each checker at its defaults in float64. An alarm at a kink counts as false.",
        [
            *("cases", "count", "faulty", "checker", "false alarms", "misses"),
            *("inconclusive", "kink", "ill-conditioned"),
        ],
        verdict_rows(),
    )
    table("One gradcheck", ["function", "chalkgrad", "torch", "ours / torch"], timing_rows())
    table("assert_gradients at its defaults", ["function", "time"], search_rows())
