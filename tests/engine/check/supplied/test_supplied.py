import base64
import math
import random
import re
from collections import Counter

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess
from supplied_cases import LAYERS, cases, point_of, slipped, two_layer_net

from chalkgrad.engine.check import gradcheck

RNG = np.random.default_rng(0)
VECTOR, SQUARE, LARGE = (RNG.normal(size=shape) for shape in [6, (4, 4), (60, 50)])


def squares(x):
    return (x * x).sum()


def test_no_false_alarm_and_no_miss():
    verdicts = Counter()
    for case in cases(seed=1, slips=[1 + 1e-5]):
        report = gradcheck((case.f), *case.point, vjp=case.back)
        verdicts[report.verdict] += 1
        expected = "wrong" if case.faulty else "kink" if case.place == "at kinks" else "right"
        assert report.verdict in (expected, "inconclusive"), (case.name, case.place, report)
    assert verdicts["inconclusive"] < 0.05 * verdicts.total()


@pytest.mark.parametrize("name", LAYERS)
def test_the_cases_are_labelled_rightly(name):
    """By plain central differences, which owe nothing to the checker."""
    f, back, _ = LAYERS[name]
    point = point_of(name, np.random.default_rng(2))
    up, ds = RNG.normal(size=np.shape(f(*point))), [RNG.normal(size=np.shape(x)) for x in point]
    a, b = (f(*[x + h * d for x, d in zip(point, ds, strict=True)]) for h in (1e-6, -1e-6))
    claimed = sum(np.sum(g * d) for g, d in zip(back(up, *point), ds, strict=True))
    assert np.sum(up * (a - b)) / 2e-6 == pytest.approx(claimed, rel=1e-6)


def test_the_report_says_how_it_measured():
    report = gradcheck(rosen, VECTOR, grad=rosen_der)
    assert report and 8 <= report.digits < 14 and f"to {report.digits} digits" in report.message
    assert report.reference == "floats"
    assert report.value == rosen(VECTOR) and report.gradients == list(rosen_der(VECTOR))
    assert [row.left for row in report.rows] == pytest.approx(report.gradients, rel=1e-7)


@pytest.mark.parametrize("gradient", [np.cos, np.zeros_like])
def test_what_floats_cannot_see_is_inconclusive(gradient):
    report = gradcheck(lambda x: 1e15 + np.sin(x).sum(), VECTOR, grad=gradient)
    assert report.verdict == "inconclusive"


def changed(change):
    def gradient(x):
        g = 2 * x
        change(g, x)
        return g

    return gradient


PATTERNS = {
    "too large by a factor of 2": lambda x: 4 * x,
    "too small by a factor of 32. For": lambda x: x / 16,
    "is 1.00001 times the slope": lambda x: 2.00002 * x,
    "has the wrong sign": lambda x: -2 * x,
    "is transposed": lambda x: 2 * x.T.reshape(x.shape),
    "differs from the slope by -0.5 * sign(x)": lambda x: 2 * x - 0.5 * np.sign(x),
    "differs from the slope by 1.": lambda x: 2 * x + 1,
    "is 0 everywhere": np.zeros_like,
    "only where x is negative, where it is 0": lambda x: 2 * x * (x > 0),
    "only in rows 1 and 3, where it has the wrong sign": changed(
        lambda g, x: g.__setitem__([1, 3], -g[[1, 3]])
    ),
    "only in column 2": changed(lambda g, x: g.T.__setitem__(2, 7)),
    "only on the diagonal": changed(lambda g, x: np.fill_diagonal(g, 7)),
    "wrong in 1 of its": changed(lambda g, x: g.__setitem__((2, 1), 7)),
}


