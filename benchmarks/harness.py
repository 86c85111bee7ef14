"""Timing and reporting, shared by every benchmark."""

import gc
import statistics
import time
from collections.abc import Callable, Iterable, Sequence


def seconds(work: Callable[[], object], rounds: int = 5, at_least: float = 0.2) -> float:
    """The time of one call: see `race`."""
    return race({"": work}, rounds, at_least)[""]


def race(
    rivals: dict[str, Callable[[], object]], rounds: int = 5, at_least: float = 0.2
) -> dict[str, float]:
    """Seconds per call for each rival, warm: the median over rounds in which they take turns.

    A turn repeats the call for `at_least` seconds with the collector on, so each rival pays for
    its own garbage. What the one before left behind is collected first, off the clock.
    """
    for work in rivals.values():
        work()
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            gc.collect()
            calls, start = 0, time.perf_counter()
            while not calls or time.perf_counter() - start < at_least:
                work()
                calls += 1
            times[name].append((time.perf_counter() - start) / calls)
    return {name: statistics.median(turns) for name, turns in times.items()}


def duration(time_taken: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if time_taken >= size * 0.9995:
            return f"{float(f'{time_taken / size:.3g}'):g} {unit}"
    return f"{time_taken * 1e9:.0f} ns"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
