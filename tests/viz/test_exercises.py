import re
from pathlib import Path

import numpy as np
import pytest

from chalkgrad.engine import Value
from chalkgrad.viz.exercises import check, expect


@pytest.mark.parametrize(
    ("answer", "right", "reply"),
    [
        (Value(6), 6, "Right!"),
        ([Value(6)], 6, "Right!"),
        (np.array(6.005), 6, "Right!"),
        ([[Value(1), 2.0]], [[1, 2]], "Right!"),
        (None, 6, "Not tried yet."),
        (6.01, 6, "Not quite. Go through it"),
        (3, 6, "Not quite. Half."),
        (-6, 6, "Not quite. That is the right size, with the wrong sign."),
        ("6", 6, "Not quite. This needs one number, and you gave '6'."),
        (6, [6, 6], "Not quite. This needs 2 numbers, and you gave one number."),
        ([[1], [2, 3]], [1, 2], "Not quite. This needs 2 numbers, and you gave [[1], [2, 3]]."),
        (float("inf"), 6, "Not quite. Your answer holds an infinity"),
    ],
)
def test_an_answer_is_taken_or_gets_a_sentence(answer, right, reply, capsys):
    check(lambda: expect(answer, right, {"Half.": 3}))
    assert capsys.readouterr().out.startswith(reply)


def test_an_error_is_shown_at_the_students_line(capsys):
    def answer():
        return np.ones(2) @ weights  # noqa: F821

    check(lambda: expect(answer(), 6))
    said = capsys.readouterr().out
    assert "NameError" in said
    assert "return np.ones(2) @ weights" in said
    assert "run that cell first" in said


def test_the_lecturers_example(capsys):
    index = (Path(__file__).parents[2] / "notebooks/README.md").read_text("utf-8")
    example = re.search(r"```python\n(.*?)```", index, re.S)[1]
    exec(example, {})
    exec(example.replace("answer = 12", "answer = 8"), {})
    assert capsys.readouterr().out.splitlines() == [
        "Right! The exponent comes down as a factor.",
        "Not quite. That is the value, and not the slope.",
    ]
