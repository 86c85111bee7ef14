"""The record that holds everything known about one operation."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, SupportsIndex

from ..plumbing.old_pickles import OPS_MOVED
from ..stand_ins.ieee import FLOAT_TROUBLE, Ieee, ieee_call
from ..stand_ins.reals import DomainError, Number, StandIn, as_float, is_real
from .entrywise import entries, entrywise, is_array, is_list
from .errors import check_formulas, no_result

Expression = Callable[..., Number]
# (output, first operand, second operand or None) -> the local derivative, or None if closed
Slope = Callable[[float, Any, Any], float | None]


class Region(NamedTuple):
    """A set of points, in words for people and as a test for programs."""

    words: str
    holds: Expression


class Op:
    """An operation: a name, a forward formula, and one partial derivative for each input.

    A partial is given the output, then the inputs. Write the formulas with chalkgrad's functions
    and they also give higher derivatives, typeset rules and native code.

    >>> from chalkgrad.engine import Value
    >>> cube = Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)
    >>> x = Value(2)
    >>> cube(x).backward()
    >>> x.grad
    12.0

    The keywords are optional:

    notation   the sign or name to typeset, if it is not `name`
    stable     the same partials in a form that keeps more digits, to compute with
    textbook   the other way round: the form to show, if the partials are the stable ones
    domain     the inputs that have a result
    kink       where the one-sided slopes differ; its test takes the arguments of a partial
    closed     where no gradient passes to the first input, whatever its partial says; likewise
    defaults   values for the last inputs, when the caller leaves them out
    saturates  the slope dies away in both tails
    instead    what to suggest when the result does not exist or overflows
    """

    # A primitive's forward runs on floats alone, and each StandIn brings its own version of it.
    primitive = False

    def __init__(
        self,
        name: str,
        forward: Expression,
        *partials: Expression,
        notation: str | None = None,
        stable: Sequence[Expression] | None = None,
        textbook: Sequence[Expression] | None = None,
        domain: Region | None = None,
        kink: Region | None = None,
        closed: Region | None = None,
        defaults: dict[str, float] | None = None,
        saturates: bool = False,
        instead: str = "",
    ) -> None:
        check_formulas(name, forward, partials, stable, textbook)
        self.name = name
        self.forward = forward
        self.partials = tuple(stable or partials)
        self.notation = notation or name
        self.textbook = tuple(textbook or partials)
        self.domain = domain
        self.kink = kink
        self.closed = closed
        self.defaults = defaults or {}
        self.saturates = saturates
        self.instead = instead
        self.arity: int | None = len(partials)
        self._prepare()

    def _prepare(self) -> None:
        # What the backward pass calls for an op of one or two inputs: its partials, guarded.
        self.float_partials = self._slope(0), self._slope(1)

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def __call__(self, *operands: Any, **named: Any) -> Number:
        """Apply the op: plain numbers give a float, and Values give a new node.

        A list or an array is taken entry by entry.
        """
        if named or len(operands) != self.arity:
            operands = self._complete(operands, named)
        elif self.arity == 1:  # short cuts for the commonest calls
            x = operands[0]
            try:
                if type(x) is float and type(y := self.forward(x)) is float:
                    return y
            except FLOAT_TROUBLE:
                pass
            if isinstance(x, StandIn):
                return x._apply(self, operands)
        for x in operands:
            if type(x) is not float and not isinstance(x, StandIn) and (is_list(x) or is_array(x)):
                return entrywise(self, operands)
        return self.apply(operands)

    def apply(self, operands: Sequence[Any]) -> Number:
        """Like calling the op, with all the operands in one sequence."""
        plain = True
        for operand in operands:
            if type(operand) is not float:
                if isinstance(operand, StandIn):
                    return operand._apply(self, operands)
                plain = False
        return self.evaluate(operands if plain else [self.as_operand(x) for x in operands])

    # On any kind of number.

    def value_at(self, xs: Sequence[Number]) -> Number:
        """The forward formula, unchecked."""
        return self.forward(*xs)

    def partials_at(
        self, y: Number, xs: Sequence[Number], wanted: Sequence[int], textbook: bool = False
    ) -> list[Number]:
        """The partials at the wanted positions. They hold on edges that are not closed."""
        partials = self.textbook if textbook else self.partials
        return [partials[position](y, *xs) for position in wanted]

    def closed_at(self, y: Number, xs: Sequence[Number]) -> list[Any]:
        """For each input, whether its edge is closed."""
        return [self.closed.holds(y, *xs) if self.closed else False] + [False] * (len(xs) - 1)

    def kink_at(self, y: Number, xs: Sequence[Number]) -> bool:
        """Whether the op's one-sided slopes differ here."""
        return bool(self.kink and self.kink.holds(y, *xs))

    # On floats.

    def as_operand(self, thing: object) -> float:
        return as_float(thing, f"an input of {self.name}")

    def on_floats(self, xs: Sequence[float]) -> float:
        """The forward formula as a builtin float. Raises what Python raises."""
        return self._as_result(self.value_at(xs))

    def _as_result(self, y: object) -> float:
        if type(y) is float:
            return y
        if isinstance(y, complex):
            raise ValueError("the result is complex")
        return as_float(y, f"the result of {self.name}")

    def evaluate(self, xs: Sequence[float], inputs: Sequence[Any] = ()) -> float:
        """The result, or a DomainError that names the operands by the labels of `inputs`."""
        try:
            y = self.value_at(xs)
            return y if type(y) is float else self._as_result(y)
        except FLOAT_TROUBLE as trouble:
            if any(map(math.isnan, xs)):
                return math.nan
            raise DomainError(no_result(self, trouble, xs, inputs)) from None

    def slopes_at(self, y: float, xs: Sequence[float]) -> Sequence[float | None]:
        """Each input's local derivative under IEEE rules, with None for a closed edge."""
        return [self.slope_at(position, y, xs) for position in range(len(xs))]

    def slope_at(self, position: int, y: float, xs: Sequence[float]) -> float | None:
        if position == 0 and self.closed and self.closed.holds(y, *xs):
            return None
        partial = self.partials[position]
        try:
            slope = partial(y, *xs)
        except FLOAT_TROUBLE:
            return ieee_call(partial, (y, *xs))
        if type(slope) is float:
            return slope
        if isinstance(slope, complex):
            return ieee_call(partial, (y, *xs))
        return as_float(slope, f"a partial of {self.name}")

    def _slope(self, position: int) -> Slope:
        """`slope_at` for one position, with a short cut for the ordinary case."""
        partial = self.partials[min(position, len(self.partials) - 1)]
        closed = self.closed.holds if self.closed and position == 0 else None

        def slope(y: float, a: float, b: float | None) -> float | None:
            try:
                if closed and (closed(y, a) if b is None else closed(y, a, b)):
                    return None
                local = partial(y, a) if b is None else partial(y, a, b)
                if type(local) is float:
                    return local
            except FLOAT_TROUBLE:
                pass
            return self.slope_at(position, y, (a,) if b is None else (a, b))

        return slope

    def _complete(self, operands: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        """The operands, followed by the named or default ones that were left out."""
        missing = self._input_names()[len(operands) :]
        given = self.defaults | named
        if len(operands) > len(self.partials) or not set(named) <= set(missing) <= set(given):
            came = ", ".join([str(len(operands)), *(f"{name}=" for name in named)])
            raise TypeError(
                f"{self.name} takes {self.arity} input(s), one for each partial, but got {came}"
            )
        return (*operands, *(given[name] for name in missing))

    def _input_names(self) -> list[str]:
        """As the first partial calls them, but for those that `defaults` names."""
        code, count = getattr(self.partials[0], "__code__", None), len(self.partials)
        names = [*(code.co_varnames[1 : code.co_argcount] if code else ()), *[""] * count]
        return [*names[: count - len(self.defaults)], *self.defaults]

    # An op never changes, so copies of a graph share it.

    def __deepcopy__(self, memo: dict[int, object]) -> "Op":
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # Lambdas do not pickle, so an op that a module defines goes by its name there.
        module = self.partials[0].__module__
        if module != "__main__" and module in sys.modules:
            for name, thing in vars(sys.modules[module]).items():
                if thing is self:
                    return _find, (module, name)
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "float_partials"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()


def _find(module: str, name: str) -> Op:
    op: Op = getattr(__import__(OPS_MOVED.get(module, module), fromlist=[name]), name)
    return op


class Primitive(Op):
    """An op that the processor or the `math` module provides. All others are made of these."""

    primitive = True


class NeverRaises(Primitive):
    """A primitive of two inputs whose partials cannot raise, and so need no guard."""

    def _slope(self, position: int) -> Slope:
        return self.partials[position]


class ListOp(Op):
    """An op on any number of inputs.

    Its formulas take the inputs as one sequence. Its one partial formula, and its test for closed
    edges, give a list with an entry for each input.
    """

    def _prepare(self) -> None:
        self.arity = None

    def __call__(self, *operands: Any) -> Number:
        """Takes the inputs one by one, or as a single iterable."""
        if len(operands) == 1 and not (isinstance(operands[0], StandIn) or is_real(operands[0])):
            [xs] = operands
            operands = tuple(entries(xs) if is_array(xs) else xs)
            if operands and type(operands[0]) is list:  # a matrix, as a list of rows
                operands = tuple(entries(operands))
        if not operands and self.domain:
            raise ValueError(f"{self.name} needs {self.domain.words}, but got none")
        return self.apply(operands)

    def value_at(self, xs: Sequence[Number]) -> Number:
        return self.forward(xs)

    def partials_at(
        self, y: Number, xs: Sequence[Number], wanted: Sequence[int], textbook: bool = False
    ) -> list[Number]:
        partials = (self.textbook if textbook else self.partials)[0](y, xs)
        return [partials[position] for position in wanted]

    def closed_at(self, y: Number, xs: Sequence[Number]) -> list[Any]:
        return list(self.closed.holds(y, xs)) if self.closed else [False] * len(xs)

    def kink_at(self, y: Number, xs: Sequence[Number]) -> bool:
        return bool(self.kink and self.kink.holds(y, xs))

    def slopes_at(self, y: float, xs: Sequence[float]) -> Sequence[float | None]:
        slopes: Sequence[float]
        try:
            slopes = self.partials[0](y, xs)
        except FLOAT_TROUBLE:
            slopes = [float(s) for s in self.partials[0](Ieee(y), [Ieee(x) for x in xs])]
        if self.closed is None:
            return slopes
        return [None if shut else s for s, shut in zip(slopes, self.closed_at(y, xs), strict=True)]
