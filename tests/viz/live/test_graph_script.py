"""The op table in Chromium, held to Python's values, slopes, closed edges and errors."""

import itertools
import json
import math
import random

import pytest
from browser import browser  # noqa: F401

from chalkgrad.engine import DomainError, Op, Value, ops, topological_order, total
from chalkgrad.engine.ops import long_softmax
from chalkgrad.engine.ops.catalogue import OPS
from chalkgrad.engine.ops.table_lookup import LOOKUP
from chalkgrad.viz.live.graph_script import RUNTIME, graph_script
from chalkgrad.viz.live.to_javascript import TranslationError

pytestmark = pytest.mark.browser

EDGES = [0.0, 1.0, -1.0, 2.0, -3.0, 0.5, 30.0, -30.0, 800.0, -800.0, math.inf, -math.inf, math.nan]
OUTSIDE_THE_TABLE = [LOOKUP, *(op for op in vars(long_softmax).values() if isinstance(op, Op))]


@pytest.fixture(scope="module")
def page(browser):  # noqa: F811
    page = browser.new_page()
    page.add_script_tag(content=RUNTIME)
    return page


def in_page(page, op, points):
    """For each point: the value, or why there is none, and the slopes."""
    count = len(points[0])
    script = graph_script([None] * count + [op], [()] * count + [range(count)], [0] * (count + 1))
    answers = page.evaluate(
        f"""() => {{
          const graph = new Graph({script});
          return JSON.stringify({json.dumps(points)}.map((point) => {{
            graph.values.set(point);
            if (graph.forward() >= 0) return [graph.overflowed ? "too large" : "undefined"];
            const numbers = [graph.values[{count}], ...graph.slopes({count})];
            return numbers.map((x) => (x === null ? x : String(x)));
          }}));
        }}"""
    )
    return json.loads(answers)


def points_for(op):
    rng = random.Random(op.name)
    count = op.arity or (5 if op.name == "weighted_sum" else 4)
    scales = [1e-9, 0.3, 0.3, 1, 1, 3, 10]
    ordinary = [[rng.gauss(0, scale) for _ in range(count)] for scale in scales * 40]
    if op is LOOKUP:
        return [[float(rng.randrange(count - 1)), *point[1:]] for point in ordinary]
    if count <= 2:
        edges = [list(point) for point in itertools.product(EDGES, repeat=count)]
        if op is ops.power:  # (-3)**inf and nan**1 have no slope to agree on
            edges = [[a, b] for a, b in edges if a >= 0 or (a < 0 and not math.isinf(b))]
        return ordinary + edges
    return ordinary + [rng.choices(EDGES, k=count) for _ in range(200)]


@pytest.mark.parametrize("op", [*OPS.values(), *OUTSIDE_THE_TABLE], ids=lambda op: op.name)
def test_each_op_has_pythons_value_slopes_and_errors(page, op):
    points = points_for(op)
    for point, (value, *slopes) in zip(points, in_page(page, op, points), strict=True):
        try:
            y = op.evaluate(point)
        except DomainError as error:
            assert f"is {value}" in str(error), point
            continue
        wanted = op.slopes_at(y, point)
        assert [x is None for x in slopes] == [x is None for x in wanted], point
        found = [float(x or 0) for x in (value, *slopes)]
        cancels = 0 if op.arity == 1 and op.primitive else 1e-15
        expected = [y, *(x or 0 for x in wanted)]
        assert found == pytest.approx(expected, rel=1e-13, abs=cancels, nan_ok=True), point


@pytest.mark.parametrize("op", [ops.tanh, ops.erf, ops.erfc], ids=lambda op: op.name)
def test_our_own_functions_keep_their_digits(page, op):
    points = [[k / 97] for k in range(-700, 2500)]
    found = [float(value) for value, _ in in_page(page, op, points)]
    assert found == pytest.approx([op(x) for (x,) in points], rel=1.5e-15, abs=0)


def test_a_total_is_rounded_once(page):
    rng = random.Random(0)
    sizes = [1e16, 1.0, 2.0**-53, 1e-16, 0.1, 1e-40]
    points = [[rng.choice(sizes) * rng.choice((-1, 1)) for _ in range(6)] for _ in range(2000)]
    found = [float(value) for value, *_ in in_page(page, total, points)]
    assert found == [math.fsum(point) for point in points]


def test_a_closed_edge_keeps_an_infinite_slope_from_the_leaves(page):
    x, w, one = Value(0), Value(3), Value(1)
    square_root = x.sqrt()
    shifted = square_root - one
    off, square = shifted.relu(), w * w
    root = off + square
    root.backward()
    nodes = [x, w, one, square_root, shifted, off, square, root]
    assert set(nodes) == set(topological_order(root))
    script = graph_script(
        [None, None, None, ops.sqrt, ops.subtract, ops.relu, ops.multiply, ops.add],
        [(), (), (), (0,), (3, 2), (4,), (1, 1), (5, 6)],
        [node.data for node in nodes],
    )
    gradients, reached = page.evaluate(
        f"""() => {{
          const graph = new Graph({script});
          graph.forward();
          graph.backward(7);
          return [[...graph.gradients], [0, 1].map((node) => graph.reached(node))];
        }}"""
    )
    assert gradients == [node.grad for node in nodes]
    assert reached == [False, True]


@pytest.mark.parametrize(
    ("forward", "way_out"),
    [(lambda x: math.exp(x), "chalkgrad's functions"), (lambda x: x if x > 0 else 0.0, "where")],
)
def test_a_formula_that_needs_a_float_is_refused_by_name(forward, way_out):
    with pytest.raises(TranslationError, match=f"the op mine .*{way_out}"):
        graph_script([None, Op("mine", forward, lambda y, x: y)], [(), (0,)], [1, 0])
