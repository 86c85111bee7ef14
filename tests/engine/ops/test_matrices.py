"""Arrays of leaves, and the ops that take a matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from chalkgrad.engine import Symbol, Value, clip, grad, log_softmax, softmax

SCORES = np.random.default_rng(0).normal(size=(2, 3, 6))
numbers = np.vectorize(lambda v: v.data)


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame])
def test_an_array_of_leaves(form):
    W, x = Value.array(form([[1, 2], [3, 4]]), "W"), Value.array([5, 6])
    assert (W[1, 0].label, W[1, 0].data, x[1].label) == ("W[1, 0]", 3.0, "")
    assert grad((W @ x).sum(), W).tolist() == [[5, 6], [5, 6]]


def test_a_symbol_gets_subscripts():
    assert Value.array([[1, 2]], Symbol("W", sup=2))[0, 1].label == Symbol("W", "0, 1", 2)


@pytest.mark.parametrize(
    ("given", "words"),
    [([[1, 2], [3]], "same length"), ([[1, "2"]], r"entry \[0, 1\]"), ([Value(1)], r"\.data")],
)
def test_what_is_no_array_of_numbers(given, words):
    with pytest.raises((TypeError, ValueError), match=words):
        Value.array(given)


@pytest.mark.parametrize("f", [softmax, log_softmax])
@pytest.mark.parametrize("scores", [SCORES, SCORES[0], SCORES[0, :, :3]])
def test_softmax_goes_row_by_row(f, scores):
    expected = getattr(special, f.__name__)(scores, axis=-1)
    leaves = Value.array(scores)
    assert type(f(leaves)) is type(leaves) and type(f(leaves.tolist())) is list
    for found in (f(scores), numbers(f(leaves)), numbers(f(leaves.tolist()))):
        np.testing.assert_allclose(found, expected, rtol=1e-13)


def test_an_op_takes_its_inputs_by_name():
    assert clip(Value(3), low=0, high=1).data == Value(3).clip(0, high=1).data == 1
    for named in ({"low": 0}, {"low": 0, "top": 1}, {"x": 1, "low": 0, "high": 1}):
        with pytest.raises(TypeError, match="takes 3 input"):
            clip(Value(3), **named)


def test_help_leads_to_the_row():
    from chalkgrad.engine.ops import scalar_ops

    line = int(Value.tanh.__doc__.rstrip(".").split()[-1])
    assert scalar_ops.__name__ in Value.tanh.__doc__
    with open(scalar_ops.__file__, encoding="utf-8") as table:
        assert "lambda y, x: 1 - " in table.readlines()[line - 1]
