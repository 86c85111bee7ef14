"""What somebody else's Value class calls things, and which ops it has."""

import math
import re
import sys
from functools import cached_property, lru_cache
from types import FunctionType
from typing import NamedTuple

from ...ops.catalogue import OPS

# Loose enough for float32 and for 1 - t*t, and tight enough to see 2.718 written for e.
TOLERANCE = 1e-6

_SYNONYMS = {
    **dict.fromkeys(["add", "radd", "iadd", "plus"], "+"),
    **dict.fromkeys(["sub", "rsub", "isub", "subtract", "minus", "−"], "-"),
    **dict.fromkeys(["mul", "rmul", "imul", "mult", "multiply", "times", "×", "·"], "*"),
    **dict.fromkeys(["truediv", "rtruediv", "div", "divide", "÷"], "/"),
    **dict.fromkeys(["pow", "rpow", "power", "^"], "**"),
    **{"ln": "log", "arctan": "atan", "swish": "silu", "leakyrelu": "leaky_relu"},
    **{"max": "maximum", "min": "minimum", "sum": "total"},
}
SEVERAL_DEFINITIONS = {"gelu": 0.01, "leaky_relu": 0.3}  # which differ by this much at x = -1


def matches(got: float, right: float) -> bool:
    return math.isclose(got, right, rel_tol=TOLERANCE, abs_tol=TOLERANCE)


def synonym(word: str) -> str:
    return _SYNONYMS.get(word, word)


@lru_cache(maxsize=1024)
def usual_name(name: str) -> str:
    """Our name for an op that their method, tag or class names.

    >>> [usual_name(name) for name in ("__rmul__", "ReLU", "LnBackward0", "**-1", "cube")]
    ['*', 'relu', 'log', '**', 'cube']
    """
    word = re.match(r"\*\*|[-+*/^−×·÷]|[a-z0-9]*", name.lower().replace("_", ""))
    return synonym(re.sub(r"(back(ward0?)?|op|node|fn|function)$", "", word[0] if word else ""))


class Spelling(NamedTuple):
    """What the class calls its number, its gradient and its backward pass."""

    data: str = "data"
    grad: str = "grad"
    backward: str = "backward"

    def checked(self) -> "Spelling":
        for usual, name in self._asdict().items():
            if not (isinstance(name, str) and name.isidentifier()):
                raise ValueError(
                    f"{usual} is the bare name that your class uses for it, not {name!r}"
                )
        return self

    def of(self, text: str) -> str:
        """A program or a message that has the usual names, with these in their place."""
        return re.sub(r"(?<=[.`])(data|grad|backward)\b", lambda m: getattr(self, m[0]), text)


class ForeignClass:
    """What can be told from a class's code, and from the functions that stand beside it."""

    def __init__(self, cls: type, spelling: Spelling) -> None:
        self.cls, self.spelling = cls, spelling
        self._members = {name: x for base in cls.__mro__[::-1] for name, x in vars(base).items()}
        methods = {name: x for name, x in self._members.items() if isinstance(x, FunctionType)}
        self._globals = next((method.__globals__ for method in methods.values()), {})
        self._functions = [*methods.items()] + [
            (name, x)
            for name, x in self._globals.items()
            if type(x) is FunctionType and x.__globals__ is self._globals
        ]

    @cached_property
    def ops(self) -> dict[str, FunctionType]:
        """Those of our ops that it makes as one node. `return self + (-other)` names nothing."""
        named = [(usual_name(name), function) for name, function in reversed(self._functions)]
        return {op: function for op, function in named if op in OPS and function.__code__.co_names}

    @cached_property
    def has_unknown_ops(self) -> bool:
        """Whether some function that is not named for one of our ops makes nodes from `.data`."""
        return any(
            {self.spelling.data, self.cls.__name__} <= set(function.__code__.co_names)
            for name, function in self._functions
            if usual_name(name) not in OPS and not name.startswith("_")
        )

    @cached_property
    def backward(self) -> FunctionType | None:
        """Its backward pass, unless that keeps a list or a set that copies of nodes would join."""
        found = [(name, f) for name, f in self._functions if re.search("back|prop|^grad", name)]
        found.sort(key=lambda pair: (pair[0] != self.spelling.backward, pair[0].startswith("_")))
        if not found:
            return None
        function, scope = found[0][1], self._globals | self._members
        kept = [*(function.__defaults__ or ()), *map(scope.get, function.__code__.co_names)]
        return None if any(isinstance(thing, (list, set)) for thing in kept) else function


def is_foreign(thing: object) -> bool:
    """Whether it could be a node of a learner's class: it is no list, array, tensor or Value."""
    cls = type(thing)
    packages = {base.__module__.partition(".")[0] for base in cls.__mro__}
    is_in_python = any(isinstance(member, FunctionType) for member in vars(cls).values())
    if packages & {"chalkgrad", "numpy"} or hasattr(cls, "__iter__"):
        return False
    return is_in_python or not packages <= sys.stdlib_module_names
