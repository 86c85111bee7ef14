"""Pieces of a model, each from z and the row x to a new z: some pure, and some with side effects.

Each function below makes a fresh piece. A stateful one also returns a way to look at its state.
"""

import collections
import dataclasses
import enum
import functools
import io
import itertools
import logging
import math
import operator
import random
import types
from typing import NamedTuple

import numpy as np

from chalkgrad.engine import Op, Value, exp, maximum, tanh, total
from chalkgrad.nn import MLP, Layer, Module

PURE, STATEFUL = {}, {}


def pure(make):
    PURE[make.__name__] = make


def stateful(make):
    STATEFUL[make.__name__] = make


def module_of(source):
    module = types.ModuleType("utils")
    exec(source, vars(module))
    return module


@stateful
def counter_that_is_only_counted():
    seen = types.SimpleNamespace(calls=0)

    def piece(z, x):
        seen.calls += 1
        return z

    return piece, lambda: seen.calls


@stateful
def counter_in_a_closure_that_switches_late():
    calls = 0

    def piece(z, x):
        nonlocal calls
        calls += 1
        return z * (0.5 if calls > 20 else 1)

    return piece, lambda: calls


@stateful
def counter_on_a_class():
    class Counted:
        calls = 0

        def __call__(self, z, x):
            type(self).calls += 1
            return z

    return Counted(), lambda: Counted.calls


@stateful
def counter_in_slots():
    class Counted:
        __slots__ = ("calls",)

        def __call__(self, z, x):
            self.calls = getattr(self, "calls", 0) + 1
            return z

    piece = Counted()
    return piece, lambda: piece.calls


@stateful
def counter_on_a_function():
    def piece(z, x):
        piece.calls += 1
        return z

    piece.calls = 0
    return piece, lambda: piece.calls


@stateful
def counter_on_a_value():
    held = Value(1)
    held.uses = 0

    def piece(z, x):
        held.uses += 1
        return z * held

    return piece, lambda: held.uses


@stateful
def counter_by_a_computed_name():
    seen, name = types.SimpleNamespace(n1=0), 1

    def piece(z, x):
        setattr(seen, f"n{name}", getattr(seen, f"n{name}") + 1)
        return z

    return piece, lambda: seen.n1


@stateful
def counter_in_a_property():
    class Warm:
        _calls = 0

        @property
        def factor(self):
            self._calls += 1
            return min(1, self._calls / 30)

    warm = Warm()
    return (lambda z, x: z * warm.factor), lambda: warm._calls


@stateful
def global_of_another_module():
    utils = module_of("calls = 0\ndef tick(z):\n    global calls\n    calls += 1\n    return z")
    return (lambda z, x: utils.tick(z)), lambda: utils.calls


@stateful
def dropout_from_another_module():
    utils = module_of("import numpy as np\nrng = np.random.default_rng(3)")
    return (lambda z, x: z * (utils.rng.random() > 0.05)), lambda: utils.rng.random()


@stateful
def numpys_global_generator():
    np.random.seed(0)
    return (lambda z, x: z + 0.1 * np.random.randn()), lambda: np.random.randn()


@stateful
def import_inside_the_call():
    random.seed(0)

    def piece(z, x):
        from random import gauss

        return z + gauss(0, 0.1)

    return piece, random.random


@stateful
def layer_made_on_every_call():
    def piece(z, x):
        return z + 0.1 * Layer(1, 1, activation="tanh")([z])

    random.seed(0)
    return piece, random.random


@stateful
def iterator():
    weights = itertools.cycle([1, 1, 1, 1, 0.5])
    return (lambda z, x: z * next(weights)), lambda: next(weights)


@stateful
def bound_method_of_an_iterator():
    tick = itertools.count().__next__
    return (lambda z, x: z * (1 if tick() < 25 else 0.5)), tick


@stateful
def generator():
    factors = (1 if n < 9 else 0.7 for n in itertools.count())
    return (lambda z, x: z * next(factors)), lambda: factors.gi_frame.f_locals["n"]


