"""Public names whose modules are loaded on first use, so that importing a package is quick."""

import importlib
from collections.abc import Callable
from typing import Any


def on_first_use(
    package: str, homes: dict[str, str]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__all__`, `__getattr__` and `__dir__`, given each name's module."""

    names = list(homes)

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"{package} has no {name!r}; it has {', '.join(sorted(names))}")
        return getattr(importlib.import_module(f".{homes[name]}", package), name)

    return names, find, lambda: names
