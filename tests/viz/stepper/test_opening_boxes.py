"""Opening a box and finding a value, in Chromium."""

import random
import re

import pytest
from browser import press
from drawn_graphs import by_operators, lecture_loss, moons_loss
from playwright.sync_api import expect
from stepper_pages import box, read_everything, sentence
from textbook_programs import dot, lstm, matrix, transformer

from chalkgrad.engine import Value, steps, topological_order, trace
from chalkgrad.nn import MLP
from chalkgrad.viz import step_through
from chalkgrad.viz.stepper import page_data

pytestmark = pytest.mark.browser


def find(page, name):
    page.get_by_label("Find a value").click()
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def shares(page):
    return list(map(float, page.locator("#shares tr td.figure:last-child").all_inner_texts()))


def test_a_box_opens_down_to_single_ops_and_closes_by_keyboard(saved):
    page = saved(lecture_loss(), level="layer")
    trail = page.get_by_role("navigation", name="Where you are")
    box(page, "tanh neurons, example 2").first.focus()
    page.keyboard.press("Enter")
    expect(trail).to_contain_text("loss›layer 2, example 2")
    page.locator(".node[aria-expanded]").first.press("Enter")
    expect(page.locator(".node.folded")).to_have_count(0)
    expect(box(page, "= tanh")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(trail).to_have_text("loss")
    expect(box(page, "example 2").first).to_be_focused()


def test_three_actions_lead_to_a_weights_four_shares_and_their_sum(saved, tmp_path):
    loss = lecture_loss()
    page = saved(loss)
    loss.backward()
    for weight in [x for x in topological_order(loss) if re.match(r"w.*\(2\)", str(x.label))]:
        find(page, f"w{weight.label.sub}")
        expected = [step.share for step in reversed(steps(loss)) if step.input is weight]
        assert shares(page) == pytest.approx([*expected, weight.grad], rel=1e-3)
    assert re.findall(r"example (\d)", page.locator("#shares").inner_text()) == list("1234")
    press(page, "Previous")
    expect(page.locator("#shares .lit")).to_contain_text("example 4")
    assert step_through(loss).save_as(tmp_path / "page.html").stat().st_size < 500_000


def test_a_name_is_found_however_it_is_typed_and_repeats_are_told_apart(saved):
    page = saved(lecture_loss(), level="op")
    for typed in ("w₁⁽²⁾", "w_1^(2)", "w1(2)", "w1"):
        find(page, typed)
        expect(page.locator("#trail b sub")).to_have_text("1")
    assert re.findall(r"example (\d)", page.locator("#shares").inner_text()) == list("1234")
    page.get_by_label("Find a value").fill("a10")
    expect(page.locator("#matches small")).to_have_text([f"example {k}" for k in "1234"])
    Wq = [[Value(3 * i + j) for j in range(3)] for i in range(2)]
    page = saved(sum(w.sin() for row in Wq for w in row))
    find(page, "Wq[1, 2]")
    expect(sentence(page)).to_contain_text("= 5. Its gradient")


def test_a_traced_weights_shares_are_numbered_by_example_at_every_level(saved):
    def neuron(w, x):
        return dot(w, x).tanh()

    def layer(W, x):
        return [neuron(w, x) for w in W]

    U, V, W = (matrix(random.Random(k), 3, 3) for k in range(3))
    with trace():
        ys = [layer(W, layer(V, layer(U, [k, 1, 2])))[0] for k in range(4)]
        loss = sum(y**2 for y in ys)
    page = saved(loss, level="line")
    find(page, "U[1][2]")
    places = page.locator("#shares tbody small")
    expect(places).to_have_text([re.compile(f"› call {k} › call 2$") for k in "1234"])


def test_a_name_that_is_not_there_is_said_not_to_be(saved):
    page = saved(lecture_loss())
    find(page, "nothing")
    expect(page.locator("#matches")).to_have_text("No value has that name.")


def test_the_transformer_is_held_whole_in_under_2_mb(saved, tmp_path):
    loss = transformer()
    page = saved(loss, level="line")
    assert (tmp_path / "0.html").stat().st_size < 2_000_000
    box(page, "q = linear(h, Wq)").dispatch_event("click")
    while page.locator(".node[aria-expanded]").count():
        assert page.locator(".node").count() <= 60
        page.locator(".node[aria-expanded]").last.dispatch_event("click")
    find(page, "Wq[1][2]")
    *each, total = shares(page)
    assert len(each) == 6 and sum(each) == pytest.approx(total, rel=2e-3)


def test_past_the_limit_the_page_holds_less_and_names_the_call_for_the_rest(saved, monkeypatch):
    net = MLP(2, [6, 6, 1], seed=1)
    model = by_operators(net)
    loss = sum(model([Value(k / 9), Value(1 - k / 5)]) ** 2 for k in range(12))
    weight = net.layers[1].neurons[0].w[0]

    def told(page):
        frames = read_everything(page)[:-1]
        return [(frame["sentence"], frame["terms"]) for frame in frames]

    whole = told(saved(loss, level="example"))
    monkeypatch.setattr(page_data, "MOST_HELD", 3_000)
    page = saved(loss, level="example")
    assert told(page) == whole
    box(page, "layer 3").filter(has_text="neurons").first.dispatch_event("click")
    expect(sentence(page)).to_contain_text("a page holds 3,000. step_through(loss, focus=")
    page = saved(loss, focus=weight)
    find(page, "weight")
    loss.backward()
    assert len(shares(page)) == 13 and shares(page)[-1] == pytest.approx(weight.grad, rel=1e-3)


def test_the_page_and_the_text_take_the_same_moves(read):
    loss = moons_loss(points=12)
    frames = [frame for frame in read(loss, level="example") if frame["terms"]]
    counts = [re.match(r"(?:([\d,]+) shares)?", frame["sentence"])[1] or "1" for frame in frames]
    assert counts == [
        f"{move.edges:,}" for move in step_through(loss, level="example").passes.moves
    ]


def test_on_a_phone_the_trail_keeps_the_name_of_the_open_box(saved):
    page = saved(lstm(), (390, 720), level="line")
    for _ in range(2):
        page.locator(".node[aria-expanded]").nth(-2).dispatch_event("click")
    here = page.locator("#trail [aria-current]")
    expect(here).to_have_text(re.compile(r"(call|run) \d"))
    assert here.evaluate("x => x.scrollWidth <= x.clientWidth")
    expect(page.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)
