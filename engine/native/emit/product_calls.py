"""Which kernels a matrix product needs, forward and backward, and on which threads."""

import functools
from typing import NamedTuple

from ..plan.memory_layout import Layout
from ..plan.stage_kinds import Product
from . import products
from .ir import Function, Integer, Module
from .loads_and_stores import Call, Pointer
from .machine import Processor
from .products import Shape, adding, dot_rows, mix_rows, mix_rows_transposed, storing
from .threads import Team

_WORTH_SHARING = 2**19  # multiply-adds
_ROWS_PER_BLOCK = 6


class _Job(NamedTuple):
    """C = A B, where either may be transposed, as the kind of kernel says."""

    body: products.Body
    sizes: tuple[int, int, int]  # C's rows and columns, and each entry's terms
    addresses: tuple[int, int, int]  # of A, B and C


class ProductCalls:
    def __init__(self, module: Module, cpu: Processor, layout: Layout, team: Team) -> None:
        self._module, self._layout, self._team = module, layout, team
        self._kernel = functools.cache(functools.partial(products.write_product, module, cpu))

    def forward(self, product: Product) -> Call:
        return self._call(product, self._jobs(product)[0], storing, is_backward=False)

    def to_inputs(self, product: Product, is_first: bool) -> Call:
        """The first gradient to reach the inputs is stored, and so they need no clearing."""
        return self._call(product, self._jobs(product)[1], storing if is_first else adding)

    def to_weights(self, product: Product, ending: products.Ending = adding) -> Call:
        return self._call(product, self._jobs(product)[2], ending)

    def _jobs(self, product: Product) -> list[_Job]:
        """To the outputs, to the inputs, and to the weights."""
        w, x, z = map(self._layout.of, product[:3])
        dw, dx, dz = (address + self._layout.to_gradient for address in (w, x, z))
        uses, tile = product.uses, self._layout.tile
        inputs, units = len(product.inputs) // uses, len(product.outputs) // uses
        if tile > 1:
            return [
                _Job(mix_rows, (units, tile, inputs), (w, x, z)),
                _Job(mix_rows_transposed, (inputs, tile, units), (w, dz, dx)),
                _Job(dot_rows, (units, inputs, tile), (dz, x, dw)),
            ]
        if product.by_rows:
            return [
                _Job(dot_rows, (uses, units, inputs), (x, w, z)),
                _Job(mix_rows, (uses, inputs, units), (dz, w, dx)),
                _Job(mix_rows_transposed, (units, inputs, uses), (dz, x, dw)),
            ]
        return [
            _Job(mix_rows, (uses, units, inputs), (x, w, z)),
            _Job(dot_rows, (uses, inputs, units), (dz, w, dx)),
            _Job(mix_rows_transposed, (inputs, units, uses), (x, dz, dw)),
        ]

    def _call(
        self, product: Product, job: _Job, ending: products.Ending, is_backward: bool = True
    ) -> Call:
        body, sizes, addresses = job
        stack = product.uses if self._layout.tile > 1 else 1
        shape = Shape(*sizes, stack, is_backward, ending, all_rows=sizes[0])
        work = shape.rows * shape.columns * shape.terms * stack
        if work < _WORTH_SHARING or self._layout.copies > 1:  # whose threads are busy already
            return self._kernel(shape, body), (0, *addresses)

        def piece(memory: Pointer, row: Integer, rows: int) -> None:
            a, b, c = map(memory.at, addresses)
            a = a.at(row, 1 if body is mix_rows_transposed else shape.terms)
            kernel = self._kernel(shape._replace(rows=rows), body)
            memory.f.do(f"call void {kernel}({memory}, {a}, {b}, {c.at(row, shape.columns)})")

        f = Function(self._module, "ptr %memory")
        self._team.share(Pointer(f, "%memory"), shape.rows, _ROWS_PER_BLOCK, piece)
        return self._module.define(f), (0,)
