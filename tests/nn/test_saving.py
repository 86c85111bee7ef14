import json
import math
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chalkgrad.engine import Op, Value
from chalkgrad.engine.ops.catalogue import METHODS
from chalkgrad.nn import MLP, Module

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "mlp_version_1.json"
TEXT = VERSION_1.read_text()


def bits(net):
    return repr(net), [(str(p.label), p.data.hex()) for p in net.parameters()]


def test_version_1_still_opens():
    first, last = json.loads(TEXT)["layers"]
    hidden = [
        math.tanh(0.5 * u - 2 * v + b)
        for (u, v), b in zip(first["weights"], first["biases"], strict=True)
    ]
    z = sum(w * h for w, h in zip(last["weights"][0], hidden, strict=True)) + last["biases"][0]
    assert MLP.load(VERSION_1)([0.5, -2]).data == pytest.approx(1 / (1 + math.exp(-z)), rel=1e-14)


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=9, max_size=9),
    st.sampled_from([None, *METHODS]),
)
def test_exact_to_the_bit(tmp_path_factory, numbers, activation):
    net, path = MLP(2, [2, 1], activation=activation), tmp_path_factory.getbasetemp() / "net.json"
    for parameter, number in zip(net.parameters(), numbers, strict=True):
        parameter.data = number
    net.save(path)
    assert bits(MLP.load(path)) == bits(net)


@pytest.mark.parametrize(
    "resaved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        json.dumps(json.loads(TEXT), sort_keys=True, indent="\t").encode(),
        TEXT.replace("[2, 3, 1]", "[2.0, 3.0, 1.0]").encode(),
    ],
    ids=["BOM", "UTF-16", "CRLF", "reformatted", "sizes as floats"],
)
def test_a_file_that_an_editor_saved_again(tmp_path, resaved):
    (tmp_path / "net.json").write_bytes(resaved)
    assert bits(MLP.load(tmp_path / "net.json")) == bits(MLP.load(VERSION_1))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not JSON"),
        (TEXT[:200], "damaged"),
        ("[" * 100_000, "damaged"),
        ("\x80\x04\x95", "not JSON"),
        ('{"weights": []}', "did not write it"),
        (TEXT.replace('"version": 1', '"version": 2'), "version 2.*upgrade"),
        (TEXT.replace('"version": 1', '"version": true'), "version"),
        (TEXT.replace('"version": 1', '"version": 1, "version": 1'), "twice"),
        (TEXT.replace("[2, 3, 1]", "[1000000000, 1000000000]"), "limit"),
        (TEXT.replace("[2, 3, 1]", "[2, 4, 1]"), r"layers\[0\].weights should have 4"),
        (TEXT.replace("tanh", "os.system"), "no activation"),
        (TEXT.replace("1.796673905165753", "NaN"), r"layers\[1\].biases\[0\]"),
        (TEXT.replace("1.796673905165753", '"1.8"'), "finite number"),
        (TEXT.replace("1.796673905165753", "1" + "0" * 400), "finite number"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content, "latin-1")
    with pytest.raises(ValueError, match=rf"bad\.json.*{cause}"):
        MLP.load(tmp_path / "bad.json")


FALSE_TANH = Op("tanh", lambda x: x, lambda y, x: 1.0)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda net: setattr(net.unit(5), "activation", lambda z: z), "cannot name"),
        (lambda net: setattr(net.unit(5), "activation", FALSE_TANH), "cannot name"),
        (lambda net: setattr(net.unit(3), "activation", None), "one activation"),
        (lambda net: setattr(net.unit(3), "b", net.unit(4).b), "tied"),
        (lambda net: setattr(net, "gain", Value(1)), "extra parameters"),
        (lambda net: setattr(net.bias(3), "data", math.nan), "finite"),
    ],
)
def test_what_would_not_load_is_never_written(tmp_path, spoil, cause):
    net, path = MLP(2, [2, 1]), tmp_path / "net.json"
    path.write_text("precious")
    spoil(net)
    with pytest.raises(ValueError, match=cause):
        net.save(path)
    assert path.read_text() == "precious"


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "net.json"
    path.write_text("precious")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"net\.json: No space"):
        MLP(2, [1]).save(path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "precious")]


def test_export_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModuleNotFoundError, match="pip install torch"):
        MLP(2, [1]).to_torch()


