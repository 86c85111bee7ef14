"""`draw_network`: numbered units and weighted links, as in a textbook's figures."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from chalkgrad.engine import Value, grad, total
from chalkgrad.engine.graph.names import counted, shorten
from chalkgrad.engine.graph.view import has_gradient
from chalkgrad.engine.ops.entrywise import entries
from chalkgrad.nn import MLP, half_squared_error
from chalkgrad.nn.activations import name_of
from chalkgrad.nn.notation import ForwardPass

from ..maths.op_formulas import name_formula
from ..style import check_hide, check_looks, digits_as_given, number, palette, sign_role
from . import dot_labels as dot
from .graphviz_output import Drawing
from .number_grids import BLANK, number_grid
from .svg_for_browsers import OURS

_MOST_UNITS = 40  # that max_units may ask for
_SEE_THROUGH = "48"  # an opacity, to go after a colour
_BLANKS = {None: "", "grad": "δ", "results": "zaδ", "all": "xywbzaδ"}  # by their letters
_OWN_DELTA = "δ = ∂C/∂z"
_LABEL_HEIGHT = 17  # points, like every length here


Numbers = Iterable[Value | float]
Loss = Callable[..., Value]  # of the outputs and the targets


class Unit(NamedTuple):
    number: int
    place: int  # in its layer, from 0
    y: float


def draw_network(
    net: MLP,
    x: ForwardPass | Numbers | None = None,
    y: Numbers | float | None = None,
    *,
    loss: Loss = half_squared_error,
    highlight: Value | Iterable[Value] | None = None,
    max_units: int = 8,
    theme: str | None = None,
    hide: str | None = None,
) -> Drawing:
    """The units and links of an MLP. A link's width and colour show its weight's size and sign.

    x          an input, to show each unit's z, a and δ; or a pass from `net.forward`
    y          its targets, so that δ is ∂loss/∂z. Without them, δ is ∂(sum of the outputs)/∂z
    highlight  a weight or bias, or several, whose paths to the outputs are marked
    max_units  how many units of a layer to draw; the rest are counted
    hide       for an exam: blanks for δ ("grad"), for z and a too ("results"), or for "all" numbers

    It changes no `.grad`.
    """
    if not isinstance(net, MLP):
        raise TypeError(
            f"draw_network takes chalkgrad.nn's MLP, not this {type(net).__name__}; "
            "draw(value) shows any graph"
        )
    if max_units not in range(2, _MOST_UNITS + 1):
        raise ValueError(f"max_units is a whole number from 2 to {_MOST_UNITS}, not {max_units!r}")
    if x is None and y is not None:
        raise ValueError("the targets y need an input x to go with them")
    check_looks(theme)
    check_hide(hide)
    if hide in ("grad", "results") and x is None:
        raise ValueError(f'hide="{hide}" needs an input x, whose numbers are the ones to hide')
    if hide in ("grad", "results") and max(net.sizes) > max_units:
        raise ValueError(
            f"a problem needs every weight, but a layer has {max(net.sizes):,} units and "
            f"max_units is {max_units}: raise it, to {_MOST_UNITS} at most, or use a smaller net"
        )
    facts, meaning = ({}, "") if x is None else _unit_facts(net, x, y, loss)
    figure = _Figure(net, facts, _sources(net, highlight), max_units, theme, _BLANKS[hide])
    return figure.finished(meaning)


def _unit_facts(
    net: MLP, x: ForwardPass | Numbers, y: Numbers | float | None, loss: Loss
) -> tuple[dict[int, dict[str, float]], str]:
    """Each unit's numbers by their letters, and what δ means."""
    run = x if isinstance(x, ForwardPass) else net.forward(x)
    inputs = net.sizes[0]
    neurons = range(inputs + 1, sum(net.sizes) + 1)
    sums = [run.z(j) for j in neurons]
    targets = [] if y is None else list(entries([y]))
    if y is not None:
        name = shorten(getattr(loss, "__name__", "loss").strip("<>"))
        deltas, meaning = grad(loss(run.outputs, y), sums), f"δ = ∂C/∂z, C = {name}(a, y)"
        if len(targets) != len(run.outputs):  # a class, which belongs to no one unit
            meaning += f", y = {shorten(y)}"
    elif any(map(has_gradient, sums)):
        deltas, meaning = [z.grad for z in sums], _OWN_DELTA
    else:
        what = "output" if len(run.outputs) == 1 else "(sum of the outputs)"
        deltas, meaning = grad(total(run.outputs), sums), f"δ = ∂{what}/∂z"
    facts = {j: {"x": run.a(j).data} for j in range(1, inputs + 1)}
    for j, z, delta in zip(neurons, sums, deltas, strict=True):
        facts[j] = {"z": z.data, "a": run.a(j).data, "δ": delta}
    if len(targets) == len(run.outputs):
        for j, target in zip(neurons[-len(targets) :], targets, strict=True):
            facts[j]["y"] = _data(target)
    return facts, meaning


