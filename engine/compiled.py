def jit(f): raise NotImplementedError
