import functools
import math
import random
import subprocess
import sys
from collections import Counter

import mpmath
import numpy as np
import pytest
from checker_cases import GROUPS, chalkgrad_library, planted_rules, random_programs
from mpmath_functions import true_value_and_gradients

from chalkgrad.engine import (
    DomainError,
    Op,
    Value,
    exp,
    log,
    log1p,
    logsumexp,
    maximum,
    relu,
    sin,
    softmax,
    sqrt,
    total,
)
from chalkgrad.engine.check import assert_gradients, gradcheck
from chalkgrad.engine.graph.view import has_gradient
from chalkgrad.engine.ops.catalogue import OPS
from chalkgrad.nn import MLP, cross_entropy, half_squared_error

INF = math.inf


def closure(forward, partial, name="mine", habit=""):
    """A node in micrograd's style."""

    def apply(x):
        out = Value(forward(x.data), (x,), name)

        def backward():
            share = partial(out.data, x.data) * (1 if habit == "no upstream" else out.grad)
            x.grad = share + (0 if habit == "assigns" else x.grad)

        out._backward = backward
        return out

    return apply


def with_math(forward, partial, name="mine"):
    return Op(name, lambda x: forward(float(x)), lambda y, x: partial(float(y), float(x)))


def shifted_softmax(*logits):
    top = max(v.data for v in logits)
    exps = [exp(v - top) for v in logits]
    return exps[0] / sum(exps)


def huber(x):
    return 0.5 * x * x if abs(x) <= 0.1 else 0.1 * (abs(x) - 0.05)


def clipped_in_place(x):
    y = x * 2
    y.data = min(y.data, 0.1)
    return y * 3


def hidden_in_an_op(x):
    c = x.data
    return Op("scale", lambda v: c * v, lambda y, v: c)(x)


# The shared cases.


@pytest.mark.parametrize("group", [*GROUPS, "planted in ops that need floats"])
def test_no_false_alarm_and_no_miss(group):
    library = chalkgrad_library(floats_only=group not in GROUPS)
    verdicts = Counter()
    for case in GROUPS.get(group, planted_rules)():
        report = gradcheck(functools.partial(case.f, library), *case.point)
        verdicts[report.verdict] += 1
        if group == "random graphs" and "chain rule fails" in report.message:
            # Kinks can cancel, as in clip(x, y, y) at a tie, and then the gradient does miss.
            index, row = next((i, r) for i, r in enumerate(report.rows) if r.verdict == "wrong")
            for step in (-1e-7, 1e-7):
                moved = [Value(x + step * (i == index)) for i, x in enumerate(case.point)]
                slope = (case.f(library, *moved).data - report.value) / step
                assert slope == pytest.approx(row.right, rel=1e-4, abs=1e-5)
            continue
        assert (report.verdict == "wrong") == case.faulty, (case, report)
        assert not case.faulty or report.op.startswith("skewed")
    assert verdicts["inconclusive"] < 0.02 * verdicts.total()
    if group == "random graphs":
        assert verdicts.total() == 300 and verdicts["right"] + verdicts["kink"] > 290


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
@pytest.mark.parametrize("scale", [1, -1, 1e-9, 30])
def test_every_row_of_the_table_to_second_order(op, scale):
    count = op.arity or (5 if op.name == "weighted_sum" else 4)
    point = [scale * x for x in (0.7, 0.2, 0.9, 0.4, 0.3)[:count]]
    if op.domain and op.arity and not op.domain.holds(*point):
        inside = ([abs(x) for x in point], [1 + abs(point[0])], [1 / point[0]])
        point = next(each for each in inside if op.domain.holds(*each))
    report = gradcheck(op, *point, order=2)
    assert report or (scale == 1e-9 and report.verdict == "ill-conditioned"), report


def test_slopes_match_mpmath():
    for program in random_programs(25):
        report = gradcheck(program, *program.point)
        value, gradients = true_value_and_gradients(program)
        assert report.value == pytest.approx(value, abs=1e-9)
        for side in ("left", "right"):
            slopes = [getattr(row, side) for row in report.rows]
            assert slopes == pytest.approx(gradients, rel=1e-12, abs=1e-14)


# What users write.

