"""The quiz, in Chromium."""

import base64
import re

import pytest
from browser import press
from drawn_graphs import lecture_loss, lecture_neuron
from playwright.sync_api import expect
from stepper_pages import box, go_to, sentence

from chalkgrad.engine import Value, steps
from chalkgrad.viz import step_through

pytestmark = pytest.mark.browser


def test_it_asks_checks_and_keeps_the_score(saved):
    page = saved(lecture_neuron(), quiz=True)
    go_to(page, 7)
    expect(sentence(page)).to_have_text("What share does o pass back to n?")
    assert "0.5" not in page.locator("main").inner_text()
    for guess, verdict in [("half", "Type a number"), ("1/2", "Right.")]:
        page.get_by_label("Your answer").fill(guess)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text(verdict)
    expect(sentence(page)).to_have_text("o passes 1 × 0.5 = 0.5 back to n.")
    press(page, "Next")
    page.get_by_label("Your answer").fill("-0.5")
    press(page, "Check")
    expect(page.get_by_role("status")).to_contain_text("Not -0.5")
    press(page, "Next")
    press(page, "Reveal")
    expect(box(page, "b = 6")).to_contain_text("grad +0.5")
    expect(page.locator("#score")).to_have_text("1 of 3 right")


@pytest.mark.parametrize(("way_in", "enters"), [(["ArrowRight"] * 7, 1), (["Enter"], 2)])
def test_it_can_be_done_with_the_keyboard_alone(saved, way_in, enters):
    root = lecture_neuron()
    page = saved(root, quiz=True)
    for key in way_in:
        page.keyboard.press(key)
    for step in steps(root):
        expect(page.get_by_label("Your answer")).to_be_focused()
        page.keyboard.type(f"{step.share:.3g}")
        for _ in range(enters):
            page.keyboard.press("Enter")
    expect(page.locator("#score")).to_have_text("9 of 9 right")


def test_only_a_deliberate_act_gives_up_a_question(saved):
    page = saved(lecture_neuron(), quiz=True)
    go_to(page, 6)
    page.get_by_role("button", name="Next").dblclick()
    box(page, "x1 = 2").click()
    press(page, "Play")
    page.keyboard.press("End")
    go_to(page, 12)
    expect(sentence(page)).to_have_text("What share does o pass back to n?")
    expect(page.get_by_role("status")).to_have_text("Answer first, or Reveal.")
    expect(page.locator("#score")).to_be_empty()
    page.get_by_role("button", name="Reveal", exact=True).dblclick()
    expect(page.locator("#score")).to_have_text("0 of 1 right")
    press(page, "Next")
    press(page, "Reveal all")
    expect(page.locator("#score")).to_have_text("0 of 9 right")
    page.keyboard.press("End")
    press(page, "Start again")
    go_to(page, 7)
    expect(page.get_by_role("button", name="Check")).to_be_visible()


@pytest.mark.parametrize(("guess", "verdict"), [("0.12", "Right."), ("0.13", "Not 0.13")])
def test_an_answer_that_matches_the_digits_shown_is_right(saved, guess, verdict):
    page = saved(Value(2) * 0.1234, quiz=True, digits=2)
    page.keyboard.press("Enter")
    page.keyboard.type(f"{guess}\n")
    expect(page.locator("[data-term=share] .number")).to_have_text("0.12")
    expect(page.get_by_role("status")).to_contain_text(verdict)


def test_findings_search_and_boxes_wait_until_it_is_over(saved):
    page = saved(lecture_loss() * (Value(30).tanh()), quiz=True, level="layer")
    giveaways = [page.locator("#findings"), page.get_by_label("Find a value")]
    page.locator(".node.folded").first.click()
    for part in (*giveaways, page.get_by_role("button", name="Close")):
        expect(part).to_be_hidden()
    page.keyboard.press("End")
    press(page, "Reveal all")
    for part in giveaways:
        expect(part).to_be_visible()


def test_what_an_untrusted_notebook_shows_has_no_answers():
    x = Value(13)
    for quiz in (False, True):
        stepper = step_through(x * x * x, quiz=quiz)
        shown = stepper._repr_html_().split("<script")[0]
        picture = base64.b64decode(re.search('base64,(.*?)"', shown)[1]).decode()
        parts = (shown.split("<details")[1], re.sub("<.*?>", "", picture), str(stepper))
        assert ["507" in part for part in parts] == [not quiz] * 3


def test_answers_are_read_as_people_type_them(saved):
    page = saved(Value(1), quiz=True)
    numbers = {
        **dict.fromkeys(
            ["(-0.5)", "–½", "−1/2", "-(1/2)", "(-1)/2", "-0,5", "- .5", "-5e-1"], -0.5
        ),
        **dict.fromkeys(["2×10^-3", "2x10⁻³", "2*10**(-3)", "0,002"], 0.002),
        **{"1½": 1.5, "-1 1/2": -1.5, "1,002.5": 1002.5, "1,002,003": 1002003, "12,34": 12.34},
        **{"-inf": -float("inf"), "∞": float("inf")},
    }
    read = page.evaluate("all => all.map(readNumber)", list(numbers))
    assert dict(zip(numbers, read, strict=True)) == numbers
    assert "1002 or 1.002" in page.evaluate("readNumber('1,002')")
    for typed in ("", "1/", "1/2/3", "0x10", "1 2", "0/0", "1,2,3"):
        assert "Type a number" in page.evaluate("readNumber", typed)
