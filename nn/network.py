"""Neurons, layers of neurons, and networks of layers."""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, Self

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.ops.definition import Expression
from chalkgrad.engine.ops.list_functions import Inputs
from chalkgrad.engine.stand_ins.reals import as_count

from . import activations, export, initialisers, notation, saving
from .activations import Activation
from .initialisers import Init, Seed
from .module import Module


class Neuron(Module):
    """One unit. It records two nodes: z = w·x + b, and a = activation(z).

    >>> neuron = Neuron(2, activation="tanh", seed=0)
    >>> print(neuron([1, 2]).label)
    a
    """

    def __init__(
        self,
        nin: int,
        nonlin: bool = True,
        *,
        activation: Activation = "relu",
        bias: bool = True,
        init: Init | None = None,
        seed: Seed = None,
        _layer_size: int | None = None,
    ) -> None:
        if not isinstance(nonlin, int):
            raise TypeError(f"nonlin is True or False; did you mean activation={nonlin!r}?")
        if not nonlin and activation not in ("relu", "linear", None):
            raise ValueError("nonlin=False makes a linear unit, so leave out activation=")
        if bias not in (True, False) or isinstance(bias, float):
            raise TypeError(f"bias is True or False, not {bias!r}; set .b.data to give it a number")
        draw = initialisers.checked(init or initialisers.as_in_micrograd)
        weights, start = draw(initialisers.generator(seed), as_count(nin, "nin"), _layer_size or 1)
        self.w = [Value(weight) for weight in weights]
        self.b: Any = Value(start) if bias else 0.0  # a plain number is never trained
        self.activation = activation if nonlin else None
        self.z_label, self.a_label = Symbol("z"), Symbol("a")
        if _layer_size is None:  # or else its layer does the labelling
            notation.label_neuron(self)

    @property
    def activation(self) -> Expression | None:
        """The function from z to a, or None in a linear unit. It can be set by name."""
        return self._activation

    @activation.setter
    def activation(self, activation: Activation) -> None:
        self._activation = activations.resolve(activation)

    @property
    def nonlin(self) -> bool:
        return self.activation is not None

    @nonlin.setter
    def nonlin(self, on: bool) -> None:
        self.activation = (self.activation or "relu") if on else None

    def __call__(self, x: Iterable[Any]) -> Value:
        return self.fire(x if type(x) is Inputs else Inputs.of(x))[1]

    def fire(self, x: Inputs) -> tuple[Value, Value]:
        """z and a. They are one node in a linear unit."""
        if len(x.numbers) != len(self.w):
            raise ValueError(f"this neuron takes {len(self.w)} input(s), but got {len(x.numbers)}")
        z = x.weighted_sum(self.w, self.b)
        z.label = self.z_label
        if self._activation is None:
            return z, z
        a = self._activation(z)
        if not isinstance(a, Value):  # as from lambda z: max(0, z)
            a = Value(a)
        if not a.label:
            a.label = self.a_label
        return z, a

    def __repr__(self) -> str:
        name = activations.name_of(self.activation)
        return f"{'ReLU' if name == 'relu' else name.capitalize()}Neuron({len(self.w)})"


class Layer(Module):
    """`nout` neurons that read the same `nin` inputs."""

    def __init__(
        self,
        nin: int,
        nout: int,
        nonlin: bool = True,
        *,
        activation: Activation = "relu",
        bias: bool = True,
        init: Init | None = None,
        seed: Seed = None,
        _in_net: bool = False,
    ) -> None:
        rng = initialisers.generator(seed)
        self.neurons = [
            Neuron(
                nin, nonlin, activation=activation, bias=bias, init=init, seed=rng, _layer_size=nout
            )
            for _ in range(as_count(nout, "nout"))
        ]
        if not _in_net:
            notation.label_layers([self.neurons], numbered=False)

    def __call__(self, x: Iterable[Any]) -> Any:
        """A list of Values, or one Value if there is one neuron."""
        inputs = Inputs.of(x)  # read once, for all the neurons
        outputs = [neuron(inputs) for neuron in self.neurons]
        return outputs[0] if len(outputs) == 1 else outputs

    def weights(self) -> "tuple[notation.Floats, notation.Floats]":
        """A copy of W, with a row for each neuron, and of b, as arrays."""
        return self._arrays(saving.number_of)

    def gradients(self) -> "tuple[notation.Floats, notation.Floats]":
        """The gradients of W and b, in the same shapes."""
        return self._arrays(lambda parameter: getattr(parameter, "grad", 0.0))

    def _arrays(self, read: Callable[[Value], float]) -> "tuple[notation.Floats, notation.Floats]":
        W = notation.as_array([[read(w) for w in neuron.w] for neuron in self.neurons])
        return W, notation.as_array([read(neuron.b) for neuron in self.neurons])

    def __repr__(self) -> str:
        return f"Layer of [{', '.join(map(repr, self.neurons))}]"


