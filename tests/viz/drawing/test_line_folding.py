import inspect
import random
import re
from contextlib import nullcontext

import pytest
import textbook_programs as programs
from drawn_graphs import boxes, by_operators, lecture_loss, moons_loss, tangle

from chalkgrad.engine import Value, grad, trace
from chalkgrad.nn import MLP, Module
from chalkgrad.viz import draw
from chalkgrad.viz.drawing.boxes import Diagram


def lines_of(root, level="line"):
    diagram = Diagram.of(root, level)
    return {box.title: box.notes for box in diagram.boxes if box.is_line}


@pytest.mark.parametrize(
    ("program", "lines"),
    [
        (programs.transformer, 15),
        (programs.lstm, 7),
        (programs.two_layer_net, 6),
        (programs.pendulum, 4),
    ],
)
def test_a_textbook_program_is_drawn_line_by_line(program, lines):
    root = program()
    root.backward()
    diagram, drawing = Diagram.of(root, "line"), draw(root, level="line")
    written = inspect.getsource(programs).splitlines()
    shown = [box for box in diagram.boxes if box.is_line]
    assert [box.title for box in shown] == [written[box.source.line - 1].strip() for box in shown]
    assert len({box.source.line for box in shown}) == len(shown) == lines
    assert len(diagram.boxes) <= 40
    # At 900 pixels the smallest words, of 11 points, are then at least 9 pixels high.
    assert float(re.search(r'width="([\d.]+)pt"', drawing.svg())[1]) <= 1100


def test_a_line_has_its_count_and_a_helper_stays_shut():
    root = programs.transformer(tokens=(0, 1, 2, 3), width=4, vocabulary=5)
    lines = lines_of(root)
    assert lines["q = linear(h, Wq)"] == ["run 3 times", "12 values"]
    assert lines["attention = softmax(scores)"] == ["run 3 times", "6 values"]
    assert {"Wq", "Wout", "embed"} <= {box.title for box in Diagram.of(root).boxes}


def test_a_lines_box_gives_the_values_and_gradients_of_its_results():
    xs = [Value(i) for i in range(1, 41)]
    with trace():
        ys = [2 * x + 1 for x in xs]
        root = sum(y * y for y in ys)
    root.backward()
    assert (min(grad(root, ys)), max(grad(root, ys))) == (6, 162)
    (shown,) = [box for box in boxes(draw(root, level="line")) if box[0].startswith("ys")]
    assert shown[-1].split() == ["3", "…", "81", "grad", "+6", "…", "+162"]


def test_loops_of_one_line_are_counted():
    w, terms = Value(0.5), []
    with trace():
        x = w
        for _ in range(70):
            x = x * w
        for k in range(9):
            terms.append(sum(x * j for j in range(k + 1)))
        while len(terms) > 1:
            terms = [terms[0] + terms[1], *terms[2:]]
    assert [notes[0] for notes in lines_of(terms[0]).values()] == [
        *("run 70 times", "run 9 times", "run 8 times")
    ]


def test_modules_fold_as_calls_do():
    class Model(Module):
        def __init__(self):
            self.body, self.gain = MLP(2, [4, 1], seed=0), Value(2)

        def __call__(self, x):
            hidden = self.body(x)
            return self.gain * hidden

    model, xs = Model(), [[i, 1] for i in range(7)]
    with trace():
        scores = [model.body(x) for x in xs]
        loss = sum(score**2 for score in scores)
    assert lines_of(loss)["scores = [model.body(x) for x in xs]"] == ["7 calls", "7 values"]
    with trace():
        loss = sum(model(x) ** 2 for x in xs)
    assert lines_of(loss)["hidden = self.body(x)"] == ["run 7 times", "7 values"]
    assert "model.gain = 2" in [box[0] for box in boxes(draw(loss, level="line"))]


def test_what_was_left_outside_the_trace_is_still_drawn():
    miss = programs.pendulum(steps=20)
    loss = sum(miss * k for k in range(30))
    assert len(lines_of(loss)) == 4
    assert len(Diagram.of(loss).boxes) == 9


def test_focus_and_levels_work_on_a_traced_graph():
    root = programs.lstm()
    node = Diagram.of(root).graph.nodes[300]
    assert not Diagram.of(root, focus=node).box_of[node].folded
    assert not lines_of(root, level="layer")
    assert len(lines_of(programs.pendulum(steps=2), level="line")) == 4
    with pytest.raises(ValueError, match="with trace"):
        draw(Value(1), level="line")


