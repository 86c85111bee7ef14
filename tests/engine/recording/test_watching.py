"""The default gives the weights, the side effects and the calls of `native=False`."""

import contextlib
import functools
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_pieces import PURE, STATEFUL, module_of

from chalkgrad.engine import DomainError, Value, log
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording.watching import dry_run
from chalkgrad.nn import MLP, SGD, Module, fit, half_squared_error
from chalkgrad.nn.training import engine_choice
from chalkgrad.nn.training.prediction import predict

X = np.random.default_rng(0).normal(size=(40, 2))
X[0] = 0  # which hides as much as it can
Y = np.tanh(X[:, 0] - X[:, 1])

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True, scope="module")
def always_worth_compiling():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine_choice, "_ALWAYS_ENOUGH_EXAMPLES", 0)
        patch.setattr(engine_choice, "FEWEST_EXAMPLES", 0)
        yield


class Chain(Module):
    def __init__(self, pieces=()):
        self.net, self.pieces = MLP(2, [3, 1], activation="tanh", seed=0), pieces

    def __call__(self, x):
        z = self.net(x)
        for piece in self.pieces:
            z = piece(z, x)
        return z


def outcome(native, in_model, in_loss=(), **schedule):
    """Train and predict, and give the path, the numbers and each stateful piece's state."""
    made = [(PURE[n](), None) if n in PURE else STATEFUL[n]() for n in (*in_model, *in_loss)]
    pieces = [piece for piece, _ in made]
    model, later = Chain(pieces[: len(in_model)]), pieces[len(in_model) :]

    def loss(z, y):
        for piece in later:
            z = piece(z, [y, 1.0])
        return half_squared_error(z, y)

    optimizer = SGD(model.net.parameters(), 0.01)
    history = fit(model, X, Y, loss=loss, optimizer=optimizer, native=native, epochs=2, **schedule)
    numbers = [*(p.data for p in model.net.parameters()), *history.loss]
    numbers += predict(model, X, native=native).ravel().tolist()
    return history, numbers, [look() for _, look in made if look]


def check_against_eager(in_model, in_loss=(), **schedule):
    history, numbers, states = outcome(None, in_model, in_loss, **schedule)
    _, eager_numbers, eager_states = outcome(False, in_model, in_loss, **schedule)
    assert numbers == pytest.approx(eager_numbers, rel=1e-9, abs=1e-12)
    assert states == eager_states
    is_pure = set(PURE).issuperset([*in_model, *in_loss])
    assert history.path == ("native" if is_pure else "eager"), history.reason
    return history


@pytest.mark.parametrize("name", PURE)
def test_pure_programs_stay_native(name):
    check_against_eager([name])


@pytest.mark.parametrize("name", STATEFUL)
def test_stateful_programs_run_eagerly_and_one_line_says_where(name, capsys):
    reason = check_against_eager([name]).reason
    is_unnamed = name == "layer_made_on_every_call"  # the model's own line has to do
    assert "model_pieces.py, line" in reason or "<string>, line 4" in reason or is_unnamed
    assert capsys.readouterr().err.splitlines()[0].endswith(reason)
    with pytest.raises(RecordingError):
        outcome(True, [name])


pure_pieces = st.sampled_from(sorted(PURE))
pieces = st.lists(pure_pieces | pure_pieces | st.sampled_from(sorted(STATEFUL)), max_size=3)


@settings(max_examples=50, deadline=None, derandomize=True, database=None)
@given(pieces, pieces, st.sampled_from([None, 1, 7]), st.booleans())
def test_models_built_from_pieces(in_model, in_loss, batch_size, with_callback):
    callback = (lambda history: None) if with_callback else None
    check_against_eager(in_model, in_loss, batch_size=batch_size, seed=1, callback=callback)


def both_ways(run):
    default, eager = run(None), run(False)
    assert default == pytest.approx(eager, rel=1e-9)
    return default


def weights(model):
    return [p.data for p in model.parameters()]


def test_a_penalty_that_grows_with_the_optimisers_steps():
    def run(native):
        net = Chain()
        optimizer = SGD(net.parameters(), 0.1)

        def loss(z, y):
            penalty = max(0, optimizer.step_count - 5) * 0.01
            return (z - y) ** 2 + penalty * z * z

        return fit(net, X, Y, loss=loss, optimizer=optimizer, epochs=20, native=native).loss

    both_ways(run)


