"""The chain rule for one gradient, set out as it would be on a blackboard.

From `wrt` there is one way up as far as the first fork. The gradient at that fork, τ, is a sum with
a term for each node that uses it, and the gradients of those nodes are what backpropagation reuses.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.node import record_of
from chalkgrad.engine.symbol import Label

from . import typesetting as ts
from .chain_notation import Hop, Notation, Rename, unit_label
from .formulas import product_of, sum_of
from .paths import Between, Link, Path
from .tracing import elided
from .typesetting import Formula, name_formula, number_formula, row, words

_MOST_FACTORS = 8
_MOST_TERMS = 4
_MOST_NAMES = 8
_MOST_COMPARED = 32  # terms, to see whether one formula stands for them all
_TAU, _ETA = name_formula("τ"), name_formula("η")
_TO, _BECOMES = ts.sign("→", r"\to "), ts.sign("←", r"\leftarrow ")


class Equation(NamedTuple):
    """left = the first of `rights`, = the next on a line below, and so on."""

    left: Formula
    rights: Sequence[Formula]
    note: Formula | None = None
    relation: Formula = ts.EQUALS


class Section(NamedTuple):
    title: Formula
    equations: Sequence[Equation]


class PathRow(NamedTuple):
    route: Formula
    note: str
    symbols: Formula
    numbers: Formula
    value: float


class Working:
    """`sections` is the derivation, and `rows` has a row for each listed path."""

    def __init__(
        self,
        between: Between,
        gradients: Mapping[Value, float],
        paths: Sequence[Path],
        notation: Notation,
    ) -> None:
        self._start, self._root = between.start, between.root
        self._gradients, self._notation = gradients, notation
        self._uses: dict[Value, list[Link]] = {node: [] for node in between.into}
        for links in between.into.values():
            for link in links:
                self._uses[link.source].append(link)
        self.subject = self._gradient_of(self._start)
        self.sections = list(self._sections()) if self._uses[self._start] else []
        self.rows = [self._row(path) for path in paths if path.links]
        # A definition may need a new name in its turn, and so on down the whole graph.
        if names := [self._definition(node) for node in islice(notation.invented, _MOST_NAMES)]:
            self.sections.append(Section(words("Names"), names))

    def _sections(self) -> Iterator[Section]:
        stem, fork = self._stem(self._start)
        terms = self._largest_terms(fork)
        if stem:
            reused = [h.links[-1].node for h in stem if unit_label(h.links[-1].node)]
            reused = [] if terms else [z for z in reused if z is not self._root][:2]
            tail = [_TAU] if terms else []
            rules = self._product(stem, self._notation.rule, tail, reused[-1] if reused else None)
            lines = [
                self._product(stem, self._notation.symbol, self._tail(fork)),
                rules,
                self._product(stem, _slope, [self._number(fork)] if terms else []),
                self._number(self._start),
            ]
            yield Section(words("The chain rule"), [_equation(self.subject, lines)])
        if terms:
            reused = [link.node for link in terms if link.node is not self._root]
            title = row(
                words("The paths part at "),
                self._notation.formula(fork),
                words(", so their shares add up"),
            )
            left, lines = self._gradient_of(fork), self._sum(fork, terms)
            yield Section(
                title, [_equation(_TAU, [left, *lines]) if stem else _equation(left, lines)]
            )
        if reused:
            title = words("Backpropagation has computed these already, and reuses them")
            yield Section(title, [self._reuse(node) for node in dict.fromkeys(reused)])
        label = self._start.label
        if self._notation.is_network and isinstance(label, Symbol) and label.name in ("w", "b"):
            weight = name_formula(label)
            slope = (
                ts.bracketed(self._product(stem, self._notation.rule, tail))
                if stem
                else self.subject
            )
            step = row(weight, ts.MINUS, _ETA, ts.TIMES, slope)
            yield Section(words("Gradient descent"), [Equation(weight, [step], None, _BECOMES)])

    def _stem(self, node: Value) -> tuple[list[Hop], Value]:
        """The one way up from a node, and where it ends: at a fork, or else at the root."""
        links: list[Link] = []
        while len(self._uses[node]) == 1:
            links += self._uses[node]
            node = links[-1].node
        return self._notation.hops(links), node

    def _largest_terms(self, fork: Value) -> list[Link]:
        def size(link: Link) -> float:
            return abs((link.slope or 0.0) * self._gradients.get(link.node, 0.0))

        uses = self._uses[fork]
        largest = set(heapq.nlargest(_MOST_TERMS, uses, key=size))
        return [link for link in uses if link in largest]

    def _sum(self, fork: Value, terms: list[Link]) -> list[Formula]:
        hidden = len(self._uses[fork]) - len(terms)
        more = [words(f"{hidden:,} more")] if hidden else []
        symbols, numbers = [], []
        for link in terms:
            above = [] if link.node is self._root else [link.node]
            hop = Hop([link])
            symbols.append(product_of([self._notation.rule(hop), *map(self._reused, above)]))
            numbers.append(
                product_of([ts.held(_slope(hop), ts.PRODUCT), *map(self._number, above)])
            )
        lines = [sum_of(symbols + more), sum_of(numbers + more), self._number(fork)]
        if over_units := self._sum_over_units(fork, terms):
            return [over_units, *lines]
        one_unit = len({unit_label(link.node) for link in self._uses[fork]}) == 1
        if one_unit and len(set(symbols)) == 1 and self._notation.example([terms[0].node]):
            lines[0] = ts.summation(words("examples"), symbols[0])
        return lines

    def _sum_over_units(self, fork: Value, terms: list[Link]) -> Formula | None:
        """Σ over j, if the terms differ only in the number of the unit that each goes through."""
        labels = [unit_label(link.node) for link in self._uses[fork]]
        units = [label.sub for label in labels if label and isinstance(label.sub, int)]
        source = fork.label
        if len(set(units)) < len(labels) or not isinstance(source, Symbol):
            return None
        sample = {*terms, *self._uses[fork][:_MOST_COMPARED]}
        # Weights have running numbers, which only sometimes are those of the units they lead to.
        for weight_index in ("j", f"{source.sub}→j"):
            forms = {self._term(link, _by_index(link.node.label, weight_index)) for link in sample}
            if len(forms) == 1:
                units.sort()
                listed = [name_formula(str(unit)) for unit in units]
                shown = elided(listed) if units[-1] - units[0] < len(units) else listed
                members = ts.bracketed(ts.joined(shown, ts.COMMA), "{}")
                index = row(name_formula("j"), ts.sign("∈", r"\in ", spaced=False), members)
                return ts.summation(index, forms.pop())
        return None

    def _term(self, link: Link, rename: Rename) -> Formula:
        """One use of a fork, spelled out as far as the next fork."""
        stem, end = self._stem(link.node)
        return self._product(
            [Hop([link]), *stem],
            lambda hop: self._notation.rule(hop, rename),
            self._tail(end, rename),
            link.node,
            rename,
        )

    def _reuse(self, node: Value) -> Equation:
        stem, end = self._stem(node)
        sides = [self._gradient_of(node)] if unit_label(node) else []
        if any(hop.slope != 1 for hop in stem) or (stem and unit_label(node)):
            sides.append(self._product(stem, self._notation.rule, self._tail(end)))
        sides.append(self._number(node))
        # A neuron's delta is first needed for its own weights and bias.
        inputs = [x for x in dict.fromkeys(record_of(node).inputs) if x is not None]
        if unit_label(node):
            inputs = [
                x for x in inputs if isinstance(x.label, Symbol) and x.label.name in ("w", "b")
            ]
        others = [x for x in inputs if x not in self._uses and x in self._notation.names]
        notes = [words(example)] if (example := self._notation.example([node])) else []
        if others:
            names = ts.joined(elided([self._notation.formula(x) for x in others]), ts.COMMA)
            notes.append(row(words("also used for "), names))
        note = ts.joined(notes, words("; ")) if notes else None
        return Equation(self._reused(node), [ts.equation(*dict.fromkeys(sides))], note)

    def _definition(self, node: Value) -> Equation:
        value = number_formula(record_of(node).result)
        formula = ts.equation(self._notation.definition(node), value)
        return Equation(self._notation.formula(node), [formula])

    def _row(self, path: Path) -> PathRow:
        hops = self._notation.hops(path.links)
        stops = elided(
            [self._start, *(hop.links[-1].node for hop in hops)], None, _MOST_FACTORS + 1
        )
        route = [ts.DOTS if node is None else self._notation.formula(node) for node in stops]
        notes = [self._notation.example(path.nodes), "closed" * path.closed]
        return PathRow(
            ts.joined(route, _TO),
            ", ".join(filter(None, notes)),
            self._product(hops, self._notation.rule),
            self._product(hops, _slope),
            path.value,
        )

    def _product(
        self,
        hops: Sequence[Hop],
        write: Callable[[Hop], Formula],
        tail: Sequence[Formula] = (),
        reused: Value | None = None,
        rename: Rename = lambda name: name,
    ) -> Formula:
        """A factor for each hop and then the tail, with those above `reused` marked as its own."""
        shown = elided(hops, None, _MOST_FACTORS)
        factors = [ts.DOTS if hop is None else write(hop) for hop in shown] + list(tail)
        for place, hop in enumerate(shown[: len(factors) - 1], 1):
            if hop is not None and hop.links[-1].node is reused and reused is not None:
                above = product_of(factors[place:])
                factors[place:] = [_marked(ts.held(above, ts.PRODUCT), self._delta(reused, rename))]
        return product_of(factors)

    def _tail(self, end: Value, rename: Rename = lambda name: name) -> list[Formula]:
        return [] if end is self._root else [self._notation.derivative(self._root, end, rename)]

    def _gradient_of(self, node: Value) -> Formula:
        return self._notation.derivative(self._root, node)

    def _delta(self, node: Value, rename: Rename = lambda name: name) -> Formula:
        label = unit_label(node)
        return name_formula(rename(label._replace(name="δ"))) if label else self._gradient_of(node)

    def _reused(self, node: Value) -> Formula:
        return _marked(self._delta(node))

    def _number(self, node: Value) -> Formula:
        return number_formula(self._gradients.get(node, 0.0))


def _slope(hop: Hop) -> Formula:
    return number_formula(hop.slope)


def _equation(left: Formula, lines: list[Formula]) -> Equation:
    """Without the lines that say nothing new."""
    fresh = {line.text: line for line in lines if line.text != left.text}
    return Equation(left, list(fresh.values()))


def _by_index(unit: Label, weight_index: str) -> Rename:
    """Writes j for the number of this unit."""

    def rename(label: Label) -> Label:
        if not (isinstance(label, Symbol) and isinstance(unit, Symbol)):
            return label
        if label.name == "w" and label.sup == unit.sup and weight_index != "j":
            return label._replace(sub=weight_index)
        ours = label.sub == unit.sub and label.sup in (unit.sup, None)
        return label._replace(sub="j") if ours else label

    return rename


def _marked(part: Formula, name: Formula | None = None) -> Formula:
    """Tinted as reused, and with its name below it."""
    element, latex = f'<mrow class="reused">{part.element}</mrow>', part.latex
    if name:
        element = f"<munder>{element}{name.element}</munder>"
        latex = rf"\underbrace{{{latex}}}_{{{name.latex}}}"
    return replace(part, element=element, latex=latex)
