"""Cases with a known answer, for any derivative checker. The benchmark runs them too.

A case's function takes a library and then its inputs, so that it can run on another engine.
A library has the table's ops as attributes, and `skew(f, factor, negative_only)`, which is f with
its slope multiplied by that factor.
"""

import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, given, seed, settings

from chalkgrad import engine
from chalkgrad.engine.check import expressions


class Case(NamedTuple):
    name: str
    f: Callable
    point: tuple
    faulty: bool = False


def call(name):
    return lambda lib, *xs: getattr(lib, name)(*xs)


def call_on_list(name):
    return lambda lib, *xs: getattr(lib, name)(list(xs))


SIZES = [1e-300, 1e-30, 1e-8, 0.5, 1, 20, 40, 700, 1e8, 1e300]
EVERYWHERE = [0, *SIZES, *(-size for size in SIZES)]
NEARLY_MINUS_ONE = math.nextafter(-1, 0)
UNARY = {
    **dict.fromkeys(["sin", "cos", "atan", "erf", "erfc", "tanh", "sigmoid"], EVERYWHERE),
    **dict.fromkeys(["relu", "leaky_relu", "softplus"], EVERYWHERE),
    "tan": [*EVERYWHERE, math.pi / 2],
    "silu": [*EVERYWHERE, -1.2784645427610738],  # its lowest point
    "gelu": [*EVERYWHERE, -0.7517915246935645],
    "exp": [x for x in EVERYWHERE if x <= 700],
    "expm1": [x for x in EVERYWHERE if x <= 700],
    "log": SIZES,
    "log1p": [0, *SIZES, -1e-30, -0.5, NEARLY_MINUS_ONE],
    "sqrt": [0, *SIZES],
}
PAIRS = [(0, 1), (2, 3), (-2, 3), (1, 1), (1e-30, 1e30), (1e150, -1e150), (1e-150, 1e-150)]
LISTS = [(1, 2, 3), (0, 0, 0), (2, 2, 1), (1000, 1000, -1000), (0, -40, -700), (1e16, 1, -1e16)]
OPERATORS = {
    "x + y": (lambda lib, x, y: x + y, PAIRS),
    "x - y": (lambda lib, x, y: x - y, PAIRS),
    "x * y": (lambda lib, x, y: x * y, [*PAIRS, (0, 0)]),
    "x / y": (lambda lib, x, y: x / y, PAIRS),
    "x ** y": (lambda lib, x, y: x**y, [(2, 3), (0, 2), (0, 1), (1, 1e30), (1e-30, 0.5), (3, 0)]),
    "x ** 2": (lambda lib, x: x**2, [(0,), (-3,), (1e-200,), (1e150,)]),
    "x ** 1.5": (lambda lib, x: x**1.5, [(0,), (1e-30,)]),
    "x ** 0": (lambda lib, x: x**0, [(0,), (2,)]),
    "-x": (lambda lib, x: -x, [(0,), (1e300,)]),
    "abs(x)": (lambda lib, x: abs(x), [(x,) for x in EVERYWHERE]),
    **{name: (call_on_list(name), LISTS) for name in ["total", "maximum", "minimum", "logsumexp"]},
    "softmax": (lambda lib, *xs: lib.softmax(list(xs))[0], LISTS),
    "weighted_sum": (lambda lib, w, x, b: lib.weighted_sum([w, w], [x, b], b), LISTS),
}


def hard_points():
    unary = [Case(name, call(name), (x,)) for name, xs in UNARY.items() for x in xs]
    return unary + [Case(name, f, p) for name, (f, points) in OPERATORS.items() for p in points]


