"""Values, the ops on them, the backward pass, and calculus."""

from typing import TYPE_CHECKING

from .backward import topological_order as topological_order
from .lazy import on_first_use
from .list_ops import logsumexp as logsumexp
from .list_ops import maximum as maximum
from .list_ops import minimum as minimum
from .list_ops import total as total
from .op import Op as Op
from .ops import *  # noqa: F403  (so that a new row in the table needs no line here)
from .scalars import DomainError as DomainError
from .stepping import Step as Step
from .stepping import steps as steps
from .sums import softmax as softmax
from .sums import weighted_sum as weighted_sum
from .symbol import Symbol as Symbol
from .value import Value as Value

# Loaded on first use, so that a program that only calls backward() starts quickly.
_HOMES = {
    "Finding": "diagnosis",
    "derivative": "calculus",
    "diagnose": "diagnosis",
    "grad": "calculus",
    "hessian": "calculus",
    "jacobian": "calculus",
    "jit": "compiled",
    "jvp": "calculus",
}

if TYPE_CHECKING:
    from .calculus import derivative as derivative
    from .calculus import grad as grad
    from .calculus import hessian as hessian
    from .calculus import jacobian as jacobian
    from .calculus import jvp as jvp
    from .compiled import jit as jit
    from .diagnosis import Finding as Finding
    from .diagnosis import diagnose as diagnose
else:
    __all__, __getattr__, __dir__ = on_first_use(__name__, _HOMES)
    __all__ += [name for name, thing in list(globals().items()) if isinstance(thing, Op)]
    __all__ += ["DomainError", "Op", "Step", "Symbol", "Value"]
    __all__ += ["softmax", "steps", "topological_order", "weighted_sum"]
