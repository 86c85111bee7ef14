"""Turning failures into faults, so that one bug is reported once, under the method that has it."""

from collections.abc import Mapping
from typing import NamedTuple

from .engine_report import Fault, outcome, program, witness
from .trials import Trial


class Failure(NamedTuple):
    trial: Trial
    cause: str  # the rest of a sentence that begins with the method's name
    then: str = "y.backward()"  # what the program does once it has y


def assign_blame(
    failures: Mapping[str, Failure], uses: Mapping[str, set[str]], class_name: str
) -> list[Fault]:
    """`uses` gives the other ops that each op is built on, as `a - b` may be on + and negation."""
    order = list(failures)

    def explains(culprit: str, victim: str) -> bool:
        if failures[victim].trial.value_is_wrong and not failures[culprit].trial.value_is_wrong:
            return False  # no mistake in a gradient can spoil a value
        if culprit in ("backward", "__eq__", "__init__"):
            return bool(uses.get(victim))  # an op made of several nodes needs a right `backward`
        if victim in uses.get(culprit, ()) and order.index(victim) < order.index(culprit):
            return False  # two ops that call each other: the first takes the blame
        return culprit in uses.get(victim, ())

    roots = [name for name in order if not any(explains(other, name) for other in order)]
    faults: dict[str, Fault] = {}
    for name in roots:
        trial, cause, then = failures[name]
        spoiled = [other for other in order if other not in roots and explains(name, other)]
        # Several ops that raise on one and the same line share a helper, such as `__init__`.
        sharing = [other for other in roots if failures[other].trial.place == trial.place]
        if trial.place and trial.value is None and len(sharing) > 1:
            name, spoiled = trial.place.function, [*sharing, *(set(order) - set(roots))]
        message = f"`{name}` {cause.rstrip('.')}{'' if cause.endswith('?') else '.'}"
        message += f" For {program(trial)}, {outcome(trial)}."
        spoils = tuple(other for other in order if other in spoiled and other != name)
        faults.setdefault(name, Fault(name, witness(trial, class_name, then), message, spoils))
    return list(faults.values())
