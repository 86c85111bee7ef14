import math

import pytest
from drawn_graphs import boxes, groups, lines
from learner_engines import CLOSURES, edited

from chalkgrad.viz import draw

DOUBLES_EXP = edited(CLOSURES, "self.grad += out.data *", "self.grad += 2 * out.data *")


def class_in(source):
    scope = {}
    exec(source, scope)
    return scope["Value"]


def mystery(x):
    out = type(x)(x.data**0.37 + 3, (x,), "mystery")

    def backward():
        x.grad += 0.37 * x.data**-0.63 * out.grad

    out._backward = backward
    return out


def test_a_wrong_gradient_stands_beside_the_true_one_and_its_rule_is_outlined():
    Own = class_in(DOUBLES_EXP)
    w, xs = Own(0.5), [Own(2.0)]
    e = (w * xs[0]).exp()
    e.backward()
    drawing = draw(e)
    assert ["w = 0.5", f"true grad +{2 * math.e:.4g}", f"yours +{4 * math.e:.4g}"] in boxes(drawing)
    assert "xs[0] = 2" in [box[0] for box in boxes(drawing)]
    (outlined,) = [lines(g) for g in groups(drawing, "node") if g[0].get("stroke") == "#7a3fd1"]
    assert outlined == ["e = exp(v1)", "2.718", "grad +1"]
    assert "wrong local derivative" in drawing.source
    assert "yours" not in draw(e, hide="grad").source


def test_a_right_engine_is_drawn_like_ours_and_an_unknown_op_as_unknown():
    x = class_in(CLOSURES)(2.0)
    y = mystery(x)
    y.backward()
    drawing = draw(y, names={x: "t"})
    assert boxes(drawing)[1][:-2] in (["y = unknown(t)"], ["y", "unknown(t)"])
    assert "yours" not in drawing.source and "could not be identified" in drawing.source
    with pytest.raises(TypeError, match="one node of your own class"):
        draw([x, y])
