"""The second check: backpropagation again, in high precision, with the slopes that were measured.

Where every op is smooth, the chain rule makes this the function's true slope. Past a kink or an
infinite slope it promises nothing, so there the whole tape is differenced.
"""

import functools
import math
from collections.abc import Mapping, Sequence

from .differences import SHALLOW, precision_for, spread_of, step_at
from .precise import Precise, Precision
from .rules import RuleChecks
from .tape import Tape


class Replay:
    """The tape's numbers, worked out again. A node that needs floats keeps its recorded result."""

    def __init__(self, tape: Tape, rules: RuleChecks) -> None:
        self.tape, self.rules = tape, rules
        slopes = [partial.rule for partials in rules.partials for partial in partials]
        self._spread = spread_of([*tape.numbers, *slopes])
        self._runs: dict[int, list[Precise]] = {}
        self.values = self._run(SHALLOW)
        self._gradients = tape.walk_back(self._slopes, {len(tape) - 1: self.values[0].precision(1)})

    def _run(self, depth: int) -> list[Precise]:
        if depth not in self._runs:
            values, precision = self._runs.setdefault(depth, []), precision_for(depth, self._spread)
            for node in range(len(self.tape)):
                values.append(self._value(node, values, precision))
        return self._runs[depth]

    def _value(self, node: int, values: Sequence[Precise], precision: Precision) -> Precise:
        op = self.tape.ops[node]
        if op is None or node in self.rules.opaque:
            return precision(self.tape.numbers[node])
        try:
            return precision.apply(op, [values[x] for x in self.tape.operands[node]])
        except Exception:  # the op guards its own domain, or needs floats in this part of it
            return precision(math.nan)

    def quotient(self, rates: Mapping[int, float], side: int, depth: int) -> Precise:
        """The result's difference quotient, when these nodes move at these rates."""
        before, precision = self._run(depth), precision_for(depth, self._spread)
        step = side * step_at(depth, precision, [self.tape.numbers[node] for node in rates])
        after, moved = list(before), set[int]()
        for node, sources in enumerate(self.tape.operands):
            if not moved.isdisjoint(sources):
                after[node] = self._value(node, after, precision)
            if node in rates:
                after[node] += rates[node] * step
            if after[node].number is not before[node].number and after[node] != before[node]:
                moved.add(node)
        return precision((after[-1] - before[-1]) / step)

    def _slopes(self, node: int) -> list[Precise | float | None]:
        """By the op's rules, or as the first check measured them where the rules fall short."""
        op, sources = self.tape.ops[node], self.tape.operands[node]
        partials = self.rules.partials[node]
        measured: list[Precise | float | None] = [partial.slope for partial in partials]
        short = any(p.faulty or (p.slope != p.rule and p.rule == p.rule) for p in partials)
        if short or node in self.rules.opaque:
            return measured
        y, xs = self.values[node], [self.values[source] for source in sources]
        try:
            slopes = op.partials_at(y, xs, range(len(xs)))
            return [
                None if shut else s for s, shut in zip(slopes, op.closed_at(y, xs), strict=True)
            ]
        except Exception:  # the partials need floats
            return measured

    def gradient(self, *nodes: int | None) -> float:
        """The sum of the gradients of these nodes. None is an input that f does not use."""
        found = [self._gradients[node] for node in nodes if node is not None]
        return float(sum(each.number for each in found if each is not None))

    def drift(self, node: int) -> float:
        """How far rounding had taken the recorded number from the true one."""
        exact = self.values[node].rounded()
        return 0.0 if exact == self.tape.numbers[node] else abs(exact - self.tape.numbers[node])

    def cancelled(self, node: int | None) -> float:
        """What rounding leaves of a gradient whose shares cancel, as in sin(x)² + cos(x)²."""
        return 0.0 if node is None else min(1e-12, 1e-14 * (self._sizes[node] or 0.0))

    @functools.cached_property
    def _sizes(self) -> list[float | None]:
        partials = self.rules.partials
        return self.tape.walk_back(lambda node: [abs(p.slope) or None for p in partials[node]])