@pytest.mark.parametrize("x", [SQUARE, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("words", PATTERNS)
def test_names_the_mistake(words, x):
    report = gradcheck(squares, x, grad=PATTERNS[words])
    assert report.verdict == "wrong" and words in report.message, report
    truly_wrong = (PATTERNS[words](x) != 2 * x).ravel()
    for row, wrong, slope in zip(report.rows, truly_wrong, 2 * x.ravel(), strict=True):
        assert row.verdict in ("wrong" if wrong else "right", "inconclusive")
        assert row.right in (None, pytest.approx(slope, abs=1e-5))


def test_a_pattern_that_holds_only_in_part_is_not_named():
    report = gradcheck(
        squares, LARGE, grad=lambda x: x * np.where(np.arange(60) < 40, 4, 6)[:, None]
    )
    assert report.verdict == "wrong" and "factor" not in report.message


def test_rows_that_are_wrong_in_different_ways():
    factors = np.ones((60, 1))
    factors[[5, 40], 0] = 2, 3
    message = gradcheck(squares, LARGE, grad=lambda x: 2 * x * factors).message
    assert "only in rows 5 and 40." in message


def test_a_long_check_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr("chalkgrad.engine.plumbing.progress._LONG", 0)
    gradcheck(squares, VECTOR, grad=lambda x: 2 * x)
    assert "6/6" in capsys.readouterr().err
    gradcheck(lambda x: x * x, 2)
    assert "100%" in capsys.readouterr().err


def test_a_missing_penalty_and_the_arguments_that_are_right():
    loss, gradient, point = two_layer_net(4, 10, 3, 5)
    report = gradcheck(
        loss,
        *point,
        grad=lambda W1, *rest: (gradient(W1, *rest)[0] - 0.01 * W1, *gradient(W1, *rest)[1:]),
    )
    assert "W1 differs from the slope by -0.01 * W1" in report.message
    assert "right for b1, W2 and b2" in report.message
    pictures = re.findall(r'base64,(.*?)"', report._repr_html_())
    assert [b"#d1242f" in base64.b64decode(svg) for svg in pictures] == [True, False, False, False]


def test_a_large_net_costs_few_calls():
    loss, gradient, point = two_layer_net(89, 100, 10, 16)
    calls = []
    assert gradcheck(lambda *p: calls.append(1) or loss(*p), *point, grad=gradient)
    assert len(calls) < 150
    wrong = slipped(lambda up, *p: gradient(*p), 1.001, 0, 4321)
    report = gradcheck(loss, *point, grad=lambda *p: wrong(1, *p))
    assert report.worst.name == "W1[43, 21]" and "wrong in 1 of its 8900" in report.message


def test_one_wrong_entry_among_100_000():
    wrong = slipped(lambda up, x: [np.cos(x)], 1 + 1e-5, 0, 77_777)
    x = np.random.default_rng(1).uniform(-1, 1, 100_000)
    report = gradcheck(lambda x: np.sin(x).sum(), x, grad=lambda x: wrong(1, x))
    assert (report.verdict, report.worst.name) == ("wrong", "x[77777]")
    assert "and 99999 more" in str(report)


def test_dicts_labels_and_settings():
    def f(params, y, mode):
        assert y.dtype.kind == "i" and mode == "train" and type(params["stride"]) is int
        return squares(params["W"]) + params["<b>"][y].sum()

    def g(params, y, mode):
        return {"W": 2 * params["W"], "<b>": np.isin(range(6), y) * 1.0}, None, None

    params = {"W": SQUARE, "<b>": VECTOR, "stride": 2}
    assert gradcheck(f, params, np.array([1, 3]), "train", grad=g)
    report = gradcheck(f, params, np.array([1, 3, 3]), "train", grad=g)
    assert report.worst.name == "params['<b>'][3]" and "'<b>" not in report._repr_html_()


def test_jacobians():
    assert gradcheck(rosen_der, [1, 2, 3], grad=rosen_hess)
    assert (
        "transposed" in gradcheck(lambda x: SQUARE @ x, VECTOR[:4], grad=lambda x: SQUARE.T).message
    )
    wrong = slipped(lambda up, x: [rosen_hess(x)], 1.001, 0, 2 * 50 + 3)
    assert gradcheck(rosen_der, LARGE[0], grad=lambda x: wrong(1, x)).worst.name == "df[2]/dx[3]"


@pytest.mark.parametrize(
    ("f", "point", "g", "words"),
    [
        (squares, [LARGE], lambda x: 2 * x.T, r"\(50, 60\), but x has shape \(60, 50\)"),
        (squares, [VECTOR], lambda x: 2 * x[:, None], r"\(6, 1\), but x has shape \(6,\)"),
        (np.sin, [VECTOR], np.cos, "vjp="),
        (lambda p: p["W"].sum(), [{"W": VECTOR}], lambda p: {"dW": 1}, "dW"),
    ],
)
def test_wrong_shapes(f, point, g, words):
    report = gradcheck(f, *point, grad=g)
    assert report.verdict == "wrong" and re.search(words, report.message), report


def test_writing_into_arguments_and_reusing_buffers():
    x, buffer = VECTOR.copy(), np.empty(6)

    def f(x):
        x *= 3
        return squares(x)

    def g(x):
        np.multiply(x, 18, out=buffer)
        x[:] = 0
        return buffer

    assert gradcheck((f), x, grad=g)
    assert gradcheck(lambda x: np.sin(x, out=buffer), x, vjp=lambda up, x: up * np.cos(x))
    assert (x == VECTOR).all()


def test_a_layer_with_a_cache_and_a_running_mean():
    class Layer:
        def __init__(self):
            self.mean, self.log = np.zeros(4), []

        def forward(self, x):
            self.mean, self.x = 0.9 * self.mean + 0.1 * x.mean(axis=0), x
            self.log.append(x)
            return x * x

    layer = Layer()
    report = gradcheck(layer.forward, SQUARE, vjp=lambda up, x: 2 * up * layer.x)
    assert report
    assert {each.dtype for each in [layer.mean, *layer.log]} == {np.dtype(float)}
    assert (layer.x == SQUARE).all()


@pytest.mark.parametrize("x", [0.3, VECTOR])
def test_the_upstream_gradient_matters(x):
    assert gradcheck(np.sin, x, vjp=lambda up, x: up * np.cos(x))
    assert "ignores its upstream" in gradcheck(np.sin, x, vjp=lambda up, x: np.cos(x)).message
    assert gradcheck(np.sin, x, vjp=lambda up, x: abs(up) * np.cos(x)).verdict == "wrong"


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: np.sin(x).sum(), VECTOR.astype("f")),
        (lambda x: np.sin(x.astype("f")).sum(), VECTOR.astype("f")),
        (lambda x: float(np.sin(x.astype("f")).sum()), VECTOR),
    ],
)
def test_float32(f, x):
    report = gradcheck(f, x, grad=np.cos)
    assert report and 3 <= report.digits <= 7 and "float32" in report.message
    assert gradcheck(f, x, grad=lambda x: 1.02 * np.cos(x)).verdict == "wrong"


