"""`python -m benchmarks [suite ...]` runs the named suites, or all of them."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SUITES = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))

chosen = sys.argv[1:] or SUITES
if not set(chosen) <= set(SUITES):
    sys.exit(f"choose from: {', '.join(SUITES)}")
# A process each, so that one suite's imports and garbage do not slow the next.
failed = [
    suite
    for suite in chosen
    if subprocess.call([sys.executable, "-m", f"benchmarks.bench_{suite}"], cwd=HERE.parent)
]
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
