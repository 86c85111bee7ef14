"""The optimiser that `fit` takes when it is given none, whatever the loss or the data's scale."""

from collections.abc import Iterable

from chalkgrad.engine import Value, sqrt
from chalkgrad.engine.stand_ins.reals import Number, where

from .optimizers import Adam, Numbers, Optimizer, Rate, Rprop
from .training.checkpoints import Checkpoints


def default_optimizer(parameters: list[Value], whole_batches: bool) -> Optimizer:
    # The signs of a small batch's gradients are too noisy for Rprop.
    optimizer = Rprop(parameters) if whole_batches else StridingAdam(parameters)
    optimizer.checkpoints = Checkpoints()
    return optimizer


class StridingAdam(Adam):
    """Adam, with a stride for each weight as in Rprop.

    Adam moves a weight by about `lr` a step, which is too little to reach a slope of 50,000 and too
    much to settle. So a stride grows while the gradient agrees with its running mean, and shrinks
    while it is mostly noise, down to a least stride that falls as the run goes on.
    """

    MEMORY = 3

    def __init__(self, params: Iterable[Value], lr: Rate = 0.01) -> None:
        super().__init__(params, lr, betas=(0.9, 0.99))

    def settings(self) -> tuple[float, ...]:
        return *super().settings(), self.shortening

    @staticmethod
    def coefficients(settings: Numbers, step: Number) -> Numbers:
        *as_for_adam, shortening = settings
        return *Adam.coefficients(as_for_adam, step), settings[0], shortening, 1 / (1 + step / 2000)

    @staticmethod
    def update(w: Number, gradient: Number, memory: Numbers, coefficients: Numbers) -> Numbers:
        *as_for_adam, lr, shortening, least = coefficients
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
        return w + shortening * stride * move, mean, square, stride