RIGHT = {
    "a branch, far from it": (lambda x: x if x > 0 else -x, 2),
    "a branch, a hair from it": (lambda x: x if x > 0 else -x, 1e-300),
    "a branch, close to it": (lambda x: x if x > 1 else 2 - x, 1 + 1e-12),
    "a branch just beyond 0": (lambda x: x if abs(x) < 1e-20 else 2 * x, 0),
    "branches that join smoothly": (huber, 0.1),
    "a hole that is filled rightly": (lambda x: 1 if x == 0 else sin(x) / x, 0),
    "Python's max, giving a plain 0": (lambda x: max(0, x), -1),
    "a constant": (lambda x: 3, 1),
    "the input itself": (lambda x: x, 1),
    "an unused input": (lambda x, y: x * x, 1, 2),
    "a mask": (lambda x: x * (x.data > 0), 0.001),
    "a mask, a hair from its edge": (lambda x: x * (x.data > 0), 1e-100),
    "a staircase": (lambda x: x * math.floor(x.data), 2.999),
    "softmax's shift": (shifted_softmax, 1, 2, 3),
    "softmax's shift at a tie": (shifted_softmax, 2, 2, 2),
    "softmax's shift near a tie": (shifted_softmax, 2, 2 + 1e-13, 0),
    "softmax's shift in the tail": (shifted_softmax, 0, 60, 1),
    "logsumexp's shift": (lambda x, y: x.data + log(exp(x - x.data) + exp(y - x.data)), 1, 2),
    "a scale that cancels": (lambda x: exp(x - x.data) * math.exp(x.data), 0.3),
    "detach": (lambda x: x * x.detach(), 3),
    "detach, then more": (lambda x: x * x.detach().exp(), 3),
    "straight through": (lambda x: x + (round(x.data) - x).detach(), 0.3),
    "detach and a shift": (lambda x, y: shifted_softmax(x, y) * x.detach(), 1, 2),
    "an infinite slope": (sqrt, 0),
    "an infinite slope beside an offset": (lambda x: sqrt(x) + 1, 0),
    "the edge of a domain": (lambda x: sqrt(1 - x), 1),
    "an edge with a slope of 0": (lambda x: x**2.5, 0),
    "a barely flat edge": (lambda x: x**1.000000000000001, 0),
    "an edge that f guards": (lambda x: x * x if x >= 0 else 1 / 0, 0),
    "a closed edge before an infinite slope": (lambda x: sqrt(relu(x)), -1),
    "a kink that is squared away": (lambda x: relu(x) ** 2, 0),
    "a tie with itself": (lambda x: maximum(x, x), 1),
    "an infinite constant": (lambda x, y: logsumexp([x, y, -INF]), 1, 2),
    "a result that overflows": (lambda x: x * x, 1e200),
    "the largest float": (sin, sys.float_info.max),
    "the smallest float": (sqrt, 5e-324),
    "a fast wave": (lambda x: sin(1e200 * x), 1e-200),
    "NumPy": (lambda x, y: np.tanh(np.array([x, y]) @ np.eye(2)).sum(), 1, 2),
    "an input that cancels beside math": (
        lambda x, y: with_math(math.exp, lambda y, x: y)(x) + sin(y) ** 2 + y.cos() ** 2,
        *(2, 0.3),
    ),
    "an op made inside f": (lambda x: Op("sq", lambda v: v * v, lambda y, v: 2 * v)(x), 3),
    "an op that branches": (
        Op("elu", lambda x: x if x > 0 else math.expm1(x), lambda y, x: min(y + 1, 1)),
        0,
    ),
    "a long chain": (lambda x: functools.reduce(lambda y, _: y + x * 0.001, range(1500), x), 1),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right(name):
    report = gradcheck(*RIGHT[name])
    assert report.verdict == "right" and report, report


KINKS = {
    "relu": (relu, 0, (0, 1)),
    "abs, further in": (lambda x: 3 * abs(x - 2), 2, (-3, 3)),
    "a tie": (lambda x: maximum(x, 1), 1, (0, 1)),
    "a tie of three": (lambda x: OPS["clip"](x, x, 2 * x), 0, (2, 1)),
    "far from 0": (lambda x: abs(x - 1e10), 1e10, (-1, 1)),
    "a kink that floats cannot see": (lambda x: 1e16 + relu(x), 0, (0, 1)),
    "a kink beside detach": (lambda x: relu(x) + x.detach(), 0, (0, 1)),
    "a small kink": (lambda x: x + 1e-7 * relu(x), 0, (1, 1 + 1e-7)),
    "the root of a square": (lambda x: sqrt(x * x), 0, (-1, 1)),
    "a cusp": (lambda x: sqrt(abs(x)), 0, (-INF, INF)),
    "an if": (lambda x: x if x > 0 else 0.1 * x, 0, (0.1, 1)),
    "an if on a result": (lambda x: max(0, 1 - 2 * x), 0.5, (-2, 0)),
    "a sign taken from .data": (lambda x: x * (1 if x.data > 0 else -1), 0, (-1, 1)),
    "a jump": (lambda x: x + 1 if x > 0 else x, 0, (1, INF)),
    "a staircase": (lambda x: x + math.floor(x.data), 2, (INF, 1)),
    "a sign op": (Op("sign", lambda x: (x > 0) - (x < 0), lambda y, x: 0), 0, (INF, INF)),
    "a sign with math": (with_math(np.sign, lambda y, x: 0), 0, (INF, INF)),
    "abs with math": (with_math(math.fabs, lambda y, x: np.sign(x)), 0, (-1, 1)),
    "a closure": (closure(lambda x: max(x, 0), lambda y, x: y > 0), 0, (0, 1)),
    "a kink before a closure": (lambda x: closure(math.exp, lambda y, x: y)(abs(x)), 0, (-1, 1)),
}


@pytest.mark.parametrize("name", KINKS)
def test_kinks_give_both_slopes(name):
    f, x, slopes = KINKS[name]
    report = gradcheck(f, x)
    assert report.verdict == "kink" and not report, report
    assert report.slopes == pytest.approx(slopes, rel=1e-9)


WRONG = {
    "math on .data": (lambda x: x * math.exp(x.data), 1, 2 * math.e, "*", "left the graph"),
    "the same at a tiny point": (lambda x: x + math.exp(x.data), 1e-30, 2, "+", "left the graph"),
    "the same at a huge point": (lambda x: x * x.data, 1e100, 2e100, "*", "left the graph"),
    "a small leak": (lambda x: x + 1e-7 * x.data, 1, 1 + 1e-7, "+", "left the graph"),
    "Value(x.data)": (lambda x: Value(x.data).exp() + x, 0, 2, "exp", "left the graph"),
    "a plain number returned": (lambda x: math.sin(x.data), 0, 1, None, "that f returns"),
    "a number hidden in an op": (hidden_in_an_op, 3, 6, "scale", "scale"),
    "a write to .data": (clipped_in_place, 0.1, 0, None, "write to .data"),
    "kinks that cancel": (lambda x: relu(x) + log1p(exp(-abs(x))), 0, 0.5, "relu", "chain rule"),
    "zero times infinity": (lambda x: sqrt(x) ** 2, 0, 1, "sqrt", "chain rule"),
    "a special case": (lambda x: 0 * x if x == 0 else 3 * x, 0, 3, None, "branch"),
    "a hole filled with a constant": (
        lambda x: 1 if x == 0 else x.expm1() / x,
        0,
        0.5,
        None,
        "branch",
    ),
    "a closure's rule": (closure(math.exp, lambda y, x: x), 0, 1, "mine", "rule of mine"),
    "a closure with no rule": (lambda x: Value(2 * x.data, (x,), "mine"), 1, 2, "mine", "rule"),
    "a closure that assigns": (
        lambda x: closure(math.exp, lambda y, x: y, habit="assigns")(x) + x,
        *(0, 2, "mine", "(=)"),
    ),
    "a closure that forgets the upstream": (
        lambda x: 3 * closure(math.exp, lambda y, x: y, habit="no upstream")(x),
        *(0, 3, "mine", "upstream"),
    ),
    "a rule that is 0/0": (Op("sq", lambda x: x * x, lambda y, x: 2 * y / x), 0, 0, "sq", "nan"),
    "a rule cut off in the tail": (
        Op("t", lambda x: OPS["tanh"](x), lambda y, x: 1 - y * y if x < 100 else 0),
        *(200, 4 * math.exp(-400), "t", "gives 0"),
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_names_the_place(name):
    f, x, slope, op, words = WRONG[name]
    report = gradcheck(f, x)
    assert (report.verdict, report.op, bool(report)) == ("wrong", op, False), report
    assert report.slopes[1] == pytest.approx(slope, rel=1e-8, abs=0)
    assert words in report.message


def test_faults_that_cancel_are_still_faults():
    flipped = Op("flipped", lambda x: 2 * x, lambda y, x: -2)
    assert gradcheck(lambda x: flipped(flipped(x)), 1).op == "flipped"


ILL_CONDITIONED = {
    "cancellation": (lambda x: ((x + 1e16) - 1e16) ** 2, 0.5),
    "rounding onto a kink": (lambda x: relu((x + 1e16) - 1e16), 0.5),
    "cancellation in the gradient": (lambda x: x * 1e16 + x - x * 1e16, 1),
    "overflow on the way": (lambda x: x * 1e200 * 1e200 / 1e200 / 1e200, 1e-200),
    "underflow onto an infinite slope": (lambda x: sqrt(0.5**x) + x, 1e20),
    "the textbook's tanh": (Op("t", lambda x: OPS["tanh"](x), lambda y, x: 1 - y * y), 20),
    "the same with math": (
        Op("t", lambda x: OPS["tanh"](x), lambda y, x: 1 - math.tanh(x) ** 2),
        20,
    ),
    "a rounded constant at 0": (
        Op("c", lambda x: sin(0.1 * x) * 10 - x, lambda y, x: OPS["cos"](0.1 * x) - 1),
        0,
    ),
    "rounded constants": (
        Op("c", lambda x: x**3 - 0.3 * x**2 + 0.03 * x, lambda y, x: 3 * x**2 - 0.6 * x + 0.03),
        0.1,
    ),
}


@pytest.mark.parametrize("name", ILL_CONDITIONED)
def test_ill_conditioned(name):
    report = gradcheck(*ILL_CONDITIONED[name])
    assert report.verdict == "ill-conditioned" and not report, report


INCONCLUSIVE = {
    "a branch that cancels": (lambda x: 0.5 if x == 0 else (1 - x.cos()) / x**2, 0),
    "a leak under cancellation": (lambda x: (x * x.data + 1e16) - 1e16, 1),
    "cancellation after math": (lambda x: (with_math(math.exp, lambda y, x: y)(x) - 1) / x, 1e-12),
    "a closure after detach": (
        lambda x: closure(math.exp, lambda y, x: 2 * y)(x + (round(x.data) - x).detach()),
        1.3,
    ),
    "a leak beside detach": (lambda x: x.detach() * x + x.data, 2),
    "noise": (lambda x: x + random.random(), 1),
    "NaN": (lambda x: x * 2, math.nan),
    "infinity": (lambda x: x.tanh(), INF),
    "a NaN result": (lambda x: x * math.nan, 1),
    "no neighbours": (lambda y: (-2) ** y, 3),
    "a tail that floats cannot see": (with_math(math.tanh, lambda y, x: 1 - y * y), 15),
    "a closure whose input is rounded away": (
        lambda x: closure(math.exp, lambda y, x: -y)((x + 1e16) - 1e16),
        4,
    ),
}


@pytest.mark.parametrize("name", INCONCLUSIVE)
def test_inconclusive(name):
    report = gradcheck(*INCONCLUSIVE[name])
    assert report.verdict == "inconclusive" and not report, report


def test_dropout_is_never_blamed():
    coin = random.Random(0)
    verdicts = {gradcheck(lambda x: x * (coin.random() < 0.5), 1).verdict for _ in range(200)}
    assert "inconclusive" in verdicts and verdicts <= {"inconclusive", "right"}
    mask = {}

    def drop(x):
        mask["kept"] = coin.random() < 0.5
        return x * mask["kept"]

    op = Op("dropout", drop, lambda y, x: mask["kept"])
    assert "wrong" not in {gradcheck(op, 1).verdict for _ in range(100)}
    assert gradcheck(lambda x: x * random.Random(1).random(), 1)


# Rules as people write them with `math`, cancellation and all.
FLOAT_RULES = {
    "exp": (math.exp, lambda y, x: y),
    "exp - 1": (lambda x: math.exp(x) - 1, lambda y, x: y + 1),
    "log": (math.log, lambda y, x: 1 / x),
    "sqrt": (math.sqrt, lambda y, x: 0.5 / y),
    "cos": (math.cos, lambda y, x: -math.sin(x)),
    "1 - cos": (lambda x: 1 - math.cos(x), lambda y, x: math.sin(x)),
    "x + sin": (lambda x: x + math.sin(x), lambda y, x: 1 + math.cos(x)),
    "fast sin": (
        lambda x: math.sin(1024 * math.pi * x),
        lambda y, x: 1024 * math.pi * math.cos(1024 * math.pi * x),
    ),
    "tanh": (math.tanh, lambda y, x: 1 - y * y),
    "tanh by exp": (
        lambda x: (math.exp(2 * x) - 1) / (math.exp(2 * x) + 1),
        lambda y, x: 1 - y * y,
    ),
    "sigmoid": (lambda x: 1 / (1 + math.exp(-x)), lambda y, x: y * (1 - y)),
    "softplus": (lambda x: math.log(1 + math.exp(x)), lambda y, x: 1 / (1 + math.exp(-x))),
    "lossy softplus": (lambda x: math.log1p(math.exp(x)), lambda y, x: 1 - 1 / (1 + math.exp(x))),
    "relu": (lambda x: max(x, 0), lambda y, x: x > 0),
    "clip": (lambda x: min(max(x, -1), 1), lambda y, x: abs(x) < 1),
    "cube": (lambda x: math.pow(x, 3), lambda y, x: 3 * x * x),
    "sinc": (lambda x: math.sin(x) / x, lambda y, x: (math.cos(x) - y) / x),
    "asinh": (lambda x: math.log(x + math.hypot(x, 1)), lambda y, x: 1 / math.hypot(x, 1)),
    "float32 exp": (lambda x: float(np.float32(math.exp(min(x, 80)))), lambda y, x: y * (x < 80)),
}


@pytest.mark.parametrize("kind", [with_math, closure])
@pytest.mark.parametrize("name", FLOAT_RULES)
def test_rules_that_need_floats(kind, name):
    forward, partial = FLOAT_RULES[name]
    good = kind(forward, partial)
    bad = kind(forward, lambda y, x: partial(y, x) * (1 + 1e-6))
    if "float32" not in name:
        assert gradcheck(good, 0.7)
        assert gradcheck(bad, 0.7).op == "mine"
    sizes = [0, 1e-300, 1e-20, 1e-9, 1e-4, 0.999999, 3, 10, 19, 37, 50, 300, 1e6, 1e20]
    for x in sizes + [-size for size in sizes]:
        try:
            slope = partial(forward(x), x)
        except (ArithmeticError, ValueError):
            continue
        assert gradcheck(good, x).verdict != "wrong", (x, gradcheck(good, x))
        assert not (abs(slope) > 1e-300 and gradcheck(bad, x)), (x, gradcheck(bad, x))


@pytest.mark.parametrize("x", [1.3e-4, 1.7e-5, 2e-6, 3e-7])
def test_a_right_rule_that_is_noisy_is_not_wrong(x):
    def slope(x):
        return (x * math.exp(x) - math.exp(x) + 1) / x**2

    op = with_math(lambda x: math.expm1(x) / x, lambda y, x: slope(x))
    assert gradcheck(op, x).verdict != "wrong"
    assert gradcheck(lambda x: math.expm1(x) / x, x, grad=slope).verdict != "wrong"


def test_peaks_and_edges_of_ops_that_need_floats():
    assert gradcheck(with_math(math.sin, lambda y, x: math.cos(x)), math.pi / 2)
    assert gradcheck(with_math(*FLOAT_RULES["cos"]), 0)
    assert gradcheck(closure(*FLOAT_RULES["cos"]), 0)
    assert gradcheck(closure(*FLOAT_RULES["relu"]), -0.5)
    assert gradcheck(with_math(*FLOAT_RULES["sqrt"]), 0).slopes[1] == INF


@pytest.mark.parametrize("kind", [with_math, closure])
@pytest.mark.parametrize("x", [-9.9204859201587e-13, -7.79e-15, -1e-20])
def test_a_corner_close_by_is_no_kink(kind, x):
    assert gradcheck(kind(*FLOAT_RULES["relu"]), x).verdict in ("right", "inconclusive")


@pytest.mark.parametrize("kind", [with_math, closure])
def test_rounding_is_not_taken_for_a_jump_or_a_level(kind):
    assert gradcheck(kind(*FLOAT_RULES["cos"]), -0.003721670520107354)
    assert gradcheck(kind(*FLOAT_RULES["softplus"]), -13.515618946148425).verdict != "kink"
    root = kind(math.sqrt, lambda y, x: 0.5 / y if y else INF)
    assert gradcheck(lambda x: root(x) + 1, 0).verdict in ("right", "inconclusive")


# Each is exp, rounded so that it moves in small jumps.
ROUNDED = {
    "float32": lambda x: float(np.exp(np.float32(x))),
    "a float32 input": lambda x: math.exp(np.float32(x)),
    "a float32 result": lambda x: float(np.float32(math.exp(x))),
    "6 decimals": lambda x: round(math.exp(x), 6),
    "10 decimals": lambda x: round(math.exp(x), 10),
}


@pytest.mark.parametrize("name", ROUNDED)
@pytest.mark.parametrize("x", [1.1, -0.37, 2, 4.83])
def test_a_rounded_result_is_not_level(name, x):
    forward = ROUNDED[name]
    for kind in (with_math, closure):
        report = gradcheck(kind(forward, lambda y, x: 0), x)
        assert (report.verdict, report.op) == ("wrong", "mine"), report
        assert report.slopes[1] == pytest.approx(math.exp(x), rel=0.01)
        assert gradcheck(kind(forward, lambda y, x: y), x).verdict in ("right", "inconclusive")
    report = gradcheck(lambda v: v * forward(v.data), x)
    assert report.verdict == "wrong" and "left the graph" in report.message
    assert report.slopes[1] == pytest.approx((1 + x) * math.exp(x), rel=0.01)


def test_a_search_finds_the_rule_of_a_rounded_result():
    with pytest.raises(AssertionError, match="gradient of c is wrong"):
        assert_gradients(Op("c", ROUNDED["float32"], lambda y, x: 0.0), (1, 2))


@pytest.mark.parametrize("kind", [with_math, closure])
def test_rounding_too_coarse_to_measure_through(kind):
    for forward, x in [(lambda x: round(math.exp(x), 3), 1.1), (ROUNDED["6 decimals"], -13.2)]:
        for rule in (lambda y, x: 0, lambda y, x: math.exp(x)):
            assert gradcheck(kind(forward, rule), x).verdict == "inconclusive"
    assert gradcheck(kind(ROUNDED["6 decimals"], lambda y, x: math.exp(x)), -20).verdict != "wrong"


@pytest.mark.parametrize("kind", [with_math, closure])
@pytest.mark.parametrize(
    ("forward", "x"),
    [
        *((math.floor, x) for x in (2.5, 2.999999, -1000.5, 1e7 + 0.5)),
        *((lambda x, k=k: k * math.floor(x), 1e7 + 0.5) for k in (3, 4, 0.5)),
        (lambda x: round(x, 2), 50.123),
        (np.sign, 1e-7),
        (lambda x: max(abs(x) - 1e-6, 0), 0),
    ],
)
def test_jumps_that_are_meant_are_level(kind, forward, x):
    assert gradcheck(kind(forward, lambda y, x: 0), x)


LOST = {
    "asinh": (*FLOAT_RULES["asinh"], [-5e7, -6e7, -4e7]),
    "asinh by sqrt": (
        lambda x: math.log(x + math.sqrt(x * x + 1)),
        FLOAT_RULES["asinh"][1],
        [-5e7, -5.76e7, -71772609.80855215, -77085889.44947955],
    ),
    "(1 - cos) / x²": (
        lambda x: (1 - math.cos(x)) / x**2,
        lambda y, x: -x / 12 if abs(x) < 1e-3 else (math.sin(x) / x - 2 * y) / x,
        [2.43e-6, -3.41e-7, 1.98e-8],
    ),
}


@pytest.mark.parametrize("name", LOST)
def test_a_forward_formula_that_loses_its_digits_is_not_blamed_on_the_rule(name):
    forward, partial, points = LOST[name]
    for x in points:
        for kind in (with_math, closure):
            assert gradcheck(kind(forward, partial), x).verdict == "inconclusive", (kind, x)


@pytest.mark.parametrize("kind", [with_math, closure])
@pytest.mark.parametrize("x", [12, 19.5, 25, -40, 300])
def test_a_slope_of_0_is_not_right_in_a_tail(kind, x):
    assert gradcheck(kind(math.tanh, lambda y, x: 0), x).verdict in ("wrong", "inconclusive")


@pytest.mark.parametrize(("habit", "words"), [("no upstream", "upstream"), ("assigns", "(=)")])
def test_a_closure_is_wrong_even_where_its_mistake_has_no_effect(habit, words):
    report = gradcheck(closure(math.exp, lambda y, x: y, habit=habit), 1)
    assert report.verdict == "wrong" and words in report.message


@pytest.mark.parametrize("kind", [with_math, closure])
def test_a_rule_that_needs_floats_is_found_where_its_effect_is_hidden(kind):
    bad = kind(math.sin, lambda y, x: 1.01 * math.cos(x))
    assert gradcheck(lambda x, y: bad(x * y) + 1e12 * (x + y), 0.7, 2).op == "mine"


@pytest.mark.parametrize("kind", [with_math, closure])
def test_rtol_accepts_a_rule_that_is_approximate(kind):
    rough = kind(math.sin, lambda y, x: round(math.cos(x), 4))
    for point in [(0.7,), [0.1 * k for k in range(1, 12)]]:
        verdicts = [
            gradcheck(lambda *xs: total(map(rough, xs)), *point, rtol=rtol).verdict
            for rtol in (0, 1e-6, 1e-3)
        ]
        assert verdicts == ["wrong", "wrong", "right"]


def test_jumps_and_waves_do_not_excuse_a_rule():
    assert gradcheck(with_math(lambda x: x % 1, lambda y, x: 0), 20.5).verdict == "wrong"
    cut_off = with_math(math.sin, lambda y, x: math.cos(x) * (x < 1000))
    assert gradcheck(cut_off, 1001).verdict == "wrong"


def test_entropy_with_math_has_an_infinite_slope_at_0():
    op = with_math(
        lambda p: p * math.log(p) if p else 0, lambda y, p: math.log(p) + 1 if p else -INF
    )
    report = gradcheck(op, 0)
    assert report and report.slopes[1] == -INF


def test_probing_outside_a_domain_is_silent(recwarn):
    assert gradcheck(Op("ln", np.log, lambda y, x: 1 / x), 1e-5)
    assert not recwarn


def test_one_bad_partial_of_several():
    op = Op("hypot", math.hypot, lambda y, a, b: a / y, lambda y, a, b: a / y)
    assert "for input 2 gives 0.6" in gradcheck(op, 3, 4).message
    mean = Op("mean", lambda *xs: sum(xs) / 4, *[lambda y, *xs: 0.25] * 3, lambda y, *xs: 0.2500001)
    assert "for input 4" in gradcheck(mean, 1, 2, 3, 4).message


# Networks.

X, Y = [[2, 3, -1], [3, -1, 0.5], [0.5, 1, 1], [1, 1, -1]], [1, -1, -1, 1]


def network(activation):
    net = MLP(3, [4, 4, 1], activation=activation, seed=0)
    return net, lambda: total(half_squared_error(net(x), y) for x, y in zip(X, Y, strict=True))


@pytest.mark.parametrize(
    "activation",
    ["tanh", "gelu", closure(*FLOAT_RULES["tanh"]), with_math(*FLOAT_RULES["sigmoid"])],
)
def test_wrt_leaves_everything_as_it_was(activation):
    net, loss = network(activation)
    scale = Value(1)
    loss().backward()
    before = [(p.data, p.grad) for p in net.parameters()]
    report = gradcheck(lambda: scale * loss(), wrt=net.parameters())
    assert report, report
    assert [(p.data, p.grad) for p in net.parameters()] == before
    assert report.gradients == [gradient for _, gradient in before]
    assert not has_gradient(scale)
    assert "and 21 more" in str(report)


@pytest.mark.parametrize("kind", [with_math, closure])
def test_bad_activation_in_a_network(kind):
    net, loss = network(kind(math.tanh, lambda y, x: 1.00001 - y * y))
    assert gradcheck(loss, wrt=net.parameters()).op == "mine"


def test_one_leak_among_many_parameters():
    net, loss = network("tanh")
    w = net.parameters()[17]
    report = gradcheck(lambda: loss() + 1e-4 * w.data**2, wrt=net.parameters())
    assert [row.name for row in report.rows if row.verdict != "right"] == [str(w.label)]
    assert report.verdict == "wrong"


def test_a_network_that_has_converged():
    net = MLP(2, [4, 1], activation="tanh", seed=0)
    rows = [([0, 0], 0), ([0, 1], 1), ([1, 0], 1), ([1, 1], 0)]

    def loss():
        return total(half_squared_error(net(x), y) for x, y in rows)

    for _ in range(2500):
        net.zero_grad()
        loss().backward()
        for p in net.parameters():
            p.data -= 0.1 * p.grad
    report = gradcheck(loss, wrt=net.parameters())
    assert report and 0 < max(map(abs, report.gradients)) < 1e-13, report


def test_a_unit_on_its_kink():
    net = MLP(3, [4, 1], seed=0)
    calls = []
    report = gradcheck(lambda: calls.append(1) or net([0, 0, 0]), wrt=net.parameters())
    assert len(calls) < 300
    kinked = {row.name for row in report.rows if row.verdict == "kink"}
    assert kinked == {str(unit.b.label) for unit in net.layers[0].neurons}


def test_wrt_an_interior_node():
    x = Value(2)
    h = x * x
    report = gradcheck(lambda: h.sin() * x, wrt=[x, h])
    assert report and h.data == 4 and not has_gradient(h)
    assert report.gradients == pytest.approx([math.sin(4) + 8 * math.cos(4), 2 * math.cos(4)])
    assert gradcheck(lambda: h * h.data, wrt=h).verdict == "wrong"
    assert gradcheck(lambda: (x * x).sin(), wrt=h).verdict == "inconclusive"


def test_wrt_is_restored_when_f_is_interrupted():
    w, calls = Value(2), iter(range(3, -1, -1))
    w.grad = 7

    def f():
        (w * w).backward()
        if not next(calls):
            raise KeyboardInterrupt
        return w * w

    with pytest.raises(KeyboardInterrupt):
        gradcheck(f, wrt=[w])
    assert (w.data, w.grad) == (2, 7)


def test_wide_ops():
    xs = [Value(i / 100) for i in range(1000)]
    assert gradcheck(lambda: total(x * x for x in xs) + logsumexp(xs), wrt=xs)


# Second derivatives.


def test_second_order_finds_what_first_order_cannot():
    twice = Op("twice", lambda x: 2 * x, lambda y, x: 3)
    square = Op("square", lambda x: x * x, lambda y, x: twice(x))
    assert gradcheck(square, 3)
    assert gradcheck(square, 3, order=2).op == "twice"
    assert gradcheck(lambda x: (x - x.data) ** 2, 1)
    assert gradcheck(lambda x: (x - x.data) ** 2, 1, order=2).verdict == "wrong"
    report = gradcheck(lambda x: relu(x) ** 2, 0, order=2)
    assert (report.verdict, report.slopes) == ("kink", (0, 2))


def test_second_order_rows_are_the_hessian():
    report = gradcheck(lambda x, y: x**3 * y, 2, 5, order=2)
    assert {row.name: row.right for row in report.rows} == {
        **{"x": 60, "y": 8},
        **{"x, x": 60, "x, y": 12, "y, x": 12, "y, y": 0},
    }


@pytest.mark.parametrize(
    "f",
    [shifted_softmax, lambda *xs: softmax(xs)[1], lambda *xs: cross_entropy(xs, 0), logsumexp],
)
def test_second_order_at_a_tie(f):
    assert gradcheck(f, 1, 1, 1, order=2)


def test_second_order_of_a_network():
    net, loss = network("tanh")
    assert gradcheck(loss, wrt=net.parameters(), order=2)


@pytest.mark.parametrize("kind", [with_math, closure])
def test_second_order_needs_formulas(kind):
    report = gradcheck(kind(*FLOAT_RULES["cos"]), 1, order=2)
    assert report.verdict == "inconclusive" and "gradient is right" in report.message


# The report, and mistakes.


def test_report_prints_as_a_table():
    lines = str(gradcheck(lambda weight, b: weight * b, 2, 1e-7)).splitlines()
    assert lines[0].startswith("right: ")
    assert lines[2].split() == ["weight", "2", "1e-07", "1e-07", "1e-07", "right"]


def test_labels_stay_text_in_a_notebook():
    x = Value(0, label="<script>")
    page = gradcheck(x.relu, wrt=x)._repr_html_()
    assert "<td>&lt;script&gt;</td>" in page and "<script>" not in page


def test_mpmath_is_left_alone():
    with mpmath.workprec(20):
        assert gradcheck(lambda x: x.tanh() * x.erf(), 40)
        assert mpmath.mp.prec == 20


def test_gradcheck_does_not_import_hypothesis():
    code = "import sys; from chalkgrad.engine.check import gradcheck; gradcheck(abs, 1)"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'hypothesis' not in sys.modules"], check=True
    )


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: gradcheck(Value(1), 1), TypeError, "must be a function"),
        (lambda: gradcheck(sin), TypeError, "no input"),
        (lambda: gradcheck(sin, "1"), TypeError, "real number"),
        (lambda: gradcheck(lambda x, y: x * y, [1, 2]), TypeError, r"\*point"),
        (lambda: gradcheck(sin, 1, rtol=-1), ValueError, "from 0 up to 1"),
        (lambda: gradcheck(sin, 1, cache=True), TypeError, "needs vjp="),
        (lambda: gradcheck(sin, 1, order=3), ValueError, "1 or 2"),
        (lambda: gradcheck(sin, 1, wrt=[Value(1)]), TypeError, "not both"),
        (lambda: gradcheck(lambda: Value(1), wrt=[1.0]), TypeError, "lists Values"),
        (lambda: gradcheck(lambda x: [x, x], 1), TypeError, "one Value"),
        (lambda: gradcheck(lambda x: None, 1), TypeError, "one Value"),
        (lambda: gradcheck(log, -1), DomainError, "log"),
        (lambda: gradcheck(lambda x: setattr(x, "data", 5) or x * x, 1), ValueError, "changed"),
    ],
)
def test_mistakes(call, error, words):
    with pytest.raises(error, match=words):
        call()
