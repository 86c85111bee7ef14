"""`fit`: the training loop."""

import time
from collections.abc import Callable
from typing import Any

from chalkgrad.engine.stand_ins.reals import as_count

from .. import initialisers
from ..losses import half_squared_error
from ..optimizers import SGD, Optimizer
from .history import History as History


def fit(
    model: Any,
    X: Any,
    Y: Any,
    *,
    loss: Callable[[Any, Any], Any] = half_squared_error,
    optimizer: Optimizer | None = None,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    reduction: str = "mean",
    shuffle: bool = True,
    seed: Any = None,
    native: bool | None = None,
    callback: Callable[[History], object] | None = None,
    callback_every: int = 1,
    progress: bool | None = None,
) -> History:
    """Train `model` so that `loss(model(x), y)` falls, for the rows x of X and y of Y.

    >>> from chalkgrad.nn import MLP
    >>> net = MLP(1, [1], seed=0)
    >>> history = fit(net, [0, 1, 2], [1, 3, 5], epochs=500)
    >>> [round(p.data, 3) for p in net.parameters()]
    [2.0, 1.0]

    optimizer   a fresh SGD at rate 0.1 if none is given. Pass the same one again to carry on
    epochs      sweep through the data this many times, in a new order each time; or
    steps       make this many updates, each on a batch drawn uniformly
    batch_size  the whole set if none is given; 1 is online training
    reduction   whether a batch's losses make a "mean" or a "sum"
    shuffle     False takes the rows in their own order
    seed        fixes the batches; with none, they follow `random.seed`
    native      True for machine code, False for ordinary Values, None to go by the size of the work
    callback    is given the history after every `callback_every` epochs or steps. It may look at
                the model or change it, and stops the run by returning True
    progress    True or False for a bar always or never; None shows one on long runs
    """
    # These load NumPy, which a program that only builds networks need not wait for.
    from chalkgrad.engine.plumbing.progress import Progress

    from .batches import Schedule
    from .eager_steps import EagerSteps
    from .examples import Examples
    from .loop import Loop
    from .native_steps import choose_steps

    started = time.perf_counter()
    _check_choices(model, loss, optimizer, reduction, callback)
    if (epochs is None) == (steps is None):
        raise TypeError("give fit exactly one of epochs= (sweeps of the data) and steps= (updates)")
    unit = "epoch" if steps is None else "step"
    rounds = as_count(epochs if steps is None else steps, f"{unit}s", least=0)
    X, Y = Examples(X, "X"), Examples(Y, "Y")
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
    optimizer = optimizer or SGD(parameters, lr=0.1)
    if parameters != optimizer.params:
        if parameters and set(parameters).isdisjoint(optimizer.params):
            raise ValueError(
                "the optimiser holds none of this model's parameters, so nothing would be learned: "
                "make a new one from model.parameters()"
            )
        parameters = [*parameters, *optimizer.params]

    history = History(unit=unit)
    eager = EagerSteps(model, loss, optimizer, X, Y, reduction == "mean", parameters)
    between_calls = as_count(callback_every, "callback_every") if callback else 0
    stepper, advice = choose_steps(eager, schedule, native, between_calls, history)
    bar = Progress(rounds * schedule.steps_per_round, "step", progress, advice)
    try:
        loop = Loop(stepper, schedule, eager.mean, history, bar)
        loop.run(optimizer.step_count, callback, between_calls)
    except BaseException as error:
        error.history = history  # type: ignore[attr-defined]
        raise
    finally:
        bar.close()
        history.seconds = time.perf_counter() - started
    return history


def _check_choices(model: Any, loss: Any, optimizer: Any, reduction: str, callback: Any) -> None:
    if not callable(model) or isinstance(model, type):
        raise TypeError(f"fit's first argument is a model that can be called on x, not {model!r}")
    if not callable(loss):
        raise TypeError(f"loss is a function, such as chalkgrad.nn.cross_entropy, not {loss!r}")
    if not (optimizer is None or isinstance(optimizer, Optimizer)):
        raise TypeError(f"optimizer is like SGD(model.parameters(), lr=0.1), not {optimizer!r}")
    if reduction not in ("mean", "sum"):
        raise ValueError(f'reduction is "mean" or "sum", not {reduction!r}')
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback is a function of the history, not {callback!r}")
