"""While a program is recorded, it must not look at a number: the next example's will differ.

The engine's own ops read `_number`. Comparisons, `bool`, printing and users' code all go through
`.data`, so a trap there catches every branch on a value. Whatever takes a derivative chooses its
way by the numbers too, and gives itself away by reading a node's recorded result, `_result`.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ..ops.definition import Op, Region
from ..ops.table_lookup import LOOKUP, choose_by_node
from ..plumbing.swapping import Swap
from ..plumbing.users_code import is_users
from ..stand_ins.reals import Number
from ..value import Value
from .datum import Datum, Notes, as_datum, notes
from .refusal import BRANCHES, Cause

T = TypeVar("T")
Method = Callable[..., Any]
_DETACHED = Op("detach", lambda x: x, lambda y, x: 0.0, closed=Region("always", lambda y, x: True))
_BY_IDENTITY = Cause("the code asks which Value an argument is")


def with_traps(call: Callable[[], T], noted: Notes) -> T:
    """Call it in a context of its own. Other threads pass through the traps untouched."""
    notes.set(noted)
    choose_by_node.set(_look_up)
    try:
        result = _TRAPS.around(call, None)
    finally:
        noted.finish()
    if noted.refusals:
        raise noted.refusals[0]
    return result


def _trapped(function: Method, cause: Cause) -> Method:
    def trap(*arguments: object) -> object:
        noted = notes.get(None)
        return noted.refuse(cause) if noted else function(*arguments)

    return trap


def _attribute(name: str, reading: Cause) -> Callable[[Any], property]:
    def wrap(plain: Any) -> property:
        write = _trapped(plain.__set__, Cause(f"the code sets a Value's .{name}", "", True))
        return property(
            _trapped(plain.__get__, reading), plain.__set__ if name[0] == "_" else write
        )

    return wrap


def _new_leaf(plain: Method) -> Method:
    def initialise(leaf: Value, data: Any, *rest: object, **named: object) -> None:
        is_input = isinstance(data, Datum)
        plain(leaf, data._number if is_input else data, *rest, **named)
        if noted := notes.get(None):
            noted.leaves.append(leaf)
        if is_input and leaf._rule is None:  # Value(x) must follow x, so it is a node over it
            leaf._rule, leaf._left, leaf._left_data = _DETACHED, data, data._number

    return initialise


def _detach(plain: Method) -> Method:
    return lambda value: _DETACHED(value) if notes.get(None) else plain(value)


def _by_identity(plain: Method) -> Method:
    """For == and hash, which go by which Value it is, and an input may be any."""

    def method(*operands: object) -> object:
        if noted := notes.get(None):
            if isinstance(operands[-1], Datum):
                noted.refuse(BRANCHES)
            is_argument = not noted.arguments.isdisjoint(map(id, operands))
            if is_argument and is_users(sys._getframe(1).f_globals):
                noted.refuse(_BY_IDENTITY)
        return plain(*operands)

    return method


def _look_up(index: Value, column: Sequence[Number]) -> Number:
    """A node that chooses from the column, of the kind that the eager engine would find there."""
    node, noted = Value._apply(index, LOOKUP, (index, *column)), notes.get()
    noted.lookups.setdefault((id(index), len(column)), node)
    kinds = {entry.__class__ for entry in column}
    noted.has_mixed_table |= len(kinds) > 1
    if any(issubclass(kind, Value) for kind in kinds):
        return node
    return as_datum(node, kinds.pop() if len(kinds) == 1 else float)


_TRAPS = Swap[None](
    {
        (Value, "data"): _attribute("data", BRANCHES),
        (Value, "grad"): _attribute("grad", Cause("the code reads a Value's .grad")),
        (Value, "_result"): _attribute(
            "_result", Cause("the code takes a derivative or reads its own graph")
        ),
        (Value, "detach"): _detach,
        (Value, "__init__"): _new_leaf,
        (Value, "__eq__"): _by_identity,
        (Value, "__hash__"): _by_identity,
    }
)
