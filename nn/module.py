"""`Module`: anything that holds parameters."""

from collections import deque
from collections.abc import Iterable
from itertools import count, product
from os import PathLike
from typing import Any, Self

from chalkgrad.engine import Value
from chalkgrad.engine.graph.holders import contents_of
from chalkgrad.engine.graph.view import op_of, set_gradients, set_numbers
from chalkgrad.engine.plumbing.hooks import on_leaf_rebound
from chalkgrad.engine.stand_ins.reals import as_float

from . import saving
from .loop_slips import RebindingWatch
from .optimizers import despite_interrupt

_IN_A_SET = "<in a set>"


class Module:
    """Subclass it, keep Values and other Modules in attributes, and define `__call__`.

    >>> class Line(Module):
    ...     def __init__(self):
    ...         self.slope, self.intercept = Value(2), Value(1)
    >>> [p.data for p in Line().parameters()]
    [2.0, 1.0]
    """

    def __new__(cls, *arguments: Any, **named: Any) -> Self:
        module = super().__new__(cls)
        _rebinding.meet(module)
        return module

    def parameters(self) -> list[Value]:
        """Every leaf Value in the attributes, however nested, in order, a shared one once."""
        # A result that was kept for later is no parameter.
        return [value for value in values_in(vars(self), skip=self) if op_of(value) is None]

    def zero_grad(self) -> None:
        """Forget earlier passes. Without this, the next `backward()` adds to them."""
        set_gradients(self.parameters(), 0.0)

    def set_parameters(self, numbers: Iterable[float]) -> None:
        """Give the parameters these numbers, in the order of `parameters()`."""
        parameters, floats = self.parameters(), [as_float(x, "each number") for x in numbers]
        if len(floats) != len(parameters):
            raise ValueError(f"there are {len(parameters)} parameters, but {len(floats)} numbers")
        for parameter, number in zip(parameters, floats, strict=True):
            parameter.data = number

    def save_parameters(self, path: str | PathLike[str]) -> None:
        """Write each Value's number as JSON, exact to the bit, and whole or not at all."""
        saving.save_parameters(_by_name(self), path)

    def load_parameters(self, path: str | PathLike[str]) -> None:
        """Take the numbers that `save_parameters` wrote. If they do not fit, nothing changes."""
        numbers = saving.load_parameters(_by_name(self), path)
        despite_interrupt(set_numbers, numbers.keys(), numbers.values())

    def predict(self, X: Any, *, native: bool | None = None) -> Any:
        """The outputs for many examples, as an array with one row for each."""
        from .training.prediction import predict  # here, because it loads NumPy

        return predict(self, X, native=native)


def values_in(thing: Any, skip: object = None, ask: bool = True) -> list[Value]:
    """The Values in something. With `ask`, a part that has its own `parameters()` lists its own."""
    found: dict[Value, None] = {}
    opened = {id(skip): skip}
    waiting = [thing]
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, Value):
            found[thing] = None
        elif type(thing) is list and set(map(type, thing)) == {Value}:  # the usual case, at once
            found.update(dict.fromkeys(thing))
        elif id(thing) not in opened:
            opened[id(thing)] = thing
            waiting += _contents(thing, ask)[-1][::-1]
    return list(found)


def _contents(thing: Any, ask: bool) -> tuple[str, Iterable[Any], list[Any]]:
    """How to write the name of a part, the parts' keys, and the parts."""
    own_way = getattr(type(thing), "parameters", None)
    if callable(own_way) and ask and own_way is not Module.parameters:
        return ".parameters()[{}]", count(), list(thing.parameters())
    if callable(own_way):
        attributes = getattr(thing, "__dict__", {})
        return ".{}", attributes, list(attributes.values())
    if isinstance(thing, (list, tuple, set, deque)):
        return _IN_A_SET if isinstance(thing, set) else "[{}]", count(), list(thing)
    if isinstance(thing, dict):
        return "[{!r}]", thing, list(thing.values())
    if getattr(thing, "dtype", None) == "object" and hasattr(thing, "flat"):  # a NumPy array
        return "{}", map(list, product(*map(range, thing.shape))), list(thing.flat)
    return "", (), []


def _by_name(model: Module) -> dict[Value, list[str]]:
    """Each of a model's Values, with the places that keep it, as in `layers[0].neurons[1].b`."""
    places: dict[Value, list[str]] = {}
    opened: set[int] = set()
    waiting: list[tuple[str, Any]] = [("", model)]
    while waiting:
        place, thing = waiting.pop()
        if isinstance(thing, Value):
            places.setdefault(thing, []).append(place.removeprefix("."))
        elif id(thing) not in opened:
            opened.add(id(thing))
            contents = _contents(thing, ask=False)
            form, keys, parts = contents if contents[0] else contents_of(thing)
            named_parts = zip(keys, parts, strict=False)
            waiting += [(place + form.format(key), part) for key, part in named_parts][::-1]
    for number, parameter in enumerate(model.parameters()):
        places.setdefault(parameter, [f"parameters()[{number}]"])
    for value, [first, *_] in places.items():
        if _IN_A_SET in first and op_of(value) is None:
            raise ValueError(f"a set has no fixed order, so keep {first} in a list or a dict")
    return places


_rebinding = RebindingWatch(lambda modules: values_in(modules, ask=False))
on_leaf_rebound.append(_rebinding)
