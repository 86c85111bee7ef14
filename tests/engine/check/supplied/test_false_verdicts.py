"""Programs on which a checker is tempted to say what is not so."""

import math

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from chalkgrad.engine.check import gradcheck

RNG = np.random.default_rng(3)
X, W, B = RNG.normal(size=(5, 4)), RNG.normal(size=(4, 3)), RNG.normal(size=3)


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    return module


@pytest.fixture
def jax():
    return pytest.importorskip("jax")


# No false `right`.


@pytest.mark.parametrize(("power", "verdict"), [(2, "right"), (3, "wrong")])
def test_a_gradient_that_is_read_from_the_tensor(torch, power, verdict):
    def gradient(x, y):
        (x**power).sum().backward()
        return x.grad, 2 * y

    x, y = (torch.randn(3, dtype=torch.float64, requires_grad=True) for _ in "xy")
    assert gradcheck(lambda x, y: (x**2 + y**2).sum(), x, y, grad=gradient).verdict == verdict


def test_what_was_not_checked_is_named(torch):
    report = gradcheck(
        lambda x, y, mode: x * y, 2.0, 3.0, "a", grad=lambda x, y, _: (None, x, None)
    )
    assert report and "Not checked, for want of a gradient: x." in report.message
    report = gradcheck(lambda a, b: a * b, torch.ones(2, requires_grad=True), torch.ones(2))
    assert report and "gradient: b." in report.message


@pytest.mark.parametrize("point", [1.0, [0.3, -2.0]])
def test_jax_meets_an_upstream_gradient(jax, point):
    def sine(backward):
        f = jax.custom_vjp(lambda x: jax.numpy.sin(x))
        f.defvjp(lambda x: (f(x), jax.numpy.cos(x)), backward)
        return f

    good, bad = sine(lambda c, up: (c * up,)), sine(lambda c, up: (c,))
    x = jax.numpy.array(point)
    assert gradcheck(good, x)
    assert "ignores its upstream" in gradcheck(bad, x).message
    assert gradcheck(lambda p, n: good(p["x"]) * n, {"x": x}, jax.numpy.array(2))
    assert gradcheck(lambda x: bad(x).sum(), x, grad=jax.grad(lambda x: bad(x).sum()))  # as given


def test_a_gradient_that_is_wrong_at_one_point_alone():
    report = gradcheck(
        lambda t: math.cosh(t - 1), 1.0, grad=lambda t: 5 if t == 1 else math.sinh(t - 1)
    )
    assert (report.verdict, report.slopes) == ("wrong", (0, 0))


# No false `wrong`.


@pytest.mark.parametrize("size", [0.02, 0.001])
def test_code_that_is_another_function_in_float64(torch, size):
    assert gradcheck(torch.nn.RMSNorm(8), size * torch.randn(2, 8))

    def length(x):
        return np.sqrt(x * x + np.finfo(x.dtype).eps)

    x = (size * B).astype("f")
    assert gradcheck(length, x, vjp=lambda up, x: up * x / length(x))

    def penalised(x):
        reg = torch.zeros(1)
        reg[0] = size / 100 * x.abs().sum()
        return 10 + reg.sum() + (x**2).sum() / 100

    assert gradcheck(penalised, torch.randn(4)).verdict in ("right", "inconclusive")


def test_float64_clears_what_float32_cannot_measure(torch):
    assert gradcheck(lambda x: 1e4 + x.sin().sum(), torch.randn(5))
    report = gradcheck(lambda x: 1e6 + (x.sin() + x.detach() / 10).sum(), torch.randn(5))
    assert report.verdict == "inconclusive" and "Run in float64" in report.message


def test_an_adjoint_that_is_approximate_by_design():
    A = np.array([[-0.5, 2.0], [-1.0, -0.1]])

    def solved(matrix, start, rtol):
        return solve_ivp(lambda t, y: matrix @ y, (0, 3), start, rtol=rtol, atol=1e-12).y[:, -1]

    def check(matrix, **options):
        def adjoint(y0):
            return solved(matrix, 2 * solved(A, y0, 1e-4), 1e-4)

        return gradcheck(lambda y0: sum(solved(A, y0, 1e-8) ** 2), [1, 2], grad=adjoint, **options)

    rough, untransposed = check(A.T), check(A)
    assert rough.verdict == untransposed.verdict == "wrong"
    assert "they agree to 3 digits" in rough.message and "rtol=" in rough.message
    assert "agree" not in untransposed.message and "rtol" not in untransposed.message
    assert check(A.T, rtol=1e-3) and check(A, rtol=1e-3).verdict == "wrong"


