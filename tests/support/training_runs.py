"""Seeded training runs of many shapes, judged with NumPy from the trained model's predictions."""

import random
import re
import warnings
from typing import NamedTuple

import numpy as np

from chalkgrad import nn
from chalkgrad.engine import relu, softmax, softplus


class Outcome(NamedTuple):
    about: str
    skill: float  # the share of the best constant's loss that the trained model is rid of
    warned: bool
    findings: list
    sabotaged: bool
    false_sentences: tuple = ()

    @property
    def is_healthy(self):
        return self.skill > 0.3 and not self.sabotaged

    @property
    def is_stuck(self):
        return self.skill <= 1e-3


# Name: the loss, its kind of target, and the same loss in NumPy.
LOSSES = {
    "squared": (nn.half_squared_error, "real", lambda o, t: (o[:, 0] - t) ** 2),
    "own squared": (lambda o, t: (o - t) ** 2, "real", lambda o, t: (o[:, 0] - t) ** 2),
    "own absolute": (lambda o, t: abs(o - t), "real", lambda o, t: abs(o[:, 0] - t)),
    "hinge": (nn.hinge, "sign", lambda o, t: np.maximum(0, 1 - t * o[:, 0])),
    "own hinge": (
        lambda o, t: relu(1 - t * o), "sign", lambda o, t: np.maximum(0, 1 - t * o[:, 0]),
    ),
    "own logistic": (
        lambda o, t: softplus(-t * o), "sign", lambda o, t: np.logaddexp(0, -t * o[:, 0]),
    ),
    "binary": (
        nn.binary_cross_entropy, "bit", lambda o, t: np.logaddexp(0, (1 - 2 * t) * o[:, 0]),
    ),
    "classes": (
        nn.cross_entropy,
        "class",
        lambda o, t: np.logaddexp.reduce(o, axis=1) - o[np.arange(len(t)), t],
    ),
}  # fmt: skip
SABOTAGE = [
    "tiny rate",
    "large rate",
    "zero weights",
    "unscaled",
    "deep sigmoid",
    "shut units",
    "sorted rows",
    "tiny targets",
    "wrong output",
    "softmax of one",
    "mismatched rows",
    "years",
]


