"""Where `chalkgrad.nn` listens for the slips of a hand-written training loop."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

before_pass: list[Callable[[], None]] = []  # called as each backward() starts
on_leaf_rebound: list[Callable[[Any], None]] = []  # given the leaf `p` of `p -= number`, or of +=

watched = ContextVar("watched", default=False)  # whether this call is checked for side effects
