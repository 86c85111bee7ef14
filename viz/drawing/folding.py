"""Folding: which nodes share a box, so that a large graph makes a small picture.

Each way of folding gives a key to the nodes that it folds, and nodes with equal keys share a box.
None of them makes a cycle among the boxes, so the boxes can be stepped through like nodes.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator

from chalkgrad.engine import Value
from chalkgrad.engine.graph.neurons import Firing, Wiring, is_leaf, is_sum

Keys = dict[Value, Hashable]

LEVELS = ("op", "neuron", "layer", "example")
READABLE_BOXES = 60
READABLE_LINKS = 100
MOST_BOXES = 2_000
MOST_LINKS = 6_000
_LONG_SUM = 3  # additions
_LONG_CHAIN = 8  # ops
_RUNS = 5  # into which a chain is cut
_FEW_LEAVES = 12
_FEW_STEPS = 10  # of a recurrent net, each with boxes of its own


def fold(
    wiring: Wiring, firings: list[Firing], named: Collection[Value], level: str | None
) -> Keys:
    """The keys for `level`, or for the lightest folding that can be read."""
    if level == "op" or (level is None and _is_readable(wiring, {})):
        return {}
    if level is None and any((firing.step or 0) > _FEW_STEPS for firing in firings):
        return _by_depth(wiring, firings)
    for name, keys in _foldings(wiring, firings, named):
        if name == level or (level is None and _is_readable(wiring, keys)):
            return keys
    return _by_depth(wiring, firings)


def _foldings(
    wiring: Wiring, firings: list[Firing], named: Collection[Value]
) -> Iterator[tuple[str, Keys]]:
    neurons = _by_neuron(wiring, firings)
    sums = _long_sums(wiring, neurons)
    runs = _long_chains(wiring, neurons | sums, _LONG_CHAIN)
    yield "neuron", neurons | sums | runs
    layers = _by_layer(firings) | sums
    yield "layer", layers | runs
    yield "example", _by_role(wiring, layers | _long_chains(wiring, layers, 2), named)


def _is_readable(wiring: Wiring, keys: Keys) -> bool:
    if len(wiring.order) - len(keys) + len(set(keys.values())) > READABLE_BOXES:
        return False
    links = {
        (keys.get(source, source), keys.get(node, node))
        for node, sources in wiring.inputs.items()
        for source in sources
    }
    return sum(tail != head for tail, head in links) <= READABLE_LINKS


def _by_neuron(wiring: Wiring, firings: list[Firing]) -> Keys:
    """A box for each firing. Its weights go inside, unless something else uses them too."""
    keys: Keys = {}
    for firing in firings:
        keys.update(dict.fromkeys(firing.members, firing))
        for parameter in firing.parameters:
            if parameter not in keys:
                keys[parameter] = firing if wiring.only_user[parameter] else ("weights", firing)
    return keys


def _by_layer(firings: list[Firing]) -> Keys:
    """Neurons that read the same inputs are a layer. Its weights and its inputs get a box each."""
    keys: Keys = {}
    layers: dict[Hashable, int] = {}
    repeats: Counter[Hashable] = Counter()  # a batch may hold the same example twice
    for firing in firings:
        inputs, parameters = tuple(firing.inputs), firing.parameters
        repeats[inputs, parameters] += 1
        layer = layers.setdefault((inputs, repeats[inputs, parameters]), len(layers))
        keys.update(dict.fromkeys(firing.members, ("layer", layer)))
        for kind, operands in (("weights", parameters), ("inputs", inputs)):
            for leaf in operands:
                if isinstance(leaf, Value) and leaf not in keys and is_leaf(leaf):
                    keys[leaf] = (kind, layer)
    return keys


def _long_sums(wiring: Wiring, taken: Keys) -> Keys:
    """a + b + c + d is one sum to a reader, though it is three nodes."""
    whole: dict[Value, Value] = {}
    for node in reversed(wiring.order):
        if is_sum(node) and node not in taken:
            whole[node] = whole.get(wiring.only_user.get(node), node)  # type: ignore[arg-type]
    sizes = Counter(whole.values())
    return {node: ("sum", last) for node, last in whole.items() if sizes[last] >= _LONG_SUM}


def _long_chains(wiring: Wiring, taken: Keys, shortest: int) -> Keys:
    """Ops that each feed only the next, with nothing but leaves joining in, are cut into runs."""
    chains: dict[Value, list[Value]] = {}  # by their last node so far
    for node, sources in wiring.inputs.items():
        if sources and node not in taken and node is not wiring.root:
            computed = [source for source in sources if source._rule is not None]
            if len(computed) <= 1:
                goes_on = computed and wiring.only_user[computed[0]] is node
                chains[node] = chains.pop(computed[0], []) if goes_on else []
                chains[node].append(node)
    keys: Keys = {}
    for chain in chains.values():
        if len(chain) >= shortest:
            length = math.ceil(len(chain) / min(_RUNS, max(1, len(chain) // _LONG_CHAIN)))
            for start in range(0, len(chain), length):
                keys.update(dict.fromkeys(chain[start : start + length], ("run", chain[start])))
    return keys


def _by_role(wiring: Wiring, keys: Keys, named: Collection[Value]) -> Keys:
    """Lay the examples on top of each other: boxes that do the same to the same things merge."""
    leaves = [node for node in named if is_leaf(node) and node not in keys]
    apart = set(leaves if len(leaves) <= _FEW_LEAVES else ())
    feeds: defaultdict[Hashable, set[int]] = defaultdict(set)
    roles: dict[Hashable, int] = {}
    numbers: dict[Hashable, int] = {}

    def role_of(node: Value, user: Value) -> int:
        key = keys.get(node, node)
        if key not in roles:
            kind = key[0] if isinstance(key, tuple) else None
            if kind == "weights" or node in apart:
                work: Hashable = key
            else:  # a leaf is known by what uses it
                work = kind or (is_leaf(node), getattr(node._rule or user._rule, "name", ""))
            signature = (work, frozenset(feeds.pop(key, ())))
            roles[key] = numbers.setdefault(signature, len(numbers))
        return roles[key]

    for node, sources in wiring.inputs.items():
        key = keys.get(node, node)
        for source in sources:
            if keys.get(source, source) != key:
                feeds[key].add(role_of(source, node))
    return {node: role_of(node, node) for node in wiring.order}


def _by_depth(wiring: Wiring, firings: list[Firing]) -> Keys:
    """The last resort, which suits any graph: a few runs of ops, from the leaves to the root."""
    depths: dict[Value, int] = {}
    for node, sources in wiring.inputs.items():
        depths[node] = 1 + max(map(depths.__getitem__, sources), default=-1)
    for firing in firings:  # so that no cut goes through a neuron
        depths.update(dict.fromkeys(firing.members, depths[firing.z]))
    del depths[wiring.root]
    deepest = max(depths.values())
    keys: Keys = {n: (depth - 1) * _RUNS // deepest for n, depth in depths.items() if depth}
    leaves = [node for node, depth in depths.items() if not depth]
    if len(leaves) > _FEW_LEAVES:  # one box for those that each run is the first to use
        for node, sources in wiring.inputs.items():
            for source in sources:
                if not depths[source]:
                    keys.setdefault(source, ("leaves", keys.get(node)))
    return keys


def open_around(focus: Value, wiring: Wiring, keys: Keys) -> Keys:
    """The same folding, with the nodes nearest to `focus` taken out of their boxes."""
    inputs = list(dict.fromkeys(wiring.inputs[focus]))[:9]
    users = [node for node, sources in wiring.inputs.items() if focus in sources]
    users = users if len(users) <= 4 else users[:2]
    opened = {focus, *inputs, *users}
    for near in (*inputs, *users):
        if len(opened) < 12 and len(wiring.inputs[near]) <= 2:
            opened.update(wiring.inputs[near])
    opened.update(x for x in map(wiring.only_user.get, users) if x is not None)
    # What a box did before an opened node must part from what it did after, or they would loop.
    broken = {keys[node] for node in opened if node in keys}
    stages: dict[Value, int] = {}
    for node, key in ((n, keys[n]) for n in wiring.order if keys.get(n) in broken):
        inside = [stages[x] + (x in opened) for x in wiring.inputs[node] if keys.get(x) == key]
        stages[node] = max(inside, default=0)
    return {node: (key, stages.get(node)) for node, key in keys.items() if node not in opened}
