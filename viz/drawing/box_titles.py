"""What a folded box says that it is, and that it holds."""

from collections import Counter
from collections.abc import Iterable

from chalkgrad.engine import Value
from chalkgrad.engine.graph.names import counted, shorten
from chalkgrad.engine.graph.neurons import Firing, is_leaf, is_sum
from chalkgrad.engine.graph.view import op_of

from .folding import ShownGraph
from .line_folding import times_run

_NOUNS = {"+": "sum", "-": "difference", "*": "product", "/": "quotient", "**": "power"}
_WORDS = {**_NOUNS, "softmax_top": "max", "softmax_rest": "sum of exps − 1"}


class Titles:
    """Each method gives a title and then some notes."""

    def __init__(self, graph: ShownGraph) -> None:
        self.graph = graph
        firings: list[Firing] = []
        if not graph.names.is_traced:
            firings = graph.names.firings
        elif graph.names.units:  # the user's lines say what the rest is, with no need to guess
            firings = [firing for firing in graph.names.firings if firing.z in graph.names.units]
        self.firing_of = {node: f for f in firings for node in (*f.parameters, *f.members)}
        self._net_inputs = {x for firing in firings for x in firing.inputs if is_leaf(x)}

    def of_shape(self, members: list[Value], results: int) -> list[str]:
        if all(map(is_leaf, members)):
            return self._of_leaves(members)
        firings = self._firings_in(members)
        others = sum(node not in self.firing_of for node in members)
        if firings and not others:
            return _of_neurons(firings)
        if firings and all(firing.step for firing in firings):
            return [*_of_neurons(firings), f"and {counted(others, 'other op')}"]
        ops = list(filter(None, map(op_of, members)))
        if all(map(is_sum, members)) and results == 1:
            edges = sum(len(self.graph.operands[node]) for node in self.graph.numbers(members))
            terms = edges - len(members) + 1
            return [f"sum of {terms:,}" if terms > 1 else counted(len(ops), "addition")]
        kinds = list(dict.fromkeys(op_word(op.name) for op in dict.fromkeys(ops)))
        if len(kinds) == 1 and ops[0].name in _NOUNS:
            return [counted(len(ops), kinds[0])]
        listing = shorten(", ".join(kinds), 26)
        if results > 1 and len(ops) == results * len(kinds):
            return [listing, f"{results:,} times"]
        return [counted(len(ops), "op"), listing]

    def notes_on_line(self, members: list[Value], results: int, depth: int) -> list[str]:
        runs, calls = times_run(members, depth)
        if not calls:  # chalkgrad's own Modules leave no call in a trace, but their neurons tell
            calls = min(
                Counter(f.parameters for f in self._firings_in(members)).values(), default=0
            )
        count = [f"run {runs:,} times"] if runs > 1 else [counted(calls, "call")] * (calls > 1)
        return [*count, counted(results, "value") if results > 1 else counted(len(members), "op")]

    def _firings_in(self, members: list[Value]) -> list[Firing]:
        return [f for node in members if (f := self.firing_of.get(node)) and f.z is node]

    def _of_leaves(self, leaves: list[Value]) -> list[str]:
        if not all(leaf in self.firing_of for leaf in leaves):
            return [counted(len(leaves), "input" if self._net_inputs >= set(leaves) else "value")]
        firings = [self.firing_of[leaf] for leaf in leaves]
        biases = len({firing.bias for firing in firings}.intersection(leaves))
        holds = [counted(len(leaves) - biases, "weight"), counted(biases, "bias")]
        return [f"{_layers(firings)} weights", ", ".join(holds[: 1 + bool(biases)])]


def op_word(name: str) -> str:
    """An op on its own, where a bare sign or a name of the engine's would be a riddle."""
    return _WORDS.get(name) or shorten(name, 20) or "op"


def _of_neurons(firings: list[Firing]) -> list[str]:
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
    return [span("step", steps) if steps else _layers(firings), *notes]


def _activation_name(firing: Firing) -> str:
    if len(firing.activation) > 1:
        return ""
    return shorten(op_of(firing.activation[0]).name, 20) if firing.activation else "linear"


def _layers(firings: Iterable[Firing]) -> str:
    return span("layer", [firing.layer for firing in firings])


def span(noun: str, numbers: list[int]) -> str:
    first, last = min(numbers), max(numbers)
    return f"{noun} {first}" if first == last else f"{noun}s {first}–{last}"
