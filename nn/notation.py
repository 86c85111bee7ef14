"""The per-unit notation: how units and weights are numbered, and a pass read unit by unit.

Layers count from 1 at the input. Units count from 1 through the whole net, inputs first.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.graph.view import has_gradient

if TYPE_CHECKING:
    from numpy import float64
    from numpy.typing import NDArray

    Floats = NDArray[float64]


def label_neuron(neuron: Any) -> None:
    """Labels for a neuron on its own."""
    for number, weight in enumerate(neuron.w, 1):
        weight.label = Symbol("w", number)
    if isinstance(neuron.b, Value):
        neuron.b.label = Symbol("b")


def label_layers(layers: Sequence[Sequence[Any]], numbered: bool) -> None:
    """Labels for layers of neurons. A layer on its own has no layer number to put above."""
    weights = biases = 0
    units = len(layers[0][0].w) if numbered else 0
    for layer, neurons in enumerate(layers, 2):
        above = layer if numbered else None
        for place, neuron in enumerate(neurons, 1):
            # Weights count by source, then by destination.
            for source, weight in enumerate(neuron.w):
                weight.label = Symbol("w", weights + source * len(neurons) + place, above)
            if isinstance(neuron.b, Value):
                neuron.b.label = Symbol("b", biases + place, above)
            neuron.z_label = Symbol("z", units + place, above)
            neuron.a_label = Symbol("a", units + place, above)
        weights += len(neurons) * len(neurons[0].w)
        biases += len(neurons)
        units += len(neurons)


def locate(sizes: Sequence[int], unit: int, inputs_too: bool = True) -> tuple[int, int]:
    """A unit's layer, and its place in that layer counting from 0."""
    if not hasattr(unit, "__index__") or not 1 <= unit <= sum(sizes):
        raise ValueError(f"there is no unit {unit!r}: units are numbered 1 to {sum(sizes)}")
    if unit <= sizes[0] and not inputs_too:
        raise ValueError(
            f"unit {unit} is an input, with no weights, z or delta: "
            f"the neurons are units {sizes[0] + 1} to {sum(sizes)}"
        )
    layer, place = 1, unit - 1
    while place >= sizes[layer - 1]:
        place -= sizes[layer - 1]
        layer += 1
    return layer, place


def as_array(numbers: list[float] | list[list[float]]) -> "Floats":
    import numpy  # here, so that a program that needs no arrays starts quickly

    return numpy.array(numbers)


def _delta(z: Value) -> float:
    if not has_gradient(z):
        raise ValueError(
            "delta is dC/dz, so it needs a backward pass: compute a cost from this pass's "
            ".outputs and call its .backward() first"
        )
    return z.grad


class LayerPass:
    """One layer's part in a pass, as arrays."""

    def __init__(self, sums: Sequence[Value] | None, activations: Sequence[Value]) -> None:
        self._sums, self.activations = sums, activations

    @property
    def sums(self) -> Sequence[Value]:
        if self._sums is None:
            raise ValueError("layer 1 holds the inputs, which have .a but no .z or .delta")
        return self._sums

    @property
    def z(self) -> "Floats":
        return as_array([z.data for z in self.sums])

    @property
    def a(self) -> "Floats":
        return as_array([a.data for a in self.activations])

    @property
    def delta(self) -> "Floats":
        return as_array([_delta(z) for z in self.sums])


class ForwardPass:
    """What `net.forward(x)` gives: each unit's z, a and, after a backward pass, delta."""

    def __init__(self, layers: list[LayerPass]) -> None:
        self._layers = layers
        self._sizes = [len(layer.activations) for layer in layers]
        self.outputs = list(layers[-1].activations)

    def z(self, j: int) -> Value:
        """Unit j's weighted sum."""
        layer, place = locate(self._sizes, j, inputs_too=False)
        return self.layer(layer).sums[place]

    def a(self, j: int) -> Value:
        """Unit j's activation, which for an input unit is the input."""
        layer, place = locate(self._sizes, j)
        return self.layer(layer).activations[place]

    def delta(self, j: int) -> float:
        """dC/dz for unit j."""
        return _delta(self.z(j))

    def layer(self, number: int) -> LayerPass:
        """A whole layer. Layer 1 is the input."""
        if number not in range(1, len(self._layers) + 1):
            raise ValueError(
                f"there is no layer {number!r}: layers are numbered 1 to {len(self._layers)}"
            )
        return self._layers[number - 1]

    def __repr__(self) -> str:
        outputs = ", ".join(f"{output:.6g}" for output in self.outputs)
        return f"<forward pass of a {'-'.join(map(str, self._sizes))} net: outputs {outputs}>"
