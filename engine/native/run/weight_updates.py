"""An optimiser's rule as machine code, in two forms.

The plain update leaves the optimiser's memory and the gradient as Python would. The quick one is
for the steps that nobody looks at: it updates a matrix while its gradient is still in registers,
and leaves out a memory that a setting of 0 makes idle, like the velocity with no momentum.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from chalkgrad.engine.stand_ins.reals import Number

from ..emit.ir import Function, Integer
from ..emit.loads_and_stores import Pointer, Tally
from ..emit.product_calls import to_weights
from ..emit.products import Put
from ..emit.vector import Vector, collecting
from ..emit.workspace import Workspace
from ..plan.memory_layout import Layout, Zone

_WEIGHTS_IN_CACHE = 2**15
_WORTH_SHARING = 2**13  # weights


class UpdateRule(NamedTuple):
    """An optimiser's formulas, and how many numbers they take."""

    coefficients: Callable[..., Sequence[Number]]
    update: Callable[..., Sequence[Number]]
    settings: int
    memory: int
    zeros: tuple[int, ...] = ()  # the settings that are expected to stay 0
    needs_largest_gradient: bool = False  # as one more coefficient


class _Zero(float):
    """A setting of 0, which drops out of the formulas. The optimiser's memories are finite."""

    def __mul__(self, other: Number) -> Number:
        return self

    def __add__(self, other: Number) -> Number:
        return other

    def __sub__(self, other: Number) -> Number:
        return -other


class Updates:
    """Writes three functions: `prepare`, and to follow it either `plain_update` or `quick`."""

    def __init__(self, space: Workspace, rule: UpdateRule) -> None:
        self._space, self._rule = space, rule
        layout = self._layout = space.layout
        self._weights = layout.zones[Zone.TRAINED]
        count = len(self._weights)
        self.rows = [self._weights.start, *(layout.reserve(count) for _ in range(rule.memory))]
        self.steps, self.last_gradients = layout.reserve(1), layout.reserve(count)
        self._write_prepare()
        f = Function(space.module, "ptr %memory")
        self._update_from_memory(Pointer(f, "%memory"), [self._weights], quick=False)
        f.finish("plain_update")
        self.quick = self._write_quick()

    def _write_prepare(self) -> None:
        """It counts the step, and works out the coefficients from that step's settings."""
        rule = self._rule
        f = Function(self._space.module, "ptr %memory, ptr %settings")
        memory = Pointer(f, "%memory")
        step = memory.at(self.steps).load() + 1
        memory.at(self.steps).store(step)
        settings = [Pointer(f, "%settings").at(i).load() for i in range(rule.settings)]
        with collecting(suspects := list[Vector]()):
            coefficients = [step.lift(c) for c in rule.coefficients(settings, step)]
        trouble = Tally(f, 1)
        trouble.watch(suspects)
        trouble.report(memory.at(Layout.TROUBLE))
        self._zeros = [any(c is settings[i] for i in rule.zeros) for c in coefficients]
        self._zeros += [False] * rule.needs_largest_gradient
        self._coefficients = self._layout.reserve(len(self._zeros))
        for i, coefficient in enumerate(coefficients):
            memory.at(self._coefficients + i).store(coefficient)
        f.finish("prepare")

    def _write_quick(self) -> str:
        space, rest, start = self._space, [], self._weights.start
        f = Function(space.module, "ptr %memory")
        memory = Pointer(f, "%memory")
        matrices = sorted(space.put_off, key=lambda matrix: self._layout.of(matrix.weights))
        # A long rule would be written out in every kernel, which only a large matrix repays.
        is_slow_to_compile = self._rule.memory > 1 and len(self._weights) < _WEIGHTS_IN_CACHE
        if is_slow_to_compile or self._rule.needs_largest_gradient:
            memory.run([to_weights(space, matrix) for matrix in matrices])
            matrices = []
        ending = functools.partial(self._updating, quick=True)
        for matrix in matrices:
            memory.run([to_weights(space, matrix, ending)])
            rest.append(range(start, self._layout.of(matrix.weights)))
            start = rest[-1].stop + len(matrix.weights)
        self._update_from_memory(memory, [*rest, range(start, self._weights.stop)], quick=True)
        return f.finish()

    def _update_from_memory(self, memory: Pointer, parts: list[range], quick: bool) -> None:
        """Update these weights from the gradients that have been added up, and clear those."""
        lanes, to_gradient = self._space.cpu.lanes, self._layout.to_gradient
        if self._rule.needs_largest_gradient:
            self._find_largest_gradient(memory)

        def piece(first: int, memory: Pointer, start: Integer, count: int) -> None:
            with self._updating(memory, lanes, quick) as update:
                for offset, width in memory.f.blocks(count, lanes):
                    place = memory.at(start).at(offset).at(first + to_gradient)
                    gradient = place.load(width)
                    update(place, gradient)
                    place.store(gradient.lift(0.0))
                    if not quick:
                        place.at(self.last_gradients - first - to_gradient).store(gradient)

        team = self._space.team  # an update is too little work to call for threads by itself
        for part in filter(None, parts):
            if team.has_work and len(part) >= _WORTH_SHARING:
                team.share(memory, len(part), lanes, functools.partial(piece, part.start))
            else:
                piece(part.start, memory, 0, len(part))

    def _find_largest_gradient(self, memory: Pointer) -> None:
        lanes, gradients = self._space.cpu.lanes, self._weights.start + self._layout.to_gradient
        tally = Tally(memory.f, lanes)
        for offset, width in memory.f.blocks(len(self._weights), lanes):
            size = abs(memory.at(offset).at(gradients).load(width)).resized(lanes)
            tally.set(size.intrinsic("maxnum", tally.value))
        sizes = [tally.value.pick([lane]) for lane in range(lanes)]
        largest = functools.reduce(lambda a, b: a.intrinsic("maxnum", b), sizes)
        memory.at(self._coefficients + len(self._zeros) - 1).store(largest)

    @contextlib.contextmanager
    def _updating(self, memory: Pointer, lanes: int, quick: bool) -> Iterator[Put]:
        """Gives a function that updates some weights, from their gradient and its usual place."""
        f, trouble = memory.f, Tally(memory.f, lanes)
        spread = [
            None if quick and is_zero else memory.at(self._coefficients + i).broadcast(lanes)
            for i, is_zero in enumerate(self._zeros)
        ]

        def update(place: Pointer, gradient: Vector) -> None:
            width, to_weight = gradient.width, -self._layout.to_gradient - self.rows[0]
            places = [place.at(to_weight + row) for row in self.rows]
            weight, *remembered = olds = [place.load(width) for place in places]
            coefficients = [_Zero() if c is None else c.resized(width) for c in spread]
            mark = f.mark()
            news = [
                weight.lift(new)
                for new in self._rule.update(weight, gradient, remembered, coefficients)
            ]
            read = f.registers_since(mark) | {new.name for new in news}
            for place, old, new in zip(places, olds, news, strict=True):
                if old is weight or old.name in read or not quick:
                    place.store(new)
                    trouble.add(new)  # which leaves the sum inf or NaN if this is

        yield update
        trouble.set(trouble.value * 0.0)
        trouble.report(memory.at(Layout.TROUBLE))
