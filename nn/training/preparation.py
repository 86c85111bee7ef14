"""All that `fit` checks and decides before its first step. It changes nothing in the model."""

import contextlib
from collections.abc import Callable
from typing import Any

from chalkgrad.engine import Value
from chalkgrad.engine.recording.watching import rehearse
from chalkgrad.engine.stand_ins.reals import as_count

from .. import initialisers, losses
from ..default_optimizer import default_optimizer
from ..network import MLP, Layer, Neuron
from ..optimizers import Optimizer
from . import mistakes
from .batches import Schedule
from .eager_steps import EagerSteps
from .examples import Examples


def prepare(
    model: Any,
    X: Any,
    Y: Any,
    *,
    loss: Callable[[Any, Any], Any],
    optimizer: Optimizer | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    reduction: str = "mean",
    shuffle: bool = True,
    seed: Any = None,
) -> tuple[EagerSteps, Schedule]:
    """How to take a step, and which rows each step sees. The arguments are `fit`'s."""
    _check_choices(model, loss, optimizer, reduction)
    if (epochs is None) == (steps is None):
        raise TypeError("give fit exactly one of epochs= (sweeps of the data) and steps= (updates)")
    unit = "epoch" if steps is None else "step"
    rounds = as_count(epochs if steps is None else steps, f"{unit}s", least=0)
    may_be_ragged = type(model).__call__ not in (MLP.__call__, Layer.__call__, Neuron.__call__)
    X, Y = Examples(X, "X", may_be_ragged), Examples(Y, "Y", may_be_ragged)
    if len(X) != len(Y) or not len(X):
        raise ValueError(
            f"X and Y need one row each for every example, but X has {len(X)} and Y has {len(Y)}"
        )
    if batch_size is not None:
        batch_size = as_count(batch_size, "batch_size")
        if unit == "epoch" and batch_size >= len(X):
            batch_size = None
    rng = initialisers.generator(seed)
    stream = rng.getrandbits(64) if shuffle and batch_size else None
    schedule = Schedule(len(X), batch_size, rounds, unit == "epoch", stream)
    X.expect(rounds * schedule.rows_per_round)
    Y.expect(rounds * schedule.rows_per_round)

    parameters = list(model.parameters()) if hasattr(model, "parameters") else []
    if optimizer is None:
        if not parameters:
            mistakes.refuse_results_as_weights(model, mistakes.results_held(model), [])
        is_whole = batch_size is None or (not shuffle and batch_size % len(X) == 0)
        optimizer = default_optimizer(parameters, is_whole, _foresee(model, loss, X, Y))
    if parameters != optimizer.params:
        if parameters and set(parameters).isdisjoint(optimizer.params):
            raise ValueError(
                "the optimiser holds none of this model's parameters, so nothing would be learned: "
                "make a new one from model.parameters()"
            )
        parameters = [*parameters, *optimizer.params]
    return EagerSteps(model, loss, optimizer, X, Y, reduction == "mean", parameters), schedule


def _foresee(model: Any, loss: Any, X: Examples, Y: Examples) -> Any:
    """One example's graph under a loss of the user's own, if it can be had with no side effect."""
    if getattr(loss, "__module__", "") != losses.__name__:
        with contextlib.suppress(Exception):  # a mistake will show itself in the first step
            return rehearse(lambda: loss(model(X.example(0)), Y.example(0)), model, loss)
        with contextlib.suppress(Exception):  # the model keeps state: let a probability stand in
            return rehearse(lambda: loss(Value(0).sigmoid(), Y.example(0)), loss)
    return None


def _check_choices(model: Any, loss: Any, optimizer: Any, reduction: str) -> None:
    if not callable(model) or isinstance(model, type):
        raise TypeError(f"fit's first argument is a model that can be called on x, not {model!r}")
    if not callable(loss):
        raise TypeError(f"loss is a function, such as chalkgrad.nn.cross_entropy, not {loss!r}")
    if not (optimizer is None or isinstance(optimizer, Optimizer)):
        raise TypeError(f"optimizer is like SGD(model.parameters(), lr=0.1), not {optimizer!r}")
    if reduction not in ("mean", "sum"):
        raise ValueError(f'reduction is "mean" or "sum", not {reduction!r}')
