"""Handing a network over to PyTorch, for GPUs and clusters."""

from typing import Any

from .saving import LayerData

# Activation: its class in torch.nn, and that class's arguments.
_TORCH_LAYERS: dict[str, tuple[str, dict[str, float]]] = {
    "gelu": ("GELU", {}),
    "leaky_relu": ("LeakyReLU", {}),
    "relu": ("ReLU", {}),
    "sigmoid": ("Sigmoid", {}),
    "silu": ("SiLU", {}),
    "softplus": ("Softplus", {"threshold": 40}),  # the usual 20 is too early for float64
    "tanh": ("Tanh", {}),
}


def to_torch(layers: list[LayerData]) -> Any:
    try:
        import torch
    except ModuleNotFoundError:
        raise ModuleNotFoundError("to_torch needs PyTorch: pip install torch") from None

    modules = []
    for activation, weights, biases in layers:
        # skip_init, so that exporting draws nothing from PyTorch's random generator
        linear = torch.nn.utils.skip_init(
            torch.nn.Linear, len(weights[0]), len(weights), dtype=torch.float64
        )
        linear.weight.data = torch.tensor(weights, dtype=torch.float64)
        linear.bias.data = torch.tensor(biases, dtype=torch.float64)
        modules.append(linear)
        if activation in _TORCH_LAYERS:
            name, settings = _TORCH_LAYERS[activation]
            modules.append(getattr(torch.nn, name)(**settings))
        elif activation != "linear":
            modules.append(_as_module(torch, activation))
    return torch.nn.Sequential(*modules)


def _as_module(torch: Any, name: str) -> Any:
    """For sin and the like, which PyTorch has only as functions."""
    function = getattr(torch, name, None)
    if function is None:
        raise ValueError(f"PyTorch has no {name}: choose another activation to export")
    return torch.fx.symbolic_trace(lambda x: function(x))
