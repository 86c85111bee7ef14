"""Mathematics as people write it by hand: `½x²`, `√tanh(x)`, `2x`, `sin²(x)`, `x^2`.

What can mean only one thing gets the brackets and signs that Python needs. The rest is corrected
too, but only to be shown in a refusal. All of it happens in the spelling that was typed.
"""

import keyword
import re
import unicodedata
from collections.abc import Callable, Collection
from typing import NamedTuple

from .pasted import plain

NAME = r"[^\W\d]\w*"
# Matched against `_shape`, in which every superscript is ` and every fraction is ~.
_TOKEN = re.compile(
    r"(?P<number>(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    rf"|(?P<name>{NAME})|(?P<method>\.{NAME})|(?P<raised>`+)|(?P<fraction>~)|(?P<sign>\*\*|[^ ])"
)
_TERMS = ("number", "name", "fraction", "()", "call", "power", "root", "method")
_SUFFIXES = {"raised": "power", "method": "method", "[]": "call"}  # and the terms that they make


class Piece(NamedTuple):
    kind: str  # for a sign, the sign itself
    text: str
    gap: str = ""  # the spaces before it

    @property
    def name(self) -> str:
        """In plain spelling, and without the `np.` of `np.sin`. Empty for other pieces."""
        return plain(self.text.rpartition(".")[2]) if self.kind in ("name", "method") else ""

    def then(self, kind: str, *others: "Piece") -> "Piece":
        return Piece(kind, self.text + _joined(others), self.gap)

    def bracketed(self) -> "Piece":
        return self if self.kind == "()" else Piece("()", f"({self.text})", self.gap)


def visible(text: str) -> str:
    """Without zero-width spaces and direction marks."""
    return "".join(c for c in text if unicodedata.category(c) != "Cf")


def _shape(character: str) -> str:
    kind = unicodedata.decomposition(character).partition(" ")[0]
    if character in "`~":
        return "?"
    if character in "\n√":
        return character
    return {"<super>": "`", "<fraction>": "~"}.get(kind) or plain(character)[:1] or " "


def _joined(pieces: Collection[Piece]) -> str:
    return "".join(piece.gap + piece.text for piece in pieces)


class Mended:
    """`text` is the formula in full. If there are `complaints`, it is a guess and must not be run.

    >>> Mended("½√x² + 1", {"x"}, lambda name: False).text
    '½*√(x²) + 1'
    """

    def __init__(
        self, typed: str, variables: Collection[str], is_function: Callable[[str], bool]
    ) -> None:
        self._variables, self._is_function = variables, is_function
        self.complaints: list[str] = []
        levels: list[list[Piece]] = [[]]  # one for each bracket that is open
        end = 0
        for token in _TOKEN.finditer("".join(map(_shape, typed))):
            kind = token[0] if token.lastgroup == "sign" else str(token.lastgroup)
            piece = Piece(kind, typed[token.start() : token.end()], typed[end : token.start()])
            end = token.end()
            if kind in ("(", "["):
                levels.append([])
            elif kind in (")", "]") and len(levels) > 1:
                opening, *inside = levels.pop()
                piece = opening.then(opening.kind + kind, *self._mend(inside), piece)
            elif kind == "^":
                self.complaints.append("a power is written with **")
                piece = Piece("**", "**", piece.gap)
            elif keyword.iskeyword(piece.text) and piece.text != "lambda":
                piece = piece._replace(kind="keyword")
            levels[-1].append(piece)
        self.text = "".join(_joined(self._mend(level)) for level in levels)

    def _mend(self, pieces: list[Piece]) -> list[Piece]:
        return self._products(self._prefixes(self._suffixes(pieces)))

    def _suffixes(self, pieces: list[Piece]) -> list[Piece]:
        """Join each term to the brackets, methods and superscripts that follow it."""
        done: list[Piece] = []
        for piece in pieces:
            if done and done[-1].kind == "power" and piece.kind in ("**", "raised", "method"):
                done[-1] = done[-1].bracketed()  # or Python would take x²**3 for x**(2**3)
            last = done[-1] if done else Piece("", "")
            name = last.name
            is_function = bool(name) and self._is_function(name)
            if piece.kind == "()" and name and (is_function or name not in self._variables):
                done[-1] = last.then("call", piece)
            elif piece.kind == "raised" and is_function and name not in self._variables:
                done.append(piece)  # sin², which waits for its input
            elif piece.kind in _SUFFIXES and last.kind in _TERMS:
                done[-1] = last.then(_SUFFIXES[piece.kind], piece)
            else:
                done.append(piece)
        return done

    def _prefixes(self, pieces: list[Piece]) -> list[Piece]:
        """Give each √, and each function without brackets, the term that follows it."""
        rest: list[Piece] = []  # backwards, so that the next piece is the last
        for piece in reversed(pieces):
            name = piece.name
            if piece.kind == "√" and rest and rest[-1].kind in _TERMS:
                piece = self._root(piece, rest)
            elif name and name not in self._variables and self._is_function(name):
                piece = self._bare_call(piece, rest)
            rest.append(piece)
        return rest[::-1]

    def _root(self, root: Piece, rest: list[Piece]) -> Piece:
        term = rest.pop()._replace(gap="")
        after = rest[-1].kind if rest else ""
        if after == "**" or (term.kind == "power" and term.text[0] == "("):
            self.complaints.append("brackets must say whether the power is inside the root")
            if after == "**":
                return root.then("root", term).bracketed()
        elif after in _TERMS and after != "root":
            self.complaints.append("a product needs its sign, and brackets if √ covers it all")
        is_simple = term.kind == "name" or term.text.isdecimal()
        return root.then("root", term if is_simple else term.bracketed())

    def _bare_call(self, function: Piece, rest: list[Piece]) -> Piece:
        kinds = [piece.kind for piece in rest[:-4:-1]]
        raised = 1 if kinds[:1] == ["raised"] else 2 if kinds[:2] == ["**", "number"] else 0
        if len(kinds) <= raised or kinds[raised] not in _TERMS:
            return function
        power = re.sub("[()]", "", plain(_joined([rest.pop() for _ in range(raised)])))
        if power == "**-1":
            self.complaints.append("⁻¹ may be an inverse function or a reciprocal")
        elif power:
            self.complaints.append("a function's power goes after its input")
        else:
            self.complaints.append(f"{function.text} needs brackets round its input")
        factors = [rest.pop()._replace(gap="")]
        while factors[0].kind == "number" and rest and rest[-1].kind in ("name", "power"):
            factors.append(rest.pop())  # sin 2x
        inside = factors[0] if len(factors) == 1 else Piece("", _joined(self._products(factors)))
        return function.then("call", inside.bracketed(), Piece("", power))

    def _products(self, pieces: list[Piece]) -> list[Piece]:
        """Put a sign between terms that stand side by side."""
        done: list[Piece] = []
        for piece in pieces:
            if not (done and done[-1].kind in _TERMS and piece.kind in _TERMS):
                done.append(piece)
            elif (done[-1].kind, piece.kind) == ("number", "fraction"):
                self.complaints.append("a mixed number needs its sign")
                done[-1] = done[-1].then("", Piece("+", "+"), piece).bracketed()
            else:
                # A leading ½ multiplies what follows. After / or **, how much of it is unclear.
                is_bound = re.search(r"(/|\*\*)[-+]?$", "".join(p.kind for p in done[-3:-1]))
                if done[-1].kind != "fraction" or is_bound or piece.kind in ("number", "fraction"):
                    self.complaints.append("a product needs its sign")
                done += [Piece("*", "*", piece.gap), piece]
        return done
