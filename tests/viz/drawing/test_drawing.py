import base64
import io
import math
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import graphviz
import pytest
from browser import browser as browser
from drawn_graphs import SVG, boxes, groups, lecture_loss, lecture_neuron, lines, mazur_cost
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from textbook_programs import pendulum

from chalkgrad.engine import Op, Symbol, Value, topological_order
from chalkgrad.engine.graph.names import shorten
from chalkgrad.engine.ops.catalogue import OPS
from chalkgrad.nn import MLP
from chalkgrad.viz import draw, draw_network, explain, step_through
from chalkgrad.viz.drawing.graphviz_output import Drawing


def test_one_box_for_each_value_with_its_name_formula_data_and_gradient():
    o = lecture_neuron()
    o.backward()
    shown = boxes(draw(o))
    assert len(shown) == 10
    assert ["x1 = 2", "grad -1.5"] in shown
    assert ["w2 = 1", "grad 0"] in shown
    assert ["o = tanh(n)", "0.7071", "grad +1"] in shown


def test_no_gradients_before_backward_even_if_the_leaves_hold_old_ones():
    x = Value(2)
    assert "grad" not in draw(x * 3).source
    (x * 5).backward()
    assert "grad" not in draw(x * 3).source


@pytest.mark.parametrize(
    ("slope", "text", "colour"), [(1e-7, "+1e-07", "#0072b2"), (-math.inf, "-inf", "#d55e00")]
)
def test_a_gradient_has_its_digits_sign_and_colour(slope, text, colour):
    y = Value(1) * slope
    y.backward()
    spans = groups(draw(y), "node")[0].iter(f"{SVG}tspan")
    assert (text, colour) in [(span.text, span.get("fill")) for span in spans]


def test_constants_get_no_box_and_a_square_gets_two_arrows():
    a = Value(3)
    assert boxes(draw(1 - a)) == [["a = 3"], ["f = 1 − a", "-2"]]
    assert len(groups(draw(a * a), "edge")) == 2


def test_a_constant_is_shown_however_long_its_inputs_name_and_with_the_digits_asked_for():
    temperature_in_kelvin = Value(300)
    assert "□ − 273.15" in " ".join(boxes(draw(temperature_in_kelvin - 273.15, digits=5))[-1])
    x = Value(1)
    assert "x·0.1234567" in " ".join(boxes(draw(x * 0.1234567, digits=7))[-1])


def test_a_closed_edge_is_dashed():
    assert "dashed" in draw(Value(-1).relu()).source
    assert "dashed" not in draw(Value(1).relu()).source


def test_symbols_get_real_scripts_one_above_the_other():
    drawing = draw(Value(1, label=Symbol("w", 4, 2)))
    assert "<sub>4</sub>" in drawing.source
    _, below, above, *_ = groups(drawing, "node")[0].iter(f"{SVG}tspan")
    assert (below.text, above.text) == ("4", "(2)")
    assert float(below.get("dy")) > 0 > float(above.get("dy"))
    assert float(above.get("dx")) < 0


def test_names_come_from_labels_then_variables_and_never_from_ipythons_history():
    height, other = Value(1), Value(2, label="width")
    cell = {"draw": draw, "_": height, "_3": height, "h": height, "o": other}
    exec("found = draw(h + o)", cell)
    assert ["f = h + width", "3"] in boxes(cell["found"])
    assert boxes(draw(height, names={height: "tall"})) == [["tall = 1"]]
    assert height.label == ""


def test_a_spare_name_is_never_one_in_use():
    v1 = Value(2)
    assert boxes(draw(-v1.exp()))[1][0] == "v2 = exp(v1)"


def test_every_op_a_users_op_and_a_closure_node_can_be_drawn_and_stepped():
    x, y = Value(0.5), Value(0.25)
    cube = Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)
    twice = Value(2 * x.data, (x,), "twice")
    twice._backward = lambda: setattr(x, "grad", x.grad + 2 * twice.grad)
    for op in OPS.values():
        count = op.arity or (3 if op.name == "weighted_sum" else 2)
        node = op(*[x + (op.name == "acosh"), y, x][:count])
        assert f"{node.data:.4g}" in draw(node).source
        assert f"{node.data:.6g}" in str(step_through(node))
    root = cube(x) + twice
    shown = boxes(draw(root, names={twice: "t"}))
    assert ["v1 = cube(x)", "0.125"] in shown
    assert ["t = twice(x)", "1"] in shown
    assert "3·x²" in str(step_through(root))
    assert step_through(root).steps[-1].total == 2.75


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        if tag != "tspan":
            self.found.append((tag, [name for name, _ in attributes]))


