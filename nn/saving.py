"""The saved forms of a network and of any model's parameters. docs/saving.md describes both."""

import contextlib
import itertools
import json
import math
import sys
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from chalkgrad.engine import Value
from chalkgrad.engine.graph.view import op_of
from chalkgrad.engine.ops.catalogue import METHODS
from chalkgrad.engine.plumbing.files import write_file

from . import activations

FORMAT = "chalkgrad.MLP"
PARAMETERS_FORMAT = "chalkgrad.parameters"
VERSION = 1
MOST_PARAMETERS = 5_000_000
MOST_BYTES = 64 * MOST_PARAMETERS  # room for an editor's indentation
_WRITERS = {FORMAT: "net.save", PARAMETERS_FORMAT: "save_parameters"}
_READERS = {FORMAT: "MLP.load", PARAMETERS_FORMAT: "load_parameters"}

Places = dict[Value, list[str]]  # where a model keeps each of its Values


class LayerData(NamedTuple):
    activation: str
    weights: list[list[float]]  # a row for each neuron
    biases: list[float]


def layer_data(neurons: Sequence[Any], purpose: str) -> LayerData:
    function = neurons[0].activation
    name = activations.name_of(function)
    if any(neuron.activation is not function for neuron in neurons):
        raise ValueError(f"{purpose} needs one activation for each layer; pickle keeps a mixture")
    if function is not None and METHODS.get(name) is not function:
        raise ValueError(
            f"{purpose} cannot name the activation {name}, which is not one of chalkgrad's: "
            'use a built-in one, such as activation="tanh", or pickle the net'
        )
    weights = [[number_of(w) for w in neuron.w] for neuron in neurons]
    return LayerData(name, weights, [number_of(neuron.b) for neuron in neurons])


def number_of(parameter: Value | float) -> float:
    return parameter.data if isinstance(parameter, Value) else float(parameter)


def save(layers: list[LayerData], path: str | PathLike[str]) -> None:
    sizes = [len(layers[0].weights[0]), *(len(layer.biases) for layer in layers)]
    with _failing_to("save", path):  # never write what would not load
        _checked_layers(sizes, [layer._asdict() for layer in layers])
    # One neuron to a line, which json.dumps cannot do by itself.
    blocks = []
    for activation, weights, biases in layers:
        rows = ",\n".join(f"        {json.dumps(row)}" for row in weights)
        blocks.append(
            f'    {{\n      "activation": "{activation}",\n      "weights": [\n{rows}\n      ],\n'
            f'      "biases": {json.dumps(biases)}\n    }}'
        )
    head = f'{{\n  "format": "{FORMAT}",\n  "version": {VERSION},\n  "sizes": {sizes},\n'
    write_file(path, head + '  "layers": [\n' + ",\n".join(blocks) + "\n  ]\n}\n")


def load(path: str | PathLike[str]) -> list[LayerData]:
    with _failing_to("load", path):
        document = _read(path, FORMAT)
        return _checked_layers(document.get("sizes"), document.get("layers"))


def save_parameters(places: Places, path: str | PathLike[str]) -> None:
    """Every leaf, frozen or not. Results are kept apart, as a new model may not have them yet."""
    with _failing_to("save", path):
        parameters: dict[str, float] = {}
        results: dict[str, float] = {}
        for value, names in places.items():
            if op_of(value) is None:
                parameters[names[0]] = _finite(value.data, names[0])
            elif math.isfinite(value.data):
                results |= dict.fromkeys(names, value.data)
        document = {"format": PARAMETERS_FORMAT, "version": VERSION, "parameters": parameters}
        text = json.dumps(document | {"results": results}, indent=2) + "\n"
        _check_size(len(text))
    write_file(path, text)


