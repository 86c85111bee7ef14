"""What is to be learned: a model, a loss and the data. `fit` and the playground both start here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from chalkgrad.engine import Value
from chalkgrad.engine.stand_ins.reals import is_real

from ..default_optimizer import default_optimizer
from ..module import values_in
from ..network import MLP, Layer, Neuron
from ..optimizers import Optimizer
from . import mistakes
from .batches import Schedule
from .examples import Examples, name_the_row


class ForwardPass(NamedTuple):
    """One example's graph."""

    row: int
    outputs: Any  # as the model gave them
    cost: Value

    @property
    def values(self) -> list[Value]:
        return values_in(self.outputs, ask=False)

    def rebuilt(self, others: Mapping[Any, Value]) -> Any:
        """The same lists, dicts or arrays of outputs, with another Value in place of each."""

        def rebuild(part: Any) -> Any:
            if isinstance(part, Value):
                return others[part]
            if isinstance(part, Mapping):
                return {key: rebuild(each) for key, each in part.items()}
            kind = np.array if isinstance(part, np.ndarray) else getattr(part, "_make", list)
            return kind(list(map(rebuild, part)))

        return rebuild(self.outputs)


@dataclass
class Problem:
    model: Callable[[Any], Any]
    loss: Callable[[Any, Any], Any]
    X: Examples
    Y: Examples
    parameters: list[Value]  # the model's, and then any others that the optimiser holds

    @staticmethod
    def of(model: object, X: object, Y: object, loss: Callable[[Any, Any], Any]) -> "Problem":
        """From the arguments as the user gave them, which are checked."""
        if not callable(model) or isinstance(model, type):
            raise TypeError(f"the first argument is a model that can be called on x, not {model!r}")
        if not callable(loss):
            raise TypeError(f"loss is a function, such as chalkgrad.nn.cross_entropy, not {loss!r}")
        may_be_ragged = type(model).__call__ not in (MLP.__call__, Layer.__call__, Neuron.__call__)
        inputs, targets = Examples(X, "X", may_be_ragged), Examples(Y, "Y", may_be_ragged)
        if len(inputs) != len(targets) or not len(inputs):
            raise ValueError(
                "X and Y need one row each for every example, "
                f"but X has {len(inputs)} and Y has {len(targets)}"
            )
        parameters = list(model.parameters()) if hasattr(model, "parameters") else []
        return Problem(model, loss, inputs, targets, parameters)

    def adopt_optimizer(self, given: Optimizer | None, schedule: Schedule) -> Optimizer:
        """The default, or the user's own, whose parameters then join the model's."""
        if given is None:
            if not self.parameters:
                mistakes.refuse_a_model_without_parameters(self.model)
            return default_optimizer(self.parameters, schedule.has_whole_batches)
        if not isinstance(given, Optimizer):
            raise TypeError(f"optimizer is like SGD(model.parameters(), lr=0.1), not {given!r}")
        if self.parameters != given.params:
            if self.parameters and set(self.parameters).isdisjoint(given.params):
                raise ValueError(
                    "the optimiser holds none of this model's parameters, so nothing would be "
                    "learned: make a new one from model.parameters()"
                )
            self.parameters = [*self.parameters, *given.params]
        return given

    def forward(self, row: int) -> ForwardPass:
        x, y = self.X.example(row), self.Y.example(row)
        try:
            outputs = self.model(x)
            return ForwardPass(row, outputs, self.cost_of(outputs, y))
        except Exception as error:
            name_the_row(error, row)
            raise

    def cost_of(self, outputs: Any, y: Any) -> Value:
        """The loss on one example."""
        cost = self.loss(outputs, y)
        if isinstance(cost, Value):
            return cost
        if is_real(cost):  # as from max(0, margin)
            return Value(cost)
        raise TypeError(
            f"loss(outputs, targets) must give one Value, not {type(cost).__name__}; "
            "add up a list of them with total()"
        )
