"""Drawings, the stepper, explanations, plots and the command."""

from typing import TYPE_CHECKING

from chalkgrad.engine.lazy import on_first_use

# Each is loaded on first use, so that the command starts quickly and matplotlib stays optional.
_HOMES = {
    "draw": "drawing",
    "draw_network": "network_drawing",
    "explain": "explanation",
    "plot_boundary": "boundary_plot",
    "plot_history": "history_plot",
    "plot_weights": "weights_plot",
    "step_through": "stepper",
}

if TYPE_CHECKING:
    from .boundary_plot import plot_boundary as plot_boundary
    from .drawing import draw as draw
    from .explanation import explain as explain
    from .history_plot import plot_history as plot_history
    from .network_drawing import draw_network as draw_network
    from .stepper import step_through as step_through
    from .weights_plot import plot_weights as plot_weights
else:
    __all__, __getattr__, __dir__ = on_first_use(__name__, _HOMES)
