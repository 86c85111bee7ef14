"""Deep graphs are sorted, pickled, copied and freed without recursion."""

import copy
import gc
import io
import pickle
import weakref

import pytest

from chalkgrad.engine import Op, Value, grad, softmax, topological_order
from chalkgrad.engine.graph.view import has_gradient
from chalkgrad.nn import MLP, SGD, half_squared_error

COPIERS = [copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))]


def chain(length):
    y = x = Value(1.0)
    for _ in range(length - 1):
        y = y + 1.0
    return x, y


def test_a_chain_of_a_million():
    gc.collect()
    gc.disable()
    try:
        x, y = chain(1_000_000)
        y.backward()
        assert repr(y) == "Value(data=1000000.0, grad=1.0)"
        for copier in COPIERS:
            new_y, new_x = copier((y, x))
            new_y.backward()
            assert (new_y.data, new_x.grad, x.grad) == (1e6, 2, 1)
        bottoms = weakref.ref(x), weakref.ref(new_x)
        del x, y, new_x, new_y
        assert [bottom() for bottom in bottoms] == [None, None]
        assert gc.collect() == 0
    finally:
        gc.enable()


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("order", [1, -1])
def test_a_copied_loss_trains_the_copied_net(copier, order):
    net = MLP(2, [3, 1], activation="tanh", seed=0)
    loss = half_squared_error(net([1, 2]), 5)
    new_loss, new_net = copier((loss, net)[::order])[::order]
    assert new_net([3, 4]).data == net([3, 4]).data
    new_loss.backward()
    assert [p.grad for p in new_net.parameters()] == grad(loss, net.parameters())
    SGD(new_net.parameters(), 0.01).step()
    assert half_squared_error(new_net([1, 2]), 5) < loss
    assert {p.grad for p in net.parameters()} == {0}


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("order", [1, -1])
def test_every_node_of_a_deep_graph_in_one_copy(copier, order):
    nodes = topological_order(chain(30_000)[1])
    copies = copier(nodes[::order])[::order]
    assert topological_order(copies[-1]) == copies


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_keeps_labels_attributes_and_rules(copier):
    x = Value(2, label="x")
    y = softmax([x, x.tanh()])[1]
    x.m, x.friend = [0.5], y
    [slope] = grad(y, [x], create_graph=True)
    new_slope, new_x, new_y = copier((slope, x, y))
    assert (new_x.label, new_x.m, new_x.friend) == ("x", [0.5], new_y)
    assert new_x.m is not x.m and not has_gradient(new_y)
    assert grad(new_slope, [new_x]) == grad(slope, [x])


def test_picklers_that_take_turns():
    y = chain(5000)[1]
    files = io.BytesIO(), io.BytesIO()
    picklers = [pickle.Pickler(file) for file in files]
    for extra in range(2):
        for _ in range(5000 * extra):
            y = y + 1
        for pickler in picklers:
            pickler.dump(y)
    for file in files:
        reader = pickle.Unpickler(io.BytesIO(file.getvalue()))
        assert [len(topological_order(reader.load())) for _ in range(2)] == [5000, 10_000]


def test_a_shallow_copy_shares_its_inputs():
    x = Value(3)
    copy.copy(x * x).backward()
    assert x.grad == 6


def test_an_op_of_ones_own_is_shared_by_a_deep_copy():
    x = Value(2)
    new_y, new_x = copy.deepcopy((Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)(x), x))
    assert grad(new_y, [new_x]) == [12]
