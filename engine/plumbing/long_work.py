"""What surrounds the making of a large graph: no garbage collection, and a clock if it is slow."""

import contextlib
import gc
import threading
import time
from collections.abc import Callable, Iterator

_LONG = 1.0  # seconds


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Each collection would visit every node made so far, and find nothing to free."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@contextlib.contextmanager
def at_work(
    doing: str, show: bool | None = None, now: Callable[[], float] = time.process_time
) -> Iterator[Callable[[str], None]]:
    """For work that cannot count its steps. Call what it yields to name the next stage.

    It is long once `now` has moved by a second: by default the time that this process has worked.
    """
    stages, done = [doing], threading.Event()
    started, due = time.monotonic(), now() + _LONG

    def tick() -> None:
        while now() < due:
            if done.wait(_LONG / 5):
                return
        from tqdm import tqdm  # here, as importing it takes longer than a short run

        with tqdm(bar_format="{desc}", leave=False, disable=show is False) as clock:
            while not done.is_set():
                seconds = time.monotonic() - started
                clock.set_description_str(f"chalkgrad: {stages[-1]}, {seconds:.0f} s")
                done.wait(_LONG / 2)

    ticker = threading.Thread(target=tick, daemon=True)
    with contextlib.suppress(RuntimeError):  # Python in a browser has no threads
        ticker.start()
    try:
        with collector_paused():
            yield stages.append
    finally:
        done.set()
        if ticker.is_alive():
            ticker.join()
