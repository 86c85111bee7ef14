"""What a function names, read from its bytecode. Every branch counts, unless it only raises."""

import dis
import enum
import functools
import re
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple


class Use(enum.IntEnum):
    GLOBAL = enum.auto()
    TESTED_CLASS = enum.auto()  # a global, as in isinstance(layer, Dropout), which makes none
    VARIABLE = enum.auto()  # a closure's
    ATTRIBUTE = enum.auto()
    OWN_ATTRIBUTE = enum.auto()  # of `self`, which is no module and no Value
    MODULE_ATTRIBUTE = enum.auto()  # as in copy.copy. The walk, which has the globals, tells
    STRING = enum.auto()  # as in hasattr(layer, "bias")
    STORE = enum.auto()
    IMPORT = enum.auto()
    CATCH = enum.auto()  # an `except`, a `finally` or a `with`
    IDENTITY = enum.auto()  # `is`, or type(x), is held against what has this name


class Mention(NamedTuple):
    use: Use
    name: str
    line: int
    after: str  # the global just before it, if any


# These stand among the attributes' names, for what code may reach without spelling it out.
ANY_FIELD, ANY_ATTRIBUTE, CONSTRUCTOR, SETS_ITEM = "<field>", "<attribute>", "<new>", "<item>"
UNKNOWN = "<unknown>"
_IMPLIED = {
    **dict.fromkeys(["getattr", "setattr", "delattr"], (ANY_FIELD, ANY_ATTRIBUTE)),
    **dict.fromkeys(["attrgetter", "methodcaller"], (ANY_FIELD, ANY_ATTRIBUTE)),
    **dict.fromkeys(["vars", "dir", "__dict__", "asdict", "astuple"], (ANY_FIELD,)),
    **dict.fromkeys(["str", "repr", "%"], ("__str__", "__repr__", "__format__")),
    "format": ("__str__", "__repr__", "__format__", ANY_FIELD),
    **dict.fromkeys(["copy", "deepcopy"], ("__reduce__", "__getstate__", "__setstate__")),
    "replace": (ANY_FIELD, CONSTRUCTOR),
    "[": (SETS_ITEM,),
    "|": (ANY_FIELD,),
}

# Instructions differ from one Python to the next, so each is boiled down to a letter. A function
# is then a word to search: `isinstance(layer, Dropout)` is "gvg(".
_LETTERS = {
    "": "EXTENDED_ARG|PRECALL|PUSH_NULL|NOP|NOT_TAKEN",
    "i": "IMPORT_NAME",
    "g": r"\w+_(GLOBALS?|NAME)",
    "v": r"\w+_(FAST|DEREF)\w*",
    "a": r"\w+_ATTR|LOAD_METHOD|IMPORT_FROM",
    "k": "LOAD_(CONST|SMALL_INT|COMMON_CONSTANT)",
    "(": "CALL",
    ",": "BUILD_(TUPLE|LIST|SET)",
    "=": "COMPARE_OP|CONTAINS_OP",
    "?": "IS_OP",
    "[": "STORE_(SUBSCR|SLICE)",
    "|": "MATCH_CLASS",
    "%": r"FORMAT_\w+",
    "e": "PUSH_EXC_INFO",
    "r": "RAISE_VARARGS",
    "j": r"\w*(JUMP|RETURN|YIELD|FOR_ITER|SEND)\w*",
}
_LEADS_TO_RAISE = re.compile("[^jer]*r")
_SPELT_OUT = re.compile(r"g[vg]a*k+\(")  # getattr(self.layer, "scale", 1)
_TYPE_COMPARED = re.compile(r"g[^(]*\((?P<others>[ga]+),?[=?]")  # type(x) in (list, tuple)


class _Step(NamedTuple):
    letter: str
    argument: object
    line: int
    stores: bool


@functools.cache
def _letter(instruction: str) -> str:
    return next((k for k, pattern in _LETTERS.items() if re.fullmatch(pattern, instruction)), ".")


def _steps(code: CodeType) -> list[_Step]:
    steps, line = [], code.co_firstlineno
    for each in dis.get_instructions(code):
        line = (each.positions and each.positions.lineno) or line
        if letter := _letter(each.opname):
            is_pair = letter == "v" and isinstance(each.argval, tuple)
            for argument in each.argval if is_pair else [each.argval]:
                steps.append(_Step(letter, argument, line, each.opname[:3] in ("STO", "DEL")))
    for found in reversed(list(_LEADS_TO_RAISE.finditer("".join(s.letter for s in steps)))):
        del steps[found.start() : found.end() - 1]
    return steps