def test_kinks():
    report = gradcheck((abs), 0.0, grad=np.sign)
    assert (report.verdict, report.slopes) == ("kink", pytest.approx((-1, 1)))

    def norm(x):
        return np.sqrt(squares(x))

    assert gradcheck(norm, np.zeros(3), grad=lambda x: x / norm(x)).verdict == "kink"
    x, f = np.r_[np.zeros(300), VECTOR], (lambda x: abs(x).sum())
    assert gradcheck(f, x, grad=np.sign).verdict == "kink"
    assert gradcheck(f, x, grad=lambda x: 1.001 * np.sign(x)).verdict == "wrong"
    assert gradcheck((lambda x: np.maximum(x, 0) ** 2), 0.0, grad=lambda x: 2 * max(x, 0))


@pytest.mark.parametrize("x", [1e-300, 1e-20, 1e-9, 0.5, 12, 20, 40, 1e6])
def test_rounding_is_never_blamed_and_excuses_nothing(x):
    for f, g in [
        (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
        (lambda x: np.sin(x) / x, lambda x: (x * np.cos(x) - np.sin(x)) / np.square(x)),
        (lambda x: np.log(1 + np.exp(-x)), lambda x: 1 / (1 + np.exp(-x)) - 1),
        (lambda x: (x + 1e16) - 1e16, lambda x: 1),
    ]:
        assert gradcheck((f), x, grad=g).verdict not in ("wrong", "kink")
    assert x > 100 or not gradcheck((np.tanh), x, grad=lambda x: 0)
    assert gradcheck((np.sin), x, grad=lambda x: 1.00001 * np.cos(x)).verdict == "wrong"


@pytest.mark.parametrize(("kind", "logits"), [(np.float32, (11, 16.5)), (np.float64, (30, 36.6))])
def test_a_loss_that_has_lost_its_digits_convicts_no_gradient(kind, logits):
    def chances(z):
        return np.exp(z - z[0]) / np.exp(z - z[0]).sum()

    def slopes(z):
        return chances(z) - np.insert(chances(z[1:]), 0, 0)

    for logit in np.linspace(*logits, 6):
        z = np.array([logit, 0.3, -1], kind)
        assert gradcheck(lambda z: -np.log(1 - chances(z)[0]), z, grad=slopes).verdict != "wrong"


def test_half_precision_is_not_taken_for_a_level_function():
    x = np.linspace(-3, 3, 24, dtype=np.float16)
    assert gradcheck(lambda x: (x * x).sum(), x, grad=lambda x: 2 * x).verdict == "right"
    assert not gradcheck(lambda x: (x * x).sum(), x, grad=lambda x: 3 * x)


def test_a_slope_that_is_lost_in_a_large_loss_is_not_called_0():
    prices = np.float32([2e5, 5e5, 8e5])
    report = gradcheck(
        lambda c: ((c - prices) ** 2).mean(), np.float32(0), grad=lambda c: 60 * (c - prices).mean()
    )
    bound = float(report.message.partition("about ")[2].partition(". ")[0])
    assert report.verdict == "wrong" and "be 0" not in report.message and 1e6 < bound < 3e7


def test_the_example_is_not_an_entry_that_is_nearly_right():
    report = gradcheck(np.sum, np.ones(3), grad=lambda x: np.array([1.0001, 42, 1.0002]))
    assert "[1] it is 42," in report.message and "rtol" not in report.message


def test_units_do_not_matter():
    def f(x):
        return (1e6 * x[0]) ** 2 + np.sin(x[1] / 1e6)

    for factor, verdict in [(1, "right"), (1.001, "wrong")]:
        slope = factor * math.cos(1) / 1e6
        report = gradcheck((f), [1e-6, 1e6], grad=lambda x, s=slope: [2e12 * x[0], s])
        assert report.verdict == verdict


def bisected_root(a, tolerance=1e-12):
    low, high = 0.0, 5.0
    while high - low > tolerance:
        middle = (low + high) / 2
        low, high = (middle, high) if middle * middle < a else (low, middle)
    return middle


def newtons_root(a):
    if a < 0:
        pytest.fail("the loop would never end here")
    x = 1.0
    while abs(x * x - a) > 1e-12:
        x = (x + a / x) / 2
    return x


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (bisected_root, 4.0, 0.25),
        (lambda a: a * bisected_root(a), 4.0, 3),
        (newtons_root, 1.0, 0.5),
        (lambda x: 1.0 if abs(x) < 1e-12 else np.expm1(x) / x, 0.0, 0.5),
    ],
)
def test_a_solvers_tolerance_is_not_taken_for_the_slope(f, x, slope):
    assert gradcheck(f, x, grad=lambda x: slope)
    assert gradcheck(f, x, grad=lambda x: 1.1 * slope).verdict == "wrong"
    assert not gradcheck(f, x, grad=lambda x: -slope)


