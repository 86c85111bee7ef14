"""A plain function and the derivative that is claimed for it, both as functions of one vector."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import arguments
from .arguments import Array, Block, WrongShape, as_floats, leaves, like, mapped
from .frameworks import Function

_CACHE = "For (value, cache), write vjp=backward, cache=True"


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
        self,
        f: Function,
        point: Sequence[Any],
        names: Sequence[str],
        grad: Function | bool | None,
        vjp: Function | None,
    ) -> None:
        self.f, self.point, self.names, self.grad, self.vjp = f, point, names, grad, vjp
        self.blocks: dict[str, Block] = {}
        self.upstream: Array | None = None
        self.overflowed = False
        self.partial = False  # whether there were fewer gradients than arguments
        checked = self._find_checked()
        start = 0
        for name, leaf in checked.items():
            labels = tuple(map(tuple, getattr(leaf, "axes", ())))
            self.blocks[name] = Block(name, np.shape(leaf), start, labels)
            start += math.prod(np.shape(leaf))
        if not start:
            raise TypeError("there is nothing to check: every gradient is None, or is empty")
        self.x = np.concatenate([as_floats(leaf, name).ravel() for name, leaf in checked.items()])
        result = self.result(self.arguments_at(self.x))
        self.y = self.flat(result)
        self.shape = () if vjp else as_floats(result, "f's result").shape
        self.epsilon = arguments.epsilon_of([result, checked])
        self.claimed = self.gradient(self.x)

    def _find_checked(self) -> dict[str, Any]:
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
        return {name: leaf for name, leaf, _ in found}

    def checks(self, argument: str) -> bool:
        return any(name.partition("[")[0] == argument for name in self.blocks)

    def unchecked(self) -> dict[str, Any]:
        """The leaves of the point that have no gradient, but for words and switches."""
        found: dict[str, object] = {}
        for argument, name in zip(self.point, self.names, strict=True):
            mapped(found.setdefault, argument, name)
        return {
            name: leaf
            for name, leaf in found.items()
            if name not in self.blocks and not isinstance(leaf, str | bool | None)
        }

    def arguments_at(self, x: Array, widen: bool = False) -> list[Any]:
        def made(name: str, leaf: Any) -> Any:
            if name not in self.blocks:
                return np.array(leaf) if isinstance(leaf, list) else arguments.copy_of(leaf)
            _, shape, start, _ = self.blocks[name]
            return like(leaf, x[start : start + math.prod(shape)].reshape(shape), widen)

        return [mapped(made, *each) for each in zip(self.point, self.names, strict=True)]

    def result(self, point: Sequence[Any]) -> Any:
        return self._both(point)[0] if self.grad is True else self.f(*point)

    def _both(self, point: Sequence[Any]) -> Any:
        both = self.f(*point)
        if not (isinstance(both, (tuple, list)) and len(both) == 2):
            raise TypeError(f"with grad=True, f returns (value, gradient), not {both!r:.60}")
        return both

    def flat(self, result: object) -> Array:
        return np.concatenate([as_floats(leaf, "f's result").ravel() for leaf in leaves(result)])

    def outputs(self, numbers: Array) -> Array:
        """From the entries of the result, or from changes in them."""
        return numbers if self.upstream is None else self.upstream[None] @ numbers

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
                assert callable(self.grad)
                gradients = self.grad(*fresh())
        together = zip(self.point, self._per_argument(gradients), self.names, strict=True)
        return [pair for each in together for pair in arguments.paired(*each)]

    def _per_argument(self, gradients: Any) -> list[Any]:
        """If there are too few, they are for the first arguments, as from `jax.grad`."""
        count = len(self.point)
        if count > 1 and isinstance(gradients, dict) and set(gradients) <= set(self.names):
            return [gradients.get(name) for name in self.names]
        if self._is_for_first(gradients):
            gradients = [gradients]
        if arguments.length(gradients) > count:
            raise TypeError(self.what_to_pass())
        self.partial = len(gradients) < count
        return [*gradients, *[None] * (count - len(gradients))]

    def _is_for_first(self, gradients: Any) -> bool:
        first = self.point[0]
        if isinstance(gradients, tuple) and len(gradients) == 1:
            return isinstance(first, (tuple, list)) and len(first) == 1
        if len(self.point) == 1 or isinstance(gradients, dict):
            return True
        if not isinstance(gradients, (tuple, list)):  # an array may hold one for each number
            numbers = all(np.ndim(leaf) == 0 for leaf in leaves(first))
            return not (numbers and arguments.length(gradients) == len(self.point))
        given, needed = ([np.shape(leaf) for leaf in leaves(x)] for x in (gradients, first))
        return given == needed

    def what_to_pass(self) -> str:
        example = ", ".join([f"d{self.names[0]}", *["None"] * (len(self.names) - 1)])
        return (
            f"f has {len(self.names)} arguments, so say which gradient is for which: return a "
            f"tuple with None for any that is not to be checked, such as ({example})."
        )

    def _upstream_like(self, result: object) -> object:
        if self.upstream is None:  # in so few bits that any kind of float holds it
            size = self.flat(result).size
            self.upstream = np.round(scattered(size, 0) * 256) / 256 if size > 1 else np.ones(1)
        numbers = iter(self.upstream)

        def made(_: str, leaf: Any) -> Any:
            shape = np.shape(leaf)
            share = like(leaf, np.fromiter(numbers, float, math.prod(shape)).reshape(shape))
            return share.detach() if arguments.is_tensor(share) else share

        return mapped(made, result)

    def gradient(self, x: Array) -> Array:
        flags: list[object] = []
        with np.errstate(over="call", under="call", call=lambda *flag: flags.append(flag)):
            found = {name: each for name, _, each in self._pairs(lambda: self.arguments_at(x))}
        if x is self.x:
            self.overflowed = bool(flags)
            self.gradient_epsilon = max(self.epsilon, arguments.epsilon_of(list(found.values())))
        rows = [self._rows(block, found.get(name, 0)) for name, block in self.blocks.items()]
        return np.concatenate(rows, axis=1)

    def _rows(self, block: Block, gradient: object) -> Array:
        given = as_floats(gradient, f"the gradient for {block.name}")
        name, wanted = block.name, (*self.shape, *block.shape)
        fits = given.shape == block.shape or given.size == block.entries.size == 1
        if given.shape == wanted or (self.y.size == 1 and fits):
            return given.reshape(math.prod(self.shape), -1)
        words = f"The gradient for {name} has shape {given.shape}, but {name} has shape "
        words += f"{block.shape}"
        if self.shape:
            words += f" and the result {self.shape}, so the Jacobian has shape {wanted}"
        if given.shape == wanted[::-1]:
            words += ": its axes are reversed"
        elif self.shape == given.shape == block.shape:
            words += ". If f works entry by entry, write vjp=lambda up, x: up * g(x)"
        if self.partial:
            raise TypeError(f"{words}. {self.what_to_pass()}")
        raise WrongShape(words + ".")