def test_rtol_on_a_large_array_still_finds_one_bad_entry():
    x = RNG.uniform(-1, 1, 2000)
    factors = 1 + 5e-4 * RNG.uniform(-1, 1, x.size)
    assert gradcheck(lambda x: np.sin(x).sum(), x, grad=lambda x: factors * np.cos(x), rtol=1e-3)
    factors[77] = 1.05
    report = gradcheck(lambda x: np.sin(x).sum(), x, grad=lambda x: factors * np.cos(x), rtol=1e-3)
    assert (report.verdict, report.worst.name) == ("wrong", "x[77]")


def test_a_function_that_reads_the_array_and_not_its_argument():
    report = gradcheck(lambda _: (W**2).sum(), W, grad=lambda _: 2 * W)
    assert report.verdict == "inconclusive" and "does not use" in report.message
    level = gradcheck(lambda x: np.where(x > 0, x, 0).sum(), -abs(W), grad=np.ones_like)
    assert level.verdict == "wrong"


def test_pandas_is_matched_by_label():
    pandas = pytest.importorskip("pandas")
    point = pandas.Series({"a": 1.0, "b": 2.0, "c": 4.0})
    assert gradcheck(lambda s: (s**2).sum(), point, grad=lambda s: 2 * s[["c", "a", "b"]])
    swapped = gradcheck(
        lambda s: (s**2).sum(), point, grad=lambda s: (2 * s).set_axis(["c", "a", "b"])
    )
    assert (swapped.verdict, swapped.worst.name) == ("wrong", "s['a']")
    table = pandas.DataFrame(W, columns=list("xyz"))
    assert gradcheck(lambda t: (t**2).sum().sum(), table, grad=lambda t: 2 * t.iloc[::-1, ::-1])


@pytest.mark.parametrize("x", [2.0, [1.0, 2.0], np.array([1.0, 2.0]), B])
def test_a_gradient_for_the_first_argument_alone(x):
    def f(x, a):
        return np.sum(a) * np.sum(x**2)

    report = gradcheck(f, x, W, grad=lambda x, a: 2 * a.sum() * x)
    assert report and "want of a gradient: a." in report.message
    assert gradcheck(f, x, W, grad=lambda x, a: a.sum() * x).verdict == "wrong"
    with pytest.raises(TypeError, match=r"such as \(dx, None\)"):
        gradcheck(f, x, W, grad=lambda x, a: np.full_like(a, np.sum(x**2)))


def test_one_gradient_that_may_be_for_either_argument():
    assert gradcheck(lambda x, y: x * y, 2.0, 3.0, grad=lambda x, y: y)
    report = gradcheck(lambda x, y: x * y, 2.0, 3.0, grad=lambda x, y: x)
    assert report.verdict == "inconclusive" and "(dx, None)" in report.message


def test_bfloat16(jax):
    x = jax.numpy.array([0.5, -1.0], "bfloat16")
    report = gradcheck(jax.numpy.tanh, x)
    assert report and "bfloat16" in report.message
    assert not gradcheck(jax.numpy.tanh, x, vjp=lambda up, x: up)


def test_no_pattern_is_fitted_to_the_rounding_of_bfloat16(torch):
    for _ in range(4):
        x = torch.randn(6, dtype=torch.bfloat16)
        report = gradcheck(torch.tanh, x, vjp=lambda up, x: up * (1 - x.tanh()))
        assert not report and "should be 0" not in report.message
        assert report.message.count("judged as") == 1


def test_an_upstream_gradient_that_scales_the_slopes_is_named():
    report = gradcheck(lambda x: x**3, 2.0, vjp=lambda up, x: 3 * x**2)
    assert "the slope is -24. The upstream gradient was -2." in report.message
    assert report.value == 8
    report = gradcheck(lambda x: x**3, 2.0, vjp=lambda up, x: up * x)
    assert report.slopes == (12, 12) and "upstream" not in report.message


