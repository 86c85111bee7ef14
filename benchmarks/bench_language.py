"""Language models through `fit`, beside JAX, in float64, under Adam with a rate that falls to 0.

Our times are of whole calls of `fit`. Like JAX, they reuse what an earlier call compiled.
"""

import sys
import time
from pathlib import Path

import numpy as np

from chalkgrad import nn
from chalkgrad.engine.native.run.training_loop import TrainingLoop
from chalkgrad.engine.native.run.weight_updates import UpdateRule
from chalkgrad.nn.training.examples import Examples
from chalkgrad.nn.training.native_steps import record_cost

from . import language_peers as peers
from .harness import duration, race, seconds, table
from .training_runs import python, rows_of

SUPPORT = str(Path(__file__).parent.parent / "tests/support")
sys.path.insert(0, SUPPORT)
import language_models as models  # noqa: E402

X, Y = models.sentences(1000, 20)
RATE = 0.01
CHECKED_STEPS = 20


def matrix(layer):
    return layer.weights()[0].T


def array(values):
    return np.vectorize(lambda value: value.data)(np.array(values, dtype=object))


def transformer_arrays(net):
    layers = net.query, net.key, net.value, net.mix, net.up, net.down, net.out
    return [array(net.tokens.rows), array(net.positions.rows), *map(matrix, layers)]


def mlp_arrays(net):
    layers = [part.T for layer in (net.hidden, net.out) for part in layer.weights()]
    return [array(net.tokens.rows), *layers]


def lstm_arrays(net):
    embedded = array(net.tokens.rows)
    gates = np.split(np.hstack(list(map(matrix, net.gates))), [embedded.shape[1]])
    bias = np.hstack([gate.weights()[1] for gate in net.gates])
    return [embedded, *gates, bias, matrix(net.out), net.out.weights()[1]]


# The loss, the data, and the same model for JAX.
TRANSFORMER = X[:, :16], Y[:, :16], peers.transformer, transformer_arrays
BY_LAYERS = models.Transformer, nn.sequence_cross_entropy, *TRANSFORMER
BY_OPERATORS = models.TransformerByOperators, models.loss_by_operators, *TRANSFORMER
MLP = models.EmbeddingMLP, nn.cross_entropy, X[:, :3], Y[:, 2], peers.embedding_mlp, mlp_arrays
LSTM = models.LSTM, nn.sequence_cross_entropy, X, Y, peers.lstm, lstm_arrays
JOBS = [  # with the batch size, and the steps in one timed call
    ("transformer", BY_LAYERS, 1, 10_000),
    ("transformer", BY_LAYERS, 32, 600),
    ("transformer, operator by operator", BY_OPERATORS, 1, 10_000),
    ("transformer, operator by operator", BY_OPERATORS, 32, 600),
    ("MLP over 3 embedded characters, 30-200-27", MLP, 32, 20_000),
    ("LSTM of 32 units over 20 steps", LSTM, 1, 8000),
    ("LSTM of 32 units over 20 steps", LSTM, 32, 400),
]


def in_chalkgrad(net, loss, x, y, batch_size, steps, **choices):
    start = [p.data for p in net.parameters()]
    choices |= {"loss": loss, "batch_size": batch_size, "steps": steps, "seed": 0}

    def train():
        net.set_parameters(start)
        optimizer = nn.Adam(net.parameters(), lambda step: RATE * (1 - step / steps))
        return nn.fit(net, x, y, optimizer=optimizer, progress=False, **choices).loss

    return train


def step_row(name, job, batch_size, steps):
    make, loss, x, y, peer, arrays = job
    net = make()
    rivals = {
        "JAX": peers.in_jax(peer, arrays(net), x, y, rows_of(len(x), batch_size, steps), RATE),
        "chalkgrad": in_chalkgrad(net, loss, x, y, batch_size, steps),
    }
    np.testing.assert_allclose(*(train()[:CHECKED_STEPS] for train in rivals.values()), rtol=1e-7)
    theirs, ours = (taken / steps for taken in race(rivals, 3, 0).values())
    return f"{name}, batch {batch_size}", duration(ours), duration(theirs), f"{theirs / ours:.1f}×"


