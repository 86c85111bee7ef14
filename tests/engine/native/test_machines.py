"""Native code among other things on a machine: numba, limits on threads, and the collector."""

import os
import subprocess
import sys

import pytest

from chalkgrad.engine.native.emit import threads

MANY_SHAPES = """
import gc, timeit
from chalkgrad.engine import jit

class Chain:
    def __init__(self, links):
        self.links = links

    @jit
    def end(self, x):
        for _ in range(self.links):
            x = x * 0.5
        return x

def work():
    for links in range(1, 71):
        assert Chain(links).end(1.0) == 0.5**links
    gc.collect()

timeit.timeit(work, number=1)
"""


def test_collecting_old_code_does_not_crash_the_interpreter():
    subprocess.run([sys.executable, "-c", MANY_SHAPES], check=True)


@pytest.mark.parametrize(
    "asked, files, expected",
    [
        ("", {}, 4),
        ("1,1", {}, 1),
        (" 3 , 2", {}, 3),
        ("many", {"cpu.max": "max 100000\n"}, 4),
        ("", {"cpu.max": "250000 100000\n"}, 2),
        ("3", {"cpu.max": "50000 100000\n"}, 1),
        ("", {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ("", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
    ],
)
def test_limits_on_threads(monkeypatch, tmp_path, asked, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "_CONTROL_GROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert threads.thread_count() == expected
