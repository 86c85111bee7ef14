import copy
import gc
import math
import pickle
import timeit
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from chalkgrad.engine import DomainError, Value, grad, jit, log, relu, sin, sqrt
from chalkgrad.engine.native import RecordingError
from chalkgrad.engine.native.run import jit_function as point
from chalkgrad.engine.native.run import jit_recordings
from chalkgrad.engine.recording.recorded_graph import Graph
from chalkgrad.nn import hinge


def baydin(a, b):
    return log(a) + a * b - sin(b)


@pytest.mark.parametrize("installed", [True, False])
def test_the_surveys_example(installed, monkeypatch, capsys):
    monkeypatch.setattr(jit_recordings, "is_installed", lambda: installed)
    f = pickle.loads(pickle.dumps(jit(baydin)))
    f(1, 1)
    value, gradient = f.value_and_grad(2, 5)
    assert [value, *gradient] == pytest.approx([11.652071455223084, 5.5, 1.7163378145367738], 1e-15)
    assert f(2, 5) == value and type(value) is float
    assert capsys.readouterr().err.count("pip install") == (not installed)


def test_values_and_plain_numbers_are_followed():
    captured, plain = Value(2), [10]
    f = jit(lambda x: sqrt(x) * captured + plain[0])
    assert f.value_and_grad(4) == (14, [0.5])
    captured.data, plain[0] = 6, 1000
    assert f.value_and_grad(4) == (1012, [1.5])
    assert f.value_and_grad(0) == (1000, [math.inf])  # by the eager engine
    assert captured.grad == 0


def test_errors_and_closed_edges_are_the_eager_engines():
    f = jit(baydin)
    for _ in range(2):  # before it is recorded, and after
        with pytest.raises(DomainError, match=r"log\(-1.0\) is undefined"):
            f(-1, 0)
        assert f(1, 0) == 0
    assert math.isnan(f(math.nan, 0))
    assert jit(lambda x: relu(sqrt(x) - 1)).value_and_grad(0) == (0, [0])


def test_functions_that_ignore_their_arguments():
    assert jit(lambda a, b: b).value_and_grad(1, 2) == (2, [0, 1])
    assert jit(lambda a: 7).value_and_grad(1) == (7, [0])
    assert jit(lambda: Value(3) * 2).value_and_grad() == (6, [])


def test_a_target_that_is_an_argument_is_not_checked():
    assert jit(hinge).value_and_grad(0, 0) == (1, [0, 0])


def test_a_method():
    class Spring:
        def __init__(self, stiffness):
            self.stiffness = stiffness

        @jit
        def energy(self, x):
            return self.stiffness * x * x / 2

    assert [Spring(k).energy.value_and_grad(2) for k in (1, 3)] == [(2, [2]), (6, [6])]


def test_a_long_recurrence():
    def swing(angle, speed, length):
        for _ in range(700):
            speed = speed - 0.01 * sin(angle) / length
            angle = angle + 0.01 * speed
        return angle

    inputs = [Value(1), Value(0), Value(0.2)]
    result = swing(*inputs)
    value, gradient = jit(swing).value_and_grad(1, 0, 0.2)
    assert [value, *gradient] == pytest.approx([result.data, *grad(result, inputs)], rel=1e-11)


def misreading_constants(monkeypatch, factor):
    constant = Graph.constant
    monkeypatch.setattr(Graph, "constant", lambda graph, x: constant(graph, x * factor))


def test_rounding_that_chaos_magnifies_is_allowed_but_another_program_is_not(monkeypatch):
    def logistic_map(x):
        for _ in range(200):
            x = 3.9 * x * (1 - x)
        return x

    misreading_constants(monkeypatch, 1 + 2**-52)
    assert 1e-3 < abs(jit(logistic_map)(0.3) - logistic_map(0.3)) < 1
    misreading_constants(monkeypatch, 2)
    with pytest.raises(RecordingError, match="different numbers"):
        jit(lambda x: 3 * x)(0.3)


