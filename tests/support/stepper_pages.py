"""Opening a stepper's page, and reading what it shows."""

import functools
import itertools
import json
import re
from xml.etree import ElementTree

import mpmath
import pytest

from chalkgrad.viz import step_through


@pytest.fixture(scope="module")
def tabs(browser):
    """One tab to look at and one to read, for a whole file: opening one costs more than a test."""
    context, troubles = browser.new_context(offline=True), []
    context.on("request", lambda x: x.is_navigation_request() or troubles.append(x.url))
    context.on("console", lambda note: note.type == "error" and troubles.append(note.text))
    context.on("weberror", lambda error: troubles.append(str(error.error)))
    yield functools.cache(lambda purpose: context.new_page()), troubles
    context.close()


@pytest.fixture
def tab(tabs):
    """A console error or a request fails the test."""
    tab_for, troubles = tabs
    troubles.clear()
    yield tab_for
    assert troubles == []


@pytest.fixture
def saved(tab, tmp_path):
    """Give a `page` of its own to a test that changes the tab, as by stopping its clock."""
    numbers = itertools.count()

    def open_stepper(root, size=(1280, 720), page=None, **options):
        address = step_through(root, **options).save_as(tmp_path / f"{next(numbers)}.html").as_uri()
        page = page or tab("looking")
        # Painting the moving arrows would slow every test.
        page.emulate_media(reduced_motion="reduce", color_scheme="light")
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        page.mouse.move(0, 0)
        page.goto(address)
        page.locator(".node").first.wait_for()
        page.evaluate(SETTLED)
        return page

    return open_stepper


@pytest.fixture
def read(tab, tmp_path):
    """`read_everything` of a graph, in a tab that is never painted, which is far cheaper."""

    def read_stepper(root, deep=False, **options):
        path = step_through(root, **options).save_as(tmp_path / "read.html")
        path.write_text(path.read_text("utf-8").replace("<style>", _UNSEEN, 1), "utf-8")
        page = tab("reading")
        page.goto(path.as_uri())
        page.locator(".node").first.wait_for(state="attached")
        return read_everything(page, deep)

    return read_stepper


_UNSEEN = "<style>body{display:none!important}"
SETTLED = """async () => {
  for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
}"""


def box(page, text):
    return page.locator(".node", has_text=re.compile(r"\s*".join(map(re.escape, text.split()))))


def sentence(page):
    return page.locator("#sentence")


def go_to(page, step):
    page.get_by_role("slider", name="Step", exact=True).fill(str(step))


def read_everything(page, deep=False):
    """Plays every step, by the slider, and with `deep` does the same inside every box."""
    return json.loads(page.evaluate(_READ_EVERYTHING, deep))


# Laying out each step, and Playwright's way of sending objects, would each cost more than the rest.
_READ_EVERYTHING = """(deep) => {
  document.body.style.display = "none";
  const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
  const maths = (parent) => all("math", parent).map((each) => each.innerHTML);
  const shown = [];
  (function play(depth) {
    for (let step = 0; step <= slider.max; step++) {
      slider.value = step;
      slider.dispatchEvent(new Event("input"));
      shown.push({
        depth,
        place: place.textContent,
        sentence: sentence.textContent,
        lines: all("#working .line").map(maths),
        captions: all(".term small").map((each) => each.textContent),
        terms: all(".term").map((term) => [...term.children].slice(1).map(maths)),
        signs: all("#working .sign").map((each) => each.textContent).join(""),
        boxes: all(".node:not(.folded, .waiting)").map((each) =>
          ["math", ".value", ".gradient"].map((part) => each.querySelector(part).textContent)),
      });
    }
    for (const { id } of deep ? all(".node[aria-expanded]") : []) {
      document.getElementById(id).click();
      play(depth + 1);
      document.getElementById("close").click();
    }
  })(0);
  document.body.style.display = "";
  return JSON.stringify(shown);
}"""

_FUNCTIONS = {
    **{name: getattr(mpmath, name) for name in ("exp", "log", "tanh", "sin", "cos")},
    "σ": lambda x: 1 / (1 + mpmath.exp(-x)),
    "relu": lambda x: max(x, 0),
    "max": lambda *xs: max(xs),
    "abs": abs,
}
_SIGNS = {"−": "-", "·": "*", "×": "*", "=": ""}


def worked_out(mathml, values):
    """What a reader with a calculator makes of a formula. It shares no code with the page."""
    element = ElementTree.fromstring(f"<mrow>{mathml.replace('&nbsp;', ' ')}</mrow>")
    with mpmath.workdps(60):
        names = {**_FUNCTIONS, **{name: mpmath.mpf(x) for name, x in values.items()}}
        return float(eval(_as_python(element), {"mpf": mpmath.mpf, **names}))


def _as_python(element):
    parts = [_as_python(part) for part in element]
    match element.tag, parts:
        case "mn", _:
            return f"mpf('{element.text}')"
        case "mfrac", [top, bottom]:
            return f"(({top})/({bottom}))"
        case "msup", [base, power]:
            return f"{base}**({power})"  # so a base that lacks its brackets is misread
        case "msqrt", _:
            return f"({''.join(parts)})**0.5"
        case "mrow", ["|", inside, "|"]:
            return f"abs({inside})"
        case "mrow", _:
            if any(part.startswith("(as ") for part in parts):  # as in "1 (as x > 0)"
                reason = parts[-1][4:-1].replace("≤", "<=").replace("≥", ">=").replace(",", " and ")
                return f"({parts[0]} if {reason} else mpf('nan'))"
            return "".join(parts).replace(")(", ")*(")
    return _SIGNS.get(element.text, element.text)
