"""What an op says when it is misused."""

from collections.abc import Callable, Sequence
from typing import Any

_MOST_SHOWN = 3  # operands
_STAR_ARGS = 0x04  # inspect.CO_VARARGS, without the cost of importing inspect


def call_in_words(
    name: str,
    numbers: Sequence[float],
    inputs: Sequence[Any],
    name_of: Callable[[Any], Any],
    figure: Callable[[float], str],
) -> str:
    """An op with its operands, as Python would have it. See `describe`, which does this for a node.

    >>> call_in_words("/", [1, 0], [None, "x"], str, str)
    '1 / (x = 0)'
    """
    shown = []
    for node, number in zip(inputs[:_MOST_SHOWN], numbers, strict=False):
        label = None if node is None else name_of(node)
        shown.append(f"{label} = {figure(number)}" if label else figure(number))
    return _call_text(name or "node", shown + ["…"] * (len(inputs) > _MOST_SHOWN))


def _call_text(name: str, operands: Sequence[str]) -> str:
    if len(operands) == 2 and not name[:1].isalpha():
        return f" {name} ".join(f"({x})" if x[0] == "-" or " " in x else x for x in operands)
    return f"{name}({', '.join(operands)})"


def no_result(op: Any, trouble: Exception, xs: Sequence[float], inputs: Sequence[Any]) -> str:
    """The message of a DomainError, which names each operand by its node's label."""
    nodes = inputs or [None] * len(xs)
    call = call_in_words(op.name, xs, nodes, lambda node: getattr(node, "label", ""), repr)
    if isinstance(trouble, OverflowError):
        cause = "is too large for a float"
    elif op.domain:
        cause = f"is undefined: {op.name} needs {op.domain.words}"
    else:
        cause = f"is undefined ({trouble})"
    return f"{call} {cause}" + (f"; {op.instead}" if op.instead else "") + line_running()


def line_running() -> str:
    """The user's line, to end a message with. `trace()` swaps this for one that knows it."""
    return ""


def check_formulas(
    name: object, forward: object, partials: Sequence[object], *forms: Sequence[object] | None
) -> None:
    """Catch the usual slips in defining an Op now, and not in some later backward pass."""
    example = 'as in Op("cube", lambda x: x**3, lambda y, x: 3 * x**2)'
    if not (isinstance(name, str) and partials and all(map(callable, (forward, *partials)))):
        raise TypeError(
            f"an Op takes a name, a forward function and one partial for each input, {example}"
        )
    if any(form and len(form) != len(partials) for form in forms):
        raise TypeError(f"stable= and textbook= are lists with a partial for each input of {name}")
    for partial in partials:
        code = getattr(partial, "__code__", None)
        if code and code.co_argcount <= len(partials) and not code.co_flags & _STAR_ARGS:
            raise TypeError(
                f"each partial of {name} must take the output and then its "
                f"{len(partials)} input(s), {example}"
            )