IN_CHALKGRAD = """
import sys
sys.path.insert(0, sys.argv[1])
import language_models as models
from chalkgrad import nn
net, loss = {}
optimizer = nn.Adam(net.parameters(), lambda step: 0.01 * (1 - step / 1000))
choices = dict(loss=loss, optimizer=optimizer, steps=1000, batch_size=1, progress=False)
assert sum(nn.fit(net, *models.sentences(1000, 16), **choices).loss[-100:]) < 310
"""
IN_JAX = """
import numpy as np
from benchmarks.language_peers import in_jax, transformer
rng = np.random.default_rng(0)
text = rng.integers(0, 27, (1000, 17))
shapes = [(27, 16), *[(16, 16)] * 5, (16, 64), (64, 16), (16, 27)]
start, rows = [rng.normal(0, 0.08, shape) for shape in shapes], rng.integers(0, 1000, (1000, 1))
in_jax(transformer, start, text[:, :-1], text[:, 1:], rows, 0.01)()
"""
IN_FOUR_SLOTS = """
from benchmarks import bench_eager, four_slots, harness
print(harness.seconds(bench_eager.transformer_by_operators(four_slots.Value, tokens=range(17)), 3))
"""


def start_up_rows():
    programs = {
        "chalkgrad": IN_CHALKGRAD.format("models.Transformer(), nn.sequence_cross_entropy"),
        "chalkgrad, operator by operator": IN_CHALKGRAD.format(
            "models.TransformerByOperators(), models.loss_by_operators"
        ),
        "JAX": IN_JAX,
    }
    times = race({name: lambda p=p: python(p, SUPPORT) for name, p in programs.items()}, 3, 0)
    name = "a class in microgpt's style: 1,000 times one gradient, with no update"
    times[name] = 1000 * float(python(IN_FOUR_SLOTS))
    for name, taken in times.items():
        yield name, duration(taken), f"{taken / times['chalkgrad']:.1f}×"


def again_rows():
    for name, job in [JOBS[0][:2], JOBS[4][:2]]:
        make, loss, x, y, *_ = job
        net, calls = make(), 20
        train = in_chalkgrad(net, loss, x, y, 1, calls, native=True)
        watched = in_chalkgrad(net, loss, x, y, 1, calls, native=True, callback=id)
        started = time.perf_counter()
        train()  # it records and plans, but finds its machine code left from the rows above
        first = time.perf_counter() - started
        second, with_calls = race({"second": train, "watched": watched}, 3).values()
        yield name, *map(duration, (first, second, (with_calls - second) / calls))


def table_rows():
    """The gradient alone: the optimiser's update does go through the whole table."""
    for count in (100, 10_000):
        net = nn.Embedding(count, 8, seed=0)
        x = np.random.default_rng(0).integers(0, count, 100_000).astype(float)
        y, parameters = np.zeros((len(x), 8)), net.parameters()
        examples = Examples(x, "X"), Examples(y, "Y")
        graph = record_cost(net, nn.half_squared_error, *examples, parameters)
        rule = UpdateRule(nn.SGD.coefficients, nn.SGD.update, 3, 1)
        loop = TrainingLoop(graph, 1, len(parameters), 64, True, rule)
        taken = seconds(lambda loop=loop, x=x, y=y: loop.add_gradient(x, y, 1.0), 3)
        yield f"{count:,} × 8", duration(taken / len(x))


def main():
    header = ["Work", "chalkgrad", "JAX", "Ratio (goal 2×)"]
    table("One training step", header, (step_row(*job) for job in JOBS))
    header = ["Program", "Time", "Against chalkgrad"]
    table("1,000 transformer steps, from starting Python", header, start_up_rows())
    header = ["Model", "First fit, of 20 steps", "Second fit", "Each callback"]
    table("Recording once", header, again_rows())
    table("A lookup, forward and backward", ["Table", "Each example"], table_rows())


if __name__ == "__main__":
    main()
