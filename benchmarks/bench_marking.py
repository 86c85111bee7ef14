"""How long `chalkgrad check` takes to mark 200 submissions, a fifth of them troublesome."""

import csv
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .harness import duration, table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from learner_bugs import BUGS
from learner_engines import CLOSURES, LOCAL_GRADIENTS, edited
from submissions import COLAB_START, ENDLESS, TROUBLESOME, colab_export, hand_in, notebook

WAYS_TO_SAVE = [
    ("script.py", str),
    ("windows.py", lambda source: source.replace("\n", "\r\n").encode("utf-8-sig")),
    ("colab.ipynb", lambda source: notebook(COLAB_START, source)),
    ("colab.py", colab_export),
]


def submissions():
    """Name, content and the right status: 60 right, 106 with a bug, and 34 troublesome."""
    right = [(CLOSURES, "ok"), (LOCAL_GRADIENTS, "ok")] * 30
    wrong = [(edited(source, *edits), "faults") for source, _, _, *edits in BUGS[:106]]
    for (source, status), (name, save) in zip(right + wrong, itertools.cycle(WAYS_TO_SAVE)):
        yield name, save(source), status
    for name, content, status, _ in TROUBLESOME * 2 + ENDLESS * 2:
        yield name, content, status


with tempfile.TemporaryDirectory() as folder:
    due = {
        hand_in(Path(folder), f"{number:03}_{name}", content): status
        for number, (name, content, status) in enumerate(submissions())
    }
    sheet, start = Path(folder, "marks.csv"), time.perf_counter()
    options = ["--csv", sheet, "--memory", "250"]
    command = [sys.executable, "-m", "chalkgrad.viz", "check", folder, *options]
    subprocess.run(command, stdout=subprocess.DEVNULL)
    wall, processor = time.perf_counter() - start, sum(os.times()[2:4])
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))

unexpected = [row for row in rows if row["status"] != due[row["file"]]]
table(
    f"chalkgrad check, on {os.cpu_count()} cores (target: under 120 s on two)",
    ["Files", "Rows", "With the right status", "Wall time", "Processor time"],
    [(len(due), len(rows), len(rows) - len(unexpected), duration(wall), duration(processor))],
)
for row in unexpected:
    print(Path(row["file"]).name, row["status"], row["feedback"][:200])
