"""The words that say where a gradient went wrong."""

from .differences import NEAR, close
from .replay import Replay
from .report import figure
from .rules import RuleChecks
from .tape import OVERWRITTEN, Tape


def bad_rule(tape: Tape, rules: RuleChecks, node: int) -> str:
    if node in rules.bad_closures:
        return f"The _backward of {tape.describe(node)} {rules.bad_closures[node]}."
    partials = rules.partials[node]
    position, partial = next((i, p) for i, p in enumerate(partials, 1) if p.faulty)
    which = f" for input {position}" if len(partials) > 1 else ""
    return (
        f"The rule of {tape.name(node)}{which} gives {figure(partial.rule)} at "
        f"{tape.describe(node)}, where its slope is {figure(partial.slope)}."
    )


def bad_move(tape: Tape, node: int) -> tuple[str, int | None]:
    """For a node with no formula that moves unlike its rule; and the op to blame."""
    if tape.ops[node] == OVERWRITTEN:
        return f"{tape.describe(node)} changed a number behind the graph's back", None
    return f"the rule of {tape.describe(node)} does not match how its result moves", node


def leak(tape: Tape, node: int) -> tuple[str, int | None]:
    """For a constant that moves with the input; and the op to blame."""
    user = next(iter(tape.users[node]), None)
    place = "that f returns" if user is None else f"in {tape.describe(user)}"
    return (
        f"the number {figure(tape.numbers[node])} {place} has left the graph. It moves with "
        "the input, but is recorded as a constant, as anything computed from .data is. "
        "Compute it from the Value, or use .detach() if that is what you mean"
    ), user


def broken_chain(tape: Tape, corner: int) -> str:
    return (
        f"f is smooth here but {tape.describe(corner)} is not, so the chain rule fails. "
        "Write f without that step, or as one Op with a rule of its own"
    )


def lost_digits(replay: Replay, nodes: set[int], least: float = 0.0) -> str:
    """Where, among these nodes, floats first fall short, if a number is off by `least` or more."""
    tape = replay.tape
    for node in sorted(nodes):
        partials = replay.rules.partials[node]
        if any(p.rule == p.rule and not close(p.rule, p.slope, NEAR) for p in partials):
            return f"the rule of {tape.describe(node)} loses its digits in floats"
        if not replay.drift(node) <= NEAR * min(abs(tape.numbers[node]), 1e308) + least:
            return f"floats lose their digits at {tape.describe(node)}"
    return ""
