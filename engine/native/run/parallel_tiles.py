"""Shares a batch's tiles among threads, for a graph that is long and has few weights.

Each part of the batch has a copy of the whole memory, so the kernels need know nothing of it.
The parts do not depend on the number of threads, and their gradients are added up in order.
"""

from ..emit.ir import Function, Integer
from ..emit.loads_and_stores import Pointer
from ..emit.workspace import Workspace
from ..plan.memory_layout import Layout, Zone

BATCH = "ptr %x, ptr %y, ptr %rows, i64 %count, double %share"


def write_gradient_in_parts(space: Workspace, gradient: str, loss: int) -> str:
    """A function that does what `gradient` does, which adds the losses up in the cell `loss`."""
    layout, lanes = space.layout, space.cpu.lanes
    weights, parameters = layout.zones[Zone.TRAINED], BATCH.split(", ")
    noted = layout.reserve(len(parameters))  # where other threads can see the arguments

    def copy_number(memory: Pointer, part: Integer) -> Pointer:
        return memory.at(memory.f.integer("mul", part, memory.at(Layout.SIZE).integer()))

    def piece(memory: Pointer, part: Integer, _: int) -> None:
        f, own = memory.f, copy_number(memory, part)
        for place, parameter in enumerate(parameters):
            kind, name = parameter.split()
            f.do(f"{name} = load {kind}, {memory.at(noted + place)}")
        rounds = f.integer("udiv", f.integer("sub", "%count", 1), layout.tile * layout.copies)
        most = f.integer("mul", f.integer("add", rounds, 1), layout.tile)
        first = f.integer("mul", part, most)
        count = f.smaller(most, f.integer("sub", "%count", first))
        with f.when(f.integer("icmp sgt", count, 0)):
            with f.when(f.integer("icmp ne", part, 0)):
                leaves = layout.zones[Zone.FIXED].stop - weights.start
                for start, width in f.blocks(leaves, lanes):
                    numbers = memory.at(start).at(weights.start).load(width)
                    own.at(start).at(weights.start).store(numbers)
            batch = f"ptr %x, ptr %y, {Pointer(f, '%rows').at(first)}, i64 {count}, double %share"
            f.do(f"call void {gradient}({own}, {batch}, i64 1)")

    f = Function(space.module, f"ptr %memory, {BATCH}, i64 %load")
    memory = Pointer(f, "%memory")
    for place, parameter in enumerate(parameters):
        f.do(f"store {parameter}, {memory.at(noted + place)}")
    space.team.share(memory, layout.copies, 1, piece)
    gradients = weights.start + layout.to_gradient, len(weights)
    for part in range(1, layout.copies):
        for first, cells in (gradients, (loss, 1), (Layout.TROUBLE, 1)):
            for start, width in f.blocks(cells, lanes):
                found = copy_number(memory, part).at(start).at(first)
                memory.at(start).at(first).add(numbers := found.load(width))
                found.store(numbers.lift(0.0))
    return f.finish("gradient_in_parts")
