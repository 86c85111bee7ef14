"""The saved page and a real JupyterLab, in Chromium. A console error or a request fails a test."""

import io
import json
import os
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from drawn_graphs import (
    by_operators,
    lecture_loss,
    lecture_neuron,
    mazur_cost,
    mazur_net,
    moons_loss,
)
from nbclient import NotebookClient
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from chalkgrad.engine import Value
from chalkgrad.nn import half_squared_error
from chalkgrad.viz import explain, step_through

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        leave_out = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        leave_out("the browser tests were left out: they need `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens an address. Any request that does not start with `allowed` is stopped, and fails."""
    troubles, context = [], browser.new_context(viewport={"width": 900, "height": 900})

    def open_page(address, allowed):
        def refuse(route):
            troubles.append(route.request.url)
            route.abort()

        page = context.new_page()
        page.route(lambda url: not url.startswith(allowed), refuse)
        page.on("console", lambda note: note.type == "error" and troubles.append(note.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert troubles == []


@pytest.fixture
def saved(visit, tmp_path):
    def open_stepper(root, **options):
        address = step_through(root, **options).save_as(tmp_path / "page.html").as_uri()
        return visit(address, allowed=address)

    return open_stepper


def press(page, name, times=1):
    for _ in range(times):
        page.get_by_role("button", name=name, exact=True).click()


def box(page, text):
    return page.locator(".node", has_text=text)


def sentence(page):
    return page.locator("[aria-live]")


def test_buttons_keys_and_slider(saved):
    page = saved(lecture_neuron())
    expect(box(page, "o = tanh").get_by_text("0.7071")).to_be_hidden()
    press(page, "Next", 5)
    expect(sentence(page)).to_have_text("Compute o, which comes to 0.7071.")
    expect(box(page, "o = tanh").get_by_text("0.7071")).to_be_visible()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(sentence(page)).to_have_text("o passes 1 × 0.5 = 0.5 back to n.")
    expect(page.locator("#working math").nth(2)).to_contain_text("1−tanh(n)2")
    expect(page.locator(".edge.lit")).to_have_count(1)
    expect(box(page, "n = ")).to_contain_text("grad +0.5")
    expect(box(page, "x1 = 2")).to_contain_text("grad ?")
    page.keyboard.press("End")
    expect(box(page, "x1 = 2")).to_contain_text("grad -1.5")
    press(page, "Previous")
    page.keyboard.press("ArrowLeft")
    expect(sentence(page)).to_have_text("v1 passes 0.5 × -3 = -1.5 back to x1.")
    page.keyboard.press("Home")
    expect(box(page, "x1 = 2")).to_contain_text("grad ?")
    page.get_by_role("slider").fill("1")
    page.keyboard.press("ArrowRight")  # one step, though the slider has the focus
    expect(page.locator("#place")).to_have_text("Forward 2 of 5")


def test_play_runs_to_the_end_and_can_be_paused(saved):
    page = saved(lecture_neuron())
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


def test_quiz(saved):
    page = saved(lecture_neuron(), quiz=True)
    page.get_by_role("slider").fill("7")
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


# Plays every step, and reports each layout seen and all text that leaves its box or its panel.
SURVEY = """() => {
  const places = new Set(), spills = [];
  const edges = (element) => element.getBoundingClientRect();
  for (let step = 0; step <= slider.max; step++) {
    slider.value = step;
    slider.dispatchEvent(new Event("input"));
    const fixed = document.querySelectorAll("main, nav, #slider, .node rect");
    places.add(JSON.stringify([...fixed].map((part) => [edges(part).x, edges(part).bottom])));
    for (const text of document.querySelectorAll(".node text")) {
      const card = text.parentNode.firstChild;
      if (edges(text).width > edges(card).width) spills.push(text.textContent);
    }
    for (const part of document.querySelectorAll("#sentence, #working")) {
      const over = [part.scrollWidth - part.clientWidth, part.scrollHeight - part.clientHeight];
      if (Math.max(...over) > 2) spills.push(part.textContent);
    }
  }
  return [places.size, spills];
}"""


@pytest.mark.parametrize(
    "graph", [lecture_neuron, mazur_cost, lambda: lecture_loss(by_operators), moons_loss]
)
def test_the_layout_never_jumps_and_nothing_spills(saved, graph):
    page = saved(graph())
    page.locator("#fit").click()  # or the view would follow the steps of a wide graph
    assert page.evaluate(SURVEY) == [1, []]


SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll(".node tspan[font-size='11']")]
  .map((text) => 11 * text.getScreenCTM().a))"""


def test_the_moons_loss_starts_large_enough_to_read_and_follows_the_step(saved):
    page = saved(moons_loss())
    assert page.evaluate(SMALLEST_TEXT) >= 10
    page.locator("#slider").fill("12")
    for lit in page.locator(".node.lit").all():
        expect(lit).to_be_in_viewport(ratio=0.95)


def test_the_lectures_loss_starts_whole(saved):
    expect(saved(lecture_loss()).locator("#stage")).not_to_have_class("movable")


@pytest.fixture
def explained(visit, tmp_path):
    def open_explanation(root, wrt):
        path = tmp_path / "why.html"
        path.write_text(f"<meta charset=utf-8>{explain(root, wrt)._repr_html_()}", "utf-8")
        return visit(path.as_uri(), allowed=path.as_uri())

    return open_explanation


def test_an_explanation_is_typeset_fits_the_page_and_has_its_picture(explained):
    net = mazur_net()
    page = explained(half_squared_error(net([0.05, 0.1]), [0.01, 0.99]), net.weight(1, 3))
    expect(page.locator(".headline math")).to_be_visible()
    expect(page.locator(".headline math")).to_contain_text("0.0004386")
    expect(page.locator(".plain:visible")).to_have_count(0)
    expect(page.locator(".share")).to_have_text(["+0.0006684", "−0.0002298"])
    assert page.locator(".picture img").evaluate("image => image.naturalWidth") > 500
    spills = "parts => parts.filter((part) => part.scrollWidth > part.clientWidth + 2).length"
    assert page.locator(".scroll").evaluate_all(spills) == 0
    page.locator("style, math").evaluate_all("parts => parts.forEach((part) => part.remove())")
    expect(page.locator(".headline")).to_contain_text(
        "∂root/∂w1(2) = 0.0004386", use_inner_text=True
    )


def test_a_label_stays_text_in_an_explanation(explained):
    x = Value(-1, label="</math><img src=x><u>")
    page = explained(x.relu(), x)
    expect(page.locator(".finding")).to_contain_text(x.label)
    expect(page.locator(".headline math")).to_contain_text(x.label)
    expect(page.locator("img, u")).to_have_count(1)  # the graph


def test_a_large_graph_pans_and_zooms(saved):
    page = saved(lecture_loss(), level="op")
    first = page.locator("#b0")
    start = first.bounding_box()
    press(page, "Zoom in")
    zoomed = first.bounding_box()
    assert zoomed["width"] == pytest.approx(1.4 * start["width"], rel=0.05)
    page.mouse.move(450, 300)
    page.mouse.down()
    page.mouse.move(400, 300, steps=3)
    page.mouse.up()
    assert first.bounding_box()["x"] == pytest.approx(zoomed["x"] - 50, abs=1)
    expect(page.locator("#place")).to_have_text("Start")
    press(page, "Fit")
    expect(page.locator(".node").last).to_be_in_viewport()
    assert first.bounding_box()["width"] < start["width"]


def is_dark(element):
    picture = Image.open(io.BytesIO(element.screenshot())).convert("L")
    return picture.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0)) < 128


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
    press(page, "dead", 3)
    expect(sentence(page)).to_contain_text(f"back to {label} is closed")
    expect(page.locator("#working")).to_contain_text(label)
    expect(page.locator("#findings .lit")).to_have_count(1)
    expect(page.locator("b, img")).to_have_count(0)


CELLS = [
    "from chalkgrad.engine import Value\nfrom chalkgrad.viz import draw, explain, step_through\n"
    "x = Value(3)\ny = x * x\ndraw(y)",
    "step_through(y, quiz=True)",
    "step_through(y, quiz=True)",
    "explain(y, x)",
]


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    """A JupyterLab of our own on loopback, with one notebook saved twice: signed, and not."""
    home = tmp_path_factory.mktemp("lab")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    env = {**os.environ, **{name: str(home / name) for name in folders}}
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    NotebookClient(notebook).execute(env=env)
    for name in ("trusted", "untrusted"):
        notebook.metadata.title = name  # a signature goes by content
        nbformat.write(notebook, home / f"{name}.ipynb")
    trust = "from nbformat.sign import TrustNotebookApp as App; App.launch_instance()"
    subprocess.run([sys.executable, "-c", trust, home / "trusted.ipynb"], env=env, check=True)
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    details = home / "JUPYTER_RUNTIME_DIR"  # where it writes its address, once it is listening
    with subprocess.Popen(command, cwd=home, env=env) as server:
        try:
            for _ in range(1200):
                written = "".join(path.read_text() for path in details.glob("jpserver-*.json"))
                if written.endswith("}") or server.poll() is not None:
                    break
                time.sleep(0.1)
            assert written, "JupyterLab did not start"
            yield json.loads(written)
        finally:
            server.terminate()


def open_notebook(visit, lab, name):
    address = f"{lab['url']}lab/workspaces/{name}/tree/{name}.ipynb?token={lab['token']}"
    page = visit(address, allowed=lab["url"])
    page.set_viewport_size({"width": 1300, "height": 2600})
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    expect(page.locator(".jp-OutputArea img").first).to_be_visible()
    return page


def test_in_a_trusted_notebook_two_steppers_play_apart_and_follow_the_theme(visit, lab):
    page = open_notebook(visit, lab, "trusted")
    expect(page.locator(".chalkgrad-stepper iframe[sandbox=allow-scripts]")).to_have_count(2)
    first, second = (page.locator(".chalkgrad-stepper iframe").nth(n).content_frame for n in (0, 1))
    expect(sentence(first)).to_contain_text("The inputs")
    press(first, "Next", 2)
    page.keyboard.press("ArrowRight")
    first.get_by_label("Your answer").fill("3")
    page.keyboard.press("Enter")
    expect(sentence(first)).to_contain_text("y passes 1 × 3 = 3 back to x.")
    expect(second.locator("#place")).to_have_text("Start")
    assert first.locator("html").evaluate("html => html.scrollHeight <= innerHeight")

    expect(page.locator(".chalkgrad-why .headline math")).to_be_visible()

    drawing = page.locator(".jp-OutputArea img").first
    assert not is_dark(drawing)
    assert not is_dark(second.locator("#stage"))
    page.evaluate(
        "jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
    )
    expect(second.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    assert is_dark(second.locator("#stage"))
    assert is_dark(drawing)


def test_an_untrusted_notebook_shows_pictures_and_a_list(visit, lab):
    page = open_notebook(visit, lab, "untrusted")
    pictures = page.locator(".jp-OutputArea img")
    expect(pictures).to_have_count(4)
    expect(page.locator(".jp-OutputArea").last).to_contain_text(
        "∂y/∂x = 6: the sum of 2 paths", use_inner_text=True
    )
    assert all(pictures.evaluate_all("all => all.map((each) => each.naturalWidth > 100)"))
    expect(page.locator(".jp-OutputArea iframe")).to_have_count(0)
    page.get_by_text("The steps as a list").first.click()
    expect(page.locator("details[open] pre")).to_contain_text("y → x")
    expect(page.locator(".jp-OutputArea").nth(1)).not_to_contain_text("querySelectorAll")
