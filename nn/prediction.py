"""`predict`: a model's outputs for many examples."""

from typing import Any

import numpy as np

from .examples import Examples


def predict(model: Any, X: Any, native: bool | None = None) -> Any:
    X = Examples(X, "X")
    rows = [np.ravel(model(X.example(row))) for row in range(len(X))]
    return np.array([[getattr(v, "data", v) for v in row] for row in rows])