AWKWARD = [
    *("</script>", "<b>", "<!--", "]]>", "&lt;", "&#65;", "a<b", "|x|", "w_{1}", "$x$", "${data}"),
    *('"', "'", "\\", "\\N", "\\G", "\\n", "\n", "\0", " ", "{", "}", "😀", "\ud800", "\u202e"),
]
LABELS = st.lists(st.sampled_from(AWKWARD) | st.text(min_size=1), min_size=1, max_size=4).map(
    "".join
)


@settings(max_examples=15)
@given(st.lists(LABELS, min_size=1, max_size=12))
@example(AWKWARD)
@example(["x" * 1000, "\\" * 1000, "<" * 1000])
@example(AWKWARD[:10] * 2)
def test_any_label_stays_text_in_a_drawing(labels):
    root = Value(0, label="start")
    for label in labels:
        root = root + Value(7, label=label)
    shown = [box[0] for box in boxes(draw(root))]
    for label in labels:
        expected = label if label.isprintable() and len(label) <= 32 else shorten(label)
        count = "(1)" * (labels.count(label) > 1)
        assert f"{expected}{count} = 7".replace("\xa0", " ") in shown
        assert len(expected) <= 32


@settings(max_examples=6)
@given(LABELS)
@example("</script><script>alert(1)</script>")
@example("</pre></noscript></title><img src=x>")
@example("<" * 1000)
def test_no_label_adds_a_tag_to_a_page(tmp_path_factory, label):
    def tags(text):
        off = Op(text, lambda x: x * 0, lambda y, x: 0.0)
        root = off(Value(-1, label=Symbol(text, text, text)).relu())
        root.label = text
        stepper = step_through(root)
        page = stepper.save_as(tmp_path_factory.mktemp("pages") / "page.html").read_text("utf-8")
        found = Tags(page + stepper._repr_html_()).found
        return [tag for tag in found if tag[0] != "text"]  # a long name takes a line more

    assert tags(label) == tags("plain")


def test_shorten():
    assert shorten("a\tb\0") == r"a\tb\x00"
    assert shorten("x" * 1000) == "x" * 31 + "…"


@pytest.fixture
def no_graphviz(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph")],
)
def test_saves_with_no_system_graphviz_and_prints_nothing(no_graphviz, capfd, name, start):
    Path("re.py").write_text("raise SystemExit('a student named a file like a module')")
    draw(lecture_neuron()).save_as(name)
    assert Path(name).read_bytes().startswith(start)
    assert capfd.readouterr() == ("", "")


def test_it_is_a_digraph_that_can_be_edited_piped_and_rendered(no_graphviz):
    drawing = draw(lecture_neuron())
    assert isinstance(drawing, graphviz.Digraph)
    drawing.node("note", "my note")
    assert "my note" in drawing.pipe(format="svg", encoding="utf-8")
    assert ["my note"] in boxes(drawing)
    assert drawing.render("gout", format="png", cleanup=True) == "gout.png"
    assert drawing.render(outfile="other.svg") == "other.svg"
    assert sorted(os.listdir()) == ["gout.png", "other.gv", "other.svg"]


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for dot is a shell script")
def test_the_systems_dot_comes_first_and_the_bundled_one_takes_over_if_it_fails(no_graphviz):
    Path("dot").write_text('#!/bin/sh\nprintf "from dot $1"')
    Path("dot").chmod(0o755)
    assert draw(Value(1)).pipe("svg") == b"from dot -Tsvg"
    Path("dot").write_text("#!/bin/sh\necho 'Layout type: \"neato\" not recognized' >&2; exit 1")
    assert "layer 2: output" in draw_network(MLP(1, [1])).svg()


