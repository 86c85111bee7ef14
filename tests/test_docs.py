"""The examples in the README, the manual and the docstrings are run as they stand.

In Markdown, a `python` block must run, a `pycon` block is a doctest, and each `$ chalkgrad` line of
a `console` block must print what follows it. One page's blocks share their names and their folder.
"""

import doctest
import importlib
import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
MODULES = [
    ".".join(["chalkgrad", *path.relative_to(ROOT).with_suffix("").parts])
    for folder in ("engine", "nn", "viz")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]
EXAMPLE = re.compile(r"^```(python|pycon|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)]+)")


def pages_with(pattern):
    return [page for page in PAGES if pattern.search(page.read_text("utf-8"))]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


def run_console(block):
    for line, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        program, *arguments = shlex.split(line)
        assert program == "chalkgrad"
        done = subprocess.run(
            [sys.executable, "-m", "chalkgrad.viz", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert doctest.OutputChecker().check_output(expected, done.stdout, FLAGS), done.stdout


@pytest.mark.parametrize("page", pages_with(EXAMPLE), ids=lambda page: page.name)
def test_examples_in_page(page):
    names = {"__name__": "__main__"}
    lacking = set()
    for language, block in EXAMPLE.findall(page.read_text("utf-8")):
        needed = re.findall(r"\b(?:import|from) (torch|jax)\b", block)
        if missing := {name for name in needed if not importlib.util.find_spec(name)}:
            lacking |= missing
            continue
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, page.name, 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names = test.globs
        elif language == "console":
            run_console(block)
    if lacking:
        pytest.skip(f"some examples need {' and '.join(sorted(lacking))}")


@pytest.mark.parametrize("page", pages_with(LINK), ids=lambda page: page.name)
def test_links_in_page(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for link in LINK.findall(prose):
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link


@pytest.mark.parametrize("name", MODULES)
def test_examples_in_docstrings(name):
    results = doctest.testmod(importlib.import_module(name), optionflags=FLAGS)
    assert results.attempted and not results.failed
