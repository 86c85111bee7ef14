"""The first check: each node's partials against differences of that op's own forward formula.

It looks at one node at a time, so it names the faulty op and is immune to cancellation elsewhere.
"""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from chalkgrad.engine.compat.closure import Closure
from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.value import Value

from . import differences, richardson, rounding
from .differences import DEEP, FIRST, SHALLOW, SIDES, UNKNOWN, Slope, close, is_kink, two_sided
from .precise import Precise, Precision
from .tape import Tape, preserved


class Partial(NamedTuple):
    """What is known about one edge."""

    rule: float  # what the backward pass uses
    slope: float  # the truth, as far as it is known
    doubt: float = 0.0  # how far off that may be
    faulty: bool = False
    singular: bool = False  # a kink or an infinite slope, where the chain rule promises nothing


class NodeCheck:
    """One op at one point."""

    def __init__(self, op: Op, xs: Sequence[float], y: float) -> None:
        self.op, self.xs, self.y = op, xs, y
        self.rules = [slope or 0.0 for slope in op.slopes_at(y, xs)]
        self.spread = differences.spread_of([*xs, y])
        self._levels: dict[tuple[int, bool], tuple[Precision, list[Precise], Precise]] = {}
        self.floats_only = False

    def partials(self, positions: Sequence[int]) -> list[Partial]:
        """The verdict on the edges at these positions, and the bare rule for the others."""
        found = [Partial(rule, rule) for rule in self.rules]
        positions = [position for position in positions if math.isfinite(self.xs[position])]
        if math.isnan(self.y):
            return found
        try:
            for position in differences.unconfirmed(positions, self._confirm):
                found[position] = self._judge(position)
            self._level(FIRST)
        except Exception:  # the forward formula uses `math`, or needs floats in some other way
            self.floats_only = True
            for position in positions:
                found[position] = self._judge(position)
        return found

    def _judge(self, position: int) -> Partial:
        rule = self.rules[position]
        left, right = (self._measure(position, side) for side in SIDES)
        slope = two_sided(left, right)
        if is_kink(left, right) and self._is_sparse(position):
            return Partial(rule, rule, math.inf)
        if is_kink(left, right) or math.isnan(slope.value):
            return Partial(rule, rule, singular=True)
        singular = math.isinf(slope.value) or math.isnan(left.value + right.value)
        if slope.allows(rule):
            doubt = slope.error if self.floats_only and not slope.sharp else 0.0
            return Partial(rule, rule, doubt, singular=singular or not math.isfinite(rule))
        faulty = not self._is_rounding(position, slope)
        if self._forward_is_lost(position, slope) if faulty else self._is_sparse(position):
            return Partial(rule, rule, math.inf)
        return Partial(rule, slope.value, 0.0 if slope.sharp else slope.error, faulty, singular)

    def _measure(self, position: int, side: int) -> Slope:
        x, rule = self.xs[position], self.rules[position]
        if not self.floats_only:
            return differences.limit(functools.partial(self._quotient, {position: side}), rule)
        steps = richardson.ladder(x, side)
        return richardson.slope_of(self._course(position), steps, x, self.y, rule)

    # In high precision.

    def _level(self, depth: int, shake: bool = False) -> tuple[Precision, list[Precise], Precise]:
        if (depth, shake) not in self._levels:
            precision = differences.precision_for(depth, self.spread, shake)
            xs = [precision(x) for x in self.xs]
            self._levels[depth, shake] = precision, xs, precision.apply(self.op, xs)
        return self._levels[depth, shake]

    def _quotient(self, moves: Mapping[int, float], depth: int, shake: bool = False) -> Precise:
        """Moves each of some inputs by its own multiple of one step, all to the same side."""
        precision, xs, y = self._level(depth, shake)
        step = differences.step_at(depth, precision, [self.xs[position] for position in moves])
        moved = list(xs)
        for position, move in moves.items():
            moved[position] = precision(xs[position].number + step.number * move)
        try:
            change = precision.apply(self.op, moved).number - y.number
        except (ArithmeticError, ValueError, AssertionError):  # the op guards its own domain
            return precision(math.nan)
        return precision(change / (step.number if next(iter(moves.values())) > 0 else -step.number))

    def _confirm(self, positions: Sequence[int]) -> bool:
        """Check many partials at once, as a sum of n inputs would otherwise cost n * n."""
        # Each is weighted to count about the same, so that a large one cannot hide a small one.
        sizes = [min(max(abs(self.rules[position]), 1e-12), 1e12) or 1 for position in positions]
        moves = {
            position: weight / size if self.rules[position] else weight
            for position, weight, size in zip(
                positions, differences.blend(len(positions)), sizes, strict=True
            )
        }
        expected = sum(move * self.rules[position] for position, move in moves.items())
        quotients = (
            self._quotient({p: side * move for p, move in moves.items()}, depth).rounded()
            for side, depth in zip(SIDES, (FIRST, SHALLOW), strict=True)
        )
        return math.isfinite(expected) and all(close(q, expected, 1e-13, 1e-13) for q in quotients)

    def _precise_rule(self, position: int, shake: bool = False) -> float:
        precision, xs, y = self._level(DEEP, shake)
        if self.op.closed_at(y, xs)[position]:
            return 0.0
        return precision(self.op.partials_at(y, xs, [position])[0]).rounded()

    # A rule that misses may be a right formula that loses digits, as 1 - y*y does for tanh(20).

    def _is_rounding(self, position: int, slope: Slope) -> bool:
        if self.floats_only:
            return self._looks_like_rounding(position, slope)
        try:
            rule, shaken = (self._precise_rule(position, shake) for shake in (False, True))
        except Exception:  # the partial needs floats
            return self._looks_like_rounding(position, slope)
        if slope.allows(rule):
            return True
        there = self._quotient({position: 1}, DEEP, shake=True).rounded()
        slack = 8 * (abs(shaken - rule) + abs(there - slope.value))
        return math.isfinite(slack) and slope.allows(rule, slack=slack)

    def _looks_like_rounding(self, position: int, slope: Slope, retry: bool = True) -> bool:
        """For a rule that runs on floats alone: is it only as far off as rounding would put it?"""
        x, rule = self.xs[position], self.rules[position]
        if not math.isfinite(rule):  # inf / inf, say: a rule may overflow where its op does not
            return self.spread > 500 or abs(x) > 300
        if slope.allows(rule, slack=8 * self._raggedness(position)):
            return True
        small = slope.allows(rule, slack=rounding.in_rule(x))
        if not (small or self._is_sparse(position)):
            return False
        # So small an error could be either. A mistake shows at more moderate points too.
        return not retry or all(
            other._looks_like_rounding(position, there, retry=False)
            for other, there in self._moderate_points(position)
        )

    def _forward_is_lost(self, position: int, slope: Slope) -> bool:
        """Whether the slope that the rule misses is made by rounding in the forward formula."""
        if not (self.floats_only and self._has_teeth(position, slope)):
            return False
        # Teeth may be meant, as in x % 1. A mistake then shows where the formula is smooth too.
        agreed = False
        for other, there in self._moderate_points(position):
            agreed = other._looks_like_rounding(position, there, retry=False)
            if not (agreed or other._has_teeth(position, there)):
                return False
        return agreed

    def _has_teeth(self, position: int, slope: Slope) -> bool:
        x, rule, course = self.xs[position], self.rules[position], self._course(position)
        towards_0 = [-x / 2, -x * 0.9] if x else []  # one tooth can be wider than a ladder is long
        ladders = [*(richardson.ladder(x, side) for side in SIDES), towards_0]
        return any(rounding.has_teeth(course, steps, slope.value, rule) for steps in ladders)

    def _moderate_points(self, position: int) -> Iterator[tuple["NodeCheck", Slope]]:
        """The same op, and its slope, as one input moves by stages to an ordinary size."""
        x = self.xs[position]
        for size in (abs(x) ** 0.8, abs(x) ** 0.5, abs(x) ** 0.1, 0.6) if x else ():
            xs = self._with(position, math.copysign(size, x))
            y = self._on_floats(xs)
            if math.isfinite(y):
                other = NodeCheck(self.op, xs, y)
                other.floats_only = self.floats_only
                left, right = (other._measure(position, side) for side in SIDES)
                yield other, UNKNOWN if is_kink(left, right) else two_sided(left, right)

    def _is_sparse(self, position: int) -> bool:
        return self.floats_only and abs(self.xs[position]) > richardson.SPARSE

    def _raggedness(self, position: int) -> float:
        """Rounding makes a rule ragged from point to point, where a mistake leaves it smooth."""
        x, ragged = self.xs[position], 0.0
        # Near 0, a term such as 1 - cos(x) stays the same over wide gaps and then steps.
        for power in range(-45, -8 if abs(x) < 0.01 else -26, 9):
            gap = max(2**power * min(abs(x), 1), math.ulp(x))
            a, b, c, d = (self._rule_at(position, x + gap * k) for k in (-3, -1, 1, 3))
            before, after = a - 2 * b + c, b - 2 * c + d
            if a != b and c != d and abs(after - before) > abs(after + before) / 4:
                ragged = max(ragged, abs(after - before))
        return ragged

    def _with(self, position: int, x: float) -> list[float]:
        return [*self.xs[:position], x, *self.xs[position + 1 :]]

    def _course(self, position: int) -> rounding.Course:
        return lambda step: self._on_floats(self._with(position, self.xs[position] + step))

    def _on_floats(self, xs: Sequence[float]) -> float:
        try:
            return self.op.on_floats(xs)
        except Exception:
            return math.nan

    def _rule_at(self, position: int, x: float) -> float:
        xs = self._with(position, x)
        y = self._on_floats(xs)
        return math.nan if math.isnan(y) else self.op.slopes_at(y, xs)[position] or 0.0


