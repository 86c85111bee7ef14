"""What the page is told about a graph of arrays: the arrays, the rules, and their numbers."""

import base64

import numpy as np

from ..arrays.array_types import Floats
from ..arrays.matrix_rules import Array, Factor, MatrixRules, Step
from ..maths.typesetting import Formula, derivative_formula
from .array_writing import board_of, forward_equation

Json = dict[str, object]
_MOST_READS = 2_000  # entries in and out, past which a forward step marks nothing


class ArrayData:
    """`place_of` gives the page's number for each of the graph's that the page holds."""

    def __init__(self, rules: MatrixRules, place_of: dict[int, int]) -> None:
        self.rules, self.place_of = rules, place_of
        self.number = {array: number for number, array in enumerate(rules.arrays)}
        self._grids: dict[bytes, int] = {}  # most are shown at several steps, and are sent once

    def array(self, array: Array) -> Json:
        is_small = sum(x.values.size for x in (array, *array.inputs)) <= _MOST_READS
        reads = self.rules.reads(array) if is_small else []
        return {
            "text": array.formula.text,
            "html": array.formula.html,
            "element": array.formula.element,
            "slope": derivative_formula(self.rules.notation.root.formula, array.formula).element,
            "forward": None if array.is_leaf else forward_equation(array, self.rules).element,
            "values": self._grid(array.values),
            "gradient": None if array.is_data else self._grid(self.rules.gradient(array)),
            "entries": [self.place_of.get(node, -1) for node in array.entries.ravel().tolist()],
            "inputs": [self.number[source] for source in array.inputs],
            "reads": [[self.number[x], *(at.tolist() for at in places)] for x, *places in reads],
        }

    def rule(self, step: Step) -> Json:
        targets = step.targets.ravel()
        *factors, product = (self._factor(*each) for each in board_of(step))
        return {
            "result": self.number[step.result],
            "source": self.number[step.source],
            "equation": step.equation.element,
            "line": step.line,
            "note": step.note.html if step.note else "",
            "summed": step.summed,
            "factors": factors,
            "product": product,
            "targets": None if (targets == np.arange(targets.size)).all() else targets.tolist(),
        }

    def grids(self) -> list[str]:
        """The numbers of all that has been described so far, as the bytes of 64-bit floats."""
        return [base64.b64encode(numbers).decode() for numbers in self._grids]

    def _factor(self, sign: Formula, factor: Factor) -> Json:
        described = {
            "sign": sign.element,
            "element": factor.formula.element,
            "letters": factor.letters,
        }
        return self._grid(factor.numbers) | described

    def _grid(self, numbers: Floats) -> Json:
        place = self._grids.setdefault(np.asarray(numbers, "<f8").tobytes(), len(self._grids))
        return {"shape": np.shape(numbers), "numbers": place}
