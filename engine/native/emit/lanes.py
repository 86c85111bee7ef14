"""Vectors of floats in the code being written, with the arithmetic that the processor has."""

import struct
from collections.abc import Sequence
from typing import Any, NoReturn, Self, Union

from chalkgrad.engine.ops.arithmetic import Arithmetic
from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.stand_ins.reals import Number, as_float

from .ir import Function, Integer

Operand = Union["Lanes", "Mask", float]


def _comparison(predicate: str) -> Any:
    def compare(self: "Lanes", other: Operand) -> "Mask":
        return Mask(self, self.f.compute(f"fcmp {predicate} {self}, {self.lift(other).name}"))

    return compare


def _undecided(self: object) -> NoReturn:
    raise TypeError("an `if` cannot depend on a number here: use relu, maximum, minimum or abs")


class Lanes(Arithmetic):
    """`width` floats in one register. `Vector` adds the ops of the table."""

    __slots__ = ("f", "name", "width")

    def __init__(self, f: Function, width: int, name: str) -> None:
        self.f, self.width, self.name = f, width, name

    @property
    def kind(self) -> str:
        return f"<{self.width} x double>"

    @property
    def is_constant(self) -> bool:
        return not self.name.startswith("%")

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @classmethod
    def constant(cls, f: Function, width: int, number: float) -> Self:
        return cls(f, width, f"splat (double 0x{struct.pack('>d', number).hex()})")

    @classmethod
    def of_integer(cls, f: Function, integer: Integer) -> Self:
        return cls.assemble(f, [f.compute(f"sitofp i64 {integer} to double")])

    def lift(self, thing: Operand) -> Self:
        """A plain number in every lane."""
        if isinstance(thing, type(self)):
            return thing
        if isinstance(thing, Mask):
            return thing._choose(1.0, 0.0)  # type: ignore[no-any-return]
        return self.constant(self.f, self.width, as_float(thing, "a number in a formula"))

    def like(self, register: str, width: int | None = None) -> Self:
        return type(self)(self.f, width or self.width, register)

    def instruction(self, name: str, *others: Operand) -> Self:
        operands = ", ".join([str(self), *(self.lift(other).name for other in others)])
        return self.like(self.f.compute(f"{name} {operands}"))

    def intrinsic(self, name: str, *others: Operand) -> Self:
        arguments = [(self.kind, self.lift(x).name) for x in (self, *others)]
        return self.like(self.f.external(self.kind, f"llvm.{name}.v{self.width}f64", *arguments))

    def times_plus(self, factor: Operand, term: Operand) -> Self:
        """self * factor + term, in one instruction where the processor has it."""
        return self.intrinsic("fmuladd", factor, term)

    def on_bits(self, operation: str, other: "int | Lanes") -> Self:
        """An integer instruction on each float's 64 bits."""
        whole, compute = f"<{self.width} x i64>", self.f.compute
        bits = compute(f"bitcast {self} to {whole}")
        right = (
            f"splat (i64 {other})"
            if isinstance(other, int)
            else compute(f"bitcast {other} to {whole}")
        )
        result = compute(f"{operation} {whole} {bits}, {right}")
        return self.like(compute(f"bitcast {whole} {result} to {self.kind}"))

    def by_library(self, name: str, *others: Operand) -> Self:
        """A function of the C library, lane by lane."""
        operands = [self.lift(x) for x in (self, *others)]
        results = [
            self.f.external("double", name, *(("double", x.lane(lane)) for x in operands))
            for lane in range(self.width)
        ]
        return self.assemble(self.f, results)

    # Across the lanes.

    def lane(self, lane: int) -> str:
        return self.f.compute(f"extractelement {self}, i32 {lane}")

    @classmethod
    def assemble(cls, f: Function, scalars: Sequence[str]) -> Self:
        vector = cls(f, len(scalars), "poison")
        for lane, scalar in enumerate(scalars):
            vector = vector.like(f.compute(f"insertelement {vector}, double {scalar}, i32 {lane}"))
        return vector

    def pick(self, lanes: Sequence[int], other: Operand = 0.0) -> Self:
        """The chosen lanes, counting on from this vector's into the other's."""
        chosen = ", ".join(f"i32 {lane}" for lane in lanes)
        shuffle = f"shufflevector {self}, {self.lift(other)}, <{len(lanes)} x i32> <{chosen}>"
        return self.like(self.f.compute(shuffle), len(lanes))

    def resized(self, width: int) -> Self:
        """The first lanes, followed by zeros if there are too few."""
        return (
            self if width == self.width else self.pick([min(i, self.width) for i in range(width)])
        )

    def spread(self, width: int) -> Self:
        return self.pick([0] * width)

    def summed(self) -> Self:
        name, start = f"llvm.vector.reduce.fadd.v{self.width}f64", ("double", "-0.0")
        result = self.f.external("double", name, start, (self.kind, self.name), flags="reassoc")
        return self.assemble(self.f, [result])

    __lt__, __le__ = _comparison("olt"), _comparison("ole")
    __gt__, __ge__ = _comparison("ogt"), _comparison("oge")
    __eq__, __ne__ = _comparison("oeq"), _comparison("une")
    __bool__ = _undecided


def _logic(name: str) -> Any:
    def combine(self: "Mask", other: Operand) -> "Mask":
        right = other.name if isinstance(other, Mask) else f"splat (i1 {int(bool(other))})"
        return Mask(self.lanes, self.lanes.f.compute(f"{name} {self}, {right}"))

    return combine


class Mask(Arithmetic):
    """A comparison's answer in each lane. Like a bool, it counts as 1 or 0 in arithmetic."""

    __slots__ = ("lanes", "name")

    def __init__(self, lanes: Lanes, name: str) -> None:
        self.lanes, self.name = lanes, name

    def __str__(self) -> str:
        return f"<{self.lanes.width} x i1> {self.name}"

    def _choose(self, if_true: Operand, if_false: Operand) -> Any:
        lanes = self.lanes
        choice = f"select {self}, {lanes.lift(if_true)}, {lanes.lift(if_false)}"
        return lanes.like(lanes.f.compute(choice))

    def _apply(self, op: Op, operands: Sequence[Number]) -> Number:
        return self.lanes._apply(op, operands)

    def anywhere(self) -> str:
        width = self.lanes.width
        name = f"llvm.vector.reduce.or.v{width}i1"
        return self.lanes.f.external("i1", name, (f"<{width} x i1>", self.name))

    __and__ = __rand__ = _logic("and")
    __or__ = __ror__ = _logic("or")
    __bool__ = _undecided
