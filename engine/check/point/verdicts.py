"""Weighing the three checks, for each input of one function at one point."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from ...plumbing.progress import Progress
from . import differences
from . import fault_messages as blame
from .differences import DEEP, NEAR, SAME, SHALLOW, SHARP, SIDES, Slope, close, is_kink, two_sided
from .precise import Precise
from .replay import Replays
from .report import AGREES, NOT_FINITE, RANDOM, Report, Row, Verdict, figure, worst_of
from .reruns import Neighbourhood, Side
from .rules import Rules
from .tape import Subject

FEW = 8  # up to this many inputs are each measured alone if there is any doubt
_ENOUGH = 8  # once this many inputs have failed, the rest of a long list is left unmeasured
_REPEATS = 24  # runs at the same point, before a fault is believed not to be chance


class Judge:
    """Fills in a row for each input. `_weigh` is where a verdict is decided."""

    def __init__(self, subject: Subject, names: Sequence[str], progress: Progress) -> None:
        self.subject, self.tape, self.progress = subject, subject.tape, progress
        self.rules = Rules(self.tape, progress)
        self.replays = Replays(self.tape, self.rules)
        self._opaque = frozenset(self.rules.opaque)
        self.rows = list(map(Row, names, subject.point, subject.gradient))

    def report(self) -> Report:
        value, blank, obstacle = self.tape.numbers[-1], list(self.rows), self._obstacle()
        if not obstacle:
            self._measure_rows()
        # Chance can make two runs alike, and what differs in a third then looks like a fault.
        faulty = self.rules.faulty or list(self.rules.bad_closures)
        if faulty or any(row.verdict != "right" for row in self.rows):
            self.subject.repeatable &= all(
                self.tape.repeats(self.subject.record({})) for _ in range(_REPEATS)
            )
        if not self.subject.repeatable:
            return Report("inconclusive", RANDOM, value, blank)
        if faulty:
            message = blame.bad_rule(self.tape, self.rules, faulty[0])
            return Report("wrong", message, value, self.rows, self.tape.name(faulty[0]))
        worst = worst_of(self.rows)
        return Report(worst.verdict, obstacle or worst.message, value, self.rows, worst.op)

    def _obstacle(self) -> str:
        if not self.subject.repeatable:
            return RANDOM
        if not all(map(math.isfinite, self.subject.point)):
            return NOT_FINITE
        if not math.isfinite(self.tape.numbers[-1]):
            exact = self.replays.at(SHALLOW).values[-1]
            if not abs(exact) < math.inf:
                return f"f is {self.tape.numbers[-1]} here, so it has no slope."
        return ""

    def _measure_rows(self) -> None:
        everyone = range(len(self.rows))
        if len(everyone) <= FEW:
            smooth = len(everyone) > 2 and not (self.rules.singular or self.rules.opaque)
            if not (smooth and all(map(self._seems_right, everyone)) and self._confirm(everyone)):
                self._measure_each(everyone)
            return
        plain = [i for i in everyone if self._seems_right(i)]
        self._measure_each(differences.unconfirmed(plain, self._confirm))
        self._measure_each(sorted(set(everyone).difference(plain)))

    def _measure_each(self, indices: Iterable[int]) -> None:
        failures = 0
        for index in indices:
            self.rows[index] = self._judge(index)
            failures += self.rows[index].verdict != "right"
            if failures == _ENOUGH:
                return

    def _sides(
        self,
        weights: Mapping[int, float],
        expected: float,
        limit: Callable[[Callable[[int], Precise]], Slope],
    ) -> list[Side]:
        self.progress.reach(len(self.tape) + sum(row.left is not None for row in self.rows))
        return [
            Neighbourhood(self.subject, self.replays, weights, side).measure(limit, expected)
            for side in SIDES
        ]

    # Many inputs at once.

    def _seems_right(self, index: int) -> bool:
        """Whether the float gradient matches the precise one, which then remains to be proved."""
        node = self.tape.inputs[index]
        exact = self.replays.gradient(node)
        return (
            self._is_near(Slope(exact), self.rows[index].gradient, node, SAME)
            and math.isfinite(exact)
            and self._doubt(node) <= SHARP * abs(exact)
            and not self._rounding_decides(node)
        )

    def _confirm(self, group: Sequence[int]) -> bool:
        exact = {i: self.replays.gradient(self.tape.inputs[i]) for i in group}
        blend = zip(group, differences.blend(len(group)), strict=True)
        weights = {i: weight * max(1.0, abs(self.subject.point[i])) for i, weight in blend}
        shares = [weights[i] * exact[i] for i in group]
        expected, size = sum(shares), sum(map(abs, shares))

        def shallow(quotient: Callable[[int], Precise]) -> Slope:
            return Slope(quotient(SHALLOW).rounded())  # it has only to find what is expected

        for side in self._sides(weights, expected, shallow):
            if side.branches and len(self.rows) <= FEW:
                return False
            if side.unrecorded or not side.slope.sharp or side.doubt > SHARP * size:
                return False
            if not side.slope.allows(expected, slack=1e-13 * size + 1e-25):
                return False
        for i in group:
            self.rows[i] = Row(*self.rows[i][:3], exact[i], exact[i], "right", f"{AGREES}.")
        return True

    # One input.

    def _judge(self, index: int) -> Row:
        row = self.rows[index]
        exact = self.replays.gradient(self.tape.inputs[index])
        limit = functools.partial(differences.limit, expected=exact)
        sides = self._sides({index: 1.0}, row.gradient, limit)
        left, right = (None if s.slope.error == math.inf else s.slope.value for s in sides)
        row = row._replace(left=left, right=right)
        verdict, message, culprit = self._weigh(row, self.tape.inputs[index], sides)
        op = None if culprit is None else self.tape.name(culprit)
        return row._replace(verdict=verdict, message=message, op=op)

    def _weigh(
        self, row: Row, node: int | None, sides: Sequence[Side]
    ) -> tuple[Verdict, str, int | None]:
        """The verdict, its reason, and the node to blame."""
        left, right = (side.slope for side in sides)
        slope = two_sided(left, right)
        doubt = self._doubt(node) + max(side.doubt for side in sides)
        after = self.tape.after([node, *(each for side in sides for each in side.unrecorded)])
        corner = next((s for s in self.rules.singular if s in after), None)
        if is_kink(left._replace(error=left.error + doubt), right):
            shape = "jumps" if left.jumps or right.jumps else "has a kink"
            where = "" if corner is None else f", at {self.tape.describe(corner)}"
            return "kink", f"f {shape} here{where}: {row.sides_differ()}", corner
        if math.isnan(slope.value):
            if not abs(self.replays.at(DEEP).values[-1]) < math.inf:
                return "ill-conditioned", "Only rounding gives f a value at this point.", None
            return "inconclusive", f"f is undefined on both sides of {row.name}.", corner

        numbers = (
            f"The gradient for {row.name} is {figure(row.gradient)}, "
            f"but the slope is {figure(slope.value)}"
        )
        if not slope.allows(row.gradient, slack=doubt + self._left_by_cancelling(node)):
            cause, culprit = self._cause(node, after, sides, corner, slope, doubt)
            if cause:
                return "wrong", f"{numbers}: {cause}.", culprit
        if not slope.sharp or doubt > SHARP * abs(slope.value):
            rough = [s for s in sorted(self.rules.opaque) if s in after]
            what = f"{self.tape.describe(rough[0])} runs on floats alone, and " if rough else ""
            message = f"{what}the slope in {row.name} cannot be measured finely enough here."
            return "inconclusive", message if rough else message[0].upper() + message[1:], None
        if not self._is_near(slope, row.gradient, node, NEAR):
            return (
                "ill-conditioned",
                f"{numbers}. No rule is at fault: {blame.lost_digits(self.replays, after)}.",
                None,
            )
        if self._rounding_decides(node):
            message = f"No rule is at fault, but rounding decides the gradient for {row.name}."
            return "ill-conditioned", message, None
        return "right", f"{AGREES}.", None

    def _cause(
        self,
        node: int | None,
        after: set[int],
        sides: Sequence[Side],
        corner: int | None,
        slope: Slope,
        doubt: float,
    ) -> tuple[str, int | None]:
        """Why a gradient differs from the slope. No words mean that it is only rounding."""
        for culprit in after.intersection([*self.rules.faulty, *self.rules.bad_closures]):
            return f"the rule of {self.tape.describe(culprit)} is wrong", culprit
        # Rounding is to blame if the backward pass comes out right in high precision.
        size = 0.0 if node is None else self._sizes[0][node]
        slack = doubt + (1e-14 * size if math.isfinite(size) else 0.0)
        exact = (self.replays.gradient(node, depth=depth) for depth in (SHALLOW, DEEP))
        if any(slope.allows(gradient, SAME, slack) for gradient in exact):
            return "", None
        for culprit in (each for side in sides for each in side.unrecorded):
            return blame.unrecorded(self.tape, culprit)
        if any(side.branches for side in sides):
            return "f takes a branch at this very point whose slope is not that of f", None
        if corner is not None and not self._is_rounded_onto(corner):
            return blame.broken_chain(self.tape, corner), corner
        return "", None

    def _is_rounded_onto(self, corner: int) -> bool:
        """A replay goes past a corner that only rounding reached, unless the op needs floats."""
        exact = self.replays.at(SHALLOW).values
        sources = self.tape.operands[corner] if corner in self.rules.opaque else ()
        return any(exact[source] != self.tape.numbers[source] for source in sources)

    # How much can be asked of floats.

    @functools.cached_property
    def _sizes(self) -> tuple[list[float], list[float]]:
        return self.replays.sizes()

    def _doubt(self, node: int | None) -> float:
        doubt = 0.0 if node is None else self._sizes[1][node]
        return doubt if doubt == doubt else math.inf

    def _left_by_cancelling(self, node: int | None) -> float:
        """What is left when shares of ordinary size cancel, as they do in sin(x)² + cos(x)²."""
        return 0.0 if node is None else min(1e-12, 1e-14 * self._sizes[0][node])

    def _is_near(self, slope: Slope, gradient: float, node: int | None, tolerance: float) -> bool:
        if slope.allows(gradient, tolerance, self._left_by_cancelling(node)):
            return True
        return abs(slope.value - gradient) < 1e-9 and slope.allows(gradient, slack=self._unrest)

    @functools.cached_property
    def _unrest(self) -> float:
        """How far the inputs' last digits move the gradient. At a minimum, that is all there is."""
        inputs, gradient = frozenset(self.tape.inputs), self.replays.gradient
        moves = [abs(gradient(node, shake=inputs) - gradient(node)) for node in inputs]
        return max(filter(math.isfinite, moves), default=0.0)

    def _rounding_decides(self, node: int | None) -> bool:
        """Whether the last digits of a result that is known only as a float decide the gradient."""
        if not self.rules.opaque:
            return False
        plain, shaken = self.replays.gradient(node), self.replays.gradient(node, shake=self._opaque)
        return math.isfinite(plain) and not close(plain, shaken, 16 * NEAR, 1e-12)
