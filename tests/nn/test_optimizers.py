"""Many parameters are updated as arrays, which must change nothing but the time."""

import math
import random

import pytest

from chalkgrad.engine import Value
from chalkgrad.nn import SGD, Adam, DivergenceError, Rprop, optimizers


def weights_after_steps(make):
    rng = random.Random(0)
    optimizer = make([Value(rng.gauss(0, 1)) for _ in range(100)])
    for _ in range(20):
        for p in optimizer.params:
            p.grad = rng.choice([0.0, 1e-15, 1.0]) * rng.gauss(1, 1)
        optimizer.step()
    assert {type(p.data) for p in optimizer.params} == {float}
    return [p.data for p in optimizer.params]


@pytest.mark.parametrize("make", [lambda ps: SGD(ps, 0.1, 0.9, 0.01), Adam, Rprop])
def test_arrays_give_the_same_bits_as_a_loop(make, monkeypatch):
    at_once = weights_after_steps(make)
    monkeypatch.setattr(optimizers, "_MANY", math.inf)
    assert weights_after_steps(make) == at_once


def test_a_rule_of_the_users_gets_one_weight_at_a_time():
    class Noisy(SGD):
        @staticmethod
        def update(w, gradient, memory, coefficients):
            return w + random.random(), 0.0

    optimizer = Noisy([Value(0) for _ in range(100)], 0.1)
    optimizer.step()
    assert len({p.data for p in optimizer.params}) == 100


@pytest.mark.parametrize("kind", [SGD, Adam, Rprop])
@pytest.mark.parametrize("bad", [math.inf, math.nan])
def test_a_bad_gradient_changes_no_weight(kind, bad):
    params = [Value(1, label=f"p{i}") for i in range(100)]
    for p in params:
        p.grad = bad if p.label == "p7" else 1.0
    with pytest.raises(DivergenceError, match=f"p7 = 1 has gradient {bad}"):
        kind(params, 0.1).step()
    assert {p.data for p in params} == {1.0}
