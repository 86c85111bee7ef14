"""Turning mathematics as it is pasted from a slide into Python's spelling."""

import itertools
import re
import unicodedata

_SIGNS = {"-": "−–—‐‑‒", "*": "×·⋅∙•∗✕", "/": "÷∕⁄"}
_PLAIN_SIGNS = {ord(fancy): plain for plain, group in _SIGNS.items() for fancy in group}


def plain(text: str) -> str:
    """
    >>> plain("−w₁·𝑥² ÷ √y + ½")
    '-w1*x**(2) / sqrt(y) + (1/2)'
    """
    pieces = []
    for kind, run in itertools.groupby(text, _kind):
        # Before NFKC runs these together, which would make x2 of x² and 21/2 of 2½.
        template = {"<super>": "**({})", "<fraction>": "({})", "invisible": ""}.get(kind, "{}")
        pieces.append(template.format(unicodedata.normalize("NFKC", "".join(run))))
    text = "".join(pieces).translate(_PLAIN_SIGNS)
    text = re.sub(r"√\s*(\d+\.?\d*|[^\W\d]\w*\b(?!\s*[(.]))", r"√(\1)", text)
    text = re.sub(r"(?<=[\w)])√", " √", text).replace("√(", "sqrt(")
    return "\n".join(" ".join(line.split()) for line in text.splitlines()).strip()


def _kind(character: str) -> str:
    if unicodedata.category(character) == "Cf":  # zero-width spaces, direction marks
        return "invisible"
    return unicodedata.decomposition(character).partition(" ")[0]
