"""The saved page, in Chromium."""

import html
import time

import pytest
from array_programs import batch
from browser import is_dark, press
from drawn_graphs import by_operators, lecture_loss, lecture_neuron, mazur_cost, moons_loss
from playwright.sync_api import expect
from stepper_pages import box, go_to, sentence
from textbook_programs import lstm

from chalkgrad.engine import Value, trace
from chalkgrad.viz import step_through

pytestmark = pytest.mark.browser


def test_buttons_keys_and_slider(saved):
    page = saved(lecture_neuron())
    expect(box(page, "= tanh(n)").get_by_text("0.7071")).to_be_hidden()
    press(page, "Next", 5)
    expect(sentence(page)).to_have_text("Compute o, which comes to 0.7071.")
    expect(box(page, "= tanh(n)").get_by_text("0.7071")).to_be_visible()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(sentence(page)).to_have_text("o passes 1 × 0.5 = 0.5 back to n.")
    expect(page.locator("[data-term=local]")).to_contain_text("1−tanh(n)2")
    expect(page.locator(".edge.lit")).to_have_count(1)
    expect(box(page, "+ b")).to_contain_text("grad +0.5")
    expect(box(page, "x1 = 2")).to_contain_text("grad ?")
    page.keyboard.press("End")
    expect(box(page, "x1 = 2")).to_contain_text("grad -1.5")
    press(page, "Previous")
    page.keyboard.press("ArrowLeft")
    expect(sentence(page)).to_have_text("v1 passes 0.5 × -3 = -1.5 back to x1.")
    page.keyboard.press("Home")
    expect(box(page, "x1 = 2")).to_contain_text("grad ?")
    go_to(page, 1)
    page.keyboard.press("ArrowRight")  # one step, though the slider has the focus
    expect(page.locator("#place")).to_have_text("Forward 2 of 5")


def test_play_runs_to_the_end_and_can_be_paused(saved, visit):
    page = saved(lecture_neuron(), page=visit("about:blank", allowed="file:"))
    page.clock.install()
    page.clock.pause_at(time.time() + 60)
    press(page, "Play")
    page.clock.run_for(3300)
    press(page, "Pause")
    page.clock.run_for(9000)
    expect(page.locator("#place")).to_have_text("Forward 3 of 5")
    press(page, "Play")
    page.clock.run_for(60_000)
    expect(page.locator("#place")).to_have_text("Done")
    expect(page.locator("#play")).to_have_text("Play")


def test_clicking_a_box_goes_through_its_steps_with_the_running_total(saved):
    x = Value(3)
    page = saved(x * x)
    box(page, "x = 3").click()
    expect(box(page, "x = 3")).to_contain_text("so far +3")
    box(page, "x = 3").click()
    expect(box(page, "x = 3")).to_contain_text("grad +6")
    expect(page.locator("#working")).to_contain_text("3+3=6")


def test_a_large_graph_pans_and_zooms(saved):
    page = saved(lecture_loss(), level="op")
    first = page.locator("#b0")
    start = first.bounding_box()
    press(page, "Zoom in")
    zoomed = first.bounding_box()
    assert zoomed["width"] == pytest.approx(1.4 * start["width"], rel=0.05)
    page.mouse.move(450, 200)
    page.mouse.down()
    page.mouse.move(400, 200, steps=3)
    page.mouse.up()
    assert first.bounding_box()["x"] == pytest.approx(zoomed["x"] - 50, abs=1)
    expect(page.locator("#place")).to_have_text("Start")
    press(page, "Fit")
    expect(page.locator(".node").last).to_be_in_viewport()
    assert first.bounding_box()["width"] < start["width"]


def test_the_page_follows_the_systems_theme(saved):
    page = saved(lecture_neuron())
    assert not is_dark(page.locator("#stage"))
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert is_dark(page.locator("#stage"))


def test_labels_stay_text_and_findings_lead_to_their_steps(saved):
    label = "</script><b>$x$\\{'😀\"<img src=x>"
    page = saved(Value(-1, label=label).relu())
    expect(page.locator("#findings")).to_contain_text(label)
    press(page, "dead", 2)
    expect(sentence(page)).to_contain_text(f"back to {label} is closed")
    expect(page.locator("#working")).to_contain_text(label)
    expect(page.locator("#findings .lit")).to_have_count(1)
    expect(page.locator("main img, #sentence b, #findings b")).to_have_count(0)


