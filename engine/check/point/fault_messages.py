"""The words that say where a gradient went astray."""

from .differences import NEAR, close
from .replay import Replays
from .report import figure
from .rules import Rules
from .tape import OVERWRITTEN, Tape


def bad_rule(tape: Tape, rules: Rules, slot: int) -> str:
    partials = rules.partials[slot]
    position, partial = next((i, p) for i, p in enumerate(partials, 1) if p.faulty)
    which = f" for input {position}" if len(partials) > 1 else ""
    return (
        f"The rule of {tape.name(slot)}{which} gives {figure(partial.rule)} at "
        f"{tape.describe(slot)}, where its slope is {figure(partial.slope)}."
    )


def stray(tape: Tape, slot: int) -> tuple[str, int | None]:
    """For a number that moves in a way that the graph does not know of; and the op to blame."""
    if tape.entries[slot].op == OVERWRITTEN:
        return f"{tape.describe(slot)} changed a number behind the graph's back", None
    if tape.entries[slot].op is not None:
        return f"the rule of {tape.describe(slot)} does not match how its result moves", slot
    user = next((s for s, entry in enumerate(tape.entries) if slot in entry.sources), None)
    place = "that f returns" if user is None else f"in {tape.describe(user)}"
    return (
        f"the number {figure(tape.numbers[slot])} {place} has left the graph. It moves with "
        "the input, but is recorded as a constant, as anything computed from .data is. "
        "Compute it from the Value, or use .detach() if that is what you mean"
    ), user


def broken_chain(tape: Tape, corner: int) -> str:
    return (
        f"f is smooth here but {tape.describe(corner)} is not, so the chain rule fails. "
        "Write f without that step, or as one Op with a rule of its own"
    )


def lost_digits(replays: Replays, slots: set[int]) -> str:
    """Where, among these slots, floats first fall short."""
    tape = replays.tape
    for slot in sorted(slots):
        partials = replays.rules.partials[slot]
        if any(p.rule == p.rule and not close(p.rule, p.slope, NEAR) for p in partials):
            return f"the rule of {tape.describe(slot)} loses its digits in floats"
        if not replays.drift(slot) <= NEAR * min(abs(tape.numbers[slot]), 1e308):
            return f"floats lose their digits at {tape.describe(slot)}"
    return "rounding is magnified on the way to the gradient"
