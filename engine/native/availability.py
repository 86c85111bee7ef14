"""Whether the native back end is installed, and the one line that says when it is not used."""

import importlib.util
import sys

HOW_TO_INSTALL = "install chalkgrad's `fast` extra, which is `pip install llvmlite`"


def is_installed() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


def tell(line: str) -> None:
    print(f"chalkgrad: {line}", file=sys.stderr)
