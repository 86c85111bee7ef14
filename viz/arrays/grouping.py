"""Nodes that do the same thing, at the same place in the code, to the same arrays are one array.

The runs of a loop stay together, as the examples of a batch do, unless different arrays use them,
as the steps of a recurrence do.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from chalkgrad.engine import Value
from chalkgrad.engine.graph.foreign.adoption import adoption_of
from chalkgrad.engine.graph.held_arrays import HeldArray
from chalkgrad.engine.graph.traces import made_at, origins_of
from chalkgrad.engine.graph.view import GraphView
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM

from .places import Places
from .terms import Terms, rest_of_softmaxes


class Grouping:
    """Sorts the nodes of a graph into the groups that will be arrays.

    graph   the given one, followed by the entries of its arrays that do not lead to the root
    groups  lists of nodes, each after those that it reads. Leaves in no array are left out
    """

    def __init__(self, given: GraphView, in_variables: Sequence[HeldArray]) -> None:
        self._size, self.root = len(given), len(given) - 1
        places = Places(given.nodes, in_variables)
        nodes = [*given.nodes, *places.beside]
        kept = rest_of_softmaxes(nodes)
        self.graph = graph = GraphView(*nodes, *kept) if places.beside or kept else given
        self.places = [places.of.get(node) for node in graph.nodes]
        self.places[self.root], self.variables = None, places.alone
        self.names = [places.name(node) for node in graph.nodes]
        self.names[self.root] = given.nodes[-1].label or self.names[self.root]
        self._ends = {node for node in range(len(given)) if not given.users[node]}
        self.originals = [kept.get(node, node) for node in graph.nodes]  # for their origins
        self.made_at = list(map(made_at, self.originals))
        self._sites, self._runs = _sites_and_runs(self.originals)
        are_weights_held = any(array.shape[1:] for array, _ in places.of.values())
        has_wrapped = adoption_of(given.nodes[-1]) and are_weights_held
        wrapped = self._wrapped_numbers() if has_wrapped else set()
        self.terms = Terms(graph, self._sites, self._stands_alone, wrapped)
        for node in self.terms.rows:
            self.names[node] = self.names[node] if self.places[node] else ""
        self.groups = self._alike({})
        if splits := self._splits():
            self.groups = self._alike(splits)

    def _wrapped_numbers(self) -> set[int]:
        """A learner's class makes a leaf for each use of a plain number. No variable holds it."""
        graph = self.graph
        leaves = (node for node, op in enumerate(graph.ops) if op is None and not self.names[node])
        unheld = {node for node in leaves if not self.places[node] and len(graph.users[node]) == 1}
        return {x for x in unheld if not unheld.issuperset(graph.operands[graph.users[x][0]])}

    def _stands_alone(self, node: int, is_product: bool) -> bool:
        """A variable that a sum is gathered in does not make each partial sum an array."""
        is_named = self.names[node] and (is_product or not self._sites[node])
        return bool(self.places[node] or is_named)

    def _alike(self, splits: dict[int, Hashable]) -> list[list[int]]:
        groups: dict[Hashable, list[int]] = {}
        self.owners: dict[int, Hashable] = {}  # for each node, something that its group shares
        owners, rows = self.owners, self.terms.rows
        for node, op in enumerate(self.graph.ops):
            site, name, place = self._sites[node], self.names[node], self.places[node]
            key: Hashable
            if op is None and not place:
                owners[node] = site, name  # it will take the axes of the first table to read it
                continue
            if op is None and place:
                key = (site, name, place[0].shape) if site else place[0]
            elif terms := self.terms.of.get(node):
                if node in rows:
                    terms = [(terms[0][0], (x,)) for x in rows[node] if type(x) is int]
                kinds = frozenset(
                    [(op, *[owners[x] if type(x) is int else 0 for x in xs]) for op, xs in terms]
                )
                held = place and (place[0].shape, site or place[0])
                key = site, name, held, kinds, splits.get(node), node in self._ends and node
            else:
                continue
            group = groups.setdefault(key, [])
            group.append(node)
            owners[node] = id(group)
        return [group for group in groups.values() if group[0] < self._size]

    def _splits(self) -> dict[int, Hashable]:
        """From the root down, so that a split carries through all that leads up to it."""
        runs: dict[int, Hashable] = {}
        entrywise = {n: xs[0] for n, xs in self.terms.of.items() if not (xs[1:] or self._sites[n])}
        copies = Counter(entrywise.values())
        for node, terms in self.terms.of.items():
            runs[node] = self._run_of(node, terms[0][1][0], runs)
            if node in entrywise and copies[terms[0]] > 1:  # as in exp(z) / sum(exp(z)), untraced
                runs[node] = runs[node], *(self.graph.ops[x] for x in self.graph.users[node][:1])
        splits: dict[int, Hashable] = {}
        users: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
        for group in reversed(self.groups):
            owner = self.owners[group[0]]
            if group[0] not in runs:
                continue
            by_run = {run: frozenset(users[owner, run]) for run in {runs[node] for node in group}}
            numbers = {each: number for number, each in enumerate(set(by_run.values()))}
            for node in group:
                part = numbers[by_run[runs[node]]]
                if len(numbers) > 1:
                    splits[node] = part
                for x in {x for _, xs in self.terms.of[node] for x in xs if type(x) is int}:
                    if x in runs:
                        users[self.owners[x], runs[x]].add((owner, part))
        return splits

    def _run_of(self, node: int, first: float, runs: dict[int, Hashable]) -> Hashable:
        """Nodes of one run are never parted. With no trace, one call of a layer is one run."""
        if place := self.places[node]:
            return place[0]
        if self._sites[node]:
            return self._runs[node]
        if self.graph.ops[node] is WEIGHTED_SUM:
            return hash(tuple(xs[1] for op, xs in self.terms.of[node] if op is WEIGHTED_SUM))
        return runs.get(first) if type(first) is int and node not in self.terms.rows else None


def _sites_and_runs(nodes: Sequence[Value]) -> tuple[list[int], list[int]]:
    """A number for each node's chain of calls, 0 if it has none, and when its statement began."""
    numbers: dict[Hashable, int] = {(): 0}
    by_origin: dict[int, int] = {}  # many nodes share one origin, and sources are slow to hash
    sites, runs = [], []
    for origins in map(origins_of, nodes):
        if origins and id(origins[-1]) not in by_origin:
            chain = tuple([origin[0] for origin in origins])
            by_origin[id(origins[-1])] = numbers.setdefault(chain, len(numbers))
        sites.append(by_origin[id(origins[-1])] if origins else 0)
        runs.append(origins[-1][1] if origins else 0)
    return sites, runs
