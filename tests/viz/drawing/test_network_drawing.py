import pytest
from drawn_graphs import boxes, groups, mazur_net

from chalkgrad.engine import Value
from chalkgrad.nn import MLP, Neuron, half_squared_error
from chalkgrad.viz import draw_network

X, Y = [0.05, 0.1], [0.01, 0.99]
# From Mazur's worked example.
UNIT_5 = ["5", "b = 0.6", "z = 1.11", "a = 0.751", "δ = +0.138"]


def links(drawing):
    """(from, to) -> its attributes."""
    found = [line.split(maxsplit=3) for line in drawing.body if " -> " in line]
    return {(int(tail[1:]), int(head[1:])): rest for tail, _, head, rest in found}


def test_units_are_numbered_and_have_three_colours_and_links_are_labelled():
    drawing = draw_network(mazur_net())
    circles = [g[0].get("fill") for g in groups(drawing, "node") if g[0].tag.endswith("ellipse")]
    assert circles == ["#c9ebc4"] * 2 + ["#c9e6fa"] * 2 + ["#fdd9ae"] * 2
    shown = boxes(drawing)
    assert ["3", "b = 0.35"] in shown
    assert ["w1(2) +0.15"] in shown


def test_z_a_and_delta_are_shown_and_no_grad_changes():
    net = mazur_net()
    assert UNIT_5 in boxes(draw_network(net, X, Y))
    assert {p.grad for p in net.parameters()} == {0}


def test_a_pass_brings_its_own_deltas():
    net = mazur_net()
    run = net.forward(X)
    half_squared_error(run.outputs, Y).backward()
    assert UNIT_5 in boxes(draw_network(net, run))


def test_without_targets_delta_is_of_the_outputs_and_the_key_says_so():
    shown = boxes(draw_network(mazur_net(), X))
    assert [*UNIT_5[:4], "δ = +0.187"] in shown  # a(1 - a)
    assert any("sum of the outputs" in box[0] for box in shown)


def test_width_and_colour_show_size_and_sign():
    net = MLP(2, [1])
    net.weight(1, 3).data, net.weight(2, 3).data = -2, 0
    found = links(draw_network(net))
    assert '"#d55e00" penwidth=3.60' in found[1, 3]
    assert "penwidth=0.40" in found[2, 3]


def test_highlight_leaves_only_the_weights_paths_in_colour():
    net = mazur_net()
    found = links(draw_network(net, highlight=net.weight(1, 3)))
    assert {pair for pair, look in found.items() if "#0072b2" in look} == {(1, 3), (3, 5), (3, 6)}


def test_wide_layers_are_elided_but_keep_the_highlighted_units():
    net = MLP(784, [128, 10], seed=0)
    drawing = draw_network(net, [0.5] * 784, highlight=net.weight(400, 850))
    assert len(links(drawing)) == 2 * 8 * 8
    assert (400, 850) in links(drawing)
    hidden = [int(box[0].split()[1]) for box in boxes(drawing) if box[0].endswith("more")]
    assert sum(hidden) == 784 + 128 + 10 - 3 * 8


def test_frozen_and_diverged_weights_still_draw():
    net = MLP(2, [1])
    net.unit(3).w = [0.5, Value(float("nan"))]
    shown = boxes(draw_network(net, [1, 1]))
    assert ["+0.5"] in shown
    assert ["nan"] in shown


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda net: draw_network(Neuron(2)), TypeError, "MLP, not this Neuron"),
        (lambda net: draw_network(net, [1]), ValueError, "takes 2 input"),
        (lambda net: draw_network(net, y=Y), ValueError, "need an input"),
        (lambda net: draw_network(net, highlight=Value(1)), ValueError, "no weight or bias"),
        (lambda net: draw_network(net, highlight=(1, 3)), TypeError, r"net\.weight"),
        (lambda net: draw_network(net, max_units=1000), ValueError, "2 to 40"),
    ],
)
def test_mistakes_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(mazur_net())


def test_links_that_narrow_are_labelled_like_those_that_widen():
    source = draw_network(MLP(2, [3, 2], seed=0), [1, 2]).source
    assert '"w1-3"' in source and '"w3-6"' in source
