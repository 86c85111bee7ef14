"""Slips in a hand-written loop give one warning, and right loops give none."""

import warnings

import pytest

from chalkgrad.engine import Value, relu
from chalkgrad.nn import MLP, SGD, TrainingWarning


def warned(loop):
    with warnings.catch_warnings(record=True, action="always") as caught:
        loop()
    assert all(w.category is TrainingWarning and w.filename == __file__ for w in caught)
    return [str(w.message) for w in caught]


def run(moves, repeats=60, start=""):
    net = MLP(1, [2, 1], activation="tanh", seed=0)
    optimizer = SGD(net.parameters(), 0.01)
    for move in start.split() + moves.split() * repeats:
        if move == "backward":
            ((net([1]) - 3) ** 2).backward()
        elif move == "satisfied":
            relu(-100 - net([1])).backward()
        elif move == "step":
            optimizer.step()
        elif move == "zero":
            optimizer.zero_grad()
        else:
            for p in net.parameters():
                p.grad = float(move)


@pytest.mark.parametrize(
    "moves, start, cause",
    [
        ("backward step", "", "no zero_grad"),
        ("backward backward step", "", "no zero_grad"),
        ("step", "", "no backward"),
        ("step", "backward", "no backward"),
        ("zero step", "", "no backward"),
        ("backward zero step", "", "The order is"),
    ],
)
def test_a_slip_with_an_optimiser(moves, start, cause):
    [message] = warned(lambda: run(moves, start=start))
    assert cause in message


@pytest.mark.parametrize(
    "moves, start",
    [
        ("zero backward step", ""),
        ("backward step zero", ""),
        ("0 backward step", ""),
        ("zero backward backward backward step", ""),
        ("backward zero backward step", ""),  # as when another net's loss passes through this one
        ("zero satisfied step", "backward step"),
        ("0.5 step", ""),  # gradients from elsewhere
    ],
)
def test_right_loops_are_silent(moves, start):
    assert warned(lambda: run(moves, start=start)) == []


def test_rebinding_a_weight():
    def loop():
        net = MLP(1, [2, 1], seed=0)
        for _ in range(3):
            net([1]).backward()
            for p in net.parameters():
                p -= 0.1 * p.grad

    [message] = warned(loop)
    assert "p.data -=" in message


def test_rebinding_a_lone_variable_works():
    def loop():
        net, x = MLP(1, [1], seed=0), Value(1)
        for _ in range(3):
            (x * x + 0 * net([x])).backward()
            x -= 0.25 * x.grad
        assert x.data == 0.125

    assert warned(loop) == []
