import re

import array_programs
import numpy as np
import pytest
from drawn_graphs import SVG, boxes, groups, lecture_loss, lines, moons_loss
from textbook_programs import pendulum, transformer

from chalkgrad.engine import Value
from chalkgrad.nn import MLP, cross_entropy
from chalkgrad.viz import draw
from chalkgrad.viz.drawing.boxes import Diagram


def test_a_box_has_a_name_a_rule_a_shape_and_grids_of_values_and_gradients():
    W, x = Value.array([[1, 2], [3, 4]], "W"), np.array([5.0, 6.0])
    z = W @ x
    L = (z * np.array([1, -1])).sum()
    L.backward()
    shown = boxes(draw(L, level="array"))
    assert ["W", "2 × 2", "1", "2", "3", "4", "grad", "+5", "+6", "-5", "-6"] in shown
    assert ["z = W x", "2 values", "17", "39", "grad", "+1", "-1"] in shown
    assert ["x", "2 values", "5", "6"] in shown


def test_arrays_are_the_default_wherever_a_graph_of_them_would_be_folded():
    assert Diagram.of(lecture_loss()).arrays and Diagram.of(array_programs.batch()).arrays
    assert not Diagram.of(array_programs.mlp()).arrays  # which is small enough to draw in full
    assert not Diagram.of(pendulum()).arrays


def test_a_heat_map_puts_each_sign_and_size_where_its_entry_is():
    numbers = np.zeros((40, 16))
    numbers[0, 0], numbers[-1, -1] = 6, -1
    W = Value.array(numbers, "W")
    (box,) = [g for g in groups(draw(W.sum()), "node") if lines(g)[0] == "W"]
    assert lines(box) == ["W", "40 × 16", "-1 … 6"]
    squares = {path.get("fill"): path for path in box.iter(f"{SVG}path")}
    blue, orange = squares["#0072b2"], squares["#d55e00"]
    assert float(blue.get("opacity")) == 1 > float(orange.get("opacity"))
    first, last = (
        np.array(re.findall(r"M(\S+) (\S+?)h", x.get("d")), float) for x in (blue, orange)
    )
    assert (last - first).tolist() == [pytest.approx([15 * 5, 15 * 5], abs=0.1)]


def test_a_small_net_fits_a_slide_and_a_large_one_a_small_file():
    loss = cross_entropy(MLP(3, [4, 3], seed=0)([1, 2, -1]), 2)
    loss.backward()
    size = re.search(r'width="(\d+)pt" height="(\d+)pt"', draw(loss, level="array").svg())
    assert int(size[1]) <= 1280 * 3 / 4 and int(size[2]) <= 720 * 3 / 4
    loss = moons_loss(points=30)
    loss.backward()
    assert len(draw(loss).svg()) < 150_000


def test_several_roots_and_a_focus_at_the_level_of_arrays():
    net = MLP(3, [4, 2], seed=0)
    drawing = draw(net([1, 2, 3]), level="array", focus=net.weight(1, 4))
    (outlined,) = [lines(g) for g in groups(drawing, "node") if g[0].get("stroke") == "#7a3fd1"]
    assert outlined[:2] == ["W(2)", "4 × 3"]
    assert len(boxes(drawing)) == 8


def test_an_array_that_has_been_trained_since_says_so():
    W = Value.array([[1, 2], [3, 4]], "W")
    L = (W @ np.array([5, 6])).sum()
    W[0, 0].data = 9
    assert "changed since this pass" in draw(L, level="array").source


@pytest.mark.parametrize("program", [pendulum, transformer])
def test_arrays_are_not_sought_where_there_would_plainly_be_too_many(program):
    diagram = Diagram.of(program())
    assert diagram.by_lines and "rules" not in vars(diagram.shown)
