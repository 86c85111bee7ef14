"""Each sheet is solved from its own text, with NumPy alone, and held against its key."""

import re

import array_programs
import numpy as np
import pytest
from drawn_graphs import boxes, lecture_loss, recurrence
from textbook_programs import pendulum

from chalkgrad.engine import Value, total
from chalkgrad.nn import MLP, cross_entropy, half_squared_error
from chalkgrad.viz import draw, draw_network

FUNCTIONS = {
    "relu": lambda z: z * (np.real(z) > 0),
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "np": np,
    "cross_entropy": lambda z, y: (
        np.log(np.sum(np.exp(z))) - (z[y] if np.isscalar(y) else np.dot(z, y))
    ),
}
STEP = 1e-30j  # a complex step gives a slope to the last digit


def as_python(text):
    text = re.sub(r"(?<=\d)\((\d)\)", r"_\1", text)  # w3(2)
    text = re.sub(r"(?<=\))2", "**2", text)
    return text.replace("·", "*").replace("−", "-").replace("½", "0.5")


def read(drawing):
    """Each box's name, its formula or None, and what it shows as its value and gradient."""
    for *words, value, gradient in ([" ", *box] for box in boxes(drawing)):
        if " = " in value:
            yield as_python(value.split(" = ")[0]), None, value.split(" = ")[1], gradient[5:]
        else:
            name, formula = re.split(" = | ", " ".join(words).strip(), maxsplit=1)
            yield as_python(name), as_python(formula), value, gradient[5:]


def solve(sheet, nudged=None):
    known, waiting = dict(FUNCTIONS), list(sheet)
    for _ in sheet:
        box = next(x for x in waiting if {*compile(x[1] or "0", "", "eval").co_names} <= {*known})
        waiting.remove(box)
        name, formula, value, _ = box
        known[name] = (eval(formula, known) if formula else float(value)) + STEP * (name == nudged)
    return known


@pytest.mark.parametrize(
    "make",
    [
        lambda: half_squared_error(MLP(3, [4, 2], seed=0)([71, 72, 73]), [81, 82]),
        lambda: cross_entropy(MLP(6, [5], seed=1)([0.5, -1, 2, 0.25, 1.5, -0.75]), 3),
        lambda: (Value(273.25, label="t") - 273.15) / Value(2, label="u") - Value(1.5, label="w"),
    ],
)
def test_a_sheets_given_numbers_recompute_its_key(make):
    loss = make()
    sheet = list(read(draw(loss, hide="results", level="op")))
    assert all((value == "____") == bool(formula) for _, formula, value, _ in sheet)
    loss.backward()
    solved = solve(sheet)
    for name, _, value, gradient in read(draw(loss, level="op")):
        slope = solve(sheet, name)["loss"].imag / STEP.imag
        assert solved[name].real == pytest.approx(float(value), rel=3e-3)
        assert slope == pytest.approx(float(gradient), rel=3e-3)


def read_arrays(drawing):
    """Each box's name, its formula as NumPy, and its grids of values and of gradients."""
    for box in boxes(drawing):
        text = " ".join(box).replace("____", "nan")
        words, shape, values, gradients = re.fullmatch(
            r"(.*?) (\d+ × \d+ |\d+ values |)((?:(?:[-\d.e]+|nan) ?)+?)(?:grad (.*))?", text
        ).groups()
        words, *lookups = re.split(r" (?=\w+ = \[)", words)
        for lookup in lookups:
            yield lookup.split()[0], None, np.array(eval(lookup.split("=")[1])), None
        shape = [int(size) for size in re.findall(r"\d+", shape)]
        name, formula = words.split(" = ") if " = " in words else (box[0], words[len(box[0]) :])
        grids = [x and np.array(x.split(), float).reshape(shape) for x in (values, gradients)]
        yield name, as_numpy(formula or name) if np.isnan(grids[0]).any() else None, *grids


