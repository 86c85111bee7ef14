"""The colours and number formats that every picture, page and printout shares."""

import math
from collections.abc import Collection

# By theme. Blue and orange stay apart for colour-blind readers, and the sign is printed as well.
POSITIVE = {"light": "#0072B2", "dark": "#56B4E9"}
NEGATIVE = {"light": "#D55E00", "dark": "#E69F00"}


def number(x: float, digits: int = 4, signed: bool = False) -> str:
    """In significant digits, so that a tiny gradient never looks like 0.

    >>> number(1e-7), number(-0.0), number(2 / 3, signed=True)
    ('1e-07', '0', '+0.6667')
    """
    if x == 0 or math.isnan(x):
        return "0" if x == 0 else "nan"
    return f"{x:{'+' if signed else ''}.{digits}g}"


def digits_as_given(numbers: Collection[float], digits: int) -> int:
    """Up to three more digits, if that shows given numbers whole: 273.15 is not 273.1.

    >>> digits_as_given([273.15, 2], 4), digits_as_given([2 / 3], 4)
    (5, 4)
    """
    more = range(digits, digits + 4)
    return next((d for d in more if all(float(number(x, d)) == x for x in numbers)), digits)


# Every colour in a drawing, by its role: (light, dark). No two roles share a light colour, so that
# a style sheet can tell them apart and turn a light drawing into a dark one.
_ROLES = {
    "paper": ("#ffffff", "#16181d"),
    "card": ("#f6f7f9", "#23272f"),
    "ink": ("#1c2330", "#e9ecf1"),
    "muted": ("#5d6778", "#a3acba"),
    "line": ("#98a2b3", "#6e7888"),
    "faint": ("#dde1e8", "#363c47"),
    "positive": (POSITIVE["light"], POSITIVE["dark"]),
    "negative": (NEGATIVE["light"], NEGATIVE["dark"]),
    "positive-tint": ("#edf6fc", "#172b39"),
    "negative-tint": ("#fef3ea", "#332815"),
    "mark": ("#7a3fd1", "#c4a2ff"),
    "input": ("#c9ebc4", "#2b5533"),
    "hidden": ("#c9e6fa", "#254c69"),
    "output": ("#fdd9ae", "#6e4719"),
}
PALETTES = {
    theme: {role: pair[place].lower() for role, pair in _ROLES.items()}
    for place, theme in enumerate(("light", "dark"))
}


def palette(theme: str | None) -> dict[str, str]:
    """The colours to draw in. A drawing that follows its reader's theme starts out light."""
    return PALETTES[theme or "light"]


def check_looks(theme: str | None, direction: str | None = None, digits: int = 4) -> None:
    if type(digits) is not int or not 1 <= digits <= 17:
        raise ValueError(f"digits is a whole number from 1 to 17, not {digits!r}")
    if theme not in (None, *PALETTES):
        raise ValueError(f'theme is "light", "dark" or None (to follow the reader), not {theme!r}')
    if direction not in (None, "LR", "TB"):
        raise ValueError(f'direction is "LR" (across) or "TB" (down), not {direction!r}')


def check_hide(hide: str | None) -> None:
    if hide not in (None, "grad", "results", "all"):
        raise ValueError(f'hide is "grad", "results" or "all", not {hide!r}')


def sign_role(x: float) -> str:
    """The role whose colour shows the sign of `x`."""
    return "positive" if x > 0 else "negative" if x < 0 else "muted"


def spread(
    numbers: Collection[float], signed: bool = False, digits: int = 4
) -> list[tuple[str, str]]:
    """One number, or the two ends of a range, each with the role of its colour.

    >>> spread([0.5, -0.1234, 0.25], signed=True)
    [('-0.12', 'negative'), ('+0.5', 'positive')]
    """
    known = [x for x in numbers if not math.isnan(x)] or [math.nan]
    low, high = min(known), max(known) if len(known) == len(numbers) else math.nan
    if number(low, digits) == number(high, digits):
        return [(number(low, digits, signed), sign_role(low))]
    few = 2 if digits == 4 and number(low, 2) != number(high, 2) else digits  # as it takes two
    return [
        (number(x, digits if 99 < abs(x) < 9999 else few, signed), sign_role(x))
        for x in (low, high)
    ]


def spread_text(numbers: Collection[float], digits: int = 4) -> str:
    return " … ".join(shown for shown, _ in spread(numbers, digits=digits))
