"""Rules that turn gradients into new weights."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from chalkgrad.engine import DomainError, Value, sqrt
from chalkgrad.engine.stand_ins.reals import Number, as_float

Numbers = Sequence[Number]


class DivergenceError(DomainError):
    """Training reached a number that is not finite. The weights are the last finite ones."""


def despite_interrupt(write: Callable[..., None], *arguments: Any) -> None:
    """Finish a write that Ctrl-C cuts short, so that no model is left between two steps."""
    try:
        write(*arguments)
    except KeyboardInterrupt:
        write(*arguments)
        raise


class Optimizer:
    """What SGD and Adam share. Their formulas run on floats here, and on vectors in native code."""

    MEMORY = 0  # how many numbers are remembered for each parameter

    def __init__(self, params: Iterable[Value], lr: float) -> None:
        if not isinstance(params, Iterable):
            raise TypeError("an optimiser takes a list of Values, such as net.parameters()")
        given = list(params)
        if not given or not all(isinstance(p, Value) and p._rule is None for p in given):
            raise ValueError(
                "an optimiser needs one or more leaf Values, such as net.parameters(); "
                "plain numbers and the results of ops cannot be trained"
            )
        self.params = list(dict.fromkeys(given))
        self.lr = lr
        self.step_count = 0
        self.memory: list[Numbers] = [(0.0,) * self.MEMORY] * len(self.params)
        self.settings()

    def settings(self) -> tuple[float, ...]:
        """The present settings, checked, since they may be changed between steps."""
        raise NotImplementedError

    @staticmethod
    def coefficients(settings: Numbers, step: Number) -> Numbers:
        """What `update` needs that is the same for every parameter. Steps count from 1."""
        return settings

    @staticmethod
    def update(w: Number, gradient: Number, memory: Numbers, coefficients: Numbers) -> Numbers:
        """One parameter's new weight, followed by its new memory."""
        raise NotImplementedError

    def step(self) -> None:
        """Update every parameter, or, if that would make one inf or NaN, none."""
        coefficients = self.coefficients(self.settings(), self.step_count + 1)
        updates = [
            self.update(p.data, p.grad, memory, coefficients)
            for p, memory in zip(self.params, self.memory, strict=True)
        ]
        for place, (p, numbers) in enumerate(zip(self.params, updates, strict=True)):
            if not all(map(math.isfinite, numbers)):
                raise DivergenceError(
                    f"training diverged at step {self.step_count + 1}: "
                    f"{p.label or f'parameter {place}'} = {p.data:.6g} has gradient {p.grad:.6g}. "
                    f"No weight was changed; try a smaller rate than lr={self.lr:g}"
                )
        weights, memory = [numbers[0] for numbers in updates], [numbers[1:] for numbers in updates]
        despite_interrupt(self.adopt, weights, memory, self.step_count + 1)

    def adopt(self, weights: Sequence[float], memory: list[Numbers], step_count: int) -> None:
        """Take on the state that follows a step."""
        for p, weight in zip(self.params, weights, strict=True):
            p.data = weight
        self.memory, self.step_count = memory, step_count

    def zero_grad(self) -> None:
        """Forget earlier passes. Without this, the next `backward()` adds to them."""
        for p in self.params:
            p.grad = 0.0


class SGD(Optimizer):
    """Gradient descent with the 1986 paper's momentum, and its decay after each update.

    >>> w = Value(1)
    >>> (w * w).backward()
    >>> SGD([w], lr=0.25).step()
    >>> w.data
    0.5
    """

    MEMORY = 1

    def __init__(
        self, params: Iterable[Value], lr: float, momentum: float = 0, decay: float = 0
    ) -> None:
        self.momentum, self.decay = momentum, decay
        super().__init__(params, lr)

    def settings(self) -> tuple[float, ...]:
        return (
            _setting(self.lr, "lr"),
            _setting(self.momentum, "momentum", below=1),
            _setting(self.decay, "decay", below=1),
        )

    @staticmethod
    def update(w: Number, gradient: Number, memory: Numbers, coefficients: Numbers) -> Numbers:
        lr, momentum, decay = coefficients
        velocity = momentum * memory[0] - lr * gradient
        return (w + velocity) * (1 - decay), velocity


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015): each step is the mean gradient over its root mean square."""

    MEMORY = 2

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 0.001,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        self.betas, self.eps = betas, eps
        super().__init__(params, lr)

    @property
    def momentum(self) -> float:
        """The first of `betas`: how much of the mean gradient is kept at each step."""
        return self.betas[0]

    @momentum.setter
    def momentum(self, share: float) -> None:
        self.betas = (share, self.betas[1])

    def settings(self) -> tuple[float, ...]:
        beta1, beta2 = (_setting(beta, "each of betas", below=1) for beta in self.betas)
        if self.eps == 0:
            raise ValueError("eps must be above 0, or a gradient of 0 would divide 0 by 0")
        return _setting(self.lr, "lr"), beta1, beta2, _setting(self.eps, "eps")

    @staticmethod
    def coefficients(settings: Numbers, step: Number) -> Numbers:
        lr, beta1, beta2, eps = settings
        # Both means start at 0, and so are too small at first by these factors.
        return lr / (1 - beta1**step), 1 / sqrt(1 - beta2**step), beta1, beta2, eps

    @staticmethod
    def update(w: Number, gradient: Number, memory: Numbers, coefficients: Numbers) -> Numbers:
        rate, correction, beta1, beta2, eps = coefficients
        mean = beta1 * memory[0] + (1 - beta1) * gradient
        square = beta2 * memory[1] + (1 - beta2) * gradient * gradient
        return w - rate * mean / (sqrt(square) * correction + eps), mean, square


def _setting(number: float, name: str, below: float = math.inf) -> float:
    setting = as_float(number, name)
    if not 0 <= setting < below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be 0 or more and {limit}, but is {setting}")
    return setting
