"""`diagnose`, and the list of checks that it runs."""

from functools import cache

from ..graph.foreign.adoption import adopt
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
from .own_engine import own_engine_findings, with_own_nodes
from .stale_numbers import changed_data, left_over_gradients
from .stopped_gradients import dead, kinks, saturated
from .vanishing_and_exploding import vanishing_or_exploding
from .zero_slopes import zero_slopes

# In the order in which they are reported.
CHECKS = (
    non_finite,
    copies,
    zero_slopes,
    dead,
    saturated,
    vanishing_or_exploding,
    kinks,
    changed_data,
    left_over_gradients,
)


@collector_paused()
def diagnose(root: Value | object, *, data: str = "data", grad: str = "grad") -> Findings:
    """What is wrong with the gradients of `root`, if anything. Changes no `.grad`.

    `root` may be a node of your own class, which calls its number `data` and its gradient `grad`.

    >>> x = Value(-1, label="x")
    >>> print(diagnose(x.relu()))
    dead: relu(x = -1) passes no gradient (its input <= 0). No open path is left to x.
    """
    top = adopt(root, data, grad)
    graph = GraphView(top)
    names = cache(lambda: Names(graph))  # sought only if there is something to say

    def name_of(node: Value) -> Label | None:
        """With no picture beside it, a made-up name such as f or v_1 would not help."""
        is_made_up = node is top and not (top.label or names().home(top))
        return None if is_made_up else names().known.get(node)

    return with_own_nodes(top, Examination(graph, name_of).findings())


class Examination(Evidence):
    def findings(self) -> Findings:
        own = own_engine_findings(self.graph.nodes[-1], self._name_of)
        return Findings([*own, *(finding for check in CHECKS for finding in check(self))])
