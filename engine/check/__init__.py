"""Checking derivatives: of a function, across a domain, or of a whole engine."""

from typing import TYPE_CHECKING

from ..plumbing.lazy import on_first_use

# Each is loaded on first use, because Hypothesis is slow to import and gradcheck does without it.
_HOMES = {
    "assert_gradients": "properties",
    "check_engine": "learner.check_engine",
    "expressions": "random_programs",
    "gradcheck": "check_gradient",
}

if TYPE_CHECKING:
    from .check_gradient import gradcheck as gradcheck
    from .learner.check_engine import check_engine as check_engine
    from .properties import assert_gradients as assert_gradients
    from .random_programs import expressions as expressions
else:
    __all__, __getattr__, __dir__ = on_first_use(__name__, _HOMES)
