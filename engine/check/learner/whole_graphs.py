"""The last stage of `check_engine`: whole graphs, made of `+` and `*` once those have passed."""

import random
import re
from collections.abc import Iterator, Sequence

from .blame import Failure
from .op_causes import error_cause
from .operations import Operation
from .trials import Bench, Case

_SHAPES = (
    "b = x * 1; y = b * 2 + b * 3",
    "b = x * 2; y = b + b",
    "b = x * 2; y = b * 3 + b",
    "b = x * 2; y = b + b * 3",
    "b = x * 2; y = b * 2 * 3 + b * 5",
    "b = x * 2; c = x * 3; y = b * 2 * 3 * c + c * 2 * 3 * b",
    "y = x" + " + 1" * 60,
)
# A program, and passes after which x.grad should be that of one pass through it.
_EARLIER_PASSES = {
    "y = x * 2 + 1": "y.backward(); x.grad *= 0; y = x * 2 + 1; y.backward()",
    "h = x * 3; y = h * 2": "(h * 1).backward(); x.grad *= 0; h.grad *= 0; y.backward()",
}
_REPEATS = 6  # the order of a set of nodes changes from one run to the next

BAD_ORDER = (
    "does not run each node's rule exactly once, after the rules of all the nodes that use it: "
    "sort the graph topologically, and go through it in reverse"
)
_REMEMBERS = (
    "remembers an earlier graph, so a later pass goes wrong: start each call with a new list and "
    "a new set (not a default argument or a global), and leave the nodes unmarked and linked"
)


def graph_failures(bench: Bench, passed: Sequence[Operation]) -> dict[str, Failure]:
    signs = [o.op.name for o in passed if o.name in ("__add__", "__mul__")]
    if not signs:
        return {}
    if failure := _wrong_order(bench, signs):
        return {"backward": failure}
    found = dict(_in_place(bench, signs))
    if failure := _memory(bench, signs):
        found["backward"] = failure
    return found


def _spell(source: str, signs: Sequence[str]) -> str:
    """With the one right operator in place of both, if that is all there is."""
    return source if len(signs) == 2 else re.sub(" [+*] ", f" {signs[0]} ", source)


def _wrong_order(bench: Bench, signs: Sequence[str]) -> Failure | None:
    sometimes = None
    for source in (*_SHAPES, *_random_shapes()):
        trials = bench.trials([Case(_spell(source, signs), {"x": 1.0})] * _REPEATS)
        failed = [t for t in trials if t.failed]
        if failed and (len(failed) == len(trials) or failed[0].error):
            cause = error_cause("backward", failed[0]) if failed[0].error else BAD_ORDER
            return Failure(failed[0], cause)
        sometimes = sometimes or next(iter(failed), None)
    cause = f"{BAD_ORDER}. Its order varies, so this may take a few runs to show"
    return Failure(sometimes, cause) if sometimes else None


def _memory(bench: Bench, signs: Sequence[str]) -> Failure | None:
    for source, passes in _EARLIER_PASSES.items():
        then = _spell(passes, signs)
        for trial in bench.trials([Case(_spell(source, signs), {"x": 1.0})], then):
            if trial.wrong_leaves:
                return Failure(trial, _REMEMBERS, then)
    return None


def _in_place(bench: Bench, signs: Sequence[str]) -> Iterator[tuple[str, Failure]]:
    for sign, name in (("+", "__iadd__"), ("*", "__imul__")):
        if sign in signs and hasattr(bench.cls, name):
            case = Case(f"{_spell('y = x * 2', signs)}; y {sign}= x", {"x": 3.0})
            cause = "changes a node in place: delete it, and Python makes a new node"
            yield from ((name, Failure(t, cause)) for t in bench.trials([case]) if t.failed)


def _random_shapes() -> Iterator[str]:
    chance = random.Random(0)
    for size in range(3, 13):
        names, lines = ["x"], []
        for name in [*"abcdefghijk"[:size], "y"]:
            sign = "*" if len(names) % 4 == 1 else "+"
            lines.append(f"{name} = {names[-1]} {sign} {chance.choice(names)}")
            names.append(name)
        yield "; ".join(lines)
