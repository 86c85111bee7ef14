"""Which row of the op table made a learner's node: the one that gives its number from its inputs'.

Only the ops that the node names are tried, or if it names none, those that its class has. Where
several give the number, as + and * do from 2 and 2, the class makes each of them again, and the one
with the node's slopes is taken. Our slopes could not decide that, as theirs may be wrong.
"""

import contextlib
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from ...ops.catalogue import OPS
from ...ops.definition import Op
from ...ops.errors import call_in_words
from ...stand_ins.ieee import FLOAT_TROUBLE, ieee_value
from .foreign_class import SEVERAL_DEFINITIONS, TOLERANCE, ForeignClass, matches, usual_name
from .foreign_nodes import ForeignNode
from .own_rules import OwnRules, Shares

_COMMUTATIVE = ("+", "*", "hypot", "logaddexp")
_ALSO = {"-": "neg", "+": "total"}  # what these signs mean with one input, and with many


class Call(NamedTuple):
    """An op and its operands, which are nodes or plain numbers."""

    op: Op
    operands: tuple[ForeignNode | float, ...]

    @property
    def numbers(self) -> list[float]:
        return [x.number if isinstance(x, ForeignNode) else x for x in self.operands]

    def gives(self, y: float, tolerance: float = TOLERANCE) -> bool:
        ours = ieee_value(self.op, self.numbers)
        both_nan = math.isnan(ours) and math.isnan(y)
        return both_nan or math.isclose(ours, y, rel_tol=tolerance, abs_tol=tolerance / 1000)

    def slopes(self, y: float) -> Shares:
        slopes: Shares = {}
        for x, slope in zip(self.operands, self.op.slopes_at(y, self.numbers), strict=True):
            if isinstance(x, ForeignNode):
                slopes[x] = slopes.get(x, 0.0) + (slope or 0.0)
        return slopes

    def agrees_with(self, own: Shares, y: float) -> bool:
        return all(matches(own[x], slope) for x, slope in self.slopes(y).items())


def match_op(node: ForeignNode, cls: ForeignClass, rules: OwnRules) -> Call | None:
    """None if that is in doubt. Raises if the op is known, and does not give the node's number."""
    y = node.number
    named = set(map(usual_name, [*node.tags, type(node.original).__name__])) & OPS.keys()
    named |= {_ALSO[sign] for sign in named & _ALSO.keys() if len(node.inputs) != 2}
    ops = [OPS[name] for name in sorted(named or cls.ops)]
    calls = list(_calls(node, ops, bool(named)))
    fitting = [call for call in calls if call.gives(y)]
    if not (named and fitting):
        fitting += [call for call in _solved(node, ops, bool(named)) if call.gives(y, 1e-12)]
    if not fitting:
        _refuse_if_certain(node, calls if named else _by_slopes(node, rules))
        return None
    if not named and len(node.inputs) == 1 and _could_be_another_op(node, cls, rules):
        return None
    if fitting[0].op.name == "**" and len(node.inputs) == 1:  # x**2 at 4 is not 2**x
        fitting = [call for call in fitting if call.operands[0] in node.inputs] or fitting
    if len(fitting) > 1 and (own := rules.slopes(node)):
        if len({call.op for call in fitting}) > 1:
            fitting = [x for x in fitting if rules.slopes_by(x.op.name, x.operands) == own]
        else:
            fitting = [call for call in fitting if call.agrees_with(own, y)] or fitting
    is_one_call = len({(call.op, *call.numbers) for call in fitting}) == 1
    return fitting[0] if is_one_call else None


def _calls(node: ForeignNode, ops: Iterable[Op], is_named: bool) -> Iterator[Call]:
    """Each way to give the node's inputs to each op, with a number that it holds if need be."""
    inputs = tuple(node.inputs)
    for op in ops:
        orders: list[tuple[ForeignNode | float, ...]] = []
        if op.arity == len(inputs) or (op.arity is None and len(inputs) > 1):
            orders = [inputs]
        elif op.arity in (2, None) and len(inputs) == 1 and is_named:
            orders = [(*inputs, constant) for constant in dict.fromkeys(node.constants)]
        if op.name in ("+", "*") and len(inputs) == 1 and node.hides_repeats:
            orders.append(inputs * 2)
        for operands in orders:
            yield Call(op, operands)
            if op.arity == 2 and not op.defaults and op.name not in _COMMUTATIVE:
                yield Call(op, operands[::-1])


def _solved(node: ForeignNode, ops: Iterable[Op], is_named: bool) -> Iterator[Call]:
    """Calls with a constant that the node did not keep, such as microgpt's exponent."""
    if len(node.inputs) != 1:
        return
    [source], y = node.inputs, node.number
    for op in ops:
        with contextlib.suppress(*FLOAT_TROUBLE):
            if op.name == "**":
                logs = math.log(abs(y)) / math.log(abs(source.number))
                exponent = float(Fraction(logs).limit_denominator(100))
                yield from [Call(op, (source, exponent))] if exponent not in (0, 1) else []
            elif op.name == "+" and is_named:
                yield Call(op, (source, y - source.number))
            elif op.name == "leaky_relu" and is_named and source.number < 0:
                yield Call(op, (source, y / source.number))


def _could_be_another_op(node: ForeignNode, cls: ForeignClass, rules: OwnRules) -> bool:
    """Many ops give a round number or their own input, as relu, elu and x * 1 all do from 2."""
    x, y = node.inputs[0].number, node.number
    if float(f"{y:.6g}") != y and not matches(abs(y), abs(x)):
        return False
    has_odd_name = any(not tag.startswith("_") for tag in node.tags)
    # relu hands on the very same float, where x**1 makes another.
    is_any_power = "**" in cls.ops and y is not x and (y == x or y == -x == 1)
    return has_odd_name or is_any_power or cls.has_unknown_ops or not rules.wraps_numbers


def _by_slopes(node: ForeignNode, rules: OwnRules) -> list[Call]:
    """A sum or a product can be told from its slopes alone, whatever its inputs hold now."""
    own = rules.slopes(node) if len(node.inputs) == 2 else None
    slopes = [own[x] / node.inputs.count(x) for x in node.inputs] if own else []
    if slopes == [1, 1]:
        return [Call(OPS["+"], tuple(node.inputs))]
    if slopes and math.prod(slopes) == node.number != 0:
        return [Call(OPS["*"], tuple(node.inputs))]
    return []


def _refuse_if_certain(node: ForeignNode, misfits: list[Call]) -> None:
    """Past the leaves, which are what gets updated, a function may just be defined differently."""
    for call in misfits:
        op, is_on_leaf = call.op, not all(x.inputs for x in node.inputs)
        is_complete = op.arity == len(node.inputs) or op.name == "**"
        if is_complete and op.name not in SEVERAL_DEFINITIONS and (is_on_leaf or op.arity == 2):
            nodes = [x if isinstance(x, ForeignNode) else None for x in call.operands]
            words = call_in_words(op.name, call.numbers, nodes, lambda x: x.label, "{:.7g}".format)
            raise ValueError(
                f"this graph's numbers do not fit together: {node.label or 'a node'} holds "
                f"{node.number:.7g}, but {words} is {ieee_value(op, call.numbers):.7g}. If a "
                "number has changed since the forward pass, as weights do in an update, run "
                "that pass again. If none has, the op's forward formula is wrong"
            )
