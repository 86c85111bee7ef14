"""`diagnose`, and the list of checks that it runs."""

from functools import cache

from ..graph.names import Names
from ..graph.view import GraphView
from ..plumbing.long_work import collector_paused
from ..symbol import Label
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


@collector_paused()
def diagnose(root: Value) -> Findings:
    """What is wrong with the gradients of `root`, if anything. Changes no `.grad`.

    >>> x = Value(-1, label="x")
    >>> print(diagnose(x.relu()))
    dead: relu(x = -1) passes no gradient (its input <= 0). No open path is left to x.
    """
    graph = GraphView(root)
    names = cache(lambda: Names(graph))  # sought only if there is something to say

    def name_of(node: Value) -> Label | None:
        """With no picture beside it, a made-up name such as f or v_1 would not help."""
        is_made_up = node is root and not (root.label or names().home(root))
        return None if is_made_up else names().known.get(node)

    return Examination(graph, name_of).findings()


class Examination(Evidence):
    def findings(self) -> Findings:
        return Findings(finding for check in CHECKS for finding in check(self))
