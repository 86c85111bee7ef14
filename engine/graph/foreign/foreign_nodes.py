"""Reading a learner's nodes: their numbers, their inputs, and any hints at the ops that made them.

No attribute's name is assumed but those of the number and the gradient. The inputs are whichever
nodes an attribute holds, as micrograd's `_prev` and microgpt's `_children` do.
"""

import contextlib
import enum
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Real
from types import FunctionType, ModuleType
from typing import Any

from .foreign_class import Spelling

_LABELS = ("label", "name")
_DEEPEST = 3  # as in node.context.edges[0][0]


@dataclass(eq=False)
class ForeignNode:
    """What one of their nodes held when it was read."""

    original: Any
    number: float
    gradient: float | None  # None if it takes none, as a constant may not
    label: str = ""
    inputs: list["ForeignNode"] = field(default_factory=list)
    unlisted: list["ForeignNode"] = field(default_factory=list)  # inputs that only its rule holds
    hides_repeats: bool = False  # as a set does, which holds the x of x + x once
    tags: list[str] = field(default_factory=list)  # what it calls its op
    constants: list[float] = field(default_factory=list)  # any of them may be an operand

    def __post_init__(self) -> None:
        self.closure: FunctionType | None = None  # its rule, if kept as micrograd's `_backward` is


def attributes(thing: object) -> dict[str, Any]:
    slots = [name for base in type(thing).__mro__ for name in getattr(base, "__slots__", ())]
    held = {name: getattr(thing, name) for name in slots if hasattr(thing, name)}
    held |= getattr(thing, "__dict__", {})
    return {name: x for name, x in held.items() if not name.startswith("__")}


