"""How many digits a line of working needs, so that a reader with a calculator finds it true."""

import math
from collections.abc import Callable, Sequence

from chalkgrad.engine.stand_ins.ieee import FLOAT_TROUBLE

ALL_DIGITS = 17  # enough to tell any two floats apart


def enough_digits(
    compute: Callable[[list[float]], float],
    operands: Sequence[float],
    result: float,
    digits: int = 4,
) -> int:
    """The fewest significant digits for the operands of "compute(operands) = result".

    The result is shown with `digits`. Worked out from the operands as they are shown, it comes to
    within one unit of that last digit. The stepper's `numbers.js` follows the same rule.

    >>> enough_digits(math.prod, [2 / 3, 3], 2), enough_digits(sum, [1.00002, -1.00001], 1e-5)
    (4, 6)
    """
    shown = _rounded(result, digits)
    if not math.isfinite(shown):
        return digits
    unit = shown and 10.0 ** (int(f"{shown:.{digits - 1}e}".partition("e")[2]) - digits + 1)
    for tried in range(digits, ALL_DIGITS):
        as_shown = [_rounded(x, tried) for x in operands]
        try:
            if as_shown == list(operands) or abs(compute(as_shown) - shown) <= unit:
                return tried
        except FLOAT_TROUBLE:  # rounding took an operand out of the op's domain
            pass
    return ALL_DIGITS


def _rounded(x: float, digits: int) -> float:
    return float(f"{x:.{digits}g}")
