"""Taking back what a function stores, so that a layer's running mean stays an array of floats."""

import contextlib
import copy
import gc
from collections.abc import Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any

from ...plumbing.users_code import is_users

_MOST_THINGS = 50_000


@contextlib.contextmanager
def undone(holders: list[Any]) -> Iterator[None]:
    """Afterwards these dicts, lists and variables of closures hold what they held before."""
    held = [each.cell_contents if type(each) is CellType else copy.copy(each) for each in holders]
    try:
        yield
    finally:
        for each, was in zip(holders, held, strict=True):
            if type(each) is CellType:
                each.cell_contents = was
            elif isinstance(each, list):
                each[:] = was
            else:
                for key in was:
                    each[key] = was[key]
                for key in each.keys() - was.keys():
                    del each[key]


def holders_of(f: Any) -> list[Any]:
    """All the places in which the user's function could store something."""
    reached, due, spaces = {}, [f], {}
    while due:
        thing = due.pop()
        if (
            id(thing) in reached
            or isinstance(thing, ModuleType)
            or (not gc.is_tracked(thing) and type(thing) is not dict)
        ):
            continue
        reached[id(thing)] = thing
        if len(reached) > _MOST_THINGS:
            raise RuntimeError("f reaches too much to be watched")
        if isinstance(thing, FunctionType):
            if is_users(space := thing.__globals__):
                spaces[id(space)] = space
                due += [space.get(name) for name in _names(thing.__code__)]
            due += [thing.__closure__, thing.__defaults__]
        elif isinstance(thing, type):
            due += [*thing.__bases__, *(x for x in vars(thing).values() if type(x) is FunctionType)]
        else:
            due += [getattr(thing, "__dict__", None), *gc.get_referents(thing)]
    stores = [x for x in reached.values() if isinstance(x, (dict, list)) or _is_filled_cell(x)]
    return [*stores, *spaces.values()]


def _names(code: Any) -> list[str]:
    inner = [each for each in code.co_consts if type(each) is type(code)]
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _is_filled_cell(thing: Any) -> bool:
    return type(thing) is CellType and bool(gc.get_referents(thing))
