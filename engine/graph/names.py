"""What to call each node, and how a name is cut down for display."""

import contextlib
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property
from types import FrameType

from .. import ops
from ..plumbing.users_code import is_users
from ..symbol import Label, Symbol
from ..value import Value
from .foreign.adoption import adoption_of
from .held_arrays import arrays_in
from .holders import as_typed
from .neurons import Firing, find_neurons, is_leaf, is_network, unit_names
from .traces import named_at, source_of, traced_name
from .view import GraphView, op_of, record_of

# The names of the Values that are variables themselves, and of those that are inside one.
Held = tuple[dict[Value, str], dict[Value, str]]
LONGEST_LABEL = 32
_FRAMES_SEARCHED = 8
_MOST_SEARCHED = 200_000  # things in one variable, besides a few for each node
_PATH = r"\w+(\.\w+|\[[^\]]*\])+"
# Controls, lone surrogates, and the marks that break a line or turn the text around.
_UNPRINTABLE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"

_typed: ContextVar[Mapping[str, object]] = ContextVar("typed")


class Names:
    """The one name that each node has in every view of a graph. It reads the caller's variables.

    >>> x, W = Value(1), [[Value(2), Value(3, label="height")]]
    >>> graph = GraphView(x * W[0][0] + W[0][1])
    >>> print(*map(Names(graph), graph.nodes))
    x W[0][0] v_1 height f
    """

    def __init__(
        self,
        graph: GraphView,
        given: Mapping[Value, Label] | None = None,
        held: Held | None = None,
        roots: Sequence[Value] = (),
    ) -> None:
        self.graph, self.roots = graph, roots or graph.nodes[-1:]
        self._alone, self._among = held or held_by_caller(graph)
        self.is_traced = any(map(source_of, graph.nodes))
        self._given = dict(given or {})
        self._own = self._from_variables() | self._from_labels()
        self.same_as = self._starts_of_sums()

    def __call__(self, node: Value) -> Label:
        node = self.same_as.get(node, node)
        if name := self.known.get(node) or self._spare.get(node):
            return name
        name = node.label or self._alone.get(node) or self.home(node)  # it is not in the graph
        return name or self._spare.setdefault(node, next(self._spares))

    def home(self, node: Value) -> str:
        """Where the user keeps a node, such as `W1[2][0]`, even if it goes by a label."""
        return self._among.get(node) or traced_name(node) or self._alone.get(node, "")

    @cached_property
    def firings(self) -> list[Firing]:
        return find_neurons(self.graph)

    @cached_property
    def known(self) -> dict[Value, Label]:
        """All but the spare names."""
        known = self._own | self.units | self._given
        for firing in self.firings if self.units else ():
            for place, x in enumerate(firing.inputs, 1):
                if firing.layer == 2 and not firing.step and isinstance(x, Value) and is_leaf(x):
                    known.setdefault(x, Symbol("x", place))
        taken = _spellings(known)
        letter = "C" if self.units and not self.roots[1:] else "f"
        for place, root in enumerate(self.roots, 1):
            name = Symbol(letter, place) if self.roots[1:] else letter
            if op_of(root) and str(name).replace("_", "") not in taken:
                known.setdefault(root, name)
        return known

    @cached_property
    def _spares(self) -> Iterator[Symbol]:
        """v with a number, as in the textbooks, but none that could be taken for a name in use."""
        taken = _spellings(self.known)
        return (Symbol("v", n) for n in itertools.count(1) if f"v{n}" not in taken)

    @cached_property
    def _spare(self) -> dict[Value, Symbol]:
        nameless = [x for x in self.graph.nodes if x not in self.known and x not in self.same_as]
        return dict(zip(nameless, self._spares, strict=False))

    def _from_labels(self) -> dict[Value, Label]:
        """Text that labels several nodes is counted, or y = w·w would be no true equation."""
        names: dict[Value, Label] = {}
        by_text: defaultdict[str, list[Value]] = defaultdict(list)
        for node in self.graph.nodes:
            if isinstance(node.label, Symbol):
                names[node] = node.label
            elif node.label:
                by_text[str(node.label)].append(node)
        for text, nodes in by_text.items():
            for count, node in enumerate(nodes, 1):
                names[node] = Symbol(text, None, count) if nodes[1:] else text
        return names

    def _from_variables(self) -> dict[Value, Label]:
        """A variable that a trace saw assigned several times counts its runs: h^(1), h^(2).

        A starting value is h^(0), and what the variable holds at the end is plain h.
        """
        names: dict[Value, Label] = {}
        runs: defaultdict[str, dict[int, list[Value]]] = defaultdict(dict)
        for node in self.graph.nodes:
            traced = traced_name(node)
            # Of a weight made before the trace, params[0] is only where it was kept.
            is_named = traced and (traced.isidentifier() or source_of(node))
            held_now = self._alone.get(node) or self._among.get(node)
            if name := traced if is_named else held_now or traced:
                names[node] = name
            if name and name == traced:
                runs[name.partition("[")[0]].setdefault(named_at(node), []).append(node)
        held = {self._alone.get(x) or self._among.get(x) for x in names}
        for by_time in runs.values():
            each = [by_time[time] for time in sorted(by_time)]
            has_start = all(map(is_leaf, each[0])) and not all(map(is_leaf, each[-1]))
            for count, run in enumerate(each, 0 if has_start else 1):
                for node in run:
                    name = traced_name(node)
                    is_kept = name in (self._alone.get(node), self._among.get(node))
                    if not is_kept and (each[1:] or name in held):
                        names[node] = self._among.get(node) or Symbol(name, None, count)
        return names

    @cached_property
    def units(self) -> dict[Value, Symbol]:
        """Each z, a, w and b, in the notation of a network."""
        units = {
            node: node.label
            for node in self.graph.nodes
            if isinstance(node.label, Symbol) and node.label.name in ("z", "a", "w", "b")
        }
        if any(name.name == "z" and not is_leaf(node) for node, name in units.items()):
            # A layer's labels are the same at each step of a recurrence.
            for firing in self.firings:
                for node in (firing.z, *firing.activation[-1:]) if firing.step else ():
                    if label := units.get(node):
                        layer = "" if label.sup is None else f"{label.sup}, "
                        units[node] = label._replace(sup=f"{layer}t={firing.step}")
            return units
        if self.is_traced or not is_network(self.firings):
            return {}
        # A net written operator by operator gets the names that it would have in chalkgrad.nn.
        used = set(map(str, set(self._own.values())))
        for node, name in unit_names(self.firings).items():
            node = self.same_as.get(node, node)
            if node not in self._own and str(name) not in used:
                units[node] = name
        return units

    def _starts_of_sums(self) -> dict[Value, Value]:
        """Python's `sum` begins with 0 + x. Nobody wrote that, so it is shown as x itself."""
        graph, kept = self.graph, {*self.roots, *self._given}
        starts: dict[Value, Value] = {}
        for node, op, operands in zip(graph.nodes, graph.ops, graph.operands, strict=True):
            if op is ops.add and operands[0] is None and node not in self._own:
                term = graph.nodes[operands[1]]
                if record_of(node).operands[0] == 0 and node not in kept:
                    starts[node] = starts.get(term, term)
        return starts


