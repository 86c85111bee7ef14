"""A graph for a web page: its nodes as integers, and two small functions for each kind of node.

One long function for the whole graph would be simpler, but browsers do not optimise long ones.
`page/graph.js` runs what is written here.
"""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from chalkgrad.engine.ops.definition import Op
from chalkgrad.engine.ops.list_ops import WEIGHTED_SUM

from ..pages.sandbox import asset
from .to_javascript import Expression, Statements, TranslationError, literal, text_of, translating

RUNTIME = asset(__package__, "page/reals.js", "page/graph.js")
_PIECE = 8  # weights in one function


class _Role(NamedTuple):
    """What a node is to those that use it."""

    shared: bool  # one number serves a whole batch, as a weight does
    wanted: bool  # its gradient is needed


def graph_script(
    ops: Sequence[Any],
    operands: Sequence[Sequence[int]],
    numbers: Sequence[float],
    inputs: Collection[int] = (),
    wanted: Collection[int] | None = None,
) -> str:
    """What `new Graph(...)` takes, from three lists by node number. A leaf's op is None.

    `inputs` are the leaves that differ from one example of a batch to the next, and `wanted` those
    whose gradients are needed, if not all.
    """
    roles: list[_Role] = []
    kinds: dict[tuple[Op, tuple[_Role, ...], bool], int] = {}
    code: list[int] = []
    for node, (op, sources) in enumerate(zip(ops, operands, strict=True)):
        if op is None:
            roles.append(_Role(node not in inputs, wanted is None or node in wanted))
            code.append(-1 if roles[-1].shared else -2)
        elif isinstance(op, Op):
            roles.append(_Role(False, any(roles[source].wanted for source in sources)))
            for piece in _pieces(node, sources) if inputs and op is WEIGHTED_SUM else [sources]:
                given = tuple(_Role(False, False) if x == node else roles[x] for x in piece)
                # Distances back repeat from one neuron to the next, and so compress well.
                kind = kinds.setdefault((op, given, node in piece), len(kinds))
                code += kind, *(node - x for x in piece)
        else:
            raise TranslationError(f"{op.name} has no formula for its slopes: write it as an Op")
    functions = ",".join(_kind(*kind) for kind in kinds)
    leaves = ",".join(literal(float(x)) for op, x in zip(ops, numbers, strict=True) if op is None)
    return f"{{kinds:[{functions}],code:{json.dumps(code).replace(' ', '')},leaves:[{leaves}]}}"


def _pieces(node: int, sources: Sequence[int]) -> Iterator[Sequence[int]]:
    """A long weighted sum as short ones, each of which takes the sum so far for its bias."""
    count = len(sources) // 2
    weights, inputs, bias = sources[:count], sources[count:-1], sources[-1]
    for start in range(0, max(1, count), _PIECE):
        part = slice(start, start + _PIECE)
        yield *weights[part], *inputs[part], node if start else bias


def _kind(op: Op, roles: Sequence[_Role], carries_on: bool) -> str:
    with translating(f"the op {op.name}"):
        return f"[{len(roles)},{_forward(op, roles)},{_backward(op, roles)},{int(carries_on)}]"


def _at(place: int | str = "") -> str:
    """Where example e's number is, for an operand or the node. `|0` spares an overflow check."""
    return f"[i{place}+e|0]"


def _operands(body: Statements, roles: Sequence[_Role]) -> list[Expression]:
    """Those that differ from one example to the next are read only if the formula needs them."""
    return [
        Expression(body, f"x{k}") if role.shared else body.let(f"v{_at(k)}", ())
        for k, role in enumerate(roles)
    ]


def _over_batch(roles: Sequence[_Role], before: str, each: str, after: str = "") -> str:
    """A function that does `each` for example e.

    v holds the values and g the gradients. From at[p] on are the places of the node and then of
    its operands.
    """
    places = "".join(f",i{k}=at[p+{k + 1}|0]" for k in range(len(roles)))
    once = "".join(f",x{k}=v[i{k}]" for k, role in enumerate(roles) if role.shared)
    loop = f"for(let e=0;e<count;e++){{{each}}}"
    return f"(v,g,at,p,count,fail)=>{{const i=at[p]{places}{once};{before}{loop}{after}}}"


def _forward(op: Op, roles: Sequence[_Role]) -> str:
    body = Statements(checked=True)
    xs = _operands(body, roles)
    y = text_of(xs[0]._apply(op, xs))
    ending = f"v{_at()}=trouble?fail(trouble,e,[{','.join(map(text_of, xs))}]):{y}"
    return _over_batch(roles, "", "let trouble=0;" + body.before(ending))


def _backward(op: Op, roles: Sequence[_Role]) -> str:
    """The chain rule. A gradient starts as -0, which no share is, to mean "not reached"."""
    wanted = [place for place, role in enumerate(roles) if role.wanted]
    if not wanted:
        return "null"
    body = Statements()
    y, xs = body.let(f"v{_at()}", ()), _operands(body, roles)
    closed, shares = op.closed_at(y, xs), ""
    for k, slope in zip(wanted, op.partials_at(y, xs, wanted), strict=True):
        shares += "" if closed[k] is False else f"if(!{text_of(closed[k])})"
        shares += f"s{k}" if roles[k].shared else f"g{_at(k)}"
        shares += f"+=up*{text_of(slope)}+0;"
    summed = [k for k in wanted if roles[k].shared]
    return _over_batch(
        roles,
        "".join(f"let s{k}=-0;" for k in summed),
        f"const up=g{_at()};if(up===0&&1/up<0)continue;" + body.before(shares),
        "".join(f"g[i{k}]+=s{k};" for k in summed),
    )
