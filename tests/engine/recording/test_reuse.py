"""A recording is used again unless something other than its Values' numbers has changed."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

from chalkgrad.engine import Value
from chalkgrad.engine.recording import contents
from chalkgrad.nn import MLP, SGD, Adam, Module, fit
from chalkgrad.nn.training import engine_choice
from chalkgrad.nn.training.prediction import predict

X = np.random.default_rng(0).normal(size=(40, 2))
Y = X[:, 0] * X[:, 1]
GAIN = 1.0

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Model(Module):
    POWER = 1

    def __init__(self):
        self.net = MLP(2, [3, 1], activation="tanh", seed=0)
        self.shift, self.mask, self.settings = 0.0, np.ones(2), {"scales": [1.0]}
        self.extra = Value(0.1)
        self.extra.is_on = True
        self.forward = self.plain  # so that the model holds itself

    def plain(self, x):
        z = self.net(list(self.mask * x)) * self.settings["scales"][0] * GAIN
        return z**self.POWER + self.shift + (self.extra if self.extra.is_on else 0)

    def __call__(self, x):
        return self.forward(x)


CHANGES = {
    "attribute": lambda m, patch: setattr(m, "shift", 0.5),
    "array in place": lambda m, patch: m.mask.__setitem__(0, 0),
    "list in a dict": lambda m, patch: m.settings["scales"].insert(0, 0.5),
    "class attribute": lambda m, patch: patch.setattr(Model, "POWER", 2),
    "hidden class attribute": lambda m, patch: setattr(m, "POWER", 2),
    "global": lambda m, patch: patch.setitem(globals(), "GAIN", 0.5),
    "attribute of a Value": lambda m, patch: setattr(m.extra, "is_on", False),
    "activation": lambda m, patch: setattr(m.net.unit(3), "activation", "relu"),
    "frozen weight": lambda m, patch: m.net.unit(3).w.__setitem__(0, 0.25),
    "method": lambda m, patch: patch.setattr(Model, "__call__", lambda self, x: -self.plain(x)),
    "library's method": lambda m, patch: patch.setattr(
        MLP, "__call__", lambda self, x: self.layers[0](x)[0]
    ),
}


@pytest.fixture
def recordings(monkeypatch):
    made, record = [], engine_choice.record
    monkeypatch.setattr(engine_choice, "record", lambda *a, **k: made.append(1) or record(*a, **k))
    return made


def train(model, native=True, **more):
    more = {"epochs": 3, "optimizer": SGD(model.parameters(), 0.1)} | more
    return fit(model, X, Y, loss=lambda z, y: (z - y) ** 2, native=native, **more).loss


def test_fits_predictions_and_callbacks_record_once_each(recordings):
    def story(model, native):
        def callback(history):
            model.extra.data *= 0.5
            told.extend(predict(model, X, native=native).ravel())

        told = train(model, native)
        told += train(model, native, callback=callback)
        model.shift, model.mask = float("0"), np.ones(2)  # new objects, but equal
        told += train(model, native, optimizer=Adam(model.parameters()), batch_size=8, seed=0)
        return told

    assert story(Model(), True) == pytest.approx(story(Model(), False), rel=1e-9)
    assert len(recordings) == 2


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("in_callback", [False, True])
def test_any_other_change_is_followed(name, in_callback):
    def story(native):
        model = Model()
        optimizer = SGD(model.parameters(), 0.1)
        with pytest.MonkeyPatch.context() as patch:

            def change(history=None):
                if history is None or history.steps == 1:
                    CHANGES[name](model, patch)

            predict(model, X, native=native)
            told = train(
                model, native, optimizer=optimizer, callback=change if in_callback else None
            )
            if not in_callback:
                change()
            told += train(model, native, optimizer=optimizer)
            return told + predict(model, X, native=native).ravel().tolist()

    assert story(True) == pytest.approx(story(False), rel=1e-9)


def test_an_array_too_large_to_copy_is_followed_too(monkeypatch, recordings):
    monkeypatch.setattr(contents, "_LARGEST_COPY", 0)
    model = Model()
    assert (predict(model, X, native=True) == predict(model, X, native=True)).all()
    model.mask[1] = 0
    assert predict(model, X, native=True) == pytest.approx(predict(model, X, native=False))
    assert len(recordings) == 2


def test_a_callback_that_always_changes_the_model_ends_up_eager(recordings, monkeypatch):
    monkeypatch.setattr(engine_choice, "_ALWAYS_ENOUGH_EXAMPLES", 0)

    def story(native):
        model = Model()

        def callback(history):
            model.shift += 0.001

        return train(model, native, epochs=None, steps=100, batch_size=5, seed=0, callback=callback)

    assert story(None) == pytest.approx(story(False), rel=1e-9)
    assert len(recordings) < 10


def test_a_model_still_pickles_copies_and_is_freed():
    model = Model()
    names = list(vars(model))
    train(model)
    before = predict(model, X, native=True)
    assert list(vars(model)) == names
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        twin.extra.data += 1
        assert predict(twin, X, native=True) == pytest.approx(before + 1)
    alive = [weakref.ref(model), weakref.ref(model.extra)]
    del model
    gc.collect()
    gc.collect()
    assert [reference() for reference in alive] == [None, None]
