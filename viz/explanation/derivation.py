"""The chain rule for one gradient, set out as it would be on a blackboard.

From `wrt` there is one way up as far as the first fork. The gradient at that fork, τ, is a sum with
a term for each node that uses it, and the gradients of those nodes are what backpropagation reuses.
"""

import heapq
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.graph.names import counted
from chalkgrad.engine.graph.view import record_of

from ..maths import typesetting as ts
from ..maths.enough_digits import enough_digits
from ..maths.formula_trees import elided
from ..maths.op_formulas import product_of, sum_of
from ..maths.typesetting import Formula, name_formula, number_formula, row, words
from .chain_notation import MOST_FACTORS, Hop, Notation
from .paths import Link, Path, Paths
from .source_factors import factors_by_line
from .working import Equation, Section, descent

_MOST_TERMS = 4
_MOST_NAMES = 16
_MOST_COMPARED = 32  # terms, to see whether one formula stands for them all
_TAU, _TO = name_formula("τ"), ts.sign("→", r"\to ")


class PathRow(NamedTuple):
    route: Formula
    note: str
    symbols: Formula
    numbers: Formula
    value: float


class Derivation:
    """`sections` is the derivation, and `rows` has a row for each listed path."""

    def __init__(
        self,
        paths: Paths,
        listed: Sequence[Path],
        others: int,
        remainder: float,
        notation: Notation,
    ) -> None:
        self._start, self._root = paths.start, paths.root
        self._paths, self._notation = paths, notation
        self.subject = self._notation.gradient(self._start)
        values = [*(path.value for path in listed), remainder]
        self.digits = enough_digits(sum, values, self._gradient(self._start))  # of those values
        self.sections = list(self._sections()) if paths.uses(self._start) else []
        self.rows = [self._row(path) for path in listed if path.edges]
        self.rest = counted_paths(others, "other path") if others else None
        self.values = values if others else values[:-1]  # of the rows, and then of the rest
        self.is_sum = len(listed) + others > 1
        self.rows_title = "Paths, largest first" if self.is_sum else "The path"
        self.lines = factors_by_line(listed[0], self.digits) if listed else []
        self.lines_title = f"The {'largest ' * self.is_sum}path, line by line"
        definitions: dict[Value, Equation] = {}
        while len(definitions) < min(_MOST_NAMES, len(notation.to_define)):
            node = list(notation.to_define)[len(definitions)]  # it may use new names in its turn
            definitions[node] = self._definition(node)
        if definitions:
            in_order = sorted(definitions, key=paths.graph.number.__getitem__)
            self.sections.append(Section(words("Names"), [definitions[x] for x in in_order]))

    def _sections(self) -> Iterator[Section]:
        stem, fork = self._stem(self._start)
        branches = list(self._branches(fork))
        terms = self._largest(branches)
        if stem:
            reused = [h.end for h in stem if self._notation.unit(h.end)]
            reused = [] if terms else [z for z in reused if z is not self._root][:2]
            tail = [_TAU] if terms else []
            deltas = {z: self._notation.delta(z) for z in reused[-1:]}
            rules = _product(stem, self._notation.rule, tail, deltas)
            numbers = self._numbers(stem, [fork] if terms else [], self._gradient(self._start))
            lines = [
                _product(stem, self._notation.symbol, self._notation.tail(fork)),
                _in_symbols(rules, numbers),
                numbers,
                self._number(self._start),
            ]
            yield Section(words("The chain rule"), [_equation(self.subject, lines)])
        if terms:
            reused = [hop.end for hop in terms if hop.end is not self._root]
            title = row(
                words("The paths part at "),
                self._notation.formula(fork),
                words(", so their shares add up"),
            )
            left, lines = self._notation.gradient(fork), self._sum(fork, branches, terms)
            yield Section(
                title, [_equation(_TAU, [left, *lines]) if stem else _equation(left, lines)]
            )
        if reused:
            title = words("Backpropagation has computed these already, and reuses them")
            yield Section(title, [self._reuse(node) for node in dict.fromkeys(reused)])
        if self._notation.is_parameter(self._start):
            weight = self._notation.formula(self._start)
            slope = (
                ts.bracketed(_product(stem, self._notation.rule, tail)) if stem else self.subject
            )
            yield Section(words("Gradient descent"), [descent(weight, slope)])

    def _stem(self, node: Value) -> tuple[list[Hop], Value]:
        """The one way up from a node, and where it ends: at a fork, or else at the root."""
        links: list[Link] = []
        while len(uses := self._paths.uses(node)) == 1:
            links += uses
            node = links[-1].node
        return self._notation.hops(links), node

    def _branches(self, fork: Value) -> Iterator[Hop]:
        """Each use of a fork. Where that is in a neuron's sum, it goes on as far as the z."""
        for link in self._paths.uses(fork):
            links = [link]
            while links[-1].node in self._notation.inside_sums:
                links += self._paths.uses(links[-1].node)
            if links[-1].node in self._notation.names.same_as:  # the 0 + x that starts a sum
                yield from (Hop([*links, *hop.links]) for hop in self._branches(links[-1].node))
            else:
                yield Hop(links)

    def _largest(self, branches: list[Hop]) -> list[Hop]:
        sizes = [abs(self._share(hop)) for hop in branches]
        places = heapq.nlargest(_MOST_TERMS, range(len(sizes)), key=sizes.__getitem__)
        return [branches[place] for place in sorted(places)]

    def _sum(self, fork: Value, branches: list[Hop], terms: list[Hop]) -> list[Formula]:
        more = _more(len(branches) - len(terms))
        symbols = self._sum_over_examples(branches) or sum_of([*map(self._symbols, terms), *more])
        shown = set(map(id, terms))
        rest = sum(self._share(hop) for hop in branches if id(hop) not in shown)
        operands = [rest, *(x for hop in terms for x in (hop.slope, self._gradient(hop.end)))]
        digits = enough_digits(
            lambda xs: xs[0] + sum(map(operator.mul, xs[1::2], xs[2::2])),
            operands,
            self._gradient(fork),
        )
        numbers = [
            product_of(
                [ts.held(number_formula(hop.slope, digits), ts.PRODUCT)]
                + [number_formula(self._gradient(node), digits) for node in self._above(hop)]
            )
            for hop in terms
        ]
        numbers += [
            row(ts.held(number_formula(rest, digits), ts.PRODUCT), words(" from "), x) for x in more
        ]
        lines = [_in_symbols(symbols, sum_of(numbers)), sum_of(numbers), self._number(fork)]
        over_units = self._sum_over_units(fork, branches, terms)
        return [over_units, *lines] if over_units else lines

    def _above(self, hop: Hop) -> list[Value]:
        return [] if hop.end is self._root else [hop.end]

    def _symbols(self, hop: Hop) -> Formula:
        return product_of([self._notation.rule(hop), *map(self._reused, self._above(hop))])

    def _sum_over_examples(self, branches: list[Hop]) -> Formula | None:
        """Σ over a batch, if one neuron is at work on it, and then the rest, such as a penalty."""
        firings = [hop for hop in branches if self._notation.unit(hop.end)]
        names = {self._notation.unit(hop.end) for hop in firings}
        if len(names) != 1 or len({self._notation.example([hop.end]) for hop in firings}) < 2:
            return None
        if len(forms := set(map(self._symbols, firings[:_MOST_COMPARED]))) > 1:
            return None
        rest = [hop for hop in branches if not self._notation.unit(hop.end)]
        shown = [*map(self._symbols, rest[:2]), *_more(len(rest) - 2)]
        return sum_of([ts.summation(words("examples"), forms.pop()), *shown])

    def _sum_over_units(self, fork: Value, branches: list[Hop], terms: list[Hop]) -> Formula | None:
        """Σ over j, if the terms differ only in the number of the unit that each goes through."""
        labels = [self._notation.unit(hop.end) for hop in branches]
        units = [label.sub for label in labels if label and isinstance(label.sub, int)]
        source = self._notation.names(fork)
        if len(set(units)) < len(labels) or not isinstance(source, Symbol):
            return None
        sample = [*terms, *branches[:_MOST_COMPARED]]
        # Weights have running numbers, which only sometimes are those of the units they lead to.
        for weight_index in ("j", f"{source.sub}→j"):
            forms = {self._term(hop, weight_index) for hop in sample}
            if len(forms) == 1:
                units.sort()
                listed = [name_formula(str(unit)) for unit in units]
                shown = elided(listed) if units[-1] - units[0] < len(units) else listed
                members = ts.bracketed(ts.joined(shown, ts.COMMA), "{}")
                index = row(name_formula("j"), ts.sign("∈", r"\in ", spaced=False), members)
                return ts.summation(index, forms.pop())
        return None

    def _term(self, branch: Hop, weight_index: str) -> Formula:
        """One use of a fork, spelled out as far as the next fork, with j for its unit."""
        stem, end = self._stem(branch.end)
        notation = self._notation.with_index(branch.end, weight_index)
        reused = {branch.end: notation.delta(branch.end)}
        return _product([branch, *stem], notation.rule, notation.tail(end), reused)

    def _reuse(self, node: Value) -> Equation:
        stem, end = self._stem(node)
        sides = [self._notation.gradient(node)] if self._notation.unit(node) else []
        if any(hop.slope != 1 for hop in stem) or (stem and self._notation.unit(node)):
            rules = _product(stem, self._notation.rule, self._notation.tail(end))
            sides.append(_in_symbols(rules, self._numbers(stem, [], self._gradient(node))))
        sides.append(self._number(node))
        # A neuron's delta is first needed for its own weights and bias.
        inputs = self._notation.parameters_of(node) or record_of(node).inputs
        others = [
            x
            for x in dict.fromkeys(inputs)
            if x is not None and x not in self._paths and x in self._notation.named
        ]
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
        hops = self._notation.hops(list(map(self._paths.link, path.edges)))
        stops = [self._start, *(hop.end for hop in hops)]
        route = [
            ts.DOTS if node is None else self._notation.formula(node)
            for node in elided(stops, None, MOST_FACTORS + 1)
        ]
        notes = [self._notation.example(path.nodes), "closed" * path.closed]
        numbers = self._numbers(hops, [], path.value, self.digits)
        return PathRow(
            ts.joined(route, _TO),
            ", ".join(filter(None, notes)),
            _in_symbols(_product(hops, self._notation.rule), numbers),
            numbers,
            path.value,
        )

    def _reused(self, node: Value) -> Formula:
        return _marked(self._notation.delta(node))

    def _number(self, node: Value) -> Formula:
        return number_formula(self._gradient(node))

    def _gradient(self, node: Value) -> float:
        return self._paths.gradient(node) or 0.0

    def _share(self, hop: Hop) -> float:
        upstream = self._paths.gradient(hop.end)
        is_closed = upstream is None or any(link.slope is None for link in hop.links)
        return 0.0 if is_closed else hop.slope * self._gradient(hop.end)

    def _numbers(
        self, hops: list[Hop], above: list[Value], product: float, digits: int = 4
    ) -> Formula:
        """The slopes and then the gradients above them, with the digits that `product` needs."""
        tail = list(map(self._gradient, above))
        digits = enough_digits(math.prod, [hop.slope for hop in hops] + tail, product, digits)
        shown = [number_formula(x, digits) for x in tail]
        return _product(hops, lambda hop: number_formula(hop.slope, digits), shown)


