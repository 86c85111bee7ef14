"""softmax and log_softmax, short and long, against mpmath."""

import math
import sys

import mpmath as mp
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from chalkgrad.engine import (
    Value,
    diagnose,
    grad,
    hessian,
    jacobian,
    log_softmax,
    softmax,
    steps,
    weighted_sum,
)
from chalkgrad.engine.check import gradcheck

scores = st.floats(-3, 3) | st.floats(-700, 700) | st.sampled_from([0.0, 50.0, 1e300, -1e300])


def assert_close(found, expected):
    if abs(expected) >= sys.float_info.min:
        assert abs(found / expected - 1) < 1e-12
    else:
        assert abs(found) < 1e-307


@settings(max_examples=80)
@given(st.lists(scores, min_size=1, max_size=7), st.sampled_from([0.0, 1e15]))
@example([50.0, 0.0, -3.0, 1.0, 2.0], 0.0)
@example([0.0] * 6, 0.0)
def test_every_value_and_slope_keeps_its_digits(numbers, offset):
    xs = [Value(x + offset) for x in numbers]
    with mp.workdps(700):
        gaps = [mp.mpf(x.data) - max(xs).data for x in xs]
        exps = [mp.exp(max(gap, -3000)) for gap in gaps]
        p = [e / mp.fsum(exps) for e in exps]
        for i, (share, logarithm) in enumerate(zip(softmax(xs), log_softmax(xs), strict=True)):
            assert_close(share.data, p[i])
            assert_close(logarithm.data, gaps[i] - mp.log(mp.fsum(exps)))
            for j, slopes in enumerate(zip(grad(share, xs), grad(logarithm, xs), strict=True)):
                assert_close(slopes[0], p[i] * ((i == j) - p[j]))
                assert_close(slopes[1], (i == j) - p[j])


@pytest.mark.parametrize("numbers", [[0.3, 1, -2, 0.5, 0.1], [0] * 5, [9, 0, 1, 1, 0]])
def test_second_derivatives_and_the_checker(numbers):
    xs = [Value(x) for x in numbers]
    p = [math.exp(x) / sum(map(math.exp, numbers)) for x in numbers]
    for i, row in enumerate(hessian(log_softmax(xs)[0], xs)):
        assert row == pytest.approx([p[i] * (p[j] - (i == j)) for j in range(5)], rel=1e-12)
    assert gradcheck(lambda *xs: softmax(xs)[0], *numbers).verdict == "right"
    assert not diagnose(softmax(xs)[1])


def test_edges_grow_with_the_length():
    xs = [Value(math.sin(i)) for i in range(1000)]
    assert len(steps(weighted_sum(range(1000), softmax(xs)))) == 6 * 1000


def test_masked_and_missing_scores():
    xs = [Value(x) for x in (0, -math.inf, 0, 0, 0)]
    assert [p.data for p in softmax(xs)] == [0.25, 0, 0.25, 0.25, 0.25]
    assert jacobian(softmax(xs)[:2], xs) == [[3 / 16, 0, *[-1 / 16] * 3], [0] * 5]
    assert softmax([0, math.inf, 0, 0, 0]) == [0, 1, 0, 0, 0]
    assert all(map(math.isnan, softmax([0, 1, math.nan, 0, 0])))
    with pytest.raises(TypeError, match="a list of rows, but this has both"):
        softmax([[1, 2], 3])