# Plays every step, and reports whatever it needs that is cut off, scrolled away or too small.
SURVEY = """() => {
  const troubles = [], places = new Set();
  const edges = (element) => element.getBoundingClientRect();
  const isWithin = (inner, outer) => inner.left > outer.left - 1 && inner.right < outer.right + 1
    && inner.top > outer.top - 1 && inner.bottom < outer.bottom + 1;
  const each = (parts) => [...document.querySelectorAll(parts)].filter((x) => x.checkVisibility());
  const PANELS = { stage: ".node.lit", working: "#working math", source: "#source .lit mark" };
  const screen = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
  for (let step = 0; step <= slider.max; step++) {
    slider.value = step;
    slider.dispatchEvent(new Event("input"));
    const note = (part) => troubles.push(`${place.textContent}: ${part.id || part.textContent}`);
    for (const part of each("nav *, #sentence, #working, #quiz *, #stage, #find")) {
      if (!isWithin(edges(part), screen)) note(part);
    }
    for (const [panel, selector] of Object.entries(PANELS)) {
      const outer = edges(document.getElementById(panel));
      for (const part of each(selector)) if (!isWithin(edges(part), outer)) note(part);
    }
    for (const part of each("#working .number math")) {
      if (parseFloat(getComputedStyle(part).fontSize) < 12) note(part);
    }
    for (const part of each(".node")) if (part.scrollWidth > part.clientWidth) note(part);
    places.add(edges(document.querySelector("nav")).top);
    if (quiz.isOpen(step)) reveal.click();
  }
  return [troubles, places.size];
}"""


PROJECTOR, PHONE, PHONE_ON_ITS_SIDE = (1280, 720), (390, 664), (844, 340)


@pytest.mark.parametrize(
    ("graph", "options", "size"),
    [
        *((mazur_cost, {"quiz": True}, size) for size in (PROJECTOR, PHONE, PHONE_ON_ITS_SIDE)),
        (mazur_cost, {}, PHONE),
        (lambda: lecture_loss(by_operators), {"level": "layer"}, PROJECTOR),
        (lambda: moons_loss(points=10), {"level": "example"}, PHONE),
        (lstm, {"level": "line"}, PROJECTOR),
        (lstm, {"level": "line"}, PHONE),
        (batch, {}, PHONE_ON_ITS_SIDE),
    ],
)
def test_nothing_that_a_step_needs_is_off_screen(saved, graph, options, size):
    troubles, layouts = saved(graph(), size, **options).evaluate(SURVEY)
    assert troubles == []
    assert layouts == 1 or size == PHONE  # where a long sentence may take a line from the graph


def test_a_projector_shows_the_whole_network_at_a_size_that_can_be_read(saved):
    page = saved(mazur_cost())
    expect(page.locator("#stage")).not_to_have_class("movable")
    assert page.locator(".node .value").first.bounding_box()["height"] > 14


def test_a_finger_pans_both_ways_unless_the_whole_graph_shows(saved, visit):
    page = saved(lecture_loss(), (390, 720), visit("about:blank", allowed="file:"), level="op")
    press(page, "Zoom in", 2)
    start, finger = page.locator("#b0").bounding_box(), page.context.new_cdp_session(page)
    finger.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    for kind, k in [("touchStart", 0), *(("touchMove", k) for k in range(1, 7))]:
        point = {"x": 200 - 5 * k, "y": 250 - 25 * k}
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    end = page.locator("#b0").bounding_box()
    assert [start[axis] - end[axis] for axis in "xy"] == pytest.approx([30, 150], abs=2)
    controls = page.locator("nav :is(button, input), header button:visible").all()
    assert min(control.bounding_box()["height"] for control in controls) >= 44
    button, slider = (page.locator(part).bounding_box() for part in ("#next", "#slider"))
    assert button["y"] + button["height"] <= slider["y"] + 0.5  # or it would take the button's taps
    press(page, "Fit")
    expect(page.locator("#stage")).to_have_css("touch-action", "pan-y pinch-zoom")


@pytest.mark.parametrize("size", [PROJECTOR, PHONE, PHONE_ON_ITS_SIDE])
def test_the_finding_that_lights_up_is_in_view(saved, size):
    w, u, k = Value(30), Value(-1), Value(0)
    with trace():
        loss = (w * 2).tanh() + (u * 3).relu() + abs(k)
    page = saved(loss, size)
    for step, words in [(2, "has a slope of only"), (4, "passes no gradient"), (6, "at a kink")]:
        go_to(page, step)
        expect(page.locator("#findings .lit")).to_contain_text(words)
        for part in ("#findings .lit", "#findings .concerned", "#working"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.98)


