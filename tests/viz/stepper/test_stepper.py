import re
import subprocess
import sys

import pytest
from drawn_graphs import lecture_loss, lecture_neuron, moons_loss
from hypothesis import given, settings

from chalkgrad import nn
from chalkgrad.engine import Op, Value, log_softmax, softmax, steps, topological_order, weighted_sum
from chalkgrad.engine.check import expressions
from chalkgrad.viz import draw, step_through


def backward_rows(stepper):
    rows = str(stepper).split("Backward pass")[1].split("\n\n")[0].splitlines()[2:]
    return [row.split() for row in rows]


def test_the_text_has_the_lectures_numbers_in_aligned_columns():
    stepper = step_through(lecture_neuron())
    assert re.search(r"o += tanh\(n\) += 0.707107", str(stepper))
    totals = {row[2]: float(row[8]) for row in backward_rows(stepper)}
    assert [totals[name] for name in ("x1", "x2", "w1", "w2", "b")] == [-1.5, 0.5, 1, 0, 0.5]
    assert len({line.index("×") for line in str(stepper).splitlines() if "×" in line}) == 1


@settings(max_examples=60)
@given(expressions())
def test_the_last_totals_are_backwards_bit_for_bit_and_no_grad_changes(program):
    root = program(*map(Value, program.point))
    order = topological_order(root)
    stepper = step_through(root)
    str(stepper), draw(root)
    assert {node.grad for node in order} == {0}
    moves = stepper.passes.moves
    assert repr([move.step for move in moves]) == repr(steps(root))
    root.backward()
    for node, total in {move.step.input: move.step.total for move in moves}.items():
        assert total.hex() == node.grad.hex()


def test_it_shows_the_pass_that_was_recorded():
    a, b = Value(2), Value(3)
    c = a * b
    b.data = 10
    text = str(step_through(c))
    assert "b = 3\n" in text
    assert "stale:" in text


def test_a_closed_edge_is_said_to_be_closed():
    x = Value(0)
    text = str(step_through((x.sqrt() - 1).relu()))
    assert "this edge is closed" in text
    assert re.search(r"0 × +inf = +0 .*no open path", text)


def test_text_folds_much_later_than_the_picture():
    loss = lecture_loss()
    assert len(backward_rows(step_through(loss))) == len(steps(loss)) - 1  # sum's `0 +`
    assert len(backward_rows(step_through(loss, level="layer"))) < 50
    assert "the largest of 27,200 shares" in str(step_through(moons_loss(), level="example"))


def test_a_lone_value_can_be_stepped():
    assert "<img" in step_through(Value(1))._repr_html_()


def test_printing_loads_no_graphviz():
    program = (
        "import sys; from chalkgrad.engine import Value; from chalkgrad.viz import step_through\n"
        "str(step_through(Value(1).exp())); sys.exit('graphviz' in sys.modules)"
    )
    assert subprocess.call([sys.executable, "-c", program]) == 0


def test_fifty_boxes_take_under_200_kb(tmp_path):
    root = Value(0.5)
    for i in range(16):
        root = (root * Value(i / 7 - 1)).tanh()
    root = root.exp()
    root.backward()
    assert len(topological_order(root)) == 50
    stepper = step_through(root)
    assert len((stepper._repr_html_() + str(stepper)).encode()) < 200_000
    assert stepper.save_as(tmp_path / "page.html").stat().st_size < 200_000
    assert len("".join(draw(root)._repr_mimebundle_().values()).encode()) < 200_000


def test_rules_and_formulas_read_as_a_lecturer_would_write_them():
    a, b = Value(0), Value(2)
    loss = nn.cross_entropy([a, b], 1)
    assert "cross_entropy([a, b], 1)" in str(step_through(loss))
    assert "∂loss/∂b = softmax(a, b)[1] − 1" in str(step_through(loss))
    assert "0 (as a = 0)" in str(step_through(abs(a)))
    assert "b + a·1" in str(step_through(weighted_sum([a], [1], b)))


def test_a_bundles_total_counts_all_of_its_shares():
    loss = moons_loss()
    moves = step_through(loss, level="example").passes.moves
    loss.backward()
    complete = [move.step for move in moves if not move.waiting]
    assert any(move.others for move in moves if not move.waiting)
    assert [step.total for step in complete] == pytest.approx([s.input.grad for s in complete])


def test_a_constant_has_the_digits_that_its_line_needs():
    a = Value(1.00002)
    assert "a − 1.00001 = 1e-05" in str(step_through(a - 1.00001))


def test_a_long_softmax_is_spelled_out():
    a, b, c, d, e = map(Value, range(5))
    share = softmax([a, b, c, d, e])[1]
    text = re.sub(" +", " ", str(step_through(share)))
    assert "v_1 = max(a, b, …, e) = 4" in text
    assert "v_2 = exp(a − max) + … + exp(e − max) − 1 = 0.571317" in text
    assert "share = exp(b − v_1)/(1 + v_2)" in text
    assert "∂share/∂b = share\n" in text and "∂share/∂v_1 = −share\n" in text


@pytest.mark.parametrize("function", [softmax, log_softmax])
def test_a_long_softmaxs_rules_name_no_threshold(function):
    a, b, c, d, e = map(Value, [0, 1, 2, 3, 40])
    low, *_, top = function([a, b, c, d, e])
    text = str(step_through(low + top))
    assert re.findall(r"(\S+) = (\S+) \(as (.*)\)", text) == [
        (f"∂top/∂{name}", "0", "e = v_1, so they cancel") for name in ("e", "v_1")
    ]


def test_a_factor_taken_three_times_is_not_squared_twice():
    x = Value(2)
    y = Op("quartic", lambda x: x**4 / 4, lambda y, x: x * x * x)(x)
    assert str(step_through(y)).endswith("∂y/∂x = x²·x")
