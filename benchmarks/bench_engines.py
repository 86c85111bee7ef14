"""How long `check_engine` takes, and how many planted bugs it blames on the right method."""

import sys
from pathlib import Path

import micrograd.engine

from chalkgrad.engine import Value
from chalkgrad.engine.check import check_engine

from .harness import duration, seconds, table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from learner_bugs import BUGS
from learner_engines import CLOSURES, LOCAL_GRADIENTS, engine

ENGINES = {
    "micrograd 0.1.0": micrograd.engine.Value,
    "the lecture's class": engine(CLOSURES),
    "local gradients": engine(LOCAL_GRADIENTS),
    "chalkgrad's Value": Value,
    "an op that never returns": engine(CLOSURES, "return out  # exp", "while True: pass"),
}


def timed(name, cls):
    report = check_engine(cls)
    time_taken = seconds(lambda: check_engine(cls), rounds=3)
    return name, len(report.passed), len(report.faults), duration(time_taken)


def planted():
    blamed = [
        (op, [fault.op for fault in check_engine(engine(source, *edits)).faults])
        for source, op, _, *edits in BUGS
    ]
    yield len(blamed), sum(bool(got) for _, got in blamed), sum(got == [op] for op, got in blamed)


rows = (timed(*entry) for entry in ENGINES.items())
table("check_engine (target: under 5 s)", ["Class", "Ops passed", "Faults", "Time"], rows)
table("The test suite's planted bugs", ["Planted", "Found", "Blamed once, rightly"], planted())
