"""What each line of a function names, read from its bytecode."""

import dis
import functools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from types import CodeType

ANY = "*"  # stands for an attribute whose name is computed
_REACH_ANY = {"getattr", "setattr", "delattr", "vars", "__dict__", "__setattr__"}


@dataclass
class Line:
    globals: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)
    of_modules: list[str] = field(default_factory=list)  # those that may be a module's
    imports: list[str] = field(default_factory=list)
    stores: list[str] = field(default_factory=list)  # the globals and attributes that it sets
    matches: bool = False  # it is a `case` that tests for a class
    catches: bool = False  # it is an `except`, a `finally` or a `with`


@functools.lru_cache(1024)
def lines_of(code: CodeType) -> dict[int, Line]:
    lines: dict[int, Line] = defaultdict(Line)
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        kind, name, number = step.opname, step.argval, step.positions and step.positions.lineno
        if number is None or kind in ("RESUME", "RETURN_GENERATOR", "COPY_FREE_VARS", "MAKE_CELL"):
            continue
        line = lines[number]
        line.catches |= steps[place - 1].opname == "PUSH_EXC_INFO"
        line.matches |= kind == "MATCH_CLASS"
        if kind.endswith(("_GLOBAL", "_NAME")) and kind != "IMPORT_NAME":
            line.globals.append(name)
        elif "_FAST" in kind or kind.endswith(("_DEREF", "_CLOSURE")):
            line.variables += name if isinstance(name, tuple) else [name]
        elif kind.endswith(("_ATTR", "LOAD_METHOD", "IMPORT_FROM")):
            line.attributes.append(name)
            line.of_modules += [] if steps[place - 1].argval == "self" else [name]
        elif kind == "LOAD_CONST" and isinstance(name, str) and name.isidentifier():
            line.attributes.append(name)  # as in attrgetter("w")
            line.of_modules.append(name)
        elif kind == "IMPORT_NAME":
            line.imports.append("." * steps[place - 2].argval + name)
        if kind.startswith("LOAD") and str(name) in _REACH_ANY and not _is_spelt_out(steps, place):
            line.attributes.append(ANY)
        if kind.startswith(("STORE", "DELETE")) and kind.endswith(("_ATTR", "_GLOBAL", "_DEREF")):
            line.stores.append(name)
    return dict(lines)


def _is_spelt_out(steps: list[dis.Instruction], place: int) -> bool:
    """As in getattr(self, "scale", 1), where the name is a constant and so is all after it."""
    kinds = " ".join(step.opname for step in steps[place : place + 5])
    return bool(re.match(r"LOAD_GLOBAL LOAD_(FAST|DEREF)\w* (LOAD_CONST )+(PRE)?CALL", kinds))
