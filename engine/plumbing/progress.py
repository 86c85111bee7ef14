"""A progress bar that appears only once a run has turned out to be long.

A terminal and a notebook redraw it in place. A file or a pipe cannot, and gets its last frame.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

_LONG = 1.0  # seconds


def tell(line: str) -> None:
    print(f"chalkgrad: {line}", file=sys.stderr)


def becomes_long(now: Callable[[], float] = time.monotonic) -> Callable[[], bool]:
    """A test of whether the work that starts now has gone on for long, by this clock."""
    due = now() + _LONG
    return lambda: now() >= due


class Progress:
    def __init__(self, total: int, unit: str, show: bool | None = None, advice: str = "") -> None:
        """`show` forces the bar on or off. `advice` is printed when the run becomes long."""
        self._options = {"total": total, "unit": unit, "mininterval": 0.25, "miniters": 0}
        self._advice = advice
        self._is_due = becomes_long() if show is None else lambda: show
        self._opened = ExitStack()
        self._bar: Any = None

    def reach(self, done: int, loss: float | None = None) -> None:
        if self._bar is None:
            if not self._is_due():
                return
            if self._advice:
                tell(self._advice)
            self._bar = self._opened.enter_context(open_bar(initial=done, **self._options))
        if loss is not None:
            self._bar.set_postfix_str(f"loss={loss:.4g}", refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        self._opened.close()


@contextmanager
def open_bar(**options: Any) -> Iterator[Any]:
    """A tqdm bar, drawn in the way that suits where Python is running."""
    from tqdm import tqdm  # here, as importing it takes longer than a short run

    with _display() as draw:
        if draw:  # tqdm writes a frame after a carriage return, and wipes one with spaces
            file = SimpleNamespace(write=lambda text: text.strip("\r\n") and draw(text.strip()))
            options |= {"file": file, "ascii": False, "ncols": 90, "position": 0}
        with tqdm(**options) as bar:
            yield bar


@contextmanager
def _display() -> Iterator[Callable[[str], object] | None]:
    """What shows a frame in place of the one before. A terminal needs nothing but tqdm."""
    if (marimo := sys.modules.get("marimo")) and marimo.running_in_notebook():
        with marimo.status.spinner() as spinner:
            yield lambda frame: spinner.update(subtitle=frame)
    elif (ipython := sys.modules.get("IPython")) and hasattr(ipython.get_ipython(), "kernel"):
        output = ipython.display.DisplayHandle()
        calls = iter([output.display])  # the first frame makes the output, and the rest update it
        yield lambda frame: next(calls, output.update)({"text/plain": frame}, raw=True)
    elif sys.stderr.isatty():
        yield None
    else:
        latest = deque([""], maxlen=1)
        yield latest.append
        if latest[0]:
            print(latest[0], file=sys.stderr)