class Tied(Module):
    def __init__(self, seed, shape=(2, 3)):
        self.net = MLP(2, [3, 1], seed=seed)
        self.parts = {"W": Value.array(np.random.default_rng(seed).normal(size=shape))}
        self.again = [self.net.layers[0].neurons[0].b]


def numbers_in(model):
    return [p.data for p in model.parameters()]


def test_any_modules_parameters_come_back_to_the_bit(tmp_path):
    saved, loaded = Tied(0), Tied(1)
    saved.save_parameters(tmp_path / "p.json")
    loaded.load_parameters(tmp_path / "p.json")
    assert numbers_in(loaded) == numbers_in(saved)
    stored = json.loads((tmp_path / "p.json").read_text())["parameters"]
    assert stored["parts['W'][1, 2]"] == saved.parts["W"][1, 2].data and len(stored) == 19


def test_parameters_of_version_1_open():
    model = Tied(1)
    model.load_parameters(Path(__file__).parents[1] / "fixtures/parameters_version_1.json")
    assert numbers_in(model.net) == numbers_in(MLP(2, [3, 1], seed=0))


def test_parameters_that_no_attribute_holds(tmp_path):
    class Hidden(Module):
        def __init__(self, number):
            weights = [Value(number)]
            self.parameters = lambda: weights

    Hidden(0.1).save_parameters(tmp_path / "p.json")
    (model := Hidden(5)).load_parameters(tmp_path / "p.json")
    assert numbers_in(model) == [0.1]


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (Tied(0, shape=(3, 2)).save_parameters, r"only the model has parts\['W'\]\[0, 2\]"),
        (Tied(0, shape=(3, 3)).save_parameters, "has 22 parameters and the model has 19"),
        (MLP(2, [1], seed=0).save, "open it with MLP.load"),
        (lambda path: path.write_text('{"format": "chalkgrad.parameters", "ver'), "damaged"),
    ],
)
def test_a_file_that_does_not_fit_changes_no_weight(tmp_path, write, words):
    write(tmp_path / "p.json")
    model = Tied(1)
    with pytest.raises(ValueError, match=words):
        model.load_parameters(tmp_path / "p.json")
    assert numbers_in(model) == numbers_in(Tied(1))


def test_parameters_that_could_not_come_back_are_not_saved(tmp_path):
    model, file = Tied(0), tmp_path / "p.json"
    file.write_text("old")
    model.parts["W"][0, 1].data = float("nan")
    with pytest.raises(ValueError, match=r"\[0, 1\] should be a finite number"):
        model.save_parameters(file)
    model.parts = {Value(1), Value(2)}
    with pytest.raises(ValueError, match="a set has no fixed order"):
        model.save_parameters(file)
    assert file.read_text() == "old"


def test_values_that_are_no_parameters_come_back_too(tmp_path):
    class Cell(Module):
        def __init__(self, number):
            self.w, self.h, self.head = Value(number), Value(0), SimpleNamespace(b=Value(number))

        def __call__(self, x):
            self.h = self.last = (self.w * x + self.h).tanh()
            return self.h + self.head.b

    saved, loaded = Cell(0.5), Cell(9)
    saved(1.0)
    saved.save_parameters(tmp_path / "p.json")
    loaded.load_parameters(tmp_path / "p.json")
    assert loaded(2.0).data == saved(2.0).data == math.tanh(1 + math.tanh(0.5)) + 0.5


def test_places_that_share_a_value_are_not_given_one_of_several_numbers(tmp_path):
    saved, loaded, file = Module(), Module(), tmp_path / "p.json"
    saved.h0 = Value(0.5)
    saved.h = saved.h0.tanh()
    loaded.h = loaded.h0 = Value(9)
    saved.save_parameters(file)
    loaded.load_parameters(file)
    assert loaded.h0.data == 0.5
    saved.h0 = saved.h0 * 3
    saved.save_parameters(file)
    with pytest.raises(ValueError, match="h and h0 differ"):
        loaded.load_parameters(file)


def test_frozen_weights_must_fit_too(tmp_path):
    wide, narrow = Module(), Module()
    wide.body, narrow.body = (SimpleNamespace(w=Value.array([1] * size)) for size in (3, 2))
    wide.save_parameters(tmp_path / "p.json")
    with pytest.raises(ValueError, match=r"only the file has body.w\[2\]"):
        narrow.load_parameters(tmp_path / "p.json")
