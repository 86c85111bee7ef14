"""A graph as it is shown: boxes, what each one says, and the links between them."""

import graphlib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.graph.names import counted, shorten
from chalkgrad.engine.graph.neurons import Firing, Wiring, find_neurons, is_leaf, is_sum, unit_names
from chalkgrad.engine.symbol import Label

from ..maths.spare_names import spare_names
from . import folding

_NOUNS = {"+": "sum", "-": "difference", "*": "product", "/": "quotient", "**": "power"}


@dataclass(eq=False)
class Box:
    """One node, or several that are folded together."""

    members: list[Value]
    outputs: list[Value] = field(default_factory=list)  # the members that are used outside it
    number: int = 0
    name: Label = ""  # if it has one result
    title: str = ""  # if it is folded: what it is,
    notes: list[str] = field(default_factory=list)  # and what it holds

    @property
    def folded(self) -> bool:
        return len(self.members) > 1

    @property
    def contents(self) -> str:
        """What there is to add to its name, or to its title if it has no name."""
        return ", ".join([self.title] * bool(self.name) + self.notes)


class Diagram:
    """The boxes of a graph, each after those that feed it, and how many edges link each pair."""

    def __init__(
        self,
        wiring: Wiring,
        names: Mapping[Value, Label],
        level: str | None = None,
        focus: Value | None = None,
    ) -> None:
        if level not in (None, *folding.LEVELS):
            raise ValueError(f'level is "op", "neuron", "layer" or "example", not {level!r}')
        if level == "op":
            _refuse_if_past(folding.MOST_BOXES, len(wiring.order), "nodes", level)
        self.wiring, self.given_names, self.level, self.focus = wiring, names, level, focus
        self._firings = firings = find_neurons(wiring)
        keys = folding.fold(wiring, firings, names, level)
        if focus is not None:
            self.require(focus, "focus")
            keys = folding.open_around(focus, wiring, keys)
        self._gather(keys, level)
        self._firing_of = {node: f for f in firings for node in (*f.parameters, *f.members)}
        self._net_inputs = {x for firing in firings for x in firing.inputs if is_leaf(x)}
        self._name(names)
        for box in self.boxes:
            if box.folded:
                box.title, *box.notes = self._describe(box)

    def require(self, node: object, role: str) -> None:
        if not isinstance(node, Value):
            raise TypeError(f"{role} takes Values from the graph, not {type(node).__name__}")
        if node not in self.wiring.inputs:
            raise ValueError(
                f"{role} has {node!r}, which the root does not depend on; "
                "each forward pass makes new nodes, so take it from the same pass as the root"
            )

    def name_of(self, node: Value) -> Label:
        """A node with no name is v with a number, as in the textbooks."""
        if node not in self.names_so_far:
            self.names_so_far[node] = self._part_in_neuron(node) or next(self._spare_names)
        return self.names_so_far[node]

    def _part_in_neuron(self, node: Value) -> Symbol | None:
        """A number would say nothing about a node that is folded out of sight, but a letter may."""
        if not self.box_of[node].folded:
            return None
        return self._unit_names.get(node) or (Symbol("x") if node in self._net_inputs else None)

    @cached_property
    def _unit_names(self) -> dict[Value, Symbol]:
        return unit_names(self._firings)

    def _gather(self, keys: folding.Keys, level: str | None) -> None:
        groups: dict[Hashable, list[Value]] = {}
        for node in self.wiring.order:
            groups.setdefault(keys.get(node, node), []).append(node)
        _refuse_if_past(folding.MOST_BOXES, len(groups), "boxes", level)
        self.boxes = [Box(members) for members in groups.values()]
        self.box_of = box_of = {node: box for box in self.boxes for node in box.members}
        self.links: Counter[tuple[Box, Box]] = Counter()
        used_outside = {self.wiring.root}
        for node, sources in self.wiring.inputs.items():
            head = box_of[node]
            for source in sources:
                if box_of[source] is not head:
                    self.links[box_of[source], head] += 1
                    used_outside.add(source)
        _refuse_if_past(folding.MOST_LINKS, len(self.links), "links", level)
        if keys:
            self.boxes = self._in_order()
        for number, box in enumerate(self.boxes):
            box.number = number
            box.outputs = [node for node in box.members if node in used_outside]

    def _in_order(self) -> list[Box]:
        """Each box after those that feed it, and otherwise in the order that they were finished."""
        finished = {self.box_of[node]: place for place, node in enumerate(self.wiring.order)}
        sorter = graphlib.TopologicalSorter(dict.fromkeys(self.boxes, ()))
        for tail, head in self.links:
            sorter.add(head, tail)
        sorter.prepare()
        ready: list[Box] = []
        ordered: list[Box] = []
        while sorter.is_active():
            ready = sorted([*ready, *sorter.get_ready()], key=finished.__getitem__)
            ordered.append(ready.pop(0))
            sorter.done(ordered[-1])
        return ordered

    def _name(self, names: Mapping[Value, Label]) -> None:
        self.names_so_far = dict(names)
        self._spare_names = spare_names(names.values())
        named = {box.outputs[0]: box for box in self.boxes if len(box.outputs) == 1}
        for node in filter(named.__contains__, self.wiring.order):
            named[node].name = self.name_of(node)

    def _describe(self, box: Box) -> list[str]:
        members = box.members
        if all(map(is_leaf, members)):
            return self._describe_leaves(members)
        firings = [f for node in members if (f := self._firing_of.get(node)) and f.z is node]
        others = sum(node not in self._firing_of for node in members)
        if firings and not others:
            return _describe_neurons(firings)
        if firings and all(firing.step for firing in firings):
            return [*_describe_neurons(firings), f"and {counted(others, 'other op')}"]
        ops = [node._rule for node in members if not is_leaf(node)]
        results = len(box.outputs)
        if all(map(is_sum, members)) and results == 1:
            terms = sum(count for (_, head), count in self.links.items() if head is box)
            return [f"sum of {terms:,}" if terms > 1 else counted(len(ops), "addition")]
        kinds = list(dict.fromkeys(op_word(op.name) for op in dict.fromkeys(ops)))
        if len(kinds) == 1 and ops[0].name in _NOUNS:
            return [counted(len(ops), kinds[0])]
        listing = shorten(", ".join(kinds), 26)
        if results > 1 and len(ops) == results * len(kinds):
            return [listing, f"{results:,} times"]
        return [counted(len(ops), "op"), listing]

    def _describe_leaves(self, leaves: list[Value]) -> list[str]:
        if not all(leaf in self._firing_of for leaf in leaves):
            return [counted(len(leaves), "input" if self._net_inputs >= set(leaves) else "value")]
        firings = [self._firing_of[leaf] for leaf in leaves]
        biases = len({firing.bias for firing in firings}.intersection(leaves))
        holds = [counted(len(leaves) - biases, "weight"), counted(biases, "bias")]
        return [f"{_layers(firings)} weights", ", ".join(holds[: 1 + bool(biases)])]


