"""Values, the ops on them, and the backward pass."""

from .backward import topological_order as topological_order
from .calculus import derivative as derivative
from .calculus import grad as grad
from .calculus import hessian as hessian
from .calculus import jacobian as jacobian
from .calculus import jvp as jvp
from .compiled import jit as jit
from .diagnosis import Finding as Finding
from .diagnosis import diagnose as diagnose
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
