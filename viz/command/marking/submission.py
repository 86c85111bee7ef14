"""A learner's script or notebook, as a module and the top-level statements to run in it."""

import ast
import contextlib
import json
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

# A line for IPython or the shell: `%time f()`, `files = !ls`, `pip install x` or `Value?`.
_MAGIC = re.compile(r"(\s*)((\w+\s*=\s*)?[%!?]|pip |.*\?\s*$)")
_COMMENTED_CELL = re.compile(r"(?m)^# %%\w.*\n((?:#.*\n?)*)")  # as Colab exports a `%%time` cell


class Statement(NamedTuple):
    tree: ast.stmt
    place: str  # "line 7", or "cell 2, line 7"

    @property
    def only_defines(self) -> bool:
        """As an import, a class or `Value.exp = exp` does, and a training loop does not."""
        tree = self.tree
        if isinstance(tree, (ast.ClassDef, ast.FunctionDef)):
            return True
        if isinstance(tree, ast.Assign) and isinstance(tree.targets[0], ast.Attribute):
            return True
        calls = [ast.unparse(part.func) for part in ast.walk(tree) if isinstance(part, ast.Call)]
        has_loop = any(isinstance(part, (ast.While, ast.For)) for part in ast.walk(tree))
        return "setattr" in calls or not (calls or has_loop)


def read_statements(path: Path) -> tuple[list[Statement], list[str]]:
    """With a note on each cell that is not Python. A script that is not raises ValueError."""
    data = path.read_bytes()
    text = re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data), "replace"))
    if path.suffix.lower() != ".ipynb":
        text = _COMMENTED_CELL.sub(lambda cell: "\n" + re.sub("(?m)^# ?", "", cell[1]), text)
        return _parse(text, ""), []
    statements, notes = [], []
    for cell, code in _cells(text).items():
        try:
            statements += _parse(code, cell)
        except ValueError as error:
            notes.append(str(error))
    return statements, notes


def new_module(path: Path, statements: list[Statement]) -> ModuleType:
    """Inside the file's package, and not named "__main__": a guarded demo is left out."""
    file = path.resolve()
    top = file.parent
    while top != top.parent and (top.parent / "__init__.py").is_file():
        top = top.parent
    # After the standard library, or one student's random.py would be everybody's.
    installed = (n for n, folder in enumerate(sys.path) if folder.endswith("-packages"))
    sys.path.insert(next(installed, len(sys.path)), str(file.parent))
    own_import = re.compile(rf"(?m)^\s*(from \.|(from|import) {re.escape(top.name)}\.)")
    needs_package = any(own_import.search(ast.unparse(each.tree)) for each in statements)
    name = top.name.replace(".", "_")
    if not needs_package or name in sys.modules or name in sys.stdlib_module_names:
        name = "_submissions"
    package = sys.modules[name] = ModuleType(name)
    package.__path__, package.__package__ = [str(top)], name
    inside = ".".join([name, *file.parent.relative_to(top).parts])
    module = ModuleType(f"{inside}.{file.stem}")
    module.__file__, module.__package__ = str(file), inside
    sys.modules[module.__name__] = module
    if needs_package:
        with contextlib.suppress(Exception):  # it may want the class, which is yet to come
            exec((top / "__init__.py").read_bytes(), vars(package))
    return module


def _cells(text: str) -> dict[str, str]:
    try:
        cells = json.loads(text)["cells"]
        return {
            f"cell {number}, ": "".join(cell["source"])
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        }
    except (ValueError, KeyError, TypeError):
        raise ValueError("it is not a whole notebook: save or download it again") from None


def _parse(code: str, cell: str) -> list[Statement]:
    """A line is taken for a magic only where Python refuses it, as `% 2` may end a formula."""
    lines = code.split("\n")
    while True:
        try:
            trees = ast.parse("\n".join(lines)).body
            trees = [tree for tree in trees if not ast.unparse(tree).startswith("get_ipython()")]
            return [Statement(tree, f"{cell}line {tree.lineno}") for tree in trees]
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if not (magic := _MAGIC.match(lines[at])):
                why = f"{type(error).__name__}: {error.msg}"
                raise ValueError(f"{cell}line {at + 1} is not Python ({why})") from None
            lines[at] = f"{magic[1]}pass"
