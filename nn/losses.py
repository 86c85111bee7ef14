"""Losses for one example: `loss(outputs, targets)`, each a single number or a list."""

import math
import reprlib
from collections.abc import Callable, Iterable
from typing import Any

from chalkgrad.engine import Op, Value, maximum, minimum, relu, total
from chalkgrad.engine.ops.definition import ListOp, Region
from chalkgrad.engine.ops.list_ops import BINARY_CROSS_ENTROPY, CROSS_ENTROPY, HALF_SQUARED_ERROR
from chalkgrad.engine.stand_ins.reals import Number, StandIn, as_float, is_real, where

IGNORE = -100  # as a target: this position is padding


def half_squared_error(outputs: Any, targets: Any) -> Number:
    """Half the sum of (output - target)², the cost of both source texts.

    >>> half_squared_error([1, 2], [0, 0])
    2.5
    """
    outputs, targets = _paired(outputs, targets)
    return HALF_SQUARED_ERROR.apply((*outputs, *targets))


def cross_entropy(outputs: Any, targets: Any) -> Number:
    """-log of the softmax of the logits. The target is a class index or a distribution."""
    logits, targets = _listed(outputs, "output"), _listed(targets, "target")
    if len(logits) < 2:
        raise ValueError(
            "cross_entropy needs one logit for each class; for one output use binary_cross_entropy"
        )
    if len(targets) == 1:
        targets = _one_hot(targets[0], len(logits))
    logits, targets = _paired(logits, targets)
    return _SHARES.guard(CROSS_ENTROPY.apply((*logits, *targets)), targets)


def sequence_cross_entropy(outputs: Any, targets: Any) -> Number:
    """The mean cross-entropy of the positions whose target is not `IGNORE`, or 0 if none is left.

    `outputs` has a list of logits for each position, and `targets` a class index.

    >>> sequence_cross_entropy([[0, 0], [5, 1]], [1, IGNORE]) == math.log(2)
    True
    """
    indices = _listed(targets, "target")
    positions = list(outputs) if isinstance(outputs, Iterable) else [outputs]
    if len(positions) != len(indices) or not all(isinstance(p, Iterable) for p in positions):
        raise ValueError(
            f"sequence_cross_entropy needs a list of logits for each of its {len(indices)} "
            f"target(s), but got {reprlib.repr(outputs)}"
        )
    terms, counted = [], []
    for logits, index in zip(positions, indices, strict=True):
        if _is_any_number(index):  # whether it is padding will differ from row to row
            logits = _listed(logits, "output")
            shares, ignored = _one_hot(index, len(logits)), _IS_CLASS(index, IGNORE)
            terms.append(_SHARES.guard(CROSS_ENTROPY.apply((*logits, *shares)), [*shares, ignored]))
            counted.append(1 - ignored)
        elif index != IGNORE:
            terms.append(cross_entropy(logits, index))
            counted.append(1.0)
    return _summed(terms) / maximum([total(counted), 1.0]) if terms else 0.0


def binary_cross_entropy(outputs: Any, targets: Any) -> Number:
    """-log of the chance that sigmoid(logit) gives to a target from 0 to 1, summed."""
    logits, targets = _paired(outputs, targets)
    pairs = zip(logits, targets, strict=True)
    return _summed([_CHANCE.guard(BINARY_CROSS_ENTROPY(z, t), [t]) for z, t in pairs])


def hinge(outputs: Any, targets: Any) -> Number:
    """relu(1 - target * score) for targets of -1 and 1, summed."""
    scores, targets = _paired(outputs, targets)
    pairs = zip(scores, targets, strict=True)
    return _summed([_SIGN.guard(relu(1 - t * score), [t]) for score, t in pairs])


class _Demand:
    """What a loss asks of its targets. One that is a Value is free to move, and is not checked."""

    def __init__(self, holds: Callable[..., Any], complaint: str) -> None:
        self.holds, self.complaint = holds, complaint
        self.zero_if_met = ListOp(
            "check",
            lambda targets: where(holds(*targets), 0.0, math.nan),
            lambda y, targets: [0.0] * len(targets),
            closed=Region("always", lambda y, targets: [True] * len(targets)),
        )

    def guard(self, loss: Number, targets: list[Number]) -> Number:
        if all(type(target) is float for target in targets):
            if not self.holds(*targets):
                raise ValueError(self.complaint.format(targets if targets[1:] else targets[0]))
        elif all(map(is_real, targets)):
            # Machine code cannot raise. A NaN hands the step to the eager engine, which can.
            return loss + self.zero_if_met(targets)
        return loss


_SHARES = _Demand(
    lambda *shares: (minimum.value_at(shares) >= 0) & (abs(sum(shares) - 1) < 1e-3),
    "cross_entropy's targets must be a class index, or shares that are not negative and add up "
    "to 1, but got {}",
)
_CHANCE = _Demand(
    lambda t: (t >= 0) & (t <= 1),
    "binary_cross_entropy's targets lie from 0 to 1, but got {}; "
    "for labels -1 and 1 use (y + 1) / 2",
)
_SIGN = _Demand(
    lambda t: abs(t) == 1,
    "hinge's targets are -1 and 1, but got {}; for labels 0 and 1 use 2 * y - 1",
)
_IS_CLASS = Op(
    "one_hot",
    lambda index, place: where(index == place, 1.0, 0.0),
    lambda y, index, place: 0.0,
    lambda y, index, place: 0.0,
)


def _listed(numbers: Any, role: str) -> list[Number]:
    if type(numbers) in (Value, float, int):  # the usual case, at once
        return [as_float(numbers, role) if type(numbers) is int else numbers]
    if hasattr(numbers, "keys") and getattr(numbers, "ndim", 0) != 1:  # it would yield its labels
        raise TypeError(
            f"a loss takes the {role}s of one example in order, as a list, not a "
            f"{type(numbers).__name__}; for a row of a DataFrame use df.iloc[i]"
        )
    many = isinstance(numbers, Iterable) and not (is_real(numbers) or isinstance(numbers, str))
    return [
        x if isinstance(x, StandIn) else as_float(x, f"each {role} of one example")
        for x in (numbers if many else [numbers])
    ]


def _paired(outputs: Any, targets: Any) -> tuple[list[Number], list[Number]]:
    outputs, targets = _listed(outputs, "output"), _listed(targets, "target")
    if len(outputs) != len(targets) or not outputs:
        raise ValueError(
            f"a loss needs one target for each output, not {len(targets)} for {len(outputs)}"
            + "; for class indices, pass loss=cross_entropy" * (len(targets) == 1 < len(outputs))
        )
    return outputs, targets


def _is_any_number(number: Number) -> bool:
    """Whether it stands for the plain number of any example, as a target does in native code."""
    return isinstance(number, StandIn) and is_real(number)


def _one_hot(index: Number, classes: int) -> list[Number]:
    if _is_any_number(index):
        return [_IS_CLASS(index, place) for place in range(classes)]
    row = [1.0 if index == place else 0.0 for place in range(classes)]
    if 1.0 not in row:
        raise ValueError(f"a class index is a whole number from 0 to {classes - 1}, not {index:g}")
    return row


def _summed(terms: list[Number]) -> Number:
    return terms[0] if len(terms) == 1 else total(terms)
