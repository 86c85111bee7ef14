import re

import pytest
from drawn_graphs import lecture_loss, lecture_neuron, mazur_cost
from slides import compile_slides
from textbook_programs import pendulum

from chalkgrad.engine import Value, trace
from chalkgrad.viz import step_through


def rows(latex):
    return [
        re.findall(r"\$\{(.*?)\}\$(?= &| \\\\)", line) for line in latex.splitlines() if "$" in line
    ]


def test_the_table_has_both_passes():
    x = Value(3)
    y = x * x
    assert rows(step_through(y).latex) == [
        ["x", r"\text{given}", "3"],
        ["y", r"x\cdot x", "9"],
        [r"y\to x", "x", "1", "3", "3", "3"],
        [r"y\to x", "x", "1", "3", "3", "6"],
    ]


@pytest.mark.parametrize(
    ("make", "level"), [(lecture_neuron, None), (lecture_loss, "layer"), (pendulum, None)]
)
def test_each_row_of_the_table_holds(make, level):
    latex = step_through(make(), level=level).latex
    backward = [row[2:5] for row in rows(latex) if len(row) == 6]
    for cells in backward:
        upstream, local, share = (float(re.sub(r"\\times 10\^\{(.*)\}", r"e\1", x)) for x in cells)
        assert upstream * local == pytest.approx(share, rel=1e-3)
    assert backward


def test_it_compiles_and_no_slide_is_overfull(tmp_path):
    labels = ["x₁", "θ₁", "ϵ", "∂L", r"50% & $\end{tabular}"]
    labelled = sum(Value(k, label=label).sigmoid() for k, label in enumerate(labels))
    roots = [lecture_neuron(), mazur_cost(), pendulum(), labelled]
    pieces = [step_through(root, quiz=True).latex for root in roots[:2]]
    pieces += [step_through(root).latex for root in roots]
    overfull, slides = compile_slides(tmp_path, pieces)
    assert overfull == [] and slides > len(pieces)


def test_a_quiz_that_could_not_be_solved_is_refused():
    with pytest.raises(ValueError, match="could not be solved"):
        _ = step_through(pendulum(), quiz=True).latex


def test_a_label_cannot_break_the_table():
    latex = step_through(Value(1, label=r"50% & $\end{tabular}").exp()).latex
    assert latex.count(r"\end{tabular}") == 2
    assert not re.search(r"(?<!\\)%", latex)


def test_there_is_a_picture_for_each_step_and_nothing_moves(tmp_path):
    x = Value(3)
    with trace():
        y = x * x
    frames = [path.read_text("utf-8") for path in step_through(y).save_frames(tmp_path / "new")]
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == [
        f"step-00{place}.svg" for place in range(1, 6)
    ]
    assert (
        len({tuple(re.findall('viewBox=".*?"|<rect x=".*?" y=".*?"', svg)) for svg in frames}) == 1
    )
    assert [re.findall(r">([-+]?\d+)<", svg) for svg in frames] == [
        *(["3"], ["3", "9"], ["3", "9", "+1"], ["3", "+3", "9", "+1"], ["3", "+6", "9", "+1"])
    ]
    assert "y = x * x" in frames[-1].replace("\xa0", " ")


def test_frames_that_cannot_be_made_leave_nothing(tmp_path):
    with pytest.raises(ValueError, match=r'"\.png"'):
        step_through(Value(1).exp()).save_frames(tmp_path / "new", suffix=".gif")
    with pytest.raises(ValueError, match="the limit is 1,000"):
        step_through(pendulum(steps=50), level="op").save_frames(tmp_path / "new")
    assert not list(tmp_path.iterdir())
