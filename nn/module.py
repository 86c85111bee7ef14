"""`Module`: anything that holds parameters."""

from collections.abc import Iterable
from typing import Any

from chalkgrad.engine import Value
from chalkgrad.engine.stand_ins.reals import as_float


class Module:
    """Subclass it, keep Values and other Modules in attributes, and define `__call__`.

    >>> class Line(Module):
    ...     def __init__(self):
    ...         self.slope, self.intercept = Value(2), Value(1)
    >>> [p.data for p in Line().parameters()]
    [2.0, 1.0]
    """

    def parameters(self) -> list[Value]:
        """Every leaf Value in the attributes, however nested, in order, a shared one once."""
        found: dict[Value, None] = {}
        opened = {id(self): self}
        waiting: list[Any] = [*reversed(vars(self).values())]
        while waiting:
            thing = waiting.pop()
            if isinstance(thing, Value):
                if thing._rule is None:  # a result that was kept for later is no parameter
                    found[thing] = None
            elif id(thing) not in opened:
                opened[id(thing)] = thing
                waiting += _contents(thing)[::-1]
        return list(found)

    def zero_grad(self) -> None:
        """Forget earlier passes. Without this, the next `backward()` adds to them."""
        for parameter in self.parameters():
            parameter.grad = 0.0

    def set_parameters(self, numbers: Iterable[float]) -> None:
        """Give the parameters these numbers, in the order of `parameters()`."""
        parameters, floats = self.parameters(), [as_float(x, "each number") for x in numbers]
        if len(floats) != len(parameters):
            raise ValueError(f"there are {len(parameters)} parameters, but {len(floats)} numbers")
        for parameter, number in zip(parameters, floats, strict=True):
            parameter.data = number

    def predict(self, X: Any, *, native: bool | None = None) -> Any:
        """The outputs for many examples, as an array with one row for each."""
        from .training.prediction import predict  # here, because it loads NumPy

        return predict(self, X, native=native)


def _contents(thing: Any) -> list[Any]:
    if isinstance(thing, Module):
        has_own_way = type(thing).parameters is not Module.parameters
        return list(thing.parameters() if has_own_way else vars(thing).values())
    if isinstance(thing, (list, tuple, set)):
        return list(thing)
    if isinstance(thing, dict):
        return list(thing.values())
    if getattr(thing, "dtype", None) == "object" and hasattr(thing, "flat"):
        return list(thing.flat)  # a NumPy array of Values
    return []
