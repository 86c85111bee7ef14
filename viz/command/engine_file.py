"""Finding a learner's class for `chalkgrad check FILE.py:Value`. This runs the file."""

import contextlib
import importlib.util
import io
import re
import sys
import traceback
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any


def load_class(target: str) -> tuple[type, str]:
    """The class, and a warning if the file failed after it had defined the class."""
    file, colon, name = target.rpartition(":")
    if not (colon and name.isidentifier()):  # as in C:\work\engine.py
        file, name = target, "Value"
    path = Path(file).expanduser()
    if path.suffix == ".ipynb":
        raise ValueError(
            "in a notebook, import check_engine from chalkgrad.engine.check "
            f"and call check_engine({name})"
        )
    if not path.is_file():
        raise ValueError(f"there is no file {file!r}: write chalkgrad check FILE.py:{name}")
    defined, trouble = _run(path)
    cls = defined.get(name)
    if isinstance(cls, type):
        return cls, trouble and f"{trouble}; {name} is checked as it stood then"
    classes = [word for word, thing in defined.items() if isinstance(thing, type)]
    advice = f"name one of {', '.join(classes)}, as in {file}:{classes[0]}" if classes else ""
    raise ValueError(trouble or f"{file} has no class {name}: {advice or 'it defines none'}")


def _run(path: Path) -> tuple[dict[str, Any], str]:
    """What the file defines, as far as it gets, and what stopped it."""
    file, noise = path.resolve(), io.StringIO()
    keyboard, sys.stdin = sys.stdin, io.StringIO()  # so that input() cannot wait for ever
    try:
        with contextlib.redirect_stdout(noise), contextlib.redirect_stderr(noise):
            return vars(_import(file)), ""
    except (Exception, SystemExit) as error:
        calls = traceback.walk_tb(error.__traceback__)
        frames = [(frame, line) for frame, line in calls if frame.f_code.co_filename == str(file)]
        if not frames and re.search("null bytes|utf-8", str(error), re.IGNORECASE):
            return {}, f"{path} is not UTF-8 text, which Python needs: save it as UTF-8"
        defined, where = (
            (frames[0][0].f_globals, f" at line {frames[0][1]}") if frames else ({}, "")
        )
        reason = " ".join(str(error).split())
        return defined, f"{path} stopped{where} with {type(error).__name__}: {reason}"
    finally:
        sys.stdin = keyboard


def _import(file: Path) -> ModuleType:
    """Under a name that is not "__main__", so that a guarded demonstration is left out."""
    source, top = file.read_bytes(), file.parent
    while top != top.parent and (top.parent / "__init__.py").is_file():
        top = top.parent
    sys.path.insert(0, str(file.parent))  # as Python does for a script
    own_package = rf"^\s*(from\s+\.|(from|import)\s+{re.escape(top.name)}\.)"
    if not re.search(own_package, source.decode("utf-8-sig", "replace"), re.MULTILINE):
        module = sys.modules["_checked_engine"] = ModuleType("_checked_engine")
        module.__file__ = str(file)
        exec(compile(source, str(file), "exec"), vars(module))
        return module
    # It imports from its own package, so that is imported first, as `python -m` would do.
    package = top.name.replace(".", "_")
    while package in sys.modules or package in sys.stdlib_module_names:
        package += "_"
    start = top / "__init__.py"
    spec = importlib.util.spec_from_file_location(package, start) if start.is_file() else None
    spec = spec or ModuleSpec(package, None)
    spec.submodule_search_locations = [str(top)]
    module = sys.modules[package] = importlib.util.module_from_spec(spec)
    if start.is_file() and spec.loader:
        spec.loader.exec_module(module)
    inside = file.relative_to(top).with_suffix("").parts
    return importlib.import_module(".".join([package, *inside]).removesuffix(".__init__"))
