"""From a running instruction to the statement, and the expression, that the user wrote."""

import ast
import itertools
import linecache
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from .holders import as_typed

_CELL = r"ipykernel_\d+|ipython-input|__marimo__cell|^marimo:|^<timed "  # in the names of cells
_BLOCKS = (ast.stmt, ast.ExceptHandler, ast.match_case)


class Source(NamedTuple):
    """A statement of the user's. It is their text, so escape it before it goes into a page."""

    file: str
    line: int
    function: str  # "" at the top of a file or a cell
    text: str  # on one line, or "" if Python does not have it
    span: tuple[int, int] | None = None  # the expression in play, as a slice of the text

    @property
    def place(self) -> str:
        where = "cell" if re.search(_CELL, self.file) else os.path.basename(self.file)
        return f"{where}, line {self.line}"

    @property
    def statement(self) -> tuple[str, int, str]:
        """The same for all the expressions of one statement."""
        return self.file, self.line, self.text

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.text else self.place


@dataclass(slots=True)  # read for each traced node, and slots are quicker than a tuple's fields
class Site:
    """An instruction that makes nodes, or calls something that does."""

    source: Source
    statement: tuple[str, int, str]
    targets: tuple[tuple[str, str], ...] = ()  # the variables assigned to, and their names as typed
    counters: tuple[str, ...] = ()  # those that change when a loop comes round to it again
    reads: tuple[str, ...] = ()  # those that it reads, or that its loops go through


def site_at(frame: FrameType) -> Site:
    code = frame.f_code
    line, last, start, end = next(itertools.islice(code.co_positions(), frame.f_lasti // 2, None))
    line = line or code.co_firstlineno
    lines, tree = _parsed(_text_of(frame))
    nest = _blocks_around(tree, line, start)
    for cell in tree.body:  # marimo runs a function's body as if it stood alone, with no indent
        if (
            isinstance(cell, (ast.FunctionDef, ast.AsyncFunctionDef))
            and cell.body[0].lineno <= line <= (cell.end_lineno or 0)
            and cell.name != code.co_qualname.partition(".")[0]
        ):
            start, end = (x if x is None else x + cell.body[0].col_offset for x in (start, end))
            nest = _blocks_around(cell, line, start)
    if not nest:
        function = "" if code.co_name.startswith("<") else code.co_name
        source = Source(code.co_filename, line, function, "")
        return Site(source, source.statement)
    function = ""
    loops: list[ast.stmt] = []
    for block in nest[:-1]:
        if isinstance(block, (ast.FunctionDef, ast.AsyncFunctionDef)):
            function, loops = block.name, []
        elif isinstance(block, (ast.For, ast.While)):
            loops.append(block)
    text, columns = _on_one_line(nest[-1], lines)
    ends = columns.get((line, start)), columns.get((last, end))
    span = None if ends[0] is None or ends[1] is None else (ends[0], ends[1])
    source = Source(code.co_filename, nest[-1].lineno, function, text, span)
    targets = _assigned(nest[-1])
    counters = [name for block in (*loops, nest[-1]) for name in _assigned(block) if loops]
    parts = [*(loop.iter for loop in loops if isinstance(loop, ast.For)), *_heads(nest[-1])]
    reads = [x.id for part in parts[::-1] for x in ast.walk(part) if isinstance(x, ast.Name)]
    real = {as_typed(name): name for name in code.co_names}
    return Site(
        source,
        source.statement,
        tuple((real.get(name, name), name) for name in targets if as_typed(name)),
        tuple(real.get(name, name) for name in counters),
        tuple(real.get(name, name) for name in dict.fromkeys(reads)),
    )


def _text_of(frame: FrameType) -> str:
    """Of the file, the cell or the input at a prompt that its code came from."""
    code = frame.f_code
    if code.co_filename.startswith("<timed "):  # IPython's %%time keeps it only in a variable
        while frame.f_back and frame.f_back.f_code.co_filename == code.co_filename:
            frame = frame.f_back
        is_this_cell = frame.f_code.co_name == "<module>" and _holds(frame.f_code, code)
        return str(frame.f_back.f_locals.get("expr", "")) if frame.f_back and is_this_cell else ""
    at_prompt = getattr(linecache, "_getlines_from_code", None)  # later versions keep those apart
    return "".join(
        (at_prompt and at_prompt(code)) or linecache.getlines(code.co_filename, frame.f_globals)
    )


def _holds(outer: CodeType, code: CodeType) -> bool:
    inner = (x for x in outer.co_consts if isinstance(x, CodeType))
    return outer is code or any(_holds(x, code) for x in inner)


@lru_cache(maxsize=16)
def _parsed(text: str) -> tuple[list[bytes], ast.Module]:
    """Lines as bytes, because that is how Python counts columns."""
    try:
        return text.encode().split(b"\n"), ast.parse(text)
    except (SyntaxError, ValueError):  # the file has been edited since it was loaded
        return [], ast.Module([], [])


def _blocks_around(tree: ast.AST, line: int, column: int | None) -> list[Any]:
    """The statements that hold this place, outermost first."""
    for block in ast.iter_child_nodes(tree):
        if isinstance(block, ast.match_case) and (inner := _blocks_around(block, line, column)):
            return inner
        if isinstance(block, (ast.stmt, ast.ExceptHandler)):
            start, end = (block.lineno, block.col_offset), (block.end_lineno, block.end_col_offset)
            if start <= (line, block.col_offset if column is None else column) < end:
                return [block, *_blocks_around(block, line, column)]
    return []


def _assigned(statement: Any) -> list[str]:
    """`a, b = ...` gives a and b. So does `for a, b in ...`. An entry such as `a[i]` gives none."""
    waiting = list(getattr(statement, "targets", None) or [getattr(statement, "target", None)])
    names = []
    for target in waiting:
        if isinstance(target, ast.Name):
            names.append(target.id)
        elif isinstance(target, (ast.Tuple, ast.List)):
            waiting += target.elts
    return names


def _heads(statement: ast.AST) -> list[ast.AST]:
    """The parts of a statement, but for its body."""
    return [part for part in ast.iter_child_nodes(statement) if not isinstance(part, _BLOCKS)]


def _on_one_line(statement: Any, lines: list[bytes]) -> tuple[str, dict[tuple[Any, Any], int]]:
    """Its text with no comments and no body, and where in that each (line, column) has gone."""
    parts: list[Any] = [
        x for head in _heads(statement) for x in ast.walk(head) if hasattr(x, "lineno")
    ]
    last = (statement.end_lineno, statement.end_col_offset)
    if hasattr(statement, "body") or hasattr(statement, "cases"):
        last = max(((part.end_lineno, part.end_col_offset) for part in parts), default=last)
    text, columns = "", {}
    for line in range(statement.lineno, last[0] + 1):
        raw = lines[line - 1][: last[1] if line == last[0] else None]
        code_ends = max(
            (part.end_col_offset for part in parts if part.end_lineno == line), default=0
        )
        raw = (raw[:code_ends] + raw[code_ends:].partition(b"#")[0]).rstrip(b" \t\r\\")
        column = statement.col_offset if line == statement.lineno else len(raw) - len(raw.lstrip())
        piece = raw[column:].decode()
        if text and piece and text[-1] not in "([{" and piece[0] not in ")]}":
            text += " "
        for character in piece:
            columns[line, column] = len(text)
            text += character
            column += len(character.encode())
        columns[line, column] = len(text)
    return text, columns