@pytest.mark.parametrize("gap", [0, 1e-9, 1e-8, 1e-7, 4e-7])
def test_a_kink_close_by_is_not_here(gap):
    def f(x):
        return math.log(3 + 1.6e-5 * x + 2.2e-4 * min(x - 8e-6, 0))

    report = gradcheck(f, 8e-6 + gap, grad=lambda x: 1.6e-5 / (3 + 1.6e-5 * x))
    assert report.verdict in (["right", "inconclusive"] if gap else ["kink"])


def test_rtol_does_not_loosen_a_pattern():
    factors = np.linspace(1.7, 2.4, 3)
    report = gradcheck(lambda x: np.sin(x).sum(), B, grad=lambda x: np.cos(x) * factors, rtol=0.05)
    assert "is wrong in all 3 entries" in report.message


def test_too_few_digits_come_with_the_way_out():
    def check(**options):
        return gradcheck(lambda x: 1e9 + math.sin(x), 1.0, grad=math.cos, **options)

    assert check().verdict == "inconclusive" and "rtol=" in check().message
    assert check(rtol=1e-2)


@pytest.mark.parametrize("mode", ["inference_mode", "no_grad"])
def test_where_pytorch_records_nothing(torch, mode):
    with getattr(torch, mode)():
        assert gradcheck(torch.tanh, torch.randn(3))
        assert not torch.is_grad_enabled()


@pytest.mark.parametrize("gamma", [0.99, 0.999])
@pytest.mark.parametrize(("power", "verdict"), [(2, "right"), (1, "wrong")])
def test_it_stays_near_the_point(gamma, power, verdict):
    def discounted(gamma):
        if not 0.9 < gamma < 1:
            pytest.fail(f"called at {gamma}")
        terms = math.ceil(math.log(1e-10, gamma))  # as many as a loop takes to converge
        return (gamma ** np.arange(terms)).sum()

    assert gradcheck(discounted, gamma, grad=lambda g: (1 - g) ** -power).verdict == verdict


# The difference is described, and no story is told.


def test_a_repeated_index_is_no_batch():
    picks, table = np.array([2, 2, 2]), np.ones(4)

    def gradient(table):
        out = np.zeros(4)
        out[picks] += 1
        return out

    report = gradcheck(lambda table: table[picks].sum(), table, grad=gradient)
    assert report.worst.name == "table[2]" and "batch" not in report.message


def test_a_penalty_is_only_measured():
    def loss(W, b):
        return np.tanh(X @ W + b).sum() + 0.01 * (W**2).sum()

    def gradient(W, b):
        dz = 1 - np.tanh(X @ W + b) ** 2
        return X.T @ dz + 0.01 * W, dz.sum(axis=0) + 0.02 * b

    message = gradcheck(loss, W, B, grad=gradient).message
    assert "W differs from the slope by -0.01 * W." in message
    assert "b differs from the slope by 0.02 * b." in message
    assert "penalty" not in message and "lacks" not in message


def test_only_measured_digits_are_shown(torch):
    def f(w):
        return (w.sin().sum() + 0.01 * w.detach().square().sum()) / 100

    w = torch.randn(10, 30)
    report = gradcheck(f, w)
    assert "differs from the slope by -0.0002 * w." in report.message
    assert all(len(str(row.right)) < 12 for row in report.rows)


def test_a_result_that_moves_only_by_noise(torch):
    x = torch.randn(5)
    assert gradcheck(lambda x: (x + 3) - x.detach() - 3, x.double()).verdict == "wrong"
    assert gradcheck(torch.sign, x)


def test_a_layer_that_returns_its_cache():
    def forward(x, w, b):
        return x @ w + b, (x, w)

    def backward(up, cache, reduce=np.sum):
        x, w = cache
        return up @ w.T, x.T @ up, reduce(up, axis=0)

    assert gradcheck(forward, X, W, B, vjp=backward, cache=True)
    report = gradcheck(forward, X, W, B, vjp=lambda *a: backward(*a, np.mean), cache=True)
    assert "b is too small by a factor of 5." in report.message
    with pytest.raises(TypeError, match=r"returns \(out, cache\)"):
        gradcheck(np.sin, X, vjp=backward, cache=True)
    with pytest.raises(TypeError, match="cache=True"):
        gradcheck(forward, X, W, B, vjp=backward)
