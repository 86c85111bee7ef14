"""Bars and clocks on a terminal, in a file and in a notebook."""

import contextlib
import gc
import io
import threading
import time

import nbformat
import pytest
from nbclient import NotebookClient

from chalkgrad.engine.plumbing import progress
from chalkgrad.engine.plumbing.long_work import at_work
from chalkgrad.engine.plumbing.progress import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def everything_is_long(monkeypatch):
    monkeypatch.setattr(progress, "_LONG", 0)


def count_to_three(show=None):
    with contextlib.closing(Progress(3, "step", show)) as bar:
        for done in (1, 2, 3):
            bar.reach(done, loss=1 / done)


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def test_a_terminal_gets_frames_and_the_clock_names_its_stage():
    with contextlib.redirect_stderr(Terminal()) as terminal:
        count_to_three()
        assert terminal.getvalue().count("\r") > 1
        with at_work("recording") as next_stage:
            next_stage("compiling")
            wait_until(lambda: "chalkgrad: compiling" in terminal.getvalue())


def test_a_file_gets_one_line_of_a_bar_and_nothing_of_a_clock(capsys):
    count_to_three()
    written = capsys.readouterr().err
    assert "3/3" in written and "loss=0.3333" in written
    assert written.count("\n") == 1 and "\r" not in written
    with at_work("recording"):
        time.sleep(0.1)
    assert capsys.readouterr().err == ""


def test_nothing_is_shown_when_progress_is_off_or_the_work_is_short(monkeypatch):
    with contextlib.redirect_stderr(Terminal()) as terminal:
        for long, show in [(0, False), (60, None)]:
            monkeypatch.setattr(progress, "_LONG", long)
            count_to_three(show)
            with at_work("recording", show):
                time.sleep(0.05)
    assert terminal.getvalue() == ""


def test_ctrl_c_while_the_clock_starts_stops_it(monkeypatch):
    start, threads = threading.Thread.start, []

    def interrupted(thread):
        monkeypatch.setattr(threading.Thread, "start", start)
        threads.append(thread)
        start(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt), at_work("recording"):
        pass
    assert not threads[0].is_alive()
    assert gc.isenabled()


IN_A_NOTEBOOK = """
import time
from chalkgrad.engine.plumbing import long_work, progress
progress._LONG = 0
bar = progress.Progress(3, "step")
for done in (1, 2, 3):
    bar.reach(done)
bar.close()
with long_work.at_work("recording"):
    time.sleep(0.2)
"""


def test_a_notebook_gets_one_plain_output_for_a_bar_and_keeps_nothing_of_a_clock():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(IN_A_NOTEBOOK)])
    bar, clock = NotebookClient(notebook).execute().cells[0].outputs
    assert bar.output_type == clock.output_type == "display_data"
    assert bar.data["text/plain"].startswith("100%|██")
    assert not any(clock.data.values())
