"""The second check: backpropagation again, in high precision, with the slopes that were measured.

Where every op is smooth, the chain rule makes this the function's true slope.
"""

import functools
import math

from .differences import SHALLOW, precision_for, spread_of
from .precise import Precise
from .rules import RuleChecks
from .tape import Tape


class Replay:
    """The tape's numbers, worked out again. A node that needs floats keeps its recorded result."""

    def __init__(self, tape: Tape, rules: RuleChecks) -> None:
        self.tape, self.rules = tape, rules
        slopes = [partial.rule for partials in rules.partials for partial in partials]
        self.precision = precision_for(SHALLOW, spread_of([*tape.numbers, *slopes]))
        self.values: list[Precise] = []
        for node in range(len(tape)):
            self.values.append(self._value(node))
        self._gradients = tape.walk_back(self._slopes, {len(tape) - 1: self.precision(1)})

    def _value(self, node: int) -> Precise:
        op = self.tape.ops[node]
        if op is None or node in self.rules.opaque:
            return self.precision(self.tape.numbers[node])
        try:
            return self.precision.apply(op, [self.values[x] for x in self.tape.operands[node]])
        except Exception:  # the op guards its own domain, or needs floats in this part of it
            return self.precision(math.nan)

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
