"""The stand-in on which a formula runs for many floats at once."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .ieee import NUMPY_NAMES
from .reals import Number, StandIn


class FloatArray(np.ndarray[Any, Any], StandIn):
    """An array that the op table's functions, and `where`, take entry by entry."""

    @staticmethod
    def of(floats: Sequence[float]) -> "FloatArray":
        packed = struct.pack(f"{len(floats)}d", *floats)  # several times quicker than np.array
        return np.frombuffer(packed).view(FloatArray)

    def _apply(self, op: Any, operands: Sequence[Number]) -> Number:
        if op.primitive:
            return getattr(np, NUMPY_NAMES.get(op.name, op.name))(*operands)
        return op.value_at(operands)

    def _choose(self, if_true: ArrayLike, if_false: ArrayLike) -> "FloatArray":
        chosen: FloatArray = np.where(self, if_true, if_false).view(FloatArray)
        return chosen
