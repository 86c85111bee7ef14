"""Losses for one example: `loss(outputs, targets)`, each a single number or a list."""

from collections.abc import Iterable
from typing import Any

from chalkgrad.engine import relu, total
from chalkgrad.engine.list_ops import BINARY_CROSS_ENTROPY, CROSS_ENTROPY, HALF_SQUARED_ERROR
from chalkgrad.engine.scalars import Number, StandIn, as_float, is_real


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
    shares = _plain(targets)
    if len(shares) == len(targets) and not (min(shares) >= 0 and abs(sum(shares) - 1) < 1e-3):
        raise ValueError(
            f"cross_entropy's targets must be a class index, or shares that are not negative and "
            f"add up to 1, but got {shares}"
        )
    return CROSS_ENTROPY.apply((*logits, *targets))


def binary_cross_entropy(outputs: Any, targets: Any) -> Number:
    """-log of the chance that sigmoid(logit) gives to a target from 0 to 1, summed."""
    logits, targets = _paired(outputs, targets)
    for target in _plain(targets):
        if not 0 <= target <= 1:
            raise ValueError(
                f"binary_cross_entropy's targets lie from 0 to 1, but got {target}; "
                "for labels -1 and 1 use (y + 1) / 2"
            )
    return _summed(list(map(BINARY_CROSS_ENTROPY, logits, targets)))


def hinge(outputs: Any, targets: Any) -> Number:
    """relu(1 - target * score) for targets of -1 and 1, summed."""
    scores, targets = _paired(outputs, targets)
    for target in _plain(targets):
        if abs(target) != 1:
            raise ValueError(
                f"hinge's targets are -1 and 1, but got {target}; for labels 0 and 1 use 2 * y - 1"
            )
    return _summed([relu(1 - t * score) for score, t in zip(scores, targets, strict=True)])


def _listed(numbers: Any, role: str) -> list[Number]:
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
        )
    return outputs, targets


def _plain(targets: list[Number]) -> list[float]:
    """The targets that can be checked. One that is a Value is free to move."""
    return [target for target in targets if type(target) is float]


def _one_hot(index: Number, classes: int) -> list[float]:
    row = [1.0 if index == place else 0.0 for place in range(classes)]
    if 1.0 not in row:
        raise ValueError(f"a class index is a whole number from 0 to {classes - 1}, not {index:g}")
    return row


def _summed(terms: list[Number]) -> Number:
    return terms[0] if len(terms) == 1 else total(terms)
