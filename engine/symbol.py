"""Labels that are typeset."""

from typing import NamedTuple


class Symbol(NamedTuple):
    """A name with a subscript and a superscript. A plain `str` label is always shown as typed.

    >>> print(Symbol("w", sub=4, sup=2))
    w_4^(2)
    """

    name: str
    sub: int | str | None = None
    sup: int | str | None = None

    def __str__(self) -> str:
        below = "" if self.sub is None else f"_{self.sub}"
        above = "" if self.sup is None else f"^({self.sup})"
        return f"{self.name}{below}{above}"

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)


Label = str | Symbol
