"""What `diagnose` gives, and the words that its messages use for nodes."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..graph.names import counted, shorten
from ..graph.view import record_of
from ..ops.errors import call_text
from ..symbol import Symbol
from ..value import Value

_NAMED = 3  # how many of a group a message names


class Finding(NamedTuple):
    """One kind of trouble, with every like case of it."""

    kind: str  # "dead", "saturated", "kink", "non-finite" or "stale"
    node: Value  # the first node to blame
    message: str
    nodes: tuple[Value, ...] = ()  # all of the nodes to blame
    leaves: tuple[Value, ...] = ()  # the leaves known to suffer; a kink lists none
    symbols: tuple[Symbol, ...] = ()  # the names to typeset, where the message has them

    @property
    def html(self) -> str:
        """The message with real subscripts. Any other label stays text."""
        from html import escape

        typeset = {"its input <=": "its input ≤"}
        for symbol in self.symbols:
            below = "" if symbol.sub is None else f"<sub>{escape(str(symbol.sub))}</sub>"
            above = "" if symbol.sup is None else f"<sup>({escape(str(symbol.sup))})</sup>"
            typeset[str(symbol)] = f"<i>{escape(str(symbol.name))}</i>{below}{above}"
        known = "|".join(map(re.escape, sorted(typeset, key=len, reverse=True)))
        pieces = re.split(rf"(?<!\w)({known})(?![\w^])", self.message)
        return "".join(typeset.get(piece) or escape(piece) for piece in pieces)

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"

    def __repr__(self) -> str:
        return f"Finding(kind={self.kind!r}, message={self.message!r})"


class Findings(list[Finding]):
    """A list that prints as a report."""

    def __str__(self) -> str:
        import textwrap  # here, to keep the engine quick to import

        report = [textwrap.fill(str(each), 88, subsequent_indent="    ") for each in self]
        return "\n".join(report) or "No findings."

    def __repr__(self) -> str:
        return str(self) if self else "[]"

    def _repr_html_(self) -> str:
        items = [f"<li><b>{each.kind}</b>: {each.html}</li>" for each in self]
        report = f"<ul>{''.join(items)}</ul>" if items else "No findings."
        return f'<div class="tex2jax_ignore mathjax_ignore">{report}</div>'  # a label may hold $


def finding(
    kind: str, nodes: Iterable[Value], message: str, leaves: Iterable[Value] = ()
) -> Finding:
    blamed = tuple(dict.fromkeys(nodes))
    return Finding(kind, blamed[0], message, blamed, tuple(leaves))


class Wording:
    """Names nodes in one printable line."""

    def __init__(self, name_of: Callable[[Value], Any]) -> None:
        self.name_of = name_of
        self.symbols: dict[Symbol, None] = {}  # those that it has written

    def _name(self, node: Value | None) -> str:
        name = "" if node is None else self.name_of(node) or ""
        if isinstance(name, Symbol) and (name.sub, name.sup) != (None, None):
            self.symbols[name] = None
        return shorten(name)

    def describe(self, node: Value) -> str:
        """Such as "a = relu(z = -1.5)"."""
        op, inputs, operands, _ = record_of(node)
        name = self._name(node)
        if op is None:
            return name or "an unlabelled leaf"
        shown = [
            f"{self._name(source)} = {x:.4g}" if self._name(source) else f"{x:.4g}"
            for source, x in zip(inputs[:_NAMED], operands, strict=False)
        ] + ["…"] * (len(inputs) > _NAMED)
        call = call_text(op.name, shown)
        return f"{name} = {call}" if name else call

    def listed(self, nodes: Sequence[Value], noun: str = "leaf") -> str:
        """Such as "a, b, c and 2 other leaves"."""
        names = [name for name in map(self._name, nodes[:100]) if name]
        names = names[: _NAMED + (len(nodes) == _NAMED + 1)]
        if len(nodes) > len(names):
            kind = f"other {noun}" if names else f"unlabelled {noun}"
            names.append(counted(len(nodes) - len(names), kind))
        return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
