"""Opens the pickles of earlier releases, which name modules that have since moved.

A pickle names classes and functions by their modules. `tests/test_pickles.py` lists those that
today's pickles name. To move one of them, add its old place here.
"""

import sys
from types import ModuleType
from typing import Any

from .lazy import on_first_use

# Each old module, and where its names are now.
_MOVED = {
    "engine.compiled": {"jit": "engine"},
    "engine.copying": {"_blank": "engine.compat.copying"},
    "engine.findings": dict.fromkeys(["Finding", "Findings"], "engine.diagnosis.findings"),
    "engine.graph.copying": {"_blank": "engine.compat.copying"},
    "engine.list_ops": {"softmax_entry": "engine.ops.list_ops"},
    "engine.op": dict.fromkeys(["Op", "ListOp", "Region", "_find"], "engine.ops.definition"),
    "engine.scalars": {"DomainError": "engine"},
    "engine.stepping": {"Step": "engine"},
    "engine.sums": dict.fromkeys(["softmax", "weighted_sum"], "engine"),
    "nn.history": {"History": "nn"},
}
# An op of the table goes by the module that has its row.
OPS_MOVED = {
    "chalkgrad.engine.ops": "chalkgrad.engine.ops.scalar_ops",
    "chalkgrad.engine.list_ops": "chalkgrad.engine.ops.list_ops",
}


def answer_to_old_names() -> None:
    for old, homes in _MOVED.items():
        module = sys.modules[f"chalkgrad.{old}"] = ModuleType(f"chalkgrad.{old}")
        vars(module)["__getattr__"] = on_first_use("chalkgrad", homes)[1]


def upgraded_node(state: tuple[Any, ...]) -> tuple[Any, ...]:
    """0.1.0 had one slot fewer: a list op kept its numbers and inputs in those of two numbers."""
    extras = state[-1]
    if extras and "_held_as" in extras:  # a traced name, before it could be an array's
        made = extras["_origin"][1] if extras.get("_origin") else -1
        extras["_held_by"] = extras.pop("_held_as"), 0, made
    if len(state) % 2:
        return state
    *start, left, right, a, b, result, extras = state
    inputs = ((b, a), None, None) if type(b) is tuple else (None, a, b)
    return *start, left, right, *inputs, result, extras
