"""The last check before machine code is trusted: a few examples, on both engines."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .refusal import RecordingError, place_of_definition

_MOST_SCANNED = 2**20  # numbers. Of a larger table, evenly spaced rows are


def agree(native: ArrayLike, eager: ArrayLike) -> bool:
    """Far looser than rounding, as it looks for a different program and not for lost digits."""
    if np.shape(native) != np.shape(eager):
        return False
    if not (np.isfinite(native).all() and np.isfinite(eager).all()):
        return True  # such an example is left to the eager engine anyway
    gap = np.max(np.abs(np.subtract(native, eager)), initial=0)
    return bool(gap <= 1e-9 + 1e-6 * np.max(np.abs(eager), initial=0))


def disagreement(sources: Sequence[object]) -> RecordingError:
    return RecordingError(
        "the recorded graph and the eager engine give different numbers: the code treats Values "
        "and plain numbers differently, or hangs on how a sum is rounded",
        place_of_definition(*sources),
    )


def extreme_examples(tables: Sequence[NDArray[np.number]], most: int) -> list[list[ArrayLike]]:
    """Examples, each a row of every table, that hold each column's least and greatest number.

    If that takes more than `most` rows, two are made up of all the first table's extremes.
    """
    stride = 1 + sum(table.size for table in tables) // _MOST_SCANNED
    samples = [table[::stride] for table in tables]
    ends = [end(sample, axis=0) for sample in samples[::-1] for end in (np.argmin, np.argmax)]
    rows = list(dict.fromkeys(row for end in ends for row in np.ravel(end).tolist()))
    examples = [[sample[row] for sample in samples] for row in rows[:most]]
    if len(rows) > most:
        examples[0][0], examples[1][0] = samples[0].min(axis=0), samples[0].max(axis=0)
    return examples