def test_a_loose_tolerance_leaves_too_few_digits():
    report = gradcheck(lambda a: bisected_root(a, 1e-8), 4.0, grad=lambda a: 0.25)
    assert report.verdict == "inconclusive"


def test_a_root_that_is_held_constant_is_a_mistake():
    assert gradcheck(lambda a: a * bisected_root(a), 4.0, grad=bisected_root).verdict == "wrong"


@pytest.mark.parametrize(("factor", "verdict"), [(1, "right"), (1.0001, "wrong"), (-1, "wrong")])
def test_a_steep_rise_close_by_excuses_nothing(factor, verdict):
    def f(x):
        return np.exp(1e4 * (x - 1)) + 2 * np.exp(-1e4 * (x - 1))

    def g(x):
        return factor * 1e4 * (np.exp(1e4 * (x - 1)) - 2 * np.exp(-1e4 * (x - 1)))

    assert gradcheck(f, 1.0, grad=g).verdict == verdict


def test_a_gradient_that_changes_from_call_to_call():
    total, mask = np.zeros(6), VECTOR > 0
    for report in (
        gradcheck(squares, VECTOR, grad=lambda x: np.add(total, 2 * x, out=total)),
        gradcheck(lambda x: x * mask, VECTOR, vjp=lambda up, x: up * RNG.random(6)),
    ):
        assert report.verdict == "wrong" and "from one call to the next" in report.message


def test_matrices_and_series_arrive_as_they_are():
    ones = np.ones((4, 4))
    assert gradcheck(squares, SQUARE.view(np.matrix), grad=lambda x: ones * x.T + x.T * ones)
    point = pytest.importorskip("pandas").Series({"a": 1.0, "b": 2.0})
    assert gradcheck(lambda s: s["a"] * s["b"], point, grad=lambda s: [s["b"], s["a"]])
    assert not gradcheck(lambda s: s["a"] * s["b"], point, grad=lambda s: s)


