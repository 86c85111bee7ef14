"""Telling the user's code from a library's."""

import sys
from collections.abc import Mapping
from typing import Any

_LIBRARIES = {"chalkgrad", "numpy", *sys.stdlib_module_names}


def is_users(space: Mapping[str, Any]) -> bool:
    """Whether code with these globals is outside chalkgrad, NumPy and the standard library."""
    name = str(getattr(space.get("__spec__"), "name", None) or space.get("__name__"))
    module = sys.modules.get(name) if name.partition(".")[0] in _LIBRARIES else None
    return getattr(module, "__dict__", None) is not space
