"""What `diagnose` gives, as text and in a notebook."""

import re
from typing import NamedTuple

from ..graph.source_lines import Source
from ..symbol import Symbol
from ..value import Value


class Finding(NamedTuple):
    """One kind of trouble, with every like case of it."""

    kind: str  # such as "dead" or "stale"
    node: Value  # the first node to blame
    message: str
    nodes: tuple[Value, ...] = ()  # all of the nodes to blame
    leaves: tuple[Value, ...] = ()  # the leaves known to suffer; a kink lists none
    symbols: tuple[Symbol, ...] = ()  # the names to typeset, where the message has them
    source: Source | None = None  # the line that made `node`, if it was traced
    factors: tuple[float, ...] = ()  # by which a gradient vanishes or explodes, from the top down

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
        words, see, line = self.message.partition(
            f" See {self.source.place}" if self.source else "\0"
        )
        pieces = re.split(rf"(?<!\w)({known})(?![\w^])", words)
        code = f": <code>{escape(line.removeprefix(': '))}</code>" if line else ""
        return "".join(typeset.get(piece) or escape(piece) for piece in pieces) + escape(see) + code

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
