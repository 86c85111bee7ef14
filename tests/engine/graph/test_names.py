import pytest

from chalkgrad.engine import Value, tanh, trace
from chalkgrad.engine.graph.names import Names
from chalkgrad.engine.graph.view import GraphView


def named(root, *wanted):
    """A helper with parameters of its own, as a lecturer's `key(root, wrt)` has."""
    graph = GraphView(root)
    return [str(name) for name in map(Names(graph), wanted or graph.nodes)]


def key(root, wrt):
    return named(root, root, wrt)


def test_a_helpers_parameter_does_not_hide_its_callers_variable():
    w, W = Value(2), [[Value(3), Value(4), Value(5)]]
    L = w * W[0][1]
    assert key(L, w) == ["L", "w"]
    assert key(L, W[0][1]) == ["L", "W[0][1]"]
    assert key(L * 2, w) == ["root", "w"]  # nobody else has a name for it


def test_a_parameter_keeps_its_name_beside_a_list_in_the_same_call():
    def neuron(w, b):
        parameters = [w, b]
        return named(w + b, *parameters)

    assert neuron(Value(1), Value(2)) == ["w", "b"]


def test_a_label_and_then_a_traced_name_win():
    def build():
        w, x = Value(2), Value(3, label="input")
        with trace():
            L = w * x
        return L, w, x

    result, weight, other = build()
    assert named(result, result, weight, other) == ["L", "w", "input"]
    assert key(*build()[:2]) == ["L", "w"]


def test_a_starting_state_is_step_zero():
    w = Value(0.5)
    with trace():
        h = Value(0.1)
        for _ in range(3):
            h = tanh(w * h)
    assert [name for name in named(h) if name[0] == "h"] == ["h^(0)", "h^(1)", "h^(2)", "h"]


def test_so_is_a_starting_state_from_before_the_trace():
    w, h = Value(0.5), [Value(0.1), Value(0.2)]
    with trace():
        for _ in range(2):
            h = [tanh(w * x) for x in h]
    assert [name for name in named(h[1]) if name[0] == "h"] == ["h[1]^(0)", "h[1]^(1)", "h[1]"]


def test_the_entries_of_one_list_have_one_count():
    def program():
        w, rows = Value(0.5), []
        with trace():
            for length in (1, 2, 3):
                scores = [w * k for k in range(length)]
                rows.append(sum(scores) * 2)
            loss = sum(rows)
        return loss

    assert sorted({name for name in named(program()) if name.startswith("scores")}) == [
        *("scores[0]^(1)", "scores[0]^(2)", "scores[0]^(3)"),
        *("scores[1]^(2)", "scores[1]^(3)", "scores[2]^(3)"),
    ]


@pytest.mark.parametrize(
    ("formula", "is_network"),
    [
        (lambda w, x, y, u, b: tanh(w * x) * y + x * w, False),
        (lambda w, x, y, u, b: tanh(w * x) * y + u * b, False),
        (lambda w, x, y, u, b: tanh(tanh(w * x + b) * x + u), False),
        (lambda w, x, y, u, b: tanh(u * tanh(w * x + b) + y), True),
        (lambda w, x, y, u, b: y * tanh(w * x) + b * tanh(u * x), True),
    ],
)
def test_only_a_network_gets_a_networks_names(formula, is_network):
    root = formula(*(Value(0.5, label=letter) for letter in "wxyub"))
    assert any("^(" in name for name in named(root)) == is_network


def test_a_label_that_two_nodes_have_is_counted():
    first, second = Value(2, label="w"), Value(3, label="w")
    names = Names(GraphView(first * second))
    assert [str(names(x)) for x in (first, second)] == ["w^(1)", "w^(2)"]
