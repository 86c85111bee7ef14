"""The stepper and the playground, used as a reader would, in real browsers and real hosts.

Run them with `python3 run.py integration`. A picture of each is left in build/integration/.
"""

import ast
import contextlib
import runpy
from functools import partial
from pathlib import Path

import nbformat
import pytest
import real_hosts
from browser import jupyter_lab
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait

ROOT = Path(__file__).parents[2]
run = runpy.run_path(str(ROOT / "notebooks/refresh.py"))["run"]
export = runpy.run_path(str(ROOT / "notebooks/export.py"))

SET_UP = """
from chalkgrad.engine import Value
from chalkgrad.nn import MLP, datasets
from chalkgrad.viz import playground, step_through
x = Value(3, label="x")
y = x * x
y.label = "y"
net = MLP(2, [4, 1], activation="tanh", seed=0)
"""
PAGES = {"stepper": "step_through(y, quiz=True)", "playground": "playground(net, *datasets.xor())"}
FRAMES = ".chalkgrad-page iframe"
SHOWN_BAR = "return document.querySelector('marimo-progress')?.dataset.subtitle ?? ''"
# VS Code keeps its outputs in no order, and each Markdown cell in a shadow root.
NAMED = """const [words, selector] = arguments;
return [...document.querySelectorAll(selector)].find((each) =>
  (each.shadowRoot?.textContent ?? each.title).includes(words))"""
each_browser = pytest.mark.parametrize("reader", ["chromium", "firefox", "webkit"], indirect=True)
in_chromium = pytest.mark.parametrize("reader", ["chromium"], indirect=True)


