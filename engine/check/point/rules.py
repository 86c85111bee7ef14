"""The first check: each node's partials against differences of that op's own forward formula.

It looks at one node at a time, so it names the faulty op and is immune to cancellation elsewhere.
"""

import contextlib
import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from chalkgrad.engine.compat.closure import Closure
from chalkgrad.engine.graph.view import op_of, slopes_of
from chalkgrad.engine.ops.definition import NeverRaises, Op
from chalkgrad.engine.plumbing.progress import Progress
from chalkgrad.engine.value import Value

from . import differences, richardson
from .differences import DEEP, FIRST, SIDES, Slope, close, is_kink, two_sided
from .precise import Precise, Precision
from .tape import Tape, preserved


class Partial(NamedTuple):
    """What is known about one edge."""

    rule: float  # what the backward pass uses
    slope: float  # the truth, as far as it is known
    faulty: bool = False
    singular: bool = False  # no one finite slope was found, so the chain rule promises nothing


class NodeCheck:
    """One op at one point."""

    def __init__(self, op: Op, xs: Sequence[float], y: float) -> None:
        self.op, self.xs, self.y = op, xs, y
        self.rules = [slope or 0.0 for slope in op.slopes_at(y, xs)]
        self.spread = differences.spread_of([*xs, y, *self.rules])
        self._levels: dict[int, tuple[Precision, list[Precise], Precise]] = {}
        self.floats_only = False

    def partials(self, positions: Sequence[int]) -> list[Partial]:
        """The verdict on the edges at these positions, and the bare rule for the others."""
        found = [Partial(rule, rule) for rule in self.rules]
        positions = [position for position in positions if math.isfinite(self.xs[position])]
        if math.isnan(self.y) or (type(self.op) is NeverRaises and math.isfinite(self.y)):
            return found  # the partials of +, - and * are operands and ones: nothing to measure
        try:
            if all(1e-12 < abs(self.rules[p]) < 1e12 for p in positions) and (
                positions and self._confirm(positions)
            ):
                return found
            for position in differences.unconfirmed(positions, self._confirm):
                found[position] = self._judge(position)
            self._level(FIRST)
        except Exception:  # the forward formula uses `math`, or needs floats in some other way
            self.floats_only = True
            for position in positions:
                found[position] = self._judge(position)
        # With a kink along one input, the slopes along the others are not the only valid rules.
        kinked = any(partial.singular and not partial.faulty for partial in found)
        return [Partial(p.rule, p.rule) if kinked and p.faulty else p for p in found]

    def _judge(self, position: int) -> Partial:
        rule = self.rules[position]
        left, right = (self._measure(position, side) for side in SIDES)
        slope = two_sided(left, right)
        if is_kink(left, right) or math.isnan(slope.value):
            return Partial(rule, rule, singular=True)
        singular = math.isinf(slope.value) or not (slope.sharp or self.floats_only)
        if slope.allows(rule):
            return Partial(rule, rule, singular=singular or not math.isfinite(rule))
        return Partial(rule, slope.rounded(), not self._is_rounding(position, slope), singular)

    def _measure(self, position: int, side: int) -> Slope:
        x, rule = self.xs[position], self.rules[position]
        if not self.floats_only:
            return differences.limit(functools.partial(self._quotient, {position: side}), rule)
        return richardson.slope_of(
            lambda step: self._on_floats(self._with(position, x + step)), x, side, rule
        )

    # In high precision.

    def _level(self, depth: int) -> tuple[Precision, list[Precise], Precise]:
        if depth not in self._levels:
            precision = differences.precision_for(depth, self.spread)
            xs = [precision(x) for x in self.xs]
            self._levels[depth] = precision, xs, precision.apply(self.op, xs)
        return self._levels[depth]

    def _quotient(self, moves: Mapping[int, float], depth: int) -> Precise:
        """Moves each of some inputs by its own multiple of one step, all to the same side."""
        precision, xs, y = self._level(depth)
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
            self._quotient({p: side * move for p, move in moves.items()}, FIRST).rounded()
            for side in SIDES
        )
        return math.isfinite(expected) and all(close(q, expected, 1e-13, 1e-13) for q in quotients)

    # A rule that misses may be a right formula that loses digits, as 1 - y*y does for tanh(20).

    def _is_rounding(self, position: int, slope: Slope) -> bool:
        """Whether it is right in high precision, or only as far off as rounding would put it."""
        x, rule = self.xs[position], self.rules[position]
        with contextlib.suppress(Exception):  # the op or its partial needs floats
            precision, xs, y = self._level(DEEP)
            precise = precision(self.op.partials_at(y, xs, [position])[0]).rounded()
            precise = 0.0 if self.op.closed_at(y, xs)[position] else precise
            # A rounded constant, such as 0.1, leaves a tiny miss where the rule's terms cancel.
            miss = abs(precise - slope.value)
            cancels = miss > 1e-19 or not close(rule, precise, 1e-13)
            if slope.allows(precise) or not (miss < 1e-14 and cancels):
                return slope.allows(precise)
        if not math.isfinite(rule):  # inf / inf, say: a rule may overflow where its op does not
            return differences.spread_of([*self.xs, self.y]) > 500 or abs(x) > 300
        if slope.allows(rule, slack=8 * self._noise_in_rule(position)):
            return True
        return slope.allows(rule, slack=richardson.lost_in_rule(x)) and self._holds_nearer(position)

    def _holds_nearer(self, position: int) -> bool:
        """A small error could be rounding or a mistake. A mistake shows at a moderate point too."""
        xs = self._with(position, math.copysign(0.6, self.xs[position]))
        y = self._on_floats(xs)
        if xs == list(self.xs) or not math.isfinite(y):
            return True
        return not NodeCheck(self.op, xs, y).partials([position])[position].faulty

    def _noise_in_rule(self, position: int) -> float:
        """Rounding makes a rule noisy from point to point, where a mistake leaves it smooth."""
        x, noise = self.xs[position], 0.0
        # Near 0, a term such as 1 - cos(x) stays the same over wide gaps and then steps.
        for power in range(-45, -8 if abs(x) < 0.01 else -26, 9):
            gap = max(2**power * min(abs(x), 1), math.ulp(x))
            a, b, c, d = (self._rule_at(position, x + gap * k) for k in (-3, -1, 1, 3))
            before, after = a - 2 * b + c, b - 2 * c + d
            if a != b and c != d and abs(after - before) > abs(after + before) / 4:
                noise = max(noise, abs(after - before))
        return noise

    def _with(self, position: int, x: float) -> list[float]:
        return [*self.xs[:position], x, *self.xs[position + 1 :]]

    def _on_floats(self, xs: Sequence[float]) -> float:
        try:
            return self.op.on_floats(xs)
        except Exception:
            return math.nan

    def _rule_at(self, position: int, x: float) -> float:
        xs = self._with(position, x)
        y = self._on_floats(xs)
        return math.nan if math.isnan(y) else self.op.slopes_at(y, xs)[position] or 0.0