def captured(function: FunctionType) -> dict[str, Any]:
    """The variables of a closure."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it was never assigned
            variables[name] = cell.cell_contents
    return variables


class ForeignGraph:
    """`nodes` has each node after its inputs, and the root last."""

    def __init__(self, root: object, spelling: Spelling) -> None:
        self.spelling = spelling
        self._class = type(root)
        absent = [name for name in spelling[:2] if not hasattr(root, name)]
        numbers = [x for x in attributes(root).values() if isinstance(x, Real)]
        # Early in the lecture a class has no gradient yet, under any name.
        if absent and not (absent == [spelling.grad] and len(numbers) == 1):
            raise TypeError(
                f"a graph starts from one Value, and this {type(root).__name__} has no "
                f".{absent[0]}. For a node of your own class, say which attributes hold its "
                'number and its gradient, as in data="value", grad="gradient"'
            )
        # These attributes lead to a node's users or to the whole graph, and so not to its inputs.
        self.not_inputs = {
            name
            for name, held in attributes(root).items()
            if (not callable(held) and any(node is root for node in self._nodes_in(held)))
            or (isinstance(held, (list, set)) and not held)
        }
        self.nodes = self._walk(root)
        if all(node.unlisted == node.inputs for node in self.nodes):  # its class keeps no lists
            for node in self.nodes:
                node.unlisted = []

    def is_node(self, thing: object) -> bool:
        """Its class may be a subclass, or an earlier version from a cell that was run again."""
        if type(thing) is self._class:
            return True
        has_both = hasattr(thing, self.spelling.grad) and hasattr(thing, self.spelling.data)
        return has_both and not isinstance(thing, type)

    def gradient_in(self, node: object) -> float | None:
        gradient = getattr(node, self.spelling.grad, None)
        if gradient is None or getattr(node, "requires_grad", True) is False:
            return None
        if isinstance(gradient, type(node)):  # as in an engine built for higher derivatives
            return self._number_in(gradient, self.spelling.data)
        return self._number_in(node, self.spelling.grad)

    def _number_in(self, node: object, name: str) -> float:
        held = getattr(node, name)
        if isinstance(held, float):
            return float(held)
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if not (isinstance(held, str) or self.is_node(held)):
                return float(held.item() if hasattr(held, "item") else held)
        raise TypeError(
            f"each node's .{name} must be one real number, and here is a {type(held).__name__}"
        )

    def _walk(self, root: object) -> list[ForeignNode]:
        """Nodes go by `id`, as their class may compare them by value, or not hash them at all."""
        opened: dict[int, tuple[ForeignNode, list[object], list[object]]] = {}
        done: dict[int, ForeignNode] = {}
        waiting = [(root, False)]
        while waiting:
            original, inputs_are_done = waiting.pop()
            if inputs_are_done:
                node, inputs, unlisted = opened[id(original)]
                if not all(id(x) in done for x in inputs):
                    raise ValueError(
                        "a node is among its own inputs: each op must make a new node, "
                        "and leave its operands as they are"
                    )
                node.inputs = [done[id(x)] for x in inputs]
                node.unlisted = [done[id(x)] for x in unlisted]
                done[id(original)] = node
            elif id(original) not in opened:
                _, inputs, _ = opened[id(original)] = self._read(original)
                waiting += [(original, True), *((x, False) for x in reversed(inputs))]
        return list(done.values())

    def _read(self, original: object) -> tuple[ForeignNode, list[object], list[object]]:
        """The node, its inputs, and those of them that it fails to list."""
        number = self._number_in(original, self.spelling.data)
        node = ForeignNode(original, number, self.gradient_in(original))
        held = attributes(original)
        for name in (*self.spelling[:2], *self.not_inputs):
            held.pop(name, None)
        labels = [held.pop(name, None) for name in _LABELS]
        node.label = next((label for label in labels if isinstance(label, str)), "")
        for thing in held.values():
            self._note_hints(node, thing)
            if isinstance(thing, FunctionType) and _is_rule_of(original, thing):
                node.closure = thing

        in_attributes = [thing for thing in held.values() if self.is_node(thing)]
        groups = [in_attributes, *(self._nodes_in(x) for x in held.values() if not callable(x))]
        listed = max(groups, key=len)
        # A closure knows more than a set does: the order of the operands, and that x + x has two.
        variables = captured(node.closure) if node.closure else {}
        in_order = sorted(variables, key=lambda name: name != "self")
        used = [x for x in map(variables.get, in_order) if self.is_node(x) and x is not original]
        listed_ids = set(map(id, listed))
        if len(listed) <= len(used) <= 2 and listed_ids <= set(map(id, used)):
            return node, used, [x for x in used if id(x) not in listed_ids]
        node.hides_repeats = any(isinstance(x, (set, frozenset, dict)) for x in held.values())
        return node, listed, []

    def _note_hints(self, node: ForeignNode, thing: object, depth: int = _DEEPEST) -> None:
        if isinstance(thing, (str, enum.Enum)):
            tag = thing.name if isinstance(thing, enum.Enum) else thing
            node.tags += [tag] if tag else []
            node.constants += map(float, re.findall(r"-?\d+\.?\d*(?:e-?\d+)?", tag))
        elif isinstance(thing, Real) and not isinstance(thing, bool):
            node.constants.append(float(thing))
        elif isinstance(thing, type):
            node.tags.append(thing.__name__)
        elif not depth or self.is_node(thing):
            return
        elif isinstance(thing, FunctionType):
            if _is_rule_of(node.original, thing):
                node.tags += re.findall(r"(\w+)\.<locals>", thing.__qualname__)[-1:]
                held = [*captured(thing).values(), *(thing.__defaults__ or ())]
                node.constants += [float(x) for x in held if isinstance(x, Real)]
            elif "<" not in thing.__qualname__:
                node.tags.append(thing.__name__)
        else:
            node.tags += [type(thing).__name__] if hasattr(thing, "__dict__") else []
            for part in _parts_of(thing):
                self._note_hints(node, part, depth - 1)

    def _nodes_in(self, thing: object, depth: int = _DEEPEST) -> list[object]:
        if self.is_node(thing):
            return [thing]
        parts = _parts_of(thing) if depth else ()
        nodes = [node for part in parts for node in self._nodes_in(part, depth - 1)]
        if isinstance(thing, (set, frozenset)):  # so that the same graph gives the same picture
            nodes.sort(key=lambda node: self._number_in(node, self.spelling.data))
        return nodes


def _parts_of(thing: object) -> Iterable[object]:
    if isinstance(thing, (tuple, list, set, frozenset)):
        return thing
    if isinstance(thing, dict):
        return [*(key for key in thing if not isinstance(key, str)), *thing.values()]
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args]
    is_opaque = isinstance(thing, (float, int, str, FunctionType, ModuleType, type))
    return () if is_opaque else attributes(thing).values()


def _is_rule_of(node: object, function: FunctionType) -> bool:
    """Not if it is a leaf's `lambda: None`, or was attached to `self` where `out` was meant."""
    variables = captured(function)
    return bool(variables or function.__defaults__) and variables.get("self") is not node
