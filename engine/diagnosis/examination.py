"""Why a gradient is zero, tiny, infinite or out of date."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from ..backward import topological_order
from ..compat.closure import Closure
from ..graph.names import counted, variables_holding_values
from ..graph.view import GraphView, changed_leaves, has_gradient, inputs_of, record_of
from ..stepping import Step, take_steps
from ..value import Value
from .findings import Finding as Finding
from .findings import Findings, Wording, finding
from .units_and_hinges import Units, is_hinge

FLAT = 1e-4  # a tanh or sigmoid whose slope is under this is saturated


def diagnose(root: Value) -> Findings:
    """What is wrong with the gradients of `root`, if anything. Changes no `.grad`.

    >>> x = Value(-1, label="x")
    >>> print(diagnose(x.relu()))
    dead: relu(x = -1) passes no gradient (its input <= 0). No open path is left to x.
    """
    held = variables_holding_values()
    return Examination(
        topological_order(root), lambda node: node.label or held.get(node)
    ).findings()


class Examination:
    """One backward pass, watched. With `wrt`, only for what bears on that node's gradient.

    `watch` is shown each step of the pass.
    """

    def __init__(
        self,
        order: Sequence[Value],
        name_of: Callable[[Value], Any],
        wrt: Value | None = None,
        watch: Callable[[Step], None] | None = None,
    ) -> None:
        self.order, self.wrt, self.words = order, wrt, Wording(name_of)
        self.leaves = [node for node in order if node._rule is None] if wrt is None else [wrt]
        self.closed: list[Step] = []
        self.flat: list[Step] = []
        self.passing: list[Step] = []  # the other edges of gates
        self.spoilt_by: dict[Value, Step] = {}  # where each non-finite gradient began

        def look(step: Step) -> None:
            if watch:
                watch(step)
            op = step.node._rule
            if step.closed:
                self.closed.append(step)
            elif getattr(op, "saturates", False):
                (self.flat if abs(step.local) < FLAT else self.passing).append(step)
            elif getattr(op, "closed", None):
                self.passing.append(step)
            if not math.isfinite(step.total) and step.input not in self.spoilt_by:
                self.spoilt_by[step.input] = self.spoilt_by.get(step.node, step)

        totals = zip(order, take_steps(GraphView(order[-1]), look), strict=True)
        self.totals = {node: total for node, total in totals if total is not None}
        # A unit is in no trouble while it passes a gradient for some example.
        stopped = {step.node._rule for step in self.closed + self.flat}
        self.units = Units(order if stopped else ())
        self.working = {self._unit(step) for step in self.passing if step.node._rule in stopped}

    def findings(self) -> Findings:
        checks = [self._non_finite, self._dead, self._saturated, self._kinks]
        checks += [self._changed, self._left_over]
        found = [each for check in checks for each in check()]
        return Findings(each._replace(symbols=tuple(self.words.symbols)) for each in found)

    # Gradients that are stopped on their way.

    def _dead(self) -> Iterator[Finding]:
        stuck = [
            step
            for step in self.closed
            if self._unit(step) not in self.working and not is_hinge(step.node)
        ]
        for gates, leaves in self._cut_off(self.leaves, stuck, []):
            first = gates[0]
            why = _in_words(first.node._rule.closed)
            message = (
                f"{self.words.describe(first.node)} passes no gradient ({why})"
                f"{self._likewise(gates)}. No open path is left to {self.words.listed(leaves)}."
            )
            yield finding("dead", [gate.node for gate in gates], message, leaves)

    def _saturated(self) -> Iterator[Finding]:
        stuck = [step for step in self.flat if self._unit(step) not in self.working]
        reached = [leaf for leaf in self.leaves if leaf in self.totals]
        for gates, leaves in self._cut_off(reached, stuck, self.closed):
            message = (
                f"{self.words.describe(gates[0].node)} has a slope of only {gates[0].local:.2g}"
                f"{self._likewise(gates)}. No steeper path leads to {self.words.listed(leaves)}. "
                "Smaller weights or inputs would bring it out of its flat tail."
            )
            yield finding("saturated", [gate.node for gate in gates], message, leaves)

    def _cut_off(
        self, leaves: list[Value], stuck: list[Step], shut: list[Step]
    ) -> Iterator[tuple[list[Step], list[Value]]]:
        """For each op, its stuck gates that leave some leaves with no path, and those leaves."""
        if not any(step.reached for step in stuck):
            return
        blocked = {(step.node, step.position) for step in stuck + shut}
        served = self._below([self.order[-1]], blocked)
        starved = [leaf for leaf in leaves if leaf not in served]
        feeding = self._above(starved)
        guilty = [s for s in stuck if s.reached and s.node in served and s.input in feeding]
        for gates in _grouped(reversed(guilty), lambda step: step.node._rule):
            behind = self._below([gate.input for gate in gates], set())
            yield gates, [leaf for leaf in starved if leaf in behind]

    def _below(self, starts: Iterable[Value], blocked: set[tuple[Value, int]]) -> set[Value]:
        """The nodes that these depend on, by edges that are not blocked."""
        found: set[Any] = set(starts)
        gates = {node for node, _ in blocked}
        for node in reversed(self.order if found else ()):
            if node in found:
                sources = inputs_of(node)
                if node in gates:
                    sources = [x for i, x in enumerate(sources) if (node, i) not in blocked]
                found.update(sources)
        return found - {None}

    def _above(self, starts: Iterable[Value]) -> set[Value]:
        """The nodes that depend on these."""
        found = set(starts)
        if found:
            found.update(n for n in self.order if not found.isdisjoint(inputs_of(n)))
        return found

    def _unit(self, step: Step) -> Hashable:
        return self.units.of(step.node, step.position)

    # Numbers that cannot be taken at face value.

    def _kinks(self) -> Iterator[Finding]:
        off = {step.node for step in self.closed if self._unit(step) in self.working}
        kinks = []
        for node in self.order:
            if getattr(node._rule, "kink", None) and node in self.totals:
                op, _, operands, result = record_of(node)
                if op.kink_at(result, operands) and not (op.arity == 1 and node in off):
                    kinks.append(node)
        if kinks and self.wrt is not None:
            on_paths = self._above(self.leaves) - {self.wrt}
            kinks = [node for node in kinks if node in on_paths]
        for nodes in _grouped(kinks, lambda node: node._rule):
            others = (
                f", and so it is with {self.words.listed(nodes[1:], 'node')}" if nodes[1:] else ""
            )
            message = (
                f"{self.words.describe(nodes[0])} is at a kink "
                f"({_in_words(nodes[0]._rule.kink)}){others}. "
                "The slopes on its two sides differ, so the gradient through it is a convention."
            )
            yield finding("kink", nodes, message)

    def _non_finite(self) -> Iterator[Finding]:
        spoilt = [leaf for leaf in self.leaves if leaf in self.spoilt_by]
        # A gradient can go wrong by itself, far from any value that has.
        inherited = [leaf for leaf in spoilt if _has_bad_number(self.spoilt_by[leaf].node)]
        own = [leaf for leaf in spoilt if not _has_bad_number(self.spoilt_by[leaf].node)]
        bad = [n for n in self.order if not math.isfinite(record_of(n).result)]
        causes = self._below([self.spoilt_by[leaf].node for leaf in inherited], set())
        first = next((node for node in bad if node in causes or not inherited), None)
        if first is None:  # as when a leaf has been given a finite number since
            own = spoilt
        elif inherited or self.wrt is None:
            which = "the first number" if first is bad[0] else "a number"
            message = (
                f"{self.words.describe(first)} is {record_of(first).result}, {which} "
                f"in the forward pass that is not finite.{self._effect(inherited)}"
            )
            yield finding("non-finite", [first], message, inherited)
        if own:
            steps = [self.spoilt_by[leaf] for leaf in own]
            step = steps[0]
            cause = (
                f"the gradient overflows at {self.words.describe(step.node)}, where "
                f"{step.upstream:.4g} meets a slope of {step.local:.4g}"
                if math.isfinite(step.local)
                else f"{self.words.describe(step.node)} has a slope of {step.local}"
            )
            yield finding(
                "non-finite", [s.node for s in steps], f"{cause}.{self._effect(own)}", own
            )

    def _effect(self, spoilt: list[Value]) -> str:
        return f" The gradient of {self.words.listed(spoilt)} is not finite." if spoilt else ""

    def _changed(self) -> Iterator[Finding]:
        was = changed_leaves(self.order)
        if was:
            first, *others = was
            too = f", and {self.words.listed(others)} changed too" if others else ""
            message = (
                f"{self.words.describe(first)} was {was[first]:.6g} in the forward pass and is now "
                f"{first.data:.6g}{too}. Gradients are for the old numbers until you run the "
                "forward pass again."
            )
            yield finding("stale", was, message, was)

    def _left_over(self) -> Iterator[Finding]:
        holding = [leaf for leaf in self.leaves if leaf._rule is None and leaf.grad != 0]
        if holding and has_gradient(self.order[-1]):
            # A closure rounds in its own way, which shows where its shares cancel.
            slack = 1e-12 * any(type(node._rule) is Closure for node in self.order)
            holding = [x for x in holding if not _same(x.grad, self.totals.get(x, 0.0), slack)]
        if holding:
            first, *others = holding
            too = f" So it is with {self.words.listed(others)}." if others else ""
            message = (
                f"{self.words.describe(first)} still holds an earlier pass's gradient: its .grad "
                f"is {first.grad:.6g}, and this pass gives {self.totals.get(first, 0.0):.6g}.{too}"
                " backward() adds to a leaf's .grad, so zero it first, as zero_grad() does."
            )
            yield finding("stale", holding, message, holding)

    def _likewise(self, gates: list[Step]) -> str:
        """The rest of a group: the first unit's other examples, then the other units."""
        copies, *others = _grouped(gates, self._unit)
        examples = (
            f", likewise for {counted(len(copies) - 1, 'other example')}" if copies[1:] else ""
        )
        units = [unit[0].node for unit in others]
        return examples + (
            f", and so it is with {self.words.listed(units, 'unit')}" if units else ""
        )


def _grouped(things: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    groups: dict[Hashable, list[Any]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return list(groups.values())


def _has_bad_number(node: Value) -> bool:
    _, _, operands, result = record_of(node)
    return not all(map(math.isfinite, (result, *operands)))


def _same(a: float, b: float, slack: float) -> bool:
    return math.isclose(a, b, abs_tol=slack) or (math.isnan(a) and math.isnan(b))


def _in_words(region: Any) -> str:
    """The op table calls every op's input x, which may be the name of something else here."""
    return " ".join("its input" if word == "x" else word for word in region.words.split())
