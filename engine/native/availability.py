"""Whether the native back end is installed, and the one line that says when it is not used."""

import contextlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator

HOW_TO_INSTALL = "install chalkgrad's `fast` extra, which is `pip install llvmlite`"
_LONG = 1.0  # seconds


def is_installed() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


def tell(line: str) -> None:
    print(f"chalkgrad: {line}", file=sys.stderr)


@contextlib.contextmanager
def at_work(doing: str, show: bool | None = None) -> Iterator[Callable[[str], None]]:
    """A clock for work that cannot count its steps, once it is long. It yields a renamer."""
    stages, done = [doing], threading.Event()

    def tick() -> None:
        if show is not False and not done.wait(_LONG):
            from tqdm import tqdm  # here, as importing it takes longer than a short run

            form = "chalkgrad: {desc} [{elapsed}]"
            with tqdm(desc=stages[-1], bar_format=form, leave=False) as clock:
                while not done.wait(_LONG / 4):
                    clock.set_description_str(stages[-1])

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield stages.append
    finally:
        done.set()
        ticker.join()