def op_word(name: str) -> str:
    """An op on its own, where a bare sign would be a riddle."""
    return _NOUNS.get(name) or shorten(name, 20) or "op"


def edge_name(tail: Box, head: Box, position: int | None) -> str:
    folded = tail.folded or head.folded
    return f"e{tail.number}-{head.number}" + ("" if folded else f"-{position}")


def _describe_neurons(firings: list[Firing]) -> list[str]:
    kinds = {_activation_name(firing) for firing in firings}
    kind = f"{kinds.pop()} neuron".strip() if len(kinds) == 1 else "neuron"
    neurons = len({firing.parameters for firing in firings})
    notes = [counted(neurons, kind)]
    examples = {firing.example for firing in firings}
    steps = [firing.step for firing in firings if firing.step]
    if len(examples) > 1 and None not in examples:
        notes.append(counted(len(examples), "example"))
    elif len(firings) > neurons and not steps:
        notes.append(f"fired {len(firings):,} times")
    elif firings[0].example:
        notes.append(f"example {firings[0].example}")
    return [_span("step", steps) if steps else _layers(firings), *notes]


def _activation_name(firing: Firing) -> str:
    if len(firing.activation) > 1:
        return ""
    return shorten(firing.activation[0]._rule.name, 20) if firing.activation else "linear"


def _layers(firings: Iterable[Firing]) -> str:
    return _span("layer", [firing.layer for firing in firings])


def _span(noun: str, numbers: list[int]) -> str:
    first, last = min(numbers), max(numbers)
    return f"{noun} {first}" if first == last else f"{noun}s {first}–{last}"


def _refuse_if_past(limit: int, count: int, things: str, level: str | None) -> None:
    if count > limit:
        heavier = folding.LEVELS[folding.LEVELS.index(level or "op") + 1 :]
        choices = "".join(f'level="{name}", ' for name in heavier)
        raise ValueError(
            f"this drawing would have {count:,} {things}, and the limit is {limit:,}: fold it with "
            f"{choices}or by leaving level out, and open one part with focus=node"
        )