def test_a_nan_is_lit_where_it_arises_and_where_it_spreads(saved):
    a, b = Value(float("nan"), label="a"), Value(2, label="b")
    page = saved(a * b + sum(Value(k) * 100 for k in range(6)))
    lit = []
    for step in range(int(page.locator("#slider").get_attribute("max"))):
        go_to(page, step)
        is_lit = page.locator("#findings .lit").count() == 1
        assert is_lit == ("nan" in sentence(page).inner_text())
        lit += [sentence(page).inner_text()] * is_lit
    assert "spreads from a" in lit[0] and "back to b" in lit[-1]
    page.keyboard.press("End")
    expect(sentence(page)).to_contain_text("1 gradient is not finite")
    expect(page.locator("#working")).to_contain_text("∂b=nan")


def test_a_flat_tanh_is_remarked_on_though_another_path_is_open(saved):
    x = Value(-1)
    page = saved(x.relu() + (20 * x).tanh() + x)
    box(page, "= tanh").click()
    box(page, "= tanh").click()
    box(page, "= tanh").click()
    expect(sentence(page)).to_contain_text("tanh is flat here")


def test_a_difference_of_near_neighbours_has_the_digits_to_hold(saved):
    a, y = Value(1.00002), Value(1.00001)
    page = saved((a - y) ** 2)
    press(page, "Next")
    expect(page.locator("#working")).to_contain_text("1.00002−1.00001=1×10−5")
    expect(box(page, "a = 1.00002")).to_be_visible()


def test_digits_sets_the_digits(saved):
    page = saved(lecture_neuron(), digits=7)
    go_to(page, 5)
    expect(sentence(page)).to_have_text("Compute o, which comes to 0.7071068.")


@pytest.mark.parametrize("width", [1280, 390])
def test_each_step_marks_its_expression_in_the_source_which_stays_text(saved, width):
    with trace():
        x = Value(3)
        y = len("😀<img src=x></script>") * (x * x) + x
    page = saved(y, (width, 720))
    product = 'len("😀<img src=x></script>") * (x * x)'
    for step, expression in [(1, "x * x"), (2, product), (7, product), (8, "x * x")]:
        go_to(page, step)
        expect(page.locator("#source mark")).to_have_text(expression)
    expect(page.locator("#source .lit")).to_contain_text('y = len("😀<img')
    expect(page.locator("img")).to_have_count(0)


def test_a_page_that_begins_out_of_sight_is_laid_out_when_it_appears(visit, tmp_path):
    path = tmp_path / "slides.html"
    output = step_through(lecture_neuron())._repr_html_()
    path.write_text(f"<meta charset=utf-8><div id=slide hidden>{output}</div>", "utf-8")
    page = visit(path.as_uri(), allowed=path.as_uri())
    frame = page.locator("iframe").content_frame
    expect(frame.locator("#next")).to_be_attached()
    page.evaluate("slide.hidden = false")
    expect(box(frame, "= tanh(n)")).to_be_in_viewport(ratio=1)
    assert frame.locator(".node").evaluate_all(
        "all => all.every((x) => x.scrollWidth <= x.clientWidth)"
    )


def test_in_a_frame_of_the_notebooks_as_in_marimo_it_is_not_cut_off(visit, tmp_path):
    path = tmp_path / "notebook.html"
    output = html.escape(step_through(mazur_cost())._repr_html_())
    path.write_text(f'<meta charset=utf-8><iframe width=800 srcdoc="{output}"></iframe>', "utf-8")
    page = visit(path.as_uri(), allowed=path.as_uri())
    frame = page.locator("iframe").content_frame.locator("iframe").content_frame
    expect(frame.locator("#working .aside")).to_be_in_viewport(ratio=1)


def test_on_a_slide_it_fits_follows_the_page_and_passes_on_page_down(visit, tmp_path):
    path = tmp_path / "slides.html"
    output = step_through(mazur_cost())._repr_html_()
    slide = f"<div style='width:960px;scale:1.25;transform-origin:0 0'>{output}</div>"
    script = "<script>onkeydown = (event) => (document.title = event.keyCode)</script>"
    path.write_text(f"<!doctype html><meta charset=utf-8>{slide}{script}", "utf-8")
    page = visit(path.as_uri(), allowed=path.as_uri())
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 1280, "height": 720})
    frame = page.locator("iframe").content_frame
    frame.get_by_role("button", name="Next").press("Enter")
    expect(frame.locator("#working")).to_be_in_viewport(ratio=1)
    expect(frame.locator("html")).to_have_attribute("data-theme", "light")
    page.keyboard.press("PageDown")
    expect(page).to_have_title("34")