@functools.lru_cache(1024)
def mentions_in(code: CodeType) -> list[Mention]:
    """Each at its first line. Those of its inner functions and comprehensions count too."""
    firsts: dict[Mention, Mention] = {}
    for mention in _mentions(code, code.co_freevars):
        firsts.setdefault(mention._replace(line=0), mention)
    return list(firsts.values())


def names_in(code: CodeType) -> list[str]:
    """Every global and attribute that it or an inner function has, with no more said of each."""
    inner = [name for c in code.co_consts if type(c) is CodeType for name in names_in(c)]
    return [*code.co_names, *inner]


def _mentions(code: CodeType, outside: tuple[str, ...]) -> Iterator[Mention]:
    steps = _steps(code)
    letters = "".join(step.letter for step in steps)
    takes_names = not {"getattr", "hasattr"}.isdisjoint(code.co_names)
    for place, (letter, argument, line, stores) in enumerate(steps):
        name = argument if isinstance(argument, str) else ""
        found: list[tuple[Use, str]] = []
        if letter == "g" and name.isidentifier():  # and not one that pytest wrote into an assert
            found = [(Use.TESTED_CLASS if _is_tested(steps, letters, place) else Use.GLOBAL, name)]
        elif letter == "a":
            found = [(Use.OWN_ATTRIBUTE if _is_self(steps[place - 1]) else Use.ATTRIBUTE, name)]
        elif letter == "v" and name in outside and name != "__class__":
            found = [(Use.VARIABLE, name)]
        elif letter == "k" and takes_names and name.isidentifier():
            found = [(Use.STRING, name)]
        elif letter == "i":
            found = [(Use.IMPORT, "." * bool(steps[place - 2].argument) + name)]
        elif letter == "e":
            found = [(Use.CATCH, "")]
        elif letter in _IMPLIED:
            found = [(Use.STRING, implied) for implied in _IMPLIED[letter]]
        elif letter == "?":
            found = [(Use.IDENTITY, x) for x in _held_against(steps[place - 2 : place], outside)]
        if letter in "ga" and not _SPELT_OUT.match(letters, place):
            found += [(Use.STRING, implied) for implied in _IMPLIED.get(name, ())]
        if letter in "ga" and name in ("type", "__class__", "is_", "is_not"):
            found += _about_a_type(steps, letters, place)
        if stores and found and name:
            found.append((Use.STORE, name))
        after = str(steps[place - 1].argument) if letters.startswith("ga", place - 1) else ""
        yield from (Mention(use, named, line, after) for use, named in found)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _mentions(inner, tuple(set(outside) & set(inner.co_freevars)))


def _is_self(step: _Step) -> bool:
    return step[:2] == ("v", "self")


def _is_tested(steps: list[_Step], letters: str, place: int) -> bool:
    return letters.startswith("gvg(", place - 2) and steps[place - 2].argument == "isinstance"


def _held_against(operands: list[_Step], outside: tuple[str, ...]) -> list[str]:
    """The name on the right of an `is`, unless it is plain that one side is no number."""
    left, right = operands
    name = str(right.argument)
    if right.letter == "k":
        is_number = isinstance(right.argument, (int, float))
        return [type(right.argument).__name__] if is_number else []
    if right.letter == "v" and (_is_self(left) or _is_self(right) or not name.isidentifier()):
        return []
    if "__class__" in (left.argument, name):
        return []
    return [name if right.letter in "ga" or name in outside else UNKNOWN]


def _about_a_type(steps: list[_Step], letters: str, place: int) -> list[tuple[Use, str]]:
    """A class that was found by `type(x)` may be compared with another, or called."""
    name = steps[place].argument
    if name == "__class__":
        return [] if re.match("a[gva]*[?=]|aa", letters[place:]) else [(Use.STRING, CONSTRUCTOR)]
    if name == "type" and letters[place] == "a":
        return []
    if compared := _TYPE_COMPARED.match(letters, place):
        return [(Use.IDENTITY, str(s.argument)) for s in steps[slice(*compared.span("others"))]]
    if letters.startswith("gv(a", place) and steps[place + 3].argument == "__name__":
        return []
    if letters.startswith("gv(", place) and _is_self(steps[place + 1]):
        return [] if re.match("a|v[?=]", letters[place + 3 :]) else [(Use.STRING, CONSTRUCTOR)]
    return [(Use.IDENTITY, UNKNOWN), (Use.STRING, CONSTRUCTOR)]
