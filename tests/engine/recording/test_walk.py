"""Whatever a call reads is followed, and neither a debugger nor Ctrl-C meets a trace of it."""

import builtins
import itertools
import random
import sys
import threading
import types

import numpy as np
import pytest

from chalkgrad.engine import Value, fuse, jit
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.recording import recorder
from chalkgrad.engine.recording.watching import Watch
from chalkgrad.nn import MLP, SGD, fit
from chalkgrad.nn.training import engine_choice
from chalkgrad.nn.training.prediction import predict

START = """
import abc, argparse, collections, copy, dataclasses, enum, functools, math, operator, pathlib
import random, statistics, sys
import numpy as np
from chalkgrad.engine import Value
w = Value(2)
class Box:
    k = 2
box = Box()
"""
# What is set up, a pure expression that reads it, a change, and the expression before and after.
FOLLOWED = {
    "poly1d": ("p = np.poly1d([1, 2, 3])", "p(2)", "p = np.poly1d([-2, 0, 1])", 11, -7),
    "vectorize": ("k = 2; g = np.vectorize(lambda v: v * k)", "g([1])[0]", "k = 3", 2, 3),
    "defaults": ("def g(k=2): return k", "g()", "g.__defaults__ = (3,)", 2, 3),
    "class": ("class Big: k = 3", "box.k", "box.__class__ = Big", 2, 3),
    "label": ("", "len(w.label)", "w.label = 'abc'", 0, 3),
    "enum": ("E = enum.Enum('E', {'A': 2})", "E.A.value", "E.A._value_ = 3", 2, 3),
    "namespace": ("n = argparse.Namespace(k=2)", "n.k", "n.k = 3", 2, 3),
    "float_info": ("k = 1", "k * sys.float_info.radix", "k = 2", 2, 4),
    "copy": ("box.k = 2", "copy.copy(box).k", "box.k = 3", 2, 3),
    "statistics": ("xs = [1, 3]", "statistics.mean(xs)", "xs.append(5)", 2, 3),
    "dispatch": ("g = functools.singledispatch(lambda v: 2)", "g(1)", "g.register(int, abs)", 2, 1),
    "new attribute": ("", "getattr(w, 'k', 2)", "w.k = 3", 2, 3),
    "long list": ("xs = [2] * 100", "xs[70]", "xs[70] = 3", 2, 3),
    "view": ("a = np.ones(4); b = a[::2]", "b.sum()", "a[2] = 2", 2, 3),
    "attrgetter": ("g = operator.attrgetter('k')", "g(box)", "Box.k = 3", 2, 3),
    "f-string": ("Box.__str__ = lambda s: 'x' * s.k", "len(f'{box}')", "box.k = 3", 2, 3),
    "builtin": ("", "len('ab')", "len = lambda _: 3", 2, 3),
    "constructor": (
        "k = 2\nclass New:\n  def __init__(self): self.k = k\n  make = classmethod(lambda c: c())\n"
        "new = New()",
        "new.make().k",
        "k = 3",
        2,
        3,
    ),
    "dataclass": (
        "@dataclasses.dataclass\nclass C:\n  k: int\n  to: object\nc = C(2, pathlib.Path('out'))",
        "copy.copy(c).k",  # a Path has a method of that name, which writes a file
        "c.k = 3",
        2,
        3,
    ),
    "a class that is registered": (
        "class Scaled(abc.ABC): pass",
        "3 if isinstance(box, Scaled) else 2",
        "Scaled.register(Box)",
        2,
        3,
    ),
    "dropout that is off": (
        "k = 2; rng = np.random.default_rng(0)",
        "k if k else rng.random() + random.random() + np.random.rand()",
        "k = 3",
        2,
        3,
    ),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_a_change_between_calls_is_followed_natively(name, capsys):
    setup, expression, change, before, after = FOLLOWED[name]
    space = vars(types.ModuleType("script"))
    exec(f"{START}{setup}\ndef f(x): return Value(1) * x * ({expression})", space)
    f, fused = space["f"], fuse(space["f"])
    compiled = jit(f)
    for expected in (before, after):
        assert compiled(1) == fused(1).data == predict(f, [1], native=True).item() == expected
        exec(change, space)
    assert "eager" not in capsys.readouterr().err


@pytest.mark.parametrize("method", ["relu", "__neg__"])
def test_a_replaced_method_of_value(method, monkeypatch):
    f = jit(lambda x: -x.relu())
    assert f(3) == -3
    monkeypatch.setattr(Value, method, lambda self: self * 2)
    assert f(3) == (-6 if method == "relu" else 6)


PAD = 7
prefixed = np.insert


def truncating(x):
    a = np.array(x)
    a[0] = a[0] / 10
    return Value(2) * a[0]


ROWS = np.tile([[0, 0], [100, 100], [20, 50]], (30, 1))
ROWS[40] = PAD  # neither the first row, nor an extreme
TELLING = {
    "drops fractions": (truncating, ROWS),
    "whole numbers": (lambda x: Value(2) * np.insert(np.array(x), 0, x[0] / 10)[0], ROWS),
    "`insert` may write": (lambda x: Value(2) * prefixed(np.array(x), 0, x[0] / 10)[0], ROWS),
    "`copyto`": (lambda x: np.copyto(np.array(x), x[0] / 2, "unsafe") or Value(2), ROWS),
    "against `PAD`": (lambda x: Value(2) * sum(t for t in x if t is not PAD), ROWS),
    "against `float`": (
        lambda x: Value(2) * x[0] * (1 if type(x[0]) is float and 0.06 < x[0] < 0.08 else 2),
        ROWS / 100,
    ),
    "branches": (
        lambda x: Value(2) * (1 if not isinstance(x[0], Value) and 0.06 < x[0] < 0.08 else 2),
        ROWS / 100,
    ),
}


@pytest.mark.parametrize("cause", TELLING)
def test_code_that_tells_a_number_from_its_stand_in_on_a_rare_row(cause, monkeypatch):
    monkeypatch.setattr(engine_choice, "_ALWAYS_ENOUGH_EXAMPLES", 0)
    model, X = TELLING[cause]
    assert predict(model, X).ravel().tolist() == [model(x).data for x in X.tolist()]
    with pytest.raises(RecordingError, match=cause):
        predict(model, X, native=True)


@pytest.mark.parametrize("columns", [2, 40])
def test_the_engines_are_compared_on_each_columns_extremes(columns, monkeypatch):
    from chalkgrad.nn.training.examples import Examples
    from chalkgrad.nn.training.native_steps import record_cost

    monkeypatch.setattr(recorder, "_refuse_what_could_tell", lambda *_: None)
    w, X, Y = Value(0), np.random.default_rng(0).integers(8, 99, (200, columns)), np.ones(200)
    X[150, -1] = PAD

    def model(x):
        return w * x[0] * (2 if x[-1] is PAD else 1)

    with pytest.raises(RecordingError, match="different numbers"):  # in the gradient alone
        fit(model, X, Y, optimizer=SGD([w], 1e-9), epochs=1, native=True)
    with pytest.raises(RecordingError, match="different numbers"):
        record_cost(model, lambda z, y: z - y, Examples(X, "X"), Examples(Y, "Y"), [w])
    w.data = 1
    with pytest.raises(RecordingError, match="different numbers"):
        predict(model, X, native=True)


def test_an_array_of_whole_numbers_may_be_read():
    def model(x):
        return Value(1) * np.tanh(np.concatenate([np.array(x) / 2, x])).reshape(2, -1).sum()

    assert predict(model, [[1], [3]], native=True)[1] == pytest.approx(np.tanh([1.5, 3]).sum())


def test_code_that_lists_subclasses_sees_a_new_one():
    class Base:
        pass

    f = jit(lambda x: x * len(Base.__subclasses__()))
    before, _child = f(1), type("Child", (Base,), {})
    assert (before, f(1)) == (0, 1)


def test_a_paths_own_methods_are_refused(tmp_path):
    with pytest.raises(RecordingError, match="`touch`"):
        predict(lambda x: tmp_path.touch() or Value(2) * x, [1], native=True)


def test_whole_numbers_that_meet_no_array_may_be_stored_anywhere():
    def model(x):
        halves = {}
        halves[0] = x[0] / 2
        return Value(2) * halves[0]

    assert predict(model, [[1], [3]], native=True).tolist() == [[1], [3]]


def test_an_assert_that_pytest_has_rewritten():
    def model(x):
        assert len(x) == 2 and x[0] is not None, f"not {type(x)}"
        return Value(2) * x[0]

    assert predict(model, ROWS[:3], native=True).ravel().tolist() == [0, 200, 40]


def test_a_branch_that_never_runs_is_named():
    def model(x):
        return Value(x) if PAD else input()

    with pytest.raises(RecordingError, match=r"names `input`.*even if that line never runs"):
        predict(model, [1], native=True)


def test_a_debugger_or_coverage_sees_every_line_and_the_true_builtins():
    net, seen = MLP(1, [1], seed=0), []

    def model(x):
        return net([x]) * isinstance(x, float)

    def debugger(frame, event, _):
        if frame.f_code is model.__code__ and event == "line":
            seen.append(frame.f_globals.get("isinstance", builtins.isinstance))
        return debugger if frame.f_code is model.__code__ else None

    before = sys.gettrace()
    sys.settrace(debugger)
    try:
        fit(model, [1.0], [1.0], optimizer=SGD(net.parameters(), 0.1), epochs=1, native=True)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(before)
    assert len(seen) >= 2 and set(seen) == {isinstance}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_moment_of_a_dry_run_leaves_nothing_behind():
    w, log, rng = Value(2), [], random.Random(0)

    def program(xs):
        log.append(xs[0] * rng.random())
        return [w * xs[0] if log else print()]

    def state():
        return dict(vars(Value)), sys.stdout, threading.active_count(), rng.getstate(), log[:]

    before = state()
    for moment in itertools.count(0, 7):
        watch, events = Watch([program]), itertools.count()

        def interrupt(frame, event, _, moment=moment, events=events):
            if event in ("call", "c_return") and next(events) == moment:  # as a signal is
                raise KeyboardInterrupt

        with pytest.raises((KeyboardInterrupt, RecordingError)) as caught:
            try:
                sys.setprofile(interrupt)
                recorder.record(program, [1.0], watch)
            finally:
                sys.setprofile(None)
        assert state() == before and w > 1
        if next(events) <= moment:
            break
    assert moment > 100 and caught.type is not KeyboardInterrupt