def load_parameters(places: Places, path: str | PathLike[str]) -> dict[Value, float]:
    """The number for each of the model's leaves, among which must be all that the file has."""
    with _failing_to("load", path):
        document = _read(path, PARAMETERS_FORMAT)
        saved, results = document.get("parameters"), document.get("results", {})
        if not (isinstance(saved, dict) and isinstance(results, dict)):
            raise ValueError('"parameters" and "results" should give a number for each name')
        leaves = {value: names for value, names in places.items() if op_of(value) is None}

        def misfit(side: str, name: str) -> ValueError:
            return ValueError(
                f"it has {len(saved):,} parameters and the model has {len(leaves):,}, and only "
                f"the {side} has {name}. Build the model as it was when it was saved"
            )

        numbers = {}
        for leaf, names in leaves.items():
            section = results if saved.keys().isdisjoint(names) else saved
            found = {_finite(section[name], name): name for name in names if name in section}
            if not found:
                raise misfit("model", names[0])
            if len(found) > 1:
                both = " and ".join(list(found.values())[:2])
                raise ValueError(f"{both} differ, but are one Value in the model: make two")
            [numbers[leaf]] = found
        if extra := saved.keys() - itertools.chain(*leaves.values()):
            raise misfit("file", min(extra))
        return numbers


@contextlib.contextmanager
def _failing_to(verb: str, path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot {verb} {path}: {error}") from None


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it is over the limit of {MOST_BYTES // 10**6} MB")


def _read(path: str | PathLike[str], expected: str) -> dict[str, Any]:
    file, writer = Path(path).expanduser(), _WRITERS[expected]
    _check_size(file.stat().st_size)
    try:
        document = json.loads(file.read_bytes(), object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(
            f"it is damaged or is not JSON ({error}); load a file that {writer} wrote"
        ) from None
    found = str(document.get("format")) if isinstance(document, dict) else ""
    if found in _READERS and found != expected:
        raise ValueError(f"{_WRITERS[found]} wrote it, so open it with {_READERS[found]}")
    if not isinstance(document, dict) or found != expected:
        raise ValueError(f'it has no "format": "{expected}", so {writer} did not write it')
    version = document.get("version")
    if not _is_count(version):
        raise ValueError(f'its "version" should be a whole number from 1, not {version!r:.40}')
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, newer than the version {VERSION} that this "
            "chalkgrad reads: upgrade chalkgrad"
        )
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("it gives the same key twice in one object; delete one of them")
    return dict(pairs)


def _checked_layers(sizes: object, layers: object) -> list[LayerData]:
    if not (isinstance(sizes, list) and len(sizes) >= 2 and all(map(_is_count, sizes))):
        raise ValueError('"sizes" should list the inputs, then the units of each layer')
    shapes = [(int(nin), int(nout)) for nin, nout in itertools.pairwise(sizes)]
    if sum((nin + 1) * nout for nin, nout in shapes) > MOST_PARAMETERS:
        raise ValueError(f'"sizes" gives more than the limit of {MOST_PARAMETERS:,} parameters')
    checked = []
    for place, layer in enumerate(_sized(layers, len(shapes), "layers")):
        (nin, nout), where = shapes[place], f"layers[{place}]"
        if not (isinstance(layer, dict) and isinstance(layer.get("activation"), str)):
            raise ValueError(f'{where} should have an "activation", "weights" and "biases"')
        activations.resolve(layer["activation"])
        rows = _sized(layer.get("weights"), nout, f"{where}.weights")
        weights = [_numbers(row, nin, f"{where}.weights[{i}]") for i, row in enumerate(rows)]
        biases = _numbers(layer.get("biases"), nout, f"{where}.biases")
        checked.append(LayerData(layer["activation"], weights, biases))
    return checked


def _is_count(thing: object) -> TypeGuard[float]:
    return (type(thing) is int or type(thing) is float) and thing >= 1 and thing % 1 == 0


def _sized(thing: object, length: int, where: str) -> list[Any]:
    if not isinstance(thing, list) or len(thing) != length:
        found = f"has {len(thing)}" if isinstance(thing, list) else "is missing or is not a list"
        raise ValueError(f'{where} should have {length} entries to match "sizes", but {found}')
    return thing


def _numbers(thing: object, length: int, where: str) -> list[float]:
    return [_finite(x, f"{where}[{i}]") for i, x in enumerate(_sized(thing, length, where))]


def _finite(x: Any, where: str) -> float:
    if type(x) not in (int, float) or not abs(x) <= sys.float_info.max:
        raise ValueError(f"{where} should be a finite number, not {x!r:.40}")
    return float(x)
