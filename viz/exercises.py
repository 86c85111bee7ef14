"""Checks for exercises: they answer in a sentence, and name a slip only if it gives the answer.

>>> slope = 3
>>> @check
... def slope_of_the_square():
...     expect(slope, 6, {"The exponent comes down as a factor.": 3})
Not quite. The exponent comes down as a factor.
"""

import contextlib
import inspect
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from chalkgrad.engine import Value
from chalkgrad.engine.plumbing.users_code import is_users
from chalkgrad.engine.stand_ins.reals import as_float

Judge = Callable[..., str | None]
Case = tuple[bool, dict[str, bool]]  # whether the answer was right, and whether each hint fitted
_cases: ContextVar[list[Case]] = ContextVar("cases")  # those of the check that is running


class NotTried(Exception):
    """The answer is still None."""


class NotQuite(Exception):
    """The answer is wrong, for the reason given."""


def check(judge: Judge) -> None:
    """Run `judge` at once and print the verdict. What it returns is said after "Right!"."""
    print(_verdict(judge, judge, judge.__code__.co_names))


def checker(names: Mapping[str, object]) -> Callable[[Judge], None]:
    """A `check` that no name of the student's can disturb. Give it a lesson's `globals()`.

    Its judges see those names as they are now. Their parameters name the student's answers.
    """
    lesson: dict[str, object] = {}

    def in_lesson(thing: Any) -> Any:
        if not isinstance(thing, FunctionType) or thing.__globals__ is not names:
            return thing
        twin = FunctionType(thing.__code__, lesson, None, thing.__defaults__, thing.__closure__)
        twin.__kwdefaults__ = thing.__kwdefaults__
        return twin

    def check_in_lesson(judge: Judge) -> None:
        wanted = list(inspect.signature(judge).parameters)
        if missing := [name for name in wanted if name not in names]:
            print(f"Not tried yet. Run the cell that defines {missing[0]}, then this one.")
        else:
            print(_verdict(judge, lambda: in_lesson(judge)(*map(names.get, wanted)), wanted))

    lesson.update({name: in_lesson(thing) for name, thing in names.items()})
    return check_in_lesson


def _verdict(judge: Judge, run: Judge, answer_names: Iterable[str]) -> str:
    cases: list[Case] = []
    token = _cases.set(cases)
    try:
        verdict = f"Right! {run() or ''}".strip()
    except NotTried:
        verdict = _why_none([judge.__globals__.get(name, 0) for name in answer_names])
    except NotQuite as reason:
        verdict = f"Not quite. {reason}"
    except Exception as error:
        verdict = _error_in_words(error, judge)
    finally:
        _cases.reset(token)
    return verdict if all(right for right, _ in cases) else f"Not quite. {_hint(cases)}"


def _why_none(answers: list[object]) -> str:
    functions = [x for x in answers if isinstance(x, FunctionType) and is_users(x.__globals__)]
    with contextlib.suppress(OSError):  # there may be no source to read
        untouched = any("return None" in inspect.getsource(f) for f in functions)
        if functions and not untouched and not any(answer is None for answer in answers):
            return "Not quite. Your function gave back None. Is a `return` missing?"
    return "Not tried yet. Put your answer in place of None, then run both cells."


def _error_in_words(error: Exception, judge: Judge) -> str:
    said = f"Not quite. Trying your answer raised {type(error).__name__}: {error}"
    students = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals is judge.__globals__
        and not f"{frame.f_code.co_qualname}.".startswith(f"{judge.__qualname__}.")
    ]
    if lines := traceback.StackSummary.extract(students):  # the last in the answer's own cell
        said += f"\n    {[x.line for x in lines if x.filename == lines[0].filename][-1]}"
    if isinstance(error, NameError):
        said += "\nIf that name comes from a cell above, run that cell first."
    return said


def _hint(cases: list[Case]) -> str:
    offered = next(hints for right, hints in cases if not right)
    fitting = (hint for hint in offered if all(hints.get(hint, True) for _, hints in cases))
    return next(fitting, "Go through it one step at a time, or open the solution.")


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
    """Fail the check unless the answer is right. `slips` maps a hint to what that slip gives.

    The check goes on to its other cases, as a hint is given only if it fits them all.
    """
    yours = numbers(answer, np.shape(right))

    def matches(other: ArrayLike) -> bool:
        return np.allclose(yours, other, rtol=rtol, atol=1e-12)

    hints = {**(slips or {}), "That is the right size, with the wrong sign.": np.negative(right)}
    case = matches(right), {hint: matches(result) for hint, result in hints.items()}
    if (cases := _cases.get(None)) is not None:
        cases.append(case)
    elif not matches(right):
        raise NotQuite(_hint([case]))


def _in_words(shape: tuple[int, ...]) -> str:
    if len(shape) == 1:
        return f"{shape[0]} number{'s' * (shape[0] != 1)}"
    return f"an array of shape {shape}" if shape else "one number"
