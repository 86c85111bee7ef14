import random
import re

import pytest
from drawn_graphs import (
    boxes,
    by_operators,
    lecture_loss,
    mazur_cost,
    moons_loss,
    recurrence,
    tangle,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from chalkgrad.engine import Value, topological_order, total
from chalkgrad.nn import MLP, Layer
from chalkgrad.viz import draw, step_through

BOTH_WAYS = pytest.mark.parametrize("run", [lambda net: net, by_operators], ids=["nn", "operators"])


def box_count(drawing):
    return len(re.findall(r"^\tb\d+ \[", drawing.source, re.MULTILINE))


def width(drawing):
    return float(re.search(r'width="([\d.]+)pt"', drawing.svg())[1])


@BOTH_WAYS
def test_the_lectures_loss_folds_by_layer_and_fits_a_cell(run):
    loss = lecture_loss(run)
    loss.backward()
    drawing = draw(loss, level="layer")
    shown = [box[:3] for box in boxes(drawing)]
    for example in "1234":
        assert ["layer 3", "4 tanh neurons", f"example {example}"] in shown
    assert width(drawing) < 950  # so that at 900 pixels the smallest text is over 9 pixels high


@BOTH_WAYS
def test_the_moons_loss_folds_by_example(run):
    loss = moons_loss(run, points=20)
    loss.backward()
    drawing = draw(loss, level="example")
    shown = boxes(drawing)
    assert ["layer 3", "16 relu neurons", "20 examples"] in [box[:3] for box in shown]
    assert ["layer 3 weights", "256 weights, 16 biases"] in [box[:2] for box in shown]
    assert "40 inputs" in [box[0] for box in shown]
    assert len(shown) < 20
    assert width(drawing) < 950


def test_a_folded_box_gives_the_range_of_its_values_and_gradients():
    xs = [Value(i) for i in range(2000)]
    root = sum(x * (i - 500) for i, x in enumerate(xs))
    root.backward()
    assert ["2,000 values", "0 … 1999", "grad -500 … +1499"] in boxes(draw(root, level="example"))


def test_a_nan_is_not_lost_in_a_range():
    root = total([Value(i) for i in range(99)] + [Value(float("nan"))])
    assert ["100 values", "0 … nan"] in boxes(draw(root, level="example"))


def test_levels_override_the_size():
    cost = mazur_cost()
    counts = [box_count(draw(cost, level=level)) for level in (None, "op", "neuron", "layer")]
    assert counts == [23, 23, 2 + 4 + 1, 1 + 2 + 2 + 1]
    assert box_count(draw(lecture_loss(), level="op")) == 41 + 4 * (18 + 3) - 1  # sum's 0 +


def test_neurons_are_found_with_inputs_first_and_a_tanh_made_of_exp():
    def neuron(xs):
        e = (2 * sum((x * Value(0.1) for x in xs), Value(0))).exp()
        return (e - 1) / (e + 1)

    xs = [Value(1), Value(2), Value(3)]
    hidden = [neuron(xs) for _ in range(5)]
    shown = [box[:2] for box in boxes(draw(neuron(hidden), level="layer"))]
    assert ["layer 2", "5 neurons"] in shown
    assert ["layer 2 weights", "15 weights, 5 biases"] in shown
    assert ["3 inputs", "1 … 3"] in shown


def test_a_long_chain_folds_into_runs_that_account_for_every_op():
    y = x = Value(0.5)
    for _ in range(20_000):
        y = y.sin()
    shown = boxes(draw(y, highlight=[topological_order(y)]))
    runs = [int(re.search(r"([\d,]+) ops", box[0])[1].replace(",", "")) for box in shown[1:-1]]
    assert shown[0] == [f"x = {x.data}"]
    assert len(runs) > 1
    assert sum(runs) == 19_999


@pytest.mark.parametrize("show", [draw, step_through])
def test_an_unfolded_drawing_past_the_limit_is_refused(show):
    with pytest.raises(ValueError, match=r'2,001 nodes.*level="neuron".*level="layer".*focus='):
        show(total(Value(i) for i in range(2000)), level="op")
    with pytest.raises(ValueError, match=r'links.*level="layer"'):
        show(MLP(2, [90, 90, 1])([1, 2]), level="neuron")
    assert box_count(draw(total(Value(i) for i in range(1999)), level="op")) == 2000


def test_focus_opens_one_neighbourhood():
    net = MLP(2, [16, 16, 1], seed=0)
    passes = [net.forward([i, 1]) for i in range(50)]
    loss = sum(run.outputs[0] ** 2 for run in passes)
    closed, opened = boxes(draw(loss)), boxes(draw(loss, focus=passes[3].a(7)))
    wanted = ["a7(2) = relu(z7(2))", f"{passes[3].a(7).data:.4g}"]
    assert wanted in opened
    assert wanted not in closed
    assert len(opened) < 25


@settings(max_examples=150)
@given(st.integers(), st.sampled_from([None, "neuron", "layer", "example"]), st.booleans())
def test_any_graph_folds_without_loops_and_steps_to_the_right_gradients(seed, level, focused):
    rng = random.Random(seed)
    root = tangle(rng)
    order = topological_order(root)
    passes = step_through(root, level=level, focus=rng.choice(order) if focused else None).passes
    diagram = passes.diagram
    assert all(tail.number < head.number for tail, head in diagram.links)
    assert sum(len(box.members) for box in diagram.boxes) == len(order)
    assert level or focused or len(diagram.boxes) <= 60
    root.backward()
    for move in passes.moves:
        if not move.waiting and not move.taker.folded:
            shown = float(move.gradient[0][0])
            assert shown == pytest.approx(move.step.input.grad, rel=1e-3, abs=1e-14)


def test_a_long_recurrence_folds_into_runs_of_whole_steps():
    titles = [box[0] for box in boxes(draw(recurrence(30)[0]))]
    spans = [title.split("steps ")[1] for title in titles if "steps" in title]
    assert spans == ["1–6", "7–12", "13–18", "19–24", "25–30"]


def test_a_layer_that_reads_its_own_output_takes_steps():
    layer, state = Layer(4, 3, activation="tanh", seed=0), [0, 0, 0]
    for time in range(6):
        state = layer([*state, time])
    shown = str(boxes(draw(total(state), level="layer")))
    assert "step 6" in shown and "layer 2 weights" in shown
    assert "example" not in shown and "layer 7" not in shown


def test_layers_are_counted_through_whatever_lies_between_them():
    first, second = Layer(2, 2, seed=0), Layer(2, 2, seed=1)
    xs = [Value(1), Value(2)]
    skipped = [a + x for a, x in zip(first(xs), xs, strict=True)]
    assert "layer 3" in [box[0] for box in boxes(draw(total(second(skipped)), level="layer"))]


def test_inputs_that_are_wrapped_anew_for_each_product_still_make_one_layer():
    hidden = [sum((Value(0.5) * Value(x) for x in (1, 2)), Value(0)).relu() for _ in range(4)]
    shown = [box[:2] for box in boxes(draw(total(hidden), level="layer"))]
    assert ["layer 2", "4 relu neurons"] in shown


def test_a_unit_written_x_times_w_is_one_neuron():
    w, b = Value(0.5), Value(-1)
    loss = (Value(4) * w + b).relu() + (Value(1) * w + b).relu()
    assert ["1 relu neuron", "2 examples"] in [
        box[1:3] for box in boxes(draw(loss, level="example"))
    ]
