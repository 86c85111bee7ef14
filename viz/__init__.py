"""Drawings, the stepper, explanations, plots and the command."""

from typing import TYPE_CHECKING

from chalkgrad.engine.plumbing.lazy import on_first_use

# Each is loaded on first use, so that the command starts quickly and matplotlib stays optional.
_HOMES = {
    "draw": "drawing.graph_drawing",
    "draw_network": "drawing.network_drawing",
    "explain": "explanation.explain",
    "matrix_rules": "arrays.matrix_rules",
    "playground": "live.playground",
    "plot_boundary": "plots.boundary_plot",
    "plot_history": "plots.history_plot",
    "plot_weights": "plots.weights_plot",
    "step_through": "stepper.step_through",
}

if TYPE_CHECKING:
    from .arrays.matrix_rules import matrix_rules as matrix_rules
    from .drawing.graph_drawing import draw as draw
    from .drawing.network_drawing import draw_network as draw_network
    from .explanation.explain import explain as explain
    from .live.playground import playground as playground
    from .plots.boundary_plot import plot_boundary as plot_boundary
    from .plots.history_plot import plot_history as plot_history
    from .plots.weights_plot import plot_weights as plot_weights
    from .stepper.step_through import step_through as step_through
else:
    __all__, __getattr__, __dir__ = on_first_use(__name__, _HOMES)
