"""Moves examples between users' arrays, where each is a row, and a tile, where each is a lane."""

from .ir import Integer
from .memory import Pointer, gather, transposed
from .passes import Passes
from .vector import Vector


def load_tile(
    passes: Passes, tile: Pointer, array: Pointer, width: int, rows: Pointer, left: Integer
) -> None:
    """Spare lanes repeat the last of the `left` rows, and so meet no trouble of their own."""
    f, size, lanes = tile.f, passes.layout.tile, passes.cpu.lanes
    if size == 1:
        row = array.at(rows.integer(), width)
        for column, count in f.blocks(width, lanes):
            tile.at(column).store(row.at(column).load(count))
        return
    last = f.integer("sub", left, 1)
    with f.loop(size, lanes) as example:
        wished = [f.integer("add", example, lane) for lane in range(lanes)]
        places = [f.external("i64", "llvm.smin.i64", ("i64", i), ("i64", last)) for i in wished]
        sources = [array.at(rows.at(place).integer(), width) for place in places]
        for column, count in f.blocks(width, lanes):
            starts = [source.at(column) for source in sources]
            if count == lanes:
                vectors = transposed([start.load(lanes) for start in starts])
            else:
                vectors = [gather([start.at(i) for start in starts]) for i in range(count)]
            for i, vector in enumerate(vectors):
                tile.at(column, size).at(example).at(i, size).store(vector)


def store_tile(
    passes: Passes, tile: Pointer, array: Pointer, width: int, count: Integer, doubt: Vector
) -> None:
    """The first `count` lanes become consecutive rows. `doubt` is 0, or NaN to spoil them all."""
    f = tile.f
    with f.loop(count) as example, f.loop(width) as column:
        number = tile.at(column, passes.layout.tile).at(example).load()
        array.at(example, width).at(column).store(number - doubt)
