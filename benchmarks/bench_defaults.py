"""What `fit` learns with no optimiser given, and how often its warning is right.

`python -m benchmarks.bench_defaults 5000` takes its runs from seed 5000 on.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets

from chalkgrad import nn
from chalkgrad.nn.training import post_mortem

from .harness import duration, table

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
import training_runs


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
    for kind, wanted in (("healthy", 200), ("stuck", 100)):
        runs, seed = [], first_seed
        while len(runs) < wanted:
            outcome, seed = training_runs.run(seed, kind == "stuck"), seed + 1
            runs += [outcome] if getattr(outcome, f"is_{kind}") else []
        for each in runs:
            if each.warned == (kind == "healthy"):
                print(kind, each.about, f"skill {each.skill:.2f}", *each.findings, file=sys.stderr)
        warned = sum(each.warned for each in runs)
        yield kind, len(runs), warned


def cost_of_looking(name, native, epochs):
    X, Y = getattr(datasets, f"load_{name}")(return_X_y=True)
    net, examine, spent = nn.MLP(X.shape[1], [16, len(set(Y))], seed=0), post_mortem.examine, []

    def timed(*arguments):
        start = time.process_time()
        verdict = examine(*arguments)
        spent.append(time.process_time() - start)
        return verdict

    post_mortem.examine = timed
    choices = {"optimizer": nn.SGD(net.parameters(), 0.1), "native": native, "progress": False}
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        run = nn.fit(net, X, Y, loss=nn.cross_entropy, epochs=epochs, **choices)
    post_mortem.examine, whole = examine, time.process_time() - start
    kinds = ", ".join(finding.kind for finding in run.findings)
    return f"{name}, {run.path}", kinds, duration(whole), f"{spent[0] / whole:.1%}"


if __name__ == "__main__":
    names = ["wine", "breast_cancer", "digits", "diabetes"]
    table(
        "The default optimiser on unscaled data: 16 hidden units, 500 epochs, worst of 10 seeds",
        ["Data", "Whole batches", "Batches of 32"],
        ([name, worst_score(name, None), worst_score(name, 32)] for name in names),
    )
    table(
        "Warnings, over random runs",
        ["Runs", "Count", "Warned or raised"],
        verdicts(int(sys.argv[1]) if sys.argv[1:] else 0),
    )
    stuck = [("wine", False, 60), ("wine", True, 500), ("breast_cancer", True, 500)]
    table(
        "Looking at a stuck run",
        ["Run", "Findings", "CPU time", "Share spent looking"],
        (cost_of_looking(*each) for each in stuck),
    )
