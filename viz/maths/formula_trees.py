"""Reads a formula out of the op table, by running it on stand-ins that note what is done."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from chalkgrad.engine import Op, ops
from chalkgrad.engine.ops.arithmetic import Arithmetic
from chalkgrad.engine.ops.definition import ListOp
from chalkgrad.engine.stand_ins.ieee import ieee_value

from .typesetting import DOTS

WIDEST = 4  # a longer list of terms or arguments loses its middle
_LARGEST = 60  # a formula with more parts would explain nothing


class Slot(NamedTuple):
    """One of a node's operands, or with None its result."""

    position: int | None


class Applied(NamedTuple):
    """An op, or the sign of a comparison, and its operands. A sum may have more than two."""

    op: Any
    operands: tuple[Any, ...]


class Partials(NamedTuple):
    """A node's partials, and the comparisons that chose them where the op has several pieces."""

    op: Op
    partials: Sequence[Any]  # None for one that cannot be read
    conditions: Sequence[Sequence[Applied]]


class _Comparisons(list[Applied]):
    """Those that a formula has made so far. The first few may have their answers dictated."""

    def __init__(self, answers: Sequence[bool] = ()) -> None:
        self.answers = answers


def elided(parts: Sequence[Any], gap: Any = DOTS, widest: int = WIDEST) -> tuple[Any, ...]:
    return tuple(parts) if len(parts) <= widest else (*parts[: widest - 2], gap, parts[-1])


def _comparison(compare: Callable[[Any, Any], bool], holds: str, fails: str) -> Any:
    def method(self: "_Traced", other: Any) -> bool:
        dictated = self.conditions.answers[len(self.conditions) :]
        answer = bool(compare(self.number, getattr(other, "number", other)))
        answer = dictated[0] if dictated else answer
        self.conditions.append(Applied(holds if answer else fails, (self.tree, _tree(other))))
        return answer

    return method


class _Traced(Arithmetic):
    """A tree of ops. It carries its number too, so that a formula takes the branch it took."""

    __slots__ = ("conditions", "number", "size", "tree")

    def __init__(self, tree: Any, number: float, conditions: _Comparisons, size: int = 1) -> None:
        self.tree, self.number, self.conditions, self.size = tree, number, conditions, size

    def _apply(self, op: Op, operands: Sequence[Any]) -> "_Traced":
        trees = [_tree(x) for x in operands]
        sizes = [getattr(x, "size", 1) for x in operands]
        if op is ops.add and isinstance(trees[0], Applied) and trees[0].op is op:
            trees[:1] = trees[0].operands
        size = 1 + (sum(sizes) if len(trees) <= WIDEST else max(sizes))
        if size > _LARGEST:
            raise OverflowError("too long to typeset")
        number = ieee_value(op, [float(getattr(x, "number", x)) for x in operands])
        shown = elided(trees)
        return _Traced(Applied(op, shown), number, self.conditions, size - (len(trees) > WIDEST))

    __lt__ = _comparison(operator.lt, "<", "≥")
    __le__ = _comparison(operator.le, "≤", ">")
    __gt__ = _comparison(operator.gt, ">", "≤")
    __ge__ = _comparison(operator.ge, "≥", "<")
    __eq__ = _comparison(operator.eq, "=", "≠")
    __ne__ = _comparison(operator.ne, "≠", "=")

    def __bool__(self) -> bool:
        return bool(self != 0)


def _tree(thing: Any) -> Any:
    return thing.tree if isinstance(thing, _Traced) else float(thing)


def _stand_ins(operands: Sequence[float], conditions: _Comparisons) -> list[_Traced]:
    return [_Traced(Slot(position), x, conditions) for position, x in enumerate(operands)]


def traced_forward(op: Op, operands: Sequence[float]) -> Any:
    """The op's forward formula, spelled out in other ops."""
    return _tree(op.value_at(_stand_ins(operands, _Comparisons())))


@functools.lru_cache(maxsize=16)  # a wide node is asked for its rule once for each input
def traced_rule(
    op: Op, operands: tuple[float, ...], result: float, answers: tuple[bool, ...] = ()
) -> Partials:
    """The textbook partials at this point, with 0 on a closed edge.

    With `answers` to each partial's first comparisons, it is the piece that those lead to.
    """
    noted = _Comparisons(answers)
    xs = _stand_ins(operands, noted)
    # Textbooks write the slope of a squashing function by its input: 1 − tanh(x)², not 1 − y².
    written = Applied(op, tuple(x.tree for x in xs)) if op.saturates else Slot(None)
    y = _Traced(written, result, noted)
    closed = op.closed_at(result, operands)

    def read(positions: Sequence[int]) -> list[Any]:
        try:
            if not isinstance(op, ListOp) and positions[0] == 0:
                closed[0] = op.closed_at(y, xs)[0]  # again, for the comparisons that it makes
            return [_tree(partial) for partial in op.partials_at(y, xs, positions, textbook=True)]
        except Exception:  # a user's formula may need real floats, and fail in any way without
            return [None] * len(positions)

    partials: list[Any] = []
    conditions: list[Sequence[Applied]] = []
    if isinstance(op, ListOp):
        partials, conditions = read(range(len(xs))), [()] * len(xs)
        if answers and (noted or op.closed):  # a piece for each order of the inputs: too many
            partials, closed = [None] * len(xs), [False] * len(xs)
    else:
        for position in range(len(xs)):
            partials += read([position])
            conditions.append(tuple(dict.fromkeys(noted)))
            noted.clear()
    partials = [0.0 if shut else partial for partial, shut in zip(partials, closed, strict=True)]
    return Partials(op, partials, conditions)
