"""Finding a learner's class for `chalkgrad check FILE.py:Value`. This runs the file."""

import contextlib
import io
import re
import sys
import traceback
from pathlib import Path
from types import ModuleType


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
    # Not "__main__", so that a guarded demonstration or training run is left out.
    module = sys.modules["_checked_engine"] = ModuleType("_checked_engine")
    module.__file__ = str(path)
    sys.path.insert(0, str(path.resolve().parent))  # as Python does for a script
    trouble = _run(path, module)
    cls = getattr(module, name, None)
    if isinstance(cls, type):
        return cls, trouble and f"{trouble}; {name} is checked as it stood then"
    classes = [word for word, thing in vars(module).items() if isinstance(thing, type)]
    advice = f"name one of {', '.join(classes)}, as in {file}:{classes[0]}" if classes else ""
    raise ValueError(trouble or f"{file} has no class {name}: {advice or 'it defines none'}")


def _run(path: Path, module: ModuleType) -> str:
    source, noise = path.read_bytes(), io.StringIO()
    keyboard, sys.stdin = sys.stdin, io.StringIO()  # so that input() cannot wait for ever
    try:
        with contextlib.redirect_stdout(noise), contextlib.redirect_stderr(noise):
            exec(compile(source, str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        if not lines and re.search("null bytes|utf-8", str(error), re.IGNORECASE):
            return f"{path} is not UTF-8 text, which Python needs: save it as UTF-8"
        where = f" at line {lines[0]}" if lines else ""
        return f"{path} stopped{where} with {type(error).__name__}: {' '.join(str(error).split())}"
    finally:
        sys.stdin = keyboard
    return ""
