import json
import shlex

import numpy as np
import pytest

from chalkgrad.viz.command.main import main

W, x = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([0.5, -0.25])
GIVEN = ["W=[[1,2],[3,4]]", "x=[0.5, −1/4]"]
SLOPE = 1 - np.tanh(W @ x) ** 2
SHARES = np.exp(W @ x) / np.exp(W @ x).sum()


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(words), *capsys.readouterr())


@pytest.mark.parametrize(
    ("formula", "by_W", "by_x"),
    [
        ("sum(tanh(W @ x))", np.outer(SLOPE, x), W.T @ SLOPE),
        ("x.T @ W @ x", np.outer(x, x), (W + W.T) @ x),
        ("z = Wᵀ @ x; ½sum(z²)", np.outer(x, W.T @ x), W @ W.T @ x),
        ("-log(softmax(W @ x)[1])", np.outer(SHARES - [0, 1], x), W.T @ (SHARES - [0, 1])),
        ("mean(W ⊙ W) + W[0, 1]·x[1]", W / 2 + [[0, x[1]], [0, 0]], [0, 2]),
        ("sum(max(0, [1, -1] * (W @ x + 1)))", [x, [0, 0]], W[0]),
        ("W.mean(0) @ x", [x / 2, x / 2], W.mean(0)),
        ("np.sum(W, axis=-1) @ x", np.transpose([x, x]), W.sum(1)),
        ("sum(W, 1) @ x + x.sum(0)", np.transpose([x, x]), W.sum(1) + 1),
        ("W.max(1) @ max(x, 0)", [[0, x[0]], [0, 0]], [2, 0]),
    ],
)
def test_json_gives_an_arrays_gradient_as_nested_lists(run, formula, by_W, by_x):
    status, out, err = run(formula, *GIVEN, "--json", "--check")
    assert (status, err) == (0, "")
    gradients = json.loads(out)["gradients"]
    assert gradients["W"] == pytest.approx(np.array(by_W))
    assert gradients["x"] == pytest.approx(np.array(by_x))


def test_the_steps_are_matrix_rules_and_a_matrix_can_be_explained(run, tmp_path):
    formula = "W = [[1, 2], [3, 4]]; z = W @ x; L = sum(z * z)"
    status, out, _ = run(formula, "x=[1,-1]", "-o", "p.dot")
    assert status == 0 and "xᵀ" in out and "Wᵀ" in out
    assert "Gradients\n  x   -8  -12\n  W  -2  +2\n     -2  +2\n" in out
    assert "2 × 2" in (tmp_path / "p.dot").read_text("utf-8")
    why = json.loads(run(formula, "x=[1,-1]", "--explain", "W", "--explain", "z", "--json")[1])
    assert why["explain"] == {"W": {"total": [[-2, 2], [-2, 2]]}, "z": {"total": [-2, -2]}}


def test_an_array_keeps_its_shape_when_only_one_entry_is_used(run):
    out = run("z = W @ x; z[0]**2", *GIVEN)[1]
    assert "W    (2 × 2)" in out and "z = W x    (length 2)\n" in out
    assert "p = softmax(W x)" in run("p = softmax(W @ x); -log(p[1])", *GIVEN)[1]


def test_a_result_of_one_row_and_column_is_a_number(run):
    status, out, _ = run("x.T @ x", "x=[[1],[2]]")
    assert status == 0 and "∂f/∂x" in out and out.endswith("x  +2\n     +4\n")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("sum(w*x) 'w=[1 -2]' x=[3,-1]", "needs a number or an array, such as"),
        ("sum(W^T@x) W=[[1,2],[3,4]] x=[1,2]", "write 'sum(W.T@x)'"),
        ("'sum(W x)' W=[[1,2],[3,4]] x=[1,2]", "@ in place of * for a matrix product"),
        ("'W @ x' W=[[1,2],[3,4]] x=[1,2]", "the result is a vector of 2"),
        ("'W @ x' W=[[1,2,3],[4,5,6]] x=[1,2]", "a 2 × 3 matrix by a vector of 2"),
        ("'sum(W * x)' W=[[1,2,3],[4,5,6]] x=[1,2]", "write @"),
        ("'w @ x' w=2 x=[1,2]", "write *"),
        ("'w·x' w=[1,2] x=[1,2]", "two meanings"),
        ("'sum(W⁻¹)' W=[[1,2],[3,4]]", "two meanings"),
        ("sum(W) W=[[1,2],[3]]", "make its rows alike"),
        ("sum(W) W=[[1,2],[3,4]", "W=[[1,2],[3,4]]"),
        ("sum(W) W=[]", "needs a number or an array"),
        ("'sum(x)' 'x=[1 2]'", "needs a number or an array"),
        ("'sum(W.sum(2))' W=[[1,2],[3,4]]", "is an axis, so make it 0 or 1"),
        ("x[2] x=[1,2]", "count from 0"),
        ("x[:1] x=[1,2]", "whole numbers"),
        ("'sum(log(x))' x=[1,-2]", "x[1]"),
    ],
)
def test_a_mistake_with_arrays_gets_one_line(run, typed, advice):
    status, out, err = run(*shlex.split(typed))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert advice in err
