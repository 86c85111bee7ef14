"""An input is a plain number on the eager path, and a Value while it is recorded.

Code that asks which, as `v if isinstance(v, Value) else Value(v)` does, would be recorded going the
wrong way. So it runs once on plain numbers, and the recording is given that run's answers. They
hold for every example, as all the rows of a table have one type.
"""

import builtins
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from .refusal import RecordingError, place_of_call

T = TypeVar("T")
Space = dict[str, Any]
_lock = threading.RLock()


@dataclass
class _Question:
    """Hides a built-in function, from the one thread that is recording."""

    builtin: Callable[..., Any]
    answer: Callable[..., Any]
    thread: int

    def __call__(self, *arguments: Any) -> Any:
        if threading.get_ident() != self.thread:
            return self.builtin(*arguments)
        return self.answer(sys._getframe(1), self.builtin, arguments)


def is_a_question(name: str, space: Space) -> bool:
    is_builtin = name not in space or type(space[name]) is _Question
    return is_builtin and name in ("isinstance", "type", "hasattr")


class Answers:
    """`questions` are the names that the code asks by, each with the globals that it looks in."""

    def __init__(self, questions: Iterable[tuple[str, Space]]) -> None:
        self._questions = list(questions)
        self._given: list[tuple[Any, Any]] = []  # where each was asked, and its answer

    def note(self, call: Callable[[], Any]) -> None:
        def answer(asker: Any, builtin: Any, arguments: Any) -> Any:
            self._given.append(((asker.f_code, asker.f_lasti), builtin(*arguments)))
            return self._given[-1][1]

        self._run(call, answer)

    def repeat(self, call: Callable[[], T]) -> T:
        """A question that was not noted, or comes out of turn, is refused."""
        given = iter(self._given)

        def answer(asker: Any, *_: Any) -> Any:
            where, noted = next(given, (None, None))
            if where != (asker.f_code, asker.f_lasti):
                raise RecordingError("the code asks for a number's type", place_of_call(asker))
            return noted

        return self._run(call, answer)

    def _run(self, call: Callable[[], T], answer: Callable[..., Any]) -> T:
        with _lock:
            try:
                for name, space in self._questions:
                    space[name] = _Question(vars(builtins)[name], answer, threading.get_ident())
                return call()
            finally:
                for name, space in self._questions:
                    space.pop(name, None)
