"""The code for nodes that fall into no loop: one loop over a table of instructions.

An instruction is an opcode, and the addresses of its operands and its result. Each opcode has the
kernels that a fusion of that one node would have, so the code does not grow with the graph.
"""

from typing import NamedTuple

from ..plan.stage_kinds import Instruction, Interpreted
from .fusions import Column, Operation, Pattern, write_kernels
from .ir import Function
from .loads_and_stores import Call, Pointer
from .workspace import Workspace

# %opcodes starts with how many there are. Going backward, %table and %kept point past their ends.
_PARAMETERS = "ptr %memory, ptr %opcodes, ptr %table, ptr %kept"


class _Opcode(NamedTuple):
    kernels: list[str]  # the forward one, and a backward one if any operand needs a gradient
    addresses: int  # how many cells of the table it takes
    kept: int  # and how many it keeps for the backward pass


def calls(space: Workspace, stage: Interpreted, tile: int) -> list[Call]:
    layout, known = space.layout, tuple(stage.instructions)
    kept_by, forward, backward = space.write_once(_write_interpreter, (known, tile))
    opcodes = layout.table([len(stage.opcodes), *stage.opcodes])
    table, cells = layout.table(layout.address[stage.nodes]), sum(kept_by[i] for i in stage.opcodes)
    kept = layout.reserve(cells)
    found: list[Call] = [(forward, (0, opcodes, table, kept))]
    if space.needs_gradient(stage.nodes):
        space.will_add_to(stage.nodes)
        found.append((backward, (0, opcodes, table + len(stage.nodes), kept + cells)))
    return found


def _write_interpreter(
    space: Workspace, shape: tuple[tuple[Instruction, ...], int]
) -> tuple[list[int], str, str]:
    """How many cells each opcode keeps, and the names of the two loops."""
    instructions, tile = shape
    opcodes = [_write_opcode(space, instruction, tile) for instruction in instructions]
    forward, backward = (_write_loop(space, opcodes, is_backward) for is_backward in (False, True))
    return [opcode.kept for opcode in opcodes], forward, backward


def _write_opcode(space: Workspace, kind: Instruction, tile: int) -> _Opcode:
    roles = [*zip(kind.varying, kind.wanted, strict=True), (tile > 1, any(kind.wanted))]
    columns = [Column(i, varies, None, wanted, False) for i, (varies, wanted) in enumerate(roles)]
    *operands, result = range(len(columns))
    is_padded = kind.op in space.plan.padded
    operation = Operation(kind.op, kind.exponent, tuple(operands), result, is_padded)
    kernels, kept = write_kernels(space, Pattern(1, 1, tile, tuple(columns), (operation,)))
    return _Opcode(kernels, len(columns), kept * tile)


def _write_loop(space: Workspace, opcodes: list[_Opcode], is_backward: bool) -> str:
    f = Function(space.module, _PARAMETERS)
    table, kept = cursors = f.variable("ptr"), f.variable("ptr")
    f.do(f"store ptr %table, ptr {table}\nstore ptr %kept, ptr {kept}")
    count = Pointer(f, "%opcodes").integer()
    with f.loop(count) as turn:
        place = f.integer("sub", count, turn) if is_backward else f.integer("add", turn, 1)
        for case in f.cases(Pointer(f, "%opcodes").at(place).integer(), len(opcodes)):
            kernels, *sizes = opcodes[case]
            arguments = []
            for cursor, size in zip(cursors, sizes, strict=True):
                before = Pointer(f, f.get(f"load ptr, ptr {cursor}"))
                after = before.at(-size if is_backward else size)
                f.do(f"store {after}, ptr {cursor}")
                arguments.append(after if is_backward else before)
            for kernel in kernels[1:] if is_backward else kernels[:1]:
                f.do(f"call void {kernel}(ptr %memory, {arguments[0]}, {arguments[1]})")
    return f.finish()
