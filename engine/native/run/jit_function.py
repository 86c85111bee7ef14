"""`jit`: a function of a few numbers, and its gradient, as machine code."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from chalkgrad.engine.stand_ins.reals import as_float, is_real

from .jit_recordings import Decorator

if TYPE_CHECKING:
    from .jit_runner import Runner


class jit(Decorator["Runner"]):
    """Record `f` on its first call, and replay that graph natively from then on.

    It is recorded again if a plain number that it reads has changed. With side effects it runs
    eagerly. The point is some numbers, or one list or array, whose gradient is then an array.

    >>> f = jit(lambda a, b: a * b + a**2)
    >>> f(2, 3), f.value_and_grad(2, 3)
    (10.0, (10.0, [7.0, 2.0]))
    >>> jit(lambda x: x[0] * x[1]).value_and_grad([2, 3])
    (6.0, array([3., 2.]))
    """

    def __call__(self, *point: Any) -> float:
        """f at the point, as a plain float."""
        return self._run(point, False)[0]

    def value_and_grad(self, *point: Any) -> tuple[float, Any]:
        """f at the point, and its slope along each argument, or each entry of the one array."""
        return self._run(point, True)

    def _run(self, point: tuple[Any, ...], differentiate: bool) -> tuple[float, Any]:
        if len(point) == 1 and type(point[0]) is not float and _is_many(point[0]):
            return self._run_on_array(point[0], differentiate)
        numbers = [x if type(x) is float else _as_argument(x) for x in point]
        runner = self._by_shape.get(len(point)) or self._start(len(point), self._f)
        return runner.run(numbers, differentiate)

    def _run_on_array(self, given: Any, differentiate: bool) -> tuple[float, Any]:
        import numpy as np

        array, is_list = np.asarray(given), isinstance(given, (list, tuple))
        shape, numbers = array.shape, array.ravel().tolist()
        if array.dtype != float:
            numbers = [as_float(x, "each entry of the point") for x in numbers]

        def call(*flat: Any) -> Any:
            values = np.array(flat, dtype=object).reshape(shape)
            return self._f(values.tolist() if is_list else values)

        runner = self._by_shape.get((shape, is_list)) or self._start((shape, is_list), call)
        value, gradient = runner.run(numbers, differentiate)
        return value, np.array(gradient).reshape(shape) if differentiate else None

    def _start(self, shape: Hashable, call: Callable[..., Any]) -> "Runner":
        from .jit_runner import Runner  # here, because it loads NumPy and LLVM

        return self._by_shape.setdefault(shape, Runner(self._f, call, self))


def _is_many(thing: object) -> bool:
    return hasattr(thing, "__len__") and not (is_real(thing) or isinstance(thing, (str, dict, set)))


def _as_argument(thing: object) -> float:
    if _is_many(thing):
        raise TypeError(
            "a jit function takes some numbers, or one list or array alone: join the arguments "
            "into one, or let the function read the others from outside"
        )
    return as_float(thing, "each argument")
