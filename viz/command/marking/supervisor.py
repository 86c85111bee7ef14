"""Running each file in a process of its own, several at once, and stopping those that go on.

A process is stopped from outside, which works whatever it is doing. If it had a class by then, as
a file that ends in a training loop has, it is run again without the statement that it was stuck in.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from chalkgrad.engine.plumbing.progress import Progress

from . import marking_process
from .marking_process import FINISHED, OUT_OF_MEMORY, Job, State

_AFTER_THE_CLASS = 1.0  # seconds for the rest of a file, before only its definitions are run
_MOST_AT_ONCE = 16
# No windows to close, one thread for NumPy, and the same order for sets of strings each time.
_ENVIRONMENT = {"MPLBACKEND": "Agg", "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}


def run_all(jobs: Sequence[Job]) -> list[State]:
    """The last state that each one logged, with a note if it did not finish."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    progress = Progress(len(jobs), "file", None if jobs[1:] else False)
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(min(cores + 1, _MOST_AT_ONCE))  # one more, as some only wait
    try:
        futures = [pool.submit(_run, job, cancelled) for job in jobs]
        for done, _ in enumerate(as_completed(futures), 1):
            progress.reach(done)
        return [future.result() for future in futures]
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
        progress.close()


def _run(job: Job, cancelled: threading.Event) -> State:
    state, status = _run_once(job, _AFTER_THE_CLASS, cancelled)
    note = None
    if state.stage == "has a class":
        note = f"{state.place} {_ending(job, status)}, so from there only definitions were run"
        job = job._replace(run_until=state.statement)
        state, status = _run_once(job, job.seconds, cancelled)
    if state.stage == "has a class":  # even a definition may fail, as `import torch` can
        note = f"{state.place} {_ending(job, status)}, so the file was run only as far as that"
        state, status = _run_once(job._replace(stop_at=state.statement), job.seconds, cancelled)
    state.notes += [note] if note else []
    state.timed_out = status is None
    if status != FINISHED:
        what = "the check of its class" if state.stage == "checking" else state.place
        state.notes.append(f"{what} {_ending(job, status)}")
    return state


def _ending(job: Job, status: int | None) -> str:
    endings = {None: "ran out of time", OUT_OF_MEMORY: f"ran out of memory ({job.megabytes} MB)"}
    return endings.get(status, f"ended the process (status {status})")


def _run_once(
    job: Job, after_the_class: float, cancelled: threading.Event
) -> tuple[State, int | None]:
    """How far it got, and its exit status, or None if it had to be stopped."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "log")
        log.touch()
        process = subprocess.Popen(
            [sys.executable, "-B", "-P", "-m", marking_process.__name__, json.dumps(job), log],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,
        )
        try:
            stage, deadline = State.stage, _clock(process) + job.seconds
            while process.poll() is None and _clock(process) < deadline:
                if cancelled.wait(0.02):
                    break
                if (now := _last_state(log).stage) != stage:
                    seconds = after_the_class if now == "has a class" else job.seconds
                    stage, deadline = now, _clock(process) + min(seconds, job.seconds)
            status = process.poll()
        finally:
            _kill(process)
        return _last_state(log), status


def _clock(process: subprocess.Popen[bytes]) -> float:
    """On Linux it stands still while the process waits for a core, so a busy machine is fair."""
    with contextlib.suppress(OSError, IndexError):
        nanoseconds = Path(f"/proc/{process.pid}/schedstat").read_text().split()[1]
        return time.monotonic() - int(nanoseconds) / 1e9
    return time.monotonic()


def _last_state(log: Path) -> State:
    try:
        return State(**json.loads(log.read_bytes().split(b"\n")[-2]))  # the last whole line
    except (IndexError, ValueError, TypeError, OSError):
        return State()


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With any processes that it started."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
