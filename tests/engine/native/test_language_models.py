"""Lookups, attention and recurrence as machine code, against the eager engine."""

import itertools
import math

import numpy as np
import pytest
from language_models import (
    LSTM,
    EmbeddingMLP,
    Transformer,
    TransformerByOperators,
    loss_by_operators,
    sentences,
)

from chalkgrad.engine import Value, relu
from chalkgrad.engine.native.plan.planner import Plan
from chalkgrad.engine.native.plan.stage_kinds import Product
from chalkgrad.engine.native.run.executables import PointExecutable
from chalkgrad.engine.ops.table_lookup import lookup
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.watching import Watch
from chalkgrad.nn import IGNORE, SGD, Adam, cross_entropy, fit, sequence_cross_entropy

X, Y = sentences(12, 10, tokens=5)
PADDED = np.where(np.arange(10) <= np.arange(12)[:, None], Y, IGNORE)
SMALL = {"tokens": 5, "width": 6, "heads": 2, "positions": 10}
JOBS = {
    "transformer": (lambda: Transformer(**SMALL), X, PADDED, sequence_cross_entropy),
    "by operators": (lambda: TransformerByOperators(**SMALL), X, Y, loss_by_operators),
    "MLP": (lambda: EmbeddingMLP(5, 3, 3, 11), X[:, :3], Y[:, 2], cross_entropy),
    "LSTM": (lambda: LSTM(5, 3, 5), X, Y, sequence_cross_entropy),
}
FULL_SIZE = Transformer, *sentences(12, 16), sequence_cross_entropy


@pytest.mark.parametrize("name, batch_size", [*itertools.product(JOBS, [1, 3]), ("full size", 1)])
def test_20_steps_under_a_falling_rate(name, batch_size):
    make, x, y, loss = JOBS.get(name, FULL_SIZE)
    found = []
    for native in (False, True):
        model = make()
        optimizer = Adam(model.parameters(), lambda step: 0.01 * (1 - step / 20))
        choices = {"loss": loss, "optimizer": optimizer, "batch_size": batch_size, "seed": 0}
        history = fit(model, x, y, steps=20, native=native, **choices)
        assert history.replayed == 0
        found.append([*history.loss, *(p.data for p in model.parameters())])
    np.testing.assert_allclose(found[1], found[0], rtol=1e-10, atol=1e-11)


def products_of(model):
    def outputs(x):
        return np.ravel(model(x))

    graph = record(outputs, X[0].tolist(), Watch([outputs]), model.parameters())
    trained = range(10, 10 + len(model.parameters()))
    return [s for s in Plan(graph, trained, trained, False).each if isinstance(s, Product)]


@pytest.mark.parametrize("make", [Transformer, TransformerByOperators])
def test_weights_at_every_position_make_one_product(make):
    shapes = [(len(p.weights), p.uses) for p in products_of(make(**SMALL))]
    assert shapes == [(3 * 6 * 6, 10), (6 * 6, 10), (24 * 6, 10), (6 * 24, 10), (5 * 6, 10)]


def test_weights_at_every_time_step_get_their_gradient_from_one_product():
    *cells, out = products_of(LSTM(5, 3, 5))
    assert [cell.every_use and cell.every_use.uses for cell in cells] == [10] + [None] * 9
    assert out.uses == 10


def test_lookup_is_plain_indexing():
    table = [[Value(1), 2], [Value(3), 4]]
    assert lookup(table, 1) is lookup(table, 1.0) is lookup(table, Value(1)) is table[1]


BAD_INDICES = [3, -1, 0.5, 1e300, -1e300, 2.0**63]


@pytest.mark.parametrize("index", [*BAD_INDICES, math.inf, math.nan])
def test_machine_code_gives_up_on_an_index_outside_the_table(index):
    def hidden(xs):  # the output would not show a NaN or a wrong entry
        return [relu(-(lookup([1, xs[1], 3], xs[0]) ** 2)) + lookup([1, xs[1], 3], xs[0] * 0 + 1)]

    point = PointExecutable(record(hidden, [0, 5], Watch([hidden])))
    assert point.run([2, 5], True) == (5, [0, 1])
    assert point.run([index, 5], True) is None


@pytest.mark.parametrize("native, batch_size", [(False, 1), (True, 1), (True, None)])
@pytest.mark.parametrize("index", BAD_INDICES[:3])
def test_a_bad_index_is_an_error_that_names_the_row(index, native, batch_size):
    table = [Value(1), Value(2), Value(3)]
    x = [0, 1, 2, 0, 1, index, 2]
    choices = {"optimizer": SGD(table, 0.1), "batch_size": batch_size, "shuffle": False}
    with pytest.raises(IndexError, match=rf"row 5: .* from 0 to 2, not {index}"):
        fit(lambda i: lookup(table, i), x, [0] * 7, epochs=1, native=native, **choices)


@pytest.mark.parametrize("batch_size", [1, 5])
def test_tables_of_every_kind(batch_size):
    found = []
    for native in (False, True):
        w = np.vectorize(Value, otypes=[object])(np.random.default_rng(0).normal(size=(5, 5)))

        def model(x, w=w):
            twice = lookup(lookup(w, x[0]), x[1])
            computed = lookup([entry * entry for entry in w[0]], x[2])
            mixed = lookup([1.5, w[1, 1], w[1, 1], x[0] * w[2, 2], 0], x[3])
            return twice + computed * mixed + (lookup(w, x[4]) * 0.5).sum()

        choices = {"optimizer": SGD(w.flat, 0.01), "batch_size": batch_size, "seed": 0}
        fit(model, X, Y[:, 0], steps=20, native=native, **choices)
        found.append([p.data for p in w.flat])
    np.testing.assert_allclose(found[1], found[0], rtol=1e-11)


@pytest.mark.parametrize("kind", [list, np.array])
def test_a_list_of_indices_gives_a_row_for_each(kind):
    found = []
    for native in (False, True):
        table = kind([[Value(row + column / 10) for column in range(2)] for row in range(5)])
        rows = lookup(table, [[4, 0], [1, 4]])
        assert type(rows) is type(table) and rows[1][0][1] is table[1][1]

        def model(x, table=table):
            return np.tanh(np.ravel(lookup(table, x[:3]))).sum()

        optimizer = SGD(np.ravel(table), 0.1)
        fit(model, X, Y[:, 0], optimizer=optimizer, steps=20, native=native)
        found.append([p.data for p in optimizer.params])
    np.testing.assert_allclose(found[1], found[0], rtol=1e-11)


@pytest.mark.parametrize("table", [[[1, 2], [3]], ["a", "b"], [{0: 1}, {0: 2}]])
def test_a_table_that_cannot_be_recorded_says_what_it_must_hold(table):
    w = Value(1)
    choices = {"optimizer": SGD([w], 0.1), "steps": 1, "native": True}
    with pytest.raises(TypeError, match="must hold numbers, or rows that have one length"):
        fit(lambda i: w * len(lookup(table, i)), [0, 1], [0, 1], **choices)
