"""The options of `chalkgrad check`, and the files that they name."""

import argparse
import json
import math
import re
import sys
from pathlib import Path

from chalkgrad.engine.check.learner.operations import KNOWN_METHODS, required_method
from chalkgrad.engine.graph.foreign.foreign_class import Spelling
from chalkgrad.engine.graph.names import counted, shorten
from chalkgrad.engine.plumbing.files import write_file

from ..console import Parser, say, warn
from .mark_sheet import EXIT_STATUS, Mark, as_csv, as_table
from .marking_process import Job
from .supervisor import run_all

_SUFFIXES = (".py", ".ipynb")


def check_command(words: list[str]) -> int:
    """Returns the exit status. A mistake in the options is raised, and given as JSON if asked."""
    try:
        options = _read_options(words)
        targets = list(map(_path_and_class, options.paths))
        files = dict.fromkeys((file, name) for path, name in targets for file in _files_in(path))
    except (ValueError, OSError) as mistake:
        if "--json" in words:
            say(json.dumps({"ok": False, "error": str(mistake)}), sys.stdout)
        raise
    limits = options.timeout, options.memory
    jobs = [Job(str(file), name, options.spelling, *limits) for file, name in files]
    states = zip(jobs, run_all(jobs), strict=True)
    marks = [Mark(job.file, state, options.require) for job, state in states]

    if targets[1:] or targets[0][0].is_dir():
        rows = [mark.as_dict() for mark in marks]
        say(json.dumps(rows) if options.json else as_table(marks), sys.stdout)
    else:
        [mark] = marks
        for note in mark.notes:
            warn(f"{shorten(mark.file, 200)}: {note}")
        if options.json or mark.report_text:
            say(json.dumps(mark.as_dict()) if options.json else mark.report_text, sys.stdout)
    if options.csv is not None:
        write_file(options.csv, as_csv(marks))
    return max(EXIT_STATUS[mark.status] for mark in marks)


def _read_options(words: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog="chalkgrad check",
        description="Test micrograd-like classes. This runs the files, and is no sandbox.",
        epilog="exit status, the highest of any file: 0 for ok, 1 for faults or a missing op that "
        "is required, 2 if the class could not be loaded or time ran out",
    )
    add = parser.add_argument
    paths = "a .py, an .ipynb or a folder of them; CLASS is Value if left out"
    add("paths", nargs="+", metavar="PATH[:CLASS]", help=paths)
    required = "ops that each class must have, as in tanh,exp,pow"
    add("--require", metavar="OP,OP", action="append", default=[], help=required)
    seconds = "seconds to reach a file's class, and again to check it (default: 10)"
    add("--timeout", metavar="S", type=float, default=10.0, help=seconds)
    add("--memory", metavar="MB", type=int, default=1024, help="for each file (default: 1024)")
    add("--csv", metavar="FILE", help="save the table, with each file's feedback in full")
    add("--json", action="store_true", help="print JSON: an object for one file, or else a list")
    for name in Spelling._fields:
        add(f"--{name}", metavar="NAME", default=name, help=f"your .{name}")

    options = parser.parse_intermixed_args(words)
    options.spelling = Spelling(options.data, options.grad, options.backward).checked()._asdict()
    options.require = list(dict.fromkeys(re.findall(r"[^,\s]+", ",".join(options.require))))
    if unknown := [op for op in options.require if required_method(op) not in KNOWN_METHODS]:
        parser.error(f"cannot require {unknown[0]!r}: name ops such as tanh, pow or __rsub__")
    if not (0 < options.timeout < math.inf and options.memory >= 100):
        parser.error("--timeout is a number of seconds above 0, and --memory is at least 100")
    if options.csv is not None:  # found now, and not once the marking is done
        sheet = Path(options.csv).expanduser()
        if sheet.suffix.lower() in _SUFFIXES or sheet.is_dir() or not sheet.parent.is_dir():
            parser.error(f"cannot write {options.csv!r}: give a .csv, in a folder that exists")
    return options


def _path_and_class(target: str) -> tuple[Path, str]:
    file, colon, name = target.rpartition(":")
    if not (colon and name.isidentifier()):  # as in C:\work\engine.py
        file, name = target, "Value"
    return Path(file).expanduser(), name


def _files_in(path: Path) -> list[Path]:
    """Folders inside it count, as a course's site may give one for each student."""
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if not any(part.startswith((".", "__")) for part in file.relative_to(path).parts)
        if not file.is_dir()
    ]
    engines = [file for file in files if file.suffix.lower() in _SUFFIXES]
    if not engines:
        raise ValueError(f"there is no .py or .ipynb file in {path}")
    if others := [file for file in files if file.suffix.lower() not in (*_SUFFIXES, ".csv")]:
        example = shorten(others[0], 200)
        warn(f"left out {counted(len(others), 'file')} of another kind, such as {example}")
    return engines
