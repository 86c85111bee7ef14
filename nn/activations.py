"""Activations, by name or as functions."""

from chalkgrad.engine import Value, softmax
from chalkgrad.engine.ops.catalogue import METHODS
from chalkgrad.engine.ops.definition import Expression

Activation = str | Expression | None


def resolve(activation: Activation) -> Expression | None:
    """The function for an activation, or None for a linear unit."""
    own_name = getattr(activation, "__name__", "")
    if activation is softmax or (own_name in METHODS and activation is getattr(Value, own_name)):
        activation = own_name  # so that Value.tanh is tanh, which can be saved
    if activation is None or callable(activation):
        return activation
    if not isinstance(activation, str):
        raise TypeError(f"an activation is a name or a function, not {activation!r}")
    name = activation.lower()
    if name in ("linear", "identity"):
        return None
    if name not in METHODS:
        hint = "; cross_entropy applies softmax itself" if name == "softmax" else ""
        raise ValueError(
            f"no activation is named {activation!r}: choose from linear, "
            f"{', '.join(sorted(METHODS))}, or pass a function{hint}"
        )
    return METHODS[name]


def name_of(function: Expression | None) -> str:
    if function is None:
        return "linear"
    return str(getattr(function, "name", None) or getattr(function, "__name__", "custom"))
