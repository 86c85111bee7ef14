"""What `fit` learns with no optimiser given, and how often its warning is right.

`python -m benchmarks.bench_defaults 5000` takes its runs from seed 5000 on.
"""

import sys
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn import datasets

from chalkgrad import nn
from chalkgrad.nn.training.loop import Loop

from .harness import duration, table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
import training_runs

FRESH_SEED = 710_000  # the tests take theirs from 0


def worst_score(name, batch_size):
    X, Y = getattr(datasets, f"load_{name}")(return_X_y=True)
    classes = len(set(Y)) if name != "diabetes" else 0
    loss = nn.cross_entropy if classes else nn.half_squared_error
    scores, findings = [], 0
    for seed in range(10):
        net = nn.MLP(X.shape[1], [16, classes or 1], seed=seed)
        choices = {"batch_size": batch_size, "seed": seed, "progress": False}
        findings += len(nn.fit(net, X, Y, loss=loss, epochs=500, **choices).findings)
        outputs = net.predict(X)
        error = np.mean(outputs.argmax(1) != Y if classes else (outputs[:, 0] - Y) ** 2 / Y.var())
        scores.append(1 - error)
    score = f"{min(scores):.1%}" if classes else f"R² {min(scores):.2f}"
    return f"{score}, {findings} findings" if findings else score


def verdicts(first_seed):
    """A hundred plain runs and a hundred broken ones, each scored with NumPy."""
    runs = [training_runs.run(first_seed + k, sabotaged=k % 2 == 1) for k in range(200)]
    groups = {
        "no better than a constant": [each for each in runs if each.is_stuck],
        "healthy: unbroken, and rid of 30% of a constant's loss": [e for e in runs if e.is_healthy],
        "in between": [each for each in runs if not (each.is_stuck or each.is_healthy)],
    }
    for each in runs:
        if each.false_sentences or (each.is_healthy if each.warned else each.is_stuck):
            print(each.about, f"skill {each.skill:.3f}", *each.findings, sep="\n", file=sys.stderr)
    for name, group in groups.items():
        false = sum(len(each.false_sentences) for each in group)
        yield name, len(group), sum(each.warned for each in group), false


def cost_of_judging(name, rate, native, epochs):
    X, Y = getattr(datasets, f"load_{name}")(return_X_y=True)
    net, judge, spent = nn.MLP(X.shape[1], [16, len(set(Y))], seed=0), Loop._judge, []

    def timed(loop):
        start = time.thread_time()
        judge(loop)
        spent.append(time.thread_time() - start)

    optimizer = rate and nn.SGD(net.parameters(), rate)
    choices = {"optimizer": optimizer, "native": native, "progress": False}
    start = time.thread_time()
    with warnings.catch_warnings(action="ignore"), mock.patch.object(Loop, "_judge", timed):
        run = nn.fit(net, X, Y, loss=nn.cross_entropy, epochs=epochs, **choices)
    whole, kinds = time.thread_time() - start, ", ".join(finding.kind for finding in run.findings)
    return (
        f"{name}, {run.path}",
        kinds,
        duration(whole),
        duration(spent[0]),
        f"{spent[0] / whole:.1%}",
    )


if __name__ == "__main__":
    names = ["wine", "breast_cancer", "digits", "diabetes"]
    table(
        "The default optimiser on unscaled data: 16 hidden units, 500 epochs, worst of 10 seeds",
        ["Data", "Whole batches", "Batches of 32"],
        ([name, worst_score(name, None), worst_score(name, 32)] for name in names),
    )
    table(
        "Warnings, over random runs",
        ["Runs", "Count", "Warned or raised", "False sentences"],
        verdicts(int(sys.argv[1]) if sys.argv[1:] else FRESH_SEED),
    )
    engines = [
        ("wine", False, 10),
        ("wine", False, 100),
        ("wine", True, 500),
        ("digits", True, 500),
    ]
    table(
        "The cost of judging a run, healthy and stuck",
        ["Run", "Findings", "CPU time", "Judging", "Share"],
        (cost_of_judging(name, rate, *rest) for name, *rest in engines for rate in (None, 10)),
    )