def random_programs(count, **options):
    programs = {}

    @seed(0)
    @settings(
        max_examples=2 * count,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(expressions(**options))
    def collect(program):
        programs[repr(program)] = program

    collect()
    return list(programs.values())[-count:]


def random_graphs():
    def on_library(program):
        return lambda lib, *xs: program(*xs, functions=vars(lib))

    programs = random_programs(300, min_size=4, kinks=True)
    return [Case(repr(program), on_library(program), program.point) for program in programs]


CANCELLING = {
    "(x + 1e16) - 1e16": (lambda lib, x: (x + 1e16) - 1e16, [0.5, 1, 3]),
    "(x + 1e300) - 1e300": (lambda lib, x: (x + 1e300) - 1e300, [1]),
    "((x + 1e16) - 1e16) ** 2": (lambda lib, x: ((x + 1e16) - 1e16) ** 2, [0.5, 2]),
    "x * 1e16 + x - x * 1e16": (lambda lib, x: x * 1e16 + x - x * 1e16, [1]),
    "(1 - cos x) / x ** 2": (lambda lib, x: (1 - lib.cos(x)) / x**2, [1e-8, 1e-4, 0.1]),
    "(exp x - 1) / x": (lambda lib, x: (lib.exp(x) - 1) / x, [1e-15, 1e-8, 1e-3]),
    "sqrt(x + 1) - sqrt x": (lambda lib, x: lib.sqrt(x + 1) - lib.sqrt(x), [1e8, 1e12, 1e17]),
    "log(1 + exp x)": (lambda lib, x: lib.log(1 + lib.exp(x)), [-50, -30, 30]),
    "sin² + cos²": (lambda lib, x: lib.sin(x) ** 2 + lib.cos(x) ** 2, [0.3, 1e8]),
    "(x + 1e8)² - 1e16": (lambda lib, x: (x + 1e8) ** 2 - 1e16, [0.1]),
    "1 - tanh x": (lambda lib, x: 1 - lib.tanh(x), [19, 200]),
    "erf x - its tangent": (lambda lib, x: lib.erf(x) - 2 / math.sqrt(math.pi) * x, [0, 1e-9]),
    "x / x": (lambda lib, x: x / x, [1e-10, 49]),
}


def cancellations():
    return [Case(name, f, (x,)) for name, (f, xs) in CANCELLING.items() for x in xs]


def planted_rules():
    """Each op alone, beside a large term and in a product, at an easy and a hard point."""
    forms = {
        "{}": lambda op, x: op(x),
        "{} + 1000 x": lambda op, x: op(x) + 1000 * x,
        "x * {}": lambda op, x: x * op(x),
    }
    points = {
        "exp": (0.7, -30),
        "log": (0.7, 1e-9),
        "sqrt": (0.7, 1e12),
        "sin": (0.7, -1e4),
        "tanh": (0.7, -5),
        "sigmoid": (0.7, -25),
        "erf": (0.7, -2.5),
        "softplus": (0.7, -12),
    }

    def case(name, factor, negative_only, form, x):
        def f(lib, x):
            return forms[form](lib.skew(getattr(lib, name), factor, negative_only), x)

        where = " for x < 0" if negative_only else ""
        title = f"{form.format(name)}, slope times {factor}{where}"
        return Case(title, f, (x,), faulty=x < 0 or not negative_only)

    faults = [(-1, False), *((1 + 10**-k, False) for k in (3, 4, 5, 6)), (1.001, True), (0, True)]
    return [
        case(name, factor, negative_only, form, x)
        for name, xs in points.items()
        for factor, negative_only in faults
        for form in forms
        for x in xs
    ]


def chalkgrad_library(floats_only=False):
    """With `floats_only`, a skewed op is as opaque as one that is written with `math`."""

    def skew(op, factor, negative_only):
        seen = float if floats_only else lambda x: x

        def partial(y, x):
            slope = op.partials[0](seen(y), seen(x))
            return slope * factor if x < 0 or not negative_only else slope

        return engine.Op(f"skewed {op.name}", lambda x: op(seen(x)), partial)

    return SimpleNamespace(**vars(engine), skew=functools.cache(skew))


GROUPS = {
    "ops at hard points": hard_points,
    "random graphs": random_graphs,
    "cancellation": cancellations,
    "planted rules": planted_rules,
}
