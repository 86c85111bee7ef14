"""`check_engine`: find the bugs in somebody's own micrograd-like class, and say whose they are.

Each op is tried alone, then fed by another op, then feeding another, then beside another use of
its input. A stage leans only on what has passed the stages before it, so a failure points at one
method. Whole graphs come last, when nothing is left to blame but `backward` itself.
"""

from typing import Any

from .engine_blame import assign_blame
from .engine_limits import exponent_limit, other_limits
from .engine_operations import find_operations
from .engine_report import EngineReport
from .engine_stages import Examination
from .engine_trials import Bench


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
    examination = Examination(bench, operations)
    examination.run()
    failures = examination.failures
    faults = assign_blame(failures, examination.uses, cls.__name__)
    sound = examination.sound() if examination.finished else []
    if sound and examination.lacked_helpers:
        limits.append("Without a working `+` or `*`, the ops were not tested in every combination.")
    limits += other_limits(bench, sound, graphs_work="backward" not in failures)
    return EngineReport(cls.__name__, faults, [o.name for o in sound], missing, limits)
