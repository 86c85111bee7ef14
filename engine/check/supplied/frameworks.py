"""PyTorch and JAX: their own backward passes, and running their float32 code in float64."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .arguments import WrongShape, is_jax, is_tensor, leaves, mapped

Function = Callable[..., Any]


def own_vjp(f: Function, point: Sequence[object]) -> Function:
    """The backward pass, for the tensors that ask for a gradient or else all those of floats."""
    arrays: dict[str, Any] = {}
    mapped(arrays.setdefault, tuple(point))
    arrays = {name: x for name, x in arrays.items() if is_tensor(x) or is_jax(x)}
    wanted = [name for name, x in arrays.items() if getattr(x, "requires_grad", False)]
    wanted = wanted or [name for name, x in arrays.items() if "float" in str(x.dtype)]
    if not wanted:
        raise TypeError("only an array of floats has a gradient: write 2.0 in place of 2")
    grad = _torch_grad if is_tensor(arrays[wanted[0]]) else sys.modules["jax"].grad

    def vjp(upstream: object, *point: object) -> object:
        def weighted(inputs: dict[str, Any]) -> Any:
            results = leaves(f(*mapped(inputs.get, point)))
            pairs = zip(results, leaves(upstream), strict=True)
            return sum((y * weight).sum() for y, weight in pairs if is_tensor(y) or is_jax(y))

        mapped(arrays.__setitem__, point)
        gradients = grad(weighted)({name: arrays[name] for name in wanted})
        return mapped(lambda name, _: gradients.get(name), point)

    return vjp


def _torch_grad(f: Function) -> Function:
    """What `jax.grad` is to JAX, for a function of one dict of tensors."""
    torch = sys.modules["torch"]

    def gradient(given: dict[str, Any]) -> dict[str, Any]:
        inputs = {name: x.detach().requires_grad_() for name, x in given.items()}
        result = f({name: x.clone() for name, x in inputs.items()})  # f may write into them
        if not getattr(result, "requires_grad", False):
            return {name: torch.zeros_like(x) for name, x in inputs.items()}
        try:
            found = torch.autograd.grad(result, [*inputs.values()], materialize_grads=True)
        except RuntimeError as error:
            if "invalid gradient" in str(error):
                raise WrongShape(f"{error}.") from None
            raise
        return dict(zip(inputs, found, strict=True))

    return gradient


def recording() -> contextlib.AbstractContextManager[object]:
    """Has PyTorch record its graph, even inside `no_grad` or `inference_mode`."""
    torch = sys.modules.get("torch")
    return torch.inference_mode(False) if torch else contextlib.nullcontext()


@contextlib.contextmanager
def in_float64() -> Iterator[None]:
    """Has JAX and PyTorch work in float64, even with a model's own weights of float32."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    with contextlib.ExitStack() as modes:
        if jax:
            modes.enter_context(
                (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True)
            )
        if torch:
            modes.enter_context(_widening(torch)())
        yield


@functools.cache
def _widening(torch: Any) -> Any:
    def wide(x: Any) -> Any:
        return x.double() if is_tensor(x) and x.is_floating_point() else x

    class Widening(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, _: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            return function(*map(wide, args), **{k: wide(x) for k, x in (kwargs or {}).items()})

    return Widening
