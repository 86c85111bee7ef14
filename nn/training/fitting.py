"""`fit`: the training loop."""

import time
import warnings
from collections.abc import Callable
from typing import Any

from chalkgrad.engine.graph.names import counted
from chalkgrad.engine.stand_ins.reals import as_count

from ..loop_slips import TrainingWarning
from ..losses import half_squared_error
from ..optimizers import Optimizer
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

    optimizer   if none is given, Rprop for whole batches and a form of Adam for small ones. Pass
                `history.optimizer` to carry on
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
    started = time.perf_counter()
    history = History(unit="epoch" if steps is None else "step")
    try:
        # These load NumPy, which a program that only builds networks need not wait for.
        from .batches import Schedule
        from .eager_steps import EagerSteps
        from .loop import Loop
        from .problem import Problem

        if not (callback is None or callable(callback)):
            raise TypeError(f"callback is a function of the history, not {callback!r}")
        if reduction not in ("mean", "sum"):
            raise ValueError(f'reduction is "mean" or "sum", not {reduction!r}')
        between_calls = as_count(callback_every, "callback_every") if callback else 0
        problem = Problem.of(model, X, Y, loss)
        schedule = Schedule.of(len(problem.X), epochs, steps, batch_size, shuffle, seed)
        for data in (problem.X, problem.Y):
            data.expect(schedule.rounds * schedule.rows_per_round)
        history.optimizer = problem.adopt_optimizer(optimizer, schedule)
        history.chosen = "" if optimizer else type(history.optimizer).__name__
        eager = EagerSteps(problem, history.optimizer, mean=reduction == "mean")
        Loop(eager, schedule, history).train(native, callback, between_calls, progress)
        if history.findings:
            warnings.warn("\n".join(map(str, history.findings)), TrainingWarning, stacklevel=2)
    except BaseException as error:
        error.history = history  # type: ignore[attr-defined]
        if isinstance(error, KeyboardInterrupt):  # where it happened to strike is of no interest
            error.args = (
                f"fit was interrupted after {counted(history.steps, 'step')}. The weights were "
                "kept, and this error's .history has the run so far",
            )
            raise error.with_traceback(None) from None
        raise
    finally:
        history.seconds = time.perf_counter() - started
    return history