def test_threads_share_one_function():
    f = jit(lambda x: x * x)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(f.value_and_grad, range(2000))) == [
            (x * x, [2 * x]) for x in range(2000)
        ]


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda: jit(lambda x: x if x > 0 else -x)(1), RecordingError, "test_jit.py, line"),
        (lambda: jit(lambda x: [x, x])(1), TypeError, "one number"),
        (lambda: jit(baydin)(Value(1), 2), TypeError, "real number, not Value"),
        (lambda: jit(3), TypeError, "takes a function"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_global_that_changes_or_is_rebound(monkeypatch):
    made, record = [], point.record
    monkeypatch.setattr(point, "record", lambda *a, **k: made.append(1) or record(*a, **k))
    space = {"g": 9.81, "masses": np.ones(2)}
    f = jit(eval("lambda h: g * h * masses.sum()", space))
    assert (f(1), f(2), len(made)) == (19.62, 39.24, 1)
    space["g"] = 1.62
    assert f(1) == 3.24
    space["masses"][0] = 0
    assert f(1) == 1.62
    space["g"] = Value(7)
    assert (f(1), len(made)) == (7, 4)
    space["g"].data, space["masses"], space["unrelated"] = 8, np.array([0.0, 1.0]), 1
    assert (f(1), len(made)) == (8, 4)


def test_side_effects_happen_once_for_each_call(capsys):
    path = []

    @jit
    def f(x):
        path.append(x.data)
        return x * x * len(path)

    assert [f.value_and_grad(x) for x in range(6)] == [
        (x * x * (x + 1), [2 * x * (x + 1)]) for x in range(6)
    ]
    [line] = capsys.readouterr().err.splitlines()
    assert path == list(range(6)) and "changes `path`" in line and "test_jit.py, line" in line


def test_a_table_built_on_first_use_does_not_keep_it_eager():
    table = []

    @jit
    def f(x):
        if not table:
            table.extend([1, 2])
        return x * sum(table)

    assert [f(1), f(2), f(3)] == [3, 6, 9] and f._by_shape[1].find([f.__wrapped__])


class Spring:
    def __init__(self):
        self.stiffness = Value(2)

    @jit
    def energy(self, x):
        return self.stiffness * x * x / 2


def test_a_method_that_is_overridden():
    class Raised(Spring):
        def energy(self, x):
            return super().energy(x) + 100

    spring = Raised()
    assert [spring.energy(2), spring.energy(2)] == [104, 104]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_copy_reads_its_own_values(clone):
    spring = Spring()
    assert spring.energy(2) == 4
    twin = clone(spring)
    twin.stiffness = Value(10)
    assert (twin.energy(2), spring.energy(2)) == (20, 4)
    alive = weakref.ref(spring)
    del spring
    gc.collect()
    assert alive() is None


def test_many_shapes_of_a_method_can_be_collected():
    class Power:
        @jit
        def of(self, x):
            return math.prod([x] * self.n)

    for n in range(1, 71):
        power = Power()
        power.n = n
        assert power.of(1.5) == pytest.approx(1.5**n)
    del power
    timeit.timeit(gc.collect, number=1)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_it_goes_straight_into_scipy():
    optimize = pytest.importorskip("scipy.optimize")
    f, start = jit(rosenbrock), np.array([1.3, 0.7, 0.8, 1.9, 1.2])
    assert f.value_and_grad(start)[1] == pytest.approx(optimize.rosen_der(start), rel=1e-13)
    assert optimize.minimize(f.value_and_grad, start, jac=True).x == pytest.approx(1, abs=1e-6)
    assert optimize.minimize(f, [0, 0], method="Nelder-Mead").x == pytest.approx(1, abs=1e-3)


def test_the_gradient_is_an_array_in_the_points_shape():
    f = jit(lambda m: m[0][0] * m[1][1] - m[0][1] * m[1][0])
    for given in ([[1, 2], [3, 4]], np.array([[1, 2], [3, 4]]), np.array([[1.0, 3], [2, 4]]).T):
        value, gradient = f.value_and_grad(given)
        assert value == -2 and gradient.dtype == float and gradient.tolist() == [[4, -3], [-2, 1]]
    assert f.value_and_grad(given)[1] is not gradient
    with pytest.raises(TypeError, match="one list or array alone"):
        f([1, 2], 3)
    with pytest.raises(TypeError, match="each entry of the point"):
        f(["a", "b"])
