"""The last check before machine code is trusted: one example, on both engines."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .refusal import RecordingError, place_of_definition


def agree(native: Any, eager: Any) -> bool:
    """Far looser than rounding, as it looks for a different program and not for lost digits."""
    if np.shape(native) != np.shape(eager):
        return False
    if not (np.isfinite(native).all() and np.isfinite(eager).all()):
        return True  # such an example is left to the eager engine anyway
    gap = np.max(np.abs(np.subtract(native, eager)), initial=0)
    return bool(gap <= 1e-9 + 1e-6 * np.max(np.abs(eager), initial=0))


def disagreement(sources: Sequence[Any]) -> RecordingError:
    return RecordingError(
        "the recorded graph and the eager engine give different numbers: the code treats Values "
        "and plain numbers differently, or hangs on how a sum is rounded",
        place_of_definition(*sources),
    )
