"""What `check_engine` found, for programs and for people."""

import textwrap
from dataclasses import dataclass
from typing import Any, NamedTuple

from chalkgrad.engine.graph.foreign.foreign_class import Spelling

from ..point.report import figure
from .trials import Endless, Misbehaviour, Trial

_DIGITS = 9


class Fault(NamedTuple):
    """One bug."""

    op: str  # the method that has it: "exp", "__rsub__", "backward"
    witness: str  # one line of Python that shows it
    message: str  # the likely cause, what the witness gives and what is right
    spoils: tuple[str, ...] = ()  # other ops that fail because they are built on this one

    def spelled(self, spelling: Spelling) -> "Fault":
        op = spelling.backward if self.op == "backward" else self.op
        return Fault(op, spelling.of(self.witness), spelling.of(self.message), self.spoils)

    def __str__(self) -> str:
        also = f" It also spoils {', '.join(self.spoils)}." if self.spoils else ""
        return f"{_wrap(self.message + also)}\n      {self.witness}"


def witness(trial: Trial, class_name: str, then: str = "y.backward()") -> str:
    leaves = [f"{name} = {class_name}({x!r})" for name, x in trial.case.point.items()]
    if trial.value_is_wrong:
        ending = ["print(y.data)"]
    else:
        ending = [then, f"print({(trial.wrong_leaves or ['x'])[0]}.grad)"]
    return "; ".join([*leaves, trial.case.source, *ending])


def outcome(trial: Trial) -> str:
    """What happened and what should have, as the end of a sentence about the program."""
    error = trial.error
    leaf = (trial.wrong_leaves or ["x"])[0]
    if trial.value_is_wrong:
        name, got, right = "the value", trial.value, trial.right_value
    else:
        name, got, right = f"{leaf}.grad", trial.gradients.get(leaf), trial.right_gradients[leaf]
    if got is not None:
        return f"{name} is {figure(got, _DIGITS)}, and should be {figure(right, _DIGITS)}"
    if isinstance(error, Misbehaviour):
        event = str(error)
    else:
        event = f"it {error}" if isinstance(error, Endless) else f"it raises {in_one_line(error)}"
        if trial.place:
            event += f" (line {trial.place.line}, in {trial.place.function})"
    return event + (f"; {name} should be {figure(right, _DIGITS)}" if right == right else "")


def program(trial: Trial) -> str:
    point = ", ".join(f"{name} = {x:g}" for name, x in trial.case.point.items())
    source = trial.case.source
    return f"`{source if ';' in source else source.removeprefix('y = ')}` at {point}"


def in_one_line(error: BaseException | None) -> str:
    return textwrap.shorten(f"{type(error).__name__}: {error}", 160).rstrip(":")


def _wrap(text: str, bullet: str = "- ") -> str:
    return textwrap.fill(
        text, 96, initial_indent=bullet, subsequent_indent="  ", break_on_hyphens=False
    )


@dataclass(repr=False)
class EngineReport:
    """True if there are no faults. It prints as a list of findings."""

    name: str
    faults: list[Fault]
    passed: list[str]  # the ops that were tested and found right
    missing: list[str]  # the ops that the class does not have
    limits: list[str]  # what it cannot do, and a teaching engine need not

    @property
    def ok(self) -> bool:
        return not self.faults

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        count = len(self.faults)
        parts = [f"{self.name}: {count or 'no'} fault{'s' * (count != 1)}", *map(str, self.faults)]
        for title, names in (("Passed", self.passed), ("Not defined, so not tested", self.missing)):
            if names:
                parts.append(_wrap(f"{title}: {', '.join(names)}", bullet=""))
        if self.limits:
            parts.append("\n".join(["Limits, which are not faults:", *map(_wrap, self.limits)]))
        return "\n\n".join(parts)

    def as_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **vars(self), "faults": [f._asdict() for f in self.faults]}
