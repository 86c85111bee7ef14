"""`matrix_rules`: a graph's backward pass, as one rule for each use of each array."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from chalkgrad.engine import Value
from chalkgrad.engine.graph.foreign.adoption import adopt, adoption_of
from chalkgrad.engine.graph.held_arrays import arrays_in, plain_array
from chalkgrad.engine.graph.holders import as_typed
from chalkgrad.engine.graph.names import callers_variables
from chalkgrad.engine.graph.view import GraphView
from chalkgrad.engine.plumbing.long_work import collector_paused

from .array_notation import ArrayNotation
from .array_rules import BackwardRule
from .array_steps import Factor as Factor
from .array_steps import Step as Step
from .array_steps import by_jacobian, chained
from .array_types import Array as Array
from .array_types import Floats, Ints, Operand
from .expressions import Expression
from .grouping import Grouping
from .index_tables import Layout
from .plain_data import PlainData
from .selections import Selection

_MOST_SEARCHED = 20_000  # things in one variable, besides a few for each edge of the graph


def matrix_rules(root: object) -> "MatrixRules":
    """The backward pass from `root` as lines of NumPy, with each array's true gradient.

    >>> W, x = Value.array([[1, 2], [3, 4]], "W"), Value.array([5, 6], "x")
    >>> z = W @ x
    >>> rules = matrix_rules(z.sum())
    >>> rules.lines["x"], rules.gradients["x"]
    ('dx = W.T @ dz', array([4., 6.]))
    """
    if not isinstance(root := adopt(root), Value):
        raise TypeError(f"matrix_rules takes one Value, such as a loss, not {type(root).__name__}")
    return MatrixRules(GraphView(root))


class MatrixRules:
    """The arrays of a graph, and the rules by which the gradient of its last node passes back.

    code       the whole backward pass, as lines of NumPy
    variables  all that those lines need: the arrays of the forward pass, and `np`
    lines      by an array's name, the lines that make its gradient
    gradients  by an array's name, what `backward()` gives from zeroed gradients

    Names are read from the caller's variables at once, unless `variables` are given. All else
    is worked out when it is first asked for.
    """

    @collector_paused()
    def __init__(self, graph: GraphView, variables: Sequence[tuple[str, object]] = ()) -> None:
        pairs = variables or callers_variables()
        named = [(as_typed(name), thing) for name, thing in pairs if as_typed(name)]
        most = _MOST_SEARCHED + 4 * sum(map(len, graph.operands))
        adoption = adoption_of(graph.nodes[-1])
        held = arrays_in(named, most, adoption.twin_of if adoption else None)
        self._plain = [x for name, thing in named if (x := plain_array(name, thing, most))]
        self._grouping = Grouping(graph, list(held))
        self.graph = self._grouping.graph

    @property
    def array_count(self) -> int:
        """Cheaply, and so without the data and any leaves that are in no array of the user's."""
        return len(self._grouping.groups)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._grouping, PlainData(self._plain))

    @cached_property
    def notation(self) -> ArrayNotation:
        with collector_paused(), np.errstate(all="ignore"):
            return ArrayNotation(self._layout)

    @property
    def arrays(self) -> list[Array]:
        """Each after its inputs."""
        return self.notation.arrays

    @cached_property
    def array_of(self) -> Mapping[int, Array]:
        """By the number of a node, which is one of its entries or part of the work for one."""
        return {
            node: x
            for x in self.arrays
            if not x.is_data
            for node in (*x.entries.ravel().tolist(), *x.inner)
        }

    def forward(self, array: Array) -> Expression | None:
        return self.notation.forward.get(array)

    def reads(self, array: Array) -> Iterator[tuple[Array, Ints, Ints]]:
        """For each operand: its array, and for each term the flat index here and the one there."""
        for table in array.tables:
            here = np.ravel(self._layout.index[table.nodes])
            yield from ((x.array, here, table.spread(x).ravel()) for x in table.reads)

    @cached_property
    def _totals(self) -> list[float | None]:
        return self.graph.walk_back(self.graph.slopes, {self._grouping.root: 1.0})

    def gradient(self, array: Array) -> Floats:
        return self.gradient_at(array.entries.ravel().tolist()).reshape(array.shape)

    def gradient_at(self, nodes: Iterable[int]) -> Floats:
        """0 for the number -1, which is no node's."""
        return np.array([(node >= 0 and self._totals[node]) or 0.0 for node in nodes], float)

    @cached_property
    def steps(self) -> list[Step]:
        """From the root down."""
        notation = self.notation
        reached, uses = {notation.root}, []
        with collector_paused(), np.errstate(all="ignore"):
            for array in reversed(self.arrays):
                if array in reached and not array.is_leaf:
                    reached.update(array.inputs)
                    uses += [(array, *use) for use in self._rules(array)]
        counts = Counter(source for _, source, *_ in uses)
        gradients = {x: notation.gradient(x, self.gradient(x)) for x in (notation.root, *counts)}
        steps: list[Step] = []
        latest: dict[Array, Step] = {}
        for result, source, rule, selection, is_fallback in uses:
            latest[source] = Step(
                result,
                source,
                rule,
                selection,
                upstream=gradients[result],
                gradient=notation.own_gradient(source, gradients[source].value),
                root=notation.root.formula,
                before=latest.get(source),
                uses=counts[source],
                is_fallback=is_fallback,
            )
            steps.append(latest[source])
        return steps

    def _rules(self, array: Array) -> list[tuple[Array, BackwardRule, Selection, bool]]:
        notation = self.notation
        value, name = notation.value(array), notation.new_variable
        found = [
            (x.array, reading.backward(slot, value, self.graph, name), selection)
            for reading in notation.readings[array]
            for slot, x in enumerate(reading.table.operands)
            if isinstance(x, Operand) and not x.array.is_data
            if (selection := reading.selections[slot])
        ]
        tidy = [(source, rule, selection, False) for source, rule, selection in found if rule]
        has_gate = any(getattr(table.op, "closed", None) for table in array.tables)
        is_safe = not has_gate or np.isfinite(self.gradient(array)).all()  # inf · 0 would be NaN
        if array.tables and len(tidy) == len(found) and is_safe:
            return tidy
        rules = by_jacobian(array, self.graph, self._totals, name)
        return [
            (x, rule, Selection("j", np.arange(x.values.size)), True) for x, rule in rules.items()
        ]

    # For checking a backward pass that was written by hand.

    @property
    def code(self) -> str:
        return self.code_for(self.steps)

    def code_for(self, steps: Sequence[Step]) -> str:
        return "\n".join(map(self._line, chained(steps, self.notation.hidden)))

    def by_source(self, steps: Iterable[Step]) -> dict[Array, list[Step]]:
        """In the order in which the gradients become complete, which is from the root down."""
        found: dict[Array, list[Step]] = {array: [] for array in reversed(self.arrays)}
        for step in steps:
            found[step.source].append(step)
        return {array: steps for array, steps in found.items() if steps}

    @cached_property
    def _into(self) -> dict[Array, list[Step]]:
        return self.by_source(chained(self.steps, self.notation.hidden))

    def _line(self, step: Step) -> str:
        """With a comment that says what a nameless array is."""
        source, notation = step.source, self.notation
        if source not in notation.unnamed or step.before:
            return step.line
        return f"{step.line}  # {notation.identifiers[source]} = {notation.forward[source].code}"

    @property
    def variables(self) -> dict[str, object]:
        found: dict[str, object] = {"np": np}
        for array in self.arrays:
            found[self.notation.identifiers[array]] = array.values
        for step in self.steps:
            for part in (step.expression, *step.selection.lookups):
                found |= part.variables
        return {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in found.items()}

    @property
    def lines(self) -> dict[str, str]:
        names = self.notation.identifiers
        return {names[x]: "\n".join(map(self._line, steps)) for x, steps in self._into.items()}

    @property
    def gradients(self) -> dict[str, Floats]:
        return {self.notation.identifiers[array]: self.gradient(array) for array in self._into}

    def __repr__(self) -> str:
        return self.code
