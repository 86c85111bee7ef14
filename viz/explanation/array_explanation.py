"""`explain(root, W)`: the chain of matrix equations from the root down to an array."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.diagnosis.diagnose import Examination
from chalkgrad.engine.diagnosis.findings import Findings
from chalkgrad.engine.graph.held_arrays import HeldArray
from chalkgrad.engine.graph.holders import as_typed
from chalkgrad.engine.graph.names import Names, callers_variables, held_by_caller
from chalkgrad.engine.graph.view import GraphView

from ..arrays.array_steps import Step, chained
from ..arrays.array_types import Array
from ..arrays.blackboard import factors_formula, matrix_formula, shape_formula
from ..arrays.matrix_rules import MatrixRules
from ..drawing.box_formulas import lookups_of
from ..drawing.graph_drawing import draw
from ..drawing.graphviz_output import Drawing
from ..maths import typesetting as ts
from ..maths.formula_trees import elided
from ..maths.op_formulas import sum_of
from ..maths.typesetting import Formula, name_formula, row, words
from .explanation_page import array_page
from .working import Equation, Section, Typeset, as_text, descent, latex_lines, with_matrices

_MOST_ARRAYS = 14  # in a section, past which it loses its middle


class ArrayExplanation(Typeset):
    """Mathematics in a notebook, and text in a terminal.

    total      the gradient in the shape of `wrt`, as `backward()` gives it from zeroed gradients
    code       the same equations, as lines of NumPy
    variables  all that those lines need
    """

    def __init__(self, root: Value, wrt: HeldArray, given: object) -> None:
        self.root, self._wrt, self._graph = root, wrt, GraphView(root)
        self._held = held_by_caller(self._graph)  # now, while the caller's variables are there
        variables = [*callers_variables(), ("layer" if wrt.pattern else wrt.name, given)]
        names = [as_typed(name) for name, thing in variables[:-1] if thing is given]
        self._name = next(filter(None, names), "")
        alone = self._held[0]
        is_named = len(wrt.shape) == 1 and all(x.label or x in alone for _, x in wrt.nodes())
        self._rules = rules = MatrixRules(self._graph, variables[:-1] if is_named else variables)
        self._numbers = [rules.graph.number.get(x, -1) for x in wrt.entries]
        self.total = rules.gradient_at(self._numbers).reshape(wrt.shape)

    @property
    def code(self) -> str:
        return self._rules.code_for(self._steps)

    @property
    def variables(self) -> dict[str, object]:
        return self._rules.variables

    @cached_property
    def findings(self) -> Findings:
        """What `diagnose` finds, but for what harms only other leaves."""
        own = {node for _, node in self._wrt.nodes()}
        found = Examination(self._graph, self._names.known.get).findings()
        return Findings(x for x in found if not x.leaves or own.intersection(x.leaves))

    def draw(self, **options: Any) -> Drawing:
        """The graph's arrays. Takes the options of `draw`."""
        return draw(self.root, **{"level": "array", **options})

    @cached_property
    def _names(self) -> Names:
        return Names(self._graph, held=self._held)

    @cached_property
    def _arrays(self) -> list[Array]:
        """Those that `wrt` has entries of. It is usually the whole of one."""
        found = dict.fromkeys(map(self._rules.array_of.get, self._numbers))
        return [array for array in found if array]

    @cached_property
    def _steps(self) -> list[Step]:
        above = set(self._arrays)
        for array in self._rules.arrays:
            if not above.isdisjoint(array.inputs):
                above.add(array)
        return [step for step in self._rules.steps if step.source in above]

    @cached_property
    def _subject(self) -> Formula:
        unnamed = row(words("the entries given"), binding=ts.SUM)
        name = name_formula(self._name) if self._name else unnamed
        if len(self._arrays) == 1 and self._arrays[0].entries.ravel().tolist() == self._numbers:
            name = self._arrays[0].formula
        elif self._arrays:
            names = ts.joined(elided([array.formula for array in self._arrays]), ts.COMMA)
            name = row(words("entries of "), names, binding=ts.SUM)
        return ts.derivative_formula(self._rules.notation.root.formula, name)

    @property
    def _reason(self) -> Formula:
        if not self._arrays:
            return row(self._rules.notation.root.formula, words(" depends on none of them"))
        return shape_formula(self.total.shape)

    @cached_property
    def _sections(self) -> list[Section]:
        rules, notation = self._rules, self._rules.notation
        if not self._steps:
            return []
        results = {step.result for step in self._steps} - notation.written_out
        given = {x for step in self._steps for x in step.result.inputs if x.is_data and x.role}
        forward = [
            [*self._lookups(x), self._forward(x)]
            for x in rules.arrays
            if x in results or x in given
        ]
        hidden = notation.hidden - set(self._arrays)
        into = rules.by_source(chained(self._steps, hidden, lambda x: x not in notation.deltas))
        backward = list(into.values())
        shown = elided(backward, None, _MOST_ARRAYS)
        sections = [
            Section(
                words("Forward pass"), _with_gap(elided(forward, None, _MOST_ARRAYS), len(forward))
            ),
            Section(
                words("Backward pass"),
                _with_gap([x and list(self._backward(x)) for x in shown], len(backward)),
            ),
        ]
        if weights := [x for x in self._arrays if x.is_leaf and x in into and self._is_in_layer(x)]:
            updates = [descent(x.formula, into[x][0].gradient.formula) for x in weights]
            sections.append(Section(words("Gradient descent"), updates[:_MOST_ARRAYS]))
        return sections

    def _is_in_layer(self, array: Array) -> bool:
        label = self._rules.graph.nodes[array.entries.flat[0]].label
        return isinstance(label, Symbol) and label.name in ("w", "b")

    def _lookups(self, array: Array) -> list[Equation]:
        return [Equation(x, [words("")], None, words("")) for x in lookups_of(array, self._rules)]

    def _forward(self, array: Array) -> Equation:
        """Data that no variable holds, such as `1 - Y`, has only its numbers to tell it by."""
        made = self._rules.forward(array)
        formula = matrix_formula(array.values) if made is None else made.formula
        return Equation(
            array.formula, [formula], shape_formula(array.shape) if array.shape else None
        )

    def _backward(self, steps: list[Step]) -> Iterator[Equation]:
        first, source = steps[0], steps[0].source
        left, total = first.gradient.formula, matrix_formula(self._rules.gradient(source))
        derivative = ts.derivative_formula(first.root, source.formula)
        names = [derivative] if source in self._rules.notation.deltas else []
        if first.is_only and first.is_plain:
            rights = [ts.equation(*names, first.right), ts.equation(*_in_numbers(first), total)]
            yield Equation(left, rights, first.note)
        elif all(step.is_plain for step in steps):
            terms = [step.right for step in steps]
            shares = sum_of(elided([matrix_formula(step.share) for step in steps]))
            over_time = _sum_over_steps(terms)
            rights = [ts.equation(*names, *over_time, sum_of(elided(terms))), shares, total]
            yield Equation(left, rights, steps[-1].note)
        else:
            for step in elided(steps, None):
                if step is None:
                    yield Equation(
                        ts.DOTS, [words(f"{len(steps) - 3:,} more shares")], None, words("")
                    )
                else:
                    rights = [step.right, *_in_numbers(step)]
                    yield Equation(step.left, rights, step.note, step.relation)
            yield Equation(left, [total])

    def __repr__(self) -> str:
        lines = with_matrices(
            f"{self._subject} = ", f"{matrix_formula(self.total)}    ({self._reason})"
        )
        lines += [f"\n{self.findings}"] if self.findings else []
        lines += as_text(self._sections)
        if self._steps:
            lines += ["\nIn NumPy:", *(f"  {line}" for line in self._shown_code)]
        return "\n".join(lines)

    @property
    def _shown_code(self) -> Sequence[str]:
        return elided(self.code.splitlines(), "...", 2 * _MOST_ARRAYS)

    def _latex_lines(self) -> Iterator[str]:
        yield f"{self._subject.latex} &= {matrix_formula(self.total).latex}"
        yield from latex_lines(self._sections)

    def _repr_html_(self) -> str:
        headline = ts.equation(self._subject, matrix_formula(self.total))
        return array_page(headline, self._reason, self.findings, self._sections, self._shown_code)


