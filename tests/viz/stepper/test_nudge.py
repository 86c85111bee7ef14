"""Nudge, in Chromium."""

import math
import re

import pytest
from browser import press
from drawn_graphs import lecture_loss
from playwright.sync_api import expect
from stepper_pages import box, go_to, read_everything, sentence

from chalkgrad.engine import Op, Value, maximum, softmax, weighted_sum
from chalkgrad.nn import cross_entropy

pytestmark = pytest.mark.browser

cube = Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)


def nudge(page, **numbers):
    if not page.locator("#nudging").is_visible():
        page.locator("#nudge").click()
    for name, number in numbers.items():
        page.get_by_role("spinbutton", name=name, exact=True).fill(str(number))
        page.keyboard.press("Enter")


def made(function, numbers):
    root = function(*(Value(x, label=name) for name, x in numbers.items()))
    root.label = "f"
    return root


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b, c: ((a * b + c).tanh() - 1) ** 2 / (1 + a.exp()),
        lambda a, b, c: a.relu() * abs(b) + maximum(a, b, c) + c.leaky_relu() + a**3,
        lambda a, b, c: cross_entropy([weighted_sum([a, b], [2, -1], c), cube(b), c.sigmoid()], 1),
        lambda a, b, c: sum(p * p for p in softmax([a, b, c, a * b, b * c])),
    ],
)
def test_a_nudged_stepper_equals_a_fresh_one_number_for_number(saved, read, function):
    first = {"a": 0.5, "b": -1.25, "c": 2}
    page = saved(made(function, first))
    before = read_everything(page)
    for numbers in ({"a": -0.7, "b": 3.1, "c": -0.2}, {"a": 0, "b": 0, "c": 12.5}):
        nudge(page, **numbers)
        fresh = read(made(function, numbers))
        assert read_everything(page) == fresh != before
    press(page, "Restore")
    assert read_everything(page) == before


def test_it_stays_at_its_step_and_shows_the_change_predicted_and_the_change_that_happened(saved):
    x = Value(3)
    page = saved(x * x)
    go_to(page, 3)
    nudge(page, x=3.5)
    expect(sentence(page)).to_contain_text("passes 1 × 3.5 = 3.5 back to x.")
    expect(page.locator("#effect b")).to_have_text(["+3", "+3.25"])
    page.get_by_role("slider", name="Slide x").press("ArrowRight")
    expect(box(page, "x = 3.51")).to_be_visible()
    expect(page.locator("#place")).to_have_text("Backward 2 of 3")
    expect(page.locator("#nudging")).to_contain_text("keeps the branches that Python took")


def test_a_typed_number_waits_for_enter_and_the_page_says_that_it_is_nudged(saved):
    x = Value(3)
    page = saved(x * x)
    press(page, "Nudge")
    page.get_by_role("spinbutton").select_text()
    page.keyboard.type("1e-3")
    expect(box(page, "x = 3")).to_be_visible()
    for key in ("Enter", "ArrowRight"):
        page.keyboard.press(key)
    expect(sentence(page)).to_contain_text("comes to 1e-06")
    press(page, "Nudged")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#place")).to_have_text("Backward 1 of 3")
    expect(page.get_by_role("button", name="Nudged")).to_be_in_viewport()
    press(page, "Restore")
    expect(box(page, "x = 3")).to_be_visible()
    expect(page.locator("#nudge")).to_have_text("Nudge")


def test_a_notch_suits_the_number_and_rounding_error_is_no_change(saved):
    w, x = Value(0.0004), Value(0.7)
    page = saved(w + (x + 0.1) - x)
    nudge(page, x=0.2)
    assert 0.0004 + (0.2 + 0.1) - 0.2 != 0.0004 + (0.7 + 0.1) - 0.7
    expect(page.locator("#effect b")).to_have_text(["0", "0"])
    page.get_by_role("slider", name="Slide w").press("ArrowRight")
    expect(box(page, "w = 0.000401")).to_be_visible()


def test_a_long_softmaxs_rule_follows_a_nudge_and_names_no_threshold(saved):
    x = Value(5)
    p = softmax([x, *map(Value, range(4))])[0]
    page = saved(p, names={p: "p"})
    box(page, "x = 5").click()
    rule = page.locator("[data-term=local] .symbols")
    expect(rule).to_have_text("∂p∂x=p")
    nudge(page, x=40)
    expect(rule).to_have_text(re.compile(r"∂p∂x=0\s\(as\sx=v5,so\sthey\scancel\)"))


def test_a_number_outside_a_domain_says_so_and_changes_nothing(saved):
    x = Value(2)
    page = saved(x.log() + x.exp())
    for number, why in [(-1, "log needs x > 0"), (1000, "too large for a float")]:
        nudge(page, x=number)
        expect(page.locator("#effect")).to_contain_text(why)
        expect(box(page, "x = 2")).to_be_visible()


def test_findings_and_quiz_answers_do_not_go_stale(saved):
    x = Value(-1)
    page = saved(x.relu())
    nudge(page, x=1)
    expect(page.locator("#findings")).to_be_hidden()
    nudge(page, x=-1)
    expect(page.locator("#findings")).to_contain_text("dead")

    page = saved(x * x, quiz=True)
    go_to(page, 3)
    for number in (-1, 4):
        nudge(page, x=number)
        expect(page.locator("#predicted")).to_have_text("?")
        page.get_by_label("Your answer").fill(str(number))
        press(page, "Check")
        expect(page.locator("#score")).to_have_text("1 of 1 right")


def test_it_is_absent_from_a_folded_graph_and_where_a_rule_cannot_be_translated(saved):
    wave = Op("wave", math.sin, lambda y, x: math.cos(x))
    for root in (lecture_loss(), Value(2, (Value(1),), (3.0,)) * 2, wave(Value(0)) * 2):
        page = saved(root)
        expect(page.get_by_role("button", name="Nudge")).to_be_hidden()
        page.keyboard.press("End")
    expect(page.locator("#working")).to_contain_text("=2")
