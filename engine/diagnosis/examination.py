"""`diagnose`, and the list of checks that it runs."""

from typing import Any

from ..graph.names import variables_holding_values
from ..graph.view import GraphView
from ..stepping import take_steps
from ..value import Value
from .copied_units import copies
from .evidence import FLAT as FLAT
from .evidence import Evidence
from .findings import Finding as Finding
from .findings import Findings
from .non_finite import non_finite
from .stale_numbers import changed_data, left_over_gradients
from .stopped_gradients import dead, kinks, saturated
from .vanishing_and_exploding import vanishing_or_exploding

# In the order in which they are reported.
CHECKS = (
    non_finite,
    copies,
    dead,
    saturated,
    vanishing_or_exploding,
    kinks,
    changed_data,
    left_over_gradients,
)


def diagnose(root: Value) -> Findings:
    """What is wrong with the gradients of `root`, if anything. Changes no `.grad`.

    >>> x = Value(-1, label="x")
    >>> print(diagnose(x.relu()))
    dead: relu(x = -1) passes no gradient (its input <= 0). No open path is left to x.
    """
    held = variables_holding_values()
    return Examination(GraphView(root), lambda node: node.label or held.get(node)).findings()


class Examination(Evidence):
    def __init__(self, graph: Any, name_of: Any, wrt: Any = None, watch: Any = None) -> None:
        super().__init__(GraphView(graph[-1]) if watch else graph, name_of, wrt)
        if watch:  # the stepper's way in, until it walks the view itself
            totals = zip(graph, take_steps(self.graph, watch), strict=True)
            self.totals = {node: total for node, total in totals if total is not None}

    def findings(self) -> Findings:
        return Findings(finding for check in CHECKS for finding in check(self))