def test_messages_say_only_what_is_so():
    at_the_minimum = gradcheck(rosen, np.ones(4), grad=lambda x: rosen_der(x) + 1e-3)
    assert "should be 0." in at_the_minimum.message
    assert at_the_minimum.slopes == (0, 0)
    assert "batch" not in gradcheck(np.sin, 1.0, grad=lambda x: np.cos(x) / 100).message
    rough = gradcheck(lambda x: 1e9 + math.sin(x), 1.0, grad=math.sin)
    assert all(len(str(slope)) < 9 and abs(slope - math.cos(1)) < 1e-3 for slope in rough.slopes)
    x = np.array([[1.0, 2], [-1, -2], [3, 4], [5, 6]])
    assert "x is negative" in gradcheck(squares, x, grad=lambda x: 2 * abs(x)).message


def test_entries_below_the_digits_confirmed_are_owned_up_to():
    def f(x):
        return np.exp(x).sum()

    assert "smallest entries, such as x[1]" in gradcheck(f, [40, 1], grad=np.exp).message
    assert "smallest" not in gradcheck(f, [4, 1], grad=np.exp).message


def test_what_has_no_slope():
    assert "random" in gradcheck(lambda x: x + random.random(), 1.0, grad=lambda x: 1).message
    assert gradcheck(np.log, -1.0, grad=lambda x: 1 / x).verdict == "inconclusive"
    assert gradcheck(math.sin, 1.0, grad=lambda x: math.nan).verdict == "wrong"
    logistic = gradcheck(
        lambda x: np.logaddexp(0, x), 800.0, grad=lambda x: np.exp(x) / (1 + np.exp(x))
    )
    assert logistic.verdict == "ill-conditioned"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: gradcheck(squares, VECTOR), "grad=g"),
        (lambda: gradcheck(squares, VECTOR, grad=2 * VECTOR), "take a function"),
        (lambda: gradcheck(squares, VECTOR, grad=True), r"\(value, gradient\)"),
        (lambda: gradcheck(lambda x: (squares(x), x), VECTOR, grad=abs), "grad=True"),
        (lambda: gradcheck(squares, VECTOR, grad=lambda x: None), "nothing to check"),
        (lambda: gradcheck(squares, VECTOR, grad=abs, vjp=abs), "not both"),
        (lambda: gradcheck(squares, VECTOR, grad=abs, order=2), "hessian"),
        (lambda: gradcheck(lambda x: 1j * x, 1.0, grad=abs), "real number"),
    ],
)
def test_mistakes(call, words):
    with pytest.raises(TypeError, match=words):
        call()


def test_pytorch():
    torch = pytest.importorskip("torch")

    def cube(slope):
        class Cube(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                context.x = x
                return x**3

            @staticmethod
            def backward(context, up):
                return slope(context.x) * up

        return Cube.apply

    good, bad = cube(lambda x: 3 * x**2), cube(lambda x: -999)
    for f in (bad, lambda x: 2 * bad(x + 1)):
        with pytest.raises(TypeError, match="Pass a tensor"):
            gradcheck(f, 2.0)
        assert gradcheck(f, torch.tensor(2.0)).verdict == "wrong"
    x = torch.tensor(SQUARE, requires_grad=True)
    assert gradcheck(good, x) and gradcheck(lambda x: good(x.mul_(2)), x)
    assert x.grad is None and (x.detach().numpy() == SQUARE).all()
    assert gradcheck(lambda x: x * x.detach(), x).verdict == "wrong"
    assert gradcheck(lambda unused: good(x).sum(), x).verdict == "inconclusive"
    assert gradcheck(torch.nn.functional.cross_entropy, x, torch.tensor([0, 1, 1, 3]))

    def fills_a_buffer(x):
        buffer = torch.zeros(3)
        buffer[:] = x.sin()
        return buffer + x

    assert gradcheck(fills_a_buffer, torch.zeros(3))
    torch.manual_seed(0)
    net = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2))
    report = gradcheck(net, x.float())
    assert report and "float32" in report.message and report.digits >= 3
    assert "Not checked, as only arguments are: the Module's 0.weight, 0.bias" in report.message


def test_jax():
    jax = pytest.importorskip("jax")

    def f(x):
        return jax.numpy.sin(x.at[0].mul(2)).sum()

    x = jax.numpy.array(VECTOR)
    assert gradcheck(f, x, grad=jax.grad(f))
    assert gradcheck(jax.value_and_grad(f), x, grad=True)
    assert "wrong sign" in gradcheck(f, x, grad=lambda x: -jax.grad(f)(x)).message
    assert gradcheck(f, x, grad=lambda x: 1.003 * jax.grad(f)(x)).verdict == "wrong"
