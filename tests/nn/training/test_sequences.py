"""Schedules, Rprop, embeddings, padding and rows of different lengths."""

import math

import numpy as np
import pandas as pd
import pytest

from chalkgrad import nn
from chalkgrad.engine import Value
from chalkgrad.nn import IGNORE, SGD, Embedding, Layer, Module, fit, pad, sequence_cross_entropy
from chalkgrad.nn.optimizers import Optimizer

both_paths = pytest.mark.parametrize("native", [False, True], ids=["eager", "native"])
WORDS = [[0, 1, 2, 3], [2, 3], [3, 0, 1]]
NEXT = [[1, 2, 3, 0], [3, 0], [0, 1, 2]]


class Bigram(Module):
    def __init__(self):
        self.table, self.head = Embedding(4, 3, seed=0), Layer(3, 4, False, bias=False, seed=0)

    def __call__(self, tokens):
        return [self.head(self.table(token)) for token in tokens]


class Plain(Optimizer):
    """Written as the manual says to."""

    def settings(self):
        return (self.lr,)

    @staticmethod
    def update(w, gradient, memory, coefficients):
        return (w - coefficients[0] * gradient,)


def weights(model):
    return [p.data for p in model.parameters()]


@both_paths
@pytest.mark.parametrize("kind", [SGD, Plain])
def test_a_schedule_counts_the_updates_made(native, kind):
    w = Value(0)
    optimizer = kind([w], lambda step: 10**step)
    for _ in range(2):  # the gradient is always -1
        fit(
            lambda x: w, [0], [0], loss=lambda o, t: -o, optimizer=optimizer, steps=2, native=native
        )
    assert (w.data, optimizer.lr) == (1111, 10_000)


@both_paths
def test_a_bad_rate_stops_the_run_in_its_turn(native):
    net = nn.MLP(1, [1], seed=0)
    optimizer = nn.Adam(net.parameters(), lambda step: 0.1 * (1 - step / 5))
    with pytest.raises(ValueError, match=r"lr\(6\) must be 0 or more") as caught:
        fit(net, [1, 2], [3, 4], optimizer=optimizer, steps=9, native=native)
    assert caught.value.history.steps == optimizer.step_count == 6


def test_rprop_follows_pytorch():
    torch = pytest.importorskip("torch")
    w, twin = Value(0.3), torch.tensor(0.3, dtype=torch.float64, requires_grad=True)
    ours, theirs = nn.Rprop([w]), torch.optim.Rprop([twin], 0.01, step_sizes=(0, 50))
    for _ in range(40):
        for x, optimizer in ((w, ours), (twin, theirs)):
            optimizer.zero_grad()
            ((x - 1) ** 4 + x * x).backward()
            optimizer.step()
        assert w.data == pytest.approx(twin.item(), rel=1e-12)


def test_rprop_ignores_rounding_error_and_refuses_a_nan():
    a, b = Value(0), Value(0)
    a.grad, b.grad = 0.1 + 0.2 - 0.3, 0.5
    nn.Rprop([a, b]).step()
    nn.Rprop([a]).step()
    assert (a.data, b.data) == (0, -0.01)
    a.grad = math.nan
    with pytest.raises(nn.DivergenceError):
        nn.Rprop([a, b]).step()


def test_the_sequence_loss_is_pytorchs():
    torch = pytest.importorskip("torch")
    logits, targets = np.random.default_rng(0).normal(size=(4, 3)), [2, IGNORE, 0, 1]
    expected = torch.nn.functional.cross_entropy(torch.tensor(logits), torch.tensor(targets))
    assert sequence_cross_entropy(logits, targets) == pytest.approx(expected.item(), rel=1e-14)
    assert sequence_cross_entropy(logits, [IGNORE] * 4) == 0
    with pytest.raises(ValueError, match="each of its 3 target"):
        sequence_cross_entropy(logits, targets[:3])


@pytest.mark.parametrize("form", [list, pd.Series, lambda rows: map(np.array, rows)])
def test_ragged_rows_train_as_padded_ones_do(form, capsys):
    ragged, padded = Bigram(), Bigram()
    choices = {"loss": sequence_cross_entropy, "epochs": 20}
    assert fit(ragged, form(WORDS), form(NEXT), **choices).path == "eager"
    assert capsys.readouterr().err.count("pad and sequence_cross_entropy") == 1
    fit(padded, pad(WORDS, 0), pad(NEXT, IGNORE), native=True, **choices)
    assert weights(ragged) == pytest.approx(weights(padded), rel=1e-9)


@both_paths
@pytest.mark.parametrize(
    "token, target", [(4, 0), (-1, 0), (0.5, 0), (0, 4), (0, -1), (0, 1.5)], ids=str
)
def test_a_bad_index_names_its_row(native, token, target):
    model = Bigram()
    with pytest.raises(ValueError, match=r"^row 1: "):
        fit(
            model,
            [[0], [token]],
            [[1], [target]],
            loss=sequence_cross_entropy,
            epochs=2,
            native=native,
        )
    assert weights(model) == weights(Bigram())


def test_a_bad_number_in_a_ragged_row():
    with pytest.raises(ValueError, match="row 1 of X holds nan"):
        fit(Bigram(), [[0, 1], [math.nan]], NEXT[:2], epochs=1)


def test_an_embedding_gives_copies_of_its_rows():
    table = Embedding(3, 2, seed=0)
    rows = table([1, np.int64(0)])
    assert rows == table(np.array([1, 0])) == [table.rows[1], table.rows[0]]
    assert rows[0] is not table.rows[1]


def test_pad():
    assert pad([[[1, 2]], [], [[3, 4], [5, 6]]], 0.5).tolist() == [
        [[1, 2], [0.5, 0.5]],
        [[0.5, 0.5], [0.5, 0.5]],
        [[3, 4], [5, 6]],
    ]
    assert pad([np.array([7], np.uint8), []], IGNORE).tolist() == [[7], [-100]]
    with pytest.raises(TypeError, match="row 1 must be a list of numbers"):
        pad([[1], "emma"], 0)


def test_no_bias(tmp_path):
    layer = Layer(2, 3, False, bias=False, seed=0)
    W, b = layer.weights()
    assert len(layer.parameters()) == 6 and not b.any() and not layer.gradients()[1].any()
    assert [out.data for out in layer([2, 5])] == pytest.approx(W @ [2, 5])
    assert len(nn.Neuron(2, bias=False).parameters()) == 2
    net = nn.MLP(2, [3])
    net.layers[0] = layer
    net.save(tmp_path / "net.json")
    assert (nn.MLP.load(tmp_path / "net.json").predict([[2, 5]]) == net.predict([[2, 5]])).all()
