"""Formulas with blanks, which a page fills with names or numbers.

Nodes with the same op and the same constants are of one kind, and share their formulas. A graph of
50,000 nodes has a few dozen kinds.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from chalkgrad.engine import Op, Value, ops
from chalkgrad.engine.graph.view import Record, record_of
from chalkgrad.engine.ops.definition import ListOp

from . import typesetting as ts
from .formula_trees import Applied, Partials, Slot, traced_rule
from .op_formulas import (
    WIDEST_IN_FULL,
    Filler,
    Tree,
    forward_tree,
    general_derivative,
    is_plain,
    piece_of,
    typeset,
    with_reasons,
)

_MOST_RULES = 3_000  # for one op, before its constants become blanks too
_EVERY_WAY = list(itertools.product((True, False), repeat=3))  # for three comparisons to go


def kinds_of(records: Sequence[Record]) -> list[Hashable]:
    """For each node: its op, and for each operand a constant, "node" or "number"."""
    kinds = [
        (
            op if isinstance(op, Op) else getattr(op, "name", None),  # each closure is a new object
            *(
                "node" if source is not None else x if _is_plain(x) else "number"
                for source, x in zip(inputs, operands, strict=True)
            ),
        )
        for op, inputs, operands, _ in records
    ]
    rules: Counter[Any] = Counter()
    for op, *parts in set(kinds):
        rules[op] += len(parts)
    return [
        (kind[0], *(part if part == "node" else "number" for part in kind[1:]))
        if rules[kind[0]] > _MOST_RULES
        else kind
        for kind in kinds
    ]


_is_plain = functools.lru_cache(maxsize=256)(is_plain)


class BlankFormulas:
    """Writes each kind's formulas, and lists the ops that it takes to work them out."""

    def __init__(self) -> None:
        self.ops: dict[tuple[Op, int], int] = {}  # each with its number of operands
        self.pieces: list[dict[str, Any]] = []
        self._place_of: dict[Hashable, int] = {}

    def of(self, node: Value, kind: Any) -> dict[str, Any]:
        op, inputs, operands, result = record_of(node)

        def blank(position: int | None) -> Tree:
            part = "node" if position is None else kind[1 + position]
            return Slot(position) if isinstance(part, str) else float(part)

        ways = _EVERY_WAY[:1] if isinstance(op, ListOp) else _EVERY_WAY
        rules = [traced_rule(op, tuple(operands), result, x) for x in ways if isinstance(op, Op)]
        in_full = isinstance(op, Op) and len(operands) <= WIDEST_IN_FULL
        return {
            "forward": typeset(forward_tree(node, blank)).element,
            "elided": len(operands) > WIDEST_IN_FULL,
            "op": self._number(op, len(operands)) if in_full else None,
            "rules": [
                [] if source is None else self._pieces(node, position, blank, rules)
                for position, source in enumerate(inputs)
            ],
        }

    def _pieces(
        self, node: Value, position: int, blank: Filler, rules: list[Partials]
    ) -> list[int]:
        """Each form that a partial can take. A page uses the first whose conditions hold."""
        found = []
        for rule in rules:
            if piece := piece_of(rule, position, blank):
                conditions = tuple(rule.conditions[position])
                found.append(self._piece(piece[0], tuple(piece[1]), conditions))
                if not conditions:
                    return found
        if len(record_of(node).operands) <= WIDEST_IN_FULL:
            found.append(self._piece(general_derivative(node, position, blank), (), ()))
        return list(dict.fromkeys(found))

    def _piece(self, *parts: Any) -> int:
        if parts not in self._place_of:
            tree, reasons, conditions = parts
            self._place_of[parts] = len(self.pieces)
            self.pieces.append(
                {
                    "rule": with_reasons(tree, reasons).element,
                    "working": typeset(tree).element,
                    "tree": self._as_lists(tree),
                    "when": [[each.op, *map(self._as_lists, each.operands)] for each in conditions],
                }
            )
        return self._place_of[parts]

    def _as_lists(self, tree: Tree) -> Any:
        """[op, operands...], {"slot": position}, a number as text, or None if it is only words."""
        if isinstance(tree, Slot):
            return {"slot": tree.position}
        if isinstance(tree, ts.Formula):
            return None
        if not isinstance(tree, Applied):
            return repr(tree).replace("inf", "Infinity")
        parts = list(map(self._as_lists, tree.operands))
        if tree.op in (ops.add, ops.multiply):
            return functools.reduce(lambda a, b: [self._number(tree.op, 2), a, b], parts)
        return [self._number(tree.op, len(parts)), *parts]

    def _number(self, op: Op, arity: int) -> int:
        return self.ops.setdefault((op, arity), len(self.ops))
