"""Progress for work that cannot say how far it has got, such as Graphviz's."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from chalkgrad.engine.plumbing.progress import Progress

_TICK = 0.25  # seconds


@contextmanager
def showing_time(doing: str) -> Iterator[None]:
    """Once the work has turned out to be long, count its seconds."""
    done = threading.Event()

    def count() -> None:
        with closing(Progress(0, doing)) as progress:
            for ticks in itertools.count(1):
                if done.wait(_TICK):
                    return
                progress.reach(ticks)

    counter = threading.Thread(target=count, daemon=True)
    counter.start()
    try:
        yield
    finally:
        done.set()
        counter.join()