class Reader:
    """A browser whose window shows 1280 × 720 pixels of a page."""

    def __init__(self, driver, name):
        self.driver, self.name, self.js = driver, name, driver.execute_script
        driver.set_window_rect(0, 0, 1280, 800)
        self.until(lambda: self.js("return innerHeight") > 600)
        driver.set_window_size(1280, 800 + 720 - self.js("return innerHeight"))

    def until(self, condition):
        wait = WebDriverWait(self.driver, 60, 0.2, [StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find(self, selector, number=0):
        return self.until(lambda: self.all(selector)[number:])[0]

    def text(self, selector):
        return self.js("return arguments[0].textContent", self.find(selector))

    def reads(self, selector, words):
        self.until(lambda: words in self.text(selector))

    def click(self, selector):
        self.find(selector).click()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def edges(self, element):
        """Its top and bottom, in the window or frame that holds it."""
        return self.js(
            "const box = arguments[0].getBoundingClientRect(); return [box.top, box.bottom]",
            element,
        )

    def sees(self, *selectors):
        """Each is whole within the window or frame, once that has followed the page's size."""

        def is_whole(selector):
            top, bottom = self.edges(self.find(selector))
            return -1 <= top < bottom <= self.js("return innerHeight") + 1

        WebDriverWait(self.driver, 2, 0.1).until(lambda _: all(map(is_whole, selectors)), selectors)

    @contextlib.contextmanager
    def inside(self, frame):
        self.driver.switch_to.frame(frame)
        yield
        self.driver.switch_to.parent_frame()

    def photograph(self, what):
        (folder := ROOT / "build/integration").mkdir(parents=True, exist_ok=True)
        self.driver.save_screenshot(folder / f"{self.name}-{what}.png")


@pytest.fixture
def reader(request):
    with getattr(real_hosts, request.param)() as driver:
        yield (made := Reader(driver, request.param))
        made.photograph("last")


def use_stepper(reader):
    reader.reads("#place", "Start")
    reader.find(".node")
    reader.click("#next")
    reader.until(lambda: "Start" not in reader.text("#place"))
    reader.press(Keys.LEFT)
    reader.reads("#place", "Start")
    reader.press(Keys.RIGHT, Keys.RIGHT, Keys.RIGHT)
    reader.until(reader.find("#guess").is_displayed)
    reader.find("#guess").send_keys("3", Keys.ENTER)
    reader.reads("#verdict", "Right")
    reader.reads("#sentence", "1 × 3 = 3")
    reader.sees("#stage", "#next", "#working", "#verdict")
    assert reader.js("return working.scrollHeight <= working.clientHeight + 1")


def use_playground(reader):
    reader.reads("#steps", "0")
    reader.click("#step")
    reader.reads("#steps", "1")
    reader.press(Keys.SPACE)  # Step has the focus
    reader.reads("#steps", "2")
    reader.sees("#play", "#losses", "#copy")
    assert reader.edges(reader.find("#losses"))[1] <= reader.edges(reader.find("footer"))[0] + 1
    reader.click("#copy")
    reader.reads("#copy", "Copied")
    pad = reader.js("return document.body.appendChild(document.createElement('textarea'))")
    reader.js("arguments[0].style.cssText = 'position:fixed;top:0'; arguments[0].focus()", pad)
    ActionChains(reader.driver).key_down(Keys.CONTROL).send_keys("v").key_up(Keys.CONTROL).perform()
    assert len(ast.literal_eval(reader.until(lambda: pad.get_property("value")))) == 17
    reader.js("arguments[0].remove()", pad)


USES = {"stepper": use_stepper, "playground": use_playground}


def scroll_to_and_use(reader, number, page):
    """Gives the top and bottom of its frame."""
    frame = reader.find(FRAMES, number)
    reader.js("arguments[0].scrollIntoView({block: 'center'})", frame)
    with reader.inside(frame):
        USES[page](reader)
    return reader.edges(frame)


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """Stored, with a slide for each page and prose all round."""
    cells = [new_markdown_cell("# Before\n\n$e^{i\\pi}$"), new_code_cell(SET_UP.strip())]
    for page, source in PAGES.items():
        cells += [new_code_cell(source), new_markdown_cell(f"## After the {page}")]
    for cell in cells[2:]:
        cell.metadata.slideshow = {"slide_type": "slide"}
    made = new_notebook(cells=cells)
    run(made)
    nbformat.write(made, path := tmp_path_factory.mktemp("course") / "pages.ipynb")
    return path


@pytest.fixture(scope="module")
def exported(notebook):
    folder = notebook.parent / "exported"
    export["export"](folder, [notebook, *export["NOTEBOOKS"][2:4]])
    return folder


@each_browser
@pytest.mark.parametrize("page", PAGES)
def test_a_saved_file(reader, page, tmp_path):
    exec(SET_UP, names := {})
    reader.driver.get(eval(PAGES[page], names).save_as(tmp_path / "page.html").as_uri())
    USES[page](reader)
    reader.photograph(f"file-{page}")


@each_browser
def test_an_exported_page(reader, exported):
    reader.driver.get((exported / "pages.html").as_uri())
    reader.find("mjx-container svg")
    for number, page in enumerate(PAGES):
        top, bottom = scroll_to_and_use(reader, number, page)
        assert bottom - top <= 720
        reader.photograph(f"exported-{page}")
    assert [heading.is_displayed() for heading in reader.all("h1, h2")] == [True] * 3


@each_browser
def test_a_reveal_deck_on_first_arrival(reader, exported):
    reader.driver.get((exported / "pages.slides.html").as_uri())
    reader.find(".reveal.ready")
    if reader.name != "webkit":  # the other drivers' clicks miss in a frame that a slide has scaled
        reader.click = lambda selector: reader.find(selector).send_keys(Keys.SPACE)
    for number, page in zip((1, 3), PAGES, strict=True):
        reader.press(Keys.RIGHT)
        # WebKit's driver loses its way if the address changes while it is in a frame.
        reader.until(lambda: reader.driver.current_url.endswith(f"#/{number}"))  # noqa: B023
        with reader.inside(reader.find(frame := f"section.present section.present {FRAMES}")):
            USES[page](reader)
        reader.sees(frame)
        reader.photograph(f"slide-{page}")
        reader.press(Keys.PAGE_DOWN)  # from inside the page, as a presenter's clicker sends it
        reader.find("section.present section.present h2")


@in_chromium
def test_the_exported_course_links_up(reader, exported):
    reader.driver.get((exported / "index.html").as_uri())
    for link, title in [
        ("3. Many paths", "3. Many paths"),
        ("4. From units to matrices", "4. From units to matrices"),
        ("As slides", "4. From units to matrices slides"),
        ("All notebooks", "Backpropagation in eleven notebooks"),
    ]:
        reader.until(lambda: reader.driver.find_element("link text", link)).click()  # noqa: B023
        reader.until(lambda: reader.driver.title == title)  # noqa: B023
        reader.js("return window.MathJax.startup.promise")
        assert reader.all("[data-mjx-error]") == []
        prose = reader.all(".jp-RenderedMarkdown")
        assert not any("$" in each.get_property("textContent") for each in prose)


@in_chromium
def test_jupyter_lab(reader, tmp_path):
    with jupyter_lab(tmp_path, [SET_UP, *PAGES.values(), "'The ' + 'end'"]) as lab:
        reader.driver.get(f"{lab['url']}lab/tree/trusted.ipynb?token={lab['token']}")
        for number, page in enumerate(PAGES):
            top, bottom = scroll_to_and_use(reader, number, page)
            view_top, view_bottom = reader.edges(reader.find(".jp-WindowedPanel-outer"))
            assert bottom - top <= view_bottom - view_top
            reader.photograph(f"jupyterlab-{page}")
        reader.reads(".jp-Notebook", "The end")


@in_chromium
def test_marimo(reader, tmp_path):
    cells = [
        f"{SET_UP}return datasets, net, playground, step_through, y",
        *PAGES.values(),
        "from chalkgrad.engine.plumbing.progress import Progress\n"
        "bar = Progress(7, 'step', show=True)\nbar.reach(2)",
    ]
    source = "import marimo\napp = marimo.App(width='medium')\n" + "".join(
        "\n@app.cell\ndef _():\n" + "".join(f"    {line}\n" for line in cell.strip().splitlines())
        for cell in cells
    )
    (path := tmp_path / "pages.py").write_text(source)
    with real_hosts.marimo(tmp_path, path) as address:
        reader.driver.get(address)
        for number, page in enumerate(PAGES):
            output = reader.find(".output-area iframe", number)
            reader.js("arguments[0].scrollIntoView({block: 'center'})", output)
            with reader.inside(output):
                with reader.inside(reader.find(FRAMES)):
                    USES[page](reader)
                reader.sees(FRAMES)
            top, bottom = reader.edges(output)
            assert bottom - top <= 720
            reader.photograph(f"marimo-{page}")
        reader.until(lambda: "2/7" in reader.js(SHOWN_BAR))


@in_chromium
def test_vs_code(reader, notebook, tmp_path):
    with real_hosts.vs_code(tmp_path, notebook.parent) as (address, password):
        reader.driver.get(address)
        reader.find("input[type=password]").send_keys(password, Keys.ENTER)
        reader.click(".explorer-item.json-lang-file-icon")  # once it knows what a notebook is
        editor = reader.find(".notebook-editor .cell-list-container")
        top, bottom = reader.edges(editor)

        @contextlib.contextmanager
        def in_outputs():
            """One frame, inside another, holds every output and Markdown cell."""
            with reader.inside(reader.find("iframe.webview")):  # noqa: SIM117
                with reader.inside(reader.find("#active-frame")):
                    yield

        def scroll_to(words, selector):
            """By the wheel, as VS Code has its own scrolling. True once it is whole and in view."""
            outer_top, outer_bottom = reader.edges(reader.find("iframe.webview"))
            with in_outputs():
                found = reader.js(NAMED, words, selector)
                edges = [outer_top + y for y in reader.edges(found)] if found else [1e4, 1e4]
            if top <= edges[0] < edges[1] <= min(bottom, outer_bottom):
                return True
            margin = ScrollOrigin.from_element(editor, 15 - editor.size["width"] // 2, 0)
            turn = max(-120, min(120, round((sum(edges) - top - bottom) / 2)))
            ActionChains(reader.driver).scroll_from_origin(margin, 0, turn).perform()
            return False

        for page, title in zip(PAGES, ["Step through", "Watch the network"], strict=True):
            reader.until(partial(scroll_to, title, FRAMES))
            with in_outputs(), reader.inside(reader.js(NAMED, title, FRAMES)):
                USES[page](reader)
            reader.until(partial(scroll_to, title, FRAMES))
            reader.photograph(f"vs-code-{page}")
            reader.until(partial(scroll_to, f"After the {page}", ".preview"))
