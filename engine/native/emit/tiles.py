"""Moves examples between users' arrays, where each is a row, and a tile, where each is a lane."""

from .forward_and_backward import Passes
from .ir import Integer
from .loads_and_stores import Pointer, gather, transposed
from .vector import Vector


def load_tile(
    passes: Passes,
    memory: Pointer,
    tile: int,
    array: Pointer,
    width: int,
    rows: Pointer,
    left: Integer,
) -> None:
    """Fill the cells from `tile` on with the rows of `array` that are listed at `rows`."""
    f, size, lanes = memory.f, passes.layout.tile, passes.cpu.lanes
    if size == 1:
        row = array.at(rows.integer(), width)
        for column, count in f.blocks(width, lanes):
            memory.at(tile).at(column).store(row.at(column).load(count))
        return
    # Each lane's row is noted where other threads can see it. Spare lanes repeat the last of the
    # `left` rows, and so meet no trouble of their own.
    sources = passes.layout.reserve(size)
    with f.loop(size) as example:
        place = f.smaller(example, f.integer("sub", left, 1))
        f.do(f"store {array.at(rows.at(place).integer(), width)}, {memory.at(sources).at(example)}")

    def piece(memory: Pointer, first: Integer, examples: int) -> None:
        f = memory.f
        with f.loop(examples, lanes) as example:
            noted, target = (memory.at(at).at(first).at(example) for at in (sources, tile))
            lines = [Pointer(f, f.get(f"load ptr, {noted.at(lane)}")) for lane in range(lanes)]
            for column, count in f.blocks(width, lanes):
                starts = [line.at(column) for line in lines]
                if count == lanes:
                    vectors = transposed([start.load(lanes) for start in starts])
                else:
                    vectors = [gather([start.at(i) for start in starts]) for i in range(count)]
                for i, vector in enumerate(vectors):
                    target.at(column, size).at(i, size).store(vector)

    passes.team.share_if_at_hand(memory, size, lanes, piece, size * width)


def store_tile(
    passes: Passes, tile: Pointer, array: Pointer, width: int, count: Integer, doubt: Vector
) -> None:
    """The first `count` lanes become consecutive rows. `doubt` is 0, or NaN to spoil them all."""
    f = tile.f
    with f.loop(count) as example, f.loop(width) as column:
        number = tile.at(column, passes.layout.tile).at(example).load()
        array.at(example, width).at(column).store(number - doubt)
