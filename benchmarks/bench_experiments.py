"""The 1986 experiments from 20 seeds each, timed as a user meets them: compiling included."""

import multiprocessing
import sys
import time
from pathlib import Path

from .harness import duration, table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from experiments_1986 import SEEDS, learn_families, learn_symmetry, solves_symmetry


def symmetry(lr, sweeps):
    return f"{sum(solves_symmetry(learn_symmetry(seed, lr, sweeps)) for seed in SEEDS)} solved"


def families():
    trained, held_out = zip(*map(learn_families, SEEDS), strict=True)
    share = sum(held_out) / (4 * len(SEEDS))
    return f"{trained.count(100)} get all 100 right; {share:.0%} of held-out questions right"


# Name: the aim in seconds, the experiment, and its arguments.
EXPERIMENTS = {
    "symmetry, the paper's rate 0.1, 10,000 sweeps": (5, symmetry, 0.1, 10_000),
    "symmetry, rate 0.05, 3,000 sweeps": (5, symmetry, 0.05, 3000),
    "family trees, 1,500 sweeps": (60, families),
}


def row(name):
    aim, experiment, *arguments = EXPERIMENTS[name]
    start = time.perf_counter()
    outcome = experiment(*arguments)
    return name, outcome, duration(time.perf_counter() - start), f"under {aim} s"


if __name__ == "__main__":
    # A new process for each, so that none finds its machine code ready.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        header = ["Experiment", "Of 20 seeds", "Time for all 20", "Aim"]
        table("The 1986 experiments", header, pool.imap(row, EXPERIMENTS))
