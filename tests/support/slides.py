"""Compiling LaTeX as a lecturer would: with pdflatex, in 16:9 beamer frames."""

import os
import re
import shutil
import subprocess

import pytest


def compile_slides(folder, pieces):
    """Each piece gets a frame that may break. Gives what overflowed, and the number of slides."""
    if shutil.which("pdflatex") is None:
        leave_out = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        leave_out("the tests of slides were left out: they need `pdflatex` with beamer")
    frames = [rf"\begin{{frame}}[allowframebreaks]{{Title}}{x}\end{{frame}}" for x in pieces]
    lines = [r"\documentclass[aspectratio=169]{beamer}", r"\begin{document}", *frames]
    (folder / "slides.tex").write_text("\n".join([*lines, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "slides.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    count = re.search(r"\((\d+) pages?", run.stdout)[1]
    return re.findall(r"Overfull .*", run.stdout), int(count)
