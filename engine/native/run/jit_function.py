"""`jit`: a function of a few numbers, and its gradient, as machine code."""

import functools
from collections.abc import Callable
from typing import Any

from chalkgrad.engine.stand_ins.reals import as_float


class jit:
    """Record `f` on its first call, and replay that graph natively from then on.

    Plain numbers in `f` are fixed by the recording. Values that it captures are read on each call.

    >>> f = jit(lambda a, b: a * b + a**2)
    >>> f(2, 3), f.value_and_grad(2, 3)
    (10.0, (10.0, [7.0, 2.0]))
    """

    def __init__(self, f: Callable[..., Any]) -> None:
        if not callable(f):
            raise TypeError(f"jit takes a function, such as lambda a, b: a * b, not {f!r}")
        functools.update_wrapper(self, f, updated=())
        self._f = f
        self._by_arity: dict[int, Any] = {}

    def __call__(self, *point: Any) -> float:
        """f at the point, as a plain float."""
        return self._run(point, False)[0]

    def value_and_grad(self, *point: Any) -> tuple[float, list[float]]:
        """f at the point, and its slope along each argument."""
        return self._run(point, True)

    def _run(self, point: tuple[Any, ...], differentiate: bool) -> tuple[float, list[float]]:
        numbers = [x if type(x) is float else as_float(x, "each argument") for x in point]
        if len(point) not in self._by_arity:
            from .jit_point import Point  # here, because it loads NumPy and LLVM

            self._by_arity[len(point)] = Point(self._f, numbers)
        return self._by_arity[len(point)].run(numbers, differentiate)  # type: ignore[no-any-return]

    def __get__(self, instance: Any, owner: Any = None) -> "jit":
        """On a method, each instance gets a recording of its own."""
        if instance is None:
            return self
        bound = vars(instance)[self._f.__name__] = jit(self._f.__get__(instance, owner))
        return bound

    def __reduce__(self) -> Any:
        return jit, (self._f,)  # machine code does not travel, so a copy records again
