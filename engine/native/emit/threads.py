"""Shares the largest loops among a few threads.

A job is cut into pieces that write to different places. The cuts do not depend on the number of
threads, so neither do the bits of the result. The main thread takes pieces from the front and its
helpers from the back, which keeps each piece's weights in one core's cache from step to step.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..plan.memory_layout import Layout
from .ir import Function, Integer, Module
from .loads_and_stores import Pointer

_MOST_THREADS = 4
_CONTROL_GROUP = Path("/sys/fs/cgroup")
_PIECES = 12

Piece = Callable[[Pointer, Integer, int], None]


def thread_count() -> int:
    """joblib and Dask set OMP_NUM_THREADS, so that their workers do not crowd one another."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()  # the rest are for nesting
    limit = int(asked) if asked.isdecimal() else _MOST_THREADS
    return max(1, min(cores or 1, _MOST_THREADS, limit, *_cpu_quotas()))


def _cpu_quotas() -> Iterator[int]:
    """How many cores' worth of time a container allows. It may show far more cores than that."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):  # no such file, or a quota of "max"
            text = " ".join((_CONTROL_GROUP / name).read_text() for name in names)
            quota, period = map(int, text.split())
            if quota > 0:
                yield quota // period


class Team:
    def __init__(self, module: Module, layout: Layout) -> None:
        self._module = module
        self._job, self._unclaimed, self._last, self._unfinished, self._on_duty = (
            layout.reserve(1) for _ in range(5)
        )
        self.has_work = False

    def share(self, memory: Pointer, count: int, grain: int, write: Piece) -> None:
        """Cover range(count), where `write(memory, start, length)` gives the code for a piece."""
        if not self.has_work:
            self._write_helper()
        self.has_work = True
        size = -(-count // (_PIECES * grain)) * grain
        pieces = -(-count // size)
        job = Function(self._module, "ptr %memory, i64 %piece")
        with job.when(job.integer("icmp slt", "%piece", count // size)):
            write(Pointer(job, "%memory"), job.integer("mul", "%piece", size), size)
        if count % size:
            with job.when(job.integer("icmp eq", "%piece", count // size)):
                write(Pointer(job, "%memory"), count - count % size, count % size)
        name, f = job.finish(), memory.f

        f.do(f"store ptr {name}, {memory.at(self._job)}")
        for cell in (self._last, self._unfinished, self._unclaimed):
            f.do(f"store atomic i64 {pieces}, {memory.at(cell)} release, align 8")
        with f.loop(pieces) as piece, f.when(self._claim(memory)):
            f.do(f"call void {name}({memory}, i64 {piece})")
            _count_down(memory.at(self._unfinished))
        with _until_zero(memory.at(self._unfinished)):
            pass

    @contextlib.contextmanager
    def at_work(self, helper: Callable[[], None], memory: NDArray[np.float64]) -> Iterator[None]:
        """The helpers stand by for the length of one call. Without them, it does every piece."""
        count = thread_count() - 1 if self.has_work else 0
        threads = [threading.Thread(target=helper, daemon=True) for _ in range(count)]
        memory[self._on_duty] = 1.0
        try:
            for thread in threads:
                thread.start()
            yield
        finally:
            memory[self._on_duty] = 0.0
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()

    def _claim(self, memory: Pointer) -> str:
        return memory.f.integer("icmp sge", _count_down(memory.at(self._unclaimed)), 0)

    def _write_helper(self) -> None:
        f = Function(self._module, "ptr %memory")
        memory = Pointer(f, "%memory")
        with _until_zero(memory.at(self._on_duty)), f.loop(_PIECES):
            offered = f.integer("icmp sgt", _read(memory.at(self._unclaimed)), 0)
            with f.when(offered), f.when(self._claim(memory)):
                job = f.get(f"load ptr, {memory.at(self._job)}")
                f.do(f"call void {job}({memory}, i64 {_count_down(memory.at(self._last))})")
                _count_down(memory.at(self._unfinished))
        f.finish("helper")


def _read(cell: Pointer) -> str:
    return cell.f.get(f"load atomic i64, {cell} acquire, align 8")


def _count_down(cell: Pointer) -> str:
    """Take 1 off, and give what is left."""
    return cell.f.integer("sub", cell.f.get(f"atomicrmw sub {cell}, i64 1 acq_rel"), 1)


@contextlib.contextmanager
def _until_zero(cell: Pointer) -> Iterator[None]:
    f = cell.f
    with f.repeat_while(lambda: f.integer("icmp ne", _read(cell), 0)):
        yield
        if os.name == "posix":  # on a busy machine, whoever is waited for may need this core
            f.module.declarations["declare i32 @sched_yield()"] = None
            f.get("call i32 @sched_yield()")
