import io

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

from chalkgrad.engine import Value
from chalkgrad.nn import MLP, History, Neuron
from chalkgrad.viz import plot_boundary, plot_history, plot_weights

matplotlib.use("agg")
X = np.array([[0.0, 0], [0.25, 1], [1, 0], [2, 1]])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def legend_of(ax):
    ax.figure.savefig(io.BytesIO())  # bad mathtext would raise here
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_histories_in_every_form():
    a, b = History([4.0, 2.0]), History([3.0, 1.0, 0.001])
    for ax in (plot_history(a, b), plot_history([a, b]), plot_history({"a": a, "b": b.loss})):
        assert [list(line.get_ydata()) for line in ax.lines] == [a.loss, b.loss]
        assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_yscale()) == ("epoch", "loss", "log")
    ax = pyplot.gca()
    assert plot_history([Value(2), Value(1)], ax=ax) is ax
    assert list(ax.lines[-1].get_ydata()) == [2, 1]


def test_names_stay_text():
    names = [r"$\nope$", "_hidden"]
    assert legend_of(plot_history(dict.fromkeys(names, (1, 2)))) == names
    ax = plot_weights([[1, 2]], inputs=names)
    legend_of(ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == names


@pytest.mark.parametrize(
    ("activation", "bias", "Y"),
    [
        (None, -0.4, [-1, -1, 1, 1]),  # a score
        ("sigmoid", -0.4, [0, 0, 1, 1]),  # a probability
        (None, 0.1, [0, 0, 1, 1]),  # a fitted target
    ],
)
def test_the_boundary_is_where_the_answer_changes(activation, bias, Y):
    neuron = Neuron(2, activation=activation, init=lambda *_: ([1.0, 0.0], bias))
    ax = plot_boundary(neuron, X, Y, resolution=40)
    line = ax.collections[1].get_paths()[0].vertices
    assert line[:, 0] == pytest.approx(0.4, abs=1e-3)
    assert legend_of(ax) == [f"y = {Y[0]}", "y = 1"]


def test_outputs_just_below_a_target_of_0_are_still_cut_halfway():
    neuron = Neuron(2, activation=None, init=lambda *_: ([1.0, 0.0], -1e-9))
    ax = plot_boundary(neuron, [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 1], resolution=40)
    assert ax.collections[1].get_paths()[0].vertices[:, 0] == pytest.approx(0.5, abs=1e-3)


def test_a_boundary_between_three_classes():
    ax = plot_boundary(MLP(2, [3], seed=0), X, np.eye(3)[[0, 1, 2, 2]], resolution=20)
    assert legend_of(ax) == ["y = 0", "y = 1", "y = 2"]


def test_a_squares_area_is_its_weight():
    squares = plot_weights([[4, -1]]).collections[0]
    big, small = (np.ptp(path.vertices[:, 0]) ** 2 for path in squares.get_paths())
    assert big / small == pytest.approx(4)
    assert [matplotlib.colors.to_hex(c) for c in squares.get_facecolor()] == ["#0072b2", "#d55e00"]


def test_an_mlps_units_keep_their_numbers():
    ax = plot_weights(MLP(2, [2, 2]), layer=3)
    assert [t.get_text() for t in (*ax.get_xticklabels(), *ax.get_yticklabels())] == list("3456")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: plot_history(3), "what fit returned"),
        (lambda: plot_history([1, 2], labels="ab"), "one name for each"),
        (lambda: plot_boundary(MLP(3, [1]), np.ones((4, 3))), "two columns"),
        (lambda: plot_boundary(MLP(2, [1]), X, [1]), "4 rows"),
        (lambda: plot_weights(MLP(2, [1]), layer=1), "layer 1 is the input"),
        (lambda: plot_weights("w"), "a matrix"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