class MLP(Module):
    """A fully connected network. With its defaults it is micrograd's, number for number.

    `activation` is for the hidden layers and `output` for the last, which is otherwise linear.

    >>> net = MLP(2, [2, 2], activation="sigmoid", output="sigmoid", seed=1)
    >>> print(net.weight(1, 3).label, net.forward([1, 0]).a(5).label)
    w_1^(2) a_5^(3)
    """

    def __init__(
        self,
        nin: int,
        nouts: Iterable[int],
        *,
        activation: Activation = "relu",
        output: Activation = None,
        init: Init | None = None,
        seed: Seed = None,
    ) -> None:
        sizes = [nin, *nouts] if isinstance(nouts, Iterable) else []
        if len(sizes) < 2:
            raise ValueError(f"nouts lists each layer's size, as in MLP(2, [4, 1]), not {nouts!r}")
        for size in sizes:
            as_count(size, "a layer's size")
        kinds = [activations.resolve(activation)] * (len(sizes) - 2) + [activations.resolve(output)]
        rng = initialisers.generator(seed)
        self.layers = [
            Layer(inputs, units, activation=kind, init=init, seed=rng, _in_net=True)
            for inputs, units, kind in zip(sizes, sizes[1:], kinds, strict=False)
        ]
        notation.label_layers([layer.neurons for layer in self.layers], numbered=True)

    @property
    def sizes(self) -> list[int]:
        """The number of units in each layer, starting with the inputs."""
        return [len(self.layers[0].neurons[0].w), *(len(layer.neurons) for layer in self.layers)]

    def __call__(self, x: Iterable[Any]) -> Any:
        """A list of Values, or one Value if there is one output."""
        for layer in self.layers:
            x = layer(x)
        return x

    def forward(self, x: Iterable[Any]) -> notation.ForwardPass:
        """Like calling the net, but keeps every unit's z and a within reach."""
        inputs = Inputs.of(x)
        values = [
            Value(number, label=Symbol("x", unit)) if node is None else node
            for unit, (node, number) in enumerate(zip(inputs.nodes, inputs.numbers, strict=True), 1)
        ]
        layers = [notation.LayerPass(None, values)]
        for layer in self.layers:
            inputs = Inputs(layers[-1].activations)
            sums, outputs = zip(*(neuron.fire(inputs) for neuron in layer.neurons), strict=True)
            layers.append(notation.LayerPass(sums, outputs))
        return notation.ForwardPass(layers)

    def unit(self, j: int) -> Neuron:
        """The neuron numbered j. Units count from 1 through the whole net, inputs first."""
        layer, place = notation.locate(self.sizes, j, inputs_too=False)
        return self.layers[layer - 2].neurons[place]

    def weight(self, i: int, j: int) -> Value:
        """The weight on the link from unit i to unit j."""
        source_layer, place = notation.locate(self.sizes, i)
        layer, _ = notation.locate(self.sizes, j)
        if layer != source_layer + 1:
            raise ValueError(
                f"no link goes from unit {i} (layer {source_layer}) to unit {j} (layer {layer}): "
                "weight(i, j) takes a unit and then one in the next layer"
            )
        return self.unit(j).w[place]

    def bias(self, j: int) -> Value:
        """The bias of unit j."""
        return self.unit(j).b  # type: ignore[no-any-return]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the net as readable JSON, exact to the bit. A failure leaves any old file whole."""
        saving.save(self._layer_data("save"), path)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a net that `save` wrote. Nothing in the file is run."""
        layers = saving.load(path)
        net = cls.__new__(cls)
        sizes = [len(layer.biases) for layer in layers]
        MLP.__init__(net, len(layers[0].weights[0]), sizes, init=initialisers.zeros, seed=0)
        for layer, data in zip(net.layers, layers, strict=True):
            for neuron, weights, bias in zip(layer.neurons, data.weights, data.biases, strict=True):
                neuron.activation = data.activation
                neuron.set_parameters([*weights, bias])
        return net

    def to_torch(self) -> Any:
        """An equal `torch.nn.Sequential` in float64, holding a copy of the weights."""
        return export.to_torch(self._layer_data("to_torch"))

    def _layer_data(self, purpose: str) -> list[saving.LayerData]:
        """The net as plain numbers and names, provided that these describe all of it."""
        neurons = [neuron for layer in self.layers for neuron in layer.neurons]
        stored = [parameter for neuron in neurons for parameter in (*neuron.w, neuron.b)]
        values = [parameter for parameter in stored if isinstance(parameter, Value)]
        is_plain = (
            type(self).__call__ is MLP.__call__
            and all(type(layer).__call__ is Layer.__call__ for layer in self.layers)
            and all(type(neuron).__call__ is Neuron.__call__ for neuron in neurons)
            and len(set(values)) == len(values)
            and set(self.parameters()) <= set(values)
        )
        if not is_plain:
            raise ValueError(
                f"{purpose} takes a plain MLP, but this one has tied weights, extra parameters or "
                "a __call__ of its own, which would be lost; use save_parameters, or pickle"
            )
        return [saving.layer_data(layer.neurons, purpose) for layer in self.layers]

    def __repr__(self) -> str:
        return f"MLP of [{', '.join(map(repr, self.layers))}]"