@stateful
def lru_cache():
    scale = functools.lru_cache(lambda n: 1 / n)
    scale(2)
    return (lambda z, x: z * scale(2)), scale.cache_info


@stateful
def cache_by_input():
    cache = {}
    return (lambda z, x: z * cache.setdefault(x[0], 0.9 ** len(cache))), lambda: len(cache)


@stateful
def log_in_a_list():
    log = []

    def piece(z, x):
        log.append(x[0])
        return z

    return piece, lambda: log


@stateful
def log_in_a_default_argument():
    def piece(z, x, log=[]):  # noqa: B006
        log.append(1)
        return z

    return piece, lambda: len(piece.__defaults__[0])


@stateful
def full_deque_that_first_looks_unchanged():
    recent = collections.deque([0.0] * 3, maxlen=3)

    def piece(z, x):
        recent.append(x[0])
        return z

    return piece, lambda: list(recent)


@stateful
def input_stored_over_its_equal():
    latest = [0.0]

    def piece(z, x):
        latest[0] = x[0]
        return z

    return piece, lambda: latest


@stateful
def running_mean():
    seen = types.SimpleNamespace(mean=0.0)

    def piece(z, x):
        seen.mean = 0.9 * seen.mean + 0.1 * x[0]
        return z - seen.mean

    return piece, lambda: (type(seen.mean), seen.mean)


@stateful
def flag_set_by_a_later_row():
    seen = {"large": 0}

    def piece(z, x):
        if x[0] > 0.5:
            seen["large"] += 1
        return z

    return piece, lambda: seen


@stateful
def array_changed_in_place():
    sums = np.zeros(2)

    def piece(z, x):
        np.add(sums, 1, out=sums)
        return z

    return piece, sums.tolist


@stateful
def array_changed_only_by_later_rows():
    sums = np.zeros(2)

    def piece(z, x):
        sums[-1] += x[0]
        return z

    return piece, lambda: sums[-1]


@stateful
def writing_to_a_file():
    file = io.StringIO()

    def piece(z, x):
        print("called", file=file)
        return z

    return piece, file.getvalue


@stateful
def logging_to_a_handler():
    file, logger = io.StringIO(), logging.Logger("model")
    logger.addHandler(logging.StreamHandler(file))

    def piece(z, x):
        logger.warning("called")
        return z

    return piece, file.getvalue


@stateful
def catching_an_error():
    def piece(z, x):
        try:
            return z / x[0] * x[0] ** 2
        except (ValueError, ZeroDivisionError):
            return z

    return piece, lambda: None


@pure
def matching_a_class():
    def piece(z, x):
        match x[0]:
            case float():
                return z + x[0]
        return z + 2 * x[0]

    return piece


@stateful
def asking_for_the_very_type():
    return (lambda z, x: z * (2 if type(x[0]) is float and 0.4 < x[0] < 0.5 else 1)), lambda: None


@stateful
def op_that_asks_for_a_type():
    op = Op("same", lambda a: a if isinstance(a, float) else abs(a), lambda y, a: 1.0)
    return (lambda z, x: z + op(x[0] + 0 * z)), lambda: None


@stateful
def weight_changed_in_the_call():
    gain = Value(1)

    def piece(z, x):
        gain.data = 0.99 * gain.data
        return z * gain

    return piece, lambda: gain.data


@stateful
def op_with_a_stateful_forward():
    calls = []
    op = Op("noted", lambda a: calls.append(1) or a, lambda y, a: 1.0)
    return (lambda z, x: op(z)), lambda: len(calls)


@stateful
def op_with_a_stateful_partial():
    calls = []
    op = Op("ramp", lambda a: a, lambda y, a: calls.append(1) or min(1, len(calls) / 20))
    return (lambda z, x: op(z)), lambda: len(calls)


@stateful
def op_that_counts_on_itself():
    op = Op("same", lambda a: a, lambda y, a: 1.0)
    op.uses = 0

    def piece(z, x):
        op.uses += 1
        return op(z)

    return piece, lambda: op.uses


@pure
def closure_over_numbers():
    scale, shifts = 0.9, {"a": [0.1, (0.2,)]}
    return lambda z, x: z * scale + shifts["a"][1][0] * math.sqrt(2)