def _product(
    hops: Sequence[Hop],
    write: Callable[[Hop], Formula],
    tail: Sequence[Formula] = (),
    reused: Mapping[Value, Formula] | None = None,
) -> Formula:
    """A factor for each hop and then the tail. Those above a `reused` node are marked as its δ."""
    shown = elided(hops, None, MOST_FACTORS)
    factors = [ts.DOTS if hop is None else write(hop) for hop in shown] + list(tail)
    for place, hop in enumerate(shown[: len(factors) - 1], 1):
        if hop is not None and reused and hop.end in reused:
            above = ts.held(product_of(factors[place:]), ts.PRODUCT)
            factors[place:] = [_marked(above, reused[hop.end])]
    return product_of(factors)


def counted_paths(count: int, noun: str = "path") -> Formula:
    """Such as "2 paths" or "1.607e+60 paths". A count can be too long for a float, or for `str`."""
    if count < 10**9:
        return words(counted(count, noun))
    exponent, fraction = divmod(math.log10(count), 1)
    digits, carry = f"{10**fraction:.3e}".split("e")
    return row(ts.scientific(f"{digits}e+{int(exponent) + int(carry)}"), words(f" {noun}s"))


def _in_symbols(rules: Formula, numbers: Formula) -> Formula:
    """Rules that are all constants are the line of numbers, which has the digits that it needs."""
    return numbers if re.fullmatch(r"([-+·() .\d]|e[-+]\d)+", rules.text) else rules


def _more(hidden: int) -> list[Formula]:
    return [words(f"{hidden:,} more")] if hidden > 0 else []


def _equation(left: Formula, lines: list[Formula]) -> Equation:
    """Without the lines that say nothing new."""
    fresh = {line.text: line for line in lines if line.text != left.text}
    return Equation(left, list(fresh.values()))


def _marked(part: Formula, name: Formula | None = None) -> Formula:
    """Tinted as reused, and with its name below it."""
    element, latex = f'<mrow class="reused">{part.element}</mrow>', part.latex
    if name:
        element = f"<munder>{element}{name.element}</munder>"
        latex = rf"\underbrace{{{latex}}}_{{{name.latex}}}"
    return replace(part, element=element, latex=latex)
