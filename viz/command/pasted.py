"""Mathematics as it is pasted from a slide, or written by hand.

What can mean only one thing is respelt, so that Python's parser groups it as a reader would. The
rest is refused, and `corrected` guesses what was meant, only to show it in the refusal.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Collection

NAME = r"[^\W\d]\w*"

_SIGNS = {"-": "−–—‐‑‒", "*": "∗⊙∘", "/": "÷∕⁄"}
# These two have no place in a formula, and bind as √ and a dot do.
_SIGNS |= {"~": "√", "%": "×·⋅∙•✕"}
_PLAIN_SIGNS = {ord(fancy): plain for plain, group in _SIGNS.items() for fancy in group}
# A superscript binds as tightly as an index, so that x²**3 is (x²)³.
_TEMPLATES = {"<super>": "[...,{}]", "<fraction>": "({})"}

_RAISED = "⁰¹²³⁴-⁻ⁿᵀ"
_FRACTION = "[¼-¾⅐-⅞]"
_WORD = rf"(?<![\w.])(?!{_FRACTION})[^\W\d{_RAISED}](?:[^\W{_RAISED}]|\.(?!\d))*+"
_NUMBER = r"(?<![\w.])(?>[\d.]+(?:[eE][-+]?\d+)?)"
_BRACKETS = r"\((?:[^()]|\([^()]*\))*\)"
# What `plain` would give a meaning that it does not have: its own two signs, 2½ or sin½, and the
# [1 -2] that NumPy prints.
MISREAD = rf"[~%]|(?<=\w) *{_FRACTION}|\[[^][,]*[\w.] +[-+−][\w.][^][,]*\]"


def visible(text: str) -> str:
    """Without zero-width spaces and direction marks."""
    return "".join(c for c in text if unicodedata.category(c) != "Cf")


def plain(text: str) -> str:
    """
    >>> plain("−w₁·𝑥² ÷ √y + ½x")
    '-w1%x[...,2] / ~y + (1/2)*x'
    """
    # A leading ½ multiplies what follows. After /, ** or √, how much of it is unclear.
    bound = r"((?:[/÷∕√]|\*\*)[-+− ]*)?"
    leading = rf"{bound}{_FRACTION}(?= *(?![{_RAISED}])([^\W\d]|[(√]))"
    text = re.sub(leading, lambda found: found[0] + "*" * (not found[1]), visible(text))
    pieces = [  # before NFKC runs these together, which would make x2 of x² and 21/2 of 2½
        _TEMPLATES.get(kind, "{}").format(unicodedata.normalize("NFKC", "".join(run)))
        for kind, run in itertools.groupby(text, _kind)
    ]
    text = "".join(pieces).translate(_PLAIN_SIGNS)
    return "\n".join(" ".join(line.split()) for line in text.splitlines()).strip()


def _kind(character: str) -> str:
    return unicodedata.decomposition(character).partition(" ")[0]


def corrected(
    typed: str, variables: Collection[str], is_function: Callable[[str], bool]
) -> tuple[str, list[str]]:
    """What a formula that cannot be read is likely to mean, and what is wrong with it.

    >>> corrected("sin²(x) + 3x", {"x"}, lambda name: name == "sin")[0]
    'sin(x)**2 + 3*x'
    """
    words = dict.fromkeys(re.findall(_WORD, typed))
    named = [word for word in words if plain(word) in variables]
    called = [word for word in words if word not in named and is_function(word.split(".")[-1])]
    function, variable = (
        rf"(?<![\w.])(?:{'|'.join(map(re.escape, each)) or '(?!)'})" for each in (called, named)
    )
    power = rf"[{_RAISED}]+|\*\*-?\d+"
    term_end = rf"{_NUMBER}|{variable}(?!\w)|[)\]{_RAISED}]|(?<=[/*√-]){_FRACTION}"
    slips: list[tuple[str, str | Callable[[re.Match[str]], str], str]] = [
        (r"\^T\b" if "T" not in variables else "(?!)", ".T", "a transpose is written .T"),
        (r"\^", "**", "a power is written with **"),
        (r"\|([^|]+)\|", r"abs(\1)", "|x| is written abs(x)"),
        (rf"({function})({power})? ([\w.]+)", r"\1\2(\3)", "a function needs brackets"),
        (rf"{function}(⁻¹|\*\*-1)", r"\g<0>", "⁻¹ may be an inverse function or a reciprocal"),
        (
            rf"({function})({power})({_BRACKETS})",
            lambda found: f"{found[1]}{found[3]}**{plain(found[2]).strip('*[.,]')}",
            "a function's power goes after its input",
        ),
        (rf"√({_BRACKETS}[{_RAISED}]+)", r"√(\1)", "brackets must say what the root covers"),
        (
            rf"(√(?:[\w.]+|{_BRACKETS}))(?= ?\*\*)",
            r"(\1)",
            "brackets must say what the root covers",
        ),
        (rf"({_NUMBER}) ?({_FRACTION})", r"(\1+\2)", "a mixed number needs its sign"),
        (rf"({term_end})( ?)(?![{_RAISED}])(?=[\w(√])", r"\1\2*\2", "a product needs its sign"),
    ]
    complaints = []
    for slip, mended, complaint in slips:
        typed, count = re.subn(slip, mended, typed)
        complaints += [complaint] * bool(count)
    return typed, complaints
