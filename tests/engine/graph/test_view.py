"""The numbered view of a graph, and what a Value shows of its own origin."""

from fractions import Fraction

import pytest
from hypothesis import given

from chalkgrad.engine import Value, multiply, relu, total
from chalkgrad.engine.check import expressions
from chalkgrad.engine.graph.view import GraphView
from chalkgrad.engine.graph.wording import describe


def test_operands_users_and_what_lies_each_way():
    a, b = Value(2), Value(3)
    graph = GraphView(total([a * b, 1, a]) - b * 2)
    assert graph.operands == [(), (), (0, 1), (2, None, 0), (1, None), (3, 4)]
    assert graph.users == [[2, 3], [2, 4], [3], [5], [5], []]
    assert graph.downstream([0]) == {0, 2, 3, 5}
    assert graph.upstream([3]) == {0, 1, 2, 3}
    assert graph.upstream([3], cut=[(3, 0)]) == {0, 3}


@given(expressions(kinks=True))
def test_the_walk_gives_the_bits_that_backward_does(program):
    root = program(*map(Value, program.point))
    graph = GraphView(root)
    root.backward()
    totals = graph.walk_back(graph.slopes)
    assert [repr(each or 0.0) for each in totals] == [repr(n.grad or 0.0) for n in graph.nodes]


def test_the_walk_takes_any_kind_of_number_and_stops_at_closed_edges():
    y = x = Value(-1)
    for _ in range(70):
        y = y + y
    graph = GraphView(y)
    assert graph.walk_back(lambda node: [1, 1], {70: Fraction(1, 3)})[0] == Fraction(2**70, 3)
    graph = GraphView(relu(x))
    assert graph.walk_back(graph.slopes) == [None, 1]


def test_a_value_shows_its_origin_unless_the_user_has_taken_the_name():
    a, b = Value(2), Value(3)
    c = a * b
    assert (c.op, c.inputs, c.is_leaf) == (multiply, (a, b), False)
    assert (a.op, a.inputs, a.is_leaf) == (None, (), True)
    assert ((a * a).inputs, (2 * a).inputs, total([a, 1, b]).inputs) == ((a, a), (a,), (a, b))
    c.op, c.inputs, c.is_leaf = "mine", [], True
    c.backward()
    assert (c.op, a.grad, describe(c)) == ("mine", 3, "2 * 3")


def test_backward_from_a_given_upstream():
    x = Value(3)
    (x * x).backward(upstream=-2)
    assert x.grad == -12
    with pytest.raises(TypeError, match="upstream must be a real number"):
        (x * x).backward([1])
    assert x.grad == -12