def test_a_rate_set_inside_the_loss():
    def run(native):
        net = Chain()
        optimizer = SGD(net.parameters(), 0.1)

        def loss(z, y):
            optimizer.lr = 0.1 / (1 + optimizer.step_count)
            return (z - y) ** 2

        fit(net, X, Y, loss=loss, optimizer=optimizer, epochs=5, native=native)
        return weights(net)

    both_ways(run)


def test_a_schedule_that_changes_the_model_late():
    def run(native):
        gain = [1.0]
        net = Chain([lambda z, x: z * gain[0]])

        def rate(step):
            if step >= 5:
                gain[0] = 0.5
            return 0.1

        fit(net, X, Y, optimizer=SGD(net.parameters(), rate), epochs=10, native=native)
        return weights(net)

    both_ways(run)


def test_a_loss_that_clears_the_gradients():
    def run(native):
        net = Chain()

        def loss(z, y):
            net.zero_grad()
            return (z - y) ** 2

        fit(net, X, Y, loss=loss, optimizer=SGD(net.parameters(), 0.1), epochs=3, native=native)
        return weights(net)

    both_ways(run)


def test_each_example_is_one_call_and_one_entry_of_a_log():
    class Counted(Chain):
        calls = 0

        def __call__(self, x):
            self.calls += 1
            return super().__call__(x)

    model, entries = Counted(), []
    fit(model, X, Y, loss=lambda z, y: entries.append(y) or (z - y) ** 2, epochs=75, shuffle=False)
    assert model.calls == 3000 and entries == Y.tolist() * 75


def test_no_stand_ins_are_left_in_the_model():
    class Keeping(Chain):
        mu = 0.0

        def __call__(self, x):
            self.x, self.mu = x, 0.9 * self.mu + 0.1 * x[0]
            return super().__call__([x[0] - self.mu, x[1]])

    model = Keeping()
    fit(model, X + 5, Y, epochs=3)
    assert type(model.mu) is float and model.mu == pytest.approx(5, abs=0.5)
    assert len(model.parameters()) == 13


def test_an_error_that_is_caught_on_the_first_rows():
    def model(x):
        try:
            return log(x[0]) + Value(0)
        except ValueError:
            return Value(-1)

    rows = np.linspace(-1, 1, 100)[:, None]
    expected = [np.log(x) if x > 0 else -1 for [x] in rows]
    assert predict(model, rows).ravel() == pytest.approx(expected)


def test_a_recurrent_model_that_keeps_its_state():
    class Remembering(Module):
        state = 0.0

        def __call__(self, x):
            self.state = 0.5 * self.state + x
            return Value(2) * self.state

    many, few = (Remembering().predict(np.ones(rows)).ravel().tolist() for rows in (100, 50))
    assert many[:50] == few and few[:3] == [2, 3, 3.5]


def test_printing_happens_once_for_each_example(capsys):
    fit(Chain([lambda z, x: print("seen") or z]), X, Y, epochs=2)
    assert capsys.readouterr().out == "seen\n" * 80


def test_a_callback_that_switches_state_on():
    def run(native):
        utils = module_of("on, calls = False, 0")

        def piece(z, x):
            if utils.on:
                utils.calls += 1
            return z / (1 + utils.calls / 100)

        def callback(history):
            utils.on = len(history.loss) >= 2

        net = Chain([piece])
        fit(
            net,
            X,
            Y,
            optimizer=SGD(net.parameters(), 0.1),
            epochs=5,
            native=native,
            callback=callback,
        )
        return [*weights(net), utils.calls]

    assert both_ways(run)[-1] == 120


@pytest.mark.parametrize("name", STATEFUL)
def test_a_dry_run_has_no_side_effect(name):
    states = []
    for is_tried in (True, False):
        piece, look = STATEFUL[name]()
        if is_tried:
            with contextlib.suppress(RecordingError):
                dry_run(functools.partial(piece, Value(1), [0.25, 0.5]), piece)
        piece(Value(1), [0.75, 0.5])
        states.append(look())
    assert states[0] == states[1]


def test_a_debugger_is_put_back_even_after_an_error():
    def debugger(frame, event, argument):
        return None

    before = sys.gettrace()
    sys.settrace(debugger)
    try:
        with pytest.raises(DomainError):
            predict(lambda x: log(Value(-1)), X)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(before)