@pytest.mark.parametrize(
    ("trouble", "advice"),
    [
        (
            "libgobject-2.0.so.0: cannot open shared object file",
            "apt install libglib2.0-0 libexpat1",
        ),
        ("No module named 'pygraphviz'", "apt install graphviz"),
    ],
)
def test_a_failure_says_what_to_install(no_graphviz, monkeypatch, trouble, advice):
    Path("pygraphviz.py").write_text(f"raise ImportError({trouble!r})")
    monkeypatch.setenv("PYTHONPATH", ".")
    Path("old.svg").write_text("kept")
    with pytest.raises(RuntimeError, match=f"{trouble}.*{advice}"):
        draw(Value(1)).save_as("old.svg")
    assert Path("old.svg").read_text() == "kept"


def test_pipe_and_render_take_the_arguments_of_graphviz(no_graphviz):
    pinned = Drawing(engine="neato")
    pinned.node("a", pos="0,0")
    pinned.node("b", pos="720,0")
    assert (
        pinned.pipe("plain", neato_no_op=2).split()[2] == b"10.75"
    )  # inches, with one node's width
    with pytest.raises(ValueError, match="overwrite_source"):
        pinned.render("a.svg", outfile="a.svg")
    assert (
        Path(pinned.render("a.svg", outfile="a.svg", overwrite_source=True)).read_text()[0] == "<"
    )
    with pytest.raises(FileExistsError):
        pinned.render(outfile="a.svg", raise_if_result_exists=True)


def outline(drawing):
    """The place and size of every box and arrow."""
    svg = re.sub("<text.*?</text>", "", drawing.svg())
    return re.findall(r' (?:viewBox|d|points|x|y|width|height)="[^"]*"', svg)


@pytest.mark.parametrize(
    ("make", "hide"),
    [(mazur_cost, "grad"), (mazur_cost, "all"), (lecture_loss, "results"), (pendulum, "all")],
)
def test_a_problem_is_laid_out_as_its_solution_and_holds_no_answer(make, hide):
    root = make()
    before_backward = draw(root, hide=hide, digits=6)
    root.backward()
    problem, solution = draw(root, hide=hide, digits=6), draw(root, digits=6)
    assert outline(problem) == outline(solution)
    assert before_backward.source == problem.source
    leaves = [node for node in topological_order(root) if node.is_leaf]
    hidden = [node.grad for node in topological_order(root)]
    hidden += [x.data for x in topological_order(root) if hide != "grad" and not x.is_leaf]
    hidden += [x.data for x in leaves if hide == "all"]
    answers = {text for x in hidden if len(text := f"{abs(x):.6g}") > 5}
    assert any(answer in solution.source for answer in answers)
    assert not any(answer in problem.source for answer in answers)
    assert not re.search("#0072b2|#d55e00|#edf6fc|#fef3ea", problem.source)  # the colours of signs


def test_what_each_kind_of_problem_still_gives():
    x = Value(-2)
    y = x.relu()
    assert [boxes(draw(y, hide=hide)) for hide in ("grad", "results", "all")] == [
        [[f"x = {given}", "grad ____"], ["y = relu(x)", result, "grad ____"]]
        for given, result in (("-2", "0"), ("-2", "____"), ("____", "____"))
    ]
    assert "dashed" not in draw(y, hide="grad").source


def test_several_roots_make_one_picture():
    x = Value(2)
    assert boxes(draw([x * 3, x + 1])) == [["x = 2"], ["f1 = x·3", "6"], ["f2 = x + 1", "3"]]
    assert len(boxes(draw(MLP(2, [2], seed=0)([1, 2])))) == 6 + 2


def test_only_the_roots_that_have_had_a_pass_show_gradients():
    x, y = Value(2), Value(5)
    (y * 7).backward()
    a, b = x * 3, x + y
    a.backward()
    assert {box[-1] for box in boxes(draw([a, b]))} == {"grad +3", "grad +1", "y = 5", "7"}


def test_digits():
    x = Value(2 / 3)
    y = x * x
    y.backward()
    assert boxes(draw(y, digits=2))[0] == ["x = 0.67", "grad +1.3"]
    assert boxes(draw(y, digits=7))[0] == ["x = 0.6666667", "grad +1.333333"]


@pytest.mark.browser
@pytest.mark.parametrize(
    ("system", "body", "is_dark"),
    [("dark", "<body>", False), ("light", '<body data-jp-theme-light="false">', True)],
)
def test_a_drawing_follows_its_page_and_not_the_system(browser, system, body, is_dark):
    page = browser.new_page(color_scheme=system)
    page.set_content(body + draw(Value(1))._repr_mimebundle_()["text/html"])
    picture = Image.open(io.BytesIO(page.locator("img").screenshot())).convert("L")
    page.close()
    assert (picture.getpixel((3, 3)) < 128) == is_dark


