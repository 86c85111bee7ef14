"""The second check: a whole tape in high precision, both its gradient and its differences."""

import functools
import math
from collections.abc import Container, Mapping

from . import differences
from .differences import SHALLOW
from .precise import Precise, Precision, shaken
from .rules import RuleChecks
from .tape import Tape


class Replay:
    """The tape's numbers, worked out again at one precision.

    A node that needs floats keeps its recorded result, so only a tape with none can be `moved`.
    """

    def __init__(
        self, tape: Tape, rules: RuleChecks, precision: Precision, shake: Container[int | None] = ()
    ) -> None:
        self.tape, self.rules, self.precision = tape, rules, precision
        self.values: list[Precise] = []
        for node, (op, sources) in enumerate(zip(tape.ops, tape.operands, strict=True)):
            number = tape.numbers[node]
            if op is None or node in rules.opaque:
                value = precision(shaken(number) if node in shake else number)
            else:
                value = self._apply(node, [self.values[source] for source in sources])
            self.values.append(value)

    def _apply(self, node: int, xs: list[Precise]) -> Precise:
        try:
            return self.precision.apply(self.tape.ops[node], xs)
        except Exception:  # the op guards its own domain, or needs floats in this part of it
            return self.precision(math.nan)

    def moved(self, pushes: Mapping[int, Precise]) -> list[Precise]:
        """All the numbers when these amounts are added to those in these nodes."""
        values, changed = list(self.values), set[int]()
        for node in range(min(pushes, default=len(values)), len(values)):
            sources = self.tape.operands[node]
            if not changed.isdisjoint(sources):
                values[node] = self._apply(node, [values[source] for source in sources])
            elif node not in pushes:
                continue
            if node in pushes:
                values[node] += pushes[node]
            if values[node] != self.values[node]:
                changed.add(node)
        return values

    @functools.cached_property
    def gradients(self) -> list[Precise | None]:
        """Backpropagation in high precision. None is for a node that no open path reaches."""
        return self.tape.walk_back(self._slopes, {len(self.tape) - 1: self.precision(1)})

    def _slopes(self, node: int) -> list[Precise | float | None]:
        """By the op's rules, or as the first check measured them where the rules fall short."""
        op, sources = self.tape.ops[node], self.tape.operands[node]
        partials = self.rules.partials[node]
        measured: list[Precise | float | None] = [partial.slope for partial in partials]
        if node in self.rules.opaque or any(
            p.slope != p.rule and p.rule == p.rule for p in partials
        ):
            return measured
        y, xs = self.values[node], [self.values[source] for source in sources]
        try:
            slopes = op.partials_at(y, xs, range(len(xs)))
            return [
                None if shut else s for s, shut in zip(slopes, op.closed_at(y, xs), strict=True)
            ]
        except Exception:  # the partials need floats
            return measured


class Replays:
    """A tape at each precision that is asked for."""

    def __init__(self, tape: Tape, rules: RuleChecks) -> None:
        self.tape, self.rules = tape, rules
        slopes = [partial.rule for partials in rules.partials for partial in partials]
        self.spread = differences.spread_of([*tape.numbers, *slopes])
        self._replays: dict[tuple[int, frozenset[int | None]], Replay] = {}

    def at(self, depth: int, shake: frozenset[int | None] = frozenset()) -> Replay:
        """The numbers of the nodes in `shake` are moved by a few roundings."""
        if (depth, shake) not in self._replays:
            precision = differences.precision_for(depth, self.spread)
            self._replays[depth, shake] = Replay(self.tape, self.rules, precision, shake)
        return self._replays[depth, shake]

    def gradient(
        self, *nodes: int | None, depth: int = SHALLOW, shake: frozenset[int | None] = frozenset()
    ) -> float:
        """The sum of the gradients of these nodes."""
        gradients = self.at(depth, shake).gradients
        found = [gradients[node] for node in nodes if node is not None]
        return float(sum(each.number for each in found if each is not None))

    def quotient(self, rates: Mapping[int | None, float], side: int, depth: int) -> Precise:
        """The result's difference quotient, when the numbers in some nodes move at these rates."""
        replay, used = self.at(depth), [node for node in rates if node is not None]
        xs = [self.tape.numbers[node] for node in used]
        step = side * differences.step_at(depth, replay.precision, xs)
        moved = replay.moved({node: rates[node] * step for node in used})
        quotient: Precise = (moved[-1] - replay.values[-1]) / step
        return quotient

    def drift(self, node: int) -> float:
        """How far rounding had taken the recorded number from the true one."""
        exact = self.at(SHALLOW).values[node].rounded()
        return 0.0 if exact == self.tape.numbers[node] else abs(exact - self.tape.numbers[node])

    @functools.cached_property
    def sizes(self) -> list[float]:
        """For each node, what its gradient would be if no paths cancelled."""
        partials = self.rules.partials
        totals = self.tape.walk_back(lambda node: [abs(p.slope) or None for p in partials[node]])
        return [total or 0.0 for total in totals]
