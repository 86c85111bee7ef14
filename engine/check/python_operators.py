"""The ops that Python has syntax for, which every engine overloads."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple


class Operator(NamedTuple):
    function: Callable[..., Any]
    template: str

    def method(self, reflected: bool = False) -> str:
        return f"__{'r' * reflected}{self.function.__name__}__"


# By the op's name, with the ones that others are usually built on first.
OPERATORS = {
    "+": Operator(operator.add, "{0} + {1}"),
    "*": Operator(operator.mul, "{0} * {1}"),
    "**": Operator(operator.pow, "{0} ** {1}"),
    "-": Operator(operator.sub, "{0} - {1}"),
    "/": Operator(operator.truediv, "{0} / {1}"),
    "neg": Operator(operator.neg, "-{0}"),
    "abs": Operator(operator.abs, "abs({0})"),
}
