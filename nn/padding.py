"""`pad`: sequences of different lengths as one array."""

from collections.abc import Iterable
from typing import Any

from chalkgrad.engine.stand_ins.reals import as_float


def pad(rows: Iterable[Any], fill: float) -> Any:
    """An array in which `fill` follows each row, up to the length of the longest.

    >>> pad([[1, 2, 3], [4]], 0).tolist()
    [[1, 2, 3], [4, 0, 0]]
    """
    import numpy as np  # here, so that a program that needs no arrays starts quickly

    as_float(fill, "fill")
    arrays = [np.asarray(row) for row in rows]
    entry = next((array.shape[1:] for array in arrays if array.size), ())
    for place, array in enumerate(arrays):
        if not array.ndim or array.dtype.kind not in "biuf":
            raise TypeError(f"row {place} must be a list of numbers, not {array.tolist()!r:.40}")
        if array.size and array.shape[1:] != entry:
            raise ValueError(f"row {place} has entries of shape {array.shape[1:]}, not {entry}")
    kind = np.result_type(np.asarray(fill), *{array.dtype for array in arrays if array.size})
    padded = np.full((len(arrays), max(map(len, arrays), default=0), *entry), fill, kind)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array.reshape(len(array), *entry)
    return padded
