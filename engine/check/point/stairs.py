"""Telling the stairs that rounding makes from a function's own level parts and jumps."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile

Course = Callable[[float], float]  # a step from x -> the result there, or NaN

BOLD = 0.005  # a stair that is this high and this wide was meant, as those of round(x, 2) are,
LARGE = 1e4  # unless the numbers are this large: then rounding can be as bold


def rounding_error(y: float) -> float:
    """The change in y that rounding may hide: exp(x) - 1 rounds on the scale of 1."""
    return 1e-14 * max(1.0, abs(y))


def hidden_by_rounding(course: Course, steps: Sequence[float], x: float, rule: float) -> float:
    """The height of the stairs in which a rounded result moves: 0 for none, inf if in doubt.

    A result that is level beside x is judged by how the level part ends. In a corner (relu) or a
    bold stair (floor), it was real. In a small stair (float32, or a tail of tanh), it was rounding.
    """
    if not steps:
        return math.inf
    y, reach = course(0.0), max(1.0, abs(x))
    near = 0.0
    for far in [*steps, *(steps[-1] * 4**k for k in range(1, 7))]:
        if abs(course(far) - y) > 0:
            break
        near = far
    else:
        return 1e-6 * max(1.0, abs(y))  # the next stair may be out of reach
    if not near:
        return 0.0
    for _ in range(12):
        middle = (near + far) / 2
        near, far = (middle, far) if course(middle) == y else (near, middle)
    rise = abs(course(far) - y)
    if not rise > rounding_error(y):
        return math.inf if abs(far) > BOLD * reach else 0.0
    if course(far * 65 / 64) != course(far):
        return 0.0
    wide = course(far + math.copysign(BOLD, far)) == course(far)
    if wide and rise >= BOLD and (not rule or abs(x) + abs(y) < LARGE):
        return 0.0
    return math.inf if wide and not rule else rise


def jumps_explain(course: Course, steps: Sequence[float], slope: float, rule: float) -> bool:
    """Whether the result follows `slope` only until it jumps, so that `rule` may be true.

    Cancellation does this: in (1 - cos(x)) / x**2 near 0, only the divisor moves smoothly.
    """
    y, gap = course(0.0), rule - slope

    def off(step: float) -> float:
        return course(step) - y - slope * step

    steps = [step for step in steps if math.isfinite(off(step))]
    apart = list(takewhile(lambda step: abs(off(step) / step) > abs(gap) / 4, reversed(steps)))
    if not (apart and abs(gap) > abs(slope) / 4):
        return False
    near, far = 0.0, apart[-1]
    whole = abs(off(far))
    for _ in range(20):  # a bend shrinks with the interval around it, and a jump does not
        middle = (near + far) / 2
        halves = (near, middle), (middle, far)
        near, far = max(halves, key=lambda half: abs(off(half[1]) - off(half[0])))
    return abs(off(far) - off(near)) > max(whole / 16, rounding_error(y))
