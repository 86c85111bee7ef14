"""Checking derivatives: of a function, across a domain, or of a whole engine."""

from typing import TYPE_CHECKING

from ..lazy import on_first_use

# Each is loaded on first use, because Hypothesis is slow to import and gradcheck does without it.
_HOMES = {
    "assert_gradients": "properties",
    "check_engine": "engines",
    "expressions": "programs",
    "gradcheck": "pointwise",
}

if TYPE_CHECKING:
    from .engines import check_engine as check_engine
    from .pointwise import gradcheck as gradcheck
    from .programs import expressions as expressions
    from .properties import assert_gradients as assert_gradients
else:
    __all__, __getattr__, __dir__ = on_first_use(__name__, _HOMES)
