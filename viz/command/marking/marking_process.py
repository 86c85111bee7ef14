"""The process that marks one file. It may be stopped at any moment, so it logs how far it is."""

import __future__

import ast
import contextlib
import json
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO

from chalkgrad.engine.check import check_engine
from chalkgrad.engine.check.learner.engine_report import in_one_line

from .submission import new_module, read_statements

FINISHED, OUT_OF_MEMORY = 100, 101  # exit statuses that a file is unlikely to give by itself
_MOST_FAILURES = 3  # to report: the later ones tend to follow from the first


class Job(NamedTuple):
    file: str
    class_name: str
    spelling: dict[str, str]  # check_engine's keywords
    seconds: float
    megabytes: int
    run_until: int = sys.maxsize  # from the statement with this number on, only definitions are run
    stop_at: int = sys.maxsize  # and from this one on, nothing is


@dataclass
class State:
    """One line of the log."""

    stage: Literal["no class yet", "has a class", "checking"] = "no class yet"
    statement: int = 0  # the one that is running
    place: str = "the start"
    notes: list[str] = field(default_factory=list)
    report: dict[str, Any] | None = None  # check_engine's, if there was a class
    report_text: str = ""
    timed_out: bool = False

    def log(self, file: TextIO) -> None:
        print(json.dumps(asdict(self)), file=file, flush=True)


def mark(job: Job, log: TextIO) -> None:
    state = State()
    try:
        cls = _load(job, state, log)
        state.stage = "checking"
        state.log(log)
        report = check_engine(cls, **job.spelling)
        state.report, state.report_text = report.as_dict(), str(report)
    except BaseException as error:
        if state.stage == "checking":
            state.notes.append(f"the check of its class stopped with {in_one_line(error)}")
        else:
            state.notes.insert(0, getattr(error, "strerror", None) or str(error))
    state.log(log)


def _load(job: Job, state: State, log: TextIO) -> type:
    """Go on past an error: the class seldom needs the drawing library that failed to import."""
    path, name = Path(job.file), job.class_name
    statements, state.notes = read_statements(path)
    defined = vars(new_module(path, statements))
    cls: type | None = None
    flags = 0
    for state.statement, statement in enumerate(statements[: job.stop_at]):
        if state.statement >= job.run_until and not statement.only_defines:
            continue
        state.place = statement.place
        state.log(log)
        try:
            code = compile(ast.Module([statement.tree], []), defined["__file__"], "exec", flags)
            flags |= code.co_flags & __future__.annotations.compiler_flag
            exec(code, defined)
        except MemoryError:  # none may be left for the check, so that needs a new process
            os._exit(OUT_OF_MEMORY)
        except BaseException as error:
            if len(state.notes) < _MOST_FAILURES:
                state.notes.append(f"{statement.place} stopped with {in_one_line(error)}")
        # Their own class stays the one to mark, if they import another to compare it with.
        found = defined.get(name)
        if isinstance(found, type) and (not cls or found.__module__ == defined["__name__"]):
            cls, state.stage = found, "has a class"
    if cls is None:
        classes = [word for word, thing in defined.items() if isinstance(thing, type)]
        advice = classes and f"name one of {', '.join(classes)}, as in {job.file}:{classes[0]}"
        raise ValueError(f"it has no class {name}: {advice or 'it defines none'}")
    defined[name] = cls
    state.notes[:0] = _if_imported(cls, name, defined["__name__"])
    return cls


def _if_imported(cls: type, name: str, module: str) -> list[str]:
    for base in cls.__mro__:
        library = base.__module__.partition(".")[0]
        # A student who follows the lecture may well call their own package micrograd.
        is_installed = "-packages" in str(sys.modules.get(base.__module__))
        if library == "chalkgrad" or (library == "micrograd" and is_installed):
            relation = "is" if base is cls else "inherits from"
            return [f"{name} {relation} {library}'s class, which the file imports"]
    return [] if cls.__module__ == module else [f"{name} is imported from {cls.__module__}"]


def _set_limits(job: Job) -> None:
    """The limit on processor time is for when the supervisor has itself been killed."""
    if sys.platform != "win32":
        import resource

        limits = {
            resource.RLIMIT_DATA: job.megabytes << 20,
            resource.RLIMIT_CPU: int(4 * job.seconds) + 10,
            resource.RLIMIT_CORE: 0,
        }
        for kind, limit in limits.items():
            with contextlib.suppress(ValueError, OverflowError):  # there is a lower one already
                resource.setrlimit(kind, (limit, limit))


if __name__ == "__main__":
    job, log_path = Job(*json.loads(sys.argv[1])), sys.argv[2]
    sys.argv = [job.file]
    _set_limits(job)
    with open(log_path, "w", encoding="utf-8") as log:
        mark(job, log)
    os._exit(FINISHED)  # with no wait for any threads that the file started
