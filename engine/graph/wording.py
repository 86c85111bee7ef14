"""A node in one line of words, for messages."""

from collections.abc import Callable

from ..ops.errors import call_in_words
from ..value import Value
from .view import record_of


def describe(
    node: Value,
    name_of: Callable[[Value], object] = lambda node: node.label,
    figure: Callable[[float], str] = "{:.4g}".format,
) -> str:
    """The op that made a node, with the numbers that it was given. A leaf is only its name.

    >>> print(describe(Value(-1.5, label="z").relu()), describe(1 / Value(4, label="x")), sep="; ")
    relu(z = -1.5); 1 / (x = 4)
    """
    op, inputs, numbers, _ = record_of(node)
    name = name_of(node)
    if op is None:
        return str(name or "an unlabelled leaf")
    call = call_in_words(op.name, numbers, inputs, name_of, figure)
    return f"{name} = {call}" if name else call