def as_numpy(text):
    text = re.sub(r"Σ (\(.*?\)2|\S+)", r"np.sum(\1)", text.strip())
    return re.sub(r"(?<=[\w\]]) (?=\w)", " @ ", as_python(text)).replace("σ", "sigmoid")


@pytest.mark.parametrize("program", ["two_layers", "batch", "embedding", "column_vectors"])
def test_a_sheet_of_arrays_recomputes_its_key(program):
    loss = getattr(array_programs, program)()
    sheet = list(read_arrays(draw(loss, level="array", hide="results")))
    givens = {name: values for name, formula, values, _ in sheet if not formula}
    formulas = {name: formula for name, formula, _, _ in sheet if formula}

    class Solution(dict):
        def __missing__(self, name):
            return eval(formulas[name], FUNCTIONS, self)

    loss.backward()
    for name, _, values, gradients in read_arrays(draw(loss, level="array")):
        assert Solution(givens)[name] == pytest.approx(values, rel=1e-3)
        for place in np.ndindex(values.shape) if name in givens and gradients is not None else ():
            nudged = givens[name].astype(complex)
            nudged[place] += STEP
            slope = Solution(givens | {name: nudged})["L"].imag / STEP.imag
            assert slope == pytest.approx(gradients[place], rel=1e-3)


def test_a_problem_is_unfolded_where_folding_would_hide_its_numbers():
    root, _ = recurrence(20)
    assert len(boxes(draw(root))) < 20
    assert draw(root, hide="grad").source == draw(root, hide="grad", level="op").source


@pytest.mark.parametrize(
    ("make", "level", "words"),
    [
        (pendulum, None, "only their range"),
        (lambda: array_programs.batch(rows=20), None, "at most 64 entries"),
        (lambda: (Value.array(np.ones((2, 9)), "W") ** 2).sum(), "array", "in 8 columns"),
        (lecture_loss, "layer", "only their range"),
        (lambda: total([*range(40), Value(1)]), "op", "41 inputs"),
    ],
)
def test_a_problem_that_could_not_be_solved_is_refused(make, level, words):
    with pytest.raises(ValueError, match=words):
        draw(make(), hide="results", level=level)


def test_a_gradient_from_beyond_the_picture_is_given():
    x = Value(2)
    z = x * 3
    (z * 5).backward()
    assert [box[-1] for box in boxes(draw(z, hide="grad"))] == ["grad ____", "grad +5"]


def test_a_network_as_an_exam_figure_gives_all_but_the_answers():
    net = MLP(3, [4, 2], activation="tanh", seed=0)
    shown = boxes(draw_network(net, [0.71, 0.72, 0.73], [0.81, 0.82], hide="results"))
    words = [line for box in shown for line in box]
    x, b, y = (np.array([float(w[4:]) for w in words if w.startswith(f"{c} = ")]) for c in "xby")
    (table,) = [box for box in shown if box[0].startswith("rows")]
    first = np.array(table[1:], float).reshape(4, 3)
    second = np.array([w.split()[1] for w in words if re.match(r"w\d", w)], float).reshape(4, 2).T
    hidden = np.tanh(first @ x + b[:4])
    last = second @ hidden + b[4:] - y
    deltas = [*(second.T @ last * (1 - hidden**2)), *last]
    key = boxes(draw_network(net, x, y))
    answers = [float(w[4:]) for box in key for w in box if re.match("δ = [-+]", w)]
    assert deltas == pytest.approx(answers, rel=1e-2)
    assert {w[4:] for w in words if re.match("[zaδ] = [^∂]", w)} == {"____"}
    assert "C = half_squared_error(a, y)" in " ".join(words)


def test_a_blank_network_gives_no_weight_away_and_a_large_one_is_refused():
    blank = draw_network(MLP(2, [2], seed=0), hide="all").source
    assert not re.search(r"#0072b2|#d55e00|widest|penwidth=(?!1\b)", blank)
    with pytest.raises(ValueError, match="max_units"):
        draw_network(MLP(9, [1], seed=0), [1] * 9, hide="grad")
