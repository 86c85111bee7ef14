"""Weighing the three checks, for each input of one function at one point."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence

from ...plumbing.progress import Progress
from . import differences
from . import fault_messages as blame
from .differences import NEAR, SAME, SHARP, SIDES, Slope, is_kink, two_sided
from .replay import Replay
from .report import AGREES, NOT_FINITE, RANDOM, Report, Row, Verdict, figure, worst_of
from .reruns import Neighbourhood, moves_unrecorded
from .rules import RuleChecks
from .tape import Subject

FEW = 8  # up to this many inputs are each measured alone if floats must do it
_ENOUGH = 8  # once this many inputs have failed, the rest of a long list is left unmeasured
_REPEATS = 24  # runs at the same point, before a fault is believed not to be chance


class Judge:
    """Fills in a row for each input. `_weigh` is where a verdict is decided."""

    def __init__(
        self, subject: Subject, names: Sequence[str], rtol: float, progress: Progress
    ) -> None:
        self.subject, self.tape, self.progress = subject, subject.tape, progress
        self.rules = RuleChecks(self.tape, progress)
        self.replay = Replay(self.tape, self.rules)
        self.rows = list(map(Row, names, subject.point, subject.gradient))
        self.largest = max(filter(math.isfinite, map(abs, subject.gradient)), default=0.0)
        self.allowed = rtol * self.largest
        self.bad_moves: list[int] = []  # a node with no formula that defies its rule, if any does

    def report(self) -> Report:
        value, blank, obstacle = self.tape.numbers[-1], list(self.rows), self._obstacle()
        if not obstacle:
            self.bad_moves = self._find_bad_move()
            self._measure_rows()
        worst, fault = worst_of(self.rows), self._fault()
        # Chance can make two runs alike, and what differs in a third then looks like a fault.
        if fault or worst.verdict != "right":
            self.subject.repeatable &= all(
                self.tape.repeats(self.subject.record({})) for _ in range(_REPEATS)
            )
        if not self.subject.repeatable:
            return Report("inconclusive", RANDOM, value, blank)
        if fault and not (self.allowed and worst.verdict != "wrong"):
            return Report("wrong", fault[0], value, self.rows, self.tape.name(fault[1]))
        return Report(worst.verdict, obstacle or worst.message, value, self.rows, worst.op)

    def _fault(self) -> tuple[str, int] | None:
        """A faulty rule and its node. It counts even if the rest of the function hides it."""
        for node in [*self.rules.faulty, *self.rules.bad_closures]:
            return blame.bad_rule(self.tape, self.rules, node), node
        for words, culprit in (blame.bad_move(self.tape, node) for node in self.bad_moves):
            if culprit is not None and worst_of(self.rows).verdict != "wrong":
                return f"In this graph, {words}.", culprit
        return None

    def _find_bad_move(self) -> list[int]:
        nodes = self.tape.unreadable()
        sides = self._sides(self._blend(range(len(self.rows)))) if nodes else []
        suspects = differences.unconfirmed(nodes, lambda some: not moves_unrecorded(sides, some))
        return next(([node] for node in suspects if moves_unrecorded(sides, [node])), [])

    def _obstacle(self) -> str:
        if not self.subject.repeatable:
            return RANDOM
        if not all(map(math.isfinite, self.subject.point)):
            return NOT_FINITE
        if not (math.isfinite(self.tape.numbers[-1]) or abs(self.replay.values[-1]) < math.inf):
            return f"f is {self.tape.numbers[-1]} here, so it has no slope."
        return ""

    def _measure_rows(self) -> None:
        """Those that seem right are confirmed in groups. The others are each measured alone."""
        everyone = range(len(self.rows))
        plain = [i for i in everyone if self._seems_right(i)]
        others, failures = sorted(set(everyone).difference(plain)), 0
        for index in itertools.chain(differences.unconfirmed(plain, self._confirm), others):
            self.rows[index] = self._judge(index)
            failures += self.rows[index].verdict != "right"
            if failures == _ENOUGH:
                return

    def _sides(self, weights: Mapping[int, float]) -> list[Neighbourhood]:
        self.progress.reach(len(self.tape) + sum(row.left is not None for row in self.rows))
        return [Neighbourhood(self.subject, self.replay, weights, side) for side in SIDES]

    # Many inputs at once.

    def _seems_right(self, index: int) -> bool:
        """Whether the float gradient matches the precise one, which then remains to be proved."""
        node = self.tape.inputs[index]
        exact = self.replay.gradient(node)
        claimed = self.rows[index].gradient
        return math.isfinite(exact) and self._is_near(Slope(exact), claimed, node, SAME)

    def _blend(self, group: Sequence[int]) -> dict[int, float]:
        if len(group) == 1:
            return {group[0]: 1.0}
        blend = zip(group, differences.blend(len(group)), strict=True)
        return {i: weight * max(1.0, abs(self.subject.point[i])) for i, weight in blend}

    def _confirm(self, group: Sequence[int]) -> bool:
        exact = {i: self.replay.gradient(self.tape.inputs[i]) for i in group}
        weights = self._blend(group)
        shares = [weights[i] * exact[i] for i in group]
        expected, size = sum(shares), sum(map(abs, shares))

        for side in self._sides(weights):
            if side.in_floats and len(self.rows) <= FEW:
                return False
            slope = side.slope(expected)
            if slope.error > SHARP * size or not slope.allows(expected, slack=1e-13 * size + 1e-25):
                return False
        for i in group:
            self.rows[i] = Row(*self.rows[i][:3], exact[i], exact[i], "right", f"{AGREES}.")
        return True

    # One input.

    def _judge(self, index: int) -> Row:
        row = self.rows[index]
        sides = self._sides({index: 1.0})
        slopes = [side.slope(row.gradient) for side in sides]
        left, right = (None if slope.error == math.inf else slope.rounded() for slope in slopes)
        row = row._replace(left=left, right=right)
        verdict, message, culprit = self._weigh(row, self.tape.inputs[index], sides, *slopes)
        op = None if culprit is None else self.tape.name(culprit)
        return row._replace(verdict=verdict, message=message, op=op)

    def _weigh(
        self, row: Row, node: int | None, sides: Sequence[Neighbourhood], left: Slope, right: Slope
    ) -> tuple[Verdict, str, int | None]:
        """The verdict, its reason, and the node to blame."""
        slope, in_floats = two_sided(left, right), any(side.in_floats for side in sides)
        after = self.tape.after([node, *(leak for side in sides for leak in side.leaks)])
        corner = next((s for s in self.rules.singular if s in after), None)
        if is_kink(left, right):
            shape = "jumps" if left.jumps or right.jumps else "has a kink"
            where = "" if corner is None else f", at {self.tape.describe(corner)}"
            return "kink", f"f {shape} here{where}: {row.sides_differ()}", corner
        if math.isnan(slope.value):
            if not abs(self.replay.values[-1]) < math.inf:
                return "ill-conditioned", "Only rounding gives f a value at this point.", None
            return "inconclusive", f"f is undefined on both sides of {row.name}.", corner
        if abs(slope.value - row.gradient) + slope.error < self.allowed:
            return "right", f"{AGREES}, within rtol.", None

        numbers = (
            f"The gradient for {row.name} is {figure(row.gradient)}, "
            f"but the slope is {figure(slope.rounded())}"
        )
        missed = not slope.allows(row.gradient, slack=self.replay.cancelled(node) + self.allowed)
        if missed and not self._is_only_rounding(node, slope, after):
            # Floats may not resolve a kink at a tiny x, so there f is not known to be smooth.
            smooth = left.sharp and right.sharp and not (in_floats and 0 < abs(row.at) < 1e-11)
            cause, culprit = self._cause(after, sides, corner if smooth else None)
            if cause:
                return "wrong", f"{numbers}: {cause}.", culprit
        sharp = slope.sharp or slope.error <= SHARP * self.largest
        # In floats, a slope shares the function's rounding, so the precise gradient must agree.
        if not sharp or (in_floats and not self._is_only_rounding(node, slope, after)):
            rough = [s for s in sorted(self.rules.opaque) if s in after]
            what = f"{self.tape.describe(rough[0])} runs on floats alone, and " if rough else ""
            message = f"{what}the slope in {row.name} cannot be measured finely enough here."
            return "inconclusive", message if rough else message[0].upper() + message[1:], None
        if not self._is_near(slope, row.gradient, node, NEAR):
            lost = blame.lost_digits(self.replay, after) or "rounding is magnified on the way"
            return "ill-conditioned", f"{numbers}. No rule is at fault: {lost}.", None
        return "right", f"{AGREES}.", None

    def _is_only_rounding(self, node: int | None, slope: Slope, after: set[int]) -> bool:
        """Whether no rule is at fault, and the backward pass comes out right in high precision."""
        if after.intersection([*self.rules.faulty, *self.rules.bad_closures]):
            return False
        return slope.allows(self.replay.gradient(node), SAME, self.replay.cancelled(node))

    def _cause(
        self, after: set[int], sides: Sequence[Neighbourhood], corner: int | None
    ) -> tuple[str, int | None]:
        """Why a gradient differs from the slope, and the node to blame. Empty if none is found."""
        for culprit in after.intersection([*self.rules.faulty, *self.rules.bad_closures]):
            return f"the rule of {self.tape.describe(culprit)} is wrong", culprit
        for side in sides:
            for leak in side.leaks:
                if moves_unrecorded([side], [leak]):
                    return blame.leak(self.tape, leak)
        for culprit in self.bad_moves:
            if moves_unrecorded(sides, [culprit]):
                return blame.bad_move(self.tape, culprit)
        if any(side.branches for side in sides):
            return "f takes a branch at this very point whose slope is not that of f", None
        # A corner that only rounding reached is no fault of the function's.
        if corner is not None and not any(map(self.replay.drift, self.tape.operands[corner])):
            return blame.broken_chain(self.tape, corner), corner
        return "", None

    def _is_near(self, slope: Slope, gradient: float, node: int | None, tolerance: float) -> bool:
        if slope.allows(gradient, tolerance, self.replay.cancelled(node) + self.allowed):
            return True
        # At a minimum the gradient is all rounding, though no node has lost many digits.
        return slope.allows(gradient, slack=1e-12) and not self._has_lost_digits

    @functools.cached_property
    def _has_lost_digits(self) -> bool:
        return bool(blame.lost_digits(self.replay, self.rules.live, least=1e-12))