def test_source_text_stays_text():
    with trace():
        y = Value(1) * len('<b>&amp;\\N"')
    assert (
        " ".join(boxes(draw(y, level="line"))[0][:-2]) == """y = Value(1) * len('<b>&amp;\\\\N"')"""
    )


def test_only_a_large_graph_with_no_trace_and_no_layers_has_the_hint():
    def hinted(root):
        return "trace()" in draw(root).source

    assert hinted(programs.pendulum(trace=nullcontext))
    assert hinted(programs.transformer(width=4, trace=nullcontext))
    assert not hinted(programs.pendulum(steps=2, trace=nullcontext))
    assert not hinted(programs.pendulum())
    assert not hinted(lecture_loss())


def test_the_zero_that_starts_a_sum_has_no_box():
    a, b = Value(1), Value(2)
    assert sorted(box[0] for box in boxes(draw(sum([a, b])))) == ["a = 1", "b = 2", "f = a + b"]


def traced_tangle(seed):
    with trace():
        return tangle(random.Random(seed))


@pytest.mark.parametrize(
    "make",
    [
        *(programs.lstm, programs.two_layer_net, programs.pendulum, lecture_loss),
        lambda: programs.transformer(width=4),
        lambda: lecture_loss(by_operators),
        lambda: moons_loss(points=30),
        *(lambda seed=seed: tangle(random.Random(seed)) for seed in range(6)),
        *(lambda seed=seed: traced_tangle(seed) for seed in range(6)),
    ],
)
def test_every_box_opens_into_a_few_that_hold_all_of_it_down_to_single_nodes(make):
    diagram = Diagram.of(make())
    waiting, singles = list(diagram.boxes), []
    for box in waiting:
        parts = diagram.inside(box)
        waiting += parts
        if box.folded:
            assert 2 <= len(parts) <= 24 and box.title
            assert sorted(id(x) for part in parts for x in part.members) == sorted(
                map(id, box.members)
            )
        else:
            singles += box.members
    assert sorted(map(id, singles)) == sorted(map(id, diagram.graph.nodes))


def test_a_box_opens_example_by_example_and_then_line_by_line():
    diagram = Diagram.of(programs.transformer(tokens=(0, 1, 2, 3), width=4, vocabulary=5))
    (box,) = [box for box in diagram.boxes if box.title == "attention = softmax(scores)"]
    runs = diagram.inside(box)
    assert [run.title for run in runs] == ["run 1", "run 2", "run 3"]
    assert [line.title.split()[0] for line in diagram.inside(runs[2])] == [
        "exps",
        "total",
        "return",
    ]


def test_recursion_is_one_box_however_deep():
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    with trace():
        y = power(Value(1.001), 500)
    assert list(lines_of(y)) == ["y = power(Value(1.001), 500)"]


def test_weights_of_several_layers_are_named_by_their_keys():
    state = {f"layer{i}.{k}": [Value(0.1) for _ in range(20)] for i in (0, 1) for k in "uv"}
    with trace():
        x = 1.0
        for i in (0, 1):
            x = sum(w * x for w in state[f"layer{i}.u"])
            x = sum(w + x for w in state[f"layer{i}.v"])
    titles = [box.title for box in Diagram.of(x, "line").boxes if box.is_given]
    assert titles == ["state['layer0.u'] and 1 more", "state['layer0.v'] and 1 more"]


def test_a_weight_that_a_variable_also_holds_stays_in_its_matrixs_box():
    def program():
        W = [[Value(i + j) for i in range(3)] for j in range(2)]
        with trace():
            y = sum(w * 2 for row in W for w in row)
        return y, W[0][1]

    y, chosen = program()  # noqa: RUF059
    assert ["W", "6 values"] in [box[:2] for box in boxes(draw(y, level="line"))]


def test_calls_are_counted_apart_for_each_place_in_a_line():
    def unit(w, x):
        return (w * x).tanh()

    u, v = Value(1), Value(2)
    with trace():
        ys = [unit(v, unit(u, x)) for x in (1, 2, 3)]
        loss = sum(ys)
    diagram = Diagram.of(loss, level="line")
    sites = diagram.inside(diagram.box_of[ys[0]])
    assert [site.title for site in sites] == ["unit(u, x)", "unit(v, unit(u, x))"]
    assert [call.title for call in diagram.inside(sites[1])] == ["call 1", "call 2", "call 3"]