def _spellings(names: Mapping[Value, Label]) -> set[str]:
    """v_1 and v1 read alike."""
    return {str(name).replace("_", "") for name in set(names.values())}


def held_by_caller(graph: GraphView) -> Held:
    """What the caller's variables hold now, for `Names` that may be wanted later.

    The outermost call names a node. A helper's parameter only passes on what has a name already.
    Of two places in one call the less crowded is the name, so `W[2][0]` and not `parameters[32]`.
    """
    alone: dict[Value, str] = {}
    among: dict[Value, str] = {}
    most, adoption = _MOST_SEARCHED + 4 * len(graph), adoption_of(graph.nodes[-1])
    for variables, parameters in _callers_scopes():
        found = arrays_in(variables, most, adoption.twin_of if adoption else None)
        places: dict[Value, str] = {}
        for array in sorted(found, key=lambda array: array.shape[-1:]):
            for index, node in array.nodes():
                if array.shape or not array.name.isidentifier():
                    places.setdefault(node, array.entry_name(index))
                elif array.name not in parameters or not (node in among or traced_name(node)):
                    alone.setdefault(node, array.name)
        among = places | among
    return alone, among


@contextlib.contextmanager
def typed_variables(variables: Mapping[str, object]) -> Iterator[None]:
    """Count these among the caller's variables. Those of a typed formula are in no frame."""
    token = _typed.set(variables)
    try:
        yield
    finally:
        _typed.reset(token)


def callers_variables() -> Iterator[tuple[str, object]]:
    """The variables of the user's calls, outermost first."""
    for variables, _ in _callers_scopes():
        yield from variables


def _callers_scopes() -> Iterator[tuple[list[tuple[str, object]], tuple[str, ...]]]:
    """The variables of the user's calls, outermost first, and which of them are parameters."""
    yield list(_typed.get({}).items()), ()
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame and len(frames) < _FRAMES_SEARCHED:
        if is_users(frame.f_globals):
            frames.append(frame)
            if frame.f_code.co_name == "<module>":  # beyond a cell or a script is its runner
                break
        frame = frame.f_back
    seen: set[int] = set()
    for frame in reversed(frames):
        code = frame.f_code
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        for scope, its_parameters in (frame.f_globals, ()), (frame.f_locals, parameters):
            named = [(as_typed(name), x) for name, x in list(scope.items()) if id(x) not in seen]
            yield [(name, x) for name, x in named if name], its_parameters
            seen.update(id(x) for name, x in named if name and name not in its_parameters)


def shorten(text: object, longest: int = LONGEST_LABEL) -> str:
    r"""One printable line of at most `longest` characters.

    >>> print(shorten("two\nlines"), shorten("abcdefgh", 5), shorten("weights[2][0]", 10))
    two\nlines abcd… wei…[2][0]
    """
    if len(whole := str(text)) > longest and re.fullmatch(_PATH, whole):  # its end tells it apart
        text = whole[:3] + "…" + whole[4 - longest :]
    line = re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], str(text)[: longest + 1])
    return line if len(line) <= longest else line[: longest - 1] + "…"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "path"), counted(2000, "other leaf"), counted(2, "bias")
    ('1 path', '2,000 other leaves', '2 biases')
    """
    plural = f"{noun}s".replace("leafs", "leaves").replace("biass", "biases")
    return f"{count:,} {noun if count == 1 else plural}"
