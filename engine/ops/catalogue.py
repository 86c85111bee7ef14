"""The op table as a whole, for everything that loops over it."""

from . import list_ops
from . import scalar_ops as ops
from .definition import Op

# By name. The first entry of a softmax stands for all of them.
OPS: dict[str, Op] = {
    op.name: op
    for op in (*vars(ops).values(), *vars(list_ops).values(), list_ops.softmax_entry(0))
    if isinstance(op, Op)
}

# The ops that are called by name on a single input, and so are methods of Value too.
METHODS: dict[str, Op] = {
    name: op
    for name, op in vars(ops).items()
    if isinstance(op, Op) and name == op.name and op.arity == 1 + len(op.defaults)
}
