"""The op table. A new op is one row in `scalar_ops.py`, or in `list_ops.py` if it takes a list."""

from .scalar_ops import *  # noqa: F403
