"""`Embedding`: a table with a row of weights for each token."""

from typing import Any

from chalkgrad.engine import Symbol, Value
from chalkgrad.engine.ops.entrywise import is_array, is_list
from chalkgrad.engine.ops.table_lookup import lookup
from chalkgrad.engine.stand_ins.reals import as_count

from . import initialisers
from .initialisers import Init, Seed
from .module import Module


class Embedding(Module):
    """`count` rows of `width` weights, which start as in PyTorch, at `normal(1)`.

    >>> table = Embedding(27, 2, seed=0)
    >>> table(5) == table.rows[5]
    True
    """

    def __init__(
        self, count: int, width: int, *, init: Init | None = None, seed: Seed = None
    ) -> None:
        count, width = as_count(count, "count"), as_count(width, "width")
        draw = initialisers.checked(init or initialisers.normal(1))
        rng = initialisers.generator(seed)
        self.rows = [
            [
                Value(number, label=Symbol("e", f"{row},{column}"))
                for column, number in enumerate(draw(rng, width, count)[0])
            ]
            for row in range(count)
        ]

    def __call__(self, index: Any) -> list[Any]:
        """That row's Values, in a new list, so that `x += ...` cannot lengthen the table's.

        A list of indices gives a list of rows.
        """
        if is_list(index) or is_array(index):
            return [self(each) for each in index]
        return list(lookup(self.rows, index))

    def __repr__(self) -> str:
        return f"Embedding({len(self.rows)}, {len(self.rows[0])})"
