"""Which of the user's arrays holds each node, and where: from labels, a trace, or variables."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.graph.held_arrays import BIASES, WEIGHTS, HeldArray, without_overlaps
from chalkgrad.engine.graph.traces import holder_of
from chalkgrad.engine.graph.view import op_of, record_of
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM
from chalkgrad.engine.symbol import Label

_ENTRY = re.compile(r"(.+?)((?:\[\d{1,7}(?:, ?\d{1,7})*\])+)", re.DOTALL)  # W[1, 0] or W[1][0]
_SPARSEST = 1000  # entries that labels may imply for each one that is there


class Places:
    """A label has the first say, then the trace, and then the variables that are still there.

    of      the array and the flat index of each node that is in one
    alone   the variable that holds a node by itself
    beside  the entries of those arrays that do not lead to the root, such as an unused row
    """

    def __init__(self, nodes: Sequence[Value], in_variables: Sequence[HeldArray]) -> None:
        self.of: dict[Value, tuple[HeldArray, int]] = {}
        self.alone = {x.entries[0]: x.name for x in in_variables[::-1] if not x.shape}
        used = set(nodes[:-1])
        found = [x for x in in_variables if x.shape and any(v in used for _, v in x.nodes())]
        found = [x for x in found if not any(_is_in_layer(v) for _, v in x.nodes())]
        traced = {x: None for node in nodes[:-1] if isinstance(x := holder_of(node)[0], HeldArray)}
        known = dict.fromkeys([*nodes, *(v for x in (*traced, *found) for _, v in x.nodes())])
        labelled = list(_by_labels(known))
        counts = Counter(array.name for array in labelled)
        self._claim(array for array in labelled if counts[array.name] == 1)
        for node in known:
            array, index, _ = holder_of(node)
            if isinstance(array, HeldArray) and array.shape:
                self.of.setdefault(node, (array, index))
        self._claim(without_overlaps(found))
        self._claim([*labelled, *_layers(nodes)])
        arrays = {self.of[node][0]: None for node in nodes[:-1] if node in self.of}
        self.beside = [v for array in arrays for _, v in array.nodes() if v not in used]

    def _claim(self, arrays: Iterable[HeldArray]) -> None:
        for array in arrays:
            if not any(node in self.of for _, node in array.nodes()):
                self.of.update({node: (array, index) for index, node in array.nodes()})

    def name(self, node: Value) -> Label:
        """Of the array that a node is in, or of the node itself, or else ""."""
        label = node.label
        array = self.of[node][0] if node in self.of else None
        if isinstance(label, Symbol) and label.sub is not None:  # a layer's z, a, w or b
            letter = label.name.upper() if label.name in ("w", "e") else label.name
            is_weight = array and array.pattern
            if label.sup is not None or not (array and array.name):
                return Symbol(letter, None, label.sup)
            return f"{array.name}.{letter}" if array and is_weight else array.name
        if array:
            return array.name + {WEIGHTS: ".W", BIASES: ".b"}.get(array.pattern, "")
        if label:
            return label if isinstance(label, Symbol) else str(label)
        holder = holder_of(node)[0]
        if holder or op_of(node):  # a variable has only the last of a loop's results
            return holder if isinstance(holder, str) else holder.name
        return self.alone.get(node, "")


def _is_in_layer(node: Value) -> bool:
    """A layer's results need no variable, which might hold those of only one example of a batch."""
    return isinstance(node.label, Symbol) and op_of(node) is not None


def _by_labels(nodes: Iterable[Value]) -> Iterator[HeldArray]:
    """A label that comes again starts another array."""
    arrays: defaultdict[tuple[str, int, int], dict[tuple[int, ...], Value]] = defaultdict(dict)
    seen: Counter[str] = Counter()
    for node in nodes:
        if type(node.label) is str and node.label and (entry := _ENTRY.fullmatch(node.label)):
            at = tuple(map(int, re.findall(r"\d+", entry[2])))
            arrays[entry[1], len(at), seen[node.label]][at] = node
            seen[node.label] += 1
    for (name, _, _), found in arrays.items():
        shape = tuple(max(subscripts) + 1 for subscripts in zip(*found, strict=True))
        if math.prod(shape) <= _SPARSEST * len(found):
            yield HeldArray(name, shape, [found.get(at) for at in np.ndindex(shape)])


def _layers(nodes: Iterable[Value]) -> Iterator[HeldArray]:
    """The weights and biases of layers that no variable holds, by the labels of their sums."""
    layers: defaultdict[object, dict[int, Sequence[Value | None]]] = defaultdict(dict)
    first_weights: defaultdict[Symbol, dict[Value | None, int]] = defaultdict(dict)
    for node in nodes:
        z = node.label
        if op_of(node) is WEIGHTED_SUM and isinstance(z, Symbol) and isinstance(z.sub, int):
            inputs = record_of(node).inputs
            which = first_weights[z].setdefault(inputs[0], len(first_weights[z]))
            layers[z.sup, len(inputs), which][z.sub] = inputs
    for neurons in layers.values():
        rows = [neurons[unit] for unit in sorted(neurons)]
        width = len(rows[0]) // 2
        yield HeldArray("", (len(rows), width), [w for row in rows for w in row[:width]], WEIGHTS)
        yield HeldArray("", (len(rows),), [row[-1] for row in rows], BIASES)
