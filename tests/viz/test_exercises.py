import re
from pathlib import Path

import numpy as np
import pytest

from chalkgrad.engine import Value
from chalkgrad.viz.exercises import NotQuite, check, expect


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


@pytest.fixture
def reply_to(tmp_path, capsys):
    """Runs a lesson, a student's answer and its check, each from a file as a cell is."""

    def reply(answer):
        names = {}
        for number, cell in enumerate([LESSON, answer, CHECK]):
            (path := tmp_path / f"cell{number}.py").write_text(cell)
            exec(compile(cell, path, "exec"), names)
        return capsys.readouterr().out

    return reply


LESSON = """
from math import prod
from chalkgrad.viz.exercises import checker, expect
def paths(sizes, *, skipped=2):
    return prod(sizes[skipped:])
check_exercise = checker(globals())
"""
CHECK = """
@check_exercise
def exercise_1(count):
    for sizes in ([3, 4, 5, 2], [2, 7, 3, 3, 4]):
        expect(count(sizes), paths(sizes), {"Do not add.": sum(sizes[2:])})
"""


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        (
            "import math\ndef count(s): return math.prod(s[2:])\nprod = paths = sum = expect = 0",
            "Right",
        ),
        ("def count(s): return sum(s[2:])", "Not quite. Do not add."),
        ("def count(s): return 10", "Not quite. Go through"),  # the sum, in the second case alone
        ("def count(s): return 7", "Not quite. Go through"),  # and in the first alone
        ("def count(s): return None", "Not tried yet"),
        ("def counts(s): return 1", "Not tried yet. Run the cell that defines count,"),
        ("def count(s): prod(s[2:])", "Not quite. Your function gave back None"),
        ("def count(s):\n  if len(s) == 4: return 10", "Not quite. Your function gave back None"),
        (
            "def count(s): return paths(0)",
            r".*TypeError.*\n    def count\(s\): return paths\(0\)\n$",
        ),
        (
            "def one(): return 1 / 0\ndef count(s): return one()",
            r".*\n    def one\(\): return 1 / 0",
        ),
    ],
)
def test_a_lessons_check_is_true_to_what_the_student_wrote(answer, reply, reply_to):
    assert re.match(reply, reply_to(answer))


def test_an_error_beneath_a_library_is_shown_at_the_students_line(capsys):
    def answer(row):
        return np.ones(3) @ row

    check(lambda: np.apply_along_axis(lambda row: answer(row), 0, np.eye(2)))
    assert capsys.readouterr().out.endswith("    return np.ones(3) @ row\n")


def doubled(x):
    2 * x


unanswered = None


def test_a_plain_check_tells_a_missing_return_from_a_missing_answer(capsys):
    check(lambda: expect(doubled(3), 6))
    assert "`return` missing" in capsys.readouterr().out
    check(lambda: expect(unanswered, doubled(3) or 6))
    assert capsys.readouterr().out.startswith("Not tried yet")


def test_outside_a_check_a_wrong_answer_raises():
    with pytest.raises(NotQuite, match="Half"):
        expect(3, 6, {"Half.": 3})


def test_the_lecturers_example(capsys):
    index = (Path(__file__).parents[2] / "notebooks/README.md").read_text("utf-8")
    example = re.search(r"```python\n(.*?)```", index, re.S)[1]
    exec(example, {})
    exec(example.replace("answer = 12", "answer = 8"), {})
    assert capsys.readouterr().out.splitlines() == [
        "Right! The exponent comes down as a factor.",
        "Not quite. That is the value, and not the slope.",
    ]
