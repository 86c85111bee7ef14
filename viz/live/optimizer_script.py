"""An optimiser for a web page: its own formulas as JavaScript, and its state and settings."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from chalkgrad.engine import Value
from chalkgrad.nn.default_optimizer import StridingAdam
from chalkgrad.nn.optimizers import Optimizer, Rprop
from chalkgrad.nn.training.checkpoints import LATEST_KEPT, SHORTENING, SHORTEST

from .to_javascript import Statements, TranslationError, text_of, translating

# Settings that cannot be sent as a formula are sent as a table, which must end somewhere.
_STEPS_AHEAD = 50_000
_MOST_CHANGES = 3_000
_GOING_BACK = {"latestKept": LATEST_KEPT, "shortening": SHORTENING, "shortest": SHORTEST}


def optimizer_script(
    optimizer: Optimizer, place_of: Mapping[Value, int]
) -> tuple[str, dict[str, Any]]:
    """The functions and the data that `page/trainer.js` takes."""
    schedule = _schedule(optimizer)
    rows = np.array(optimizer.settings_ahead(_STEPS_AHEAD))
    if schedule:
        rows[:, 0] = 0
    changes = [0, *(np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)) + 1).tolist()]
    is_steady = len(changes) == 1 and optimizer.schedule is None and len(rows) == _STEPS_AHEAD
    pairs = zip(optimizer.params, optimizer.memory, strict=True)
    data = {
        "trained": [place_of[parameter] for parameter in optimizer.params],
        "state": [float(x) for parameter, memory in pairs for x in (parameter.data, *memory)],
        "stepsBefore": optimizer.step_count,
        "settings": [(step, rows[step].tolist()) for step in changes[:_MOST_CHANGES]],
        "hasStrides": isinstance(optimizer, (Rprop, StridingAdam)),
        "checkpoints": optimizer.checkpoints and vars(optimizer.checkpoints) | _GOING_BACK,
        "known": None if is_steady else [*changes[_MOST_CHANGES:], len(rows)][0],
    }
    return f"{{update:{_update(optimizer, rows.shape[1])},schedule:{schedule or 'null'}}}", data


def _schedule(optimizer: Optimizer) -> str | None:
    if optimizer.schedule:
        with contextlib.suppress(TranslationError), translating("the schedule"):
            body = Statements()
            rate = optimizer.schedule(*body.given(["step"]))  # type: ignore[arg-type]
            return f"(step)=>{{{body.before(f'return {text_of(rate)}')}}}"
    return None


def _update(optimizer: Optimizer, settings: int) -> str:
    """Writes each weight and its memory into `next`, and says whether all of them are finite."""
    once, each, stride = Statements(), Statements(), 1 + optimizer.MEMORY
    with translating(f"the optimiser {type(optimizer).__name__}"):
        *given, step = once.given([*(f"settings[{k}]" for k in range(settings)), "step"])
        coefficients = list(map(text_of, optimizer.coefficients(given, step)))
        if optimizer.NEEDS_LARGEST_GRADIENT:
            coefficients.append("trained.reduce((top,k)=>Math.max(top,Math.abs(gradient[k])),0)")
        names = [f"c{k}" for k in range(len(coefficients))]
        g, w, *memory = each.given(["g", *(f"state[at+{k}]" for k in range(stride))])
        results = list(map(text_of, optimizer.update(w, g, memory, each.given(names))))
    start = "".join(f"const {name}={c};" for name, c in zip(names, coefficients, strict=True))
    writes = "".join(f"zero+=0*(next[at+{k}]={result});" for k, result in enumerate(results))
    loop = f"for(let j=0;j<trained.length;j++){{const at=j*{stride},g=gradient[trained[j]];"
    return (
        f"(state,next,gradient,trained,settings,step)=>{{{once.before(start)}let zero=0;"
        f"{loop}{each.before(writes)}}}return zero===0}}"
    )
