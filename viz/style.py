"""The colours and number formats that every picture, page and printout shares."""

import math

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
