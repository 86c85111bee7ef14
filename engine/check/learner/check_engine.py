"""`check_engine`: find the bugs in somebody's own micrograd-like class, and say whose they are.

Each op is tried alone, then after another op, then before one, then beside another use of its
input. A stage uses only the ops that passed the stages before it, so a failure points at one
method. Whole graphs come last, when only `backward` itself can be wrong.

Read on in this order:

    operations      which ops the class has, how each is written, and where to try it
    trials          one small program, run on the class beside the right answer
    trial_sequence  the stages for one op. A new kind of bug in an op gets its program here,
    whole_graphs    and a new kind of bug in `backward` gets its program here
    op_causes       a guess at the mistake, from the wrong numbers or the error
    blame           one fault for each bug, however many ops it spoils
    fair_limits     what a teaching engine may fairly fail at
    engine_report   the result, and its wording
"""

from chalkgrad.engine.graph.foreign.foreign_class import Spelling

from .blame import assign_blame
from .engine_report import EngineReport
from .fair_limits import exponent_limit, other_limits
from .operations import find_operations
from .trial_sequence import TrialSequence
from .trials import Bench


def check_engine(
    cls: type, *, data: str = "data", grad: str = "grad", backward: str = "backward"
) -> EngineReport:
    """Test a class that has `cls(number)`, `.data`, `.grad`, `.backward()` and some ops.

    If your class has other names for those, give them, as in `backward="backprop"`.

    >>> from chalkgrad.engine import Value
    >>> check_engine(Value).ok
    True
    """
    if not isinstance(cls, type):
        raise TypeError(
            "check_engine takes the class itself, as in check_engine(Value), "
            f"not an instance of {type(cls).__name__}"
        )
    spelling = Spelling(data, grad, backward).checked()
    bench = Bench(cls, spelling)
    operations, missing, limits = find_operations(bench)
    for place, operation in enumerate(operations):
        if operation.name == "__pow__" and (limit := exponent_limit(bench)):
            operations[place] = operation._replace(forms=operation.forms[:1])
            limits.append(limit)
    sequence = TrialSequence(bench, operations)
    sequence.run()
    failures = sequence.failures
    faults = [f.spelled(spelling) for f in assign_blame(failures, sequence.uses, cls.__name__)]
    passed = sequence.passed() if sequence.finished else []
    if passed and sequence.lacked_helpers:
        limits.append("Without a working `+` or `*`, the ops were not tested in every combination.")
    limits += other_limits(bench, passed, graphs_work="backward" not in failures)
    limits = list(map(spelling.of, limits))
    return EngineReport(cls.__name__, faults, [o.name for o in passed], missing, limits)
