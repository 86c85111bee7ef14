"""Pieces of mathematics, each written at once as text, HTML, MathML and LaTeX."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from html import escape

from chalkgrad.engine import Symbol
from chalkgrad.engine.graph.names import shorten
from chalkgrad.engine.symbol import Label

from ..style import number

# How tightly a formula holds together, which decides where it needs brackets.
RELATION, SUM, SIGNED, PRODUCT, FRACTION, POWER, ATOM = range(7)


@dataclass(frozen=True)
class Formula:
    """One formula in four scripts. Whatever came from a label is already escaped in each."""

    text: str
    html: str  # plain tags only, for pages from which MathML is stripped
    element: str  # one MathML element
    latex: str
    binding: int = ATOM

    def __str__(self) -> str:
        return self.text


def name_formula(label: Label) -> Formula:
    """A Symbol is typeset, and a str is shown as typed.

    >>> name_formula(Symbol("w", 4, 2)).latex, name_formula("w_4").text
    ('w_{4}^{(2)}', 'w_4')
    """
    if not isinstance(label, Symbol):
        return _literal(label)
    below = None if label.sub is None else _literal(label.sub)
    above = None if label.sup is None else bracketed(_literal(label.sup))
    return scripted(_literal(label.name), below, above)


def _literal(thing: object) -> Formula:
    text = shorten(thing)
    safe = escape(text)
    if text.isascii() and text.isdigit():
        return Formula(text, text, f"<mn>{text}</mn>", text)
    if text.isascii() and text.isalpha() and len(text) == 1:
        return Formula(text, f"<i>{text}</i>", f"<mi>{text}</mi>", text)
    if re.fullmatch("[A-Za-z][0-9]+", text):  # such as w1: as typed, but in the face of a variable
        element = f"<mrow><mi>{text[0]}</mi><mn>{text[1:]}</mn></mrow>"
        return Formula(text, f"<i>{text}</i>", element, f"{{{text}}}")
    if command := _greek(text):
        return Formula(text, f"<i>{text}</i>", f"<mi>{text}</mi>", command)
    binding = SUM if re.search("[-+*/]", text) else ATOM  # as for the label "x*w + b"
    return Formula(text, safe, f"<mtext>{safe}</mtext>", _latex_text(text), binding)


_GREEK = "α-ξπρσ-ωΓΔΘΛΞΠΣΥΦΨΩ"  # the letters that LaTeX has commands for


def _greek(text: str) -> str:
    if not re.fullmatch(f"[{_GREEK}]", text):
        return ""
    word = unicodedata.name(text).split()[-1].replace("LAMDA", "LAMBDA")
    return "{\\" + (word.lower() if text.islower() else word.title()) + "}"


# These are set outside \text{}, where LaTeX, MathJax and KaTeX agree on what they mean.
_COMMANDS = (
    "\\backslash ^wedge ~sim →to ←leftarrow ∂partial ∇nabla ℓell ∞infty √surd ×times ·cdot ⊙odot "
    "≤le ≥ge ≠ne ≈approx ∈in …ldots ϵepsilon ϑvartheta ϕphi ςvarsigma µmu"
)
_LATEX_SIGNS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{sign: "{" + sign + "}" for sign in "<>|"},
    **{pair[0]: "{\\" + pair[1:] + "}" for pair in _COMMANDS.split()},
    "`": r"\grave{}",
    "′": r"{}^{\prime}",
    "ᵀ": r"{}^{\top}",
    "−": "{-}",
}
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0307": "dot", "\u20d7": "vec"}
_SPECIAL = re.compile(f"(.[{''.join(_ACCENTS)}]|[{re.escape(''.join(_LATEX_SIGNS))}]|[^ -~])")


def _latex_text(text: str) -> str:
    """Any text, in a form that pdflatex compiles with no package but amsmath."""
    runs = enumerate(_SPECIAL.split(text))
    pieces = [_latex_character(run) if k % 2 else rf"\text{{{run}}}" for k, run in runs if run]
    return pieces[0] if re.fullmatch("[A-Za-z0-9]+", text) else "{" + "".join(pieces) + "}"


def _latex_character(character: str) -> str:
    """It may carry an accent. One that LaTeX has no way to write is given by its number."""
    if command := _LATEX_SIGNS.get(character) or _greek(character):
        return command
    plain = unicodedata.normalize("NFKD", character)
    if plain[1:] in _ACCENTS:
        return rf"\{_ACCENTS[plain[1:]]}{{{_literal(plain[0]).latex}}}"
    if re.fullmatch("[À-ÏÑ-Ýß-ïñ-ýÿ]", character):
        return rf"\text{{{character}}}"
    if plain == character or any(map(unicodedata.combining, plain)):
        return rf"\text{{{' '.join(f'U+{ord(x):04X}' for x in character)}}}"
    kind = unicodedata.decomposition(character[0]).partition(" ")[0]
    script = {"<sub>": "_", "<super>": "^"}.get(kind)
    return f"{{}}{script}{{{_literal(plain).latex}}}" if script else _latex_text(plain)


def words(text: str) -> Formula:
    """Upright words of our own, with the spaces around them kept."""
    safe = escape(text)
    return Formula(text, safe, f"<mtext>{safe.replace(' ', '&#160;')}</mtext>", _latex_text(text))


def number_formula(x: float, digits: int = 4) -> Formula:
    text = number(x, digits)
    if x < 0:
        return replace(row(MINUS_SIGN, number_formula(-x, digits), binding=SIGNED), text=text)
    if math.isinf(x):
        return Formula("inf", "∞", "<mn>∞</mn>", r"\infty ")
    if math.isnan(x):
        return words("nan")
    return scientific(text)


def scientific(text: str) -> Formula:
    """A number such as "0.25" or "1.6e+60"."""
    digits, _, exponent = text.partition("e")
    plain = Formula(digits, digits, f"<mn>{digits}</mn>", digits)
    if not exponent:
        return plain
    tens = scripted(scientific("10"), above=number_formula(int(exponent), 15))
    return replace(row(plain, sign("×", r"\times ", False), tens, binding=PRODUCT), text=text)


def sign(text: str, latex: str = "", spaced: bool = True) -> Formula:
    shown = f" {text} " if spaced else text
    return Formula(shown, escape(shown), f"<mo>{escape(text)}</mo>", latex or text)


PLUS, MINUS, EQUALS = sign("+"), sign("−", "-"), sign("=")
TIMES = Formula(" · ", " · ", '<mo lspace="0.35em" rspace="0.35em">·</mo>', r"\cdot ")
DOT = Formula("·", "·", '<mo lspace="0.1em" rspace="0.1em">·</mo>', r"\cdot ")
MINUS_SIGN = Formula("−", "−", '<mo form="prefix" lspace="0" rspace="0">−</mo>', "-")
COMMA = Formula(", ", ", ", "<mo>,</mo>", ", ")
DOTS = Formula("…", "…", "<mi>…</mi>", r"\dots ")
PARTIAL = Formula("∂", "∂", "<mi>∂</mi>", r"\partial ")
PRIME = Formula("′", "′", '<mo lspace="0" rspace="0">′</mo>', r"{}^{\prime}")
HALF = Formula("½", "½", "<mfrac><mn>1</mn><mn>2</mn></mfrac>", r"\tfrac{1}{2}", FRACTION)


def row(*parts: Formula, binding: int = ATOM) -> Formula:
    """Formulas side by side."""
    return Formula(
        "".join(part.text for part in parts),
        "".join(part.html for part in parts),
        f"<mrow>{''.join(part.element for part in parts)}</mrow>",
        "".join(part.latex for part in parts),
        binding,
    )


def joined(parts: Iterable[Formula], between: Formula, binding: int = RELATION) -> Formula:
    spaced = [piece for part in parts for piece in (between, part)][1:]
    return spaced[0] if len(spaced) == 1 else row(*spaced, binding=binding)


def equation(*sides: Formula) -> Formula:
    return joined(sides, EQUALS)


def bracketed(inside: Formula, brackets: str = "()") -> Formula:
    # Brackets that stretch round a subscript look too large, so only tall things get them.
    tall = r"\frac" in inside.latex or r"\sum" in inside.latex
    style = f'stretchy="{str(tall).lower()}" lspace="0" rspace="0"'
    sizes = (r"\left", r"\right") if tall else ("", "")
    left, right = (
        Formula(mark, mark, f"<mo {style}>{mark}</mo>", size + _LATEX_BRACES.get(mark, mark))
        for mark, size in zip(brackets, sizes, strict=True)
    )
    return row(left, inside, right)


_LATEX_BRACES = {"{": r"\{", "}": r"\}"}


def held(part: Formula, binding: int) -> Formula:
    """In brackets, unless it already holds together this tightly."""
    return part if part.binding >= binding else bracketed(part)


def scripted(base: Formula, below: Formula | None = None, above: Formula | None = None) -> Formula:
    text, html, element, latex, tag = base.text, base.html, base.element, base.latex, "m"
    for script, mark, kind in ((below, "_", "sub"), (above, "^", "sup")):
        if script is not None:
            text += mark + (
                f"{{{script.text}}}" if re.search(r"→|,\w", script.text) else script.text
            )
            html += f"<{kind}>{script.html}</{kind}>"
            element += script.element
            latex += f"{mark}{{{script.latex}}}"
            tag += kind
    return base if tag == "m" else Formula(text, html, f"<{tag}>{element}</{tag}>", latex)


def raised(base: Formula, exponent: Formula) -> Formula:
    base = bracketed(base) if base.element.startswith(("<msup", "<msubsup")) else held(base, ATOM)
    text = base.text + {"2": "²", "3": "³"}.get(exponent.text, "^" + held(exponent, ATOM).text)
    return replace(scripted(base, above=exponent), text=text, binding=POWER)


def fraction(top: Formula, bottom: Formula) -> Formula:
    binding = SIGNED if top.binding == SIGNED else FRACTION
    left = bracketed(top) if top.binding == FRACTION else held(top, SIGNED)  # (∂L/∂y)/x
    inline = row(left, sign("/", spaced=False), held(bottom, POWER), binding=binding)
    return replace(
        inline,
        element=f"<mfrac>{top.element}{bottom.element}</mfrac>",
        latex=rf"\frac{{{top.latex}}}{{{bottom.latex}}}",
    )


def root(inside: Formula) -> Formula:
    inline = row(sign("√", spaced=False), held(inside, ATOM), binding=POWER)
    return replace(
        inline, element=f"<msqrt>{inside.element}</msqrt>", latex=rf"\sqrt{{{inside.latex}}}"
    )


def call(function: Formula, arguments: Iterable[Formula]) -> Formula:
    return row(function, bracketed(joined(arguments, COMMA)))


def derivative_formula(top: Label | Formula, bottom: Label | Formula) -> Formula:
    """
    >>> print(derivative_formula("C", Symbol("w", 1)))
    ∂C/∂w_1
    """
    upper, lower = (
        row(PARTIAL, held(side if isinstance(side, Formula) else name_formula(side), ATOM))
        for side in (top, bottom)
    )
    return fraction(upper, lower)


def summation(index: Formula | None, term: Formula) -> Formula:
    sigma = Formula("Σ ", "Σ ", "<mo>∑</mo>", r"\sum ")
    if index:
        sigma = Formula(
            f"Σ_{{{index.text}}} ",
            f"Σ<sub>{index.html}</sub> ",
            f"<munder><mo>∑</mo>{index.element}</munder>",
            rf"\sum_{{{index.latex}}}",
        )
    return row(sigma, held(term, PRODUCT), binding=RELATION)  # or Σ a − 5 would be Σ (a − 5)


def on_slides(pieces: Iterable[str]) -> str:
    """LaTeX for a beamer frame with `allowframebreaks`, which may break between any two pieces."""
    return "\n\n\\medskip\n".join(map(fitted, pieces))


def fitted(piece: str) -> str:
    """Only TeX knows the sizes, so it is TeX that shrinks a piece that is too wide or too tall."""
    narrow = rf"\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{{piece}}}"
    height = r"\ifdim\totalheight>.75\textheight.75\textheight\else\totalheight\fi"
    floor = r"\vadjust{\hrule height0pt}"  # or beamer would not count the depth of a last line
    return rf"\noindent\resizebox*{{!}}{{{height}}}{{{narrow}}}{floor}"


def columns(text: str) -> int:
    """How many places the text takes up in a terminal."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
