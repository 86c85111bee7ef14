"""Stepping through a graph of a learner's own class."""

import time

import pytest
from browser import press
from learner_engines import CLOSURES, engine
from playwright.sync_api import expect
from stepper_pages import box, sentence

from chalkgrad.viz import step_through


def after_backward(*edits, layers=0):
    x = engine(CLOSURES, *edits)(0.5)
    z = x * 2
    for _ in range(layers):
        z = z * 1 + 0
    a = z.tanh()
    y = a * 3
    y.backward()
    return y, {x: "x", z: "z", a: "a", y: "y"}


WRONG_TANH = "(1 - t**2)", "(1 - t)"  # 3 (1 - tanh 1) = 0.7152, for 3 (1 - tanh² 1) = 1.26


@pytest.mark.browser
@pytest.mark.parametrize("layers", [0, 40])
def test_it_opens_and_stops_at_the_rule_to_blame_and_shows_both_gradients(saved, visit, layers):
    root, names = after_backward(*WRONG_TANH, layers=layers)
    page = saved(root, page=visit("about:blank", allowed="file:"), names=names)
    blame = "a passes 3 × 0.42 = 1.26 back to z. Your rule goes wrong here."
    expect(sentence(page)).to_have_text(blame)
    expect(page.locator("#findings .lit")).to_contain_text("wrong local derivative for z")
    expect(box(page, "yours +0.7152 grad +1.26").and_(page.locator(".lit"))).to_be_visible()
    expect(box(page, "= tanh(z)")).not_to_contain_text("yours")
    page.keyboard.press("Home")
    page.clock.install()
    page.clock.pause_at(time.time() + 60)
    press(page, "Play")
    page.clock.run_for(200_000)
    expect(sentence(page)).to_have_text(blame)


def test_the_text_marks_that_edge_alone_and_only_if_a_rule_is_wrong():
    root, names = after_backward(*WRONG_TANH)
    marked = [row for row in str(step_through(root, names=names)).splitlines() if "<- your" in row]
    assert [row.split()[:3] for row in marked] == [["a", "→", "z"]]
    assert "your" not in str(step_through(root, quiz=True)).lower()
    assert "your" not in str(step_through(after_backward()[0])).lower()