def run(seed, sabotaged, most_examples=10**9, native=None):
    choose, rng = random.Random(seed).choice, np.random.default_rng(seed)
    rows, width = min(choose([8, 20, 50, 150, 400]), most_examples // 10), choose([1, 2, 3, 6])
    X = rng.normal(size=(rows, width))
    score = choose([lambda z: z, lambda z: z, np.abs, np.tanh])(X @ rng.normal(size=width))
    score = score / score.std() + choose([0, 0, 0.2, 0.6]) * rng.normal(size=rows)
    fault = choose(SABOTAGE) if sabotaged else ""
    needs_amounts = fault in ("tiny targets", "wrong output", "softmax of one")
    name = choose(list(LOSSES)[: 3 if needs_amounts else None])
    loss, kind, in_numpy = LOSSES[name]
    bits = (score > np.quantile(score, choose([0.5, 0.5, 0.8]))).astype(int)
    Y = {
        "real": score * choose([1, 1, 0.1, 3]) + choose([0, 0, 2]),
        "sign": 2 * bits - 1,
        "bit": bits,
        "class": np.digitize(score, np.quantile(score, [1 / 3, 2 / 3])),
    }[kind]
    if choose([False, False, True]) or fault == "sorted rows":
        X, Y = X[np.argsort(Y)], np.sort(Y)
    Y = {
        "tiny targets": Y * 1e-5,
        "wrong output": Y - 4,
        "mismatched rows": rng.permutation(Y),
    }.get(fault, Y)
    X = {"unscaled": X * 300 + 1000, "years": X * 10 + 2000}.get(fault, X)

    hidden = choose([[4], [8], [16], [6, 6]] + [[]] * (not fault))
    activation = choose(["relu", "relu", "tanh", "sigmoid"])
    init = nn.uniform(0) if fault == "zero weights" else choose([None, nn.he(), nn.xavier()])
    if fault == "deep sigmoid":
        hidden, activation = [2] * 14, "sigmoid"
    elif fault in ("shut units", "zero weights"):
        activation = "relu"
    output = {
        "wrong output": choose(["relu", "sigmoid"]),
        "softmax of one": lambda z: softmax([z])[0],
    }.get(fault)
    sizes = [*hidden, 3 if kind == "class" else 1]
    net = nn.MLP(width, sizes, activation=activation, output=output, init=init, seed=seed)
    if fault == "shut units":
        for neuron in net.layers[0].neurons:
            neuron.b.data = -50
    rate = {
        "tiny rate": 1e-8,
        "large rate": 30,
        "unscaled": 0.1,
        "deep sigmoid": 0.1,
        "sorted rows": 0.5,
    }.get(fault)
    make = choose([nn.SGD, nn.Adam] if fault == "large rate" else [nn.SGD]) if rate else None
    make, rate = (
        (make, rate) if make else choose([(None, 0), (None, 0), (nn.SGD, 0.05), (nn.Adam, 0.01)])
    )
    optimizer = make(net.parameters(), rate) if make else None
    batch_size = choose([1, 4] if fault == "sorted rows" else [None, None, 1, 4, 16])
    epochs = max(10, min(choose([30, 100, 500, 2000]), most_examples // rows))
    length = {"epochs": epochs}
    if batch_size and choose([False, True]):
        length = {"steps": max(10, epochs * rows // batch_size)}
    about = (
        f"seed {seed}: {fault} {name}, {net.sizes} {activation}, {rows} rows, batch {batch_size}"
    )

    choices = {"loss": loss, "batch_size": batch_size, "seed": seed, "native": native, **length}
    choices["shuffle"] = fault != "sorted rows"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", nn.TrainingWarning)
        try:
            history = nn.fit(net, X, Y, optimizer=optimizer, progress=False, **choices)
            if not fault and choose([False, False, True]):  # carry on, with little left to gain
                caught.clear()
                history = nn.fit(net, X, Y, optimizer=history.optimizer, progress=False, **choices)
        except nn.DivergenceError as error:
            return Outcome(about, -np.inf, True, error.history.findings, sabotaged)

    constants = np.r_[np.linspace(-5, 5, 201), Y.mean(), np.median(Y)][:, None]
    if kind == "class":
        constants = np.log([np.bincount(Y) / rows])
    best = min(in_numpy(np.tile(constant, (rows, 1)), Y).mean() for constant in constants)
    outputs = net.predict(X, native=False)
    final = in_numpy(outputs, Y).mean()
    warned = any(warning.category is nn.TrainingWarning for warning in caught)
    unit = 0.5 if name == "squared" else 1
    false = [
        str(finding)
        for finding in history.findings
        if not is_true(finding, unit * final, unit * best, outputs, X, Y)
    ]
    about = f"{about}, {length}, {history.optimizer}"
    return Outcome(about, 1 - final / best, warned, history.findings, sabotaged, tuple(false))


def is_true(finding, loss, constant, outputs, X, Y):
    """Whether NumPy agrees with a finding of `fit`'s own. Those of `diagnose` have their tests."""
    kind, words = finding
    if said := re.search(r"its loss is (\S+), and that answer's is (\S+)\.", words):
        its, answers = map(float, said.groups())
        return (
            np.isclose(its, loss, rtol=1e-3, atol=0)
            and answers > 0.999 * constant
            and loss > 0.9 * constant
        )
    if "did not learn" in words:  # on a sample of the rows
        return loss > 0.9 * constant
    if kind == "scale":
        figure = float(re.search(r"reach (?:only )?(\S+), and", words)[1].replace(",", ""))
        return np.isclose(figure, abs(X if "inputs" in words else Y).max(), rtol=0.01, atol=0)
    if kind == "constant":
        return np.unique(outputs, axis=0, return_counts=True)[1].max() >= 2
    return {"sorted": (np.diff(Y) >= 0).all(), "range": Y.min() < 0}.get(kind, True)
