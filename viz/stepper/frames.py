"""What the stepper's page says and lights at each position of its slider."""

import html
from collections.abc import Iterator, Sequence
from typing import Any

from chalkgrad.engine import Step, Value
from chalkgrad.engine.graph.names import counted
from chalkgrad.engine.graph.neurons import is_leaf
from chalkgrad.engine.graph.view import record_of

from ..drawing.boxes import Box, edge_name
from ..maths import typesetting as ts
from ..maths.op_formulas import (
    Formula,
    forward_formula,
    forward_tree,
    local_tree,
    name_formula,
    typeset,
)
from ..style import number, sign_role, spread
from .moves import Move, Passes, box_words

Frame = dict[str, Any]

_LONGEST_WORKING = 60  # characters in a formula with its numbers put in
_GRADIENTS_LISTED = 5
_HINT = '<span class="given">Press Next or →, or click a box to go to its steps.</span>'


def frames(passes: Passes, quiz: bool) -> Iterator[Frame]:
    diagram = passes.diagram
    root = diagram.wiring.root
    root_name = name_formula(diagram.name_of(root)).html
    yield {
        "phase": "Start",
        "say": f"The inputs hold their values. First compute {root_name}, "
        "then find how fast it changes as each of them does.",
        "maths": [_HINT],
    }
    for box in diagram.boxes:
        if not all(map(is_leaf, box.members)):
            yield _forward(box, passes)
    yield {
        "phase": "Backward",
        "say": f"The backward pass starts at {root_name}, which changes exactly as fast as itself.",
        "maths": [ts.equation(passes.gradient_of(root), ts.number_formula(1)).mathml],
        "taker": diagram.box_of[root].number,
        "gradient": spread([1.0], signed=True),
    }
    for move in passes.moves:
        yield _backward(move, passes) | (_question(move, passes) if quiz else {})
    yield _summary(passes)


def _forward(box: Box, passes: Passes) -> Frame:
    node, name_of = box.outputs[0], passes.diagram.name_of
    sides = [name_formula(name_of(node))]
    holds = f" ({html.escape(box.contents)})" if box.folded and box.contents else ""
    result = f", which comes to {passes.value_of(box)}."
    if not box.name:
        result = f". Here is the first of the {len(box.outputs):,} results."
    say = f"Compute {box_words(box).html}{holds}{result}"
    if not is_leaf(node):
        working = typeset(forward_tree(node, lambda position: _number_at(node, position)))
        sides += [forward_formula(node, name_of), *_if_short(working)]
    sides.append(ts.number_formula(passes.values[node]))
    return {"phase": "Forward", "say": say, "maths": [_chain(sides)], "computes": box.number}


def _backward(move: Move, passes: Passes) -> Frame:
    step = move.step
    slope, rule = passes.rule_of(step)
    working = typeset(local_tree(step.node, step.position, lambda p: _number_at(step.node, p))[0])
    local = ts.number_formula(step.local)
    workings = _if_short(working) if working.text not in (rule.text, local.text) else []
    addition = []
    if move.before is not None:
        share = ts.held(ts.number_formula(step.share), ts.PRODUCT)
        addition = [ts.row(ts.number_formula(move.before), ts.PLUS, share)]
    giver, taker = _names(step, passes)
    return {
        "phase": "Backward",
        "say": _sentence(move, giver, taker),
        "giver": move.giver.number,
        "taker": move.taker.number,
        "edge": edge_name(move.taker, move.giver, step.position),
        "gradient": move.gradient,
        "partial": move.waiting > 0,
        "sign": sign_role(step.share) if move.edges == 1 else "mixed",
        "terms": [  # upstream, local, share and total, each as symbols, numbers and a colour
            _term(passes.gradient_of(step.node).mathml, step.upstream),
            _term(_chain([slope, rule, *workings]), step.local),
            _term(f"to {taker}", step.share),
            _term(passes.gradient_of(step.input).mathml, step.total, addition),
        ],
    }


def _question(move: Move, passes: Passes) -> Frame:
    giver, taker = _names(move.step, passes)
    return {
        "ask": f"{_lead_in(move)}What share does {giver} pass back to {taker}?",
        "rule": _chain(list(passes.rule_of(move.step))),
        "given": _given(move.step, passes) if move.giver.folded or move.taker.folded else "",
        "answer": repr(move.step.share),  # as text, because JSON has no inf or nan
    }


def _names(step: Step, passes: Passes) -> list[str]:
    return [name_formula(passes.diagram.name_of(x)).html for x in (step.node, step.input)]


def _lead_in(move: Move) -> str:
    if move.edges == 1:
        return ""
    giver, taker = box_words(move.giver).html, box_words(move.taker).html
    way = f"inside {giver}" if move.giver is move.taker else f"from {giver} to {taker}"
    return f"{move.edges:,} shares go back {way}. Take the largest. "


def _sentence(move: Move, giver: str, taker: str) -> str:
    step = move.step
    if not step.reached:
        news = f"No open path reaches {giver}, so it passes nothing back to {taker}."
    elif step.closed:
        news = f"The edge from {giver} back to {taker} is closed, so it passes nothing."
    else:
        upstream, local, share = (number(x) for x in (step.upstream, step.local, step.share))
        news = f"{giver} passes {upstream} × {local} = {share} back to {taker}"
        news += "." if move.before is None else f", which now has {number(step.total)}."
    if move.waiting and not move.taker.folded:
        news += f" It waits for {counted(move.waiting, 'more share')}."
    return _lead_in(move) + news


def _given(step: Step, passes: Passes) -> str:
    """The numbers in a rule, for a quiz on nodes that are folded out of sight."""
    rule = passes.rule_of(step)[1]
    nodes = dict.fromkeys([step.node, *passes.diagram.wiring.inputs[step.node]])
    known = passes.diagram.names_so_far
    named = {name_formula(known[node]): node for node in nodes if node in known}
    facts = [
        ts.equation(name, ts.number_formula(passes.values[node]))
        for name, node in named.items()
        if name.element in rule.element
    ]
    return ts.joined(facts, ts.COMMA).mathml if facts else ""


def _summary(passes: Passes) -> Frame:
    *below, _ = passes.diagram.wiring.order
    totals = {node: passes.gradients[node] for node in below if node._rule is None}
    leaves = list(totals)
    say = "Every gradient is complete."
    if len(leaves) > _GRADIENTS_LISTED:
        leaves = sorted(leaves, key=lambda leaf: -abs(totals[leaf]))[:_GRADIENTS_LISTED]
        say += f" These are the largest among the {len(totals):,} leaves."
    listed = [_chain([passes.gradient_of(x), ts.number_formula(totals[x])]) for x in leaves]
    return {"phase": "Done", "say": say, "maths": listed}


def _number_at(node: Value, position: int | None) -> Formula:
    _, _, operands, result = record_of(node)
    x = result if position is None else operands[position]
    return ts.number_formula(x)


def _if_short(working: Formula) -> list[Formula]:
    return [working] if len(working.text) <= _LONGEST_WORKING else []


def _chain(sides: list[Formula]) -> str:
    """a = b = c, without saying the same thing twice."""
    first, *rest = sides
    return ts.equation(first, *{side.text: side for side in rest}.values()).mathml


def _term(symbols: str, x: float, working: Sequence[Formula] = ()) -> list[str]:
    return [symbols, ts.equation(*working, ts.number_formula(x)).mathml, sign_role(x)]
