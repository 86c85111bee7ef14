"""Keeps a recording for as long as the code would make the same one again."""

import contextlib
import weakref
from collections.abc import Hashable, Sequence
from typing import Any

from ..plumbing.long_work import collector_paused
from .contents import are_same
from .recorded_graph import Graph
from .snapshot import Snapshot
from .walk import Walk

_MOST_KEPT = 8


class Recording:
    """A graph, what the code had read when it was made, and any machine code for it.

    It holds none of the user's objects but Values and Ops, so it does not keep a model alive.
    """

    def __init__(self, graph: Graph, snapshot: Snapshot) -> None:
        self.graph = graph
        self.executable: Any = None
        self.compiled_for: object = None  # such as a batch size and an update rule
        self.kinds: object = None  # of its inputs, if an int may go another way than a float
        self._fingerprint = snapshot.fingerprint

    def holds_for(self, sources: Sequence[object]) -> Snapshot | None:
        """A fresh snapshot, if all that the code reaches today is as it was."""
        with collector_paused(), contextlib.suppress(Exception):  # a new watch will say why
            snapshot = Walk(sources).snapshot
            if are_same(snapshot.fingerprint, self._fingerprint):
                return snapshot
        return None


_kept: dict[tuple[int, Hashable], tuple[object, Recording]] = {}  # the least recently used first


def keep(model: object, purpose: Hashable, recording: Recording) -> None:
    """Until the model is freed. Nothing is put on the model, which pickles and copies as before."""
    key, forget = (id(model), purpose), _kept.pop
    with contextlib.suppress(TypeError):  # it cannot be referred to weakly
        _kept[key] = weakref.ref(model, lambda _: forget(key, None)), recording
    for old in list(_kept)[:-_MOST_KEPT]:
        forget(old, None)


def take(model: object, purpose: Hashable) -> Recording | None:
    """The caller has it to itself until it calls `keep`, so two threads never share its memory."""
    return _kept.pop((id(model), purpose), (None, None))[1]
