import html
import math
import re
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from chalkgrad.engine import Op, Symbol, Value, diagnose, maximum, total, weighted_sum
from chalkgrad.engine.ops.catalogue import OPS
from chalkgrad.viz import explain
from chalkgrad.viz.maths.op_formulas import (
    derivative_formula,
    forward_formula,
    local_formula,
    name_formula,
)

a, b, c = (Value(x, label=name) for name, x in zip("abc", (0.5, 2, -3), strict=True))


def name_of(node):
    return node.label or "y"


def rule(node, position=0):
    return local_formula(node, position, name_of).text


@pytest.mark.parametrize(
    ("node", "forward", "rules"),
    [
        (a * b, "a·b", ["b", "a"]),
        (a / b, "a/b", ["1/b", "−a/b²"]),
        (a**b, "a^b", ["b·a^(b − 1)", "a^b·log(a)"]),
        (c**2, "c²", ["2·c"]),
        (a - -1, "a − (-1)", ["1"]),
        (a.sigmoid(), "σ(a)", ["σ(a)(1 − σ(a))"]),
        (a.sqrt(), "√a", ["1/(2·√a)"]),
        (c.relu(), "relu(c)", ["0 (as c ≤ 0)"]),
        (abs(c), "|c|", ["-1 (as c < 0)"]),
        (maximum(a, b), "max(a, b)", ["0", "1"]),
        (weighted_sum([a], [b], c), "c + a·b", ["b", "a", "1"]),
    ],
)
def test_rules_are_the_textbook_ones(node, forward, rules):
    assert forward_formula(node, name_of).text == forward
    assert [rule(node, position) for position in range(len(rules))] == rules


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_every_op_has_a_rule_of_its_own(op):
    inputs = [Value(0.2 + 0.1 * i, label=Symbol("x", i)) for i in range(op.arity or 6)]
    inputs[0].data += op.name == "acosh"
    node = op(*inputs[: 5 if op.name == "weighted_sum" else None])
    for position in range(len(node._prev)):
        formula = local_formula(node, position, name_of)
        assert "∂" not in formula.text and formula.text != f"{op.notation}′(x_0)"
        assert ElementTree.fromstring(formula.element).tag.startswith("m")


def test_the_three_scripts():
    formula = derivative_formula("C", Symbol("w", 4, 2))
    assert formula.text == "∂C/∂w_4^(2)"
    assert formula.latex == r"\frac{\partial C}{\partial w_{4}^{(2)}}"
    weight = ElementTree.fromstring(formula.element).find("mrow/msubsup")
    assert ["".join(part.itertext()) for part in weight] == ["w", "4", "(2)"]


def test_a_label_that_is_a_sum_is_bracketed_in_a_product():
    assert forward_formula(Value(1, label="p+q") * b, name_of).text == "(p+q)·b"


def test_a_users_op():
    cube = Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)
    assert (forward_formula(cube(a), name_of).text, rule(cube(a))) == ("cube(a)", "3·a²")
    huber = Op("huber", abs, lambda y, x: x if x < 1 else 1)
    assert (rule(huber(a)), rule(huber(b))) == ("a (as a < 1)", "1 (as b ≥ 1)")


def test_what_cannot_be_read_gets_the_general_form():
    def long_winded(y, x):
        for _ in range(100):
            x = x * x / x
        return x

    assert rule(Op("sinh", math.sinh, lambda y, x: math.cosh(x))(a)) == "sinh′(a)"
    assert rule(Op("g", abs, long_winded)(a)) == "g′(a)"
    assert rule(Value(1, (a, b), "mix"), 1) == "∂mix(a, b)/∂b"


def test_wide_ops_lose_their_middle():
    xs = [Value(1, label=Symbol("x", i)) for i in range(1, 5001)]
    assert forward_formula(total(xs), name_of).text == "x_1 + x_2 + … + x_5000"
    assert rule(weighted_sum(xs[:2500], xs[2500:]), 1234) == "x_3735"


# Labels stay text.

AWKWARD = ["</script>", "<b>", '"', "'", "\\", "$", "{", "}", "%", "&amp;", "_", "^", "😀", "\n"]
labels = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), max_size=5).map("".join)
LATEX_SIGNS = {r"\backslash": "\\", r"\wedge": "^", r"\sim": "~", r"\grave": "`", r"\ldots": "…"}


def read_latex(source):
    """What LaTeX prints, for a source with no commands but these."""
    printed, depth = "", 0
    for token in re.findall(r"\\[a-z]+|\\.|.", source, re.DOTALL):
        depth += (token == "{") - (token == "}")
        assert depth >= 0 and token not in "$%&#^_~\\"
        if re.fullmatch(r"\\[a-z]+", token):
            printed += "" if token == r"\text" else LATEX_SIGNS[token]
        elif token not in "{}":
            printed += token[-1]
    assert depth == 0
    return printed


def test_latex_writes_what_pdflatex_cannot_read():
    assert [name_formula(label).latex for label in ("x₁", "θ²", "ϵ", "∂L", "ŷ", "😀")] == [
        *(r"{\text{x}{}_{1}}", r"{{\theta}{}^{2}}", r"{{\epsilon}}", r"{{\partial}\text{L}}"),
        *(r"{\hat{y}}", r"{\text{U+1F600}}"),
    ]


@given(labels)
@example("x" * 1000)
@example(r"\end{aligned}$$\input{a}")
def test_any_label_stays_text_in_a_formula(label):
    formula = name_formula(label)
    if label.isprintable():
        assert formula.text == (label if len(label) <= 32 else label[:31] + "…")
    element = ElementTree.fromstring(formula.element)
    assert (element.text or "", len(element)) == (formula.text, 0)
    assert html.unescape(re.sub("^<i>(.)</i>$", r"\1", formula.html)) == formula.text
    assert not re.search("<(?!/?i>)", formula.html)
    if label.isascii():
        assert read_latex(formula.latex) == formula.text
    assert re.fullmatch("[ -~À-ÿ]*", formula.latex)


@given(labels)
@example("x" * 1000)
def test_any_label_leaves_an_explanation_the_same_shape(label):
    def shape(text):
        text = f"[{text}]"
        x = Value(-1, label=text)
        gate = Op(text, abs, lambda y, x: math.cos(x))(x)
        gate.label = Symbol(text, text, text)
        root = (x - gate).relu()
        why = explain(root, x)
        why._picture = lambda: ""  # drawings have a test of their own
        pages = why._repr_html_() + diagnose(root)._repr_html_()
        assert len(pages) < 100_000
        page = ElementTree.fromstring(
            "<p>" + re.sub("<style>.*?</style>| hidden(?= style=)", "", pages) + "</p>"
        )
        latex = re.findall(r"\\[a-z]+|\\.|.", why.latex)
        return (
            {part.tag for part in page.iter()} - {"i"},
            [latex.count(token) for token in ("$", "%", "#", r"\end")],
            latex.count("{") - latex.count("}"),
        )

    assert shape(label) == shape("p" * len(name_formula(label).text))