class Rules:
    """The first check on every node of a tape."""

    def __init__(self, tape: Tape) -> None:
        self.partials: list[list[Partial]] = []
        self.opaque = set(tape.unreadable())  # the nodes that cannot run in high precision
        self.habits: dict[int, str] = {}
        live = tape.downstream(tape.inputs)
        with preserved(node for node in tape.nodes if node is not None):
            for slot, (op, sources) in enumerate(tape.entries):
                if op is None or type(op) is str:
                    self.partials.append([Partial(s, s) for s in self._probe(tape, slot)])
                    continue
                check = NodeCheck(op, tape.operands(slot), tape.numbers[slot])
                self.partials.append(
                    check.partials([i for i, s in enumerate(sources) if s in live])
                )
                if check.floats_only:
                    self.opaque.add(slot)
        self.faulty = [slot for slot, ps in enumerate(self.partials) if any(p.faulty for p in ps)]
        self.singular = [s for s, ps in enumerate(self.partials) if any(p.singular for p in ps)]

    def _probe(self, tape: Tape, slot: int) -> list[float]:
        """The slopes that a node with no formula claims. Only new runs can test them."""
        node = tape.nodes[slot]
        if node is None or node._rule is None:
            return [1.0] * len(tape.entries[slot].sources)
        if type(node._rule) is not Closure:
            return NodeCheck(node._rule, tape.operands(slot), tape.numbers[slot]).rules
        slopes: list[float] = node._rule.probe(node)
        if all(map(math.isfinite, slopes)) and (habit := _bad_habit(node, slopes)):
            self.habits[slot] = habit
        return slopes


def _bad_habit(node: Value, slopes: Sequence[float]) -> str:
    """A closure adds up the shares itself, so it can go wrong even with the right slopes."""
    sources = list(node._prev)

    def adds_shares(upstream: float, held: float) -> bool:
        for source in sources:
            source.grad = held
        node.grad = upstream
        node._backward()
        pairs = zip(sources, slopes, strict=True)
        return all(close(source.grad, held + upstream * slope) for source, slope in pairs)

    if not adds_shares(upstream=1.0, held=3 * max([1e-300, *map(abs, slopes)])):
        return "assigns its input's gradient (=) where it should add to it (+=)"
    if not adds_shares(upstream=-0.5, held=0.0):
        return "does not multiply by the upstream gradient, out.grad"
    return ""