@pure
def generator_used_only_at_the_start():
    class Gain(Module):
        def __init__(self):
            self.rng, self.log = random.Random(0), io.StringIO()
            self.gain = self.rng.uniform(0.5, 1)

        def __call__(self, z, x):
            return z * self.gain * getattr(self, "extra", 1)

    return Gain()


@pure
def side_effects_that_are_switched_off():
    settings = types.SimpleNamespace(training=False, verbose=False, rng=random.Random(0))

    def piece(z, x):
        if settings.verbose:
            print(z)
        if settings.training:
            z = z * settings.rng.random()
        return z

    return piece


@pure
def numpy_on_values():
    W, squash = np.array([[0.5, -0.2], [0.1, 0.3]]), np.vectorize(lambda v: v.tanh(), [object])
    squash(np.array([Value(1)]))
    return lambda z, x: z + np.sum(squash(W @ np.array([z, x[1]], dtype=object))) / np.sqrt(4)


@pure
def iterators_and_lists_of_its_own():
    def piece(z, x):
        terms, counts = [], collections.Counter("aab")
        for k, (a, b) in enumerate(itertools.pairwise([z, *x])):
            terms.append(a * b / (k + counts["a"]))
        return z + functools.reduce(operator.add, terms) * next(iter([0.1]))

    return piece


@pure
def records_and_enumerations():
    class Kind(enum.Enum):
        SOFT = 1

    class Pair(NamedTuple):
        a: object
        b: object

    @dataclasses.dataclass(frozen=True)
    class Settings:
        kind: Kind = Kind.SOFT
        gain: float = 0.8

    settings = Settings()
    return lambda z, x: Pair(z, x).a * Settings().gain * (settings.kind is Kind.SOFT)


@pure
def decorators_and_inheritance():
    def halved(f):
        @functools.wraps(f)
        def wrapper(*arguments):
            return f(*arguments) / 2

        return wrapper

    class Base:
        GAIN = 1.5

        @staticmethod
        def squash(z):
            return tanh(z)

        @halved
        def __call__(self, z, x):
            return self.squash(z) * self.GAIN

    class Child(Base):
        def __call__(self, z, x):
            return functools.partial(operator.add, z)(super().__call__(z, x))

    return Child()


@pure
def network_with_an_activation_of_its_own():
    net = MLP(2, [2, 1], activation=lambda z: z / (1 + exp(-z)), seed=0)

    def piece(z, x):
        out = net([z, x[0]])
        out = [out] if isinstance(out, Value) else out
        return z + 0.1 * total(out) + 1e-3 * sum(p * p for p in net.parameters())

    return piece


@pure
def inputs_wrapped_in_values():
    return lambda z, x: z + 0.1 * Value(x[1], label="x").tanh() * Value(2)


@pure
def inputs_wrapped_unless_they_are_values():
    def piece(z, x):
        a, b, c = [v if isinstance(v, Value) else Value(v) for v in (z, x[0] / 2, x[1])]
        return a + 0.1 * b.tanh() * c.cos()

    return piece


@pure
def numbers_and_values_treated_differently():
    """The arms agree at 0, which is the row that is watched."""
    utils = module_of("def half(v):\n    return v if type(v) is Value else v / 2")
    utils.Value = Value

    def piece(z, x):
        terms = [utils.half(v) + (v if hasattr(v, "backward") else -v) for v in (z, x[0])]
        return total(terms) / 2 + (x[0] if isinstance(x[0], float) else 2 * x[0])

    return piece


@pure
def asking_whether_it_is_a_list():
    return lambda z, x: z + total(x[0] if isinstance(x[0], (list, np.ndarray)) else [x[0]])


@pure
def op_of_its_own():
    slope = [0.3]
    op = Op(
        "bend", lambda a: a + slope[0] * tanh(a), lambda y, a: 1 + slope[0] * (1 - tanh(a) ** 2)
    )
    return lambda z, x: maximum(op(z), -3)


@pure
def method_by_name():
    name = "tanh"
    return lambda z, x: getattr(z, name)()
