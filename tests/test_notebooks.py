"""Each notebook runs from a clean kernel, and its exercises tell right answers from wrong ones.

An exercise is three cells, tagged `exercise`, `check` and `solution`. A number in bold in the prose
is a quotation from the outputs above it.
"""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

FOLDER = Path(__file__).parent.parent / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
run = runpy.run_path(str(FOLDER / "refresh.py"))["run"]
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

# For each exercise, a likely slip: part of the solution, and what a student writes in its place.
SLIPS = {
    "01": [("-6 * 1 + ", ""), ("(2 * h)", "h")],
    "02": [("w2.data * ", ""), ("(1 * a3", "(a2 * a3")],
    "03": [("weight(4, j)", "weight(3, j)"), ("sizes[2:]", "sizes[1:]")],
    "04": [("y_hat - y", "(y_hat - y) * y_hat * (1 - y_hat)"), ("eta / (1 -", "eta * (1 +")],
    "05": [("X[rows], Y[rows]", "X, Y"), ("10**2", "10")],
    "06": [("16, 32, -32, -16", "12, 16, -16, -12")],
    "07": [("-0.75", "-2"), (" ** 0.5", "")],
    "08": [("+= out.data *", "+= self.data *"), ("b / r", "2 * b / r")],
    "09": [(" - np.eye(len(z))[t]", ""), ("[10]", "[32, 10]")],
}
# Their long runs magnify rounding, so another processor may print other figures.
SENSITIVE = ("06", "09")


def read(path):
    return nbformat.read(path, as_version=4)


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", [])]


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def printed(cell):
    return "".join(
        output.get("text") or output.data["text/plain"] for output in cell.get("outputs", [])
    )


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


@each_notebook
def test_it_runs_and_its_exercises_check_themselves(path):
    notebook = read(path)
    checks, solutions = tagged(notebook, "check"), tagged(notebook, "solution")
    expected = [(check, "Not tried yet") for check in checks]
    for check, solution, slip in zip(checks, solutions, SLIPS[path.name[:2]], strict=True):
        pattern = r"<details>.*```python\n(.*)```.*</details>"
        right = re.fullmatch(pattern, solution.source, re.S)[1]
        for answer, verdict in [(right.replace(*slip), "Not quite"), (right, "Right!")]:
            notebook.cells += [new_code_cell(answer), new_code_cell(check.source)]
            expected.append((notebook.cells[-1], verdict))

    run(notebook)

    assert [printed(cell)[: len(verdict)] for cell, verdict in expected] == [
        verdict for _, verdict in expected
    ]
    complaints = [output.text for output in outputs(notebook) if output.get("name") == "stderr"]
    assert [text for text in complaints if "font cache" not in text] == []
    if not path.name.startswith(SENSITIVE):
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