class RuleChecks:
    """The first check on every node of a tape."""

    def __init__(self, tape: Tape, progress: Progress) -> None:
        self.partials: list[list[Partial]] = []
        self.opaque = set(tape.unreadable())  # the nodes that cannot run in high precision
        self.bad_closures: dict[int, str] = {}
        self.live = tape.after(tape.inputs)
        with preserved(value for value in tape.values if value is not None):
            for node, (op, sources) in enumerate(zip(tape.ops, tape.operands, strict=True)):
                progress.reach(node)
                if op is None or type(op) is str:
                    self.partials.append([Partial(s, s) for s in self._probe(tape, node)])
                    continue
                check = NodeCheck(op, tape.numbers_into(node), tape.numbers[node])
                self.partials.append(
                    check.partials([i for i, s in enumerate(sources) if s in self.live])
                )
                if check.floats_only:
                    self.opaque.add(node)
        self.faulty = [node for node, ps in enumerate(self.partials) if any(p.faulty for p in ps)]
        self.singular = [s for s, ps in enumerate(self.partials) if any(p.singular for p in ps)]

    def _probe(self, tape: Tape, node: int) -> list[float]:
        """The slopes that a node with no formula claims. Only new runs can test them."""
        value = tape.values[node]
        if value is None or op_of(value) is None:
            return [1.0] * len(tape.operands[node])
        slopes = [slope or 0.0 for slope in slopes_of(value)]
        by_hand = type(op_of(value)) is Closure and all(map(math.isfinite, slopes))
        if by_hand and node in self.live and (mistake := _mistake_in_closure(value, slopes)):
            self.bad_closures[node] = mistake
        return slopes


def _mistake_in_closure(value: Value, slopes: Sequence[float]) -> str:
    """A closure adds up the shares itself, so it can go wrong even with the right slopes."""
    sources = list(value._prev)

    def adds_shares(upstream: float, held: float) -> bool:
        for source in sources:
            source.grad = held
        value.grad = upstream
        value._backward()
        pairs = zip(sources, slopes, strict=True)
        return all(close(source.grad, held + upstream * slope) for source, slope in pairs)

    if not adds_shares(upstream=1.0, held=3 * max([1e-300, *map(abs, slopes)])):
        return "assigns its input's gradient (=) where it should add to it (+=)"
    if not adds_shares(upstream=-0.5, held=0.0):
        return "does not multiply by the upstream gradient, out.grad"
    return ""
