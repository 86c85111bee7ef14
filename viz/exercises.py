"""Checks for exercises: they answer in a sentence, and name a slip only if it gives the answer.

>>> slope = 3
>>> @check
... def slope_of_the_square():
...     expect(slope, 6, {"The exponent comes down as a factor.": 3})
Not quite. The exponent comes down as a factor.
"""

import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chalkgrad.engine import Value
from chalkgrad.engine.stand_ins.reals import as_float


class NotTried(Exception):
    """The answer is still None."""


class NotQuite(Exception):
    """The answer is wrong, for the reason given."""


def check(judge: Callable[[], str | None]) -> None:
    """Run `judge` at once and print the verdict. What it returns is said after "Right!"."""
    try:
        print(f"Right! {judge() or ''}".strip())
    except NotTried:
        print("Not tried yet. Put your answer in place of None, then run both cells.")
    except NotQuite as reason:
        print("Not quite.", reason)
    except Exception as error:
        # The first two lines are the call above and the judge's own. Then comes the student's.
        lines = [frame.line for frame in traceback.extract_tb(error.__traceback__)]
        print(f"Not quite. Trying your answer raised {type(error).__name__}: {error}")
        print(f"    {lines[min(2, len(lines) - 1)]}")
        if isinstance(error, NameError):
            print("If that name comes from a cell above, run that cell first.")


def numbers(answer: Any, shape: tuple[int, ...] = ()) -> NDArray[np.float64]:
    """An answer as finite floats of this shape. A Value counts as its number."""
    if answer is None:
        raise NotTried
    entries = np.array(answer, dtype=object)
    try:
        floats = [as_float(x.data if isinstance(x, Value) else x, "") for x in entries.flat]
    except TypeError:
        raise NotQuite(f"This needs {_in_words(shape)}, and you gave {answer!r:.80}.") from None
    if entries.shape != shape and not (shape == () and entries.size == 1):
        raise NotQuite(f"This needs {_in_words(shape)}, and you gave {_in_words(entries.shape)}.")
    if not np.isfinite(floats).all():
        raise NotQuite("Your answer holds an infinity or a NaN.")
    return np.reshape(floats, shape)


def expect(
    answer: Any, right: ArrayLike, slips: Mapping[str, ArrayLike] | None = None, rtol: float = 1e-3
) -> None:
    """Stop the check unless the answer is right. `slips` maps a hint to what that slip gives."""
    yours = numbers(answer, np.shape(right))

    def matches(other: ArrayLike) -> bool:
        return np.allclose(yours, other, rtol=rtol, atol=1e-12)

    if matches(right):
        return
    hints = {**(slips or {}), "That is the right size, with the wrong sign.": np.negative(right)}
    fitting = (hint for hint, result in hints.items() if matches(result))
    raise NotQuite(next(fitting, "Go through it one step at a time, or open the solution."))


def _in_words(shape: tuple[int, ...]) -> str:
    if len(shape) == 1:
        return f"{shape[0]} number{'s' * (shape[0] != 1)}"
    return f"an array of shape {shape}" if shape else "one number"
