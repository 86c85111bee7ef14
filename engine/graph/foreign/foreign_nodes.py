"""Reading a learner's nodes: their numbers, their inputs, and any hints at the ops that made them.

No attribute's name is assumed but those of the number and the gradient. The inputs are whichever
nodes an attribute holds, as micrograd's `_prev` and microgpt's `_children` do.
"""

import contextlib
import enum
import re
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from types import FunctionType, MethodType, ModuleType
from typing import Any

from .foreign_class import Spelling

_LABELS = ("label", "name")
_OPAQUE = (float, int, str, enum.Enum, FunctionType, MethodType, ModuleType, type)
_DEEPEST = 3  # as in node.context.edges[0][0]


class ForeignNode:
    """What one of their nodes held when it was read."""

    def __init__(self, original: Any, number: float, gradient: float | None) -> None:
        self.original, self.number = original, number
        self.gradient = gradient  # None if it takes none, as a constant may not
        self.label = ""
        self.inputs: list[ForeignNode] = []
        self.unlisted: list[ForeignNode] = []  # inputs that only its rule holds
        self.hides_repeats = False  # as a set does, which holds the x of x + x once
        self.tags: list[str] = []  # what it calls its op
        self.constants: list[float] = []  # any of them may be an operand
        self.closure: FunctionType | None = None  # its rule, if kept as micrograd's `_backward` is
        self.holds_rule_of: set[int] = set()  # by id, after `self._backward = ...` for `out.`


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
            if any(node is root for node in self._nodes_in(held))
            or (isinstance(held, (list, set)) and not held)
        }
        # By `id`, as their class may compare nodes by value, or not hash them at all.
        self._by_id: dict[int, ForeignNode] = {}
        self._unread: list[ForeignNode] = []
        self._node_for(root)
        while self._unread:
            self._read(self._unread.pop())
        try:
            inputs = {node: node.inputs for node in self._by_id.values()}
            self.nodes = list(TopologicalSorter(inputs).static_order())
        except CycleError:
            raise ValueError(
                "a node is among its own inputs: each op must make a new node, "
                "and leave its operands as they are"
            ) from None
        if all(node.unlisted == node.inputs for node in self.nodes):  # its class keeps no lists
            for node in self.nodes:
                node.unlisted = []

    def is_node(self, thing: object) -> bool:
        """Its class may be a subclass, or an earlier version from a cell that was run again."""
        has_both = hasattr(thing, self.spelling.grad) and hasattr(thing, self.spelling.data)
        return type(thing) is self._class or (has_both and not isinstance(thing, type))

    def gradient_in(self, node: object) -> float | None:
        gradient = getattr(node, self.spelling.grad, None)
        if gradient is None or getattr(node, "requires_grad", True) is False:
            return None
        if isinstance(gradient, type(node)):  # as in an engine built for higher derivatives
            return self._number_in(gradient, self.spelling.data)
        return self._number_in(node, self.spelling.grad)

    def _number_in(self, node: object, name: str) -> float:
        held = getattr(node, name)
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if not (isinstance(held, str) or self.is_node(held)):
                return float(held.item() if hasattr(held, "item") else held)
        raise TypeError(
            f"each node's .{name} must be one real number, and here is a {type(held).__name__}"
        )

    def _node_for(self, original: object) -> ForeignNode:
        if id(original) not in self._by_id:
            number = self._number_in(original, self.spelling.data)
            self._by_id[id(original)] = ForeignNode(original, number, self.gradient_in(original))
            self._unread.append(self._by_id[id(original)])
        return self._by_id[id(original)]

    def _read(self, node: ForeignNode) -> None:
        """Fill in its label, its hints and its inputs."""
        held = attributes(node.original)
        for name in (*self.spelling[:2], *self.not_inputs):
            held.pop(name, None)
        labels = [held.pop(name, None) for name in _LABELS]
        node.label = next((label for label in labels if isinstance(label, str)), "")
        for thing in held.values():
            for part in self._parts_of(thing):
                if not self.is_node(part):
                    _note_hint(node, part)
            if isinstance(thing, FunctionType) and _is_rule_of(node.original, thing):
                node.closure = thing
            elif isinstance(thing, FunctionType):
                node.holds_rule_of |= set(map(id, captured(thing).values()))

        in_attributes = list(filter(self.is_node, held.values()))  # as in .left and .right
        longest = max([in_attributes, *map(self._nodes_in, held.values())], key=len)
        listed = list(map(self._node_for, longest))
        # A closure knows more than a set does: the order of the operands, and that x + x has two.
        variables = captured(node.closure) if node.closure else {}
        in_order = map(variables.get, sorted(variables, key=lambda name: name != "self"))
        used = [x for x in in_order if self.is_node(x) and x is not node.original]
        if len(listed) <= len(used) <= 2 and {*map(id, longest)} <= {*map(id, used)}:
            node.inputs = list(map(self._node_for, used))
            node.unlisted = [x for x in node.inputs if x not in listed]
        else:
            node.hides_repeats = any(isinstance(x, (set, frozenset, dict)) for x in held.values())
            # A set has no order, and the same graph should give the same picture.
            node.inputs = sorted(listed, key=lambda x: x.number) if node.hides_repeats else listed

    def _nodes_in(self, thing: object) -> list[object]:
        return list(filter(self.is_node, self._parts_of(thing)))

    def _parts_of(self, thing: object, depth: int = _DEEPEST) -> Iterator[object]:
        """The thing, and what it holds. A node is not looked into."""
        yield thing
        if not depth or isinstance(thing, _OPAQUE) or self.is_node(thing):
            return
        parts: Iterable[object] = attributes(thing).values()
        if isinstance(thing, (tuple, list, set, frozenset)):
            parts = thing
        elif isinstance(thing, dict):
            parts = [*(key for key in thing if not isinstance(key, str)), *thing.values()]
        for part in parts:
            yield from self._parts_of(part, depth - 1)


def _note_hint(node: ForeignNode, thing: object) -> None:
    """Names may say what the op is, and numbers may be its operands."""
    if isinstance(thing, (str, enum.Enum)):
        tag = thing.name if isinstance(thing, enum.Enum) else thing
        node.tags += [tag] if tag else []
        node.constants += map(float, re.findall(r"-?\d+\.?\d*(?:e-?\d+)?", tag))
    elif isinstance(thing, Real) and not isinstance(thing, bool):
        node.constants.append(float(thing))
    elif isinstance(thing, FunctionType) and _is_rule_of(node.original, thing):
        node.tags += re.findall(r"(\w+)\.<locals>", thing.__qualname__)[-1:]  # where it was made
        held = [*captured(thing).values(), *(thing.__defaults__ or ())]
        node.constants += [float(x) for x in held if isinstance(x, Real)]
    elif isinstance(thing, (type, FunctionType)):
        node.tags += [thing.__name__] if thing.__name__.isidentifier() else []
    elif hasattr(thing, "__dict__"):
        node.tags.append(type(thing).__name__)


def _is_rule_of(node: object, function: FunctionType) -> bool:
    """Not if it is a leaf's `lambda: None`, or was attached to `self` where `out` was meant."""
    variables = captured(function)
    return bool(variables or function.__defaults__) and variables.get("self") is not node
