"""Arguments as users have them: numbers and arrays of any library, alone or in dicts and lists."""

import functools
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
EPSILON = sys.float_info.epsilon
COARSE = {"float32": 2**-23, "float16": 2**-10, "bfloat16": 2**-7}


class Block(NamedTuple):
    """One number or array that is checked, and where its entries lie in the flattened point."""

    name: str
    shape: tuple[int, ...]
    start: int
    labels: tuple[Sequence[object], ...] = ()  # along each axis, as pandas has them

    @property
    def entries(self) -> Array:
        return np.arange(self.start, self.start + math.prod(self.shape))

    def name_of(self, entry: int) -> str:
        index = np.unravel_index(entry - self.start, self.shape)
        labels = [repr(axis[int(i)]) for axis, i in zip(self.labels, index, strict=False)]
        return f"{self.name}[{', '.join(labels or map(str, index))}]" if self.shape else self.name


class WrongShape(Exception):
    """A gradient does not fit its argument."""


def is_tensor(thing: object) -> bool:
    return isinstance(thing, getattr(sys.modules.get("torch"), "Tensor", ()))


def _keys(thing: object) -> list[Any] | None:
    """For a dict, or a list or tuple of arrays. A list of plain numbers is itself an array."""
    if isinstance(thing, Mapping):
        return list(thing)
    if isinstance(thing, (list, tuple)) and _shape_of_list(thing) is None:
        return list(range(len(thing)))
    return None


def _shape_of_list(thing: object) -> tuple[int, ...] | None:
    if not isinstance(thing, (list, tuple)):
        return () if isinstance(thing, (int, float, np.number)) else None
    shapes = set(map(_shape_of_list, thing))
    shape = shapes.pop() if len(shapes) == 1 else None
    return None if shape is None else (len(thing), *shape)


def mapped(change: Callable[[str, Any], Any], thing: Any, name: str = "") -> Any:
    """The same dicts and lists, with `change(name, leaf)` for each number, array or other leaf."""
    keys = _keys(thing)
    if keys is None:
        return change(name, thing)
    items = [mapped(change, thing[key], f"{name}[{key!r}]") for key in keys]
    if isinstance(thing, Mapping):
        return dict(zip(keys, items, strict=True))
    return getattr(type(thing), "_make", type(thing))(items)


def leaves(thing: object) -> list[Any]:
    found: list[Any] = []
    mapped(lambda _, leaf: found.append(leaf), thing)
    return found


def paired(argument: Any, gradient: Any, name: str) -> Iterator[tuple[str, Any, Any]]:
    """Each leaf of an argument that has a gradient: its name, itself and that gradient."""
    keys = _keys(argument)
    if gradient is None:
        return
    if keys is None:
        yield name, argument, _by_label(gradient, argument)
        return
    if isinstance(argument, Mapping):
        given = list(gradient) if isinstance(gradient, Mapping) else []
        needed = [key for key in keys if _has_floats(argument[key])]
        if not set(needed) <= set(given) <= set(keys):
            came = f"has the keys {given}" if given else f"is a {type(gradient).__name__}"
            raise WrongShape(f"The gradient for {name} {came}, but {name} has the keys {keys}.")
        keys = [key for key in keys if key in given]
    elif length(gradient) != len(keys):
        raise WrongShape(
            f"The gradient for {name} has {length(gradient)} parts, but {name} has {len(keys)}."
        )
    for key in keys:
        yield from paired(argument[key], gradient[key], f"{name}[{key!r}]")


def _by_label(gradient: Any, argument: Any) -> Any:
    """A gradient that has the labels of a pandas argument, put in the same order."""
    if not (_is_pandas(gradient) and _is_pandas(argument)):
        return gradient
    for axis, labels in zip(reversed(range(gradient.ndim)), argument.axes[::-1], strict=False):
        if labels.is_unique and sorted(map(repr, labels)) == sorted(map(repr, gradient.axes[axis])):
            gradient = gradient.reindex(labels, axis=axis)
    return gradient


def _has_floats(thing: object) -> bool:
    """Whether it holds an array of floats. A dict's settings and labels need no gradient."""
    return any(getattr(leaf, "ndim", 0) and "float" in str(leaf.dtype) for leaf in leaves(thing))


def length(thing: Any) -> int:
    return len(thing) if isinstance(thing, (list, tuple)) or getattr(thing, "ndim", False) else 1


def as_floats(thing: Any, role: str) -> Array:
    """A new array of float64, so that whoever made `thing` is free to use it again."""
    if is_tensor(thing) and not thing.is_complex():
        thing = thing.detach().cpu().to_dense().double()
    elif hasattr(thing, "toarray"):  # SciPy's sparse matrices
        thing = thing.toarray()
    elif _keys(thing) and not isinstance(thing, Mapping):
        return np.array([as_floats(each, role) for each in thing])
    array = np.asarray(thing)
    real = array.dtype.kind in "biuf" or str(array.dtype) in COARSE  # NumPy has no bfloat16
    if not (real or all(isinstance(x, (int, float)) for x in array.flat)):
        raise TypeError(f"{role} must be a real number or an array of them, not {thing!r:.60}")
    return array.astype(float)


def epsilon_of(thing: object) -> float:
    """The relative gap between neighbouring floats, in the coarsest kind that `thing` holds."""
    kinds = [getattr(leaf, "dtype", float) for leaf in leaves(thing)]
    return max(map(_epsilon_of_kind, kinds), default=EPSILON)


@functools.cache
def _epsilon_of_kind(kind: object) -> float:
    return COARSE.get(str(kind).removeprefix("torch."), EPSILON)


def like(model: Any, numbers: Array, widen: bool = False) -> Any:
    """A new thing of the model's kind, that holds these numbers. `widen` makes it float64."""
    if isinstance(model, (int, float)) and not isinstance(model, np.generic):
        return numbers.item()
    wide = widen or epsilon_of(model) == EPSILON
    if is_tensor(model):
        torch = sys.modules["torch"]
        made = torch.tensor(numbers, dtype=torch.float64 if wide else model.dtype)
        return _writable(made.to(model.device), model.requires_grad)
    array = numbers.astype(numbers.dtype if wide else model.dtype)
    if isinstance(model, np.generic):
        return array[()]
    if _is_pandas(model):
        return type(model)(array, *model.axes)
    if isinstance(model, np.matrix):  # whose * is another operation
        return array.view(np.matrix)
    return sys.modules["jax"].numpy.asarray(array) if is_jax(model) else array


def _writable(tensor: Any, requires_grad: bool) -> Any:
    """f may write into it, which a leaf forbids, and may read its `.grad`, which a leaf has."""
    if requires_grad:
        tensor = tensor.requires_grad_().clone()
        tensor.retain_grad()
    return tensor


def _is_pandas(thing: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(thing, (pandas.Series, pandas.DataFrame))


def is_jax(thing: object) -> bool:
    return isinstance(thing, getattr(sys.modules.get("jax"), "Array", ()))


def copy_of(leaf: Any) -> Any:
    if is_tensor(leaf):
        return _writable(leaf.detach().clone(), leaf.requires_grad)
    return leaf.copy() if isinstance(leaf, (np.ndarray, list)) or _is_pandas(leaf) else leaf