def _sources(net: MLP, highlight: Value | Iterable[Value] | None) -> list[tuple[int | None, int]]:
    """Where each highlighted parameter is: (from unit, to unit), with None for a bias."""
    if highlight is None:
        return []
    wanted = list(highlight) if isinstance(highlight, Iterable) else [highlight]
    if not all(isinstance(each, Value) for each in wanted):
        raise TypeError("highlight takes weights or biases, as in highlight=net.weight(1, 3)")
    chosen, found, places = set(wanted), set(), []
    first = 1  # the number of the first unit in the layer before
    for layer, size in zip(net.layers, net.sizes, strict=False):
        for j, neuron in enumerate(layer.neurons, first + size):
            for i, parameter in (*enumerate(neuron.w, first), (None, neuron.b)):
                if parameter in chosen:
                    found.add(parameter)
                    places.append((i, j))
        first += size
    if missing := [each for each in wanted if each not in found]:
        raise ValueError(f"highlight has {missing[0]!r}, which is no weight or bias of this net")
    return places


class _Figure:
    def __init__(
        self,
        net: MLP,
        facts: dict[int, dict[str, float]],
        sources: list[tuple[int | None, int]],
        max_units: int,
        theme: str | None,
        blanks: str,
    ) -> None:
        self.blanks = blanks
        self.net, self.facts, self.sources, self.colours = net, facts, sources, palette(theme)
        self.diameter = 94 if facts else 62
        self.row = self.diameter + (50 if max(net.sizes) <= 3 else 12)
        self.column = max(self.diameter + 70, min(self.diameter + 190, 760 / len(net.layers)))
        # Every place is given, so Graphviz has only to draw.
        self.drawing = Drawing.blank(
            theme, layout="neato", inputscale="72", outputorder="edgesfirst", pad="0.15"
        )
        self.drawing.node_attr.update({"class": OURS, "style": "filled"})
        starts = itertools.accumulate(net.sizes, initial=1)
        self.layers = [
            self._choose_units(start, size, max_units)
            for start, size in zip(starts, net.sizes, strict=False)
        ]
        self.top = max(units[0].y for units in self.layers) + self.diameter / 2
        self.bottom = -self.top - 36  # below the key
        self.reached = {j for _, j in sources}  # the units that a marked path goes through
        for before, units in itertools.pairwise(self.layers):
            if any(unit.number in self.reached for unit in before):
                self.reached.update(unit.number for unit in units)

    def _choose_units(self, start: int, size: int, most: int) -> list[Unit]:
        """The first few, the last, and any with a highlight, with half a row for each gap."""
        wanted = [j - start for pair in self.sources for j in pair if j and 0 <= j - start < size]
        places = sorted(list(dict.fromkeys([*wanted, 0, size - 1, *range(min(size, most))]))[:most])
        rows = [0.0]
        for above, below in itertools.pairwise(places):
            rows.append(rows[-1] + (1 if below == above + 1 else 1 + 22 / self.row))
        return [
            Unit(start + place, place, (rows[-1] / 2 - row) * self.row)
            for place, row in zip(places, rows, strict=True)
        ]

    def finished(self, meaning: str) -> Drawing:
        links = [list(self._links(layer)) for layer in range(1, len(self.layers))]
        sizes = [abs(_data(weight)) for each in links for _, _, weight in each]
        widest = max(filter(math.isfinite, sizes), default=0.0)
        for layer in range(len(self.layers)):
            # With no loss to work from, a problem starts from the outputs' δ.
            self._draw_units(layer, gives_delta=meaning == _OWN_DELTA and layer == len(links))
        for layer, each in enumerate(links):
            self._draw_links(layer, each, widest or 1.0)
        muted = self.colours["muted"]
        key = [
            dot.text("━ positive", 11, self.colours["positive"], "b"),
            dot.text("━ negative", 11, self.colours["negative"], "b"),
            dot.text(f"widest link: |w| = {number(widest, 3)}", 11, muted),
        ] * ("w" not in self.blanks) + [dot.text(meaning, 11, muted)] * bool(meaning)
        middle = self.column * len(links) / 2
        self._note("key", middle, -self.top - 24, [dot.text("    ", 11).join(key)])
        return self.drawing

    def _links(self, layer: int) -> Iterable[tuple[Unit, Unit, Value]]:
        neurons = self.net.layers[layer - 1].neurons
        for source, unit in itertools.product(self.layers[layer - 1], self.layers[layer]):
            yield source, unit, neurons[unit.place].w[source.place]

    def _draw_units(self, layer: int, gives_delta: bool) -> None:
        colours, units, x = self.colours, self.layers[layer], layer * self.column
        role = "input" if not layer else "output" if layer == len(self.net.layers) else "hidden"
        neurons = self.net.layers[layer - 1].neurons if layer else []
        kinds = {shorten(name_of(neuron.activation), 16) for neuron in neurons}
        kind = f"{kinds.pop()} unit" if len(kinds) == 1 else "unit"
        heading: list[dot.Cell] = [
            dot.text(f"layer {layer + 1}: {role}", 12, "", "b"),
            dot.text(counted(self.net.sizes[layer], kind), 11, colours["muted"]),
        ]
        self._note(f"layer{layer + 1}", x, self.top + 26, heading)
        for unit in units:
            facts = {"b": _data(neurons[unit.place].b)} if layer else {}
            facts |= self.facts.get(unit.number, {})
            if "y" in facts:
                target = self._fact("y", facts.pop("y"))
                self._note(f"y{unit.number}", x + self.diameter / 2 + 34, unit.y, [target])
            lines = [
                self._fact(*fact, is_given=gives_delta and fact[0] == "δ") for fact in facts.items()
            ]
            marked = unit.number in self.reached or any(i == unit.number for i, _ in self.sources)
            self.drawing.node(
                f"u{unit.number}",
                dot.label(
                    [dot.text(str(unit.number), 14, "", "b"), *lines],
                    padding=0,
                ),
                shape="circle",
                fixedsize="shape",
                width=f"{self.diameter / 72:.3f}",
                pos=f"{x:.1f},{unit.y:.1f}!",
                fillcolor=colours[role],
                color=colours["mark" if marked else "line"],
                penwidth="2.6" if marked else "1",
            )
        for above, below in itertools.pairwise(units):
            if hidden := below.place - above.place - 1:
                more = dot.text(f"⋮ {hidden:,} more", 11, colours["muted"])
                self._note(f"after{above.number}", x, (above.y + below.y) / 2, [more])

    def _fact(self, letter: str, x: float, is_given: bool = False) -> str:
        if letter in self.blanks and not (is_given and "x" not in self.blanks):
            return dot.text(f"{letter} = {BLANK}", 10)
        if letter == "δ":
            return dot.text("δ = ", 10) + dot.signed(x, self.colours, 10, digits=3)
        digits = 4 if self.blanks and letter in "xyb" else 3 if self.facts else 2
        shown = number(x, digits_as_given([x], digits) if letter in "xyb" else digits)
        return dot.text(f"{letter} = {shown}", 10)

    def _draw_links(
        self, layer: int, links: Sequence[tuple[Unit, Unit, Value]], widest: float
    ) -> None:
        along, is_blank = self._place_for_labels(links), "w" in self.blanks
        digits = 4 if self.blanks else 3  # a problem's answers are worked out from these
        if self.blanks and not (along or is_blank):
            self._draw_matrix(layer, [_data(weight) for _, _, weight in links])
        for source, unit, weight in links:
            size, pair = 0.0 if is_blank else _data(weight), (source.number, unit.number)
            faded = self.sources and source.number not in self.reached and pair not in self.sources
            self.drawing.edge(
                f"u{source.number}",
                f"u{unit.number}",
                color=self.colours["line"] + _SEE_THROUGH
                if faded
                else self.colours[sign_role(size)],
                penwidth=f"{1 if is_blank else 0.4 + 3.2 * min(1, abs(size) / widest):.2f}",
                arrowhead="normal" if along else "none",
            )
            if along:
                name = getattr(weight, "label", "")
                words = dot.typeset(name_formula(name), 11) + dot.text(" ", 11) if name else ""
                figure = dot.signed(size, self.colours, 11, digits_as_given([size], digits))
                self._note(
                    "w{}-{}".format(*pair),
                    (layer + along) * self.column,
                    source.y + along * (unit.y - source.y),
                    [words + (dot.text(BLANK, 11) if is_blank else figure)],
                    outline="mark" if pair in self.sources else "faint",
                )

    def _draw_matrix(self, layer: int, weights: list[float]) -> None:
        """A problem needs the weights that have no room on their links."""
        matrix = np.reshape(weights, (len(self.layers[layer]), -1)).T
        sources, units = (f"{x[0].number}–{x[-1].number}" for x in self.layers[layer : layer + 2])
        heading = dot.text(f"rows: to units {units}; columns: from units {sources}", 11)
        grid = number_grid(matrix, matrix, self.colours, digits_as_given(weights, 4), signed=True)
        height = 14 * len(matrix) + 30
        middle = self.column * (len(self.layers) - 1) / 2
        self._note(f"weights{layer + 2}", middle, self.bottom - height / 2, [heading, grid])
        self.bottom -= height

    def _place_for_labels(self, links: Sequence[tuple[Unit, Unit, Value]]) -> float:
        """How far along its link each label goes, or 0 if they would touch wherever they went."""
        free = 0.5 - (self.diameter / 2 + 48) / self.column  # on each side of the middle
        for along in (0.5, 0.5 + free, 0.5 - free) if free > 0 else ():
            heights = sorted(source.y + along * (unit.y - source.y) for source, unit, _ in links)
            if all(b - a >= _LABEL_HEIGHT + 4 for a, b in itertools.pairwise(heights)):
                return along
        return 0.0

    def _note(
        self, name: str, x: float, y: float, lines: list[dot.Cell], outline: str = ""
    ) -> None:
        self.drawing.node(
            name,
            dot.label(lines, padding=0),
            shape="box",
            style="rounded,filled",
            margin="0.04,0.03",
            width="0",
            height="0",
            pos=f"{x:.1f},{y:.1f}!",
            fillcolor=self.colours["paper"],
            color=self.colours[outline or "paper"],
        )


def _data(parameter: Value | float) -> float:
    """A parameter may have been frozen into a plain number."""
    return parameter.data if isinstance(parameter, Value) else float(parameter)
