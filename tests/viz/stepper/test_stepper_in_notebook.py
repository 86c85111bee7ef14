"""Steppers in a real JupyterLab."""

import pytest
from browser import is_dark, jupyter_lab, open_notebook, press
from playwright.sync_api import expect
from stepper_pages import sentence

pytestmark = pytest.mark.browser

CELLS = [
    "from chalkgrad.engine import Value\nfrom chalkgrad.viz import draw, explain, step_through\n"
    "x = Value(3)\ny = x * x\ndraw(y)",
    "step_through(y, quiz=True)",
    "step_through(y, quiz=True)",
    "explain(y, x)",
]


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    with jupyter_lab(tmp_path_factory.mktemp("lab"), CELLS) as details:
        yield details


def test_in_a_trusted_notebook_two_steppers_play_apart_and_follow_the_theme(visit, lab):
    page = open_notebook(visit, lab, "trusted")
    expect(page.locator(".chalkgrad-page iframe[sandbox=allow-scripts]")).to_have_count(2)
    first, second = (page.locator(".chalkgrad-page iframe").nth(n).content_frame for n in (0, 1))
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


def test_a_stepper_fits_the_window_and_passes_on_the_notebooks_keys(visit, lab):
    page = open_notebook(visit, lab, "trusted")
    page.set_viewport_size({"width": 1280, "height": 720})
    frame = page.locator(".chalkgrad-page iframe").first
    frame.scroll_into_view_if_needed()
    expect(frame).to_be_in_viewport(ratio=1)
    # Noted and not carried out, as the other tests share this notebook.
    page.evaluate(
        "() => { ran = []; jupyterapp.commands.execute = async (name) => { ran.push(name) }}"
    )
    for keys, command in [
        ("Control+s", "docmanager:save"),
        ("Shift+Enter", "runmenu:run"),
    ]:
        press(frame.content_frame, "Next")
        page.keyboard.press(keys)
        page.wait_for_function("(name) => ran.includes(name)", arg=command)


def test_an_untrusted_notebook_beside_a_trusted_one_is_readable_and_keeps_the_answers(visit, lab):
    page = open_notebook(visit, lab, "trusted")
    expect(page.locator(".chalkgrad-page iframe")).to_have_count(2)
    page.evaluate("async () => { await jupyterapp.restored }")
    page.evaluate("void jupyterapp.commands.execute('docmanager:open', {path: 'untrusted.ipynb'})")
    outputs = page.locator(".jp-NotebookPanel").nth(1).locator(".jp-OutputArea")
    expect(outputs.locator("img")).to_have_count(4)
    expect(outputs.locator("iframe")).to_have_count(0)
    expect(outputs.last).to_contain_text("∂y/∂x = 6: the sum of 2 paths", use_inner_text=True)
    assert all(outputs.locator("img").evaluate_all("all => all.map((x) => x.naturalWidth > 100)"))
    outputs.get_by_text("The steps as a list").first.click()
    expect(outputs.locator("details[open] pre")).to_contain_text("y → x ? × ? = ? ?")
    expect(outputs.nth(1)).not_to_contain_text("querySelectorAll")
