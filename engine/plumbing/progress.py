"""A progress bar that appears only once a run has turned out to be long."""

import sys
import time
from typing import Any

_LONG = 1.0  # seconds


def tell(line: str) -> None:
    print(f"chalkgrad: {line}", file=sys.stderr)


class Progress:
    def __init__(self, total: int, unit: str, show: bool | None = None, advice: str = "") -> None:
        """`show` forces the bar on or off. `advice` is printed when the run becomes long."""
        self._total, self._unit, self._advice = total, unit, advice
        self._due = time.monotonic() + (0 if show else _LONG)
        self._hidden = show is False
        self._bar: Any = None

    def reach(self, done: int, loss: float | None = None) -> None:
        if self._bar is None:
            if self._hidden or time.monotonic() < self._due:
                return
            from tqdm import tqdm  # here, as importing it takes longer than a short run

            if self._advice:
                tell(self._advice)
            self._bar = tqdm(
                total=self._total, initial=done, unit=self._unit, mininterval=0.25, miniters=0
            )
        if loss is not None:
            self._bar.set_postfix_str(f"loss={loss:.4g}", refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
