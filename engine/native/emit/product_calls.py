"""Which kernels a matrix product needs, forward and backward, and on which threads."""

from ..plan.stage_kinds import Product
from .ir import Function, Integer
from .loads_and_stores import Call, Pointer
from .products import Ending, Shape, adding, storing, write_product
from .workspace import Workspace

_WORTH_SHARING = 2**19  # multiply-adds
_ROWS_PER_BLOCK = 6
_TO_OUTPUTS, _TO_INPUTS, _TO_WEIGHTS = range(3)


def calls(space: Workspace, product: Product, tile: int) -> list[Call]:
    found, whole = [_call(space, product, _TO_OUTPUTS, storing)], product.every_use
    if space.needs_gradient(product.inputs):
        ending = storing if space.is_first_to_reach(product.inputs) else adding
        found.append(_call(space, product, _TO_INPUTS, ending))
    if whole and whole not in space.put_off and space.needs_gradient(whole.weights):
        found.append(to_weights(space, whole))
    return found


def to_weights(space: Workspace, product: Product, ending: Ending = adding) -> Call:
    return _call(space, product, _TO_WEIGHTS, ending)


def _call(space: Workspace, product: Product, which: int, ending: Ending) -> Call:
    layout = space.layout
    w, x, z = map(layout.of, (product.weights, product.inputs, product.outputs))
    dw, dx, dz = (address + layout.to_gradient for address in (w, x, z))
    uses, tile = product.uses, layout.tile
    inputs, units = len(product.inputs) // uses, len(product.outputs) // uses
    # Each is C = A B, in some form: C's rows and columns, each entry's terms, then A, B and C.
    if tile > 1:
        jobs = [
            ("AB", (units, tile, inputs), (w, x, z)),
            ("AᵀB", (inputs, tile, units), (w, dz, dx)),
            ("ABᵀ", (units, inputs, tile), (dz, x, dw)),
        ]
    elif product.by_rows:
        jobs = [
            ("ABᵀ", (uses, units, inputs), (x, w, z)),
            ("AB", (uses, inputs, units), (dz, w, dx)),
            ("AᵀB", (units, inputs, uses), (dz, x, dw)),
        ]
    else:
        jobs = [
            ("AB", (uses, units, inputs), (x, w, z)),
            ("ABᵀ", (uses, inputs, units), (dz, w, dx)),
            ("AᵀB", (inputs, units, uses), (x, dz, dw)),
        ]
    form, (rows, columns, terms), addresses = jobs[which]
    stack = uses if tile > 1 else 1
    shape = Shape(form, rows, columns, terms, stack, which != _TO_OUTPUTS, ending, all_rows=rows)
    # With a batch in parts, the threads are busy already.
    if rows * columns * terms * stack < _WORTH_SHARING or layout.copies > 1:
        return space.write_once(write_product, shape), (0, *addresses)

    def piece(memory: Pointer, row: Integer, count: int) -> None:
        a, b, c = map(memory.at, addresses)
        a, c = a.at(row, 1 if form == "AᵀB" else terms), c.at(row, columns)
        kernel = space.write_once(write_product, shape._replace(rows=count))
        memory.f.do(f"call void {kernel}({memory}, {a}, {b}, {c})")

    f = Function(space.module, "ptr %memory")
    space.team.share(Pointer(f, "%memory"), rows, _ROWS_PER_BLOCK, piece)
    return f.finish(), (0,)
