"""Values, the ops on them, the backward pass, and calculus."""

from typing import TYPE_CHECKING

from .backward import topological_order as topological_order
from .ops.definition import Op as Op
from .ops.gamma import digamma as digamma
from .ops.gamma import lgamma as lgamma
from .ops.list_functions import log_softmax as log_softmax
from .ops.list_functions import softmax as softmax
from .ops.list_functions import weighted_sum as weighted_sum
from .ops.list_ops import logaddexp as logaddexp
from .ops.list_ops import logsumexp as logsumexp
from .ops.list_ops import maximum as maximum
from .ops.list_ops import mean as mean
from .ops.list_ops import minimum as minimum
from .ops.list_ops import total as total
from .ops.scalar_ops import *  # noqa: F403  (so that a new row in the table needs no line here)
from .ops.table_lookup import lookup as lookup
from .plumbing.lazy import on_first_use
from .plumbing.old_pickles import answer_to_old_names
from .stand_ins.reals import DomainError as DomainError
from .symbol import Symbol as Symbol
from .value import Value as Value

# Loaded on first use, so that a program that only calls backward() starts quickly.
_HOMES = {
    "Finding": "diagnosis.diagnose",
    "derivative": "calculus.derivatives",
    "diagnose": "diagnosis.diagnose",
    "fuse": "native.run.jit_fuse",
    "grad": "calculus.derivatives",
    "hessian": "calculus.derivatives",
    "jacobian": "calculus.derivatives",
    "jit": "native.run.jit_function",
    "jvp": "calculus.derivatives",
    "Step": "graph.stepping",
    "steps": "graph.stepping",
    "trace": "graph.traces",
}

if TYPE_CHECKING:
    from .calculus.derivatives import derivative as derivative
    from .calculus.derivatives import grad as grad
    from .calculus.derivatives import hessian as hessian
    from .calculus.derivatives import jacobian as jacobian
    from .calculus.derivatives import jvp as jvp
    from .diagnosis.diagnose import Finding as Finding
    from .diagnosis.diagnose import diagnose as diagnose
    from .graph.stepping import Step as Step
    from .graph.stepping import steps as steps
    from .graph.traces import trace as trace
    from .native.run.jit_function import jit as jit
    from .native.run.jit_fuse import fuse as fuse
else:
    answer_to_old_names()
    __all__, __getattr__, __dir__ = on_first_use(__name__, _HOMES)
    __all__ += [name for name, thing in list(globals().items()) if isinstance(thing, Op)]
    __all__ += ["DomainError", "Op", "Symbol", "Value"]
    __all__ += ["log_softmax", "lookup", "softmax", "topological_order", "weighted_sum"]
