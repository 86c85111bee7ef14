"""Warnings for the slips of a hand-written loop, each of which would otherwise pass in silence."""

import sys
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from chalkgrad.engine import Value
from chalkgrad.engine.graph.view import has_gradient
from chalkgrad.engine.plumbing.hooks import before_pass


class TrainingWarning(UserWarning):
    """Training learned nothing, or is written so that it cannot."""


_NO_BACKWARD = (
    "optimizer.step() is being called with no backward() since the last step, so it has no new "
    "gradient to follow: call loss.backward() before each step"
)
_NO_ZERO_GRAD = (
    "optimizer.step() is being called with no zero_grad() since the last step, so each gradient is "
    "added to all the old ones: call optimizer.zero_grad() before backward()"
)
_NO_GRADIENT = (
    "every gradient has been 0 in every optimizer.step() so far. The order is zero_grad(), "
    "backward(), step(); if you have that, diagnose(loss) says what stops the gradient"
)


class StepWatch:
    """Follows one parameter's gradient from one step of an optimiser to the next."""

    def __init__(self) -> None:
        self.warned = self.is_excused = False  # fit excuses each of its own steps
        self.probe: Value | None = None  # the last parameter seen to have a gradient
        self.held: float | None = None  # that very float: a pass or a write would replace it
        self.passes = self.steps = self.repeats = 0
        self.added_to = self.has_seen_a_pass = False

    def see_pass(self) -> None:
        self.passes += 1
        if self.probe is None or self.probe.grad == 0:
            self.added_to = False
            _waiting.discard(weakref.ref(self))  # nothing more can go wrong before the next step
        elif self.probe.grad is self.held:
            self.added_to = True

    def see_step(self, params: Sequence[Value]) -> None:
        if self.is_excused:
            self.is_excused, self.held, self.repeats = False, None, 0
            return
        moving = next((p for p in params if p.grad), None)
        slip = self._slip(moving)
        self.repeats = self.repeats + 1 if slip else 0
        if slip and self.repeats >= 2 and not self.warned:
            self.warned = True
            warnings.warn(slip, TrainingWarning, stacklevel=3)
        if moving is not None:
            self.probe = moving
            self.held = moving.grad = moving.grad * 1.0  # a float that nobody else has
        self.has_seen_a_pass |= self.passes > 0
        self.passes, self.added_to, self.steps = 0, False, self.steps + 1
        _waiting.add(weakref.ref(self, _waiting.discard))
        if _tell_the_waiting not in before_pass:
            before_pass.append(_tell_the_waiting)

    def _slip(self, moving: Value | None) -> str:
        if self.passes:
            if self.probe is None and moving is None and self.steps >= 50:
                return _NO_GRADIENT
            return _NO_ZERO_GRAD if self.added_to else ""
        if moving is not None:  # gradients that were written by hand are new ones too
            return _NO_BACKWARD if moving.grad is self.held else ""
        return _NO_BACKWARD if self.steps and (self.has_seen_a_pass or self.probe is None) else ""


_waiting: "set[weakref.ref[StepWatch]]" = set()


def _tell_the_waiting() -> None:
    for reference in tuple(_waiting):
        if watch := reference():
            watch.see_pass()


class RebindingWatch:
    """Notices `p -= lr * p.grad` where p is a weight. On a lone variable that line is right."""

    def __init__(self, values_in: Callable[[list[Any]], list[Value]]) -> None:
        self._values_in = values_in
        self._modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._lines: set[tuple[str, int]] = set()  # searching is slow, so each line has one search

    def meet(self, module: Any) -> None:
        self._modules[id(module)] = module
        self._lines.clear()

    def __call__(self, leaf: Value) -> None:
        if not has_gradient(leaf):
            return
        frame = sys._getframe(2)
        line = frame.f_code.co_filename, frame.f_lineno
        if line not in self._lines and "grad" in frame.f_code.co_names:
            self._lines.add(line)
            if leaf in self._values_in(list(self._modules.values())):
                warnings.warn(
                    "`p -= ...` and `p += ...` make a new Value, and leave the network's weight as "
                    "it was: write `p.data -= lr * p.grad`",
                    TrainingWarning,
                    stacklevel=3,
                )
