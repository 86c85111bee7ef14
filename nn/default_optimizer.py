"""The optimiser that `fit` takes when it is given none. It must not depend on the data's scale."""

from collections.abc import Iterable
from typing import Any

from chalkgrad.engine import Value, sqrt, topological_order
from chalkgrad.engine.graph.view import inputs_of, op_of
from chalkgrad.engine.stand_ins.reals import Number, where

from .optimizers import SGD, Adam, Numbers, Optimizer, Rate, Rprop


def default_optimizer(parameters: list[Value], whole_batches: bool, cost: Any) -> Optimizer:
    """`cost` is one example's loss, if that could be had."""
    if isinstance(cost, Value) and _takes_the_log_of_a_probability(cost, set(parameters)):
        return SGD(parameters, 0.1)  # a bolder rule soon rounds p to 1, and log(1 - p) then fails
    # The signs of a small batch's gradients are too noisy for Rprop.
    return Rprop(parameters) if whole_batches else StridingAdam(parameters)


def _takes_the_log_of_a_probability(cost: Value, parameters: set[Value]) -> bool:
    squashed: set[Value] = set()  # these come from a sigmoid or the like, with no weight since
    for node in filter(op_of, topological_order(cost)):
        op, inputs = op_of(node), inputs_of(node)
        follows = not squashed.isdisjoint(inputs) and parameters.isdisjoint(inputs)
        if follows and op.name in ("log", "log1p", "log2", "log10"):
            return True
        if follows or op.name.startswith(("sigmoid", "softmax", "tanh", "exp")):
            squashed.add(node)
    return False


class StridingAdam(Adam):
    """Adam, with a stride for each weight as in Rprop.

    Adam moves a weight by about `lr` a step, which is too little to reach a slope of 50,000 and too
    much to settle. So a stride grows while the gradient agrees with its running mean, and shrinks
    while it is mostly noise, down to a least stride that falls as the run goes on.
    """

    MEMORY = 3

    def __init__(self, params: Iterable[Value], lr: Rate = 0.01) -> None:
        super().__init__(params, lr, betas=(0.9, 0.99))

    @staticmethod
    def coefficients(settings: Numbers, step: Number) -> Numbers:
        return *Adam.coefficients(settings, step), settings[0], 1 / (1 + step / 2000)

    @staticmethod
    def update(w: Number, gradient: Number, memory: Numbers, coefficients: Numbers) -> Numbers:
        *as_for_adam, lr, least = coefficients
        _, correction, _, _, eps = as_for_adam
        move, mean, square = Adam.update(0.0, gradient, memory, as_for_adam)
        size = sqrt(square) * correction + eps
        agreement = gradient * memory[0] / (size * size)  # on average 0 for noise, and 1 if steady
        stride = where(memory[2] == 0, 1.0, memory[2])
        fastest = where(lr * stride < 0.1 * (1 + abs(w)), 1.3, 1.0)
        growth = where(abs(gradient) < eps, 1.0, 1 + 0.1 * (agreement - 0.03))
        stride = stride * where(growth < 0.7, 0.7, where(growth > fastest, fastest, growth))
        # A weight that is small, or that has a large effect, needs finer steps to settle.
        least = least * where(abs(w) < 0.1, 10 * abs(w) + 1e-6, 1.0) / (1 + 0.1 * size)
        stride = where(stride < least, least, stride)
        return w + stride * move, mean, square, stride
