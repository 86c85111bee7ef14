"""The saved form of a network: versioned JSON. docs/saving.md describes it."""

import itertools
import json
import sys
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from chalkgrad.engine import Value
from chalkgrad.engine.ops.catalogue import METHODS
from chalkgrad.engine.plumbing.files import write_file

from . import activations

FORMAT = "chalkgrad.MLP"
VERSION = 1
MOST_PARAMETERS = 5_000_000
MOST_BYTES = 64 * MOST_PARAMETERS  # room for an editor's indentation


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
    try:  # never write what would not load
        _checked_layers(sizes, [layer._asdict() for layer in layers])
    except ValueError as error:
        raise ValueError(f"cannot save {path}: {error}") from None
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
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is over the limit of {MOST_BYTES // 10**6} MB")
        return _read(file.read_bytes())
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _read(content: bytes) -> list[LayerData]:
    try:
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(
            f"it is damaged or is not JSON ({error}); load a file that net.save wrote"
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it has no "format": "{FORMAT}", so net.save did not write it')
    version = document.get("version")
    if not _is_count(version):
        raise ValueError(f'its "version" should be a whole number from 1, not {version!r:.40}')
    if version > VERSION:  # type: ignore[operator]
        raise ValueError(
            f"it has format version {version}, newer than the version {VERSION} that this "
            "chalkgrad reads: upgrade chalkgrad"
        )
    return _checked_layers(document.get("sizes"), document.get("layers"))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("it gives the same key twice in one object; delete one of them")
    return dict(pairs)


def _checked_layers(sizes: Any, layers: Any) -> list[LayerData]:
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


def _is_count(thing: Any) -> bool:
    return type(thing) in (int, float) and thing >= 1 and thing % 1 == 0


def _sized(thing: Any, length: int, where: str) -> list[Any]:
    if not isinstance(thing, list) or len(thing) != length:
        found = f"has {len(thing)}" if isinstance(thing, list) else "is missing or is not a list"
        raise ValueError(f'{where} should have {length} entries to match "sizes", but {found}')
    return thing


def _numbers(thing: Any, length: int, where: str) -> list[float]:
    for place, x in enumerate(_sized(thing, length, where)):
        if type(x) not in (int, float) or not abs(x) <= sys.float_info.max:
            raise ValueError(f"{where}[{place}] should be a finite number, not {x!r:.40}")
    return [float(x) for x in thing]
