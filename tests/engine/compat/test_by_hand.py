"""Ops added as microgpt adds them, and Value subclassed as micrograd's is."""

import math

import pytest

from chalkgrad.engine import Value, grad, steps


def test_local_slopes_in_third_place():
    x = Value(0.5)
    t = math.tanh(x.data)
    y = 3 * Value(t, (x,), (1 - t * t,))
    y.backward()
    assert x.grad == grad(y, [x])[0] == steps(y)[-1].total == 3 * (1 - t * t)


def test_a_child_that_is_there_twice_gets_both_shares():
    x = Value(3)
    Value(9, (x, x), (3, 3)).backward()
    assert x.grad == 6


def test_slopes_that_do_not_fit_the_children():
    with pytest.raises(ValueError, match="not 2 for 1"):
        Value(1, (Value(2),), (1, 2))
    with pytest.raises(TypeError, match="each local slope"):
        Value(1, (Value(2),), (Value(2),))


class Own(Value):
    def __add__(self, other):
        other = other if isinstance(other, Value) else Own(other)
        return Own(self.data + other.data, (self, other), (1, 1))

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Own(other)
        return Own(self.data * other.data, (self, other), (other.data, self.data))


@pytest.mark.parametrize(
    ("f", "value", "slope"),
    [
        (lambda x: 1 + x, 5, 1),
        (lambda x: 3 * x, 12, 3),
        (lambda x: -x, -4, -1),
        (lambda x: x - 1, 3, 1),
        (lambda x: 1 - x, -3, -1),
        (lambda x: x / 2, 2, 0.5),
        (lambda x: sum([x, x]), 8, 2),
    ],
)
def test_a_subclass_is_reached_through_every_operator(f, value, slope):
    x = Own(4)
    y = f(x)
    y.backward()
    assert (type(y), y.data, x.grad) == (Own, value, slope)


def test_a_subclass_that_changes_no_operator_keeps_ours():
    class Named(Value):
        pass

    assert (Named(49) / 49).data == 1