def test_a_notebook_gets_an_img_as_well_as_svg():
    bundle = draw(lecture_neuron())._repr_mimebundle_()
    packed = re.fullmatch(r'<img [^<>]*base64,([^"]*)"><style>.*', bundle["text/html"])[1]
    assert base64.b64decode(packed).decode() == bundle["image/svg+xml"]


def test_a_chosen_theme_is_fixed():
    assert "prefers-color-scheme" in draw(Value(1)).svg()
    assert "prefers-color-scheme" not in draw(Value(1), theme="light").svg()
    assert "#16181d" in draw(Value(1), theme="dark").source


def test_the_same_output_in_every_process():
    program = (
        "from drawn_graphs import *; from chalkgrad.viz import explain, draw, step_through\n"
        "for root in lecture_neuron(), lecture_loss(by_operators), moons_loss(points=9):\n"
        "    root.backward(); print(ascii([draw(root).source, step_through(root)._repr_html_()]))"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", program],
            cwd=Path(__file__).parents[2] / "support",
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def test_highlight_marks_the_path_and_nothing_else():
    cost = mazur_cost()
    named = {str(node.label): node for node in topological_order(cost)}
    path = [named[name] for name in ("w_5^(3)", "z_5^(3)", "a_5^(3)", "C")]
    drawing = draw(cost, highlight=[path])
    marked = [lines(g)[0] for g in groups(drawing, "node") if g[0].get("stroke") == "#7a3fd1"]
    assert sorted(name.split()[0] for name in marked) == ["C", "a5(3)", "w5(3)", "z5(3)"]
    assert sum(g[0].get("stroke") == "#7a3fd1" for g in groups(drawing, "edge")) == 3
    with pytest.raises(ValueError, match="from an input up to the root"):
        draw(cost, highlight=[path[::-1]])


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda x: draw([x, 2]), TypeError, "not int"),
        (lambda x: draw([]), ValueError, "empty"),
        (lambda x: step_through([x]), TypeError, "one Value"),
        (lambda x: draw(x, level="unit"), ValueError, '"neuron"'),
        (lambda x: draw(x, hide="data"), ValueError, '"all"'),
        (lambda x: draw(x, digits=0), ValueError, "1 to 17"),
        (lambda x: draw(x, theme="blue"), ValueError, '"dark"'),
        (lambda x: draw(x, direction="up"), ValueError, '"TB"'),
        (lambda x: draw(x, focus=Value(1)), ValueError, "does not depend on"),
        (lambda x: draw(x, focus="x"), TypeError, "not str"),
        (lambda x: draw(x, highlight=[x]), TypeError, "list of paths"),
        (lambda x: draw(x).pipe("doc"), ValueError, "unknown format"),
        (lambda x: draw(x).save_as("a.jpg"), ValueError, r"\.svg, \.png"),
        (lambda x: draw(x).save_as("nowhere/a.svg"), FileNotFoundError, "does not exist"),
        (lambda x: step_through(x).save_as("a.svg"), ValueError, r"\.html"),
    ],
)
def test_mistakes_are_named(no_graphviz, mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(Value(1))


def test_a_leaf_that_has_been_trained_since_says_what_it_was():
    w = Value(0.5)
    y = w * 2
    w.data = 3
    assert boxes(draw(y))[0] == ["w = 3", "was 0.5 in this pass"]


def test_highlight_takes_the_paths_of_an_explanation():
    x = Value(1)
    y = x.sin() + Value(2)
    (path,) = explain(y, x).paths
    assert (
        draw(y, highlight=[path]).source == draw(y, highlight=[path.nodes]).source != draw(y).source
    )


def test_leaves_behind_a_relu_that_is_off_show_their_zero():
    w, b, c = Value(0.5), Value(-3), Value(-1)
    loss = (w * 2 + b).relu() + c.relu()
    loss.backward()
    shown = boxes(draw(loss))
    for leaf in "w = 0.5", "b = -3", "c = -1":
        assert [leaf, "grad 0"] in shown


def test_a_numbered_variable_is_in_italics_like_the_others():
    w1 = Value(2)
    assert "<i>w1</i>" in draw(w1).source
