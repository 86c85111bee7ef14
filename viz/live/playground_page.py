"""The playground as HTML: what its scripts are told, and a still picture for where none may run."""

import html
import math
import re
from collections.abc import Mapping, Sequence
from string import Template
from typing import Any, NamedTuple

import numpy as np

from chalkgrad.engine import sigmoid
from chalkgrad.engine.diagnosis.evidence import FLAT
from chalkgrad.engine.diagnosis.vanishing_and_exploding import SIGMOID_CURE, TOO_MUCH
from chalkgrad.engine.graph.names import counted, shorten
from chalkgrad.engine.ops.table_lookup import LOOKUP
from chalkgrad.engine.symbol import Label, Symbol
from chalkgrad.nn import binary_cross_entropy, cross_entropy
from chalkgrad.nn.optimizers import Optimizer
from chalkgrad.nn.training import verdict
from chalkgrad.nn.training.batches import Schedule
from chalkgrad.nn.training.constant_answer import constant_loss
from chalkgrad.nn.training.examples import Floats
from chalkgrad.nn.training.post_mortem import scale_findings
from chalkgrad.nn.training.problem import Problem

from ..maths.typesetting import name_formula
from ..pages.sandbox import asset, document
from ..plots.boundary_plot import CLEARLY, cuts_to_try
from ..plots.shared_axes import COLOURS
from .graph_script import RUNTIME
from .network_units import find_units
from .optimizer_script import optimizer_script
from .recorded_model import RecordedModel
from .still_picture import still_picture
from .task import Classes, find_classes, span

_SCRIPTS = (
    "paint batches trainer survey tiles network_layout network_view output_view charts wording "
    "playground"
)
_CALLS_OF_LOSS = 1200  # in the search for the best constant answer
_MOST_UNITS = 400  # past this they are too small to see, and only the parameters are shown


class Table(NamedTuple):
    rows: Floats  # one for each example, x beside y, with the held-out ones last
    x_names: list[str]
    y_names: list[str]


