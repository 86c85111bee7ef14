"""A fused function gives what the plain one gives: its number, its gradients, its side effects."""

import collections
import copy
import gc
import itertools
import math
import pickle
import random
import weakref

import numpy as np
import pytest

from chalkgrad.engine import DomainError, Value, fuse, grad, hessian, jit, log, lookup, relu, sqrt
from chalkgrad.engine.native.run import jit_fuse, jit_recordings
from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.nn import MLP, SGD, Adam, Embedding, Module, cross_entropy, fit

Pair = collections.namedtuple("Pair", "x y")


def outcome(f, weights, *arguments, **named):
    for weight in weights:
        weight.grad = 0
    result = f(*arguments, **named)
    (3 * result).backward()
    return [result.data, *(weight.grad for weight in weights)]


def check(f, weights, *calls):
    """Each call is one node over the weights, with the plain function's number and gradients."""
    fused = fuse(f)
    for arguments in calls:
        expected = outcome(f, weights, *arguments)
        assert outcome(fused, weights, *arguments) == pytest.approx(expected, rel=1e-12, abs=1e-14)
        assert set(fused(*arguments).inputs) <= set(weights)
    return fused


@pytest.fixture
def recordings(monkeypatch):
    made, record = [], jit_fuse.record
    monkeypatch.setattr(jit_fuse, "record", lambda *a, **k: made.append(1) or record(*a, **k))
    return made


def test_least_squares_against_its_closed_form(recordings):
    W, rng = Value.array([0.5, -1.0, 2.0]), np.random.default_rng(0)
    loss = fuse(lambda X, y: np.sum((X @ W - y) ** 2))
    for rows in (4, 7, 4, 7):
        X, y, w = rng.normal(size=(rows, 3)), rng.normal(size=rows), [p.data for p in W]
        expected = [np.sum((X @ w - y) ** 2), *(3 * 2 * X.T @ (X @ w - y))]
        assert outcome(loss, W, X, y=y) == pytest.approx(expected, rel=1e-12)
        W[0].data += 1
    assert len(recordings) == 2


class Bigram(Module):
    def __init__(self):
        self.table, self.net = Embedding(5, 3, seed=0), MLP(3, [4, 5], activation="tanh", seed=0)

    def plain(self, tokens):
        pairs = itertools.pairwise(tokens)
        return sum(cross_entropy(self.net(self.table(a)), b) for a, b in pairs) / len(tokens)

    loss = fuse(plain)


def test_a_hand_written_loop_trains_as_it_did(recordings, capsys):
    def train(method):
        model, rng = Bigram(), random.Random(0)
        optimizer = Adam(model.parameters(), 0.05)
        for _ in range(30):
            loss = getattr(model, method)([rng.randrange(5) for _ in range(rng.choice([3, 4]))])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return [p.data for p in model.parameters()]

    assert train("loss") == pytest.approx(train("plain"), rel=1e-7)
    assert len(recordings) == 2 and "eager" not in capsys.readouterr().err


def test_a_model_with_a_fused_method_copies_pickles_and_is_freed():
    model = Bigram()
    before = model.loss([1, 2]).data
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        twin.table.rows[1][0].data += 1
        assert twin.loss([1, 2]).data == pytest.approx(twin.plain([1, 2]).data) != before
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_values_as_arguments_may_be_new_shared_or_results(recordings):
    a, b, c = Value(2), Value(3), Value(5)
    check(lambda p, q, x: p * q * x + q * c, [a, b, c], (a, b, 1), (b, b, 2.5), (c, a, -1))
    assert len(recordings) == 1
    square = fuse(lambda h: h * h)
    assert outcome(lambda: square(square(a * b)), [a, b]) == [
        6**4,
        3 * 4 * 6**3 * 3,
        3 * 4 * 6**3 * 2,
    ]


def test_data_in_any_arrangement():
    w = Value(2)

    def f(batch, pair, scale):
        return w * sum(batch["x"][0]) * batch["y"].sum() + pair.x * w**pair.y * scale

    calls = [
        ({"x": [(k, 2.0)], "y": np.arange(k, k + 3)}, Pair(k, 2), np.float64(k)) for k in range(3)
    ]
    check(f, [w], *calls)


def test_a_padded_sequence_and_its_mask_share_one_recording(recordings):
    w = Value(2)
    rows = [([1, 2, 0], [True, True, False]), ([3, 0, 0], [True, False, False])]
    check(lambda xs, mask: sum((w - x) * m for x, m in zip(xs, mask, strict=True)), [w], *rows)
    assert len(recordings) == 1


def test_models_flags_and_strings_as_arguments(recordings):
    nets = [MLP(1, [2, 1], activation="tanh", seed=seed) for seed in (0, 1)]

    def f(net, x, mode, doubled):
        return net([x]) * (2 if doubled else 1) * len(mode)

    calls = [(nets[0], 1, "a", True), (nets[1], 2, "a", True), (nets[0], 3, "bc", False)]
    check(f, [*nets[0].parameters(), *nets[1].parameters()], *calls, *calls)
    assert len(recordings) == 3


def test_an_int_and_a_float_share_a_recording_unless_the_code_asks(recordings):
    w = Value(2)
    check(lambda x: w * x, [w], (1,), (1.5,))
    assert len(recordings) == 1
    check(lambda x: w * x * (2 if isinstance(x, int) else 3), [w], (1,), (1.5,), (2,))


