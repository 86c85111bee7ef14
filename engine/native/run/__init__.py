"""Running the machine code: the loops of `fit` and `predict`, and `jit`."""
