"""`check_engine`: find the bugs in somebody's own micrograd-like class, and say whose they are.

Each op is tried alone, then fed by another op, then feeding another, then beside another use of
its input. A stage leans only on what has passed the stages before it, so a failure points at one
method. Whole graphs come last, when nothing is left to blame but `backward` itself.

Read on in this order:

    engine_operations  which ops the class has, how each is written, and where to try it
    engine_trials      one small program, run on the class beside the right answer
    engine_stages      the stages, which turn trials into failures
    engine_graphs      the last stage, on whole graphs
    engine_causes      a guess at the mistake behind a failure
    engine_blame       one fault for each bug, however many ops it spoils
    engine_limits      what a teaching engine may fairly fail at
    engine_report      the result, and its wording
"""

from typing import Any

from .blame import assign_blame
from .engine_report import EngineReport
from .fair_limits import exponent_limit, other_limits
from .operations import find_operations
from .trial_sequence import Stages
from .trials import Bench


def check_engine(cls: Any) -> EngineReport:
    """Test a class that has `cls(number)`, `.data`, `.grad`, `.backward()` and some ops.

    >>> from chalkgrad.engine import Value
    >>> check_engine(Value).ok
    True
    """
    if not isinstance(cls, type):
        raise TypeError(
            "check_engine takes the class itself, as in check_engine(Value), "
            f"not an instance of {type(cls).__name__}"
        )
    bench = Bench(cls)
    operations, missing, limits = find_operations(bench)
    for place, operation in enumerate(operations):
        if operation.name == "__pow__" and (limit := exponent_limit(bench)):
            operations[place] = operation._replace(forms=operation.forms[:1])
            limits.append(limit)
    stages = Stages(bench, operations)
    stages.run()
    failures = stages.failures
    faults = assign_blame(failures, stages.uses, cls.__name__)
    sound = stages.sound() if stages.finished else []
    if sound and stages.lacked_helpers:
        limits.append("Without a working `+` or `*`, the ops were not tested in every combination.")
    limits += other_limits(bench, sound, graphs_work="backward" not in failures)
    return EngineReport(cls.__name__, faults, [o.name for o in sound], missing, limits)
