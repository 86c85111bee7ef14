"""The op table as a whole, for everything that loops over it."""

from . import gamma, list_ops, scalar_ops
from .definition import Op

_ROWS = vars(scalar_ops) | vars(gamma) | vars(list_ops)

# By name. The first entry of a softmax stands for all of them.
OPS: dict[str, Op] = {
    op.name: op for op in (*_ROWS.values(), list_ops.softmax_entry(0)) if isinstance(op, Op)
}

# The scalar ops that are called by name, and so are methods of Value too.
NAMED: dict[str, Op] = {name: op for name, op in OPS.items() if _ROWS.get(name) is op and op.arity}

# Those of them that need a single input, and so can be activations.
METHODS: dict[str, Op] = {
    name: op for name, op in NAMED.items() if op.arity == 1 + len(op.defaults)
}
