"""Whether the native back end is installed."""

import importlib.util

HOW_TO_INSTALL = "install chalkgrad's `fast` extra, which is `pip install llvmlite`"


def is_installed() -> bool:
    return importlib.util.find_spec("llvmlite") is not None
