import re

import numpy as np
import pytest
from array_programs import leaves, numbers
from slides import compile_slides

from chalkgrad.engine import Value, sigmoid, softmax, trace
from chalkgrad.nn import MLP, half_squared_error
from chalkgrad.viz import explain


def mazur():
    net = MLP(2, [2, 2], activation="sigmoid", output="sigmoid")
    net.set_parameters([0.15, 0.2, 0.35, 0.25, 0.3, 0.35, 0.4, 0.45, 0.6, 0.5, 0.55, 0.6])
    return half_squared_error(net([0.05, 0.1]), [0.01, 0.99]), net


def recurrence(steps):
    Wx, Wh, h = leaves(2, 2), leaves(2, 2, seed=1), np.zeros(2)
    with trace():
        for x in numbers(steps, 2):
            h = np.tanh(Wx @ x + Wh @ h)
        L = ((h - 1) ** 2).sum()
    return explain(L, Wh)


def test_an_mlp_gives_the_summarys_equations_and_mazurs_numbers():
    C, net = mazur()
    why = explain(C, net.layers[0])
    for line in (
        "∂C/∂a^(3) = a^(3) − y",
        "δ^(3) = ∂C/∂z^(3) = (a^(3) − y) ⊙ a^(3) ⊙ (1 − a^(3))",
        "∂C/∂a^(2) = W^(3)ᵀ δ^(3)",
        "δ^(2) = ∂C/∂z^(2) = (W^(3)ᵀ δ^(3)) ⊙ a^(2) ⊙ (1 − a^(2))",
        "∂C/∂W^(2) = δ^(2) xᵀ",
        "W^(2) ← W^(2) − η · ∂C/∂W^(2)",
    ):
        assert f"  {line}\n" in str(why)
    stepped = np.array([[0.15, 0.2], [0.25, 0.3]]) - 0.5 * why.total
    assert stepped.ravel() == pytest.approx([0.149780716, 0.19956143, 0.24975114, 0.29950229], 1e-7)
    assert all(p.grad == 0 for p in net.parameters())
    C.backward()
    assert (why.total == net.layers[0].gradients()[0]).all()


def test_the_same_net_written_by_hand():
    W1, W2, x, y = leaves(3, 2).tolist(), leaves(2, 3), numbers(2), numbers(2, seed=1)
    with trace():
        h = sigmoid(W1 @ x)
        z = W2 @ h
        out = sigmoid(z)
        L = 0.5 * ((out - y) ** 2).sum()
    why = explain(L, W1)
    assert "δ_z = ∂L/∂z = (out − y) ⊙ out ⊙ (1 − out)" in str(why)
    assert "∂L/∂W1 = ((W2ᵀ δ_z) ⊙ h ⊙ (1 − h)) xᵀ" in str(why)
    exec(why.code, space := why.variables)
    L.backward()
    assert space["dW1"] == pytest.approx(np.array([[w.grad for w in row] for row in W1]))


def test_a_recurrent_net_goes_back_through_time():
    text = str(recurrence(3))
    assert "δ^(1) = ∂L/∂z^(1) = (Whᵀ δ^(2)) ⊙ (1 − (h^(1))²)" in text
    assert "∂L/∂Wh = Σ_{t=1…3} δ^(t) h^(t−1)ᵀ = δ^(3) h^(2)ᵀ + δ^(2) h^(1)ᵀ + δ^(1) h^(0)ᵀ" in text
    long = str(recurrence(60))
    assert "Σ_{t=1…60} δ^(t) h^(t−1)ᵀ" in long and long.count("\n") < 150


def test_data_with_no_name_is_given_by_its_numbers():
    p, y = Value.array([0.5, 0.25], "p"), np.array([1, 0.25])
    with trace():
        L = np.sin((1 - y) * p).sum()
    assert "\n  c = [0, 0.75]" in str(explain(L, p))


def test_the_total_has_the_shape_of_what_was_asked():
    W, other = leaves(2, 3), leaves(2)
    L = (W * np.arange(6).reshape(2, 3)).sum()
    assert explain(L, W.T).total.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert explain(L, [W[1, 2], other[0]]).total.tolist() == [5, 0]
    assert explain(L, list(W)).total.shape == (2, 3)
    assert "depends on none" in str(explain(L, other))


def test_a_line_of_numbers_holds_as_it_is_shown():
    W, x = Value.array([[1.00002, 2], [-1.00001, 3]], "W"), Value.array([1, 1], "x")
    z = W @ x
    L = z.sum()
    shown = re.search(r"= ⎡ +(\S+) +(\S+) ⎤ ⎡ 1 ⎤ = ⎡ (\S+) ⎤", str(explain(L, x)))
    assert float(shown[1]) + float(shown[2]) == pytest.approx(float(shown[3]), rel=1e-3)


def test_a_label_stays_text():
    W = Value.array([1, 2], "<script>$x$")
    page = explain((W * W).sum(), W)._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;" in page


def test_slides_compile_and_fit(tmp_path):
    C, net = mazur()
    E, w = Value.array(numbers(9, 8), "θ₁"), Value.array(numbers(8), "∂ŷ ϵ😀")
    with trace():
        p = softmax(E[[0, 3, 3]] * w)
        L = np.convolve(p[0], w[:3], "valid").max() + np.sqrt(p).sum()
    whys = [explain(C, net.layers[0]), explain(C, net.weight(1, 3)), recurrence(3), explain(L, E)]
    overfull, slides = compile_slides(tmp_path, [why.slides for why in whys])
    assert overfull == [] and slides > len(whys)