def _in_numbers(step: Step) -> list[Formula]:
    """Nothing, if that would only be a constant times the answer."""
    constants = [x for x in step.contraction.factors if x.expression.is_constant]
    return [factors_formula(step)] if len(step.factors) - len(constants) > 1 or step.summed else []


def _with_gap(groups: Sequence[list[Equation] | None], count: int) -> list[Equation]:
    gap = Equation(ts.DOTS, [words(f"{count - len(groups) + 1:,} more arrays")], None, words(" "))
    return [equation for group in groups for equation in group or [gap]]


def _sum_over_steps(terms: list[Formula]) -> list[Formula]:
    """Σ over t, if the terms differ only in their counts, as δ^(3) h^(2)ᵀ and δ^(2) h^(1)ᵀ do."""
    forms, times = set(), []
    for term in terms:
        counts = [int(x) for x in re.findall(r"\^\((\d+)\)", term.text)]
        if not counts:
            return []
        times.append(counts[0])
        for count in set(counts):
            lag = count - counts[0]
            old, new = (ts.bracketed(x) for x in (name_formula(str(count)), _time(lag)))
            term = replace(
                term,
                text=term.text.replace(f"^{old.text}", f"^{new.text}"),
                html=term.html.replace(f"<sup>{old.html}", f"<sup>{new.html}"),
                element=term.element.replace(old.element, new.element),
                latex=term.latex.replace(f"^{{{old.latex}", f"^{{{new.latex}"),
            )
        forms.add(term)
    if len(forms) > 1 or sorted(times) != list(range(min(times), min(times) + len(terms))):
        return []
    span = row(_time(0), words(f"={min(times)}…{max(times)}"))
    return [ts.summation(span, replace(forms.pop(), binding=max(terms[0].binding, ts.PRODUCT)))]


def _time(lag: int) -> Formula:
    sign = ts.sign("+", spaced=False) if lag > 0 else ts.sign("−", "-", spaced=False)
    return row(name_formula("t"), sign, name_formula(str(abs(lag)))) if lag else name_formula("t")
