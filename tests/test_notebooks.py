"""Each notebook runs from a clean kernel, and its exercises tell right answers from wrong ones.

An exercise is three cells, tagged `exercise`, `check` and `solution`. A number in bold in the prose
is a quotation from the outputs above it. A cell tagged `slow` is repeated less often.
"""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from browser import browser, jupyter_lab, visit  # noqa: F401
from course_answers import ANSWERS, CLAIMS, IMPORTS, NONSENSE
from nbconvert import HTMLExporter
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

FOLDER = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
run = runpy.run_path(str(FOLDER / "refresh.py"))["run"]
export = runpy.run_path(str(FOLDER / "export.py"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def printed(cell):
    shown = [output for output in cell.get("outputs", []) if output.get("name") != "stderr"]
    return "".join(output.get("text") or output.data["text/plain"] for output in shown)


def pictures(cell):
    shown = [output.get("data", {}) for output in cell.outputs]
    return [data[kind] for data in shown for kind in data if kind.startswith("image/")]


def misquoted(notebook):
    """The bold figures that no earlier cell of their section has printed."""
    shown, missing = "", []
    for cell in notebook.cells:
        for figure in re.findall(r"\*\*(-?\d[^*]*)\*\*", cell.source * (cell.cell_type != "code")):
            # Zeros may follow a figure, but no other digit may touch it.
            padding = "0*" if "." in figure else r"(\.0+)?"
            if not re.search(rf"(?<![\d.-]){re.escape(figure)}{padding}(?!\.?\d)", shown):
                missing.append(figure)
        starts_section = cell.cell_type == "markdown" and re.search("^## ", cell.source, re.M)
        shown = "" if starts_section else f"{shown}\n{printed(cell)}"
    return missing


def words(source):
    return set(re.findall(r"\w+", source))


TAKE_NAMES = """
_kept = {{name: globals()[name] for name in globals().keys() & {}}}
globals().update(dict.fromkeys(_kept, 0))
"""


def solution_code(solution):
    return re.fullmatch(r"<details>.*```python\n(.*)```.*</details>", solution.source, re.S)[1]


def attempts(exercise, solution, variants):
    """Answers to one exercise, each with a pattern for the start of the check's reply."""
    right = solution_code(solution)
    yield right, "Right!"
    for part, instead, reply in variants:
        assert part in right
        yield right.replace(part, instead) if part else instead, reply
    for nonsense in NONSENSE:
        yield exercise.source.replace("None", nonsense), "Not quite"


@each_notebook
def test_it_runs_in_any_order_and_its_exercises_check_themselves(path):
    notebook, number = read(path), path.name[:2]
    exercises, checks, solutions = (tagged(notebook, t) for t in ("exercise", "check", "solution"))

    def append(source):
        notebook.cells.append(new_code_cell(source))
        return notebook.cells[-1]

    # As a student might: go back to each cell after the later ones, then run each twice in a row.
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    twice = [cell for cell in code if cell not in tagged(notebook, "slow") for _ in range(2)]
    repeats = [(cell, append(cell.source)) for cell in code[::-1] + twice]
    append(CLAIMS.get(number, ""))
    append(IMPORTS)
    replies = [(check, "", "Not tried yet") for check in checks]
    for exercise, check, *rest in zip(exercises, checks, solutions, ANSWERS[number], strict=True):
        for answer, reply in attempts(exercise, *rest):
            append(answer)
            replies.append((append(check.source), answer, reply))
            if answer == solution_code(
                rest[0]
            ):  # and still, once the student has taken every other name
                others = words(check.source) - words(answer + exercise.source) - {"check_exercise"}
                append(TAKE_NAMES.format(others))
                replies.append((append(check.source), f"{answer} beside {others}", reply))
                append("globals().update(_kept)")

    run(notebook)

    assert [
        (answer, printed(check))
        for check, answer, reply in replies
        if not re.match(reply, printed(check), re.S)
    ] == []
    for first, again in repeats:
        assert printed(again) == printed(first), first.source
        assert pictures(again) == pictures(first), first.source
    complaints = [output.text for output in outputs(notebook) if output.get("name") == "stderr"]
    assert [text for text in complaints if "font cache" not in text] == []
    assert misquoted(notebook) == []


@each_notebook
def test_it_is_stored_ready_to_read(path):
    notebook, stored = read(path), path.read_text(encoding="utf-8")
    nbformat.validate(notebook)
    assert path.stat().st_size < 1_000_000
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not [o for o in outputs(notebook) if "ename" in o or o.get("name") == "stderr"]
    assert not re.search(r"site-packages|ipykernel_\d| at 0x|[ \"'(]/(home|tmp|Users)/", stored)
    assert "image/png" in stored
    assert all(printed(check).startswith("Not tried") for check in tagged(notebook, "check"))
    assert misquoted(notebook) == []


@each_notebook
def test_it_exports_as_a_slide_for_each_section(path):
    notebook, page = read(path), export["as_slides"](path)
    sections = page.split("<section><section>")[1:]
    headings = [len(re.findall("<h[12] id=", section)) for section in sections]
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert headings == [1] * len(re.findall("^##? ", prose, re.M)) + [0]  # the last is the credits
    assert "overflow-y: auto" in sections[0]


def test_an_export_keeps_the_questions_and_needs_nothing_from_the_web():
    for kind, suffix in [("as_page", ".html"), ("as_slides", ".slides.html")]:
        page = export[kind](NOTEBOOKS[2])
        assert "Exercise 2" in page and "count_paths" in page
        assert not re.search("Solution|Not tried yet|check_exercise|Widths multiply", page)
        assert f'href="{NOTEBOOKS[3].stem}{suffix}"' in page
        assert not re.search(r'(src|href)="(http|[^"]*\.ipynb)|import .* from .http', page)


def test_the_index_warns_that_a_sanitized_export_shows_raw_markup():
    for sanitize in (False, True):
        page, _ = HTMLExporter(sanitize_html=sanitize).from_notebook_node(read(NOTEBOOKS[0]))
        assert ("&lt;script" in page) == sanitize
    assert 'untick "Sanitize"' in (FOLDER / "README.md").read_text(encoding="utf-8")


@pytest.mark.browser
def test_the_command_opens_the_index_rendered(visit, tmp_path):  # noqa: F811
    _, (_, _, *options) = runpy.run_path(str(FOLDER.parent / "run.py"))["TASKS"]["notebooks"]
    with jupyter_lab(tmp_path, [], *options) as lab:
        page = visit(f"{lab['url']}?token={lab['token']}", allowed=lab["url"])
        expect(page.get_by_role("heading", name="For lecturers")).to_be_visible()
        expect(page.get_by_role("link", name="2. One path")).to_be_visible()
        page.close()


def test_the_index_lists_every_notebook_and_each_leads_to_the_next():
    index = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert re.findall(r"\]\((.*?\.ipynb)\)", index) == [path.name for path in NOTEBOOKS]
    for place, path in enumerate(NOTEBOOKS[1:]):
        assert f"]({path.name})" in read(NOTEBOOKS[place]).cells[-1].source


@pytest.fixture
def refresh(tmp_path):
    """The command, in a folder of its own."""
    script = shutil.copy(FOLDER / "refresh.py", tmp_path)
    return lambda *names: subprocess.run(
        [sys.executable, script, *names], capture_output=True, encoding="utf-8"
    )


def test_refreshing_gives_the_same_bytes_whatever_the_ids_and_outputs_were(refresh, tmp_path):
    versions = []
    for _ in range(2):
        notebook = read(NOTEBOOKS[0])
        notebook.cells = [
            new_code_cell(cell.source) for cell in notebook.cells if cell.cell_type == "code"
        ]
        nbformat.write(notebook, tmp_path / "01-copy.ipynb")
        assert refresh("1").stdout == "01-copy.ipynb: updated\n"
        versions.append((tmp_path / "01-copy.ipynb").read_bytes())
    assert versions[0] == versions[1]
    assert b"image/png" in versions[0]


def test_a_failed_refresh_says_why_and_keeps_the_file(refresh, tmp_path):
    path = tmp_path / "01-broken.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell("1 / 0")]), path)
    before = path.read_bytes()
    for name, reason in [("broken", "ZeroDivisionError"), ("7", "no notebook matches '7'")]:
        result = refresh(name)
        assert result.returncode == 1
        assert reason in result.stderr
    assert path.read_bytes() == before
