"""`fit` and `predict`: batches, the loop, the history, and the choice of engine."""