@pytest.mark.parametrize("f", [lambda w: w, lambda w: Value(3) * 2, lambda w: w.detach() * w])
def test_functions_that_do_almost_nothing(f):
    w = Value(2)
    check(f, [w], (w,), (w,))


def changing(w, xs):
    xs[0] += 1
    return w * xs[0]


EAGER = {
    "branches": (lambda w, xs: w * xs[0] if xs[0] > 1 else -w, list),
    "lookup(table, x)": (lambda w, xs: [w, -w, w * w][xs[0]], list),
    "changes one of its arguments": (changing, list),
    "draws random numbers": (lambda w, xs: w * random.random(), list),
    "prints": (lambda w, xs: print(xs[0]) or w, list),
    "fewer than 64 bits": (lambda w, xs: w * (xs[0] * 200), lambda xs: np.array(xs, np.uint8)),
    "which Value an argument is": (lambda w, xs: w * len(w.label), list),
}


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("cause", EAGER)
def test_what_cannot_be_recorded_runs_eagerly_and_one_line_says_why(cause, capsys):
    f, arrange = EAGER[cause]

    def story(f):
        random.seed(0)
        w, rows = Value(2, label="w"), [arrange([k % 3]) for k in range(12)]
        return [outcome(f, [w], w, xs) for xs in rows], np.ravel(rows).tolist()

    expected, printed = story(f), capsys.readouterr().out
    assert story(fuse(f)) == expected
    out, err = capsys.readouterr()
    [line] = err.splitlines()
    assert out == printed and "test_fuse.py, line" in line
    assert cause in line


def test_a_function_that_gives_two_things_still_does(capsys):
    w = Value(2)
    loss, accuracy = fuse(lambda x: (w * x, 0.5))(3)
    assert (loss.data, accuracy) == (6, 0.5) and "gives tuple" in capsys.readouterr().err


def test_data_read_from_outside_is_followed_and_then_given_up(recordings, capsys):
    w, batch = Value(2), [0.0]
    loss = fuse(lambda: w * batch[0])
    for step in range(40):
        batch[0] = step + 0.5
        assert outcome(loss, [w]) == [2 * step + 1, 3 * step + 1.5]
    assert len(recordings) < 10 and "`batch` changes too often" in capsys.readouterr().err


def test_shapes_without_end_are_not_all_compiled(recordings, monkeypatch, capsys):
    monkeypatch.setattr(jit_fuse, "_SHAPES_ON_TRUST", 2)
    w = Value(2)
    loss = fuse(lambda xs: w * sum(xs))
    assert [loss([1] * n).data for n in range(1, 9)] == list(range(2, 18, 2))
    assert len(recordings) == 2 and "too many shapes" in capsys.readouterr().err


def test_errors_infinities_and_closed_edges_are_the_eager_engines():
    w = Value(1)
    loss = fuse(lambda x, i: log(w * x) + lookup([w, 2 * w], i))
    assert loss(1, 1).data == 2
    with pytest.raises(DomainError, match="log"):
        loss(-1, 1)
    with pytest.raises(IndexError, match="2 entries"):
        loss(1, 2)
    root = fuse(lambda x: sqrt(w - x))
    assert [outcome(root, [w], x) for x in (0, 1)] == [[1, 1.5], [0, math.inf]]
    off = fuse(lambda h: relu(h - 1))
    assert outcome(lambda: off(sqrt(w - 1)), [w]) == [0, 0]


def test_a_second_derivative_is_an_error_that_names_fuse():
    w = Value(2)
    cube = fuse(lambda: w**3)
    assert grad(cube(), [w]) == [12]
    for second in (lambda: hessian(cube(), [w]), lambda: grad(cube(), [w], create_graph=True)):
        with pytest.raises(TypeError, match=r"higher derivative.*a node from fuse"):
            second()


def test_machine_code_that_disagrees_is_not_used(monkeypatch, capsys):
    constant = Graph.constant
    monkeypatch.setattr(Graph, "constant", lambda graph, x: constant(graph, 2 * x))
    w = Value(2)
    loss = fuse(lambda x: 3 * w * x)
    assert [loss(1).data, loss(2).data] == [6, 12]
    assert "different numbers" in capsys.readouterr().err


def test_inside_fit_and_jit_it_is_the_plain_function():
    w = Value(0)
    error = fuse(lambda z, y: (z - y) ** 2)
    fit(lambda x: w * x, [1], [3], loss=error, optimizer=SGD([w], 0.5), epochs=1, native=True)
    assert w.data == 3 and jit(lambda a: error(a, 1)).value_and_grad(4) == (9, [6])


def test_without_llvmlite(monkeypatch, capsys):
    monkeypatch.setattr(jit_recordings, "is_installed", lambda: False)
    f = fuse(lambda x: Value(2) * x)
    assert [f(1).data, f(2).data] == [2, 4] and capsys.readouterr().err.count("pip install") == 1


@pytest.mark.parametrize("kind", [list, np.array])
def test_whole_numbers_too_large_for_a_float_keep_their_digits(kind):
    w = Value(0.5)
    loss = fuse(lambda times: (w * (times[1] - times[0])) ** 2)
    assert [loss(kind([start, start + 100])).data for start in (0, 17 * 10**17)] == [2500, 2500]