class Page:
    def __init__(
        self,
        model: RecordedModel,
        problem: Problem,
        optimizer: Optimizer,
        schedule: Schedule,
        data: Table,
        threshold: float | None,
    ) -> None:
        table, x_names, y_names = data
        self.model, self.problem, self.optimizer = model, problem, optimizer
        self.schedule, self.table, self.threshold = schedule, table, threshold
        self.inputs = inputs = problem.X.width
        self.on_logits = problem.loss in (binary_cross_entropy, cross_entropy)
        # Inputs can be a plot's axes if they are few, and if there are numbers between theirs.
        ops = {model.graph.ops[node] for node in model.graph.upstream(model.outputs)}
        self.axes = inputs if inputs <= 2 and LOOKUP not in ops else 0
        first = table[0].tolist()
        numbered = [Symbol("x", k + 1 if inputs > 1 else None) for k in range(inputs)]
        self.x_names: Sequence[Label] = x_names or numbered
        self.y_names = y_names
        self.units, self.names = find_units(model, first[:inputs], first[inputs:], self.x_names)
        if len(self.units) - inputs > _MOST_UNITS:
            self.units = []
        self.classes = find_classes(table[:, inputs:], len(model.outputs))

    def document(self, theme: str | None) -> str:
        places = {parameter: k for k, parameter in enumerate(self.model.parameters)}
        optimizer, optimizer_data = optimizer_script(self.optimizer, places)
        data = self._shown() | self._training() | {"optimizer": optimizer_data}
        data["judging"] = self._judging()
        script = f"const formulas={{graph:{self.model.script()},optimizer:{optimizer}}};\n"
        script += RUNTIME + asset(__package__, *(f"page/{name}.js" for name in _SCRIPTS.split()))
        script = re.sub(r"^ *(//.*\n)?", "", script, flags=re.MULTILINE)  # indents and comments
        body = Template(asset(__package__, "page/playground.html")).substitute(self._headings())
        style = asset(__package__, "page/playground.css")
        return document("Watch the network learn", style, body, script, data, theme)

    def still_picture(self) -> str:
        return still_picture(self.units, [p.data for p in self.model.parameters], self._summary())

    def _training(self) -> dict[str, Any]:
        graph, schedule, model = self.model.graph, self.schedule, self.problem.model
        position, generator = self.optimizer.step_count * schedule.largest_batch, None
        if schedule.seed is not None:
            state = np.random.PCG64(schedule.seed).advance(position).state["state"]
            generator = {"state": str(state["state"]), "increment": str(state["inc"])}
        places = {parameter: k for k, parameter in enumerate(self.model.parameters)}
        own = list(model.parameters()) if hasattr(model, "parameters") else []
        return {
            "table": self.table.ravel().tolist(),
            "width": graph.inputs,
            "inputs": self.inputs,
            "examples": schedule.examples,
            "heldOut": len(self.table) - schedule.examples,
            "batches": {
                "size": schedule.largest_batch,
                "position": position,
                "generator": generator,
            },
            "loss": self.model.loss,
            "outputs": self.model.outputs,
            "exported": [places[parameter] for parameter in own or places],
            "ops": [html.escape(op.name) if op else "" for op in graph.ops],
            "domains": {
                html.escape(op.name): html.escape(op.domain.words)
                for op in graph.ops
                if op and op.domain
            },
        }

    def _judging(self) -> dict[str, Any]:
        """What `page/wording.js` goes by: the thresholds and sentences of `fit` and `diagnose`."""
        problem, graph, constant = self.problem, self.model.graph, None
        forward, rows = problem.forward(0), np.arange(len(problem.X))
        if not graph.downstream(range(self.inputs)).isdisjoint(self.model.outputs):
            weights, among = self.optimizer.params, problem.Y.sample()
            constant = constant_loss(problem, forward, weights, among, rows, _CALLS_OF_LOSS)
        return {
            "constant": constant,
            "toBeat": None if constant is None else verdict.to_beat(constant),
            "margin": verdict.MARGIN,
            "fewestSteps": verdict.FEWEST_STEPS,
            "sentences": {"stalled": verdict.STALLED, "grown": verdict.GROWN, "cure": SIGMOID_CURE},
            "scale": [finding.message for finding in scale_findings(problem, [forward])],
            "flat": FLAT,
            "tooMuch": TOO_MUCH,
        }

    def _classes(self, classes: Classes) -> dict[str, Any]:
        ends_in_sigmoid = self.model.graph.ops[self.model.outputs[0]] is sigmoid
        cuts = [0.0] if self.on_logits else cuts_to_try(ends_in_sigmoid, classes.values)
        low, high = classes.values if len(self.model.outputs) == 1 else (0, 1)
        return {
            "names": classes.names,
            "labels": classes.labels,
            "cuts": cuts if self.threshold is None else [self.threshold],
            "clearly": CLEARLY,
            "areLogits": self.on_logits,
            # A lead over the other classes that is worth a strong colour.
            "sure": 3 if self.on_logits else 0.4 * (high - low),
        }

    def _shown(self) -> dict[str, Any]:
        model, inputs, classes = self.model, self.inputs, self.classes
        shape = self.problem.X.row_shape
        is_chance = self.axes == 1 and classes and self.on_logits
        targets = self.table[:, inputs:] if self.axes == 1 else self.table[:, inputs]
        heights = (0, 1) if classes and len(model.outputs) > 1 else targets
        return {
            "axes": self.axes,
            "names": [name_formula(name).html for name in self.names],
            "units": [
                vars(unit) | {"name": unit.name.html, "kind": html.escape(unit.kind)}
                for unit in self.units
            ],
            "classes": classes and self._classes(classes),
            "curves": model.add_chances() if is_chance else model.outputs,
            "ranges": [*map(span, self.table.T[: self.axes]), span(heights)],
            "across": shape[-1] if len(shape) > 1 else math.ceil(math.sqrt(inputs)),
            "colours": COLOURS,
            "titles": self._axis_titles(),
            "legend": self._legend(),
        }

    def _axis_titles(self) -> list[str]:
        """Across, and then up."""
        if not self.axes:
            several = len(self.model.outputs) > 1
            return [] if self.classes else ["row", "loss"] if several else ["target", "output"]
        heights = self.y_names if len(self.y_names) == 1 and not self.classes else []
        return [name_formula(name).html for name in [*self.x_names, *heights][:2]]

    def _legend(self) -> list[str]:
        """What each colour in the plot stands for: a class, or else one of several curves."""
        count, names = len(self.model.outputs), []
        if self.classes and self.axes:
            names = self.classes.names
        elif self.axes == 1 and count > 1:
            outputs = self.problem.model(self.problem.X.example(0))
            keys = list(outputs) if isinstance(outputs, Mapping) else self.y_names
            names = keys if len(keys) == count else [f"output {k}" for k in range(count)]
        return [html.escape(shorten(name)) for name in names] if len(names) <= 8 else []

    def _headings(self) -> dict[str, str]:
        several = len(self.model.outputs) > 1
        if self.classes:
            heading = ["Examples by class", "Fitted curve", "Decision boundary"][self.axes]
        elif several:
            heading = ["Loss of each row", "Fitted curves", "First output"][self.axes]
        else:
            heading = ["Output against target", "Fitted curve", "Output"][self.axes]
        parts = "Network" if self.units else "Parameters"
        is_tested = len(self.table) > self.schedule.examples
        legend = '<span class="dot"></span>held out' if is_tested else ""
        return {"heading": heading, "legend": legend, "parts": parts, "summary": self._summary()}

    def _summary(self) -> str:
        loss, size, examples = self.problem.loss, self.schedule.batch_size, self.schedule.examples
        name = getattr(loss, "__name__", type(loss).__name__).replace("<lambda>", "your loss")
        batches = f"in batches of {size:,}" if size else "all in each step"
        return (
            f"<b>{html.escape(type(self.optimizer).__name__)}</b> on {html.escape(name)}"
            f"<br>{counted(examples, 'example')}, {batches}"
        )
