"""What `jit` runs: machine code where that gives finite numbers, and the eager engine elsewhere."""

import math
from collections.abc import Callable
from typing import Any

from chalkgrad.engine.calculus.derivatives import grad
from chalkgrad.engine.recording.agreement import agree, disagreement
from chalkgrad.engine.recording.recorder import record
from chalkgrad.engine.recording.refusal import RecordingError
from chalkgrad.engine.stand_ins.reals import DomainError, is_real
from chalkgrad.engine.value import Value

from ..availability import HOW_TO_INSTALL, is_installed, tell


class Point:
    def __init__(self, f: Callable[..., Any], first: list[float]) -> None:
        try:
            self._graph = record(lambda xs: [_one(f(*xs))], [first, first], [f], leaf=Value)
        except RecordingError as refusal:
            if isinstance(refusal.__cause__, DomainError):  # the point is at fault, and not f
                raise refusal.__cause__ from None
            raise
        self._program = None
        if not is_installed():
            tell(f"jit is running on the slower eager engine; for native speed, {HOW_TO_INSTALL}")
            return
        from .executables import PointExecutable

        self._program = PointExecutable(self._graph)
        # In a chaotic system rounding alone makes a difference, but then so does a nudge.
        nudged = [x + 64 * math.ulp(x) for x in first]
        eager = self._replay(first, True)
        if not _agree(self.run(first, True), eager) and _agree(self._replay(nudged, True), eager):
            raise disagreement([f])

    def run(self, point: list[float], differentiate: bool) -> tuple[float, list[float]]:
        found = self._program and self._program.run(point, differentiate)
        return found or self._replay(point, differentiate)

    def _replay(self, point: list[float], differentiate: bool) -> tuple[float, list[float]]:
        inputs = [Value(x) for x in point]
        [result] = self._graph.replay(inputs)
        return result.data, grad(result, inputs) if differentiate else []


def _one(result: Any) -> Any:
    if not (isinstance(result, Value) or is_real(result)):
        raise RecordingError(
            f"jit needs a function that gives one number, not {type(result).__name__}"
        )
    return result


def _agree(a: tuple[float, list[float]], b: tuple[float, list[float]]) -> bool:
    return all(map(agree, a, b))
