"""The line of Python that reproduces a failure of `assert_gradients`."""

import ast
import re
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

import numpy as np

from ..graph.source_lines import site_at
from .supplied.arguments import is_tensor, mapped


def names_for(functions: Mapping[str, object], caller: FrameType) -> dict[str, str]:
    """What the caller calls each function: by its own name, or else as it is written there."""
    visible, written = {**caller.f_globals, **caller.f_locals}, _as_written(caller)
    names = {}
    for role, function in functions.items():
        known = [name for name, thing in visible.items() if thing is function]
        own = getattr(function, "__name__", getattr(function, "name", ""))
        fallback = known[0] if known else own if own.isidentifier() else role
        names[role] = own if own in known else written.get(role, fallback)
    return names


def _as_written(caller: FrameType) -> dict[str, str]:
    source = site_at(caller).source
    call = ast.parse(source.text[slice(*source.span)], mode="eval").body if source.span else None
    if not (isinstance(call, ast.Call) and ast.unparse(call.func).endswith("assert_gradients")):
        return {}  # at a prompt, there may be no source
    given = {"f": call.args[0]} if call.args else {}
    given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return {role: ast.unparse(x) for role, x in given.items() if type(x) is not ast.Starred}


class _Text(str):
    def __repr__(self) -> str:
        return str(self)


def as_python(point: Sequence[object]) -> list[str]:
    """Each argument with all its digits, which the repr of an array leaves out."""

    def written(_: str, leaf: Any) -> Any:
        if not hasattr(leaf, "tolist"):
            return leaf
        numbers = re.sub(r"\b(inf|nan)\b", r"float('\1')", repr(leaf.tolist()))
        if is_tensor(leaf):
            asks = ", requires_grad=True" * leaf.requires_grad
            return _Text(f"torch.tensor({numbers}, dtype={leaf.dtype}{asks})")
        if isinstance(leaf, np.generic):
            return _Text(f"np.{leaf.dtype}({numbers})")
        library = "np" if isinstance(leaf, np.ndarray) else "jnp"
        kind = f", dtype='{leaf.dtype}'" * (leaf.dtype != float)
        return _Text(f"{library}.array({numbers}{kind})")

    return [repr(mapped(written, argument)) for argument in point]
