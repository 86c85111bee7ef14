"""Rules that turn gradients into new weights."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from chalkgrad.engine import DomainError, Value, sqrt
from chalkgrad.engine.graph.foreign.foreign_class import is_foreign
from chalkgrad.engine.graph.names import counted
from chalkgrad.engine.graph.view import (
    held_gradients,
    numbers_of,
    op_of,
    set_gradients,
    set_numbers,
)
from chalkgrad.engine.plumbing.users_code import is_users
from chalkgrad.engine.stand_ins.reals import Number, as_float, where

from .loop_slips import StepWatch
from .training.checkpoints import Checkpoints

if TYPE_CHECKING:
    from .training.examples import Floats

Numbers = Sequence[Number]
Rate = float | Callable[[int], float]  # or a schedule: a function of the updates made so far
Memory = Any  # a row for each parameter: a list of tuples, or an array
Updated = tuple[list[float], Memory]

_MANY = 80  # parameters, from which arrays are quicker than a loop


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
    """What all optimisers share. A rule is written once, and runs on floats, arrays or vectors."""

    MEMORY = 0  # how many numbers are remembered for each parameter
    NEEDS_LARGEST_GRADIENT = False  # True puts the step's largest |gradient| after the coefficients
    # Only the optimiser that `fit` chooses goes back to checkpoints, and then shortens its steps.
    checkpoints: Checkpoints | None = None
    shortening = 1.0

    def __init__(self, params: Iterable[Value], lr: Rate) -> None:
        if not isinstance(params, Iterable):
            raise TypeError("an optimiser takes a list of Values, such as net.parameters()")
        given = list(params)
        if not given or not all(isinstance(p, Value) and op_of(p) is None for p in given):
            if foreign := next(filter(is_foreign, given), None):
                raise TypeError(
                    f"an optimiser trains chalkgrad's Values, and these are your own class's "
                    f"({type(foreign).__name__}): build the model on chalkgrad.engine.Value"
                )
            raise ValueError(
                "an optimiser needs one or more leaf Values, such as net.parameters(); "
                "plain numbers and the results of ops cannot be trained, so write "
                "Value(0.9 * 0.01) in place of Value(0.9) * 0.01"
            )
        self.params = list(dict.fromkeys(given))
        self.lr = lr
        self.step_count = 0
        self.memory: Memory = [(0.0,) * self.MEMORY] * len(self.params)
        self.settings()

    @property
    def lr(self) -> float:
        """The rate of the next step. It can be set to a number or to a schedule."""
        given = vars(self)["lr"]
        return given(self.step_count) if callable(given) else given  # type: ignore[no-any-return]

    @lr.setter
    def lr(self, rate: Rate) -> None:
        vars(self)["lr"] = rate

    @property
    def schedule(self) -> Callable[[int], float] | None:
        """The function that `lr` follows, if it follows one."""
        return given if callable(given := vars(self).get("lr")) else None

    @functools.cached_property
    def _watch(self) -> StepWatch:
        return StepWatch()

    def excuse_next_step(self) -> None:
        """`fit` knows that it has made none of the slips of a hand-written loop."""
        self._watch.is_excused = True

    def settings(self) -> tuple[float, ...]:
        """The present settings, checked, since they may be changed between steps."""
        raise NotImplementedError

    def settings_ahead(self, count: int) -> "Floats":
        """An array with the settings of each of the next steps, for code that takes many at once.

        It ends before a step whose settings are at fault, so that the error comes in its turn.
        """
        import numpy as np  # here, so that a program that needs no arrays starts quickly

        now, found = self.step_count, [self.settings()]
        later = range(now + 1, now + count)
        if not type(self).__module__.startswith("chalkgrad.") or "settings" in vars(self):
            try:  # in a user's own optimiser, any setting may follow the step count
                with contextlib.suppress(Exception):
                    for self.step_count in later:
                        found.append(self.settings())
            finally:
                self.step_count = now
            return np.array(found, float)
        rows = np.broadcast_to(found[0], (count, len(found[0])))
        if not self.schedule:
            return rows
        rates = [found[0][0]]
        with contextlib.suppress(Exception):
            for rate in map(self.schedule, later):
                rates.append(_setting(rate, "lr"))
        return np.column_stack([rates, rows[: len(rates), 1:]])

    def _rate(self) -> float:
        return _setting(self.lr, f"lr({self.step_count})" if self.schedule else "lr")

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
        self._watch.see_step(self.params)
        coefficients = self.coefficients(self.settings(), self.step_count + 1)
        weights, gradients = numbers_of(self.params), held_gradients(self.params)
        # A user's rule may branch or draw random numbers, so it is given one weight at a time.
        is_ours = not is_users(getattr(self.update, "__globals__", {}))
        update = self._all_at_once if is_ours and len(weights) >= _MANY else self._one_by_one
        weights, memory = update(weights, gradients, coefficients)
        despite_interrupt(self.adopt, weights, memory, self.step_count + 1)

    def _one_by_one(
        self, weights: list[float], gradients: list[float], coefficients: Numbers
    ) -> Updated:
        if self.NEEDS_LARGEST_GRADIENT:
            coefficients = (*coefficients, max(map(abs, gradients)))
        rows = zip(weights, gradients, self.memory, strict=True)
        updates = [self.update(w, gradient, memory, coefficients) for w, gradient, memory in rows]
        if not math.isfinite(sum(map(sum, updates))):  # one quick look at them all
            self._refuse_what_is_not_finite(updates)
        return [float(numbers[0]) for numbers in updates], [numbers[1:] for numbers in updates]

    def _all_at_once(
        self, weights: list[float], gradients: list[float], coefficients: Numbers
    ) -> Updated:
        """The same rule, run once on arrays. It gives the same bits."""
        import numpy as np  # here, so that a program that needs no arrays starts quickly

        from chalkgrad.engine.stand_ins.float_array import FloatArray

        w, gradient = FloatArray.of(weights), FloatArray.of(gradients)
        if self.NEEDS_LARGEST_GRADIENT:
            coefficients = (*coefficients, float(abs(gradient).max()))
        memory = np.asarray(self.memory, float).T.view(FloatArray)
        with np.errstate(all="ignore"):
            updates = np.array(self.update(w, gradient, list(memory), coefficients))
        if not np.isfinite(updates).all():
            self._refuse_what_is_not_finite(updates.T.tolist())
        return updates[0].tolist(), updates[1:].T

    def _refuse_what_is_not_finite(self, updates: list[Numbers]) -> None:
        spoilt = [i for i, numbers in enumerate(updates) if not all(map(math.isfinite, numbers))]
        if spoilt:
            place = min(spoilt, key=lambda i: math.isfinite(self.params[i].grad))  # a cause first
            p = self.params[place]
            advice = (
                f"try a smaller rate than lr={self.lr:g}"
                if math.isfinite(p.grad)
                else "diagnose(loss) names the op that gave it"
            )
            raise DivergenceError(
                f"training diverged at step {self.step_count + 1}: "
                f"{p.label or f'parameter {place}'} = {p.data:.6g} has gradient {p.grad:.6g}. "
                f"No weight was changed; {advice}"
            )

    def adopt(self, weights: list[float], memory: Memory, step_count: int) -> None:
        """Take on the state that follows a step."""
        set_numbers(self.params, weights)
        self.memory, self.step_count = memory, step_count

    def zero_grad(self) -> None:
        """Forget earlier passes. Without this, the next `backward()` adds to them."""
        set_gradients(self.params, 0.0)

    def __getstate__(self) -> dict[str, Any]:
        """Plain numbers, which any later release can read."""
        state = {name: part for name, part in vars(self).items() if name != "_watch"}
        return state | {"memory": [tuple(map(float, row)) for row in self.memory]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).pop("_watch", None)  # older pickles have one

    def __repr__(self) -> str:
        rate = "a schedule" if self.schedule else vars(self).get("lr")
        return f"{type(self).__name__}({counted(len(self.params), 'parameter')}, lr={rate})"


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
        self, params: Iterable[Value], lr: Rate, momentum: float = 0.0, decay: float = 0.0
    ) -> None:
        self.momentum, self.decay = momentum, decay
        super().__init__(params, lr)

    def settings(self) -> tuple[float, ...]:
        return (
            self._rate(),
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
        lr: Rate = 0.001,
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
        return self._rate(), beta1, beta2, _setting(self.eps, "eps")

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


class Rprop(Optimizer):
    """Riedmiller and Braun's rule (1993), for whole batches. It follows the gradient's sign alone.

    Each weight has a stride of its own, which grows while its gradient keeps its sign and halves
    when that flips. So the scale of the data hardly matters. Strides are in units of `lr`.

    >>> w = Value(1)
    >>> (1000 * w * w).backward()
    >>> Rprop([w]).step()
    >>> w.data
    0.99
    """

    MEMORY = 4
    NEEDS_LARGEST_GRADIENT = True

    def __init__(self, params: Iterable[Value], lr: Rate = 0.01) -> None:
        super().__init__(params, lr)

    def settings(self) -> tuple[float, ...]:
        return self._rate(), self.shortening

    @staticmethod
    def update(w: Number, gradient: Number, memory: Numbers, coefficients: Numbers) -> Numbers:
        lr, shortening, largest = coefficients
        last_sign, stride, yardstick, top_share = memory
        # Terms that should cancel leave a rounding error, whose sign means nothing. It is known
        # by being tiny beside a yardstick: the largest gradient of late, of any weight.
        yardstick = where(yardstick == 0, 0.01, yardstick)
        yardstick = where(largest > _ROUNDING * yardstick, 0.9 * yardstick, yardstick)
        yardstick = where(largest > yardstick, largest, yardstick)
        noise = _ROUNDING * yardstick
        sign = where(gradient > noise, 1.0, where(gradient < -noise, -1.0, 0.0))

        # A weight that has ceased to matter can keep its sign for ever, and must not run away on
        # that. One whose gradient was always small, like a bias beside large inputs, is let be.
        share = abs(gradient) / yardstick
        top_share = where(share > top_share, share, top_share)
        is_minor = share < where(top_share > 0.01, 1e-4, 0.01 * top_share)
        longest = where(is_minor, 0.005, 1.0) * (1 + abs(w))
        agreement = sign * last_sign
        stride = where(stride == 0, 1.0, stride)
        growth = where(lr * stride > longest, 0.8, where(agreement > 0, 1.2, 1.0))
        stride = stride * where(agreement < 0, 0.5, growth)
        stride = where(stride < _SHORTEST_STRIDE, _SHORTEST_STRIDE, stride)
        sign = where(agreement < 0, 0.0, sign)  # after a flip, rest for a step (Igel and Hüsken)
        move = lr * stride * sign + 0 * gradient  # 0 * inf is NaN, so an inf is not let pass
        return w - shortening * move, sign, stride, yardstick, top_share


_ROUNDING = 1e-12
_SHORTEST_STRIDE = 1e-20


def _setting(number: float, name: str, below: float = math.inf) -> float:
    setting = number if type(number) is float else as_float(number, name)
    if not 0 <= setting < below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be 0 or more and {limit}, but is {setting}")
    return setting
