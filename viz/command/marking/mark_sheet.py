"""One row for each file, for a terminal, a spreadsheet or a program."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from typing import Any

from chalkgrad.engine.check.learner.engine_report import Fault
from chalkgrad.engine.check.learner.operations import required_method
from chalkgrad.engine.graph.names import counted, shorten

from ...maths.typesetting import columns
from ..console import FOUND_WRONG, MISTAKE
from .marking_process import State

EXIT_STATUS = {
    "ok": 0,
    "incomplete": FOUND_WRONG,
    "faults": FOUND_WRONG,
    "not loaded": MISTAKE,
    "timed out": MISTAKE,
}
_COLUMNS = ("file", "status", "faults", "missing", "feedback")
_LONGEST_LINE = 400


class Mark:
    def __init__(self, file: str, state: State, required: Sequence[str]) -> None:
        self.file, self._report, self._required = file, state.report, required
        self.notes = [shorten(note, _LONGEST_LINE) for note in state.notes]
        self.faults: list[dict[str, Any]] = state.report["faults"] if state.report else []
        absent = state.report["missing"] if state.report else []
        self.missing = [op for op in required if required_method(op) in absent]
        if state.stage == "checking" and not (state.report or state.timed_out):
            self.faults = [Fault("crash", "", self.notes[-1])._asdict()]
        if state.report or self.faults:
            self.status = "faults" if self.faults else "incomplete" if self.missing else "ok"
        else:
            self.status = "timed out" if state.timed_out else "not loaded"
        lines = state.report_text.splitlines()
        lines += ["", f"Required, and missing: {', '.join(self.missing)}"] if self.missing else []
        self.report_text = "\n".join(shorten(line, _LONGEST_LINE) for line in lines)

    @property
    def feedback(self) -> str:
        notes = "\n".join(f"Note: {note}." for note in self.notes)
        return f"{notes}\n\n{self.report_text}".strip()

    def row(self) -> list[str]:
        count = str(len(self.faults)) if self._report or self.faults else ""
        return [self.file, self.status, count, ", ".join(self.missing), self.feedback]

    def as_dict(self) -> dict[str, Any]:
        """`check_engine`'s report, and the row. With required ops, `missing` keeps to those."""
        empty: dict[str, Any] = {"faults": self.faults, "passed": [], "missing": [], "limits": []}
        report = (self._report or empty) | ({"missing": self.missing} if self._required else {})
        verdict = {"ok": self.status == "ok", "notes": self.notes, "feedback": self.feedback}
        return {"file": self.file, "status": self.status, **report, **verdict}


def as_table(marks: Sequence[Mark]) -> str:
    """The feedback is cut down to the notes, and the methods at fault."""
    rows = [list(_COLUMNS)]
    for mark in marks:
        at_fault = ", ".join(fault["op"] for fault in mark.faults)
        feedback = "; ".join(filter(None, [*mark.notes, at_fault]))
        rows.append([shorten(cell, 120) for cell in [*mark.row()[:-1], feedback]])
    widths = [max(map(columns, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(x + " " * (width - columns(x)) for x, width in zip(row, widths, strict=True))
        for row in rows
    ]
    counts = Counter(mark.status for mark in marks)
    tally = ", ".join(f"{counts[status]} {status}" for status in EXIT_STATUS if counts[status])
    return "\n".join([*map(str.rstrip, lines), "", f"{counted(len(marks), 'file')}: {tally}"])


def as_csv(marks: Sequence[Mark]) -> bytes:
    """With the byte-order mark by which Excel knows UTF-8, and no cell that it would evaluate."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for mark in marks:
        writer.writerow("'" * x.lstrip().startswith(tuple("=+-@")) + x for x in mark.row())
    return text.getvalue().encode("utf-8-sig", "backslashreplace")
