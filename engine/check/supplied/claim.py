"""A plain function and the derivative that is claimed for it, both as functions of one vector."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import arguments
from .arguments import Array, Part, WrongShape, as_floats, leaves, like, mapped

_CACHE = "For (value, cache), check lambda *point: f(*point)[0]"


def scattered(count: int, seed: int) -> Array:
    """Numbers near 1 of either sign: always the same, and with no pattern to cancel."""
    generator = np.random.default_rng(seed)
    return np.copysign(generator.uniform(0.5, 1, count), generator.uniform(-1, 1, count))


class Claim:
    """`gradient(x)` is claimed to hold the slopes of `outputs(x)`, with a row for each output.

    A scalar result is one output, and each entry of an array with a Jacobian is one. With a `vjp`
    there is one again: the sum of the result's entries, weighted by a random upstream gradient.
    Every call gets new copies of the arguments.
    """

    def __init__(
        self, f: Callable[..., Any], point: Sequence[Any], names: Sequence[str], grad: Any, vjp: Any
    ) -> None:
        self.f, self.point, self.names, self.grad, self.vjp = f, point, names, grad, vjp
        self.parts: dict[str, Part] = {}
        self.upstream: Array | None = None
        self.overflowed = False
        checked = self._find_checked()
        start = 0
        for name, numbers in checked.items():
            self.parts[name] = Part(name, numbers.shape, start)
            start += numbers.size
        if not start:
            raise TypeError("there is nothing to check: every gradient is None, or is empty")
        self.x = np.concatenate([numbers.ravel() for numbers in checked.values()])
        result = self.result(self.arguments_at(self.x))
        self.y = self.flat(result)
        self.shape = () if vjp else as_floats(result, "f's result").shape
        self.epsilon = arguments.epsilon_of([result, self.checked_arguments])
        self.claimed = self.gradient(self.x)

    def _find_checked(self) -> dict[str, Array]:
        """Whole numbers are labels and sizes if they have no gradient, and only a run can tell."""

        def pairs(make: Callable[[Any], Any]) -> list[tuple[str, Any, Any]]:
            return self._pairs(lambda: [mapped(lambda _, x: make(x), each) for each in self.point])

        def on_floats(leaf: Any) -> Any:
            whole = not arguments.is_tensor(leaf) and np.asarray(leaf).dtype.kind in "iu"
            listed = isinstance(leaf, (list, tuple))
            return like(leaf, as_floats(leaf, "")) if whole or listed else arguments.copy_of(leaf)

        try:
            found = pairs(lambda x: np.array(x) if isinstance(x, list) else arguments.copy_of(x))
        except (TypeError, ValueError) as first:
            try:
                found = pairs(on_floats)
            except Exception:
                raise first from None
        self.checked_arguments = [leaf for _, leaf, _ in found]
        return {name: as_floats(leaf, name) for name, leaf, _ in found}

    def arguments_at(self, x: Array, widen: bool = False) -> list[Any]:
        def made(name: str, leaf: Any) -> Any:
            if name not in self.parts:
                return np.array(leaf) if isinstance(leaf, list) else arguments.copy_of(leaf)
            _, shape, start = self.parts[name]
            return like(leaf, x[start : start + math.prod(shape)].reshape(shape), widen)

        return [mapped(made, *each) for each in zip(self.point, self.names, strict=True)]

    def result(self, point: Sequence[Any]) -> Any:
        return self._both(point)[0] if self.grad is True else self.f(*point)

    def _both(self, point: Sequence[Any]) -> Any:
        both = self.f(*point)
        if not (isinstance(both, (tuple, list)) and len(both) == 2):
            raise TypeError(f"with grad=True, f returns (value, gradient), not {both!r:.60}")
        return both

    def flat(self, result: Any) -> Array:
        return np.concatenate([as_floats(leaf, "f's result").ravel() for leaf in leaves(result)])

    def outputs(self, numbers: Array) -> Array:
        """From the entries of the result, or from changes in them."""
        return (
            numbers if self.upstream is None or self.y.size == 1 else self.upstream[None] @ numbers
        )

    def _pairs(self, fresh: Callable[[], Sequence[Any]]) -> list[tuple[str, Any, Any]]:
        if self.grad is True:
            gradients = self._both(fresh())[1]
        else:
            result = self.f(*fresh())  # a backward pass may read what this one has stored
            if self.vjp:
                try:
                    gradients = self.vjp(self._upstream_like(result), *fresh())
                except Exception as error:
                    if isinstance(result, tuple):
                        error.add_note(f"f returns a tuple, so the upstream is one too. {_CACHE}")
                    raise
            elif isinstance(result, tuple) and any(getattr(x, "ndim", 0) for x in leaves(result)):
                raise TypeError(
                    f"f returns a tuple: for (value, gradient), write grad=True. {_CACHE}"
                )
            else:
                gradients = self.grad(*fresh())
        count = len(self.point)
        if count == 1:
            alone = isinstance(gradients, tuple) and len(gradients) == 1 and not self._is_sequence()
            gradients = gradients if alone else [gradients]
        elif isinstance(gradients, dict) and set(gradients) <= set(self.names):
            gradients = [gradients.get(name) for name in self.names]
        if isinstance(gradients, dict) or arguments.length(gradients) != count:
            raise WrongShape(
                f"f has {count} arguments, so its gradient is a tuple of {count}, with None for "
                f"any that is not to be checked. It is a {type(gradients).__name__} of length "
                f"{arguments.length(gradients)}."
            )
        together = zip(self.point, gradients, self.names, strict=True)
        return [pair for each in together for pair in arguments.paired(*each)]

    def _is_sequence(self) -> bool:
        return isinstance(self.point[0], (tuple, list)) and len(self.point[0]) == 1

    def _upstream_like(self, result: Any) -> Any:
        if self.upstream is None:  # never 1, which a backward pass could forget unseen
            size = self.flat(result).size
            self.upstream = (
                np.round(scattered(size, 0) * 256) / 256 if size > 1 else np.array([2.0])
            )
        numbers = iter(self.upstream)

        def made(_: str, leaf: Any) -> Any:
            shape = np.shape(leaf)
            share = like(leaf, np.fromiter(numbers, float, math.prod(shape)).reshape(shape))
            return share.detach() if arguments.is_tensor(share) else share

        return mapped(made, result)

    def gradient(self, x: Array) -> Array:
        flags: list[Any] = []
        with np.errstate(over="call", under="call", call=lambda *flag: flags.append(flag)):
            found = {name: each for name, _, each in self._pairs(lambda: self.arguments_at(x))}
        if x is self.x:
            self.overflowed = bool(flags)
            self.gradient_epsilon = max(self.epsilon, arguments.epsilon_of(list(found.values())))
        blocks = [self._block(part, found.get(name, 0)) for name, part in self.parts.items()]
        whole = np.concatenate(blocks, axis=1)
        return whole / self.upstream if self.upstream is not None and self.y.size == 1 else whole

    def _block(self, part: Part, gradient: Any) -> Array:
        block = as_floats(gradient, f"the gradient for {part.name}")
        wanted = (*self.shape, *part.shape)
        if block.shape == wanted or (self.y.size == 1 and block.shape == part.shape):
            return block.reshape(math.prod(self.shape), -1)
        words = f"The gradient for {part.name} has shape {block.shape}, but {part.name} has shape "
        words += f"{part.shape}"
        if self.shape:
            words += f" and the result {self.shape}, so the Jacobian has shape {wanted}"
        if block.shape == wanted[::-1]:
            words += ": it is transposed"
        elif self.shape == block.shape == part.shape:
            words += ". If f works entry by entry, write vjp=lambda up, x: up * g(x)"
        elif block.size > math.prod(wanted) and block.shape[-1:] == wanted[-1:]:
            words += f". Where {part.name} is broadcast, its gradient is summed"
        raise WrongShape(words + ".")
