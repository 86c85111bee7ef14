"""What surrounds the making of a large graph: no garbage collection, and a clock if it is slow."""

import contextlib
import gc
import threading
import time
from collections.abc import Callable, Iterator

from .progress import becomes_long, open_bar


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Each collection would visit every node made so far, and find nothing to free."""
    was_on = gc.isenabled()
    try:
        gc.disable()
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
    started, is_long = time.monotonic(), becomes_long(now)

    def tick() -> None:
        while not is_long():
            if done.wait(0.2):
                return
        with open_bar(bar_format="{desc}", leave=False) as clock:
            while not done.is_set():
                seconds = time.monotonic() - started
                clock.set_description_str(f"chalkgrad: {stages[-1]}, {seconds:.0f} s")
                done.wait(0.5)

    ticker = threading.Thread(target=tick, daemon=True)
    try:  # from before the start, which waits for the thread and is where Ctrl-C often lands
        if show is not False:
            with contextlib.suppress(RuntimeError):  # Python in a browser has no threads
                ticker.start()
        with collector_paused():
            yield stages.append
    finally:
        done.set()
        if ticker.is_alive():
            ticker.join()
